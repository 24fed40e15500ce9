//! `install`, `uninstall`, and the agents' part of `doctor`.

mod codex;
mod doctor;
mod document;
mod layout;
mod obstacles;
mod pi;
mod probe;
mod registration;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use hookgate_config::replace_file;
use hookgate_protocol::Failure;
use hookgate_protocol::text::{lines, show_path};
use serde_json::{Value, json};

use super::Agent;
use crate::globals::Globals;
use crate::output::{print_json, print_line};
use crate::status;
pub(crate) use doctor::installed;
use document::JsonFile;
use layout::Layout;

/// Everything is planned before anything is changed, so one unreadable file leaves all of them alone.
enum Change {
    Settings {
        path: PathBuf,
        before: String,
        after: String,
    },
    /// One of hookgate's own files.
    Put {
        path: PathBuf,
        content: Vec<u8>,
    },
    Link {
        path: PathBuf,
        target: PathBuf,
    },
    Remove(PathBuf),
}

impl Change {
    fn path(&self) -> &Path {
        let (Self::Settings { path, .. } | Self::Put { path, .. } | Self::Link { path, .. } | Self::Remove(path)) =
            self;
        path
    }

    fn action(&self) -> &'static str {
        match self {
            Self::Settings { .. } | Self::Put { .. } => "write",
            Self::Link { .. } => "link",
            Self::Remove(_) => "remove",
        }
    }

    fn diff(&self) -> Option<String> {
        let Self::Settings { before, after, .. } = self else { return None };
        Some(similar::TextDiff::from_lines(before, after).unified_diff().context_radius(1).to_string())
    }

    fn apply(&self) -> io::Result<()> {
        match self {
            Self::Settings { path, after, .. } => replace_file(path, after.as_bytes()),
            Self::Put { path, content } => replace_file(path, content),
            Self::Link { path, target } => {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::remove_file(path)
                    .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
                std::os::unix::fs::symlink(target, path)
            }
            Self::Remove(path) if fs::symlink_metadata(path)?.is_dir() => fs::remove_dir_all(path),
            Self::Remove(path) => fs::remove_file(path),
        }
    }
}

/// `program` is the hookgate to register, or `None` to remove any.
fn plan(layout: &Layout, program: Option<&str>) -> Result<Vec<Change>, Failure> {
    let agent = layout.agent;
    if agent == Agent::Pi {
        return pi::plan(layout, program);
    }
    let mut hooks = JsonFile::read(&layout.hooks)?;
    let before = hooks.value.clone();
    registration::set_hooks(agent, &mut hooks, program)?;
    let servers = match agent {
        Agent::Codex => codex::plan(layout, &before, &hooks.value, program)?,
        _ if layout.servers == layout.hooks => registration::set_server(agent, &mut hooks, program).map(|()| None)?,
        _ => {
            let mut servers = JsonFile::read(&layout.servers)?;
            registration::set_server(agent, &mut servers, program)?;
            servers.change()?
        }
    };
    Ok(hooks.change()?.into_iter().chain(servers).collect())
}

fn advice(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::Codex => &[
            "Codex skips hooks that it has not been told to trust, so hookgate's three are marked as trusted.",
            "Codex leaves questions about the MCP server's write, edit, delete, move and copy to hookgate's policy; \
             its sandbox does not cover them.",
        ],
        Agent::Bharatcode => &[
            "A `hooks` array in a project's .bharatcode.json replaces these hooks; `hookgate doctor` checks for that.",
        ],
        Agent::Gemini => &["Gemini CLI runs no hooks, and so is not guarded, in a folder that it does not trust."],
        Agent::Claude | Agent::Pi => &[],
    }
}

pub(super) fn install(agent: Agent, dry_run: bool, globals: &Globals) -> Result<u8, Failure> {
    let layout = Layout::of(agent);
    let changes = carry_out(plan(&layout, Some(&layout::program()?))?, dry_run)?;
    let obstacles = obstacles::obstacles(&layout);
    let summary = match (changes.is_empty(), dry_run) {
        (true, _) => format!("hookgate is already installed in {agent}."),
        (false, true) => "Nothing was changed.".into(),
        (false, false) if !obstacles.is_empty() => {
            format!("Registered hookgate in {agent}. It guards once that is mended.")
        }
        (false, false) => format!("Installed hookgate in {agent}. Restart it, and check with `hookgate doctor`."),
    };
    let advice = advice(agent).iter().filter(|_| !changes.is_empty()).map(|&advice| advice.to_owned());
    let own_config = globals.ssh_config.as_ref().map(|file| {
        format!(
            "-F is not recorded; start {agent} with HOOKGATE_SSH_CONFIG={} in its environment.",
            show_path(file.as_ref())
        )
    });
    let notes: Vec<String> =
        advice.chain(own_config).chain(obstacles.iter().map(|problem| format!("Not guarded yet: {problem}"))).collect();
    report(agent, &changes, dry_run, &notes, &summary, globals);
    Ok(status::OK)
}

pub(super) fn uninstall(agent: Agent, dry_run: bool, globals: &Globals) -> Result<u8, Failure> {
    let changes = carry_out(plan(&Layout::of(agent), None)?, dry_run)?;
    let summary = match (changes.is_empty(), dry_run) {
        (true, _) => format!("hookgate is not installed in {agent}."),
        (false, true) => "Nothing was changed.".into(),
        (false, false) => format!("Removed hookgate from {agent}, which is no longer guarded."),
    };
    report(agent, &changes, dry_run, &[], &summary, globals);
    Ok(status::OK)
}

fn carry_out(changes: Vec<Change>, dry_run: bool) -> Result<Vec<Change>, Failure> {
    for (index, change) in changes.iter().enumerate().filter(|_| !dry_run) {
        change.apply().map_err(|error| {
            let failure = Failure::io(format_args!("cannot {} {}", change.action(), show_path(change.path())), error);
            let rest = if index > 0 { "; earlier files were changed, so mend that and run this again" } else { "" };
            Failure { message: format!("{failure}{rest}"), ..failure }
        })?;
    }
    Ok(changes)
}

fn report(agent: Agent, changes: &[Change], dry_run: bool, notes: &[String], summary: &str, globals: &Globals) {
    if globals.json {
        let describe = |change: &Change| {
            let path = show_path(change.path());
            json!({"action": change.action(), "path": path, "diff": change.diff()})
        };
        let changes: Value = changes.iter().map(describe).collect();
        print_json(&json!({"agent": agent, "dryRun": dry_run, "changes": changes, "notes": notes}));
        return;
    }
    for change in changes {
        print_line(&format!("{}{} {}", if dry_run { "would " } else { "" }, change.action(), show_path(change.path())));
        if let Some(diff) = change.diff().filter(|_| dry_run) {
            print_line(&lines(diff.replace("\r\n", "\n").trim_end()));
        }
    }
    notes.iter().for_each(|note| print_line(note));
    print_line(summary);
}
