//! `grep` and `find`, with ripgrep's crates. Results are sorted, so that pages follow on.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use hookgate_config::Decision;
use hookgate_judge::Ruling;
use hookgate_protocol::text::shorten;
use hookgate_protocol::{Cancel, Entry, Failure, Kind, Match, Outcome, Page, Search, lock};
use hookgate_shell::{Act, Resolved};
use ignore::overrides::{Override, OverrideBuilder};
use rustix::fs::OFlags;

use super::candidates::{Candidate, candidates, has_left_out, threads};
use crate::facts::OpenPath;
use crate::mask::{Masker, mask_key_lines, may_be_key_line};
use crate::scope::Scope;
use crate::{hooks, sys};

const DEFAULT_RESULTS: usize = 1000;
const MOST_RESULTS: usize = 100_000;
const MOST_CONTEXT: usize = 100;
const LONGEST_LINE: usize = 500;
const LARGEST_KEY_FILE: u64 = 1 << 20;

fn glob_filter(root: &Path, glob: &str) -> Result<Override, Failure> {
    let built = OverrideBuilder::new(root)
        .add(&glob.strip_prefix("./").map_or_else(|| glob.into(), |rest| format!("/{rest}")))
        .and_then(|builder| builder.build());
    built.map_err(|error| Failure::invalid(format!("{error}; give a glob such as **/*.rs")))
}

/// An approval of the root covers the files that raise the same question, and no other.
fn may(act: Act, root: &OpenPath, relative: &Path, kind: Kind, scope: &Scope, ruling: &Ruling) -> bool {
    let file =
        Resolved { requested: root.requested.join(relative), ..Resolved::assumed(&root.resolved.join(relative), kind) };
    let own = scope.criteria().objections_to(scope.file(act, &file));
    let was_approved = |rule: &str| ruling.objections().any(|approved| approved.rule == rule);
    own.objections().all(|finding| finding.decision == Decision::Ask && was_approved(&finding.rule))
}

pub(super) fn find(root: &OpenPath, glob: &str, page: Page, scope: &Scope, ruling: &Ruling) -> io::Result<Outcome> {
    if root.kind() != Kind::Directory {
        return Err(io::Error::other(format!("it is a {}; find takes a directory", root.kind().name())));
    }
    let filter = glob_filter(&root.resolved, glob)?;
    let keep = |path: &Path, kind| match filter.matched(path, kind == Kind::Directory) {
        matched if glob.starts_with('!') => !matched.is_ignore(),
        matched => matched.is_whitelist(),
    };
    let limit = page.limit.unwrap_or(DEFAULT_RESULTS).min(MOST_RESULTS);
    let (found, mut skipped) = candidates(&root.resolved, &keep, false, &scope.cancel)?;
    let visible = found.into_iter().filter(|(path, kind)| {
        let listed_in = path.parent().filter(|parent| !parent.as_os_str().is_empty());
        let allowed = may(Act::Look, root, path, *kind, scope, ruling)
            && listed_in.is_none_or(|parent| may(Act::Look, root, parent, Kind::Directory, scope, ruling));
        skipped += usize::from(!allowed);
        allowed
    });
    let entries = visible.skip(page.offset).take(limit + 1).map(|(path, kind)| Entry {
        path: path.as_os_str().as_bytes().into(),
        kind,
        size: None,
    });
    let mut entries: Vec<Entry> = entries.collect();
    let truncated = entries.len() > limit;
    entries.truncate(limit);
    Ok(Outcome { entries: Some(entries), truncated: Some(truncated), skipped: Some(skipped), ..Outcome::applied() })
}

pub(super) fn grep(
    root: &OpenPath,
    search: &Search,
    scope: &Scope,
    ruling: &Ruling,
    masker: Option<&Masker>,
) -> io::Result<Outcome> {
    let matcher = (RegexMatcherBuilder::new().case_insensitive(search.ignore_case).fixed_strings(search.literal))
        .multi_line(true)
        .crlf(true)
        .build(&search.pattern)
        .map_err(|error| {
            Failure::invalid(format!(
                "the pattern is not a valid regular expression; correct it, or search literally\n{error}"
            ))
        })?;
    let limit = search.page.limit.unwrap_or(DEFAULT_RESULTS).min(MOST_RESULTS);
    let wanted = search.page.offset.saturating_add(limit).saturating_add(1);
    let (matches, mut skipped, ignored);
    let context = search.context.min(MOST_CONTEXT);
    if root.kind() == Kind::File {
        let file = root.open(OFlags::RDONLY)?;
        (matches, skipped) = (
            search_file(&mut searcher(context), &matcher, file, root.name.as_ref(), wanted, masker, &scope.cancel)?,
            0,
        );
        ignored = false;
    } else if root.kind() != Kind::Directory {
        return Err(io::Error::other(format!(
            "it is a {}; grep takes a regular file or a directory",
            root.kind().name()
        )));
    } else {
        let directory = root.open(OFlags::RDONLY | OFlags::DIRECTORY)?;
        let filter = search.glob.as_deref().map(|glob| glob_filter(&root.resolved, glob)).transpose()?;
        let keep = |path: &Path, kind| {
            let fits = || filter.as_ref().is_none_or(|filter| !filter.matched(path, false).is_ignore());
            kind == Kind::Directory || kind == Kind::File && fits()
        };
        let (mut files, unreadable) = candidates(&root.resolved, &keep, search.include_ignored, &scope.cancel)?;
        ignored = !search.include_ignored && has_left_out(&root.resolved, &files, &keep, &scope.cancel);
        files.retain(|(_, kind)| *kind == Kind::File);
        let search_one = |searcher: &mut Searcher, matcher: &RegexMatcher, path: &Path| {
            may(Act::Read, root, path, Kind::File, scope, ruling).then_some(())?;
            let file = sys::open_beneath(directory.as_fd(), path, OFlags::RDONLY | OFlags::NONBLOCK).ok()?;
            let found = search_file(searcher, matcher, file.into(), path, wanted, masker, &scope.cancel).ok()?;
            // A refused file must look like one with no match, or the count of skipped files would tell what it holds.
            let is_shown =
                !found.is_empty() && hooks::allow_reading(scope, &root.requested.join(path), &root.resolved.join(path));
            Some(if is_shown { found } else { Vec::new() })
        };
        (matches, skipped) = search_files(&files, &matcher, (wanted, context), &scope.cancel, search_one);
        skipped += unreadable;
        scope.cancel.check()?;
    }
    let truncated = Some(count_matches(&matches) >= wanted);
    let matches = Some(page_of(matches, search.page.offset, limit, context as u64));
    Ok(Outcome { matches, truncated, skipped: Some(skipped), ignored, ..Outcome::applied() })
}

