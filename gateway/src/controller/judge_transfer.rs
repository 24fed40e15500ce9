//! The verdict on a copy or move between two hosts. The source judges the export, then the destination the import.

use hookgate_config::Decision;
use hookgate_protocol::{
    Bytes, CONTENT_LIMIT, Cancel, Code, Event, Failure, FollowUp, HostOrController, Io, Judge, Judgement, Kind,
    ManifestEntry, Outcome, Part, SMALL_CONTENT, TargetPath, Then,
};

use super::Gateway;
use super::host_plan::{HostPlan, join};
use super::owners::{CallContext, Owner};
use super::plan::{Action, Shares};
use super::records::Record;
use super::trail::Trail;
use super::transfer::{Export, Transfer, unexpected_answer};

/// A path, with the host that owns it.
pub(super) struct OwnedPath {
    pub(super) owner: Owner,
    pub(super) path: TargetPath,
}

/// A copy or move whose two paths lie on different hosts.
pub(super) struct TransferRequest<'a> {
    pub(super) source: OwnedPath,
    pub(super) destination: OwnedPath,
    pub(super) moving: bool,
    pub(super) context: &'a CallContext,
    pub(super) inspect: bool,
}

impl TransferRequest<'_> {
    fn export(&self, then: Then) -> Judge<TargetPath> {
        self.part(&self.source.owner, Part::Export { path: self.source.path.clone(), moving: self.moving }, then)
    }

    fn import(&self, manifest: &[ManifestEntry], content: Option<Bytes>, then: Then) -> Judge<TargetPath> {
        let path = self.destination.path.clone();
        let import = Part::Import { path, manifest: manifest.to_vec(), moving: self.moving, content };
        self.part(&self.destination.owner, import, then)
    }

    fn part(&self, owner: &Owner, part: Part, then: Then) -> Judge<TargetPath> {
        let mut request = owner.request_part(Event::Part(part), self.context, then);
        request.keep.others = self.changed_hosts().into_iter().filter(|host| *host != owner.host()).collect();
        Judge { stream: true, inspect: self.inspect, ..request }
    }

    fn changed_hosts(&self) -> Vec<HostOrController> {
        let source = self.moving.then(|| self.source.owner.host());
        source.into_iter().chain([self.destination.owner.host()]).collect()
    }
}

/// What the source has said about content that it still holds.
struct Offer<'a> {
    manifest: &'a [ManifestEntry],
    export_plan: Option<HostPlan>,
    may_leave: bool,
}

fn total_size(manifest: &[ManifestEntry]) -> u64 {
    manifest.iter().fold(0, |sum, entry| sum.saturating_add(entry.size))
}

/// Streams into `content`, and fails beyond `limit` bytes.
fn collect_into<'a>(content: &'a mut Vec<u8>, limit: u64, cancel: &Cancel) -> Io<'a> {
    let collect = move |_, bytes: &[u8]| {
        content.extend_from_slice(bytes);
        if content.len() as u64 > limit { Err(unexpected_answer().into()) } else { Ok(()) }
    };
    Io { input: None, output: Box::new(collect), cancel: cancel.clone() }
}

