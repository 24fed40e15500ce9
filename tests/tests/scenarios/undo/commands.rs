//! An agent's own tools: what is kept before them, and what is told afterwards.

use super::*;

both!(unprivileged what_a_known_command_destroys_comes_back, |w| {
    w.fixture();
    let before = snapshot(w, ".");
    for command in [
        "rm -rf drafts src/main.py",
        "echo > docs/guide.md",
        "git show HEAD:docs/guide.md > docs/guide.md",
        "mv drafts/idea.txt docs/guide.md",
        "cp README.md .env",
        "sed -i s/edit/x/ docs/guide.md",
        "find . -name '*.md' -delete",
        "mv drafts gone && rm -r gone",
        "rsync -a --delete migrations/ docs/",
        "truncate -s 0 drafts/idea.txt",
    ] {
        agent_runs(w, command).prints("");
        assert_ne!(snapshot(w, "."), before, "{command}");
        // From where the agent works, whichever host that changed.
        w.bare(["undo"]).run().ok();
        assert_as_before(w, ".", &before);
    }
});

#[test]
fn what_a_file_tool_replaces_comes_back() {
    unprivileged(|| {
        let w = World::local();
        w.fixture();
        let before = snapshot(&w, ".");
        for path in ["drafts/idea.txt", "README.md", "new/file"] {
            ToolUse::new(&w, "Write", json!({"file_path": w.abs(path), "content": "x"})).run().prints("");
        }
        w.run(["undo", "--session"]).ok();
        assert_as_before(&w, ".", &before);
    });
}

both!(unprivileged a_loss_by_an_unknown_program_is_told_at_once, |w| {
    w.fixture();
    w.put("drafts/idea.txt", "an idea");
    w.opaque_script("~/tidy", "rm -r drafts src/main.py .env; : > docs/guide.md; echo more >> staged/new.py");
    let before = snapshot(w, ".");
    let reply = agent_runs(w, "~/tidy").json();
    let for_person = reply["systemMessage"].as_str().unwrap();
    assert_eq!(reply["hookSpecificOutput"]["additionalContext"], for_person);
    assert!(["3 files", "idea.txt", ".env", "guide.md"].iter().all(|word| for_person.contains(word)), "{for_person}");
    let restoring = for_person.split('`').find(|part| part.starts_with("hookgate ")).unwrap();
    w.bare(restoring.split(' ').skip(1)).run().ok();
    assert_as_before(w, ".", &before);

    w.run(["exec", "~/tidy"]).ok().says("removed or emptied 3 files");
});

both!(unprivileged ordinary_work_by_an_unknown_program_raises_no_alarm, |w| {
    w.fixture();
    for script in ["echo more >> docs/guide.md", "rm -r build node_modules", "mv drafts/idea.txt drafts/plan.txt", "git stash -q"] {
        w.script("~/tool", script);
        agent_runs(w, "~/tool").prints("");
    }
});

both!(unprivileged without_an_after_event_the_next_event_tells, |w| {
    w.fixture();
    w.put("drafts/idea.txt", "an idea");
    w.script("~/tidy", "rm drafts/idea.txt");
    let call = ToolUse::command(w, "~/tidy");
    call.before().prints("");
    call.act();
    ToolUse::command(w, "ls").before().says("idea.txt").says("systemMessage");
    ToolUse::command(w, "ls").before().prints("");
    w.bare(["undo"]).run().ok();
    assert!(w.exists("drafts/idea.txt"));
});

both!(unprivileged calls_that_run_side_by_side_each_get_their_own_change, |w| {
    w.fixture();
    let calls = ["rm drafts/idea.txt", "rm docs/guide.md"].map(|command| ToolUse::command(w, command));
    calls.iter().for_each(|call| drop(call.before()));
    calls.iter().for_each(ToolUse::act);
    calls.iter().for_each(|call| drop(call.after()));
    w.bare(["undo"]).run().ok();
    assert!(w.exists("docs/guide.md") && !w.exists("drafts/idea.txt"));
    w.bare(["undo"]).run().ok();
    assert!(w.exists("drafts/idea.txt"));
});

