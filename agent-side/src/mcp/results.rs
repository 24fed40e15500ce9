//! Outcomes as text for a model. The first block is the result itself; remarks about it follow in a second.

use hookgate_config::{Decision, Hosts};
use hookgate_protocol::text::{count, one_line, shorten};
use hookgate_protocol::{
    Changes, Effect, Entry, Event, Failure, JobOutput, JobState, Jobs, Kind, Match, Outcome, Page, ReadRange, Verdict,
};
use itertools::Itertools;
use rmcp::model::{CallToolResult, ContentBlock};

use super::images;
use super::names::Root;
use super::output::Output;
use super::request::{PAGE_BYTES, Request};
use crate::job_text;
use crate::places::show_place;
use crate::undo_text::{account_of_undo, is_unfinished, paths_of, what_was_done};
use crate::wording::{feedback_line, is_objection};

const MOST_FEEDBACK: usize = 8000;
const MOST_JOBS: usize = 50;

fn result(body: String, remarks: &[String], is_error: bool) -> CallToolResult {
    // Clients join the blocks in different ways, some with nothing between them.
    let gap = if body.is_empty() || body.ends_with('\n') { "" } else { "\n" };
    let remarks = (!remarks.is_empty()).then(|| format!("{gap}{}", remarks.join("\n")));
    let blocks =
        Some(body).filter(|body| !body.is_empty()).into_iter().chain(remarks).map(ContentBlock::text).collect();
    if is_error { CallToolResult::error(blocks) } else { CallToolResult::success(blocks) }
}

pub(super) fn success(text: String) -> CallToolResult {
    result(text, &[], false)
}

pub(super) fn refused(text: String) -> CallToolResult {
    result(text, &[], true)
}

fn stderr_remark(output: &Output, job: Option<&str>) -> Option<String> {
    Some(output.stderr.text(job)).filter(|text| !text.is_empty()).map(|text| format!("[stderr]\n{}", text.trim_end()))
}

pub(super) fn failed(failure: &Failure, output: &Output) -> CallToolResult {
    let effect = match failure.effect {
        Effect::Applied => "applied",
        Effect::NotApplied => "not-applied",
        Effect::Unknown => "unknown; look at what happened before trying again",
    };
    let job = failure.job.as_deref();
    let mut remarks = Vec::from_iter(stderr_remark(output, job));
    remarks.push(format!("Failed: {failure} [effect: {effect}]"));
    remarks.extend(job.map(|job| format!("[collect it with job action=wait id={}]", one_line(job))));
    result(output.stdout.text(job), &remarks, true)
}

pub(super) fn hosts(hosts: &Hosts) -> String {
    let lines = hosts.hosts.iter().map(|(name, host)| {
        let project = host.project.as_ref().map_or_else(
            || format!("no project; its home is ssh://{name}/~/"),
            |project| {
                let path = String::from(hookgate_protocol::TargetPath::from_setting(project));
                format!("project ssh://{name}/{}", path.trim_start_matches('/'))
            },
        );
        let preset = host.preset.map(|preset| format!(", preset {preset}")).unwrap_or_default();
        one_line(&format!("{name}: {project}{preset}"))
    });
    match lines.collect::<Vec<_>>().join("\n") {
        none if none.is_empty() => {
            "No host is enrolled. The user can run `hookgate host add NAME --project DIR`.".into()
        }
        lines => format!("Enrolled hosts:\n{lines}"),
    }
}

