//! An event seen as a tool call, in hookgate's own terms and in those of Clawdbot and BharatCode.

use std::path::PathBuf;

use hookgate_config::{HookEvent, Pattern};
use hookgate_judge::About;
use hookgate_protocol::{Event, Part, TargetPath};
use hookgate_shell::{Act, Word, wildcard_match};
use serde_json::{Value, json};

use super::Trigger;
use crate::prepare::{Prepared, Work};
use crate::scope::Scope;

/// What the tool hooks are told about an event, and what their `match` is held against.
pub(crate) struct ToolCall {
    /// hookgate's operation, such as `edit` or `exec`.
    op: String,
    /// The agent's own name for its tool, else the operation.
    name: String,
    args: Value,
    /// The files of an operation, as resolved and as requested; the written ones first.
    paths: Vec<[PathBuf; 2]>,
    /// The programs that a command would run, each with its arguments.
    runs: Vec<Word>,
}

impl ToolCall {
    pub(crate) fn of(event: &Event<TargetPath>, prepared: &Prepared, scope: &Scope) -> Self {
        // Only an agent that acts by itself names its tool, or a client could dodge a hook by picking a name.
        let own = scope.context.tool.as_ref().filter(|_| scope.advises);
        // Input to a shell or an interpreter is a command, and no hook may miss it.
        let as_command = prepared.work.input_as_command().map(Event::Exec);
        let event = as_command.as_ref().unwrap_or(event);
        let op = own.and_then(|tool| tool.op.clone()).unwrap_or_else(|| event.name().into());
        let name = own.map_or_else(|| op.clone(), |tool| tool.name.clone());
        if scope.settings.hooks.is_empty() {
            return Self { op, name, args: Value::Null, paths: Vec::new(), runs: Vec::new() };
        }
        let args = match (event, own) {
            (Event::Tool | Event::After { .. }, Some(tool)) => {
                let mut args = if tool.args.is_object() { tool.args.clone() } else { json!({}) };
                if let (Event::After { changed, .. }, Some(args)) = (event, args.as_object_mut()) {
                    args.extend(changed.first().map(|path| ("path".into(), plain(path, scope).into())));
                }
                args
            }
            _ => arguments(event, scope),
        };
        let runs = prepared.facts.iter().filter_map(|fact| match &fact.about {
            About::Run(run) => Some(Word::joined(&run.argv, " ")),
            _ => None,
        });
        Self { op, name, args, paths: paths_of(prepared), runs: runs.collect() }
    }

    /// For a call whose files are gone, so that no hook is fired by their names.
    pub(crate) fn without_paths(self) -> Self {
        Self { paths: Vec::new(), ..self }
    }

    fn command(&self) -> &str {
        self.args.get("command").and_then(Value::as_str).unwrap_or_default()
    }

    pub(super) fn trigger<'a>(
        &'a self,
        event: HookEvent,
        extra: Option<(&'static str, Value)>,
        scope: &'a Scope,
    ) -> Trigger<'a> {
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
        let paths = self.paths.iter().map(|[resolved, requested]| [resolved.as_path(), requested]).collect();
        Trigger { event, paths, call: Some(self), payload }
    }

    pub(super) fn matches(&self, event: HookEvent, pattern: &Pattern) -> bool {
        let glob = pattern.as_str().trim_start_matches('!');
        let matched = match event {
            HookEvent::SessionStart => return true,
            HookEvent::BeforeExec => {
                wildcard_match(glob, self.command()) || self.runs.iter().any(|run| wildcard_match(glob, run))
            }
            _ => {
                glob.split('|').any(|glob| [&self.name, &self.op].iter().any(|name| fast_glob::glob_match(glob, name)))
            }
        };
        matched != pattern.is_exemption()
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
        let mut args = self.args.as_object().cloned().unwrap_or_default();
        let mut copy = |from: &Value, names: &[(&str, &str)]| {
            args.extend(names.iter().filter_map(|(ours, theirs)| Some(((*theirs).into(), from.get(ours)?.clone()))));
        };
        match (self.op.as_str(), self.args.get("edits").and_then(Value::as_array).map(Vec::as_slice)) {
            (_, Some([edit])) => copy(edit, &[("old", "old_string"), ("new", "new_string"), ("all", "replace_all")]),
            ("find", _) => copy(&self.args, &[("glob", "pattern")]),
            ("read", _) => copy(&self.args, &[("line", "offset"), ("lines", "limit")]),
            _ => {}
        }
        let edits = args.get_mut("edits").and_then(Value::as_array_mut).into_iter().flatten();
        for edit in edits.filter_map(Value::as_object_mut) {
            edit.extend(edit.get("all").cloned().map(|all| ("replace_all".into(), all)));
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
        let env = self.args.get("env").cloned().unwrap_or_else(|| json!({}));
        let input = json!({"command": self.command(), "workdir": scope.cwd.to_string_lossy(), "env": env});
        json!({"tool_name": "exec", "tool_input": input})
    }
}

/// Hooks run on the owning host, so a tool's arguments carry plain paths that they can use.
fn plain(path: &TargetPath, scope: &Scope) -> String {
    path.anchor(&scope.dirs.home, &scope.cwd).components().collect::<PathBuf>().to_string_lossy().into()
}

fn paths_of(prepared: &Prepared) -> Vec<[PathBuf; 2]> {
    match &prepared.work {
        Work::Exec(..) | Work::Job(_) => Vec::new(),
        Work::After { changed, .. } => {
            changed.iter().map(|target| [target.resolved.clone(), target.requested.clone()]).collect()
        }
        _ => {
            let mut files: Vec<_> = prepared.files().collect();
            files.sort_by_key(|file| !matches!(file.act, Act::Write | Act::Edit));
            files.into_iter().map(|file| [file.resolved.clone(), file.requested.clone()]).collect()
        }
    }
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
