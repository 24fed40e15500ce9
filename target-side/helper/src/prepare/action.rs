//! The command `hookgate action`, which the helper carries out itself, whether or not hookgate is installed here.

use std::time::Duration;

use hookgate_config::{Action, Decision};
use hookgate_judge::About;
use hookgate_protocol::text::one_line;
use hookgate_protocol::{Code, Exec, Failure};

use super::{Prepared, Work};
use crate::scope::{Scope, account_can_replace};

const DEFAULT_TIMEOUT: f64 = 600.0;

/// What `hookgate action` is to do.
pub(crate) enum ActionWork {
    /// Print this.
    List(String),
    Run {
        id: String,
        argv: Vec<String>,
        timeout: Duration,
    },
}

/// The words after `hookgate action`, if the command is that and nothing else.
pub(super) fn words_of(exec: &Exec) -> Option<Vec<String>> {
    let rest =
        exec.command.trim().strip_prefix("hookgate action").filter(|rest| rest.is_empty() || rest.starts_with(' '))?;
    shlex::split(rest)
}

/// One line for each action that can be run.
pub(crate) fn listing(scope: &Scope) -> String {
    let describe = |action: &Action| {
        let description = action.description.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
        let asks = if action.decision == Decision::Ask { " (needs approval)" } else { "" };
        one_line(&format!("{}{description}{asks}", action.usage())) + "\n"
    };
    scope.host.file.actions.iter().filter(|action| action.decision < Decision::Deny).map(describe).collect()
}

pub(super) fn of(exec: &Exec, words: &[String], scope: &Scope) -> Result<Prepared, Failure> {
    let Some((id, arguments)) = words.split_first() else {
        let text = Some(listing(scope)).filter(|text| !text.is_empty());
        let work = ActionWork::List(text.unwrap_or_else(|| "this host has no actions\n".into()));
        return Ok(Prepared { work: Work::Action(work), ..Prepared::default() });
    };
    // A broken policy has no actions, and the judge says why.
    if scope.host.rules.error.is_some() {
        return Ok(Prepared::default());
    }
    let action = scope.host.file.actions.iter().find(|action| action.id == *id).ok_or_else(|| {
        Failure::new(Code::NotFound, format!("this host has no action {}; `hookgate action` lists them", one_line(id)))
    })?;
    let misused =
        |fault: &str| Failure::invalid(format!("{fault}; run: hookgate action {}", one_line(&action.usage())));
    if exec.background {
        return Err(misused("an action cannot be a job"));
    }
    let argv = action.argv(arguments).ok_or_else(|| misused("those arguments do not fit the action"))?;
    if let Some(program) = argv.first().filter(|it| scope.host.rules.enforced && account_can_replace(it.as_ref())) {
        let message = format!("this account can rewrite {program}, so it is not run unconfined; give it to root");
        return Err(Failure::new(Code::Denied, message));
    }
    let timeout = Duration::from_secs_f64(action.timeout.unwrap_or(DEFAULT_TIMEOUT));
    let (facts, id) = (vec![About::Action(id.clone(), action.decision).into()], id.clone());
    Ok(Prepared { facts, work: Work::Action(ActionWork::Run { id, argv, timeout }), ..Prepared::default() })
}
