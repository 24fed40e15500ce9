//! One request on a lane, with its streams and its cancellation.

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hookgate_protocol::wire::{self, Frame, Window};
use hookgate_protocol::{Cancel, Channel, Code, Failure, Io, MESSAGE_LIMIT, pump};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::lane::{Lane, Writer};

/// How long a cancelled call waits for the helper to say what came of it.
const GRACE: Duration = Duration::from_millis(400);

/// The helper's answer never came.
pub(super) struct Broken {
    pub(super) cause: Failure,
    /// Neither stream has been used, so the call could be made again.
    pub(super) is_untouched: bool,
}

struct Call {
    id: Value,
    writer: Writer,
    window: Window,
    /// Why this side gave up, and when.
    stopped: OnceLock<(Failure, Instant)>,
    /// Trips when the call is over.
    over: Cancel,
}

pub(super) fn run<T: DeserializeOwned>(
    lane: &mut Lane,
    method: &str,
    params: &impl Serialize,
    io: &mut Io,
) -> Result<Result<T, Failure>, Broken> {
    let id = lane.new_id();
    let request = wire::request(id, method, params);
    if request.len() > MESSAGE_LIMIT {
        return Ok(Err(wire::oversized()));
    }
    if let Err(failure) = io.cancel.check() {
        return Ok(Err(failure));
    }
    let (writer, window) = (lane.writer.clone(), Window::default());
    let call = Arc::new(Call { id: id.into(), writer, window, stopped: OnceLock::new(), over: Cancel::default() });
    let mut is_untouched = true;
    let answer = call.converse(lane, &request, io, &mut is_untouched);
    call.over.cancel();
    answer.map_err(|cause| Broken { cause, is_untouched })
}

impl Call {
    fn stop(&self, cause: Failure) {
        if self.stopped.set((cause, Instant::now())).is_ok() {
            self.over.cancel();
            let _ = self.writer.send(&wire::cancel(&self.id), &mut || self.within_grace());
        }
    }

    fn within_grace(&self) -> Result<(), Failure> {
        match self.stopped.get() {
            Some((cause, since)) if since.elapsed() > GRACE => Err(cause.clone()),
            _ => Ok(()),
        }
    }

    fn converse<T: DeserializeOwned>(
        self: &Arc<Self>,
        lane: &mut Lane,
        request: &[u8],
        io: &mut Io,
        is_untouched: &mut bool,
    ) -> Result<Result<T, Failure>, Failure> {
        let cancel = io.cancel.clone();
        self.writer.send(request, &mut || cancel.check())?;
        let check = &mut || {
            cancel.check().unwrap_or_else(|cause| self.stop(cause));
            self.within_grace()
        };
        let (mut chunk, mut is_feeding) = (Vec::new(), false);
        loop {
            let line = lane.line(check)?;
            let frame = Frame::parse(&line)?;
            let Some(flow) = frame.flow()? else { return self.answer(frame) };
            *is_untouched = false;
            if frame.is("data") {
                chunk.resize(flow.bytes, 0);
                lane.fill(&mut chunk, check)?;
                match (io.output)(flow.channel.unwrap_or(Channel::Stdout), &chunk) {
                    Ok(()) => self.writer.send(&wire::credit(&self.id, chunk.len()), &mut || cancel.check())?,
                    Err(error) => self.stop(Failure::io("cannot pass on the output", error)),
                }
            } else if std::mem::replace(&mut is_feeding, true) {
                self.window.release(flow.bytes);
            } else {
                // The first credit asks for the input.
                let (call, input) = (self.clone(), io.input.take());
                let started = std::thread::Builder::new().spawn(move || call.feed(input));
                started.map(drop).unwrap_or_else(|error| self.stop(Failure::io("cannot start a thread", error)));
            }
        }
    }

    fn answer<T: DeserializeOwned>(&self, frame: Frame) -> Result<Result<T, Failure>, Failure> {
        let Some(error) = frame.error else {
            return serde_json::from_str(frame.result.map_or("", |result| result.get())).map(Ok).map_err(wire::garbled);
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
            self.window.reserve(bytes.len(), &self.over)?;
            self.over.check()?;
            let frame = wire::data(&self.id, Channel::Stdin, bytes);
            Ok(self.writer.send(&frame, &mut || self.over.check())?)
        };
        let mut input = input.unwrap_or_else(|| Box::new(io::empty()));
        // An empty chunk ends the stream.
        if let Err(error) = pump(&mut input, &self.over, &mut send).and_then(|_| send(&[]))
            && self.over.check().is_ok()
        {
            self.stop(Failure::io("cannot read the input", error));
        }
    }
}
