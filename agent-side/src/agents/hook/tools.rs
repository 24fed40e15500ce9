//! Each agent's file and shell tools, as hookgate's events.

use std::path::{Path, PathBuf};

use hookgate_protocol::text::{one_line, shell_quote, shorten};
use hookgate_protocol::{CONTENT_LIMIT, Event, Exec, Failure, Replacement, Search};
use serde_json::Value;

use super::paths::{Paths, fixed_start, refuse_remote, singled_out};
use super::{Payload, codex_patch, patch, unified_diff};
use crate::agents::Agent;

#[derive(Clone, Copy)]
enum Shape {
    Shell,
    Read,
    ReadMany,
    List,
    Grep,
    Glob,
    Write,
    Edit,
    MultiEdit,
    /// Changes a file in a way that only the tool can work out.
    Rewrite,
    CodexPatch,
    UnifiedDiff,
}

/// A tool's shape, and the arguments that may hold its path or directory, in the order that the agent prefers.
fn shape_of(agent: Agent, tool: &str) -> Option<(Shape, &'static [&'static str])> {
    use Agent::{Bharatcode, Claude, Codex, Gemini};
    Some(match (agent, tool) {
        (Claude, "Bash" | "Monitor" | "PowerShell") => (Shape::Shell, &[]),
        // Cursor runs the hooks in Claude Code's settings, under its own names for some tools and arguments.
        (Claude, "Shell") => (Shape::Shell, &["working_directory"]),
        (Claude, "Read") => (Shape::Read, &["file_path", "path"]),
        (Claude, "NotebookRead") => (Shape::Read, &["notebook_path"]),
        (Claude, "LS") => (Shape::List, &["path"]),
        (Claude, "Grep") => (Shape::Grep, &["path"]),
        (Claude, "Glob") => (Shape::Glob, &["path"]),
        (Claude, "Write") => (Shape::Write, &["file_path", "path"]),
        (Claude, "Edit") => (Shape::Edit, &["file_path"]),
        (Claude, "MultiEdit") => (Shape::MultiEdit, &["file_path"]),
        (Claude, "NotebookEdit") => (Shape::Rewrite, &["notebook_path"]),

        (Codex, "Bash" | "shell" | "shell_command" | "exec_command") => (Shape::Shell, &["workdir"]),
        (Codex, "apply_patch") => (Shape::CodexPatch, &[]),
        (Codex, "view_image") => (Shape::Read, &["path"]),

        (Gemini, "run_shell_command") => (Shape::Shell, &["dir_path", "directory"]),
        (Gemini, "read_file") => (Shape::Read, &["file_path", "absolute_path"]),
        (Gemini, "read_many_files") => (Shape::ReadMany, &["include", "paths"]),
        (Gemini, "list_directory") => (Shape::List, &["dir_path", "path"]),
        (Gemini, "grep_search" | "search_file_content") => (Shape::Grep, &["dir_path", "path"]),
        (Gemini, "glob") => (Shape::Glob, &["dir_path", "path"]),
        (Gemini, "write_file") => (Shape::Write, &["file_path"]),
        (Gemini, "replace") => (Shape::Edit, &["file_path"]),

        (Bharatcode, "bash") => (Shape::Shell, &["cwd"]),
        (Bharatcode, "view") => (Shape::Read, &["path"]),
        (Bharatcode, "ls") => (Shape::List, &["path"]),
        (Bharatcode, "grep") => (Shape::Grep, &["path"]),
        (Bharatcode, "glob") => (Shape::Glob, &["path"]),
        (Bharatcode, "write") => (Shape::Write, &["path"]),
        (Bharatcode, "edit") => (Shape::Edit, &["path"]),
        (Bharatcode, "multiedit") => (Shape::MultiEdit, &["path"]),
        (Bharatcode, "format" | "rename" | "notebook_edit") => (Shape::Rewrite, &["path", "notebook_path"]),
        (Bharatcode, "patch") => (Shape::UnifiedDiff, &[]),
        _ => return None,
    })
}

pub(super) struct Call {
    pub(super) cwd: PathBuf,
    /// At least one. Every path is absolute.
    pub(super) events: Vec<Event<PathBuf>>,
    /// The text that the events were worked out from; empty when it is part of a command.
    pub(super) patch: Option<String>,
}

