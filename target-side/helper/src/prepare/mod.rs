//! Turns an event into the facts that the judge needs and the work that would carry it out.

mod changes;
mod edit;
mod scope;
mod steps;

use std::path::PathBuf;

use hookgate_config::Decision;
use hookgate_protocol::digest::sha256;
use hookgate_protocol::{
    COMMAND_LIMIT, Code, Event, Exec, Failure, Kind, ManifestEntry, Page, Part, ReadRange, RemotePart, Resource,
    Search, TargetPath,
};

use crate::act::manifest;
use crate::facts::{About, Act, Fact, FileFact, Follow, Site};
use crate::shell;

pub(crate) use scope::Scope;
pub(crate) use steps::{Content, Step};

pub(crate) const MOST_RESOURCES: usize = 50;

#[derive(Default)]
pub(crate) struct Prepared {
    pub(crate) facts: Vec<Fact>,
    pub(crate) work: Work,
    /// The parts of a command that belong to other hosts.
    pub(crate) reaches: Vec<RemotePart>,
    pub(crate) notes: Vec<String>,
}

/// What is done if the verdict allows it. Every path is already a handle.
#[derive(Default)]
pub(crate) enum Work {
    #[default]
    Nothing,
    Read(Site, ReadRange),
    List(Site, Page),
    Grep(Site, Search),
    Find(Site, String, Page),
    Change(Vec<Step>),
    Export {
        site: Site,
        manifest: Vec<ManifestEntry>,
        moving: bool,
    },
    Exec(Exec, PathBuf),
    /// Runs the hooks that follow an agent's own tool.
    After {
        changed: Vec<Site>,
        error: Option<String>,
    },
    SessionStart,
}

pub(crate) fn prepare(event: &Event<TargetPath>, scope: &Scope) -> Result<Prepared, Failure> {
    let mut prepared = Prepared::default();
    prepared.work = match event {
        Event::Read { path, range } => Work::Read(prepared.look(scope, path, Act::Read)?, range.clone()),
        Event::List { path, page } => Work::List(prepared.look(scope, path, Act::Look)?, *page),
        Event::Find { path, glob, page } => Work::Find(prepared.look(scope, path, Act::Look)?, glob.clone(), *page),
        Event::Grep { path, search } => {
            // hookgate's own search judges each file that it opens; an agent's can only be judged on its root.
            let judges_each = !scope.advises && scope.site(path, Follow::Last)?.kind() == Kind::Directory;
            Work::Grep(prepared.look(scope, path, if judges_each { Act::Look } else { Act::Read })?, search.clone())
        }
        Event::Exec(exec) => {
            prepared = shell::analyse(within_limit(exec)?, scope)?;
            Work::Exec(exec.clone(), scope.cwd.clone())
        }
        Event::Part(Part::Receive(delivery)) => return shell::analyse_delivery(delivery, scope),
        Event::Part(Part::Estimate { host, command }) => return Ok(shell::estimate(host, command, scope)),
        Event::Part(Part::Export { path, moving }) => {
            let site = scope.site(path, Follow::ParentsOnly)?;
            let manifest = changes::departure(scope, &site, *moving, &mut prepared.facts)?;
            Work::Export { site, manifest, moving: *moving }
        }
        Event::After { changed, error } => {
            let changed = changed.iter().filter_map(|path| scope.site(path, Follow::Last).ok()).collect();
            Work::After { changed, error: error.clone() }
        }
        Event::SessionStart => Work::SessionStart,
        Event::Tool => Work::Nothing,
        change => Work::Change(changes::steps_of(change, scope, &mut prepared.facts)?),
    };
    if let Some(tool) = &scope.context.tool {
        prepared.facts.push(Fact { about: About::Tool(tool.name.clone()), step: None });
    }
    Ok(prepared)
}

