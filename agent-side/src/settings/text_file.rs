//! The text of a settings file, whatever its format.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use hookgate_config::SettingsError;
use hookgate_protocol::Failure;

use super::change::Change;

/// An agent may keep its history beside its settings, so the usual limit would be too low.
const SIZE_LIMIT: u64 = 64 << 20;
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The failure for a file that hookgate will not edit.
pub(crate) fn refusal(path: &Path, line: Option<usize>, problem: impl Into<String>, fix: &str) -> Failure {
    SettingsError { line, ..SettingsError::new(path, problem, format!("{fix}; hookgate has left it untouched")) }.into()
}

/// A file's exact text. A missing file is empty.
pub(super) struct TextFile {
    pub(super) path: PathBuf,
    whole: String,
}

impl TextFile {
    pub(super) fn read(path: &Path) -> Result<Self, Failure> {
        let refuse = |problem: &str, fix| Err(refusal(path, None, problem, fix));
        let read = match fs::metadata(path) {
            Ok(metadata) if !metadata.is_file() => return refuse("is not a regular file", "replace it with a file"),
            Ok(metadata) if metadata.len() > SIZE_LIMIT => return refuse("is over the 64 MiB limit", "shorten it"),
            Ok(_) => fs::read_to_string(path),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            Err(_) if path.is_symlink() => return refuse("is a broken link", "restore its target, or remove it"),
            Err(_) => Ok(String::new()),
        };
        match read {
            Ok(whole) if !whole.contains('\0') => Ok(Self { path: path.into(), whole }),
            Err(error) if error.kind() != ErrorKind::InvalidData => {
                refuse(&format!("cannot be read ({error})"), "make it a readable file")
            }
            Ok(_) | Err(_) => refuse("is not valid UTF-8", "save it as UTF-8"),
        }
    }

    pub(super) fn has_byte_order_mark(&self) -> bool {
        self.whole.starts_with(BYTE_ORDER_MARK)
    }

    /// The text after any byte-order mark.
    pub(super) fn body(&self) -> &str {
        self.whole.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.whole)
    }

    pub(super) fn syntax_error(&self, offset: usize, problem: &str) -> Failure {
        let line = 1 + self.body().bytes().take(offset).filter(|&byte| byte == b'\n').count();
        let problem = format!("cannot be parsed ({})", problem.trim().replace('\n', ", "));
        refusal(&self.path, Some(line), problem, "correct the syntax there")
    }

    pub(super) fn changed_to(self, body: &str) -> Option<Change> {
        let mark = if self.has_byte_order_mark() { BYTE_ORDER_MARK } else { "" };
        let after = format!("{mark}{body}");
        (after != self.whole).then_some(Change::Settings { path: self.path, before: self.whole, after })
    }
}