impl Call {
    pub(super) fn other(cwd: PathBuf) -> Self {
        Self { cwd, events: vec![Event::Tool], patch: None }
    }

    fn steps(&self) -> impl Iterator<Item = &Event<PathBuf>> {
        self.events.iter().flat_map(|event| match event {
            Event::Batch { events } => events.as_slice(),
            event => std::slice::from_ref(event),
        })
    }

    /// The events do not say all that the call would do.
    pub(super) fn is_opaque(&self) -> bool {
        self.steps().any(|step| match step {
            Event::Edit { edits, .. } => edits.is_empty(),
            step => matches!(step, Event::Tool | Event::Write { content: None, .. }),
        })
    }

    pub(super) fn written(&self) -> Vec<&Path> {
        let written = self.steps().filter_map(|step| match step {
            Event::Write { path, .. } | Event::Edit { path, .. } | Event::Move { to: path, .. } => Some(path.as_path()),
            _ => None,
        });
        let mut seen = std::collections::HashSet::new();
        written.filter(|path| seen.insert(*path)).collect()
    }
}

#[derive(Clone, Copy)]
struct Arguments<'a> {
    tool: &'a str,
    values: &'a Value,
}

impl<'a> Arguments<'a> {
    fn get(self, names: &[&str]) -> Option<&'a Value> {
        names.iter().find_map(|name| self.values.get(name).filter(|value| !value.is_null()))
    }

    fn bad(self, names: &[&str], kind: &str) -> Failure {
        let (tool, name) = (one_line(&shorten(self.tool, 100)), names.first().unwrap_or(&"input"));
        Failure::invalid(format!("{tool} needs {kind} as its `{name}`"))
    }

    fn optional(self, names: &[&str]) -> Result<Option<&'a str>, Failure> {
        self.get(names).map(|value| value.as_str().ok_or_else(|| self.bad(names, "text"))).transpose()
    }

    fn text(self, names: &[&str]) -> Result<&'a str, Failure> {
        self.optional(names)?.ok_or_else(|| self.bad(names, "text"))
    }

    fn list(self, names: &[&str]) -> Result<&'a [Value], Failure> {
        let list = self.get(names).and_then(Value::as_array).filter(|list| !list.is_empty());
        list.map(Vec::as_slice).ok_or_else(|| self.bad(names, "a list"))
    }

    fn words(self, names: &[&str]) -> Result<Vec<&'a str>, Failure> {
        self.list(names)?.iter().map(|word| word.as_str().ok_or_else(|| self.bad(names, "text"))).collect()
    }

    fn replacement(self) -> Result<Replacement, Failure> {
        Ok(Replacement {
            old: self.text(&["old_string", "old"])?.into(),
            new: self.text(&["new_string", "new"])?.into(),
            all: self.get(&["replace_all", "allow_multiple"]).is_some_and(|all| all == true || all == "true"),
        })
    }
}