fn count_matches(lines: &[Match]) -> usize {
    lines.iter().filter(|line| !line.context).count()
}

/// A page counts only the lines that match, and has the context of its own.
fn page_of(lines: Vec<Match>, offset: usize, limit: usize, context: u64) -> Vec<Match> {
    let mut matching = lines.iter().enumerate().filter(|(_, line)| !line.context).skip(offset).take(limit);
    let Some(first) = matching.next() else { return Vec::new() };
    let ((start, first), (end, last)) = (first, matching.last().unwrap_or(first));
    let is_near = |found: &Match, other: &Match| other.path == found.path && other.line.abs_diff(found.line) <= context;
    let before = lines.iter().take(start).rev().take_while(|line| line.context && is_near(first, line)).count();
    let after = lines.iter().skip(end + 1).take_while(|line| line.context && is_near(last, line)).count();
    lines.into_iter().take(end + 1 + after).skip(start - before).collect()
}

fn searcher(context: usize) -> Searcher {
    let mut builder = SearcherBuilder::new();
    builder.before_context(context).after_context(context);
    builder.line_terminator(grep_matcher::LineTerminator::crlf());
    builder
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(hookgate_protocol::CONTENT_LIMIT as usize))
        .build()
}

/// Returns the matches in the order of `files`, and for how many of them `search_one` had no answer.
fn search_files(
    files: &[Candidate],
    matcher: &RegexMatcher,
    (wanted, context): (usize, usize),
    cancel: &Cancel,
    search_one: impl Fn(&mut Searcher, &RegexMatcher, &Path) -> Option<Vec<Match>> + Sync,
) -> (Vec<Match>, usize) {
    let (next, total, unreadable) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicUsize::new(0));
    let found = Mutex::new(Vec::new());
    // Files are handed out in order, so stopping early leaves no gap.
    let work = || {
        let (mut searcher, matcher) = (searcher(context), matcher.clone());
        while total.load(Ordering::Relaxed) < wanted && cancel.check().is_ok() {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some((path, _)) = files.get(index) else { return };
            match search_one(&mut searcher, &matcher, path) {
                Some(matches) if matches.is_empty() => {}
                Some(matches) => {
                    total.fetch_add(count_matches(&matches), Ordering::Relaxed);
                    lock(&found).push((index, matches));
                }
                None => drop(unreadable.fetch_add(1, Ordering::Relaxed)),
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads().min(files.len() / 16) {
            let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    let mut found = std::mem::take(&mut *lock(&found));
    found.sort_unstable_by_key(|(index, _)| *index);
    (found.into_iter().flat_map(|(_, matches)| matches).collect(), unreadable.into_inner())
}

fn search_file(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    mut file: File,
    path: &Path,
    wanted: usize,
    masker: Option<&Masker>,
    cancel: &Cancel,
) -> io::Result<Vec<Match>> {
    let mut found = FoundLines { lines: Vec::new(), path, wanted, masker };
    searcher.search_reader(matcher, Cancellable(&file, cancel), &mut found)?;
    let mut matches = found.lines;
    if masker.is_some() && matches.iter().any(|found| may_be_key_line(&found.text)) {
        let mut start = Vec::new();
        file.rewind()?;
        file.take(LARGEST_KEY_FILE).read_to_end(&mut start)?;
        mask_key_lines(matches.iter_mut().map(|found| &mut found.text), &start);
    }
    Ok(matches)
}

/// Takes one file's lines from a searcher.
struct FoundLines<'a> {
    lines: Vec<Match>,
    path: &'a Path,
    /// How many more may match.
    wanted: usize,
    masker: Option<&'a Masker>,
}

impl FoundLines<'_> {
    fn add(&mut self, line: Option<u64>, bytes: &[u8], context: bool) -> io::Result<bool> {
        let mut text = String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n']).to_owned();
        // Before it is cut, which could leave half a secret.
        self.masker.iter().for_each(|masker| masker.mask(&mut text));
        let (path, text) = (self.path.as_os_str().as_bytes().into(), shorten(&text, LONGEST_LINE).into());
        self.lines.push(Match { path, line: line.unwrap_or(0), text, context });
        self.wanted = self.wanted.saturating_sub(usize::from(!context));
        Ok(self.wanted > 0)
    }
}

impl Sink for FoundLines<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        self.add(found.line_number(), found.bytes(), false)
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext) -> io::Result<bool> {
        self.add(near.line_number(), near.bytes(), true)
    }
}

struct Cancellable<'a>(&'a File, &'a Cancel);

impl Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.check()?;
        self.0.read(buffer)
    }
}
