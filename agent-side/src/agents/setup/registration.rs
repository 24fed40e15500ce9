//! hookgate's entries in the JSON settings of the agents that run command hooks.

use std::path::Path;

use hookgate_protocol::Failure;
use hookgate_protocol::text::shell_quote;
use serde_json::{Map, Value, json};

use super::document::JsonFile;
use crate::agents::hook::{Answer, encode};
use crate::agents::{Agent, SERVER_NAME};

/// Seconds. hookgate's own deadline is far shorter.
const TIMEOUT: u32 = 30;
const BROKEN: &str = "hookgate did not run, so this call is refused. Ask the user to run hookgate doctor.";

/// The event that can stop a call comes first.
pub(super) fn events(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::Claude => &["PreToolUse", "PostToolUse", "PostToolUseFailure", "SessionStart"],
        Agent::Codex | Agent::Bharatcode => &["PreToolUse", "PostToolUse", "SessionStart"],
        Agent::Gemini => &["BeforeTool", "AfterTool", "SessionStart"],
        Agent::Pi => &[],
    }
}

fn handler(agent: Agent, event: &str, program: &str) -> Value {
    let guards = events(agent).first() == Some(&event);
    let command = format!("{} hook {}", shell_quote(program), agent.name());
    // Where an agent lets a call through if its hook breaks, the shell gives the refusal.
    let refusal = encode(agent, &Answer::Deny(BROKEN.into())).unwrap_or_default().to_string();
    let closed = if guards { format!("{command} || echo {}", shell_quote(&refusal)) } else { command.clone() };
    match agent {
        Agent::Gemini => json!({"name": SERVER_NAME, "type": "command", "command": closed, "timeout": TIMEOUT * 1000}),
        Agent::Bharatcode => json!({"event": event, "command": closed, "timeout_seconds": TIMEOUT}),
        _ if guards => json!({"type": "command", "command": command, "timeout": TIMEOUT, "onFailure": "block"}),
        _ => json!({"type": "command", "command": command, "timeout": TIMEOUT}),
    }
}

/// Whether a handler runs `hookgate hook AGENT`, however a person or an earlier install spelt that.
pub(super) fn is_ours(agent: Agent, handler: &Value) -> bool {
    let command = handler.get("command").and_then(Value::as_str).unwrap_or_default();
    let mut words = shlex::split(command).unwrap_or_default();
    words.extend(strings(handler.get("args")));
    let own_name = std::env::current_exe().ok().and_then(|path| path.file_name().map(ToOwned::to_owned));
    let is_program = |word: &&String| {
        Path::new(word).file_name().is_some_and(|name| name == "hookgate" || Some(name) == own_name.as_deref())
    };
    let after: Vec<&String> = words.iter().skip_while(|word| !is_program(word)).collect();
    after.array_windows().any(|[first, second]| *first == "hook" && *second == agent.name())
}

pub(super) fn strings(list: Option<&Value>) -> Vec<String> {
    items(list).iter().filter_map(|item| item.as_str().map(String::from)).collect()
}

fn items(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// One handler in a settings file.
pub(super) struct Registered<'a> {
    pub(super) event: &'a str,
    /// Its group's place in the event, and its own in the group.
    pub(super) position: (usize, usize),
    pub(super) matcher: Option<&'a str>,
    pub(super) handler: &'a Value,
}

pub(super) fn handlers(agent: Agent, settings: &Value) -> Vec<Registered<'_>> {
    let mut found = Vec::new();
    let hooks = settings.get("hooks");
    if agent == Agent::Bharatcode {
        for (index, handler) in items(hooks).iter().enumerate() {
            let text = |key| handler.get(key).and_then(Value::as_str);
            found.push(Registered {
                event: text("event").unwrap_or_default(),
                position: (index, 0),
                matcher: text("match"),
                handler,
            });
        }
        return found;
    }
    for (event, groups) in hooks.and_then(Value::as_object).into_iter().flatten() {
        for (place, group) in items(Some(groups)).iter().enumerate() {
            let matcher = group.get("matcher").and_then(Value::as_str);
            let handlers = items(group.get("hooks")).iter().enumerate();
            found.extend(handlers.map(|(index, handler)| Registered {
                event,
                position: (place, index),
                matcher,
                handler,
            }));
        }
    }
    found
}

