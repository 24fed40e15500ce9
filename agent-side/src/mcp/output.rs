//! What a command printed: its start and its end, in bounded memory.

use hookgate_protocol::Channel;
use hookgate_protocol::text::{one_line, shorten};

/// Of each end of each stream.
const KEPT: usize = 12 << 10;

/// The start and the end of stdout or stderr.
#[derive(Default)]
pub(super) struct Stream {
    bytes: Vec<u8>,
    total: u64,
}

impl Stream {
    fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > 2 * KEPT {
            self.bytes.drain(KEPT..self.bytes.len() - KEPT);
        }
    }

    /// `job` holds all of the output.
    pub(super) fn text(&self, job: Option<&str>) -> String {
        let remedy = job.map_or_else(
            || "send the output to a file to read all of it".into(),
            |job| format!("page all of it with job action=output id={}", one_line(job)),
        );
        let left_out = self.total - self.bytes.len() as u64;
        match self.bytes.split_at_checked(KEPT).filter(|_| left_out > 0) {
            None => String::from_utf8_lossy(&self.bytes).into(),
            Some((start, end)) => format!(
                "{}\n[truncated: {left_out} bytes were cut here; {remedy}]\n{}",
                String::from_utf8_lossy(start),
                String::from_utf8_lossy(end)
            ),
        }
    }
}

/// Both streams of one command.
#[derive(Default)]
pub(super) struct Output {
    pub(super) stdout: Stream,
    pub(super) stderr: Stream,
    stderr_is_latest: bool,
}

impl Output {
    pub(super) fn push(&mut self, channel: Channel, bytes: &[u8]) {
        self.stderr_is_latest = channel == Channel::Stderr;
        if self.stderr_is_latest { &mut self.stderr } else { &mut self.stdout }.push(bytes);
    }

    pub(super) fn latest_line(&self) -> Option<String> {
        let bytes = if self.stderr_is_latest { &self.stderr.bytes } else { &self.stdout.bytes };
        let line = bytes.rsplit(|byte| b"\r\n".contains(byte)).find(|line| !line.is_empty())?;
        Some(one_line(&shorten(&String::from_utf8_lossy(line), 200)))
    }
}
