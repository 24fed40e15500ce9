//! `ssh`: its command is sent to the other host to be judged.

use hookgate_config::commands::{self, Handler};

use super::effects::Launch;
use super::route::{Route, SSH_VALUED, setting};
use super::{Call, Effects};
use crate::arguments::Arguments;
use crate::word::{Unknown, Word, listed};

pub(super) fn ssh(call: &Call, effects: &mut Effects) {
    // Options may follow the destination too.
    let arguments = Arguments::with_valued(SSH_VALUED, call.words, Some(1));
    let Some(destination) = arguments.operand(0) else { return };
    if call.vanished.is_some() && (destination.is_empty() || arguments.operands.len() == 1) {
        // The host was a variable that only the agent's own shell may have.
        return effects.send_command(&Route::to(&Unknown::Any.into()), &Word::joined(&arguments.operands, " "), None);
    }
    let route = match destination.strip_prefix("ssh://") {
        Some(authority) => Route::to_authority(&authority.trim_end('/')),
        None => Route::to(destination),
    };
    local_commands(&arguments, effects);
    let stdin = call.stdin_text().filter(|_| !arguments.has("-n -f"));
    // The other host has no record of what its shell has read before.
    let earlier =
        if call.stdin.as_ref().is_some_and(|it| it.is_outermost) { effects.earlier_input() } else { "".into() };
    let stdin = stdin.map(|text| earlier + &text);
    let configured = arguments.values("-o").filter_map(setting).find(|(key, _)| key == "remotecommand");
    let command = configured.map_or_else(|| Word::joined(arguments.operands_from(1), " "), |(_, command)| command);
    if arguments.has("-N -G -O -W -V -Q") || command.is_empty() && stdin.is_none() {
        return;
    }
    if command.is_unknown() {
        effects.may_hide_command("text that is only known when it runs");
    }
    let command = if command.is_empty() { "sh".into() } else { command };
    let route = route.with_options(&arguments, "-p");
    effects.send_command(&route, &command, stdin.clone());
    let from_disk = stdin.filter(|text| text.has_part(Unknown::SOME_FILE) && may_run_input(&command));
    if let Some(text) = from_disk.filter(|_| !effects.is_permitted()) {
        let script = effects.files().with_files_read(&text);
        effects.in_script("its input", |effects| effects.send_command(&route, &command, Some(script)));
    }
}

/// Only then is a file on its stdin worth reading, and sending to the other host to be judged.
fn may_run_input(command: &Word) -> bool {
    let mut programs = command.fields(|c: char| c.is_whitespace() || ";&|'\"".contains(c));
    programs.any(|word| {
        let program = word.base_name().known().and_then(commands::program);
        program.is_some_and(|program| matches!(program.handler, Some(Handler::Shell | Handler::Database)))
    })
}

/// Options can make `ssh` run a command on this host.
pub(super) fn local_commands(arguments: &Arguments, effects: &mut Effects) {
    for option in arguments.values("-o") {
        if let Some((key, command)) = setting(option)
            && listed("proxycommand localcommand knownhostscommand", &key)
            && command != "none"
        {
            effects.run().hijacked_by = Some(format!("the option {}", option.before(['=', ' ']).shown()));
            effects.start_shell(command, &Launch::default());
        }
    }
}
