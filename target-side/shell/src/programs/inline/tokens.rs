//! The tokens of Python and JavaScript, as far as finding calls needs them.

use hookgate_config::commands::Language;
use logos::Logos;

/// How far the end of a regular expression is looked for.
const LONGEST_EXPRESSION: usize = 512;

/// Comments and blanks are left out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    Text(Literal<'a>),
    /// One character of punctuation, or a line's end.
    Sign(char),
    /// A number, a regular expression, or an operator of several characters.
    Other,
}

/// A string, without its quotes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Literal<'a> {
    pub(super) inside: &'a str,
    pub(super) has_escapes: bool,
    /// What opens an expression inside it, if it may hold any.
    pub(super) opener: Option<&'static str>,
}

#[derive(Logos)]
#[logos(skip r"[ \t\r\f]+|\\\n")]
#[logos(skip(r"#[^\n]*", allow_greedy = true))]
enum Python {
    #[regex(r"[A-Za-z_][A-Za-z0-9_]*")]
    Name,
    #[regex(r#"[rRbBfFuU]{0,2}"([^"\\\n]|\\(.|\n))*""#)]
    #[regex(r#"[rRbBfFuU]{0,2}'([^'\\\n]|\\(.|\n))*'"#)]
    Text,
    #[regex(r#"[rRbBfFuU]{0,2}"""("{0,2}([^"\\]|\\(.|\n)))*""""#)]
    #[regex(r#"[rRbBfFuU]{0,2}'''('{0,2}([^'\\]|\\(.|\n)))*'''"#)]
    LongText,
    #[regex(r"[0-9][A-Za-z0-9_.]*|[=!<>]=|//")]
    Other,
}

#[derive(Logos)]
#[logos(skip r"[ \t\r\f]+|/\*([^*]|\*+[^*/])*\*+/")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
enum JavaScript {
    #[regex(r"[A-Za-z_$][A-Za-z0-9_$]*")]
    Name,
    #[regex(r#""([^"\\\n]|\\(.|\n))*""#)]
    #[regex(r#"'([^'\\\n]|\\(.|\n))*'"#)]
    Text,
    #[regex(r"`([^`\\]|\\(.|\n))*`")]
    Template,
    #[regex(r"[0-9][A-Za-z0-9_.]*|[=!<>]==?|=>")]
    Other,
}

/// What follows the slash that opens a regular expression.
#[derive(Logos)]
enum RegularExpression {
    #[regex(r"([^/\\\[\n]|\\.|\[([^\]\\\n]|\\.)*\])+/")]
    Rest,
}

fn unquoted(text: &str, quotes: usize) -> &str {
    text.get(quotes..text.len().saturating_sub(quotes)).unwrap_or_default()
}

fn sign(text: &str) -> Token<'_> {
    text.parse().map_or(Token::Other, Token::Sign)
}

fn python(code: &str) -> Vec<Token<'_>> {
    let literal = |text, quotes| {
        let quoted = str::trim_start_matches(text, char::is_alphabetic);
        let prefix = text.strip_suffix(quoted).unwrap_or_default();
        let (has_escapes, opener) = (!prefix.contains(['r', 'R']), prefix.contains(['f', 'F']).then_some("{"));
        Token::Text(Literal { inside: unquoted(quoted, quotes), has_escapes, opener })
    };
    let tokens = Python::lexer(code).spanned().map(|(token, span)| (token, code.get(span).unwrap_or_default()));
    let tokens = tokens.map(|(token, text)| match token {
        Ok(Python::Name) => Token::Name(text),
        Ok(Python::Text) => literal(text, 1),
        Ok(Python::LongText) => literal(text, 3),
        Ok(Python::Other) => Token::Other,
        Err(()) => sign(text),
    });
    tokens.collect()
}

fn javascript(code: &str) -> Vec<Token<'_>> {
    let (mut lexer, mut tokens) = (JavaScript::lexer(code), Vec::new());
    while let Some(token) = lexer.next() {
        let text = lexer.slice();
        let literal = |opener| Token::Text(Literal { inside: unquoted(text, 1), has_escapes: true, opener });
        let follows_value = matches!(tokens.last(), Some(Token::Name(_) | Token::Text(_) | Token::Sign(')' | ']')))
            && tokens.last() != Some(&Token::Name("return"));
        tokens.push(match token {
            Ok(JavaScript::Name) => Token::Name(text),
            Ok(JavaScript::Text) => literal(None),
            Ok(JavaScript::Template) => literal(Some("${")),
            Ok(JavaScript::Other) => Token::Other,
            Err(()) if text == "/" && !follows_value => {
                let ahead = lexer.remainder();
                let ahead = ahead.get(..ahead.floor_char_boundary(LONGEST_EXPRESSION)).unwrap_or_default();
                let mut rest = RegularExpression::lexer(ahead);
                if let Some(Ok(RegularExpression::Rest)) = rest.next() {
                    lexer.bump(rest.span().end);
                }
                Token::Other
            }
            Err(()) => sign(text),
        });
    }
    tokens
}

pub(super) fn tokens(code: &str, language: Language) -> Vec<Token<'_>> {
    match language {
        Language::Python => python(code),
        Language::Javascript => javascript(code),
    }
}
