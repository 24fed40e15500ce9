//! A call of an agent's own tool, as hookgate's events.
//!
//! An agent's file says which of its tools is which kind, by calling the method of [`ToolCall`] for that kind.

mod action;
mod arguments;
pub(crate) mod patch;
mod paths;

use std::path::{Path, PathBuf};

use hookgate_protocol::{CONTENT_LIMIT, Event, Exec, Failure, Replacement, Search};
use serde_json::{Value, json};

pub(crate) use action::Action;
use arguments::{Arguments, Names};
use patch::Section;
pub(crate) use paths::Paths;
use paths::{Rewrite, fixed_start, refuse_remote, singled_out};

/// The arguments that may hold a shell tool's command.
pub(crate) const COMMAND: Names = &["command", "cmd"];

/// A tool's name and arguments, and the directory that it is called in.
///
/// The method for each kind of tool takes the names of the arguments that may hold its path.
#[derive(Clone, Copy)]
pub(crate) struct ToolCall<'a> {
    unchecked: Arguments<'a>,
    paths: Paths<'a>,
}

impl<'a> ToolCall<'a> {
    pub(crate) fn new(name: &'a str, input: &'a Value, cwd: &'a Path) -> Self {
        Self { unchecked: Arguments::new(name, input), paths: Paths::new(cwd) }
    }

    /// For an agent that alters a path before its tools open it.
    pub(crate) fn rewriting_paths(self, rewrite: Rewrite) -> Self {
        Self { paths: self.paths.rewritten_by(rewrite), ..self }
    }

    /// For an agent to which `~` is a name like any other.
    pub(crate) fn without_tilde(self) -> Self {
        Self { paths: self.paths.without_tilde(), ..self }
    }

