//! The patch format of Codex's `apply_patch`.

use hookgate_target::protocol::Failure;

use super::patch::{Change, Hunk, Section, malformed};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

fn header(line: &str) -> Option<Section<'_>> {
    let (kind, path) = line.strip_prefix("*** ")?.split_once(" File: ")?;
    let change = match kind {
        "Add" => Change::Add(Vec::new()),
        "Delete" => Change::Delete,
        "Update" => Change::Update { moved_to: None, hunks: Vec::new() },
        _ => return None,
    };
    Some(Section { path, change })
}

/// Says whether the line belongs to the section.
fn extend<'a>(change: &mut Change<'a>, line: &'a str) -> bool {
    let (moved_to, hunks) = match change {
        Change::Add(lines) => return line.strip_prefix('+').map(|text| lines.push(text)).is_some(),
        Change::Delete => return false,
        Change::Update { moved_to, hunks } => (moved_to, hunks),
    };
    let marker = line.trim_end();
    if let Some(to) = marker.strip_prefix("*** Move to: ") {
        return hunks.is_empty() && moved_to.replace(to).is_none();
    }
    if marker == "@@" || marker.starts_with("@@ ") {
        hunks.push(Hunk { after: marker.strip_prefix("@@ "), ..Hunk::default() });
        return true;
    }
    if hunks.is_empty() {
        hunks.push(Hunk::default());
    }
    hunks.last_mut().is_some_and(|hunk| {
        hunk.at_end |= marker == "*** End of File";
        marker == "*** End of File" || hunk.push(line)
    })
}

/// Anything that is not understood is an error, so that no path goes unjudged.
pub(super) fn parse(text: &str) -> Result<Vec<Section<'_>>, Failure> {
    let mut lines = (1..).zip(text.lines());
    // Codex accepts a patch that is still wrapped in its here-document.
    let first = lines.find(|(_, line)| !line.trim().is_empty() && !line.contains("<<"));
    if first.is_none_or(|(_, line)| line.trim() != BEGIN) {
        return Err(malformed(first.map_or(1, |(number, _)| number), "should be `*** Begin Patch`"));
    }
    let mut sections: Vec<Section> = Vec::new();
    while let Some((number, line)) = lines.next() {
        // Within an update, a leading space makes any line context.
        let in_update = matches!(sections.last(), Some(Section { change: Change::Update { .. }, .. }));
        let marker = if in_update { line.trim_end() } else { line.trim() };
        if marker == END {
            return match lines.find(|(_, line)| line.contains("***")) {
                Some((number, _)) => Err(malformed(number, "follows `*** End Patch`")),
                None if sections.is_empty() => Err(malformed(number, "ends it before any file is named")),
                None => Ok(sections),
            };
        }
        if let Some(section) = header(marker) {
            sections.push(section);
        } else if !sections.last_mut().is_some_and(|section| extend(&mut section.change, line))
            && !marker.is_empty()
            && !marker.starts_with("*** Environment ID:")
        {
            return Err(malformed(number, "is neither a file's header nor a line of a change"));
        }
    }
    Err(malformed(text.lines().count(), "is its last, and is not `*** End Patch`"))
}

/// The patches that a command hands to the `apply_patch` program, each with the operands of the `cd`s before it.
pub(super) fn within(command: &str) -> impl Iterator<Item = (Vec<String>, Vec<Section<'_>>)> {
    let (mut rest, mut directories) = (command, Vec::new());
    let candidates = std::iter::from_fn(move || {
        let (shell, from_begin) = rest.split_at_checked(rest.find(BEGIN)?)?;
        let patch;
        let end = from_begin.find(&format!("\n{END}")).map(|newline| newline + 1).or_else(|| from_begin.rfind(END))?;
        (patch, rest) = from_begin.split_at_checked(end + END.len())?;
        let steps = shell.split(['\n', ';', '&', '(']).filter_map(shlex::split);
        directories.extend(
            steps
                .filter_map(|words| <[String; 2]>::try_from(words).ok())
                .filter(|[program, _]| program == "cd")
                .map(|[_, to]| to),
        );
        let is_applied = shell
            .trim_end()
            .lines()
            .last()
            .is_some_and(|line| line.contains("apply_patch") || line.contains("applypatch"));
        Some(is_applied.then(|| parse(patch).ok()).flatten().map(|sections| (directories.clone(), sections)))
    });
    candidates.flatten()
}
