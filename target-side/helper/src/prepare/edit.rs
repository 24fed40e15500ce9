//! Replacing text in a file's bytes without disturbing any other byte.

use std::borrow::Cow;

use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::{CONTENT_LIMIT, Code, Failure, Replacement};
use memchr::memmem;
use similar::{Algorithm, DiffOp};

use crate::wide::Wide;

/// Returns the new bytes and the number of replacements. `first_wins` accepts text that matches more than once.
pub(super) fn apply(file: &[u8], replacement: &Replacement, first_wins: bool) -> Result<(Vec<u8>, usize), Failure> {
    if replacement.old.0.is_empty() {
        return Err(Failure::invalid("the text to replace is empty; use write to create or replace a whole file"));
    }
    let is_text = |bytes: &[u8]| str::from_utf8(bytes).is_ok_and(|text| !text.contains('\0'));
    match Wide::read(file).filter(|_| is_text(&replacement.old.0) && is_text(&replacement.new.0)) {
        Some((encoding, text)) => replace(text.as_bytes(), replacement, first_wins)
            .map(|(bytes, count)| (encoding.write(&String::from_utf8_lossy(&bytes)), count)),
        None => replace(file, replacement, first_wins),
    }
}

fn replace(file: &[u8], replacement: &Replacement, first_wins: bool) -> Result<(Vec<u8>, usize), Failure> {
    let (old, new) = (replacement.old.0.as_slice(), replacement.new.0.as_slice());
    // Text that spells out a carriage return means exactly that. Otherwise LF in it stands for either line end.
    let returns: Vec<usize> = if old.contains(&b'\r') { Vec::new() } else { memmem::find_iter(file, "\r\n").collect() };
    let view: Cow<[u8]> = if returns.is_empty() { file.into() } else { without(file, &returns).into() };
    let in_view: Vec<usize> = returns.iter().enumerate().map(|(earlier, at)| at - earlier).collect();
    let original = |at: usize| at + in_view.partition_point(|&newline| newline < at);

    let finder = memmem::Finder::new(old);
    let first = finder.find(&view).ok_or_else(|| no_match(&view, old))?;
    if !replacement.all && !first_wins && view.get(first + 1..).is_some_and(|rest| finder.find(rest).is_some()) {
        return Err(ambiguous(&view, old));
    }
    let keeps_ends = !returns.is_empty() && new.contains(&b'\n');
    let newlines: Vec<usize> = if keeps_ends { memchr::memchr_iter(b'\n', file).collect() } else { Vec::new() };
    let (mut result, mut copied, mut count) = (Vec::with_capacity(file.len()), 0, 0);
    for at in finder.find_iter(&view).take(if replacement.all { usize::MAX } else { 1 }) {
        let (start, end) = (original(at), original(at + old.len()));
        result.extend_from_slice(file.get(copied..start).unwrap_or_default());
        if !keeps_ends {
            result.extend_from_slice(new);
        } else {
            // The ends of the matched lines and of the line it stops in; at the file's end, the last one.
            let matched_lines = memchr::memchr_iter(b'\n', old).count() + 1;
            let next = newlines.partition_point(|&newline| newline < start).min(newlines.len().saturating_sub(1));
            let ends = newlines.iter().skip(next).take(matched_lines);
            let is_crlf: Vec<bool> = ends.map(|&at| at > 0 && file.get(at - 1) == Some(&b'\r')).collect();
            push_with_line_ends(&mut result, old, new, &is_crlf);
        }
        if result.len() as u64 > CONTENT_LIMIT {
            return Err(Failure::new(Code::Limit, "the result would be over the 32 MiB limit for an edit"));
        }
        (copied, count) = (end, count + 1);
    }
    result.extend_from_slice(file.get(copied..).unwrap_or_default());
    Ok((result, count))
}

fn without(bytes: &[u8], positions: &[usize]) -> Vec<u8> {
    let starts = [0].into_iter().chain(positions.iter().map(|at| at + 1));
    let ends = positions.iter().copied().chain([bytes.len()]);
    starts.zip(ends).filter_map(|(start, end)| bytes.get(start..end)).collect::<Vec<_>>().concat()
}

