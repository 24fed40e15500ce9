//! Resolving a change to files into steps, with the facts that each rests on.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::path::PathBuf;

use hookgate_judge::{Fact, FileFact};
use hookgate_protocol::{Event, Failure, Kind, ManifestEntry, Part, Replacement, TargetPath};
use hookgate_shell::{Act, Follow};

use super::steps::read_whole;
use super::{Content, Step, edit};
use crate::facts::{OpenPath, manifest};
use crate::scope::Scope;
use crate::sys;

/// A batch of more steps could run out of file handles under the usual limit.
const FEW_STEPS: usize = 100;

#[derive(Default)]
struct Steps {
    list: Vec<Step>,
    /// The place in `list` of the step that touches each path.
    by_path: BTreeMap<PathBuf, usize>,
}

impl Steps {
    /// The write or edit of this file so far. Several changes to one file become one write.
    fn earlier_put(&mut self, target: &OpenPath) -> Option<&mut Step> {
        let step = self.list.get_mut(*self.by_path.get(&target.resolved)?)?;
        matches!(step, Step::Put { .. } | Step::Blocked(..)).then_some(step)
    }

    fn overlaps(&self, target: &OpenPath) -> bool {
        let path = target.resolved.as_path();
        let mut following = self.by_path.range::<std::path::Path, _>((Included(path), Unbounded));
        following.next().is_some_and(|(next, _)| next.starts_with(path))
            || path.ancestors().any(|above| self.by_path.contains_key(above))
    }

    /// Whether an earlier step writes the same file under another name.
    fn shares_file(&self, step: &Step, target: &OpenPath) -> bool {
        let is_write = |step: &&Step| matches!(step, Step::Put { .. });
        let has_other_names = is_write(&step) && target.stat.is_some_and(|stat| stat.st_nlink > 1);
        has_other_names
            && self.list.iter().filter(is_write).flat_map(Step::targets).any(|other| target.same_object(other))
    }

    fn push(&mut self, step: Step, scope: &Scope) -> Result<(), Failure> {
        if let Step::Put { target, .. } | Step::Blocked(target, _) = &step
            && let Some(earlier) = self.earlier_put(target)
        {
            if !matches!(earlier, Step::Blocked(..)) {
                *earlier = step;
            }
            return Ok(());
        }
        if let Some(target) =
            step.targets().find(|target| !scope.advises && (self.overlaps(target) || self.shares_file(&step, target)))
        {
            let place = scope.place(&target.resolved);
            return Err(Failure::invalid(format!(
                "two steps of the batch touch {place}; send them one after the other"
            )));
        }
        self.by_path.extend(step.targets().map(|target| (target.resolved.clone(), self.list.len())));
        self.list.push(step);
        Ok(())
    }
}

pub(super) fn steps_of(event: &Event<TargetPath>, scope: &Scope, facts: &mut Vec<Fact>) -> Result<Vec<Step>, Failure> {
    let events = match event {
        Event::Batch { events } => {
            let fits = |event: &Event<_>| {
                matches!(
                    event,
                    Event::Write { content: Some(_), .. }
                        | Event::Edit { .. }
                        | Event::Delete { .. }
                        | Event::Move { .. }
                )
            };
            if !events.iter().all(fits) {
                return Err(Failure::invalid(
                    "a batch holds only writes with their content, edits, deletions and moves",
                ));
            }
            events.as_slice()
        }
        single => std::slice::from_ref(single),
    };
    if events.len() > FEW_STEPS {
        sys::allow_many_handles();
    }
    let mut steps = Steps::default();
    for event in events {
        let step = step_of(event, scope, &mut steps, facts)?;
        steps.push(step, scope)?;
    }
    Ok(steps.list)
}

