//! What programs do with their arguments.

use super::{check, last_run};

#[test]
fn a_table_gives_each_argument_its_role() {
    check("grep -f README.md src/main.py > out", &["Write out", "Read README.md", "Read src/main.py"]);
    assert!(last_run("ls -l").look_only && !last_run("./ls -l").look_only && !last_run("other").look_only);
}

#[test]
fn a_link_goes_by_itself_unless_a_slash_follows_it() {
    check("rm current", &["Remove current"]);
    check("rm -r current/", &["Remove src"]);
}

#[test]
fn a_copy_or_move_goes_into_a_directory() {
    check("cp README.md docs", &["Read README.md", "Write docs/README.md"]);
    check("mv .env README.md", &["Read .env", "Remove .env", "Remove README.md", "Write README.md"]);
}

#[test]
fn a_mirror_removes_what_its_source_lacks() {
    let expected = ["Read build", "Write logs/app.js", "Remove logs/2026.log"];
    check("rsync -a --delete --exclude 'old*' build/ logs", &expected);
}

#[test]
fn a_search_acts_on_what_it_would_match() {
    check("find logs src -name 'o*' -delete", &["Look logs", "Look src", "Remove logs/old.log"]);
    check("fd -e md guide docs -x rm", &["Look docs", "Remove docs/guide.md"]);
    check("git ls-files src | xargs rm", &["Remove src/main.py"]);
}

#[test]
fn git_asks_only_where_something_would_be_lost() {
    check("git reset --hard", &["Concern git.discard"]);
    check("git stash && git reset --hard; git checkout src", &[]);
    check("git branch -D idea", &["Concern git.branch-unmerged"]);
    check("git merge idea; git branch -D idea", &[]);
    assert_eq!(last_run("git push").pushes, ["main"]);
}

#[test]
fn another_host_is_left_its_part() {
    check("ssh -p 2 me@box rm -r $PWD", &["On me@box:2: rm -r /home/me/app"]);
    check("scp box:a .", &["Write a", "On box: cat -- a"]);
}

#[test]
fn a_container_keeps_its_files_but_not_its_concerns() {
    check("docker exec db sh -c 'rm -r src; psql -c \"drop table a\"'", &["Concern database.drop"]);
}

#[test]
fn some_of_hookgates_commands_are_for_people() {
    assert!(last_run("hookgate trust").reserved && !last_run("hookgate log").reserved);
    check("hookgate delete src", &["Remove src"]);
}
