//! The pure judge: facts and policies in, a ruling out.

mod commands;
mod deletion;
mod files;
mod ruling;

use std::path::Path;

use hookgate_config::{Decision, Source};
use hookgate_protocol::text::{one_line, shorten, show_path};

use crate::facts::{About, Act, Fact, FileFact, Project};
use crate::settings::{Governs, HostPolicy, InForce, Settings, Standing};
pub(crate) use ruling::{Cleared, Finding, Ruling};

/// What every fact of an event is judged against.
#[derive(Clone, Copy)]
pub(crate) struct Grounds<'a> {
    /// The name by which the caller reached this host.
    pub(crate) host_name: Option<&'a str>,
    pub(crate) host: &'a HostPolicy,
    pub(crate) settings: &'a Settings,
    /// The event's project and the enrolled one, whose roots and Git control paths are protected.
    pub(crate) projects: &'a [Project],
    pub(crate) agent: Option<&'a str>,
}

impl Grounds<'_> {
    /// A path as reasons lead with it.
    pub(crate) fn place(&self, path: &Path) -> String {
        match self.host_name {
            Some(host) => format!("{} on {}", show_path(path), one_line(host)),
            None => show_path(path),
        }
    }

    fn is_git_control(&self, path: &Path) -> bool {
        self.projects.iter().flat_map(|project| &project.control).any(|control| path.starts_with(control))
    }
}

/// One policy looking at one fact.
struct Hearing<'a> {
    grounds: Grounds<'a>,
    in_force: &'a InForce,
    /// The policy's place in `Settings::policies`.
    position: usize,
    step: Option<&'a str>,
    /// False when only the objections are wanted.
    explains_allow: bool,
    ruling: &'a mut Ruling,
}

impl Hearing<'_> {
    fn is_merged(&self) -> bool {
        self.in_force.standing == Standing::Merged
    }

    /// Records a finding. A floor speaks only through what it states, unless it states a preset.
    fn find(&mut self, decision: Decision, rule: &str, source: &Source, reason: impl FnOnce() -> String) {
        let preset_source = &self.in_force.policy.preset.source;
        let source = if self.is_merged() || source.is_stated() { source } else { preset_source };
        if !self.is_merged() && !source.is_stated() {
            return;
        }
        if let Standing::Changed(file) = &self.in_force.standing {
            return self.ruling.add(Finding::changed_file(self.grounds, file));
        }
        let from_host = self.in_force.standing == Standing::Host;
        if (decision > Decision::Allow || self.is_merged())
            && self.ruling.has_room_for(decision, from_host, source.is_stated())
        {
            self.record(decision, rule, source, from_host, reason());
        }
    }

    fn record(&mut self, decision: Decision, rule: &str, source: &Source, from_host: bool, mut reason: String) {
        if let Some(step) = self.step.filter(|_| decision > Decision::Allow) {
            reason += &format!(" (step: {})", one_line(&shorten(step, 160)));
        }
        self.ruling.add(Finding { decision, rule: rule.into(), source: source.to_string(), reason, from_host });
    }

    /// A finding that the host's operator stands behind, whichever policy is being heard.
    fn find_for_host(&mut self, decision: Decision, rule: &str, reason: String) {
        self.record(decision, rule, &Source::File(self.grounds.host.path.as_path().into()), true, reason);
    }
}

pub(crate) fn judge(facts: &[Fact], grounds: Grounds) -> Ruling {
    hear(facts, grounds, true)
}

/// The same decision with no reason for an allow, which is much of the cost for each file of a search.
pub(crate) fn objections_to(file: FileFact, grounds: Grounds) -> Ruling {
    hear(&[file.into()], grounds, false)
}

fn hear(facts: &[Fact], grounds: Grounds, explains_allow: bool) -> Ruling {
    let mut ruling = Ruling::new(grounds.host);
    let removes = facts.iter().any(|fact| matches!(&fact.about, About::File(file) if file.act == Act::Remove));
    let broken = grounds.settings.broken.iter().filter(|(governs, _)| *governs == Governs::Everything || removes);
    for error in grounds.host.error.iter().chain(broken.map(|(_, error)| error)) {
        let host = grounds.host_name.map(|host| format!("on {}, ", one_line(host))).unwrap_or_default();
        let reason =
            format!("{host}broken settings deny what they could have governed. {}", one_line(&error.to_string()));
        ruling.add(Finding::new(Decision::Deny, "settings.broken", show_path(&error.file), reason));
    }
    for fact in facts {
        for (position, in_force) in grounds.settings.policies.iter().enumerate() {
            let mut hearing = Hearing {
                grounds,
                in_force,
                position,
                step: fact.step.as_deref(),
                explains_allow,
                ruling: &mut ruling,
            };
            match &fact.about {
                About::File(file) => hearing.file(file),
                About::Run(run) => hearing.run(run),
                About::Doubt { rule, reason } => hearing.doubt(rule, reason),
                About::Shell => hearing.shell(),
                About::Tool(name) => hearing.tool(name),
            }
        }
    }
    ruling
}
