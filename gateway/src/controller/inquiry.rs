//! Finding changes: those that one host lists, each with its parts on other hosts.

use std::collections::{BTreeMap, HashSet};

use hookgate_protocol::text::one_line;
use hookgate_protocol::{Cancel, Change, Changes, Code, Failure, HostOrController, Io, Selection, TargetPath, Topic};

use super::Gateway;
use super::owners::{CallContext, Owner};
use super::parallel::in_parallel;
use crate::place::HostName;

/// One change, with all that is known of it.
pub(super) struct Found {
    pub(super) change: Change,
    /// The hosts that have a record of it, each with whether that is more than a pointer to others.
    pub(super) hosts: Vec<(Owner, bool)>,
    /// Why a part of it could not be seen.
    pub(super) failure: Option<Failure>,
    /// Of its records. One host can go by two names, and must not count twice.
    times: Vec<String>,
}

/// One search for changes.
pub(super) struct Inquiry<'a> {
    gateway: &'a Gateway,
    context: &'a CallContext,
    origin: Owner,
    cancel: &'a Cancel,
    /// The changes that jobs are still making, on the hosts that have been asked.
    running: Vec<Change>,
    pub(super) warnings: Vec<String>,
}

impl<'a> Inquiry<'a> {
    pub(super) fn new(gateway: &'a Gateway, context: &'a CallContext, origin: Owner, cancel: &'a Cancel) -> Self {
        Self { gateway, context, origin, cancel, running: Vec::new(), warnings: Vec::new() }
    }

    fn ask(&self, owner: &Owner, which: Selection, touching: Vec<TargetPath>) -> Result<Changes, Failure> {
        let topic = Topic::Changes { which, touching };
        self.gateway.ask_about_changes(owner, topic, self.context, &mut Io::quiet(self.cancel.clone()))
    }

    /// What the first host lists, newest first. With `touching`, only what touches those paths there.
    pub(super) fn list(&mut self, which: &Selection, touching: &[TargetPath]) -> Result<Vec<Change>, Failure> {
        which.check()?;
        let which = Selection { chosen: Vec::new(), ..which.clone() };
        let Changes { mut changes, running, mut warnings } = self.ask(&self.origin, which.clone(), touching.into())?;
        self.running = running;
        self.warnings.append(&mut warnings);
        if !touching.is_empty() {
            changes.iter_mut().for_each(|change| change.in_project = true);
        }
        if which.session.as_deref() == Some("") {
            let newest = changes.iter().filter(|change| change.in_project).find_map(|change| change.session.clone());
            changes.retain(|change| change.session.is_some() && change.session == newest);
        }
        Ok(changes)
    }

    /// The changes that `which` means, all of which `fits`. Fails if there are none, or if one cannot be seen whole.
    pub(super) fn choose(
        &mut self,
        which: &Selection,
        touching: &[TargetPath],
        fits: fn(&Change) -> bool,
    ) -> Result<Vec<Found>, Failure> {
        let mut listed = self.list(which, touching)?;
        if which.id.is_none() && which.session.is_none() {
            listed.retain(|change| change.in_project);
        }
        // Another host is called only for a change that may fit.
        listed.retain(|change| which.id.is_some() || fits(change));
        let is_wanted = |found: &Found| found.failure.is_some() || which.id.is_some() || fits(&found.change);
        let chosen: Vec<Found> = if which.session.is_some() || which.since.is_some() {
            self.complete(listed).into_iter().filter(is_wanted).collect()
        } else {
            listed.into_iter().flat_map(|change| self.complete(vec![change])).find(is_wanted).into_iter().collect()
        };
        if let Some((id, failure)) = chosen.iter().find_map(|found| Some((&found.change.id, found.failure.clone()?))) {
            let message = format!(
                "a part of the change {} lies on a host that cannot be asked ({failure}); try again, or name another change",
                one_line(id)
            );
            return Err(Failure::new(failure.code, message));
        }
        self.check_no_job_is_meant(which, touching, chosen.first())?;
        if chosen.is_empty() { Err(none_found(which)) } else { Ok(chosen) }
    }

    /// Whoever has just started a job means that one by "the newest", and not the change before it.
    fn check_no_job_is_meant(
        &self,
        which: &Selection,
        touching: &[TargetPath],
        found: Option<&Found>,
    ) -> Result<(), Failure> {
        let is_meant = |job: &&Change| match found {
            _ if which.id.as_ref() == Some(&job.id) => true,
            _ if !job.in_project || !touching.is_empty() => false,
            None => which.admits(job) && (which.session.is_none() || job.session.is_some()),
            // A watched job has a change under its id before it has ended.
            Some(Found { change, .. }) => {
                *which == Selection::default() && (change.id == job.id || change.time < job.time)
            }
        };
        let Some(job) = self.running.iter().find(is_meant) else { return Ok(()) };
        let message = format!(
            "the job {} (`{}`) is still making that change; wait for it or stop it, or give the id of another change",
            one_line(&job.id),
            job.summary()
        );
        Err(Failure::new(Code::Failed, message))
    }

