//! The controlling terminal, and its settings from before the prompt that is open.

use std::fs::File;
use std::sync::Mutex;

use hookgate_protocol::lock;
use rustix::termios::{self, OptionalActions, Termios};

static SAVED: Mutex<Option<Termios>> = Mutex::new(None);

pub(super) fn open() -> Option<File> {
    File::options().read(true).write(true).open("/dev/tty").ok()
}

/// Returns the terminal's settings, and keeps them for [`restore`].
pub(super) fn save(terminal: &File) -> Option<Termios> {
    let settings = termios::tcgetattr(terminal).ok()?;
    *lock(&SAVED) = Some(settings.clone());
    Some(settings)
}

/// Puts the terminal back as it was, and tells whether a prompt was open.
pub(super) fn restore() -> bool {
    let Some(settings) = lock(&SAVED).take() else { return false };
    let Some(terminal) = open() else { return false };
    let _ = termios::tcsetattr(terminal, OptionalActions::Now, &settings);
    true
}
