//! `tar` and `unzip`.

use super::{Call, Effects};
use crate::arguments::{Arguments, takes_value};
use crate::effect::Act;
use crate::files::{Files, Removal};
use crate::word::Word;

const RUNS_PROGRAMS: &str = "-I -F --use-compress-program --to-command --checkpoint-action --rsh-command --rmt-command --info-script \
    --new-volume-script --index-file --volno-file -g --listed-incremental";

/// Without `-o` it overwrites nothing unless a person says so.
pub(super) fn unzip(call: &Call, effects: &mut Effects) {
    let arguments = &call.arguments;
    if !arguments.has(&call.program.looks_with) {
        let act = if arguments.has("-o") || call.stdin.is_some() { Act::Fill } else { Act::Create };
        effects.files().touch(act, &arguments.value_or("-d", "."));
    }
}

pub(super) fn tar(call: &Call, effects: &mut Effects) {
    let arguments = Arguments::of(call.program, &with_dashes(call), None);
    let named = arguments.value_or("-f --file", "");
    let archive = if named == "-" { &Word::default() } else { &named };
    let directory = arguments.value_or("-C --directory", ".");
    let is_plain = call.is_installed() && !arguments.has(RUNS_PROGRAMS);
    if arguments.has("-c -r -u -A --create --append --update --delete") {
        effects.files().touch(if arguments.has("-c --create") { Act::Write } else { Act::Edit }, archive);
        for word in &arguments.operands {
            pack(&directory.join(word), &arguments, &mut effects.files());
        }
        let only_prints = named == "-" && !arguments.has("--remove-files");
        effects.run().look_only = is_plain && only_prints && !call.scrutiny.strict;
        return;
    }
    effects.files().touch(Act::Read, archive);
    if arguments.has("-x --extract --get") && !arguments.has("-O --to-stdout") {
        let keeps_existing = arguments.has("-k --keep-old-files --skip-old-files");
        effects.files().touch(if keeps_existing { Act::Create } else { Act::Fill }, &directory);
    } else {
        effects.run().look_only = is_plain;
    }
}

fn pack(path: &Word, arguments: &Arguments, files: &mut Files) {
    if arguments.has("-h --dereference") {
        files.touch_tree(Act::Read, path);
    } else {
        files.carry(path);
    }
    if arguments.has("--remove-files") {
        files.remove(path, Removal::Tree);
    }
}

/// Spells `czf a.tgz` as `-c -z -f a.tgz`.
fn with_dashes(call: &Call) -> Vec<Word> {
    let Some((letters, rest)) = call.words.split_first().filter(|(first, _)| !first.starts_with('-')) else {
        return call.words.to_vec();
    };
    let (mut words, mut rest) = (Vec::new(), rest.iter().cloned());
    for option in letters.units().map(|letter| Word::from("-") + letter) {
        let value = takes_value(call.program, &option.lossy()).then(|| rest.next()).flatten();
        words.extend([option].into_iter().chain(value));
    }
    words.extend(rest);
    words
}
