//! Looking into directories, within the limit on visits.

use std::io::ErrorKind;
use std::path::PathBuf;

use hookgate_protocol::Kind;

use super::{Excludes, Files};
use crate::pattern::{Pattern, widened};
use crate::word::Word;

/// A larger tree is described as one of unknown content.
const MOST_LISTED: usize = 50_000;
/// A longer component of a glob is not matched, since the cost is its length times that of each name.
const LONGEST_COMPONENT: usize = 1024;
const LISTING_WORK: usize = 256;

impl Files<'_, '_> {
    /// The names in a directory, each with whether it is a real directory. `None` past the limit.
    pub(crate) fn entries(&mut self, directory: &Word) -> Option<Vec<(Word, bool)>> {
        self.analysis.spend(LISTING_WORK).then_some(())?;
        let (host, path) = (self.analysis.host, self.on_disk(&(self.absolute(directory) + "/")));
        let mut names = Vec::new();
        for (name, kind) in host.entries(&path).into_iter().flatten().flatten() {
            if !self.analysis.visit() {
                self.analysis.doubt_if_past_visit_limit();
                return None;
            }
            names.push((Word::from_os(name), kind == Kind::Directory));
        }
        Some(names)
    }

    /// The paths below a directory, relative to it and parents first.
    /// `None` when there are too many, or some cannot be seen.
    pub(crate) fn paths_below(&mut self, directory: &Word, excludes: &Excludes) -> Option<Vec<Word>> {
        let (host, root) = (self.analysis.host, self.on_disk(directory));
        let (mut paths, mut pending) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(below) = pending.pop() {
            let entries = match host.entries(&root.join(&below)) {
                _ if host.is_cancelled() => return None,
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                entries => entries.ok()?,
            };
            for entry in entries {
                let (name, kind) = entry.ok()?;
                let (path, is_directory) = (below.join(name), kind == Kind::Directory);
                let relative = Word::from_os(&path);
                if !excludes.cover(&relative, is_directory) {
                    paths.push(relative);
                    (paths.len() < MOST_LISTED && self.analysis.visit()).then_some(())?;
                    pending.extend(is_directory.then_some(path));
                }
            }
        }
        Some(paths)
    }

    /// The sorted matches, or `None` when the word is no glob or the disk cannot tell.
    pub(crate) fn glob(&mut self, pattern: &Word) -> Option<Vec<Word>> {
        let has_start = pattern.starts_with('/') || !self.cwd.is_unknown();
        if !self.analysis.is_here() || !has_start || Pattern::new(pattern).literal().is_some() {
            return None;
        }
        let pattern = widened(pattern);
        let (mut paths, mut were_listed) = (vec![Word::default()], true);
        let mut components = pattern.split('/').peekable();
        while let Some(component) = components.next() {
            let separator = if components.peek().is_some() { "/" } else { "" };
            let literal = Pattern::new(&component).literal();
            were_listed = literal.is_none();
            paths = match literal {
                Some(name) => {
                    self.analysis.spend(paths.len() * (1 + name.cost())).then_some(())?;
                    paths.into_iter().map(|path| path + &name + separator).collect()
                }
                None => self.matches_in(paths, &component, separator)?,
            };
        }
        paths.retain(|path| !path.is_empty() && (were_listed || self.kind_of_name(path) != Kind::Missing));
        paths.sort_unstable();
        Some(paths)
    }

    /// The entries of the directories `pending` that match one component of a glob.
    fn matches_in(&mut self, mut pending: Vec<Word>, component: &Word, separator: &str) -> Option<Vec<Word>> {
        if component.len() > LONGEST_COMPONENT {
            self.analysis.spend(usize::MAX);
            return None;
        }
        let (pattern, has_group) = (Pattern::new(component), component.contains('('));
        let descends = component == "**" && self.options.glob_star;
        let shows_hidden = self.options.dot_glob || component.starts_with('.') || component.starts_with("\\.");
        // `**/` matches no directory at all, too.
        let mut paths = if descends && !separator.is_empty() { pending.clone() } else { Vec::new() };
        while let Some(directory) = pending.pop() {
            for (name, is_directory) in self.entries(&directory)? {
                self.analysis.spend(component.len() * if has_group { name.len() } else { 1 }).then_some(())?;
                if (shows_hidden || !name.starts_with('.')) && pattern.matches(&name) {
                    let path = directory.clone() + &name;
                    pending.extend((descends && is_directory).then(|| path.clone() + "/"));
                    paths.push(path + separator);
                }
            }
        }
        Some(paths)
    }
}
