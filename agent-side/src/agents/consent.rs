//! Putting a verdict into words, and holding a call for `hookgate approve` where the agent cannot ask.

use std::fmt::Write;
use std::path::PathBuf;

use hookgate_config::Dirs;
use hookgate_gateway::Place;
use hookgate_gateway::approvals::{Approvals, Binding, Question};
use hookgate_protocol::text::{lines, one_line, shorten, show_path};
use hookgate_protocol::{Context, Event, Failure, Feedback, Judgement, Verdict, decode_path};

/// Tells a verdict from a refusal that some failure caused.
pub(super) const RULE_MARK: &str = "hookgate rule";
/// An agent's context window is not the place for more.
const MOST_REASON: usize = 2000;
const MOST_NOTES: usize = 10;
/// In characters. No command is longer.
const MOST_DETAIL: usize = 2 << 20;

/// As verdicts spell a place: a URI on another host, and a plain path here.
pub(super) fn show_place(place: &Place) -> String {
    local_path(place).map_or_else(|| one_line(&place.to_string()), |path| show_path(&path))
}

pub(super) fn local_path(place: &Place) -> Option<PathBuf> {
    place.to_string().strip_prefix("file://").map(decode_path)
}

/// The reason first, then its rule and the notes.
pub(super) fn explain(verdict: &Verdict) -> String {
    let line = |text| one_line(&shorten(text, MOST_REASON));
    let mut text =
        format!("{} ({RULE_MARK} {}, {})", line(&verdict.reason), line(&verdict.rule), line(&verdict.source));
    for note in verdict.notes.iter().take(MOST_NOTES) {
        let _ = write!(text, "\nNote: {}", line(note));
    }
    text
}

pub(super) fn feedback_line(feedback: &Feedback) -> String {
    format!("Hook {} ({}): {}", one_line(&feedback.hook), one_line(&feedback.tone), lines(&feedback.feedback))
}

/// A call whose verdict is ask.
pub(super) struct Asking<'a> {
    pub(super) events: &'a [Event<Place>],
    pub(super) context: &'a Context<Place>,
    pub(super) judgement: &'a Judgement,
    /// The patch that the events were worked out from. They then hold the files' own text, which is not shown.
    pub(super) patch: Option<&'a str>,
}

impl Asking<'_> {
    /// The session is left out, since a headless agent starts a new one for each attempt.
    fn binding(&self) -> Binding {
        let Context { cwd, project, agent, tool, .. } = self.context;
        let event = serde_json::to_vec(&(self.events, cwd, project, agent, tool)).unwrap_or_default();
        let Judgement { verdict, facts, .. } = self.judgement;
        Binding::new(&event, &format!("{facts:?} {} {}", verdict.rule, verdict.reason))
    }

    fn cwd(&self) -> String {
        self.context.cwd.as_ref().map(show_place).unwrap_or_default()
    }

    /// The verdict, then all that the call would do, safe for a terminal.
    pub(super) fn for_dialog(&self) -> String {
        self.in_full(self.judgement.diff.as_deref())
    }

    fn in_full(&self, diff: Option<&str>) -> String {
        let mut text = explain(&self.judgement.verdict);
        self.events.iter().for_each(|event| self.spell_out(event, diff.is_none(), &mut text));
        if let Some(tool) = self.context.tool.as_ref().filter(|tool| !tool.args.is_null()) {
            let _ = write!(text, "\n\n{} {}", one_line(&tool.name), one_line(&tool.args.to_string()));
        }
        if let Some(diff) = diff.filter(|diff| !diff.is_empty()) {
            let _ = write!(text, "\n\n{}", lines(diff.trim_end()));
        }
        text
    }

    fn spell_out(&self, event: &Event<Place>, with_content: bool, text: &mut String) {
        let mut add = |heading: String, body: &str| {
            let _ = write!(text, "\n\n{heading}");
            // Indented, so that nothing in it can pass for hookgate's own words.
            text.extend(lines(body).lines().flat_map(|line| ["\n    ", line]));
        };
        match event {
            Event::Batch { events } => events.iter().for_each(|event| self.spell_out(event, with_content, text)),
            Event::Exec(exec) => {
                add(format!("run in {}:", self.cwd()), &exec.command);
                exec.env.iter().for_each(|(name, value)| add("with the variable:".into(), &format!("{name}={value}")));
                exec.stdin.iter().for_each(|stdin| add("with the input:".into(), stdin));
            }
            Event::Write { path, content: Some(content) } if with_content => {
                add(format!("write {}:", show_place(path)), &content.text());
            }
            Event::Edit { path, edits } if with_content && !edits.is_empty() => {
                for edit in edits {
                    add(
                        format!("in {}, replace{}:", show_place(path), if edit.all { " every" } else { "" }),
                        &edit.old.text(),
                    );
                    add("with:".into(), &edit.new.text());
                }
            }
            Event::Grep { path, search } => add(format!("search {} for:", show_place(path)), &search.pattern),
            Event::Move { from, to } | Event::Copy { from, to } => {
                add(format!("{} {} to {}", event.name(), show_place(from), show_place(to)), "");
            }
            Event::Read { path, .. }
            | Event::List { path, .. }
            | Event::Find { path, .. }
            | Event::Write { path, .. }
            | Event::Edit { path, .. }
            | Event::Delete { path } => add(format!("{} {}", event.name(), show_place(path)), ""),
            Event::Tool | Event::After { .. } | Event::SessionStart | Event::Part(_) => {}
        }
    }

    /// Uses up a person's approval of this very call, if there is one.
    pub(super) fn redeem(&self) -> bool {
        Approvals::new(&Dirs::from_env()).redeem(&self.binding())
    }

    /// Holds the call, and returns the refusal that tells the agent how it can go on.
    pub(super) fn hold(&self) -> Result<String, Failure> {
        let (binding, verdict) = (self.binding(), &self.judgement.verdict);
        let question = Question {
            agent: self.context.agent.as_deref().map(one_line).unwrap_or_default(),
            cwd: self.cwd(),
            rule: one_line(&verdict.rule),
            reason: one_line(&verdict.reason),
            // An agent can read what is held, so that has only what the agent sent, and no diff against the disk.
            detail: shorten(&self.in_full(self.patch), MOST_DETAIL).into(),
        };
        let unheld = |failure: Failure| Failure { message: format!("{}; {failure}", verdict.reason), ..failure };
        Approvals::new(&Dirs::from_env()).hold(&binding, question).map_err(unheld)?;
        Ok(format!(
            "{}\nNothing was done: this needs a person's approval. Ask the user to run hookgate approve {} in their \
             own terminal, then repeat exactly the same call.",
            explain(verdict),
            binding.id()
        ))
    }
}
