//! Works out simple tests, so that a guarded step is not questioned when its guard holds.

use hookgate_protocol::Kind;

use super::analysis::Analysis;
use super::syntax::{Word, literal};
use super::text::{is_exact, listed};
use super::world::{Status, World};

/// Three-valued: one operand that is `decisive` settles it, even beside unknown ones.
fn combine(outcomes: Vec<Option<bool>>, decisive: bool) -> Option<bool> {
    if outcomes.contains(&Some(decisive)) { Some(decisive) } else { (!outcomes.contains(&None)).then_some(!decisive) }
}

impl Analysis<'_> {
    /// `test` and `[`.
    pub(super) fn test(&self, words: &[String], world: &World) -> Option<bool> {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        if words.len() <= 3 {
            return self.primary(&words, world);
        }
        if words.contains(&"(") {
            return None;
        }
        let all = |words: &[&str]| {
            combine(words.split(|word| *word == "-a").map(|words| self.primary(words, world)).collect(), false)
        };
        combine(words.split(|word| *word == "-o").map(all).collect(), true)
    }

    pub(super) fn extended_test(&mut self, words: &[Word], world: &mut World) -> Status {
        let is = |text: &'static str| move |word: &Word| literal(word) == Some(text);
        let mut choices = Vec::new();
        for choice in words.split(is("||")) {
            choices.push(combine(
                choice.split(is("&&")).map(|words| self.extended_primary(words, world)).collect(),
                false,
            ));
        }
        Status::of(combine(choices, true).filter(|_| !words.iter().any(is("("))))
    }

    fn extended_primary(&mut self, words: &[Word], world: &mut World) -> Option<bool> {
        if let [subject, operator, pattern] = words
            && let Some(operator @ ("=" | "==" | "!=")) = literal(operator)
        {
            let subject = self.expand_text(subject, world);
            return Some(self.word_matches(pattern, &subject, world)? != (operator == "!="));
        }
        let words: Vec<String> = words.iter().map(|word| self.expand_text(word, world)).collect();
        if words.iter().any(|word| listed("-eq -ne -lt -le -gt -ge -v", word)) {
            words.iter().filter(|word| !word.starts_with('-')).for_each(|word| self.evaluate(word, world));
        }
        let is_negated_match = words.len() == 4;
        self.primary(&words.iter().map(String::as_str).collect::<Vec<_>>(), world).filter(|_| !is_negated_match)
    }

    fn primary(&self, words: &[&str], world: &World) -> Option<bool> {
        if words.len() > 4 || !words.iter().all(|word| is_exact(word)) {
            return None;
        }
        match *words {
            [] => Some(false),
            [word] | ["-n", word] => Some(!word.is_empty()),
            ["-z", word] => Some(word.is_empty()),
            [left, "=" | "==", right] => Some(left == right),
            [left, "!=", right] => Some(left != right),
            ["!", ..] => self.primary(words.get(1..)?, world).map(|outcome| !outcome),
            [test @ ("-e" | "-f" | "-d" | "-L" | "-h"), path] => self.file_test(test, path, world),
            _ => None,
        }
    }

    fn file_test(&self, test: &str, path: &str, world: &World) -> Option<bool> {
        if path.is_empty() {
            return Some(false);
        }
        let path = world.absolute(path);
        if !self.is_here() || !is_exact(&path) {
            return None;
        }
        let outcome = match (test, self.kind(&path)) {
            ("-L" | "-h", _) => self.on_disk(&path).is_symlink(),
            ("-e", kind) => kind != Kind::Missing,
            ("-f", kind) => kind == Kind::File,
            (_, kind) => kind == Kind::Directory,
        };
        // An earlier program may well have made what is missing now. What exists is taken to stay, unless a step removes it.
        let may_change = if self.kind(&path) == Kind::Missing { self.disturbed } else { self.is_removed(&path) };
        (!may_change).then_some(outcome)
    }
}
