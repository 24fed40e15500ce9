//! Expands words as the shell does: braces, tilde, parameters and substitutions, splitting, then globs.

mod arithmetic;
mod braces;
mod fields;
mod operators;
mod parameter;
mod tilde;
mod zsh_globs;

use std::mem::{replace, take};

use crate::analysis::Analysis;
use crate::files::Files;
use crate::pattern::Pattern;
use crate::state::{State, Status};
use crate::syntax::{List, Part, RawWord, steps};
use crate::variables::{self, Separators};
use crate::word::{Unknown, Word};
use braces::Atom;
use fields::{Field, Fields};

/// Longer patterns and subjects are not matched, since the cost is the product of their lengths.
const LONGEST_MATCHED: usize = 1024;
const FIELD_WORK: usize = 32;

/// Follows a script in a shell of its own, and gives its status. The interpreter supplies this.
pub(crate) type Subshell = fn(&mut Analysis, &[List], State) -> Status;

/// Expands words in one state of the shell. That can change it, as `${name:=value}` does.
pub(crate) struct Expander<'a, 'h> {
    analysis: &'a mut Analysis<'h>,
    state: &'a mut State,
    subshell: Subshell,
}

impl<'a, 'h> Expander<'a, 'h> {
    pub(crate) fn new(analysis: &'a mut Analysis<'h>, state: &'a mut State, subshell: Subshell) -> Self {
        Self { analysis, state, subshell }
    }

    fn variable(&self, name: &str) -> Option<Word> {
        variables::value(self.analysis, self.state, name)
    }

    pub(crate) fn all(&mut self, words: &[RawWord]) -> Vec<Word> {
        words.iter().flat_map(|word| self.fields(word)).collect()
    }

    /// The arguments that one word turns into.
    pub(crate) fn fields(&mut self, word: &RawWord) -> Vec<Word> {
        let plain = match word.as_slice() {
            [Part::Quoted(text)] => Some(text),
            [Part::Bare(text)] if !text.contains(['*', '?', '[', '(', '{', '~', '^']) => Some(text),
            _ => None,
        };
        if let Some(text) = plain.filter(|text| self.analysis.spend(text.cost())) {
            return vec![text.clone()];
        }
        let earlier = take(&mut self.analysis.notes.carried);
        let fields: Vec<Word> =
            braces::expand(word, self.analysis).iter().flat_map(|atoms| self.split_and_glob(atoms)).collect();
        let carried = replace(&mut self.analysis.notes.carried, earlier);
        if !carried.is_empty() {
            self.analysis.notes.carried_by_word.extend(fields.iter().map(|field| (field.clone(), carried.clone())));
        }
        fields
    }

    fn split_and_glob(&mut self, atoms: &[Atom]) -> Vec<Word> {
        let stated = self.variable("IFS").filter(Word::is_exact);
        let mut fields = Fields::split_at(Separators::new(self.analysis, stated));
        self.add_atoms(atoms, false, &mut fields);
        // One that the command sets on another way through is not left over from an earlier command.
        let unset = fields.unset.take().filter(|name| !self.analysis.planned.assigned.contains(name));
        let words: Vec<Word> = fields.finish().into_iter().flat_map(|field| self.glob(field)).collect();
        let notes = &mut self.analysis.notes;
        match words.as_slice() {
            [_, _, ..] => notes.matches.extend(words.iter().cloned()),
            [only] if !only.is_empty() => {}
            _ => notes.vanished = unset.or(notes.vanished.take()),
        }
        words
    }

    fn glob(&mut self, field: Field) -> Vec<Word> {
        self.analysis.spend(FIELD_WORK);
        let options = self.state.options;
        let has_wildcard = field.has_wildcard || options.extended_glob && field.pattern.contains('^');
        let is_glob = has_wildcard && !options.no_glob && !field.text.is_unknown();
        if is_glob && options.is_zsh() {
            return self.zsh_glob(&field.pattern).unwrap_or_else(|| vec![field.text]);
        }
        match is_glob.then(|| Files::new(self.analysis, self.state).glob(&field.pattern)).flatten() {
            Some(matches) if !matches.is_empty() || self.state.options.null_glob => matches,
            _ => vec![field.text],
        }
    }

    fn whole(&mut self, word: &RawWord, assigned: bool) -> Field {
        let mut fields = Fields::default();
        self.add_atoms(&braces::unexpanded(word), assigned, &mut fields);
        fields.into_only()
    }

    /// Expands without splitting or globbing.
    pub(crate) fn text(&mut self, word: &RawWord) -> Word {
        self.whole(word, false).text
    }

    /// The same for the value of an assignment.
    pub(crate) fn assigned(&mut self, word: &RawWord) -> Word {
        self.whole(word, true).text
    }

    /// `None` if it cannot be matched against `subject`, since one of them is not known or too long.
    fn pattern(&mut self, word: &RawWord, subject: &Word) -> Option<Pattern> {
        let pattern = self.whole(word, false).pattern;
        let is_usable = |text: &Word| text.is_exact() && text.len() <= LONGEST_MATCHED;
        if !is_usable(&pattern) || !is_usable(subject) && pattern != "*" {
            return None;
        }
        let tries = subject.len().pow(if pattern.contains('(') { 2 } else { 1 }).min(1 << 20);
        self.analysis.spend(pattern.len() * tries / 16).then(|| Pattern::new(&pattern))
    }

    /// `None` if that cannot be known.
    pub(crate) fn matches(&mut self, pattern: &RawWord, subject: &Word) -> Option<bool> {
        Some(self.pattern(pattern, subject)?.matches(subject))
    }

    fn add_atoms(&mut self, atoms: &[Atom], assigned: bool, fields: &mut Fields) {
        for (position, atom) in atoms.iter().enumerate() {
            match atom {
                Atom::Text(text) if self.analysis.spend(text.cost()) => {
                    let place =
                        tilde::Place { starts_word: position == 0, ends_word: position + 1 == atoms.len(), assigned };
                    self.add_with_tildes(text, place, fields);
                }
                Atom::Text(_) => {}
                Atom::Part(part) => self.add_part(part, fields),
            }
        }
    }

    fn add_part(&mut self, part: &Part, fields: &mut Fields) {
        match part {
            Part::Bare(text) => fields.bare(text),
            Part::Quoted(text) if self.analysis.spend(text.cost()) => fields.quoted(text),
            Part::Quoted(_) => {}
            Part::Parameter { parameter, quoted } => self.add_parameter(parameter, *quoted, fields),
            Part::Substitution { script, quoted } => {
                fields.expanded(&self.output_of(script).without('\0').trim_end('\n'), *quoted);
            }
            Part::Arithmetic(expression) => fields.quoted(&self.arithmetic(expression)),
            Part::Process(script) => {
                let output = self.output_of(script);
                fields.quoted(&Files::new(self.analysis, self.state).pipe_of(output));
            }
        }
    }

    fn output_of(&mut self, script: &[List]) -> Word {
        let mut inner = self.state.clone();
        inner.options.exit_on_error = false;
        let (output, carried) =
            self.analysis.capture(true, |analysis| self.state.status = (self.subshell)(analysis, script, inner));
        self.analysis.notes.carried.extend(carried);
        // `$(<file)` prints the file.
        let only_redirects = steps(script).count() == 1 && steps(script).all(|step| step.starts_with("<"));
        if only_redirects { Unknown::Any.into() } else { output }
    }
}
