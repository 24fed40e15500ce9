//! What `echo` and `printf` make of their arguments.

use std::slice::Iter;

use crate::word::{Reader, Unit, Unknown, Word};

const MOST_PRINTED: usize = 4 << 20;

/// Each word on a line of its own.
pub(super) fn lines(words: impl IntoIterator<Item = Word>) -> Word {
    words.into_iter().fold(Word::default(), |text, word| text + &word + "\n")
}

pub(super) fn echo(words: &[Word]) -> Word {
    fn letters(word: &Word) -> Option<&str> {
        word.known()?.strip_prefix('-').filter(|rest| !rest.is_empty() && rest.chars().all(|c| "neE".contains(c)))
    }
    let flags: Vec<&str> = words.iter().map_while(letters).collect();
    let has = |letter| flags.iter().any(|flag| flag.contains(letter));
    let text = Word::joined(words.iter().skip(flags.len()), " ");
    (if has('e') { text.unescaped() } else { text }) + if has('n') { "" } else { "\n" }
}

/// `None` without a format, or where the text would be too long.
pub(crate) fn printf(words: &[Word]) -> Option<Word> {
    let (format, values) = words.split_first()?;
    let (format, mut values) = (format.unescaped(), values.iter());
    let (mut text, mut printed) = (Word::default(), 0);
    // The format is used again for as long as it takes values.
    loop {
        let before = values.len();
        let round = format_once(format.units(), &mut values);
        printed += round.cost();
        text += &round;
        if values.len() == 0 || values.len() == before {
            return Some(text);
        }
        (printed + format.cost() * values.len() < MOST_PRINTED).then_some(())?;
    }
}

fn format_once(mut format: Reader, values: &mut Iter<Word>) -> Word {
    let mut text = format.take_until('%');
    while format.eat('%') {
        let mut value = || values.next().cloned().unwrap_or_default();
        match format.next() {
            Some(Unit::Char('%')) => text += "%",
            Some(Unit::Char('s' | 'd' | 'i')) => text += &value(),
            Some(Unit::Char('b')) => text += &value().unescaped(),
            Some(Unit::Char('q')) => text += &value().quoted(),
            _ => {
                value();
                let conversion = format.find(|unit| unit.is(|c| c.is_ascii_alphabetic()));
                text += if conversion == Some(Unit::Char('d')) { Unknown::Number } else { Unknown::Any };
            }
        }
        text += &format.take_until('%');
    }
    text
}
