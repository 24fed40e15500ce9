//! Hooks that other extensions connect.

use std::sync::{Arc, Mutex};

use hookgate_tests::*;

use super::driver::{self, Pi};
use super::{edit, with_box};

const GLOBAL: &str = "~/.pi/agent/extensions/rules.ts";

fn extension(body: &str) -> String {
    format!(
        r#"import type {{ ExtensionAPI }} from "@earendil-works/pi-coding-agent";
        import {{ appendFileSync }} from "node:fs";
        import {{
          connectAfterEditHook, connectBeforeDeleteHook, connectBeforeEditHook, connectBeforeReadHook,
        }} from "hookgate/api/hooks";
        const note = (text: string) => appendFileSync(process.env.HOME + "/notes.txt", text + "\n");
        export default function (pi: ExtensionAPI) {{ {body} }}"#
    )
}

const FOUR_HOOKS: &str = r#"
    const refuse = (when, reason) => (when ? { decision: "deny", reason } : { decision: "allow" });
    connectBeforeReadHook(pi, { id: "faq", run: (event) => refuse(event.resourceSource.endsWith("/faq.md"), "Private") });
    connectBeforeEditHook(pi, {
      id: "frozen",
      run({ resources }) {
        if (resources.some(({ binary }) => binary?.after[0] === 0xff)) throw new Error("Not text");
        return refuse(resources.some(({ after }) => after.content.includes("forbidden")), "Frozen");
      },
    });
    connectBeforeDeleteHook(pi, {
      id: "keep",
      run({ path, resolvedPath, cwd, kind, recursive }) {
        note([path, resolvedPath, cwd, kind, recursive].join(" "));
        return refuse(resolvedPath.endsWith("/docs"), "Keep the docs");
      },
    });
    connectAfterEditHook(pi, {
      id: "todo",
      run({ before, after }) {
        if (after.content.includes("crash")) throw new Error("Broken hook");
        if (after.content.includes("TODO")) return { feedback: `A TODO replaced ${before.content}`, tone: "warning" };
      },
    });"#;

#[test]
fn the_four_hooks_see_local_and_remote_events() {
    let w = with_box();
    w.controller.put(".pi/extensions/rules.ts", extension(FOUR_HOOKS));
    let mut pi = Pi::start(&w);
    for home in [&w.controller, &*w] {
        let at = |path: &str| home.place(path);
        pi.call("hookgate_read", json!({"path": at("docs/faq.md")})).fails("Private");
        let search = json!({"path": at("docs"), "pattern": "."});
        pi.call("hookgate_grep", search).gives("guide.md").gives("1 file left out").without("faq.md");

        pi.call("hookgate_write", json!({"path": at("README.md"), "content": "forbidden"})).fails("Frozen");
        home.put("blob", b"\xff\0");
        pi.call("hookgate_copy", json!({"from": at("blob"), "to": at("README.md")})).fails("Not text");
        assert_eq!(home.text("README.md"), "sample\n");
        let todo = json!({"path": at("README.md"), "old": "sample", "new": "TODO"});
        pi.call("hookgate_edit", todo).gives("A TODO replaced sample").notified("A TODO");
        pi.call("hookgate_write", json!({"path": at("README.md"), "content": "crash"})).gives("Broken hook");
        assert_eq!(home.text("README.md"), "crash");

        pi.call("hookgate_delete", json!({"path": at("docs")})).fails("Keep the docs").unasked();
        pi.call("hookgate_move", json!({"from": at("docs"), "to": at("manual")})).fails("Keep the docs");
        // A hook's allow lifts neither a question nor a denial.
        pi.call("hookgate_delete", json!({"path": at("src")})).fails("did not approve").asked("tracked");
        pi.call("hookgate_delete", json!({"path": at(".git")})).fails("denied");
        pi.call("hookgate_delete", json!({"path": at("current/__pycache__")})).gives("Deleted");
        assert!(home.exists("docs/faq.md") && home.exists("src/main.py") && !home.exists("src/__pycache__"));
        let cwd = if home.is_remote() { at(".") } else { w.controller.abs(".") };
        let event = format!("{} {} {cwd} directory true\n", at("current/__pycache__"), at("src/__pycache__"));
        assert!(w.controller.text("~/notes.txt").ends_with(&event), "{}", w.controller.text("~/notes.txt"));
    }

    // Work that spans two hosts is shown to the same hooks.
    w.controller.put("one.txt", "forbidden");
    w.controller.put("two.txt", "TODO");
    pi.call("hookgate_move", json!({"from": "one.txt", "to": w.uri("one.txt")})).fails("Frozen");
    pi.call("hookgate_move", json!({"from": w.uri("docs"), "to": "manual"})).fails("Keep the docs");
    pi.call("hookgate_move", json!({"from": "two.txt", "to": w.uri("two.txt")})).gives("A TODO").unasked();
    assert!(w.controller.exists("one.txt") && !w.exists("one.txt") && w.exists("docs") && w.text("two.txt") == "TODO");
}

