//! OpenClaw.

use std::path::{Path, PathBuf};

use hookgate_config::Dirs;
use hookgate_protocol::Failure;
use serde_json::json;

use crate::adapter::checkup::Checkup;
use crate::adapter::plugin::{self, PluginAgent};
use crate::adapter::{Agent, CommandHook, SettingsFiles, server_entry};
use crate::json::strings;
use crate::settings::{Change, JsonFile, replace_entry};
use crate::tool_call::{Action, ToolCall, patch};

/// As `openclaw.plugin.json` states it.
const PLUGIN_ID: &str = "hookgate";
const FILE: &[&str] = &["path", "file_path"];
/// Long enough for a slow command; hookgate has its own timeouts.
const MCP_TIMEOUT_MS: u32 = 3_600_000;

/// Guarded by the shared plugin, which its settings must name and enable.
pub(super) struct OpenClaw;

impl Agent for OpenClaw {
    fn name(&self) -> &'static str {
        "openclaw"
    }

    fn title(&self) -> &'static str {
        "OpenClaw"
    }

    fn settings_files(&self, dirs: &Dirs) -> SettingsFiles {
        let usual = || dirs.by_variable.get("OPENCLAW_HOME").unwrap_or(&dirs.home).join(".openclaw");
        let file = dirs.by_variable.get("OPENCLAW_STATE_DIR").cloned().unwrap_or_else(usual).join("openclaw.json");
        SettingsFiles { hooks: file.clone(), servers: file, in_project: &[] }
    }

    fn plan(&self, dirs: &Dirs, program: Option<&str>) -> Result<Vec<Change>, Failure> {
        let mut settings = JsonFile::read_json5(&self.settings_files(dirs).hooks)?;
        set_plugin(&mut settings, &plugin::directory(self, dirs), program.is_some())?;
        // It withholds this variable from a server unless the entry names it, and warns of one that is not set.
        let is_new = settings.value.pointer("/mcp/servers/hookgate").is_none();
        let defaults = match is_new && std::env::var_os("SSH_AUTH_SOCK").is_some() {
            true => json!({"requestTimeoutMs": MCP_TIMEOUT_MS, "env": {"SSH_AUTH_SOCK": "${SSH_AUTH_SOCK}"}}),
            false => json!({"requestTimeoutMs": MCP_TIMEOUT_MS}),
        };
        server_entry::set_under(&["mcp", "servers"], &mut settings, program, &defaults)?;
        Ok(plugin::plan(self, dirs, program, settings.change()?))
    }

    fn advice(&self) -> &'static [&'static str] {
        &["hookgate judges OpenClaw's tools as if they ran on this machine, also in a sandbox or on a paired node."]
    }

    fn obstacles(&self, dirs: &Dirs) -> Vec<String> {
        let file = self.settings_files(dirs).hooks;
        let mut found =
            Vec::from_iter(JsonFile::read_json5(&file).ok().and_then(|settings| plugin_turned_off(&settings)));
        if std::env::var_os("OPENCLAW_CONFIG_PATH").is_some_and(|other| !other.is_empty() && other != file) {
            found.push(
                "OPENCLAW_CONFIG_PATH names settings that hookgate does not manage; use OPENCLAW_STATE_DIR".into(),
            );
        }
        found
    }

    fn examine(&self, dirs: &Dirs, checkup: &mut Checkup) -> Result<(), Failure> {
        plugin::examine(self, dirs, checkup)
    }

    fn command_hook(&self) -> Option<&dyn CommandHook> {
        Some(self)
    }
}

impl PluginAgent for OpenClaw {
    const OWN_TOOL_PREFIX: &str = "hookgate__";
    const FILE_ARGUMENT: &str = "path";

    fn action_of(call: ToolCall) -> Result<Action, Failure> {
        let call = call.rewriting_paths(without_mention);
        match call.name() {
            "exec" | "gateway_exec" | "node_exec" => call.shell_with_input(&["workdir"]),
            "read" => call.read(FILE),
            "ls" => call.list(FILE),
            "grep" => call.grep(FILE),
            "find" => call.glob(FILE),
            "write" => call.write(FILE),
            "edit" if call.has("edits") => call.multi_edit(FILE),
            "edit" => call.edit(FILE),
            "apply_patch" => call.patch(&["input"], patch::codex::parse),
            _ => Ok(call.other()),
        }
    }
}

/// Its file tools drop a leading `@`.
fn without_mention(path: PathBuf, _: &Path) -> PathBuf {
    path.to_str().and_then(|text| text.strip_prefix('@')).map_or_else(|| path.clone(), PathBuf::from)
}

fn set_plugin(settings: &mut JsonFile, directory: &Path, is_wanted: bool) -> Result<(), Failure> {
    let path = json!(directory.to_string_lossy());
    replace_entry(settings.list(&["plugins", "load", "paths"])?, is_wanted.then(|| path.clone()), |entry| {
        *entry == path
    });
    // An empty list allows every plugin, so it is neither begun nor emptied here.
    let allowed = settings.list(&["plugins", "allow"])?;
    if allowed.iter().any(|id| id != PLUGIN_ID) {
        replace_entry(allowed, is_wanted.then(|| PLUGIN_ID.into()), |id| id == PLUGIN_ID);
    }
    let entries = settings.object(&["plugins", "entries"])?;
    match is_wanted {
        // Without that access it is not told where a session works.
        true => entries.insert(PLUGIN_ID.into(), json!({"enabled": true, "hooks": {"allowConversationAccess": true}})),
        false => entries.shift_remove(PLUGIN_ID),
    };
    for keys in [&["plugins", "load", "paths"][..], &["plugins", "allow"], &["plugins", "entries"]] {
        settings.prune(keys);
    }
    Ok(())
}

fn plugin_turned_off(settings: &JsonFile) -> Option<String> {
    let (plugins, file) = (settings.value.get("plugins")?, settings.shown_path());
    if plugins.get("$include").is_some() {
        return Some(format!(
            "{file} takes `plugins` from another file, which could turn hookgate off unseen; move that part into it"
        ));
    }
    if plugins.get("enabled").is_some_and(|enabled| enabled == false) {
        return Some(format!("{file} turns all plugins off; remove `plugins.enabled` from it"));
    }
    let is_denied = strings(plugins, "deny").contains(&PLUGIN_ID.into());
    is_denied.then(|| format!("{file} turns hookgate off; remove it from `plugins.deny`"))
}
