//! What a model should know about a project when its session starts.

use std::io::Read;

use hookgate_config::Decision;
use hookgate_protocol::text::{count, lines, one_line, shorten, show_path};
use hookgate_protocol::{Code, Failure, Kind, TargetPath};
use hookgate_shell::{Follow, Repository};
use rustix::fs::OFlags;

use crate::facts::git::GitState;
use crate::hooks;
use crate::prepare::list_actions;
use crate::scope::Scope;

const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"];
const MOST_NAMED: usize = 10;
const MOST_READ: u64 = 1 << 20;
/// In characters, for a file's heading and for the remark that it was cut.
const FRAME: usize = 120;

/// Of about `most` characters at most. The instructions in the file named `first` get their room first.
pub(super) fn text(most: usize, first: Option<&str>, scope: &Scope) -> Result<String, Failure> {
    if !scope.cwd.is_dir() {
        return Err(Failure::new(Code::NotFound, format!("{} does not exist", scope.place(&scope.cwd))));
    }
    let masker = scope.masks().then(|| scope.masker([])).transpose()?;
    let masked = |mut text: String| {
        masker.iter().for_each(|masker| masker.mask(&mut text));
        text
    };
    let (mut briefing, mut names, mut told) = (masked(git_state(scope)), INSTRUCTION_FILES, Vec::new());
    if let Some(actions) = Some(list_actions(scope)).filter(|actions| !actions.is_empty()) {
        briefing +=
            &format!("\n\nThe command `hookgate action ID ARG...` runs one of these:\n{}", shorten(&actions, most / 4));
    }
    names.sort_by_key(|name| Some(*name) != first);
    for name in names {
        let Some(text) = instructions(name, scope).map(masked).filter(|text| !told.contains(text)) else { continue };
        let (whole, room) =
            (lines(text.replace('\r', "").trim()), most.saturating_sub(briefing.chars().count() + FRAME));
        let shown = shorten(&whole, room);
        briefing += &format!("\n\nThe project's {name}:\n{shown}");
        briefing.extend((shown != whole).then(|| format!("\n[Cut here. Read the rest of {name} before you start.]")));
        told.push(text);
    }
    Ok(briefing)
}

fn git_state(scope: &Scope) -> String {
    let Some(project) = scope.project.as_ref().filter(|project| project.git_dir().is_some()) else {
        return "It is not a Git repository.".into();
    };
    let repository = GitState::at(&project.root, scope.repositories);
    let branch = match repository.current_branch() {
        Ok(Some(branch)) => format!("It is on the branch {}", one_line(&branch)),
        Ok(None) => "Its HEAD is detached".into(),
        Err(error) => return format!("Its Git state cannot be read: {}.", one_line(&error)),
    };
    match repository.changes(false) {
        Ok(changes) if changes.is_empty() => format!("{branch}, with no modified or untracked file."),
        Ok(changes) => {
            let names =
                changes.iter().take(MOST_NAMED).map(|change| shorten(&show_path(&change.path), 80).into_owned());
            let (names, rest) =
                (Vec::from_iter(names).join(", "), if changes.len() > MOST_NAMED { ", ..." } else { "" });
            format!("{branch}, with {} modified or untracked: {names}{rest}.", count(changes.len(), "path"))
        }
        Err(error) => format!("{branch}, and its changes cannot be read: {}.", one_line(&error)),
    }
}

/// `None` unless the file is there, and the agent could read it without a question.
fn instructions(name: &str, scope: &Scope) -> Option<String> {
    let roots = [&scope.cwd].into_iter().chain(scope.project.as_ref().map(|project| &project.root));
    let mut found = roots.filter_map(|root| scope.open(&TargetPath::plain(root.join(name)), Follow::Last).ok());
    let file = found.find(|file| file.kind() == Kind::File)?;
    (scope.reading(&file) == Decision::Allow && hooks::allow_reading(scope, &file.requested, &file.resolved))
        .then_some(())?;
    let mut bytes = Vec::new();
    file.open(OFlags::RDONLY).ok()?.take(MOST_READ).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}
