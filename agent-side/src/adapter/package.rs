//! A JavaScript plugin that is carried inside this program, and unpacked for the agent that loads it.

use std::fs;
use std::path::{Path, PathBuf};

use include_dir::Dir;
use serde_json::{Value, json};

use crate::json::text;
use crate::settings::Change;

/// Tells the plugin where hookgate is.
const RECORD: &str = "installed.json";

/// The files of one plugin.
pub(crate) struct Package {
    /// The files at its top, such as `package.json`, by name.
    pub(crate) manifests: &'static [(&'static str, &'static [u8])],
    /// Its folders, by name.
    pub(crate) folders: &'static [(&'static str, Dir<'static>)],
}

impl Package {
    /// The changes that leave exactly this package in `directory`, set to run `program`.
    pub(crate) fn unpack(&self, directory: &Path, program: &str) -> Vec<Change> {
        let record = format!("{}\n", json!({"version": 1, "program": program}));
        let mut files =
            Vec::from_iter(self.manifests.iter().map(|(name, bytes)| (directory.join(name), bytes.to_vec())));
        files.push((directory.join(RECORD), record.into()));
        for (name, folder) in self.folders {
            add_files(folder, &directory.join(name), &mut files);
        }
        let mut changes = Vec::new();
        for (name, _) in self.folders {
            let present = fs::read_dir(directory.join(name)).into_iter().flatten().flatten().map(|entry| entry.path());
            let stale = present.filter(|path| !files.iter().any(|(file, _)| file.starts_with(path)));
            changes.extend(stale.map(Change::Remove));
        }
        files.retain(|(path, content)| fs::read(path).ok().as_ref() != Some(content));
        changes.extend(files.into_iter().map(|(path, content)| Change::Put { path, content }));
        changes
    }
}

fn add_files(folder: &Dir, base: &Path, files: &mut Vec<(PathBuf, Vec<u8>)>) {
    files.extend(folder.files().map(|file| (base.join(file.path()), file.contents().into())));
    folder.dirs().for_each(|inner| add_files(inner, base, files));
}

/// The hookgate that the package in `directory` runs.
pub(crate) fn recorded_program(directory: &Path) -> Option<String> {
    let record: Value = serde_json::from_slice(&fs::read(directory.join(RECORD)).ok()?).ok()?;
    text(&record, "program").map(String::from)
}
