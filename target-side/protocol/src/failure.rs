//! Errors, with what they mean for the disk.

use std::io;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Applied,
    #[default]
    NotApplied,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    /// A malformed argument, URI or request.
    Invalid,
    /// A garbled message.
    Protocol,
    Version,
    Limit,
    NotFound,
    /// An edit's text matches nowhere, or more than once.
    NoMatch,
    /// The facts changed between the verdict and the act.
    Changed,
    /// The plan is unknown, used or expired.
    Plan,
    NotApproved,
    Denied,
    Settings,
    NotEnrolled,
    Unreachable,
    HostKey,
    Login,
    /// The helper could not be installed or started.
    Helper,
    LinkLost,
    Timeout,
    Cancelled,
    Internal,
    #[serde(other)]
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub code: Code,
    pub message: String,
    #[serde(default)]
    pub effect: Effect,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), effect: Effect::NotApplied }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::Invalid, message)
    }

    pub fn with_effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    /// An I/O error, led by what was being done. A failure that travelled inside the error keeps its code.
    pub fn io(doing: impl std::fmt::Display, error: impl Into<io::Error>) -> Self {
        let error = match error.into().downcast::<Self>() {
            Ok(failure) => return failure,
            Err(error) => error,
        };
        let code = if error.kind() == io::ErrorKind::NotFound { Code::NotFound } else { Code::Failed };
        let text = error.to_string();
        let cause = match error.kind() {
            io::ErrorKind::StorageFull => "the disk is full",
            _ => text.split(" (os error").next().unwrap_or_default(),
        };
        Self::new(code, format!("{doing}: {cause}"))
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        io::Error::other(failure)
    }
}

impl From<hookgate_config::SettingsError> for Failure {
    fn from(error: hookgate_config::SettingsError) -> Self {
        Self::new(Code::Settings, error.to_string())
    }
}
