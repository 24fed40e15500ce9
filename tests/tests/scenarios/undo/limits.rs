//! `[undo]`, and what happens to what cannot be kept.

use super::*;

const SMALL_STORE: &str = "[undo]\nmax_size = '1MiB'";

fn filler(seed: usize, kibibytes: usize) -> String {
    format!("{seed:07}\n").repeat(kibibytes * 128)
}

both!(unprivileged an_agent_is_asked_about_what_cannot_be_kept_and_a_yes_frees_the_space, |w| {
    w.repo(&[]);
    w.account_policy(&format!("{AUTONOMOUS}\n{SMALL_STORE}"));
    w.put("small", filler(0, 100));
    ToolUse::command(w, "rm small").before().prints("");
    for command in ["rm big", "echo > big"] {
        w.put("big", filler(1, 2048));
        let call = ToolUse::command(w, command);
        call.before().says("\"ask\"").says("undo.cannot-keep").says("undo.max_size");
        call.act();
        call.after();
        assert!(store_size(w) < 512 << 10);
    }
    w.run(["undo"]).exits(1).says("could not be kept");

    w.put("data/big", filler(2, 2048));
    let mut rpc = w.rpc();
    rpc.context["agent"] = "test".into();
    let question = rpc.judge(json!({"op": "delete", "path": "data"}), "commit").unwrap();
    assert!(question["rule"] == "undo.cannot-keep" && w.exists("data/big"), "{question}");
    rpc.commit(&question, true).unwrap();
    assert!(!w.exists("data") && store_size(w) < 512 << 10);
});

both!(unprivileged a_caller_that_is_no_agent_goes_on_with_a_note, |w| {
    w.repo(&[]);
    w.account_policy(SMALL_STORE);
    w.put("big", filler(0, 2048));
    w.run(["delete", "big"]).ok().says("cannot be kept for undo");
    assert!(!w.exists("big"));
});

both!(unprivileged an_unknown_program_keeps_what_fits_and_says_once_what_did_not, |w| {
    w.repo(&[]);
    w.account_policy(SMALL_STORE);
    w.put("big.db", filler(0, 2048));
    w.put("note", "precious");
    w.opaque_script("~/tidy", "rm -f note big.db");
    let first = ToolUse::command(w, "./other");
    first.before().says("big.db").says("could not be kept").never_says("\"ask\"");
    first.after();
    let second = ToolUse::command(w, "~/tidy");
    second.before().prints("");
    second.act();
    second.after().says("all but the 1 file");
    w.run(["undo"]).exits(1).says("big.db");
    assert_eq!(w.text("note"), "precious");

    w.put("big.db", filler(0, 2048));
    w.script("~/plain", "rm -f big.db");
    ToolUse::command(w, "~/plain").before().says("undo.cannot-keep");
});

both!(unprivileged shred_asks_and_keeps_nothing, |w| {
    w.repo(&[]);
    w.account_policy(AUTONOMOUS);
    w.put("leaked", "must vanish");
    agent_runs(w, "./unknown");
    assert!(store_holds(w, "must vanish"));
    let call = ToolUse::command(w, "shred -u leaked");
    call.before().says("\"ask\"");
    call.act();
    call.after();
    assert!(!w.exists("leaked") && !store_holds(w, "must vanish"));
});

both!(unprivileged the_oldest_goes_first, |w| {
    w.repo(&[]);
    w.account_policy(SMALL_STORE);
    for number in 0..8 {
        w.put(format!("{number}"), filler(number, 300));
        w.run(["delete", &number.to_string()]).ok().never_says("cannot be kept");
        assert!(store_size(w) <= 1 << 20);
    }
    w.run(["undo", "--since", "1h"]).ok();
    assert!(w.exists("7") && w.exists("6") && !w.exists("0"));
});

both!(unprivileged a_change_expires, |w| {
    w.repo(&[]);
    w.put("old", "old content");
    w.run(["delete", "old"]).ok();
    // A record's name starts with its time, and the lock file says when the store was last tidied.
    w.sh(&format!("cd {STORE}/v1; : > lock; cd changes; for name in *; do mv $name $(date -d '-8 days' +%s)000000-${{name#*-}}; done"));
    w.write("new", "x").applied();
    assert!(changes(w).len() == 1 && !store_holds(w, "old content"));
});

both!(unprivileged only_a_trusted_project_can_weaken_the_settings, |w| {
    w.repo(&[]);
    for setting in ["enabled = false", "max_size = '1KiB'", "skip = ['a']"] {
        w.project_policy(&format!("[undo]\n{setting}"));
        w.put("a", "precious");
        w.run(["delete", "a"]).ok();
        w.run(["undo"]).ok();
        assert_eq!(w.text("a"), "precious");
    }
    w.trust();
    w.run(["policy", "show"]).says("undo.skip").says("1.0 GiB");
    assert!(w.json(["delete", "a"]).applied().json()["change"].is_null());
});

#[test]
fn bad_settings_are_named() {
    let w = World::local();
    for setting in ["max_size = 'plenty'", "keep_days = 0", "keep_days = -1", "skip = ['!a']", "enable = true"] {
        w.account_policy(&format!("[undo]\n{setting}"));
        w.run(["policy", "validate"]).exits(1).says("policy.toml:3");
    }
}

both!(unprivileged precautions_do_not_push_out_what_was_just_lost, |w| {
    w.repo(&[]);
    w.account_policy(SMALL_STORE);
    w.put("dev.db", filler(0, 400));
    w.put("lost", filler(1, 700));
    agent_runs(w, "rm lost");
    agent_runs(w, "./unknown");
    w.run(["undo"]).ok();
    assert!(w.exists("lost"));
});

both!(unprivileged renamed_trees_count_towards_the_limit, |w| {
    w.repo(&[]);
    w.account_policy(SMALL_STORE);
    for number in 0..3 {
        w.put(format!("{number}/file"), filler(number, 800));
        w.run(["delete", &number.to_string()]).ok();
        assert!(store_size(w) <= 1 << 20);
    }
    w.run(["undo"]).ok();
    assert!(w.exists("2/file"));
});

both!(unprivileged shred_takes_nothing_from_a_call_beside_it, |w| {
    w.repo(&[]);
    w.sh("echo precious > a; echo secret > b");
    let call = ToolUse::command(w, "rm a");
    call.before();
    ToolUse::command(w, "shred -u b").before().says("\"ask\"");
    call.act();
    call.after();
    w.run(["undo"]).ok();
    assert_eq!(w.text("a"), "precious\n");
});
