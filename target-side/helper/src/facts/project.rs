//! Finding the project and its Git control paths. It needs no working Git, so a broken repository stays protected.

use std::fs;
use std::path::{Path, PathBuf};

use hookgate_judge::Project;

use super::resolve_or_normalize;

pub(crate) fn is_home_or_above(path: &Path, home: &Path) -> bool {
    let holds_homes = |path: &Path| path == Path::new("/home") || path == Path::new("/Users");
    home.starts_with(path) || holds_homes(path) || path.parent().is_some_and(holds_homes) || path == Path::new("/root")
}

/// Reads a file such as `.git` or `commondir`, which names a directory.
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = hookgate_config::read_text(file).ok()??;
    Some(resolve_or_normalize(&file.parent()?.join(text.strip_prefix(prefix)?.trim())))
}

/// The worktree that contains `directory`, else that directory. `directory` is resolved.
pub(crate) fn project_containing(directory: &Path, home: &Path) -> Option<Project> {
    let mut candidates = directory.ancestors().take_while(|path| !is_home_or_above(path, home)).peekable();
    candidates.peek()?;
    candidates.find_map(worktree_at).or_else(|| Some(Project { root: directory.into(), control: Vec::new() }))
}

/// An empty `.git` makes none. Codex's sandbox leaves one in `/tmp`, and Git passes over it too.
pub(crate) fn worktree_at(root: &Path) -> Option<Project> {
    let marker = root.join(".git");
    let git_dir = match fs::symlink_metadata(&marker).ok()?.file_type() {
        kind if kind.is_dir() && fs::read_dir(&marker).is_ok_and(|mut entries| entries.next().is_none()) => {
            return None;
        }
        kind if kind.is_dir() => marker.clone(),
        _ => pointer(&marker, "gitdir:").unwrap_or_else(|| resolve_or_normalize(&marker)),
    };
    let common = pointer(&git_dir.join("commondir"), "");
    Some(Project { root: root.into(), control: [marker, git_dir].into_iter().chain(common).collect() })
}
