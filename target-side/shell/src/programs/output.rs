//! What the simplest programs print, so that substitutions and pipes resolve.
//!
//! A filter is taken to pass on every line where it might pass on any.

use hookgate_config::commands::Role;
use hookgate_protocol::Kind;

use super::printing::{echo, lines, printf};
use super::{Call, Effects, filters};
use crate::analysis::Made;
use crate::effect::Act;
use crate::files::Files;
use crate::rules::matches_exactly;
use crate::state::Status;
use crate::word::{Unknown, Word};

const FILTER_WORK: usize = 4096;

/// For a program whose handler has not said what it prints.
pub(crate) fn print_output(call: &Call, effects: &mut Effects) {
    if call.program.setup_commands.iter().any(|pattern| matches_exactly(pattern, &call.arguments.operands)) {
        effects.print(&Unknown::Setup.into());
    } else if prints_own_directory(call, effects) {
        effects.print(&(Word::from("/") + Unknown::Name + "\n"));
    } else if let Some(text) = printed_text(call, effects) {
        effects.exits_with(Status::Expected);
        effects.print(&text);
    } else if let Some(text) = certain_output(call, effects) {
        effects.exits_with(Status::Succeeded);
        effects.print(&text);
    } else if let Some(text) = uncertain_output(call, effects) {
        effects.print(&text);
    } else {
        effects.print_unknown(carried_from_input(call));
    }
}

/// As `go env GOPATH` does, unless the command has a say in that.
fn prints_own_directory(call: &Call, effects: &Effects) -> bool {
    let is_listed = call.program.directory_commands.iter().any(|pattern| matches_exactly(pattern, call.words));
    is_listed && call.scrutiny.read_only && !call.scrutiny.enforced && !effects.exports_variables()
}

/// Whatever a program makes of a download is still a download.
fn carried_from_input(call: &Call) -> Unknown {
    let parts = call.stdin.iter().flat_map(|input| input.rest().unknown_parts()).filter(|part| part.is_unbounded());
    parts.min_by_key(|&part| part != Unknown::Download).unwrap_or(Unknown::Any)
}

fn printed_text(call: &Call, effects: &mut Effects) -> Option<Word> {
    match (call.name, call.words) {
        ("echo", words) => Some(echo(words)),
        ("printf", [option, rest @ ..]) if option == "--" => printf(rest),
        ("printf", [option, ..]) if option.starts_with("-v") || option.is_unknown() => {
            effects.may_hide_command("`printf -v`");
            None
        }
        ("printf", words) => printf(words),
        _ => None,
    }
}

/// For programs that do not fail.
fn certain_output(call: &Call, effects: &mut Effects) -> Option<Word> {
    let arguments = &call.arguments;
    let resolves = call.name == "realpath" && arguments.options.is_empty() || arguments.has("-f -e -m");
    let line = match call.name {
        "dirname" if !call.has_unknown_word() => return Some(lines(arguments.operands.iter().map(Word::parent))),
        "realpath" | "readlink" if call.is_here && resolves => {
            return Some(lines(arguments.operands.iter().map(|path| real_path(path, &effects.files()))));
        }
        "pwd" if arguments.has("-P") && call.is_here => real_path(&".".into(), &effects.files()),
        "pwd" => effects.cwd(),
        "mktemp" => mktemp(call, effects),
        "basename" if arguments.options.is_empty() => {
            let name = arguments.operand(0)?.base_name();
            let stem = arguments.operand(1).and_then(|suffix| name.strip_suffix(suffix.known()?));
            stem.filter(|stem| !stem.is_empty()).unwrap_or(name)
        }
        "whoami" => effects.variable("USER").filter(|_| !call.context.elevated).unwrap_or_else(|| Unknown::Name.into()),
        "hostname" | "uname" | "arch" | "uuidgen" if arguments.options.len() < 2 && !arguments.has("-a -I -v") => {
            Unknown::Name.into()
        }
        "date" if !call.words.iter().any(|word| word.contains('/')) => Unknown::Number.into(),
        "id" if arguments.has("-u -g") && !arguments.has("-n") => Unknown::Number.into(),
        "seq" | "nproc" | "expr" => Unknown::Number.into(),
        "wc" if arguments.operands.is_empty() => Unknown::Number.into(),
        _ => return None,
    };
    Some(line + "\n")
}

