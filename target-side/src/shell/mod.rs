//! Finds a command's effects. Until it can read a command, every one is a doubt.

use std::ffi::{OsStr, OsString};

use hookgate_config::Rule;

use crate::facts::RunFact;
use crate::prepare::{Prepared, Scope};
use crate::protocol::{Code, Delivery, Exec, Failure};

pub(crate) const SHELL_FROM_STDIN: &str = "shell.stdin";

pub(crate) fn analyse(_: &Exec, _: &Scope) -> Result<Prepared, Failure> {
    Err(Failure::new(Code::Failed, "commands cannot be judged yet"))
}

pub(crate) fn analyse_delivery(_: &Delivery, _: &Scope) -> Result<Prepared, Failure> {
    Err(Failure::new(Code::Failed, "commands cannot be judged yet"))
}

pub(crate) fn estimate(_: &str, _: &str, _: &Scope) -> Prepared {
    Prepared::default()
}

pub(crate) fn runs(_: &str, _: &Scope) -> Vec<RunFact> {
    Vec::new()
}

pub(crate) fn rule_matches(_: &Rule, _: &RunFact) -> bool {
    false
}

pub(crate) fn wildcard_match(glob: &str, text: &str) -> bool {
    fast_glob::glob_match(glob, text)
}

pub(crate) fn display(text: &str) -> String {
    crate::text::one_line(text)
}

pub(crate) fn to_os(text: &str) -> OsString {
    text.into()
}

pub(crate) fn from_os(text: &OsStr) -> String {
    text.to_string_lossy().into()
}
