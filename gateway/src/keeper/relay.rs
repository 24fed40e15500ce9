//! One running helper, shared by any number of callers, and the watch on whether it is still there.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use hookgate_protocol::{CHUNK, Code, Failure, Hello, wire};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{CALL_BITS, Caller, Frames, Sink, Step, encode};
use crate::ssh::{Connection, Session};

const HEARTBEAT: Duration = Duration::from_secs(5);
/// How long a link that is in doubt gets to answer before a new caller is given a new one.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(1);
const IDLE_LIMIT: Duration = Duration::from_secs(600);

struct Lane {
    to_caller: UnboundedSender<Bytes>,
    call: Option<u64>,
}

/// The queues are unbounded because credits already bound each stream, and one slow caller must not stall the rest.
pub(super) struct Link {
    to_helper: UnboundedSender<Bytes>,
    lanes: RefCell<HashMap<u64, Lane>>,
    last_lane: Cell<u64>,
    /// By the wall clock, which also counts the time that a laptop slept.
    heard: Cell<SystemTime>,
    /// When the heartbeat that is still unanswered was sent.
    pinged: Cell<Option<Instant>>,
    /// A caller gave up on the helper, and nothing has been heard since.
    doubted: Cell<bool>,
    used: Cell<Instant>,
    /// It takes no new calls.
    retired: Cell<bool>,
    news: Notify,
}

impl Link {
    /// After `patience` of silence the link counts as lost.
    pub(super) fn start(connection: Connection, session: Session, patience: Duration) -> Rc<Self> {
        let (to_helper, queue) = unbounded_channel();
        let link = Rc::new(Self {
            to_helper,
            lanes: RefCell::default(),
            last_lane: Cell::new(0),
            heard: Cell::new(SystemTime::now()),
            pinged: Cell::new(None),
            doubted: Cell::new(false),
            used: Cell::new(Instant::now()),
            retired: Cell::new(false),
            news: Notify::new(),
        });
        let running = link.clone();
        tokio::task::spawn_local(async move {
            let Session { frames, sink, complaints, process } = session;
            let cause = tokio::select! {
                biased;
                cause = running.write(sink, queue) => cause,
                cause = running.read(frames) => cause,
                cause = running.watch(patience) => cause,
            };
            running.close(&complaints.after(&cause));
            drop((process, connection));
        });
        link
    }

    pub(super) fn is_open(&self) -> bool {
        !self.to_helper.is_closed()
    }

    fn hear(&self) {
        self.heard.set(SystemTime::now());
        self.pinged.set(None);
        if self.doubted.replace(false) {
            self.news.notify_waiters();
        }
    }

    fn ping(&self) {
        if self.pinged.get().is_none() {
            self.pinged.set(Some(Instant::now()));
            let _ = self.to_helper.send(wire::request(0, "hello", &Hello::default()).into());
        }
    }

    /// Idle lanes are closed, so that their callers come back through [`Self::answers`].
    fn doubt(&self) {
        self.doubted.set(true);
        self.lanes.borrow_mut().retain(|_, lane| lane.call.is_some());
        self.ping();
    }

    /// Whether a new call may be trusted to this link.
    pub(super) async fn answers(&self) -> bool {
        if self.heard.get().elapsed().is_ok_and(|silence| silence > HEARTBEAT + 2 * BENEFIT_OF_DOUBT) {
            self.doubt();
        }
        if let Some(pinged) = self.pinged.get().filter(|_| self.doubted.get() && self.is_open()) {
            let _ = tokio::time::timeout_at((pinged + BENEFIT_OF_DOUBT).into(), self.news.notified()).await;
        }
        self.is_open() && !self.retired.get() && !self.doubted.get()
    }

    /// Calls that are running may still finish.
    pub(super) fn retire(&self) {
        self.retired.set(true);
        self.lanes.borrow_mut().retain(|_, lane| lane.call.is_some());
    }

