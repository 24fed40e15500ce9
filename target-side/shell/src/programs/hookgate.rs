//! hookgate inside a command: what is reserved for people, and operations judged by their effects.

use hookgate_protocol::decode_path;

use super::route::Route;
use super::{Call, Effects};
use crate::effect::Act;
use crate::files::Removal;
use crate::word::Word;

/// A path, and its host unless that is this one.
#[derive(Clone)]
struct Place {
    route: Option<Route>,
    path: Word,
}

impl Place {
    /// A URI, or a path as seen from this place.
    fn join(&self, word: &Word) -> Self {
        if let Some(rest) = word.strip_prefix("ssh://") {
            let (authority, path) = rest.split_once('/').unwrap_or((rest, "~".into()));
            let path = path.relative_to_home().unwrap_or_else(|| Word::from("/") + &path);
            Self { route: Some(Route::to_authority(&authority)), path: percent_decoded(&path) }
        } else if let Some(path) = word.strip_prefix("file://") {
            Self { route: None, path: percent_decoded(&path.trim_start("localhost")) }
        } else {
            Self { route: self.route.clone(), path: self.path.join(word) }
        }
    }
}

fn percent_decoded(path: &Word) -> Word {
    let (mut decoded, mut rest) = (Word::default(), path.units());
    while !rest.is_empty() {
        decoded += &Word::from_os(decode_path(rest.take_known(|_| true)));
        decoded.extend(rest.next());
    }
    decoded
}

pub(super) fn hookgate(call: &Call, effects: &mut Effects) {
    let arguments = &call.arguments;
    if arguments.has("-h -V --help --version") && call.name == "hookgate" {
        effects.run().look_only |= !call.scrutiny.strict;
        return;
    }
    let here = Place { route: None, path: effects.cwd() };
    let base = arguments.value("-C --cwd").map_or_else(|| here.clone(), |word| here.join(word));
    let place = |index| base.join(&arguments.operand_or(index, "."));
    let (subcommand, next) = (arguments.operand_or(0, ""), arguments.operand_or(1, ""));
    match subcommand.known().unwrap_or_default() {
        _ if call.name != "hookgate" => effects.run().reserved = true,
        "approve" | "trust" | "uninstall" | "rpc" => effects.run().reserved = true,
        "changes" if arguments.has("--forget") || call.has_unknown_word() => effects.run().reserved = true,
        "host" if next.is_one_of("add remove") || next.is_unknown() => effects.run().reserved = true,
        _ if subcommand.is_unknown() => {
            effects
                .doubt("shell.unknown-program", "what hookgate would do cannot be known before it runs; spell it out");
        }
        "install" => effects.concern("self.protect", "hookgate install changes an agent's hook settings"),
        "mcp" => effects.concern("self.protect", "hookgate mcp would act on requests that cannot be seen"),
        "policy" if next == "init" => effects.concern("self.protect", "hookgate policy init writes a policy"),
        "read" => operate(Act::Read, place(1), effects),
        "list" => operate(Act::Look, place(1), effects),
        "grep" => operate(Act::Read, place(2), effects),
        "find" => operate(Act::Look, place(2), effects),
        "write" => operate(Act::Write, place(1), effects),
        "edit" => operate(Act::Edit, place(1), effects),
        "delete" => operate(Act::Remove, place(1), effects),
        "copy" | "move" => {
            operate(Act::Read, place(1), effects);
            operate(Act::Write, place(2), effects);
            if subcommand == "move" {
                operate(Act::Remove, place(1), effects);
            }
        }
        // The owner judges each path when the command runs. This finds out whether that host may be changed at all.
        "undo" if let Some(route) = &base.route => effects.send_command(route, &"hookgate undo".into(), None),
        "exec" => exec(&Word::joined(arguments.operands_from(1), " "), &base, call, effects),
        _ => {}
    }
    effects.run().look_only =
        subcommand.is_one_of("read list grep find check log changes diff completions") && !call.scrutiny.strict;
}

fn exec(command: &Word, Place { route, path }: &Place, call: &Call, effects: &mut Effects) {
    match route {
        Some(route) => {
            let in_directory = Word::from("cd ") + &path.quoted() + " || exit\n" + command;
            effects.send_command(route, &in_directory, call.stdin_text());
        }
        None => effects.hand_on_script(call, command, path.clone()),
    }
}

/// Another host is asked about the command that would do the same.
fn operate(act: Act, Place { route, path }: Place, effects: &mut Effects) {
    let path = path.without_final_slash();
    let equivalent = match act {
        Act::Remove => "rm -r -- ",
        Act::Read => "cat -- ",
        Act::Look => "ls -- ",
        Act::Edit => "tee -a -- ",
        Act::Write | Act::Create | Act::Fill | Act::Mode => "tee -- ",
    };
    match route {
        Some(route) => effects.send_command(&route, &(Word::from(equivalent) + &path.quoted()), None),
        None if act == Act::Remove => effects.files().remove(&path, Removal::Tree),
        None => effects.files().touch_tree(act, &path),
    }
}
