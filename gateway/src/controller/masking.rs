//! Output that more than one host must mask. The output travels to each host's values, and never the other way.

use std::collections::BTreeMap;
use std::sync::Mutex;

use hookgate_protocol::text::one_line;
use hookgate_protocol::{
    Bytes, CHUNK, Cancel, Channel, Code, Effect, Event, Exec, Failure, Feature, Io, Masked, Outcome, Query, RemotePart,
    TargetPath, Topic, lock,
};

use super::Gateway;
use super::owners::{CallContext, Owner};
use crate::place::HostName;

/// A longer line is masked in pieces.
const LONGEST_LINE: usize = 1 << 20;

/// Who has yet to mask some output, after the host that made it.
#[derive(Clone)]
pub(super) struct FurtherMasking {
    context: CallContext,
    /// The host that made it cannot mask, for this reason, so this machine does what it can.
    in_place_of: Option<Failure>,
    /// The commands that `ssh` carries to each host.
    by_host: BTreeMap<String, Vec<Exec>>,
}

impl FurtherMasking {
    pub(super) fn new(context: &CallContext) -> Self {
        Self { context: context.clone(), in_place_of: None, by_host: BTreeMap::new() }
    }

    /// A name that may lead elsewhere is left out: that host must not be sent another's output.
    pub(super) fn add(&mut self, parts: &[RemotePart]) {
        for part in parts.iter().filter(|part| self.context.masks() && !part.redirected) {
            if let Event::Exec(exec) = &part.event {
                self.by_host.entry(part.host.clone()).or_default().push(exec.clone());
            }
        }
    }

    fn is_needless(&self) -> bool {
        self.in_place_of.is_none() && self.by_host.is_empty()
    }
}

/// Output on its way through [`FurtherMasking`].
struct Passage<'a> {
    gateway: &'a Gateway,
    further: &'a FurtherMasking,
    cancel: Cancel,
    /// The unfinished last lines of stdout and of stderr.
    held: [Vec<u8>; 2],
    warnings: Vec<String>,
    is_withheld: bool,
}

impl Passage<'_> {
    /// Once a host could not be asked, nothing more gets through.
    fn mask(&mut self, texts: Vec<Bytes>) -> Vec<Bytes> {
        let nothing = vec![Bytes(Vec::new()); texts.len()];
        if self.is_withheld {
            return nothing;
        }
        let masked = self.gateway.mask_further(self.further, Masked { texts, ..Masked::default() }, &self.cancel);
        self.is_withheld = masked.is_err();
        let Masked { texts, mut warnings, .. } = masked.unwrap_or_else(|failure| Masked {
            texts: nothing,
            warnings: vec![format!("output is withheld: {failure}")],
            reaches: Vec::new(),
        });
        warnings.retain(|warning| !self.warnings.contains(warning));
        self.warnings.append(&mut warnings);
        texts
    }

    /// Gives the whole lines that have come, and at the end all that is left.
    fn push(&mut self, channel: Channel, bytes: &[u8], is_end: bool) -> Vec<u8> {
        let [stdout, stderr] = &mut self.held;
        let held = if channel == Channel::Stderr { stderr } else { stdout };
        held.extend_from_slice(bytes);
        let whole = held.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let length = if is_end || held.len() - whole > LONGEST_LINE { held.len() } else { whole };
        let lines = Bytes(held.drain(..length).collect());
        self.mask(vec![lines]).pop().map(|text| text.0).unwrap_or_default()
    }

    fn mask_outcome(&mut self, outcome: &mut Outcome) {
        let Outcome { content, stdout, stderr, matches, warnings, .. } = outcome;
        let whole: Vec<&mut Bytes> = [content, stdout, stderr].into_iter().flatten().collect();
        let lines = matches.iter().flatten().map(|found| found.text.as_str().into());
        let mut masked = self.mask(whole.iter().map(|text| Bytes::clone(text)).chain(lines).collect()).into_iter();
        whole.into_iter().zip(&mut masked).for_each(|(text, masked)| *text = masked);
        for (found, masked) in matches.iter_mut().flatten().zip(masked) {
            found.text = String::from_utf8_lossy(&masked.0).into_owned();
        }
        warnings.append(&mut self.warnings);
    }
}

impl Gateway {
    /// For an event on `owner` whose result may hold a secret.
    pub(super) fn masking_after(
        &self,
        owner: &Owner,
        event: &Event<TargetPath>,
        context: &CallContext,
        cancel: &Cancel,
    ) -> Result<FurtherMasking, Failure> {
        let shows_content = matches!(event, Event::Read { .. } | Event::Grep { .. } | Event::Exec(_));
        let remote = owner.remote.as_ref().filter(|_| context.masks() && shows_content);
        let in_place_of = remote.map(|remote| remote.lack_of(Feature::Masking, cancel)).transpose()?.flatten();
        Ok(FurtherMasking { in_place_of, ..FurtherMasking::new(context) })
    }

