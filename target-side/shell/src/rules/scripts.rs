//! The files that a program runs as code.

use std::path::PathBuf;

use hookgate_config::commands;

use super::{family, is_installed};
use crate::arguments::{is_option, takes_value};
use crate::run::Run;
use crate::word::Word;

const SHELLS: &str = "sh bash dash zsh ksh source .";
/// After the value of one of these, no word is a script.
const NAMES_CODE: &str = "-c -m -e -E -p -pe --eval --print";

/// A shell's `-o`, also at the end of a cluster, and its options that name a start-up file.
fn shell_takes_value(option: &Word) -> bool {
    option.is_one_of("--rcfile --init-file") || !option.starts_with("--") && option.lossy().ends_with(['o', 'O', 'c'])
}

impl Run {
    /// Whether it is a shell or an interpreter.
    pub fn interprets(&self) -> bool {
        let name = self.argv.first().map(Word::base_name).unwrap_or_default();
        name.is_one_of(SHELLS) || commands::program(family(&name.lossy())).is_some_and(|table| table.interprets)
    }

    /// The file that it runs, or that it has a shell or an interpreter run.
    pub fn script(&self) -> Option<PathBuf> {
        self.place_of(self.code_words().1?)
    }

    /// That file, and before it each value of an option, which may name more code.
    pub fn possible_scripts(&self) -> Vec<PathBuf> {
        let (values, script) = self.code_words();
        values.into_iter().chain(script).filter_map(|word| self.place_of(word)).collect()
    }

    fn place_of(&self, word: &Word) -> Option<PathBuf> {
        self.known_directory().filter(|_| word.is_exact()).map(|directory| directory.join(word.to_path()))
    }

    fn code_words(&self) -> (Vec<&Word>, Option<&Word>) {
        let (mut words, mut values) = (self.argv.iter(), Vec::new());
        let Some(program) = words.next().filter(|program| is_installed(program)) else {
            return (values, self.argv.first());
        };
        let table = commands::program(family(&program.base_name().lossy())).filter(|table| table.interprets);
        while let Some(word) = words.next().filter(|_| self.interprets()) {
            if !is_option(word) && !word.starts_with('+') {
                return (values, Some(word).filter(|word| *word != "-"));
            } else if table.map_or_else(|| shell_takes_value(word), |table| takes_value(table, &word.lossy())) {
                if word.is_one_of(NAMES_CODE) || table.is_none() && word.lossy().ends_with('c') {
                    break;
                }
                values.extend(words.next());
            }
        }
        (values, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_script_is_found_behind_any_option() {
        for (command, script) in [
            ("./a x", Some("/p/a")),
            ("python3.12 -u -W ignore a x", Some("/p/a")),
            ("bash -euo pipefail +x a x", Some("/p/a")),
            ("node -r b a", Some("/p/a")),
            ("python3 -m json.tool a", None),
            ("bash -ec a", None),
            ("cat a", None),
        ] {
            let run =
                Run { argv: command.split(' ').map(Word::from).collect(), directory: "/p".into(), ..Run::default() };
            assert_eq!(run.script(), script.map(PathBuf::from), "{command}");
        }
    }
}
