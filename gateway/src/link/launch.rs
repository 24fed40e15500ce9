//! Finding, starting and stopping this user's keeper.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use hookgate_config::Dirs;
use hookgate_config::disk::{lock_while, make_private_directory};
use hookgate_helper::Stamp;
use hookgate_protocol::digest::sha256;
use hookgate_protocol::wire::json_line;
use hookgate_protocol::{Cancel, Failure, PROGRAM_VERSION};

use crate::keeper::KEEPER_ARGUMENT;
use crate::keeper_messages::Request;

/// Leaves room for the longest socket name within the 104 bytes that macOS allows.
const LONGEST_DIRECTORY: usize = 64;
/// A caller that was stopped may hold the lock on a directory. Without it, at worst two keepers start.
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(2);
const LONGEST_STOP_WAIT: Duration = Duration::from_secs(1);

/// Where one keeper was found.
pub(super) struct Address {
    socket: PathBuf,
    stamp: Option<Stamp>,
}

impl Address {
    fn connect(socket: PathBuf) -> io::Result<(UnixStream, Self)> {
        let stamp = Stamp::of(&socket);
        Ok((UnixStream::connect(&socket)?, Self { socket, stamp }))
    }

    /// Makes way for a new keeper, unless another caller has. If this one wakes, it finishes its calls and ends.
    pub(super) fn abandon(&self, cancel: &Cancel) -> Result<(), Failure> {
        let remove = || {
            let _lock = lock_directory(self.socket.parent().unwrap_or(&self.socket), cancel)?;
            let is_same = Stamp::of(&self.socket).zip(self.stamp).is_some_and(|(now, then)| now.same_object(&then));
            if is_same { fs::remove_file(&self.socket) } else { Ok(()) }
        };
        let doing = "the connection keeper does not answer and cannot be replaced; end `hookgate --keeper`";
        remove().map_err(|error| Failure::io(doing, error))
    }
}

fn short_digest(text: String) -> String {
    sha256(text).chars().take(8).collect()
}

/// A home may be shared between machines, and the directory in /tmp between homes.
fn name_prefix(dirs: &Dirs) -> String {
    format!("keeper-{}-", short_digest(format!("{:?} {:?}", dirs.state, rustix::system::uname().nodename())))
}

fn directories(dirs: &Dirs) -> impl Iterator<Item = PathBuf> {
    let shared = PathBuf::from(format!("/tmp/hookgate-{}", rustix::process::geteuid().as_raw()));
    let all = dirs.runtime.clone().into_iter().chain([dirs.state.join("run"), shared]);
    all.filter(|directory| directory.as_os_str().len() <= LONGEST_DIRECTORY)
}

fn is_private(directory: &Path) -> bool {
    fs::symlink_metadata(directory).is_ok_and(|found| {
        found.is_dir() && found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o077 == 0
    })
}

pub(super) fn connect(dirs: &Dirs, cancel: &Cancel) -> Result<(UnixStream, Address), Failure> {
    let program = std::env::current_exe().map_err(|error| Failure::io("cannot find hookgate's executable", error))?;
    // Each build has its own keeper, so the two never disagree about their messages.
    let name = name_prefix(dirs) + &short_digest(format!("{PROGRAM_VERSION} {:?}", Stamp::of(&program)));
    let mut private = directories(dirs).filter(|directory| is_private(directory));
    if let Some(found) = private.find_map(|directory| Address::connect(directory.join(&name)).ok()) {
        return Ok(found);
    }
    let mut causes = Vec::new();
    for directory in directories(dirs) {
        match start(&program, &directory, &name, cancel) {
            Ok(started) => return Ok(started),
            Err(error) => causes.push(Failure::io(directory.display(), error).message),
        }
        // Then the directory was not at fault.
        cancel.check()?;
    }
    let doing = "cannot start the connection keeper; set XDG_RUNTIME_DIR to a private directory";
    Err(Failure::io(doing, io::Error::other(causes.join("; "))))
}

/// Lets one caller at a time replace a socket, until the file is closed.
fn lock_directory(directory: &Path, cancel: &Cancel) -> io::Result<File> {
    let file = File::open(directory)?;
    let _ = lock_while(&file, |waited| waited < LONGEST_LOCK_WAIT && cancel.check().is_ok());
    cancel.check()?;
    Ok(file)
}

/// The keeper inherits a socket that already listens, so nobody has to wait for it to come up.
fn start(program: &Path, directory: &Path, name: &str, cancel: &Cancel) -> io::Result<(UnixStream, Address)> {
    make_private_directory(directory)?;
    if !is_private(directory) {
        return Err(io::Error::other("it is not a private directory of this user"));
    }
    let _lock = lock_directory(directory, cancel)?;
    let socket = directory.join(name);
    if let Ok(found) = Address::connect(socket.clone()) {
        return Ok(found);
    }
    let _ = fs::remove_file(&socket);
    let listener = OwnedFd::from(UnixListener::bind(&socket)?);
    let mut command = Command::new(program);
    command.arg(KEEPER_ARGUMENT).current_dir("/").stdin(listener).stdout(Stdio::null()).stderr(Stdio::null());
    let mut keeper = command.spawn()?;
    // It holds our copy of the listener, which would hide the death of the keeper.
    drop(command);
    // A long-lived caller would otherwise collect zombies.
    let _ = std::thread::Builder::new().spawn(move || keeper.wait());
    Address::connect(socket)
}

/// Stops this user's keepers, of any build, and counts them.
pub fn disconnect(dirs: &Dirs) -> usize {
    let prefix = name_prefix(dirs);
    let private = directories(dirs).filter(|directory| is_private(directory));
    let entries = private.filter_map(|directory| fs::read_dir(directory).ok()).flatten().filter_map(Result::ok);
    let sockets = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    sockets.filter(|entry| stop(&entry.path()).is_ok()).count()
}

/// Returns once the keeper has closed the socket, or has been told to and does not answer.
fn stop(socket: &Path) -> io::Result<()> {
    let connected = UnixStream::connect(socket);
    // Even a keeper that is frozen gets no new callers after this.
    let _ = fs::remove_file(socket);
    let mut stream = connected?;
    stream.set_read_timeout(Some(LONGEST_STOP_WAIT))?;
    stream.write_all(&json_line(&Request::Stop))?;
    match stream.read_to_end(&mut Vec::new()) {
        Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
            tracing::warn!("the connection keeper does not answer; it gets no more calls, and ends when it wakes");
            Ok(())
        }
        closed => closed.map(drop),
    }
}
