//! The operator's policy, which counts only if nobody but root could have written it.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_config::{Anchors, Confine, Dirs, HOST_POLICY, Layer, PolicyFile, SettingsError, read_open};
use hookgate_judge::{Confinement, HostRules};
use hookgate_protocol::digest::sha256;
use rustix::fs::OFlags;

use crate::facts::{Stamp, resolve_or_normalize};
use crate::sys::{Bound, can_bound};

const SESSION_HOURS: f64 = 12.0;
const DNS_PORT: u16 = 53;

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

pub(crate) fn read_if_owned_by_root(path: &Path) -> Result<Option<String>, SettingsError> {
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

fn confinement_of(confine: &Confine, dirs: &Dirs, resolve: impl Fn(&PathBuf) -> PathBuf) -> Confinement {
    let all = |paths: &Vec<PathBuf>| Vec::from_iter(paths.iter().map(&resolve));
    let stated = [
        (Bound::Files, true),
        (Bound::Tcp, confine.connect.is_some()),
        (Bound::Udp, confine.udp.is_some()),
        (Bound::Sockets, confine.sockets.is_some()),
    ];
    let goes_with_tcp = |bound| confine.connect.is_some() && can_bound(bound);
    let mut hide = all(&confine.hide);
    // The undo store would hold copies of what is hidden.
    hide.extend((!hide.is_empty()).then(|| resolve(&dirs.undo_store())));
    Confinement {
        write: all(&confine.write),
        read: confine.read.as_ref().map(all),
        hide,
        tcp: confine.connect.clone(),
        udp: confine.udp.clone().or_else(|| goes_with_tcp(Bound::Udp).then(|| vec![DNS_PORT])),
        sockets: confine.sockets.as_ref().map(all).or_else(|| goes_with_tcp(Bound::Sockets).then(Vec::new)),
        lack: stated.into_iter().find(|(bound, is_stated)| *is_stated && !can_bound(*bound)).map(|(it, _)| it.need()),
    }
}

impl HostPolicy {
    pub(crate) fn load(path: &Path, enforced: bool, dirs: &Dirs) -> Self {
        let stamp = Stamp::of(path);
        let text = read_if_owned_by_root(path).and_then(|text| match text {
            // Somebody named this file, so its absence is a fault and not a choice.
            None if path != Path::new(HOST_POLICY) => {
                Err(SettingsError::new(path, "is missing", "create it, or correct --host-policy"))
            }
            text => Ok(text),
        });
        let loaded = Self::from_text(path, text, enforced, dirs);
        Self { cacheable: loaded.cacheable && !stamp.is_some_and(|stamp| stamp.is_fresh()), stamp, ..loaded }
    }

    /// A candidate, which is judged with as if it stood in this one's place and were enforced.
    pub(crate) fn replaced_by(&self, text: &str, dirs: &Dirs) -> Self {
        let mut candidate = Self::from_text(&self.rules.path, Ok(Some(text.into())), self.rules.enforced, dirs);
        (candidate.rules.report_only, candidate.file.report_only) = (false, false);
        Self { stamp: Stamp::of(&self.rules.path), ..candidate }
    }

    fn from_text(path: &Path, text: Result<Option<String>, SettingsError>, enforced: bool, dirs: &Dirs) -> Self {
        let digest = text.as_ref().ok().and_then(Option::as_ref).map(sha256);
        let parsed = text.and_then(|text| text.map(|text| PolicyFile::parse(path, &text, Layer::Host)).transpose());
        let (file, error) = parsed.map_or_else(|error| (None, Some(error)), |file| (file, None));
        let file = file.unwrap_or_default();
        let anchors = Anchors { home: dirs.home.clone(), project: None };
        let resolve = |path: &PathBuf| resolve_or_normalize(&anchors.expand(path, &dirs.home));
        let confinement = file.confine.as_ref().map(|confine| confinement_of(confine, dirs, resolve));
        let cacheable = error.is_none();
        let project = file.project.as_ref().map(resolve);
        let (report_only, client_approvals) = (file.report_only, file.client_approvals);
        let masks_everything = enforced && !report_only && file.secrets.mask == Some(true);
        let rules = HostRules {
            path: path.into(),
            enforced,
            report_only,
            client_approvals,
            operator_approvals: enforced && file.operator_approvals,
            // Their bytes cannot be masked.
            serves_transfers: enforced
                && file.secrets.mask != Some(true)
                && file.gate.as_ref().is_some_and(|it| it.transfers),
            masks_everything,
            confinement,
            error,
        };
        Self { rules, file, digest, project, stamp: None, cacheable }
    }

    pub(crate) fn is_current(&self) -> bool {
        self.cacheable && Stamp::of(&self.rules.path) == self.stamp
    }

    pub(crate) fn longest_session(&self) -> Duration {
        let hours = self.file.gate.as_ref().and_then(|gate| gate.session_hours).unwrap_or(SESSION_HOURS);
        Duration::from_secs_f64(hours * 3600.0)
    }

    /// Whether a change that cannot be logged is refused.
    pub(crate) fn requires_log(&self) -> bool {
        self.rules.enforced && !self.file.report_only
    }

    /// Whether even a command that needs a set-id program is watched.
    pub(crate) fn demands_watch(&self) -> bool {
        self.file.commands.watch == Some(true) && !self.file.report_only
    }

    /// The confinement that the kernel is to apply to commands and hooks.
    pub(crate) fn confinement(&self) -> Option<&Confinement> {
        self.rules.confinement.as_ref().filter(|_| !self.file.report_only)
    }
}
