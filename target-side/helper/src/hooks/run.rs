//! Running one hook and reading its answer, in its own format.

use std::io;
use std::process::Command;
use std::time::Duration;

use hookgate_config::{Decision, OnError};
use hookgate_protocol::text::{lines, one_line, shorten};
use hookgate_protocol::{Channel, Feedback};
use serde_json::Value;

use super::Trigger;
use crate::process::{self, End, Streams};
use crate::scope::Scope;
use crate::settings::{Format, ScriptHook};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const OUTPUT_LIMIT: usize = 1 << 20;
const LONGEST_REASON: usize = 2000;
/// Linux refuses to start a process that has a longer variable.
const LONGEST_VARIABLE: usize = 100 << 10;

/// A hook may call hookgate, which may fire that hook again.
const DEPTH_VARIABLE: &str = "HOOKGATE_HOOK_DEPTH";
const DEEPEST: u32 = 3;

fn depth() -> u32 {
    std::env::var(DEPTH_VARIABLE).ok().and_then(|depth| depth.parse().ok()).unwrap_or(0).min(DEEPEST)
}

/// What a before-hook says.
pub(super) enum Answer {
    Allows,
    Objects(Decision, String),
    Note(String),
}

fn text_at(value: &Value, pointer: &str) -> String {
    value
        .pointer(pointer)
        .filter(|value| !value.is_null())
        .map_or_else(String::new, |value| value.as_str().map_or_else(|| value.to_string(), String::from))
}

