//! Help in finding the user's own settings that keep hookgate from running. `install` does not overrule them.

use std::path::PathBuf;

use super::{Agent, SettingsFiles};
use crate::settings::JsonFile;

/// The agent's settings in the project that the working directory lies in.
pub(crate) fn project_files(files: &SettingsFiles) -> Vec<PathBuf> {
    let Ok(cwd) = std::env::current_dir() else { return Vec::new() };
    let nearest = |name| cwd.ancestors().map(|directory| directory.join(name)).find(|file| file.is_file());
    files.in_project.iter().filter_map(nearest).filter(|file| *file != files.hooks && *file != files.servers).collect()
}

/// Those of [`project_files`] that can be read as JSON.
pub(crate) fn project_settings(files: &SettingsFiles) -> Vec<JsonFile> {
    project_files(files).iter().filter_map(|file| JsonFile::read(file).ok()).collect()
}

/// For an agent that has Claude Code's switch.
pub(crate) fn all_hooks_disabled(settings: &JsonFile) -> Option<String> {
    let is_off = settings.value.get("disableAllHooks")? == true;
    is_off.then(|| format!("{} turns all hooks off; remove `disableAllHooks` from it", settings.shown_path()))
}

/// For an agent that cannot read JSON with comments.
pub(crate) fn comments(agent: &dyn Agent, file: &JsonFile) -> Option<String> {
    file.has_comments().then(|| unreadable(agent, file, "comments"))
}

/// For an agent that cannot read JSON after a byte-order mark.
pub(crate) fn byte_order_mark(agent: &dyn Agent, file: &JsonFile) -> Option<String> {
    file.has_byte_order_mark().then(|| unreadable(agent, file, "byte-order mark"))
}

fn unreadable(agent: &dyn Agent, file: &JsonFile, cause: &str) -> String {
    format!("{} cannot read {}; remove its {cause}", agent.title(), file.shown_path())
}
