//! The user's own settings that keep a registered hook from running. `install` does not overrule them.

use std::path::{Path, PathBuf};

use hookgate_protocol::text::show_path;
use serde_json::Value;

use super::document::JsonFile;
use super::layout::Layout;
use super::registration::{handlers, is_ours, strings};
use super::{codex, pi};
use crate::agents::{Agent, SERVER_NAME};

/// The settings of the project that the working directory lies in.
fn nearest(layout: &Layout, name: &str) -> Option<PathBuf> {
    let cwd = std::env::current_dir().ok()?;
    cwd.ancestors()
        .map(|directory| directory.join(name))
        .find(|file| file.is_file())
        .filter(|file| *file != layout.hooks)
}

fn switched_off(agent: Agent, file: &Path, settings: &Value) -> Option<String> {
    let file = show_path(file);
    let is = |pointer, state: bool| settings.pointer(pointer).is_some_and(|value| value == state);
    match agent {
        Agent::Claude if is("/disableAllHooks", true) => {
            Some(format!("{file} turns all hooks off; remove `disableAllHooks` from it"))
        }
        Agent::Gemini if is("/hooksConfig/enabled", false) => {
            Some(format!("{file} turns all hooks off; remove `hooksConfig.enabled` from it"))
        }
        Agent::Gemini if strings(settings.pointer("/hooksConfig/disabled")).contains(&SERVER_NAME.into()) => {
            Some(format!("{file} turns hookgate off; remove it from `hooksConfig.disabled`"))
        }
        _ => None,
    }
}

/// Gemini CLI runs no hooks at all, not even the user's, in a folder that it does not trust.
fn distrusted_folder(layout: &Layout) -> Option<String> {
    let file = layout.hooks.with_file_name("trustedFolders.json");
    let (folders, cwd) = (JsonFile::read(&file).ok()?.value, std::env::current_dir().ok()?);
    let (folder, level) = cwd.ancestors().find_map(|folder| Some((folder, folders.get(folder.to_str()?)?)))?;
    (level == "DO_NOT_TRUST").then(|| {
        format!("{} is not trusted, so no hook runs there; trust it with Gemini CLI's /permissions", show_path(folder))
    })
}

pub(super) fn obstacles(layout: &Layout) -> Vec<String> {
    let agent = layout.agent;
    let names: &[&str] = match agent {
        Agent::Claude => &[".claude/settings.json", ".claude/settings.local.json"],
        Agent::Gemini => &[".gemini/settings.json"],
        Agent::Bharatcode => &[".bharatcode.json"],
        Agent::Pi => &[".pi/settings.json"],
        Agent::Codex => &[],
    };
    let mut found = Vec::new();
    for file in [layout.hooks.clone()].into_iter().chain(names.iter().filter_map(|name| nearest(layout, name))) {
        let Ok(settings) = JsonFile::read(&file) else { continue };
        found.extend(switched_off(agent, &file, &settings.value));
        let (shown, hooks) = (show_path(&file), handlers(agent, &settings.value));
        if file == layout.hooks {
            let faults = [
                (agent != Agent::Gemini && settings.has_comments(), "comments"),
                (!matches!(agent, Agent::Claude | Agent::Pi) && settings.has_byte_order_mark(), "byte-order mark"),
            ];
            let faults = faults.into_iter().filter(|(is_there, _)| *is_there);
            found.extend(faults.map(|(_, fault)| format!("{agent} cannot read {shown}; remove its {fault}")));
        } else if agent == Agent::Pi && pi::is_filtered(layout, &settings.value) {
            found.push(format!("{shown} leaves out hookgate's extension; remove hookgate's entry from its `packages`"));
        } else if agent == Agent::Bharatcode
            && !hooks.is_empty()
            && !hooks.iter().any(|hook| hook.event == "PreToolUse" && is_ours(agent, hook.handler))
        {
            found.push(format!(
                "the `hooks` in {shown} replace hookgate's; copy hookgate's entries there from {}",
                show_path(&layout.hooks)
            ));
        }
    }
    if agent == Agent::Codex {
        let in_project = nearest(layout, ".codex/config.toml").filter(|file| *file != layout.servers);
        let configs = [layout.servers.clone()].into_iter().chain(in_project);
        found.extend(configs.filter_map(|file| codex::Config::at(&file).ok()?.obstacle()));
    }
    if agent == Agent::Gemini {
        found.extend(distrusted_folder(layout));
    }
    found
}
