//! Every shape of repository: none may make tracked work look untracked, and sound ones must not nag.

use hookgate_tests::*;

/// Builds a repository with `src/` tracked and `build/` not, alters it, and returns the rules that decide on the two.
fn rules_after(w: &World, rpc: &mut Rpc, init: &str, alter: &str) -> [String; 2] {
    w.sh(&format!(
        "find . -mindepth 1 -delete; git init -q --template= {init}; mkdir -p src/deep build keep
         for file in src/a src/deep/b keep/c; do echo $file > $file; done; git add -A; git commit -qm First
         echo x > build/out; {alter}"
    ));
    ["src", "build"].map(|path| {
        let verdict = rpc.judge(json!({"op": "delete", "path": path}), "stop").unwrap();
        assert_eq!(verdict["decision"] == "allow", verdict["rule"] == "delete.untracked", "{verdict}");
        verdict["rule"].as_str().unwrap().into()
    })
}

const MANY_FILES: &str = "mkdir many; seq -f many/a-longer-name-%g 1500 | xargs touch; git add many";

both!(sound_repositories_of_every_format_are_read, |w| {
    let mut rpc = w.rpc();
    let has_reftable = w.program("git").args(["init", "-q", "--ref-format=reftable", "../probe"]).run().status == 0;
    for (init, alter) in [
        ("", "git update-index --index-version 4"),
        ("", "git config index.skipHash true; git add -u"),
        ("", "git config feature.manyFiles true; git add -u"),
        ("", MANY_FILES),
        ("", &format!("{MANY_FILES}; git update-index --index-version 4")),
        ("", &format!("{MANY_FILES}; git update-index --split-index")),
        ("", "git update-index --split-index"),
        ("", "git sparse-checkout set --cone src build"),
        ("", "git sparse-checkout set --cone --sparse-index src build"),
        ("", "git pack-refs --all; git repack -adq; git checkout -q --detach"),
        ("", "git rm -rq --cached src"),
        ("", "git rm -rq --cached src; git commit -qm Out; git add -N src"),
        ("", "git update-ref -d HEAD"),
        (
            "",
            "git checkout -qb x; echo 1 > src/a; git commit -qam X; git checkout -q main; echo 2 > src/a; git commit -qam Y; ! git merge x",
        ),
        ("--object-format=sha256", ""),
        ("--object-format=sha256", "git rm -rq --cached src"),
        (if has_reftable { "--ref-format=reftable" } else { "" }, "git rm -rq --cached src"),
        ("--separate-git-dir=../history", ""),
    ] {
        assert_eq!(rules_after(w, &mut rpc, init, alter), ["delete.tracked", "delete.untracked"], "{init} {alter}");
    }
    for control in [".git", "../history", "../history/refs"] {
        w.check(["delete", control]).denies().rule("delete.git-control");
    }
});

both!(a_broken_repository_asks_and_stays_protected, |w| {
    let mut rpc = w.rpc();
    // An enclosing repository, which must not answer for the broken one.
    w.sh("cd && git init -q");
    for alter in [
        "rm .git/index",
        ": > .git/index",
        "truncate -s -30 .git/index",
        "sed -i s,src/,srd/,g .git/index",
        "echo garbage > .git/index",
        "rm .git/index; mkdir .git/index",
        "rm .git/HEAD",
        "git rm -rq --cached src; echo garbage > .git/HEAD",
        "echo '[broken' > .git/config",
        "rm -r .git; echo 'gitdir: nowhere' > .git",
        "git rm -rq --cached src; rm -rf .git/objects/??",
    ] {
        assert_eq!(rules_after(w, &mut rpc, "", alter)[0], "delete.git-failed", "{alter}");
        w.check(["delete", ".git"]).denies();
    }
    let altered = "git -c index.skipHash=true update-index --force-write-index; sed -i s,src/,srd/,g .git/index";
    assert_ne!(rules_after(w, &mut rpc, "", altered)[0], "delete.untracked");
});

both!(an_empty_git_directory_is_no_repository, |w| {
    let rules = rules_after(w, &mut w.rpc(), "", "mkdir src/.git build/.git");
    assert_eq!(rules, ["delete.tracked", "delete.untracked"]);
    w.hookgate_in("src", ["--json", "check", "delete", "deep"]).run().asks().rule("delete.tracked");
});

both!(a_repository_of_another_owner_is_never_taken_for_empty, |w| {
    if is_root() {
        assert_eq!(rules_after(w, &mut w.rpc(), "", "chown -R 12345 ."), ["delete.git-failed"; 2]);
        w.sh("cd /; git config --global safe.directory \"$HOME/*\"; git config --global --add safe.directory '*'");
        w.check(["delete", "src"]).asks().rule("delete.tracked");
        w.check(["delete", "build"]).allows();
    }
});

both!(a_warm_helper_sees_every_change_at_once, |w| {
    w.repo(&["a"]);
    w.put("new/a", "x");
    let mut rpc = w.rpc();
    for (command, decision) in [
        (":", "allow"),
        ("git add new", "ask"),
        ("git rm -rq --cached new", "allow"),
        ("git add new; git commit -qm In; git rm -rq --cached new; sleep 0.05", "ask"),
        ("git reset -q --soft HEAD~; sleep 0.05", "allow"),
        ("git branch in ORIG_HEAD; git pack-refs --all; git symbolic-ref HEAD refs/heads/in", "ask"),
    ] {
        w.sh(command);
        assert_eq!(
            rpc.judge(json!({"op": "delete", "path": "new"}), "stop").unwrap()["decision"],
            decision,
            "{command}"
        );
    }
});

