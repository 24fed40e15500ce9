//! A file that is a picture, as a result that a model can see.

use base64::prelude::{BASE64_STANDARD, Engine};
use hookgate_protocol::Outcome;
use rmcp::model::ContentBlock;

/// In base64 this stays within the 5 MB that models take.
pub(super) const LARGEST: u64 = 3_700_000;
const EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

/// Such a file is read whole, and not by the page.
pub(super) fn is_named_as_one(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension.to_lowercase().as_str()))
}

/// A model's provider refuses a whole conversation for one picture of the wrong type, so the content decides.
fn media_type(content: &[u8]) -> Option<&'static str> {
    match content {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xFF, 0xD8, 0xFF, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// `None` unless what was read starts as a picture does.
pub(super) fn block(read: &Outcome) -> Option<ContentBlock> {
    let (content, size) = (&read.content.as_ref()?.0, read.size?);
    let media_type = media_type(content).filter(|_| str::from_utf8(content).is_err())?;
    Some(match content.len() as u64 == size && read.truncated != Some(true) {
        true => ContentBlock::image(BASE64_STANDARD.encode(content), media_type),
        false => ContentBlock::text(format!(
            "[an image of {size} bytes that cannot be shown as it is; read a copy of up to {LARGEST} bytes, named for its format]"
        )),
    })
}
