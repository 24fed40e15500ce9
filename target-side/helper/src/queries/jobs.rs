//! Listing jobs, and streaming one's output.

use std::io;
use std::time::{Duration, Instant};

use hookgate_protocol::{CHUNK, Cancel, Channel, Failure, Io, Job, JobOutput, JobRequest, Jobs, TICK};

use crate::jobs::{OutputReader, StoredJob};
use crate::mask::{MaskedStream, Masker};
use crate::scope::Scope;

/// An unfinished line waits this long for the rest of a secret. After that it is taken for a prompt.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// The word that a running job's output ends in could be the start of a secret, so it waits for what follows.
const LONGEST_WORD: usize = 4096;

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-+/".contains(byte)
}

fn mask_job(job: &mut Job, masker: &Masker) {
    let feedback = job.feedback.iter_mut().map(|feedback| &mut feedback.feedback);
    feedback.chain(&mut job.warnings).chain([&mut job.command]).for_each(|text| masker.mask(text));
}

pub(super) fn list(scope: &Scope) -> Result<Jobs, Failure> {
    let stored = StoredJob::listed(scope).map_err(|error| Failure::io("cannot list the jobs", error))?;
    // What hooks said is masked with the job's own project, and so given only with its output.
    let mut jobs = Vec::from_iter(stored.iter().map(|job| Job { feedback: Vec::new(), ..job.describe(scope) }));
    if scope.masks() {
        let masker = scope.masker([])?;
        jobs.iter_mut().for_each(|job| mask_job(job, &masker));
    }
    Ok(Jobs { jobs })
}

/// One answer's output on its way.
struct Sending<'a, 'i> {
    job: &'a StoredJob,
    reader: OutputReader<'a>,
    masked: Option<MaskedStream>,
    io: &'a mut Io<'i>,
    /// Trips when the job has been waited for long enough.
    patience: Cancel,
    /// Later input may lead to secrets that the masker does not know, so a masked answer ends there.
    input_length: u64,
    next: u64,
    end: u64,
}

pub(super) fn output(wanted: &JobRequest, scope: &Scope, io: &mut Io) -> Result<JobOutput, Failure> {
    let job = StoredJob::find(&wanted.id, scope)?;
    let timeout = wanted.timeout.map(Duration::try_from_secs_f64).transpose();
    let patience = Cancel::default().within(timeout.map_err(|_| Failure::invalid("the timeout cannot be negative"))?);
    while wanted.wait && job.is_running() && patience.check().is_ok() {
        io.cancel.check()?;
        std::thread::sleep(TICK / 5);
    }
    let unreadable = |error| Failure::io("cannot read the job's output", error);
    let (input_length, given) = (job.length_of_input_list(), job.given_input().map_err(unreadable)?);
    let reaches = Vec::from_iter(job.record.reaches.iter().chain(given.iter().flat_map(|it| &it.reaches)).cloned());
    if scope.context.mask && !wanted.masks_further && !reaches.is_empty() && wanted.bytes != Some(0) {
        return Ok(JobOutput { reaches, ..JobOutput::default() });
    }
    let sources = job.record.sources.iter().chain(given.iter().flat_map(|input| &input.sources)).map(|path| &**path);
    let mut masker = scope.masks().then(|| scope.masker(sources)).transpose()?;
    if let Some(now) = &mut masker
        && let Some(earlier) = job.secrets().map_err(unreadable)?
    {
        *now = now.clone().also_knowing(earlier);
    }
    // What a job printed before it was seen to have ended is all read below.
    let before = job.describe(scope);
    let from = wanted.from.max(wanted.tail.map_or(0, |tail| before.size.saturating_sub(tail)));
    let last = if wanted.follow { u64::MAX } else { before.size.max(from) };
    let end = wanted.bytes.map_or(last, |bytes| from.saturating_add(bytes).min(last));
    let masked = masker.clone().map(MaskedStream::new);
    let mut sending = Sending { job: &job, reader: job.output(), masked, io, patience, input_length, next: from, end };
    let dropped = sending.run(scope).map_err(unreadable)?;
    let is_at_end = |now: &Job| wanted.follow && (now.size <= sending.next || sending.next == end);
    let mut described = Some(job.describe(scope)).filter(is_at_end).unwrap_or(before);
    described.size = described.size.max(if sending.next > from { sending.next } else { 0 });
    masker.iter().for_each(|masker| mask_job(&mut described, masker));
    Ok(JobOutput {
        job: described,
        from,
        next: sending.next + dropped,
        dropped,
        masked: masker.is_some(),
        ..JobOutput::default()
    })
}

