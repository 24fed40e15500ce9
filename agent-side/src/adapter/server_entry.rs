//! The entry for hookgate's MCP server in an agent's JSON settings.

use hookgate_protocol::Failure;
use serde_json::{Map, Value, json};

use crate::json::{strings, text};
use crate::mcp::SERVER_NAME;
use crate::settings::JsonFile;

/// The object in which most agents keep their servers by name.
const SERVERS: &str = "mcpServers";

/// How an agent starts the MCP server.
pub(crate) struct ServerCommand {
    pub(crate) program: String,
    pub(crate) arguments: Vec<String>,
}

impl ServerCommand {
    pub(crate) fn of(entry: &Value) -> Option<Self> {
        Some(Self { program: text(entry, "command")?.into(), arguments: strings(entry, "args") })
    }
}

/// The entry that runs `program`. What the user has added to it, such as variables or a `--cwd`, stays.
pub(crate) fn updated(existing: Option<&Value>, defaults: &Value, program: &str) -> Value {
    let mut entry = existing.and_then(Value::as_object).cloned().unwrap_or_default();
    add_missing(&mut entry, defaults);
    entry.insert("command".into(), program.into());
    if !existing.is_some_and(|existing| strings(existing, "args").contains(&"mcp".into())) {
        entry.insert("args".into(), json!(["mcp"]));
    }
    entry.into()
}

fn add_missing(object: &mut Map<String, Value>, defaults: &Value) {
    for (key, default) in defaults.as_object().into_iter().flatten() {
        if let Value::Object(inner) = object.entry(key).or_insert_with(|| default.clone()) {
            add_missing(inner, default);
        }
    }
}

/// The command that is registered under `mcpServers`.
pub(crate) fn command_in(settings: &Value) -> Option<ServerCommand> {
    settings.get(SERVERS)?.get(SERVER_NAME).and_then(ServerCommand::of)
}

/// Registers `program` under `mcpServers`, or with `None` removes hookgate from there.
pub(crate) fn set(file: &mut JsonFile, program: Option<&str>, defaults: &Value) -> Result<(), Failure> {
    set_under(&[SERVERS], file, program, defaults)
}

/// The same for an agent that keeps its servers under other keys.
pub(crate) fn set_under(
    keys: &[&str],
    file: &mut JsonFile,
    program: Option<&str>,
    defaults: &Value,
) -> Result<(), Failure> {
    let existing = keys.iter().chain([&SERVER_NAME]).try_fold(&file.value, |value, key| value.get(key));
    if let Some(program) = program {
        let entry = updated(existing, defaults, program);
        file.object(keys)?.insert(SERVER_NAME.into(), entry);
    } else if existing.is_some() {
        file.object(keys)?.shift_remove(SERVER_NAME);
    }
    file.prune(keys);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_additions_survive() {
        let existing = json!({"command": "old", "args": ["-C", "/srv", "mcp"], "env": {"A": "mine"}});
        let entry = updated(Some(&existing), &json!({"env": {"A": "ours", "B": "ours"}}), "new");
        assert_eq!(entry, json!({"command": "new", "args": ["-C", "/srv", "mcp"], "env": {"A": "mine", "B": "ours"}}));
    }

    #[test]
    fn arguments_that_start_no_server_are_replaced() {
        let entry = updated(Some(&json!({"args": ["rpc"]})), &json!({"type": "stdio"}), "new");
        assert_eq!(entry, json!({"type": "stdio", "command": "new", "args": ["mcp"]}));
    }
}
