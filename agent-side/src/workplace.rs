//! Where a command works: in the directory that it starts in, on a host that `-C` names, or in an attached project.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hookgate_config::{Dirs, Hosts};
use hookgate_gateway::attachments::{Attachment, Attachments};
use hookgate_gateway::{Gateway, HostName, Place};
use hookgate_protocol::{Cancel, Code, Context, Event, Failure, Io, Judge, Kind, Page, Service, Then};

use crate::globals::Globals;
use crate::places::local_path;

/// The working directory and the project.
pub(crate) struct Workplace {
    pub(crate) cwd: Place,
    /// The attachment that made it remote.
    pub(crate) attachment: Option<Attachment>,
    attachments: Attachments,
}

pub(crate) fn current_directory() -> Result<PathBuf, Failure> {
    std::env::current_dir().map_err(|error| Failure::io("cannot find the current directory", error))
}

impl Workplace {
    pub(crate) fn of(globals: &Globals) -> Result<Self, Failure> {
        Self::at(Self::start(globals)?)
    }

    /// As [`Self::at`] takes it. A server keeps this, since a directory may be attached while it runs.
    pub(crate) fn start(globals: &Globals) -> Result<Place, Failure> {
        Ok(match &globals.cwd {
            None => Place::plain(current_directory()?),
            Some(text) => match enrolled_host_in(text)?.filter(|_| Path::new(text).symlink_metadata().is_err()) {
                Some((host, directory)) => on_host(host, directory, globals)?,
                None => from_current_directory(Place::parse(text)?)?,
            },
        })
    }

    /// A plain path is absolute. It is on this machine, unless it leads into an attached directory.
    pub(crate) fn at(written: Place) -> Result<Self, Failure> {
        let Some(path) = written.as_plain() else {
            return Ok(Self { cwd: written, attachment: None, attachments: Attachments::default() });
        };
        let attachments = Attachments::read(&Dirs::from_env())?;
        Ok(match attachments.counterpart(path) {
            Some((attachment, cwd)) => Self { cwd, attachment: Some(attachment.clone()), attachments },
            None => Self { cwd: Place::local(path), attachment: None, attachments },
        })
    }

    pub(crate) fn project(&self) -> &Place {
        self.attachment.as_ref().map_or(&self.cwd, |attachment| &attachment.place)
    }

    pub(crate) fn context(&self) -> Context<Place> {
        Context { cwd: Some(self.cwd.clone()), project: Some(self.project().clone()), ..Context::default() }
    }

    /// An optional PLACE argument, seen from the working directory.
    pub(crate) fn place_or_here(self, argument: Option<&OsString>) -> Result<Place, Failure> {
        match argument {
            Some(argument) => Ok(self.carry_over(Place::parse(argument)?).under(&self.cwd)),
            None => Ok(self.cwd),
        }
    }

    /// A model knows an attached directory by its local path, and may write that for the remote one.
    pub(crate) fn carry_over(&self, place: Place) -> Place {
        self.attachments.carry_over(place)
    }
}

/// From an attached directory, a plain path that leaves it is on that host, as it is for any other argument.
fn from_current_directory(given: Place) -> Result<Place, Failure> {
    let current = Place::plain(current_directory().unwrap_or_else(|_| "/".into()));
    let written = given.under(&current);
    if written.as_plain().is_none() {
        return Ok(written);
    }
    let here = Workplace::at(current)?;
    let leaves = here.attachment.is_some() && here.carry_over(written.clone()) == written;
    Ok(if leaves { given.under(&here.cwd) } else { written })
}

/// The context of a command that starts at the working directory.
pub(crate) fn context_of(globals: &Globals) -> Result<Context<Place>, Failure> {
    Ok(Context { mask: globals.mask, ..Workplace::of(globals)?.context() })
}

/// Splits `box` or `box:dir`, as `scp` takes them.
pub(crate) fn host_in(text: &OsStr) -> Option<(HostName, &OsStr)> {
    let mut parts = text.as_bytes().splitn(2, |byte| *byte == b':');
    let (name, directory) = (str::from_utf8(parts.next()?).ok()?, parts.next().unwrap_or_default());
    let is_name = !name.starts_with('.') && !directory.starts_with(b"//") && !matches!(name, "ssh" | "file");
    HostName::parse(name).ok().filter(|_| is_name).map(|host| (host, OsStr::from_bytes(directory)))
}

/// The same for an enrolled host, whose name may have a port.
fn enrolled_host_in(text: &OsStr) -> Result<Option<(HostName, &OsStr)>, Failure> {
    if host_in(text).is_none() {
        return Ok(None);
    }
    let hosts = Hosts::read(&Dirs::from_env().hosts())?;
    Ok(hosts.hosts.keys().rev().find_map(|name| {
        let rest = text.as_bytes().strip_prefix(name.as_bytes())?;
        let directory = if rest.is_empty() { rest } else { rest.strip_prefix(b":")? };
        Some((HostName::parse(name).ok()?, OsStr::from_bytes(directory)))
    }))
}

/// A relative directory is looked for in the host's enrolled project, and then in its home.
pub(crate) fn on_host(host: HostName, directory: &OsStr, globals: &Globals) -> Result<Place, Failure> {
    let gateway = Gateway::new(globals.options_for_person());
    let project = gateway.enrolment(&host, &globals.cancel())?.and_then(|enrolled| enrolled.project);
    let (home, directory) = (Place::start_of(host).home(), Path::new(directory));
    let below = |base: &Place, path: &Path| match path.strip_prefix("~") {
        Ok(rest) => Place::plain(rest).under(&home),
        Err(_) if path.as_os_str().is_empty() => base.clone(),
        Err(_) => Place::plain(path).under(base),
    };
    let in_home = below(&home, directory);
    let Some(project) = project.map(|project| below(&home, project.as_ref())) else { return Ok(in_home) };
    let in_project = below(&project, directory);
    if in_project == in_home || in_project == project {
        return Ok(in_project);
    }
    match find_directory(&gateway, in_project, &globals.cancel()) {
        Err(failure) if failure.code == Code::NotFound => Ok(in_home),
        found => found,
    }
}

/// Asks a directory's host whether it is there, and gives it with its links resolved.
pub(crate) fn find_directory(gateway: &Gateway, place: Place, cancel: &Cancel) -> Result<Place, Failure> {
    let context = crate::globals::context_at(place.clone());
    let request = Judge::new(Event::List { path: place, page: Page::default() }, context, Then::Stop);
    let verdict = gateway.judge(request, &mut Io::quiet(cancel.clone()))?.verdict;
    match verdict.resources.first() {
        Some(found) if found.kind == Kind::Directory => Place::parse(&found.resolved_path),
        Some(found) => Err(Failure::new(Code::NotFound, format!("{} is not a directory", found.path))),
        None => Err(Failure::new(Code::Denied, verdict.reason)),
    }
}

/// The directory on this machine that `-C` names, whether or not it is attached.
pub(crate) fn given_directory(globals: &Globals) -> Result<Option<PathBuf>, Failure> {
    let Some(place) = globals.cwd.as_ref().map(Place::parse).transpose()? else { return Ok(None) };
    Ok(local_path(&place.under(&Place::local(current_directory().unwrap_or_else(|_| "/".into())))))
}
