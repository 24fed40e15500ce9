//! Codex.

use std::path::{Path, PathBuf};
use std::time::Duration;

use heck::ToSnakeCase;
use hookgate_config::Dirs;
use hookgate_protocol::digest::sha256;
use hookgate_protocol::text::shell_quote;
use hookgate_protocol::{Event, Exec, Exposure, Failure};
use serde_json::{Map, Value, json};
use toml_edit::{Array, Item, value};

use crate::adapter::answer::{Answer, additional_context, as_text, permission_decision, refusal_with_output, warning};
use crate::adapter::checkup::Checkup;
use crate::adapter::event::{AgentEvent, CommonFields, Phase};
use crate::adapter::hook_entries::{self, Handler, runs_hookgate};
use crate::adapter::server_entry::ServerCommand;
use crate::adapter::{Agent, CommandHook, SettingsFiles, USUAL_DEADLINE, obstacles, sessions};
use crate::mcp::{self, SERVER_NAME};
use crate::settings::{Change, JsonFile, TomlFile, set_text};
use crate::tool_call::{Action, COMMAND, ToolCall, patch};

/// Codex passes a server no other variables than a few basic ones.
const FORWARDED_VARIABLES: [&str; 9] = [
    "SSH_AUTH_SOCK",
    "HOOKGATE_SSH_CONFIG",
    "HOOKGATE_LOG",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "PI_CODING_AGENT_DIR",
];
/// Long enough for a question and a slow command; hookgate has its own timeouts.
const TOOL_TIMEOUT_SECONDS: i64 = 3600;
/// The table of `config.toml` that says which hooks a person has trusted. Codex silently skips any other.
const TRUST_RECORDS: &[&str] = &["hooks", "state"];

/// Guarded by command hooks in `hooks.json`. Its `config.toml` holds the MCP server and the trust in those hooks.
pub(super) struct Codex;

impl Agent for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn title(&self) -> &'static str {
        "Codex"
    }

    fn settings_files(&self, dirs: &Dirs) -> SettingsFiles {
        let directory = dirs.by_variable.get("CODEX_HOME").cloned().unwrap_or_else(|| default_directory(dirs));
        SettingsFiles {
            hooks: directory.join("hooks.json"),
            servers: directory.join("config.toml"),
            in_project: &[".codex/config.toml"],
        }
    }

    fn plan(&self, dirs: &Dirs, program: Option<&str>) -> Result<Vec<Change>, Failure> {
        let files = self.settings_files(dirs);
        let mut hooks = JsonFile::read(&files.hooks)?;
        let hooks_before = hooks.value.clone();
        hook_entries::set_grouped(self, &mut hooks, program, hook_entries::blocking_on_failure)?;
        let mut config = TomlFile::read(&files.servers)?;
        match program {
            Some(program) => add_server(&mut config, program)?,
            None => drop(config.take(&["mcp_servers"], SERVER_NAME)),
        }
        update_trust(&mut config, &files.hooks, &hooks_before, &hooks.value)?;
        Ok(hooks.change()?.into_iter().chain(config.change()).collect())
    }

    fn advice(&self) -> &'static [&'static str] {
        &[
            "Codex skips hooks that it has not been told to trust, so hookgate's three are marked as trusted.",
            "Codex leaves questions about the MCP server's write, edit, delete, move, copy and undo to hookgate's \
             policy; its sandbox does not cover them.",
        ]
    }

    fn obstacles(&self, dirs: &Dirs) -> Vec<String> {
        let files = self.settings_files(dirs);
        let mut found = Vec::new();
        if let Ok(hooks) = JsonFile::read(&files.hooks) {
            found.extend(obstacles::comments(self, &hooks));
            found.extend(obstacles::byte_order_mark(self, &hooks));
        }
        found.extend(hooks_turned_off(&files.servers));
        found.extend(obstacles::project_files(&files).iter().filter_map(|file| hooks_turned_off(file)));
        found
    }

    fn examine(&self, dirs: &Dirs, checkup: &mut Checkup) -> Result<(), Failure> {
        let files = self.settings_files(dirs);
        let hooks = JsonFile::read(&files.hooks)?;
        let handlers = hook_entries::grouped_handlers(&hooks.value);
        let Some(before) = checkup.hook_before_tools(self, &files.hooks, &handlers, ".*") else { return Ok(()) };
        checkup.other_hooks(self, &handlers);
        let config = TomlFile::read(&files.servers)?;
        if !is_trusted(&config, &files.hooks, before) {
            checkup.problem("Codex skips the hook, which it has not been told to trust or is disabled");
        }
        checkup.mcp_server(&files.servers, server(&config));
        Ok(())
    }

    fn command_hook(&self) -> Option<&dyn CommandHook> {
        Some(self)
    }
}

