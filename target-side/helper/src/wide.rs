//! Text in UTF-16 or UTF-32, which is edited and shown as text and stored as it was.

/// One of those encodings.
#[derive(Clone, Copy)]
pub(crate) struct Wide {
    /// Bytes in one code unit.
    width: usize,
    big_endian: bool,
}

impl Wide {
    /// The file's encoding and its text, with any byte-order mark.
    pub(crate) fn read(file: &[u8]) -> Option<(Self, String)> {
        // With no mark, only Latin text gives itself away: every other byte is NUL.
        let sample = || file.chunks(2).take(512);
        let is_mostly = |fits: fn(&&[u8]) -> bool| 4 * sample().filter(fits).count() > 3 * sample().count().max(2);
        let (width, big_endian) = match file {
            [0xFF, 0xFE, 0, 0, ..] => (4, false),
            [0, 0, 0xFE, 0xFF, ..] => (4, true),
            [0xFF, 0xFE, ..] => (2, false),
            [0xFE, 0xFF, ..] => (2, true),
            _ if is_mostly(|pair| matches!(pair, [1..=255, 0])) => (2, false),
            _ if is_mostly(|pair| matches!(pair, [0, 1..=255])) => (2, true),
            _ => return None,
        };
        let join = |value: u32, byte: &u8| value << 8 | u32::from(*byte);
        let unit = |bytes: &[u8]| if big_endian { bytes.iter().fold(0, join) } else { bytes.iter().rfold(0, join) };
        let units = file.len().is_multiple_of(width).then(|| file.chunks(width).map(unit))?;
        let text = match width {
            2 => char::decode_utf16(units.map(|unit| unit as u16)).map(Result::ok).collect::<Option<_>>(),
            _ => units.map(char::from_u32).collect(),
        };
        Some((Self { width, big_endian }, text?))
    }

    pub(crate) fn write(self, text: &str) -> Vec<u8> {
        match (self.width, self.big_endian) {
            (2, false) => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            (2, true) => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            (_, false) => text.chars().map(u32::from).flat_map(u32::to_le_bytes).collect(),
            (_, true) => text.chars().map(u32::from).flat_map(u32::to_be_bytes).collect(),
        }
    }
}

/// A file's content for a diff, or `None` if it is no text. Bytes of a legacy encoding are spelt out.
pub(crate) fn as_text(bytes: &[u8]) -> Option<String> {
    let spell = |chunk: std::str::Utf8Chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    let narrow = || (!bytes.contains(&0)).then(|| bytes.utf8_chunks().map(spell).collect());
    Wide::read(bytes).map(|(_, text)| text).or_else(narrow)
}
