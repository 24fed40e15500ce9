//! The first line of a question, which holds what a person needs most, since a dialog may show no more than four.

use hookgate_gateway::Place;
use hookgate_protocol::questions::UNDO_NOTES;
use hookgate_protocol::text::{count, one_line, shorten};
use hookgate_protocol::{Event, JobInput};
use itertools::Itertools;

use super::Question;
use crate::places::show_place;
use crate::wording::is_objection;

/// In characters. The whole of it follows further down.
const LONGEST_ACT: usize = 60;

/// A path says most at its end.
fn end_of(place: &Place) -> String {
    let shown = show_place(place);
    let path = place.host().and_then(|host| shown.strip_prefix(&format!("ssh://{host}"))).unwrap_or(&shown);
    match path.chars().count().checked_sub(LONGEST_ACT).filter(|&excess| excess > 0) {
        Some(excess) => format!("...{}", String::from_iter(path.chars().skip(excess))),
        None => path.into(),
    }
}

fn quoted(text: &str) -> String {
    format!("`{}`", one_line(&shorten(text.trim(), LONGEST_ACT)))
}

impl Question<'_> {
    fn act(&self, event: &Event<Place>) -> String {
        match event {
            Event::Exec(exec) => format!("run {}", quoted(&exec.command)),
            Event::JobInput(JobInput { input, .. }) => format!("give a job the input {}", quoted(&input.text())),
            Event::JobStop { job } => format!("stop the job {}", one_line(job)),
            Event::Batch { events } => match events.as_slice() {
                [only] => self.act(only),
                several => format!("make {}", count(several.len(), "change")),
            },
            Event::Move { from, to } | Event::Copy { from, to } => {
                format!("{} {} to {}", event.name(), end_of(from), end_of(to))
            }
            Event::Read { path, .. }
            | Event::List { path, .. }
            | Event::Grep { path, .. }
            | Event::Find { path, .. }
            | Event::Write { path, .. }
            | Event::Edit { path, .. }
            | Event::Delete { path } => format!("{} {}", event.name(), end_of(path)),
            Event::Tool => format!("use the tool {}", quoted(self.context.tool.as_ref().map_or("", |tool| &tool.name))),
            Event::Undo(_) | Event::After { .. } | Event::SessionStart | Event::Part(_) => event.name().into(),
        }
    }

    /// The hosts that ask, the act, and whether it can be undone. The reason, which is the stake, comes next.
    pub(crate) fn headline(&self) -> String {
        let names = self.judgement.askers.iter().map(|asker| asker.host.as_deref().unwrap_or("this machine"));
        let hosts = names.unique().map(one_line).join(" and ");
        let act = self.events.first().map(|event| self.act(event)).unwrap_or_default();
        let mut headline = format!("On {}: {act}", if hosts.is_empty() { "this machine" } else { &hosts });
        let notes = &self.judgement.verdict.notes;
        let is_said = |phrase: &&str| notes.iter().any(|note| !is_objection(note) && note.ends_with(phrase));
        headline.extend(UNDO_NOTES.into_iter().find(is_said).map(|phrase| format!("; {phrase}")));
        headline.extend((self.judgement.reveals && self.context.mask).then_some("; a yes shows secrets to the model"));
        match notes.iter().filter(|note| is_objection(note)).count() {
            0 => headline + ".",
            more => format!("{headline}. There are {} reasons to ask.", more + 1),
        }
    }
}
