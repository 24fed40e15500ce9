//! An event seen as a tool call, in hookgate's own terms and in those of Clawdbot and BharatCode.

use hookgate_config::HookEvent;
use serde_json::{Value, json};

use super::Occasion;
use crate::prepare::Scope;
use crate::protocol::{Event, Part, TargetPath};
use crate::shell::wildcard_match;

pub(crate) struct ToolCall {
    /// hookgate's operation, such as `edit` or `exec`.
    op: String,
    /// The agent's own name for its tool, else the operation.
    name: String,
    args: Value,
}

impl ToolCall {
    pub(crate) fn of(event: &Event<TargetPath>, scope: &Scope) -> Self {
        // Only an agent that acts by itself names its tool, or a client could dodge a hook by picking a name.
        let own = scope.context.tool.as_ref().filter(|_| scope.advises);
        let op = own.and_then(|tool| tool.op.clone()).unwrap_or_else(|| event.name().into());
        let name = own.map_or_else(|| op.clone(), |tool| tool.name.clone());
        let args = match (event, own) {
            _ if scope.settings.hooks.is_empty() => Value::Null,
            (Event::Tool | Event::After { .. }, Some(tool)) => {
                let mut args = if tool.args.is_object() { tool.args.clone() } else { json!({}) };
                if let (Event::After { changed, .. }, Some(args)) = (event, args.as_object_mut()) {
                    args.extend(changed.first().map(|path| ("path".into(), plain(path, scope).into())));
                }
                args
            }
            _ => arguments(event, scope),
        };
        Self { op, name, args }
    }

    pub(super) fn is_session_start(&self) -> bool {
        self.op == "session-start"
    }

    fn command(&self) -> &str {
        self.args.get("command").and_then(Value::as_str).unwrap_or_default()
    }

    pub(super) fn occasion<'a>(
        &'a self,
        event: HookEvent,
        extra: Option<(&'static str, Value)>,
        scope: &'a Scope,
    ) -> Occasion<'a> {
        let payload = Box::new(move || {
            let mut payload = json!({
                "event": event.name(), "cwd": scope.spell(&scope.cwd), "agent": scope.context.agent, "session": scope.context.session,
            });
            let fields = payload.as_object_mut()?;
            match event {
                HookEvent::SessionStart => {}
                HookEvent::BeforeExec => drop(fields.insert("command".into(), self.command().into())),
                _ => fields.extend(
                    [("tool", json!(self.name)), ("op", json!(self.op)), ("args", self.args.clone())]
                        .map(|(key, value)| (key.into(), value)),
                ),
            }
            fields.extend(extra.clone().map(|(key, value)| (key.into(), value)));
            Some(payload)
        });
        Occasion { event, paths: Vec::new(), call: Some(self), payload }
    }

    pub(super) fn matches(&self, event: HookEvent, glob: &str) -> bool {
        match event {
            HookEvent::SessionStart => true,
            HookEvent::BeforeExec => wildcard_match(glob, self.command()),
            _ => glob
                .split('|')
                .any(|glob| fast_glob::glob_match(glob, &self.name) || fast_glob::glob_match(glob, &self.op)),
        }
    }

    pub(super) fn bharat_name(&self) -> &str {
        let edits = self.args.get("edits").and_then(Value::as_array).map_or(0, Vec::len);
        match self.op.as_str() {
            "exec" => "bash",
            "read" => "view",
            "list" => "ls",
            "find" => "glob",
            "edit" if edits > 1 => "multiedit",
            "tool" | "after" => &self.name,
            "session-start" => "",
            op => op,
        }
    }

    /// BharatCode's manual takes a glob or a bare regular expression; its program takes a glob or `/regex/`.
    pub(super) fn matches_bharat(&self, pattern: &str) -> bool {
        let finds = |regex: &str| regex_lite::Regex::new(regex).is_ok_and(|regex| regex.is_match(self.bharat_name()));
        match pattern.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
            Some(regex) => finds(regex),
            None => {
                pattern.is_empty() || wildcard_match(pattern, self.bharat_name()) || finds(&format!("^(?:{pattern})$"))
            }
        }
    }

    /// `native` is the payload that a native hook would get.
    pub(super) fn bharat_payload(&self, event: &str, native: &Value, scope: &Scope) -> Value {
        let mut args = self.args.clone();
        if let (Some([edit]), Some(args)) =
            (self.args.get("edits").and_then(Value::as_array).map(Vec::as_slice), args.as_object_mut())
        {
            let renamed = [("old_string", "old"), ("new_string", "new"), ("replace_all", "all")];
            args.extend(renamed.map(|(theirs, ours)| (theirs.into(), edit.get(ours).cloned().unwrap_or_default())));
        }
        let session = scope.context.session.as_deref().unwrap_or_default();
        let mut payload = json!({"event": event, "tool": self.bharat_name(), "args": args, "session_id": session});
        if let Some(fields) = payload.as_object_mut() {
            fields
                .extend(["result", "error"].into_iter().filter_map(|key| Some((key.into(), native.get(key)?.clone()))));
        }
        payload
    }

    pub(super) fn clawdbot_payload(&self, scope: &Scope) -> Value {
        json!({"tool_name": "exec", "tool_input": {"command": self.command(), "workdir": scope.cwd.to_string_lossy(), "env": {}}})
    }
}

/// Hooks run on the owning host, so a tool's arguments carry plain paths that they can use.
fn plain(path: &TargetPath, scope: &Scope) -> String {
    path.anchor(&scope.dirs.home, &scope.cwd).to_string_lossy().into()
}

fn arguments(event: &Event<TargetPath>, scope: &Scope) -> Value {
    if let Event::Part(Part::Export { path, .. } | Part::Import { path, .. }) = event {
        return json!({"path": plain(path, scope)});
    }
    let Ok(event) = event.clone().map_paths(&mut |path| Ok::<_, std::convert::Infallible>(plain(&path, scope)));
    let mut args = serde_json::to_value(event).unwrap_or_default();
    if let Some(fields) = args.as_object_mut() {
        fields.retain(|key, value| key != "op" && !value.is_null());
    }
    args
}
