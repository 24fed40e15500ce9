//! A patch of any format as one plan, with the text that it would leave in each file.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use hookgate_protocol::{CONTENT_LIMIT, Event, Failure, Replacement};

use super::paths::Paths;

#[derive(Debug, PartialEq)]
pub(super) struct Section<'a> {
    pub(super) path: &'a str,
    pub(super) change: Change<'a>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Change<'a> {
    Add(Vec<&'a str>),
    Delete,
    Update { moved_to: Option<&'a str>, hunks: Vec<Hunk<'a>> },
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Hunk<'a> {
    /// A line that comes somewhere before the hunk.
    pub(super) after: Option<&'a str>,
    /// Where the patch expects it, counted from 0.
    pub(super) index: Option<usize>,
    pub(super) at_end: bool,
    pub(super) old: Vec<&'a str>,
    pub(super) new: Vec<&'a str>,
}

impl<'a> Hunk<'a> {
    /// Takes a context, removed or added line, and says whether it was one.
    pub(super) fn push(&mut self, line: &'a str) -> bool {
        let Some((mark @ (" " | "-" | "+"), text)) =
            (if line.is_empty() { Some((" ", "")) } else { line.split_at_checked(1) })
        else {
            return false;
        };
        self.old.extend((mark != "+").then_some(text));
        self.new.extend((mark != "-").then_some(text));
        true
    }
}

pub(super) fn malformed(number: usize, problem: &str) -> Failure {
    Failure::invalid(format!("line {number} of the patch {problem}; send a complete, well-formed patch"))
}

/// Where `sought` stands in `lines`: an exact match if there is one, else one that ignores outer white space.
fn seek(lines: &[&str], sought: &[&str], from: usize, expected: Option<usize>) -> Option<usize> {
    let strictness: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];
    strictness.into_iter().find_map(|trim| {
        expected.filter(|&at| at >= from).into_iter().chain(from..lines.len()).find(|&at| {
            let here = lines.get(at..).and_then(|rest| rest.get(..sought.len()));
            here.is_some_and(|here| here.iter().zip(sought).all(|(line, sought)| trim(line) == trim(sought)))
        })
    })
}

fn joined(lines: &[&str], end: &str) -> String {
    lines.iter().flat_map(|line| [line, end]).collect()
}

/// `None` when a hunk fits nowhere.
fn apply(text: &str, hunks: &[Hunk]) -> Option<String> {
    let lines: Vec<&str> = text.lines().collect();
    let (mut from, mut placed) = (0, Vec::new());
    for hunk in hunks {
        if let Some(after) = hunk.after {
            from = seek(&lines, &[after], from, None)? + 1;
        }
        if hunk.old.is_empty() {
            placed.push((hunk.index.unwrap_or(usize::MAX).min(lines.len()), 0, hunk.new.as_slice()));
            continue;
        }
        let find = |old: &[&str]| {
            seek(&lines, old, from, hunk.index.or(lines.len().checked_sub(old.len()).filter(|_| hunk.at_end)))
        };
        let (mut old, mut new) = (hunk.old.as_slice(), hunk.new.as_slice());
        let at = find(old).or_else(|| {
            // A blank line between sections reads as context that the file does not have.
            (old, new) = (old.strip_suffix(&[""])?, new.strip_suffix(&[""]).unwrap_or(new));
            find(old)
        })?;
        placed.push((at, old.len(), new));
        from = at + old.len();
    }
    placed.sort_by_key(|(at, ..)| *at);
    let (mut result, mut copied) = (Vec::new(), 0);
    for (at, length, new) in placed {
        result.extend(lines.get(copied..at)?.iter().chain(new));
        copied = at + length;
    }
    result.extend(lines.get(copied..)?);
    Some(joined(&result, if text.split('\n').next()?.ends_with('\r') { "\r\n" } else { "\n" }))
}

fn text_of(path: &Path) -> Option<String> {
    fs::metadata(path).ok().filter(|metadata| metadata.is_file() && metadata.len() <= CONTENT_LIMIT)?;
    fs::read_to_string(path).ok()
}

