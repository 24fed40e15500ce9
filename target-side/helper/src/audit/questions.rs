//! Finding the questions about a call in the log, once the agent's own dialog has answered them.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use hookgate_config::Decision;
use serde::Deserialize;

use super::{Audit, Subject, open_log};

/// Thousands of records, which is more than are written while one call runs.
const SEARCHED: u64 = 8 << 20;

#[derive(Deserialize)]
struct Logged {
    kind: String,
    #[serde(flatten)]
    subject: Subject,
}

impl Audit {
    /// The events of a call whose last record is a question.
    pub(crate) fn open_questions(&self, call: &str) -> io::Result<Vec<Subject>> {
        let (mut file, mut end) = (open_log(File::options().read(true), &self.path)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SEARCHED)))?;
        file.read_to_end(&mut end)?;
        let lines =
            end.rsplit(|byte| *byte == b'\n').filter(|line| memchr::memmem::find(line, call.as_bytes()).is_some());
        let mut newest: Vec<Logged> = Vec::new();
        for logged in lines.filter_map(|line| serde_json::from_slice::<Logged>(line).ok()) {
            // An agent without ids for its calls may have made the same one before, and been refused.
            let what = |it: &Subject| (it.op.clone(), it.command.clone(), it.paths.clone());
            if newest.iter().all(|known| what(&known.subject) != what(&logged.subject)) {
                newest.push(logged);
            }
        }
        newest.retain(|Logged { kind, subject }| {
            kind == "verdict" && subject.decision == Some(Decision::Ask) && subject.call.as_deref() == Some(call)
        });
        Ok(newest.into_iter().rev().map(|logged| logged.subject).collect())
    }
}
