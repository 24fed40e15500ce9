//! `ssh`: its command is sent to the other host to be judged.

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
    let configured = arguments.values("-o").filter_map(setting).find(|(key, _)| key == "remotecommand");
    let command = configured.map_or_else(|| Word::joined(arguments.operands_from(1), " "), |(_, command)| command);
    if arguments.has("-N -G -O -W -V -Q") || command.is_empty() && stdin.is_none() {
        return;
    }
    if command.is_unknown() {
        effects.may_hide_command("text that is only known when it runs");
    }
    let command = if command.is_empty() { "sh".into() } else { command };
    effects.send_command(&route.with_options(&arguments, "-p"), &command, stdin);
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