pub(super) fn event(sections: Vec<Section>, paths: Paths) -> Result<Event<PathBuf>, Failure> {
    let mut events = Vec::new();
    let mut patched: HashMap<PathBuf, String> = HashMap::new();
    for Section { path, change } in sections {
        let path = paths.resolve(path)?;
        let (destination, text) = match change {
            Change::Delete => {
                events.push(Event::Delete { path });
                continue;
            }
            Change::Add(lines) => (path, joined(&lines, "\n")),
            Change::Update { moved_to, hunks } => {
                let before = patched.remove(&path).or_else(|| text_of(&path));
                let after = before.as_deref().and_then(|before| apply(before, &hunks));
                let to = moved_to.map(|to| paths.resolve(to)).transpose()?.filter(|to| *to != path);
                events.extend(to.clone().map(|to| Event::Move { from: path.clone(), to }));
                match (before.zip(after), to) {
                    (Some((before, after)), None) if !before.is_empty() => {
                        let edits = vec![Replacement { old: before.into(), new: after.as_str().into(), all: false }];
                        patched.insert(path.clone(), after);
                        events.push(Event::Edit { path, edits });
                        continue;
                    }
                    (Some((before, after)), Some(_)) if before == after => continue,
                    (Some((_, after)), to) => (to.unwrap_or(path), after),
                    // The tool may match more loosely, so the path is judged with its content unknown.
                    (None, to) => {
                        events.push(Event::Edit { path: to.unwrap_or(path), edits: Vec::new() });
                        continue;
                    }
                }
            }
        };
        events.push(Event::Write { path: destination.clone(), content: Some(text.as_str().into()) });
        patched.insert(destination, text);
    }
    Ok(match <[_; 1]>::try_from(events) {
        Ok([only]) => only,
        Err(events) => Event::Batch { events },
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::super::{codex_patch, unified_diff};
    use super::*;

    fn applied(text: &str, sections: &[Section]) -> Option<String> {
        let Change::Update { hunks, .. } = &sections.first()?.change else { return None };
        apply(text, hunks)
    }

    fn codex(text: &str, body: &str) -> Option<String> {
        let patch = format!("*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch");
        applied(text, &codex_patch::parse(&patch).unwrap())
    }

    #[test]
    fn hunks_land_where_codex_puts_them() {
        assert_eq!(codex("a\nx\nb\nx\n", "@@ b\n-x\n+y").unwrap(), "a\nx\nb\ny\n");
        assert_eq!(codex("x\nx\nx\n", "-x\n+y\n*** End of File").unwrap(), "x\nx\ny\n");
        assert_eq!(codex("a\nb", "@@\n+c\n@@\n-a\n+z").unwrap(), "z\nb\nc\n");
        assert_eq!(codex("  a \r\nb\r\n", "-a\n+c").unwrap(), "c\r\nb\r\n");
        assert_eq!(codex("a\n", "-a\n+b\n").unwrap(), "b\n");
        assert_eq!(codex("a\n", "-z\n+b"), None);
    }

    const LINES: &str = "(([ab]|-- a|\\+\\+ b|)\n){0,4}";
    const PIECES: &[&str] = &[
        "*** Begin Patch",
        "*** End Patch",
        "*** Add File: a",
        "*** Update File: é",
        "*** Delete File: c",
        "*** Move to: d",
        "*** End of File",
        "@@",
        "@@ a",
        "@@ -1,2 +1 @@",
        "@@ -0,0 +18446744073709551615 @@",
        "@@ -18446744073709551615 +1 @@",
        "--- a/x",
        "+++ b/x",
        "--- /dev/null",
        "+a",
        "-a",
        " a",
        "",
        "é",
        "\\ x",
        "cd 'é' && apply_patch <<E",
        "\r",
    ];

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_unified_diff_gives_the_new_text([head, old, new, tail] in prop::array::uniform4(LINES)) {
            let marked = |mark, text: &str| text.lines().map(|line| format!("{mark}{line}\n")).collect::<String>();
            let [before, removed, added] = [&head, &old, &new].map(|text| text.lines().count());
            let header = format!("@@ -{},{removed} +1,{added} @@", before + removed.min(1));
            let diff = format!("--- a/f\n+++ b/f\n{header}\n{}{}", marked('-', &old), marked('+', &new));
            let patched = applied(&format!("{head}{old}{tail}"), &unified_diff::parse(&diff).unwrap());
            prop_assert_eq!(patched, Some(format!("{head}{new}{tail}")));
        }

        #[test]
        fn an_accepted_patch_names_every_file(body in prop::collection::vec(prop::sample::select(PIECES), 0..7)) {
            let text = format!("*** Begin Patch\n{}\n*** End Patch", body.join("\n"));
            let _ = codex_patch::within(&text);
            let _ = unified_diff::parse(&text).map(|sections| applied("a\na\n", &sections));
            if let Ok(sections) = codex_patch::parse(&text) {
                let _ = applied("a\na\n", &sections);
                prop_assert_eq!(sections.len(), body.iter().filter(|line| line.contains("File: ")).count());
            }
        }
    }
}
