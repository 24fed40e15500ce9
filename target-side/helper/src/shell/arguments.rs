//! Sorting a program's arguments into options and operands.

use hookgate_config::commands::Program;

use super::text::listed;

#[derive(Default)]
pub(super) struct Arguments {
    pub(super) options: Vec<Given>,
    pub(super) operands: Vec<String>,
    /// How many operands came before `--`.
    pub(super) before_dashes: Option<usize>,
}

pub(super) struct Given {
    pub(super) name: String,
    pub(super) value: Option<String>,
}

impl Given {
    /// A long flag may be abbreviated.
    pub(super) fn is(&self, names: &str) -> bool {
        let may_be_short = self.value.is_none() && self.name.len() > 4 && self.name.starts_with("--");
        names.split_ascii_whitespace().any(|name| {
            name.strip_prefix(&self.name).is_some_and(|rest| rest.is_empty() || may_be_short && !rest.contains('-'))
        })
    }
}

pub(super) fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

pub(super) fn takes_value(program: &Program, option: &str) -> bool {
    listed(&program.valued, option) || program.options.keys().any(|names| listed(names, option))
}

impl Arguments {
    /// Options end at the operand with the index `command_at`, where another command starts.
    pub(super) fn of(program: &Program, words: &[String], command_at: Option<usize>) -> Self {
        Self::parse(words, &|option| takes_value(program, option), Some(program), command_at)
    }

    pub(super) fn with_valued(valued: &str, words: &[String], command_at: Option<usize>) -> Self {
        Self::parse(words, &|option| listed(valued, option), None, command_at)
    }

    fn parse(
        words: &[String],
        valued: &dyn Fn(&str) -> bool,
        program: Option<&Program>,
        command_at: Option<usize>,
    ) -> Self {
        let [attached, paired, flags, listing] =
            program.map_or([""; 4], |it| [&it.attached, &it.paired, &it.flags, &it.listing]);
        let (mut parsed, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            if word == "--" {
                parsed.before_dashes = Some(parsed.operands.len());
                break;
            } else if !is_option(word) {
                parsed.operands.push(word.clone());
                if command_at.is_some_and(|index| parsed.operands.len() > index) {
                    break;
                }
            } else if listed(listing, word) {
                let count = words.as_slice().iter().take_while(|value| !is_option(value)).count();
                words.by_ref().take(count).for_each(|value| parsed.add(word, Some(value)));
            } else if listed(paired, word) {
                parsed.add(word, words.nth(1).map(String::as_str));
            } else if valued(word) {
                parsed.add(word, words.next().map(String::as_str));
            } else if word.starts_with("--") || listed(flags, word) {
                let (name, value) =
                    word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
                parsed.add(name, value);
            } else {
                let mut letters = word.get(1..).unwrap_or_default().chars();
                while let Some(letter) = letters.next() {
                    let (name, rest) =
                        (String::from_iter(['-', letter]), Some(letters.as_str()).filter(|rest| !rest.is_empty()));
                    if valued(&name) {
                        parsed.add(&name, rest.or_else(|| words.next().map(String::as_str)));
                        break;
                    } else if listed(attached, &name) {
                        parsed.add(&name, rest);
                        break;
                    }
                    parsed.add(&name, None);
                }
            }
        }
        parsed.operands.extend(words.cloned());
        parsed
    }

    fn add(&mut self, name: &str, value: Option<&str>) {
        self.options.push(Given { name: name.into(), value: value.map(String::from) });
    }

    /// `names` is a list of spellings, separated by spaces.
    pub(super) fn has(&self, names: &str) -> bool {
        !names.is_empty() && self.options.iter().any(|given| given.is(names))
    }

    pub(super) fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(move |given| given.is(names)).filter_map(|given| given.value.as_deref())
    }

    pub(super) fn value<'a>(&'a self, names: &'a str) -> Option<&'a str> {
        self.values(names).last()
    }

    pub(super) fn operand(&self, index: usize) -> Option<&str> {
        self.operands.get(index).map(String::as_str)
    }

    pub(super) fn operands_from(&self, index: usize) -> &[String] {
        self.operands.get(index..).unwrap_or_default()
    }
}