#[test]
fn hooks_see_what_pis_own_tools_would_do() {
    let w = World::local();
    w.fixture();
    w.put(GLOBAL, extension(FOUR_HOOKS));
    w.put("~/.pi/agent/settings.json", r#"{"defaultTools": ["read", "write", "edit", "grep", "codemode"]}"#);
    let mut pi = Pi::start(&w);
    pi.call("read", json!({"path": "docs/faq.md"})).fails("Private");
    pi.call("grep", json!({"pattern": ".", "path": "docs"})).gives("guide.md").without("faq.md");
    pi.call("edit", edit("README.md", "sample", "TODO")).gives("A TODO replaced sample");

    // Pi matches a straight quote with a curly one, which hookgate would not.
    w.put("quote.txt", "it\u{2019}s here\n");
    pi.call("edit", edit("quote.txt", "it's here", "forbidden")).fails("Frozen").unasked();
    pi.call("edit", edit("quote.txt", "absent", "x")).fails("quote.txt").unasked();
    pi.call("edit", edit("quote.txt", "it's here", "fine")).gives("").unasked();
    assert_eq!(w.text("quote.txt"), "fine\n");

    let write = |content| json!({"code": format!("await tools.write({{ path: 'quote.txt', content: '{content}' }});")});
    pi.call("codemode", write("forbidden")).fails("Frozen");
    pi.call("codemode", write("TODO")).gives("A TODO replaced fine");
}

#[test]
fn hooks_keep_their_order_hear_an_abort_and_go_on_reload() {
    let w = World::local();
    let reload = r#"pi.registerCommand("again", { handler: (_text, ctx) => ctx.reload() });"#;
    let chain = r#"
        for (const id of ["first", "second", "third"]) {
          connectBeforeReadHook(pi, { id, run: () => (note(id), { decision: id === "second" ? "deny" : "allow", reason: "No" }) });
        }
        connectBeforeEditHook(pi, {
          id: "first",
          run: ({ signal }) => new Promise(() => (signal.addEventListener("abort", () => note("aborted")), note("waiting"))),
        });
        connectBeforeDeleteHook(pi, { id: "typo", run: () => ({ decision: "block" }) });"#;
    w.put(GLOBAL, extension(&format!("{reload}{chain}")));
    w.put("a.txt", "text");
    let mut pi = Pi::start(&w);
    pi.call("read", json!({"path": "a.txt"})).fails("hook second: No");
    pi.call("hookgate_delete", json!({"path": "a.txt"})).fails("must return");
    pi.begin(&[("write", json!({"path": "a.txt", "content": "x"}))]);
    eventually("the hook runs", || w.text("~/notes.txt").contains("waiting"));
    pi.send(json!({"type": "abort"}));
    pi.until("agent_settled");
    assert_eq!(w.text("~/notes.txt"), "first\nsecond\nwaiting\naborted\n");

    pi.slash("/again");
    pi.request(json!({"type": "new_session"}));
    w.put("~/notes.txt", "");
    pi.call("read", json!({"path": "a.txt"})).fails("hook second: No");
    assert_eq!(w.text("~/notes.txt"), "first\nsecond\n");
    w.put(GLOBAL, extension(reload));
    pi.slash("/again");
    pi.call("read", json!({"path": "a.txt"})).gives("text");

    // Without the package a hook could not run, so it blocks instead.
    w.put(GLOBAL, extension(chain));
    let script = Arc::<Mutex<super::model::Script>>::default();
    script.lock().unwrap().replies.push_back(vec![("read".into(), json!({"path": "a.txt"}))]);
    driver::command(&w, script.clone())
        .args(["--no-extensions", "-e", &w.abs(GLOBAL), "-p", "go"])
        .stdin("")
        .run()
        .ok();
    assert!(script.lock().unwrap().requests[1].to_string().contains("hookgate install pi"));

    let twice = extension(r#"connectBeforeReadHook(pi, { id: "same", run() {} });"#);
    w.put(GLOBAL, &twice);
    w.put(".pi/extensions/more.ts", &twice);
    let headless = driver::command(&w, Default::default()).args(["-p", "go"]).stdin("");
    headless.run().exits(1).says(r#"two before-read hooks have the id "same""#);
}
