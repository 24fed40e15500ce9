//! Listing the changes that are kept here, and the bookkeeping that a controller asks for.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use hookgate_protocol::text::shorten;
use hookgate_protocol::{
    Change, Changes, Code, Failure, Link, Selection, Settled, THIS_MACHINE, TargetPath, change_id,
};

use crate::audit::mask;
use crate::jobs::StoredJob;
use crate::keep::{MOST_LISTED, Occasion, Visit};
use crate::scope::Scope;
use crate::store::{Header, Item, RecordName, Shelf, Store, unreadable};
use crate::times::spell_time;

pub(super) fn list(which: &Selection, touching: &[TargetPath], scope: &Scope) -> Result<Changes, Failure> {
    let mut warnings = match Visit::new(scope, &scope.cancel).settle(Occasion::Question) {
        Ok(settled) => settled.warnings,
        Err(error) => vec![Failure::io("the newest events may be missing", error).message],
    };
    let (store, mut records) = (Store::of(scope.dirs), Vec::new());
    for name in store.records(Shelf::Changes).map_err(unreadable)? {
        scope.cancel.check()?;
        match store.header(Shelf::Changes, &name) {
            Ok(header) => records.push((name, header)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                warnings.push(Failure::io(format_args!("the change {} cannot be read", name.id), error).message)
            }
        }
    }
    let mut running = Vec::new();
    for name in store.records(Shelf::Open).map_err(unreadable)?.iter().filter(|name| store.is_running(name)) {
        // One that has ended meanwhile is listed, or changed nothing.
        let Ok(header) = store.header(Shelf::Open, name) else { continue };
        warnings.extend(header.command.as_ref().map(|command| {
            format!("`{}` is still running; what it changes can be undone once it has ended", shorten(command, 100))
        }));
        // A command in the foreground may be the very one that asks.
        let is_named = which.id.as_ref() == Some(&header.id);
        if StoredJob::find(&header.id, scope).is_ok_and(|job| job.record.background || is_named) {
            running.push(describe(name, &header, scope));
        }
    }
    let touching = touching.iter().map(|path| scope.locate(path)).collect::<Result<Vec<_>, _>>()?;
    let (undone, reverting) = (undone(&records), reverting(&records));
    let (mut changes, mut positions, mut touched) = (Vec::<Change>::new(), HashMap::new(), HashSet::new());
    for (name, header) in &records {
        let change = Change {
            undone: undone.contains(header.id.as_str()),
            reverts: reverting.contains(header.id.as_str()),
            ..describe(name, header, scope)
        };
        if !which.admits(&change) {
            continue;
        }
        if !touching.is_empty() && touches(&store, name, &touching)? {
            touched.insert(&header.id);
        }
        match positions.get(&header.id).and_then(|&position| changes.get_mut::<usize>(position)) {
            Some(newer) => newer.absorb(change),
            None => {
                positions.insert(&header.id, changes.len());
                changes.push(change);
            }
        }
    }
    changes.retain(|change| touching.is_empty() || touched.contains(&change.id));
    Ok(Changes { changes, running, warnings })
}

/// The changes that an undo has taken back, unless that was taken back in turn. `records` come newest first.
fn undone(records: &[(RecordName, Header)]) -> HashSet<&str> {
    let mut undone = HashSet::new();
    for (_, header) in records {
        if !header.partial && !undone.contains(header.id.as_str()) {
            undone.extend(header.undoes.iter().map(String::as_str));
        }
    }
    undone
}

/// The undos, except those that only take back such an undo and so make a change again.
fn reverting(records: &[(RecordName, Header)]) -> HashSet<&str> {
    let mut reverting = HashSet::new();
    for (_, header) in records.iter().rev() {
        if header.undoes.iter().any(|id| !reverting.contains(id.as_str())) {
            reverting.insert(header.id.as_str());
        }
    }
    reverting
}

