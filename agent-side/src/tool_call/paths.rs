//! The file that an agent's tool will really open, given the text that the model wrote.

use std::path::{Component, Path, PathBuf};

use hookgate_config::Dirs;
use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::{Code, Failure, decode_path};

use crate::places::uri_for_scp_spelling;

/// An agent's own change to a path, given the working directory.
pub(crate) type Rewrite = fn(path: PathBuf, cwd: &Path) -> PathBuf;

/// Resolves paths as one agent does in one directory.
#[derive(Clone, Copy)]
pub(crate) struct Paths<'a> {
    pub(crate) cwd: &'a Path,
    rewrite: Rewrite,
    expands_tilde: bool,
}

impl<'a> Paths<'a> {
    pub(crate) fn new(cwd: &'a Path) -> Self {
        Self { cwd, rewrite: |path, _| path, expands_tilde: true }
    }

    pub(super) fn rewritten_by(self, rewrite: Rewrite) -> Self {
        Self { rewrite, ..self }
    }

    pub(super) fn without_tilde(self) -> Self {
        Self { expands_tilde: false, ..self }
    }

    /// The same agent in another directory.
    pub(crate) fn at(self, cwd: &Path) -> Paths<'_> {
        Paths { cwd, ..self }
    }

    /// The absolute path. One that is meant for another host is refused.
    pub(crate) fn resolve(self, text: &str) -> Result<PathBuf, Failure> {
        refuse_remote(text)?;
        let expanded = if self.expands_tilde || !text.starts_with('~') { expand(text) } else { text.into() };
        let path = (self.rewrite)(expanded, self.cwd);
        if path.as_os_str().as_encoded_bytes().contains(&0) {
            return Err(Failure::invalid("a path cannot hold a NUL byte"));
        }
        let path = without_parent_steps(&self.cwd.join(path));
        if !text.contains("://") {
            self.refuse_scp_spelling(&path)?;
        }
        Ok(path)
    }

    /// `box:/srv` means another host, unless there is a folder named `box:` here.
    fn refuse_scp_spelling(self, path: &Path) -> Result<(), Failure> {
        if let Ok(below) = path.strip_prefix(self.cwd)
            && let Some(uri) = below.to_str().and_then(uri_for_scp_spelling)
            && let Some(first_name) = below.iter().next()
            && !self.cwd.join(first_name).exists()
        {
            return refuse_remote(&uri);
        }
        Ok(())
    }
}

fn expand(text: &str) -> PathBuf {
    if let Some(encoded) = text.strip_prefix("file://") {
        decode_path(encoded)
    } else if let Ok(below_home) = Path::new(text).strip_prefix("~") {
        Dirs::from_env().home.join(below_home)
    } else {
        text.into()
    }
}

/// Drops each `..` with the name before it, links or not.
fn without_parent_steps(path: &Path) -> PathBuf {
    let mut folded = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(folded.pop()),
            other => folded.push(other),
        }
    }
    folded
}

/// The host and path of an `ssh://` URI. Some agents join the URI to their directory before a hook sees it.
fn remote_part(text: &str) -> Option<&str> {
    const SCHEME: &str = "ssh:/";
    text.to_ascii_lowercase().match_indices(SCHEME).find_map(|(at, _)| {
        let (before, uri) = text.split_at_checked(at)?;
        let starts_a_name = matches!(before.trim(), "" | "@") || before.ends_with('/');
        uri.get(SCHEME.len()..).filter(|_| starts_a_name).map(|rest| rest.trim_start_matches('/'))
    })
}

/// A built-in tool would work on a local folder named `ssh:`, and report success.
pub(super) fn refuse_remote(text: &str) -> Result<(), Failure> {
    let Some(remote) = remote_part(text) else { return Ok(()) };
    let uri = one_line(&shorten(remote, 300));
    let message = format!(
        "ssh://{uri} is on another host, and this tool only reaches local files. Use the hookgate MCP server's read, \
         list, grep, find, write, edit, delete, move, copy or exec tool with that URI, or the `hookgate` command of \
         the same name."
    );
    Err(Failure::new(Code::Denied, message))
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// The part of a glob before its first wildcard, in whole names.
pub(super) fn fixed_start(glob: &str) -> String {
    glob.split_inclusive('/').take_while(|name| !has_wildcard(name)).collect()
}

/// The file below `root` that a glob such as `**/.env*` all but names.
pub(super) fn singled_out(glob: &str, root: &Path) -> Option<PathBuf> {
    let name = glob.trim_start_matches("**/").trim_matches('*');
    (!has_wildcard(name)).then(|| without_parent_steps(&root.join(name))).filter(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_is_found_however_the_agent_has_mangled_it() {
        for text in ["ssh://box/a", " @SSH://box/a", "/project/ssh:/box/a"] {
            assert_eq!(remote_part(text), Some("box/a"), "{text}");
        }
        assert_eq!(remote_part("openssh:/notes"), None);
    }

    #[test]
    fn a_path_is_made_absolute_without_looking_at_links() {
        let paths = Paths::new(Path::new("/no/such/project"));
        assert_eq!(paths.resolve("a/../../b").unwrap(), Path::new("/no/such/b"));
        assert_eq!(paths.resolve("file:///a%20b").unwrap(), Path::new("/a b"));
        assert_eq!(paths.resolve("box:/srv").unwrap_err().code, Code::Denied);
        assert_eq!(paths.resolve("a\0b").unwrap_err().code, Code::Invalid);
    }

    #[test]
    fn a_glob_starts_with_its_whole_names() {
        assert_eq!(fixed_start("src/app*/x.rs"), "src/");
        assert_eq!(fixed_start("**/x"), "");
        assert_eq!(fixed_start("/etc/hosts"), "/etc/hosts");
    }
}
