//! A progress bar on the terminal, hidden until a transfer has proved to be a long one.

use std::io::{self, IsTerminal, Read};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const HIDDEN_FOR: Duration = Duration::from_millis(500);

/// The bar for one operation. Its clones move the same bar.
#[derive(Clone)]
pub(super) struct Progress(ProgressBar);

impl Progress {
    pub(super) fn new() -> Self {
        Self(ProgressBar::hidden())
    }

    pub(super) fn show(&self, done: u64, total: Option<u64>) {
        let bar = &self.0;
        if bar.position() == 0 {
            bar.reset_elapsed();
        }
        bar.set_position(done);
        if bar.is_hidden() && bar.elapsed() > HIDDEN_FOR && io::stderr().is_terminal() {
            let template = match total.inspect(|&total| bar.set_length(total)) {
                Some(_) => "{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}",
                None => "{bytes} {bytes_per_sec}",
            };
            bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    /// For a stream whose length is not known.
    pub(super) fn advance(&self, bytes: usize) {
        self.show(self.0.position() + bytes as u64, None);
    }

    pub(super) fn finish(&self) {
        self.0.finish_and_clear();
    }
}

/// Advances the bar as it is read.
pub(super) struct Counted<R>(pub(super) R, pub(super) Progress);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1.advance(length))
    }
}
