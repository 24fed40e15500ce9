//! A local directory that stands for a remote project.

use hookgate_tests::*;

use crate::agent_mcp::Client;
use crate::secrets::{PASSWORD, plant};

/// The controller's `~/proj` stands for the host's.
pub(crate) fn attached() -> World {
    let w = World::ssh();
    w.repo(&["README.md", "src/a"]);
    w.bare(["attach", &w.uri(".")]).run().ok().says("enrolled box");
    w
}

fn hook(w: &World, event: &str, tool: &str, input: Value) -> Output {
    let event = json!({"hook_event_name": event, "session_id": "s", "cwd": w.controller.abs("."), "tool_name": tool, "tool_input": input});
    w.bare(["hook", "claude"]).stdin(event.to_string()).run().ok()
}

#[test]
fn plain_paths_and_commands_belong_to_the_remote_project_until_it_is_detached() {
    let w = attached();
    let here = |arguments: &[&str]| w.bare(arguments).stdin("text").run().ok();
    here(&["exec", "pwd"]).prints(format!("{}\n", w.abs(".")));
    here(&["write", "new"]);
    here(&["write", &w.controller.abs("by-local-path")]);
    for _ in 0..2 {
        here(&["write", &w.controller.uri("local")]);
    }
    assert!(w.exists("new") && w.exists("by-local-path") && w.controller.names(".") == ["local"]);
    here(&["-C", &w.controller.uri("."), "exec", "ls"]).prints("local\n");
    w.controller.mkdir("src");
    w.controller.symlink("~/link", w.controller.path("."));
    w.bare(["read", "a"]).dir(w.controller.path("~/link/src")).run().ok().prints("sample\n");
    here(&["--json", "attach"]).has("/place", w.uri("."));
    here(&["undo"]);
    assert!(w.controller.names(".") == ["src"] || !w.exists("by-local-path"));

    here(&["detach"]).says("no longer");
    here(&["exec", "pwd"]).prints(format!("{}\n", w.controller.abs(".")));
    w.bare(["detach"]).run().exits(1).says("not attached");
}

#[test]
fn a_bad_attachment_is_refused_and_nothing_is_recorded() {
    let w = World::ssh();
    w.put("file", "");
    w.bare(["attach", &w.uri("missing")]).run().exits(1).says("does not exist");
    w.bare(["attach", &w.uri("file")]).run().exits(1).says("not a directory");
    w.bare(["attach", "/srv/app"]).run().exits(2).says("another host");
    w.bare(["attach", &w.uri(".")]).dir(w.controller.path("~")).run().exits(2).says("make a directory");
    assert!(!w.controller.exists("~/.config/hookgate"));
    w.bare(["--json", "attach", "box:proj"]).run().ok().has("/place", w.uri("."));

    w.controller.put("~/.config/hookgate/attached.toml", "version = 1\n[directories]\n'/a' = '/b'\n");
    w.bare(["exec", "touch", "landed"]).run().exits(125).says("attached.toml");
    hook(&w, "PreToolUse", "Bash", json!({"command": "touch landed"})).says("deny");
    assert!(!w.exists("landed") && !w.controller.exists("landed"));
}

#[test]
fn an_agent_can_neither_attach_nor_plant_an_attachment() {
    let w = World::local();
    for command in ["hookgate attach ssh://box/srv", "hookgate detach", "hookgate __job"] {
        w.check(["exec", command]).denies().rule("self.command");
    }
    w.check(["exec", "echo x > ~/.config/hookgate/attached.toml"]).asks().rule("self.protect");
    w.put(".hookgate/attached.toml", format!("version = 1\n[directories]\n'{}' = 'ssh://box/srv'\n", w.abs(".")));
    w.bare(["exec", "pwd"]).run().ok().prints(format!("{}\n", w.abs(".")));
}

