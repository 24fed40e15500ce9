//! Questions for a person, on the controlling terminal. Without one the answer is no.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::sync::Mutex;

use hookgate_gateway::Prompt;
use hookgate_protocol::text::{lines, one_line};
use hookgate_protocol::{Judgement, Verdict, lock};
use rustix::termios::{self, LocalModes, OptionalActions, Termios};

const SHORT_DIFF: usize = 16;

/// Several hosts may have a question at once.
static TURN: Mutex<()> = Mutex::new(());
/// The terminal's settings from before the question that is open now.
static OPEN: Mutex<Option<Termios>> = Mutex::new(None);

fn terminal() -> Option<File> {
    File::options().read(true).write(true).open("/dev/tty").ok()
}

pub(crate) fn has_terminal() -> bool {
    terminal().is_some()
}

/// Puts the terminal back as it was, and tells whether a question was open.
pub(crate) fn close() -> bool {
    let settings = lock(&OPEN).take();
    let restore = |settings| terminal().map(|terminal| termios::tcsetattr(terminal, OptionalActions::Now, settings));
    settings.as_ref().and_then(restore).is_some()
}

pub(crate) fn prompt(prompt: &Prompt) -> Option<String> {
    let _turn = lock(&TURN);
    let mut terminal = terminal()?;
    let mut settings = termios::tcgetattr(&terminal).ok()?;
    *lock(&OPEN) = Some(settings.clone());
    if !prompt.echo {
        crate::interrupt::listen();
        settings.local_modes = settings.local_modes.difference(LocalModes::ECHO).union(LocalModes::ECHONL);
    }
    let mut answer = String::new();
    let asked = termios::tcsetattr(&terminal, OptionalActions::Now, &settings).is_ok()
        && terminal.write_all(lines(&prompt.text).as_bytes()).is_ok()
        && BufReader::new(&terminal).read_line(&mut answer).is_ok_and(|length| length > 0);
    close();
    asked.then(|| answer.trim_end_matches(['\r', '\n']).into())
}

pub(crate) fn confirm(question: &str) -> bool {
    let answer = prompt(&Prompt { text: format!("{question} [y/N] "), echo: true });
    answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// For a person only, since the diff can show a file that the caller may not read.
pub(crate) fn describe(judgement: &Judgement) -> String {
    let summary = summarise(&judgement.verdict);
    match judgement.diff.as_ref().map(|diff| lines(diff.trim_end())) {
        // The reason would have scrolled away.
        Some(diff) if diff.lines().count() > SHORT_DIFF => format!("{summary}\n\n{diff}\n\n{summary}"),
        Some(diff) => format!("{summary}\n\n{diff}"),
        None => summary,
    }
}

/// The reason, the rule and the notes, with control characters spelt out.
pub(crate) fn summarise(verdict: &Verdict) -> String {
    let mut text =
        format!("{}\n  rule: {} ({})", one_line(&verdict.reason), one_line(&verdict.rule), one_line(&verdict.source));
    text.extend(verdict.notes.iter().map(|note| format!("\n  note: {}", one_line(note))));
    text
}
