//! The calls that are neither judged nor kept.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hookgate_config::{Dirs, UNWATCHED};
use hookgate_protocol::Kind;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::facts::is_within;
use crate::sys::{self, Attempt, Trapped};

/// What they are told by.
pub(super) struct Exemptions {
    home: PathBuf,
    own_program: Option<PathBuf>,
    /// Below the home.
    unwatched: OnceLock<Gitignore>,
}

pub(super) fn is_git(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name == "git" || name.as_encoded_bytes().starts_with(b"git-"))
}

fn is_in_git_directory(path: &Path) -> bool {
    let is_bare = |directory: &Path| ["HEAD", "objects", "refs"].iter().all(|name| directory.join(name).exists());
    path.iter().any(|name| name == ".git") || path.ancestors().skip(1).any(is_bare)
}

/// Whether it belongs to a repository inside the worktree that the caller works on.
fn is_in_nested_repository(path: &Path, call: &Trapped) -> bool {
    let Some(root) = path.ancestors().filter(|above| above.ends_with(".git")).last().and_then(Path::parent) else {
        return false;
    };
    call.directory().is_some_and(|own| root != own && root.starts_with(&own) && own.join(".git").exists())
}

fn is_of_the_kernel(path: &Path) -> bool {
    let is_in = |directory: &str| is_within(path, directory.as_ref());
    ["/dev", "/proc", "/sys"].into_iter().any(is_in) && !is_in("/dev/shm")
}

fn unwatched() -> Gitignore {
    let mut builder = GitignoreBuilder::new("");
    // The tests show that every line is sound.
    UNWATCHED.lines().for_each(|line| _ = builder.add_line(None, line));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

impl Exemptions {
    pub(super) fn new(dirs: &Dirs) -> Self {
        Self { home: dirs.home.clone(), own_program: sys::own_executable().ok(), unwatched: OnceLock::new() }
    }

    /// An agent's own state, a cache, or a file that Git has a person edit.
    pub(super) fn is_unwatched(&self, path: &Path) -> bool {
        let in_git = path.ancestors().filter(|above| above.ends_with(".git")).last().and_then(Path::parent);
        let relative = path.strip_prefix(in_git.unwrap_or(&self.home)).ok();
        let hidden = relative.filter(|it| it.as_os_str().as_encoded_bytes().starts_with(b"."));
        hidden
            .is_some_and(|it| self.unwatched.get_or_init(unwatched).matched_path_or_any_parents(it, false).is_ignore())
    }

    /// Undo would remove all that appears in a new directory, so one that is made for such files does not count.
    fn leads_to_unwatched(&self, directory: &Path) -> bool {
        let is_above = |relative| {
            UNWATCHED.lines().filter_map(|line| line.strip_prefix('/')).any(|it| Path::new(it).starts_with(relative))
        };
        directory.strip_prefix(&self.home).is_ok_and(is_above)
    }

    pub(super) fn cover(&self, attempt: &Attempt, call: &Trapped) -> bool {
        let program = call.program.as_path();
        // What hookgate does, it has judged and kept itself.
        let is_own = self.own_program.as_deref() == Some(program) || program.ends_with("hookgate");
        let covers = |path: &Path| {
            is_own || is_of_the_kernel(path) || self.is_unwatched(path) || is_git(program) && is_in_git_directory(path)
        };
        match attempt {
            Attempt::Create(path, Kind::Directory) if self.leads_to_unwatched(path) => true,
            // The guard is to know of a new repository, and of one that `git clean` takes away.
            Attempt::Create(path, Kind::Directory) if !is_own && path.ends_with(".git") => false,
            Attempt::Remove { path, .. } if is_git(program) && is_in_nested_repository(path, call) => false,
            Attempt::Remove { path, .. } | Attempt::Open { path, .. } | Attempt::Create(path, _) => covers(path),
            Attempt::Rename { from, to, .. } | Attempt::Swap(from, to) => covers(from) && covers(to),
            Attempt::Run(_) => true,
            Attempt::Tell(_) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_example_of_the_table_holds() {
        let exemptions = Exemptions { home: "/h".into(), own_program: None, unwatched: OnceLock::new() };
        for (prefix, wanted) in [("# passes: ", true), ("# watched: ", false)] {
            let examples =
                Vec::from_iter(UNWATCHED.lines().filter_map(|it| it.strip_prefix(prefix)).flat_map(|it| it.split(' ')));
            assert!(!examples.is_empty());
            examples
                .iter()
                .for_each(|it| assert_eq!(exemptions.is_unwatched(&Path::new("/h").join(it)), wanted, "{it}"));
        }
        assert!(UNWATCHED.lines().all(|line| GitignoreBuilder::new("").add_line(None, line).is_ok()));
    }
}
