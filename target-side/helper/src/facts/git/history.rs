//! Reading, packing and putting back the parts of a repository that Git's discards change.
//!
//! All of it goes through git2, which runs no hook or filter that the repository configures.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use git2::{ErrorCode, Oid, PackBuilder, Repository};
use serde::{Deserialize, Serialize};

use super::{head, open};

pub(super) const STASH: &str = "refs/stash";
const REFLOG_MESSAGE: &str = "hookgate undo";

/// Something in a repository that undo can put back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum GitPart {
    /// A branch by its full name, or a detached `HEAD`.
    Reference(String),
    Index,
    Stashes,
}

/// The ids that a part holds, each with its message. Only the stashes have more than one, and have messages.
pub(crate) type GitValue = Vec<(String, String)>;

/// An open repository.
pub(crate) struct History(Repository);

fn failed(error: git2::Error) -> io::Error {
    io::Error::other(error.message().to_owned())
}

impl GitPart {
    /// As Git's directory names it.
    pub(crate) fn file(&self) -> &str {
        match self {
            Self::Reference(name) => name,
            Self::Index => "index",
            Self::Stashes => STASH,
        }
    }

    /// As messages name it.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Reference(name) => name.replacen("refs/heads/", "branch ", 1),
            Self::Index => "index".into(),
            Self::Stashes => "stashes".into(),
        }
    }
}

impl History {
    pub(crate) fn at(root: &Path) -> io::Result<Self> {
        open(root).map(Self).map_err(failed)
    }

    /// Where its branches lie, which need not be inside the worktree.
    pub(crate) fn directory(&self) -> PathBuf {
        self.0.commondir().join("refs")
    }

    /// `None` is the current branch.
    pub(crate) fn branch(&self, name: Option<&str>) -> io::Result<GitPart> {
        let current = || Ok(self.0.find_reference("HEAD")?.symbolic_target()?.unwrap_or("HEAD").to_owned());
        name.map_or_else(current, |name| Ok(format!("refs/heads/{name}"))).map(GitPart::Reference).map_err(failed)
    }

    /// The index is read by writing it as a tree, as `git stash` does.
    pub(crate) fn read(&self, part: &GitPart) -> io::Result<GitValue> {
        let only = |id: Oid| vec![(id.to_string(), String::new())];
        let read = || match part {
            GitPart::Reference(name) => match self.0.refname_to_id(name) {
                Err(error) if error.code() == ErrorCode::NotFound => Ok(Vec::new()),
                id => id.map(only),
            },
            GitPart::Index => self.0.index()?.write_tree().map(only),
            GitPart::Stashes if self.0.find_reference(STASH).is_err() => Ok(Vec::new()),
            GitPart::Stashes => {
                let describe = |entry: git2::ReflogEntry| {
                    (entry.id_new().to_string(), String::from_utf8_lossy(entry.message_bytes().unwrap_or(b"")).into())
                };
                Ok(self.0.reflog(STASH)?.iter().map(describe).collect())
            }
        };
        read().map_err(failed)
    }

    /// Writes a pack of the objects that only this part holds, so that they outlast `git gc`.
    /// `target` is a revision that will go on holding its own, and the refs in `going` will not.
    pub(crate) fn pack(
        &self,
        part: &GitPart,
        value: &GitValue,
        target: Option<&str>,
        going: &[&str],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut pack = self.0.packbuilder().map_err(failed)?;
        let ids: Vec<Oid> = value.iter().map(|(id, _)| Oid::from_str(id)).collect::<Result<_, _>>().map_err(failed)?;
        let chosen = match part {
            GitPart::Index => ids.iter().try_for_each(|tree| self.add_staged(*tree, &mut pack)),
            GitPart::Reference(name) => self.add_commits(&ids, &[going, &[name]].concat(), target, &mut pack),
            GitPart::Stashes => self.add_commits(&ids, going, None, &mut pack),
        };
        chosen.map_err(failed)?;
        let mut written = Ok(());
        let packed = pack.foreach(|bytes| {
            written = out.write_all(bytes);
            written.is_ok()
        });
        written.and(packed.map_err(failed))
    }

    fn add_commits(
        &self,
        tips: &[Oid],
        going: &[&str],
        target: Option<&str>,
        pack: &mut PackBuilder,
    ) -> Result<(), git2::Error> {
        let mut walk = self.0.revwalk()?;
        tips.iter().try_for_each(|tip| walk.push(*tip))?;
        let is_lasting =
            |other: &git2::Reference| going.iter().chain([&STASH]).all(|name| name.as_bytes() != other.name_bytes());
        let others = self.0.references()?.flatten().filter(is_lasting).filter_map(|other| other.peel_to_commit().ok());
        let target = target.and_then(|target| self.0.revparse_single(target).ok()?.peel_to_commit().ok());
        others.chain(target).try_for_each(|commit| walk.hide(commit.id()))?;
        pack.insert_walk(&mut walk)
    }

    fn add_staged(&self, tree: Oid, pack: &mut PackBuilder) -> Result<(), git2::Error> {
        let staged = self.0.find_tree(tree)?;
        pack.insert_object(tree, None)?;
        for delta in self.0.diff_tree_to_tree(head::tree(&self.0)?.as_ref(), Some(&staged), None)?.deltas() {
            let on_the_way = delta.new_file().path().into_iter().flat_map(Path::ancestors);
            for entry in on_the_way.filter_map(|path| staged.get_path(path).ok()) {
                // A submodule's commit lies in another repository.
                if entry.kind() != Some(git2::ObjectType::Commit) {
                    pack.insert_object(entry.id(), None)?;
                }
            }
        }
        Ok(())
    }

    /// Adds a pack's objects to the repository, if any of `value` has gone from it.
    pub(crate) fn unpack(&self, value: &GitValue, pack: &mut dyn Read) -> io::Result<()> {
        let objects = self.0.odb().map_err(failed)?;
        if value.iter().all(|(id, _)| Oid::from_str(id).is_ok_and(|id| objects.exists(id))) {
            return Ok(());
        }
        let mut writer = objects.packwriter().map_err(failed)?;
        io::copy(pack, &mut writer)?;
        writer.commit().and_then(|_| objects.refresh()).map_err(failed)
    }

    /// Stashes are only added to those that are there.
    pub(crate) fn write(&self, part: &GitPart, value: &GitValue) -> io::Result<()> {
        let present = self.read(part)?;
        let write = || match (part, value.first()) {
            (GitPart::Reference(name), None) => self.0.find_reference(name)?.delete(),
            (GitPart::Reference(name), Some((id, _))) => {
                self.0.reference(name, Oid::from_str(id)?, true, REFLOG_MESSAGE).map(drop)
            }
            (GitPart::Index, tree) => tree.into_iter().try_for_each(|(tree, _)| {
                let mut index = self.0.index()?;
                index.read_tree(&self.0.find_tree(Oid::from_str(tree)?)?)?;
                index.write()
            }),
            (GitPart::Stashes, _) => {
                self.0.reference_ensure_log(STASH)?;
                let mut dropped = value.iter().rev().filter(|stash| !present.contains(stash));
                dropped
                    .try_for_each(|(id, message)| self.0.reference(STASH, Oid::from_str(id)?, true, message).map(drop))
            }
        };
        write().map_err(failed)
    }
}
