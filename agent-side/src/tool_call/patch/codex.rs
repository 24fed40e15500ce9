//! The patch format of Codex's `apply_patch`.

use hookgate_protocol::{Code, Failure};

use super::{Change, Hunk, Section, malformed};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const PROGRAMS: [&str; 2] = ["apply_patch", "applypatch"];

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
        Change::Add(lines) => {
            let added = line.strip_prefix('+');
            lines.extend(added);
            return added.is_some();
        }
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
    let Some(hunk) = hunks.last_mut() else { return false };
    if marker == "*** End of File" {
        hunk.at_end = true;
        return true;
    }
    hunk.push(line)
}

/// Anything that is not understood is an error, so that no path goes unjudged.
pub(crate) fn parse(text: &str) -> Result<Vec<Section<'_>>, Failure> {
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
            continue;
        }
        let is_taken = sections.last_mut().is_some_and(|section| extend(&mut section.change, line));
        let is_ignored = marker.is_empty() || marker.starts_with("*** Environment ID:");
        if !is_taken && !is_ignored {
            return Err(malformed(number, "is neither a file's header nor a line of a change"));
        }
    }
    Err(malformed(text.lines().count(), "is its last, and is not `*** End Patch`"))
}

/// Splits shell text roughly into simple commands.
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

/// How often the text runs the `apply_patch` program.
fn count_uses(shell: &str) -> usize {
    let programs = steps(shell).filter_map(|step| step.split_whitespace().next());
    programs.filter(|program| PROGRAMS.contains(program)).count()
}

fn cd_operand(step: &str) -> Option<String> {
    let [program, operand] = <[String; 2]>::try_from(shlex::split(step)?).ok()?;
    (program == "cd").then_some(operand)
}

fn unseen() -> Failure {
    let message = "hookgate cannot tell what this apply_patch would change. Use the apply_patch tool, or give the \
                   program its patch in a plain here-document, with any directory spelt out.";
    Failure::new(Code::Denied, message)
}

/// A patch inside a shell command.
pub(crate) struct Embedded<'a> {
    /// The operands of the `cd`s before it.
    pub(crate) directories: Vec<String>,
    pub(crate) sections: Vec<Section<'a>>,
}

/// The patches that a command hands to the `apply_patch` program. A use whose patch cannot be seen is an error.
pub(crate) fn within(command: &str) -> Result<Vec<Embedded<'_>>, Failure> {
    let mut rest = command;
    let mut directories = Vec::new();
    let mut patches = Vec::new();
    let mut uses = 0;
    while let Some((shell, patch, after)) = next_patch(rest) {
        directories.extend(steps(shell).filter_map(cd_operand));
        uses += count_uses(shell);
        let last_line = shell.trim_end().lines().last().unwrap_or_default();
        let is_applied = PROGRAMS.iter().any(|program| last_line.contains(program));
        let is_directory_known = !directories.iter().any(|directory| directory.contains(['$', '`']));
        if is_applied
            && is_directory_known
            && let Ok(sections) = parse(patch)
        {
            patches.push(Embedded { directories: directories.clone(), sections });
        }
        rest = after;
    }
    // What follows a patch starts with the quote that closes it, if any.
    uses += count_uses(rest.trim_start_matches(['\'', '"']));
    if uses > patches.len() { Err(unseen()) } else { Ok(patches) }
}

/// What stands before the first patch, the patch, and what follows it.
fn next_patch(text: &str) -> Option<(&str, &str, &str)> {
    let (shell, from_begin) = text.split_at_checked(text.find(BEGIN)?)?;
    let end = from_begin.find(&format!("\n{END}")).map(|newline| newline + 1).or_else(|| from_begin.rfind(END))?;
    from_begin.split_at_checked(end + END.len()).map(|(patch, after)| (shell, patch, after))
}
