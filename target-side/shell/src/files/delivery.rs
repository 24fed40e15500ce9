//! What a copy would overwrite, and what a mirror would delete, on the receiving host.

use std::collections::HashSet;

use hookgate_protocol::{self as protocol, Kind};

use super::{Excludes, Files, Removal};
use crate::analysis::Made;
use crate::effect::{Act, Extent};
use crate::host::Follow;
use crate::word::Word;

/// Files that a copying program would put at `destination`.
#[derive(Default)]
pub(crate) struct Delivery {
    pub(crate) destination: Word,
    pub(crate) sources: Vec<Source>,
    /// Whatever the sources lack is deleted, as with `rsync --delete`.
    pub(crate) mirror: bool,
    pub(crate) keeps_existing: bool,
    pub(crate) excludes: Vec<Word>,
}

/// One file or tree that is copied.
pub(crate) struct Source {
    /// The name it takes inside a directory; `None` when only its contents are copied.
    pub(crate) name: Option<Word>,
    pub(crate) is_directory: bool,
    /// The paths inside a directory, when they are known.
    pub(crate) files: Option<Vec<Word>>,
}

impl Delivery {
    pub(crate) fn from_wire(delivery: &protocol::Delivery) -> Self {
        let words = |texts: &Vec<String>| texts.iter().map(|text| Word::from_wire(text)).collect();
        let source = |source: &protocol::DeliverySource| Source {
            name: source.name.as_deref().map(Word::from_wire),
            is_directory: source.is_directory,
            files: source.files.as_ref().map(words),
        };
        Self {
            destination: Word::from_wire(&delivery.destination),
            sources: delivery.sources.iter().map(source).collect(),
            mirror: delivery.mirror,
            keeps_existing: delivery.keeps_existing,
            excludes: words(&delivery.excludes),
        }
    }

    pub(crate) fn to_wire(&self) -> protocol::Delivery {
        let texts = |words: &Vec<Word>| words.iter().map(Word::to_wire).collect();
        let source = |source: &Source| protocol::DeliverySource {
            name: source.name.as_ref().map(Word::to_wire),
            is_directory: source.is_directory,
            files: source.files.as_ref().map(texts),
        };
        protocol::Delivery {
            destination: self.destination.to_wire(),
            sources: self.sources.iter().map(source).collect(),
            mirror: self.mirror,
            keeps_existing: self.keeps_existing,
            excludes: texts(&self.excludes),
        }
    }

    /// The paths, relative to the directory `target`, that the sources have too.
    fn paths_kept_in(&self, target: &Word, destination: &Word) -> HashSet<&Word> {
        let mut kept = HashSet::new();
        for source in &self.sources {
            let lands_at = source.name.as_ref().map_or_else(|| destination.clone(), |name| destination.join(name));
            if lands_at == *target {
                kept.extend(source.files.iter().flatten());
            }
            if target == destination {
                kept.extend(&source.name);
            }
        }
        kept
    }
}

impl Files<'_, '_> {
    /// Describes a source on this host. Its paths are listed only with `listing`, less what that excludes.
    pub(crate) fn source(&mut self, word: &Word, contents_only: bool, listing: Option<&Excludes>) -> Source {
        let (path, name) = (self.absolute(word), word.base_name());
        let contents_only = contents_only || name.is_one_of(". ..");
        let is_directory = self.is_directory(&path);
        let can_be_listed =
            is_directory && !path.is_unknown() && self.kind_on_disk(&path.to_path(), Follow::Last) == Kind::Directory;
        let files = listing.filter(|_| can_be_listed).and_then(|excludes| self.paths_below(&path, excludes));
        Source { name: (!contents_only).then_some(name), is_directory: is_directory || contents_only, files }
    }

    pub(crate) fn deliver(&mut self, delivery: &Delivery) {
        let destination = self.absolute(&delivery.destination);
        let into_directory =
            delivery.sources.len() > 1 || destination.ends_with('/') || self.is_directory(&destination);
        let mut merged = Vec::new();
        for source in &delivery.sources {
            let target = match &source.name {
                Some(name) if into_directory => destination.join(name),
                _ => destination.clone(),
            };
            match self.kind(&target) {
                Kind::Directory if source.is_directory => {
                    self.merge_into(&target, source, delivery.keeps_existing);
                    if !merged.contains(&target) {
                        merged.push(target);
                    }
                }
                Kind::Missing if source.is_directory => self.arrive(&target, source),
                kind if kind == Kind::Missing || !delivery.keeps_existing => self.touch(Act::Write, &target),
                _ => {}
            }
        }
        if delivery.mirror {
            let excludes = Excludes::new(&delivery.excludes);
            for target in merged {
                self.prune(&target, &delivery.paths_kept_in(&target, &destination), &excludes);
            }
        }
    }

    /// A tree that takes a new name.
    fn arrive(&mut self, target: &Word, source: &Source) {
        match &source.files {
            Some(files) if self.analysis.is_here() && !self.analysis.context.unreached => {
                if let Some(file) = self.resolve(Act::Write, target, Follow::Last) {
                    let inside = files.iter().map(Word::to_path).collect();
                    self.record(Act::Write, file, Extent::Arrival { kind: Kind::Directory, inside });
                }
            }
            _ => self.touch(Act::Write, target),
        }
        self.plan(target, Made::Directory);
    }

    fn merge_into(&mut self, target: &Word, source: &Source, keeps_existing: bool) {
        let Some(files) = &source.files else {
            return self.touch(if keeps_existing { Act::Create } else { Act::Fill }, target);
        };
        for path in files.iter().filter(|file| !file.starts_with('/')).map(|file| target.join(file)) {
            self.analysis.visit();
            let kind = self.kind(&path);
            if kind == Kind::Missing || kind != Kind::Directory && !keeps_existing {
                self.touch(Act::Write, &path);
            }
        }
    }

    /// Removes whatever the sources lack.
    fn prune(&mut self, target: &Word, kept: &HashSet<&Word>, excludes: &Excludes) {
        let mut pending = vec![Word::default()];
        while let Some(directory) = pending.pop() {
            for (name, is_directory) in self.entries(&target.join(&directory)).unwrap_or_default() {
                let relative = directory.join(&name);
                if kept.contains(&relative) {
                    pending.extend(is_directory.then_some(relative));
                } else if !excludes.cover(&relative, is_directory) {
                    self.remove_path(&target.join(&relative), Removal::Tree, true);
                }
            }
        }
    }
}
