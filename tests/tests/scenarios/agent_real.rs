//! The real Codex, Gemini CLI and Claude Code, set up by `host add` and `install` alone, against a scripted model.

use hookgate_tests::*;

use crate::agent_events::{LOCKFILE_RULE, held_id, native_hook, patch};
use crate::secrets::{PASSWORD, TOKEN, plant};

pub(crate) const MARK: &str = "[hookgate masked DATABASE_URL in .env";

/// Both projects hold tracked files and a protected lockfile, and both accounts have a hook that gives feedback.
/// The client's key is only in an SSH agent, which each agent must let the MCP server reach.
pub(crate) fn world(agent: &str) -> (World, Running) {
    let w = World::ssh();
    for home in [&w.controller, &*w] {
        home.repo(&["README.md", "pins.lock", "src/a"]);
        let feedback = format!(r#"echo '{{"feedback": "linted on {}"}}'"#, home.host.as_deref().unwrap_or("this side"));
        home.account_policy(&format!("{LOCKFILE_RULE}{}", native_hook(home, "lint", "after-edit", &feedback)));
    }
    w.bare(["host", "add", "box", "--project", &w.abs(".")]).run().ok();
    w.bare(["host", "disconnect"]).run().ok();
    w.controller.symlink("~/bin/hookgate", binary("hookgate"));
    let path = format!("{}:{}", w.controller.abs("~/bin"), std::env::var("PATH").unwrap());
    w.bare(["install", agent]).env("PATH", path).env("SSH_AUTH_SOCK", w.root.join("agent")).run().ok();
    let ssh_agent = w.on_controller("ssh-agent").arg("-Da").arg(w.root.join("agent")).spawn();
    eventually("the SSH agent listens", || w.root.join("agent").exists());
    w.on_controller("ssh-add").arg(w.client_key()).env("SSH_AUTH_SOCK", w.root.join("agent")).run().ok();
    std::fs::remove_file(w.client_key()).unwrap();
    (w, ssh_agent)
}

pub(crate) fn program(w: &World, name: &str) -> Call {
    let path = repository("tests/node/node_modules/.bin").join(name);
    assert!(path.exists(), "{} is missing; tests/run installs it", path.display());
    w.controller.mkdir("~/tmp");
    w.on_controller(path).env("SSH_AUTH_SOCK", w.root.join("agent")).env("TMPDIR", w.controller.path("~/tmp")).stdin("")
}

/// Has the model make each call in turn, and checks that what it is told next holds the text beside the call.
#[track_caller]
pub(crate) fn converse(w: &World, script: &[(Value, &str)], agent: impl FnOnce(&str) -> Call) -> Vec<String> {
    let (calls, file): (Value, _) = (script.iter().map(|(call, _)| call.clone()).collect(), w.root.join("told.json"));
    let mut model =
        Call::new("node").arg(repository("tests/node/agent-model.mjs")).arg(calls.to_string()).arg(&file).spawn();
    let output = agent(&format!("http://127.0.0.1:{}", model.line())).run().ok();
    let told: Vec<String> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(told.len(), script.len() + 1, "{output:?}");
    for ((call, expected), told) in script.iter().zip(&told[1..]) {
        assert!(told.contains(expected), "after {call}, expected {expected:?} in {told}\n{output:?}");
    }
    told[1..].into()
}

pub(crate) fn call(name: &str, args: Value) -> Value {
    json!({"name": name, "args": args})
}

pub(crate) fn remote_edit(w: &World, path: &str) -> Value {
    json!({"path": w.uri(path), "old": "sample", "new": "changed"})
}

#[track_caller]
pub(crate) fn only_the_readmes_changed(w: &World) {
    for home in [&w.controller, &**w] {
        assert_eq!(home.git(["status", "--porcelain"]).text(), " M README.md\n");
        assert_eq!(home.text("README.md"), "changed\n");
    }
}

/// A script empties unsaved work. The model hears of that, and has it back by `undo`.
#[track_caller]
pub(crate) fn a_loss_is_undone(w: &World, shell: impl Fn(&str) -> Value, undo: Value, agent: impl FnOnce(&str) -> Call) {
    w.controller.put("notes", "precious");
    w.controller.script("empty", ": > notes");
    // That this is not kept is said before the call, which must go ahead all the same.
    w.controller.sh("truncate -s 2G sparse");
    converse(w, &[(shell("./empty"), "removed or emptied 1 file"), (undo, "restored")], agent);
    assert_eq!(w.controller.text("notes"), "precious");
}

/// The agent's shell and hookgate's own tools print secrets, here and on the host, and no request holds one.
#[track_caller]
pub(crate) fn no_secret_gets_out(w: &World, shell: impl Fn(&str) -> Value, mut script: Vec<(Value, &str)>, agent: impl FnOnce(&str) -> Call) {
    plant(w);
    plant(&w.controller);
    w.controller.put("token.txt", format!("{TOKEN}\n"));
    script.extend([
        (shell("cat config.txt"), MARK),
        (shell("source .env && node -p process.env.PORT && base64 token.txt"), "masked API_TOKEN in .env"),
        (shell("gh auth token"), "would print a secret"),
    ]);
    converse(w, &script, agent);
    let requests = std::fs::read_to_string(w.root.join("told.json.requests")).unwrap();
    assert!(requests.contains(MARK) && !requests.contains(PASSWORD) && !requests.contains(TOKEN));
}

/// With the installed program gone, a harmless command is refused too.
#[track_caller]
pub(crate) fn fails_closed(w: &World, shell: impl Fn(&str) -> Value, agent: impl FnOnce(&str) -> Call) {
    w.controller.remove("~/bin/hookgate");
    converse(w, &[(shell("touch unjudged"), "hook")], agent);
    assert!(!w.controller.exists("unjudged"));
}

fn codex(w: &World, url: &str) -> Call {
    let provider =
        format!(r#"model_providers.mock={{name="mock",base_url="{url}/v1",wire_api="responses",env_key="DUMMY"}}"#);
    let quiet = "check_for_update_on_startup analytics.enabled feedback.enabled features.plugins features.apps";
    let mut settings: Vec<String> = quiet.split(' ').map(|key| format!("{key}=false")).collect();
    settings.extend([provider, "model_provider=mock".into(), "model=gpt-5.5".into()]);
    let call = program(w, "codex").env("DUMMY", "dummy").args(["exec", "-s", "workspace-write"]);
    call.args(settings.iter().flat_map(|setting| ["-c", setting])).arg("go")
}

#[test]
fn codex_is_guarded_here_and_works_on_a_host() {
    let (w, _ssh_agent) = world("codex");
    let shell = |command: &str| call("exec_command", json!({"cmd": command}));
    let mcp = |name, args| json!({"name": name, "namespace": "mcp__hookgate", "args": args});
    let update = "*** Update File: README.md\n@@\n-sample\n+changed";
    let script = [
        (mcp("edit", remote_edit(&w, "README.md")), "linted on box"),
        (mcp("edit", remote_edit(&w, "pins.lock")), "Use cargo"),
        (mcp("delete", json!({"path": w.uri("src")})), "run hookgate approve"),
        (shell("rm -r src"), "run hookgate approve"),
        (shell("ssh box 'rm -r proj/src'"), "tracked"),
        (call("exec_command", json!({"cmd": "rm -r ../src", "workdir": w.controller.abs("src")})), "tracked"),
        (call("apply_patch", patch(&format!("{update}\n*** Delete File: pins.lock")).into()), "Use cargo"),
        (
            shell(&format!("cd src && apply_patch <<'EOF'\n{}EOF", patch("*** Delete File: ../pins.lock"))),
            "proj/pins.lock",
        ),
        (call("apply_patch", patch(update).into()), "linted on this side"),
    ];
    let told = converse(&w, &script, |url| codex(&w, url));
    only_the_readmes_changed(&w);

    for refusal in [&told[2], &told[3]] {
        w.bare(["approve", &held_id(refusal).unwrap()]).answer("y").ok();
    }
    converse(&w, &[(script[2].0.clone(), "Deleted"), (script[3].0.clone(), "")], |url| codex(&w, url));
    assert!(!w.exists("src") && !w.controller.exists("src"));
    a_loss_is_undone(&w, shell, mcp("undo", json!({})), |url| codex(&w, url));
    let printers = vec![
        (mcp("read", json!({"path": w.uri("config.txt")})), MARK),
        (shell("grep -r DATABASE .; exit 3"), MARK),
    ];
    no_secret_gets_out(&w, shell, printers, |url| codex(&w, url));
    fails_closed(&w, shell, |url| codex(&w, url));
}

#[test]
fn gemini_is_guarded_here_and_works_on_a_host() {
    let (w, _ssh_agent) = world("gemini");
    let file = "~/.gemini/settings.json";
    let offline = r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}, "telemetry": {"enabled": false},
        "privacy": {"usageStatisticsEnabled": false}, "tools": {"useRipgrep": false}, // no network
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},"#;
    w.controller.put(file, w.controller.text(file).replacen('{', offline, 1));
    let replace = |path| {
        call("replace", json!({"file_path": path, "instruction": "x", "old_string": "sample", "new_string": "changed"}))
    };
    let script = [
        (call("mcp_hookgate_edit", remote_edit(&w, "README.md")), "linted on box"),
        (call("mcp_hookgate_edit", remote_edit(&w, "pins.lock")), "Use cargo"),
        (call("mcp_hookgate_delete", json!({"path": w.uri("src")})), "run hookgate approve"),
        (call("run_shell_command", json!({"command": "ssh box 'rm -r proj/src'"})), "run hookgate approve"),
        (call("write_file", json!({"file_path": w.uri("new"), "content": "x"})), "on another host"),
        (replace("pins.lock"), "Use cargo"),
        (replace("README.md"), "linted on this side"),
    ];
    let gemini = |url: &str| {
        let gemini = program(&w, "gemini").env("GEMINI_API_KEY", "dummy").env("GOOGLE_GEMINI_BASE_URL", url);
        gemini.env("GEMINI_CLI_TRUST_WORKSPACE", "true").args([
            "-m",
            "gemini-2.5-flash",
            "--approval-mode",
            "yolo",
            "-p",
            "go",
        ])
    };
    converse(&w, &script, gemini);
    only_the_readmes_changed(&w);
    let shell = |command: &str| call("run_shell_command", json!({"command": command}));
    a_loss_is_undone(&w, shell, call("mcp_hookgate_undo", json!({})), gemini);
    let printers = vec![
        (call("mcp_hookgate_read", json!({"path": w.uri("config.txt")})), MARK),
        (call("read_file", json!({"file_path": "config.txt"})), MARK),
        (call("grep_search", json!({"pattern": "login"})), MARK),
        (shell("grep -r DATABASE .; exit 3"), MARK),
    ];
    no_secret_gets_out(&w, shell, printers, gemini);
    fails_closed(&w, shell, gemini);
}

