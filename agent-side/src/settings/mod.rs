//! Editing another program's settings so that every byte that need not change stays as it was.
//!
//! A file is read, changed in memory, and turned into a [`Change`]. Only [`Change::apply`] writes.

mod change;
mod json_edit;
mod json_file;
mod text_file;
mod toml_file;

pub(crate) use change::Change;
pub(crate) use json_file::{JsonFile, replace_entry};
pub(crate) use text_file::refusal;
pub(crate) use toml_file::{TomlFile, set_text};
