//! From an agent's event to hookgate's answer, by way of the gateway.

use std::path::PathBuf;

use hookgate_config::Decision;
use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::digest::sha256;
use hookgate_protocol::text::one_line;
use hookgate_protocol::{
    Code, Context, Event, Exposure, Failure, Io, Judge, Judgement, Keep, Service, Then, Tool, Verdict, change_id, lock,
};
use itertools::Itertools;
use serde_json::Value;

use super::{Progress, asked, masking};
use crate::adapter::CommandHook;
use crate::adapter::answer::Answer;
use crate::adapter::event::{AgentEvent, Dialog, Phase};
use crate::briefing;
use crate::output::remark;
use crate::places::local_path;
use crate::question::{Approval, Choice, Question, Settled};
use crate::tool_call::Action;
use crate::wording::{explain, feedback_line};
use crate::workplace::Workplace;

/// In characters. It leaves room for what hooks say, in the 10,000 that an agent shows.
const MOST_BRIEFING: usize = 7500;

/// `given_directory` is the project that `--cwd` names.
pub(super) fn answer(
    agent: &dyn CommandHook,
    event: AgentEvent,
    given_directory: Option<PathBuf>,
    progress: &Progress,
    gateway: &Gateway,
    io: &mut Io,
) -> Result<Answer, Failure> {
    if event.is_own_tool {
        return Ok(Answer::Silence);
    }
    let session_context = || Context {
        cwd: Some(Place::local(&event.cwd)),
        project: Some(Place::local(given_directory.unwrap_or_else(|| agent.project(&event)))),
        agent: Some(agent.name().into()),
        session: event.session.clone(),
        call: Some(call_id(&event)),
        mask: true,
        exposure: agent.exposure(&event),
        ..Context::default()
    };
    match event.phase {
        Phase::Before => {
            let action = match agent.translate(event.tool_call()) {
                Err(refusal) if refusal.code == Code::Denied => return Ok(Answer::Deny(refusal.message)),
                translated => translated?,
            };
            let context = session_context();
            // Where the events say all, the arguments would only repeat them, with remarks that differ on each retry.
            let arguments = if action.is_opaque() { event.input } else { Value::Null };
            let context = with_tool(context, event.tool, arguments, &action);
            decide(action, &context, event.dialog, gateway, io)
        }
        Phase::After | Phase::Failed => {
            // The call has run, so its hooks are fired even if it cannot be understood.
            let action = agent.translate(event.tool_call()).unwrap_or_else(|_| event.tool_call().other());
            let context = with_tool(session_context(), event.tool, event.input, &action);
            let asked = asked::take(&context);
            let output = if asked.reveals { Value::Null } else { event.output };
            let mut warnings = mask_output(event.phase, output, &action, &context, progress, gateway, io);
            warnings.extend(asked.log_approval(&context, gateway, io));
            let changed = action.written().into_iter().map(Place::local).collect();
            let answer = fire_hooks(event.phase, Event::After { changed, error: event.error }, context, gateway, io)?;
            Ok(with_warnings(answer, event.phase, &warnings))
        }
        Phase::SessionStart => start_session(agent, session_context(), gateway, io),
        Phase::Other => Ok(Answer::Silence),
    }
}

/// In an attached directory the model is briefed, and the remote project's hooks run as well as this machine's.
fn start_session(
    agent: &dyn CommandHook,
    context: Context<Place>,
    gateway: &Gateway,
    io: &mut Io,
) -> Result<Answer, Failure> {
    let start = |context, io: &mut Io| fire_hooks(Phase::SessionStart, Event::SessionStart, context, gateway, io);
    let here = Workplace::at(Place::plain(context.project.as_ref().and_then(local_path).unwrap_or_default()))?;
    let Some(attachment) = &here.attachment else { return start(context, io) };
    let there = Context { cwd: Some(here.cwd.clone()), project: Some(here.project().clone()), ..context.clone() };
    let first = Some(agent.instruction_file());
    let mut parts = vec![
        briefing::whereabouts(attachment),
        briefing::project(gateway, there.clone(), MOST_BRIEFING, first, &io.cancel),
    ];
    for context in [context, there] {
        match start(context, io) {
            Ok(Answer::Feedback(_, text) | Answer::Warning { for_model: text, .. }) => parts.push(text),
            Ok(_) => {}
            Err(failure) => parts.push(format!("hookgate could not run its hooks: {}", one_line(&failure.message))),
        }
    }
    Ok(Answer::Feedback(Phase::SessionStart, parts.join("\n")))
}

