//! The last things that a program or a host printed, kept to explain a failure.

use std::sync::{Arc, Mutex};

use hookgate_protocol::lock;
use hookgate_protocol::text::one_line;
use tokio::io::AsyncReadExt;
use tokio::process::Child;

const KEPT: usize = 600;

#[derive(Clone, Default)]
pub(crate) struct Complaints(Arc<Mutex<Vec<u8>>>);

impl Complaints {
    /// Collects the child's stderr from now on.
    pub(super) fn of(child: &mut Child) -> Self {
        let complaints = Self::default();
        if let Some(mut stderr) = child.stderr.take() {
            let complaints = complaints.clone();
            tokio::spawn(async move {
                let mut buffer = [0; 1024];
                while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
                    complaints.add(buffer.get(..length).unwrap_or_default());
                }
            });
        }
        complaints
    }

    pub(crate) fn add(&self, bytes: &[u8]) {
        let mut kept = lock(&self.0);
        kept.extend_from_slice(bytes);
        let excess = kept.len().saturating_sub(KEPT);
        kept.drain(..excess);
    }

    pub(crate) fn clear(&self) {
        lock(&self.0).clear();
    }

    pub(super) fn text(&self) -> String {
        one_line(&String::from_utf8_lossy(&lock(&self.0)).split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// The problem, followed by what was printed.
    pub(crate) fn after(&self, problem: &str) -> String {
        match self.text() {
            text if text.is_empty() => problem.into(),
            text => format!("{problem} (it said: {text})"),
        }
    }
}
