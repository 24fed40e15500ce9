//! What a person is shown of a question, with control characters spelt out.

use std::borrow::Cow;

use hookgate_gateway::Place;
use hookgate_protocol::text::{count, lines, one_line, shorten};
use hookgate_protocol::{Bytes, Event, JobInput, Undo};

use super::{Question, remembering};
use crate::places::show_place;
use crate::wording::{explain_in_full, summarise};

/// After more lines of detail the reason would have scrolled away, so it is repeated.
const SHORT_DIFF: usize = 16;
/// How much of a file's text a dialog shows, in lines and in characters to a line.
const EXCERPT_LINES: usize = 24;
const EXCERPT_WIDTH: usize = 400;
/// How much of a file's text an MCP form shows, in characters.
const FORM_FILE_TEXT: usize = 8000;

impl Question<'_> {
    pub(crate) fn under_headline(&self, text: &str) -> String {
        format!("{}\n{text}", self.headline())
    }

    /// For a person who typed the operation themselves: the verdict, the diff and the command.
    pub(super) fn brief_text(&self) -> String {
        let verdict = summarise(&self.judgement.verdict);
        let diff = lines(self.judgement.diff.as_deref().unwrap_or_default().trim_end());
        let mut text = self.under_headline(&with_detail(verdict, &diff));
        for event in self.events {
            let (label, typed) = match event {
                Event::Exec(exec) => ("command", exec.command.as_str().into()),
                Event::JobInput(JobInput { input, .. }) => ("input", input.text()),
                _ => continue,
            };
            text += &format!("\n  {label}: {}", lines(typed.trim_end()).replace('\n', "\n    "));
        }
        text
    }

    /// For a person who has not seen the call: the verdict, then what the call would do. Only a file's text is cut.
    /// No agent may get this, since the diff can show a file that it may not read.
    pub(crate) fn form_text(&self) -> String {
        let (verdict, detail) = (explain_in_full(&self.judgement.verdict), self.detail(self.judgement.diff.as_deref()));
        let is_file_text = self.events.iter().all(|event| matches!(event, Event::Write { .. } | Event::Edit { .. }));
        let text = match shorten(&detail, FORM_FILE_TEXT) {
            Cow::Owned(start) if is_file_text => {
                format!("{verdict}{start}\n[cut here; dismiss this to see all of it with `hookgate approve`]")
            }
            _ => verdict + &detail,
        };
        let rules = remembering::rules_text(&self.offer).map(|rules| format!("\n\n{rules}"));
        self.under_headline(&text) + &rules.unwrap_or_default()
    }

    /// For a dialog that may not scroll: the verdict with every note, then the call, with files' text cut short.
    /// As with the form's text, no agent may get this.
    pub(super) fn dialog_text(&self) -> String {
        let mut paragraphs: Vec<String> = self.events.iter().flat_map(|event| self.outline(event)).collect();
        paragraphs.extend(self.judgement.diff.iter().map(|diff| excerpt(&lines(diff.trim_end()))));
        self.under_headline(&with_detail(summarise(&self.judgement.verdict), &paragraphs.join("\n\n")))
    }

    /// The verdict and all that the agent sent, with no diff against the disk. An agent can read what is stored.
    pub(super) fn storable_text(&self) -> String {
        self.under_headline(&explain_in_full(&self.judgement.verdict)) + &self.detail(self.patch)
    }

    pub(super) fn shown_cwd(&self) -> String {
        self.context.cwd.as_ref().map(show_place).unwrap_or_default()
    }

    /// What follows the verdict, each paragraph after an empty line.
    fn detail(&self, diff: Option<&str>) -> String {
        let mut paragraphs = vec![String::new()];
        // A diff shows the new content already.
        let with_content = diff.is_none();
        paragraphs.extend(self.events.iter().flat_map(|event| self.describe(event, with_content)));
        paragraphs.extend(self.describe_tool());
        if let Some(diff) = diff.filter(|diff| !diff.is_empty()) {
            paragraphs.push(lines(diff.trim_end()));
        }
        paragraphs.join("\n\n")
    }

    fn describe_tool(&self) -> Option<String> {
        let tool = self.context.tool.as_ref().filter(|tool| !tool.args.is_null())?;
        Some(format!("{} {}", one_line(&tool.name), one_line(&tool.args.to_string())))
    }

    /// One event for a dialog. Only a file's text is cut, since the end of a command matters as much as its start.
    fn outline(&self, event: &Event<Place>) -> Vec<String> {
        let with_content = self.judgement.diff.is_none();
        match event {
            Event::Batch { events } => events.iter().flat_map(|event| self.outline(event)).collect(),
            Event::Write { .. } | Event::Edit { .. } => vec![excerpt(&self.describe(event, with_content).join("\n"))],
            // Any other event says what its tool's arguments do.
            Event::Tool => self.describe_tool().into_iter().collect(),
            _ => self.describe(event, with_content),
        }
    }

    /// One event, in paragraphs.
    fn describe(&self, event: &Event<Place>, with_content: bool) -> Vec<String> {
        match event {
            Event::Batch { events } => events.iter().flat_map(|event| self.describe(event, with_content)).collect(),
            Event::Exec(exec) => {
                let mut paragraphs = vec![quote(&format!("run in {}:", self.shown_cwd()), &exec.command)];
                for (name, value) in &exec.env {
                    paragraphs.push(quote("with the variable:", &format!("{name}={value}")));
                }
                let input = exec.input.as_ref().map(Bytes::text).or(exec.stdin.as_deref().map(Cow::from));
                paragraphs
                    .extend(input.filter(|input| !input.is_empty()).map(|input| quote("with the input:", &input)));
                paragraphs
            }
            Event::JobInput(JobInput { job, input, .. }) => {
                vec![quote(&format!("give the job {} the input:", one_line(job)), &input.text())]
            }
            Event::Write { path, content: Some(content) } if with_content => {
                vec![quote(&format!("write {}:", show_place(path)), &content.text())]
            }
            Event::Edit { path, edits } if with_content && !edits.is_empty() => {
                let mut paragraphs = Vec::new();
                for edit in edits {
                    let every = if edit.all { " every" } else { "" };
                    paragraphs.push(quote(&format!("in {}, replace{every}:", show_place(path)), &edit.old.text()));
                    paragraphs.push(quote("with:", &edit.new.text()));
                }
                paragraphs
            }
            Event::Grep { path, search } => vec![quote(&format!("search {} for:", show_place(path)), &search.pattern)],
            Event::Move { from, to } | Event::Copy { from, to } => {
                vec![format!("{} {} to {}", event.name(), show_place(from), show_place(to))]
            }
            Event::Read { path, .. }
            | Event::List { path, .. }
            | Event::Find { path, .. }
            | Event::Write { path, .. }
            | Event::Edit { path, .. }
            | Event::Delete { path } => vec![format!("{} {}", event.name(), show_place(path))],
            Event::Undo(Undo { which, to, .. }) => {
                let what = match (&which.id, which.session.is_some() || which.since.is_some()) {
                    (Some(id), _) => format!("the change {}", one_line(id)),
                    (None, true) => "several changes".into(),
                    (None, false) => "the newest change".into(),
                };
                vec![match to {
                    Some(to) => format!("write the versions from before {what} to {}", show_place(to)),
                    None => format!("undo {what} in {}", self.shown_cwd()),
                }]
            }
            Event::JobStop { .. } | Event::Tool | Event::After { .. } | Event::SessionStart | Event::Part(_) => {
                Vec::new()
            }
        }
    }
}

