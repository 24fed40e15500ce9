//! What a copy would overwrite, and what a mirror would delete, on the receiving host.

use std::collections::HashSet;
use std::path::Path;

use hookgate_protocol::{Delivery, DeliverySource, Kind};

use super::analysis::Analysis;
use super::files::{Made, Removal};
use super::pattern::Pattern;
use super::text::{base_name, from_os, is_unknown, join, to_path};
use super::world::World;
use crate::facts::walk::{Next, walk};
use crate::facts::{Act, Follow};

/// A larger tree is described as one of unknown content.
const MOST_LISTED: usize = 50_000;

/// Marks a pattern that lets a path through, as in rsync's own filter files.
pub(super) const INCLUDE: &str = "+ ";

struct Filter {
    includes: bool,
    anchored: bool,
    directories_only: bool,
    pattern: Pattern,
}

/// The exclusions of rsync and `git clean`. The first filter that matches decides.
pub(super) struct Excludes(Vec<Filter>);

impl Excludes {
    pub(super) fn new(patterns: &[String]) -> Self {
        let compile = |line: &String| {
            let text = line.strip_prefix(INCLUDE).unwrap_or(line).replace("/***", "*");
            Filter {
                includes: line.starts_with(INCLUDE),
                anchored: text.starts_with('/'),
                directories_only: text.ends_with('/'),
                pattern: Pattern::new(text.trim_start_matches("./").trim_matches('/')),
            }
        };
        Self(patterns.iter().take_while(|text| text.len() < 256).take(256).map(compile).collect())
    }

    pub(super) fn cover(&self, relative: &str, is_directory: bool) -> bool {
        let tails = || relative.match_indices('/').filter_map(|(at, _)| relative.get(at + 1..));
        let matches = |Filter { anchored, pattern, directories_only, .. }: &&Filter| {
            (is_directory || !directories_only)
                && (pattern.matches(relative) || !anchored && tails().any(|tail| pattern.matches(tail)))
        };
        self.0.iter().find(matches).is_some_and(|filter| !filter.includes)
    }
}

impl Analysis<'_> {
    /// The paths below a directory, relative to it. `None` when there are too many, or some cannot be seen.
    pub(super) fn paths_below(&mut self, directory: &str, excludes: &Excludes) -> Option<Vec<String>> {
        let (mut paths, mut complete, scope) = (Vec::new(), true, self.scope);
        let walked = walk(&self.on_disk(directory), &scope.cancel, &mut |path, kind| {
            let relative = from_os(path.as_os_str());
            if excludes.cover(&relative, kind == Kind::Directory) {
                return Next::Skip;
            }
            paths.push(relative);
            complete = paths.len() < MOST_LISTED && self.visit();
            if complete { Next::Descend } else { Next::Stop }
        });
        (walked.is_ok() && complete).then_some(paths)
    }

    /// Describes a source on this host. Its paths are listed only if `listed`.
    pub(super) fn source(
        &mut self,
        word: &str,
        contents_only: bool,
        listed: Option<&Excludes>,
        world: &World,
    ) -> DeliverySource {
        let (path, name) = (world.absolute(word), base_name(word));
        let contents_only = contents_only || matches!(name, "." | "..");
        let kind = self.kind(&path);
        let is_directory = kind == Kind::Directory || contents_only;
        let on_disk = kind == Kind::Directory && !is_unknown(&path) && to_path(&path).is_dir();
        let files = listed.filter(|_| on_disk).and_then(|excludes| self.paths_below(&path, excludes));
        DeliverySource { name: (!contents_only).then(|| name.into()), is_directory, files }
    }

    pub(super) fn deliver(&mut self, delivery: &Delivery, world: &World) {
        let destination = world.absolute(&delivery.destination);
        let into_directory =
            delivery.sources.len() > 1 || destination.ends_with('/') || self.kind(&destination) == Kind::Directory;
        let excludes = Excludes::new(&delivery.excludes);
        let mut mirrored = Vec::new();
        for source in &delivery.sources {
            let target = match &source.name {
                Some(name) if into_directory => join(&destination, name),
                _ => destination.clone(),
            };
            match self.kind(&target) {
                Kind::Directory if source.is_directory => {
                    self.merge_into(&target, source, delivery.keeps_existing, world);
                    mirrored.extend((delivery.mirror && !mirrored.contains(&target)).then_some(target));
                }
                Kind::Missing if source.is_directory => self.arrive(&target, source, world),
                Kind::Missing => self.touch(Act::Write, &target, world),
                _ if delivery.keeps_existing => {}
                _ => self.touch(Act::Write, &target, world),
            }
        }
        for target in mirrored {
            let lands_here = |source: &&DeliverySource| {
                source.name.as_ref().map_or(target == destination, |name| target == join(&destination, name))
            };
            let kept = delivery.sources.iter().filter(lands_here).flat_map(|source| source.files.iter().flatten());
            let named =
                delivery.sources.iter().filter(|_| target == destination).filter_map(|source| source.name.as_ref());
            self.prune(&target, &kept.chain(named).map(String::as_str).collect(), &excludes, world);
        }
    }

    /// A tree that takes a new name.
    fn arrive(&mut self, target: &str, source: &DeliverySource, world: &World) {
        match &source.files {
            Some(files) if self.is_here() && !self.context.unreached => {
                if let Some(site) = self.site(Act::Write, target, Follow::Last) {
                    self.file(self.scope.arrival(
                        &site,
                        Kind::Directory,
                        files.iter().map(|file| to_path(file)).collect(),
                    ));
                }
            }
            _ => self.touch(Act::Write, target, world),
        }
        self.plan(target, Made::Directory);
    }

    fn merge_into(&mut self, target: &str, source: &DeliverySource, keeps_existing: bool, world: &World) {
        let Some(files) = &source.files else {
            return self.touch(if keeps_existing { Act::Create } else { Act::Fill }, target, world);
        };
        for file in files.iter().filter(|file| !Path::new(file).has_root()) {
            let path = join(target, file);
            self.visit();
            match self.kind(&path) {
                Kind::Directory => {}
                Kind::Missing => self.touch(Act::Write, &path, world),
                _ if keeps_existing => {}
                _ => self.touch(Act::Write, &path, world),
            }
        }
    }

    /// Removes whatever the sources lack.
    fn prune(&mut self, target: &str, kept: &HashSet<&str>, excludes: &Excludes, world: &World) {
        let mut pending = vec![String::new()];
        while let Some(directory) = pending.pop() {
            for (name, is_directory) in self.entries(&join(target, &directory)).unwrap_or_default() {
                let relative = join(&directory, &name);
                if kept.contains(relative.as_str()) {
                    pending.extend(is_directory.then_some(relative));
                } else if !excludes.cover(&relative, is_directory) {
                    self.remove_path(&join(target, &relative), Removal::Tree, true, world);
                }
            }
        }
    }
}
