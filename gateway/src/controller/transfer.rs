//! A copy or move between two hosts. Both clear it first, and the bytes pass through the controller.

use std::io;
use std::sync::mpsc::sync_channel;

use hookgate_config::Decision;
use hookgate_protocol::serve::ChunkReader;
use hookgate_protocol::work::guarded;
use hookgate_protocol::{
    Bytes, CONTENT_LIMIT, Cancel, Code, Effect, Event, Failure, FollowUp, Io, Judge, Judgement, Kind, Outcome, Part,
    SMALL_CONTENT, TargetPath, Then,
};

use super::Gateway;
use super::owners::{Caller, Owner};
use super::plan::{Act, Leg, join};

const CHUNKS_IN_FLIGHT: usize = 8;

pub(super) struct Transfer {
    source: Owner,
    export: Export,
    import: Leg,
    size: u64,
}

enum Export {
    /// To be streamed into the import.
    Streamed(Leg),
    /// The import holds the content already.
    Done(Box<Outcome>),
}

fn out_of_step() -> Failure {
    Failure::new(Code::Protocol, "a helper did not answer its part of the transfer; check its version")
}

fn gather(content: &mut Vec<u8>, limit: u64) -> impl FnMut(&[u8]) -> io::Result<()> + Send {
    move |bytes| {
        content.extend_from_slice(bytes);
        if content.len() as u64 > limit { Err(out_of_step().into()) } else { Ok(()) }
    }
}

impl Gateway {
    pub(super) fn judge_transfer(
        &self,
        [(source, from), (destination, to)]: [(Owner, TargetPath); 2],
        moving: bool,
        caller: &Caller,
        then: Then,
        inspect: bool,
        io: &mut Io,
    ) -> Result<Judgement, Failure> {
        let then = if then == Then::Advise { Then::Stop } else { then };
        let request = |owner: &Owner, part, then, offers_content| Judge {
            stream: true,
            inspect,
            offers_content,
            ..owner.request(Event::Part(part), caller, then)
        };
        let judge = |owner, part, then, offers_content| {
            self.service(owner).judge(request(owner, part, then, offers_content), &mut Io::quiet(io.cancel.clone()))
        };
        let held = if then == Then::Stop { Then::Stop } else { Then::Plan };
        let export = || Part::Export { path: from.clone(), moving };
        let (mut judgement, small) = self.offer(&source, request(&source, export(), then, false), &io.cancel)?;
        let manifest = match judgement.follow_up.take() {
            Some(FollowUp::Manifest(manifest)) => manifest,
            _ if judgement.verdict.decision == Decision::Deny => return Ok(judgement),
            _ => return Err(out_of_step()),
        };
        let size = manifest.iter().fold(0, |sum: u64, entry| sum.saturating_add(entry.size));
        let is_free_file =
            judgement.verdict.decision == Decision::Allow && matches!(&*manifest, [only] if only.kind == Kind::File);
        let import = |content| Part::Import { path: to.clone(), manifest: manifest.clone(), moving, content };
        let (export, mut arrival) = match (judgement.outcome.take(), Leg::of(&source, &mut judgement, false)) {
            (Some(exported), _) => {
                (Some(Export::Done(exported.into())), judge(&destination, import(Some(small)), then, false)?)
            }
            (None, leg) => match judge(&destination, import(None), held, is_free_file && size <= CONTENT_LIMIT)? {
                Judgement { follow_up: Some(FollowUp::WantsContent), .. } => {
                    // A check holds no plan, and needs one to see the content.
                    let planned = || Leg::of(&source, &mut judge(&source, export(), Then::Plan, false).ok()?, false);
                    let (exported, content) = self.fetch(leg.or_else(planned).ok_or_else(out_of_step)?, &io.cancel)?;
                    (Some(Export::Done(exported.into())), judge(&destination, import(Some(content)), held, false)?)
                }
                arrival => (leg.map(Export::Streamed), arrival),
            },
        };
        let (import, imported) = (Leg::of(&destination, &mut arrival, true), arrival.outcome.take());
        // Whichever end decides, the source is named first.
        let resources = [&judgement.verdict.resources[..], &arrival.verdict.resources].concat();
        join(&mut judgement, arrival);
        judgement.verdict.resources = resources;
        let act = match (export, import, imported) {
            (Some(Export::Done(exported)), _, Some(imported)) => {
                let outcome = self.finish(&source, *exported, imported, &io.cancel)?;
                return Ok(Judgement { outcome: Some(outcome), ..judgement });
            }
            (Some(export), Some(import), _) => Act::Transfer(Box::new(Transfer { source, export, import, size })),
            _ if then == Then::Stop || judgement.verdict.decision == Decision::Deny => Act::Nothing,
            _ => return Err(out_of_step()),
        };
        self.conclude(judgement, act, Vec::new(), then, io)
    }

