//! Errors, with what they mean for the disk.

use std::io;

use serde::{Deserialize, Serialize};

/// Whether a call changed anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the other names say it all")]
pub enum Effect {
    Applied,
    #[default]
    NotApplied,
    /// The change may have been made, whole or in part. Look before repeating it.
    Unknown,
}

/// The kind of a [`Failure`], for programs to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "docs/protocol.md describes each code")]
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
    /// The system refused, or the code is from a later release.
    #[serde(other)]
    Failed,
}

/// Why a call has no result. A denial is a verdict, and not one of these.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct Failure {
    pub code: Code,
    /// For a person: the cause, and the fix where there is one.
    pub message: String,
    #[serde(default)]
    pub effect: Effect,
    /// After a lost link: the job as which the command runs on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
}

impl Failure {
    /// A failure that changed nothing.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), effect: Effect::NotApplied, job: None }
    }

    /// A failure with [`Code::Invalid`].
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::Invalid, message)
    }

    /// For a failure that came after a change had begun.
    pub fn with_effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    /// A failure has no other place for what is to be said along with it.
    pub fn with_remarks(mut self, remarks: impl IntoIterator<Item = String>) -> Self {
        self.message.extend(remarks.into_iter().map(|remark| format!("\n{remark}")));
        self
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_os_error_is_shown_without_its_number() {
        let failure = Failure::io("cannot read a", rustix::io::Errno::NOENT);
        assert_eq!((failure.code, &*failure.message), (Code::NotFound, "cannot read a: No such file or directory"));
    }

    #[test]
    fn a_failure_survives_a_trip_through_an_io_error() {
        let failure = Failure::io("cannot read a", Failure::new(Code::Timeout, "late").with_effect(Effect::Unknown));
        assert_eq!((failure.code, &*failure.message, failure.effect), (Code::Timeout, "late", Effect::Unknown));
    }
}
