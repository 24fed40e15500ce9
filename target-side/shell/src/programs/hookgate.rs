//! hookgate inside a command: what is reserved for people, and operations judged by their effects.

use hookgate_protocol::decode_path;
use hookgate_protocol::text::shell_quote;

use super::effects::Launch;
use super::route::Route;
use super::{Call, Effects};
use crate::arguments::{Arguments, GivenOption};
use crate::effect::Act;
use crate::files::Removal;
use crate::word::{Word, listed};

/// What the first release took for its own after the command of `exec`, and so still does.
const GLOBAL_OPTIONS: &str = "-C -F -v --cwd --ssh-config --timeout --json --mask --verbose";
/// Takes a command for another host to where `-C HOST` starts. The helper knows this variable.
const TO_PROJECT: &str = "cd \"${HOOKGATE_PROJECT:-$HOME}\"\n";

/// A path, and its host unless that is this one.
#[derive(Clone)]
struct Place {
    route: Option<Route>,
    path: Word,
    /// The `dir` of `-C box:dir`. The path starts at the enrolled project if that has it, and else at the home.
    in_project: Option<Word>,
    /// It was given as a `file://` URI, and so is local even in an attached directory.
    is_pinned: bool,
}

impl Place {
    fn new(route: Option<Route>, path: Word) -> Self {
        Self { route, path, in_project: None, is_pinned: false }
    }

    /// As [`Self::join`], and a plain path into an attached directory is the place that it stands for.
    fn locate(&self, word: &Word, effects: &Effects) -> Self {
        let joined = self.join(word);
        let is_plain = !joined.is_pinned && !word.starts_with("ssh://") && joined.path.is_exact();
        let may_be_local = is_plain && (self.route.is_none() || word.starts_with('/'));
        // A failure raises a doubt by itself.
        let attached = may_be_local.then(|| effects.host().attached_place(&joined.path.to_path()).ok()?).flatten();
        attached.map_or(joined, |place| self.join(&place.into()))
    }

    /// The value of `-C`, where `box` and `box:dir` name a host unless there is such a path.
    fn change_to(&self, word: &Word, effects: &mut Effects) -> Self {
        let (host, path) = word.split_once(':').unwrap_or_else(|| (word.clone(), ".".into()));
        let is_name = host.is_exact() && !host.is_empty() && !host.contains('/') && !host.starts_with('.');
        if !is_name || path.starts_with("//") || effects.files().exists(word) {
            return self.locate(word, effects);
        }
        let from_home = path.relative_to_home();
        let in_project = from_home.is_none().then(|| path.clone());
        Self { in_project, ..Self::new(Some(Route::to(&host)), from_home.unwrap_or(path)) }
    }

    /// What a command for its host must start with.
    fn preamble(&self) -> Word {
        let enter = |directory: &Word| Word::from(TO_PROJECT) + "[ -d " + &directory.quoted() + " ] || cd\n";
        self.in_project.as_ref().map(enter).unwrap_or_default()
    }