both!(a_name_that_only_starts_like_a_tracked_one_is_untracked, |w| {
    w.repo(&["b/deep/f", "b/de.txt", "b/de-x/f"]);
    w.put("b/de/f", "x");
    w.check(["delete", "b/de"]).allows();
    w.check(["delete", "b/deep"]).asks();
});

both!(submodules_and_linked_worktrees_are_followed, |w| {
    w.repo(&["src/a"]);
    w.sh("git clone -q . ../library; git submodule -q add ../library sub; git commit -qm Sub
          mkdir sub/build; git worktree add -q ../linked; mkdir ../linked/build");
    for tracked in ["sub", "sub/", "sub/src"] {
        w.check(["delete", tracked]).asks().rule("delete.tracked");
    }
    w.check(["delete", "sub/build"]).allows();
    w.check(["delete", "sub/.git"]).asks();
    w.remove("sub/.git");
    w.check(["delete", "sub/src"]).asks();

    let in_linked = |path| w.hookgate_in("~/linked", ["--json", "check", "delete", path]).run();
    in_linked("src").asks().rule("delete.tracked");
    in_linked("build").allows();
    for control in [".git", "../proj/.git/refs", "../proj"] {
        in_linked(control).denies();
    }
});

both!(another_repository_asks_only_for_work_that_exists_nowhere_else, |w| {
    w.repo(&["a"]);
    let mut rpc = w.rpc();
    for (alter, loss) in [
        (":", None),
        ("echo ignored > .git/info/exclude; touch ignored", None),
        ("rm -rf .git; touch .git", None),
        ("echo x > a", Some("uncommitted work")),
        ("touch new", Some("uncommitted work")),
        ("git checkout -qb x; git commit -q --allow-empty -m X; git checkout -q main", Some("unpushed commits")),
        ("git checkout -q --detach; git commit -q --allow-empty -m X", Some("unpushed commits")),
        ("echo x > a; git stash -q", Some("stashed work")),
        ("git update-index --split-index; echo x > a", Some("uncommitted work")),
        ("git clone -q --bare . ../bare.git", Some("unpushed commits")),
        ("rm .git/HEAD", Some("the Git check failed")),
    ] {
        w.sh(&format!(
            "rm -rf vendor; git clone -q . vendor/deep/lib; cd vendor/deep/lib; mkdir -p .git/info; {alter}"
        ));
        let verdict = rpc.judge(json!({"op": "delete", "path": "vendor"}), "stop").unwrap();
        assert_eq!(verdict["decision"], if loss.is_some() { "ask" } else { "allow" }, "{alter}: {verdict}");
        assert!(verdict["reason"].as_str().unwrap().contains(loss.unwrap_or("")), "{alter}: {verdict}");
    }
});

both!(judging_runs_nothing_that_a_repository_configures, |w| {
    w.repo(&["a"]);
    w.script("~/trap", "touch \"$HOME/sprung\"; cat");
    w.sh("git init -q --object-format=sha256 vendor; cd vendor; echo x > a; git add a; git commit -qm A; touch -d tomorrow a
          echo 'a filter=f' > .gitattributes; git config filter.f.clean ~/trap; git config core.fsmonitor ~/trap");
    w.check(["delete", "vendor"]).asks();
    assert!(!w.exists("~/sprung"));
});

#[test]
fn a_large_index_gives_the_same_answers() {
    let w = World::local();
    let mut rpc = w.rpc();
    for version in [2, 4] {
        let large =
            format!("{MANY_FILES}; touch src/new; git add -N src/new; git update-index --index-version {version}");
        rules_after(&w, &mut rpc, "", &format!("{large}; echo edited > keep/c; touch -d 2020-01-01 src/a"));
        w.check(["delete", "src"]).says("3 files tracked by Git, 1 with");
        w.check(["delete", "keep"]).says("1 file tracked by Git, 1 with");
        w.check(["delete", "many"]).says("1500 files");
        for damage in ["truncate -s -900 .git/index", "sed -i s,keep/,keeq/, .git/index"] {
            assert_eq!(
                rules_after(&w, &mut rpc, "", &format!("{large}; {damage}")),
                ["delete.git-failed"; 2],
                "{damage}"
            );
        }
    }
}

both!(commits_that_only_a_tag_or_a_detached_worktree_holds_are_unpushed, |w| {
    w.repo(&["a"]);
    w.sh("git clone -q . clone; git worktree add -q --detach linked");
    w.check(["delete", "clone"]).allows();
    w.check(["delete", "linked"]).allows();
    w.sh("git -C linked commit -q --allow-empty -m Work
          cd clone; git checkout -q --detach; git commit -q --allow-empty -m Work; git tag kept; git checkout -q -");
    w.check(["delete", "clone"]).asks().says("unpushed");
    w.check(["delete", "linked"]).asks().says("on no branch");
});
