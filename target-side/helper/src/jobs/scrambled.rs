//! The form in which a job's files are stored. They hold secrets, which a search of the home must not turn up as text.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Its own inverse. Positions stay as they are.
pub(super) fn scramble(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

pub(super) fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec(value)?;
    scramble(&mut bytes);
    Ok(bytes)
}

/// Of values that follow one another.
pub(super) fn decode<T: DeserializeOwned>(mut bytes: Vec<u8>) -> io::Result<Vec<T>> {
    scramble(&mut bytes);
    Ok(serde_json::Deserializer::from_slice(&bytes).into_iter().collect::<Result<_, _>>()?)
}
