//! Sending records to the system log.

use std::io::{self, Write};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::time::Duration;

use rustix::io::Errno;

use crate::sys::SYSLOG_SOCKET;

/// Facility `authpriv`, severity `info`.
const PRIORITY: u8 = 86;
/// rsyslog cuts a message at 8,096 bytes, its own header included.
const LONGEST_MESSAGE: usize = 7000;
const LONGEST_WAIT: Option<Duration> = Some(Duration::from_secs(2));

/// A connection to the daemon, which may listen in either way.
pub(super) enum Syslog {
    Datagrams(UnixDatagram),
    Stream(UnixStream),
}

fn refused(error: io::Error) -> io::Error {
    io::Error::other(format!("syslog at {SYSLOG_SOCKET} refused it: {}", error.kind()))
}

/// A long record goes in numbered parts, each after the name that they share.
fn messages(record: &str, name: &str) -> Vec<String> {
    let (mut parts, mut rest) = (Vec::new(), record);
    while let Some((part, later)) =
        rest.split_at_checked(rest.floor_char_boundary(LONGEST_MESSAGE)).filter(|it| !it.0.is_empty())
    {
        parts.push(part);
        rest = later;
    }
    match parts.len() {
        1 => vec![record.into()],
        all => parts.iter().zip(1..).map(|(part, number)| format!("part {number}/{all} of {name}: [{part}]")).collect(),
    }
}

impl Syslog {
    pub(super) fn connect() -> io::Result<Self> {
        let socket = UnixDatagram::unbound()?;
        socket.set_write_timeout(LONGEST_WAIT)?;
        match socket.connect(SYSLOG_SOCKET) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::PROTOTYPE) => {
                let stream = UnixStream::connect(SYSLOG_SOCKET).map_err(refused)?;
                stream.set_write_timeout(LONGEST_WAIT).map(|()| Self::Stream(stream))
            }
            connected => connected.map(|()| Self::Datagrams(socket)).map_err(refused),
        }
    }

    pub(super) fn send(mut self, record: &[u8], name: &str) -> io::Result<()> {
        for message in messages(&String::from_utf8_lossy(record), name) {
            let message = format!("<{PRIORITY}>hookgate[{}]: {message}", std::process::id());
            let sent = match &mut self {
                Self::Datagrams(socket) => socket.send(message.as_bytes()).map(drop),
                // As the C library ends a message on a stream.
                Self::Stream(stream) => stream.write_all(format!("{message}\0").as_bytes()),
            };
            sent.map_err(refused)?;
        }
        Ok(())
    }
}
