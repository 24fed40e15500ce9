//! Ends the commands that this process has started, if it dies.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::Mutex;
use std::thread;

use hookgate_protocol::lock;
use rustix::process::Pid;

/// The watchdog's stdin, and the running process groups. Each line that it reads is the whole current list.
static WATCHDOG: Mutex<(Option<ChildStdin>, BTreeSet<i32>)> = Mutex::new((None, BTreeSet::new()));
const WATCHDOG_SCRIPT: &str = r#"trap '' HUP INT; while read -r line; do groups=$line; done
end() { kill -s $1 -- $groups; for group in $groups; do pkill -$1 -s ${group#-}; done; }
[ -z "$groups" ] || { end TERM; sleep 1; end KILL; }"#;

pub(super) fn end_with_this_process(group: Pid, running: bool) {
    let (pipe, groups) = &mut *lock(&WATCHDOG);
    let _ = if running { groups.insert(group.as_raw_pid()) } else { groups.remove(&group.as_raw_pid()) };
    if pipe.is_none() {
        *pipe = detach(Command::new("/bin/sh").args(["-c", WATCHDOG_SCRIPT]).stdin(Stdio::piped()));
    }
    let line: String = groups.iter().map(|group| format!("-{group} ")).collect();
    if pipe.as_mut().is_some_and(|pipe| pipe.write_all(format!("{line}\n").as_bytes()).is_err()) {
        *pipe = None;
    }
}

/// Starts a silent process that may outlive this one, and returns its stdin.
pub(super) fn detach(command: &mut Command) -> Option<ChildStdin> {
    let mut child =
        command.stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/").process_group(0).spawn().ok()?;
    let stdin = child.stdin.take();
    let _ = thread::Builder::new().spawn(move || child.wait());
    stdin
}