fn claude(w: &World, url: &str) -> Call {
    let claude = program(w, "claude").env("ANTHROPIC_API_KEY", "dummy").env("ANTHROPIC_BASE_URL", url);
    let claude = claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    claude.args(["-p", "go", "--permission-mode", "default", "--allowedTools", "Bash,Edit,Write,mcp__hookgate"])
}

#[test]
fn claude_code_is_guarded_here_and_works_on_a_host() {
    let (w, _ssh_agent) = world("claude");
    let read = |path| call("Read", json!({"file_path": w.controller.abs(path)}));
    let edit = |path| {
        call("Edit", json!({"file_path": w.controller.abs(path), "old_string": "sample", "new_string": "changed"}))
    };
    let script = [
        (call("mcp__hookgate__edit", remote_edit(&w, "README.md")), "linted on box"),
        (call("mcp__hookgate__edit", remote_edit(&w, "pins.lock")), "Use cargo"),
        (call("mcp__hookgate__delete", json!({"path": w.uri("src")})), "run hookgate approve"),
        (call("Bash", json!({"command": "ssh box 'rm -r proj/src'"})), "run hookgate approve"),
        (call("Bash", json!({"command": "rm -rf .git"})), "hookgate rule"),
        (call("Write", json!({"file_path": w.uri("new"), "content": "x"})), "on another host"),
        (read("pins.lock"), "sample"),
        (edit("pins.lock"), "Use cargo"),
        (read("README.md"), "sample"),
        (edit("README.md"), "linted on this side"),
    ];
    let claude = |url: &str| claude(&w, url);
    converse(&w, &script, claude);
    only_the_readmes_changed(&w);
    let shell = |command: &str| call("Bash", json!({"command": command}));
    a_loss_is_undone(&w, shell, call("mcp__hookgate__undo", json!({})), claude);
    let printers = vec![
        (call("mcp__hookgate__read", json!({"path": w.uri("config.txt")})), MARK),
        (read("config.txt"), MARK),
        (call("Edit", json!({"file_path": w.controller.abs("config.txt"), "old_string": "3000", "new_string": "4000"})), "updated"),
        (shell("grep -r DATABASE .; exit 3"), "would print the secret DATABASE_URL"),
    ];
    no_secret_gets_out(&w, shell, printers, claude);
    assert!(w.controller.text("config.txt").contains(&format!("port 4000\nlogin {PASSWORD}")));
    fails_closed(&w, shell, claude);
}

