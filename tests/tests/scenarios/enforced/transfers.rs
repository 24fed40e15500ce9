//! The real sftp, scp, rsync and git, through the gate.

use hookgate_tests::*;

use super::approvals::held_id;
use super::confine::kernel_confines;
use super::host::{Enforced, enforced};

const POLICY: &str = r#"version = 1
preset = "balanced"
project = "{project}"
operator_approvals = true
[gate]
transfers = true
[commands]
default = "deny"
[confine]
write = ["{project}"]
[[rule]]
id = "keep-docs"
path = "{project}/docs/**"
on = ["write", "edit", "delete"]
decision = "deny"
"#;

fn with_transfers(scenario: impl FnOnce(&Enforced)) {
    enforced(POLICY, |w| {
        if kernel_confines(w) {
            w.controller.put("site/a b", "a");
            w.controller.script("site/bin/run", "true");
            scenario(w);
        }
    });
}

fn fails(output: Output) -> Output {
    assert_ne!(output.status, 0, "{}", output.stderr);
    output
}

#[test]
fn scp_is_judged_kept_and_logged_file_by_file() {
    with_transfers(|w| {
        w.put("notes", "unsaved and longer");
        w.hand_over();
        w.client("scp -rp site box:{project}; scp 'site/a b' box:proj/notes; scp -r box:proj/site back; diff -r site back").ok();
        assert!(w.text("notes") == "a" && w.mode("site/bin/run") == w.controller.mode("site/bin/run"));
        w.run(["log", "--path", "site/bin/run"]).says("sftp-").says("write").says("read");
        for refused in ["site/bin/run box:proj/docs/faq.md", "site/bin/run box:.ssh/authorized_keys", "site/bin/run box:", "box:proj/.env got"] {
            fails(w.client(&format!("scp {refused}"))).says("Permission denied");
        }
        fails(w.client("scp -O site/bin/run box:proj")).says("without -O");
        assert!(w.text("docs/faq.md") == "sample\n" && !w.exists("~/run") && !w.exists("run") && !w.controller.exists("got"));
        w.run(["undo", "--since", "1h"]).ok();
        assert!(w.text("notes") == "unsaved and longer" && !w.exists("site"));
    });
}

#[test]
fn an_sftp_session_can_do_all_its_work_and_no_link_leads_it_out() {
    with_transfers(|w| {
        let sftp = |commands: &str| w.client(&format!("sftp -b - box:proj <<'END'\n{}\nEND", commands.replace("; ", "\n")));
        sftp("mkdir new; put site/bin/run new/x; rename new/x new/y; chmod 4700 new/y; ln -s y new/z; ls -l new; get new/z; rm README.md; mkdir gone; rmdir gone")
            .ok()
            .says("-rwx------");
        assert!(w.controller.exists("z") && !w.exists("README.md") && !w.exists("gone") && w.mode("new/y") & 0o7777 == 0o700);
        sftp("ln -s ../.ssh keys").ok();
        for refused in ["put z keys/authorized_keys", "rm docs/faq.md", "rename docs d", "rename .env e", "chmod 777 ..", "mkdir ../x"] {
            fails(sftp(refused)).says("Permission denied");
        }
        assert!(w.exists("docs/faq.md") && w.exists(".env") && !w.exists("~/x"));
        w.run(["undo", "--path", "README.md"]).ok();
        assert!(w.exists("README.md"));
    });
}

#[test]
fn rsync_uploads_as_it_would_without_the_gate_or_not_at_all() {
    with_transfers(|w| {
        w.controller.symlink("site/link", "a b");
        w.controller.sh("echo x > site/$(printf 'caf\\351')");
        w.client("rsync -az site box:proj/").ok();
        w.sh("echo unsaved > site/old; mkdir site/cache; touch site/cache/kept");
        w.hand_over();
        w.controller.put("site/a b", "changed");
        w.controller.chmod("site/bin/run", 0o700);
        w.client("rsync -ain --delete --exclude cache site/ box:proj/site").ok().says("deleting   old").never_says("link");
        assert!(w.exists("site/old"));
        w.client("rsync -aP --delete --exclude cache site/ box:proj/site").ok();
        assert!(!w.exists("site/old") && w.exists("site/cache/kept") && w.text("site/link") == "changed");
        w.client("rsync -ai site/ box:proj/site; rsync -a --exclude cache box:proj/site/ back; diff -r site back").ok().prints("");
        w.client("rsync -ac site/ box:proj/site").ok();
        w.run(["log", "--path", "site/old"]).says("rsync");
        w.run(["undo"]).ok();
        assert_eq!([w.text("site/old"), w.text("site/a b")], ["unsaved\n", "a"]);

        w.controller.put("mixed/docs/faq.md", "other");
        w.controller.put("mixed/fine", "");
        fails(w.client("rsync -r mixed/ box:proj")).says("keep-docs").says("Nothing of this upload");
        fails(w.client("rsync -r --delete site/ box:proj")).says("denied");
        fails(w.client("rsync -r site box:")).says("confine.write");
        fails(w.client("rsync -rs site box:proj")).says("leave it out");
        assert!(!w.exists("fine") && w.exists(".git") && w.text("docs/faq.md") == "sample\n" && !w.exists("~/site/bin"));
        w.client("rsync mixed/fine box:proj/renamed; rsync -a --mkpath site/ box:proj/x/y/").ok();
        assert!(w.exists("renamed") && w.exists("x/y/bin/run") && w.names("~/.local/state/hookgate/uploads").is_empty());
    });
}

