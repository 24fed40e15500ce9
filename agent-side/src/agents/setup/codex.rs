//! Codex's `config.toml`: the MCP server, and the records without which Codex silently skips a hook.

use hookgate_protocol::Failure;
use hookgate_protocol::digest::sha256;
use hookgate_protocol::text::show_path;
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use super::Change;
use super::document::{Text, refusal};
use super::layout::Layout;
use super::registration::{Registered, handlers, is_ours};
use crate::agents::{Agent, SERVER_NAME, mcp};

/// Codex passes a server no other variables than a few basic ones.
const FORWARDED: [&str; 9] = [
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
const TOOL_TIMEOUT: i64 = 3600;

pub(super) struct Config {
    text: Text,
    document: DocumentMut,
}

fn event_label(event: &str) -> String {
    let spell = |(index, letter): (usize, char)| {
        (index > 0 && letter.is_uppercase()).then_some('_').into_iter().chain(letter.to_lowercase())
    };
    event.chars().enumerate().flat_map(spell).collect()
}

/// Codex knows a handler by its position, so removing one renames those after it.
fn trust_key(layout: &Layout, hook: &Registered) -> String {
    format!("{}:{}:{}:{}", layout.hooks.display(), event_label(hook.event), hook.position.0, hook.position.1)
}

/// The digest that Codex records when a person trusts a hook in `/hooks`.
fn trust_digest(hook: &Registered) -> String {
    let mut handler = hook.handler.as_object().cloned().unwrap_or_default();
    handler.entry("async").or_insert(false.into());
    handler.entry("timeout").or_insert(600.into());
    let mut identity = json!({"event_name": event_label(hook.event), "hooks": [handler]});
    identity
        .as_object_mut()
        .into_iter()
        .zip(hook.matcher)
        .for_each(|(identity, matcher)| drop(identity.insert("matcher".into(), matcher.into())));
    identity.sort_all_objects();
    format!("sha256:{}", sha256(identity.to_string()))
}

/// Sets a key without disturbing it, or the comment beside it, if it already has that text.
fn set_text(table: &mut dyn TableLike, key: &str, text: &str) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) if old.as_str() == Some(text) => {}
        Some(old) => {
            let decor = old.decor().clone();
            *old = text.into();
            *old.decor_mut() = decor;
        }
        None => drop(table.insert(key, value(text))),
    }
}

impl Config {
    pub(super) fn read(layout: &Layout) -> Result<Self, Failure> {
        Self::at(&layout.servers)
    }

    pub(super) fn at(path: &std::path::Path) -> Result<Self, Failure> {
        let text = Text::read(path)?;
        let document = text.body().parse().map_err(|error: toml_edit::TomlError| {
            text.syntax_error(error.span().map_or(0, |span| span.start), error.message())
        })?;
        Ok(Self { text, document })
    }

