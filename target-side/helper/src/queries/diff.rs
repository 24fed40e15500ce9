//! The net effect of some changes, as a unified diff.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use hookgate_config::Decision;
use hookgate_protocol::text::show_path;
use hookgate_protocol::{CHUNK, Channel, Failure, Io, Kind, Selection};
use hookgate_shell::{Act, Resolved};

use crate::hooks;
use crate::scope::Scope;
use crate::store::{Inspector, Item, State, is_as, open_file, unreadable};
use crate::undo::{Archive, Versions};
use crate::wide::as_text;

const LARGEST_SHOWN: u64 = 8 << 20;
/// After this long the diff of one file is right, but not the shortest.
const LONGEST_SEARCH: Duration = Duration::from_secs(1);

pub(super) fn stream(which: &Selection, scope: &Scope, io: &mut Io) -> Result<(), Failure> {
    let archive = Archive::new(scope);
    let changes = archive.changes(which)?;
    let items = || changes.iter().flat_map(|(_, items)| items);
    let mut send = |text: String| {
        io.cancel.check()?;
        let sent = text.as_bytes().chunks(CHUNK).try_for_each(|chunk| (io.output)(Channel::Stdout, chunk));
        sent.map_err(|error| Failure::io("cannot pass on the diff", error))
    };
    items().rev().filter_map(|item| remark_on(item, scope)).try_for_each(&mut send)?;
    let net = archive.net_effect(items()).map_err(unreadable)?;
    let mut changed: Vec<_> = net.iter().filter(|(_, versions)| !versions.before.is_same(&versions.after)).collect();
    changed.sort_by(|(one, _), (other, _)| one.0.cmp(&other.0));
    changed.into_iter().try_for_each(|(path, versions)| send(diff_of(path, versions, &archive, scope)))
}

fn name_of(path: &Path, scope: &Scope) -> String {
    show_path(scope.shortened(path))
}

/// What a diff has no form for. `patch` passes over such lines.
fn remark_on(item: &Item, scope: &Scope) -> Option<String> {
    match item {
        Item::Move(moved) => {
            Some(format!("# moved {} to {}\n", name_of(&moved.from.path, scope), name_of(&moved.to, scope)))
        }
        Item::Git(entry) => Some(format!("# Git's {} changed in {}\n", entry.part.name(), scope.place(&entry.root))),
        Item::Path { .. } | Item::Tree(_) => None,
    }
}

fn diff_of(path: &Path, versions: &Versions, archive: &Archive, scope: &Scope) -> String {
    let (Versions { before, after, .. }, name) = (versions, name_of(path, scope));
    let remark = |what: &str| format!("# {name}: {what}\n");
    let mut text = String::new();
    if before.kind == after.kind && before.mode != after.mode {
        text += &remark(&format!("the mode {:o} became {:o}", before.mode, after.mode));
    }
    if before.kind != after.kind && before.kind != Kind::File && after.kind != Kind::File
        || before.target != after.target
    {
        text += &remark(&transition(before, after));
    }
    if before.kind != Kind::File && after.kind != Kind::File || before.id.is_some() && before.id == after.id {
        return text;
    }
    match contents(path, versions, archive, scope) {
        Ok((old, new)) if old == new && before.kind != after.kind => text + &remark(&transition(before, after)),
        Ok((old, new)) => {
            let label = |side, state: &State| {
                if state.kind == Kind::File { format!("{side}/{name}") } else { "/dev/null".into() }
            };
            let diff = similar::TextDiff::configure().timeout(LONGEST_SEARCH).diff_lines(&old, &new);
            text + &diff.unified_diff().header(&label("a", before), &label("b", after)).to_string()
        }
        Err(why) => text + &remark(&format!("{}; {why}", transition(before, after))),
    }
}

fn transition(before: &State, after: &State) -> String {
    match (before.kind, after.kind) {
        (Kind::Missing, _) => format!("{} was made", outline(after)),
        (_, Kind::Missing) => format!("{} was removed", outline(before)),
        _ => format!("{} became {}", outline(before), outline(after)),
    }
}

fn outline(state: &State) -> String {
    match (state.kind, &state.target) {
        (Kind::File, _) => format!("a file of {} bytes", state.size),
        (_, Some(target)) => format!("a link to {}", show_path(target)),
        (kind, None) => format!("a {}", kind.name()),
    }
}

/// The text before and after, or why that is not shown.
fn contents(
    path: &Path,
    versions: &Versions,
    archive: &Archive,
    scope: &Scope,
) -> Result<(String, String), &'static str> {
    let reading = scope.criteria().objections_to(scope.file(Act::Read, &Resolved::assumed(path, Kind::File)));
    if reading.objections().any(|finding| finding.rule == hookgate_judge::SETTINGS_BROKEN) {
        return Err("no content is shown while the settings are broken, and `hookgate doctor` says where");
    }
    if reading.decision() != Decision::Allow || !hooks::allow_reading(scope, path, path) {
        return Err("the policy does not let its content be shown");
    }
    let text_of = |state: &State, in_tree: Option<&Path>| {
        if state.kind != Kind::File {
            return Ok(String::new());
        }
        if state.size > LARGEST_SHOWN {
            return Err("it is too large to show");
        }
        let is_there = || Inspector::default().look(path).is_ok_and(|now| is_as(&now, state, &scope.cancel));
        let on_disk = || Some(Box::new(is_there().then(|| open_file(path).ok())??) as Box<dyn Read>);
        let mut bytes = Vec::new();
        let content = archive.open(path, state, in_tree).ok().or_else(on_disk);
        content
            .and_then(|content| content.take(LARGEST_SHOWN).read_to_end(&mut bytes).ok())
            .ok_or("one of the two is not kept")?;
        as_text(&bytes).ok_or("it is not text")
    };
    Ok((text_of(&versions.before, versions.in_tree.as_deref())?, text_of(&versions.after, None)?))
}
