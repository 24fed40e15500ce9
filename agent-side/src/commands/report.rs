//! What came of an operation, as text or as one JSON object, and its exit status.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hookgate_config::Decision;
use hookgate_protocol::text::{count, lines, one_line, shell_quote, show_path};
use hookgate_protocol::{Bytes, CONTENT_LIMIT, Effect, Failure, Judgement, Kind, Outcome, Verdict};
use serde::Serialize;
use serde_json::Value;

use crate::output::{error_object, print_json, print_line, print_with, remark};
use crate::undo_text::{account_of_undo, is_unfinished};
use crate::wording::summarise;
use crate::{output, status, terminal};

/// All that is known about one operation, filled in as it goes on.
#[derive(Default)]
pub(super) struct Report {
    pub(super) operation: &'static str,
    is_command: bool,
    /// The working directory, if that is on another host.
    pub(super) remote_cwd: Option<String>,
    pub(super) judgement: Option<Judgement>,
    pub(super) approved: bool,
    pub(super) failure: Option<Failure>,
    /// A command's output, when it is kept for JSON.
    pub(super) stdout: Vec<u8>,
    pub(super) stderr: Vec<u8>,
}

/// A report as `--json` prints it.
#[derive(Serialize)]
struct JsonReport<'a> {
    #[serde(flatten)]
    verdict: Option<&'a Verdict>,
    #[serde(flatten)]
    outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
}

fn shown(path: &Bytes) -> String {
    show_path(Path::new(OsStr::from_bytes(&path.0)))
}

impl Report {
    pub(super) fn new(is_command: bool) -> Self {
        Self { is_command, ..Self::default() }
    }

    pub(super) fn print(mut self, as_json: bool) -> u8 {
        let (status, is_command) = (self.status(), self.is_command);
        let mut outcome = self.judgement.as_mut().and_then(|judgement| judgement.outcome.take());
        let mut warnings = self.judgement.as_mut().map(|it| std::mem::take(&mut it.warnings)).unwrap_or_default();
        warnings.extend(outcome.iter_mut().flat_map(|outcome| std::mem::take(&mut outcome.warnings)));
        if as_json {
            self.print_object(outcome, warnings)
        } else {
            self.print_text(outcome.as_ref());
            warnings.iter().for_each(|warning| remark(warning));
        }
        // Any other status could be taken for the command's own.
        if is_command && output::is_lost() { status::LINK_LOST } else { status }
    }

    fn status(&self) -> u8 {
        let outcome = self.judgement.as_ref().and_then(|judgement| judgement.outcome.as_ref());
        match (&self.failure, outcome, self.is_command) {
            (Some(failure), _, true) => status::of_failed_command(failure),
            (Some(failure), _, false) => status::of_failure(failure),
            (None, Some(outcome), true) => {
                outcome.status.and_then(|code| code.try_into().ok()).unwrap_or(status::LINK_LOST)
            }
            (None, Some(outcome), false) if is_unfinished(outcome) => status::FAILED,
            (None, Some(_), false) => status::OK,
            (None, None, true) => status::NOT_RUN,
            (None, None, false) => {
                self.judgement.as_ref().map_or(status::FAILED, |it| status::of_decision(it.verdict.decision))
            }
        }
    }

    fn print_object(self, outcome: Option<Outcome>, warnings: Vec<String>) {
        let effect = self.failure.as_ref().map_or(Effect::NotApplied, |failure| failure.effect);
        let mut outcome = Outcome { warnings, ..outcome.unwrap_or(Outcome { effect, ..Outcome::default() }) };
        outcome.job = outcome.job.or_else(|| self.failure.as_ref()?.job.clone());
        if self.is_command && outcome.effect != Effect::NotApplied {
            outcome.truncated = Some(self.stdout.len().max(self.stderr.len()) as u64 > CONTENT_LIMIT);
            [outcome.stdout, outcome.stderr] = [self.stdout, self.stderr].map(|mut kept| {
                kept.truncate(CONTENT_LIMIT as usize);
                Some(kept.into())
            });
        }
        let verdict = self.judgement.as_ref().map(|judgement| &judgement.verdict);
        print_json(&JsonReport { verdict, outcome, error: self.failure.as_ref().map(error_object) });
    }

