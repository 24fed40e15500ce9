//! The conversation with `start.sh` on the host.

use std::time::Duration;

use bytes::Bytes;
use hookgate_helper::GREETING;
use hookgate_protocol::text::one_line;
use hookgate_protocol::{Code, Failure, MARKER};

use crate::caller::Caller;
use crate::ssh::Session;

/// How long the host may stay silent at any one step.
pub(super) const STEP_LIMIT: Duration = Duration::from_secs(30);
/// Login scripts may print, but not for ever.
const MOST_NOISE: usize = 4 << 20;

/// A status line from the host.
pub(super) enum Reply {
    /// A helper or a gate has taken over from the shell.
    Ready,
    /// With the host's `uname`.
    Absent(String),
    /// With the path to upload to, and the programs that can unpack it there.
    Prepared {
        path: String,
        unpackers: Vec<String>,
    },
    /// The shell is ready for the helper's bytes.
    Send,
    Received,
    Failed(String),
}

impl Reply {
    fn parse(status: &str) -> Self {
        match status.split_once(' ').unwrap_or((status, "")) {
            ("ready", _) => Self::Ready,
            ("absent", uname) => Self::Absent(uname.into()),
            ("prepared", rest) => {
                let (unpackers, path) = rest.split_once(' ').unwrap_or_default();
                Self::Prepared { path: path.into(), unpackers: unpackers.split(',').map(String::from).collect() }
            }
            ("send", _) => Self::Send,
            ("received", _) => Self::Received,
            (_, cause) => Self::Failed(one_line(cause)),
        }
    }
}

/// The host's shell, whose functions are called one line at a time.
pub(super) struct Script<'a> {
    pub(super) session: Session,
    pub(super) caller: &'a Caller,
    /// Sent ahead of the first call.
    definitions: String,
    has_replied: bool,
    /// The answer to `hello` is on its way.
    pub(super) is_greeted: bool,
}

impl<'a> Script<'a> {
    pub(super) fn new(session: Session, caller: &'a Caller) -> Self {
        let lines = include_str!("start.sh").lines().map(str::trim).filter(|line| !line.starts_with('#'));
        Self {
            session,
            caller,
            definitions: lines.collect::<Vec<_>>().join(" "),
            has_replied: false,
            is_greeted: false,
        }
    }

    pub(super) fn failure(&self, problem: &str) -> Failure {
        let name = self.caller.host();
        Failure::new(Code::Helper, format!("cannot start the helper on {name}: {problem}"))
    }

    async fn broken(&mut self, problem: &str) -> Failure {
        let name = self.caller.host();
        match self.session.refusal(name).await.filter(|_| !self.has_replied) {
            Some(failure) => failure,
            None => self.failure(&self.session.printed.explain(problem)),
        }
    }

    pub(super) async fn send(&mut self, bytes: impl Into<Bytes>) -> Result<(), Failure> {
        // If the other end is gone, the next read tells why.
        match self.caller.within(STEP_LIMIT, self.session.channel.writer.send(bytes)).await {
            Some(_) => Ok(()),
            None => Err(self.broken("the host stopped reading").await),
        }
    }

    pub(super) async fn line(&mut self) -> Result<Bytes, Failure> {
        let problem = match self.caller.within(STEP_LIMIT, self.session.channel.reader.line()).await {
            Some(Some(line)) => return Ok(line),
            Some(None) if self.has_replied => "the session ended",
            Some(None) => "the account must be able to run `sh`, or have `hookgate-helper gate` as its forced command",
            None => "no answer for 30 seconds; check that the account's start-up files do not wait for input",
        };
        Err(self.broken(problem).await)
    }

    pub(super) async fn call(&mut self, call: &str) -> Result<Reply, Failure> {
        let line = format!("{} {call}\n", std::mem::take(&mut self.definitions));
        self.send(line).await?;
        self.reply().await
    }

    pub(super) async fn reply(&mut self) -> Result<Reply, Failure> {
        let mut noise = 0;
        while noise < MOST_NOISE {
            let line = self.line().await?;
            let text = String::from_utf8_lossy(&line);
            let Some(reply) = text.strip_prefix(MARKER).map(|reply| reply.trim_end_matches(['\r', '\n'])) else {
                noise += line.len();
                self.session.printed.add(&line);
                continue;
            };
            self.has_replied = true;
            self.session.printed.clear();
            self.is_greeted = reply == GREETING;
            return Ok(Reply::parse(reply));
        }
        Err(self.failure("the account's start-up files print without end"))
    }
}