    /// The source's verdict. A small file that may leave comes with it.
    fn offer(
        &self,
        source: &Owner,
        request: Judge<TargetPath>,
        cancel: &Cancel,
    ) -> Result<(Judgement, Bytes), Failure> {
        let mut small = Vec::new();
        let mut keep = gather(&mut small, SMALL_CONTENT);
        let output = Box::new(move |_, bytes: &[u8]| keep(bytes));
        let judgement = self.service(source).judge(request, &mut Io { input: None, output, cancel: cancel.clone() })?;
        Ok((judgement, small.into()))
    }

    fn fetch(&self, export: Leg, cancel: &Cancel) -> Result<(Outcome, Bytes), Failure> {
        let mut content = Vec::new();
        let exported = self.export(export, cancel, &mut gather(&mut content, CONTENT_LIMIT))?;
        Ok((exported, content.into()))
    }

    fn export(
        &self,
        leg: Leg,
        cancel: &Cancel,
        sink: &mut (dyn FnMut(&[u8]) -> io::Result<()> + Send),
    ) -> Result<Outcome, Failure> {
        self.commit_leg(leg, &mut Io { input: None, output: Box::new(|_, bytes| sink(bytes)), cancel: cancel.clone() })
    }

    pub(super) fn transfer(&self, transfer: Transfer, cancel: &Cancel) -> Result<Outcome, Failure> {
        let Transfer { source, export, import, size } = transfer;
        let (exported, imported) = match export {
            Export::Done(exported) => (*exported, self.commit_leg(import, &mut Io::quiet(cancel.clone()))?),
            Export::Streamed(leg) => self.stream(leg, import, size, cancel)?,
        };
        self.finish(&source, exported, imported, cancel)
    }

    fn stream(&self, export: Leg, import: Leg, size: u64, cancel: &Cancel) -> Result<(Outcome, Outcome), Failure> {
        let (sender, receiver) = sync_channel(CHUNKS_IN_FLIGHT);
        let send_all = move || {
            let (mut done, mut refused) = (0, false);
            let exported = self.export(export, cancel, &mut |bytes| {
                done += bytes.len() as u64;
                self.options.progress.iter().for_each(|progress| progress(done, size));
                refused = !bytes.is_empty() && sender.send(bytes.to_vec()).is_err();
                if refused { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
            });
            // Without this ending the import throws away what it has.
            let _ = exported.is_ok() && sender.send(Vec::new()).is_ok();
            (exported, refused)
        };
        std::thread::scope(|scope| {
            let exporter = std::thread::Builder::new().spawn_scoped(scope, send_all);
            let exporter = exporter.map_err(|error| Failure::io("cannot start a thread", error))?;
            let input = Box::new(ChunkReader::new(receiver, cancel.clone()));
            let imported =
                guarded(|| self.commit_leg(import, &mut Io { input: Some(input), ..Io::quiet(cancel.clone()) }));
            match (exporter.join().unwrap_or((Err(out_of_step()), true)), imported) {
                ((Ok(exported), _), Ok(imported)) => Ok((exported, imported)),
                // The side that failed first is the cause, and the import knows the effect.
                ((Err(cause), false), Err(result)) => Err(cause.with_effect(result.effect)),
                (_, Err(failure)) | ((Err(failure), _), _) => Err(failure),
            }
        })
    }

    /// Removes the source of a move, now that its copy is verified.
    fn finish(
        &self,
        source: &Owner,
        exported: Outcome,
        mut imported: Outcome,
        cancel: &Cancel,
    ) -> Result<Outcome, Failure> {
        let stored = imported.sha256.take();
        let Some(plan) = exported.plan else { return Ok(imported) };
        let retired = if stored.is_some() && stored == exported.sha256 {
            let leg = Leg { owner: source.clone(), plan, asks: false, changes: true };
            self.commit_leg(leg, &mut Io::quiet(cancel.clone()))
        } else {
            Err(Failure::new(Code::Changed, "the copy's checksum differs from the source's"))
        };
        let with_feedback =
            |retired: Outcome| Outcome { feedback: [imported.feedback, retired.feedback].concat(), ..imported };
        retired.map(with_feedback).map_err(|failure| {
            let state = if failure.effect == Effect::NotApplied { "was kept" } else { "may remain, whole or in part" };
            let message = format!("the copy was made, but the source {state}: {failure}");
            Failure::new(failure.code, message).with_effect(Effect::Unknown)
        })
    }
}
