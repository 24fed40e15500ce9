//! The file that an agent's tool will really open, given the text that the model wrote.

use std::collections::VecDeque;
use std::fs;
use std::path::{Component, Path, PathBuf};

use hookgate_config::Dirs;
use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::{Code, Failure, decode_path};

use crate::agents::{Agent, uri_for_scp_spelling};

const MOST_DIRECTORIES: usize = 500;

#[derive(Clone, Copy)]
pub(super) struct Paths<'a> {
    pub(super) agent: Agent,
    pub(super) cwd: &'a Path,
}

/// Such a tool would work on a local folder named `ssh:`, and report success.
pub(super) fn refuse_remote(text: &str) -> Result<(), Failure> {
    // Some agents join the URI to their directory before a hook sees it.
    let start =
        text.to_ascii_lowercase().match_indices("ssh:/").map(|(at, _)| at).find(|&at| {
            text.get(..at).is_some_and(|before| matches!(before.trim(), "" | "@") || before.ends_with('/'))
        });
    let Some(rest) = start.and_then(|at| text.get(at + "ssh:".len()..)) else { return Ok(()) };
    let uri = one_line(&shorten(rest.trim_start_matches('/'), 300));
    let message = format!(
        "ssh://{uri} is on another host, and this tool only reaches local files. Use the hookgate MCP server's read, \
         list, grep, find, write, edit, delete, move, copy or exec tool with that URI, or the `hookgate` command of \
         the same name."
    );
    Err(Failure::new(Code::Denied, message))
}

fn first_name(path: &Path) -> &Path {
    path.iter().next().map_or(path, Path::new)
}

/// Drops each `..` with the name before it, links or not.
fn fold(path: &Path) -> PathBuf {
    let mut folded = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(folded.pop()),
            other => folded.push(other),
        }
    }
    folded
}

impl Paths<'_> {
    pub(super) fn resolve(self, text: &str) -> Result<PathBuf, Failure> {
        refuse_remote(text)?;
        let mut path = match (text.strip_prefix("file://"), Path::new(text).strip_prefix("~")) {
            (Some(encoded), _) => decode_path(encoded),
            (_, Ok(below)) => Dirs::from_env().home.join(below),
            _ => text.into(),
        };
        if self.agent == Agent::Gemini {
            path = self.as_gemini_reads(&path.to_string_lossy());
        }
        if path.as_os_str().as_encoded_bytes().contains(&0) {
            return Err(Failure::invalid("a path cannot hold a NUL byte"));
        }
        let path = fold(&self.cwd.join(path));
        if let Some(below) = path.strip_prefix(self.cwd).ok().filter(|_| !text.contains("://"))
            && let Some(uri) = below.to_str().and_then(uri_for_scp_spelling)
            && !self.cwd.join(first_name(below)).exists()
        {
            refuse_remote(&uri)?;
        }
        Ok(path)
    }

    /// Gemini CLI drops a leading `@` that is no part of a name, and undoes percent-encoding if all of it is valid.
    fn as_gemini_reads(self, text: &str) -> PathBuf {
        let is_named = || text.split('/').next().is_some_and(|first| self.cwd.join(first).exists());
        let text = text.strip_prefix('@').filter(|_| !is_named()).map_or(text, |rest| rest.trim_start_matches('/'));
        let is_escape =
            |after: &str| after.get(..2).is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let decoded = text.split('%').skip(1).all(is_escape).then(|| decode_path(text));
        decoded.filter(|decoded| decoded.to_str().is_some()).unwrap_or_else(|| text.into())
    }

    /// The files that an edit may change: if a relative path leads nowhere, Gemini CLI seeks one that ends so.
    pub(super) fn resolve_edited(self, text: &str) -> Result<Vec<PathBuf>, Failure> {
        let path = self.resolve(text)?;
        let searches = self.agent == Agent::Gemini && Path::new(text).is_relative() && !path.exists();
        let Some(ending) = path.strip_prefix(self.cwd).ok().filter(|_| searches) else { return Ok(vec![path]) };
        let (mut queue, mut found) = (VecDeque::from([self.cwd.to_path_buf()]), Vec::new());
        for _ in 0..MOST_DIRECTORIES {
            let Some(directory) = queue.pop_front() else { break };
            found.extend(Some(directory.join(ending)).filter(|candidate| candidate.is_file()));
            let entries = fs::read_dir(directory).into_iter().flatten().flatten();
            let below = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            queue.extend(below.filter(|entry| entry.file_name() != ".git").map(|entry| entry.path()));
        }
        Ok(if found.is_empty() { vec![path] } else { found })
    }
}

fn is_wild(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// The part of a glob before its first wildcard, in whole names.
pub(super) fn fixed_start(glob: &str) -> String {
    glob.split_inclusive('/').take_while(|name| !is_wild(name)).collect()
}

/// The file below `root` that a glob such as `**/.env*` all but names.
pub(super) fn singled_out(glob: &str, root: &Path) -> Option<PathBuf> {
    let name = glob.trim_start_matches("**/").trim_matches('*');
    (!is_wild(name)).then(|| fold(&root.join(name))).filter(|path| path.is_file())
}