pub(super) fn done(request: &Request, outcome: Outcome, verdict: &Verdict, output: &Output) -> CallToolResult {
    let mut remarks = Vec::new();
    let is_file = verdict.resources.first().is_some_and(|resource| resource.kind == Kind::File);
    let root = |place| Root { place, written: &request.written_path, here: &request.cwd, is_file };
    let (job, image) = (outcome.job.as_deref(), images::block(&outcome));
    let body = match &request.event {
        Event::Read { .. } if image.is_some() => String::new(),
        Event::Read { range, .. } => file_page(&outcome, range, request.skip, &mut remarks),
        Event::List { path, page } | Event::Find { path, page, .. } => {
            let root = Root { is_file: false, ..root(path) };
            let entries = outcome.entries.iter().flatten().map(|entry| (entry_row(entry, &root), true));
            rows(entries, *page, &outcome, "[no entries]", &mut remarks)
        }
        Event::Grep { path, search } => {
            let matches = outcome.matches.iter().flatten().map(|found| (match_row(found, &root(path)), !found.context));
            rows(matches, search.page, &outcome, "[no matches]", &mut remarks)
        }
        Event::Write { path, content } => {
            format!(
                "Wrote {} to {}",
                count(content.as_ref().map_or(0, |content| content.0.len()), "byte"),
                show_place(path)
            )
        }
        Event::Edit { path, .. } => {
            let diff = outcome.diff.as_ref().map(|diff| format!("\n{diff}")).unwrap_or_default();
            format!("Made {} in {}{diff}", count(outcome.replacements.unwrap_or(0), "replacement"), show_place(path))
        }
        Event::Delete { path } => format!("Deleted {}", show_place(path)),
        Event::Move { from, to } => format!("Moved {} to {}", show_place(from), show_place(to)),
        Event::Copy { from, to } => format!("Copied {} to {}", show_place(from), show_place(to)),
        Event::Undo(_) => shorten(&account_of_undo(&outcome).join("\n"), PAGE_BYTES).into(),
        Event::Exec(exec) if exec.background => format!("Started job {}", one_line(job.unwrap_or_default())),
        Event::JobInput(given) if !given.close && given.input.0.last().is_some_and(|last| *last >= b' ') => {
            "The job has the input, but most programs wait for a newline".into()
        }
        Event::JobInput(_) => "The job has the input; its output shows what came of it".into(),
        Event::JobStop { job } => format!("Job {} has ended", one_line(job)),
        _ => {
            remarks.extend(stderr_remark(output, job));
            remarks.push(match outcome.status {
                Some(status) if outcome.timed_out != Some(true) => format!("[exit status {status}]"),
                _ => "[timed out and was ended; effect: unknown]".into(),
            });
            output.stdout.text(job)
        }
    };
    remarks.extend(outcome.feedback.iter().map(|feedback| shorten(&feedback_line(feedback), MOST_FEEDBACK).into()));
    // The further objections of a question have been answered with it.
    let is_current = |note: &&String| verdict.decision == Decision::Allow || !is_objection(note);
    remarks.extend(verdict.notes.iter().filter(is_current).map(|note| format!("Note: {}", one_line(note))));
    remarks.extend(outcome.change.iter().map(|id| format!("[undo id: {}]", one_line(id))));
    remarks.extend(outcome.warnings.iter().map(|warning| warning_line(warning)));
    remarks.extend(outcome.remembered.iter().map(|text| format!("Tell the user: {text}")));
    let mut result =
        result(body, &remarks, outcome.status.is_some_and(|status| status != 0) || is_unfinished(&outcome));
    result.content.splice(..0, image);
    result
}

pub(super) fn jobs(Jobs { jobs }: &Jobs) -> CallToolResult {
    success(if jobs.is_empty() { "[no job]".into() } else { jobs.iter().take(MOST_JOBS).map(job_text::row).join("\n") })
}

pub(super) fn job_output(JobOutput { job, content, from, next, .. }: &JobOutput) -> CallToolResult {
    let go_on = if *next < job.size || job.state == JobState::Running {
        format!("; go on with from={next}")
    } else {
        String::new()
    };
    let mut remarks = vec![
        format!("[bytes {from} to {next} of {}{go_on}]", job.size),
        format!("[the job {}]", job_text::fate_of(job)),
    ];
    remarks.extend(job.feedback.iter().map(|feedback| shorten(&feedback_line(feedback), MOST_FEEDBACK).into()));
    remarks.extend(job.change.iter().map(|id| format!("[undo id: {}]", one_line(id))));
    remarks.extend(job.warnings.iter().map(|warning| warning_line(warning)));
    let has_failed = job.state != JobState::Running && job.state != JobState::Stopped && job.status != Some(0);
    result(content.as_ref().map(|content| content.text().into()).unwrap_or_default(), &remarks, has_failed)
}

fn warning_line(warning: &str) -> String {
    format!("Warning, tell the user: {}", one_line(warning))
}

