//! Serves any [`Service`] on a pair of byte streams.
//!
//! One thread at a time reads the input, and it handles the request that it reads. When that takes long, `watchdog`
//! has another thread started to read on.

mod lease;
mod link;
mod streams;
mod watchdog;

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex};
use std::thread::Scope;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::wire::{self, Frame};
use crate::work::{STACK_SIZE, guarded};
use crate::{Cancel, Code, Event, Failure, Judge, Query, Service, TICK, Then, Topic, lock};
use link::Link;
use streams::Call;
pub use streams::ChunkReader;
use watchdog::Watchdog;

const MOST_CALLS: usize = 512;
const LONGEST_THREAD_WAIT: Duration = Duration::from_secs(1);

struct Server<'a, S, R> {
    service: &'a S,
    /// `None` once the input has ended.
    input: Mutex<Option<BufReader<R>>>,
    link: Link,
    calls: Mutex<HashMap<String, Arc<Call>>>,
    watchdog: Watchdog,
}

/// A request that has been read, and registered as a running call.
struct Request {
    line: Vec<u8>,
    call: Arc<Call>,
    /// The start of another message has arrived already.
    has_more_behind: bool,
}

/// Returns when the input has ended and every call has finished.
pub fn serve<S>(service: &S, input: impl Read + Send, output: impl Write + Send + 'static)
where
    S: Service<Path: DeserializeOwned>,
{
    let server = Server {
        service,
        input: Mutex::new(Some(BufReader::with_capacity(64 << 10, input))),
        link: Link::new(output),
        calls: Mutex::default(),
        watchdog: Watchdog::default(),
    };
    std::thread::scope(|scope| {
        server.start_reader(scope);
        server.watchdog.run(|| {
            if !server.start_reader(scope) && server.watchdog.try_become_reader() {
                server.read_and_hand_over(scope);
            }
        });
    });
}

impl<S: Service<Path: DeserializeOwned>, R: Read + Send> Server<'_, S, R> {
    /// Starts a thread to read the input, if none is doing so. False if that fails.
    fn start_reader<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> bool {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
        if self.watchdog.try_become_reader()
            && let Err(error) = thread.spawn_scoped(scope, || self.read_and_handle(scope))
        {
            tracing::debug!("cannot start a thread: {error}");
            self.watchdog.stop_reading();
            return false;
        }
        true
    }

    /// Ends with the input, or when another thread has become the reader in the meantime.
    fn read_and_handle<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        while let Some(Request { line, call, has_more_behind }) = self.next_request() {
            self.watchdog.stop_reading();
            if has_more_behind {
                self.start_reader(scope);
            }
            self.handle(&line, &call);
            if !self.watchdog.try_become_reader() {
                return;
            }
        }
        self.watchdog.input_ended();
    }

    /// For the watchdog's own thread, once threads have run short. It handles no request itself, so running calls
    /// still get their input and their `cancel`. A request for which no thread comes free is refused.
    fn read_and_hand_over<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        while let Some(request) = self.next_request() {
            let (request, patience) = (Arc::new(request), Cancel::default().within(Some(LONGEST_THREAD_WAIT)));
            let start = || {
                let (request, thread) = (request.clone(), std::thread::Builder::new().stack_size(STACK_SIZE));
                thread.spawn_scoped(scope, move || self.handle(&request.line, &request.call))
            };
            while let Err(error) = start() {
                if patience.check().is_err() {
                    let message = format!("cannot start a thread ({error}); raise the limit on processes or memory");
                    self.finish(&request.call, Err(Failure::new(Code::Limit, message)));
                    break;
                }
                std::thread::sleep(TICK);
            }
        }
        self.watchdog.input_ended();
    }

    fn handle(&self, line: &[u8], call: &Arc<Call>) {
        self.finish(call, Frame::parse(line).map(|frame| self.dispatch(&frame, call)));
    }

    fn finish(&self, call: &Call, reply: Result<Vec<u8>, Failure>) {
        lock(&self.calls).remove(&call.id.to_string());
        // Frees a thread that is still waiting for this call's input.
        call.cancel.cancel();
        call.flush();
        let _ = self.link.send(&reply.unwrap_or_else(|failure| wire::error(&call.id, None, &failure)));
    }

    fn next_request(&self) -> Option<Request> {
        let mut input = lock(&self.input);
        loop {
            let reader = input.as_mut()?;
            let mut line = Vec::new();
            let accepted = match wire::read_line(reader, &mut line) {
                Ok(true) if line.trim_ascii().is_empty() => continue,
                Ok(true) => self.accept(&line, reader),
                Ok(false) => break,
                // A line over the limit is refused and skipped. Any other error ends the input.
                Err(error) => match error.downcast::<Failure>() {
                    Ok(failure) if line.ends_with(b"\n") || reader.skip_until(b'\n').is_ok() => {
                        Err((Value::Null, failure))
                    }
                    _ => break,
                },
            };
            match accepted {
                Ok(Some(call)) => return Some(Request { line, call, has_more_behind: !reader.buffer().is_empty() }),
                Ok(None) => {}
                Err((id, failure)) => drop(self.link.send(&wire::error(&id, None, &failure))),
            }
        }
        *input = None;
        lock(&self.calls).values().for_each(|call| call.peer_left());
        None
    }

    /// Registers a request, or delivers a message that belongs to a running call.
    #[expect(clippy::result_large_err, reason = "it is called once for each message, and the error is rare")]
    fn accept(&self, line: &[u8], reader: &mut impl Read) -> Result<Option<Arc<Call>>, (Value, Failure)> {
        self.link.heard();
        let anonymous = |failure| (Value::Null, failure);
        let frame = Frame::parse(line).map_err(anonymous)?;
        if let Some(flow) = frame.flow().map_err(anonymous)? {
            let mut bytes = vec![0; if frame.is("data") { flow.bytes } else { 0 }];
            reader.read_exact(&mut bytes).map_err(|error| anonymous(wire::garbled(error)))?;
            match lock(&self.calls).get(&flow.id.to_string()) {
                Some(call) if frame.is("data") => call.receive(bytes),
                Some(call) if frame.is("credit") => call.window.release(flow.bytes),
                Some(call) if frame.is("renew") => call.lease.iter().for_each(|lease| lease.renew(flow.clock)),
                Some(call) => call.cancel.cancel(),
                None => {}
            }
            return Ok(None);
        }
        let id = match (frame.id, frame.method) {
            (Some(id), Some(_)) => id,
            (None, Some(_)) => return Ok(None),
            (id, None) => return Err((id.unwrap_or_default(), wire::garbled("no method"))),
        };
        let mut calls = lock(&self.calls);
        if calls.len() >= MOST_CALLS {
            return Err((id, Failure::new(Code::Limit, "512 calls are running already; wait for one to finish")));
        }
        if calls.contains_key(&id.to_string()) {
            return Err((id, Failure::invalid("that id belongs to a running call; use a new one")));
        }
        let call = Arc::new(Call::new(id, frame.lease));
        calls.insert(call.id.to_string(), call.clone());
        Ok(Some(call))
    }

    fn dispatch(&self, frame: &Frame, call: &Arc<Call>) -> Vec<u8> {
        fn reply<T: Serialize>(call: &Call, work: impl FnOnce() -> Result<T, Failure>) -> Vec<u8> {
            wire::response(&call.id, &guarded(work))
        }
        let service = self.service;
        let mut io = call.io(&self.link);
        match frame.method.as_deref().unwrap_or_default() {
            "hello" => reply(call, || service.hello(frame.params()?)),
            "query" => reply(call, || {
                let request: Query<S::Path> = frame.params()?;
                if matches!(&request.topic, Topic::Job(wanted) if wanted.wait || wanted.follow)
                    || matches!(&request.topic, Topic::Log(filter) if filter.follow)
                {
                    call.ends_with_peer();
                }
                service.query(request, &mut io)
            }),
            "amend" => reply(call, || service.amend(frame.params()?)),
            "commit" => reply(call, || {
                call.ends_with_peer();
                service.commit(frame.params()?, &mut io)
            }),
            "judge" => reply(call, || {
                let request: Judge<S::Path> = frame.params()?;
                if request.then == Then::Commit && matches!(request.event, Event::Exec(_)) {
                    call.ends_with_peer();
                }
                service.judge(request, &mut io)
            }),
            other => {
                let failure = Failure::invalid(format!("no method `{other}`; use hello, judge, commit or query"));
                wire::error(&call.id, Some(-32601), &failure)
            }
        }
    }
}

/// The process's stdout without the standard library's line buffering, which would split every frame.
pub fn raw_stdout() -> io::Result<std::fs::File> {
    use std::os::fd::AsFd;
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}
