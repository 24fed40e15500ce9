//! Finding the calls in a piece of code, each with its full name and those of its arguments that are plain.
//!
//! This is no parser. It knows names, strings, lists, imports and assignments, and passes over all else.

use std::collections::HashMap;

use hookgate_config::commands::{self, Language, LibraryCall, Makes};

use super::tokens::{Literal, Token, tokens};
use crate::word::{Unit, Unknown, Word};

const MOST_DEPTH: usize = 48;
const LONGEST_VALUE: usize = 8192;
/// After one of these, a parenthesis starts no call.
const KEYWORDS: [&str; 9] = ["await", "new", "return", "with", "in", "if", "else", "not", "typeof"];

/// What an expression comes to.
#[derive(Clone, Debug, Default)]
pub(super) enum Value {
    #[default]
    Unknown,
    Text(Word),
    /// An object whose methods work on this path.
    Path(Word),
    /// A module or a function, by its full name.
    Name(String),
    /// A list, or an object with the keys that it has.
    Items(Vec<Item>),
}

/// One argument or element.
#[derive(Clone, Debug, Default)]
pub(super) struct Item {
    pub(super) key: Option<String>,
    pub(super) value: Value,
}

/// A call that the table knows.
pub(super) struct Found {
    pub(super) entry: &'static LibraryCall,
    pub(super) arguments: Vec<Item>,
}

impl Value {
    pub(super) fn word(&self) -> Word {
        if let Self::Text(word) | Self::Path(word) = self { word.clone() } else { Unknown::Any.into() }
    }

    /// About how many bytes it takes.
    fn weight(&self) -> usize {
        match self {
            Self::Items(items) => items.iter().map(|item| size_of::<Item>() + item.value.weight()).sum(),
            Self::Name(name) => name.len(),
            _ => self.word().len(),
        }
    }
}

/// One walk through the code.
struct Finder<'a> {
    language: Language,
    home: &'a Word,
    names: HashMap<String, Value>,
    found: Vec<Found>,
    depth: usize,
}

type Tokens<'t, 'c> = &'t [Token<'c>];

/// In the order in which they would be made, if every line ran.
pub(super) fn calls_in(code: &str, language: Language, home: &Word) -> Vec<Found> {
    let mut finder = Finder { language, home, names: HashMap::new(), found: Vec::new(), depth: 0 };
    finder.items(&mut tokens(code, language).as_slice(), None);
    finder.found
}

fn eat(rest: &mut Tokens, sign: char) -> bool {
    rest.first() == Some(&Token::Sign(sign)) && rest.split_off_first().is_some()
}

fn module(name: &str) -> Value {
    Value::Name(name.trim_start_matches("node:").trim_end_matches("/promises").into())
}