/// The command and its stdin.
fn launch(hook: &ScriptHook, trigger: &Trigger, native: &Value, scope: &Scope) -> (Command, String) {
    let (mut command, payload) = match (&hook.format, trigger.call) {
        (Format::Clawdbot, Some(call)) => {
            // Through a shell, so that a script with no `#!` line runs too.
            let mut command = process::shell(r#"exec "$0""#.as_ref());
            command.arg(&hook.source).env("CLAWDBOT_HOOK_NAME", &hook.id).env("CLAWDBOT_TOOL_NAME", "exec");
            (command, call.clawdbot_payload(scope).to_string())
        }
        (Format::Bharat { run, event, .. }, Some(call)) => {
            let (mut command, payload) = (process::shell(run.as_ref()), call.bharat_payload(event, native, scope));
            for field in ["event", "tool", "args", "session_id"] {
                let value = Some(text_at(&payload, &format!("/{field}")))
                    .filter(|value| value.len() < LONGEST_VARIABLE && !value.contains('\0'));
                command.env(format!("BHARATCODE_{}", field.to_uppercase()), value.unwrap_or_default());
            }
            (command, payload.to_string())
        }
        (Format::Native { run, .. } | Format::Bharat { run, .. }, _) => {
            (process::shell(run.as_ref()), native.to_string())
        }
        (Format::Clawdbot, None) => (Command::new(&hook.source), native.to_string()),
    };

    command
        .current_dir(&hook.directory)
        .env("HOOKGATE_EVENT", hook.event.name())
        .env("HOOKGATE_HOOK_ID", &hook.id)
        .env("HOOKGATE_PATH", trigger.path_for(hook, scope).unwrap_or("".as_ref()))
        .env(DEPTH_VARIABLE, (depth() + 1).to_string())
        .env("HOOKGATE_PROJECT", scope.settings.anchors.project.clone().unwrap_or_default());
    (command, payload + "\n")
}

/// The hook's stdout, or how it broke.
fn output(hook: &ScriptHook, trigger: &Trigger, native: &Value, scope: &Scope) -> Result<String, String> {
    if depth() == DEEPEST {
        return Err("calls hookgate, which calls it again".into());
    }
    let (command, payload) = launch(hook, trigger, native, scope);
    let confinement = scope.host.confinement().filter(|_| !hook.from_host);
    let running = process::start(command, Some(Box::new(io::Cursor::new(payload))), Streams::Apart, confinement)
        .map_err(|error| format!("could not start ({error})"))?;
    let (mut stdout, mut stderr, mut total) = (Vec::new(), Vec::new(), 0);
    let timeout = hook.timeout.unwrap_or(DEFAULT_TIMEOUT);
    let end = running.finish(Some(timeout), &scope.cancel, &mut |channel, bytes| {
        total += bytes.len();
        if channel == Channel::Stdout { &mut stdout } else { &mut stderr }.extend_from_slice(bytes);
        if total > OUTPUT_LIMIT { Err(io::Error::other("its output is over the 1 MiB limit")) } else { Ok(()) }
    });
    let stderr = String::from_utf8_lossy(&stderr);
    tracing::debug!(hook = hook.id, stderr = one_line(&stderr), "hook ended");
    let stdout: String = String::from_utf8_lossy(&stdout).trim_start_matches('\u{feff}').trim().into();
    let denies = || {
        matches!(hook.format, Format::Native { .. })
            && parse(&stdout).is_ok_and(|answer| text_at(&answer, "/decision") == "deny")
    };
    match end {
        // A denial stands whatever the status, so that `on_error = "allow"` cannot undo it.
        Ok(End::Exited(status)) if status == 0 || denies() => Ok(stdout),
        Ok(End::Exited(status)) => match stderr.trim().lines().last() {
            Some(last) => Err(format!("exited with status {status} ({})", shorten(last, 300))),
            None => Err(format!("exited with status {status}")),
        },
        Ok(End::TimedOut) => Err(format!("timed out after {} s", timeout.as_secs_f64())),
        Err(error) => Err(format!("was stopped: {error}")),
    }
}

/// The whole output as JSON, else its last line.
fn parse(stdout: &str) -> Result<Value, String> {
    let answer = match stdout.lines().last() {
        None => return Ok(serde_json::json!({})),
        Some(last) => serde_json::from_str::<Value>(stdout).or_else(|_| serde_json::from_str(last)),
    };
    answer
        .ok()
        .filter(Value::is_object)
        .ok_or_else(|| format!("printed something other than a JSON object ({})", shorten(stdout, 80)))
}

pub(super) fn before(hook: &ScriptHook, trigger: &Trigger, native: &Value, scope: &Scope) -> Answer {
    let decided = output(hook, trigger, native, scope).and_then(|stdout| parse(&stdout)).and_then(|answer| {
        let blocks = |pointer| answer.pointer(pointer) == Some(&Value::Bool(true));
        let decision = match (&hook.format, text_at(&answer, "/decision").as_str()) {
            (Format::Bharat { .. }, word) if blocks("/block") || blocks("/decision/block") || word == "block" => {
                Decision::Deny
            }
            (Format::Clawdbot | Format::Native { .. }, "deny") => Decision::Deny,
            (Format::Native { .. }, "ask") => Decision::Ask,
            (Format::Native { .. }, "") if answer.as_object().is_some_and(|fields| !fields.is_empty()) => {
                return Err("gave no decision".into());
            }
            (Format::Native { .. }, word) if !matches!(word, "" | "allow" | "approve") => {
                return Err(format!("answered \"{}\", not allow, ask or deny", shorten(word, 40)));
            }
            (Format::Clawdbot, word) if !matches!(word, "" | "approve" | "allow") => {
                return Err(format!("answered \"{}\", not approve or deny", shorten(word, 40)));
            }
            _ => return Ok(Answer::Allows),
        };
        let reason = ["/reason", "/decision/reason"]
            .map(|pointer| text_at(&answer, pointer))
            .into_iter()
            .find(|reason| !reason.is_empty());
        Ok(Answer::Objects(decision, shorten(reason.as_deref().unwrap_or("it gave no reason"), LONGEST_REASON).into()))
    });
    decided.unwrap_or_else(|broke| match hook.format {
        Format::Native { on_error: OnError::Deny, .. } => {
            Answer::Objects(Decision::Deny, format!("it {broke}, and a broken hook denies; a person should fix it"))
        }
        _ => Answer::Note(one_line(&format!("hook {} {broke}, and was passed over", hook.id))),
    })
}

pub(super) fn after(hook: &ScriptHook, trigger: &Trigger, native: &Value, scope: &Scope) -> Option<Feedback> {
    let (feedback, tone) = match output(hook, trigger, native, scope) {
        Err(broke) => (format!("the hook {broke}"), "error".into()),
        // A formatter's chatter is no remark.
        Ok(stdout) => parse(&stdout).ok().map(|answer| (text_at(&answer, "/feedback"), text_at(&answer, "/tone")))?,
    };
    let tone = if matches!(tone.as_str(), "warning" | "error") { tone } else { "info".into() };
    (!feedback.is_empty()).then(|| Feedback {
        hook: hook.id.clone(),
        feedback: lines(&shorten(&feedback, 4 * LONGEST_REASON)),
        tone,
    })
}
