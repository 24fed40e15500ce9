//! A request that waits for its commit.

use std::sync::{Arc, OnceLock};

use hookgate_judge::Ruling;
use hookgate_protocol::{Event, Judge, Part, TargetPath, Then};

use super::keeping::Safeguard;
use super::operator::Yes;
use crate::audit::Subject;

/// It holds no handles: the commit resolves and judges everything afresh.
pub(super) struct Plan {
    pub(super) request: Arc<Judge<TargetPath>>,
    /// With the hooks' findings, which are not sought twice.
    pub(super) ruling: Ruling,
    pub(super) basis: Basis,
    /// The export of a move is done, and what is left is to remove its source.
    pub(super) removes_moved: bool,
    /// A person has agreed on another host's question that the result may show secrets.
    pub(super) is_revealed: bool,
}

/// What ties a commit to its verdict.
pub(super) struct Basis {
    /// Of the facts and the policy's objections.
    pub(super) fingerprint: String,
    /// How the audit log knows the event.
    pub(super) subject: Subject,
    /// The same for good, once the verdict has been amended or the work committed.
    pub(super) settled: Arc<OnceLock<Subject>>,
    pub(super) safeguard: Safeguard,
    pub(super) operators_yes: Option<Yes>,
}

impl Plan {
    pub(super) fn new(request: &Arc<Judge<TargetPath>>, ruling: Ruling, basis: Basis) -> Self {
        Self { request: request.clone(), ruling, basis, removes_moved: false, is_revealed: false }
    }

    /// What is still to be done once this plan has been carried out.
    pub(super) fn second_part(self) -> Option<Self> {
        let has_exported = matches!(self.request.event, Event::Part(Part::Export { moving: true, .. }))
            && self.request.then != Then::Advise
            && !self.removes_moved;
        has_exported.then_some(Self { removes_moved: true, ..self })
    }

    /// Roughly how much content it holds.
    pub(super) fn bytes(&self) -> usize {
        bytes_in(&self.request.event)
    }
}

fn bytes_in(event: &Event<TargetPath>) -> usize {
    match event {
        Event::Write { content: Some(content), .. } | Event::Part(Part::Import { content: Some(content), .. }) => {
            content.0.len()
        }
        Event::Edit { edits, .. } => edits.iter().map(|edit| edit.old.0.len() + edit.new.0.len()).sum(),
        Event::Batch { events } => events.iter().map(bytes_in).sum(),
        Event::Exec(exec) => exec.command.len() + exec.input.as_ref().map_or(0, |input| input.0.len()),
        Event::JobInput(input) => input.input.0.len(),
        _ => 0,
    }
}