    fn get(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    fn table(&mut self, keys: &[&str]) -> Result<&mut dyn TableLike, Failure> {
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        let mut is_inline = false;
        for key in keys {
            let mut fresh = Table::new();
            fresh.set_implicit(true);
            let item = table.entry(key).or_insert(if is_inline {
                value(fresh.into_inline_table())
            } else {
                Item::Table(fresh)
            });
            is_inline = item.is_inline_table();
            let wrong = || refusal(&self.text.path, None, format!("`{key}` is not a table"), "make it a table");
            table = item.as_table_like_mut().ok_or_else(wrong)?;
        }
        Ok(table)
    }

    fn take(&mut self, above: &[&str], key: &str) -> Option<Item> {
        self.get(above)?.get(key)?;
        self.table(above).ok()?.remove(key)
    }

    fn add_server(&mut self, program: &str) -> Result<(), Failure> {
        let has_arguments = self.server().is_some_and(|(_, arguments)| arguments.contains(&"mcp".into()));
        let server = self.table(&["mcp_servers", SERVER_NAME])?;
        set_text(server, "command", program);
        if !has_arguments {
            server.insert("args", value(Array::from_iter(["mcp"])));
        }
        server.entry("env_vars").or_insert(value(Array::from_iter(FORWARDED)));
        server.entry("tool_timeout_sec").or_insert(value(TOOL_TIMEOUT));
        // Otherwise `codex exec` refuses every change, and a person is asked twice. `exec` keeps Codex's own prompt.
        for tool in mcp::changing_file_tools() {
            self.table(&["mcp_servers", SERVER_NAME, "tools", tool])?
                .entry("approval_mode")
                .or_insert(value("approve"));
        }
        Ok(())
    }

    /// Trusts hookgate's hooks, and keeps the records of the user's own with the hooks that they belong to.
    fn move_trust(&mut self, layout: &Layout, before: &Value, after: &Value) -> Result<(), Failure> {
        const STATE: &[&str] = &["hooks", "state"];
        let split = |settings| {
            handlers(Agent::Codex, settings)
                .into_iter()
                .partition::<Vec<_>, _>(|hook| is_ours(Agent::Codex, hook.handler))
        };
        let keys = |hooks: &[Registered]| hooks.iter().map(|hook| trust_key(layout, hook)).collect::<Vec<_>>();
        let ((ours_before, theirs_before), (ours, theirs)) = (split(before), split(after));
        for stale in keys(&ours_before).iter().filter(|key| !keys(&ours).contains(key)) {
            self.take(STATE, stale);
        }
        let moves = keys(&theirs_before).into_iter().zip(keys(&theirs)).filter(|(from, to)| from != to);
        let records: Vec<_> = moves.filter_map(|(from, to)| Some((to, self.take(STATE, &from)?))).collect();
        for (key, record) in records {
            self.table(STATE)?.insert(&key, record);
        }
        for hook in &ours {
            let record = self.table(&["hooks", "state", &trust_key(layout, hook)])?;
            set_text(record, "trusted_hash", &trust_digest(hook));
            if record.get("enabled").and_then(Item::as_bool) == Some(false) {
                record.remove("enabled");
            }
        }
        Ok(())
    }

    /// The server's program and arguments.
    pub(super) fn server(&self) -> Option<(String, Vec<String>)> {
        let server = self.get(&["mcp_servers", SERVER_NAME])?;
        let arguments = server.get("args").and_then(Item::as_array).into_iter().flatten();
        Some((
            server.get("command")?.as_str()?.into(),
            arguments.filter_map(|word| word.as_str().map(String::from)).collect(),
        ))
    }

    pub(super) fn obstacle(&self) -> Option<String> {
        let switch = ["hooks", "codex_hooks"]
            .into_iter()
            .find(|key| self.get(&["features", key]).and_then(Item::as_bool) == Some(false))?;
        Some(format!("{} turns all hooks off; remove `{switch} = false` under [features]", show_path(&self.text.path)))
    }

    pub(super) fn trusts(&self, layout: &Layout, hook: &Registered) -> bool {
        self.get(&["hooks", "state", &trust_key(layout, hook)]).is_some_and(|record| {
            record.get("trusted_hash").and_then(Item::as_str) == Some(&trust_digest(hook))
                && record.get("enabled").and_then(Item::as_bool) != Some(false)
        })
    }
}

/// `before` and `after` are the contents of `hooks.json`.
pub(super) fn plan(
    layout: &Layout,
    before: &Value,
    after: &Value,
    program: Option<&str>,
) -> Result<Option<Change>, Failure> {
    let mut config = Config::read(layout)?;
    let untouched = config.document.to_string();
    match program {
        Some(program) => config.add_server(program)?,
        None => drop(config.take(&["mcp_servers"], SERVER_NAME)),
    }
    config.move_trust(layout, before, after)?;
    let mut body = config.document.to_string();
    if body == untouched {
        return Ok(None);
    }
    if config.text.body().split('\n').next().is_some_and(|line| line.ends_with('\r')) {
        body = body.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Ok(config.text.changed_to(&body))
}
