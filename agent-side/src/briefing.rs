//! What a model is told when its session starts in an attached directory.

use std::time::Duration;

use hookgate_gateway::attachments::Attachment;
use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::text::{one_line, show_path};
use hookgate_protocol::{Cancel, Context, Io, Query, Route, Service, Topic};

use crate::json::text;

/// An agent waits for this before its first prompt.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// Where it is working, and with what.
pub(crate) fn whereabouts(Attachment { directory, place }: &Attachment) -> String {
    format!(
        "You are working in {}, on another host. The local directory {} only stands for it. Use hookgate's tools \
         (read, edit, grep, exec and the others) with plain paths: they work there. Your own shell, and your own file \
         tools in that directory, are refused. Only a file:/// place reaches this machine. Run what takes long with \
         exec's `background`, which outlasts a lost link.",
        one_line(&place.to_string()),
        show_path(directory)
    )
}

/// The project's state and instructions in about `most` characters, or why they are not known.
pub(crate) fn project(
    gateway: &Gateway,
    context: Context<Place>,
    most: usize,
    first: Option<&str>,
    cancel: &Cancel,
) -> String {
    let query =
        Query { topic: Topic::Briefing { most, first: first.map(String::from) }, context, route: Route::default() };
    match gateway.query(query, &mut Io::quiet(cancel.within(Some(LONGEST_WAIT)))) {
        Ok(answer) => text(&answer, "text").unwrap_or_default().into(),
        Err(failure) => format!(
            "Its state is not known ({}). Read its AGENTS.md, CLAUDE.md or GEMINI.md once it answers.",
            one_line(&failure.message)
        ),
    }
}
