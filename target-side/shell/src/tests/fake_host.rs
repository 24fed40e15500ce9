//! A host made of a few maps.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use hookgate_protocol::Kind;

use crate::{Change, Follow, Host, Listing, Metadata, PathClass, Repository, Resolved, Run, Skip};

pub(super) const HOME: &str = "/home/me";
pub(super) const PROJECT: &str = "/home/me/app";
/// Nothing below this directory can be examined.
const BARRED: &str = "/root";
pub(super) const FAULT: &str = "the disk is failing";

/// Relative to the project. A name that ends in a slash is a directory, and `a -> b` is a link.
const SAMPLE: [&str; 13] = [
    ".env",
    ".git/",
    "README.md",
    "build/app.js",
    "current -> src",
    "docs/a b.md",
    "docs/guide.md",
    "logs/2026.log",
    "logs/old.log",
    "src/main.py",
    "src/util.py",
    "../site/index.html",
    "/tmp/",
];

/// Files that can be read, and that no listing shows.
const TEXTS: [(&str, &str); 2] = [("tidy.sh", "rm -r \"$1\" $(other)"), ("reset.sql", "drop table a;")];

enum Node {
    File,
    Directory,
    Link(PathBuf),
}

impl Node {
    fn kind(&self) -> Kind {
        match self {
            Self::File => Kind::File,
            Self::Directory => Kind::Directory,
            Self::Link(_) => Kind::Symlink,
        }
    }
}

pub(super) struct FakeHost {
    nodes: BTreeMap<PathBuf, Node>,
    pub(super) lookups: Cell<usize>,
    /// The number of the one lookup that fails, counted from 1.
    pub(super) failing: Option<usize>,
}

impl FakeHost {
    pub(super) fn sample() -> Self {
        let mut nodes = BTreeMap::new();
        for line in SAMPLE {
            let (name, node) = match line.split_once(" -> ") {
                Some((name, target)) => (name, Node::Link(target.into())),
                None => (line, if line.ends_with('/') { Node::Directory } else { Node::File }),
            };
            let path = crate::normalize(&Path::new(PROJECT).join(name));
            nodes.extend(path.ancestors().skip(1).map(|above| (above.into(), Node::Directory)));
            nodes.insert(path, node);
        }
        Self { nodes, lookups: Cell::new(0), failing: None }
    }

    fn look_up<T>(&self, answer: T) -> io::Result<T> {
        self.lookups.set(self.lookups.get() + 1);
        if self.failing == Some(self.lookups.get()) { Err(io::Error::other(FAULT)) } else { Ok(answer) }
    }

    fn real_path(&self, path: &Path, follow: Follow) -> PathBuf {
        let (mut real, mut components) = (PathBuf::new(), path.components().peekable());
        while let Some(component) = components.next() {
            match component {
                Component::ParentDir => drop(real.pop()),
                other => real.push(other),
            }
            let is_followed = follow == Follow::Last || components.peek().is_some();
            if let Some(Node::Link(target)) = self.nodes.get(&real).filter(|_| is_followed) {
                real = self.real_path(&real.with_file_name(target), Follow::Last);
            }
        }
        real
    }

    fn below(&self, directory: &Path) -> Vec<(PathBuf, Kind)> {
        let directory = self.real_path(directory, Follow::Last);
        let relative = self
            .nodes
            .iter()
            .filter_map(|(path, node)| Some((path.strip_prefix(&directory).ok()?.into(), node.kind())));
        relative.skip(1).collect()
    }
}

impl Host for FakeHost {
    fn variable(&self, name: &str) -> Option<OsString> {
        (name == "USER").then(|| "me".into())
    }

    fn attached_place(&self, _: &Path) -> io::Result<Option<String>> {
        Ok(None)
    }

    fn home_of(&self, account: &str) -> Option<PathBuf> {
        (account == "www").then(|| "/var/www".into())
    }

    fn metadata(&self, path: &Path, follow: Follow) -> io::Result<Metadata> {
        match self.resolve(path, follow)?.kind {
            Kind::Missing => Err(ErrorKind::NotFound.into()),
            kind => Ok(Metadata { kind, size: 1, age: Some(Duration::ZERO) }),
        }
    }

    fn resolve(&self, path: &Path, follow: Follow) -> io::Result<Resolved> {
        let real = self.look_up(self.real_path(path, follow))?;
        if real.starts_with(BARRED) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        let kind = self.nodes.get(&real).map_or(Kind::Missing, Node::kind);
        let has_parent = real.parent().is_none_or(|parent| self.nodes.contains_key(parent));
        Ok(Resolved { requested: path.into(), has_parent, ..Resolved::assumed(&real, kind) })
    }

