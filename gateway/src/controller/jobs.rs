//! Naming the job of a command before it is sent, and collecting a job's output across lost links.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use hookgate_protocol::text::shell_quote;
use hookgate_protocol::{
    CONTENT_LIMIT, Cancel, Code, Event, Failure, Feature, Io, JobOutput, JobRequest, JobState, Judge, TargetPath, Then,
    Topic, job_id, lock,
};
use serde_json::Value;

use super::Gateway;
use super::masking::FurtherMasking;
use super::owners::{CallContext, Owner};
use crate::place::HostName;

const MOST_REMEMBERED: usize = 1000;
/// How often in a row a link may be lost with nothing to show for it.
const MOST_FRUITLESS_TRIES: u32 = 5;
/// A link that held for this long was worth making.
const SOUND_LINK: Duration = Duration::from_secs(2);

/// The hosts of the newest jobs that this process has started, so that an id is enough to find one.
#[derive(Default)]
pub(super) struct JobHosts(Mutex<VecDeque<(String, Option<HostName>)>>);

impl Owner {
    pub(super) fn require(&self, feature: Feature, cancel: &Cancel) -> Result<(), Failure> {
        self.remote.as_ref().map(|remote| remote.lack_of(feature, cancel)).transpose()?.flatten().map_or(Ok(()), Err)
    }

    /// What to type to get at a job's output.
    fn output_command(&self, job: &str) -> String {
        let place = self.route.host.as_ref().map(|host| format!(" -C {}", shell_quote(&format!("ssh://{host}/"))));
        format!("hookgate{} job output {job} --follow", place.unwrap_or_default())
    }

    /// Says where a command is to be found whose link was lost.
    pub(super) fn name_job(&self, failure: Failure, job: Option<&str>) -> Failure {
        let has_jobs = self.remote.as_ref().is_some_and(|remote| remote.is_known_to_have(Feature::Jobs));
        let Some(job) = job.filter(|_| has_jobs && failure.code == Code::LinkLost) else { return failure };
        let remark = format!(
            "If it started, and was not being sent input, it runs on as the job {job}: `{}` collects it.",
            self.output_command(job)
        );
        Failure { job: Some(job.into()), ..failure.with_remarks([remark]) }
    }
}

