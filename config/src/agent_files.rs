//! The agents' settings files that the helper guards, as `data/agent-files.txt` lists them.

use std::sync::LazyLock;

static LIST: LazyLock<List> = LazyLock::new(|| List::parse(include_str!("../data/agent-files.txt")));

/// A guarded file in a directory that an environment variable names.
#[derive(Debug, PartialEq)]
pub struct MovableFile {
    /// The variable's name.
    pub variable: &'static str,
    /// The agent resolves the links in the variable's value.
    pub resolves_links: bool,
    /// The file's path below that directory.
    pub name: &'static str,
}

#[derive(Default)]
struct List {
    anywhere: Vec<&'static str>,
    movable: Vec<MovableFile>,
}

impl List {
    fn parse(text: &'static str) -> Self {
        let mut list = Self::default();
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            match MovableFile::parse(line) {
                Some(file) => list.movable.push(file),
                None => list.anywhere.push(line),
            }
        }
        list
    }
}

impl MovableFile {
    fn parse(line: &'static str) -> Option<Self> {
        let (directory, name) = line.strip_prefix('$')?.split_once('/')?;
        let resolved = directory.strip_prefix("real(").and_then(|rest| rest.strip_suffix(')'));
        Some(Self { variable: resolved.unwrap_or(directory), resolves_links: resolved.is_some(), name })
    }
}

/// The relative paths that are guarded in the home, the project and any other directory.
pub fn anywhere() -> &'static [&'static str] {
    &LIST.anywhere
}

/// The guarded files that an environment variable can move.
pub fn movable() -> &'static [MovableFile] {
    &LIST.movable
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_line_is_read() {
        let list = List::parse("# An agent\n\n.a/b\n$A_HOME/c/d\n$real(B_HOME)/e\n");
        assert_eq!(list.anywhere, [".a/b"]);
        assert_eq!(
            list.movable,
            [
                MovableFile { variable: "A_HOME", resolves_links: false, name: "c/d" },
                MovableFile { variable: "B_HOME", resolves_links: true, name: "e" },
            ]
        );
    }

    /// The helper looks for these names only in a path that has a hidden part.
    #[test]
    fn every_relative_name_is_hidden() {
        for name in anywhere() {
            assert!(name.starts_with('.') && *name == name.trim(), "{name:?}");
        }
    }

    #[test]
    fn every_variable_is_well_formed() {
        for file in movable() {
            assert!(file.variable.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_'), "{file:?}");
        }
    }
}
