//! The form in which a helper travels: packed by a program that the host has too, or else as it is.

use std::fs::File;
use std::path::PathBuf;

use hookgate_config::update_file;

use super::files::HelperFile;
use super::memo;
use crate::caller::Caller;

/// Only a build that is not optimised is larger, and packing that takes far longer than sending it.
const LARGEST_TO_PACK: u64 = 32 << 20;

/// A program that packs stdin, and unpacks it with `-dc`.
pub(super) struct Packer {
    pub(super) program: &'static str,
    extension: &'static str,
    options: &'static [&'static str],
}

/// The tightest first.
pub(super) const PACKERS: [Packer; 2] = [
    Packer { program: "xz", extension: "xz", options: &["--check=crc32", "--x86", "--lzma2=preset=3"] },
    Packer { program: "gzip", extension: "gz", options: &[] },
];

/// A file to upload.
pub(super) struct Parcel {
    pub(super) path: PathBuf,
    pub(super) size: u64,
}

impl Parcel {
    pub(super) fn plain(file: &HelperFile) -> Self {
        Self { path: file.path.clone(), size: file.size }
    }

    fn at(path: PathBuf) -> Option<Self> {
        Some(Self { size: path.metadata().ok()?.len(), path })
    }
}

impl Packer {
    /// A package brings the packed form along. Otherwise it is made once, if this machine has the program.
    pub(super) async fn pack(&self, file: &HelperFile, caller: &Caller) -> Option<Parcel> {
        let made = memo::directory(&file.path).join(&file.digest).with_extension(self.extension);
        let _one_at_a_time = file.packing.lock().await;
        let found = Parcel::at(file.path.with_extension(self.extension)).or_else(|| Parcel::at(made.clone()));
        if found.is_some() || file.size > LARGEST_TO_PACK {
            return found;
        }
        let mut command = caller.command(self.program);
        let output = command.args(self.options).stdin(File::open(&file.path).ok()?).output().await.ok()?;
        output.status.success().then(|| update_file(&made, || Ok(output.stdout.clone())))?.ok()?;
        Parcel::at(made)
    }
}
