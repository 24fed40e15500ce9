//! Sending a real message through a registered command, the way its agent would.
//!
//! Each error is the end of a sentence that starts with the command.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use hookgate_protocol::text::{one_line, shorten};
use serde_json::{Value, json};

use super::CommandHook;
use super::answer::denial_in;
use super::server_entry::ServerCommand;
use crate::json::{strings, text};
use crate::wording::RULE_MARK;

const REPLY_TIMEOUT: Duration = Duration::from_secs(15);
/// For what a program that has given up says on stderr.
const STDERR_TIMEOUT: Duration = Duration::from_millis(500);

/// What becomes of a program's stdin once the message is sent.
#[derive(PartialEq)]
enum Stdin {
    /// A hook reads to the end before it answers.
    Close,
    /// A server would take the end for a reason to stop.
    KeepOpen,
}

pub(super) fn hook(agent: &dyn CommandHook, definition: &Value, forbidden_file: &str) -> Result<(), String> {
    let line = text(definition, "command").unwrap_or_default();
    // With a list of arguments, the agent starts the command without a shell.
    let (program, arguments) = match definition.get("args") {
        Some(_) => (line, strings(definition, "args")),
        None => ("/bin/sh", vec!["-c".into(), line.into()]),
    };
    exchange(Command::new(program).args(arguments), &agent.sample_write(forbidden_file), Stdin::Close, |reply| {
        denial_in(agent, reply).is_some_and(|reason| reason.contains(RULE_MARK))
    })
}

pub(super) fn mcp_server(server: &ServerCommand) -> Result<(), String> {
    let params =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doctor", "version": "1"}});
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    exchange(Command::new(&server.program).args(&server.arguments), &message, Stdin::KeepOpen, |reply| {
        reply.pointer("/result/capabilities/tools").is_some()
    })
}

pub(super) fn rpc(agent: &str, program: &str, forbidden_file: &str) -> Result<(), String> {
    let event = json!({"op": "write", "path": forbidden_file, "content": "x"});
    let params = json!({"event": event, "context": {"agent": agent, "session": "doctor"}, "then": "stop"});
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "judge", "params": params});
    exchange(Command::new(program).arg("rpc"), &message, Stdin::KeepOpen, |reply| {
        reply.pointer("/result/decision").is_some_and(|decision| decision == "deny")
    })
}

/// Sends one message, and gives `accept` the first line of the reply.
fn exchange(
    command: &mut Command,
    message: &Value,
    stdin: Stdin,
    accept: impl Fn(&Value) -> bool,
) -> Result<(), String> {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| format!("cannot be started ({error})"))?;
    let reply = child.stdout.take().map(first_line);
    let complaint = child.stderr.take().map(first_line);
    if let Some(input) = &mut child.stdin {
        // A program that has ended already is found out by its missing reply.
        let _ = writeln!(input, "{message}");
    }
    if stdin == Stdin::Close {
        child.stdin = None;
    }
    let reply = reply.and_then(|reply| reply.recv_timeout(REPLY_TIMEOUT).ok());
    let _ = child.kill().and_then(|()| child.wait());
    let reply = reply.ok_or("does not answer")?;
    if serde_json::from_str(&reply).is_ok_and(|reply| accept(&reply)) {
        return Ok(());
    }
    let complaint = complaint.and_then(|complaint| complaint.recv_timeout(STDERR_TIMEOUT).ok()).unwrap_or_default();
    let said =
        [complaint.trim(), reply.trim()].into_iter().find(|said| !said.is_empty()).unwrap_or("it printed nothing");
    Err(format!("does not give the right answer ({})", one_line(&shorten(said, 200))))
}

fn first_line(stream: impl Read + Send + 'static) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut line = String::new();
        let _ = BufReader::new(stream.take(1 << 20)).read_line(&mut line);
        let _ = sender.send(line);
    });
    receiver
}
