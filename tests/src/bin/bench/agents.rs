//! What an agent waits for, beside the tools that people use for the same job.

use hookgate_tests::*;

use crate::measure::*;

fn npm_program(w: &World, name: &str) -> Call {
    w.on_controller(repository("tests/node/node_modules/.bin").join(name))
}

pub fn claude_event(w: &World, command: &str) -> String {
    let (cwd, input) = (w.controller.abs("."), json!({"command": command}));
    json!({"session_id": "s", "cwd": cwd, "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": input})
        .to_string()
}

pub fn hook(w: &mut World) {
    let (ours, theirs) = (w.bare(["hook", "claude"]), npm_program(w, "cc-safety-net").args(["hook", "--coding-cli"]));
    for (command, answer) in [("git status && npm test", ""), ("git reset --hard", "permissionDecision")] {
        let event = claude_event(w, command);
        for guard in [&ours, &theirs] {
            guard.clone().stdin(&event).run().ok().says(answer);
        }
        let times = compare(40, || process(ours.command(), &event, 0), || process(theirs.command(), &event, 0));
        row(&format!("whole `hook claude` process, `{command}`"), times, "cc-safety-net", Target::TimesAsFast(25.0));
    }
}

fn mcp_server(call: &Call) -> Pipe {
    let mut server = Pipe::to(call);
    let client =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    server.ask(&request("initialize", client), "serverInfo");
    server.send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
    server
}

pub fn mcp(w: &mut World) {
    let mut ours = mcp_server(&w.bare(["mcp"]));
    let line = request("tools/call", json!({"name": "read", "arguments": {"path": w.uri("small")}}));
    let mut read = || ours.ask(&line, "thirty-two");
    row(
        "4 KiB remote read over MCP",
        compare(2000, &mut read, echo(w, "box", 4096)),
        "4 KiB echo",
        Target::AtMost(4.0),
    );

    let address = ["--host=127.0.0.1".into(), format!("--port={}", w.sshd().port), format!("--user={}", user())];
    let mut theirs =
        mcp_server(&npm_program(w, "ssh-mcp").args(address).arg(format!("--key={}", w.client_key().display())));
    for (tool, arguments) in [
        ("read-command", json!({"command": format!("cat {}", w.abs("small"))})),
        ("sftp-download", json!({"remotePath": w.abs("small")})),
    ] {
        let line = request("tools/call", json!({"name": tool, "arguments": arguments}));
        let times = compare(100, &mut read, || theirs.ask(&line, "thirty-two"));
        row("the same", times, &format!("ssh-mcp's `{tool}`"), Target::TimesAsFast(100.0));
    }
    memory_row("MCP server, peak", memory(ours.child.id(), "VmHWM"), 20.0);
}
