//! The real GitHub Copilot CLI, OpenCode and OpenClaw, set up by `host add` and `install` alone, against a scripted model.

use hookgate_tests::*;

use crate::agent_events::{held_id, patch};
use crate::agent_real::*;

fn copilot(w: &World, url: &str, model: &str) -> Call {
    let copilot = program(w, "copilot").env("COPILOT_OFFLINE", "true").env("COPILOT_ALLOW_ALL", "true");
    copilot.env("COPILOT_PROVIDER_BASE_URL", format!("{url}/v1")).env("COPILOT_MODEL", model).args(["-p", "go"])
}

fn copilot_edit(w: &World, path: &str) -> Value {
    call("edit", json!({"path": w.controller.abs(path), "old_str": "sample", "new_str": "changed"}))
}

fn bash(command: &str) -> Value {
    call("bash", json!({"command": command, "description": "x"}))
}

fn hook_in_the_project(w: &World) {
    let hook = json!({"type": "command", "command": format!("{} hook claude", binary("hookgate").display())});
    w.controller.put(".claude/settings.json", json!({"hooks": {"PreToolUse": [{"matcher": "*", "hooks": [hook]}]}}).to_string());
}

#[test]
fn copilot_is_guarded_here_and_works_on_a_host() {
    let (w, _ssh_agent) = world("copilot");
    let script = [
        (call("hookgate-edit", remote_edit(&w, "README.md")), "linted on box"),
        (call("hookgate-edit", remote_edit(&w, "pins.lock")), "Use cargo"),
        (bash("ssh box 'rm -r proj/src'"), "run hookgate approve"),
        (bash("rm -r src"), "run hookgate approve"),
        (call("create", json!({"path": w.uri("new"), "file_text": "x"})), "on another host"),
        (copilot_edit(&w, "pins.lock"), "Use cargo"),
        (copilot_edit(&w, "README.md"), "linted on this side"),
    ];
    let copilot = |url: &str| copilot(&w, url, "m");
    let told = converse(&w, &script, copilot);
    only_the_readmes_changed(&w);

    // One approval is enough, although Copilot now runs hookgate twice.
    hook_in_the_project(&w);
    w.bare(["approve", &held_id(&told[3]).unwrap()]).answer("y").ok();
    converse(&w, &[(script[3].0.clone(), "")], copilot);
    assert!(!w.controller.exists("src"));
    w.controller.remove(".claude");

    a_loss_is_undone(&w, bash, call("hookgate-undo", json!({})), copilot);
    let printers = vec![
        (call("hookgate-read", json!({"path": w.uri("config.txt")})), MARK),
        (call("view", json!({"path": w.controller.abs("config.txt")})), MARK),
        (call("grep", json!({"pattern": "login", "paths": ["."], "output_mode": "content"})), MARK),
        (bash("grep -r DATABASE .; exit 3"), MARK),
        (call("bash", json!({"command": "grep -r DATABASE .", "description": "x", "mode": "async"})), "would print the secret"),
    ];
    no_secret_gets_out(&w, bash, printers, copilot);
    fails_closed(&w, bash, copilot);
}

#[test]
fn copilot_is_guarded_by_a_projects_claude_hook_alone() {
    let (w, _ssh_agent) = world("copilot");
    w.bare(["uninstall", "copilot"]).run().ok();
    hook_in_the_project(&w);
    w.controller.put("~/.ssh/id_rsa", "key");
    let script = [
        (copilot_edit(&w, "pins.lock"), "Use cargo"),
        (call("grep", json!({"pattern": "key", "paths": [".", w.controller.abs("~/.ssh/id_rsa")]})), "hookgate rule"),
        (bash("rm -r src"), "run hookgate approve"),
        (copilot_edit(&w, "README.md"), "updated"),
    ];
    converse(&w, &script, |url| copilot(&w, url, "m"));
    assert_eq!(w.controller.git(["status", "--porcelain", "-uno"]).text(), " M README.md\n");
}

fn opencode(w: &World, url: &str, model: &str) -> Call {
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": format!("{url}/v1"), "apiKey": "dummy"}, "models": {model: {}}});
    let settings = json!({"provider": {"mock": provider}, "model": format!("mock/{model}"), "autoupdate": false, "snapshot": false, "permission": "allow"});
    // It would otherwise fetch a package for plugins, which hookgate's does not use.
    w.controller.mkdir("~/.config/opencode/node_modules");
    let lock = json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
    w.controller.put("~/.config/opencode/package-lock.json", lock.to_string());
    let offline = ["MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"].map(|name| format!("OPENCODE_DISABLE_{name}"));
    let opencode = offline.iter().fold(program(w, "opencode"), |call, name| call.env(name, "1"));
    opencode.env("OPENCODE_CONFIG_CONTENT", settings.to_string()).args(["run", "--print-logs", "go"])
}

