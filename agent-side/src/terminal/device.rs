//! The controlling terminal, and its settings from before the prompt that is open.

use std::fs::File;
use std::sync::Mutex;

use hookgate_protocol::lock;
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, Termios};

/// The terminal's settings around the prompt that is open.
struct Settings {
    before: Termios,
    during: Termios,
}

static PROMPT: Mutex<Option<Settings>> = Mutex::new(None);

pub(super) fn open() -> Option<File> {
    File::options().read(true).write(true).open("/dev/tty").ok()
}

/// Stops showing what is typed, until [`restore`].
pub(super) fn hide_typing(terminal: &File) -> Option<()> {
    prepare(terminal, |modes| modes.difference(LocalModes::ECHO).union(LocalModes::ECHONL))
}

/// Marks a prompt as open, until [`restore`].
pub(super) fn show_typing(terminal: &File) -> Option<()> {
    prepare(terminal, |modes| modes)
}

fn prepare(terminal: &File, change: impl FnOnce(LocalModes) -> LocalModes) -> Option<()> {
    let mut prompt = lock(&PROMPT);
    let before = termios::tcgetattr(terminal).ok()?;
    let mut during = before.clone();
    during.local_modes = change(during.local_modes);
    termios::tcsetattr(terminal, OptionalActions::Now, &during).ok()?;
    *prompt = Some(Settings { before, during });
    Some(())
}

/// A shell turns echo on while its job is suspended, and leaves it so.
pub(super) fn resume() {
    if let Some(settings) = lock(&PROMPT).as_ref() {
        apply(&settings.during);
    }
}

/// Puts the terminal back as it was.
pub(super) fn restore() {
    if let Some(settings) = lock(&PROMPT).take() {
        apply(&settings.before);
    }
}

/// The same for a prompt that got no answer. Tells whether one was open.
pub(super) fn abandon() -> bool {
    let is_open = lock(&PROMPT).is_some();
    if is_open && let Some(terminal) = open() {
        // The shell would show half a password as the start of its next command.
        let _ = termios::tcflush(terminal, QueueSelector::IFlush);
    }
    restore();
    is_open
}

fn apply(settings: &Termios) {
    // This fails only for a terminal that has gone.
    let _ = open().map(|terminal| termios::tcsetattr(terminal, OptionalActions::Now, settings));
}