/// A line that stays keeps its own end; a new one takes the end of the line it replaces or precedes.
fn push_with_line_ends(result: &mut Vec<u8>, old: &[u8], new: &[u8], is_crlf: &[bool]) {
    let lines = |text| <[u8]>::split(text, |&byte| byte == b'\n').collect::<Vec<_>>();
    let (old_lines, new_lines) = (lines(old), lines(new));
    let deadline = std::time::Instant::now() + std::time::Duration::from_millis(200);
    let operations = similar::capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, Some(deadline));
    for (_, from, to) in operations.iter().map(DiffOp::as_tag_tuple) {
        for (offset, index) in to.enumerate() {
            let line = new_lines.get(index).copied().unwrap_or_default();
            result.extend_from_slice(line);
            if index + 1 < new_lines.len() {
                let counterpart = from.start + offset.min(from.len().saturating_sub(1));
                let crlf = is_crlf.get(counterpart).or(is_crlf.last()) == Some(&true) && !line.ends_with(b"\r");
                result.extend_from_slice(if crlf { b"\r\n" } else { b"\n" });
            }
        }
    }
}

fn line_at(view: &[u8], offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', view.get(..offset).unwrap_or_default()).count()
}

fn ambiguous(view: &[u8], old: &[u8]) -> Failure {
    let lines: Vec<String> = memmem::find_iter(view, old).take(5).map(|at| line_at(view, at).to_string()).collect();
    let (times, lines) = (memmem::find_iter(view, old).count().max(2), lines.join(", "));
    Failure::new(
        Code::NoMatch,
        format!("the text matches {times} times (lines {lines}); include more of what surrounds it, or replace all"),
    )
}

/// The hint names a line and never quotes the file, which the caller may not be allowed to read.
fn no_match(view: &[u8], old: &[u8]) -> Failure {
    let squeeze = |text: &[u8]| {
        text.iter().filter(|byte| !byte.is_ascii_whitespace()).map(u8::to_ascii_lowercase).collect::<Vec<_>>()
    };
    let first_line =
        old.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).find(|line| !line.is_empty()).unwrap_or(old);
    let loosely = memmem::find(&squeeze(view), &squeeze(old)).and_then(|at| {
        view.iter().enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace()).nth(at).map(|(offset, _)| offset)
    });
    let hint = match (loosely, memmem::find(view, first_line)) {
        (Some(at), _) => format!("line {} differs only in whitespace or case", line_at(view, at)),
        (None, Some(at)) => format!("its first line is at line {}, but the rest differs", line_at(view, at)),
        _ if !old.is_ascii() && str::from_utf8(view).is_err() => {
            "the file is not UTF-8, so match its ASCII parts only".into()
        }
        _ => "read the file again and copy the text exactly".into(),
    };
    let sought = one_line(&shorten(&String::from_utf8_lossy(old), 60));
    Failure::new(Code::NoMatch, format!("\"{sought}\" matches nowhere; {hint}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn edit(file: &[u8], old: &str, new: &str) -> Result<Vec<u8>, Failure> {
        apply(file, &Replacement { old: old.into(), new: new.into(), all: false }, false).map(|(bytes, _)| bytes)
    }

    #[test]
    fn lines_keep_their_own_ends() {
        assert_eq!(edit(b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nx\ny\nb\nc\nd").unwrap(), b"a\r\nx\ny\nb\nc\r\nd\n");
        assert_eq!(edit(b"a\r\nb", "b", "b\nc").unwrap(), b"a\r\nb\r\nc");
        assert_eq!(edit(b"a\r\nb\r\n", "\nb", "").unwrap(), b"a\r\n");
        assert_eq!(edit(b"a\r\nb\r\n", "a\r\n", "a\n").unwrap(), b"a\nb\r\n");
    }

    #[test]
    fn wide_text_stays_in_its_encoding() {
        assert_eq!(edit(b"a\0b\0c\0", "b", "xy").unwrap(), b"a\0x\0y\0c\0");
        assert_eq!(edit(b"\0a\0b", "b", "\u{20ac}").unwrap(), b"\0a\x20\xac");
        assert_eq!(edit(b"\xff\xfe\0\0a\0\0\0", "a", "bc").unwrap(), b"\xff\xfe\0\0b\0\0\0c\0\0\0");
        assert_eq!(edit(b"\0\0\xfe\xff\0\0\0a", "a", "b").unwrap(), b"\0\0\xfe\xff\0\0\0b");
    }

    #[test]
    fn overlapping_matches_are_ambiguous() {
        assert_eq!(edit(b"aaa", "aa", "b").unwrap_err().code, Code::NoMatch);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

        #[test]
        fn an_edit_changes_only_its_own_bytes(
            before in prop::collection::vec(prop::sample::select(&b"ab \r\n\xff\xe4\0"[..]), 0..60),
            after in prop::collection::vec(prop::sample::select(&b"ab \r\n\xff\xe4\0"[..]), 0..60),
            new in "[a-z$&\\\\ é]{0,12}",
        ) {
            let file = [&before[..], b"<old>", &after].concat();
            prop_assert_eq!(edit(&file, "<old>", &new).unwrap(), [&before[..], new.as_bytes(), &after].concat());
        }
    }
}
