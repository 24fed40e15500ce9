//! A caller that is waiting for its connection: its surroundings, and the way to a person.

use std::cell::{Cell, OnceCell};
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use hookgate_protocol::wire::json_line;
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::channel::Channel;
use crate::keeper_messages::{Attach, PULSE, PULSE_INTERVAL, Prompt, Update};
use crate::place::HostName;

/// Tells a `hookgate` that `ssh` starts as its SSH_ASKPASS program where to send the prompt.
pub(crate) const ASKPASS_SOCKET_VARIABLE: &str = "HOOKGATE_ASKPASS_SOCKET";

/// The keeper's view of the process that asked it for a connection.
pub(crate) struct Caller {
    pub(crate) attach: Attach,
    /// Locked for as long as a prompt is open.
    channel: Mutex<Channel>,
    last_answer: Cell<Option<Instant>>,
    askpass_socket: OnceCell<PathBuf>,
}

impl Caller {
    pub(crate) fn new(attach: Attach, channel: Channel) -> Self {
        Self { attach, channel: Mutex::new(channel), last_answer: Cell::new(None), askpass_socket: OnceCell::new() }
    }

    pub(crate) fn into_channel(self) -> Channel {
        self.channel.into_inner()
    }

    /// The host that the caller asked for, as opposed to a jump host on the way.
    pub(crate) fn host(&self) -> &HostName {
        &self.attach.destination.name
    }

    /// A caller that has left is not missed: the connection is still made, for the next one.
    pub(crate) async fn tell(&self, update: &Update) {
        self.channel.lock().await.writer.send(json_line(update)).await;
    }

    /// Shows the caller that the keeper is alive, for as long as `work` takes.
    pub(crate) async fn pulse_during<T>(&self, work: impl Future<Output = T>) -> T {
        let pulse = async {
            loop {
                // A caller with a prompt open is not listening.
                if let Ok(mut channel) = self.channel.try_lock() {
                    channel.writer.send(PULSE).await;
                }
                tokio::time::sleep(PULSE_INTERVAL).await;
            }
        };
        tokio::select! {
            biased;
            result = work => result,
            never = pulse => never,
        }
    }

    pub(crate) async fn trace(&self, text: String) {
        self.tell(&Update::Trace(text)).await;
    }

    pub(crate) async fn warn(&self, text: String) {
        self.tell(&Update::Warning(text)).await;
    }

    /// `None` when nobody can be asked, or nobody answers.
    pub(crate) async fn ask(&self, text: String, echo: bool) -> Option<String> {
        if !self.attach.interactive {
            return None;
        }
        let mut channel = self.channel.lock().await;
        channel.writer.send(json_line(&Update::Prompt(Prompt { text, echo }))).await;
        let answer = channel.reader.line().await;
        self.last_answer.set(Some(Instant::now()));
        serde_json::from_slice(&answer?).ok()?
    }

    /// A timeout that does not count the time a person takes to answer.
    pub(crate) async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        loop {
            if let Ok(result) = tokio::time::timeout(limit, &mut work).await {
                return Some(result);
            }
            let is_asking = self.channel.try_lock().is_err();
            let has_just_answered = self.last_answer.get().is_some_and(|answered| answered.elapsed() < limit);
            if !is_asking && !has_just_answered {
                return None;
            }
        }
    }

    /// Any `ssh` that [`Self::command`] starts from here on sends its prompts to `socket`.
    pub(crate) fn set_askpass_socket(&self, socket: PathBuf) {
        self.askpass_socket.get_or_init(|| socket);
    }

    /// A program that starts as it would for the caller, and ends with its owner.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.attach.env).kill_on_drop(true).stdin(Stdio::null());
        if let Some(cwd) = self.attach.cwd.as_ref().filter(|cwd| cwd.is_dir()) {
            command.current_dir(cwd);
        }
        if let Some(socket) = self.askpass_socket.get()
            && let Ok(hookgate) = std::env::current_exe()
        {
            command.env("SSH_ASKPASS", hookgate).env("SSH_ASKPASS_REQUIRE", "force");
            command.env(ASKPASS_SOCKET_VARIABLE, socket);
        }
        command
    }
}
