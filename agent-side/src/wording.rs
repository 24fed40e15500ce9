//! Verdicts and hooks' feedback in words, with control characters spelt out.

use hookgate_protocol::text::{lines, one_line, shorten};
use hookgate_protocol::{Feedback, Verdict};

/// Tells a verdict from a refusal that some failure caused.
pub(crate) const RULE_MARK: &str = "hookgate rule";
/// An agent's context window is not the place for more.
const MOST_REASON: usize = 2000;
const MOST_NOTES: usize = 10;

/// For the command line: the reason, the rule and every note.
pub(crate) fn summarise(verdict: &Verdict) -> String {
    let mut text =
        format!("{}\n  rule: {} ({})", one_line(&verdict.reason), one_line(&verdict.rule), one_line(&verdict.source));
    text.extend(verdict.notes.iter().map(|note| format!("\n  note: {}", one_line(note))));
    text
}

/// For an agent, and so of bounded length: the reason first, then its rule and the notes.
pub(crate) fn explain(verdict: &Verdict) -> String {
    let line = |text| one_line(&shorten(text, MOST_REASON));
    let mut text =
        format!("{} ({RULE_MARK} {}, {})", line(&verdict.reason), line(&verdict.rule), line(&verdict.source));
    text.extend(verdict.notes.iter().take(MOST_NOTES).map(|note| format!("\nNote: {}", line(note))));
    text
}

pub(crate) fn feedback_line(feedback: &Feedback) -> String {
    format!("Hook {} ({}): {}", one_line(&feedback.hook), one_line(&feedback.tone), lines(&feedback.feedback))
}
