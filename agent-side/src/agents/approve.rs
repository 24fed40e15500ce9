//! `hookgate approve`: a person at a terminal clears one held call.

use hookgate_config::Dirs;
use hookgate_gateway::approvals::{Approvals, Held, Question};
use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::{Code, Failure};
use serde_json::{Value, json};

use crate::globals::Globals;
use crate::output::{print_json, print_line};
use crate::{dialog, status};

fn age(held: &Held) -> String {
    match held.age().as_secs() {
        seconds @ ..60 => format!("{seconds} s ago"),
        seconds @ ..3600 => format!("{} min ago", seconds / 60),
        seconds => format!("{} h ago", seconds / 3600),
    }
}

fn summary(held: &Held) -> String {
    let Question { agent, reason, .. } = &held.question;
    one_line(&format!("{}  {agent}, {}: {}", held.id(), age(held), shorten(reason, 200)))
}

fn as_json(held: &Held) -> Value {
    let Question { agent, cwd, rule, reason, detail } = &held.question;
    json!({"id": held.id(), "agent": agent, "cwd": cwd, "rule": rule, "reason": reason, "detail": detail})
}

pub(super) fn run(id: Option<&str>, globals: &Globals) -> Result<u8, Failure> {
    let approvals = Approvals::new(&Dirs::from_env());
    let all = approvals.held();
    if id.is_none() {
        if globals.json {
            print_json(&json!({"held": all.iter().map(as_json).collect::<Value>()}));
            return Ok(status::OK);
        }
        if all.is_empty() {
            print_line("Nothing is held for approval.");
            return Ok(status::OK);
        }
        all.iter().for_each(|held| print_line(&summary(held)));
    }
    if !dialog::has_terminal() {
        let message = "approving needs a person at a terminal; run this command in a terminal of your own";
        return Err(Failure::new(Code::NotApproved, message));
    }
    let held = all.into_iter().find(|held| id.is_none_or(|id| held.id().eq_ignore_ascii_case(id.trim())));
    let held = held.ok_or_else(|| {
        let id = one_line(id.unwrap_or_default());
        Failure::new(Code::NotFound, format!("nothing is held as {id}; `hookgate approve` lists what is held"))
    })?;
    let (id, Question { agent, cwd, detail, .. }) = (held.id(), &held.question);
    let question = format!("{detail}\n\nHeld as {id}, {}, for {agent} in {cwd}.\nAllow it once?", age(&held));
    if !dialog::confirm(&question) {
        return Err(Failure::new(Code::NotApproved, format!("{id} was not approved, and is still held")));
    }
    approvals.approve(held)?;
    if globals.json {
        print_json(&json!({"approved": id}));
    } else {
        print_line(&format!("Approved {id}. The agent can now repeat that call, once, within ten minutes."));
    }
    Ok(status::OK)
}