both!(unprivileged nothing_is_kept_for_a_check_a_look_or_a_refusal, |w| {
    w.fixture();
    w.check(["delete", "drafts"]).allows();
    w.check(["exec", "./unknown; rm -r drafts"]).allows();
    agent_runs(w, "git status; cat README.md | wc -l");
    ToolUse::command(w, "rm -r drafts .git").before().says("deny");
    w.json(["delete", "docs"]).asks();
    assert!(!w.exists(STORE));

    agent_runs(w, "rm -r drafts");
    assert!(w.exists(STORE));
});

both!(unprivileged what_git_or_a_tool_can_give_back_is_not_copied, |w| {
    w.put("committed", "text in Git");
    w.put(".gitignore", "node_modules\nbuild\ncache\n*.sqlite\nvideos\n");
    w.repo(&[]);
    w.account_policy("[undo]\nskip = ['videos']");
    for path in ["node_modules/a", "build/a", "cache/a", "videos/a", "~/tmp/a"] {
        w.put(path, "text to spare");
    }
    w.put("cache/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55");
    w.put("dev.sqlite", "text to keep");
    agent_runs(w, "make; rm -r committed node_modules build cache videos ../tmp/a dev.sqlite");
    assert!(store_holds(w, "text to keep") && !store_holds(w, "text to spare") && !store_holds(w, "text in Git"));
    w.run(["undo"]).exits(1).says("undo.skip");
    assert_eq!([w.text("committed"), w.text("dev.sqlite")], ["text in Git", "text to keep"]);
});

both!(unprivileged a_tmp_that_holds_committed_files_is_a_place_of_work, |w| {
    w.repo(&["tmp/plan.md", "temp/.gitkeep"]);
    w.put("temp/scratch", "text to spare");
    w.put(".gitignore", "/tmp/pids\n");
    w.put("tmp/new/draft.md", "text to keep");
    w.put("tmp/pids/server", "text to spare");
    agent_runs(w, "rm -r tmp/new tmp/pids temp/scratch");
    assert!(!w.exists("tmp/new") && !store_holds(w, "text to spare"));
    w.run(["undo"]).ok();
    assert_eq!(w.text("tmp/new/draft.md"), "text to keep");
});

both!(unprivileged a_project_without_git_is_all_unsaved_work, |w| {
    w.sh("mkdir build; echo a > build/a; echo b > b");
    w.script("~/tidy", "rm -r build b");
    let before = snapshot(w, ".");
    agent_runs(w, "~/tidy").says("2 files");
    w.run(["undo"]).ok();
    assert_as_before(w, ".", &before);
});

both!(unprivileged a_command_that_changes_nothing_leaves_no_change_and_equal_content_is_stored_once, |w| {
    w.repo(&[]);
    ["a", "b", "c"].iter().for_each(|name| w.put(name, "x".repeat(1 << 20)));
    for _ in 0..3 {
        agent_runs(w, "./missing; rm -f nothing");
    }
    assert!(changes(w).is_empty() && w.bare(["--json", "changes"]).run().json()["changes"] == json!([]));
    agent_runs(w, "rm a b");
    assert_eq!(store_size(w) >> 20, 1);
});

