//! The Pi package, loaded by the real Pi.

mod attached;
mod driver;
mod hooks;
mod lockdown;
mod model;
mod question;

use std::sync::{Arc, Mutex};

use driver::Pi;
use hookgate_tests::*;

fn with_box() -> World {
    let w = World::ssh();
    w.enrol("box");
    w.fixture();
    w.controller.fixture();
    w
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "edits": [{"oldText": old, "newText": new}]})
}

#[test]
fn built_in_tools_are_judged() {
    let w = World::local();
    w.fixture();
    w.account_policy(
        r#"[[hook]]
        id = "todo"
        event = "after-edit"
        run = '''echo '{"feedback": "Run the tests", "tone": "warning"}' '''"#,
    );
    let mut pi = Pi::start(&w);
    pi.call("edit", edit("src/main.py", "sample", "changed")).gives("Run the tests").unasked().notified("1 allowed");
    assert_eq!(w.text("src/main.py"), "changed\n");

    pi.call("bash", json!({"command": "rm -rf .git"})).fails("denied").unasked().notified("1 denied");
    pi.call("bash", json!({"command": "rm -rf src"})).fails("did not approve").asked("tracked by Git");
    pi.saying(false)
        .call("bash", json!({"command": "rm -rf src # \u{1b}[2J"}))
        .fails("did not approve")
        .asked(r"\u{1b}");
    assert!(w.exists("src/main.py") && w.exists(".git"));
    pi.call("bash", json!({"command": "rm -rf build"})).gives("").unasked();
    pi.saying(true).call("bash", json!({"command": "rm -rf src"})).gives("").notified("1 approved");
    assert!(!w.exists("src") && !w.exists("build"));
    assert!(w.text("~/.local/state/hookgate/audit.jsonl").contains(r#""kind":"approval""#));

    // Pi rewrites each of these spellings after the guard has seen the call.
    for path in ["@../.ssh/id_ed25519", "~/.ssh/id_ed25519", &w.uri("~/.ssh/id_ed25519")] {
        pi.call("read", json!({"path": path})).fails("protected");
    }
    w.symlink("my key", "../.ssh/id_ed25519");
    w.symlink("it\u{2019}s", "../.ssh/id_ed25519");
    pi.call("read", json!({"path": "my\u{a0}key"})).fails("protected");
    pi.call("read", json!({"path": "it's"})).fails("protected");
    pi.call("read", json!({"path": "@README.md"})).gives("sample");

    pi.call("write", json!({"path": "ssh://box/a.txt", "content": "x"})).fails("hookgate_write");
    assert!(!w.exists("ssh:"));
    assert_eq!(pi.tools(), ["bash", "edit", "hookgate_changes", "hookgate_copy", "hookgate_delete", "hookgate_move", "hookgate_undo", "read", "write"]);
}

#[test]
fn hookgates_tools_work_on_an_enrolled_host() {
    let w = with_box();
    let mut pi = Pi::start(&w);
    let main = w.uri("src/main.py");
    pi.call("hookgate_edit", json!({"path": main, "old": "sample", "new": "one\u{2028}\ntwo"})).gives("1 replacement");
    assert_eq!(w.text("src/main.py"), "one\u{2028}\ntwo\n");
    pi.call("hookgate_read", json!({"path": main, "limit": 1})).gives("one\u{2028}\n").gives("offset=2");
    pi.call("hookgate_list", json!({"path": w.uri("docs")})).gives("faq.md\nguide.md");
    pi.call("hookgate_find", json!({"path": w.uri("."), "glob": "util.*"})).gives("src/util.py");
    pi.call("hookgate_grep", json!({"path": w.uri("."), "pattern": "^two"})).gives("src/main.py:2: two");
    pi.call("hookgate_hosts", json!({})).gives("ssh://box/~/proj");
    let failing = json!({"command": "pwd; echo note >&2; false", "cwd": w.uri("docs")});
    pi.call("hookgate_exec", failing).fails(&w.abs("docs")).fails("note").fails("Exit status 1");

    // Changes from one reply keep their order.
    let [draft, kept] = ["draft.txt", "kept.txt"].map(|name| w.uri(name));
    pi.calls(&[
        ("hookgate_write", json!({"path": draft, "content": "text"})),
        ("hookgate_move", json!({"from": draft, "to": kept})),
        ("hookgate_copy", json!({"from": kept, "to": "fetched.txt"})),
    ])
    .gives("Copied");
    assert_eq!(w.controller.text("fetched.txt"), "text");

    // gen/ is ignored here and tracked on box.
    pi.call("hookgate_delete", json!({"path": "gen"})).gives("Deleted").unasked();
    pi.call("hookgate_delete", json!({"path": w.uri("gen")})).fails("did not approve").asked("on box");
    let over_ssh = format!("ssh box 'rm -rf {}'", w.abs("gen"));
    pi.call("bash", json!({"command": over_ssh})).fails("did not approve").asked("tracked by Git");
    pi.call("hookgate_delete", json!({"path": w.uri(".git")})).fails("denied").unasked();
    assert!(w.exists("gen/a.txt") && w.exists(".git") && !w.controller.exists("gen"));
    pi.saying(true).call("hookgate_delete", json!({"path": w.uri("gen")})).gives("Deleted");
    assert!(!w.exists("gen"));
    pi.call("hookgate_read", json!({"path": "ssh://stranger.invalid/a"})).fails("hookgate host add");

    pi.begin(&[("hookgate_exec", json!({"command": "echo $$ >pid; exec sleep 900", "cwd": w.uri(".")}))]);
    eventually("the command runs", || w.exists("pid") && w.text("pid").ends_with('\n'));
    pi.send(json!({"type": "abort"}));
    pi.until("agent_settled").fails("effect: unknown");
    eventually("the command has ended", || !is_running(w.text("pid").trim().parse().unwrap()));
}

#[test]
fn built_in_names_can_work_in_a_remote_project() {
    let w = with_box();
    let built_ins = ["bash", "edit", "find", "grep", "ls", "read", "write"];
    w.controller.put("~/.pi/agent/settings.json", json!({"defaultTools": built_ins}).to_string());
    let mut pi = Pi::start_with(&w, &[("HOOKGATE_PI_PROJECT", &w.uri(".")), ("HOOKGATE_PI_BRIEF", "system")]);
    pi.call("edit", edit("src/main.py", "sample", "remote")).gives("1 replacement").unasked();
    pi.call("write", json!({"path": "~/new 100%.txt", "content": "x"})).gives("1 byte");
    pi.call("read", json!({"path": "src/main.py"})).gives("remote");
    pi.call("read", json!({"path": w.controller.uri("src/main.py")})).gives("sample");
    pi.call("bash", json!({"command": "pwd"})).gives(&w.abs("."));
    pi.call("bash", json!({"command": "rm -rf gen"})).fails("did not approve").asked("on box");
    pi.call("read", json!({"path": "~/.ssh/id_ed25519"})).fails("denied");
    assert!(w.exists("gen/a.txt") && w.exists("~/new 100%.txt") && !w.controller.exists("~/new 100%.txt"));
    assert_eq!(pi.request(json!({"type": "bash", "command": "pwd"})).response["data"]["output"], w.abs("."));
    pi.call("grep", json!({"pattern": "REMOTE|TOKEN=not", "ignoreCase": true})).gives("src/main.py:1").without("TOKEN");
    pi.call("find", json!({"pattern": "a.txt"})).gives("gen/a.txt").without("assets");
    pi.call("ls", json!({})).gives("docs/");
    w.put("dot.gif", b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;");
    pi.call("read", json!({"path": "dot.gif"})).gives("[image]");
    let system = pi.last_request()["messages"][0].to_string();
    assert!(system.contains(&w.uri(".")) && system.contains("policy: balanced"), "{system}");
}

#[test]
fn the_person_and_the_model_are_told_what_is_in_force() {
    let w = with_box();
    w.controller.account_policy(
        r#"[[rule]]
        id = "no-restarts"
        command = "systemctl restart *"
        decision = "deny"
        [[hook]]
        id = "hello"
        event = "session-start"
        run = '''echo '{"feedback": "Releases are frozen"}' '''"#,
    );
    let mut pi = Pi::start(&w);
    pi.call("read", json!({"path": "README.md"}));
    let first = pi.last_request()["messages"].clone();
    assert!(pi.widget.contains("balanced") && pi.widget.contains("box"), "{}", pi.widget);
    for fact in ["ssh://box/~/proj", "balanced", "systemctl restart *", "Releases are frozen"] {
        assert!(first[1].to_string().contains(fact), "{}", first[1]);
    }

    w.controller.account_policy(r#"preset = "read-only""#);
    pi.call("write", json!({"path": "a.txt", "content": "x"})).fails("denied");
    let second = pi.last_request()["messages"].clone();
    let briefed = second.as_array().unwrap().iter().filter(|message| message.to_string().contains("<hookgate>"));
    let briefed: Vec<&Value> = briefed.collect();
    assert!(matches!(*briefed, [latest] if latest != &second[1] && latest.to_string().contains("read-only")));
    assert_eq!(first[0], second[0], "the system prompt stays the same");

    pi.slash("/hookgate status").notified("read-only");
    pi.slash("/hookgate hosts").notified("ssh://box/~/proj");
    pi.slash("/hookgate check cat README.md").notified("allow: ");
    pi.slash("/hookgate check exec 'rm -r build'").notified("deny: ");
    pi.slash("/hookgate check delete build").notified("deny: ");
    pi.slash(&format!("/hookgate check -C {} rm -rf gen", w.uri("."))).notified("ask: ");
    pi.slash("/hookgate frobnicate").notified("status|hosts|check|permissions|reset");
    assert!(w.exists("gen/a.txt") && w.controller.exists("build"));
}

#[test]
fn without_a_dialog_a_question_is_a_no() {
    let w = World::local();
    w.fixture();
    let script = Arc::<Mutex<model::Script>>::default();
    let removals = ["rm -rf src", "rm -rf build"].map(|command| ("bash".into(), json!({"command": command})));
    script.lock().unwrap().replies.push_back(removals.into());
    let pi = driver::command(&w, script.clone()).args(["-p", "go"]).stdin("");
    pi.clone().run().ok();
    assert!(w.exists("src") && !w.exists("build"));
    assert!(script.lock().unwrap().requests[1].to_string().contains("no dialog"));
    pi.env("HOOKGATE_PI_PROJECT", "box:/srv/app").run().exits(1).says("ssh://box/srv/app");
}

#[test]
fn calls_are_blocked_while_hookgate_does_not_answer() {
    let w = World::local();
    let program = w.abs("~/program");
    let mut pi = Pi::start_with(&w, &[("HOOKGATE_PI_PROGRAM", &program), ("HOOKGATE_PI_TIMEOUT", "5")]);
    let write = json!({"path": "a.txt", "content": "x"});
    pi.call("write", write.clone()).fails("cannot start");
    assert!(pi.widget.contains("hookgate install pi"), "{}", pi.widget);
    w.script(&program, "echo out of luck >&2; exit 1");
    pi.call("write", write.clone()).fails("out of luck");

    w.script(&program, &format!(r#"echo $$ >"$0.pid"; exec '{}' "$@""#, binary("hookgate").display()));
    w.account_policy("[[hook]]\nid = 'slow'\nevent = 'before-edit'\nrun = 'sleep 900'\ntimeout = 900");
    pi.call("write", write.clone()).fails("no answer in 5 s");
    assert!(!w.exists("a.txt"));
    w.account_policy("");
    pi.call("write", write).gives("");
    assert_eq!(w.text("a.txt"), "x");
    drop(pi);
    eventually("hookgate has followed Pi", || !is_running(w.text("~/program.pid").trim().parse().unwrap()));
}

#[test]
fn a_name_that_a_path_cannot_carry_is_listed_as_a_uri() {
    let w = World::ssh();
    w.enrol("box");
    w.sh(r#"mkdir odd; cd odd; echo plain >'a b'; echo percent >%41; echo bytes >"$(printf 'a\377\nb')""#);
    let (mut pi, odd) = (Pi::start(&w), w.uri("odd"));
    pi.call("hookgate_list", json!({"path": odd})).gives(&format!("{odd}/%2541\na b\n{odd}/a%FF%0Ab"));
    pi.call("hookgate_grep", json!({"path": odd, "pattern": "bytes"})).gives(&format!("{odd}/a%FF%0Ab:1:"));
    pi.call("hookgate_read", json!({"path": format!("{odd}/%2541")})).gives("percent");
    pi.call("hookgate_read", json!({"path": format!("{odd}/{odd}/a%FF%0Ab")})).gives("bytes");
}

#[test]
fn a_loss_is_told_and_taken_back() {
    let w = with_box();
    w.controller.put("notes", "precious");
    let mut pi = Pi::start(&w);
    pi.call("write", json!({"path": "notes", "content": "x"})).unasked();
    pi.call("hookgate_undo", json!({})).gives("Restored");
    assert_eq!(w.controller.text("notes"), "precious");

    w.controller.script("~/empty", ": > notes");
    pi.call("bash", json!({"command": "~/empty"})).gives("removed or emptied 1 file").notified("hookgate undo");
    pi.call("hookgate_write", json!({"path": w.uri("docs/guide.md"), "content": "x"})).gives("undo id");
    pi.call("hookgate_changes", json!({})).gives("by pi: ~/empty").gives(&w.uri("docs/guide.md"));
    pi.call("hookgate_undo", json!({"cwd": w.uri(".")})).gives("Restored");
    pi.call("hookgate_undo", json!({"path": "notes"})).gives("Restored");
    assert_eq!([w.controller.text("notes"), w.text("docs/guide.md")], ["precious", "an uncommitted edit\n"]);
}

#[test]
fn no_request_to_the_model_holds_a_secret() {
    use crate::secrets::{PASSWORD, TOKEN, plant};
    let w = with_box();
    plant(&w);
    plant(&w.controller);
    let mut pi = Pi::start(&w);
    let mark = "[hookgate masked DATABASE_URL in .env";
    pi.call("read", json!({"path": "config.txt"})).gives(mark).unasked();
    pi.call("bash", json!({"command": "source .env; echo $API_TOKEN"})).gives("API_TOKEN in .env").unasked();
    pi.call("bash", json!({"command": "cat config.txt; exit 3"})).fails(mark);
    pi.call("hookgate_read", json!({"path": w.uri("config.txt")})).gives(mark);
    pi.call("hookgate_exec", json!({"command": "cat config.txt", "cwd": w.uri(".")})).gives(mark);
    // It holds the whole conversation.
    let request = pi.last_request().to_string();
    assert!(request.contains(mark) && !request.contains(PASSWORD) && !request.contains(TOKEN), "{request}");
    pi.saying(true).call("read", json!({"path": ".env"})).gives(TOKEN).asked("protected");
}
