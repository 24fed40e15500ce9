//! Putting back the modes that sshd insists on. The kernel cannot keep a confined command from changing them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hookgate_protocol::text::show_path;

use crate::scope::Scope;

/// The modes of the account's way in, from before a command.
pub(super) struct LoginModes(Vec<(PathBuf, u32)>);

fn mode_of(path: &Path) -> Option<u32> {
    path.metadata().ok().map(|found| found.permissions().mode())
}

impl LoginModes {
    pub(super) fn note(scope: &Scope) -> Self {
        let paths = ["", ".ssh", ".ssh/authorized_keys"].map(|name| scope.dirs.home.join(name));
        let guarded = paths.into_iter().filter(|_| scope.host.rules.enforced);
        Self(guarded.filter_map(|path| mode_of(&path).map(|mode| (path, mode))).collect())
    }

    /// Gives a warning for each that had changed.
    pub(super) fn restore(self) -> Vec<String> {
        let changed = self.0.into_iter().filter(|(path, mode)| mode_of(path).is_some_and(|now| now != *mode));
        let put_back = |(path, mode): (PathBuf, u32)| {
            let result = fs::set_permissions(&path, Permissions::from_mode(mode));
            let fate = if result.is_ok() { "has been put back" } else { "could not be put back" };
            format!("the command changed the mode of {}, which can lock the account out; it {fate}", show_path(&path))
        };
        changed.map(put_back).collect()
    }
}
