//! Whether commits that no other ref reaches have landed on one all the same, squashed or rebased.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git2::{Commit, Error, Oid, Repository, Tree};

/// A longer branch is not compared, and an older commit elsewhere is not looked at.
pub(super) const MOST_COMMITS: usize = 500;

fn id_at(tree: &Tree, path: &Path) -> Option<Oid> {
    tree.get_path(path).ok().map(|entry| entry.id())
}

fn first_parent<'r>(commit: &Commit<'r>) -> Result<Option<Tree<'r>>, Error> {
    commit.parents().next().map(|parent| parent.tree()).transpose()
}

/// `lost` are those commits, from the tip down, and `others` the tips of the refs that stay.
pub(super) fn have_landed(library: &Repository, lost: &[Oid], others: &[Oid]) -> Result<bool, Error> {
    let (Some(&tip), Some(&oldest)) = (lost.first(), lost.last()) else { return Ok(true) };
    let (wanted, start) = (library.find_commit(tip)?.tree()?, first_parent(&library.find_commit(oldest)?)?);
    let mut paths = BTreeSet::<PathBuf>::new();
    for id in lost {
        let commit = library.find_commit(*id)?;
        if commit.parent_count() <= 1 {
            let diff = library.diff_tree_to_tree(first_parent(&commit)?.as_ref(), Some(&commit.tree()?), None)?;
            paths.extend(diff.deltas().filter_map(|delta| delta.new_file().path().map(PathBuf::from)));
        }
    }
    paths.retain(|path| id_at(&wanted, path) != start.as_ref().and_then(|start| id_at(start, path)));
    if paths.is_empty() {
        return Ok(false);
    }
    let mut walk = library.revwalk()?;
    others.iter().try_for_each(|other| walk.push(*other))?;
    walk.hide(tip)?;
    for id in walk.take(MOST_COMMITS) {
        let commit = library.find_commit(id?)?;
        let tree = commit.tree()?;
        if paths.iter().all(|path| id_at(&tree, path) == id_at(&wanted, path))
            && library.merge_base(tip, commit.id()).is_ok()
        {
            return Ok(true);
        }
        // Where the files had moved on before the squash, it is the change that is the same.
        let Some(before) = first_parent(&commit)? else { continue };
        if paths.iter().all(|path| id_at(&tree, path) != id_at(&before, path))
            && let Ok(base) = library.merge_base(tip, commit.id())
        {
            let change = |from: &Tree, to: &Tree| library.diff_tree_to_tree(Some(from), Some(to), None)?.patchid(None);
            if change(&library.find_commit(base)?.tree()?, &wanted)? == change(&before, &tree)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
