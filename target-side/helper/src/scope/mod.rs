//! Where an event happens: its working directory, project and settings.

mod file_facts;
mod programs;
mod secrets;
mod shell_host;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use hookgate_config::{Decision, Dirs};
use hookgate_judge::{Criteria, PolicyInForce, PolicyKind, Project};
use hookgate_protocol::text::shell_quote;
use hookgate_protocol::{Cancel, Code, Context, Failure, TargetPath, encode_path};
use hookgate_shell::{Act, Follow};

pub(crate) use self::programs::account_can_replace;
use crate::facts::OpenPath;
use crate::facts::git::Repositories;
use crate::mask::Maskers;
use crate::process::LoginPath;
use crate::settings::{HostPolicy, Settings};

/// All that one call goes by. It is made once, so every stage sees the same settings.
pub(crate) struct Scope<'a> {
    pub(crate) dirs: &'a Dirs,
    pub(crate) repositories: &'a Repositories,
    pub(crate) maskers: &'a Maskers,
    pub(crate) login_path: &'a LoginPath,
    /// The name by which the caller reached this host; `None` for a local event.
    pub(crate) host_name: Option<&'a str>,
    pub(crate) context: &'a Context<TargetPath>,
    /// The agent's own tool will act, not hookgate.
    pub(crate) advises: bool,
    /// hookgate will act, now or once its plan is committed.
    pub(crate) acts: bool,
    pub(crate) host: Arc<HostPolicy>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) cwd: PathBuf,
    pub(crate) project: Option<Project>,
    /// The project and the enrolled one.
    pub(crate) protected_projects: Vec<Project>,
    pub(crate) cancel: Cancel,
    /// Each policy's temporary roots, resolved when first needed.
    pub(crate) temporary_roots: OnceLock<Vec<Vec<PathBuf>>>,
}

impl Scope<'_> {
    pub(crate) fn criteria(&self) -> Criteria<'_> {
        Criteria {
            policies: &self.settings.policies,
            broken: &self.settings.broken,
            host: &self.host.rules,
            host_name: self.host_name,
            home: &self.dirs.home,
            projects: &self.protected_projects,
            agent: self.context.agent.as_deref(),
        }
    }

    /// A path as hooks and results spell it: a canonical URI for a remote host, else plain wherever JSON can hold it.
    pub(crate) fn spell(&self, path: &Path) -> String {
        match (self.host_name, path.to_str()) {
            (Some(host), _) => format!("ssh://{host}{}", encode_path(path)),
            (None, Some(plain)) => plain.into(),
            (None, None) => format!("file://{}", encode_path(path)),
        }
    }

    /// A path as messages for a person spell it.
    pub(crate) fn place(&self, path: &Path) -> String {
        self.criteria().place(path)
    }

    /// What to type on the caller's machine to take a change back.
    pub(crate) fn undo_command(&self, id: &str) -> String {
        let directory = self.project.as_ref().map_or(&self.cwd, |project| &project.root);
        match self.host_name {
            Some(_) => format!("hookgate -C {} undo {id}", shell_quote(&self.spell(directory))),
            None => format!("hookgate undo {id}"),
        }
    }

    /// What the policy would say to reading it. A diff, a hint or a hook's payload must not give away more.
    pub(crate) fn reading(&self, target: &OpenPath) -> Decision {
        self.criteria().objections_to(self.file(Act::Read, &target.describe())).decision()
    }

    pub(crate) fn open(&self, path: &TargetPath, follow: Follow) -> Result<OpenPath, Failure> {
        let path = path.anchor(&self.dirs.home, &self.cwd);
        OpenPath::resolve(&path, follow)
            .map_err(|error| Failure::io(format_args!("cannot resolve {}", self.place(&path)), error))
    }

    /// Where a name lies, whatever it leads to.
    pub(crate) fn locate(&self, path: &TargetPath) -> Result<PathBuf, Failure> {
        Ok(self.open(path, Follow::ParentsOnly)?.resolved)
    }

    /// A path from the project's root if it lies there, and else from the filesystem's.
    pub(crate) fn shortened<'p>(&self, path: &'p Path) -> &'p Path {
        let in_project = self.project.as_ref().and_then(|project| path.strip_prefix(&project.root).ok());
        in_project.or_else(|| path.strip_prefix("/").ok()).unwrap_or(path)
    }

    pub(crate) fn not_found(&self, target: &OpenPath) -> Failure {
        Failure::new(Code::NotFound, format!("{} does not exist; check the path", self.place(&target.resolved)))
    }

    /// Whether commands are to run under the watch. Any policy can turn it on.
    pub(crate) fn wants_watch(&self) -> bool {
        let is_binding = |in_force: &&PolicyInForce| in_force.kind != PolicyKind::Host || !self.host.file.report_only;
        self.settings.policies.iter().filter(is_binding).any(|in_force| in_force.policy.watch.value)
    }

    pub(crate) fn wants_syslog(&self) -> bool {
        self.host.file.audit.syslog || self.settings.syslog
    }

    /// Whether some rule objects to a path, so that what lies inside a tree matters.
    pub(crate) fn has_path_rules(&self) -> bool {
        let mut rules = self.settings.policies.iter().flat_map(|in_force| &in_force.policy.rules);
        rules.any(|rule| rule.value.path.is_some() && rule.value.decision > Decision::Allow)
    }

    /// Its removal is denied anyway, so nothing is gathered for that.
    pub(crate) fn is_protected_root(&self, path: &Path) -> bool {
        self.dirs.home.starts_with(path) || self.protected_projects.iter().any(|project| project.root.starts_with(path))
    }
}