impl Gateway {
    pub(super) fn judge_transfer(
        &self,
        request: TransferRequest,
        then: Then,
        io: &mut Io,
    ) -> Result<Judgement, Failure> {
        let then = if then == Then::Advise { Then::Stop } else { then };
        let (source, destination, cancel) = (&request.source.owner, &request.destination.owner, &io.cancel);

        let trail = Trail::new(request.context, if request.moving { "move" } else { "copy" }, request.changed_hosts());

        // A small file that may leave comes with the source's verdict, which saves a round trip.
        let mut small = Vec::new();
        let mut judgement =
            self.service(source).judge(request.export(then), &mut collect_into(&mut small, SMALL_CONTENT, cancel))?;
        let manifest = match judgement.follow_up.take() {
            Some(FollowUp::Manifest(manifest)) => manifest,
            _ if judgement.verdict.decision == Decision::Deny => return Ok(judgement),
            _ => return Err(unexpected_answer()),
        };
        let export_plan = HostPlan::take_from(&mut judgement, source, false);
        let mut records = Vec::from_iter(Record::take_from(&mut judgement, source));
        let (export, mut at_destination) = match judgement.outcome.take() {
            Some(exported) => {
                let import = request.import(&manifest, Some(small.into()), then);
                (Some(Export::Done(exported.into())), self.judge_quietly(destination, import, cancel)?)
            }
            None => {
                let may_leave = judgement.verdict.decision == Decision::Allow;
                let offer = Offer { manifest: &manifest, export_plan, may_leave };
                self.judge_import(&request, offer, then, &mut records, cancel)?
            }
        };
        let import_plan = HostPlan::take_from(&mut at_destination, destination, true);
        records.extend(Record::take_from(&mut at_destination, destination));
        let imported = at_destination.outcome.take();

        // Whichever end decides, the source is named first.
        let resources = [&judgement.verdict.resources[..], &at_destination.verdict.resources].concat();
        join(&mut judgement, at_destination);
        judgement.verdict.resources = resources;

        let action = match (export, import_plan, imported) {
            (Some(Export::Done(exported)), _, Some(imported)) => {
                let outcome =
                    self.leave_trail(trail, self.remove_source_if_moved(source, *exported, imported, cancel))?;
                return Ok(Judgement { outcome: Some(outcome), ..judgement });
            }
            (Some(export), Some(import), _) => {
                let transfer = Transfer { source: source.clone(), export, import, size: total_size(&manifest) };
                Action::Transfer(transfer.into())
            }
            _ if then == Then::Stop || judgement.verdict.decision == Decision::Deny => Action::Nothing,
            _ => return Err(unexpected_answer()),
        };
        self.conclude(judgement, action, Shares { records, trail, ..Shares::default() }, then, io)
    }

    /// The destination's verdict on content that is still at the source. It is fetched if a hook or a dialog wants it.
    fn judge_import(
        &self,
        request: &TransferRequest,
        Offer { manifest, export_plan, may_leave }: Offer,
        then: Then,
        records: &mut Vec<Record>,
        cancel: &Cancel,
    ) -> Result<(Option<Export>, Judgement), Failure> {
        let destination = &request.destination.owner;
        // The destination must not act before both verdicts are joined.
        let then = if then == Then::Stop { Then::Stop } else { Then::Plan };
        let fits_inline = matches!(manifest, [only] if only.kind == Kind::File && only.size <= CONTENT_LIMIT);
        let offers_content = may_leave && fits_inline;
        let import = Judge { offers_content, ..request.import(manifest, None, then) };
        let judgement = self.judge_quietly(destination, import, cancel)?;
        if !matches!(judgement.follow_up, Some(FollowUp::WantsContent)) {
            return Ok((export_plan.map(Export::Streamed), judgement));
        }
        // Otherwise a destination could have the source's question approved just by asking for the content.
        if !offers_content {
            return Err(unexpected_answer());
        }
        let export_plan = export_plan.map_or_else(|| self.plan_export(request, records, cancel), Ok)?;
        let (exported, content) = self.fetch(export_plan, cancel)?;
        let judgement = self.judge_quietly(destination, request.import(manifest, Some(content), then), cancel)?;
        Ok((Some(Export::Done(exported.into())), judgement))
    }

    /// A check holds no plan, and needs one to see the content.
    fn plan_export(
        &self,
        request: &TransferRequest,
        records: &mut Vec<Record>,
        cancel: &Cancel,
    ) -> Result<HostPlan, Failure> {
        let source = &request.source.owner;
        let mut judgement = self.judge_quietly(source, request.export(Then::Plan), cancel)?;
        records.extend(Record::take_from(&mut judgement, source));
        // Committing a question would pass for a person's approval.
        if judgement.verdict.decision != Decision::Allow {
            return Err(Failure::new(
                Code::Changed,
                "the source's verdict changed during the check; make the request again",
            ));
        }
        HostPlan::take_from(&mut judgement, source, false).ok_or_else(unexpected_answer)
    }

    fn fetch(&self, export: HostPlan, cancel: &Cancel) -> Result<(Outcome, Bytes), Failure> {
        let mut content = Vec::new();
        let exported = self.commit_on_host(export, &mut collect_into(&mut content, CONTENT_LIMIT, cancel))?;
        Ok((exported, content.into()))
    }
}
