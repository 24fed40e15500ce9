//! An event that is ready to be judged, and what verdicts and plans say about it.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use hookgate_judge::{About, Fact, FileFact, Ruling};
use hookgate_protocol::digest::{sha256, sha256_of_file};
use hookgate_protocol::text::show_path;
use hookgate_protocol::{CONTENT_LIMIT, RemotePart, Resource};
use hookgate_shell::{Act, Risks, Run};

use super::Work;
use crate::facts::{manifest, resolve_or_normalize};
use crate::scope::Scope;

/// A verdict and the audit log name at most this many paths.
pub(crate) const MOST_RESOURCES: usize = 50;
const MOST_SCRIPTS: usize = 10;

/// Work, with the facts that it rests on.
#[derive(Default)]
pub(crate) struct Prepared {
    pub(crate) facts: Vec<Fact>,
    pub(crate) work: Work,
    /// The parts of a command that belong to other hosts.
    pub(crate) remote_parts: Vec<RemotePart>,
    /// What a command puts at risk besides the files of its facts.
    pub(super) risks: Risks,
    pub(crate) notes: Vec<String>,
    /// A command prints some of a secret file.
    pub(crate) shows_secret_file: bool,
}

impl hookgate_judge::Work for Prepared {
    fn facts(&self) -> &[Fact] {
        &self.facts
    }
}

impl Prepared {
    pub(crate) fn files(&self) -> impl Iterator<Item = &FileFact> {
        self.facts.iter().filter_map(|fact| if let About::File(file) = &fact.about { Some(file) } else { None })
    }

    /// The paths that it reads or works in, which is where its output could come from.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &Path> {
        let is_read =
            |file: &&FileFact| matches!(file.act, Act::Read | Act::Edit) || matches!(self.work, Work::Grep(..));
        self.files().filter(is_read).map(|file| &file.resolved).chain(&self.risks.directories).map(PathBuf::as_path)
    }

    /// The first few scripts that a command would run, each with its SHA-256.
    pub(crate) fn scripts(&self) -> BTreeMap<String, String> {
        let runs =
            || self.facts.iter().filter_map(|fact| if let About::Run(run) = &fact.about { Some(run) } else { None });
        // Whatever the command reads may be what it feeds to that interpreter.
        let feeds_code = runs().any(|run| run.interprets() && run.script().is_none() && run.input.is_some());
        let fed = self.files().filter(|file| feeds_code && file.act == Act::Read).map(|file| file.resolved.clone());
        let is_small = |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.len() <= CONTENT_LIMIT);
        let describe = |path: PathBuf| Some((show_path(&resolve_or_normalize(&path)), sha256_of_file(&path).ok()?));
        runs()
            .flat_map(Run::possible_scripts)
            .chain(fed)
            .filter(is_small)
            .take(MOST_SCRIPTS)
            .filter_map(describe)
            .collect()
    }

    pub(crate) fn changes_anything(&self) -> bool {
        self.files().any(|file| file.act.changes())
    }

    /// The first of the paths that the event touches. For a command, the changed ones lead.
    pub(crate) fn main_files(&self) -> impl Iterator<Item = &FileFact> {
        let leads = |file: &&FileFact| file.act.changes() || !self.work.is_analysed();
        self.files().filter(leads).chain(self.files().filter(move |file| !leads(file))).take(MOST_RESOURCES)
    }

    pub(crate) fn resources(&self, scope: &Scope) -> Vec<Resource> {
        let mut resources = Vec::new();
        for FileFact { requested, resolved, kind, .. } in self.main_files() {
            let resource = Resource { path: scope.spell(requested), resolved_path: scope.spell(resolved), kind: *kind };
            if !resources.contains(&resource) {
                resources.push(resource);
            }
        }
        resources
    }

    /// Equal digests mean the same objects in the same state, and the same reasons to object.
    pub(crate) fn fingerprint(&self, ruling: &Ruling) -> String {
        let is_command = self.work.is_analysed() || matches!(self.work, Work::Nothing);
        let stamps: HashMap<_, _> = self.work.targets().map(|target| (&target.resolved, target.stamp())).collect();
        let mut text = String::new();
        for FileFact { resolved, act, id, .. } in self.files().filter(|file| file.act.changes() || !is_command) {
            text += &match id {
                // A log that is being written is still the file that was approved for reading, or for a command.
                Some(id) if is_command || !act.changes() => format!("{resolved:?} {} {}\n", id.device, id.inode),
                _ => format!("{resolved:?} {:?}\n", stamps.get(resolved).copied().flatten()),
            };
        }
        for finding in ruling.objections() {
            text += &format!("{} {} {}\n", finding.decision, finding.rule, finding.reason);
        }
        text.extend(ruling.counted_reasons());
        if let Work::Export { manifest, .. } = &self.work {
            text += &manifest::digest(manifest);
        }
        sha256(text)
    }
}