both!(unprivileged autonomous_goes_through_where_all_that_is_at_stake_is_kept, |w| {
    w.fixture();
    w.remove("src/__pycache__");
    w.check(["exec", "rm -rf src"]).asks();
    w.account_policy(AUTONOMOUS);
    let before = [snapshot(w, "."), snapshot(w, "~/notes")];
    for command in ["rm -rf src", "git reset --hard", "git clean -fdx drafts", "rm -r ~/notes"] {
        // Or Git would write the restored files anew.
        w.git(["status"]);
        w.check(["exec", command]).allows();
        let call = ToolUse::command(w, command);
        call.before().prints("").says("takes it back");
        call.act();
        call.after();
        w.bare(["undo"]).run().ok();
        assert_as_before(w, ".", &before[0]);
        assert_as_before(w, "~/notes", &before[1]);
    }
    for command in ["git push --force origin main", "dropdb shop", "cat .env", "rm -rf src; git push -f", "rm -r $(./pick)"] {
        ToolUse::command(w, command).before().says("\"ask\"");
    }
    w.json(["delete", "src"]).applied();
    w.account_policy(&format!("{AUTONOMOUS}\n[undo]\nenabled = false"));
    w.json(["delete", "docs"]).asks();
    assert!(w.exists("docs"));
});

both!(unprivileged a_question_says_whether_a_yes_can_be_taken_back, |w| {
    w.fixture();
    ToolUse::command(w, "rm -r src").before().says("this can be undone");
    ToolUse::command(w, "git push -f origin main").before().says("this cannot be undone");
});

both!(unprivileged a_held_question_is_kept_when_its_approval_is_used, |w| {
    w.fixture();
    let before = snapshot(w, ".");
    let mut call = ToolUse::command(w, "rm -r docs");
    call.event["permission_mode"] = "dontAsk".into();
    let id = crate::agent_events::held_id(&call.before().text()).unwrap();
    assert!(!store_holds(w, "an uncommitted edit"));
    w.bare(["approve", &id]).answer("y").ok();
    call.run();
    assert!(!w.exists("docs"));
    w.bare(["undo"]).run().ok();
    assert_as_before(w, ".", &before);
});

both!(unprivileged an_agents_use_of_hookgate_is_one_change_of_its_session, |w| {
    w.fixture();
    let command = format!("hookgate -C {} delete drafts", w.place("."));
    ToolUse::new(w, "Bash", json!({"command": command})).run();
    let listed = changes(w);
    assert!(listed.len() == 1 && listed[0]["session"] == "one" && !w.exists("drafts"), "{listed:?}");
    w.bare(["undo", "--session"]).run().ok();
    assert!(w.exists("drafts/idea.txt"));
});

both!(unprivileged a_job_that_an_agent_starts_in_its_shell_is_undone_by_its_own_id, |w| {
    w.fixture();
    let command = format!("hookgate -C {} job start 'until [ -e go ]; do sleep 0.02; done; rm -r drafts'", w.place("."));
    ToolUse::new(w, "Bash", json!({"command": command})).run();
    let id = w.json(["job", "list"]).json()["jobs"][0]["id"].as_str().unwrap().to_owned();
    w.put("go", "");
    w.run(["job", "wait", &id]).ok();
    assert!(!w.exists("drafts"));
    w.run(["undo", &id]).ok();
    assert!(w.exists("drafts/idea.txt"));
});

both!(unprivileged a_large_file_is_copied_only_if_a_move_or_an_append_is_not_all, |w| {
    w.repo(&[]);
    w.put("big", "a line\n".repeat(1_300_000));
    let before = snapshot(w, ".");
    agent_runs(w, "mv big moved");
    w.run(["undo"]).ok();
    assert!(store_size(w) < 1 << 20);
    for command in ["mv big moved && echo x > moved", "false && mv big moved; rm big", "echo x >> big; sed -i 1d big"] {
        agent_runs(w, command);
        w.run(["undo"]).ok();
        assert_as_before(w, ".", &before);
    }
});

both!(unprivileged what_is_moved_out_of_a_build_directory_goes_back_there, |w| {
    w.fixture();
    let before = snapshot(w, ".");
    for command in ["mv build/app.js app.js", "mv node_modules spare"] {
        agent_runs(w, command);
        w.run(["undo"]).ok();
        assert_as_before(w, ".", &before);
    }
});
