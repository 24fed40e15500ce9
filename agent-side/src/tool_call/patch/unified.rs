//! Unified diffs, as BharatCode's `patch` tool reads them.
//!
//! The diff crates insist on more than that tool does, and a patch that it would apply must be judged.

use hookgate_protocol::Failure;

use super::{Change, Hunk, Section, malformed};

/// `None` for `/dev/null`.
fn path<'a>(header: &'a str, prefix: &str) -> Option<&'a str> {
    let name = header.split('\t').next().unwrap_or_default().trim();
    (name != "/dev/null").then(|| name.strip_prefix(prefix).unwrap_or(name))
}

/// The start and length in `-3,2` or `+7`.
fn range(text: &str, sign: char) -> Option<(usize, usize)> {
    let text = text.strip_prefix(sign)?;
    let (start, length) = text.split_once(',').unwrap_or((text, "1"));
    Some((start.parse().ok()?, length.parse().ok()?))
}

/// The header's counts end the body, so that a removed line starting with `-- ` is not taken for the next file.
fn hunk<'a>(header: &str, lines: &mut impl Iterator<Item = (usize, &'a str)>) -> Option<Hunk<'a>> {
    let mut ranges = header.split("@@").nth(1)?.split_whitespace();
    let ((start, old), (_, new)) = (range(ranges.next()?, '-')?, range(ranges.next()?, '+')?);
    let mut hunk = Hunk { index: Some(if old == 0 { start } else { start.saturating_sub(1) }), ..Hunk::default() };
    while hunk.old.len() < old || hunk.new.len() < new {
        let (_, line) = lines.next()?;
        if !hunk.push(line) && !line.starts_with('\\') {
            return None;
        }
    }
    (hunk.old.len() == old && hunk.new.len() == new).then_some(hunk)
}

/// Text outside the files' sections is skipped.
pub(crate) fn parse(text: &str) -> Result<Vec<Section<'_>>, Failure> {
    let mut lines = (1..).zip(text.split('\n').map(|line| line.strip_suffix('\r').unwrap_or(line))).peekable();
    let mut sections = Vec::new();
    while let Some((number, line)) = lines.next() {
        let Some(old) = line.strip_prefix("--- ") else { continue };
        let new = lines.next().and_then(|(_, line)| line.strip_prefix("+++ "));
        let new = new.ok_or_else(|| malformed(number, "has no `+++` line after it"))?;
        let mut hunks = Vec::new();
        while let Some((number, header)) = lines.next_if(|(_, line)| line.starts_with("@@")) {
            hunks.push(
                hunk(header, &mut lines)
                    .ok_or_else(|| malformed(number, "starts a hunk that its counts do not fit"))?,
            );
        }
        sections.push(match (path(old, "a/"), path(new, "b/")) {
            (None, Some(path)) => {
                Section { path, change: Change::Add(hunks.into_iter().flat_map(|hunk| hunk.new).collect()) }
            }
            (Some(path), None) => Section { path, change: Change::Delete },
            (Some(_), Some(path)) => Section { path, change: Change::Update { moved_to: None, hunks } },
            (None, None) => return Err(malformed(number, "names no file")),
        });
    }
    if sections.is_empty() { Err(malformed(1, "is followed by no `---` and `+++` lines")) } else { Ok(sections) }
}
