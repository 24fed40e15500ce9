//! One socket to the keeper, attached to one host. No read or write on it outlasts its caller's deadline, or
//! waits long for a keeper that has stopped.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use hookgate_config::Dirs;
use hookgate_protocol::wire::{self, json_line};
use hookgate_protocol::{Cancel, Code, Failure, TICK, lock};
use rustix::net::RecvFlags;

use super::silence::Silence;
use super::{Prompter, launch};
use crate::helper_clock::HelperClock;
use crate::keeper_messages::{Attach, PULSE, Request, Update, base_call_id};

/// After this a caller attaches afresh, which lets the keeper notice a changed SSH configuration or a stale link.
const LIFETIME: Duration = Duration::from_secs(10);

/// Asked between tries at a blocked read or write. An error gives up.
pub(super) type Check<'a> = &'a mut dyn FnMut() -> Result<(), Failure>;

/// Carries one call at a time, and can be used again afterwards.
pub(super) struct KeeperSocket {
    reader: BufReader<UnixStream>,
    pub(super) writer: SocketWriter,
    pub(super) clock: Option<HelperClock>,
    /// Of the helper that it leads to.
    pub(super) features: Vec<String>,
    silence: Silence,
    last_id: u64,
    opened: SystemTime,
}

/// Shared with the thread that feeds a call's input.
#[derive(Clone)]
pub(super) struct SocketWriter(Arc<Mutex<UnixStream>>);

fn should_retry(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

fn lost(error: io::Error) -> Failure {
    error.downcast().unwrap_or_else(|_| Failure::new(Code::LinkLost, "the connection keeper ended"))
}

impl SocketWriter {
    pub(super) fn send(&self, mut frame: &[u8], check: Check) -> Result<(), Failure> {
        let (mut stream, mut silence) = (lock(&self.0), Silence::default());
        while !frame.is_empty() {
            match stream.write(frame) {
                Ok(written) => (frame, silence) = (frame.get(written..).unwrap_or_default(), Silence::default()),
                Err(error) if should_retry(&error) => check().and_then(|()| silence.tick()).inspect_err(|_| {
                    // Nothing may follow half a frame.
                    let _ = stream.shutdown(std::net::Shutdown::Both);
                })?,
                Err(error) => return Err(lost(error)),
            }
        }
        Ok(())
    }
}

impl KeeperSocket {
    pub(super) fn open(
        dirs: &Dirs,
        attach: &Attach,
        prompter: Option<Prompter>,
        cancel: &Cancel,
    ) -> Result<Self, Failure> {
        let name = &attach.destination.name;
        // A keeper may be leaving just as the caller arrives.
        let mut attempts_left = 3;
        loop {
            attempts_left -= 1;
            let (stream, address) = launch::connect(dirs, cancel)?;
            let mut socket = match Self::new(stream, Silence::at_first(cancel)) {
                // macOS sets no option on a socket whose other end has closed.
                Err(_) if attempts_left > 0 => continue,
                made => made.map_err(|error| Failure::io("cannot use the keeper's socket", error))?,
            };
            let attached = socket.attach(attach, prompter, cancel);
            if socket.silence.is_too_long() {
                tracing::debug!("the connection keeper does not answer, so another takes its place");
                address.abandon(cancel)?;
            }
            return match attached {
                Err(failure) if failure.code == Code::LinkLost && attempts_left > 0 => continue,
                Err(failure) if failure.code == Code::Timeout => {
                    let message = format!("{name} did not answer before the deadline; check that `ssh {name}` works");
                    Err(Failure::new(Code::Unreachable, message))
                }
                result => result.map(|()| socket),
            };
        }
    }

    fn new(stream: UnixStream, silence: Silence) -> io::Result<Self> {
        stream.set_read_timeout(Some(TICK))?;
        stream.set_write_timeout(Some(TICK))?;
        let writer = SocketWriter(Arc::new(Mutex::new(stream.try_clone()?)));
        Ok(Self {
            reader: BufReader::with_capacity(16 << 10, stream),
            writer,
            clock: None,
            features: Vec::new(),
            silence,
            last_id: 0,
            opened: SystemTime::now(),
        })
    }

    fn attach(&mut self, attach: &Attach, prompter: Option<Prompter>, cancel: &Cancel) -> Result<(), Failure> {
        let check = &mut || cancel.check();
        self.writer.send(&json_line(&Request::Attach(attach.clone().into())), check)?;
        loop {
            match serde_json::from_slice(&self.line(check)?).map_err(wire::garbled)? {
                Update::Trace(text) => tracing::debug!("{text}"),
                Update::Warning(text) => tracing::warn!("{text}"),
                Update::Prompt(prompt) => {
                    let answer = prompter.and_then(|ask| ask(&prompt));
                    self.writer.send(&json_line(&answer), check)?;
                }
                Update::Failed(failure) => return Err(failure),
                Update::Ready { socket_number, clock, features } => {
                    (self.clock, self.features) = (clock, features);
                    (self.last_id, self.opened) = (base_call_id(socket_number), SystemTime::now());
                    return Ok(());
                }
            }
        }
    }

    /// The keeper closes idle sockets when it suspects their connection. Looking first keeps a change from being sent
    /// where its effect would be unknown.
    pub(super) fn is_usable(&self) -> bool {
        let peeked = rustix::net::recv(self.reader.get_ref(), &mut [0; 1], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        let is_open_and_quiet = peeked.is_err_and(|error| should_retry(&error.into()));
        self.opened.elapsed().is_ok_and(|age| age < LIFETIME) && is_open_and_quiet
    }

    pub(super) fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn line(&mut self, check: Check) -> Result<Vec<u8>, Failure> {
        let mut line = Vec::new();
        loop {
            check()?;
            let length_before = line.len();
            let read = wire::read_line(&mut self.reader, &mut line);
            if line.len() > length_before {
                self.silence = Silence::default();
            }
            match read {
                Ok(_) if line == PULSE => line.clear(),
                Ok(_) if line.ends_with(b"\n") => return Ok(line),
                Ok(_) => return Err(lost(ErrorKind::UnexpectedEof.into())),
                Err(error) if should_retry(&error) => self.silence.tick()?,
                Err(error) => return Err(lost(error)),
            }
        }
    }

    pub(super) fn read_exact(&mut self, mut buffer: &mut [u8], check: Check) -> Result<(), Failure> {
        while !buffer.is_empty() {
            match self.reader.read(buffer) {
                Ok(0) => return Err(lost(ErrorKind::UnexpectedEof.into())),
                Ok(length) => {
                    (buffer, self.silence) = (buffer.get_mut(length..).unwrap_or_default(), Silence::default())
                }
                Err(error) if should_retry(&error) => check().and_then(|()| self.silence.tick())?,
                Err(error) => return Err(lost(error)),
            }
        }
        Ok(())
    }
}
