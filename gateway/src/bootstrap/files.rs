//! The helper executables that this machine can give to a host.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use hookgate_config::Dirs;
use hookgate_helper::Stamp;
use tokio::sync::Mutex;

use super::memo;

const NAME: &str = "hookgate-helper";

/// A helper executable on this machine.
#[derive(Clone)]
pub(crate) struct HelperFile {
    pub(super) path: PathBuf,
    pub(super) digest: String,
    pub(super) size: u64,
    /// Held while it is packed, which many hosts may be waiting for.
    pub(super) packing: Arc<Mutex<()>>,
}

/// Each file is hashed once, for as long as it stays the same.
#[derive(Default)]
pub(crate) struct HelperFiles(Mutex<HashMap<Stamp, HelperFile>>);

/// As in `linux-x86_64`.
fn this_platform() -> String {
    format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH)
}

/// Guessing it saves asking the host first. A Mac's servers mostly run Linux on x86-64.
pub(super) fn likeliest_platform() -> String {
    if cfg!(target_os = "linux") { this_platform() } else { "linux-x86_64".into() }
}

/// Turns the words of `uname -s` and `uname -m` into Rust's.
pub fn platform_of(uname: &str) -> String {
    let words = uname.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != ' ', "_");
    let (system, machine) = words.split_once(' ').unwrap_or((&words, "unknown"));
    let arch = match machine {
        "amd64" | "x64" => "x86_64",
        "arm64" => "aarch64",
        "i386" | "i486" | "i586" | "i686" => "x86",
        "ppc64" | "ppc64le" => "powerpc64",
        arm if arm.starts_with("armv") => "arm",
        other => other,
    };
    format!("{}-{arch}", if system == "darwin" { "macos" } else { system })
}

/// Where the helper for a platform goes that no package has brought.
pub fn supplied_helper(platform: &str) -> PathBuf {
    Dirs::from_env().data.join("helpers").join(platform).join(NAME)
}

/// The helper that a host of this platform would get. One that came with this program is of its version, and so goes first.
pub fn helper_for(platform: &str) -> Option<PathBuf> {
    let program = std::env::current_exe().and_then(|program| program.canonicalize()).ok();
    let beside = program.as_ref().filter(|_| platform == this_platform()).map(|program| program.with_file_name(NAME));
    let prefix = program.as_ref().and_then(|program| program.ancestors().nth(2));
    let packaged = prefix.map(|prefix| prefix.join("lib/hookgate/helpers").join(platform).join(NAME));
    [packaged, beside, Some(supplied_helper(platform))].into_iter().flatten().find(|path| path.is_file())
}

impl HelperFiles {
    pub(crate) async fn for_likeliest_platform(&self) -> Option<HelperFile> {
        self.for_platform(&likeliest_platform()).await
    }

    pub(super) async fn for_platform(&self, platform: &str) -> Option<HelperFile> {
        let path = helper_for(platform)?;
        let stamp = Stamp::of(&path)?;
        let mut known = self.0.lock().await;
        if let Some(file) = known.get(&stamp) {
            return Some(file.clone());
        }
        let hash = move || {
            let (digest, size) = (memo::digest(&path, stamp).ok()?, path.metadata().ok()?.len());
            Some(HelperFile { path, digest, size, packing: Arc::default() })
        };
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
