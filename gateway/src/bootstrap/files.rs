//! The helper executables that this machine can give to a host.

use std::collections::HashMap;
use std::path::PathBuf;

use hookgate_config::Dirs;
use hookgate_helper::Stamp;
use hookgate_protocol::digest::sha256_of_file;
use tokio::sync::Mutex;

const NAME: &str = "hookgate-helper";

/// A helper executable on this machine.
#[derive(Clone)]
pub(crate) struct HelperFile {
    pub(super) path: PathBuf,
    pub(super) digest: String,
    pub(super) size: u64,
}

/// Each file is hashed once, for as long as it stays the same.
#[derive(Default)]
pub(crate) struct HelperFiles(Mutex<HashMap<Stamp, HelperFile>>);

pub(super) fn this_platform() -> String {
    format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH)
}

/// Turns the words of `uname -s` and `uname -m` into Rust's.
pub(super) fn platform_of(uname: &str) -> String {
    let words = uname.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != ' ', "_");
    let (system, machine) = words.split_once(' ').unwrap_or((&words, "unknown"));
    let arch = match machine {
        "amd64" => "x86_64",
        "arm64" => "aarch64",
        "i386" | "i486" | "i586" | "i686" => "x86",
        "ppc64" | "ppc64le" => "powerpc64",
        arm if arm.starts_with("armv") => "arm",
        other => other,
    };
    format!("{}-{arch}", if system == "darwin" { "macos" } else { system })
}

/// Where a person puts the helper for another platform.
pub(super) fn supplied_path(platform: &str) -> PathBuf {
    Dirs::from_env().data.join("helpers").join(platform).join(NAME)
}

fn beside_this_program() -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?;
    Some(program.canonicalize().unwrap_or(program).with_file_name(NAME))
}

impl HelperFiles {
    pub(crate) async fn for_this_platform(&self) -> Option<HelperFile> {
        self.for_platform(&this_platform()).await
    }

    pub(super) async fn for_platform(&self, platform: &str) -> Option<HelperFile> {
        let installed = if platform == this_platform() { beside_this_program() } else { None };
        let path = installed.into_iter().chain([supplied_path(platform)]).find(|path| path.is_file())?;
        let stamp = Stamp::of(&path)?;
        let mut known = self.0.lock().await;
        if let Some(file) = known.get(&stamp) {
            return Some(file.clone());
        }
        let hash = || Some(HelperFile { digest: sha256_of_file(&path).ok()?, size: path.metadata().ok()?.len(), path });
        let file = tokio::task::spawn_blocking(hash).await.ok()??;
        known.insert(stamp, file.clone());
        Some(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_platform_is_named_as_rust_names_it_and_is_safe_in_a_path() {
        for (uname, platform) in [
            ("Linux x86_64", "linux-x86_64"),
            ("Darwin arm64", "macos-aarch64"),
            ("FreeBSD amd64", "freebsd-x86_64"),
            ("Linux armv7l", "linux-arm"),
            ("../odd", "___odd-unknown"),
        ] {
            assert_eq!(platform_of(uname), platform);
        }
    }
}
