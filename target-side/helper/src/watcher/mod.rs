//! The process that watches one program and all that this starts, for as long as any of that runs.
//!
//! `launch` starts the program. `calls` hears its trapped calls and lets the harmless go. `guard` judges the others and
//! keeps what they touch. `foreground` is the process that a person has started with `hookgate watch`.

mod calls;
mod exempt;
mod foreground;
mod guard;
mod launch;
mod remarks;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use hookgate_protocol::wire::json_line;
use hookgate_protocol::{Cancel, Settled, Then, change_id};
use rustix::process::{Pid, Signal, WaitOptions, kill_process};

use self::calls::{Calls, Event};
pub use self::foreground::run_watched;
use self::guard::Guard;
use self::remarks::Remarks;
use crate::keep::{Journal, Recorder, Visit};
use crate::pipeline::Helper;
use crate::scope::Scope;
use crate::store::Header;
use crate::sys::{self, Answer, Attempt, Trapped};
use crate::watch::{Message, Order, Report, Session, Start, Work};

/// The store's lock is given up after this long without a call, and after the second time in any case.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_BURST: Duration = Duration::from_millis(150);
/// Long enough for another process that waits for that lock.
const BETWEEN_BURSTS: Duration = Duration::from_millis(2);
/// Where nobody tells when work ends, it becomes a change after a pause. That doubles, so that a server makes few.
const FIRST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(3600);

/// All that lasts for as long as the program is watched.
struct Watcher {
    helper: Helper,
    order: Order,
    argv: Vec<OsString>,
    session: Session,
    /// `None` once it has closed its side.
    caller: Option<UnixStream>,
    /// `None` once it has ended.
    program: Option<Pid>,
    has_failed: bool,
    /// `hookgate watch`, if that is the caller.
    stand_in: Option<Pid>,
    calls: Calls,
    journal: Journal,
    remarks: Remarks,
    /// Work that a watched hookgate has told of is under way.
    is_told: bool,
    rest: Duration,
}

/// All of that process. `socket` is its second argument. Gives its exit status.
pub fn watcher_main(socket: &str) -> u8 {
    let mut inherited = sys::inherited_descriptors();
    let Some(socket) = inherited.extract_if(.., |it| it.as_raw_fd().to_string() == socket).next() else { return 1 };
    let mut caller = UnixStream::from(socket);
    match Watcher::start(&caller, inherited) {
        Ok(watcher) => u8::from(watcher.run().is_err()),
        Err(error) => {
            let _ = caller.write_all(&json_line(&Report::NotStarted(error.raw_os_error(), error.to_string())));
            1
        }
    }
}

/// A whole agent goes by the settings that its hooks do.
fn scope_of<'a>(helper: &'a Helper, order: &'a Order, session: Session) -> Scope<'a> {
    let then = if session == Session::Shared { Then::Advise } else { Then::Commit };
    Scope { advises: false, ..helper.scope(&order.context, &order.route, then, &Cancel::default()) }
}

impl Watcher {
    fn start(caller: &UnixStream, inherited: Vec<OwnedFd>) -> io::Result<Self> {
        rustix::io::fcntl_setfd(caller, rustix::io::FdFlags::CLOEXEC)?;
        let mut line = Vec::new();
        BufReader::new(caller).read_until(b'\n', &mut line)?;
        let Start { order, argv, session } = serde_json::from_slice(&line)?;
        if order.is_enforced {
            sys::forbid_tracing();
        }
        let helper = Helper::new(&order.host_policy, order.is_enforced, order.route.host.is_some());
        let caller = Some(caller.try_clone()?);
        let (calls, program) = launch::launch(&argv, session, &helper, inherited)?;
        let (journal, remarks) = (Journal::new(order.work.clone()), Remarks::default());
        let (program, has_failed, is_told, rest) = (Some(program), false, false, FIRST_REST);
        let stand_in = rustix::process::getppid().filter(|_| session == Session::Shared);
        Ok(Self {
            helper,
            order,
            argv,
            session,
            stand_in,
            caller,
            program,
            has_failed,
            calls,
            journal,
            remarks,
            is_told,
            rest,
        })
    }

    fn report(&self, report: &Report) {
        // A caller that has gone shows as the end of its socket.
        let _ = self.caller.as_ref().map(|mut caller| caller.write_all(&json_line(report)));
    }

    fn run(mut self) -> io::Result<()> {
        self.program.into_iter().for_each(|program| self.report(&Report::Started(program.as_raw_pid())));
        while self.caller.is_some() || !self.calls.are_over() {
            let patience = (self.journal.has_news() && !self.is_told).then_some(self.rest);
            let mut next = Some(self.calls.next(self.caller.as_ref(), patience)?);
            while let Some(event) = next.take() {
                match event {
                    Event::Call(call) if matches!(call.attempt, Some(Attempt::Tell(_))) => self.hear(call),
                    Event::Call(call) => next = self.serve_burst(call)?,
                    Event::ChildChanged => self.reap(),
                    Event::CallerDone => self.answer_caller(),
                    Event::Quiet => {
                        self.record(|recorder| recorder.turn_page(None));
                        self.rest = LONGEST_REST.min(self.rest * 2);
                    }
                    Event::NobodyLeft => {}
                }
            }
        }
        if self.journal.is_open() {
            self.record(|recorder| recorder.close_page());
        }
        Ok(())
    }

