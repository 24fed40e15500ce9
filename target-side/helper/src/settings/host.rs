//! The operator's policy, which counts only if nobody but root could have written it.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use hookgate_config::{Anchors, HOST_POLICY, Layer, PolicyFile, SettingsError, read_open};
use hookgate_judge::{Confinement, HostRules};
use hookgate_protocol::digest::sha256;
use rustix::fs::OFlags;

use crate::facts::{Stamp, resolve_or_normalize};

/// The host policy as read at one moment.
pub(crate) struct HostPolicy {
    /// What the judge needs of it, besides its rules.
    pub(crate) rules: HostRules,
    /// Empty when the file is missing or broken.
    pub(crate) file: PolicyFile,
    pub(crate) digest: Option<String>,
    pub(crate) project: Option<PathBuf>,
    stamp: Option<Stamp>,
    cacheable: bool,
}

fn read_if_owned_by_root(path: &Path) -> Result<Option<String>, SettingsError> {
    let unreadable =
        |error| SettingsError::new(path, format!("cannot be read ({error})"), "run `chmod 644` on it as root");
    let file = match File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(unreadable)?,
    };
    let metadata = file.metadata().map_err(unreadable)?;
    if !metadata.is_file() || metadata.uid() != 0 || metadata.mode() & 0o022 != 0 {
        let problem = "a host policy must be a file owned by root and writable by no one else";
        return Err(SettingsError::new(path, problem, "run `chown root` and `chmod 644` on it"));
    }
    read_open(path, &file).map(Some)
}

impl HostPolicy {
    pub(crate) fn load(path: &Path, enforced: bool, home: &Path) -> Self {
        let stamp = Stamp::of(path);
        let text = read_if_owned_by_root(path).and_then(|text| match text {
            // Somebody named this file, so its absence is a fault and not a choice.
            None if path != Path::new(HOST_POLICY) => {
                Err(SettingsError::new(path, "is missing", "create it, or correct --host-policy"))
            }
            text => Ok(text),
        });
        let digest = text.as_ref().ok().and_then(Option::as_ref).map(sha256);
        let parsed = text.and_then(|text| text.map(|text| PolicyFile::parse(path, &text, Layer::Host)).transpose());
        let (file, error) = parsed.map_or_else(|error| (None, Some(error)), |file| (file, None));
        let file = file.unwrap_or_default();
        let anchors = Anchors { home: home.into(), project: None };
        let resolve = |path: &PathBuf| resolve_or_normalize(&anchors.expand(path, home));
        let confinement = file.confine.as_ref().map(|confine| Confinement {
            write: confine.write.iter().map(resolve).collect(),
            read: confine.read.as_ref().map(|read| read.iter().map(resolve).collect()),
            enforceable: crate::sys::can_confine(),
        });
        let cacheable = error.is_none() && !stamp.is_some_and(|stamp| stamp.is_fresh());
        let project = file.project.as_ref().map(resolve);
        let (report_only, client_approvals) = (file.report_only, file.client_approvals);
        let masks_everything = enforced && !report_only && file.secrets.mask == Some(true);
        let rules = HostRules {
            path: path.into(),
            enforced,
            report_only,
            client_approvals,
            masks_everything,
            confinement,
            error,
        };
        Self { rules, file, digest, project, stamp, cacheable }
    }

    pub(crate) fn is_current(&self) -> bool {
        self.cacheable && Stamp::of(&self.rules.path) == self.stamp
    }

    /// Whether a change that cannot be logged is refused.
    pub(crate) fn requires_log(&self) -> bool {
        self.rules.enforced && !self.file.report_only
    }

    /// The confinement that the kernel is to apply to commands and hooks.
    pub(crate) fn confinement(&self) -> Option<&Confinement> {
        self.rules.confinement.as_ref().filter(|_| !self.file.report_only)
    }
}
