//! Git's discards: files, the index, commits and stashes.

use super::*;

/// All that Git knows of unsaved and unpushed work.
fn git_state(w: &World) -> String {
    w.sh("git status --porcelain; git diff --cached; git for-each-ref refs/heads; git stash list --format='%H %gs'").text()
}

both!(unprivileged discards_come_back_even_after_git_has_pruned_them, |w| {
    w.fixture();
    w.sh("git checkout -qb side; echo side > side.txt; git add side.txt; git commit -qm Side side.txt; git checkout -q main
          echo stashed > README.md; git stash -q -- README.md
          echo unpushed > src/util.py; git commit -qm Unpushed src/util.py
          echo staged > docs/faq.md; git add docs/faq.md; echo edited again > docs/faq.md");
    let (files, state) = (snapshot(w, "."), git_state(w));
    for command in [
        "git reset --hard",
        "git reset --hard origin/main",
        "git checkout -- .",
        "git restore --staged --worktree docs",
        "git clean -fd",
        "git stash drop",
        "git stash clear",
        "git branch -D side",
    ] {
        agent_runs(w, command);
        assert_ne!(git_state(w), state, "{command}");
        w.sh("[ -n \"$(git stash list)\" ] || git reflog expire --expire=now --all; git reflog expire --expire=now HEAD main; git gc -q --prune=now");
        w.bare(["undo"]).run().ok();
        assert_eq!(git_state(w), state, "{command}");
        assert_as_before(w, ".", &files);
        w.git(["fsck", "--no-dangling"]);
    }
});

both!(unprivileged a_branch_that_has_moved_since_is_left_alone, |w| {
    w.fixture();
    w.sh("git commit -qam Unpushed");
    let abandoned = w.git(["rev-parse", "HEAD"]).text();
    agent_runs(w, "git reset --hard origin/main");
    w.sh("git commit -q --allow-empty -m Later");
    w.run(["undo"]).exits(1).says("branch main has changed since").says(abandoned.trim());
    w.git(["log", "-1"]).says("Later");
});

both!(unprivileged a_repository_that_is_removed_whole_comes_back_whole, |w| {
    w.fixture();
    let before = snapshot(w, ".");
    agent_runs(w, "rm -rf vendor");
    w.run(["undo"]).ok();
    assert_as_before(w, ".", &before);
    w.git(["-C", "vendor/patched", "log"]).says("Import");
});

both!(unprivileged a_checkout_is_no_loss_and_is_left_to_git, |w| {
    w.fixture();
    w.sh("git branch old; echo new > src/new.py");
    agent_runs(w, "git add src; git commit -qm New src");
    agent_runs(w, "git checkout -q old").prints("");
    assert_eq!(changes(w), [] as [Value; 0]);
});

both!(unprivileged a_repository_in_a_build_directory_is_not_taken_for_build_output, |w| {
    w.fixture();
    w.account_policy(AUTONOMOUS);
    w.sh("cd build; git init -q; git add -A; git commit -qm Pages");
    agent_runs(w, "rm -rf build");
    w.run(["undo"]).ok();
    w.git(["-C", "build", "log"]).says("Pages");
});

both!(unprivileged a_rewind_of_a_clean_tree_comes_back_with_its_index, |w| {
    w.repo(&["a"]);
    w.sh("echo more >> a; git commit -qam More");
    agent_runs(w, "git reset --hard HEAD~1");
    w.run(["undo"]).ok().says("refs/heads/main");
    w.git(["status", "--porcelain"]).prints("");
});

both!(unprivileged the_loss_of_what_only_a_removed_repository_held_is_told, |w| {
    w.repo(&[]);
    w.sh("git init -q lib; cd lib; echo unpushed > a; git add a; git commit -qm A");
    w.opaque_script("~/tidy", "rm -rf lib");
    agent_runs(w, "~/tidy").says("lib/a").says("cannot restore");
});

both!(unprivileged a_worktree_that_is_removed_by_force_gives_its_work_back, |w| {
    w.repo(&["a"]);
    w.sh("git worktree add -q ../trial; echo mine > ../trial/new");
    agent_runs(w, "git worktree remove --force ../trial");
    w.run(["undo"]);
    assert_eq!(w.text("~/trial/new"), "mine\n");
});
