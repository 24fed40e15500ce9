//! Carries out a copy or move that both hosts have cleared. The bytes pass through the controller.

use std::io::ErrorKind;
use std::sync::mpsc::{SyncSender, sync_channel};

use hookgate_protocol::serve::ChunkReader;
use hookgate_protocol::work::guarded;
use hookgate_protocol::{Cancel, Code, Effect, Failure, Io, Outcome};

use super::Gateway;
use super::host_plan::{HostPlan, join_outcomes};
use super::owners::Owner;

const CHUNKS_IN_FLIGHT: usize = 8;

/// What is left to do for a copy or move between hosts.
pub(super) struct Transfer {
    pub(super) source: Owner,
    pub(super) export: Export,
    pub(super) import: HostPlan,
    pub(super) size: u64,
}

/// How far the source's half has got.
pub(super) enum Export {
    /// To be streamed into the import.
    Streamed(HostPlan),
    /// The import holds the content already.
    Done(Box<Outcome>),
}

struct ExportFailure {
    failure: Failure,
    /// The import had stopped reading, so this is only a consequence.
    follows_import: bool,
}

pub(super) fn unexpected_answer() -> Failure {
    Failure::new(Code::Protocol, "a helper did not answer its part of the transfer; check its version")
}

impl Gateway {
    pub(super) fn transfer(&self, transfer: Transfer, cancel: &Cancel) -> Result<Outcome, Failure> {
        let Transfer { source, export, import, size } = transfer;
        let (exported, imported) = match export {
            Export::Done(exported) => (*exported, self.commit_on_host(import, &mut Io::quiet(cancel.clone()))?),
            Export::Streamed(export) => self.stream(export, import, size, cancel)?,
        };
        self.remove_source_if_moved(&source, exported, imported, cancel)
    }

    /// Runs both halves at once, and returns the outcomes of export and import.
    fn stream(
        &self,
        export: HostPlan,
        import: HostPlan,
        size: u64,
        cancel: &Cancel,
    ) -> Result<(Outcome, Outcome), Failure> {
        let (sender, receiver) = sync_channel(CHUNKS_IN_FLIGHT);
        std::thread::scope(|scope| {
            let exporter = std::thread::Builder::new()
                .spawn_scoped(scope, move || self.export_into(sender, export, size, cancel))
                .map_err(|error| Failure::io("cannot start a thread", error))?;
            let input = Box::new(ChunkReader::new(receiver, cancel.clone()));
            let imported =
                guarded(|| self.commit_on_host(import, &mut Io { input: Some(input), ..Io::quiet(cancel.clone()) }));
            let panicked = |_| Err(ExportFailure { failure: unexpected_answer(), follows_import: true });
            match (exporter.join().unwrap_or_else(panicked), imported) {
                (Ok(exported), Ok(imported)) => Ok((exported, imported)),
                // The side that failed first is the cause, and the import knows the effect.
                (Err(export), Err(import)) if !export.follows_import => Err(export.failure.with_effect(import.effect)),
                (_, Err(import)) => Err(import),
                (Err(export), Ok(_)) => Err(export.failure),
            }
        })
    }

    fn export_into(
        &self,
        chunks: SyncSender<Vec<u8>>,
        export: HostPlan,
        size: u64,
        cancel: &Cancel,
    ) -> Result<Outcome, ExportFailure> {
        let (mut done, mut import_left) = (0, false);
        let pass_on = |_, bytes: &[u8]| {
            done += bytes.len() as u64;
            if let Some(progress) = &self.options.progress {
                progress(done, size);
            }
            // An empty chunk would end the stream.
            import_left = !bytes.is_empty() && chunks.send(bytes.to_vec()).is_err();
            if import_left { Err(ErrorKind::BrokenPipe.into()) } else { Ok(()) }
        };
        let exported =
            self.commit_on_host(export, &mut Io { input: None, output: Box::new(pass_on), cancel: cancel.clone() });
        let outcome = exported.map_err(|failure| ExportFailure { failure, follows_import: import_left })?;
        // Without this ending the import throws away what it has. An import that has left reports its own failure.
        let _ = chunks.send(Vec::new());
        Ok(outcome)
    }

    /// The export of a move comes with a plan that removes the source. It is committed once the copy is verified.
    pub(super) fn remove_source_if_moved(
        &self,
        source: &Owner,
        exported: Outcome,
        mut imported: Outcome,
        cancel: &Cancel,
    ) -> Result<Outcome, Failure> {
        let stored = imported.sha256.take();
        let Some(id) = exported.plan else { return Ok(imported) };
        if stored.is_none() || stored != exported.sha256 {
            return Err(only_copied(Failure::new(Code::Changed, "the copy's checksum differs from the source's")));
        }
        let removal = HostPlan { owner: source.clone(), id, asks: false, reveals: false, changes: true, job: None };
        let removed = self.commit_on_host(removal, &mut Io::quiet(cancel.clone())).map_err(only_copied)?;
        join_outcomes(&mut imported, removed);
        Ok(imported)
    }
}

fn only_copied(failure: Failure) -> Failure {
    let state = if failure.effect == Effect::NotApplied { "was kept" } else { "may remain, whole or in part" };
    let message = format!("the copy was made, but the source {state}: {failure}");
    Failure::new(failure.code, message).with_effect(Effect::Unknown)
}