/// Leaves `wanted` in place of the first entry that `is_ours`, or last, and no other such entry.
pub(super) fn replace_ours(list: &mut Vec<Value>, mut wanted: Option<Value>, is_ours: impl Fn(&Value) -> bool) {
    list.retain_mut(|entry| !is_ours(entry) || wanted.take().map(|wanted| *entry = wanted).is_some());
    list.extend(wanted);
}

pub(super) fn set_hooks(agent: Agent, file: &mut JsonFile, program: Option<&str>) -> Result<(), Failure> {
    let registered = handlers(agent, &file.value).into_iter().filter(|found| is_ours(agent, found.handler));
    let mut names: Vec<String> =
        events(agent).iter().filter(|_| program.is_some()).map(|&event| event.into()).collect();
    names.extend(registered.map(|found| found.event.to_owned()));
    for event in &names {
        let wanted =
            program.filter(|_| events(agent).contains(&event.as_str())).map(|program| handler(agent, event, program));
        if agent == Agent::Bharatcode {
            let is_for_event = |entry: &Value| entry.get("event").and_then(Value::as_str).unwrap_or_default() == event;
            replace_ours(file.list(&["hooks"])?, wanted, |entry| is_for_event(entry) && is_ours(agent, entry));
            file.prune(&["hooks"]);
            continue;
        }
        file.object(&["hooks"])?;
        let groups = file.list(&["hooks", event])?;
        // A group that is shared with the user's own handlers is theirs.
        for handlers in groups.iter_mut().filter_map(|group| group.get_mut("hooks")?.as_array_mut()) {
            if !handlers.iter().all(|handler| is_ours(agent, handler)) {
                handlers.retain(|handler| !is_ours(agent, handler));
            }
        }
        let group = |handler| {
            if event == "SessionStart" {
                json!({"hooks": [handler]})
            } else {
                json!({"matcher": "*", "hooks": [handler]})
            }
        };
        replace_ours(groups, wanted.map(group), |group| {
            items(group.get("hooks")).iter().any(|handler| is_ours(agent, handler))
        });
        file.prune(&["hooks", event]);
    }
    Ok(())
}

fn is_our_server(entry: &Value) -> bool {
    entry.get("name").is_some_and(|name| name == SERVER_NAME)
}

pub(super) fn server(agent: Agent, settings: &Value) -> Option<&Value> {
    match agent {
        Agent::Bharatcode => items(settings.get("mcp")).iter().find(|entry| is_our_server(entry)),
        _ => settings.get("mcpServers")?.get(SERVER_NAME),
    }
}

/// What the user has added to the entry, such as variables or a `--cwd`, stays.
fn server_entry(agent: Agent, existing: Option<&Value>, program: &str) -> Value {
    let mut entry: Map<String, Value> = existing.and_then(Value::as_object).cloned().unwrap_or_default();
    let defaults = match agent {
        Agent::Bharatcode => json!({"name": SERVER_NAME, "transport": "stdio"}),
        // Gemini CLI withholds this variable from a server unless its entry names it.
        Agent::Gemini => json!({"env": {"SSH_AUTH_SOCK": "$SSH_AUTH_SOCK"}}),
        _ => json!({"type": "stdio"}),
    };
    for (key, value) in defaults.as_object().into_iter().flatten() {
        if let (Value::Object(own), Value::Object(wanted)) = (entry.entry(key).or_insert_with(|| value.clone()), value)
        {
            for (name, value) in wanted {
                own.entry(name).or_insert_with(|| value.clone());
            }
        }
    }
    entry.insert("command".into(), program.into());
    if !strings(entry.get("args")).contains(&"mcp".into()) {
        entry.insert("args".into(), json!(["mcp"]));
    }
    entry.into()
}

pub(super) fn set_server(agent: Agent, file: &mut JsonFile, program: Option<&str>) -> Result<(), Failure> {
    let existing = server(agent, &file.value);
    let (is_there, wanted) = (existing.is_some(), program.map(|program| server_entry(agent, existing, program)));
    let key = if agent == Agent::Bharatcode { "mcp" } else { "mcpServers" };
    match wanted {
        None if !is_there => {}
        _ if agent == Agent::Bharatcode => replace_ours(file.list(&[key])?, wanted, is_our_server),
        Some(entry) => drop(file.object(&[key])?.insert(SERVER_NAME.into(), entry)),
        None => drop(file.object(&[key])?.shift_remove(SERVER_NAME)),
    }
    file.prune(&[key]);
    Ok(())
}