fn with_detail(verdict: String, detail: &str) -> String {
    match detail.lines().count() {
        0 => verdict,
        1..=SHORT_DIFF => format!("{verdict}\n\n{detail}"),
        _ => format!("{verdict}\n\n{detail}\n\n{verdict}"),
    }
}

/// The start of a text. The count of the rest is a lower bound, since a host cuts a long diff before it sends it.
fn excerpt(text: &str) -> String {
    let mut rest = text.lines();
    let mut shown: Vec<_> = rest.by_ref().take(EXCERPT_LINES).map(|line| shorten(line, EXCERPT_WIDTH)).collect();
    if let hidden @ 1.. = rest.count() {
        shown.push(format!("... and at least {}", count(hidden, "more line")).into());
    }
    shown.join("\n")
}

/// Indents the agent's text, so that nothing in it can pass for hookgate's own words.
fn quote(heading: &str, body: &str) -> String {
    let indented: String = lines(body).lines().flat_map(|line| ["\n    ", line]).collect();
    format!("{heading}{indented}")
}

#[cfg(test)]
mod tests {
    use hookgate_config::Decision;
    use hookgate_protocol::{ALSO, Context, Exec, Judgement, Verdict};

    use super::*;

    const EXPLAINED: &str = "why (hookgate rule a.b, built-in)";
    const SUMMARISED: &str = "why\n  rule: a.b (built-in)";

