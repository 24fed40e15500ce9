//! Words as paths. Nothing here looks at a disk.

use std::path::{Component, Path, PathBuf};

use super::{Unknown, Word};

/// Folds `.` and `..` as text.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            Component::CurDir => {}
            other => normal.push(other),
        }
    }
    normal
}

impl Word {
    /// An absolute path of which nothing else is known.
    pub(crate) fn somewhere() -> Self {
        Self::from("/") + Unknown::Any
    }

    /// The path that it names, with a placeholder for each unknown part.
    pub(crate) fn to_path(&self) -> PathBuf {
        self.to_os().into()
    }

    pub(crate) fn base_name(&self) -> Self {
        self.trim_end('/').after_last('/')
    }

    /// Names the thing itself, and not what it links to. The root keeps its slash.
    pub(crate) fn without_final_slash(&self) -> Self {
        Some(self.trim_end('/')).filter(|path| !path.is_empty()).unwrap_or_else(|| "/".into())
    }

    /// For a path on a host where the home is the working directory: spells `~` and `~/x` as relative paths.
    pub(crate) fn relative_to_home(&self) -> Option<Self> {
        let rest = self.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        Some(Self::from(".") + &rest)
    }

    pub(crate) fn parent(&self) -> Self {
        match self.trim_end('/').rsplit_once('/') {
            Some((parent, _)) if !parent.is_empty() => parent,
            _ if self.starts_with('/') => "/".into(),
            _ => ".".into(),
        }
    }

    /// `name` as seen from this directory.
    pub(crate) fn join(&self, name: &Self) -> Self {
        if name.starts_with('/') || self.is_empty() {
            return name.clone();
        }
        self.clone() + if self.ends_with('/') { "" } else { "/" } + name
    }

    /// Whether reading this path reads the standard input.
    pub(crate) fn names_stdin(&self) -> bool {
        let in_devices = self.starts_with("/dev/");
        let is_descriptor = (in_devices || self.starts_with("/proc/")) && self.base_name() == "0";
        self == "-" || is_descriptor || in_devices && self.base_name() == "stdin"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_parents_are_as_basename_and_dirname_give_them() {
        for (path, parent, name) in [("a/b/", "a", "b"), ("/a", "/", "a"), ("a", ".", "a"), ("/", "/", "")] {
            assert_eq!((Word::from(path).parent(), Word::from(path).base_name()), (parent.into(), name.into()));
        }
    }

    #[test]
    fn an_unknown_directory_leaves_the_name_known() {
        let path = Word::somewhere().join(&".env".into());
        assert!(path.is_unknown());
        assert_eq!(path.base_name(), ".env");
    }
}
