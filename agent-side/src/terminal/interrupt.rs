//! Turns Ctrl-C and its kin into a cancellation, so that a command is ended and a half-made file is cleared away.

use std::sync::{Once, OnceLock};
use std::time::Duration;

use hookgate_protocol::Cancel;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::device;

const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(3);
static RECEIVED: OnceLock<i32> = OnceLock::new();
static CANCEL: OnceLock<Cancel> = OnceLock::new();

/// A cancellation that a signal sets off.
pub(crate) fn watch() -> Cancel {
    listen();
    CANCEL.get_or_init(Cancel::default).clone()
}

/// After this call, a signal first puts the terminal back as it was.
pub(crate) fn listen() {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| {
        let signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCONT]);
        let _ = std::thread::Builder::new().spawn(move || {
            let Some(signal) = signals.ok().and_then(await_ending) else { return };
            RECEIVED.get_or_init(|| signal);
            let work = CANCEL.get().inspect(|cancel| cancel.cancel());
            let was_prompting = device::abandon();
            if work.is_some() && !was_prompting {
                std::thread::sleep(TIME_TO_CLEAN_UP);
            }
            pass_on();
        });
    });
}

/// The first signal that ends the process.
fn await_ending(mut signals: Signals) -> Option<i32> {
    for signal in signals.forever() {
        if signal != SIGCONT {
            return Some(signal);
        }
        device::resume();
    }
    None
}

/// Dies of the signal that was received, if any, so that a calling shell stops its loop too.
pub(crate) fn pass_on() {
    if let Some(&signal) = RECEIVED.get() {
        // A prompt may have opened since the signal came.
        device::abandon();
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
}
