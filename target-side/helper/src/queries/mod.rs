//! Questions about this host that are not events: its policy, trust, the audit log, its jobs and what is kept for undo.

mod briefing;
mod changes;
mod checkup;
mod diff;
mod jobs;
mod mask;
mod policy;
mod policy_writing;
mod provisos;
mod suggestion;
mod trust;
mod validate;

use hookgate_config::SettingsError;
use hookgate_protocol::{Failure, Io, Topic};
use serde_json::{Value, json};

use crate::audit::{self, Audit};
use crate::scope::Scope;

pub(crate) fn answer(topic: &Topic, scope: &Scope, audit: &Audit, io: &mut Io) -> Result<Value, Failure> {
    match topic {
        Topic::Log(_) | Topic::Diff(_) if scope.masks() => {
            mask::streamed(scope, io, |io| answer_exactly(topic, scope, audit, io))
        }
        _ => answer_exactly(topic, scope, audit, io),
    }
}

fn answer_exactly(topic: &Topic, scope: &Scope, audit: &Audit, io: &mut Io) -> Result<Value, Failure> {
    match topic {
        Topic::Mask { texts, commands, paths } => Ok(json!(mask::texts(texts, commands, paths, scope)?)),
        Topic::Policy => Ok(policy::show(scope, audit)),
        Topic::Validate => validate::validate(scope),
        Topic::Trustable => trust::trustable(scope),
        Topic::Trust { files } => trust::record(files, scope),
        Topic::Log(filter) => {
            let (head, path) = (audit.head(), filter.path.as_ref().map(|path| scope.locate(path)).transpose()?);
            let damaged = audit::stream(audit.path(), filter, path.as_deref(), io).map_err(unreadable_log)?;
            Ok(json!({"damaged": damaged, "head": head}))
        }
        Topic::VerifyLog { known } => {
            Ok(json!(audit::verify(audit.path(), known.as_ref(), &scope.cancel).map_err(unreadable_log)?))
        }
        Topic::SuggestPolicy => Ok(json!({"policy": suggestion::draft(audit, scope).map_err(unreadable_log)?})),
        Topic::Changes { which, touching } => Ok(json!(changes::list(which, touching, scope)?)),
        Topic::Diff(which) => diff::stream(which, scope, io).map(|()| json!({})),
        Topic::Forget { id } => Ok(json!({"forgotten": changes::forget(id, scope)?})),
        Topic::Settle { change } => Ok(json!(changes::settle(change.as_deref(), scope)?)),
        Topic::Link(link) => changes::link(link, scope).map(|()| json!({})),
        Topic::Jobs => Ok(json!(jobs::list(scope)?)),
        Topic::Job(wanted) => Ok(json!(jobs::output(wanted, scope, io)?)),
        Topic::Briefing { most, first } => Ok(json!({"text": briefing::text(*most, first.as_deref(), scope)?})),
        Topic::InitPolicy { project } => Ok(json!({"created": policy_writing::init(*project, scope)?})),
        Topic::AddRules { rules } => Ok(json!({"file": policy_writing::add_rules(rules, scope)?})),
        Topic::Approved | Topic::TestPolicy { .. } => Err(Failure::invalid("only the pipeline answers that")),
        Topic::Hosts => Err(Failure::invalid("only a controller knows the enrolled hosts")),
    }
}

fn unreadable_log(error: std::io::Error) -> Failure {
    Failure::io("cannot read the audit log", error)
}

fn errors<'a>(scope: &'a Scope) -> impl Iterator<Item = &'a SettingsError> {
    scope.host.rules.error.iter().chain(scope.settings.broken.iter().map(|broken| &broken.error))
}
