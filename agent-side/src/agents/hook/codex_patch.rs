//! The patch format of Codex's `apply_patch`.

use hookgate_protocol::{Code, Failure};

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

fn steps(shell: &str) -> impl Iterator<Item = &str> {
    let mut quote = None;
    shell.split(move |c| {
        quote = match quote {
            None if c == '\'' || c == '"' => Some(c),
            Some(open) if open == c => None,
            unchanged => unchanged,
        };
        // A here-document's apostrophe opens nothing, so each line starts afresh.
        quote = quote.filter(|_| c != '\n');
        quote.is_none() && "\n;&(|".contains(c)
    })
}

fn applies(step: &str) -> bool {
    step.split_whitespace().next().is_some_and(|program| matches!(program, "apply_patch" | "applypatch"))
}

fn unseen() -> Failure {
    let message = "hookgate cannot tell what this apply_patch would change. Use the apply_patch tool, or give the \
                   program its patch in a plain here-document, with any directory spelt out.";
    Failure::new(Code::Denied, message)
}

/// A patch, and the operands of the `cd`s before it.
type Applied<'a> = (Vec<String>, Vec<Section<'a>>);

/// The patches that a command hands to the `apply_patch` program. A use whose patch cannot be seen is an error.
pub(super) fn within(command: &str) -> Result<Vec<Applied<'_>>, Failure> {
    let (mut rest, mut directories, mut patches, mut uses) = (command, Vec::<String>::new(), Vec::new(), 0);
    while let Some((shell, patch, after)) = next_patch(rest) {
        let words = steps(shell).filter_map(shlex::split).filter_map(|words| <[String; 2]>::try_from(words).ok());
        directories.extend(words.filter(|[program, _]| program == "cd").map(|[_, to]| to));
        uses += steps(shell).filter(|step| applies(step)).count();
        let last_line = shell.trim_end().lines().last().unwrap_or_default();
        let is_placed = !directories.iter().any(|directory| directory.contains(['$', '`']));
        if is_placed && (last_line.contains("apply_patch") || last_line.contains("applypatch")) {
            patches.extend(parse(patch).map(|sections| (directories.clone(), sections)));
        }
        rest = after;
    }
    // What follows a patch starts with the quote that closes it, if any.
    uses += steps(rest.trim_start_matches(['\'', '"'])).filter(|step| applies(step)).count();
    if uses > patches.len() { Err(unseen()) } else { Ok(patches) }
}

/// What stands before the first patch, the patch, and what follows it.
fn next_patch(text: &str) -> Option<(&str, &str, &str)> {
    let (shell, from_begin) = text.split_at_checked(text.find(BEGIN)?)?;
    let end = from_begin.find(&format!("\n{END}")).map(|newline| newline + 1).or_else(|| from_begin.rfind(END))?;
    from_begin.split_at_checked(end + END.len()).map(|(patch, after)| (shell, patch, after))
}
