//! Expands words as bash does: braces, tilde, parameters and substitutions, splitting, then globs.

mod braces;
mod glob;
mod parameter;

use std::mem::take;

use super::analysis::Analysis;
use super::files::SUBSTITUTIONS;
use super::pattern::{Pattern, escape_into};
use super::syntax::{Part, Script, Word, leading_name};
use super::text::{DIGITS, UNKNOWN, is_exact, is_unknown, is_unknown_char};
use super::world::{Status, World};
use braces::Atom;

/// Longer patterns and subjects are not matched, since the cost is the product of their lengths.
const LONGEST_MATCHED: usize = 1024;

#[derive(Default)]
struct Field {
    text: String,
    /// The same text with its quoted characters escaped.
    pattern: String,
    has_wildcard: bool,
    /// Quotes keep a field even when it is empty.
    kept: bool,
}

/// The fields that one word turns into.
#[derive(Default)]
struct Fields {
    done: Vec<Field>,
    current: Field,
    /// `None` where nothing is split, as in an assignment.
    separators: Option<String>,
    /// A space has just ended a field, so a following separator such as `:` adds no empty one.
    after_space: bool,
    unset: Option<String>,
}

impl Fields {
    fn quoted(&mut self, text: &str) {
        self.current.text += text;
        escape_into(&mut self.current.pattern, text);
        (self.current.kept, self.after_space) = (true, false);
    }

    fn bare(&mut self, text: &str) {
        self.current.text += text;
        self.current.pattern += text;
        self.current.has_wildcard |= text.contains(['*', '?', '[', '(']);
        self.after_space &= text.is_empty();
    }

    fn end(&mut self) {
        if self.current.kept || !self.current.text.is_empty() {
            self.done.push(take(&mut self.current));
        }
    }

    fn expanded(&mut self, text: &str, quoted: bool) {
        if quoted {
            return self.quoted(text);
        }
        for c in text.chars() {
            if !self.separators.as_ref().is_some_and(|separators| separators.contains(c)) {
                self.bare(c.encode_utf8(&mut [0; 4]));
            } else if c.is_ascii_whitespace() {
                self.after_space |= self.current.kept || !self.current.text.is_empty();
                self.end();
            } else {
                self.current.kept |= !take(&mut self.after_space);
                self.end();
            }
        }
    }
}

