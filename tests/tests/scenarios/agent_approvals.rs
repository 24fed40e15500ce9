//! Held calls and `hookgate approve`.

use hookgate_tests::*;

use crate::agent_events::*;

type Alteration<'a> = &'a dyn Fn(&mut Value);

const STORE: &str = "~/.local/state/hookgate/approvals";

/// A command that deletes `src` on the world's target.
fn deletion(w: &World) -> String {
    if w.is_remote() { "ssh box 'rm -r proj/src'".into() } else { "rm -r src".into() }
}

fn approve(w: &World, id: &str) -> Output {
    w.bare(["approve", id]).answer("y").ok()
}

both!(an_approval_clears_that_one_call_once, |w| {
    w.repo(&["src/a", "docs/b"]);
    let text = deletion(w);
    for agent in ["codex", "gemini", "bharatcode"] {
        let id = shell(w, agent, &text).id();
        assert_eq!(shell(w, agent, &text).id(), id);
        w.bare(["approve", &id]).answer("n").exits(3);
        shell(w, agent, &text).id();
        approve(w, &id).says(&text).says("tracked");
        shell(w, agent, &text.replace("src", "docs")).id();
        shell(w, if agent == "codex" { "gemini" } else { "codex" }, &text).id();
        shell(w, agent, &text).passes();
        shell(w, agent, &text).id();
    }
    assert!(w.text("~/.local/state/hookgate/audit.jsonl").contains("approval"));
});

both!(an_approval_lapses_when_the_facts_change, |w| {
    w.repo(&["src/a"]);
    let id = shell(w, "codex", &deletion(w)).id();
    approve(w, &id);
    w.put("src/a", "work that the person never heard of");
    assert_ne!(shell(w, "codex", &deletion(w)).id(), id);
    w.put("src/a", "sample\n");
    shell(w, "codex", &deletion(w)).id();
});

#[test]
fn an_approval_covers_the_content_but_not_the_session_or_the_models_remarks() {
    let w = World::local();
    w.repo(&["a", ".env"]);
    let write = |content, remark, session: &str| {
        let mut event =
            before(&w, "gemini", "write_file", json!({"file_path": ".env", "content": content, "why": remark}));
        event["session_id"] = session.into();
        send(&w, "gemini", &event)
    };
    approve(&w, &write("A=1", "first", "one").id()).says("A=1");
    write("A=2", "first", "one").id();
    write("A=1", "again", "two").passes();
}

#[test]
fn what_is_held_does_not_give_a_secret_away() {
    let w = World::local();
    w.put(".env", "TOKEN=hunter2\nA=1\n");
    let changes = [
        ("codex", "apply_patch", json!({"command": patch("*** Update File: .env\n-A=1\n+A=2")})),
        ("codex", "apply_patch", json!({"command": patch("*** Update File: .env\n*** Move to: b\n-A=1\n+A=2")})),
        ("codex", "Bash", json!({"command": format!("apply_patch <<E\n{}E", patch("*** Update File: .env\n+A=2"))})),
        ("gemini", "write_file", json!({"file_path": ".env", "content": "A=2"})),
    ];
    for (agent, name, input) in changes {
        let id = tool(&w, agent, name, input).id();
        w.sh(&format!("cat {STORE}/*")).never_says("hunter2");
        approve(&w, &id).says("A=2");
    }
}

#[test]
fn an_old_damaged_or_unknown_record_approves_nothing() {
    let w = World::local();
    w.repo(&["src/a"]);
    let shifted =
        |seconds: i64| move |record: &mut Value| record["time"] = (record["time"].as_i64().unwrap() + seconds).into();
    let cases: [(Alteration, bool); 5] = [
        (&shifted(-500), true),
        (&shifted(-601), false),
        (&shifted(3600), false),
        (&|record| record["version"] = 2.into(), false),
        (&|record| *record = "junk".into(), false),
    ];
    for (alter, holds) in cases {
        approve(&w, &shell(&w, "codex", "rm -r src").id());
        let file = format!("{STORE}/{}", w.names(STORE).iter().find(|name| name.ends_with(".approved")).unwrap());
        assert_eq!((w.mode(STORE), w.mode(&file)), (0o700, 0o600));
        let mut record = serde_json::from_str(&w.text(&file)).unwrap();
        alter(&mut record);
        w.put(&file, record.to_string());
        assert_eq!(shell(&w, "codex", "rm -r src") == Reply::Silence, holds);
    }
}

#[test]
fn of_many_callers_at_once_only_one_gets_the_approval() {
    let w = World::local();
    w.repo(&["src/a"]);
    approve(&w, &shell(&w, "codex", "rm -r src").id());
    let callers: Vec<_> = (0..12).map(|_| hook(&w, "codex", &command(&w, "codex", "rm -r src")).spawn()).collect();
    let replies = callers.into_iter().map(|caller| Reply::of("codex", caller.wait()));
    assert_eq!(replies.filter(|reply| *reply == Reply::Silence).count(), 1);
    assert_eq!(w.bare(["--json", "approve"]).run().json()["held"].as_array().unwrap().len(), 1);
}

#[test]
fn approving_needs_a_person_at_a_terminal() {
    let w = World::local();
    w.repo(&["src/a"]);
    w.bare(["approve"]).run().ok().says("Nothing is held");
    let id = shell(&w, "codex", "rm -r src").id();
    for stdin in ["", "y\n"] {
        w.bare(["approve", &id]).stdin(stdin).run().exits(3).says("a person at a terminal");
        w.bare(["approve"]).stdin(stdin).run().exits(3).says(&id).says("a person at a terminal");
    }
    shell(&w, "codex", &format!("echo '{{}}' > {STORE}/x.approved")).denies("approvals");
    shell(&w, "codex", "rm -r src").id();
    w.bare(["approve", "../../x"]).terminal().wait().exits(1).says("nothing is held as");
    w.bare(["approve"]).answer("y").ok().says(&id);
    shell(&w, "codex", "rm -r src").passes();
}

#[test]
fn a_long_remote_command_leads_with_the_loss_and_is_shown_in_full() {
    let w = World::ssh();
    w.enrol("box");
    w.put("~/shop/media/photo", "x");
    let steps: String = (1..=30).map(|step| format!("echo step-{step}; ")).collect();
    let text = format!("ssh box '{steps}echo \u{1b}[2J; rm -r {}'", w.abs("~/shop/media"));
    let Reply::Deny(reason) = shell(&w, "codex", &text) else { panic!("not refused") };
    let lead = reason.lines().next().unwrap();
    assert!(["box", &w.abs("~/shop/media"), "rm -r"].iter().all(|part| lead.contains(part)), "{reason}");
    assert!(!reason.contains("step-1"), "{reason}");
    approve(&w, &held_id(&reason).unwrap()).says(&steps).never_says("\u{1b}[2J");
}

#[test]
fn a_prompt_names_the_part_that_is_not_permitted() {
    let w = World::local();
    w.repo(&["src/lib.rs"]);
    let allow = |name| format!("[[rule]]\nid = \"{name}\"\ncommand = \"{name} *\"\ndecision = \"allow\"\n");
    w.account_policy(&format!("[commands]\ndefault = \"ask\"\n{}{}", allow("ls"), allow("wc")));
    shell(&w, "claude", "ls src && wc -l src/lib.rs").passes();
    shell(&w, "claude", "ls src && frobnicate src/lib.rs").asks("frobnicate");
}