/// For programs that may well fail.
fn uncertain_output(call: &Call, effects: &mut Effects) -> Option<Word> {
    let arguments = &call.arguments;
    match call.name {
        "true" | "false" | "sleep" | "rm" | "mkdir" | "touch" | "chmod" => Some(Word::default()),
        "which" | "command" => Some(lines(arguments.operands.iter().map(|name| Word::from("/usr/bin").join(name)))),
        "cat" | "tac" | "sort" | "tee" => whole_input(call, effects),
        "head" | "tail" | "uniq" if !arguments.has("-c --bytes --count") => whole_input(call, effects),
        "grep" | "egrep" | "fgrep" if arguments.has("-q --quiet") => Some(Word::default()),
        "grep" | "egrep" | "fgrep" | "cut" | "awk" | "sed"
            if call.output_is_used && call.with_role(Role::Read).is_empty() =>
        {
            let input = call.stdin_text().filter(|input| effects.spend(FILTER_WORK + 8 * input.len()))?;
            filters::apply(call, &input)
        }
        "grep" | "egrep" | "rg" if arguments.has("-l -L --files-with-matches") => {
            let files = effects.files();
            let found =
                |path: Word| if files.kind(&path) == Kind::File { path } else { path.join(&Unknown::Any.into()) };
            Some(lines(call.with_role(Role::Read).into_iter().map(found))).filter(|text| !text.is_empty())
        }
        "tr" if arguments.options.is_empty() => {
            let single = |index| arguments.operand(index)?.unescaped().parse::<char>();
            Some(call.stdin_text()?.replace(single(0)?, &single(1)?.to_string().into()))
        }
        "ls" if call.output_is_used && call.is_here && !arguments.has("-l -R -s -i -g -o -n -F -p -m -C -x") => {
            listing(call, &mut effects.files())
        }
        _ => None,
    }
}

/// The files that it reads, or else its stdin.
fn whole_input(call: &Call, effects: &mut Effects) -> Option<Word> {
    let mut paths = call.with_role(Role::Read);
    paths.extend(paths.is_empty().then(|| "-".into()));
    paths.iter().try_fold(Word::default(), |text, path| {
        let content = effects.files().content(path);
        effects.spend(content.cost()).then(|| text + &content)
    })
}

fn real_path(word: &Word, files: &Files) -> Word {
    let path = files.absolute(word);
    if path.is_exact() { Word::from_os(files.real_path(&path.to_path())) } else { path }
}

fn mktemp(call: &Call, effects: &mut Effects) -> Word {
    let arguments = &call.arguments;
    let directory = match arguments.value("-p --tmpdir") {
        Some(directory) => directory.clone(),
        None if arguments.operands.is_empty() || arguments.has("-t --tmpdir") => {
            effects.variable("TMPDIR").filter(|directory| !directory.is_empty()).unwrap_or_else(|| "/tmp".into())
        }
        None => Word::default(),
    };
    let mut files = effects.files();
    let path = directory.join(&files.unique_name(arguments.operand_or(0, "tmp.XXXXXXXX")));
    files.touch(Act::Create, &path);
    files.plan(&path, if arguments.has("-d --directory") { Made::Directory } else { Made::File(Word::default()) });
    path
}

fn listing(call: &Call, files: &mut Files) -> Option<Word> {
    let (arguments, here) = (&call.arguments, [Word::from(".")]);
    let is_shown = |name: &Word| arguments.has("-a -A --all") || !name.starts_with('.');
    let mut names = Vec::new();
    for word in if arguments.operands.is_empty() { &here } else { arguments.operands.as_slice() } {
        match files.kind(word) {
            _ if files.absolute(word).is_unknown() => return None,
            Kind::Directory if !arguments.has("-d --directory") => {
                names.extend(files.entries(word)?.into_iter().map(|(name, _)| name).filter(is_shown));
            }
            Kind::Missing => {}
            _ => names.push(word.clone()),
        }
    }
    names.sort_unstable();
    Some(lines(names))
}
