//! Applying the hunks of a patch to a file's text, as loosely as the agents' own tools do.

/// One run of changed lines, with its context.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Hunk<'a> {
    /// A line that comes somewhere before the hunk.
    pub(super) after: Option<&'a str>,
    /// Where the patch expects it, counted from 0.
    pub(super) index: Option<usize>,
    pub(super) at_end: bool,
    pub(super) old: Vec<&'a str>,
    pub(super) new: Vec<&'a str>,
}

/// Where a hunk fits in a file.
struct Placed<'a> {
    start: usize,
    removed: usize,
    added: &'a [&'a str],
}

impl<'a> Hunk<'a> {
    /// Takes a context, removed or added line, and says whether it was one.
    pub(super) fn push(&mut self, line: &'a str) -> bool {
        let marked = if line.is_empty() { Some((" ", "")) } else { line.split_at_checked(1) };
        match marked {
            Some(("-", text)) => self.old.push(text),
            Some(("+", text)) => self.new.push(text),
            Some((" ", text)) => {
                self.old.push(text);
                self.new.push(text);
            }
            Some(_) | None => return false,
        }
        true
    }

    /// Finds the hunk's old lines, at or after line `from`.
    fn place(&self, lines: &[&str], from: usize) -> Option<Placed<'_>> {
        let fit = |old: &[&str], added| {
            let at_end = lines.len().checked_sub(old.len()).filter(|_| self.at_end);
            let start = seek(lines, old, from, self.index.or(at_end))?;
            Some(Placed { start, removed: old.len(), added })
        };
        // A blank line between sections reads as context that the file does not have.
        let without_last_blank =
            || fit(self.old.strip_suffix(&[""])?, self.new.strip_suffix(&[""]).unwrap_or(&self.new));
        fit(&self.old, &self.new).or_else(without_last_blank)
    }
}

/// Where `sought` stands in `lines`: an exact match if there is one, else one that ignores outer white space.
fn seek(lines: &[&str], sought: &[&str], from: usize, expected: Option<usize>) -> Option<usize> {
    let trims: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];
    trims.into_iter().find_map(|trim| {
        let fits = |&at: &usize| {
            let here = lines.get(at..).and_then(|rest| rest.get(..sought.len()));
            here.is_some_and(|here| here.iter().zip(sought).all(|(line, sought)| trim(line) == trim(sought)))
        };
        expected.filter(|&at| at >= from).into_iter().chain(from..lines.len()).find(fits)
    })
}

pub(super) fn joined(lines: &[&str], line_end: &str) -> String {
    lines.iter().flat_map(|line| [line, line_end]).collect()
}

/// `None` when a hunk fits nowhere.
pub(super) fn apply(text: &str, hunks: &[Hunk]) -> Option<String> {
    let lines: Vec<&str> = text.lines().collect();
    let mut placed = Vec::new();
    let mut from = 0;
    for hunk in hunks {
        if let Some(after) = hunk.after {
            from = seek(&lines, &[after], from, None)? + 1;
        }
        if hunk.old.is_empty() {
            let start = hunk.index.unwrap_or(usize::MAX).min(lines.len());
            placed.push(Placed { start, removed: 0, added: &hunk.new });
        } else {
            let found = hunk.place(&lines, from)?;
            from = found.start + found.removed;
            placed.push(found);
        }
    }
    placed.sort_by_key(|hunk| hunk.start);
    let mut result = Vec::new();
    let mut copied = 0;
    for Placed { start, removed, added } in placed {
        result.extend(lines.get(copied..start)?.iter().chain(added));
        copied = start + removed;
    }
    result.extend(lines.get(copied..)?);
    let line_end = if text.split('\n').next()?.ends_with('\r') { "\r\n" } else { "\n" };
    Some(joined(&result, line_end))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::super::{Change, Section, codex, unified};
    use super::*;

    fn applied(text: &str, sections: &[Section]) -> Option<String> {
        let Change::Update { hunks, .. } = &sections.first()?.change else { return None };
        apply(text, hunks)
    }

    fn codex(text: &str, body: &str) -> Option<String> {
        let patch = format!("*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch");
        applied(text, &codex::parse(&patch).unwrap())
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
            let patched = applied(&format!("{head}{old}{tail}"), &unified::parse(&diff).unwrap());
            prop_assert_eq!(patched, Some(format!("{head}{new}{tail}")));
        }

        #[test]
        fn an_accepted_patch_names_every_file(body in prop::collection::vec(prop::sample::select(PIECES), 0..7)) {
            let text = format!("*** Begin Patch\n{}\n*** End Patch", body.join("\n"));
            let _ = codex::within(&text);
            let _ = unified::parse(&text).map(|sections| applied("a\na\n", &sections));
            if let Ok(sections) = codex::parse(&text) {
                let _ = applied("a\na\n", &sections);
                prop_assert_eq!(sections.len(), body.iter().filter(|line| line.contains("File: ")).count());
            }
        }
    }
}