/// A script breaks a path rule and destroys a file that nobody foresaw, in a call of a watched agent.
fn a_watched_session(name: &str, shell: impl Fn(&str) -> Value, agent: fn(&World, &str) -> Call) -> World {
    let (w, _ssh_agent) = world(name);
    w.controller.put("notes", "precious");
    w.controller.put("x.py", "import os\nos.remove('notes'); open('made', 'w')\nopen('pins.lock', 'w')");
    let script = [(shell("/usr/bin/python3 x.py || true"), "Use cargo"), (shell("touch ~/outside; echo done"), "done")];
    converse(&w, &script, |url| agent(&w, url).under(binary("hookgate"), &["watch", "--"]));
    let changes = w.bare(["--json", "changes"]).run().json()["changes"].clone();
    let of_script = Vec::from_iter(changes.as_array().unwrap().iter().filter(|it| it["command"] != "touch ~/outside; echo done"));
    assert!(of_script.len() == 1 && of_script[0]["agent"] == name, "{changes:#}");
    w.bare(["undo", of_script[0]["id"].as_str().unwrap()]).run().ok();
    assert_eq!(w.controller.git(["status", "--porcelain"]).text(), "?? notes\n?? x.py\n");
    w
}

#[test]
fn claude_code_runs_a_session_under_the_watch() {
    let w = a_watched_session("claude", |command| call("Bash", json!({"command": command})), claude);
    assert!(w.controller.exists("~/outside"));
}

