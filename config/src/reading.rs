//! The one place where settings files become text and values, and where their errors get a line and a fix.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

const SETTINGS_LIMIT: u64 = 1 << 20;

/// A fault in a settings file, shown as `file:line: problem. Fix: fix`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{}: {problem}. Fix: {fix}", file.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
#[expect(missing_docs, reason = "the names say it all")]
pub struct SettingsError {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub problem: String,
    pub fix: String,
}

impl SettingsError {
    /// An error about the file as a whole, with no line.
    pub fn new(file: &Path, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { file: file.into(), line: None, problem: problem.into(), fix: fix.into() }
    }

    pub(crate) fn at(mut self, text: &str, offset: usize) -> Self {
        self.line = Some(1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count());
        self
    }

    fn unreadable(file: &Path, error: &io::Error) -> Self {
        Self::new(file, format!("cannot be read ({error})"), "make it a readable file, or remove it")
    }

    /// Turns a parser's message, which may already hold a fix after `; `, into a problem and a fix.
    fn explained(file: &Path, message: &str) -> Self {
        let message = message.trim().replace('\n', ", ");
        if let Some((problem, fix)) = message.split_once("; ") {
            return Self::new(file, problem, fix);
        }
        let mut quoted = message.split('`').skip(1).step_by(2);
        let first = quoted.next().unwrap_or_default();
        let fix = if message.starts_with("unknown") {
            match quoted.min_by_key(|known| strsim::damerau_levenshtein(known, first)) {
                Some(known) if strsim::damerau_levenshtein(known, first) <= 3 => format!("did you mean `{known}`?"),
                _ if message.starts_with("unknown variant") => "use one of the listed names, or remove it".into(),
                _ => "use one of the listed names, move it above the first table if it belongs to none, or remove it"
                    .into(),
            }
        } else if message.starts_with("missing field") {
            format!("add `{first}`")
        } else if message.starts_with("invalid type") {
            "give a value of the expected type".into()
        } else {
            "correct the syntax there".into()
        };
        Self::new(
            file,
            message.replace("unknown field", "unknown key").replace("unknown variant", "unknown value"),
            fix,
        )
    }
}

/// A missing file is `None`.
pub fn read_text(path: &Path) -> Result<Option<String>, SettingsError> {
    match fs::metadata(path) {
        // Opening a FIFO would block for ever.
        Ok(metadata) if !metadata.is_file() => {
            Err(SettingsError::new(path, "is not a regular file", "replace it with a file, or remove it"))
        }
        Ok(_) => read_open(path, &File::open(path).map_err(|error| SettingsError::unreadable(path, &error))?).map(Some),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(SettingsError::unreadable(path, &error)),
    }
}

/// The text of an open file, with `\n` for every kind of line ending. `path` only names it in errors.
pub fn read_open(path: &Path, file: &File) -> Result<String, SettingsError> {
    let mut bytes = Vec::new();
    file.take(SETTINGS_LIMIT + 1).read_to_end(&mut bytes).map_err(|error| SettingsError::unreadable(path, &error))?;
    if bytes.len() as u64 > SETTINGS_LIMIT {
        return Err(SettingsError::new(path, "is over the 1 MiB limit for a settings file", "shorten it"));
    }
    // A byte-order mark is dropped, and may select UTF-16.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(SettingsError::new(path, "is not valid UTF-8", "save it as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub(crate) fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, SettingsError> {
    toml::from_str(text).map_err(|error| {
        SettingsError::explained(path, error.message()).at(text, error.span().map_or(0, |span| span.start))
    })
}

/// Accepts comments and trailing commas. A blank file gives the default.
pub fn parse_json<T: DeserializeOwned + Default>(path: &Path, text: &str) -> Result<T, SettingsError> {
    let options = jsonc_parser::ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        ..Default::default()
    };
    jsonc_parser::parse_to_serde_value::<Option<T>>(text, &options)
        .map(Option::unwrap_or_default)
        .map_err(|error| SettingsError::explained(path, &error.kind().to_string()).at(text, error.range().start))
}

/// Refuses a file from a later release rather than misreading it.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize, serde::Serialize)]
#[serde(try_from = "u32", into = "u32")]
pub(crate) struct VersionOne;

impl TryFrom<u32> for VersionOne {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            1 => Ok(Self),
            _ => Err(format!("version {version} is not known to this hookgate; use version 1, or upgrade hookgate")),
        }
    }
}

impl From<VersionOne> for u32 {
    fn from(_: VersionOne) -> u32 {
        1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        read_open(file.path(), file.as_file()).map_err(|error| error.problem)
    }

    #[test]
    fn marks_and_line_endings_make_no_difference() {
        let marked = "\u{feff}é\r\nb\rc\n";
        let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect::<Vec<u8>>();
        for bytes in ["é\nb\nc\n".into(), marked.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            assert_eq!(read(&bytes).unwrap(), "é\nb\nc\n");
        }
    }

    #[test]
    fn malformed_text_is_refused_rather_than_guessed() {
        let (latin1, lone_surrogate) = (b"caf\xe9", b"\xff\xfe\x00\xd8");
        for bytes in [latin1, lone_surrogate] {
            assert_eq!(read(bytes).unwrap_err(), "is not valid UTF-8");
        }
    }
}
