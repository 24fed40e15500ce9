//! Sorting a program's arguments into options and operands.

use std::slice::Iter;

use hookgate_config::commands::Program;

use crate::word::{Word, listed};

const BACKUP_SUFFIXES: &str = ".bak .backup .bk .old .orig .save .tmp";

/// A program's arguments. Wherever a method takes `names`, that is a list of spellings separated by spaces.
#[derive(Default)]
pub(crate) struct Arguments {
    pub(crate) options: Vec<GivenOption>,
    pub(crate) operands: Vec<Word>,
    /// How many operands came before `--`.
    pub(crate) before_dashes: Option<usize>,
}

/// One option as it was given. Each letter of a cluster such as `-rf` is one.
pub(crate) struct GivenOption {
    pub(crate) name: String,
    pub(crate) value: Option<Word>,
}

impl GivenOption {
    /// A long flag may be abbreviated.
    pub(crate) fn is(&self, names: &str) -> bool {
        self.is_among(names, self.value.is_none())
    }

    fn is_among(&self, names: &str, may_be_short: bool) -> bool {
        let may_be_short = may_be_short && self.name.len() > 4 && self.name.starts_with("--");
        names.split_ascii_whitespace().any(|name| {
            name.strip_prefix(&self.name).is_some_and(|rest| rest.is_empty() || may_be_short && !rest.contains('-'))
        })
    }
}

pub(crate) fn is_option(word: &Word) -> bool {
    word.starts_with('-') && word != "-"
}

pub(crate) fn takes_value(program: &Program, option: &str) -> bool {
    listed(&program.valued, option) || program.options.keys().any(|names| listed(names, option))
}

impl Arguments {
    /// Options end at the operand with the index `command_at`, where another command starts.
    pub(crate) fn of(program: &Program, words: &[Word], command_at: Option<usize>) -> Self {
        let (mut parsed, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            if word == "--" {
                parsed.before_dashes = Some(parsed.operands.len());
                break;
            } else if is_option(word) {
                parsed.add_option(word, program, &mut words);
            } else {
                parsed.operands.push(word.clone());
                if command_at.is_some_and(|index| parsed.operands.len() > index) {
                    break;
                }
            }
        }
        parsed.operands.extend(words.cloned());
        parsed
    }

    /// For a program without a table, of whose options only `valued` take a value.
    pub(crate) fn with_valued(valued: &str, words: &[Word], command_at: Option<usize>) -> Self {
        Self::of(&Program { valued: valued.into(), ..Program::default() }, words, command_at)
    }

    fn add_option(&mut self, word: &Word, program: &Program, later: &mut Iter<Word>) {
        let name = word.lossy();
        if listed(&program.listing, &name) {
            let count = later.as_slice().iter().take_while(|value| !is_option(value)).count();
            later.take(count).for_each(|value| self.add(&name, Some(value.clone())));
        } else if listed(&program.paired, &name) {
            self.add(&name, later.nth(1).cloned());
        } else if takes_value(program, &name) {
            self.add(&name, later.next().cloned());
        } else if name.starts_with("--") || word.before('=').is_one_of(&program.flags) {
            match word.split_once('=') {
                Some((name, value)) => self.add(&name.lossy(), Some(value)),
                None => self.add(&name, None),
            }
        } else {
            self.add_cluster(word, program, later);
        }
    }

    fn add_cluster(&mut self, word: &Word, program: &Program, later: &mut Iter<Word>) {
        let mut letters = word.units();
        letters.eat('-');
        while let Some(letter) = letters.next() {
            let name = Word::from("-") + letter;
            let name = name.lossy();
            let attached = || (!letters.is_empty()).then(|| letters.to_word());
            if takes_value(program, &name) {
                return self.add(&name, attached().or_else(|| later.next().cloned()));
            } else if listed(&program.attached, &name) {
                // Where the script is given by an option, a dotfile is more likely the file to edit.
                let script_follows =
                    !self.has(&program.replaces_first) && !later.as_slice().iter().take(2).any(is_option);
                let is_suffix = |next: &&Word| {
                    next.is_empty()
                        || next.is_one_of(BACKUP_SUFFIXES)
                        || script_follows && next.starts_with('.') && !next.contains('/')
                };
                let apart = later.as_slice().first().filter(is_suffix).filter(|_| listed(&program.suffixed, &name));
                return self.add(&name, attached().or_else(|| apart.and_then(|_| later.next().cloned())));
            }
            self.add(&name, None);
        }
    }

    fn add(&mut self, name: &str, value: Option<Word>) {
        self.options.push(GivenOption { name: name.into(), value });
    }

    pub(crate) fn has(&self, names: &str) -> bool {
        self.options.iter().any(|given| given.is(names))
    }

    /// As [`Self::has`], for options that would do harm: one with a value may be abbreviated too.
    pub(crate) fn may_have(&self, names: &str) -> bool {
        self.options.iter().any(|given| given.is_among(names, true))
    }

    /// No other option is given.
    pub(crate) fn has_only(&self, names: &str) -> bool {
        self.options.iter().all(|given| given.is(names))
    }

    pub(crate) fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Word> {
        self.options.iter().filter(move |given| given.is(names)).filter_map(|given| given.value.as_ref())
    }

    /// The last value given.
    pub(crate) fn value<'a>(&'a self, names: &'a str) -> Option<&'a Word> {
        self.values(names).last()
    }

    pub(crate) fn value_or(&self, names: &str, default: &str) -> Word {
        self.value(names).cloned().unwrap_or_else(|| default.into())
    }

    pub(crate) fn operand(&self, index: usize) -> Option<&Word> {
        self.operands.get(index)
    }

    pub(crate) fn operand_or(&self, index: usize, default: &str) -> Word {
        self.operand(index).cloned().unwrap_or_else(|| default.into())
    }

    /// Whether the first operand is one of `names`.
    pub(crate) fn starts_with(&self, names: &str) -> bool {
        self.operand(0).is_some_and(|first| first.is_one_of(names))
    }

    pub(crate) fn operands_from(&self, index: usize) -> &[Word] {
        self.operands.get(index..).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::word::Unknown;

    fn parse(line: &str, command_at: Option<usize>) -> Arguments {
        Arguments::with_valued("-o --out", &line.split(' ').map(Word::from).collect::<Vec<_>>(), command_at)
    }

    #[test]
    fn a_value_may_be_attached_or_follow() {
        let arguments = parse("-rfoa x -o b --out=c --out d - -- -y", None);
        assert!(arguments.has("-r") && arguments.has("-f") && !arguments.has("-y -a"));
        assert_eq!(arguments.values("-o --out").cloned().collect::<Vec<_>>(), ["a", "b", "c", "d"]);
        assert_eq!((arguments.operands, arguments.before_dashes), (vec!["x".into(), "-".into(), "-y".into()], Some(2)));
    }

    #[test]
    fn options_after_a_wrapped_command_are_its_own() {
        let arguments = parse("-v rm -r x", Some(0));
        assert!(arguments.has_only("-v"));
        assert_eq!(arguments.operands, ["rm", "-r", "x"]);
    }

    #[test]
    fn a_long_flag_may_be_cut_short_but_not_at_a_dash() {
        let arguments = parse("--forc", None);
        assert!(arguments.has("--force") && !arguments.has("--force-with-lease"));
    }

    #[test]
    fn an_attached_value_keeps_its_unknown_part() {
        let arguments = Arguments::with_valued("-o", &[Word::from("-o") + Unknown::Any], None);
        assert_eq!(arguments.value("-o"), Some(&Unknown::Any.into()));
    }
}
