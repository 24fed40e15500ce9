//! `hookgate install` and `hookgate uninstall`: carrying out and reporting the changes that an agent plans.

use hookgate_config::{DirectoryLock, Dirs};
use hookgate_protocol::text::{lines, show_path};
use hookgate_protocol::{Code, Failure};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::adapter::Agent;
use crate::globals::Globals;
use crate::output::{print_json, print_line, remark};
use crate::settings::Change;
use crate::{agents, programs, status};

const DRY_RUN_SUMMARY: &str = "Nothing was changed.";

/// What a run did, or would do, for one agent.
struct Report {
    agent: &'static str,
    dry_run: bool,
    changes: Vec<Change>,
    notes: Vec<String>,
    summary: String,
}

pub(crate) fn install(agent: Option<&dyn Agent>, dry_run: bool, globals: &Globals) -> Result<u8, Failure> {
    let Some(agent) = agent else { return install_all(dry_run, globals) };
    install_one(agent, dry_run, globals)?.print(globals);
    Ok(status::OK)
}

/// One agent's broken settings do not leave the others unguarded.
fn install_all(dry_run: bool, globals: &Globals) -> Result<u8, Failure> {
    let found = agents::in_use(&Dirs::from_env());
    if found.is_empty() {
        let names = agents::ALL.iter().map(|agent| agent.name()).join(", ");
        return Err(Failure::new(Code::NotFound, format!("no agent was found in this account; name one of {names}")));
    }
    let (mut reports, mut errors) = (Vec::new(), Vec::new());
    for agent in found {
        match install_one(agent, dry_run, globals) {
            Ok(report) if globals.json => reports.push(report.to_json()),
            Ok(report) => report.print(globals),
            Err(failure) => {
                remark(&format!("{} is not set up: {failure}", agent.title()));
                errors
                    .push(json!({"agent": agent.name(), "error": {"code": failure.code, "message": failure.message}}));
            }
        }
    }
    if globals.json {
        print_json(&json!({"agents": reports, "errors": errors}));
    }
    Ok(if errors.is_empty() { status::OK } else { status::FAILED })
}

fn install_one(agent: &dyn Agent, dry_run: bool, globals: &Globals) -> Result<Report, Failure> {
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
    Ok(Report { agent: agent.name(), dry_run, changes, notes, summary })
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
    Report { agent: agent.name(), dry_run, changes, notes: Vec::new(), summary }.print(globals);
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

impl Report {
    fn to_json(&self) -> Value {
        let describe =
            |change: &Change| json!({"action": change.verb(), "path": show_path(change.path()), "diff": change.diff()});
        let changes: Value = self.changes.iter().map(describe).collect();
        json!({"agent": self.agent, "dryRun": self.dry_run, "changes": changes, "notes": self.notes})
    }

    fn print(&self, globals: &Globals) {
        if globals.json {
            print_json(&self.to_json());
            return;
        }
        let would = if self.dry_run { "would " } else { "" };
        for change in &self.changes {
            print_line(&format!("{would}{} {}", change.verb(), show_path(change.path())));
            if let Some(diff) = change.diff().filter(|_| self.dry_run) {
                print_line(&lines(diff.replace("\r\n", "\n").trim_end()));
            }
        }
        self.notes.iter().for_each(|note| print_line(note));
        print_line(&self.summary);
    }
}
