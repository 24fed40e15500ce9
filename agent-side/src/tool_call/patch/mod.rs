//! A patch of any format as one plan, with the text that it would leave in each file.

pub(crate) mod codex;
mod hunk;
pub(crate) mod unified;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use hookgate_protocol::{CONTENT_LIMIT, Event, Failure, Replacement};

use super::paths::Paths;
use hunk::Hunk;

/// The part of a patch that is about one file.
#[derive(Debug, PartialEq)]
pub(crate) struct Section<'a> {
    path: &'a str,
    change: Change<'a>,
}

/// What a section does to its file.
#[derive(Debug, PartialEq)]
enum Change<'a> {
    Add(Vec<&'a str>),
    Delete,
    Update { moved_to: Option<&'a str>, hunks: Vec<Hunk<'a>> },
}

fn malformed(number: usize, problem: &str) -> Failure {
    Failure::invalid(format!("line {number} of the patch {problem}; send a complete, well-formed patch"))
}

/// All that the sections would do, as one event.
pub(crate) fn event(sections: Vec<Section>, paths: Paths) -> Result<Event<PathBuf>, Failure> {
    let mut run = DryRun::default();
    for Section { path, change } in sections {
        let path = paths.resolve(path)?;
        match change {
            Change::Add(lines) => run.write(path, hunk::joined(&lines, "\n")),
            Change::Delete => run.events.push(Event::Delete { path }),
            Change::Update { moved_to, hunks } => {
                let to = moved_to.map(|to| paths.resolve(to)).transpose()?.filter(|to| *to != path);
                run.update(path, to, &hunks);
            }
        }
    }
    Ok(match <[_; 1]>::try_from(run.events) {
        Ok([only]) => only,
        Err(events) => Event::Batch { events },
    })
}

/// A patch that is being applied in memory.
#[derive(Default)]
struct DryRun {
    events: Vec<Event<PathBuf>>,
    /// The text that earlier sections have left in each file.
    patched: HashMap<PathBuf, String>,
}

impl DryRun {
    fn write(&mut self, path: PathBuf, text: String) {
        self.events.push(Event::Write { path: path.clone(), content: Some(text.as_str().into()) });
        self.patched.insert(path, text);
    }

    fn edit(&mut self, path: PathBuf, before: String, after: String) {
        let edits = vec![Replacement { old: before.into(), new: after.as_str().into(), all: false }];
        self.events.push(Event::Edit { path: path.clone(), edits });
        self.patched.insert(path, after);
    }

    fn update(&mut self, path: PathBuf, moved_to: Option<PathBuf>, hunks: &[Hunk]) {
        let before = self.patched.remove(&path).or_else(|| text_of(&path));
        let after = before.as_deref().and_then(|before| hunk::apply(before, hunks));
        if let Some(to) = &moved_to {
            self.events.push(Event::Move { from: path.clone(), to: to.clone() });
        }
        let Some((before, after)) = before.zip(after) else {
            // The tool may match more loosely, so the path is judged with its content unknown.
            return self.events.push(Event::Edit { path: moved_to.unwrap_or(path), edits: Vec::new() });
        };
        match moved_to {
            Some(_) if before == after => {}
            Some(to) => self.write(to, after),
            None if before.is_empty() => self.write(path, after),
            None => self.edit(path, before, after),
        }
    }
}

fn text_of(path: &Path) -> Option<String> {
    fs::metadata(path).ok().filter(|metadata| metadata.is_file() && metadata.len() <= CONTENT_LIMIT)?;
    fs::read_to_string(path).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_sees_what_the_earlier_ones_left() {
        let body = "*** Add File: a\n+one\n*** Update File: a\n*** Move to: b\n-one\n+two\n*** Update File: gone\n-x";
        let text = format!("*** Begin Patch\n{body}\n*** End Patch");
        let batch = event(codex::parse(&text).unwrap(), Paths::new(Path::new("/no/such/project"))).unwrap();
        let Event::Batch { events } = batch else { panic!("{batch:?}") };
        let [Event::Write { .. }, Event::Move { .. }, Event::Write { path, content }, Event::Edit { edits, .. }] =
            &*events
        else {
            panic!("{events:?}")
        };
        assert!(path.ends_with("b") && edits.is_empty());
        assert_eq!(content.as_ref().unwrap().text(), "two\n");
    }
}
