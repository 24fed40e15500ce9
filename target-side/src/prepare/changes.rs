//! The steps of a change to files, with the facts that each rests on.

use std::io::Read;
use std::path::PathBuf;

use rustix::fs::OFlags;

use super::{Scope, edit};
use crate::act::manifest;
use crate::facts::{Act, Fact, Follow, Site};
use crate::protocol::{CONTENT_LIMIT, Code, Event, Failure, Kind, ManifestEntry, Part, Replacement, TargetPath};

pub(crate) enum Step {
    Put {
        site: Site,
        content: Content,
        replacements: Option<usize>,
    },
    Remove(Site),
    Transfer {
        from: Site,
        to: Site,
        manifest: Vec<ManifestEntry>,
        moving: bool,
    },
    Import {
        to: Site,
        manifest: Vec<ManifestEntry>,
        moving: bool,
        content: Content,
    },
    /// A step that cannot be carried out. It is judged all the same, so that a denial comes first.
    Blocked(Site, Failure),
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    /// There is no such file.
    Absent,
    Known(Vec<u8>),
    /// Still to be streamed, too large, or up to an agent's own tool.
    Unknown,
}

impl Content {
    pub(crate) fn of(site: &Site) -> Self {
        match site.kind() {
            Kind::Missing => Self::Absent,
            _ => read_whole(site).map_or(Self::Unknown, Self::Known),
        }
    }

    fn given(bytes: Option<&crate::protocol::Bytes>) -> Self {
        bytes.map_or(Self::Unknown, |bytes| Self::Known(bytes.0.clone()))
    }
}