    /// Answers calls for as long as they follow closely. Gives the event that has ended that, if it needs attention.
    fn serve_burst(&mut self, first: Trapped) -> io::Result<Option<Event>> {
        let (scope, began) = (scope_of(&self.helper, &self.order, self.session), Instant::now());
        let visit = Visit::new(&scope, &scope.cancel);
        let recorder = Recorder::new(&visit, &mut self.journal);
        let mut guard =
            Guard { helper: &self.helper, scope: &scope, recorder, remarks: &mut self.remarks, calls: &self.calls };
        guard.answer(&first);
        while began.elapsed() < LONGEST_BURST {
            match self.calls.next(self.caller.as_ref(), Some(LONGEST_PAUSE))? {
                Event::Call(call) if !matches!(call.attempt, Some(Attempt::Tell(_))) => guard.answer(&call),
                Event::Quiet => return Ok(None),
                other => return Ok(Some(other)),
            }
        }
        let had_lock = guard.recorder.has_lock();
        drop(guard);
        std::thread::sleep(if had_lock { BETWEEN_BURSTS } else { Duration::ZERO });
        Ok(None)
    }

    /// For what is done to the journal between bursts.
    fn record(&mut self, change: impl FnOnce(&mut Recorder)) {
        let scope = scope_of(&self.helper, &self.order, self.session);
        let visit = Visit::new(&scope, &scope.cancel);
        self.calls.meanwhile(|| change(&mut Recorder::new(&visit, &mut self.journal)));
    }

    /// This runs only between bursts, when no child of this process's own is awaited.
    fn reap(&mut self) {
        let changes = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
        while let Ok(Some((child, status))) = rustix::process::wait(changes) {
            if Some(child) != self.program {
                continue;
            }
            // The shell sees only the process that stands for the program, so that stops and goes on with it.
            if let Some(stand_in) = self.stand_in.filter(|_| self.caller.is_some()) {
                let _ = kill_process(stand_in, if status.stopped() { Signal::STOP } else { Signal::CONT });
            }
            if status.exited() || status.signaled() {
                (self.program, self.has_failed) = (None, status.exit_status() != Some(0));
                self.report(&Report::Ended(status.as_raw()));
            }
        }
    }

    /// What comes when no particular work is under way, as a change of its own.
    /// Where the program is an agent, and no shell that a person also uses, it belongs to that agent's last session.
    fn unclaimed_work(&self) -> Work {
        let id = change_id(None).unwrap_or_else(|_| self.order.work.header.id.clone());
        let (own, last) = (&self.order.work.header, &self.journal.work().header);
        let is_program = |agent: &String| self.argv.iter().any(|word| Path::new(word).ends_with(agent));
        let Header { agent, session, .. } =
            if last.agent.as_ref().is_some_and(is_program) { last } else { own }.clone();
        Work { header: Header { id, agent, session, ..own.clone() }, ..Work::default() }
    }

    /// Ends the work that is under way, if `next` is given, and says what has come of it.
    fn settle(&mut self, next: Option<Work>, may_have_failed: bool) -> Settled {
        match next {
            _ if self.calls.are_over() && self.journal.is_open() => self.record(|recorder| recorder.close_page()),
            next if self.journal.is_open() => self.record(|recorder| recorder.turn_page(next)),
            next => next.into_iter().for_each(|work| self.journal.begin(work)),
        }
        self.remarks.set_id = self.calls.take_set_id_program().filter(|_| may_have_failed);
        std::mem::take(&mut self.remarks).added_to(std::mem::take(&mut self.journal.settled))
    }

    fn answer_caller(&mut self) {
        self.reap();
        // Its caller has been killed, and stands for it.
        if let Some(program) = self.program.filter(|_| self.session == Session::Shared) {
            let _ = kill_process(program, Signal::KILL);
        }
        // A command that only starts something in the background has been told the id of that change.
        let has_changed = self.journal.is_open() || self.journal.settled.change.is_some();
        let next = if has_changed { self.unclaimed_work() } else { self.order.work.clone() };
        let settled = self.settle(Some(next), self.has_failed);
        self.report(&Report::Settled(settled));
        (self.caller, self.is_told, self.rest) = (None, false, FIRST_REST);
    }

    fn hear(&mut self, call: Trapped) {
        if let Some(Attempt::Tell(Some(file))) = &call.attempt
            && let Err(error) = self.reply(file)
        {
            tracing::debug!("a message to the watcher got no reply: {error}");
        }
        self.calls.answer(&call, Answer::Heard);
    }

    fn reply(&mut self, mut file: &File) -> io::Result<()> {
        let mut message = Vec::new();
        file.read_to_end(&mut message)?;
        let settled = match serde_json::from_slice(&message)? {
            // An enforced host takes no client's word for a yes.
            _ if self.order.is_enforced => Settled::default(),
            Message::Begin(work) => {
                (self.is_told, self.rest) = (true, FIRST_REST);
                self.settle(Some(*work), false)
            }
            Message::End(call) if self.is_told && call == self.journal.work().call => {
                self.is_told = false;
                self.settle(Some(self.unclaimed_work()), true)
            }
            Message::End(_) | Message::CatchUp => self.settle(None, false),
        };
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(&serde_json::to_vec(&settled)?)
    }
}
