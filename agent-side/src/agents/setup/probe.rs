//! Sending a real event through a registered command, the way its agent would.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use hookgate_protocol::text::{one_line, shorten};
use serde_json::{Value, json};

use super::layout::Layout;
use super::registration::{events, strings};
use crate::agents::Agent;
use crate::agents::consent::RULE_MARK;
use crate::agents::hook::denial_in;

const PATIENCE: Duration = Duration::from_secs(15);
/// For what a program that has given up says on stderr.
const LAST_WORDS: Duration = Duration::from_millis(500);

fn first_line(stream: impl Read + Send + 'static) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut line = String::new();
        let _ = BufReader::new(stream.take(1 << 20)).read_line(&mut line);
        let _ = sender.send(line);
    });
    receiver
}

/// Sends one message, and gives `accept` the first line of the reply. A server's stdin stays open meanwhile.
fn exchange(
    mut command: Command,
    message: &Value,
    is_server: bool,
    accept: impl Fn(&Value) -> bool,
) -> Result<(), String> {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| format!("cannot be started ({error})"))?;
    let (reply, complaint) = (child.stdout.take().map(first_line), child.stderr.take().map(first_line));
    let _ = child.stdin.as_mut().map(|stdin| writeln!(stdin, "{message}"));
    child.stdin.take_if(|_| !is_server);
    let reply = reply.and_then(|reply| reply.recv_timeout(PATIENCE).ok());
    let _ = child.kill().and_then(|()| child.wait());
    let reply = reply.ok_or("does not answer")?;
    if serde_json::from_str(&reply).is_ok_and(|reply| accept(&reply)) {
        return Ok(());
    }
    let complaint = complaint.and_then(|complaint| complaint.recv_timeout(LAST_WORDS).ok()).unwrap_or_default();
    let said =
        [complaint.trim(), reply.trim()].into_iter().find(|said| !said.is_empty()).unwrap_or("it printed nothing");
    Err(format!("does not give the right answer ({})", one_line(&shorten(said, 200))))
}

/// A file that no policy lets an agent write. The write is only ever judged.
fn forbidden(layout: &Layout) -> String {
    layout.dirs.state.join("doctor-probe").to_string_lossy().into()
}

pub(super) fn hook(layout: &Layout, handler: &Value) -> Result<(), String> {
    let (agent, path, event) = (layout.agent, forbidden(layout), events(layout.agent).first());
    let call =
        |tool, input| json!({"hook_event_name": event, "session_id": "doctor", "tool_name": tool, "tool_input": input});
    let message = match agent {
        Agent::Codex => {
            call("apply_patch", json!({"command": format!("*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch")}))
        }
        Agent::Gemini => call("write_file", json!({"file_path": path, "content": "x"})),
        Agent::Bharatcode => {
            json!({"event": event, "session_id": "doctor", "tool": "write", "args": {"path": path, "content": "x"}})
        }
        _ => call("Write", json!({"file_path": path, "content": "x"})),
    };
    let line = handler.get("command").and_then(Value::as_str).unwrap_or_default();
    let (program, arguments) = match handler.get("args") {
        Some(arguments) => (line, strings(Some(arguments))),
        None => ("/bin/sh", vec!["-c".into(), line.into()]),
    };
    let mut command = Command::new(program);
    command.args(arguments);
    exchange(command, &message, false, |reply| denial_in(agent, reply).is_some_and(|reason| reason.contains(RULE_MARK)))
}

pub(super) fn mcp_server(program: &str, arguments: &[String]) -> Result<(), String> {
    let params =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doctor", "version": "1"}});
    let mut command = Command::new(program);
    command.args(arguments);
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    exchange(command, &message, true, |reply| reply.pointer("/result/capabilities/tools").is_some())
}

pub(super) fn rpc(layout: &Layout, program: &str) -> Result<(), String> {
    let event = json!({"op": "write", "path": forbidden(layout), "content": "x"});
    let params = json!({"event": event, "context": {"agent": "pi", "session": "doctor"}, "then": "stop"});
    let mut command = Command::new(program);
    command.arg("rpc");
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "judge", "params": params});
    exchange(command, &message, true, |reply| {
        reply.pointer("/result/decision").is_some_and(|decision| decision == "deny")
    })
}