#[test]
fn the_agents_own_tools_are_refused_there_with_a_pointer() {
    let w = attached();
    let before = |tool, input| hook(&w, "PreToolUse", tool, input);
    before("Bash", json!({"command": "ls"})).says("deny").says("`exec` tool").says(&w.uri("."));
    before("Write", json!({"file_path": w.controller.abs("src/new"), "content": "x"})).says("deny").says(&w.uri("src/new"));
    before("Read", json!({"file_path": "README.md"})).says("`read` tool");
    before("Grep", json!({"pattern": "x"})).says("`grep` tool");
    before("Write", json!({"file_path": w.controller.abs("~/elsewhere"), "content": "x"})).prints("");
    before("WebSearch", json!({"query": "x"})).prints("");
    before("mcp__hookgate__exec", json!({"command": "ls"})).prints("");
}

#[test]
fn the_model_is_told_where_it_works_and_what_the_project_asks_of_it() {
    let mut w = attached();
    plant(&w);
    w.put("AGENTS.md", format!("Run make check. The password is {PASSWORD}.\n{}", "More.\n".repeat(3000)));
    w.put("CLAUDE.md", "Use tabs.");
    w.symlink("GEMINI.md", ".env");
    w.git(["checkout", "-qb", "topic"]);
    let told = hook(&w, "SessionStart", "", Value::Null).says(&w.uri(".")).says("branch topic").says("Run make check");
    let told = told.says("Read the rest of AGENTS.md").never_says(PASSWORD).never_says("project's GEMINI.md").text();
    assert!(told.find("Use tabs").unwrap() < told.find("Run make").unwrap());

    let mut server = Rpc::start(w.bare(["mcp"]));
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let instructions = server.call("initialize", hello).unwrap()["instructions"].to_string();
    assert!(instructions.contains("branch topic") && instructions.contains("Run make check") && !instructions.contains(PASSWORD));

    w.bare(["host", "disconnect"]).run().ok();
    w.hosts[0].stop();
    hook(&w, "SessionStart", "", Value::Null).says(&w.uri(".")).says("Its state is not known");
}

#[test]
fn a_server_that_is_running_follows_an_attachment() {
    let w = World::ssh();
    w.put("where", "remote");
    w.controller.put("where", "local");
    let (mut mcp, mut rpc) = (Client::of(w.bare(["mcp"])), Rpc::start(w.bare(["rpc"])));
    let mut read = |path: &str| {
        let over_rpc = rpc.judge(json!({"op": "read", "path": path}), "commit").unwrap();
        assert_eq!(over_rpc["outcome"]["content"], mcp.ok("read", json!({"path": path})));
        over_rpc["outcome"]["content"].clone()
    };
    assert_eq!(read("where"), "local");
    w.bare(["attach", &w.uri(".")]).run().ok();
    assert_eq!([read("where"), read(&w.controller.abs("where")), read(&w.controller.uri("where"))], ["remote", "remote", "local"]);
    assert!(mcp.ok("exec", json!({"command": "cat where"})).starts_with("remote"));
}

#[test]
fn the_persons_own_rules_go_along_and_can_only_tighten() {
    let w = World::ssh();
    w.repo(&["README.md", "src/a", "docs/b"]);
    w.account_policy("[[rule]]\nid = 'docs'\npath = 'docs/**'\ndecision = 'allow'");
    w.controller.account_policy(
        "preset = 'balanced'\n[[hook]]\nid = 'h'\nevent = 'before-tool'\nrun = 'touch ~/hooked'\n\
         [[rule]]\nid = 'readme'\npath = 'README.md'\non = ['delete']\ndecision = 'deny'\n\
         [[rule]]\nid = 'src'\npath = 'src/**'\ndecision = 'allow'\n",
    );
    w.check(["delete", "README.md"]).allows();
    w.bare(["attach", &w.uri(".")]).run().ok();
    w.json(["exec", "rm README.md"]).has("/rule", "readme").has("/source", "your own policy");
    w.check(["delete", "src"]).asks();
    w.json(["delete", "docs"]).applied();
    w.bare(["policy", "show"]).run().ok().says("your own policy");
    assert!(w.exists("README.md") && !w.exists("~/hooked"));
    w.controller.account_policy("[[rule");
    w.run(["delete", "README.md"]).exits(1).says("policy.toml");
}

