//! Showing an event under its joined verdict, which is logged after the verdict on this host's own part.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};

use hookgate_protocol::{CHUNK, Cancel};
use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::{Map, Value};

/// Inside a string its quotes would be escaped, so it marks nothing else.
const MARK: &[u8] = br#""replaces":["#;

#[derive(Deserialize)]
struct Amendment {
    id: String,
    replaces: Vec<String>,
    decision: Value,
    rule: Value,
    source: Value,
}

#[derive(Deserialize)]
struct Keys<'a> {
    id: &'a str,
    kind: &'a str,
}

/// The joined verdicts that the reader has yet to reach, by the id of their event.
pub(super) struct Amendments(HashMap<String, Amendment>);

impl Amendments {
    /// Reads the files through, and rewinds them. `record_in` finds the whole record on a line.
    pub(super) fn find(files: &[File], record_in: fn(&[u8]) -> &[u8], cancel: &Cancel) -> io::Result<Self> {
        let (mut found, mut line, mark) = (HashMap::new(), Vec::new(), Finder::new(MARK));
        for mut reader in files.iter().map(|file| BufReader::with_capacity(CHUNK, file)) {
            while reader.read_until(b'\n', &mut line)? > 0 {
                cancel.check()?;
                // A damaged line is counted when it is reached.
                if mark.find(&line).is_some()
                    && let Ok(amendment) = serde_json::from_slice::<Amendment>(record_in(&line))
                {
                    found.insert(amendment.id.clone(), amendment);
                }
                line.clear();
            }
            reader.rewind()?;
        }
        Ok(Self(found))
    }

    /// Takes each record in turn, and gives it as it is to be shown, if at all.
    pub(super) fn apply<'a>(&mut self, record: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let keys = if self.0.is_empty() { None } else { serde_json::from_slice::<Keys>(record).ok() };
        let Some((keys, amendment)) = keys.and_then(|keys| self.0.get(keys.id).map(|amendment| (keys, amendment)))
        else {
            return Some(record.into());
        };
        if memchr::memmem::find(record, MARK).is_some() {
            self.0.remove(keys.id);
            return Some(record.into());
        }
        let is_replaced = amendment.replaces.iter().any(|kind| kind == keys.kind);
        (!is_replaced).then(|| amendment.restate(record).map_or(record.into(), Cow::Owned))
    }
}

impl Amendment {
    fn restate(&self, record: &[u8]) -> serde_json::Result<Vec<u8>> {
        let mut fields: Map<String, Value> = serde_json::from_slice(record)?;
        for (name, value) in [("decision", &self.decision), ("rule", &self.rule), ("source", &self.source)] {
            fields.insert(name.into(), value.clone());
        }
        serde_json::to_vec(&fields)
    }
}
