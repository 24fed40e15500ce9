//! The uncommitted work in a worktree.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{Delta, IndexEntryFlag, ObjectType, Oid, Repository, Status, StatusOptions};
use hookgate_shell::Change;

use super::{head, program};

/// A change of no kind yet, at a path as Git spells it.
fn change_at(name: &[u8]) -> Change {
    let path = Path::new(OsStr::from_bytes(name)).components().collect();
    Change { path, is_directory: name.ends_with(b"/"), ..Change::default() }
}

fn holds(file: &Path, id: Oid) -> bool {
    Oid::hash_file(ObjectType::Blob, file) == Ok(id)
}

pub(super) fn by_library(library: &Repository, root: &Path, with_ignored: bool) -> Result<Vec<Change>, git2::Error> {
    let mut options = StatusOptions::new();
    options.include_untracked(true).include_ignored(with_ignored).exclude_submodules(true);
    let describe = |entry: git2::StatusEntry| {
        let (status, change) = (entry.status(), change_at(entry.path_bytes()));
        // After `git rm --cached` a file is untracked, and a reset would still write over it.
        let removed = entry.head_to_index().filter(|_| status.contains(Status::INDEX_DELETED | Status::WT_NEW));
        let differs = removed.is_some_and(|delta| !holds(&root.join(&change.path), delta.old_file().id()));
        Change {
            staged: differs || status.intersects(Status::INDEX_NEW | Status::INDEX_MODIFIED | Status::INDEX_TYPECHANGE),
            edited: status.intersects(Status::WT_MODIFIED | Status::WT_TYPECHANGE | Status::CONFLICTED),
            conflicted: status.is_conflicted(),
            untracked: status.is_wt_new(),
            ignored: status.is_ignored(),
            ..change
        }
    };
    let mut changes: Vec<Change> = library.statuses(Some(&mut options))?.iter().map(describe).collect();
    for entry in library.index()?.iter().filter(|entry| IndexEntryFlag::from_bits_truncate(entry.flags).is_valid()) {
        let change = Change { edited: true, hidden: true, ..change_at(&entry.path) };
        let file = root.join(&change.path);
        changes.extend((file.is_file() && !holds(&file, entry.id)).then_some(change));
    }
    if with_ignored {
        changes.extend(ignored_beside_tracked(library, root)?);
    }
    Ok(changes)
}

/// libgit2's status leaves out what an ignored directory holds once a file in it is tracked.
fn ignored_beside_tracked(library: &Repository, root: &Path) -> Result<Vec<Change>, git2::Error> {
    let files: Vec<PathBuf> = library.index()?.iter().map(|entry| change_at(&entry.path).path).collect();
    let directories: BTreeSet<&Path> = files.iter().flat_map(|file| file.ancestors().skip(1)).collect();
    let tracked: BTreeSet<&Path> = files.iter().map(PathBuf::as_path).chain(directories.iter().copied()).collect();
    let mut found = Vec::new();
    for directory in directories.into_iter().filter(|it| it.parent().is_some() && root.join(it).is_dir()) {
        if !library.is_path_ignored(directory)? {
            continue;
        }
        let entries = std::fs::read_dir(root.join(directory)).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        for entry in entries.map_err(|error| git2::Error::from_str(&error.to_string()))? {
            let (path, is_directory) = (directory.join(entry.file_name()), entry.path().is_dir());
            if !tracked.contains(path.as_path()) {
                found.push(Change { path, is_directory, ignored: true, ..Change::default() });
            }
        }
    }
    Ok(found)
}

pub(super) fn by_program(root: &Path, with_ignored: bool) -> Result<Vec<Change>, String> {
    let describe = |([index, tree, _], name): (&[u8; 3], &[u8])| {
        let conflicted = [*index, *tree].contains(&b'U') || [*index, *tree] == *b"AA";
        Change {
            staged: b"AMT".contains(index) && !conflicted,
            edited: b"MTA".contains(tree) || conflicted,
            conflicted,
            untracked: *index == b'?',
            ignored: *index == b'!',
            ..change_at(name)
        }
    };
    let listing = program::status(root, with_ignored)?;
    Ok(program::records(&listing).filter_map(|record| record.split_first_chunk()).map(describe).collect())
}

/// What lies where `revision` has a file that the last commit lacks, unless it is that very file.
pub(super) fn in_the_way_by_library(
    library: &Repository,
    root: &Path,
    revision: &str,
) -> Result<Vec<Change>, git2::Error> {
    let wanted = library.revparse_single(revision)?.peel_to_tree()?;
    let diff = library.diff_tree_to_tree(head::tree(library)?.as_ref(), Some(&wanted), None)?;
    let mut found = Vec::new();
    for file in diff.deltas().filter(|delta| delta.status() == Delta::Added).map(|delta| delta.new_file()) {
        let is_submodule = file.mode() == git2::FileMode::Commit;
        let obstacle = file.path().filter(|_| !is_submodule).and_then(|path| obstacle_to(root, path));
        if let Some(change) = obstacle.filter(|change| !holds(&root.join(&change.path), file.id())) {
            let ignored = library.is_path_ignored(&change.path)?;
            found.push(Change { ignored, untracked: !ignored, ..change });
        }
    }
    Ok(found)
}

pub(super) fn in_the_way_by_program(root: &Path, revision: &str) -> Result<Vec<Change>, String> {
    let lacking =
        ["diff-index", "--cached", "--diff-filter=D", "--name-only", "-z", "--end-of-options", revision, "--"];
    let listing = program::run(root, &lacking)?;
    let obstacles = program::records(&listing).filter_map(|name| obstacle_to(root, &change_at(name).path));
    Ok(obstacles.map(|change| Change { untracked: true, ..change }).collect())
}

/// Whatever is at the path, or a file where it needs a directory.
fn obstacle_to(root: &Path, path: &Path) -> Option<Change> {
    let (nearest, found) =
        path.ancestors().find_map(|above| Some((above, root.join(above).symlink_metadata().ok()?)))?;
    let change = Change { path: nearest.into(), is_directory: found.is_dir(), ..Change::default() };
    (nearest == path || !found.is_dir()).then_some(change)
}