    fn close(&self, cause: &str) {
        self.retired.set(true);
        for lane in self.lanes.take().into_values() {
            let lost = |id: u64| wire::error(&id.into(), None, &Failure::new(Code::LinkLost, cause));
            let _ = lane.call.map(|id| lane.to_caller.send(lost(id).into()));
        }
        self.news.notify_waiters();
    }

    async fn watch(&self, patience: Duration) -> String {
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            let is_busy = self.lanes.borrow().values().any(|lane| lane.call.is_some());
            if !is_busy && (self.retired.get() || self.used.get().elapsed() > IDLE_LIMIT) {
                return "it was closed as unused".into();
            }
            match self.pinged.get() {
                Some(pinged) if pinged.elapsed() > patience => {
                    return format!("no answer for {} seconds", patience.as_secs());
                }
                _ if self.heard.get().elapsed().is_ok_and(|silence| silence < HEARTBEAT.min(patience)) => {}
                _ => self.ping(),
            }
        }
    }

    async fn write(&self, mut sink: Sink, mut queue: UnboundedReceiver<Bytes>) -> String {
        while let Some(mut frame) = queue.recv().await {
            // On a slow link a long message holds up the heartbeat, but its progress is a sign of life too.
            while frame.len() > 2 * CHUNK && sink.send(frame.split_to(CHUNK)).await {
                self.pinged.set(self.pinged.get().map(|_| Instant::now()));
            }
            if !sink.send(frame).await {
                break;
            }
        }
        "the connection closed".into()
    }

    async fn read(&self, mut frames: Frames) -> String {
        while frames.fill().await {
            self.hear();
            loop {
                frames.skip_noise();
                let frame = match frames.take() {
                    Ok(Some(frame)) => frame,
                    Ok(None) => break,
                    Err(failure) => {
                        return format!("the helper sent a bad message, or a login script printed into it: {failure}");
                    }
                };
                let mut lanes = self.lanes.borrow_mut();
                let number = frame.call.unwrap_or(0) >> CALL_BITS;
                let Some(lane) = lanes.get_mut(&number).filter(|lane| lane.call == frame.call) else { continue };
                let _ = lane.to_caller.send(frame.bytes);
                if frame.is_boundary {
                    lane.call = None;
                    self.used.set(Instant::now());
                }
                if frame.is_boundary && self.retired.get() {
                    lanes.remove(&number);
                }
            }
        }
        "the connection or the helper ended".into()
    }

    /// Relays one caller's frames until either side leaves.
    pub(super) async fn serve(&self, caller: Caller) {
        let (frames, mut sink) = caller.into_socket();
        let (number, (to_caller, mut queue)) = (self.last_lane.get() + 1, unbounded_channel());
        if self.retired.get() {
            return;
        }
        self.last_lane.set(number);
        self.used.set(Instant::now());
        let _ = to_caller.send(encode(&Step::Ready { lane: number }).into());
        self.lanes.borrow_mut().insert(number, Lane { to_caller, call: None });
        let deliver = async {
            while let Some(frame) = queue.recv().await {
                if !sink.send(frame).await {
                    break;
                }
            }
        };
        tokio::select! {
            biased;
            () = deliver => {}
            () = self.forward(number, frames) => {}
        }
        let abandoned = self.lanes.borrow_mut().remove(&number).and_then(|lane| lane.call);
        if let Some(id) = abandoned {
            let _ = self.to_helper.send(wire::cancel(&id.into()).into());
            self.doubt();
        }
    }

    async fn forward(&self, number: u64, mut frames: Frames) {
        while frames.fill().await {
            while let Some(frame) = frames.take().transpose() {
                let (Ok(frame), mut lanes) = (frame, self.lanes.borrow_mut()) else { return };
                // A closed lane still has its last words to deliver.
                let Some(lane) = lanes.get_mut(&number) else { continue };
                if frame.is_boundary {
                    lane.call = frame.call;
                }
                let _ = self.to_helper.send(frame.bytes);
            }
        }
    }
}