impl Analysis<'_> {
    pub(super) fn expand_all(&mut self, words: &[Word], world: &mut World) -> Vec<String> {
        words.iter().flat_map(|word| self.expand(word, world)).collect()
    }

    pub(super) fn expand(&mut self, word: &Word, world: &mut World) -> Vec<String> {
        match word.as_slice() {
            [Part::Quoted(text)] if self.spend(text.len()) => return vec![text.clone()],
            [Part::Bare(text)] if !text.contains(['*', '?', '[', '(', '{', '~']) && self.spend(text.len()) => {
                return vec![text.clone()];
            }
            _ => {}
        }
        let mut words = Vec::new();
        for atoms in self.expand_braces(word) {
            let separators =
                self.value("IFS", world).filter(|separators| is_exact(separators)).unwrap_or_else(|| " \t\n".into());
            let mut fields = Fields { separators: Some(separators), ..Fields::default() };
            self.add_atoms(&atoms, false, &mut fields, world);
            fields.end();
            let start = words.len();
            for field in fields.done {
                self.spend(32);
                let globs = field.has_wildcard && !world.options.no_glob && !is_unknown(&field.text);
                match globs.then(|| self.glob(&field.pattern, world)).flatten() {
                    Some(matches) if !matches.is_empty() || world.options.null_glob => words.extend(matches),
                    _ => words.push(field.text),
                }
            }
            match words.get(start..).unwrap_or_default() {
                several @ [_, _, ..] => self.notes.matches.extend(several.iter().cloned()),
                [only] if !only.is_empty() => {}
                _ => self.notes.vanished = fields.unset.or(self.notes.vanished.take()),
            }
        }
        words
    }

    fn expand_whole(&mut self, word: &Word, assigned: bool, world: &mut World) -> Field {
        let mut fields = Fields::default();
        self.add_atoms(&braces::whole(word), assigned, &mut fields, world);
        fields.current
    }

    /// Expands without splitting or globbing.
    pub(super) fn expand_text(&mut self, word: &Word, world: &mut World) -> String {
        self.expand_whole(word, false, world).text
    }

    pub(super) fn expand_assigned(&mut self, word: &Word, world: &mut World) -> String {
        self.expand_whole(word, true, world).text
    }

    fn expand_pattern(&mut self, word: &Word, subject: &str, world: &mut World) -> Option<Pattern> {
        let pattern = self.expand_whole(word, false, world).pattern;
        let is_usable = |text: &str| is_exact(text) && text.len() <= LONGEST_MATCHED;
        let cost = pattern.len() * subject.len().pow(if pattern.contains('(') { 2 } else { 1 }).min(1 << 20);
        (is_usable(&pattern) && (is_usable(subject) || pattern == "*") && self.spend(cost / 16))
            .then(|| Pattern::new(&pattern))
    }

    pub(super) fn word_matches(&mut self, pattern: &Word, subject: &str, world: &mut World) -> Option<bool> {
        Some(self.expand_pattern(pattern, subject, world)?.matches(subject))
    }

    fn add_atoms(&mut self, atoms: &[Atom], assigned: bool, fields: &mut Fields, world: &mut World) {
        for (position, atom) in atoms.iter().enumerate() {
            match atom {
                Atom::Text(text) if self.spend(text.len()) => {
                    self.add_text(text, position == 0, position + 1 == atoms.len(), assigned, fields, world);
                }
                Atom::Text(_) => {}
                Atom::Part(part) => self.add_part(part, fields, world),
            }
        }
    }

    /// Adds unquoted text, in which a `~` counts at the start of the word, and in an assignment after `=` or `:`.
    fn add_text(&mut self, text: &str, first: bool, last: bool, assigned: bool, fields: &mut Fields, world: &World) {
        let name = if first && !assigned { leading_name(text) } else { "" };
        let value = text.get(name.len()..).and_then(|rest| rest.strip_prefix('=')).filter(|_| !name.is_empty());
        fields.bare(text.get(..text.len() - value.unwrap_or(text).len()).unwrap_or_default());
        let is_list = assigned || value.is_some();
        let mut pieces = value.unwrap_or(text).split_inclusive(|c| is_list && c == ':').enumerate().peekable();
        while let Some((position, piece)) = pieces.next() {
            let end = piece.find(['/', ':']).or((last && pieces.peek().is_none()).then_some(piece.len()));
            let split = end.and_then(|end| piece.split_at_checked(end)).filter(|_| first || position > 0);
            match split.and_then(|(prefix, rest)| Some((self.tilde(prefix.strip_prefix('~')?, world)?, rest))) {
                Some((directory, rest)) => {
                    fields.quoted(&directory);
                    fields.bare(rest);
                }
                None => fields.bare(piece),
            }
        }
    }

    fn tilde(&self, user: &str, world: &World) -> Option<String> {
        match user {
            "" => self.value("HOME", world).or_else(|| Some(self.home())),
            "+" => Some(world.cwd.to_string()),
            "-" => self.value("OLDPWD", world),
            _ if !user.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) => None,
            _ if !self.is_here() => Some(format!("/home/{user}")),
            _ => {
                // A static program cannot use the system's own lookup, so an account from a directory service is unknown.
                let accounts = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
                let home =
                    accounts.lines().find_map(|line| line.strip_prefix(user)?.strip_prefix(':')?.split(':').nth(4));
                Some(home.map_or_else(|| format!("/{UNKNOWN}"), String::from))
            }
        }
    }

    fn add_part(&mut self, part: &Part, fields: &mut Fields, world: &mut World) {
        match part {
            Part::Bare(text) => fields.bare(text),
            Part::Quoted(text) if self.spend(text.len()) => fields.quoted(text),
            Part::Quoted(_) => {}
            Part::Parameter { parameter, quoted } => self.add_parameter(parameter, *quoted, fields, world),
            Part::Substitution { script, quoted } => {
                let output = self.substitute(script, world).replace('\0', "");
                fields.expanded(output.trim_end_matches('\n'), *quoted);
            }
            Part::Arithmetic(expression) => {
                let value = self.arithmetic(expression, world);
                fields.quoted(&value);
            }
            Part::Process(script) => {
                let output = self.substitute(script, world);
                self.serial += 1;
                let path = format!("{SUBSTITUTIONS}{}", self.serial);
                self.store(&path, output, false);
                fields.quoted(&path);
            }
        }
    }

    fn substitute(&mut self, script: &Script, world: &mut World) -> String {
        // `$(<file)` prints the file.
        let script_is_redirect = matches!(script.as_slice(), [only] if only.text.starts_with('<'));
        let mut status = Status::Unknown;
        let mut inner = world.clone();
        inner.options.exit_on_error = false;
        let output = self.capture(true, |this| status = this.subshell(script, inner));
        world.status = status;
        if script_is_redirect { UNKNOWN.into() } else { output }
    }

    /// Gives a plain number as it is, and any other result as some number.
    pub(super) fn arithmetic(&mut self, expression: &Word, world: &mut World) -> String {
        let text = self.expand_text(expression, world);
        self.evaluate(&text, world);
        text.trim().parse::<u32>().map_or_else(|_| DIGITS.into(), |number| number.to_string())
    }

    pub(super) fn evaluate(&mut self, expression: &str, world: &mut World) {
        let assigns = ["=", "++", "--"].iter().any(|operator| expression.contains(operator));
        let names = expression
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .filter(|name| !leading_name(name).is_empty());
        // bash evaluates a variable's text as an expression in turn, and runs substitutions in its subscripts.
        let mut hides = expression.contains(|c| c == '$' || c == '`' || is_unknown_char(c));
        for name in names {
            let values = self.values(name, world);
            if !self.spend(values.iter().map(String::len).sum()) {
                return;
            }
            let is_number =
                values.iter().all(|value| value.chars().all(|c| c.is_ascii_digit() || c == DIGITS || c == '-'));
            hides |= !is_number;
            if assigns {
                self.assign(name, vec![DIGITS.into()], world);
            }
        }
        if hides {
            self.strict_doubt("arithmetic on text that is not a number");
        }
    }
}
