//! Tilde expansion.

use super::Expander;
use super::fields::Fields;
use crate::host::Host;
use crate::syntax::leading_name;
use crate::word::Word;

/// Where a run of unquoted text stands in its word.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) starts_word: bool,
    pub(super) ends_word: bool,
    /// The word is the value of an assignment.
    pub(super) assigned: bool,
}

impl Expander<'_, '_> {
    /// Adds unquoted text. A `~` counts at the start of the word, and in an assignment after `=` or `:`.
    pub(super) fn add_with_tildes(&mut self, text: &Word, place: Place, fields: &mut Fields) {
        let mut rest = text.units();
        let name = rest.advance(leading_name(rest.known()).len());
        let looks_assigned = place.starts_word && !place.assigned && !name.is_empty() && rest.eat('=');
        if looks_assigned {
            fields.bare(&rest.since(text.units()));
        } else {
            rest = text.units();
        }
        let is_list = place.assigned || looks_assigned;
        let mut may_expand = place.starts_word;
        while !rest.is_empty() {
            let mut after_prefix = rest;
            if may_expand && after_prefix.eat('~') {
                let account = after_prefix.take_until(['/', ':']);
                // A prefix that runs on into quotes or an expansion is plain text.
                let is_whole = place.ends_word || !after_prefix.is_empty();
                if let Some(directory) = is_whole.then(|| self.directory_for(&account)).flatten() {
                    fields.quoted(&directory);
                    rest = after_prefix;
                }
            }
            let start = rest;
            rest.skip_to(|c| is_list && c == ':');
            may_expand = rest.eat(':');
            fields.bare(&rest.since(start));
        }
    }

    fn directory_for(&self, account: &Word) -> Option<Word> {
        match account.known()? {
            "" => self.variable("HOME").or_else(|| Some(self.analysis.home())),
            "+" => Some(Word::clone(&self.state.cwd)),
            "-" => self.variable("OLDPWD"),
            name if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) => None,
            name if !self.analysis.is_here() => Some(format!("/home/{name}").into()),
            name => Some(self.analysis.host.home_of(name).map_or_else(Word::somewhere, Word::from_os)),
        }
    }
}