#[test]
fn codex_runs_a_session_under_the_watch_and_its_sandbox_holds() {
    let w = a_watched_session("codex", |command| call("exec_command", json!({"cmd": command})), codex);
    assert!(!w.controller.exists("~/outside"));
}

#[test]
fn claude_code_does_a_days_work_in_an_attached_directory() {
    let (w, _ssh_agent) = world("claude");
    let relay = Relay::start(&w, "box", std::time::Duration::ZERO);
    w.put("AGENTS.md", "Run ./check before you finish.");
    w.script("check", "cat README.md; touch ~/begun; until [ -e ~/was-cut ]; do sleep 0.02; done; echo 12 tests passed");
    w.bare(["attach", "box"]).env("SSH_AUTH_SOCK", w.root.join("agent")).run().ok();
    let mcp = |name: &str, args| call(&format!("mcp__hookgate__{name}"), args);
    let script = [
        (call("Bash", json!({"command": "./check"})), "`exec` tool"),
        (call("Read", json!({"file_path": w.controller.abs("README.md")})), "`read` tool"),
        (mcp("read", json!({"path": "README.md"})), "sample"),
        (mcp("edit", json!({"path": "README.md", "old": "sample", "new": "changed"})), "+changed"),
        (mcp("exec", json!({"command": "./check", "background": true})), "Started job"),
        (mcp("exec", json!({"command": "touch ~/cut-now; until [ -e ~/was-cut ]; do sleep 0.02; done"})), "runs on as the job"),
        (mcp("job", json!({"action": "wait", "id": "{job}"})), r"changed\n12 tests passed"),
        (mcp("undo", json!({"path": "README.md"})), "restored"),
    ];
    std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually("the job runs beside a command", || w.exists("~/begun") && w.exists("~/cut-now"));
            relay.cut();
            w.put("~/was-cut", "");
        });
        converse(&w, &script, |url| claude(&w, url));
    });
    assert!(std::fs::read_to_string(w.root.join("told.json.requests")).unwrap().contains("Run ./check before you finish."));
    assert_eq!([w.text("README.md"), w.controller.text("README.md")], ["sample\n", "sample\n"]);
}
