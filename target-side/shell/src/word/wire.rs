//! Words inside the protocol's strings.
//!
//! A command for another host may have unknown parts, and bytes that JSON cannot hold. Version 1 of the protocol
//! spells those with reserved characters, which exist only here, at the edge.

use super::{Unit, Unknown, Word};

const UNKNOWN_PARTS: [(char, Unknown); 6] = [
    ('\u{fdd0}', Unknown::Any),
    ('\u{fdd1}', Unknown::Download),
    ('\u{fdd2}', Unknown::SOME_FILE),
    ('\u{fdd3}', Unknown::Setup),
    ('\u{fdd4}', Unknown::Number),
    ('\u{fdd5}', Unknown::Name),
];
/// A byte from 0x80 up is spelt as the character this far above it.
const BYTES_FROM: u32 = 0x10_ff00;

fn decode(c: char) -> Unit {
    let byte = u32::from(c).checked_sub(BYTES_FROM).and_then(|byte| u8::try_from(byte).ok());
    match (byte, UNKNOWN_PARTS.iter().find(|(reserved, _)| *reserved == c)) {
        (Some(byte @ 0x80..), _) => Unit::Byte(byte),
        (_, Some((_, part))) => Unit::Unknown(*part),
        _ => Unit::Char(c),
    }
}

fn encode_byte(byte: u8) -> Option<char> {
    char::from_u32(BYTES_FROM + u32::from(byte))
}

impl Word {
    /// Reads a command or a path from a message.
    pub fn from_wire(text: &str) -> Self {
        if text.is_ascii() { text.into() } else { text.chars().map(decode).collect() }
    }

    /// Spells it for a message. A reserved character that is meant literally goes as its bytes.
    pub fn to_wire(&self) -> String {
        let mut text = String::with_capacity(self.len());
        for unit in self.units() {
            match unit {
                Unit::Char(c) if decode(c) == unit => text.push(c),
                Unit::Char(c) => text.extend(c.encode_utf8(&mut [0; 4]).bytes().filter_map(encode_byte)),
                Unit::Byte(byte) => text.extend(encode_byte(byte)),
                Unit::Unknown(part) => text.extend(UNKNOWN_PARTS.iter().find(|it| it.1 == part.kind()).map(|it| it.0)),
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_parts_and_bytes_cross_the_wire_as_version_1_spells_them() {
        let word = Word::from("rm é") + Unknown::Any + Unit::Byte(0xe9) + Unknown::Name;
        assert_eq!(word.to_wire(), "rm é\u{fdd0}\u{10ffe9}\u{fdd5}");
        assert_eq!(Word::from_wire(&word.to_wire()), word);
    }

    #[test]
    fn a_reserved_character_that_is_meant_literally_stays_known() {
        let arrived = Word::from_wire(&Word::from("\u{fdd2}\u{10ff80}").to_wire());
        assert!(arrived.is_exact());
        assert_eq!(arrived.to_os(), "\u{fdd2}\u{10ff80}");
    }
}
