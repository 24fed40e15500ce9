//! Passes frames between one running helper and any number of callers.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hookgate_protocol::wire::{self, Frame};
use hookgate_protocol::{CHUNK, Code, Failure, Hello, Welcome};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::heartbeat::Heartbeat;
use crate::channel::{Channel, RawFrame, Reader, Writer};
use crate::helper_clock::HelperClock;
use crate::keeper_messages::{PULSE, PULSE_INTERVAL, Update, socket_number_of};
use crate::ssh::{Connection, Session};

const IDLE_LIMIT: Duration = Duration::from_secs(600);
/// An older reading of the helper's clock is worth so little that leases would often need renewing.
const CLOCK_LIFETIME: Duration = Duration::from_secs(5);
/// Socket numbers start at 1, so the reply to this call goes to no caller.
const PING_ID: u64 = 0;

/// Frames on their way to one channel. Credits already bound each stream, and a bound here would let one slow caller
/// stall the rest.
struct Outbox(UnboundedSender<Bytes>);

impl Outbox {
    fn new() -> (Self, UnboundedReceiver<Bytes>) {
        let (sender, queue) = unbounded_channel();
        (Self(sender), queue)
    }

    /// A frame for a channel that has closed is dropped. The task that served the channel deals with the closing.
    fn push(&self, frame: impl Into<Bytes>) {
        let _ = self.0.send(frame.into());
    }
}

/// An attached socket, which carries one call at a time. Dropping this closes it, once its outbox is empty.
struct CallerSocket {
    outbox: Outbox,
    running_call: Option<u64>,
}

/// One connection to a helper, shared by the callers that are attached to it.
pub(super) struct Relay {
    to_helper: Outbox,
    /// By socket number.
    sockets: RefCell<HashMap<u64, CallerSocket>>,
    last_socket_number: Cell<u64>,
    heartbeat: Heartbeat,
    clock: Cell<Option<HelperClock>>,
    features: Vec<String>,
    last_ping: Cell<Instant>,
    last_used: Cell<Instant>,
    /// It takes no new calls.
    is_retired: Cell<bool>,
}

impl Relay {
    /// Relays until the helper ends, goes unused, or leaves a ping unanswered for `silence_limit`.
    pub(super) fn start(
        connection: Connection,
        session: Session,
        clock: Option<HelperClock>,
        features: Vec<String>,
        silence_limit: Duration,
    ) -> Rc<Self> {
        let (to_helper, queue) = Outbox::new();
        let relay = Rc::new(Self {
            to_helper,
            sockets: RefCell::default(),
            last_socket_number: Cell::new(0),
            heartbeat: Heartbeat::new(silence_limit),
            clock: Cell::new(clock),
            features,
            last_ping: Cell::new(Instant::now()),
            last_used: Cell::new(Instant::now()),
            is_retired: Cell::new(false),
        });
        let running = relay.clone();
        tokio::task::spawn_local(async move {
            let Session { channel, printed, process, .. } = session;
            let cause = tokio::select! {
                biased;
                cause = running.write_to_helper(channel.writer, queue) => cause,
                cause = running.read_from_helper(channel.reader) => cause,
                cause = running.watch() => cause,
            };
            running.close(&printed.explain(&cause));
            drop((process, connection));
        });
        relay
    }

    pub(super) fn is_open(&self) -> bool {
        !self.to_helper.0.is_closed()
    }

    /// Whether a new call may be trusted to this connection.
    pub(super) async fn is_responsive(&self) -> bool {
        if self.heartbeat.is_overdue() {
            self.suspect();
        }
        if self.is_open() {
            self.heartbeat.wait_if_suspect().await;
        }
        self.is_open() && !self.is_retired.get() && !self.heartbeat.is_suspect()
    }

    /// Calls that are running may still finish.
    pub(super) fn retire(&self) {
        self.is_retired.set(true);
        self.close_idle_sockets();
    }

    /// Callers without a running call have to attach again, and so wait in [`Self::is_responsive`].
    fn suspect(&self) {
        self.heartbeat.suspect();
        self.close_idle_sockets();
        self.ping();
    }

    fn close_idle_sockets(&self) {
        self.sockets.borrow_mut().retain(|_, socket| socket.running_call.is_some());
    }

    fn ping(&self) {
        if self.heartbeat.start_ping() {
            self.last_ping.set(Instant::now());
            self.to_helper.push(wire::request(PING_ID, "hello", &Hello::default()));
        }
    }

    fn pulse(&self) {
        let sockets = self.sockets.borrow();
        sockets.values().filter(|socket| socket.running_call.is_some()).for_each(|socket| socket.outbox.push(PULSE));
    }

    fn close(&self, cause: &str) {
        self.is_retired.set(true);
        for socket in self.sockets.take().into_values() {
            if let Some(id) = socket.running_call {
                socket.outbox.push(wire::error(&id.into(), None, &Failure::new(Code::LinkLost, cause)));
            }
        }
        self.heartbeat.end_waits();
    }

