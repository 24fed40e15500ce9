//! Events that only tell of something. They fire hooks, and have no verdict to give.

use hookgate_config::Decision;
use hookgate_judge::Ruling;
use hookgate_protocol::{Code, Failure, Judgement, Outcome};

use super::Pipeline;
use crate::hooks::{self, Written};
use crate::prepare::{Content, Prepared, Work};

impl Pipeline<'_> {
    /// `None` for any other event.
    pub(super) fn answer_notice(&self, prepared: &Prepared) -> Option<Judgement> {
        let (scope, call) = (&self.scope, || self.tool_call(prepared));
        let (mut outcome, mut ruling) = (Outcome::applied(), Ruling::new(&scope.host.rules));
        match &prepared.work {
            Work::After { error: Some(error), .. } => {
                outcome.feedback = hooks::on_error(&call(), &Failure::new(Code::Failed, error), scope);
            }
            Work::After { changed, error: None } => {
                let readable = changed.iter().filter(|it| it.stat.is_some() && scope.reading(it) != Decision::Deny);
                let written: Vec<Written> = readable.map(|target| Written::at(target, Content::Unknown)).collect();
                hooks::after(&call(), &written, self.request.inspect, scope, &mut outcome);
            }
            Work::SessionStart => outcome.feedback = hooks::session_start(&call(), scope, &mut ruling),
            _ => return None,
        }
        Some(Judgement { outcome: Some(outcome), ..ruling.verdict().into() })
    }
}