    fn mask_on(&self, owner: &Owner, query: Query<TargetPath>, cancel: &Cancel) -> Result<Masked, Failure> {
        let count = if let Topic::Mask { texts, .. } = &query.topic { texts.len() } else { 0 };
        let answer =
            self.service(owner).query(query, &mut Io::quiet(cancel.clone())).map_err(|failure| {
                match &owner.remote {
                    Some(remote) if matches!(failure.code, Code::Invalid | Code::Protocol) => {
                        remote.lack_of(Feature::Masking, cancel).ok().flatten().unwrap_or(failure)
                    }
                    _ => failure,
                }
            })?;
        let masked = serde_json::from_value(answer).ok().filter(|masked: &Masked| masked.texts.len() == count);
        masked.ok_or_else(|| Failure::new(Code::Protocol, "a helper's masked text is garbled"))
    }

    /// A host that hookgate can never ask gets a warning. One that is only out of reach is a failure.
    fn mask_further(&self, further: &FurtherMasking, mut masked: Masked, cancel: &Cancel) -> Result<Masked, Failure> {
        if masked.texts.iter().all(|text| text.0.is_empty()) {
            return Ok(masked);
        }
        let ask = |owner: &Owner, texts: &[Bytes], commands: &[Exec]| {
            let mut query = owner.query(
                Topic::Mask { texts: texts.into(), commands: commands.into(), paths: Vec::new() },
                &further.context,
            );
            if owner.remote.is_some() {
                // sshd starts a command in the home.
                query.context.cwd = Some(TargetPath::in_home(""));
            }
            query.context.tool = None;
            self.mask_on(owner, query, cancel).map(|answer| answer.texts)
        };
        let unasked =
            |cause: &Failure| format!("that host's own secrets were not looked for: {}", one_line(&cause.message));
        if let Some(lack) = &further.in_place_of {
            masked.texts = ask(&Owner::default(), &masked.texts, &[])?;
            masked.warnings.push(unasked(lack));
        }
        for (host, commands) in &further.by_host {
            let Ok(name) = HostName::parse(host) else { continue };
            match self.enrolled_owner(&name, cancel).and_then(|owner| ask(&owner, &masked.texts, commands)) {
                Ok(texts) => masked.texts = texts,
                Err(failure) => match failure.code {
                    Code::NotEnrolled => {}
                    Code::Version | Code::Login | Code::HostKey | Code::Helper => {
                        masked.warnings.push(unasked(&failure))
                    }
                    code => return Err(Failure::new(code, format!("{name} could not mask its secrets ({failure})"))),
                },
            }
        }
        Ok(masked)
    }

    /// Answers [`Topic::Mask`]: first `owner` masks, and then each host that the commands reach.
    pub(super) fn mask(
        &self,
        owner: &Owner,
        topic: Topic,
        context: &CallContext,
        cancel: &Cancel,
    ) -> Result<Masked, Failure> {
        let mut masked = self.mask_on(owner, owner.query(topic, context), cancel)?;
        let mut further = FurtherMasking::new(context);
        further.add(&std::mem::take(&mut masked.reaches));
        self.mask_further(&further, masked, cancel)
    }

    /// Runs `act`, and masks what it streams and what the outcome in its answer holds.
    pub(super) fn with_masking<T>(
        &self,
        further: &FurtherMasking,
        io: &mut Io,
        act: impl FnOnce(&mut Io) -> Result<T, Failure>,
        outcome_in: fn(&mut T) -> Option<&mut Outcome>,
    ) -> Result<T, Failure> {
        if further.is_needless() {
            return act(io);
        }
        let (input, cancel) = (io.input.take(), io.cancel.clone());
        let passage = Mutex::new(Passage {
            gateway: self,
            further,
            cancel: cancel.clone(),
            held: Default::default(),
            warnings: Vec::new(),
            is_withheld: false,
        });
        let mut send = |channel, bytes: &[u8], is_end| {
            let masked = lock(&passage).push(channel, bytes, is_end);
            masked.chunks(CHUNK).try_for_each(|chunk| (io.output)(channel, chunk))
        };
        let mut inner = Io { input, output: Box::new(|channel, bytes: &[u8]| send(channel, bytes, false)), cancel };
        let answer = act(&mut inner);
        // A verdict leaves the input for the commit.
        io.input = inner.input.take();
        drop(inner);
        let sent = [Channel::Stdout, Channel::Stderr].into_iter().try_for_each(|channel| send(channel, &[], true));
        let mut answer = answer?;
        outcome_in(&mut answer).into_iter().for_each(|outcome| lock(&passage).mask_outcome(outcome));
        sent.map_err(|error| Failure::io("the output was cut short", error).with_effect(Effect::Unknown))?;
        Ok(answer)
    }
}
