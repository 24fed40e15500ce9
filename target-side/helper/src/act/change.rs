//! Applying the steps of a change. All content is staged before the first step takes effect.

use std::io::{self, Read};
use std::os::fd::AsFd;

use hookgate_protocol::{Effect, Failure, Io, Kind, ManifestEntry, Outcome};

use super::put::StagedFile;
use super::remove::{move_to_bin, remove};
use super::tree::{Exactly, StagedTree, TreeReader, put_in_place};
use crate::facts::{OpenPath, manifest};
use crate::keep::{Bin, Kept};
use crate::mask::WithoutMarks;
use crate::prepare::{Content, Step, holds_mark};
use crate::scope::Scope;

enum Ready<'a> {
    File(StagedFile<'a>),
    Tree(StagedTree<'a>),
    Remove(&'a OpenPath),
    /// A removal that is a rename into the store.
    Bin(&'a OpenPath, &'a Bin),
    Move {
        from: &'a OpenPath,
        to: &'a OpenPath,
        manifest: &'a [ManifestEntry],
    },
    /// A move to another device, whose copy is complete.
    Copied(StagedTree<'a>, &'a OpenPath),
}

pub(super) fn apply(steps: &[Step], kept: &Kept, scope: &Scope, io: &mut Io) -> Result<Outcome, Failure> {
    let failed = |step: &Step, error| {
        let place = step.targets().last().map(|target| scope.place(&target.resolved)).unwrap_or_default();
        Failure::io(format_args!("cannot write {place}"), error)
    };
    let mut outcome = Outcome::applied();
    let mut ready = Vec::new();
    for step in steps {
        ready.push(stage(step, kept, scope, io, &mut outcome).map_err(|error| failed(step, error))?);
    }
    // This may wait for the caller, so the paths are verified after it.
    io.cancel.check_before_change()?;
    for step in steps {
        step.targets().try_for_each(OpenPath::verify).map_err(|error| failed(step, error))?;
    }
    for (done, (step, ready)) in steps.iter().zip(ready).enumerate() {
        // A change that has started is better finished.
        let may_start = || if done == 0 { io.cancel.check_before_change() } else { Ok(()) };
        publish(ready, scope, &may_start).map_err(|error| match failed(step, error) {
            failure if done > 0 => failure.with_effect(Effect::Unknown),
            failure => failure,
        })?;
    }
    Ok(outcome)
}

fn stage<'a>(
    step: &'a Step,
    kept: &'a Kept,
    scope: &Scope,
    io: &mut Io,
    outcome: &mut Outcome,
) -> io::Result<Ready<'a>> {
    let mut streamed = || io.input.take().ok_or_else(|| Failure::invalid("give the content, or send it as a stream"));
    let mut copy = |to: &'a OpenPath, manifest: &[ManifestEntry], content: &mut dyn Read, moving: bool| {
        let size = manifest.iter().fold(0, |sum: u64, entry| sum.saturating_add(entry.size));
        let content = &mut Exactly { reader: content, left: size };
        outcome.size = Some(size);
        match manifest {
            [file] if file.kind == Kind::File && !moving => {
                StagedFile::new(to, content, file.mode, scope.dirs, &scope.cancel).map(Ready::File)
            }
            _ => {
                let tree = StagedTree::new(to, manifest, content, (moving, None), scope.dirs, &scope.cancel)?;
                outcome.sha256.clone_from(&tree.sha256);
                Ok(Ready::Tree(tree))
            }
        }
    };
    match step {
        Step::Put { target, content, replacements } => {
            let mut reader: Box<dyn Read> = match content {
                Content::Known(bytes) => Box::new(bytes.as_slice()),
                _ => Box::new(WithoutMarks::new(streamed()?, |mark: &str| holds_mark(target, mark))),
            };
            let file = StagedFile::new(target, &mut reader, 0o666, scope.dirs, &scope.cancel)?;
            outcome.size = Some(outcome.size.unwrap_or(0) + file.size);
            outcome.replacements =
                replacements.map(|count| count + outcome.replacements.unwrap_or(0)).or(outcome.replacements);
            Ok(Ready::File(file))
        }
        Step::Remove(target) => {
            Ok(kept.bin_for(&target.resolved).map_or(Ready::Remove(target), |bin| Ready::Bin(target, bin)))
        }
        Step::Transfer { from, to, manifest, moving: true } => {
            let device = |target: &OpenPath| rustix::fs::fstat(&target.directory).map(|stat| stat.st_dev);
            if device(from)? == device(to)? {
                Ok(Ready::Move { from, to, manifest })
            } else {
                copy_for_move(from, to, manifest, scope)
            }
        }
        Step::Transfer { from, to, manifest, .. } => copy(to, manifest, &mut TreeReader::new(from, manifest)?, false),
        // What hooks were shown is what is written.
        Step::Import { to, manifest, moving, content: Content::Known(bytes) } => {
            copy(to, manifest, &mut bytes.as_slice(), *moving)
        }
        Step::Import { to, manifest, moving, .. } => copy(to, manifest, &mut streamed()?, *moving),
        Step::Blocked(_, failure) => Err(failure.clone().into()),
    }
}

fn copy_for_move<'a>(
    from: &'a OpenPath,
    to: &'a OpenPath,
    manifest: &[ManifestEntry],
    scope: &Scope,
) -> io::Result<Ready<'a>> {
    let content = &mut TreeReader::new(from, manifest)?;
    let tree = StagedTree::new(to, manifest, content, (true, Some(from)), scope.dirs, &scope.cancel)?;
    if manifest::digest(&manifest::of(from, &scope.cancel)?) != manifest::digest(manifest) {
        return Err(from.changed().into());
    }
    Ok(Ready::Copied(tree, from))
}

/// `may_start` is asked again after anything that can take long.
fn publish(ready: Ready, scope: &Scope, may_start: &dyn Fn() -> Result<(), Failure>) -> io::Result<()> {
    may_start()?;
    let remove = |target: &OpenPath| remove(target, &scope.place(&target.resolved), &scope.cancel);
    match ready {
        Ready::File(file) => file.publish(scope.dirs, may_start),
        Ready::Tree(tree) => tree.publish(scope.dirs),
        Ready::Remove(target) => Ok(remove(target)?),
        Ready::Bin(target, bin) => Ok(move_to_bin(target, bin, &scope.place(&target.resolved), &scope.cancel)?),
        Ready::Copied(tree, source) => {
            tree.publish(scope.dirs)?;
            Ok(remove(source).map_err(|failure| failure.with_effect(Effect::Unknown))?)
        }
        Ready::Move { from, to, manifest } => match put_in_place(from.directory.as_fd(), &from.name, to, scope.dirs) {
            // Two mounts of one device show themselves only now.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                publish(copy_for_move(from, to, manifest, scope)?, scope, may_start)
            }
            renamed => renamed,
        },
    }
}
