//! Gemini CLI.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_config::Dirs;
use hookgate_protocol::text::show_path;
use hookgate_protocol::{Exposure, Failure, decode_path};
use serde_json::{Value, json};

use crate::adapter::answer::{Answer, additional_context, as_text, refusal_with_output, warning};
use crate::adapter::checkup::Checkup;
use crate::adapter::event::{AgentEvent, CommonFields, Phase};
use crate::adapter::{Agent, CommandHook, SettingsFiles, USUAL_DEADLINE, hook_entries, obstacles, server_entry};
use crate::json::strings;
use crate::mcp::SERVER_NAME;
use crate::settings::{Change, JsonFile};
use crate::tool_call::{Action, Paths, ToolCall};

/// The name by which a user can turn hookgate's hooks off.
const HOOK_NAME: &str = SERVER_NAME;
const MOST_SEARCHED_DIRECTORIES: usize = 500;

/// Guarded by command hooks, which lie in one file with its MCP servers.
pub(super) struct Gemini;

impl Agent for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn settings_files(&self, dirs: &Dirs) -> SettingsFiles {
        let file = dirs.by_variable.get("GEMINI_CLI_HOME").unwrap_or(&dirs.home).join(".gemini/settings.json");
        SettingsFiles { hooks: file.clone(), servers: file, in_project: &[".gemini/settings.json"] }
    }

    fn plan(&self, dirs: &Dirs, program: Option<&str>) -> Result<Vec<Change>, Failure> {
        let mut settings = JsonFile::read(&self.settings_files(dirs).hooks)?;
        hook_entries::set_grouped(self, &mut settings, program, define_hook)?;
        // Gemini CLI withholds this variable from a server unless its entry names it.
        server_entry::set(&mut settings, program, &json!({"env": {"SSH_AUTH_SOCK": "$SSH_AUTH_SOCK"}}))?;
        Ok(settings.change()?.into_iter().collect())
    }

    fn advice(&self) -> &'static [&'static str] {
        &["Gemini CLI runs no hooks, and so is not guarded, in a folder that it does not trust."]
    }

    fn obstacles(&self, dirs: &Dirs) -> Vec<String> {
        let files = self.settings_files(dirs);
        let mut found = Vec::new();
        if let Ok(account) = JsonFile::read(&files.hooks) {
            found.extend(hooks_turned_off(&account));
            found.extend(obstacles::byte_order_mark(self, &account));
        }
        found.extend(obstacles::project_settings(&files).iter().filter_map(hooks_turned_off));
        found.extend(distrusted_folder(&files.hooks.with_file_name("trustedFolders.json")));
        found
    }

    fn examine(&self, dirs: &Dirs, checkup: &mut Checkup) -> Result<(), Failure> {
        let file = self.settings_files(dirs).hooks;
        let settings = JsonFile::read(&file)?;
        let handlers = hook_entries::grouped_handlers(&settings.value);
        if checkup.hook_before_tools(self, &file, &handlers, ".*").is_some() {
            checkup.other_hooks(self, &handlers);
            checkup.mcp_server(&file, server_entry::command_in(&settings.value));
        }
        Ok(())
    }

    fn command_hook(&self) -> Option<&dyn CommandHook> {
        Some(self)
    }
}

impl CommandHook for Gemini {
    fn event_name(&self, phase: Phase) -> Option<&'static str> {
        match phase {
            Phase::Before => Some("BeforeTool"),
            Phase::After => Some("AfterTool"),
            Phase::SessionStart => Some("SessionStart"),
            Phase::Failed | Phase::Other => None,
        }
    }

    fn deadline(&self) -> Duration {
        USUAL_DEADLINE
    }

    fn read_event(&self, json: &[u8]) -> Result<AgentEvent, Failure> {
        let mut event = CommonFields::parse(json)?.with_error_from_result().into_event("mcp_hookgate_");
        // The rest of a result is for the person. Of a failure, the model is shown the error alone.
        let shown =
            ["/error/message", "/llmContent"].iter().find_map(|part| Some(event.output.pointer_mut(part)?.take()));
        event.output = shown.unwrap_or(event.output);
        Ok(event)
    }

    /// Its hooks are always told the directory that it was started in.
    fn project(&self, event: &AgentEvent) -> PathBuf {
        event.cwd.clone()
    }

    fn translate(&self, call: ToolCall) -> Result<Action, Failure> {
        let call = call.rewriting_paths(as_gemini_reads);
        match call.name() {
            "run_shell_command" => call.shell(&["dir_path", "directory"]),
            "read_file" => call.read(&["file_path", "absolute_path"]),
            "read_many_files" => call.read_many(&["include", "paths"]),
            "list_directory" => call.list(&["dir_path", "path"]),
            "grep_search" | "search_file_content" => call.grep(&["dir_path", "path"]),
            "glob" => call.glob(&["dir_path", "path"]),
            "write_file" => call.write(&["file_path"]),
            "replace" => call.edit_among(&["file_path"], files_to_edit),
            _ => Ok(call.other()),
        }
    }

    fn instruction_file(&self) -> &'static str {
        "GEMINI.md"
    }

    fn exposure(&self, _: &AgentEvent) -> Option<Exposure> {
        None
    }

    fn encode(&self, answer: &Answer) -> Option<Value> {
        match answer {
            Answer::Silence => None,
            // Its own `ask` hangs a headless run.
            Answer::Ask(reason) | Answer::Deny(reason) => Some(json!({"decision": "deny", "reason": reason})),
            Answer::Feedback(phase, text) => additional_context(self, *phase, text),
            Answer::Warning { phase, for_model, for_person } => warning(self, *phase, for_model, for_person),
            Answer::Replace { output, for_model, for_person } => {
                // It tells the model that the call was blocked.
                let text =
                    format!("The call did run; do not repeat it. hookgate masked its result:\n{}", as_text(output));
                Some(refusal_with_output("deny", &text, for_model, for_person))
            }
        }
    }

    fn sample_write(&self, path: &str) -> Value {
        let input = json!({"file_path": path, "content": "x"});
        json!({"hook_event_name": "BeforeTool", "session_id": "doctor", "tool_name": "write_file", "tool_input": input})
    }
}

