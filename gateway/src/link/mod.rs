//! A caller's side of a remote host. Each running call has a socket to the keeper, called a lane, to itself.

mod askpass;
mod call;
mod lane;
mod launch;

use std::path::PathBuf;
use std::sync::Mutex;

use hookgate_config::{Dirs, Host};
use hookgate_protocol::{
    Cancel, Code, Commit, Effect, Failure, Hello, Io, Judge, Judgement, Outcome, Query, Service, TargetPath, Then,
    Topic, Welcome, lock,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::keeper::{Attach, Destination, Prompt};
use crate::{HostName, Options};
use lane::Lane;
pub use launch::disconnect;

/// Puts a question to a person. `None` means that there is no answer.
pub type Prompter = fn(&Prompt) -> Option<String>;

const SPARE_LANES: usize = 16;

pub(crate) struct Remote {
    pub(crate) name: HostName,
    pub(crate) host: Host,
    dirs: Dirs,
    ssh_config: Option<PathBuf>,
    prompter: Option<Prompter>,
    spare: Mutex<Vec<Lane>>,
}

impl Remote {
    pub(crate) fn new(name: HostName, host: Host, dirs: Dirs, options: &Options) -> Self {
        let ssh_config = options.ssh_config.clone();
        Self {
            name,
            host,
            dirs,
            ssh_config,
            prompter: askpass::or_instead_of(options.prompter),
            spare: Mutex::default(),
        }
    }

    fn attach(&self) -> Attach {
        let variables = std::env::vars_os();
        let env = variables.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect();
        let is_file = |path: &PathBuf| path.as_os_str() != "none";
        let absolute = |path: PathBuf| std::path::absolute(&path).ok().filter(|_| is_file(&path)).unwrap_or(path);
        let destination = Destination {
            name: self.name.clone(),
            ssh_config: self.ssh_config.clone().map(absolute),
            agent_socket: std::env::var("SSH_AUTH_SOCK").ok(),
            transport: self.host.transport,
            helper: self.host.helper.clone(),
        };
        let cwd = std::env::current_dir().ok().filter(|cwd| cwd.to_str().is_some());
        Attach { destination, env, cwd, interactive: self.prompter.is_some() }
    }

    fn lane(&self, cancel: &Cancel) -> Result<Lane, Failure> {
        let spare = std::iter::from_fn(|| lock(&self.spare).pop()).find(Lane::is_usable);
        spare.map_or_else(|| Lane::open(&self.dirs, &self.attach(), self.prompter, cancel), Ok)
    }

    /// A call that `changes` something is never sent twice, and a lost answer leaves its effect unknown.
    pub(crate) fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: &impl Serialize,
        changes: bool,
        io: &mut Io,
    ) -> Result<T, Failure> {
        let mut may_repeat = !changes && method != "commit";
        loop {
            let mut lane = self.lane(&io.cancel)?;
            match call::run(&mut lane, method, params, io) {
                Ok(answer) => {
                    let mut spare = lock(&self.spare);
                    if spare.len() < SPARE_LANES {
                        spare.push(lane);
                    }
                    return answer;
                }
                Err(broken) if may_repeat && broken.is_untouched && broken.cause.code == Code::LinkLost => {
                    may_repeat = false;
                }
                Err(broken) => return Err(self.unanswered(broken.cause, changes)),
            }
        }
    }

    fn unanswered(&self, cause: Failure, changes: bool) -> Failure {
        let name = &self.name;
        let what = match cause.code {
            Code::LinkLost => format!("the link to {name} was lost ({cause})"),
            Code::Timeout => format!("{name} did not answer before the deadline"),
            _ => format!("{name} did not finish: {cause}"),
        };
        match cause.code {
            code if changes => {
                let message = format!("{what}; the change may or may not have been made, so look before repeating it");
                Failure::new(code, message).with_effect(Effect::Unknown)
            }
            // Silence from a host that was only asked to look is the same as not reaching it.
            Code::Timeout => Failure::new(Code::Unreachable, what),
            code => Failure::new(code, what),
        }
    }

    pub(crate) fn greet(&self, cancel: &Cancel) -> Result<Welcome, Failure> {
        self.call("hello", &Hello::default(), false, &mut Io::quiet(cancel.clone()))
    }
}

impl Service for Remote {
    type Path = TargetPath;

    fn hello(&self, _: Hello) -> Result<Welcome, Failure> {
        self.greet(&Cancel::default())
    }

    fn judge(&self, request: Judge<TargetPath>, io: &mut Io) -> Result<Judgement, Failure> {
        self.call("judge", &request, request.then == Then::Commit && !request.event.only_looks(), io)
    }

    fn commit(&self, request: Commit, io: &mut Io) -> Result<Outcome, Failure> {
        self.call("commit", &request, true, io)
    }

    fn query(&self, request: Query<TargetPath>, io: &mut Io) -> Result<Value, Failure> {
        self.call("query", &request, matches!(request.topic, Topic::Trust { .. }), io)
    }
}