    /// Returns the reason to close the connection, as do the two loops after it.
    async fn watch(&self) -> String {
        loop {
            tokio::time::sleep(PULSE_INTERVAL).await;
            self.pulse();
            let is_busy = self.sockets.borrow().values().any(|socket| socket.running_call.is_some());
            if !is_busy && (self.is_retired.get() || self.last_used.get().elapsed() > IDLE_LIMIT) {
                return "it was closed as unused".into();
            }
            if self.heartbeat.is_lost() {
                return format!("no answer for {} seconds", self.heartbeat.silence_limit.as_secs());
            }
            if self.heartbeat.is_ping_due() || self.clock.get().is_some_and(|clock| clock.age() > CLOCK_LIFETIME) {
                self.ping();
            }
        }
    }

    async fn write_to_helper(&self, mut writer: Writer, mut queue: UnboundedReceiver<Bytes>) -> String {
        while let Some(mut frame) = queue.recv().await {
            // On a slow link a long message holds up the ping, but its progress is a sign of life too.
            while frame.len() > 2 * CHUNK && writer.send(frame.split_to(CHUNK)).await {
                self.heartbeat.extend_ping();
            }
            if !writer.send(frame).await {
                break;
            }
        }
        "the connection closed".into()
    }

    async fn read_from_helper(&self, mut reader: Reader) -> String {
        while reader.fill().await {
            self.heartbeat.heard();
            loop {
                match reader.take_frame_after_noise() {
                    Ok(Some(frame)) if frame.call == Some(PING_ID) => self.read_clock(&frame),
                    Ok(Some(frame)) => self.pass_to_caller(frame),
                    Ok(None) => break,
                    Err(failure) => {
                        return format!("the helper sent a bad message, or a login script printed into it: {failure}");
                    }
                }
            }
        }
        "the connection or the helper ended".into()
    }

    /// If the reply to a ping tells no time, the last reading still holds.
    fn read_clock(&self, reply: &RawFrame) {
        let welcome = Frame::parse(&reply.bytes).and_then(|frame| frame.result::<Welcome>());
        if let (Ok(Welcome { clock: Some(reading), .. }), Some(last)) = (welcome, self.clock.get()) {
            // One stall must not lengthen every lease.
            let round_trip = self.last_ping.get().elapsed().min(2 * last.round_trip);
            self.clock.set(Some(HelperClock::new(reading, round_trip)));
        }
    }

    /// A frame of a call that nobody waits for any more is dropped.
    fn pass_to_caller(&self, frame: RawFrame) {
        let mut sockets = self.sockets.borrow_mut();
        let number = socket_number_of(frame.call.unwrap_or(0));
        let Some(socket) = sockets.get_mut(&number).filter(|socket| socket.running_call == frame.call) else { return };
        socket.outbox.push(frame.bytes);
        if frame.starts_or_ends_call {
            socket.running_call = None;
            self.last_used.set(Instant::now());
            if self.is_retired.get() {
                sockets.remove(&number);
            }
        }
    }

    /// Relays one caller's frames until either side leaves.
    pub(super) async fn serve(&self, caller: Channel) {
        if self.is_retired.get() {
            return;
        }
        let socket_number = self.last_socket_number.get() + 1;
        self.last_socket_number.set(socket_number);
        self.last_used.set(Instant::now());
        let (outbox, queue) = Outbox::new();
        outbox.push(wire::json_line(&Update::Ready {
            socket_number,
            clock: self.clock.get(),
            features: self.features.clone(),
        }));
        self.sockets.borrow_mut().insert(socket_number, CallerSocket { outbox, running_call: None });
        let Channel { reader, mut writer } = caller;
        tokio::select! {
            biased;
            () = write_to_caller(&mut writer, queue) => {}
            () = self.read_from_caller(reader, socket_number) => {}
        }
        let abandoned = self.sockets.borrow_mut().remove(&socket_number).and_then(|socket| socket.running_call);
        if let Some(id) = abandoned {
            self.to_helper.push(wire::cancel(&id.into()));
            // The caller may have left because the helper did not answer.
            self.suspect();
        }
    }

    async fn read_from_caller(&self, mut reader: Reader, socket_number: u64) {
        while reader.fill().await {
            loop {
                match reader.take_frame() {
                    // The request waited here while the keeper was stopped, and not every helper honours leases.
                    Ok(Some(frame)) if frame.starts_or_ends_call && reader.has_peer_left() => return,
                    Ok(Some(frame)) => self.pass_to_helper(frame, socket_number),
                    Ok(None) => break,
                    Err(_) => return,
                }
            }
        }
    }

    /// A socket that is being closed passes nothing on, but stays open until its outbox is empty.
    fn pass_to_helper(&self, frame: RawFrame, socket_number: u64) {
        let mut sockets = self.sockets.borrow_mut();
        let Some(socket) = sockets.get_mut(&socket_number) else { return };
        if frame.starts_or_ends_call {
            socket.running_call = frame.call;
        }
        self.to_helper.push(frame.bytes);
    }
}

async fn write_to_caller(writer: &mut Writer, mut queue: UnboundedReceiver<Bytes>) {
    while let Some(frame) = queue.recv().await {
        if !writer.send(frame).await {
            break;
        }
    }
}