impl Gateway {
    /// A command becomes a job if its link could be lost, or if an agent may want more of its output than it is shown.
    pub(super) fn assign_job(
        &self,
        owner: &Owner,
        request: &mut Judge<TargetPath>,
        context: &CallContext,
        cancel: &Cancel,
    ) -> Result<(), Failure> {
        match &request.event {
            Event::JobInput(_) | Event::JobStop { .. } => owner.require(Feature::Jobs, cancel),
            Event::Exec(exec) if matches!(request.then, Then::Plan | Then::Commit) => {
                if exec.background || exec.input.is_some() {
                    owner.require(Feature::Jobs, cancel)?;
                }
                if exec.background || owner.remote.is_some() || request.context.agent.is_some() {
                    let id = request.job.insert(job_id(context.own_change.as_deref())?);
                    let mut hosts = lock(&self.job_hosts.0);
                    hosts.push_front((id.clone(), owner.remote.as_ref().map(|remote| remote.name.clone())));
                    hosts.truncate(MOST_REMEMBERED);
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// The host of a job that this process has started, and otherwise that of the working directory.
    pub(super) fn owner_of_job(
        &self,
        id: Option<&str>,
        context: &CallContext,
        cancel: &Cancel,
    ) -> Result<Owner, Failure> {
        let known = lock(&self.job_hosts.0).iter().find(|(known, _)| Some(known.as_str()) == id).cloned();
        self.owner(known.map_or_else(|| context.cwd.host.clone(), |(_, host)| host).as_ref(), cancel)
    }

    pub(super) fn list_jobs(&self, owner: &Owner, context: &CallContext, io: &mut Io) -> Result<Value, Failure> {
        owner.require(Feature::Jobs, &io.cancel)?;
        self.service(owner).query(owner.query(Topic::Jobs, context), io)
    }

    pub(super) fn job_output(
        &self,
        owner: &Owner,
        mut wanted: JobRequest,
        context: &CallContext,
        io: &mut Io,
    ) -> Result<JobOutput, Failure> {
        owner.require(Feature::Jobs, &io.cancel)?;
        wanted.masks_further = false;
        if wanted.stream {
            return Collection { gateway: self, owner, context, wanted }.run(io);
        }
        wanted.bytes = Some(wanted.bytes.unwrap_or(CONTENT_LIMIT).min(CONTENT_LIMIT));
        let mut content = Vec::new();
        let output = Box::new(|_, bytes: &[u8]| {
            content.extend_from_slice(bytes);
            Ok(())
        });
        let collection = Collection { gateway: self, owner, context, wanted };
        let answer = collection.run(&mut Io { input: None, output, cancel: io.cancel.clone() })?;
        Ok(JobOutput { content: Some(content.into()), ..answer })
    }
}

/// One client's request for output, which can take several calls to the host.
struct Collection<'a> {
    gateway: &'a Gateway,
    owner: &'a Owner,
    context: &'a CallContext,
    /// What is still to come.
    wanted: JobRequest,
}

impl Collection<'_> {
    fn run(mut self, io: &mut Io) -> Result<JobOutput, Failure> {
        let timeout = self.wanted.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let (patience, mut further) = (Cancel::default().within(timeout), FurtherMasking::new(self.context));
        let (mut first, mut dropped, mut warnings, mut fruitless) = (None, 0, Vec::new(), 0);
        loop {
            let (began, mut received) = (Instant::now(), 0);
            match self.ask(self.wanted.clone(), &further, io, &mut received) {
                Ok(page) if !page.reaches.is_empty() && !self.wanted.masks_further => {
                    further.add(&page.reaches);
                    self.wanted.masks_further = true;
                }
                Ok(mut page) => {
                    let from = *first.get_or_insert(page.from);
                    let gap = page.next.saturating_sub(page.dropped);
                    // A host stops a masked follower at new input, which may call for other masks.
                    let is_following = self.wanted.follow && self.wanted.bytes.is_none() && patience.check().is_ok();
                    if page.dropped == 0 && is_following && page.job.state == JobState::Running {
                        self.go_on(page.next, 0);
                        self.wanted.masks_further = false;
                    } else if page.dropped == 0 {
                        page.job.warnings.append(&mut warnings);
                        return Ok(JobOutput { from, dropped, ..page });
                    } else {
                        dropped += page.dropped;
                        warnings.push(format!("the output from byte {gap} up to byte {} is no longer kept", page.next));
                        self.go_on(page.next, gap.saturating_sub(page.from));
                    }
                }
                Err(failure) => {
                    fruitless = if received > 0 || began.elapsed() > SOUND_LINK { 0 } else { fruitless + 1 };
                    if failure.code != Code::LinkLost || fruitless == MOST_FRUITLESS_TRIES {
                        return Err(self.say_where(failure, first.is_some()));
                    }
                    if received > 0 {
                        first.get_or_insert(self.wanted.from);
                        self.resume_after(received, failure, io)?;
                    }
                }
            }
            self.wanted.timeout = patience.remaining().map(|left| left.as_secs_f64());
        }
    }

    fn go_on(&mut self, next: u64, received: u64) {
        (self.wanted.from, self.wanted.tail) = (next, None);
        self.wanted.bytes = self.wanted.bytes.map(|bytes| bytes.saturating_sub(received));
    }

    /// Only where the bytes that came are the job's own do they say how far it has got.
    fn resume_after(&mut self, received: u64, loss: Failure, io: &Io) -> Result<(), Failure> {
        if self.wanted.tail.is_some() || self.context.masks() {
            return Err(self.owner.name_job(loss, Some(&self.wanted.id)));
        }
        self.go_on(self.wanted.from.saturating_add(received), received);
        let nothing = JobRequest { id: self.wanted.id.clone(), bytes: Some(0), ..JobRequest::default() };
        let (further, quiet) = (FurtherMasking::new(self.context), &mut Io::quiet(io.cancel.clone()));
        match self.ask(nothing, &further, quiet, &mut 0) {
            Ok(state) if state.masked => Err(self.owner.name_job(loss, Some(&self.wanted.id))),
            answer => answer.map(drop).map_err(|failure| self.say_where(failure, true)),
        }
    }

    fn say_where(&self, failure: Failure, has_begun: bool) -> Failure {
        let command = self.owner.output_command(&self.wanted.id);
        failure.with_remarks(has_begun.then(|| format!("`{command} --from {}` goes on from here.", self.wanted.from)))
    }

    fn ask(
        &self,
        wanted: JobRequest,
        further: &FurtherMasking,
        io: &mut Io,
        received: &mut u64,
    ) -> Result<JobOutput, Failure> {
        let query = self.owner.query(Topic::Job(wanted), self.context);
        let cancel = io.cancel.clone();
        let output =
            Box::new(|channel, bytes: &[u8]| (io.output)(channel, bytes).map(|()| *received += bytes.len() as u64));
        let ask = |io: &mut Io| Ok((self.gateway.service(self.owner).query(query, io)?, Default::default()));
        let (answer, outcome) =
            self.gateway
                .with_masking(further, &mut Io { input: None, output, cancel }, ask, |(_, outcome)| Some(outcome))?;
        let mut page: JobOutput = serde_json::from_value(answer)
            .map_err(|error| Failure::new(Code::Protocol, format!("a helper's answer is garbled: {error}")))?;
        page.job.warnings.extend(outcome.warnings);
        Ok(page)
    }
}