    fn print_text(&self, outcome: Option<&Outcome>) {
        match (&self.failure, &self.judgement, outcome) {
            (Some(failure), ..) => remark(&failure.message),
            (None, Some(judgement), Some(outcome)) => {
                // A question has shown the notes already.
                if !self.approved {
                    judgement.verdict.notes.iter().for_each(|note| remark(&format!("note: {note}")));
                }
                self.print_outcome(&judgement.verdict, outcome);
            }
            (None, Some(judgement), None) if judgement.verdict.decision == Decision::Deny => {
                remark(&format!("denied: {}", summarise(&judgement.verdict)));
            }
            (None, Some(_), None) if terminal::is_present() => remark("not approved; nothing was done"),
            (None, Some(judgement), None) => {
                remark(&format!(
                    "needs approval: {}\nA person must run this at a terminal.",
                    summarise(&judgement.verdict)
                ));
            }
            (None, None, _) => {}
        }
    }

    fn print_outcome(&self, verdict: &Verdict, outcome: &Outcome) {
        print_with(|out| print_results(outcome, out));
        let mut paths = verdict.resources.iter().map(|resource| one_line(&resource.path));
        let (first, last) = (paths.next().unwrap_or_default(), paths.next_back().unwrap_or_default());
        match self.operation {
            "write" => print_line(&format!("wrote {} to {first}", count(outcome.size.unwrap_or(0) as usize, "byte"))),
            "edit" => {
                print_line(&format!("made {} in {first}", count(outcome.replacements.unwrap_or(0), "replacement")));
                outcome
                    .diff
                    .iter()
                    .filter(|_| output::stdout().is_ok_and(|stdout| stdout.is_terminal()))
                    .for_each(|diff| print_line(&lines(diff)));
            }
            "job" => print_line(&one_line(outcome.job.as_deref().unwrap_or_default())),
            "job-stop" => {
                print_line(&format!("the job {} has ended", one_line(outcome.job.as_deref().unwrap_or_default())))
            }
            "delete" => print_line(&format!("deleted {first}")),
            "move" => print_line(&format!("moved {first} to {last}")),
            "copy" => print_line(&format!("copied {first} to {last}")),
            "list" | "grep" | "find" if outcome.truncated == Some(true) => {
                remark("the results were cut short; narrow the search, or see more with --offset and --limit");
            }
            _ => {}
        }
        if let Some(skipped @ 1..) = outcome.skipped {
            remark(&format!("left out {} that may not or cannot be read", count(skipped, "file")));
        }
        if outcome.ignored {
            remark("ignored files were not searched; --include-ignored searches them too");
        }
        if outcome.timed_out == Some(true) {
            remark("the command timed out, and its process group was ended");
        }
        outcome.feedback.iter().for_each(|item| remark(&format!("hook {}: {}", item.hook, item.feedback)));
        if let Some([id]) =
            outcome.undo.as_ref().filter(|undone| !undone.left.is_empty()).map(|undone| &undone.changes[..])
        {
            remark(&format!(
                "to have the old versions beside the new, repeat this as `undo {} --to DIR`",
                one_line(id)
            ));
        }
        // A program that reads the output has the id from `--json`.
        if let Some(id) = outcome.change.as_ref().filter(|_| output::stderr().is_ok_and(|stderr| stderr.is_terminal()))
        {
            let place = self.remote_cwd.as_deref().map(|cwd| format!(" -C {}", shell_quote(cwd))).unwrap_or_default();
            remark(&format!("`hookgate{place} undo {}` takes this back", one_line(id)));
        }
    }
}

fn print_results(outcome: &Outcome, out: &mut dyn Write) -> io::Result<()> {
    for entry in outcome.entries.iter().flatten() {
        writeln!(out, "{}{}", shown(&entry.path), if entry.kind == Kind::Directory { "/" } else { "" })?;
    }
    for found in outcome.matches.iter().flatten() {
        let mark = if found.context { '-' } else { ':' };
        writeln!(out, "{}{mark}{}{mark}{}", shown(&found.path), found.line, lines(&found.text))?;
    }
    account_of_undo(outcome).iter().try_for_each(|line| writeln!(out, "{line}"))
}
