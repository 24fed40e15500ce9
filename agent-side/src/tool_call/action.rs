//! What a tool call would do.

use std::path::{Path, PathBuf};

use hookgate_protocol::Event;
use itertools::Itertools;

/// The events of one tool call, all of which must be allowed for the call to run.
pub(crate) struct Action {
    /// The directory that the call works in.
    pub(crate) cwd: PathBuf,
    /// At least one. Every path is absolute.
    pub(crate) events: Vec<Event<PathBuf>>,
    /// The patch that the events were worked out from; empty when it is part of a command.
    pub(crate) patch: Option<String>,
}

impl Action {
    pub(crate) fn new(cwd: PathBuf, events: Vec<Event<PathBuf>>) -> Self {
        Self { cwd, events, patch: None }
    }

    fn steps(&self) -> impl Iterator<Item = &Event<PathBuf>> {
        self.events.iter().flat_map(|event| match event {
            Event::Batch { events } => events.as_slice(),
            event => std::slice::from_ref(event),
        })
    }

    /// The events do not say all that the call would do.
    pub(crate) fn is_opaque(&self) -> bool {
        self.steps().any(|step| match step {
            Event::Edit { edits, .. } => edits.is_empty(),
            step => matches!(step, Event::Tool | Event::Write { content: None, .. }),
        })
    }

    /// The files that have new content afterwards.
    pub(crate) fn written(&self) -> Vec<&Path> {
        let written = self.steps().filter_map(|step| match step {
            Event::Write { path, .. } | Event::Edit { path, .. } | Event::Move { to: path, .. } => Some(path.as_path()),
            _ => None,
        });
        written.unique().collect()
    }
}
