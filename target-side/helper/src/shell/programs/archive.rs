//! `tar` and `unzip`.

use super::Call;
use crate::facts::Act;
use crate::shell::analysis::Analysis;
use crate::shell::arguments::{Arguments, takes_value};
use crate::shell::files::Removal;
use crate::shell::rules::is_installed;
use crate::shell::text::join;
use crate::shell::world::World;

const RUNS_PROGRAMS: &str = "-I -F --use-compress-program --to-command --checkpoint-action --rsh-command --rmt-command --info-script \
    --new-volume-script --index-file --volno-file -g --listed-incremental";

/// Spells `czf a.tgz` as `-c -z -f a.tgz`.
fn with_dashes(call: &Call) -> Vec<String> {
    let Some((letters, rest)) = call.words.split_first().filter(|(first, _)| !first.starts_with('-')) else {
        return call.words.to_vec();
    };
    let (mut words, mut rest) = (Vec::new(), rest.iter().cloned());
    for option in letters.chars().map(|letter| format!("-{letter}")) {
        let value = takes_value(call.program, &option).then(|| rest.next()).flatten();
        words.extend([option].into_iter().chain(value));
    }
    words.extend(rest);
    words
}

impl Analysis<'_> {
    /// Without `-o` it overwrites nothing unless a person says so.
    pub(super) fn unzip(&mut self, call: &Call, world: &World) {
        let arguments = &call.arguments;
        if !arguments.has(&call.program.looks_with) {
            let act = if arguments.has("-o") || world.input.is_some() { Act::Fill } else { Act::Create };
            self.touch(act, arguments.value("-d").unwrap_or("."), world);
        }
    }

    pub(super) fn tar(&mut self, call: &mut Call, world: &World) {
        let arguments = Arguments::of(call.program, &with_dashes(call), None);
        let archive = arguments.value("-f --file").filter(|path| *path != "-").unwrap_or_default();
        let directory = arguments.value("-C --directory").unwrap_or(".");
        let is_plain = is_installed(call.run.argv.first().map_or("", String::as_str)) && !arguments.has(RUNS_PROGRAMS);
        if arguments.has("-c -r -u -A --create --append --update --delete") {
            self.touch(if arguments.has("-c --create") { Act::Write } else { Act::Edit }, archive, world);
            for path in arguments.operands.iter().map(|word| join(directory, word)) {
                if arguments.has("-h --dereference") {
                    self.touch_tree(Act::Read, &path, world);
                } else {
                    self.carry(&path, world);
                }
                if arguments.has("--remove-files") {
                    self.remove(&path, Removal::Tree, world);
                }
            }
            let only_prints = arguments.value("-f --file") == Some("-") && !arguments.has("--remove-files");
            call.run.look_only = is_plain && only_prints && !self.strict;
            return;
        }
        self.touch(Act::Read, archive, world);
        if arguments.has("-x --extract --get") && !arguments.has("-O --to-stdout") {
            self.touch(
                if arguments.has("-k --keep-old-files --skip-old-files") { Act::Create } else { Act::Fill },
                directory,
                world,
            );
        } else {
            call.run.look_only = is_plain;
        }
    }
}
