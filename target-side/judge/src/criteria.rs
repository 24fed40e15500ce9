//! What facts are judged against: the policies in force, and the places that are always protected.

use std::path::{Path, PathBuf};

use hookgate_config::{Anchors, Policy, SettingsError};
use hookgate_protocol::text::{one_line, show_path};

use crate::facts::Project;

/// All that a verdict rests on besides the facts.
#[derive(Clone, Copy)]
pub struct Criteria<'a> {
    /// The merged policy first, then the floors.
    pub policies: &'a [PolicyInForce],
    /// The account's and the project's files that could not be read.
    pub broken: &'a [BrokenSettings],
    /// What the host's operator has decided.
    pub host: &'a HostRules,
    /// The name by which the caller reached this host; `None` for a local event.
    pub host_name: Option<&'a str>,
    /// The account's home directory.
    pub home: &'a Path,
    /// The event's project and the enrolled one, whose roots and Git control paths are protected.
    pub projects: &'a [Project],
    /// The calling agent.
    pub agent: Option<&'a str>,
}

impl Criteria<'_> {
    /// A path as reasons lead with it.
    pub fn place(&self, path: &Path) -> String {
        match self.host_name {
            Some(host) => format!("{} on {}", show_path(path), one_line(host)),
            None => show_path(path),
        }
    }

    /// Leads a reason that names no path with the host.
    pub fn on_host(&self, sentence: &str) -> String {
        self.host_name.map_or_else(|| sentence.into(), |host| format!("on {}, {sentence}", one_line(host)))
    }

    /// Whether a path is part of a protected project's Git directory.
    pub fn is_git_control(&self, path: &Path) -> bool {
        self.git_control().any(|control| path.starts_with(control))
    }

    pub(crate) fn git_control(&self) -> impl Iterator<Item = &PathBuf> {
        self.projects.iter().flat_map(|project| &project.control)
    }
}

/// One policy that has a say.
#[derive(Clone)]
pub struct PolicyInForce {
    /// Its values, each with its source.
    pub policy: Policy,
    /// What its patterns are relative to.
    pub anchors: Anchors,
    /// How its say counts.
    pub kind: PolicyKind,
}

/// How a policy's say counts.
#[derive(Clone, Debug, PartialEq)]
pub enum PolicyKind {
    /// The account's and the trusted project's files over the preset. It speaks about everything.
    Merged,
    /// Can only tighten, and is judged on what it states.
    Floor,
    /// The floor that the caller brings: a person's own policy.
    Carried,
    /// The host policy's floor.
    Host,
    /// One version of a trusted file that has changed. Whatever it speaks about asks.
    Changed(PathBuf),
}

/// A settings file that could not be read.
pub struct BrokenSettings {
    /// What it denies until it is mended.
    pub governs: Governs,
    /// What is wrong with it.
    pub error: SettingsError,
}

/// What a broken file could have had a say in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Governs {
    /// Any event.
    Everything,
    /// Only temporary roots.
    Deletions,
}

/// The parts of the host policy that are no rules about files or commands.
#[derive(Default)]
pub struct HostRules {
    /// The host policy's file.
    pub path: PathBuf,
    /// The helper is sshd's forced command, and its client is not trusted.
    pub enforced: bool,
    /// Its objections are recorded and stop nothing.
    pub report_only: bool,
    /// On an enforced host, a client's yes answers the host's own questions.
    pub client_approvals: bool,
    /// The host's own questions are held for its operator.
    pub operator_approvals: bool,
    /// The gate itself serves sftp, rsync and a push.
    pub serves_transfers: bool,
    /// An enforced host masks all that leaves it.
    pub masks_everything: bool,
    /// `[confine]`, resolved.
    pub confinement: Option<Confinement>,
    /// Why the file could not be read.
    pub error: Option<SettingsError>,
}

impl HostRules {
    /// Whether the host's own questions are denials, since it takes no client's word for a yes.
    pub(crate) fn denies_own_questions(&self) -> bool {
        self.enforced && !self.client_approvals
    }
}

/// The directories that a host keeps an account to.
#[derive(Clone, Debug, Default)]
pub struct Confinement {
    /// Where it may change and read files.
    pub write: Vec<PathBuf>,
    /// Where else it may read; `None` means anywhere.
    pub read: Option<Vec<PathBuf>>,
    /// What it may neither read nor change, wherever that lies.
    pub hide: Vec<PathBuf>,
    /// The TCP ports that commands may connect to; `None` means any.
    pub tcp: Option<Vec<u16>>,
    /// The same for UDP.
    pub udp: Option<Vec<u16>>,
    /// Where commands may connect to Unix sockets, besides where they may write; `None` means anywhere.
    pub sockets: Option<Vec<PathBuf>>,
    /// What the policy states and the kernel cannot enforce, with the kernel that could.
    pub lack: Option<&'static str>,
}
