//! `cp`, `install`, `mv`, `ln` and `dd`.

use hookgate_protocol::{Delivery, Kind};

use super::Call;
use crate::facts::{Act, Follow};
use crate::shell::analysis::Analysis;
use crate::shell::arguments::Arguments;
use crate::shell::delivery::Excludes;
use crate::shell::files::{Made, Removal};
use crate::shell::text::{base_name, is_unknown, join, parent_name, to_path};
use crate::shell::world::World;

fn sources_and_destination(arguments: &Arguments) -> Option<(&[String], String)> {
    match arguments.value("-t --target-directory") {
        Some(directory) => Some((&arguments.operands, format!("{directory}/"))),
        None => arguments
            .operands
            .split_last()
            .filter(|(_, sources)| !sources.is_empty())
            .map(|(last, sources)| (sources, last.clone())),
    }
}

fn keeps_existing(arguments: &Arguments) -> bool {
    arguments.has("-n --no-clobber -b --backup") || arguments.value("--update") == Some("none")
}

impl Analysis<'_> {
    /// Each source, with the absolute path that it would take.
    fn targets(
        &self,
        sources: &[String],
        destination: &str,
        arguments: &Arguments,
        world: &World,
    ) -> Vec<(String, String)> {
        let destination = world.absolute(destination);
        let is_directory = destination.ends_with('/') || self.kind(&destination) == Kind::Directory;
        let goes_inside = sources.len() > 1 || is_directory && !arguments.has("-T --no-target-directory");
        let target =
            |source: &str| if goes_inside { join(&destination, base_name(source)) } else { destination.clone() };
        sources.iter().map(|source| (source.clone(), target(source))).collect()
    }

    pub(super) fn copy(&mut self, call: &Call, world: &World) {
        let arguments = &call.arguments;
        if call.name == "install" && arguments.has("-d --directory") {
            return arguments.operands.iter().for_each(|path| self.touch(Act::Create, path, world));
        }
        let Some((words, destination)) = sources_and_destination(arguments) else { return };
        let is_recursive = call.name == "cp" && arguments.has("-r -R -a --recursive --archive");
        let (mut sources, everything) = (Vec::new(), Excludes::new(&[]));
        for (word, target) in self.targets(words, &destination, arguments, world) {
            let path = world.absolute(&word);
            if !is_recursive && self.kind(&path) == Kind::Directory {
                continue;
            }
            if is_recursive && !arguments.has("-L -H --dereference") {
                self.carry(&word, world);
            } else {
                self.touch_tree(Act::Read, &word, world);
            }
            let needs_listing = self.kind(&target) != Kind::Missing || self.scope.has_path_rules();
            let mut source = self.source(&word, word.ends_with("/."), needs_listing.then_some(&everything), world);
            source.name = source.name.filter(|_| !arguments.has("-T --no-target-directory"));
            if arguments.has("--parents") {
                source.name = Some(word.trim_matches('/').into());
            }
            sources.push(source);
            if let Some(text) = self.stored(&path).map(String::from) {
                self.store(&target, text, false);
            }
        }
        let destination = if words.len() > 1 { format!("{destination}/") } else { destination };
        self.deliver(
            &Delivery { destination, sources, keeps_existing: keeps_existing(arguments), ..Delivery::default() },
            world,
        );
    }

    pub(super) fn rename(&mut self, call: &Call, world: &World) {
        let Some((sources, destination)) = sources_and_destination(&call.arguments) else { return };
        for (source, target) in self.targets(sources, &destination, &call.arguments, world) {
            let path = world.absolute(&source);
            let (kind, text) = (self.kind(&path), self.stored(&path).map(String::from));
            // A move can carry a secret out from under its name.
            self.carry(&source, world);
            if !is_unknown(&path) || self.strict {
                self.remove_path(path.trim_end_matches('/'), Removal::Tree, false, world);
            }
            if !(keeps_existing(&call.arguments) && self.kind(&target) != Kind::Missing) {
                self.replace(&target, world);
            }
            match text {
                Some(text) => self.store(&target, text, false),
                None if kind == Kind::Directory => self.plan(&target, Made::Directory),
                None => {}
            }
        }
    }

    /// Puts something new at a name. A link that is there goes, and what it leads to stays.
    fn replace(&mut self, target: &str, world: &World) {
        let was_vacated = self.is_removed(target);
        if !self.is_here() || self.context.unreached || is_unknown(target) || target == "/dev/null" {
            return self.touch(Act::Write, target, world);
        }
        let Some(site) = self.site(Act::Write, target, Follow::ParentsOnly) else { return };
        // A directory is only ever replaced when it is empty.
        if matches!(site.kind(), Kind::File | Kind::Symlink) && !was_vacated {
            self.checked_file(self.scope.removal(&site, false));
        }
        self.file(self.scope.file(Act::Write, &site));
    }

    pub(super) fn link(&mut self, call: &Call, world: &World) {
        let arguments = &call.arguments;
        let (sources, destination) = sources_and_destination(arguments).unwrap_or((&arguments.operands, "./".into()));
        let replaces_link =
            arguments.has("-n -h --no-dereference") && self.on_disk(&world.absolute(&destination)).is_symlink();
        for (source, target) in self.targets(sources, &destination, arguments, world) {
            let target = if replaces_link { world.absolute(&destination) } else { target };
            let exists = self.is_here() && self.on_disk(&target).symlink_metadata().is_ok();
            if exists && !arguments.has("-f --force") && !self.is_removed(&target) {
                continue;
            } else if !self.is_here() || is_unknown(&target) {
                self.touch(Act::Write, &target, world);
            } else if let Some(site) =
                self.site(Act::Write, &target, Follow::ParentsOnly).filter(|_| !self.context.unreached)
            {
                self.disturbed = true;
                self.file(self.scope.arrival(&site, Kind::Symlink, Vec::new()));
            }
            if arguments.has("-s --symbolic") {
                let from = if arguments.has("-r --relative") { &world.cwd } else { parent_name(&target) };
                self.plan(&target, Made::Link(to_path(&join(from, &source))));
            } else {
                // A second name for a secret is not protected.
                self.touch(Act::Read, &source, world);
            }
        }
    }

    pub(super) fn dd(&mut self, call: &Call, world: &World) {
        for (key, path) in call.words.iter().filter_map(|word| word.split_once('=')) {
            match key {
                "if" => self.touch(Act::Read, path, world),
                "of" => self.touch(Act::Write, path, world),
                _ => {}
            }
        }
    }
}
