//! Verdicts and hooks' feedback in words, with control characters spelt out.

use hookgate_protocol::text::{count, lines, one_line, shorten};
use hookgate_protocol::{ALSO, Feedback, Verdict};

/// Tells a verdict from a refusal that some failure caused.
pub(crate) const RULE_MARK: &str = "hookgate rule";
/// An agent's context window is not the place for more.
const MOST_REASON: usize = 2000;
const MOST_REMARKS: usize = 10;

/// For the command line: the reason, the rule and every note.
pub(crate) fn summarise(verdict: &Verdict) -> String {
    let mut text =
        format!("{}\n  rule: {} ({})", one_line(&verdict.reason), one_line(&verdict.rule), one_line(&verdict.source));
    text.extend(verdict.notes.iter().map(|note| format!("\n  note: {}", one_line(note))));
    text
}

/// For an agent and its own dialog, and so kept short. One yes answers every objection, so none is left out.
pub(crate) fn explain(verdict: &Verdict) -> String {
    let (objections, remarks): (Vec<_>, Vec<_>) = verdict.notes.iter().partition(|note| is_objection(note));
    let shown = objections.iter().chain(remarks.iter().take(MOST_REMARKS));
    let mut notes: Vec<String> = shown.map(|note| abridge(note)).collect();
    if let Some(more @ 1..) = remarks.len().checked_sub(MOST_REMARKS) {
        notes.push(format!("and {}", count(more, "more note")));
    }
    let [reason, rule, source] = [&verdict.reason, &verdict.rule, &verdict.source].map(|text| abridge(text));
    explanation(&reason, &rule, &source, &notes)
}

/// The same form for a person, with nothing cut.
pub(crate) fn explain_in_full(verdict: &Verdict) -> String {
    explanation(&verdict.reason, &verdict.rule, &verdict.source, &verdict.notes)
}

/// Whether a note is a further reason to ask, and so part of what a yes covers.
pub(crate) fn is_objection(note: &str) -> bool {
    note.starts_with(ALSO)
}

fn explanation(reason: &str, rule: &str, source: &str, notes: &[String]) -> String {
    let mut text = format!("{} ({RULE_MARK} {}, {})", one_line(reason), one_line(rule), one_line(source));
    text.extend(notes.iter().map(|note| format!("\nNote: {}", one_line(note))));
    text
}

/// Cuts the middle, since what is wrong with a long path, and how often, is said after it.
fn abridge(text: &str) -> String {
    let length = text.chars().count();
    if length <= MOST_REASON {
        return text.into();
    }
    let end: String = text.chars().skip(length - MOST_REASON / 2).collect();
    format!("{}{end}", shorten(text, MOST_REASON / 2))
}

pub(crate) fn feedback_line(feedback: &Feedback) -> String {
    format!("Hook {} ({}): {}", one_line(&feedback.hook), one_line(&feedback.tone), lines(&feedback.feedback))
}
