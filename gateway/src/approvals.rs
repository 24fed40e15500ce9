//! Events that wait for a person, and the approvals that a person has given.
//!
//! Each is one file, named by the digest of its event. Removing a file is the atomic step that makes an approval
//! single-use. The directory's lock keeps a file from being replaced between a look at it and its removal.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hookgate_config::disk::newest_first;
use hookgate_config::{DirectoryLock, Dirs, update_file};
use hookgate_protocol::digest::sha256;
use hookgate_protocol::questions::Asker;
use hookgate_protocol::text::show_path;
use hookgate_protocol::{Code, Failure};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
const APPROVAL_LIFETIME: Duration = Duration::from_secs(10 * 60);
const HELD_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const MOST_HELD: usize = 100;
const HELD: &str = "held";
const APPROVED: &str = "approved";

/// What an approval is bound to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    event: String,
    facts: String,
}

impl Binding {
    /// `event` identifies the request, and `facts` whatever its verdict rested on.
    pub fn new(event: &[u8], facts: &str) -> Self {
        Self { event: sha256(event), facts: sha256(facts) }
    }

    /// The same event with the same facts always has the same ID, so a retry holds nothing new.
    pub fn id(&self) -> String {
        sha256(format!("{}{}", self.event, self.facts)).chars().take(8).collect()
    }
}

/// What the person is shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct Question {
    pub agent: String,
    pub cwd: String,
    pub rule: String,
    pub reason: String,
    /// The whole command or change, with the verdict.
    pub detail: String,
    #[serde(default)]
    pub offer: Offer,
}

/// How a yes to a question can be remembered.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    /// Tells the session from any other. `None` if there is none.
    pub session: Option<String>,
    /// Each host's share in the question.
    pub askers: Vec<Asker>,
}

/// An event that waits for a person, or has been approved, as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Held {
    version: u32,
    /// When it was held or approved, in seconds since 1970.
    time: u64,
    binding: Binding,
    /// What the person is shown, and so what a yes covers.
    pub question: Question,
}

impl Held {
    /// The ID of its [`Binding`], by which a person picks it.
    pub fn id(&self) -> String {
        self.binding.id()
    }

    /// A time in the future means that the clock was moved, and counts as too old.
    pub fn age(&self) -> Duration {
        now().checked_sub(self.time).map_or(Duration::MAX, Duration::from_secs)
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}

/// A damaged file, or one of another version, approves nothing.
fn read(path: &Path) -> Option<Held> {
    serde_json::from_slice(&fs::read(path).ok()?).ok().filter(|held: &Held| held.version == VERSION)
}

/// One account's held events and unused approvals.
pub struct Approvals {
    directory: PathBuf,
}

impl Approvals {
    /// The directory is made when the first event is held.
    pub fn new(dirs: &Dirs) -> Self {
        Self { directory: dirs.state.join("approvals") }
    }

    fn path(&self, binding: &Binding, state: &str) -> PathBuf {
        self.directory.join(&binding.event).with_extension(state)
    }

    fn failure(&self, error: io::Error) -> Failure {
        Failure::io(format_args!("cannot keep approvals in {}", show_path(&self.directory)), error)
    }

    fn write(&self, binding: &Binding, question: Question, state: &str) -> Result<(), Failure> {
        let held = Held { version: VERSION, time: now(), binding: binding.clone(), question };
        update_file(&self.path(binding, state), || Ok(serde_json::to_vec(&held)?)).map_err(|error| self.failure(error))
    }

    fn lock(&self) -> Result<DirectoryLock, Failure> {
        DirectoryLock::take(&self.directory).map_err(|error| self.failure(error))
    }

    /// Keeps an event until a person looks at it, in place of any earlier holding of the same event.
    pub fn hold(&self, binding: &Binding, question: Question) -> Result<(), Failure> {
        let _lock = self.lock()?;
        self.write(binding, question, HELD)?;
        for (index, (age, path)) in newest_first(&self.directory).into_iter().enumerate() {
            let surplus = index >= MOST_HELD && path.extension() == Some(HELD.as_ref());
            if surplus || age > HELD_LIFETIME {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    /// What waits for a person, newest first.
    pub fn held(&self) -> Vec<Held> {
        let waiting =
            newest_first(&self.directory).into_iter().filter(|(_, path)| path.extension() == Some(HELD.as_ref()));
        waiting.filter_map(|(_, path)| read(&path)).filter(|held| held.age() <= HELD_LIFETIME).collect()
    }

    /// Records a person's yes to exactly what they were shown.
    pub fn approve(&self, held: Held) -> Result<(), Failure> {
        let _lock = self.lock()?;
        match fs::remove_file(self.path(&held.binding, HELD)) {
            Ok(()) => self.write(&held.binding, held.question, APPROVED),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(Failure::new(Code::NotFound, format!("{} is no longer held; it was approved elsewhere", held.id())))
            }
            Err(error) => Err(self.failure(error)),
        }
    }

    /// Uses up this event's approval, and says whether it was recent and given for the same facts.
    pub fn redeem(&self, binding: &Binding) -> bool {
        let path = self.path(binding, APPROVED);
        let Some(Ok(_lock)) = path.exists().then(|| self.lock()) else { return false };
        let Some(approval) = read(&path) else { return false };
        fs::remove_file(&path).is_ok() && approval.binding == *binding && approval.age() <= APPROVAL_LIFETIME
    }
}
