//! One request on a socket to the keeper, with its streams and its cancellation.

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hookgate_protocol::wire::{self, Frame, Window};
use hookgate_protocol::{Cancel, Channel, Code, Effect, Failure, Io, MESSAGE_LIMIT, pump};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::lease::Lease;
use super::socket::{KeeperSocket, SocketWriter};

/// How long a cancelled call waits for the helper to say what came of it.
const GRACE: Duration = Duration::from_millis(400);

/// The helper's answer never came.
pub(super) struct Unanswered {
    pub(super) cause: Failure,
    /// Neither stream has been used, so the call could be made again.
    pub(super) is_untouched: bool,
}

struct Call {
    id: Value,
    writer: SocketWriter,
    window: Window,
    /// Why this side gave up, and when.
    stopped: OnceLock<(Failure, Instant)>,
    /// Trips when the call is over.
    finished: Cancel,
}

/// The inner result is the helper's answer, after which the socket can be used again.
pub(super) fn run<T: DeserializeOwned>(
    socket: &mut KeeperSocket,
    method: &str,
    params: &impl Serialize,
    changes: bool,
    io: &mut Io,
) -> Result<Result<T, Failure>, Unanswered> {
    let id = socket.new_id();
    let mut lease = socket.clock.filter(|_| changes).map(Lease::new);
    let request = wire::request_with_lease(id, method, params, lease.as_mut().map(|lease| lease.grant(&io.cancel)));
    if request.len() > MESSAGE_LIMIT {
        return Ok(Err(wire::oversized()));
    }
    if let Err(failure) = io.cancel.check() {
        return Ok(Err(failure));
    }
    let (writer, window) = (socket.writer.clone(), Window::default());
    let call = Arc::new(Call { id: id.into(), writer, window, stopped: OnceLock::new(), finished: Cancel::default() });
    let mut is_untouched = true;
    let answer = call.exchange(socket, &request, io, &mut lease, &mut is_untouched);
    call.finished.cancel();
    if let (Err(_), Some(lease)) = (&answer, lease) {
        lease.sit_out();
    }
    answer.map_err(|cause| Unanswered { cause, is_untouched })
}

impl Call {
    fn stop(&self, cause: Failure) {
        if self.stopped.set((cause, Instant::now())).is_ok() {
            self.finished.cancel();
            let _ = self.writer.send(&wire::cancel(&self.id), &mut || self.within_grace());
        }
    }

    fn within_grace(&self) -> Result<(), Failure> {
        match self.stopped.get() {
            Some((cause, since)) if since.elapsed() > GRACE => Err(cause.clone()),
            _ => Ok(()),
        }
    }

    fn exchange<T: DeserializeOwned>(
        self: &Arc<Self>,
        socket: &mut KeeperSocket,
        request: &[u8],
        io: &mut Io,
        lease: &mut Option<Lease>,
        is_untouched: &mut bool,
    ) -> Result<Result<T, Failure>, Failure> {
        let cancel = io.cancel.clone();
        self.writer.send(request, &mut || cancel.check())?;
        let check = &mut || {
            if let Err(cause) = cancel.check() {
                self.stop(cause);
            }
            self.within_grace()
        };
        let (mut chunk, mut is_feeding, mut lost) = (Vec::new(), false, None);
        loop {
            let line = socket.line(check)?;
            let frame = Frame::parse(&line)?;
            let Some(flow) = frame.flow()? else {
                // The helper may have finished before it heard that its output was lost.
                return Ok(self.answer(frame)?.and_then(|answer| lost.map_or(Ok(answer), Err)));
            };
            *is_untouched = false;
            if frame.is("data") {
                chunk.resize(flow.bytes, 0);
                socket.read_exact(&mut chunk, check)?;
                if lost.is_some() {
                    continue;
                }
                match (io.output)(flow.channel.unwrap_or(Channel::Stdout), &chunk) {
                    Ok(()) => self.writer.send(&wire::credit(&self.id, chunk.len()), &mut || cancel.check())?,
                    Err(error) => {
                        let failure = Failure::io("cannot pass on the output", error);
                        lost = Some(failure.clone().with_effect(Effect::Applied));
                        self.stop(failure);
                    }
                }
            } else if frame.is("expired") {
                if let Some(lease) = lease.as_mut().filter(|_| self.stopped.get().is_none()) {
                    self.writer.send(&wire::renew(&self.id, lease.renew(flow.clock, &cancel)), check)?;
                }
            } else if is_feeding {
                self.window.release(flow.bytes);
            } else {
                // The first credit asks for the input.
                is_feeding = true;
                let (call, input) = (self.clone(), io.input.take());
                if let Err(error) = std::thread::Builder::new().spawn(move || call.feed(input)) {
                    self.stop(Failure::io("cannot start a thread", error));
                }
            }
        }
    }

    fn answer<T: DeserializeOwned>(&self, frame: Frame) -> Result<Result<T, Failure>, Failure> {
        let Some(error) = frame.error else {
            return frame.result().map(Ok);
        };
        match (Failure::from(error), self.stopped.get()) {
            // This one is the keeper's word, not the helper's.
            (failure, _) if failure.code == Code::LinkLost => Err(failure),
            (failure, Some((cause, _))) if failure.code == Code::Cancelled => {
                Ok(Err(cause.clone().with_effect(failure.effect)))
            }
            (failure, _) => Ok(Err(failure)),
        }
    }

    fn feed(&self, input: Option<Box<dyn Read + Send>>) {
        let mut send = |bytes: &[u8]| {
            self.window.reserve(bytes.len(), &self.finished)?;
            self.finished.check()?;
            let frame = wire::data(&self.id, Channel::Stdin, bytes);
            Ok(self.writer.send(&frame, &mut || self.finished.check())?)
        };
        let mut input = input.unwrap_or_else(|| Box::new(io::empty()));
        // An empty chunk ends the stream.
        if let Err(error) = pump(&mut input, &self.finished, &mut send).and_then(|_| send(&[]))
            && self.finished.check().is_ok()
        {
            self.stop(Failure::io("cannot read the input", error));
        }
    }
}