/// Leaves what is to replace the output in `progress`, and gives the warnings.
fn mask_output(
    phase: Phase,
    mut output: Value,
    action: &Action,
    context: &Context<Place>,
    progress: &Progress,
    gateway: &Gateway,
    io: &mut Io,
) -> Vec<String> {
    let is_exempt = context.exposure == Some(Exposure::Always);
    let Some(withheld) = masking::withheld(&output).filter(|_| !is_exempt) else { return Vec::new() };
    let can_replace = phase == Phase::After;
    *lock(&progress.replacement) = can_replace.then_some(withheld);
    let (is_changed, mut warnings) = match masking::mask(&mut output, action, context, gateway, io) {
        Ok(result) => result,
        // What the call changed must still be settled.
        Err(failure) => return vec![format!("the output could not be masked: {failure}")],
    };
    warnings.extend((is_changed && !can_replace).then(|| masking::leak_warning(&output)));
    *lock(&progress.replacement) = (is_changed && can_replace).then_some(output);
    warnings
}

/// An agent that has no ids for its calls repeats the tool and its arguments afterwards.
fn call_id(event: &AgentEvent) -> String {
    event.call.clone().unwrap_or_else(|| sha256(format!("{} {}", event.tool, event.input)))
}

/// Gives warnings to both the model and the person, along with whatever else is to be said.
fn with_warnings(answer: Answer, phase: Phase, warnings: &[String]) -> Answer {
    if warnings.is_empty() {
        return answer;
    }
    warnings.iter().for_each(|warning| remark(warning));
    let text = warnings.iter().map(|warning| format!("hookgate: {}", one_line(warning))).join("\n");
    match answer {
        Answer::Warning { for_model, for_person, .. } => Answer::Warning {
            phase,
            for_model: format!("{for_model}\n{text}"),
            for_person: format!("{for_person}\n{text}"),
        },
        Answer::Silence => Answer::Warning { phase, for_model: text.clone(), for_person: text },
        Answer::Feedback(_, feedback) => {
            Answer::Warning { phase, for_model: format!("{text}\n{feedback}"), for_person: text }
        }
        Answer::Replace { output, for_model, for_person } => Answer::Replace {
            output,
            for_model: format!("{for_model}\n{text}"),
            for_person: format!("{for_person}\n{text}"),
        },
        Answer::Ask(reason) => Answer::Ask(format!("{reason}\n{text}")),
        Answer::Deny(reason) => Answer::Deny(format!("{reason}\n{text}")),
    }
}

fn with_tool(context: Context<Place>, name: String, args: Value, action: &Action) -> Context<Place> {
    let op = action.events.first().map(|event| event.name().into());
    Context { tool: Some(Tool { name, args, op }), cwd: Some(Place::local(&action.cwd)), ..context }
}

/// Fires the hooks that follow a tool or open a session.
fn fire_hooks(
    phase: Phase,
    event: Event<Place>,
    context: Context<Place>,
    gateway: &Gateway,
    io: &mut Io,
) -> Result<Answer, Failure> {
    let judgement = gateway.judge(Judge::new(event, context, Then::Advise), io)?;
    let feedback = judgement.outcome.iter().flat_map(|outcome| &outcome.feedback).map(feedback_line);
    let notes = judgement.verdict.notes.iter().map(|note| format!("hookgate: {}", one_line(note)));
    let text = feedback.chain(notes).join("\n");
    let answer = if text.is_empty() { Answer::Silence } else { Answer::Feedback(phase, text) };
    Ok(with_warnings(answer, phase, &judgement.warnings))
}

