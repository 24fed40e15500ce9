//! Path patterns.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A glob that matches dotfiles. `/x` is absolute, `~/x` starts at the home, `a/b` starts at the project,
/// and a bare name or `**/x` matches at any depth. `dir/**` also matches `dir`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Pattern(pub(crate) String);

/// What relative patterns and paths in settings start from.
#[derive(Clone, Debug)]
pub struct Anchors {
    pub home: PathBuf,
    pub project: Option<PathBuf>,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(mut text: String) -> Result<Self, String> {
        if text.trim_start_matches('!').is_empty() {
            return Err("the pattern is empty; write a glob such as \"**/*.pem\"".into());
        }
        if let Err(error) = fast_glob::validate(&text) {
            return Err(format!("`{text}` is not a valid glob ({error}); close the bracket or escape it with \\"));
        }
        if text.ends_with('/') {
            let at_any_depth = !text.trim_end_matches('/').contains('/') && !text.starts_with(['/', '~']);
            text = match (at_any_depth, text.strip_prefix('!')) {
                (true, Some(rest)) => format!("!**/{rest}**"),
                (true, None) => format!("**/{text}**"),
                (false, _) => format!("{text}**"),
            };
        }
        Ok(Self(text))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Pattern {
    pub fn is_exemption(&self) -> bool {
        self.0.starts_with('!')
    }

    /// `path` is absolute. The leading `!` of an exemption is ignored.
    pub fn matches(&self, path: &Path, anchors: &Anchors) -> bool {
        let glob = self.0.trim_start_matches('!');
        let any_depth = glob.strip_prefix("**/").unwrap_or(glob);
        if !any_depth.contains('/') {
            return fast_glob::glob_match(any_depth, path.file_name().unwrap_or_default().as_bytes());
        }
        let (glob, start) = if let Some(rest) = glob.strip_prefix("~/") {
            (rest, Some(anchors.home.as_path()))
        } else if glob.starts_with('/') || glob.starts_with("**/") {
            (glob.trim_start_matches('/'), Some(Path::new("/")))
        } else {
            (glob.trim_start_matches("./"), anchors.project.as_deref())
        };
        let Some(relative) = start.and_then(|start| path.strip_prefix(start).ok()) else { return false };
        let relative = relative.as_os_str().as_bytes();
        fast_glob::glob_match(glob, relative)
            || glob.strip_suffix("/**").is_some_and(|directory| fast_glob::glob_match(directory, relative))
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
        ] {
            let pattern = Pattern::try_from(glob.to_owned()).unwrap();
            assert_eq!(pattern.matches(Path::new(path), &anchors), expected, "{glob} on {path}");
        }
    }
}
