//! zsh's globs: choices in plain parentheses, qualifiers such as `(.)`, and the extended forms.

use hookgate_protocol::Kind;

use super::{Expander, operators};
use crate::files::Files;
use crate::pattern::Pattern;
use crate::state::{Options, State};
use crate::word::{Unit, Unknown, Word};

/// Splits off what stands in a last pair of parentheses that offers no choices.
fn split_qualifiers(pattern: &Word) -> Option<(Word, Word)> {
    let (glob, qualifiers) = pattern.strip_suffix(')')?.rsplit_once('(')?;
    (!glob.is_empty() && !glob.ends_with('\\') && !qualifiers.contains('|')).then_some((glob, qualifiers))
}

/// One component as bash would spell it. An exclusion after `~` is left out, so that too much matches, never too little.
fn as_in_bash(component: &Word, is_extended: bool) -> Word {
    let (mut spelt, mut rest) = (Word::default(), component.units());
    let is_negated = is_extended && rest.eat('^');
    while let Some(unit) = rest.next() {
        match unit {
            Unit::Char('\\') => spelt.extend([unit].into_iter().chain(rest.next())),
            Unit::Char('(') if !is_negated => spelt += "@(",
            Unit::Char('(' | ')') if is_negated => {}
            Unit::Char('~') if is_extended && !spelt.is_empty() => break,
            _ => spelt += unit,
        }
    }
    if is_negated { Word::from("!(") + &spelt + ")" } else { spelt.replace("***", &"**".into()) }
}

/// The one kind of file that the qualifiers let through. All that they say besides is taken to let everything through.
fn kind_wanted(qualifiers: &Word) -> Option<Kind> {
    let first = qualifiers.trim_start(['N', 'D']).units().peek().filter(|_| !qualifiers.contains(','));
    match first? {
        Unit::Char('.') => Some(Kind::File),
        Unit::Char('/') => Some(Kind::Directory),
        Unit::Char('@') => Some(Kind::Symlink),
        _ => None,
    }
}

impl Expander<'_, '_> {
    /// `None` where the word is to stay as it is.
    pub(super) fn zsh_glob(&mut self, pattern: &Word) -> Option<Vec<Word>> {
        let (glob, qualifiers) = split_qualifiers(pattern).unwrap_or_else(|| (pattern.clone(), Word::default()));
        let (qualifiers, modifiers) = qualifiers.split_once(':').unwrap_or((qualifiers, Word::default()));
        if qualifiers.contains(['e', '+']) {
            self.analysis.may_hide_command("a glob's qualifier");
        }
        let outer = self.state.options;
        let mut components: Vec<Word> = glob.split('/').map(|part| as_in_bash(&part, outer.extended_glob)).collect();
        // Only `**/` descends.
        components.last_mut().into_iter().filter(|last| **last == "**").for_each(|last| *last = "*".into());
        let glob = Word::joined(&components, "/");
        let options = Options { glob_star: true, dot_glob: outer.dot_glob || qualifiers.contains('D'), ..outer };
        let mut files = Files::new(self.analysis, &State { options, ..self.state.clone() });
        let mut matches = match Pattern::new(&glob).literal() {
            Some(name) if !qualifiers.is_empty() || !modifiers.is_empty() => vec![name],
            _ => files.glob(&glob)?,
        };
        if let Some(kind) = kind_wanted(&qualifiers) {
            matches.retain(|path| files.kind_of_name(path) == kind);
        }
        for path in matches.iter_mut().filter(|_| !modifiers.is_empty()) {
            *path = operators::modify(&modifiers, path.clone(), &self.state.cwd).unwrap_or_else(|| Unknown::Any.into());
        }
        (!matches.is_empty() || outer.null_glob || qualifiers.contains('N')).then_some(matches)
    }
}