fn describe(name: &RecordName, header: &Header, scope: &Scope) -> Change {
    let host = scope.host_name.unwrap_or(THIS_MACHINE).to_owned();
    let (own, root) = match &scope.project {
        Some(project) => (&header.project, &project.root),
        None => (&header.cwd, &scope.cwd),
    };
    let is_part = header.count > 0 || !header.undoes.is_empty() && header.others.is_empty();
    Change {
        id: header.id.clone(),
        time: spell_time(jiff::Timestamp::from_microsecond(name.time).unwrap_or_default()),
        hosts: Vec::from_iter(is_part.then(|| host.clone())),
        host,
        agent: header.agent.clone(),
        session: header.session.clone(),
        op: header.op.clone(),
        command: header.command.clone(),
        paths: header.paths.iter().map(|path| scope.spell(path)).collect(),
        more_paths: header.count.saturating_sub(MOST_LISTED),
        incomplete: header.gap.is_some(),
        unconfirmed: header.unconfirmed && is_part,
        undoes: header.undoes.clone(),
        in_project: own.as_deref() == Some(root) || header.paths.iter().any(|path| path.starts_with(root)),
        others: header.others.clone(),
        ..Change::default()
    }
}

fn touches(store: &Store, name: &RecordName, roots: &[PathBuf]) -> Result<bool, Failure> {
    let (_, items): (_, Vec<Item>) = store.read(Shelf::Changes, name).map_err(unreadable)?;
    let is_within = |path: &Path| roots.iter().any(|root| path.starts_with(root));
    Ok(items.iter().any(|item| match item {
        Item::Tree(tree) => is_within(&tree.path) || roots.iter().any(|root| root.starts_with(&*tree.path)),
        Item::Move(moved) => is_within(&moved.from.path) || is_within(&moved.to),
        Item::Path { .. } | Item::Git(_) => is_within(item.path()),
    }))
}

/// Says whether there was such a change.
pub(super) fn forget(id: &str, scope: &Scope) -> Result<bool, Failure> {
    if scope.host.rules.enforced {
        let message =
            "an enforced host lets no client drop a change; its operator can run `hookgate changes --forget` there";
        return Err(Failure::new(Code::Denied, message));
    }
    let store = Store::of(scope.dirs);
    let mut names = store.records(Shelf::Changes).map_err(unreadable)?;
    names.retain(|name| name.id == id);
    let remove = || {
        let mut writer = store.writer(Visit::limits(scope), &scope.cancel)?;
        let records = names.iter().filter_map(|name| store.read::<Vec<Item>>(Shelf::Changes, name).ok());
        let objects = records.flat_map(|(_, items)| items).filter_map(|item| item.object()).collect();
        for (shelf, name) in names.iter().flat_map(|name| [(Shelf::Dormant, name), (Shelf::Changes, name)]) {
            writer.remove(shelf, name)?;
        }
        writer.disown(objects)
    };
    if !names.is_empty() {
        remove().map_err(|error| Failure::io("cannot drop the change", error))?;
    }
    Ok(!names.is_empty())
}

pub(super) fn settle(change: Option<&str>, scope: &Scope) -> Result<Settled, Failure> {
    let settled = Visit::new(scope, &scope.cancel).settle(Occasion::Over(change));
    settled.map_err(|error| Failure::io("what the call changed has not been compared yet", error))
}

pub(super) fn link(link: &Link, scope: &Scope) -> Result<(), Failure> {
    if !scope.settings.undo.enabled.value {
        return Ok(());
    }
    let visit = Visit::new(scope, &scope.cancel);
    let header = visit.header(&change_id(Some(&link.change))?, &link.op, link.command.as_deref().map(mask));
    let linked = visit.link(
        &Header { others: link.others.clone(), undoes: link.undoes.clone(), partial: link.partial, ..header },
        link.is_over,
    );
    linked.map_err(|error| Failure::io("cannot note where the change lies", error))
}
