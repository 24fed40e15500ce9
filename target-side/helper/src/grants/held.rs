//! The questions that wait, in the account's state directory.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_config::disk::newest_first;
use hookgate_config::update_file;
use hookgate_protocol::digest::sha256;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::VERSION;

const DIRECTORY: &str = "held";
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const MOST_HELD: usize = 100;
const LARGEST: u64 = 8 << 20;

/// One call, as the operator is shown it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) policy: String,
    pub(crate) cwd: String,
    pub(crate) op: String,
    /// The whole command, or the event as JSON.
    pub(crate) detail: String,
    pub(crate) reasons: Vec<String>,
    /// A digest of the files and scripts that it is about.
    pub(crate) facts: String,
}

impl Request {
    pub(crate) fn digest(&self) -> String {
        sha256(serde_json::to_vec(self).unwrap_or_default())
    }
}

/// A request, and the rules that ask about it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Held {
    version: u32,
    #[serde(flatten)]
    pub(crate) request: Request,
    pub(crate) rules: Vec<String>,
}

impl Held {
    pub(crate) fn new(request: Request, rules: Vec<String>) -> Self {
        Self { version: VERSION, request, rules }
    }

    /// It follows from all of the content, and is too long for two contents to be given the same.
    pub(crate) fn id(&self) -> String {
        format!("{:.32}", sha256(format!("{} {:?}", self.request.digest(), self.rules)))
    }

    /// Says whether it was not waiting already.
    pub(crate) fn store(&self, state: &Path) -> io::Result<bool> {
        let stale = newest_first(&state.join(DIRECTORY))
            .into_iter()
            .enumerate()
            .filter(|(rank, (age, _))| *rank >= MOST_HELD || *age > LIFETIME);
        // Another process may be at it too.
        stale.for_each(|(_, (_, file))| drop(fs::remove_file(file)));
        let file = state.join(DIRECTORY).join(self.id());
        let is_new = !file.exists();
        update_file(&file, || Ok(serde_json::to_vec(self)?)).map(|()| is_new)
    }

    /// Once it has been answered and done.
    pub(crate) fn drop_answered(id: &str, state: &Path) {
        let _ = fs::remove_file(state.join(DIRECTORY).join(id));
    }

    /// Newest first. Root reads the account's files here, so it follows no link and waits for no pipe.
    pub(crate) fn all(state: &Path) -> Vec<Self> {
        let read = |file: PathBuf| {
            let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
            let mut bytes = Vec::new();
            File::options()
                .read(true)
                .custom_flags(flags)
                .open(&file)
                .ok()?
                .take(LARGEST)
                .read_to_end(&mut bytes)
                .ok()?;
            serde_json::from_slice::<Self>(&bytes)
                .ok()
                .filter(|held| held.version == VERSION && file.ends_with(held.id()))
        };
        let recent =
            newest_first(&state.join(DIRECTORY)).into_iter().filter(|(age, file)| *age < LIFETIME && file.is_file());
        recent.take(MOST_HELD + 1).filter_map(|(_, file)| read(file)).collect()
    }
}