impl CommandHook for Codex {
    fn event_name(&self, phase: Phase) -> Option<&'static str> {
        match phase {
            Phase::Before => Some("PreToolUse"),
            Phase::After => Some("PostToolUse"),
            Phase::SessionStart => Some("SessionStart"),
            Phase::Failed | Phase::Other => None,
        }
    }

    fn deadline(&self) -> Duration {
        USUAL_DEADLINE
    }

    fn read_event(&self, json: &[u8]) -> Result<AgentEvent, Failure> {
        Ok(CommonFields::parse(json)?.into_event("mcp__hookgate__"))
    }

    fn project(&self, event: &AgentEvent) -> PathBuf {
        sessions::first_directory(self, event)
    }

    fn translate(&self, call: ToolCall) -> Result<Action, Failure> {
        match call.name() {
            "Bash" | "shell" | "shell_command" | "exec_command" => shell(call),
            "apply_patch" => call.patch(&["command", "input", "patch"], patch::codex::parse),
            "view_image" => call.read(&["path"]),
            _ => Ok(call.other()),
        }
    }

    fn exposure(&self, _: &AgentEvent) -> Option<Exposure> {
        None
    }

    fn encode(&self, answer: &Answer) -> Option<Value> {
        match answer {
            Answer::Silence => None,
            // It takes an `ask` for a broken hook.
            Answer::Ask(reason) | Answer::Deny(reason) => Some(permission_decision("deny", reason)),
            Answer::Feedback(phase, text) => additional_context(self, *phase, text),
            Answer::Warning { phase, for_model, for_person } => warning(self, *phase, for_model, for_person),
            Answer::Replace { output, for_model, for_person } => {
                Some(refusal_with_output("block", &as_text(output), for_model, for_person))
            }
        }
    }

    fn sample_write(&self, path: &str) -> Value {
        let input = json!({"command": format!("*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch")});
        json!({"hook_event_name": "PreToolUse", "session_id": "doctor", "tool_name": "apply_patch", "tool_input": input})
    }
}

/// Codex keys its trust by this path's spelling, and does not resolve the links in `HOME`.
fn default_directory(dirs: &Dirs) -> PathBuf {
    let home = std::env::var_os("HOME").and_then(|home| std::path::absolute(home).ok());
    home.as_ref().unwrap_or(&dirs.home).join(".codex")
}

/// A command may come as a list of words, and may hand patches to the `apply_patch` program.
fn shell(call: ToolCall) -> Result<Action, Failure> {
    let cwd = call.directory(&["workdir"])?;
    let arguments = call.arguments()?;
    let command: String = if arguments.get(COMMAND).is_some_and(Value::is_array) {
        arguments.words(COMMAND)?.into_iter().map(shell_quote).collect::<Vec<_>>().join(" ")
    } else {
        arguments.text(COMMAND)?.into()
    };
    let mut events = vec![Event::Exec(Exec { command: command.clone(), ..Exec::default() })];
    for embedded in patch::codex::within(&command)? {
        let mut directory = cwd.clone();
        for operand in &embedded.directories {
            directory = call.paths().at(&directory).resolve(operand)?;
        }
        events.push(patch::event(embedded.sections, call.paths().at(&directory))?);
    }
    let has_patches = events.len() > 1;
    Ok(Action { patch: has_patches.then(String::new), ..Action::new(cwd, events) })
}

fn hooks_turned_off(file: &Path) -> Option<String> {
    let config = TomlFile::read(file).ok()?;
    let is_off = |key: &&str| config.get(&["features", key]).and_then(Item::as_bool) == Some(false);
    let key = ["hooks", "codex_hooks"].into_iter().find(is_off)?;
    Some(format!("{} turns all hooks off; remove `{key} = false` under [features]", config.shown_path()))
}

