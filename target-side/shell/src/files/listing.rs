//! Looking into directories, within the limit on visits.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use hookgate_protocol::Kind;
use hookgate_protocol::text::show_path;

use super::{Excludes, Files};
use crate::analysis::Analysis;
use crate::effect::Act;
use crate::host::{Follow, Host};
use crate::pattern::{Pattern, widened};
use crate::run::Concern;
use crate::word::Word;

/// A larger tree is described as one of unknown content.
const MOST_LISTED: usize = 50_000;
/// A longer component of a glob is not matched, since the cost is its length times that of each name.
const LONGEST_COMPONENT: usize = 1024;
const LISTING_WORK: usize = 256;
/// A larger tree is not sent to another host without a question.
const MOST_SEARCHED: usize = 200_000;
const SEARCH_WORK: usize = 32;

/// What was found below a directory, and why anything is missing.
#[derive(Default)]
struct Tree {
    paths: Vec<Word>,
    gaps: Vec<Gap>,
}

enum Gap {
    Unreadable(io::Error),
    CutShort,
}

impl Tree {
    fn cut_short(mut self) -> Self {
        self.gaps.push(Gap::CutShort);
        self
    }
}

impl Files<'_, '_> {
    /// The names in a directory, each with whether it is a real directory.
    /// `None` past the limit, or where `sudo` would see what this account cannot.
    pub(crate) fn entries(&mut self, directory: &Word) -> Option<Vec<(Word, bool)>> {
        self.analysis.spend(LISTING_WORK).then_some(())?;
        let (host, path) = (self.analysis.host, self.on_disk(&(self.absolute(directory) + "/")));
        let (mut names, entries) = (Vec::new(), host.entries(&path));
        if let Some(error) = entries.as_ref().err().filter(|error| self.bars_only_this_account(error)) {
            let reason =
                format!("{} cannot be listed ({error}), so what sudo finds there is unknown", show_path(&path));
            self.analysis.recorder.doubt(Concern::UNEXAMINED_PATH, reason);
            return None;
        }
        for (name, kind) in entries.into_iter().flatten().flatten() {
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
        let tree = self.walk(directory, excludes, |analysis, found| found < MOST_LISTED && analysis.visit());
        tree.gaps.is_empty().then_some(tree.paths)
    }

    /// Reads all that a program could read in a tree for which [`Self::paths_below`] has no list.
    pub(crate) fn read_unlisted(&mut self, directory: &Word, excludes: &Excludes) {
        let path = self.absolute(directory);
        let can_be_seen = self.analysis.is_here() && !path.is_unknown() && self.shows_reads;
        if !can_be_seen || self.kind_on_disk(&path.to_path(), Follow::Last) != Kind::Directory {
            return self.touch(Act::Read, directory);
        }
        let tree = self.walk(&path, excludes, |analysis, found| found < MOST_SEARCHED && analysis.spend(SEARCH_WORK));
        self.read_listed(directory, &tree.paths);
        for gap in tree.gaps {
            let (rule, cause) = match gap {
                // What this account cannot list, it cannot send either.
                Gap::Unreadable(error)
                    if error.kind() == ErrorKind::PermissionDenied && !self.analysis.context.elevated =>
                {
                    continue;
                }
                Gap::Unreadable(error) => {
                    (Concern::UNEXAMINED_PATH, format!("a directory in it cannot be read ({error})"))
                }
                Gap::CutShort => ("shell.entries", "it has more than the limit of 200,000 entries".into()),
            };
            let reason =
                format!("{} cannot be searched for secrets, since {cause}; exclude a part of it", directory.shown());
            self.analysis.recorder.doubt(rule, reason);
        }
    }

    /// `may_go_on` is given the number of paths so far.
    fn walk(
        &mut self,
        directory: &Word,
        excludes: &Excludes,
        may_go_on: impl Fn(&mut Analysis, usize) -> bool,
    ) -> Tree {
        let (host, root) = (self.analysis.host, self.on_disk(directory));
        let (mut tree, mut pending) = (Tree::default(), vec![PathBuf::new()]);
        while let Some(below) = pending.pop() {
            let entries = match host.entries(&root.join(&below)) {
                _ if host.is_cancelled() => return tree.cut_short(),
                Ok(entries) => entries,
                Err(error) => {
                    tree.gaps.extend((error.kind() != ErrorKind::NotFound).then_some(Gap::Unreadable(error)));
                    continue;
                }
            };
            for entry in entries {
                let (path, is_directory) = match entry {
                    Ok((name, kind)) => (below.join(name), kind == Kind::Directory),
                    Err(error) => {
                        tree.gaps.push(Gap::Unreadable(error));
                        break;
                    }
                };
                let relative = Word::from_os(&path);
                if !excludes.cover(&relative, is_directory) {
                    tree.paths.push(relative);
                    if !may_go_on(self.analysis, tree.paths.len()) {
                        return tree.cut_short();
                    }
                    pending.extend(is_directory.then_some(path));
                }
            }
        }
        tree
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

    /// The same for a program that expands globs itself, where `**` descends.
    pub(crate) fn glob_with_stars(&mut self, pattern: &Word) -> Option<Vec<Word>> {
        let before = std::mem::replace(&mut self.options.glob_star, true);
        let matches = self.glob(pattern).filter(|matches| !matches.is_empty());
        self.options.glob_star = before;
        matches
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
        // In bash before 5.2 and in sh, `.*` matches the parent too.
        if self.analysis.scrutiny().strict
            && !separator.is_empty()
            && component.starts_with('.')
            && pattern.matches("..")
        {
            paths.extend(pending.iter().map(|directory| directory.clone() + "../"));
        }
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