    pub(crate) fn name(self) -> &'a str {
        self.unchecked.tool
    }

    pub(crate) fn has(self, argument: &'static str) -> bool {
        self.unchecked.get(&[argument]).is_some()
    }

    pub(crate) fn arguments(self) -> Result<Arguments<'a>, Failure> {
        self.unchecked.require_object()
    }

    pub(crate) fn paths(self) -> Paths<'a> {
        self.paths
    }

    /// The file that an argument must name.
    pub(crate) fn file(self, names: Names) -> Result<PathBuf, Failure> {
        self.paths.resolve(self.arguments()?.text(names)?)
    }

    /// The directory that an argument names, or else the working directory.
    pub(crate) fn directory(self, names: Names) -> Result<PathBuf, Failure> {
        self.paths.resolve(self.arguments()?.optional(names)?.unwrap_or("."))
    }

    fn action(self, events: Vec<Event<PathBuf>>) -> Action {
        Action::new(self.paths.cwd.into(), events)
    }

    /// A tool that hookgate knows only by its name.
    pub(crate) fn other(self) -> Action {
        self.action(vec![Event::Tool])
    }

    /// Runs `command` in a directory.
    pub(crate) fn shell(self, directory: Names) -> Result<Action, Failure> {
        let cwd = self.directory(directory)?;
        let command = self.arguments()?.text(COMMAND)?.into();
        Ok(Action::new(cwd, vec![Event::Exec(Exec { command, ..Exec::default() })]))
    }

    /// A [`shell`](Self::shell) that also takes `stdin`, and variables as `env`.
    pub(crate) fn shell_with_input(self, directory: Names) -> Result<Action, Failure> {
        let cwd = self.directory(directory)?;
        let arguments = self.arguments()?;
        let variables = arguments.get(&["env"]).map(|variables| serde_json::from_value(variables.clone())).transpose();
        let wrong = |_| Failure::invalid(format!("{} needs an object of texts as its `env`", self.name()));
        let exec = Exec {
            command: arguments.text(COMMAND)?.into(),
            stdin: arguments.optional(&["stdin"])?.filter(|stdin| !stdin.is_empty()).map(String::from),
            env: variables.map_err(wrong)?.unwrap_or_default(),
            ..Exec::default()
        };
        Ok(Action::new(cwd, vec![Event::Exec(exec)]))
    }

    /// Does what each of these would do in the working directory. There may be none.
    pub(crate) fn like_commands(self, commands: impl IntoIterator<Item = String>) -> Action {
        let events =
            Vec::from_iter(commands.into_iter().map(|command| Event::Exec(Exec { command, ..Exec::default() })));
        if events.is_empty() { self.other() } else { self.action(events) }
    }

    /// Reads one file.
    pub(crate) fn read(self, file: Names) -> Result<Action, Failure> {
        Ok(self.action(vec![read_event(self.file(file)?)]))
    }

    /// Reads the files that a list of globs matches.
    pub(crate) fn read_many(self, globs: Names) -> Result<Action, Failure> {
        let mut events = Vec::new();
        for glob in self.arguments()?.words(globs)? {
            let root = self.paths.resolve(&fixed_start(glob))?;
            events.push(read_event(singled_out(glob, self.paths.cwd).unwrap_or(root)));
        }
        Ok(self.action(events))
    }

    /// Lists a directory.
    pub(crate) fn list(self, directory: Names) -> Result<Action, Failure> {
        Ok(self.action(vec![Event::List { path: self.directory(directory)?, page: Default::default() }]))
    }

    /// Searches for `pattern`. A filter that all but names one file counts as a read of that file too.
    pub(crate) fn grep(self, root: Names) -> Result<Action, Failure> {
        let path = self.directory(root)?;
        let arguments = self.arguments()?;
        let glob = arguments.optional(&["glob", "include_pattern", "include"])?;
        let named_file = glob.and_then(|glob| singled_out(glob, &path));
        let pattern = arguments.optional(&["pattern"])?.unwrap_or_default().into();
        let search = Search { pattern, glob: glob.map(String::from), ..Search::default() };
        let mut events = vec![Event::Grep { path, search }];
        events.extend(named_file.map(read_event));
        Ok(self.action(events))
    }

    /// Finds the files whose names match `pattern`.
    pub(crate) fn glob(self, root: Names) -> Result<Action, Failure> {
        let glob = self.arguments()?.text(&["pattern"])?;
        refuse_remote(glob)?;
        let path = self.paths.at(&self.directory(root)?).resolve(&fixed_start(glob))?;
        Ok(self.action(vec![Event::Find { path, glob: glob.into(), page: Default::default() }]))
    }

    /// A search whose `paths` may be a list. `search` is called with each of them as the `path`.
    pub(crate) fn each_path(self, search: fn(ToolCall) -> Result<Action, Failure>) -> Result<Action, Failure> {
        let arguments = self.arguments()?;
        let roots = match arguments.get(&["paths"]) {
            Some(Value::Array(roots)) if !roots.is_empty() => roots.as_slice(),
            Some(root @ Value::String(_)) => std::slice::from_ref(root),
            _ => return search(self),
        };
        let mut events = Vec::new();
        for root in roots {
            let input = json!({"path": root, "pattern": arguments.get(&["pattern"]), "glob": arguments.get(&["glob"])});
            events.extend(search(ToolCall { unchecked: Arguments::new(self.name(), &input), ..self })?.events);
        }
        Ok(self.action(events))
    }

    /// Creates or replaces a file with `content`.
    pub(crate) fn write(self, file: Names) -> Result<Action, Failure> {
        Ok(self.action(vec![write_event(self.file(file)?, self.arguments()?.optional(&["content", "file_text"])?)]))
    }

    /// Replaces `old_string` with `new_string` in a file.
    pub(crate) fn edit(self, file: Names) -> Result<Action, Failure> {
        self.edit_among(file, |paths, text| Ok(vec![paths.resolve(text)?]))
    }

    /// An [`edit`](Self::edit) by a tool that may take its path for any of several files.
    pub(crate) fn edit_among(
        self,
        file: Names,
        candidates: fn(Paths, &str) -> Result<Vec<PathBuf>, Failure>,
    ) -> Result<Action, Failure> {
        let arguments = self.arguments()?;
        let edit = replacement(arguments)?;
        // This is how these tools create a file.
        if edit.old.0.is_empty() {
            return Ok(self.action(vec![write_event(self.file(file)?, Some(&edit.new.text()))]));
        }
        let files = candidates(self.paths, arguments.text(file)?)?;
        Ok(self.action(files.into_iter().map(|path| Event::Edit { path, edits: vec![edit.clone()] }).collect()))
    }

    /// Makes each replacement of the list `edits` in a file.
    pub(crate) fn multi_edit(self, file: Names) -> Result<Action, Failure> {
        let listed = self.arguments()?.list(&["edits"])?;
        let path = self.file(file)?;
        let edits = listed.iter().map(|edit| replacement(Arguments::new(self.name(), edit)));
        Ok(self.action(vec![Event::Edit { path, edits: edits.collect::<Result<_, _>>()? }]))
    }

    /// Changes a file in a way that only the tool can work out.
    pub(crate) fn rewrite(self, file: Names) -> Result<Action, Failure> {
        Ok(self.action(vec![Event::Edit { path: self.file(file)?, edits: Vec::new() }]))
    }

    /// Applies a patch in the format that `parse` reads.
    pub(crate) fn patch(
        self,
        text: Names,
        parse: fn(&str) -> Result<Vec<Section<'_>>, Failure>,
    ) -> Result<Action, Failure> {
        let text = self.arguments()?.text(text)?;
        let event = patch::event(parse(text)?, self.paths)?;
        Ok(Action { patch: Some(text.into()), ..self.action(vec![event]) })
    }
}