fn server(config: &TomlFile) -> Option<ServerCommand> {
    let server = config.get(&["mcp_servers", SERVER_NAME])?;
    let arguments = server.get("args").and_then(Item::as_array).into_iter().flatten();
    Some(ServerCommand {
        program: server.get("command")?.as_str()?.into(),
        arguments: arguments.filter_map(|word| word.as_str().map(String::from)).collect(),
    })
}

fn add_server(config: &mut TomlFile, program: &str) -> Result<(), Failure> {
    let has_arguments = server(config).is_some_and(|server| server.arguments.contains(&"mcp".into()));
    let server = config.table(&["mcp_servers", SERVER_NAME])?;
    set_text(server, "command", program);
    if !has_arguments {
        server.insert("args", value(Array::from_iter(["mcp"])));
    }
    server.entry("env_vars").or_insert(value(Array::from_iter(FORWARDED_VARIABLES)));
    server.entry("tool_timeout_sec").or_insert(value(TOOL_TIMEOUT_SECONDS));
    // Otherwise `codex exec` refuses every change, and a person is asked twice. `exec` keeps Codex's own prompt.
    for tool in mcp::changing_file_tools() {
        let tool = config.table(&["mcp_servers", SERVER_NAME, "tools", tool])?;
        tool.entry("approval_mode").or_insert(value("approve"));
    }
    Ok(())
}

/// Codex knows a handler by its position, so removing one renames those after it.
fn trust_key(hooks_file: &Path, handler: &Handler) -> String {
    let (group, index) = handler.position;
    format!("{}:{}:{group}:{index}", hooks_file.display(), handler.event.to_snake_case())
}

/// The digest that Codex records when a person trusts a hook in `/hooks`.
fn trust_digest(handler: &Handler) -> String {
    let mut definition = handler.definition.as_object().cloned().unwrap_or_default();
    definition.entry("async").or_insert(false.into());
    definition.entry("timeout").or_insert(600.into());
    let mut identity = Map::new();
    identity.insert("event_name".into(), handler.event.to_snake_case().into());
    identity.insert("hooks".into(), json!([definition]));
    if let Some(matcher) = handler.matcher {
        identity.insert("matcher".into(), matcher.into());
    }
    let mut identity = Value::Object(identity);
    identity.sort_all_objects();
    format!("sha256:{}", sha256(identity.to_string()))
}

fn is_trusted(config: &TomlFile, hooks_file: &Path, handler: &Handler) -> bool {
    let record = config.get(TRUST_RECORDS).and_then(|records| records.get(trust_key(hooks_file, handler)));
    record.is_some_and(|record| {
        record.get("trusted_hash").and_then(Item::as_str) == Some(&trust_digest(handler))
            && record.get("enabled").and_then(Item::as_bool) != Some(false)
    })
}

/// hookgate's handlers, and the user's own.
fn ours_and_theirs(hooks: &Value) -> (Vec<Handler<'_>>, Vec<Handler<'_>>) {
    hook_entries::grouped_handlers(hooks).into_iter().partition(|handler| runs_hookgate(&Codex, handler.definition))
}

/// Trusts hookgate's hooks, and keeps the records of the user's own with the hooks that they belong to.
fn update_trust(config: &mut TomlFile, hooks_file: &Path, before: &Value, after: &Value) -> Result<(), Failure> {
    let key = |handler: &Handler| trust_key(hooks_file, handler);
    let (ours_before, theirs_before) = ours_and_theirs(before);
    let (ours, theirs) = ours_and_theirs(after);

    for old_key in ours_before.iter().map(key) {
        if !ours.iter().any(|handler| key(handler) == old_key) {
            config.take(TRUST_RECORDS, &old_key);
        }
    }

    // All are taken out before any is put back, since one may move to where another was.
    let renamed = theirs_before.iter().map(key).zip(theirs.iter().map(key)).filter(|(from, to)| from != to);
    let records: Vec<_> = renamed.filter_map(|(from, to)| Some((to, config.take(TRUST_RECORDS, &from)?))).collect();
    for (new_key, record) in records {
        config.table(TRUST_RECORDS)?.insert(&new_key, record);
    }

    for handler in &ours {
        let record = config.table(&[TRUST_RECORDS, &[&key(handler)]].concat())?;
        set_text(record, "trusted_hash", &trust_digest(handler));
        if record.get("enabled").and_then(Item::as_bool) == Some(false) {
            record.remove("enabled");
        }
    }
    Ok(())
}
