//! The way of a transfer through the pipeline. The gate does the work itself, as an agent's own tool would.

use std::path::PathBuf;
use std::sync::Arc;

use hookgate_config::Decision;
use hookgate_protocol::text::show_path;
use hookgate_protocol::{
    Cancel, Code, Context, Effect, Event, Failure, Io, Judge, Keep, Route, TargetPath, Then, change_id,
};

use super::{Helper, PLAIN_SSH, Pipeline};
use crate::audit::{Entry, Subject};
use crate::keep::{Occasion, Visit};
use crate::prepare::transfer::{self, Use};
use crate::prepare::{MOST_RESOURCES, prepare};
use crate::scope::Scope;

/// One run of sftp, rsync or a push. All that it does is one change.
pub(crate) struct Transfer<'a> {
    helper: &'a Helper,
    context: Context<TargetPath>,
    route: Route,
    change: String,
}

/// Whether what an event puts at stake must be kept first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stake {
    Kept,
    /// It lies in a directory that this transfer has made, or is nothing that undo could keep.
    Covered,
}

impl<'a> Transfer<'a> {
    pub(crate) fn new(helper: &'a Helper, program: &str) -> Result<Self, Failure> {
        let change = change_id(None)?;
        let context = Context {
            agent: Some(PLAIN_SSH.into()),
            session: Some(format!("{program}-{change}")),
            cwd: Some(TargetPath::in_home("")),
            ..Context::default()
        };
        Ok(Self { helper, context, route: Route::default(), change })
    }

    pub(crate) fn scope(&self) -> Scope<'_> {
        self.helper.scope(&self.context, &self.route, Then::Advise, &Cancel::default())
    }

    /// Judges, keeps and logs. Gives where the event's paths lead. With `uses`, those are judged in the event's place.
    pub(crate) fn clear(&self, event: Event<TargetPath>, uses: &[Use], stake: Stake) -> Result<Vec<PathBuf>, Failure> {
        let keep = Keep { change: Some(self.change.clone()), ..Keep::default() };
        let request =
            Arc::new(Judge { keep, no_dialog: true, ..Judge::new(event, self.context.clone(), Then::Advise) });
        let pipeline = Pipeline { keeps: stake == Stake::Kept, ..self.helper.pipeline(&request, &Cancel::default()) };
        if !pipeline.scope.host.rules.serves_transfers {
            return Err(Failure::new(Code::Denied, "denied: this host no longer serves transfers"));
        }
        let (event, scope) = (&request.event, &pipeline.scope);
        let prepared = if uses.is_empty() { prepare(event, scope)? } else { transfer::of(event, uses, scope)? };
        let resolved = prepared.main_files().map(|file| file.resolved.clone()).collect();
        let judgement = pipeline.run_prepared(prepared, &mut Io::quiet(Cancel::default()))?;
        judgement.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        match judgement.verdict {
            verdict if verdict.decision == Decision::Allow => Ok(resolved),
            verdict => Err(Failure::new(Code::Denied, format!("denied: {} [{}]", verdict.reason, verdict.rule))),
        }
    }

    /// A verdict's record has room for only some of the paths, so this names them all.
    pub(crate) fn log_done(&self, op: &str, paths: &[&PathBuf], effect: Effect) {
        let scope = self.scope();
        for paths in paths.chunks(MOST_RESOURCES) {
            let subject = Subject {
                id: self.change.clone(),
                agent: self.context.agent.clone(),
                session: self.context.session.clone(),
                op: op.into(),
                decision: Some(Decision::Allow),
                rule: "gate.transfers".into(),
                source: show_path(&scope.host.rules.path),
                paths: paths.iter().map(|path| show_path(path)).collect(),
                change: Some(self.change.clone()),
                ..Subject::default()
            };
            // The work is done, and its verdict has been logged.
            let _ = self.helper.log(&subject, Entry::Effect { effect, status: None, error: None }, &scope);
        }
    }

    /// Compares what it has done so far. If that fails, it is compared when somebody next asks what has changed.
    pub(crate) fn settle(&self) {
        if let Err(error) = Visit::new(&self.scope(), &Cancel::default()).settle(Occasion::Over(Some(&self.change))) {
            tracing::debug!("a transfer was not settled: {error}");
        }
    }
}

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        self.settle();
    }
}
