//! The directories that give relative settings their meaning.

use std::path::{Path, PathBuf};

/// What relative patterns and paths in settings start from.
#[derive(Clone, Debug)]
pub struct Anchors {
    /// What `~` stands for.
    pub home: PathBuf,
    /// Without one, a pattern that starts at the project matches nothing.
    pub project: Option<PathBuf>,
}

impl Anchors {
    /// Makes a path from a settings file absolute.
    pub fn expand(&self, path: &Path, base: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| base.join(path), |rest| self.home.join(rest))
    }
}
