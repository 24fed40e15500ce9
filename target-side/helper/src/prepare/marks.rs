//! Finds a mark in what would be written or run, where it would take a secret's place.

use hookgate_judge::{About, Fact};
use hookgate_protocol::{Event, TargetPath};

use super::{Content, Work};
use crate::facts::OpenPath;
use crate::mask::{marks_in, refusal_of};
use crate::scope::Scope;

/// Whether the file itself has this mark, as a saved conversation does. Then it stands for nothing there.
pub(crate) fn holds_mark(file: &OpenPath, mark: &str) -> bool {
    Content::of(file).bytes().is_some_and(|bytes| marks_in(bytes).any(|held| held == mark))
}

/// For an agent's own tool, whose event does not say what it will write.
fn in_arguments(scope: &Scope) -> Vec<String> {
    let arguments = scope.context.tool.as_ref().map(|tool| tool.args.to_string()).unwrap_or_default();
    marks_in(arguments.as_bytes()).collect()
}

/// Whether a tool's arguments go only to a plan, a person or another model.
fn only_talks(tool: &str) -> bool {
    let name = tool.to_ascii_lowercase();
    !name.contains("mcp") && ["todo", "task", "plan", "agent", "question", "ask"].iter().any(|word| name.contains(word))
}

fn marks_of(event: &Event<TargetPath>, scope: &Scope) -> Vec<String> {
    match event {
        Event::Write { content: Some(content), .. } => marks_in(&content.0).collect(),
        Event::Write { content: None, .. } => in_arguments(scope),
        Event::Edit { edits, .. } if edits.is_empty() => in_arguments(scope),
        Event::Edit { edits, .. } => {
            edits.iter().flat_map(|it| marks_in(&it.new.0).chain(marks_in(&it.old.0))).collect()
        }
        Event::Tool if scope.context.tool.as_ref().is_some_and(|tool| !only_talks(&tool.name)) => in_arguments(scope),
        Event::Batch { events } => events.iter().flat_map(|event| marks_of(event, scope)).collect(),
        Event::Exec(exec) => {
            let texts = [&exec.command].into_iter().chain(&exec.stdin).chain(exec.env.values());
            texts.flat_map(|text| marks_in(text.as_bytes())).collect()
        }
        Event::JobInput(input) => marks_in(&input.input.0).collect(),
        _ => Vec::new(),
    }
}

pub(super) fn fact(event: &Event<TargetPath>, work: &Work, scope: &Scope) -> Option<Fact> {
    let mut marks = marks_of(event, scope);
    marks.sort();
    marks.dedup();
    let is_everywhere =
        |mark: &str| work.written().next().is_some() && work.written().all(|file| holds_mark(file, mark));
    marks.iter().find(|mark| !is_everywhere(mark)).map(|mark| About::Mark(refusal_of(mark)).into())
}