    fn entries(&self, directory: &Path) -> io::Result<Listing<'_, (OsString, Kind)>> {
        if self.metadata(directory, Follow::Last)?.kind != Kind::Directory {
            return Err(ErrorKind::NotADirectory.into());
        }
        let children = self.below(directory).into_iter().filter(|(path, _)| path.iter().count() == 1);
        Ok(Box::new(children.map(|(path, kind)| self.look_up((path.into(), kind)))))
    }

    fn search(&self, directory: &Path, skip: Skip) -> Listing<'_, (PathBuf, Kind)> {
        let is_skipped = move |path: &Path| {
            skip.hidden && path.to_string_lossy().starts_with('.') || skip.ignored && path.starts_with("build")
        };
        Box::new(
            self.below(directory)
                .into_iter()
                .filter(move |(path, _)| !is_skipped(path))
                .map(|found| self.look_up(found)),
        )
    }

    fn read_start(&self, path: &Path, _: u64) -> io::Result<Option<Vec<u8>>> {
        let text = TEXTS.iter().find(|(name, _)| crate::normalize(path) == Path::new(PROJECT).join(name));
        self.look_up(text.map(|(_, text)| text.as_bytes().into()))
    }

    fn secret_text(&self, _: &Path) -> io::Result<Option<crate::SecretText>> {
        Ok(None)
    }

    fn secret_files(&self, _: &Path) -> io::Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    fn secret_variables(&self, _: Option<&str>) -> crate::SecretText {
        crate::SecretText::default()
    }

    fn permits(&self, _: &Run) -> bool {
        false
    }

    fn repository(&self, _: &Path) -> Box<dyn Repository + '_> {
        Box::new(FakeRepository(self))
    }

    fn is(&self, class: PathClass, path: &Path) -> bool {
        match class {
            PathClass::Secret => path.ends_with(".env"),
            PathClass::Temporary => path.parent().is_some_and(|parent| parent.starts_with("/tmp")),
            PathClass::Guarded => false,
            PathClass::GitControl => path.starts_with(Path::new(PROJECT).join(".git")),
        }
    }

    fn is_answer(&self, error: &io::Error) -> bool {
        error.kind() != ErrorKind::Other
    }

    fn is_cancelled(&self) -> bool {
        false
    }
}

/// On `main`, with `docs/guide.md` edited and the branch `idea` not merged.
struct FakeRepository<'h>(&'h FakeHost);

impl FakeRepository<'_> {
    fn look_up<T>(&self, answer: T) -> Result<T, String> {
        self.0.look_up(answer).map_err(|error| error.to_string())
    }
}

impl Repository for FakeRepository<'_> {
    fn changes(&self, _: bool) -> Result<Vec<Change>, String> {
        self.look_up(vec![Change { path: "docs/guide.md".into(), edited: true, ..Change::default() }])
    }

    fn tracked_files(&self, below: &Path) -> Result<Vec<PathBuf>, String> {
        let tracked = ["README.md", "src/main.py"].map(PathBuf::from);
        self.look_up(tracked.into_iter().filter(|path| path.starts_with(below)).collect())
    }

    fn current_branch(&self) -> Result<Option<String>, String> {
        self.look_up(Some("main".into()))
    }

    fn branches(&self) -> Result<Vec<String>, String> {
        self.look_up(vec!["main".into(), "idea".into()])
    }

    fn config(&self, key: &str) -> Result<Vec<String>, String> {
        self.look_up(if key == "alias.nuke" { vec!["reset --hard".into()] } else { Vec::new() })
    }

    fn has_ref(&self, name: &str) -> Result<bool, String> {
        self.look_up(["HEAD", "main", "idea"].contains(&name.trim_start_matches("refs/heads/")))
    }

    fn is_unmerged(&self, reference: &str, _: &[String]) -> Result<bool, String> {
        self.look_up(reference == "refs/heads/idea")
    }

    fn in_the_way_of(&self, _: &str) -> Result<Vec<Change>, String> {
        self.look_up(Vec::new())
    }

    fn submodules(&self) -> Result<Vec<(PathBuf, Option<String>)>, String> {
        self.look_up(Vec::new())
    }

    fn linked_worktrees(&self) -> Result<Vec<PathBuf>, String> {
        self.look_up(Vec::new())
    }

    fn commits_lost_by_reset(&self, branch: Option<&str>, _: Option<&str>) -> Result<usize, String> {
        self.look_up(usize::from(branch == Some("idea")))
    }
}
