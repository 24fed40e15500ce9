//! Matching a glob against the disk.

use std::fs;

use super::LONGEST_MATCHED;
use crate::shell::analysis::Analysis;
use crate::shell::pattern::Pattern;
use crate::shell::text::{from_os, is_unknown, to_path, widen};
use crate::shell::world::World;

impl Analysis<'_> {
    /// The sorted matches, or `None` when the word is no glob or the disk cannot tell.
    pub(in crate::shell) fn glob(&mut self, pattern: &str, world: &World) -> Option<Vec<String>> {
        if !self.is_here()
            || !pattern.starts_with('/') && is_unknown(&world.cwd)
            || Pattern::new(pattern).literal().is_some()
        {
            return None;
        }
        let pattern = widen(pattern);
        let (mut paths, mut unchecked) = (vec![String::new()], false);
        let mut components = pattern.split('/').peekable();
        while let Some(component) = components.next() {
            let separator = if components.peek().is_some() { "/" } else { "" };
            let matcher = Pattern::new(component);
            if let Some(name) = matcher.literal() {
                self.spend(paths.len() * (1 + name.len())).then_some(())?;
                paths.iter_mut().for_each(|path| path.extend([name.as_str(), separator]));
                unchecked = true;
                continue;
            }
            if component.len() > LONGEST_MATCHED {
                self.spend(usize::MAX);
                return None;
            }
            let descends = component == "**" && world.options.glob_star;
            let shows_hidden = world.options.dot_glob || component.starts_with('.') || component.starts_with("\\.");
            let mut pending = std::mem::take(&mut paths);
            if descends && !separator.is_empty() {
                paths.clone_from(&pending);
            }
            while let Some(directory) = pending.pop() {
                for (name, is_directory) in self.entries(&world.absolute(&directory))? {
                    self.spend(component.len() * if component.contains('(') { name.len() } else { 1 }).then_some(())?;
                    if (shows_hidden || !name.starts_with('.')) && matcher.matches(&name) {
                        pending.extend((descends && is_directory).then(|| format!("{directory}{name}/")));
                        paths.push(format!("{directory}{name}{separator}"));
                    }
                }
            }
            unchecked = false;
        }
        paths.retain(|path| {
            !path.is_empty() && (!unchecked || self.on_disk(&world.absolute(path)).symlink_metadata().is_ok())
        });
        paths.sort_unstable();
        Some(paths)
    }

    /// The names in a directory, each with whether it is a real directory. `None` past the limit.
    pub(in crate::shell) fn entries(&mut self, directory: &str) -> Option<Vec<(String, bool)>> {
        let mut names = Vec::new();
        self.spend(256).then_some(())?;
        let path = if self.made.is_empty() { to_path(directory) } else { self.on_disk(&format!("{directory}/")) };
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            if !self.visit() {
                self.too_many_entries();
                return None;
            }
            names.push((from_os(&entry.file_name()), entry.file_type().is_ok_and(|kind| kind.is_dir())));
        }
        Some(names)
    }
}