impl Sending<'_, '_> {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        bytes.chunks(CHUNK).try_for_each(|chunk| (self.io.output)(Channel::Stdout, chunk))
    }

    /// Gives the length of the gap that it stopped at, or 0.
    fn run(&mut self, scope: &Scope) -> io::Result<u64> {
        if let Some(masked) = self.masked.take() {
            let length = self.next.min(MaskedStream::LOOKS_BACK as u64);
            self.masked = Some(masked.after(self.reader.piece(self.next - length, length as usize)?));
        }
        let dropped = self.send_until_end(scope)?;
        if let Some(mut masked) = self.masked.take() {
            let is_running = self.job.is_running();
            let mut later = self.reader.piece(self.next, MaskedStream::LOOKS_BACK)?;
            let taken = match later.first() {
                None if is_running => masked.take_back(LONGEST_WORD, is_in_word),
                // A page ends between two characters.
                Some(0x80..0xC0) => {
                    masked.take_back(2, |byte| *byte >> 6 == 2) + masked.take_back(1, |byte| *byte >= 0xC0)
                }
                _ => 0,
            };
            if taken > 0 {
                self.next -= taken as u64;
                later = self.reader.piece(self.next, MaskedStream::LOOKS_BACK)?;
            }
            self.send(&masked.finish_before(&later))?;
        }
        Ok(dropped)
    }

    fn send_until_end(&mut self, scope: &Scope) -> io::Result<u64> {
        let (mut buffer, mut last_output, mut goes_on_at, mut has_ended) =
            (vec![0; CHUNK], Instant::now(), None, false);
        while self.next < self.end {
            self.io.cancel.check()?;
            let room = usize::try_from(self.end - self.next).unwrap_or(CHUNK).min(CHUNK);
            let length = self.reader.read_at(buffer.get_mut(..room).unwrap_or_default(), self.next)?;
            if self.end == u64::MAX && self.masked.is_some() && self.job.length_of_input_list() != self.input_length {
                break;
            } else if let Some(bytes) = buffer.get(..length).filter(|bytes| !bytes.is_empty()) {
                (self.next, last_output, goes_on_at) = (self.next + length as u64, Instant::now(), None);
                let masked = self.masked.as_mut().map(|masked| masked.push(bytes));
                self.send(masked.as_deref().unwrap_or(bytes))?;
                if self.end == u64::MAX && self.patience.check().is_err() {
                    break;
                }
            } else if let Some(position) = goes_on_at {
                return Ok(position - self.next);
            } else if has_ended {
                // A full disk leaves a gap at the very end.
                return Ok(self.job.describe(scope).size.saturating_sub(self.next));
            } else {
                // Each of these is acted on only after one more read, since the job may have printed meanwhile.
                (has_ended, goes_on_at) = (!self.job.is_running(), self.reader.after_gap(self.next)?);
                if !has_ended && goes_on_at.is_none() && !self.pause(last_output)? {
                    break;
                }
            }
        }
        Ok(0)
    }

    /// False once there is no more time to wait for output.
    fn pause(&mut self, last_output: Instant) -> io::Result<bool> {
        if let Some(masked) = self.masked.as_mut().filter(|_| last_output.elapsed() > LONGEST_PAUSE) {
            self.next -= masked.take_back(LONGEST_WORD, is_in_word) as u64;
            let prompt = masked.finish();
            self.send(&prompt)?;
        }
        std::thread::sleep(if last_output.elapsed() < TICK { TICK / 25 } else { TICK });
        Ok(self.patience.check().is_ok())
    }
}
