//! The operator's answers, beside the host policy and as much root's as that is.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_config::disk::make_private_directory;
use hookgate_protocol::digest::random_token;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Held, VERSION};
use crate::settings::read_if_owned_by_root;

/// In the account's state directory: a file for each grant that has been used.
const USED: &str = "used-grants";
/// How long a yes to one call waits to be used.
const ONE_CALL: Duration = Duration::from_secs(60 * 60);

/// An operator's yes. Anybody on the host can read it, so it holds nothing of the request's text.
#[derive(Serialize, Deserialize)]
pub(crate) struct Grant {
    version: u32,
    pub(crate) id: String,
    uid: u32,
    /// The digest of the one request that it covers. Without one it covers every question of its rules.
    pub(crate) request: Option<String>,
    pub(crate) rules: Vec<String>,
    pub(crate) by: String,
    /// In seconds since 1970.
    pub(crate) until: i64,
    /// Tells it from an earlier yes to the same request.
    token: String,
}

fn directory(policy: &Path) -> PathBuf {
    policy.with_added_extension("grants")
}

impl Grant {
    /// Without a `span` it is for one call.
    pub(crate) fn new(held: &Held, uid: u32, by: String, span: Option<Duration>) -> io::Result<Self> {
        Ok(Self {
            version: VERSION,
            id: held.id(),
            uid,
            request: span.is_none().then(|| held.request.digest()),
            rules: held.rules.clone(),
            by,
            until: Timestamp::now().checked_add(span.unwrap_or(ONE_CALL)).map_err(io::Error::other)?.as_second(),
            token: random_token().map_err(io::Error::other)?,
        })
    }

    fn file(&self, policy: &Path) -> PathBuf {
        directory(policy).join(format!("{}-{}.json", self.uid, self.id))
    }

    fn has_expired(&self) -> bool {
        self.until <= Timestamp::now().as_second()
    }

    /// One that is damaged, or not root's, grants nothing.
    fn stored(policy: &Path) -> impl Iterator<Item = Self> {
        let files = fs::read_dir(directory(policy)).into_iter().flatten().flatten();
        let grants =
            files.filter_map(|file| serde_json::from_str::<Self>(&read_if_owned_by_root(&file.path()).ok()??).ok());
        grants.filter(|grant| grant.version == VERSION)
    }

    /// Those of one account that have neither run out nor been used.
    pub(crate) fn in_force(policy: &Path, uid: u32, state: &Path) -> Vec<Self> {
        let is_unused = |grant: &Self| !state.join(USED).join(&grant.token).exists();
        Self::stored(policy).filter(|grant| grant.uid == uid && !grant.has_expired() && is_unused(grant)).collect()
    }

    pub(crate) fn store(&self, policy: &Path) -> io::Result<()> {
        let directory = directory(policy);
        fs::create_dir_all(&directory)?;
        fs::set_permissions(&directory, Permissions::from_mode(0o755))?;
        Self::stored(policy).filter(Self::has_expired).try_for_each(|old| old.revoke(policy))?;
        let mut staged = tempfile::NamedTempFile::new_in(directory)?;
        staged.write_all(&serde_json::to_vec(self)?)?;
        staged.as_file().set_permissions(Permissions::from_mode(0o644))?;
        Ok(staged.persist(self.file(policy)).map(drop)?)
    }

    pub(crate) fn revoke(&self, policy: &Path) -> io::Result<()> {
        fs::remove_file(self.file(policy))
    }

    /// Of several callers at once, only one succeeds. A grant for a while is never used up.
    pub(crate) fn use_up(&self, state: &Path) -> io::Result<()> {
        if self.request.is_some() {
            make_private_directory(&state.join(USED))?;
            File::create_new(state.join(USED).join(&self.token))?;
        }
        Held::drop_answered(&self.id, state);
        Ok(())
    }
}
