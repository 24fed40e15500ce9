//! What the calls in inline code do, as the tables under `data/calls` say it.

use serde::Deserialize;

use super::programs::Role;

/// What a library's function does with its arguments.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LibraryCall {
    /// In full, whatever name the code imports it under. A method of a path takes that path as its first argument.
    pub names: Vec<String>,
    /// The roles of its first arguments.
    pub arguments: Vec<Role>,
    /// Its second argument is a mode such as `"w"`, which says what is done to the first.
    pub takes_mode: bool,
    /// The setting without which it removes no directory.
    pub needs: Option<String>,
    /// It does nothing, and returns this.
    pub makes: Option<Makes>,
    /// Code that uses it and is stopped in the tests' fixture. Only the tests read it.
    pub example: String,
}

/// What a call returns.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Makes {
    /// The module that its argument names.
    Module,
    /// Its arguments, joined as a path.
    Path,
    /// The same, with a leading `~` expanded.
    PathFromHome,
    /// The account's home.
    Home,
}
