//! Path patterns.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Anchors;
use crate::prefilter::Prefilter;

/// A glob that matches dotfiles. `/x` is absolute, `~/x` starts at the home, `a/b` starts at the project,
/// and a bare name or `**/x` matches at any depth. `dir/**` also matches `dir`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Pattern {
    text: String,
    start: Start,
    /// What is left to match from `start`.
    glob: String,
    prefilter: Prefilter,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Start {
    Name,
    Root,
    Home,
    Project,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.trim_start_matches('!').is_empty() {
            return Err("the pattern is empty; write a glob such as \"**/*.pem\"".into());
        }
        match fast_glob::validate(&text) {
            Ok(()) => Ok(Self::new(text)),
            Err(error) => {
                Err(format!("`{text}` is not a valid glob ({error}); close the bracket or escape it with \\"))
            }
        }
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.text
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A trailing slash means a directory with all that it holds. As in `.gitignore`, a bare `name/` is found at any depth.
fn expand_directory(glob: &str) -> String {
    let Some(directory) = glob.strip_suffix('/') else { return glob.into() };
    let is_bare_name = !directory.contains('/') && !directory.starts_with('~') && !matches!(directory, "" | ".");
    if is_bare_name { format!("**/{directory}/**") } else { format!("{directory}/**") }
}

impl Pattern {
    pub(crate) fn new(text: String) -> Self {
        let glob = expand_directory(text.trim_start_matches('!'));
        let any_depth = glob.strip_prefix("**/").unwrap_or(&glob);
        let (start, glob) = match glob.strip_prefix("~/") {
            Some(rest) => (Start::Home, rest),
            None if !any_depth.contains('/') => (Start::Name, any_depth),
            None if glob.starts_with('/') || glob.starts_with("**/") => (Start::Root, glob.trim_start_matches('/')),
            None => (Start::Project, glob.trim_start_matches("./")),
        };
        Self { start, prefilter: Prefilter::new(glob), glob: glob.into(), text }
    }

    /// The pattern that matches one absolute path and no other. `None` if that cannot be spelt.
    pub fn exactly(path: &Path) -> Option<Self> {
        let escape = |c: char| "*?[]{}!\\".contains(c).then_some('\\').into_iter().chain([c]);
        path.file_name()?;
        Self::try_from(String::from_iter(path.to_str()?.chars().flat_map(escape))).ok().filter(|it| it.flaw().is_none())
    }

    /// As it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it starts with `!`, and so takes paths out of what earlier patterns protect.
    pub fn is_exemption(&self) -> bool {
        self.text.starts_with('!')
    }

    /// Tells `**/*.ts` from `edit|write`, where a hook's `match` may be either.
    pub fn looks_like_path(&self) -> bool {
        self.text.contains(['/', '.'])
    }

    /// Why it could never match a resolved path, and the fix.
    pub(crate) fn flaw(&self) -> Option<(&'static str, &'static str)> {
        if self.glob.split('/').any(|name| name == "..") {
            Some(("has `..` in a pattern, which no resolved path has", "start the pattern with / or ~/"))
        } else if self.glob.starts_with('$') && self.start == Start::Project {
            Some(("has a variable in a pattern, where none is expanded", "start the pattern with / or ~/"))
        } else if self.glob.contains('|') {
            Some(("has `|` in a pattern, where it is a plain character", "write alternatives as {a,b}"))
        } else {
            None
        }
    }

    /// `path` is absolute. The leading `!` of an exemption is ignored.
    pub fn matches(&self, path: &Path, anchors: &Anchors) -> bool {
        // There /etc, /tmp and /var are links into /private, and people write the short names.
        let may_be_linked = cfg!(target_os = "macos") && self.start == Start::Root;
        let short = may_be_linked.then(|| path.strip_prefix("/private").ok()).flatten();
        self.matches_as_spelt(path, anchors)
            || short.is_some_and(|short| self.matches_as_spelt(&Path::new("/").join(short), anchors))
    }

    fn matches_as_spelt(&self, path: &Path, anchors: &Anchors) -> bool {
        let mut bytes = path.as_os_str().as_bytes();
        if self.start == Start::Name {
            bytes = bytes.rsplit(|&byte| byte == b'/').find(|name| !name.is_empty()).unwrap_or_default();
        }
        if !self.prefilter.may_match(bytes) {
            return false;
        }
        let start = match self.start {
            Start::Name => return fast_glob::glob_match(&self.glob, bytes),
            Start::Root => Some(Path::new("/")),
            Start::Home => Some(anchors.home.as_path()),
            Start::Project => anchors.project.as_deref(),
        };
        let Some(relative) = start.and_then(|start| path.strip_prefix(start).ok()) else { return false };
        let relative = relative.as_os_str().as_bytes();
        fast_glob::glob_match(&self.glob, relative)
            || self.glob.strip_suffix("/**").is_some_and(|directory| fast_glob::glob_match(directory, relative))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_start_where_their_spelling_says() {
        let anchors = Anchors { home: "/h".into(), project: Some("/h/p".into()) };
        for (glob, path, expected) in [
            ("**/.env*", "/h/p/.config/.env.local", true),
            ("**/.git/**", "/h/p/.git", true),
            ("**/node_modules/**", "/h/p/node_modules/.bin/x", true),
            ("*.pem", "/etc/a.pem", true),
            ("data/**", "/h/p/data/a/b", true),
            ("data/**", "/h/p/src/data/a", false),
            ("data/", "/h/p/src/data/a", true),
            ("~/notes/*", "/h/notes/a", true),
            ("/etc/*", "/etc/a/b", false),
            ("**", "/etc/a/b", true),
            ("**/.{aws,kube}/config", "/.kube/config", true),
            ("a/**/b", "/h/p/a/b", true),
            ("log[0-9].{txt,md}", "/h/log1.md", true),
            ("*.{key,p12}", "/h/a.p12", true),
            ("*.{key,p12}", "/h/a.p1", false),
            ("{a,}*", "/h/b", true),
            ("~/.{aws,kube}", "/h/.kube", true),
            ("./", "/h/notes", false),
        ] {
            let pattern = Pattern::try_from(glob.to_owned()).unwrap();
            assert_eq!(pattern.matches(Path::new(path), &anchors), expected, "{glob} on {path}");
        }
    }
}
