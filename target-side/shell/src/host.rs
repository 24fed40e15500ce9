//! All that the analysis can learn about the host that would run a command.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_config::Rebuildable;
use hookgate_protocol::Kind;

use crate::run::Run;

/// A host, seen read-only. Every path is absolute.
pub trait Host {
    /// A variable that the command would inherit.
    fn variable(&self, name: &str) -> Option<OsString>;
    /// The home directory of another account, for `~name`.
    fn home_of(&self, account: &str) -> Option<PathBuf>;
    /// The `ssh://` place that an absolute path stands for, if it leads into an attached directory.
    fn attached_place(&self, path: &Path) -> io::Result<Option<String>>;
    /// What is at a path. Nothing there is an error.
    fn metadata(&self, path: &Path, follow: Follow) -> io::Result<Metadata>;
    /// Where a path leads. It need not exist.
    fn resolve(&self, path: &Path, follow: Follow) -> io::Result<Resolved>;
    /// The names in a directory, in any order. Links are not followed.
    fn entries(&self, directory: &Path) -> io::Result<Listing<'_, (OsString, Kind)>>;
    /// The paths below a directory, relative to it, less those that a search such as `fd` would pass over.
    fn search(&self, directory: &Path, skip: Skip) -> Listing<'_, (PathBuf, Kind)>;
    /// The start of a regular file. `None` for anything else, and for what the caller may not simply read.
    fn read_start(&self, path: &Path, most: u64) -> io::Result<Option<Vec<u8>>>;
    /// The Git repository whose worktree starts at `root`.
    fn repository(&self, root: &Path) -> Box<dyn Repository + '_>;
    /// Whether the host's settings put a path in a class.
    fn is(&self, class: PathClass, path: &Path) -> bool;
    /// What a file that is known to hold secrets holds. `None` for any other, and for one that is no short text.
    fn secret_text(&self, path: &Path) -> io::Result<Option<SecretText>>;
    /// The files below a directory for which [`Self::secret_text`] may have an answer.
    fn secret_files(&self, below: &Path) -> io::Result<Vec<PathBuf>>;
    /// The inherited variables, or `only` that one, as `env` would print them.
    fn secret_variables(&self, only: Option<&str>) -> SecretText;
    /// Whether the host's settings permit a command by name, which vouches for any script that it runs.
    fn permits(&self, run: &Run) -> bool;
    /// Whether an error tells what the command would find too, as "no such file" does. Any other is a failed lookup.
    fn is_answer(&self, error: &io::Error) -> bool;
    /// The caller no longer waits for the answer.
    fn is_cancelled(&self) -> bool;
}

/// Some text, and the secrets in it.
#[derive(Default)]
pub struct SecretText {
    /// All of it.
    pub text: String,
    /// Whatever in it must not be shown.
    pub secrets: Vec<Secret>,
}

/// One secret value.
#[derive(Clone, Debug, PartialEq)]
pub struct Secret {
    /// The variable that holds it, or else what it is called.
    pub name: String,
    /// As it is spelt in its text.
    pub value: String,
    /// The host would mask it. Otherwise it is merely not known to be harmless.
    pub is_certain: bool,
}

/// Entries that are read only as far as they are needed.
pub type Listing<'a, T> = Box<dyn Iterator<Item = io::Result<T>> + 'a>;

/// One Git repository of a host. An error says why it cannot be read.
pub trait Repository {
    /// What differs from the last commit. A deleted file is left out, since restoring it loses nothing.
    fn changes(&self, with_ignored: bool) -> Result<Vec<Change>, String>;
    /// The tracked paths at or below a path, relative to the root.
    fn tracked_files(&self, below: &Path) -> Result<Vec<PathBuf>, String>;
    /// `None` on a detached HEAD.
    fn current_branch(&self) -> Result<Option<String>, String>;
    /// The local branches.
    fn branches(&self) -> Result<Vec<String>, String>;
    /// Every value of a key, in order.
    fn config(&self, key: &str) -> Result<Vec<String>, String>;
    /// Whether `name` is a revision.
    fn has_ref(&self, name: &str) -> Result<bool, String>;
    /// Whether a ref has work that no other has, not even squashed. Those in `going` do not count. All names are full.
    fn is_unmerged(&self, reference: &str, going: &[String]) -> Result<bool, String>;
    /// How many commits only `branch` reaches, by default the current one, and `target` does not.
    /// With no target, the most that any could lose.
    fn commits_lost_by_reset(&self, branch: Option<&str>, target: Option<&str>) -> Result<usize, String>;
    /// The untracked and ignored files that a checkout of `revision` would write something else over.
    fn in_the_way_of(&self, revision: &str) -> Result<Vec<Change>, String>;
    /// Each submodule's path from the root, with the commit that the index has for it, if that is known.
    fn submodules(&self) -> Result<Vec<(PathBuf, Option<String>)>, String>;
    /// The roots of the linked worktrees.
    fn linked_worktrees(&self) -> Result<Vec<PathBuf>, String>;
}

