//! Each agent's hook events and answers, for the scenarios that need them.

use hookgate_tests::*;

pub(crate) const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "bharatcode"];

#[derive(Debug, PartialEq)]
pub(crate) enum Reply {
    Silence,
    Ask(String),
    Deny(String),
}

impl Reply {
    /// Insists on exactly the agent's dialect, with no other key.
    #[track_caller]
    pub(crate) fn of(agent: &str, output: Output) -> Self {
        let output = output.ok();
        if output.stdout.is_empty() {
            return Self::Silence;
        }
        let reply = output.json();
        let places = ["/hookSpecificOutput/permissionDecisionReason", "/reason", "/decision/reason"];
        let reason = places.iter().find_map(|place| reply.pointer(place)?.as_str()).unwrap_or_default().to_owned();
        let permission = |decision| {
            json!({"hookSpecificOutput":
                {"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason}})
        };
        assert!(!reason.is_empty(), "{output:?}");
        if agent == "claude" && reply == permission("ask") {
            return Self::Ask(reason);
        }
        let denial = match agent {
            "gemini" => json!({"decision": "deny", "reason": reason}),
            "bharatcode" => json!({"decision": {"block": true, "reason": reason}}),
            _ => permission("deny"),
        };
        assert_eq!(reply, denial);
        Self::Deny(reason)
    }

    #[track_caller]
    pub(crate) fn passes(self) {
        assert_eq!(self, Self::Silence);
    }

    /// Refused outright, with nothing held.
    #[track_caller]
    pub(crate) fn denies(self, text: &str) {
        assert!(matches!(&self, Self::Deny(reason) if reason.contains(text) && held_id(reason).is_none()), "{self:?}");
    }

    /// Put to a person, in the agent's dialog or through an ID.
    #[track_caller]
    pub(crate) fn asks(self, text: &str) {
        let asked = match &self {
            Self::Ask(reason) => Some(reason),
            Self::Deny(reason) => held_id(reason).map(|_| reason),
            Self::Silence => None,
        };
        assert!(asked.is_some_and(|reason| reason.contains(text)), "{self:?}");
    }

    #[track_caller]
    pub(crate) fn id(self) -> String {
        let id = if let Self::Deny(reason) = &self { held_id(reason) } else { None };
        id.unwrap_or_else(|| panic!("nothing was held: {self:?}"))
    }
}

pub(crate) fn held_id(text: &str) -> Option<String> {
    Some(text.split_once("run hookgate approve ")?.1.split_whitespace().next()?.into())
}

/// An event before a tool, in the controller's project.
pub(crate) fn before(world: &World, agent: &str, tool: &str, input: Value) -> Value {
    if agent == "bharatcode" {
        return json!({"event": "PreToolUse", "tool": tool, "args": input, "session_id": "one"});
    }
    let name = if agent == "gemini" { "BeforeTool" } else { "PreToolUse" };
    let cwd = world.controller.abs(".");
    json!({"session_id": "one", "cwd": cwd, "hook_event_name": name, "tool_name": tool, "tool_input": input})
}

pub(crate) fn command(world: &World, agent: &str, command: &str) -> Value {
    let tool = match agent {
        "gemini" => "run_shell_command",
        "bharatcode" => "bash",
        _ => "Bash",
    };
    before(world, agent, tool, json!({"command": command}))
}

pub(crate) fn patch(body: &str) -> String {
    format!("*** Begin Patch\n{body}\n*** End Patch\n")
}

pub(crate) fn hook(world: &World, agent: &str, event: &Value) -> Call {
    world.bare(["hook", agent]).stdin(event.to_string())
}

#[track_caller]
pub(crate) fn send(world: &World, agent: &str, event: &Value) -> Reply {
    Reply::of(agent, hook(world, agent, event).run())
}

#[track_caller]
pub(crate) fn shell(world: &World, agent: &str, text: &str) -> Reply {
    send(world, agent, &command(world, agent, text))
}

#[track_caller]
pub(crate) fn tool(world: &World, agent: &str, name: &str, input: Value) -> Reply {
    send(world, agent, &before(world, agent, name, input))
}

/// A native hook in the account's policy. Its script is `~/ID`.
pub(crate) fn native_hook(home: &Home, id: &str, event: &str, script: &str) -> String {
    home.script(format!("~/{id}"), script);
    format!("[[hook]]\nid = \"{id}\"\nevent = \"{event}\"\nrun = \"{}\"\n", home.abs(format!("~/{id}")))
}

pub(crate) const LOCKFILE_RULE: &str = r#"[[rule]]
id = "lockfile"
path = "**/*.lock"
on = ["write", "edit", "delete"]
decision = "deny"
reason = "Use cargo for the lockfile"
"#;
