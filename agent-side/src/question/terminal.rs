//! Putting a question on the controlling terminal.

use super::{Choice, Question};

/// Asks the person who typed an operation about it.
pub(crate) fn ask(question: &Question, operation: &str) -> Choice {
    choose(&format!("hookgate: {}\nAllow this {operation}?", question.brief_text()))
}

/// Without a terminal the choice is no.
pub(super) fn choose(text: &str) -> Choice {
    if crate::terminal::confirm(text) { Choice::Once } else { Choice::No }
}