fn within_limit(exec: &Exec) -> Result<&Exec, Failure> {
    if exec.command.len() > COMMAND_LIMIT {
        return Err(Failure::new(
            Code::Limit,
            "the command is over the 1 MiB limit; write it to a script file and run that",
        ));
    }
    if exec.command.contains('\0') {
        return Err(Failure::invalid("a command cannot hold a NUL byte"));
    }
    if exec.timeout.is_some_and(|seconds| !(seconds > 0.0 && seconds < 1e9)) {
        return Err(Failure::invalid("the timeout must be a positive number of seconds"));
    }
    Ok(exec)
}

impl Prepared {
    fn look(&mut self, scope: &Scope, path: &TargetPath, act: Act) -> Result<Site, Failure> {
        let site = scope.site(path, Follow::Last)?;
        self.facts.push(scope.file(act, &site).into());
        Ok(site)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &FileFact> {
        self.facts.iter().filter_map(|fact| if let About::File(file) = &fact.about { Some(file) } else { None })
    }

    /// The files that it writes or edits.
    pub(crate) fn written(&self) -> impl Iterator<Item = &Site> {
        let steps = if let Work::Change(steps) = &self.work { steps.as_slice() } else { &[] };
        steps.iter().filter(|step| matches!(step, Step::Put { .. } | Step::Blocked(..))).flat_map(Step::sites)
    }

    pub(crate) fn changes_anything(&self) -> bool {
        self.files().any(|file| file.act.changes())
    }

    /// Reported only after the verdict, so that a denied caller learns nothing about the file.
    pub(crate) fn obstacle(&self, scope: &Scope, decision: Decision) -> Option<Failure> {
        if scope.advises || decision == Decision::Deny {
            return None;
        }
        match &self.work {
            Work::Read(site, _)
            | Work::List(site, _)
            | Work::Grep(site, _)
            | Work::Find(site, ..)
            | Work::Export { site, .. } => (site.kind() == Kind::Missing).then(|| scope.not_found(site)),
            Work::Change(steps) => steps.iter().find_map(|step| step.obstacle(scope, decision)),
            Work::Exec(_, cwd) => (!cwd.is_dir()).then(|| {
                Failure::new(
                    Code::NotFound,
                    format!("the working directory {} does not exist; nothing was run", scope.place(cwd)),
                )
            }),
            _ => None,
        }
    }

    /// The first of the paths that the event touches. For a command, the changed ones lead.
    pub(crate) fn main_files(&self) -> impl Iterator<Item = &FileFact> {
        let leads = |file: &&FileFact| file.act.changes() || !matches!(self.work, Work::Exec(..));
        self.files().filter(leads).chain(self.files().filter(move |file| !leads(file))).take(MOST_RESOURCES)
    }

    pub(crate) fn resources(&self, scope: &Scope) -> Vec<Resource> {
        let mut resources = Vec::new();
        for file in self.main_files() {
            let resource = Resource {
                path: scope.spell(&file.requested),
                resolved_path: scope.spell(&file.resolved),
                kind: file.kind,
            };
            if !resources.contains(&resource) {
                resources.push(resource);
            }
        }
        resources
    }

    /// Equal digests mean the same objects in the same state, and the same grounds for objection.
    pub(crate) fn fingerprint(&self, ruling: &crate::judge::Ruling) -> String {
        use std::fmt::Write;
        let is_command = matches!(self.work, Work::Exec(..) | Work::Nothing);
        let mut text = String::new();
        for file in self.files().filter(|file| file.act.changes() || !is_command) {
            let _ = match file.stamp {
                // A log that is being written is still the file that was approved for reading, or for a command.
                Some(stamp) if is_command || !file.act.changes() => {
                    writeln!(text, "{:?} {} {}", file.resolved, stamp.device, stamp.inode)
                }
                stamp => writeln!(text, "{:?} {stamp:?}", file.resolved),
            };
        }
        for finding in ruling.objections() {
            let _ = writeln!(text, "{} {} {}", finding.decision, finding.rule, finding.reason);
        }
        if let Work::Export { manifest, .. } = &self.work {
            text += &manifest::digest(manifest);
        }
        sha256(text)
    }
}
