//! Waiting for whatever happens next. Calls that need no verdict are let go here, even while the watcher is busy.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use hookgate_protocol::lock;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::exempt::Exemptions;
use crate::sys::{Answer, Attempt, Listener, Trapped};
use crate::watch::lends_rights;

/// What has happened.
pub(super) enum Event {
    Call(Trapped),
    ChildChanged,
    CallerDone,
    /// The last watched process has gone.
    NobodyLeft,
    /// Nothing, for the time that was given.
    Quiet,
}

/// The trapped calls of all watched processes.
pub(super) struct Calls {
    listener: Listener,
    /// Readable after each SIGCHLD.
    children: UnixStream,
    pub(super) exemptions: Exemptions,
    waiting: Mutex<VecDeque<Trapped>>,
    set_id_program: Mutex<Option<PathBuf>>,
}

fn poll_all(polled: &mut [PollFd], timeout: Option<Duration>) -> io::Result<usize> {
    let timeout = timeout.map(Timespec::try_from).transpose().map_err(io::Error::other)?;
    Ok(rustix::io::retry_on_intr(|| poll(polled, timeout.as_ref()))?)
}

impl Calls {
    pub(super) fn new(listener: Listener, children: UnixStream, exemptions: Exemptions) -> Self {
        Self { listener, children, exemptions, waiting: Mutex::default(), set_id_program: Mutex::default() }
    }

    pub(super) fn answer(&self, call: &Trapped, answer: Answer) {
        self.listener.answer(call, answer);
    }

    pub(super) fn are_over(&self) -> bool {
        let mut polled = [PollFd::new(&self.listener, PollFlags::IN)];
        poll_all(&mut polled, Some(Duration::ZERO)).is_ok() && polled[0].revents().contains(PollFlags::HUP)
    }

    /// The first that has been started, and has not had its rights.
    pub(super) fn take_set_id_program(&self) -> Option<PathBuf> {
        lock(&self.set_id_program).take()
    }

    /// `None` if it has had its answer.
    fn receive(&self) -> Option<Trapped> {
        let call = self.listener.receive()?;
        match &call.attempt {
            Some(Attempt::Run(program)) if lends_rights(program) => {
                lock(&self.set_id_program).get_or_insert_with(|| program.clone());
            }
            Some(attempt) if !self.exemptions.cover(attempt, &call) => return Some(call),
            _ => {}
        }
        self.answer(&call, Answer::GoOn);
        None
    }

    pub(super) fn next(&self, caller: Option<&UnixStream>, patience: Option<Duration>) -> io::Result<Event> {
        if let Some(call) = lock(&self.waiting).pop_front() {
            return Ok(Event::Call(call));
        }
        let (began, mut is_listening) = (Instant::now(), true);
        loop {
            let children = self.children.as_fd();
            let listener = if is_listening { self.listener.as_fd() } else { children };
            let mut polled = [children, caller.map_or(children, AsFd::as_fd), listener]
                .map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN));
            if poll_all(&mut polled, patience.map(|patience| patience.saturating_sub(began.elapsed())))? == 0 {
                return Ok(Event::Quiet);
            }
            let [children, from_caller, listener] = polled.map(|polled| polled.revents());
            if !children.is_empty() {
                return (&self.children).read(&mut [0; 256]).map(|_| Event::ChildChanged);
            } else if !from_caller.is_empty() {
                return Ok(Event::CallerDone);
            } else if listener.contains(PollFlags::IN) {
                let Some(call) = self.receive() else { continue };
                return Ok(Event::Call(call));
            } else if caller.is_none() {
                return Ok(Event::NobodyLeft);
            } else {
                is_listening = false;
            }
        }
    }

    /// Takes calls in until the other end of `done` is closed.
    pub(super) fn queue_until(&self, done: &PipeReader) {
        loop {
            let mut polled = [PollFd::new(done, PollFlags::IN), PollFd::new(&self.listener, PollFlags::IN)];
            if poll_all(&mut polled, None).is_err()
                || polled.map(|it| it.revents()) != [PollFlags::empty(), PollFlags::IN]
            {
                return;
            }
            self.receive().into_iter().for_each(|call| lock(&self.waiting).push_back(call));
        }
    }

    /// For slow work. A signal can interrupt a call that has not been received, and a watched hookgate may hold the very
    /// lock that the work waits for.
    pub(super) fn meanwhile<T>(&self, work: impl FnOnce() -> T) -> T {
        let Ok((done, _working)) = io::pipe() else { return work() };
        std::thread::scope(|scope| {
            let _working = _working;
            let _ = std::thread::Builder::new().spawn_scoped(scope, || self.queue_until(&done));
            work()
        })
    }
}