/// Where a command starts, and how closely it is to be followed.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    /// The account's home directory.
    pub home: PathBuf,
    /// The working directory.
    pub cwd: PathBuf,
    /// The project's root.
    pub project: Option<PathBuf>,
    /// Variables that the caller adds to the host's own.
    pub variables: BTreeMap<String, String>,
    /// The account's own shell will run it, and not bash.
    pub in_account_shell: bool,
    /// For a command that is running already, and is given more input.
    pub resumed: Option<Resumed>,
    /// It comes from a script on another host.
    pub from_script: bool,
    /// Its output may reach the model without being masked.
    pub is_exposed: bool,
    /// What the verdict will depend on.
    pub scrutiny: Scrutiny,
}

/// How far a running command has got.
#[derive(Clone, Debug, Default)]
pub struct Resumed {
    /// What it has been given on stdin, in pieces of whole lines.
    pub earlier_input: Vec<String>,
    /// Where the processes that read its stdin are seen to be.
    pub directories: Vec<PathBuf>,
}

/// What matters to whoever judges the effects. Each one makes the analysis report more.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scrutiny {
    /// Commands are permitted one by one, so whatever could smuggle one in is a doubt.
    pub strict: bool,
    /// The caller is not trusted, and could change the disk between judging and running.
    pub enforced: bool,
    /// Single paths matter, even inside a tree or where nothing exists yet.
    pub path_rules: bool,
    /// The caller may only look, on other hosts too.
    pub read_only: bool,
}

/// Whether a symlink in the last component is followed. Links in parents always are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Follow {
    /// As `cat` does.
    Last,
    /// As `rm` does.
    ParentsOnly,
}

/// What `find` can test a file for.
#[derive(Clone, Copy, Debug)]
pub struct Metadata {
    /// Never [`Kind::Missing`].
    pub kind: Kind,
    /// In bytes.
    pub size: u64,
    /// Since its last change; `None` for a time in the future.
    pub age: Option<Duration>,
}

/// A path, and where it leads.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// As it was asked for.
    pub requested: PathBuf,
    /// With no link, `.` or `..` left on the way.
    pub path: PathBuf,
    /// What is there.
    pub kind: Kind,
    /// `None` where nothing is there.
    pub id: Option<FileId>,
    /// The directory that holds it, or would, exists.
    pub has_parent: bool,
    /// It is the root of a mounted filesystem.
    pub is_mount_point: bool,
}

impl Resolved {
    /// A path that is taken to be of this kind, without a look at the disk.
    pub fn assumed(path: &Path, kind: Kind) -> Self {
        let (requested, path) = (path.into(), crate::word::normalize(path));
        Self { requested, path, kind, id: None, has_parent: true, is_mount_point: false }
    }
}

/// What makes a file the same one under any name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId {
    /// Its filesystem.
    pub device: u64,
    /// Its number there.
    pub inode: u64,
}

/// What a search passes over.
#[derive(Clone, Copy, Debug)]
pub struct Skip {
    /// Names that start with a dot.
    pub hidden: bool,
    /// What `.gitignore` and its kin name.
    pub ignored: bool,
}

/// The kinds of path that the analysis treats with more care, or with less.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PathClass {
    /// Protected from being read.
    Secret,
    /// Below a temporary root.
    Temporary,
    /// One of the files that hookgate's own protection rests on, or a directory that holds one.
    Guarded,
    /// Part of the project's Git directory.
    GitControl,
}

/// One path that Git reports as differing from the last commit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    /// Relative to the root.
    pub path: PathBuf,
    /// An untracked or ignored directory is one change.
    pub is_directory: bool,
    /// The index differs from the commit.
    pub staged: bool,
    /// The file differs from the index.
    pub edited: bool,
    /// The edit is a conflict that has not been settled.
    pub conflicted: bool,
    /// Git has been told to assume that it is unchanged, so no stash or commit takes the edit.
    pub hidden: bool,
    /// Git neither tracks nor ignores it.
    pub untracked: bool,
    /// Git ignores it.
    pub ignored: bool,
}

impl Change {
    /// Whether a tool could make it again, going by its name, or by a directory above it that never holds work.
    pub(crate) fn is_rebuildable(&self) -> bool {
        let least = if self.ignored { Rebuildable::IfIgnored } else { Rebuildable::ByName };
        let kind = |name: &OsStr| Rebuildable::of(name.as_encoded_bytes());
        self.path.file_name().and_then(kind) >= Some(least)
            || self.path.iter().any(|name| kind(name) >= Some(Rebuildable::ByName))
    }
}