#[test]
fn an_enrolled_hosts_name_is_a_working_directory_unless_a_local_path_has_it() {
    let w = World::ssh();
    w.enrol("box");
    w.repo(&["src/a"]);
    w.mkdir("~/other");
    let pwd = |cwd: &str| w.bare(["-C", cwd, "exec", "pwd"]).run().ok().text().trim().to_owned();
    let absolute = format!("box:{}", w.abs("src"));
    let found = ["box", "box:", "box:src", "box:other", "box:~/other", &absolute].map(pwd);
    assert_eq!(found, [".", ".", "src", "~/other", "~/other", "src"].map(|path| w.abs(path)));
    w.bare(["-C", "stranger", "exec", "pwd"]).run().exits(125).says("does not exist");
    for command in ["hookgate -C box exec rm -rf src -h", "hookgate -C box delete src", "hookgate -C box:src job start 'rm -r ../src'"] {
        w.bare(["--json", "check", "exec", command]).run().asks().rule("delete.tracked");
    }
    w.bare(["--json", "check", "exec", "hookgate -C box exec rm -rf build"]).run().allows();
    w.controller.mkdir("box");
    assert_eq!(pwd("box"), w.controller.abs("box"));
}

both!(a_command_needs_no_quotes, |w| {
    w.repo(&["a b"]);
    w.run(["exec", "git", "-C", ".", "ls-files", "--", "a b"]).ok().prints("a b\n");
    w.run(["exec", "WORD=two words", "printenv", "WORD"]).ok().prints("two words\n");
    w.run(["exec", "echo", "$HOME;", "--json", "-v"]).ok().prints("$HOME; --json -v\n");
    w.run(["exec", "echo one", "--timeout", "30", "--json"]).ok().has("/stdout", "one\n");
    w.run(["exec", "--", "echo", "--json"]).ok().prints("--json\n");
    w.check(["exec", "rm", "-rf", ".git"]).denies();
});

both!(a_starter_policy_is_written_where_the_project_is, |w| {
    w.repo(&[]);
    w.json(["policy", "init", "--project"]).ok().has("/created", w.place(".hookgate/policy.toml"));
    w.run(["policy", "init"]).ok();
    w.run(["policy", "init"]).exits(1).says("exists already");
    assert_eq!(w.text(".hookgate/policy.toml"), w.text("~/.config/hookgate/policy.toml"));
});

#[test]
fn commands_get_the_login_shells_path_which_is_found_once() {
    let w = World::ssh_with(SshdBuilder::default().env("SHELL", "/bin/bash"));
    w.script("~/.nvm/bin/tool", "echo found");
    w.put("~/.bash_profile", "echo >> ~/logins; echo Welcome; case $- in *i*) PATH=~/.nvm/bin:$PATH;; esac");
    w.run(["exec", "tool"]).ok().prints("found\n");
    let id = w.run(["job", "start", "tool"]).ok().text();
    w.run(["job", "output", id.trim(), "--follow"]).ok().prints("found\n");
    assert_eq!(w.text("~/logins"), "\n");

    w.bare(["host", "disconnect"]).run().ok();
    w.put("~/.bash_profile", "sleep 900");
    w.run(["exec", "echo ran"]).ok().prints("ran\n").says("login shell took over 3 seconds");
}

#[test]
fn a_plain_directory_and_hookgate_inside_a_command_belong_to_the_host_too() {
    let w = attached();
    w.bare(["-C", &w.abs("src"), "exec", "echo $HOME"]).run().ok().says(w.abs("~").trim_end_matches('/'));
    let inner = format!("cd {} && hookgate exec rm -r src", w.controller.abs("."));
    w.bare(["-C", "file:///", "--json", "check", "exec", &inner]).run().asks().says("on box");
    let event = json!({"hook_event_name": "PreToolUse", "cwd": w.controller.abs("."), "tool_name": "Write",
        "tool_input": {"file_path": w.abs("new.py"), "content": ""}});
    w.bare(["hook", "claude"]).stdin(event.to_string()).run().says("attached.local");
    w.bare(["host", "remove", "box"]).run().ok().says("hookgate detach");
}
