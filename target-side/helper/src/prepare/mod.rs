//! Turns an event into the facts that the judge needs and the work that would carry it out.

mod action;
mod changes;
mod command;
mod edit;
mod job;
mod marks;
mod prepared;
mod restoration;
mod stakes;
mod steps;
pub(crate) mod transfer;
mod work;

use hookgate_judge::{About, Fact};
use hookgate_protocol::{Event, Failure, Kind, Part, TargetPath};
use hookgate_shell::{Act, Follow};

pub(crate) use action::{ActionWork, listing as list_actions};
pub(crate) use command::programs_in;
pub(crate) use job::{JobAct, JobWork};
pub(crate) use marks::holds_mark;
pub(crate) use prepared::{MOST_RESOURCES, Prepared};
pub(crate) use restoration::Restoration;
pub(crate) use steps::{Content, Step};
pub(crate) use work::{Export, Work};

use crate::facts::OpenPath;
use crate::scope::Scope;

pub(crate) fn prepare(event: &Event<TargetPath>, scope: &Scope) -> Result<Prepared, Failure> {
    let mut prepared = match event {
        Event::Exec(exec) if let Some(words) = action::words_of(exec) => action::of(exec, &words, scope)?,
        Event::Exec(exec) => command::exec(exec, scope)?,
        Event::JobInput(input) => job::input(input, scope)?,
        Event::JobStop { job } => job::stop(job, scope)?,
        // These are parts of a command whose own host judges the tool.
        Event::Part(Part::Receive(delivery)) => return Ok(command::delivery(delivery, scope)),
        Event::Part(Part::Estimate { host, command, from_script }) => {
            return Ok(command::estimate(host, command, *from_script, scope));
        }
        _ => {
            let mut facts = Vec::new();
            Prepared { work: operation(event, scope, &mut facts)?, facts, ..Prepared::default() }
        }
    };
    prepared.facts.extend(scope.context.tool.iter().map(|tool| About::Tool(tool.name.clone()).into()));
    prepared.facts.extend(command::exposure(&prepared.work, scope));
    prepared.facts.extend(marks::fact(event, &prepared.work, scope));
    Ok(prepared)
}

/// The work of an event that is no command. Its facts are added to `facts`.
fn operation(event: &Event<TargetPath>, scope: &Scope, facts: &mut Vec<Fact>) -> Result<Work, Failure> {
    let mut look = |target: OpenPath, act| {
        facts.push(scope.file(act, &target.describe()).into());
        target
    };
    let open = |path| scope.open(path, Follow::Last);
    Ok(match event {
        Event::Read { path, range } => Work::Read(look(open(path)?, Act::Read), range.clone()),
        Event::List { path, page } => Work::List(look(open(path)?, Act::Look), *page),
        Event::Find { path, glob, page } => Work::Find(look(open(path)?, Act::Look), glob.clone(), *page),
        Event::Grep { path, search } => {
            let root = open(path)?;
            // hookgate's own search judges each file that it opens; an agent's can only be judged on its root.
            let judges_each = !scope.advises && root.kind() == Kind::Directory;
            Work::Grep(look(root, if judges_each { Act::Look } else { Act::Read }), search.clone())
        }
        Event::Write { .. }
        | Event::Edit { .. }
        | Event::Delete { .. }
        | Event::Move { .. }
        | Event::Copy { .. }
        | Event::Batch { .. }
        | Event::Part(Part::Import { .. }) => Work::Change(changes::steps_of(event, scope, facts)?),
        Event::Part(Part::Export { path, moving }) => {
            let target = scope.open(path, Follow::ParentsOnly)?;
            let manifest = changes::departure(scope, &target, *moving, facts)?;
            Work::Export { target, manifest, part: if *moving { Export::Move } else { Export::Copy } }
        }
        Event::Undo(undo) => Work::Undo(restoration::of(undo, scope, facts)?.into()),
        Event::After { changed, error } => {
            Work::After { changed: changed.iter().filter_map(|path| open(path).ok()).collect(), error: error.clone() }
        }
        Event::SessionStart => Work::SessionStart,
        Event::Tool
        | Event::Exec(_)
        | Event::JobInput(_)
        | Event::JobStop { .. }
        | Event::Part(Part::Receive(_) | Part::Estimate { .. }) => Work::Nothing,
    })
}
