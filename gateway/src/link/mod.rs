//! A caller's side of a remote host. Each running call has a socket to the keeper to itself.

mod askpass;
mod call;
mod launch;
mod lease;
mod silence;
mod socket;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use hookgate_config::{Decision, Dirs, Host};
use hookgate_protocol::questions::{Asker, CANNOT_BE_UNDONE};
use hookgate_protocol::text::one_line;
use hookgate_protocol::{
    Cancel, Code, Commit, Effect, Event, Failure, Feature, Hello, Io, Judge, Judgement, Outcome, Query, Service,
    TargetPath, Then, Topic, Welcome, lock,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::keeper_messages::{Attach, Destination, Prompt};
use crate::place::HostName;
use call::Unanswered;
pub use launch::disconnect;
use socket::KeeperSocket;

/// Puts a question to a person. `None` means that there is no answer.
pub type Prompter = fn(&Prompt) -> Option<String>;

const MOST_SPARE_SOCKETS: usize = 16;

/// A remote host's helper, called as the local one is.
pub(crate) struct Remote {
    pub(crate) name: HostName,
    pub(crate) host: Host,
    dirs: Dirs,
    ssh_config: Option<PathBuf>,
    prompter: Option<Prompter>,
    is_agent: bool,
    /// Attached sockets between calls. Attaching costs more than a verdict does.
    spare: Mutex<Vec<KeeperSocket>>,
    /// What its helper is known to have.
    features: Mutex<Vec<String>>,
}

impl Remote {
    pub(crate) fn new(
        name: HostName,
        host: Host,
        dirs: Dirs,
        ssh_config: Option<PathBuf>,
        terminal: Option<Prompter>,
        is_agent: bool,
    ) -> Self {
        Self {
            name,
            host,
            dirs,
            ssh_config,
            prompter: askpass::choose_prompter(terminal),
            is_agent,
            spare: Mutex::default(),
            features: Mutex::default(),
        }
    }

    fn attach(&self) -> Attach {
        let variables = std::env::vars_os();
        let env = variables.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect();
        let destination = Destination {
            name: self.name.clone(),
            ssh_config: self.ssh_config.as_deref().map(absolute_config),
            agent_socket: std::env::var("SSH_AUTH_SOCK").ok(),
            transport: self.host.transport,
            helper: self.host.helper.clone(),
        };
        let cwd = std::env::current_dir().ok().filter(|cwd| cwd.to_str().is_some());
        Attach { destination, env, cwd, interactive: self.prompter.is_some(), is_agent: self.is_agent }
    }

    fn socket(&self, cancel: &Cancel) -> Result<KeeperSocket, Failure> {
        let spare = std::iter::from_fn(|| lock(&self.spare).pop()).find(KeeperSocket::is_usable);
        let open = || KeeperSocket::open(&self.dirs, &self.attach(), self.prompter, cancel);
        spare.map_or_else(|| open().inspect(|socket| lock(&self.features).clone_from(&socket.features)), Ok)
    }

    /// Whether its helper had the feature when it was last reached.
    pub(crate) fn is_known_to_have(&self, feature: Feature) -> bool {
        lock(&self.features).iter().any(|known| known == feature.name())
    }

    /// A call that `changes` something is never sent twice, and cannot start once this has returned.
    /// A lost answer leaves its effect unknown.
    pub(crate) fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: &impl Serialize,
        changes: bool,
        io: &mut Io,
    ) -> Result<T, Failure> {
        let mut may_repeat = !changes && method != "commit";
        loop {
            let mut socket = self.socket(&io.cancel)?;
            match call::run(&mut socket, method, params, changes, io) {
                Ok(answer) => {
                    let mut spare = lock(&self.spare);
                    if spare.len() < MOST_SPARE_SOCKETS {
                        spare.push(socket);
                    }
                    return answer;
                }
                Err(Unanswered { cause, is_untouched }) => {
                    // They lead to the same keeper, which may be the one that is silent.
                    lock(&self.spare).clear();
                    if !(std::mem::take(&mut may_repeat) && is_untouched && cause.code == Code::LinkLost) {
                        return Err(self.explain_silence(cause, changes));
                    }
                }
            }
        }
    }

    fn explain_silence(&self, cause: Failure, changes: bool) -> Failure {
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

    /// The failure to report if its helper is too old to have the feature.
    pub(crate) fn lack_of(&self, feature: Feature, cancel: &Cancel) -> Result<Option<Failure>, Failure> {
        if !self.is_known_to_have(feature) {
            let socket = self.socket(cancel)?;
            lock(&self.spare).push(socket);
        }
        if self.is_known_to_have(feature) {
            return Ok(None);
        }
        let Welcome { features, program, .. } = self.greet(cancel)?;
        let message = format!(
            "the helper on {} is hookgate {}, which has no {}; upgrade it",
            self.name,
            one_line(&program),
            feature.name()
        );
        *lock(&self.features) = features;
        Ok((!self.is_known_to_have(feature)).then(|| Failure::new(Code::Version, message)))
    }
}

/// `ssh -F none` names no file.
fn absolute_config(path: &Path) -> PathBuf {
    if path.as_os_str() == "none" { path.into() } else { std::path::absolute(path).unwrap_or_else(|_| path.into()) }
}

impl Service for Remote {
    type Path = TargetPath;

    fn hello(&self, _: Hello) -> Result<Welcome, Failure> {
        self.greet(&Cancel::default())
    }

    fn judge(&self, mut request: Judge<TargetPath>, io: &mut Io) -> Result<Judgement, Failure> {
        let told = request.keep.milliseconds.map(Duration::from_millis);
        request.keep.milliseconds =
            io.cancel.within(told).remaining().and_then(|left| left.as_millis().try_into().ok());
        let changes = request.then == Then::Commit && !request.event.only_looks();
        let has_floor = request.route.floor.is_some();
        // A helper that does not know floors would judge without the person's rules.
        if let Some(lack) = has_floor.then(|| self.lack_of(Feature::Attach, &io.cancel)).transpose()?.flatten() {
            return Err(lack);
        }
        let mut judgement: Judgement = self.call("judge", &request, changes, io)?;
        let is_an_act = !matches!(request.event, Event::SessionStart | Event::After { .. } | Event::Tool);
        let may_change = is_an_act && !request.event.only_looks() && judgement.verdict.decision != Decision::Deny;
        if may_change && !self.is_known_to_have(Feature::Undo) {
            let note = format!("until the helper on {} is upgraded, {CANNOT_BE_UNDONE}", self.name);
            judgement.verdict.notes.push(note);
        }
        // A host speaks only for itself.
        let mut asker = std::mem::take(&mut judgement.askers).pop().unwrap_or_default();
        asker.floor_rules.retain(|_| has_floor);
        let asks = judgement.verdict.decision == Decision::Ask;
        judgement.askers.extend(asks.then(|| Asker { host: Some(self.name.to_string()), ..asker }));
        Ok(judgement)
    }

    fn commit(&self, request: Commit, io: &mut Io) -> Result<Outcome, Failure> {
        self.call("commit", &request, true, io)
    }

    fn query(&self, request: Query<TargetPath>, io: &mut Io) -> Result<Value, Failure> {
        let mut answer: Value = self.call("query", &request, request.topic.changes(), io)?;
        let lacks = Feature::ALL.into_iter().filter(|feature| !self.is_known_to_have(*feature));
        let lacks = Vec::from_iter(lacks.map(Feature::name));
        if let (Topic::Policy, Some(Value::Array(warnings))) = (&request.topic, answer.get_mut("warnings"))
            && !lacks.is_empty()
        {
            warnings.push(format!("its helper is an older one, which lacks {}; upgrade it", lacks.join(", ")).into());
        }
        Ok(answer)
    }
}