pub(super) fn changes(Changes { changes, warnings, .. }: &Changes, limit: usize) -> CallToolResult {
    let (mut body, mut rest) = (String::new(), changes.iter().sorted_by_key(|change| !change.in_project));
    for change in rest.by_ref().take(limit) {
        let who = change.agent.as_deref().unwrap_or("no agent");
        let row =
            format!("{} {:.19}Z by {who}: {} -> {}", change.id, change.time, what_was_done(change), paths_of(change));
        body += &(one_line(&row) + "\n");
        if body.len() > PAGE_BYTES {
            break;
        }
    }
    let mut remarks: Vec<String> = warnings.iter().map(|warning| warning_line(warning)).collect();
    match rest.len() {
        0 if changes.is_empty() => remarks.push("[no change is kept]".into()),
        0 => {}
        older => remarks.push(format!("[and {}]", count(older, "older change"))),
    }
    result(body, &remarks, false)
}

fn file_page(outcome: &Outcome, range: &ReadRange, skip: usize, remarks: &mut Vec<String>) -> String {
    let (size, first) = (outcome.size.unwrap_or(0), range.line.unwrap_or(1));
    let read = outcome.content.as_ref().map_or(&[][..], |content| &content.0);
    let (skipped, mut page) = read.split_at_checked(skip).unwrap_or((read, &[]));
    // A file that is named as a picture has been read whole.
    let is_cut = outcome.truncated == Some(true) || page.len() > PAGE_BYTES;
    page = page.get(..PAGE_BYTES).unwrap_or(page);
    if page.contains(&0) {
        remarks.push(format!("[a binary file of {size} bytes; use copy or exec for it]"));
        return String::new();
    }
    if is_cut {
        let newlines = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
        // The page ends after its last whole line, or failing that before a character that may be incomplete.
        let next = match page.iter().rposition(|&byte| byte == b'\n') {
            Some(end) => {
                page = page.get(..=end).unwrap_or(page);
                format!("offset={}", first + newlines(skipped) + newlines(page))
            }
            None => {
                page = without_last_character(page);
                format!("offset={first} skip={}", skip + page.len())
            }
        };
        remarks.push(format!("[truncated: the file has {size} bytes; read on with {next}]"));
    } else if page.is_empty() {
        remarks.push(if read.is_empty() && first == 1 {
            "[the file is empty]".into()
        } else {
            format!("[the file ends before that; it has {size} bytes]")
        });
    }
    if str::from_utf8(page).is_err() {
        remarks.push("[some bytes are not UTF-8 and show as \u{fffd}; do not write this text back]".into());
    }
    String::from_utf8_lossy(page).into()
}

/// Never leaves nothing, so that reading on makes progress.
fn without_last_character(bytes: &[u8]) -> &[u8] {
    let is_continuation = |byte: u8| byte & 0xC0 == 0x80;
    let start = bytes.iter().rposition(|&byte| !is_continuation(byte));
    let start = start.filter(|&start| start > 0 && bytes.len() - start <= 4);
    start.and_then(|start| bytes.get(..start)).unwrap_or(bytes)
}

fn entry_row(entry: &Entry, root: &Root) -> String {
    let mark = match entry.kind {
        Kind::Directory => "/",
        Kind::Symlink => "@",
        _ => "",
    };
    format!("{}{mark}\n", root.spell(&entry.path.0))
}

fn match_row(found: &Match, root: &Root) -> String {
    // A colon ends the name in this row.
    let name = if found.path.0.contains(&b':') { root.uri(&found.path.0) } else { root.spell(&found.path.0) };
    let mark = if found.context { '-' } else { ':' };
    format!("{name}{mark}{}{mark}{}\n", found.line, shorten(found.text.trim_end(), 500))
}

/// Each row comes with whether it counts as a result.
fn rows(
    mut rows: impl Iterator<Item = (String, bool)>,
    page: Page,
    outcome: &Outcome,
    none: &str,
    remarks: &mut Vec<String>,
) -> String {
    let (mut body, mut shown) = (String::new(), 0);
    while (body.len() < PAGE_BYTES || shown == 0)
        && let Some((row, counts)) = rows.next()
    {
        body += &row;
        shown += usize::from(counts);
    }
    if rows.any(|(_, counts)| counts) || outcome.truncated == Some(true) {
        remarks.push(format!("[truncated: there is more; go on with offset={}]", page.offset + shown));
    } else if shown == 0 {
        remarks.push(none.into());
    }
    if let Some(skipped) = outcome.skipped.filter(|&skipped| skipped > 0) {
        remarks.push(format!("[left out {} that may not or cannot be read]", count(skipped, "file")));
    }
    remarks.extend(outcome.ignored.then(|| "[ignored files were not searched; includeIgnored searches them]".into()));
    body
}