#[test]
fn an_upload_keeps_to_the_ways_of_rsync_and_sftp_in_odd_places() {
    with_transfers(|w| {
        w.sh("mkdir -p www/site/data www/site/locked; cd www; echo '- /site/data' > .rsync-filter; touch site/data/db site/locked/old; chmod 555 site/locked");
        w.symlink("link", "README.md");
        w.hand_over();
        w.controller.sh("mkdir site/locked; touch site/locked/new; chmod 555 site/locked");
        w.client("rsync -aF --delete site/ box:proj/www/site; rsync site/bin/run box:proj/link").ok();
        assert!(w.exists("www/site/data/db") && w.names("www/site/locked") == ["new"] && w.mode("www/site/locked") & 0o777 == 0o555);
        assert!(w.text("README.md") == "sample\n" && w.text("link").contains("true"));
        fails(w.client("rsync -a site/ box:proj/no/such/")).never_says("partly");

        w.client("sftp -b - box:proj <<'END'\nput site/bin/run part\nchmod 0 part\nchmod 600 part\nrename part README.md\nEND").ok();
        w.run(["undo"]).ok();
        assert!(w.text("README.md") == "sample\n" && !w.exists("part"));
        w.sh("chmod 755 www/site/locked");
        w.controller.sh("chmod 755 site/locked");
    });
}

#[test]
fn rsync_downloads_all_but_what_may_not_be_read() {
    with_transfers(|w| {
        w.client("rsync -a box:proj/ whole").exits(23).says(".env");
        assert!(w.controller.exists("whole/src/main.py") && !w.controller.exists("whole/.env"));
        w.client("rsync 'box:proj/docs/*.md' docs/; rsync -a --exclude .env box:proj/ rest").ok();
        fails(w.client("rsync box:proj/.env got")).says("denied");
        assert!(w.controller.exists("docs/faq.md") && !w.controller.exists("got"));
    });
}

#[test]
fn rsync_is_told_that_transfers_are_off() {
    enforced("version = 1\nproject = '{project}'", |w| {
        w.controller.put("page", "x");
        fails(w.client("rsync -a page box:proj/")).says("[gate] transfers");
        assert!(!w.exists("page"));
    });
}

#[test]
fn a_push_is_judged_as_an_outbound_one_and_the_repositorys_hooks_still_run() {
    with_transfers(|w| {
        w.sh("mkdir deploy; git init -q --bare deploy.git; git -C deploy.git symbolic-ref refs/heads/live refs/heads/main");
        w.sh("git -C deploy.git symbolic-ref refs/heads/master refs/heads/trunk");
        w.script("deploy.git/hooks/pre-receive", "! grep -q unwanted");
        w.script("deploy.git/hooks/post-receive", "cat >> ../received; touch ~/outside");
        w.hand_over();
        w.controller.repo(&["a"]);
        let push = |arguments: &str| w.client(&format!("git push box:proj/deploy {arguments}"));
        let tip = || w.sh("cat deploy.git/refs/heads/topic").text();
        push("HEAD:topic").ok();
        w.controller.sh("git commit -q --allow-empty -m Second");
        push("HEAD:topic").ok();
        assert!(w.text("received").lines().count() == 2 && !w.exists("~/outside"));
        fails(push("HEAD:unwanted")).says("pre-receive hook declined");
        fails(push("HEAD:main")).says("git.push-protected");
        fails(push("HEAD:live")).says("git.push-protected");
        fails(push("HEAD:master")).says("git.push-protected");
        fails(push("--delete topic")).says("denied");
        fails(push("--receive-pack='env git-receive-pack' HEAD:other")).says("denied");
        let before = tip();
        let id = held_id(&fails(push("--force HEAD~:topic")).says("git.push-force"));
        assert_eq!(tip(), before);
        w.approve(&[&id]).ok();
        push("--force HEAD~:topic").ok();
        assert!(tip() != before && w.text("deploy.git/logs/refs/heads/topic").contains(before.trim()));
    });
}