    /// Adds their parts on other hosts, and drops those of which nothing is left anywhere.
    pub(super) fn complete(&mut self, changes: Vec<Change>) -> Vec<Found> {
        let begin = |change: Change| Found {
            hosts: vec![(self.origin.clone(), !change.hosts.is_empty())],
            times: vec![change.time.clone()],
            failure: None,
            change,
        };
        let mut all: Vec<Found> = changes.into_iter().map(begin).collect();
        let mut asked = HashSet::new();
        // A host knows where an event began, and that one knows all the rest.
        while all.iter().any(|found| !found.change.others.is_empty()) {
            self.follow(&mut all, &mut asked);
        }
        all.retain(|found| found.failure.is_some() || !found.change.hosts.is_empty());
        all
    }

    /// `asked` holds each host with the id of a change that it has been asked about.
    fn follow(&mut self, all: &mut [Found], asked: &mut HashSet<(HostOrController, String)>) {
        let mut wanted = BTreeMap::<HostOrController, Vec<String>>::new();
        for Found { change, .. } in all.iter_mut() {
            for host in std::mem::take(&mut change.others).into_iter().filter(|host| *host != self.origin.host()) {
                if asked.insert((host.clone(), change.id.clone())) {
                    wanted.entry(host).or_default().push(change.id.clone());
                }
            }
        }
        let wanted = Vec::from_iter(wanted);
        let answers = in_parallel(&wanted, |(host, ids)| {
            let owner = self.owner(host)?;
            self.ask(&owner, Selection { chosen: ids.clone(), ..Selection::default() }, Vec::new())
                .map(|answer| (owner, answer))
        });
        let mut by_id: BTreeMap<String, &mut Found> =
            all.iter_mut().map(|found| (found.change.id.clone(), found)).collect();
        for ((host, ids), answer) in wanted.iter().zip(answers) {
            match answer {
                Ok((owner, Changes { changes, running, mut warnings })) => {
                    self.warnings.append(&mut warnings);
                    // Two hosts' clocks cannot be compared, so a job takes the time of the record that led to it.
                    self.running.extend(running.into_iter().filter_map(|job| {
                        let Change { time, in_project, .. } = &by_id.get(&job.id)?.change;
                        Some(Change { time: time.clone(), in_project: *in_project, ..job })
                    }));
                    for part in changes {
                        by_id.get_mut(&part.id).into_iter().for_each(|found| found.add(&owner, part.clone()));
                    }
                }
                // That helper has kept nothing.
                Err(failure) if failure.code == Code::Version => {}
                Err(failure) => {
                    for id in ids {
                        if let Some(found) = by_id.get_mut(id) {
                            found.failure = Some(failure.clone());
                            found.change.hosts.extend(host.clone());
                        }
                    }
                    self.warnings.push(format!("some changes are shown without their paths: {failure}"));
                }
            }
        }
    }

    /// This machine's own records may lead to any host that the caller could name.
    fn owner(&self, host: &HostOrController) -> Result<Owner, Failure> {
        match host {
            Some(name) if self.origin.remote.is_none() => {
                self.gateway.owner(Some(&HostName::parse(name)?), self.cancel)
            }
            host => self.gateway.enrolled_or_local(host, self.cancel),
        }
    }
}

impl Found {
    fn add(&mut self, owner: &Owner, mut part: Change) {
        if !self.times.contains(&part.time) {
            self.times.push(part.time.clone());
            self.hosts.push((owner.clone(), !part.hosts.is_empty()));
            // Only this machine's word leads further.
            part.others.retain(|_| owner.remote.is_none());
            self.change.absorb(part);
        }
    }
}

/// Each host that holds a part of these changes, with the ids of those.
pub(super) fn by_holder(chosen: &[Found]) -> Vec<(Owner, Selection)> {
    let mut holders = BTreeMap::new();
    for found in chosen {
        for (owner, _) in found.hosts.iter().filter(|(_, holds)| *holds) {
            let (_, which) = holders.entry(owner.host()).or_insert_with(|| (owner.clone(), Selection::default()));
            which.chosen.push(found.change.id.clone());
        }
    }
    holders.into_values().collect()
}

pub(super) fn none_found(which: &Selection) -> Failure {
    let what = match which {
        Selection { id: Some(id), .. } if id.contains(['/', '.']) => {
            format!("`{}` is no id of a change, so give it as a path", one_line(id))
        }
        Selection { id: Some(id), .. } => format!("no change `{}` is kept here", one_line(id)),
        Selection { session: None, since: None, .. } => "no such change is left in this project".into(),
        Selection { session: Some(session), .. } if session.is_empty() => {
            "no change of an agent's session is left in this project, and --since finds those of other callers".into()
        }
        _ => "no change is left that fits".into(),
    };
    Failure::new(Code::NotFound, format!("{what}; `hookgate changes --all` lists those of every host"))
}
