//! Keeping what events destroy, and taking changes back. These scenarios really destroy files.

mod commands;
mod faults;
mod git;
mod hosts;
mod limits;
mod losses;
mod operations;
mod overlapping;
mod random;
mod reviewing;
mod watch;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use hookgate_tests::*;

const STORE: &str = "~/.local/state/hookgate/undo-store";
const AUTONOMOUS: &str = "preset = 'autonomous'";

/// Each path below a directory, with all that undo promises to restore of it. Git's own data is left out.
fn snapshot(home: &Home, directory: &str) -> BTreeMap<PathBuf, String> {
    let (mut found, mut waiting) = (BTreeMap::new(), vec![home.path(directory)]);
    while let Some(path) = waiting.pop() {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        let (mode, time) = (metadata.mode(), metadata.modified().unwrap());
        let state = if metadata.is_dir() {
            let inside = path.read_dir().unwrap().map(|entry| entry.unwrap().path());
            waiting.extend(inside.filter(|inner| !inner.ends_with(".git")));
            format!("{mode:o}")
        } else if metadata.is_symlink() {
            format!("-> {:?}", path.read_link().unwrap())
        } else {
            format!("{mode:o} {time:?} {}", std::fs::read(&path).unwrap().escape_ascii())
        };
        found.insert(path, state);
    }
    found
}

#[track_caller]
fn assert_as_before(home: &Home, directory: &str, before: &BTreeMap<PathBuf, String>) {
    let now = snapshot(home, directory);
    let differs = |path: &&PathBuf| now.get(*path) != before.get(*path);
    let show = |path: &PathBuf| format!("{path:?}: was {:.200?}, is {:.200?}", before.get(path), now.get(path));
    let differences: std::collections::BTreeSet<String> = before.keys().chain(now.keys()).filter(differs).map(show).collect();
    assert!(differences.is_empty(), "{differences:#?}");
}

/// The target's changes, newest first.
fn changes(w: &World) -> Vec<Value> {
    w.json(["changes"]).ok().json()["changes"].as_array().unwrap().clone()
}

#[track_caller]
fn change_of(output: Output) -> String {
    output.json()["change"].as_str().unwrap_or_else(|| panic!("no change in {output:?}")).into()
}

/// The bytes of all the files in the store.
fn store_size(home: &Home) -> usize {
    let files = home.sh(&format!("[ ! -d {STORE} ] || find {STORE} -type f -printf '%s\\n'")).text();
    files.lines().map(|size| size.parse::<usize>().unwrap()).sum()
}

/// Whether some file in the store holds this text.
fn store_holds(home: &Home, text: &str) -> bool {
    home.program("grep").args(["-rqF", text]).arg(home.path(STORE)).run().status == 0
}

/// One call of Claude Code's own tool.
struct ToolUse<'a> {
    w: &'a World,
    event: Value,
}

impl<'a> ToolUse<'a> {
    fn new(w: &'a World, tool: &str, input: Value) -> Self {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let id = format!("call{}", CALLS.fetch_add(1, Ordering::Relaxed));
        let cwd = w.controller.abs(".");
        Self { w, event: json!({"session_id": "one", "tool_use_id": id, "cwd": cwd, "tool_name": tool, "tool_input": input}) }
    }

    /// A command in the target's project, which goes by `ssh` if that is on another host.
    fn command(w: &'a World, command: &str) -> Self {
        let quoted = format!("cd ~/proj && {command}").replace('\'', r"'\''");
        Self::new(w, "Bash", json!({"command": if w.is_remote() { format!("ssh box '{quoted}'") } else { command.into() }}))
    }

    fn in_session(mut self, session: &str) -> Self {
        self.event["session_id"] = session.into();
        self
    }

    fn hook(&self, name: &str) -> Output {
        let mut event = self.event.clone();
        event["hook_event_name"] = name.into();
        self.w.bare(["hook", "claude"]).stdin(event.to_string()).run().ok()
    }

    fn before(&self) -> Output {
        self.hook("PreToolUse")
    }

    /// Does what the tool would, whatever the hook has said.
    fn act(&self) {
        let (w, input) = (self.w, &self.event["tool_input"]);
        let Some(command) = input["command"].as_str() else {
            return w.controller.put(Path::new(input["file_path"].as_str().unwrap()), input["content"].as_str().unwrap());
        };
        w.controller.executable("~/bin/ssh", format!("#!/bin/sh\nexec /usr/bin/ssh -F {} \"$@\"\n", w.ssh_config().display()));
        let binaries = binary("hookgate").parent().unwrap().display().to_string();
        let path = format!("{}:{binaries}:/usr/bin:/bin", w.controller.abs("~/bin"));
        w.on_controller("bash").env("PATH", path).args(["-c", command]).stdin("").run();
    }

    fn after(&self) -> Output {
        self.hook("PostToolUse")
    }

    /// The whole call, with a yes to any question. Returns the last hook's output.
    #[track_caller]
    fn run(&self) -> Output {
        self.before().never_says("\"deny\"");
        self.act();
        self.after()
    }
}

#[track_caller]
fn agent_runs(w: &World, command: &str) -> Output {
    ToolUse::command(w, command).run()
}
