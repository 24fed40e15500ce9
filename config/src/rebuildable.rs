//! The names of what a tool can make again, from `data/rebuildable.txt`.

use std::sync::LazyLock;

const DATA: &str = include_str!("../data/rebuildable.txt");

/// How sure it is that something of a given name can be made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rebuildable {
    /// People use the name too, so it counts only where Git ignores it.
    IfIgnored,
    /// Only tools use the name.
    ByName,
}

/// Each glob, with its example.
fn lines() -> impl Iterator<Item = (Rebuildable, &'static str, &'static str)> {
    let (by_name, if_ignored) = DATA.split_once("[if ignored]").unwrap_or_default();
    [(Rebuildable::ByName, by_name), (Rebuildable::IfIgnored, if_ignored)].into_iter().flat_map(|(level, text)| {
        let entries = text.lines().filter(|line| !line.starts_with(['#', '[']));
        entries.filter_map(|line| line.split_once(' ')).map(move |(glob, example)| (level, glob, example))
    })
}

impl Rebuildable {
    /// `None` for any other name.
    pub fn of(name: &[u8]) -> Option<Self> {
        static GLOBS: LazyLock<Vec<(Rebuildable, &str)>> =
            LazyLock::new(|| lines().map(|(level, glob, _)| (level, glob)).collect());
        // Every name in a project is tried, and real globs would take longer than listing it.
        let matches = |glob: &str| match glob.as_bytes() {
            [b'*', end @ ..] => name.ends_with(end),
            [start @ .., b'*'] => name.starts_with(start),
            whole => name == whole,
        };
        GLOBS.iter().find(|(_, glob)| matches(glob)).map(|(level, _)| *level)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_matches_its_example_and_no_ordinary_name() {
        for (level, glob, example) in lines() {
            assert_eq!(Rebuildable::of(example.rsplit('/').next().unwrap().as_bytes()), Some(level), "{glob}");
        }
        for name in [".env", "env", "data", "out", "dev.sqlite3", "build.rs", "uploads", ".terraform"] {
            assert_eq!(Rebuildable::of(name.as_bytes()), None, "{name}");
        }
    }
}