fn decide(
    action: Action,
    context: &Context<Place>,
    dialog: Dialog,
    gateway: &Gateway,
    io: &mut Io,
) -> Result<Answer, Failure> {
    let placed = |event: Event<PathBuf>| event.map_paths(&mut |path| Ok::<_, Failure>(Place::local(path)));
    let events = action.events.into_iter().map(placed).collect::<Result<Vec<_>, _>>()?;
    let (mut judgement, plans) = judge_together(&events, context, dialog, gateway, io)?;
    let mut warnings = std::mem::take(&mut judgement.warnings);
    let question = Question::new(&events, context, &judgement).with_patch(action.patch.as_deref());
    let answer = answer_to(&judgement.verdict, &question, dialog, gateway, |approval| {
        for plan in plans {
            warnings.append(&mut gateway.commit(approval.commit(plan), io)?.warnings);
        }
        Ok(())
    })?;
    let askers = judgement.askers.iter().map(|asker| asker.host.clone());
    let hosts = Vec::from_iter(askers.chain([None]).unique().filter(|_| matches!(answer, Answer::Ask(_))));
    if !hosts.is_empty() || judgement.reveals && !matches!(answer, Answer::Deny(_)) {
        let remembered = asked::remember(context, judgement.reveals, hosts);
        // The question must be put even where its answer cannot be logged.
        warnings.extend(remembered.err().map(|failure| failure.message));
    }
    Ok(with_warnings(answer, Phase::Before, &warnings))
}

/// `commit` is called if a person has approved the question already.
fn answer_to(
    verdict: &Verdict,
    question: &Question,
    dialog: Dialog,
    gateway: &Gateway,
    commit: impl FnOnce(Approval) -> Result<(), Failure>,
) -> Result<Answer, Failure> {
    let unapproved = match (verdict.decision, dialog) {
        (Decision::Deny, _) => return Ok(Answer::Deny(explain(verdict))),
        (Decision::Allow, _) => {
            // Stdout must stay empty; agents keep stderr for their user.
            verdict.notes.iter().for_each(|note| remark(&one_line(note)));
            return Ok(Answer::Silence);
        }
        (Decision::Ask, Dialog::Present) => return Ok(Answer::Ask(question.under_headline(&explain(verdict)))),
        (Decision::Ask, Dialog::Unlikely) => Answer::Ask,
        (Decision::Ask, Dialog::Absent) => Answer::Deny,
    };
    match question.settle(question.take_earlier_choice().unwrap_or(Choice::Unanswered), gateway)? {
        Settled::Refused(refusal) => Ok(unapproved(refusal)),
        Settled::Approved(approval) => commit(approval).map(|()| Answer::Silence),
    }
}

/// The first denial, or else all verdicts as one, with the plans of those that need approval.
fn judge_together(
    events: &[Event<Place>],
    context: &Context<Place>,
    dialog: Dialog,
    gateway: &Gateway,
    io: &mut Io,
) -> Result<(Judgement, Vec<String>), Failure> {
    let mut whole = Judgement::from(Verdict::built_in(Decision::Allow, "", String::new()));
    let mut plans = Vec::new();
    // They are one change.
    let keep = Keep { change: Some(change_id(None)?), ..Keep::default() };
    for event in events {
        let request = Judge::new(event.clone(), context.clone(), Then::Advise);
        let mut part =
            gateway.judge(Judge { keep: keep.clone(), no_dialog: dialog == Dialog::Absent, ..request }, io)?;
        whole.warnings.append(&mut part.warnings);
        match part.verdict.decision {
            Decision::Deny => return Ok((Judgement { warnings: whole.warnings, ..part }, Vec::new())),
            Decision::Ask => plans.extend(part.plan),
            Decision::Allow => {}
        }
        if let Some(facts) = part.facts {
            whole.facts.get_or_insert_default().push_str(&facts);
        }
        whole.askers.append(&mut part.askers);
        whole.reveals |= part.reveals;
        whole.verdict.absorb(part.verdict);
    }
    Ok((whole, plans))
}