/// A refusal that needs no policy has the code `Denied`.
pub(super) fn translate(agent: Agent, payload: &Payload) -> Result<Call, Failure> {
    let arguments = Arguments { tool: &payload.tool, values: &payload.input };
    let is_socket_monitor = payload.tool == "Monitor" && arguments.get(&["command"]).is_none();
    let Some((shape, place)) = shape_of(agent, &payload.tool).filter(|_| !is_socket_monitor) else {
        return Ok(Call::other(payload.cwd.clone()));
    };
    if !payload.input.is_object() {
        return Err(arguments.bad(&[], "an object"));
    }
    let paths = Paths { agent, cwd: &payload.cwd };
    let file = || paths.resolve(arguments.text(place)?);
    let directory = || paths.resolve(arguments.optional(place)?.unwrap_or("."));
    let patch = match shape {
        Shape::CodexPatch => Some(arguments.text(&["command", "input", "patch"])?),
        Shape::UnifiedDiff => Some(arguments.text(&["patch"])?),
        _ => None,
    };
    let events = match shape {
        Shape::Shell => return shell(agent, arguments, directory()?),
        Shape::Read => vec![read(file()?)],
        Shape::ReadMany => {
            let root = |glob| Ok(singled_out(glob, paths.cwd).unwrap_or(paths.resolve(&fixed_start(glob))?));
            arguments.words(place)?.into_iter().map(|glob| root(glob).map(read)).collect::<Result<_, Failure>>()?
        }
        Shape::List => vec![Event::List { path: directory()?, page: Default::default() }],
        Shape::Grep => {
            let (path, glob) = (directory()?, arguments.optional(&["glob", "include_pattern", "include"])?);
            let named = glob.and_then(|glob| singled_out(glob, &path)).map(read);
            let pattern = arguments.optional(&["pattern"])?.unwrap_or_default().into();
            let search = Search { pattern, glob: glob.map(String::from), ..Search::default() };
            [Event::Grep { path, search }].into_iter().chain(named).collect()
        }
        Shape::Glob => {
            let glob = arguments.text(&["pattern"])?;
            refuse_remote(glob)?;
            let path = Paths { cwd: &directory()?, ..paths }.resolve(&fixed_start(glob))?;
            vec![Event::Find { path, glob: glob.into(), page: Default::default() }]
        }
        Shape::Write => vec![write(file()?, arguments.optional(&["content"])?)],
        Shape::Edit => match arguments.replacement()? {
            // This is how these tools create a file.
            edit if edit.old.0.is_empty() => vec![write(file()?, Some(&edit.new.text()))],
            edit => {
                let files = paths.resolve_edited(arguments.text(place)?)?;
                files.into_iter().map(|path| Event::Edit { path, edits: vec![edit.clone()] }).collect()
            }
        },
        Shape::MultiEdit => {
            let edits =
                arguments.list(&["edits"])?.iter().map(|values| Arguments { values, ..arguments }.replacement());
            vec![Event::Edit { path: file()?, edits: edits.collect::<Result<_, _>>()? }]
        }
        Shape::Rewrite => vec![Event::Edit { path: file()?, edits: Vec::new() }],
        Shape::CodexPatch => {
            vec![patch::event(codex_patch::parse(patch.unwrap_or_default())?, paths)?]
        }
        Shape::UnifiedDiff => vec![patch::event(unified_diff::parse(patch.unwrap_or_default())?, paths)?],
    };
    Ok(Call { cwd: payload.cwd.clone(), events, patch: patch.map(String::from) })
}

fn read(path: PathBuf) -> Event<PathBuf> {
    Event::Read { path, range: Default::default() }
}

fn write(path: PathBuf, content: Option<&str>) -> Event<PathBuf> {
    Event::Write { path, content: content.filter(|content| content.len() as u64 <= CONTENT_LIMIT).map(Into::into) }
}

fn shell(agent: Agent, arguments: Arguments, cwd: PathBuf) -> Result<Call, Failure> {
    const COMMAND: &[&str] = &["command", "cmd"];
    let command = match arguments.get(COMMAND) {
        Some(Value::Array(_)) if agent == Agent::Codex => {
            arguments.words(COMMAND)?.into_iter().map(shell_quote).collect::<Vec<_>>().join(" ")
        }
        _ => arguments.text(COMMAND)?.into(),
    };
    let mut exec = Exec { command, ..Exec::default() };
    if agent == Agent::Bharatcode {
        exec.stdin = arguments.optional(&["stdin"])?.filter(|stdin| !stdin.is_empty()).map(String::from);
        let variables = arguments.get(&["env"]).and_then(Value::as_object).into_iter().flatten();
        exec.env = variables.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into()))).collect();
    }
    let mut patches = Vec::new();
    for (directories, sections) in if agent == Agent::Codex { codex_patch::within(&exec.command)? } else { Vec::new() }
    {
        let cwd = directories.iter().try_fold(cwd.clone(), |cwd, next| Paths { agent, cwd: &cwd }.resolve(next))?;
        patches.push(patch::event(sections, Paths { agent, cwd: &cwd })?);
    }
    Ok(Call {
        cwd,
        patch: (!patches.is_empty()).then(String::new),
        events: [Event::Exec(exec)].into_iter().chain(patches).collect(),
    })
}
