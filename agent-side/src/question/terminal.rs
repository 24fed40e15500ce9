//! Putting a question on the controlling terminal.

use hookgate_gateway::Prompt;
use hookgate_gateway::approvals::Offer;
use hookgate_protocol::questions::Remember;

use super::{Choice, Question, remembering};
use crate::terminal;

/// Asks the person who typed an operation about it.
pub(crate) fn ask(question: &Question, operation: &str) -> Choice {
    choose(&format!("hookgate: {}", question.brief_text()), &format!("Allow this {operation}?"), &question.offer)
}

/// A person's session is that of their terminal.
pub(crate) fn session() -> Option<String> {
    let leader = rustix::process::getsid(None).ok().filter(|_| terminal::is_present())?.as_raw_pid();
    // Its start tells the leader from a later process with the same number. The name before that may hold spaces.
    let status = std::fs::read_to_string(format!("/proc/{leader}/stat")).unwrap_or_default();
    let started = status.rsplit(')').next().and_then(|fields| fields.split_whitespace().nth(19));
    Some(format!("terminal {leader} {}", started.unwrap_or_default()))
}

/// Without a terminal the choice is no.
pub(super) fn choose(text: &str, question: &str, offer: &Offer) -> Choice {
    let offered = remembering::choices(offer);
    let describe = |choice: &Remember| match choice {
        Remember::Session => "s for this session",
        Remember::Always => "a for always",
    };
    let mut lines = vec![text.to_owned()];
    lines.extend(remembering::rules_text(offer));
    if !offered.is_empty() {
        lines
            .push(format!("Besides y, you can answer {}.", Vec::from_iter(offered.iter().map(describe)).join(", or ")));
    }
    let answer = terminal::prompt(&Prompt { text: format!("{}\n{question} [y/N] ", lines.join("\n")), echo: true });
    let wanted = match answer.unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => return Choice::Once,
        "s" | "session" | "for this session" => Remember::Session,
        "a" | "always" => Remember::Always,
        _ => return Choice::No,
    };
    if offered.contains(&wanted) { Choice::Remembered(wanted) } else { Choice::No }
}
