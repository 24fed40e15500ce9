//! Backslash escapes and quoting.

use hookgate_protocol::text::shell_quote;

use super::{Reader, Unit, Word};

/// The value of up to `most` digits that come next.
fn number(rest: &mut Reader, radix: u32, most: usize) -> Option<u32> {
    let length = rest.known().chars().take(most).take_while(|c| c.is_digit(radix)).count();
    u32::from_str_radix(rest.advance(length), radix).ok()
}

/// Reads what follows a backslash.
fn escape(rest: &mut Reader) -> Option<Unit> {
    let byte = |value: u32| Unit::of_byte(value as u8);
    if rest.known().starts_with(|c: char| c.is_digit(8)) {
        return number(rest, 8, 3).map(byte);
    }
    let Unit::Char(letter) = rest.next()? else { return None };
    Some(Unit::Char(match letter {
        'x' => return number(rest, 16, 2).map(byte),
        'u' => char::from_u32(number(rest, 16, 4)?)?,
        'U' => char::from_u32(number(rest, 16, 8)?)?,
        'a' => '\x07',
        'b' => '\x08',
        'e' => '\x1b',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        '\\' | '\'' | '"' | '?' => letter,
        _ => return None,
    }))
}

impl Word {
    /// Resolves backslash escapes as `$'...'` and `printf` do.
    pub(crate) fn unescaped(&self) -> Self {
        let (mut plain, mut rest) = (Self::default(), self.units());
        loop {
            plain += &rest.take_until('\\');
            if !rest.eat('\\') {
                return plain;
            }
            let mut after = rest;
            match escape(&mut after) {
                Some(unit) => (plain, rest) = (plain + unit, after),
                None => plain += "\\",
            }
        }
    }

    /// As one word of a shell command.
    pub(crate) fn quoted(&self) -> Self {
        match self.known() {
            Some(text) => shell_quote(text).into_owned().into(),
            None => Self::from("'") + &self.replace('\'', &r"'\''".into()) + "'",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::word::Unknown;

    #[test]
    fn escapes_give_characters_and_bytes() {
        assert_eq!(Word::from(r"\101\x42\u00e9\n\q\x").unescaped(), "ABé\n\\q\\x");
        assert_eq!(Word::from(r"\377").unescaped(), Word::default() + Unit::Byte(0xff));
    }

    #[test]
    fn an_unknown_part_survives_a_backslash_and_quotes() {
        let word = Word::from("'\\") + Unknown::Any;
        assert_eq!(word.unescaped(), word);
        assert_eq!(word.quoted(), Word::from(r"''\''\") + Unknown::Any + "'");
    }
}
