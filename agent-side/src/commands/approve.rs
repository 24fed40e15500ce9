//! `hookgate approve`: a person at a terminal lets one held call through.

use hookgate_gateway::Gateway;
use hookgate_gateway::approvals::{Held, Question};
use hookgate_protocol::questions::Remember;
use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::{Code, Failure};
use serde_json::{Value, json};

use crate::globals::Globals;
use crate::output::{print_json, print_line, print_result, remark};
use crate::question::{Choice, held};
use crate::{status, terminal};

pub(crate) fn run(id: Option<&str>, globals: &Globals) -> Result<u8, Failure> {
    let all = held::all();
    if id.is_none() {
        if globals.json {
            print_json(&json!({"held": all.iter().map(as_json).collect::<Value>()}));
            return Ok(status::OK);
        }
        if all.is_empty() {
            print_line("Nothing is held for approval.");
            return Ok(status::OK);
        }
        all.iter().for_each(|call| print_line(&summary(call)));
    }
    if !terminal::is_present() {
        let message = "approving needs a person at a terminal; run this command in a terminal of your own";
        return Err(Failure::new(Code::NotApproved, message));
    }
    let call = named_or_newest(all, id)?;
    let id = call.id();
    let choice = held::ask(&call);
    let remembered = held::settle(call, choice, &Gateway::new(globals.options_for_person()))?;
    remembered.iter().for_each(|text| remark(text));
    let text = match choice {
        Choice::Remembered(Remember::Session) => {
            format!("Approved {id}, and the same for the rest of the agent's session.")
        }
        Choice::Remembered(Remember::Always) => format!("Approved {id}. The agent can now repeat that call."),
        _ => format!("Approved {id}. The agent can now repeat that call, once, within ten minutes."),
    };
    print_result(&json!({"approved": id}), &text, globals.json);
    Ok(status::OK)
}

fn named_or_newest(all: Vec<Held>, id: Option<&str>) -> Result<Held, Failure> {
    let found = all.into_iter().find(|call| id.is_none_or(|id| call.id().eq_ignore_ascii_case(id.trim())));
    found.ok_or_else(|| {
        let id = one_line(id.unwrap_or_default());
        Failure::new(Code::NotFound, format!("nothing is held as {id}; `hookgate approve` lists what is held"))
    })
}

fn summary(call: &Held) -> String {
    let Question { agent, reason, .. } = &call.question;
    one_line(&format!("{}  {agent}, {}: {}", call.id(), held::age(call), shorten(reason, 200)))
}

fn as_json(call: &Held) -> Value {
    let Question { agent, cwd, rule, reason, detail, .. } = &call.question;
    json!({"id": call.id(), "agent": agent, "cwd": cwd, "rule": rule, "reason": reason, "detail": detail})
}
