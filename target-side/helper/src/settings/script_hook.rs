//! A hook of any format, and finding the scripts behind it.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_config::{Anchors, HookEvent, OnError, Pattern};
use hookgate_shell::normalize;

use super::Trust;

/// One configured hook: when it fires, what it runs, and whether it may.
#[derive(Clone, Debug)]
pub(crate) struct ScriptHook {
    pub(crate) id: String,
    pub(crate) event: HookEvent,
    pub(crate) format: Format,
    /// The file that defines it.
    pub(crate) source: PathBuf,
    pub(crate) directory: PathBuf,
    pub(crate) timeout: Option<Duration>,
    pub(crate) from_host: bool,
    pub(crate) trust: Trust,
    /// The script that is no longer as it was trusted, if the fault lies there.
    pub(crate) changed_script: Option<PathBuf>,
}

/// Whose convention a hook follows for its payload and its answer.
#[derive(Clone, Debug)]
pub(crate) enum Format {
    Native {
        run: String,
        pattern: Option<Pattern>,
        on_error: OnError,
    },
    /// The source is the script itself.
    Clawdbot,
    Bharat {
        run: String,
        pattern: String,
        event: String,
    },
}

fn is_executable(metadata: &fs::Metadata) -> bool {
    metadata.is_file() && metadata.permissions().mode() & 0o111 != 0
}

fn has_extension(path: &Path, extensions: &str) -> bool {
    path.extension().is_some_and(|extension| extensions.split(' ').any(|known| extension == known))
}

fn has_shebang(path: &Path) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}

/// Clawdbot's test: an executable regular file that is named as a shell script, or has no extension and a `#!` line.
pub(super) fn is_clawdbot_script(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| is_executable(&metadata))
        && (has_extension(path, "sh bash zsh fish") || path.extension().is_none() && has_shebang(path))
}

fn is_interpreter(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word).trim_end_matches(|c: char| c.is_ascii_digit());
    matches!(
        name,
        "." | "source" | "sh" | "bash" | "dash" | "zsh" | "fish" | "python" | "node" | "perl" | "ruby" | "php"
    )
}

/// A path on a hook's command line. It may as well be an argument, or name nothing.
pub(super) struct Mention {
    pub(super) path: PathBuf,
    follows_interpreter: bool,
}

impl Mention {
    pub(super) fn is_script(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|metadata| {
            let is_source = || has_extension(&self.path, "sh bash zsh fish py js mjs cjs ts rb pl php lua awk jq");
            metadata.is_file()
                && (self.follows_interpreter || is_executable(&metadata) || is_source() || has_shebang(&self.path))
        })
    }
}

impl ScriptHook {
    pub(super) fn mentions(&self, anchors: &Anchors) -> Vec<Mention> {
        let (Format::Native { run, .. } | Format::Bharat { run, .. }) = &self.format else {
            return vec![Mention { path: self.source.clone(), follows_interpreter: false }];
        };
        let mut run = run.clone();
        for (variable, value) in [("HOOKGATE_PROJECT", "."), ("PWD", "."), ("HOME", "~")] {
            run = run.replace(&format!("${{{variable}}}"), value).replace(&format!("${variable}"), value);
        }
        let quoted = run.split(['\'', '"']).skip(1).step_by(2).map(String::from).collect::<Vec<_>>();
        let bare = run.replace(['\'', '"'], "");
        let words =
            bare.split(|c: char| c.is_whitespace() || ";|&()<`".contains(c)).chain(quoted.iter().map(String::as_str));
        let words = words.filter(|word| !word.is_empty() && !word.starts_with(['-', '$', '>']));
        let mut previous = "";
        let mention = |word| Mention {
            path: normalize(&anchors.expand(Path::new(word), &self.directory)),
            follows_interpreter: is_interpreter(std::mem::replace(&mut previous, word)),
        };
        words.map(mention).collect()
    }

    /// Whether it runs `hookgate hook AGENT`, as the entries that hookgate installs among BharatCode's do.
    pub(super) fn calls_hookgate(&self) -> bool {
        let (Format::Native { run, .. } | Format::Bharat { run, .. }) = &self.format else { return false };
        let words: Vec<&str> = run.split_whitespace().map(|word| word.trim_matches(['\'', '"'])).collect();
        let after: Vec<&str> = words.into_iter().skip_while(|word| !Path::new(word).ends_with("hookgate")).collect();
        after
            .array_windows()
            .any(|pair| matches!(pair, ["hook", agent] if agent.chars().all(|c| c.is_ascii_lowercase())))
    }
}