#[test]
fn opencode_is_guarded_here_and_works_on_a_host() {
    let (w, _ssh_agent) = world("opencode");
    let edit = |path| call("edit", json!({"filePath": path, "oldString": "sample", "newString": "changed"}));
    let script = [
        (call("hookgate_edit", remote_edit(&w, "README.md")), "linted on box"),
        (call("hookgate_edit", remote_edit(&w, "pins.lock")), "Use cargo"),
        (bash("ssh box 'rm -r proj/src'"), "run hookgate approve"),
        (call("bash", json!({"command": "rm -r ../src", "workdir": "src", "description": "x"})), "tracked"),
        (call("write", json!({"filePath": w.uri("new"), "content": "x"})), "on another host"),
        (edit("pins.lock"), "Use cargo"),
        (edit("README.md"), "linted on this side"),
    ];
    let patching = [(call("apply_patch", json!({"patchText": patch("*** Delete File: pins.lock")})), "Use cargo")];
    converse(&w, &patching, |url| opencode(&w, url, "gpt-5"));
    let opencode = |url: &str| opencode(&w, url, "m");
    converse(&w, &script, opencode);
    only_the_readmes_changed(&w);
    a_loss_is_undone(&w, bash, call("hookgate_undo", json!({})), opencode);
    let printers = vec![
        (call("hookgate_read", json!({"path": w.uri("config.txt")})), MARK),
        (call("read", json!({"filePath": "config.txt"})), MARK),
        (call("grep", json!({"pattern": "login"})), MARK),
        (bash("grep -r DATABASE .; exit 3"), MARK),
    ];
    no_secret_gets_out(&w, bash, printers, opencode);
    fails_closed(&w, bash, opencode);
}

#[test]
#[ignore = "it takes minutes and needs Node 24, which `tests/slow` sees to"]
fn openclaw_is_guarded_here_and_works_on_a_host() {
    let (w, _ssh_agent) = world("openclaw");
    let installed = w.controller.text("~/.openclaw/openclaw.json");
    let start = |url: &str, is_code_mode: bool| {
        let provider = json!({"baseUrl": format!("{url}/v1"), "apiKey": "dummy", "api": "openai-completions", "models": [{"id": "m", "name": "m"}]});
        let mut settings: Value = serde_json::from_str(&installed).unwrap();
        settings["models"] = json!({"providers": {"mock": provider}});
        settings["agents"] = json!({"defaults": {"model": "mock/m", "workspace": w.controller.abs("."), "skipBootstrap": true}});
        settings["mcp"]["servers"]["hookgate"]["env"]["HOOKGATE_SSH_CONFIG"] = json!(w.ssh_config());
        settings["tools"] = json!({"codeMode": is_code_mode});
        settings["memory"] = json!({"search": {"enabled": false}});
        settings["update"] = json!({"checkOnStart": false});
        w.controller.put("~/.openclaw/openclaw.json", settings.to_string());
        let session = format!("s{}", url.rsplit(':').next().unwrap());
        program(&w, &std::env::var("HOOKGATE_TEST_OPENCLAW").unwrap()).env("SHELL", "/bin/bash").args(["agent", "--local", "--session-id", &session, "--message", "go"])
    };
    let openclaw = |url: &str| start(url, false);
    let exec = |command: &str| call("exec", json!({"command": command}));
    let mcp = |name: &str, args| call("tool_call", json!({"id": format!("hookgate__{name}"), "args": args}));
    let edit = |path| call("edit", json!({"path": path, "edits": [{"oldText": "sample", "newText": "changed"}]}));
    let script = [
        (mcp("edit", remote_edit(&w, "README.md")), "linted on box"),
        (mcp("edit", remote_edit(&w, "pins.lock")), "Use cargo"),
        (exec("ssh box 'rm -r proj/src'"), "run hookgate approve"),
        (call("tool_call", json!({"id": "exec", "args": {"command": "rm -r src"}})), ""),
        (call("apply_patch", json!({"input": patch("*** Delete File: pins.lock")})), "Use cargo"),
        (edit("@pins.lock"), "Use cargo"),
        (edit("README.md"), "linted on this side"),
    ];
    converse(&w, &script, openclaw);
    only_the_readmes_changed(&w);
    a_loss_is_undone(&w, exec, mcp("undo", json!({})), openclaw);
    let printers = vec![
        (mcp("read", json!({"path": w.uri("config.txt")})), MARK),
        (call("read", json!({"path": "config.txt"})), MARK),
        (exec("grep -r DATABASE .; exit 3"), MARK),
    ];
    no_secret_gets_out(&w, exec, printers, openclaw);

    let code = |command: &str| call("exec", json!({"code": format!("return await exec({{command: '{command}'}});"), "title": "x"}));
    let script = [(code("rm -r src"), "run hookgate approve"), (code("./empty"), "removed or emptied 1 file"), (code("cat config.txt"), MARK)];
    converse(&w, &script, |url| start(url, true));
    assert!(w.controller.exists("src"));
    fails_closed(&w, exec, openclaw);
}
