//! Asking through the user's SSH_ASKPASS program, where `ssh` would.

use std::env;
use std::process::{Command, Stdio};

use super::Prompter;
use crate::keeper_messages::Prompt;

/// The SSH_ASKPASS program if OpenSSH's rules pick it, else `terminal`.
pub(super) fn choose_prompter(terminal: Option<Prompter>) -> Option<Prompter> {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let has_display = is_set("DISPLAY") || is_set("WAYLAND_DISPLAY");
    let is_wanted = match env::var("SSH_ASKPASS_REQUIRE").unwrap_or_default().as_str() {
        "force" => true,
        "prefer" => has_display,
        "never" => false,
        _ => has_display && terminal.is_none(),
    };
    if is_wanted && is_set("SSH_ASKPASS") { Some(ask) } else { terminal }
}

fn ask(prompt: &Prompt) -> Option<String> {
    let output = Command::new(env::var_os("SSH_ASKPASS")?).arg(&prompt.text).stdin(Stdio::null()).output().ok()?;
    let answer = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
    Some(answer.lines().next().unwrap_or_default().into())
}
