//! The last things that a program or a host printed, kept to explain a failure.

use std::sync::{Arc, Mutex};

use hookgate_protocol::lock;
use hookgate_protocol::text::one_line;
use tokio::io::AsyncReadExt;
use tokio::process::Child;

const KEPT_BYTES: usize = 600;

/// The end of some output. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct OutputTail(Arc<Mutex<Vec<u8>>>);

impl OutputTail {
    /// Collects the child's stderr in the background.
    pub(crate) fn of_stderr(child: &mut Child) -> Self {
        let tail = Self::default();
        if let Some(mut stderr) = child.stderr.take() {
            let tail = tail.clone();
            tokio::spawn(async move {
                let mut buffer = [0; 1024];
                while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
                    tail.add(buffer.get(..length).unwrap_or_default());
                }
            });
        }
        tail
    }

    pub(crate) fn add(&self, bytes: &[u8]) {
        let mut kept = lock(&self.0);
        kept.extend_from_slice(bytes);
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
    }

    pub(crate) fn clear(&self) {
        lock(&self.0).clear();
    }

    pub(crate) fn text(&self) -> String {
        let kept = lock(&self.0);
        let text = String::from_utf8_lossy(&kept);
        let words: Vec<&str> = text.split_whitespace().collect();
        one_line(&words.join(" "))
    }

    /// The problem, followed by what was printed.
    pub(crate) fn explain(&self, problem: &str) -> String {
        match self.text() {
            text if text.is_empty() => problem.into(),
            text => format!("{problem} (it said: {text})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_problem_is_explained_by_the_end_of_the_output_on_one_line() {
        let tail = OutputTail::default();
        assert_eq!(tail.explain("it ended"), "it ended");
        tail.add(b"forgotten");
        tail.add(&[b' '; KEPT_BYTES]);
        tail.add(b"no\r\nroute\n");
        assert_eq!(tail.explain("it ended"), "it ended (it said: no route)");
    }
}
