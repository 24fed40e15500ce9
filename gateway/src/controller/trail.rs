//! Telling the host on which an event begins that other hosts hold its change, so that `undo` finds it from there.

use std::time::Duration;

use hookgate_protocol::{Cancel, Code, Effect, Failure, HostOrController, Io, Link, Outcome, Settled, Topic};
use serde::de::IgnoredAny;

use super::Gateway;
use super::owners::{CallContext, Owner};
use super::parallel::in_parallel;
use crate::place::HostName;

/// The work is over by then, so a host that has fallen silent may not hold up its result for long.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// The rest of a caller's time is for its answer.
const SHARE_FOR_HOSTS: f32 = 0.8;

/// The way from the caller's project to the other hosts that it changes.
pub(super) struct Trail {
    context: CallContext,
    link: Link,
    /// The work goes on after the call, as a job does.
    runs_on: bool,
}

impl Trail {
    /// `None` unless some of the `hosts` are other ones.
    pub(super) fn new(context: &CallContext, op: &str, mut hosts: Vec<HostOrController>) -> Option<Self> {
        let origin = context.base().as_ref().map(ToString::to_string);
        hosts.retain(|host| *host != origin);
        let link = Link { change: context.keep.change.clone()?, others: hosts, op: op.into(), ..Link::default() };
        (!link.others.is_empty()).then(|| Self { context: context.clone(), link, runs_on: false })
    }

    /// For a command. Its own `ssh` acts on those hosts, so they do not see it end.
    pub(super) fn of_command(self, command: Option<String>) -> Self {
        Self { link: Link { command, ..self.link }, ..self }
    }

    pub(super) fn running_on(self, runs_on: bool) -> Self {
        Self { runs_on, ..self }
    }

    /// For an undo, so that it is known without its hosts what has been taken back.
    pub(super) fn of_undo(self, undoes: Vec<String>, partial: bool) -> Self {
        Self { link: Link { undoes, partial, ..self.link }, ..self }
    }

    pub(super) fn has_dialog(&self) -> bool {
        !self.context.no_dialog
    }
}

impl Gateway {
    /// Before an agent's own tool acts. Returns a warning if that fails.
    pub(super) fn announce_trail(&self, Trail { context, link, .. }: &Trail, cancel: &Cancel) -> Option<String> {
        self.link(context, link.clone(), cancel)
    }

    /// After hookgate has acted.
    pub(super) fn leave_trail(
        &self,
        trail: Option<Trail>,
        result: Result<Outcome, Failure>,
    ) -> Result<Outcome, Failure> {
        let has_acted = !result.as_ref().is_err_and(|failure| failure.effect == Effect::NotApplied);
        let Some(Trail { context, link, runs_on }) = trail.filter(|_| has_acted) else { return result };
        let (cancel, mut settled) = (Cancel::default().within(Some(LONGEST_WAIT)), Settled::default());
        if runs_on || result.as_ref().is_err_and(|failure| failure.job.is_some()) {
            settled.warnings.extend(self.link(&context, link, &cancel));
        } else if link.command.is_some() {
            self.settle_elsewhere(&context, link, &mut settled, &cancel);
        } else if result.as_ref().map_or(true, |outcome| outcome.change.is_some()) {
            let change = result.as_ref().ok().and_then(|outcome| outcome.change.clone()).unwrap_or(link.change);
            settled.warnings.extend(self.link(&context, Link { change, is_over: true, ..link }, &cancel));
        }
        match result {
            Ok(mut outcome) => {
                outcome.change = outcome.change.or(settled.change);
                outcome.warnings.append(&mut settled.warnings);
                Ok(outcome)
            }
            Err(failure) => Err(failure.with_remarks(settled.warnings)),
        }
    }

    /// After an agent's own tool has acted: has each host compare what it kept for the call.
    pub(super) fn settle_call(&self, origin: &Owner, context: &CallContext, cancel: &Cancel) -> Settled {
        let io = &mut Io::quiet(cancel.clone());
        let mut settled: Settled = match self.ask_about_changes(origin, Topic::Settle { change: None }, context, io) {
            Ok(settled) => settled,
            // That helper has kept nothing.
            Err(failure) if failure.code == Code::Version => Settled::default(),
            Err(failure) => Settled { warnings: vec![failure.message], ..Settled::default() },
        };
        for link in std::mem::take(&mut settled.links) {
            self.settle_elsewhere(context, link, &mut settled, cancel);
        }
        settled
    }

    fn settle_elsewhere(&self, context: &CallContext, link: Link, settled: &mut Settled, cancel: &Cancel) {
        let for_hosts = cancel.within(cancel.remaining().map(|left| left.mul_f32(SHARE_FOR_HOSTS)));
        let answers = in_parallel(&link.others, |host| {
            let (owner, topic) =
                (self.enrolled_or_local(host, &for_hosts)?, Topic::Settle { change: Some(link.change.clone()) });
            self.ask_about_changes::<Settled>(&owner, topic, context, &mut Io::quiet(for_hosts.clone()))
        });
        let mut others = Vec::new();
        for (host, answer) in link.others.iter().zip(answers) {
            match answer {
                Ok(mut there) => {
                    others.extend(there.change.is_some().then(|| host.clone()));
                    settled.change = settled.change.take().or(there.change);
                    settled.warnings.append(&mut there.warnings);
                }
                Err(failure) if failure.code == Code::Version => {}
                // The host compares when it is next asked. After a command such as `reboot`, silence is no news.
                Err(failure) => {
                    tracing::debug!("a part of the change {} was not settled: {failure}", link.change);
                    others.push(host.clone());
                }
            }
        }
        if !others.is_empty() {
            settled.warnings.extend(self.link(context, Link { others, is_over: true, ..link }, cancel));
        }
    }

    fn link(&self, context: &CallContext, link: Link, cancel: &Cancel) -> Option<String> {
        let origin = self.owner(context.base().as_ref(), cancel);
        let io = &mut Io::quiet(cancel.clone());
        let failure = origin
            .and_then(|origin| self.ask_about_changes::<IgnoredAny>(&origin, Topic::Link(link), context, io))
            .err()?;
        (failure.code != Code::Version).then(|| format!("{failure}; to undo it, name its own host with -C"))
    }

    /// For a name that a helper gives, which must not lead the controller to any other host.
    pub(super) fn enrolled_or_local(&self, host: &HostOrController, cancel: &Cancel) -> Result<Owner, Failure> {
        host.as_deref()
            .map_or_else(|| Ok(Owner::default()), |name| self.enrolled_owner(&HostName::parse(name)?, cancel))
    }
}