fn step_of(
    event: &Event<TargetPath>,
    scope: &Scope,
    steps: &mut Steps,
    facts: &mut Vec<Fact>,
) -> Result<Step, Failure> {
    Ok(match event {
        Event::Write { path, content } => {
            let target = scope.open(path, Follow::Last)?;
            let mut fact = scope.file(Act::Write, &target.describe());
            fact.blank = content.as_ref().is_some_and(|content| is_blank(&content.0));
            facts.push(fact.into());
            Step::Put { target, content: Content::given(content.as_ref()), replacements: None }
        }
        Event::Edit { path, edits } => {
            let target = scope.open(path, Follow::Last)?;
            facts.push(scope.file(Act::Edit, &target.describe()).into());
            let earlier = match steps.earlier_put(&target) {
                Some(Step::Put { content: Content::Known(bytes), replacements, .. }) => {
                    Some((std::mem::take(bytes), replacements.unwrap_or(0)))
                }
                _ => None,
            };
            match edited(scope, &target, earlier, edits) {
                Ok((bytes, count)) => Step::Put { target, content: Content::Known(bytes), replacements: Some(count) },
                // An agent's tool may match more loosely than hookgate does.
                Err(_) if scope.advises => Step::Put { target, content: Content::Unknown, replacements: None },
                Err(failure) => Step::Blocked(target, failure),
            }
        }
        Event::Delete { path } => {
            let target = scope.open(path, Follow::ParentsOnly)?;
            facts.push(scope.removal(&target.describe(), false)?.into());
            Step::Remove(target)
        }
        Event::Move { from, to } | Event::Copy { from, to } => {
            let (from, moving) = (scope.open(from, Follow::ParentsOnly)?, matches!(event, Event::Move { .. }));
            let manifest = departure(scope, &from, moving, facts)?;
            let content = match from.kind() {
                Kind::File if scope.settings.refuses_blank_writes() => read_whole(&from).ok(),
                _ => None,
            };
            let to = arrival(scope, to, &manifest, content.as_deref(), moving, facts)?;
            Step::Transfer { to, from, manifest, moving }
        }
        Event::Part(Part::Import { path, manifest, moving, content }) => {
            manifest::validate(manifest)?;
            let to =
                arrival(scope, path, manifest, content.as_ref().map(|content| content.0.as_slice()), *moving, facts)?;
            Step::Import { to, manifest: manifest.clone(), moving: *moving, content: Content::given(content.as_ref()) }
        }
        other => return Err(Failure::invalid(format!("`{}` is not a change to files", other.name()))),
    })
}

fn is_blank(content: &[u8]) -> bool {
    str::from_utf8(content).is_ok_and(|text| text.trim().is_empty())
}

fn edited(
    scope: &Scope,
    target: &OpenPath,
    earlier: Option<(Vec<u8>, usize)>,
    edits: &[Replacement],
) -> Result<(Vec<u8>, usize), Failure> {
    let place = scope.place(&target.resolved);
    if edits.is_empty() {
        return Err(Failure::invalid("an edit needs at least one replacement"));
    }
    let (mut bytes, mut count) = match earlier {
        Some(earlier) => earlier,
        None if target.kind() == Kind::Missing => return Err(scope.not_found(target)),
        None => (read_whole(target).map_err(|error| Failure::io(format_args!("cannot edit {place}"), error))?, 0),
    };
    for replacement in edits {
        let (next, replaced) = edit::apply(&bytes, replacement, scope.advises).map_err(|failure| Failure {
            message: format!("{place} was not changed: {}", failure.message),
            ..failure
        })?;
        (bytes, count) = (next, count + replaced);
    }
    Ok((bytes, count))
}

fn inner_paths(manifest: &[ManifestEntry]) -> Vec<PathBuf> {
    manifest.iter().skip(1).map(|entry| manifest::path_of(entry).into()).collect()
}

/// The facts about the source of a copy or move, and its manifest. A move reads too, since it can carry a secret away.
pub(super) fn departure(
    scope: &Scope,
    target: &OpenPath,
    moving: bool,
    facts: &mut Vec<Fact>,
) -> Result<Vec<ManifestEntry>, Failure> {
    if moving {
        facts.push(scope.removal(&target.describe(), false)?.into());
        if scope.is_protected_root(&target.resolved) {
            return Ok(Vec::new());
        }
    }
    let manifest = manifest::of(target, &scope.cancel)
        .map_err(|error| Failure::io(format_args!("cannot read {}", scope.place(&target.resolved)), error))?;
    let mut read = scope.file(Act::Read, &target.describe());
    read.inside = inner_paths(&manifest);
    facts.push(read.into());
    Ok(manifest)
}

fn arrival(
    scope: &Scope,
    path: &TargetPath,
    manifest: &[ManifestEntry],
    content: Option<&[u8]>,
    moving: bool,
    facts: &mut Vec<Fact>,
) -> Result<OpenPath, Failure> {
    // A copied file is written as `write` would write it, through a link. Anything else takes the name itself.
    let is_write = !moving && manifest::root_kind(manifest) == Kind::File;
    let target = scope.open(path, if is_write { Follow::Last } else { Follow::ParentsOnly })?;
    if moving && target.kind() != Kind::Missing {
        facts.push(FileFact { replaced: true, ..scope.removal(&target.describe(), false)? }.into());
    }
    let mut write = scope.arrival(&target.describe(), manifest::root_kind(manifest), inner_paths(manifest));
    let is_empty = manifest.first().is_some_and(|root| root.kind == Kind::File && root.size == 0);
    write.blank = target.kind() == Kind::File && (is_empty || content.is_some_and(is_blank));
    facts.push(write.into());
    Ok(target)
}
