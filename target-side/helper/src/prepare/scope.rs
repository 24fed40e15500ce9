//! Where an event happens: its working directory, project and settings, and the facts that depend on them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use hookgate_config::{Decision, Dirs};
use hookgate_protocol::{Cancel, Code, Context, Failure, Kind, TargetPath, encode_path};

use crate::facts::git::Repositories;
use crate::facts::{Act, FileFact, Follow, Holdings, Project, Site, is_within, normalize, resolve_or_normalize, walk};
use crate::judge::{Grounds, objections_to};
use crate::settings::{HostPolicy, Settings};

pub(crate) struct Scope<'a> {
    pub(crate) dirs: &'a Dirs,
    pub(crate) repositories: &'a Repositories,
    pub(crate) host_name: Option<&'a str>,
    pub(crate) context: &'a Context<TargetPath>,
    /// The agent's own tool will act, not hookgate.
    pub(crate) advises: bool,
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
    pub(crate) fn grounds(&self) -> Grounds<'_> {
        Grounds {
            host_name: self.host_name,
            host: &self.host,
            settings: &self.settings,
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

    /// What the policy would say to reading it. A diff, a hint or a hook's payload must not give away more.
    pub(crate) fn reading(&self, site: &Site) -> Decision {
        objections_to(self.file(Act::Read, site), self.grounds()).decision()
    }

    pub(crate) fn place(&self, path: &Path) -> String {
        self.grounds().place(path)
    }

    pub(crate) fn site(&self, path: &TargetPath, follow: Follow) -> Result<Site, Failure> {
        let path = path.anchor(&self.dirs.home, &self.cwd);
        Site::resolve(&path, follow)
            .map_err(|error| Failure::io(format_args!("cannot resolve {}", self.place(&path)), error))
    }

    pub(crate) fn not_found(&self, site: &Site) -> Failure {
        Failure::new(Code::NotFound, format!("{} does not exist; check the path", self.place(&site.resolved)))
    }

    fn temporary(&self, resolved: &Path) -> Vec<bool> {
        let roots = self.temporary_roots.get_or_init(|| {
            let of_policy = |roots: &[hookgate_config::Sourced<hookgate_config::TemporaryRoot>]| {
                // A resolved path never passes through a link, so a root left unresolved counts only as a real directory.
                let resolved = roots
                    .iter()
                    .map(|root| &root.value)
                    .map(|root| if root.may_be_link { resolve_or_normalize(&root.path) } else { root.path.clone() });
                resolved.filter(|root| !self.dirs.home.starts_with(root)).collect()
            };
            self.settings.policies.iter().map(|in_force| of_policy(&in_force.policy.temporary)).collect()
        });
        roots.iter().map(|roots| roots.iter().any(|root| resolved != root && resolved.starts_with(root))).collect()
    }

    fn worktree_holding(&self, resolved: &Path) -> Option<&Project> {
        self.project.as_ref().filter(|project| project.git_dir().is_some() && is_within(resolved, &project.root))
    }

    pub(crate) fn file(&self, act: Act, site: &Site) -> FileFact {
        self.file_at(act, &site.requested, &site.resolved, site.kind(), site.stamp())
    }

    pub(crate) fn file_at(
        &self,
        act: Act,
        requested: &Path,
        resolved: &Path,
        kind: Kind,
        stamp: Option<crate::Stamp>,
    ) -> FileFact {
        let requested = normalize(requested);
        let guard_on = |path| self.settings.guards.on(path, |below| act == Act::Remove && below.exists());
        let names = [resolved].into_iter().chain((requested != resolved).then_some(requested.as_path()));
        let guard = names.filter(|_| act.changes()).filter_map(guard_on).max_by_key(|guard| guard.decision);
        let needs_roots = self.worktree_holding(resolved).is_none()
            || self.settings.policies.iter().any(|in_force| in_force.anchors.project.is_none());
        FileFact {
            temporary: if needs_roots { self.temporary(resolved) } else { Vec::new() },
            resolved: resolved.into(),
            holdings: None,
            inside: Vec::new(),
            blank: false,
            mount_point: false,
            replaced: false,
            act,
            requested,
            kind,
            stamp,
            guard,
        }
    }

    pub(crate) fn wants_syslog(&self) -> bool {
        self.host.file.audit.syslog || self.settings.syslog
    }

    pub(crate) fn has_path_rules(&self) -> bool {
        let mut rules = self.settings.policies.iter().flat_map(|in_force| &in_force.policy.rules);
        rules.any(|rule| rule.value.path.is_some() && rule.value.decision > Decision::Allow)
    }

    /// Adds what lies below a directory, if any rule could care.
    pub(crate) fn with_contents(&self, mut fact: FileFact) -> Result<FileFact, Failure> {
        if fact.kind == Kind::Directory && self.has_path_rules() && !self.is_protected_root(&fact.resolved) {
            fact.inside = walk::paths_below(&fact.resolved, &self.cancel).map_err(|error| {
                Failure::io(format_args!("cannot look inside {}", self.place(&fact.resolved)), error)
            })?;
        }
        Ok(fact)
    }

    /// Such a removal is denied anyway, so nothing is gathered for it.
    pub(super) fn is_protected_root(&self, path: &Path) -> bool {
        self.dirs.home.starts_with(path) || self.protected_projects.iter().any(|project| project.root.starts_with(path))
    }

    /// `one_of_many` asks Git about a regular file too, as for the matches of a glob.
    pub(crate) fn removal(&self, site: &Site, one_of_many: bool) -> Result<FileFact, Failure> {
        let mut fact = self.file(Act::Remove, site);
        fact.mount_point = site.is_mount_point();
        let needs_git = (fact.kind != Kind::File || one_of_many) && !self.is_protected_root(&site.resolved);
        fact.holdings = (self.worktree_holding(&site.resolved).filter(|_| needs_git))
            .map(|project| Holdings::gather(&site.resolved, fact.kind, project, self.repositories, &self.cancel));
        self.with_contents(fact)
    }

    /// The write of a tree whose paths, relative to `site`, are `inside`. A link could bring any path with it.
    pub(crate) fn arrival(&self, site: &Site, kind: Kind, inside: Vec<PathBuf>) -> FileFact {
        let mut fact = self.file(Act::Write, site);
        let arrives = |below: &Path| {
            kind == Kind::Symlink
                || below.strip_prefix(&site.resolved).is_ok_and(|below| {
                    inside
                        .iter()
                        .any(|inner| inner.starts_with(below) || below.starts_with(inner) && inner.iter().count() > 0)
                })
        };
        fact.guard = self.settings.guards.on(&site.resolved, arrives).or(fact.guard);
        fact.inside = inside;
        fact
    }
}