fn define_hook(agent: &dyn CommandHook, phase: Phase, program: &str) -> Value {
    let command = hook_entries::command_or_refusal(agent, phase, program);
    let milliseconds = hook_entries::TIMEOUT_SECONDS * 1000;
    json!({"name": HOOK_NAME, "type": "command", "command": command, "timeout": milliseconds})
}

fn hooks_turned_off(settings: &JsonFile) -> Option<String> {
    let config = settings.value.get("hooksConfig")?;
    let file = settings.shown_path();
    if config.get("enabled").is_some_and(|enabled| enabled == false) {
        Some(format!("{file} turns all hooks off; remove `hooksConfig.enabled` from it"))
    } else if strings(config, "disabled").contains(&HOOK_NAME.into()) {
        Some(format!("{file} turns hookgate off; remove it from `hooksConfig.disabled`"))
    } else {
        None
    }
}

/// Gemini CLI runs no hooks at all, not even the user's, in a folder that it does not trust.
fn distrusted_folder(trust_file: &Path) -> Option<String> {
    let levels = JsonFile::read(trust_file).ok()?.value;
    let cwd = std::env::current_dir().ok()?;
    let (folder, level) = cwd.ancestors().find_map(|folder| Some((folder, levels.get(folder.to_str()?)?)))?;
    (level == "DO_NOT_TRUST").then(|| {
        format!("{} is not trusted, so no hook runs there; trust it with Gemini CLI's /permissions", show_path(folder))
    })
}

fn as_gemini_reads(path: PathBuf, cwd: &Path) -> PathBuf {
    percent_decoded(without_mention(&path.to_string_lossy(), cwd))
}

/// Drops a leading `@`, unless a file's name really starts with it.
fn without_mention<'a>(text: &'a str, cwd: &Path) -> &'a str {
    let first_name = text.split('/').next().unwrap_or_default();
    match text.strip_prefix('@') {
        Some(rest) if !cwd.join(first_name).exists() => rest.trim_start_matches('/'),
        Some(_) | None => text,
    }
}

/// Undoes percent-encoding only if all of it is valid.
fn percent_decoded(text: &str) -> PathBuf {
    let starts_with_hex = |rest: &str| rest.get(..2).is_some_and(|pair| pair.bytes().all(|c| c.is_ascii_hexdigit()));
    let decoded = decode_path(text);
    let is_valid = text.split('%').skip(1).all(starts_with_hex) && decoded.to_str().is_some();
    if is_valid { decoded } else { text.into() }
}

/// If a relative path leads nowhere, `replace` looks for a file whose path ends with it.
fn files_to_edit(paths: Paths, text: &str) -> Result<Vec<PathBuf>, Failure> {
    let path = paths.resolve(text)?;
    if Path::new(text).is_relative()
        && !path.exists()
        && let Ok(ending) = path.strip_prefix(paths.cwd)
    {
        let found = files_ending_with(ending, paths.cwd);
        if !found.is_empty() {
            return Ok(found);
        }
    }
    Ok(vec![path])
}

/// Searches breadth first, as Gemini CLI does.
fn files_ending_with(ending: &Path, root: &Path) -> Vec<PathBuf> {
    let mut queue = VecDeque::from([root.to_path_buf()]);
    let mut found = Vec::new();
    for _ in 0..MOST_SEARCHED_DIRECTORIES {
        let Some(directory) = queue.pop_front() else { break };
        let candidate = directory.join(ending);
        if candidate.is_file() {
            found.push(candidate);
        }
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        let below = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        queue.extend(below.filter(|entry| entry.file_name() != ".git").map(|entry| entry.path()));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_decoded_only_if_every_escape_is_valid() {
        for (written, opened) in [("a%2Eb", "a.b"), ("100%.txt", "100%.txt"), ("a%2E%", "a%2E%"), ("%ff", "%ff")] {
            assert_eq!(percent_decoded(written), Path::new(opened));
        }
    }
}
