//! A caller that is waiting for its connection: its surroundings, and the way to a person.

use std::cell::{Cell, OnceCell};
use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tokio::process::Command;
use tokio::sync::Mutex;

use super::{Attach, Frames, Prompt, Sink, Step, askpass, encode};

pub(crate) struct Caller {
    pub(crate) attach: Attach,
    socket: Mutex<(Frames, Sink)>,
    /// When a person last answered.
    answered: Cell<Option<Instant>>,
    /// Where an `ssh` that we start sends its prompts.
    pub(super) askpass_socket: OnceCell<PathBuf>,
}

impl Caller {
    pub(super) fn new(attach: Attach, frames: Frames, sink: Sink) -> Self {
        Self { attach, socket: Mutex::new((frames, sink)), answered: Cell::new(None), askpass_socket: OnceCell::new() }
    }

    pub(super) fn into_socket(self) -> (Frames, Sink) {
        self.socket.into_inner()
    }

    /// A caller that has left is not missed: the connection is still made, for the next one.
    pub(super) async fn tell(&self, step: &Step) {
        self.socket.lock().await.1.send(encode(step)).await;
    }

    pub(crate) async fn trace(&self, text: String) {
        self.tell(&Step::Trace(text)).await;
    }

    pub(crate) async fn warn(&self, text: String) {
        self.tell(&Step::Warning(text)).await;
    }

    pub(crate) async fn ask(&self, text: String, echo: bool) -> Option<String> {
        if !self.attach.interactive {
            return None;
        }
        let (frames, sink) = &mut *self.socket.lock().await;
        sink.send(encode(&Step::Prompt(Prompt { text, echo }))).await;
        let answer = frames.line().await;
        self.answered.set(Some(Instant::now()));
        serde_json::from_slice(&answer?).ok()?
    }

    /// A timeout that does not count the time a person takes to answer.
    pub(crate) async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        loop {
            match tokio::time::timeout(limit, &mut work).await {
                Ok(result) => return Some(result),
                Err(_) if self.socket.try_lock().is_err() => {}
                Err(_) if self.answered.get().is_some_and(|answered| answered.elapsed() < limit) => {}
                Err(_) => return None,
            }
        }
    }

    /// A program that starts as it would for the caller, and ends with its owner.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.attach.env).kill_on_drop(true).stdin(std::process::Stdio::null());
        if let Some(cwd) = self.attach.cwd.as_ref().filter(|cwd| cwd.is_dir()) {
            command.current_dir(cwd);
        }
        if let Some(socket) = self.askpass_socket.get() {
            askpass::point_at(&mut command, socket);
        }
        command
    }
}