fn read_whole(site: &Site) -> std::io::Result<Vec<u8>> {
    let too_large =
        || Failure::new(Code::Limit, "the file is over the 32 MiB limit for an edit; write it anew, or use a command");
    if site.kind() != Kind::File {
        return Err(std::io::Error::other(format!("it is a {}", site.kind().name())));
    }
    if site.stamp().is_some_and(|stamp| stamp.size > CONTENT_LIMIT) {
        return Err(too_large().into());
    }
    let mut bytes = Vec::new();
    site.open(OFlags::RDONLY)?.take(CONTENT_LIMIT + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > CONTENT_LIMIT { Err(too_large().into()) } else { Ok(bytes) }
}

pub(super) fn add(
    event: &Event<TargetPath>,
    scope: &Scope,
    steps: &mut Vec<Step>,
    facts: &mut Vec<Fact>,
) -> Result<(), Failure> {
    let step = match event {
        Event::Batch { events } => {
            return events.iter().try_for_each(|event| match event {
                Event::Write { content: Some(_), .. }
                | Event::Edit { .. }
                | Event::Delete { .. }
                | Event::Move { .. } => add(event, scope, steps, facts),
                _ => Err(Failure::invalid("a batch holds only writes with their content, edits, deletions and moves")),
            });
        }
        Event::Write { path, content } => {
            let site = scope.site(path, Follow::Last)?;
            let mut fact = scope.file(Act::Write, &site);
            fact.blank = content
                .as_ref()
                .is_some_and(|content| str::from_utf8(&content.0).is_ok_and(|text| text.trim().is_empty()));
            facts.push(fact.into());
            take_earlier_put(steps, &site);
            Step::Put { site, content: Content::given(content.as_ref()), replacements: None }
        }
        Event::Edit { path, edits } => {
            let site = scope.site(path, Follow::Last)?;
            facts.push(scope.file(Act::Edit, &site).into());
            let earlier = take_earlier_put(steps, &site);
            match edited(scope, &site, earlier, edits) {
                Ok((bytes, count)) => Step::Put { site, content: Content::Known(bytes), replacements: Some(count) },
                // An agent's tool may match more loosely than hookgate does.
                Err(_) if scope.advises => Step::Put { site, content: Content::Unknown, replacements: None },
                Err(failure) => Step::Blocked(site, failure),
            }
        }
        Event::Delete { path } => {
            let site = scope.site(path, Follow::ParentsOnly)?;
            facts.push(scope.removal(&site, false)?.into());
            Step::Remove(site)
        }
        Event::Move { from, to } | Event::Copy { from, to } => {
            let (from, moving) = (scope.site(from, Follow::ParentsOnly)?, matches!(event, Event::Move { .. }));
            let manifest = departure(scope, &from, moving, facts)?;
            Step::Transfer { to: arrival(scope, to, &manifest, moving, facts)?, from, manifest, moving }
        }
        Event::Part(Part::Import { path, manifest, moving, content }) => {
            manifest::validate(manifest)?;
            let to = arrival(scope, path, manifest, *moving, facts)?;
            Step::Import { to, manifest: manifest.clone(), moving: *moving, content: Content::given(content.as_ref()) }
        }
        other => return Err(Failure::invalid(format!("`{}` is not a change to files", other.name()))),
    };
    let overlaps = |one: &Site, other: &Site| {
        one.resolved.starts_with(&other.resolved) || other.resolved.starts_with(&one.resolved)
    };
    if let Some(site) = step
        .sites()
        .find(|site| !scope.advises && steps.iter().flat_map(Step::sites).any(|earlier| overlaps(earlier, site)))
    {
        return Err(Failure::invalid(format!(
            "two steps of the batch touch {}; send them one after the other",
            scope.place(&site.resolved)
        )));
    }
    steps.push(step);
    Ok(())
}

/// Several changes to one file become one write.
fn take_earlier_put(steps: &mut Vec<Step>, site: &Site) -> Option<(Vec<u8>, usize)> {
    let position = steps
        .iter()
        .position(|step| matches!(step, Step::Put { site: earlier, .. } if earlier.resolved == site.resolved))?;
    match steps.remove(position) {
        Step::Put { content: Content::Known(bytes), replacements, .. } => Some((bytes, replacements.unwrap_or(0))),
        _ => None,
    }
}

fn edited(
    scope: &Scope,
    site: &Site,
    earlier: Option<(Vec<u8>, usize)>,
    edits: &[Replacement],
) -> Result<(Vec<u8>, usize), Failure> {
    let place = scope.place(&site.resolved);
    if edits.is_empty() {
        return Err(Failure::invalid("an edit needs at least one replacement"));
    }
    let (mut bytes, mut count) = match earlier {
        Some(earlier) => earlier,
        None if site.kind() == Kind::Missing => return Err(scope.not_found(site)),
        None => (read_whole(site).map_err(|error| Failure::io(format_args!("cannot edit {place}"), error))?, 0),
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
    site: &Site,
    moving: bool,
    facts: &mut Vec<Fact>,
) -> Result<Vec<ManifestEntry>, Failure> {
    if moving {
        facts.push(scope.removal(site, false)?.into());
        if scope.is_protected_root(&site.resolved) {
            return Ok(Vec::new());
        }
    }
    let manifest = manifest::of(site, &scope.cancel)
        .map_err(|error| Failure::io(format_args!("cannot read {}", scope.place(&site.resolved)), error))?;
    let mut read = scope.file(Act::Read, site);
    read.inside = inner_paths(&manifest);
    facts.push(read.into());
    Ok(manifest)
}

fn arrival(
    scope: &Scope,
    path: &TargetPath,
    manifest: &[ManifestEntry],
    moving: bool,
    facts: &mut Vec<Fact>,
) -> Result<Site, Failure> {
    // A copied file is written as `write` would write it, through a link. Anything else takes the name itself.
    let is_write = !moving && manifest::root_kind(manifest) == Kind::File;
    let site = scope.site(path, if is_write { Follow::Last } else { Follow::ParentsOnly })?;
    if moving && site.kind() != Kind::Missing {
        facts.push(scope.removal(&site, false)?.into());
    }
    let mut write = scope.arrival(&site, inner_paths(manifest));
    write.blank =
        manifest.first().is_some_and(|root| root.kind == Kind::File && root.size == 0 && site.kind() == Kind::File);
    facts.push(write.into());
    Ok(site)
}

impl Step {
    pub(crate) fn sites(&self) -> impl Iterator<Item = &Site> {
        let (first, second) = match self {
            Self::Transfer { from, to, .. } => (from, Some(to)),
            Self::Put { site, .. } | Self::Remove(site) | Self::Blocked(site, _) | Self::Import { to: site, .. } => {
                (site, None)
            }
        };
        [first].into_iter().chain(second)
    }

    pub(super) fn obstacle(&self, scope: &Scope) -> Option<Failure> {
        let refuse =
            |site: &Site, why: &str| Some(Failure::new(Code::Failed, format!("{} {why}", scope.place(&site.resolved))));
        match self {
            Self::Blocked(_, failure) => Some(failure.clone()),
            Self::Remove(site) | Self::Transfer { from: site, .. } if site.kind() == Kind::Missing => {
                Some(scope.not_found(site))
            }
            Self::Put { site, .. } if !matches!(site.kind(), Kind::File | Kind::Missing) => {
                refuse(site, &format!("is a {}; name a regular file", site.kind().name()))
            }
            Self::Transfer { from, to, .. }
                if from.stamp().zip(to.stamp()).is_some_and(|(from, to)| from.same_object(&to)) =>
            {
                refuse(to, "is the source itself; name another destination")
            }
            Self::Transfer { from, to, .. }
                if to.resolved.starts_with(&from.resolved) || from.resolved.starts_with(&to.resolved) =>
            {
                refuse(to, "and the source lie one inside the other; the destination names the result, not its parent")
            }
            Self::Transfer { to, manifest, moving, .. } | Self::Import { to, manifest, moving, .. } => {
                match (manifest::root_kind(manifest), to.kind()) {
                    (_, Kind::Missing) | (Kind::File, Kind::File) => None,
                    (Kind::File | Kind::Symlink, Kind::Directory) => {
                        refuse(to, "is a directory; the destination names the result, so add the file's name to it")
                    }
                    _ if *moving => None,
                    _ => refuse(to, "exists already; delete it first, or name another destination"),
                }
            }
            _ => None,
        }
    }
}
