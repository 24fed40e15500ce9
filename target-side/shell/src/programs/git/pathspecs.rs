//! The paths that a Git command is limited to.

use std::path::{Path, PathBuf};

use super::Git;
use crate::pattern::Pattern;
use crate::programs::Effects;
use crate::word::{Word, normalize};

const LONGEST_PATHSPEC: usize = 1024;

/// Paths relative to the root, each also as a pattern. With none, everything is covered.
pub(super) struct Pathspecs(Vec<(PathBuf, Pattern)>);

impl Pathspecs {
    /// One that is not understood, such as `:/` or `:(exclude)`, is taken to cover everything.
    pub(super) fn new(words: &[Word], git: &Git, effects: &mut Effects) -> Self {
        let cwd = git.real_cwd(effects);
        let relative = |word: &Word| {
            (word.is_exact() && !word.starts_with(':') && word.len() < LONGEST_PATHSPEC).then_some(())?;
            let path = normalize(&cwd.join(word.to_path()));
            let path = path.strip_prefix(git.root()?).ok()?;
            Some((path.into(), Pattern::new(&Word::from_os(path))))
        };
        Self(words.iter().map(relative).collect::<Option<_>>().unwrap_or_default())
    }

    pub(super) fn cover(&self, path: &Path, is_directory: bool) -> bool {
        let covers = |(named, pattern): &(PathBuf, Pattern)| {
            path.starts_with(named) || is_directory && named.starts_with(path) || pattern.matches(&Word::from_os(path))
        };
        self.0.is_empty() || self.0.iter().any(covers)
    }
}