fn read_event(path: PathBuf) -> Event<PathBuf> {
    Event::Read { path, range: Default::default() }
}

fn write_event(path: PathBuf, content: Option<&str>) -> Event<PathBuf> {
    Event::Write { path, content: content.filter(|content| content.len() as u64 <= CONTENT_LIMIT).map(Into::into) }
}

fn replacement(arguments: Arguments) -> Result<Replacement, Failure> {
    Ok(Replacement {
        old: arguments.text(&["old_string", "old", "old_str", "oldString", "oldText"])?.into(),
        new: arguments.text(&["new_string", "new", "new_str", "newString", "newText"])?.into(),
        all: arguments
            .get(&["replace_all", "allow_multiple", "replaceAll"])
            .is_some_and(|all| all == true || all == "true"),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn call(input: &Value) -> ToolCall<'_> {
        ToolCall::new("Tool", input, Path::new("/project"))
    }

    #[test]
    fn the_first_argument_that_is_given_names_the_file() {
        let file = |input| call(&input).file(&["file_path", "path"]).map_err(|failure| failure.message);
        assert_eq!(file(json!({"path": "b", "file_path": "a"})), Ok("/project/a".into()));
        assert_eq!(file(json!({"file_path": null, "path": "../b"})), Ok("/b".into()));
        assert_eq!(file(json!({"file_path": 7, "path": "b"})), Err("Tool needs text as its `file_path`".into()));
        assert_eq!(file(json!([])), Err("Tool needs an object as its `input`".into()));
    }

    #[test]
    fn replacing_nothing_creates_the_file() {
        let action = call(&json!({"path": "a", "old_string": "", "new_string": "x"})).edit(&["path"]).unwrap();
        assert!(matches!(&*action.events, [Event::Write { content: Some(content), .. }] if content.text() == "x"));
        assert!(!action.is_opaque());
    }

    #[test]
    fn a_change_whose_text_is_unknown_is_opaque() {
        let input = json!({"path": "a"});
        let call = call(&input);
        for action in [call.rewrite(&["path"]).unwrap(), call.write(&["path"]).unwrap(), call.other()] {
            assert!(action.is_opaque());
        }
    }
}