    /// The brief text, the form's and the storable one, each without its headline.
    fn texts(event: Event<Place>, diff: Option<&str>, patch: Option<&str>) -> [String; 3] {
        let verdict = Verdict::built_in(Decision::Ask, "a.b", "why".into());
        let judgement = Judgement { diff: diff.map(String::from), ..verdict.into() };
        let context = Context { cwd: Some(Place::local("/app")), ..Context::default() };
        let events = [event];
        let question = Question::new(&events, &context, &judgement).with_patch(patch);
        [question.brief_text(), question.form_text(), question.storable_text()]
            .map(|text| text.split_once('\n').unwrap().1.into())
    }

    fn write(content: &str) -> Event<Place> {
        Event::Write { path: Place::local("/app/.env"), content: Some(content.into()) }
    }

    #[test]
    fn a_command_is_indented_and_cannot_move_the_cursor() {
        let [brief, full, _] = texts(Event::Exec(Exec { command: "a\nb\u{1b}".into(), ..Exec::default() }), None, None);
        assert_eq!(brief, format!("{SUMMARISED}\n  command: a\n    b\\u{{1b}}"));
        assert_eq!(full, format!("{EXPLAINED}\n\nrun in /app:\n    a\n    b\\u{{1b}}"));
    }

    #[test]
    fn what_was_read_from_the_disk_is_shown_but_not_stored() {
        let [_, full, storable] = texts(write("new"), Some("-secret\n+new\n"), None);
        assert_eq!(full, format!("{EXPLAINED}\n\nwrite /app/.env\n\n-secret\n+new"));
        assert_eq!(storable, format!("{EXPLAINED}\n\nwrite /app/.env:\n    new"));
        let [.., patched] = texts(write("secret\nnew"), None, Some("+new"));
        assert_eq!(patched, format!("{EXPLAINED}\n\nwrite /app/.env\n\n+new"));
    }

    fn dialog(event: Event<Place>, notes: Vec<String>) -> String {
        let judgement = Verdict { notes, ..Verdict::built_in(Decision::Ask, "a.b", "why".into()) }.into();
        Question::new(&[event], &Context::default(), &judgement).dialog_text()
    }

    #[test]
    fn a_dialog_cuts_a_files_text_but_no_step_after_it() {
        let long = write(&format!("{}\n", "x".repeat(1000)).repeat(100));
        let text = dialog(Event::Batch { events: vec![long, Event::Delete { path: Place::local("/b") }] }, Vec::new());
        assert!(
            text.ends_with(&format!("x...\n... and at least 77 more lines\n\ndelete /b\n\n{SUMMARISED}")),
            "{text}"
        );
        assert!(text.len() < 10_000);
    }

    #[test]
    fn a_dialog_shows_all_of_a_command_and_every_note() {
        let command = format!("{}{} end", "step\n".repeat(100), "x".repeat(1000));
        let notes = (1..=30).map(|number| format!("also {number}")).collect();
        let text = dialog(Event::Exec(Exec { command, ..Exec::default() }), notes);
        assert_eq!(text.matches("    step").count(), 100);
        assert!(text.contains("x end") && text.contains("note: also 30"), "{text}");
    }

    #[test]
    fn no_front_drops_an_objection() {
        let objection = |number| format!("{ALSO}{} kind {number}.", "x".repeat(5000));
        let notes = (0..30).flat_map(|number| [format!("remark {number}"), objection(number)]).collect();
        let judgement: Judgement = Verdict { notes, ..Verdict::built_in(Decision::Ask, "a.b", "why".into()) }.into();
        let (events, context) = ([write(&"long\n".repeat(10_000))], Context::default());
        let question = Question::new(&events, &context, &judgement);
        let for_agent = crate::wording::explain(&judgement.verdict);
        assert!(for_agent.contains("and 20 more notes"));
        let fronts = [question.brief_text(), question.form_text(), question.dialog_text(), question.storable_text()];
        for text in fronts.iter().chain([&for_agent]) {
            assert!((0..30).all(|number| text.contains(&format!("kind {number}."))));
        }
    }

    #[test]
    fn a_form_cuts_a_files_text_but_no_command() {
        let long = format!("{} end", "x".repeat(2 * FORM_FILE_TEXT));
        assert!(texts(write(&long), None, None)[1].contains("[cut here"));
        assert!(texts(Event::Exec(Exec { command: long, ..Exec::default() }), None, None)[1].ends_with("x end"));
    }

    #[test]
    fn the_reason_is_repeated_after_a_long_diff() {
        let reasons = |length| texts(write(""), Some(&"+x\n".repeat(length)), None)[0].matches(SUMMARISED).count();
        assert_eq!([reasons(SHORT_DIFF), reasons(SHORT_DIFF + 1)], [1, 2]);
    }
}
