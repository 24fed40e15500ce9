//! `hookgate install` and `hookgate uninstall`: carrying out and reporting the changes that an agent plans.

use hookgate_config::{DirectoryLock, Dirs};
use hookgate_protocol::Failure;
use hookgate_protocol::text::{lines, show_path};
use serde_json::{Value, json};

use crate::adapter::Agent;
use crate::globals::Globals;
use crate::output::{print_json, print_line};
use crate::settings::Change;
use crate::{programs, status};

const DRY_RUN_SUMMARY: &str = "Nothing was changed.";

pub(crate) fn install(agent: &dyn Agent, dry_run: bool, globals: &Globals) -> Result<u8, Failure> {
    let dirs = Dirs::from_env();
    let changes = register(agent, &dirs, Some(&programs::hookgate()?), dry_run)?;
    let obstacles = agent.obstacles(&dirs);
    let title = agent.title();
    let summary = if changes.is_empty() {
        format!("hookgate is already installed in {title}.")
    } else if dry_run {
        DRY_RUN_SUMMARY.into()
    } else if obstacles.is_empty() {
        format!("Installed hookgate in {title}. Restart it, and check with `hookgate doctor`.")
    } else {
        format!("Registered hookgate in {title}. It guards once that is mended.")
    };
    let mut notes = Vec::new();
    if !changes.is_empty() {
        notes.extend(agent.advice().iter().map(ToString::to_string));
    }
    if let Some(file) = &globals.ssh_config {
        let file = show_path(file.as_ref());
        notes.push(format!("-F is not recorded; start {title} with HOOKGATE_SSH_CONFIG={file} in its environment."));
    }
    notes.extend(obstacles.iter().map(|problem| format!("Not guarded yet: {problem}")));
    report(agent, &changes, dry_run, &notes, &summary, globals);
    Ok(status::OK)
}

pub(crate) fn uninstall(agent: &dyn Agent, dry_run: bool, globals: &Globals) -> Result<u8, Failure> {
    let changes = register(agent, &Dirs::from_env(), None, dry_run)?;
    let title = agent.title();
    let summary = if changes.is_empty() {
        format!("hookgate is not installed in {title}.")
    } else if dry_run {
        DRY_RUN_SUMMARY.into()
    } else {
        format!("Removed hookgate from {title}, which is no longer guarded.")
    };
    report(agent, &changes, dry_run, &[], &summary, globals);
    Ok(status::OK)
}

/// Registers `program`, or with `None` removes hookgate, and gives the changes that this takes.
fn register(agent: &dyn Agent, dirs: &Dirs, program: Option<&str>, dry_run: bool) -> Result<Vec<Change>, Failure> {
    if dry_run {
        return agent.plan(dirs, program);
    }
    // The changes span several directories, and the home is the one that every run of this account has.
    let _lock = (dirs.home.is_dir().then(|| DirectoryLock::take(&dirs.home)).transpose())
        .map_err(|error| Failure::io(format_args!("cannot change the settings of {}", agent.title()), error))?;
    let changes = agent.plan(dirs, program)?;
    apply(&changes)?;
    Ok(changes)
}

fn apply(changes: &[Change]) -> Result<(), Failure> {
    for (index, change) in changes.iter().enumerate() {
        change.apply().map_err(|error| {
            let failure = Failure::io(format_args!("cannot {} {}", change.verb(), show_path(change.path())), error);
            let rest = if index > 0 { "; earlier files were changed, so mend that and run this again" } else { "" };
            Failure { message: format!("{failure}{rest}"), ..failure }
        })?;
    }
    Ok(())
}

fn report(agent: &dyn Agent, changes: &[Change], dry_run: bool, notes: &[String], summary: &str, globals: &Globals) {
    if globals.json {
        let describe =
            |change: &Change| json!({"action": change.verb(), "path": show_path(change.path()), "diff": change.diff()});
        let changes: Value = changes.iter().map(describe).collect();
        print_json(&json!({"agent": agent.name(), "dryRun": dry_run, "changes": changes, "notes": notes}));
        return;
    }
    let would = if dry_run { "would " } else { "" };
    for change in changes {
        print_line(&format!("{would}{} {}", change.verb(), show_path(change.path())));
        if dry_run && let Some(diff) = change.diff() {
            print_line(&lines(diff.replace("\r\n", "\n").trim_end()));
        }
    }
    notes.iter().for_each(|note| print_line(note));
    print_line(summary);
}