    /// A URI, or a path as seen from this place.
    fn join(&self, word: &Word) -> Self {
        if let Some(rest) = word.strip_prefix("ssh://") {
            let (authority, path) = rest.split_once('/').unwrap_or((rest, "~".into()));
            let path = path.relative_to_home().unwrap_or_else(|| Word::from("/") + &path);
            Self::new(Some(Route::to_authority(&authority)), percent_decoded(&path))
        } else if let Some(path) = word.strip_prefix("file://") {
            Self { is_pinned: true, ..Self::new(None, percent_decoded(&path.trim_start("localhost"))) }
        } else {
            Self { path: self.path.join(word), ..self.clone() }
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

/// For `exec` and `job start`: hookgate's own arguments, and the command as shell text.
fn split_command(call: &Call) -> Option<(Arguments, Word)> {
    let at = match Arguments::of(call.program, call.words, Some(1)).operands.as_slice() {
        [exec, _, ..] if exec == "exec" => 1,
        [job, start, ..] if job == "job" && start == "start" => 2,
        [check, exec, ..] if check == "check" && exec == "exec" => 2,
        _ => return None,
    };
    let own = Arguments::of(call.program, call.words, Some(at));
    let (first, rest) = own.operands_from(at).split_first()?;
    let after = Arguments::of(call.program, rest, None);
    let is_own = |given: &GivenOption| listed(GLOBAL_OPTIONS, &given.name) || at == 2 && given.name == "--tty";
    if rest.is_empty() || own.before_dashes.is_none() && after.operands.is_empty() && after.options.iter().all(is_own) {
        return Some((Arguments::of(call.program, call.words, None), first.clone()));
    }
    let is_name = |name: &Word| name.known().is_some_and(|name| !name.is_empty() && shell_quote(name) == name);
    let spell = |word: &Word| match word.split_once('=').filter(|(name, _)| is_name(name)) {
        Some((name, value)) => name + "=" + &value.quoted(),
        None => word.quoted(),
    };
    let command = Word::joined(&Vec::from_iter(own.operands_from(at).iter().map(spell)), " ");
    Some((own, command))
}

/// For `watch`, whose program is always local. Says whether it is that.
fn watch(call: &Call, effects: &mut Effects) -> bool {
    let own = Arguments::of(call.program, call.words, Some(1));
    let is_watch = call.name == "hookgate" && own.operand_or(0, "") == "watch" && !own.has("-h --help");
    if is_watch {
        effects.start(own.operands_from(1), &Launch { directory: own.value("-C --cwd").cloned(), ..Launch::default() });
    }
    is_watch
}

pub(super) fn hookgate(call: &Call, effects: &mut Effects) {
    if watch(call, effects) {
        return;
    }
    let (own, command) = split_command(call).unzip();
    let arguments = own.as_ref().unwrap_or(&call.arguments);
    if arguments.has("-h -V --help --version") && call.name == "hookgate" {
        effects.run().look_only |= !call.scrutiny.strict;
        return;
    }
    let here = Place::new(None, effects.cwd()).locate(&".".into(), effects);
    let base = arguments.value("-C --cwd").map_or_else(|| here.clone(), |word| here.change_to(word, effects));
    let [first, second] = [1, 2].map(|index| base.locate(&arguments.operand_or(index, "."), effects));
    let (subcommand, next) = (arguments.operand_or(0, ""), arguments.operand_or(1, ""));
    match subcommand.known().unwrap_or_default() {
        _ if call.name != "hookgate" => effects.run().reserved = true,
        "approve" | "trust" | "uninstall" | "rpc" | "attach" | "detach" | "helper" | "__job" | "__watch" => {
            effects.run().reserved = true
        }
        "changes" if arguments.has("--forget") || call.has_unknown_word() => effects.run().reserved = true,
        "host" if next.is_one_of("add remove") || next.is_unknown() => effects.run().reserved = true,
        _ if subcommand.is_unknown() || subcommand == "job" && next.is_unknown() => {
            effects
                .doubt("shell.unknown-program", "what hookgate would do cannot be known before it runs; spell it out");
        }
        "install" => effects.concern("self.protect", "hookgate install changes an agent's hook settings"),
        "mcp" => effects.concern("self.protect", "hookgate mcp would act on requests that cannot be seen"),
        "policy" if next == "init" => effects.concern("self.protect", "hookgate policy init writes a policy"),
        "read" => operate(Act::Read, &first, effects),
        "list" => operate(Act::Look, &first, effects),
        "grep" => operate(Act::Read, &second, effects),
        "find" => operate(Act::Look, &second, effects),
        "write" => operate(Act::Write, &first, effects),
        "edit" => operate(Act::Edit, &first, effects),
        "delete" => operate(Act::Remove, &first, effects),
        "copy" | "move" => {
            operate(Act::Read, &first, effects);
            operate(Act::Write, &second, effects);
            if subcommand == "move" {
                operate(Act::Remove, &first, effects);
            }
        }
        // The owner judges each path when the command runs. This finds out whether that host may be changed at all.
        "undo" if let Some(route) = &base.route => effects.send_command(route, &"hookgate undo".into(), None),
        "action" if let Some(route) = &base.route => {
            let words = Vec::from_iter(arguments.operands.iter().map(Word::quoted));
            effects.send_command(route, &(Word::from("hookgate ") + &Word::joined(&words, " ")), None);
        }
        "exec" | "job" if let Some(command) = &command => exec(command, &base, call, effects),
        // The same holds for a job's input. And the host that printed a job's output must mask it.
        "job" if let Some(route) = &base.route => {
            let equivalent = if next.is_one_of("input stop") { "hookgate job input" } else { "hookgate job output" };
            effects.send_command(route, &equivalent.into(), None);
        }
        _ => {}
    }
    let only_looks = subcommand.is_one_of("read list grep find check log changes diff completions")
        || subcommand == "job" && next.is_one_of("list output wait");
    effects.run().look_only = only_looks && !call.scrutiny.strict;
}

fn exec(command: &Word, place @ Place { route, path, .. }: &Place, call: &Call, effects: &mut Effects) {
    match route {
        Some(route) => {
            let in_directory = place.preamble() + "cd " + &path.quoted() + " || exit\n" + command;
            effects.send_command(route, &in_directory, call.stdin_text());
        }
        None => effects.hand_on_script(call, command, path.clone()),
    }
}

/// Another host is asked about the command that would do the same.
fn operate(act: Act, place: &Place, effects: &mut Effects) {
    let path = place.path.without_final_slash();
    let equivalent = match act {
        Act::Remove => "rm -r -- ",
        Act::Read => "cat -- ",
        Act::Look => "ls -- ",
        Act::Edit => "tee -a -- ",
        Act::Write | Act::Create | Act::Fill | Act::Mode => "tee -- ",
    };
    match &place.route {
        Some(route) => effects.send_command(route, &(place.preamble() + equivalent + &path.quoted()), None),
        None if act == Act::Remove => effects.files().remove(&path, Removal::Tree),
        None => effects.files().touch_tree(act, &path),
    }
}