impl Finder<'_> {
    /// Reads past `closer`. Of several expressions between two commas, none counts as the item's value.
    fn items(&mut self, rest: &mut Tokens, closer: Option<char>) -> Vec<Item> {
        let (mut items, mut current) = (Vec::new(), None::<Item>);
        self.depth += 1;
        while self.depth < MOST_DEPTH && !rest.is_empty() && !closer.is_some_and(|closer| eat(rest, closer)) {
            if eat(rest, ',') {
                items.extend(current.take());
            } else if !eat(rest, '\n') && !self.import(rest) {
                let item = self.item(rest, closer == Some(')') && self.language == Language::Python);
                current = Some(current.map_or(item, |first| Item { value: Value::Unknown, ..first }));
            }
        }
        self.depth -= 1;
        items.into_iter().chain(current).collect()
    }

    /// An expression, with the name that it is given. `has_keywords` says that such a name is no variable.
    fn item(&mut self, rest: &mut Tokens, has_keywords: bool) -> Item {
        let (key, is_variable) = match **rest {
            [Token::Name(name), Token::Sign(sign @ ('=' | ':')), ..] => (name, sign == '=' && !has_keywords),
            [Token::Name("for" | "as"), Token::Name(name), ..]
            | [Token::Name(name), Token::Sign('+' | '/'), Token::Sign('='), ..] => {
                self.names.insert(name.into(), Value::Unknown);
                rest.split_off_first();
                return Item::default();
            }
            _ => return Item { key: None, value: self.expression(rest) },
        };
        *rest = rest.get(2..).unwrap_or_default();
        let value = self.expression(rest);
        if is_variable {
            let is_whole = matches!(rest.first(), None | Some(Token::Sign('\n' | ';' | ',' | '}')));
            self.names.insert(key.into(), if is_whole { bounded(value.clone()) } else { Value::Unknown });
        }
        Item { key: Some(key.into()), value }
    }

    /// Takes the names that a statement imports, or that it picks out of an object. Says whether it is one.
    fn import(&mut self, rest: &mut Tokens) -> bool {
        let end = |ends: &dyn Fn(&Token) -> bool| rest.iter().take(256).position(ends).unwrap_or(rest.len().min(256));
        let (names, source, after) = match (self.language, *rest) {
            (Language::Python, [Token::Name("from"), Token::Name(from), Token::Name("import"), more @ ..]) => {
                let closer = if more.first() == Some(&Token::Sign('(')) { ')' } else { '\n' };
                let end = end(&|token| *token == Token::Sign(closer) || *token == Token::Sign(';'));
                (3..end, module(from), end)
            }
            (Language::Python, [Token::Name("import"), ..]) => {
                let end = end(&|token| matches!(token, Token::Sign('\n' | ';')));
                (1..end, Value::Name(String::new()), end)
            }
            (Language::Javascript, [Token::Name("import"), Token::Name(_) | Token::Sign('{' | '*'), ..]) => {
                let end = end(&|token| *token == Token::Name("from"));
                let Some(Token::Text(from)) = rest.get(end + 1) else { return false };
                (1..end, module(from.inside), end + 2)
            }
            (Language::Javascript, [Token::Name("const" | "let" | "var"), Token::Sign('{'), ..]) => {
                let end = end(&|token| *token == Token::Sign('='));
                let mut value = rest.get(end + 1..).unwrap_or_default();
                (1..end, self.expression(&mut value), rest.len() - value.len())
            }
            _ => return false,
        };
        self.bind(rest.get(names).unwrap_or_default(), &source);
        *rest = rest.get(after..).unwrap_or_default();
        true
    }

    /// `names` is a list such as `a, b as c` or `x, { a, b: c }`.
    fn bind(&mut self, names: Tokens, source: &Value) {
        let mut are_members = self.language == Language::Python;
        for entry in names.split(|token| *token == Token::Sign(',')) {
            are_members |= entry.contains(&Token::Sign('{'));
            let mut words = entry.iter().filter_map(|it| if let Token::Name(name) = it { Some(*name) } else { None });
            let (Some(first), alias) = (words.next(), words.next_back()) else { continue };
            let value = if are_members { member(source.clone(), first) } else { source.clone() };
            let alias = alias.filter(|_| !entry.contains(&Token::Sign('.')));
            self.names.insert(alias.unwrap_or(first).into(), value);
        }
    }

    /// Takes at least one token.
    fn expression(&mut self, rest: &mut Tokens) -> Value {
        let mut value = self.operand(rest);
        loop {
            let join: fn(Word, &Word) -> Value = match (&value, rest.first()) {
                (Value::Path(_), Some(Token::Sign('/'))) => |left, right| Value::Path(left.join(right)),
                (_, Some(Token::Sign('+'))) => |left, right| Value::Text(left + right),
                _ => return value,
            };
            rest.split_off_first();
            value = bounded(join(value.word(), &self.operand(rest).word()));
        }
    }

    fn operand(&mut self, rest: &mut Tokens) -> Value {
        while matches!(rest.first(), Some(Token::Name("await" | "new"))) {
            rest.split_off_first();
        }
        let mut value = match rest.split_off_first() {
            Some(Token::Name(name)) if KEYWORDS.contains(name) => return Value::Unknown,
            Some(Token::Name(name)) => self.names.get(*name).cloned().unwrap_or_else(|| Value::Name((*name).into())),
            Some(Token::Text(literal)) => self.text(literal),
            Some(Token::Sign('[')) => Value::Items(self.items(rest, Some(']'))),
            Some(Token::Sign('{')) => Value::Items(self.items(rest, Some('}'))),
            Some(Token::Sign('(')) => match <[Item; 1]>::try_from(self.items(rest, Some(')'))) {
                Ok([only]) => only.value,
                Err(items) => Value::Items(items),
            },
            // A method of whatever the line before came to.
            Some(Token::Sign('.')) if matches!(rest.first(), Some(Token::Name(_))) => {
                rest.split_off_first();
                Value::Unknown
            }
            _ => return Value::Unknown,
        };
        loop {
            value = match (value, *rest) {
                (Value::Path(path), [Token::Sign('.'), Token::Name(method), Token::Sign('('), more @ ..]) => {
                    *rest = more;
                    let receiver = Item { key: None, value: Value::Path(path) };
                    let arguments = [receiver].into_iter().chain(self.items(rest, Some(')'))).collect();
                    self.call(&format!("pathlib.Path.{method}"), arguments)
                }
                (value, [Token::Sign('.'), Token::Name(name), more @ ..]) => {
                    *rest = more;
                    member(value, name)
                }
                (value, [Token::Sign('('), more @ ..]) => {
                    *rest = more;
                    let arguments = self.items(rest, Some(')'));
                    if let Value::Name(name) = value { self.call(&name, arguments) } else { Value::Unknown }
                }
                (_, [Token::Sign('['), more @ ..]) => {
                    *rest = more;
                    self.items(rest, Some(']'));
                    Value::Unknown
                }
                (value, _) => return value,
            };
        }
    }

    fn call(&mut self, name: &str, arguments: Vec<Item>) -> Value {
        let Some(entry) = commands::library_call(self.language, name) else { return Value::Unknown };
        let joined = || arguments.iter().fold(Word::default(), |path, item| path.join(&item.value.word()));
        let path = if name.starts_with("pathlib.") { Value::Path } else { Value::Text };
        let value = match entry.makes {
            Some(Makes::Module) => joined().known().map(module).unwrap_or_default(),
            Some(Makes::Path) => path(joined()),
            Some(Makes::Home) => path(self.home.clone()),
            Some(Makes::PathFromHome) => {
                path(joined().relative_to_home().map_or_else(joined, |it| self.home.join(&it)))
            }
            None => {
                self.found.push(Found { entry, arguments });
                Value::Unknown
            }
        };
        bounded(value)
    }

    /// The expressions inside it are followed too.
    fn text(&mut self, literal: &Literal) -> Value {
        let plain = |text: &str| {
            // The code's own unknown parts arrive as replacement characters.
            let unit = |c| if c == char::REPLACEMENT_CHARACTER { Unit::Unknown(Unknown::Any) } else { Unit::Char(c) };
            let text: Word = text.chars().map(unit).collect();
            if literal.has_escapes { text.unescaped() } else { text }
        };
        let (mut text, mut rest) = (Word::default(), literal.inside);
        while let Some((before, after)) = literal.opener.and_then(|opener| rest.split_once(opener))
            && let Some((code, after)) = after.split_once('}')
        {
            let inner = self.items(&mut tokens(code, self.language).as_slice(), None);
            let inner = if let [only] = inner.as_slice() { only.value.word() } else { Unknown::Any.into() };
            text = bounded(Value::Text(text + &plain(before) + &inner)).word();
            rest = after;
        }
        bounded(Value::Text(text + &plain(rest)))
    }
}

fn bounded(value: Value) -> Value {
    if value.weight() > LONGEST_VALUE { Value::Unknown } else { value }
}

fn member(value: Value, name: &str) -> Value {
    match value {
        Value::Name(outer) if outer.is_empty() => Value::Name(name.into()),
        Value::Name(outer) if matches!(name, "promises" | "default") => Value::Name(outer),
        Value::Name(outer) if outer.len() < LONGEST_VALUE => Value::Name(outer + "." + name),
        _ => Value::Unknown,
    }
}
