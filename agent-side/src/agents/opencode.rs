//! OpenCode.

use hookgate_config::Dirs;
use hookgate_protocol::Failure;
use serde_json::json;

use crate::adapter::checkup::Checkup;
use crate::adapter::plugin::{self, PluginAgent};
use crate::adapter::{Agent, CommandHook, SettingsFiles};
use crate::settings::Change;
use crate::tool_call::{Action, ToolCall, patch};

/// Guarded by the shared plugin, which also registers the MCP server. So none of its settings is edited.
pub(super) struct OpenCode;

impl Agent for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn title(&self) -> &'static str {
        "OpenCode"
    }

    fn settings_files(&self, dirs: &Dirs) -> SettingsFiles {
        let directory = dirs.config_home.join("opencode");
        SettingsFiles {
            hooks: directory.join("plugins/hookgate.js"),
            servers: directory.join("opencode.json"),
            in_project: &[".opencode/plugins"],
        }
    }

    fn plan(&self, dirs: &Dirs, program: Option<&str>) -> Result<Vec<Change>, Failure> {
        let source = json!(plugin::directory(self, dirs).join("src/opencode.ts").to_string_lossy());
        let loader = program.map(|_| format!("export {{ hookgate }} from {source};\n"));
        Ok(plugin::plan(self, dirs, program, Change::to_own_file(self.settings_files(dirs).hooks, loader)))
    }

    fn advice(&self) -> &'static [&'static str] {
        &["OpenCode loads no plugins, and so is not guarded, when it is started with --pure."]
    }

    fn obstacles(&self, _: &Dirs) -> Vec<String> {
        let is_pure = std::env::var("OPENCODE_PURE").is_ok_and(|value| matches!(&*value.to_lowercase(), "1" | "true"));
        Vec::from_iter(is_pure.then(|| "OPENCODE_PURE turns all plugins off; unset it".into()))
    }

    fn examine(&self, dirs: &Dirs, checkup: &mut Checkup) -> Result<(), Failure> {
        plugin::examine(self, dirs, checkup)
    }

    fn command_hook(&self) -> Option<&dyn CommandHook> {
        Some(self)
    }
}

impl PluginAgent for OpenCode {
    const OWN_TOOL_PREFIX: &str = "hookgate_";
    const FILE_ARGUMENT: &str = "filePath";

    fn action_of(call: ToolCall) -> Result<Action, Failure> {
        let call = call.without_tilde();
        match call.name() {
            "bash" => call.shell(&["workdir"]),
            "read" => call.read(&["filePath"]),
            "list" => call.list(&["path"]),
            "grep" => call.grep(&["path"]),
            "glob" => call.glob(&["path"]),
            "write" => call.write(&["filePath"]),
            "edit" => call.edit(&["filePath"]),
            "multiedit" => call.multi_edit(&["filePath"]),
            "apply_patch" | "patch" => call.patch(&["patchText"], patch::codex::parse),
            _ => Ok(call.other()),
        }
    }
}
