//! Python and JavaScript that the command spells out. `config/data/calls` says what each call does.

mod calls;
mod tokens;

use hookgate_config::commands::{Language, Role};

use super::effects::Launch;
use super::table::only_looks;
use super::{Call, Effects};
use crate::effect::Act;
use crate::files::Removal;
use crate::rules::is_known;
use crate::word::Word;
use calls::{Found, Item, Value, calls_in};

const WORK_PER_BYTE: usize = 4;

pub(super) fn follow(call: &Call, effects: &mut Effects) {
    let Some(language) = call.program.language else { return };
    if let Some(command) = module_run(call).filter(|_| language == Language::Python) {
        return follow_module(call, command, effects);
    }
    let reads_stdin = call.program.interprets && call.arguments.operand(0).is_none_or(|first| first == "-");
    let from_stdin = || call.stdin.as_ref().filter(|_| reads_stdin).map(|input| effects.code_in(input));
    let Some(code) = call.with_role(Role::Code).into_iter().next().or_else(from_stdin) else { return };
    let (home, mut directory) = (effects.variable("HOME").unwrap_or_else(Word::somewhere), effects.cwd());
    effects.in_script(call.name, |effects| {
        if effects.spend(WORK_PER_BYTE * code.len()) {
            calls_in(&code.lossy(), language, &home).iter().for_each(|found| report(found, &mut directory, effects));
        }
    });
}

/// `python -m pip` is `pip`, unless a file in the working directory takes the module's place.
fn follow_module(call: &Call, command: &[Word], effects: &mut Effects) {
    let Some((module, words)) = command.split_first() else { return };
    let Some(name) = module.known().filter(|name| is_known(name) && !effects.is_permitted()) else { return };
    let package = module.before('.');
    let is_shadowed = effects.files().exists(&package) || effects.files().exists(&(package + ".py"));
    let is_plain_use = call.is_installed() && call.words.len() == command.len() + 1 && !is_shadowed;
    effects.run().look_only |= is_plain_use && only_looks(&call.as_use_of(module, name, words));
    effects.in_script(call.name, |effects| effects.start(command, &Launch::default()));
}

/// The words after `-m`, if that is an option of Python itself.
fn module_run<'a>(call: &'a Call) -> Option<&'a [Word]> {
    let first = call.arguments.options.iter().find(|given| given.is("-m -c")).filter(|given| given.is("-m"))?;
    call.words.get(call.words.iter().position(|word| Some(word) == first.value.as_ref())?..)
}

impl Found {
    /// A keyword argument, or a key of an object among the arguments.
    fn setting(&self, keys: &str) -> Option<&Value> {
        let inner =
            self.arguments.iter().flat_map(|item| if let Value::Items(inner) = &item.value { &inner[..] } else { &[] });
        let is_wanted = |item: &&Item| item.key.as_ref().is_some_and(|key| keys.split(' ').any(|it| it == key));
        self.arguments.iter().chain(inner).find(is_wanted).map(|item| &item.value)
    }

    fn argument(&self, index: usize) -> Option<&Value> {
        let by_position = self.arguments.get(index).filter(|item| item.key.is_none()).map(|item| &item.value);
        by_position.or_else(|| self.setting(["path file src args command", "dst mode"].get(index)?))
    }

    /// The role that a mode such as `"w"` gives to a file. `None` for one that loses and shows nothing.
    fn role_by_mode(&self, default: Role) -> Option<Role> {
        let mode = self.argument(1).filter(|_| self.entry.takes_mode).or_else(|| self.setting("flag flags"));
        match mode.map(Value::word) {
            None => Some(default),
            Some(mode) if !mode.is_exact() || mode.contains(['a', 'x']) => None,
            Some(mode) => Some(if mode.contains('w') { Role::Write } else { Role::Read }),
        }
    }
}

fn report(found: &Found, directory: &mut Word, effects: &mut Effects) {
    for (index, role) in found.entry.arguments.iter().enumerate() {
        let Some(value) = found.argument(index) else { continue };
        let (path, mut files) = (value.word(), effects.files().at(directory).exposing());
        match found.role_by_mode(*role) {
            Some(Role::Chdir) => *directory = if path.is_unknown() { Word::somewhere() } else { directory.join(&path) },
            Some(Role::Shell) => start(found, value, directory, effects),
            _ if path.is_unknown() => {}
            Some(Role::Remove) if found.entry.needs.as_ref().is_none_or(|key| found.setting(key).is_some()) => {
                files.remove(&path, Removal::Tree);
            }
            Some(Role::Remove | Role::Unlink) => files.remove(&path, Removal::FileOnly),
            Some(Role::Read) => files.touch(Act::Read, &path),
            Some(Role::Write) if !files.is_directory(&path) => files.touch(Act::Write, &path),
            _ => {}
        }
    }
}

/// A list is a program with its arguments. So is a string that a list follows, and any other string is shell text.
fn start(found: &Found, command: &Value, directory: &Word, effects: &mut Effects) {
    let words = |value: &Value| match value {
        Value::Items(items) if items.iter().all(|item| item.key.is_none()) => {
            Some(items.iter().map(|item| item.value.word()).collect::<Vec<_>>())
        }
        _ => None,
    };
    let stated = found.setting("cwd").map(|it| if it.word().is_unknown() { Word::somewhere() } else { it.word() });
    let directory = Some(directory.join(&stated.unwrap_or_default()).without_final_slash());
    let launch = Launch { directory, without_input: true, ..Launch::default() };
    let after_name = || Some([vec![command.word()], words(found.argument(1)?)?].concat());
    match words(command).or_else(after_name) {
        Some(argv) => effects.start(&argv, &launch),
        None => effects.start_shell(command.word(), &launch),
    }
}
