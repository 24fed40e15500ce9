//! The steps of a change to files, and what would keep one from being carried out.

use std::io::Read;

use hookgate_config::Decision;
use hookgate_protocol::{Bytes, CONTENT_LIMIT, Code, Failure, Kind, ManifestEntry};
use rustix::fs::OFlags;

use super::Scope;
use crate::act::manifest;
use crate::facts::{Site, resolve_or_normalize};

#[allow(clippy::large_enum_variant, reason = "there is usually one step")]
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
            Kind::Symlink => Self::Known(Vec::new()),
            _ => read_whole(site).map_or(Self::Unknown, Self::Known),
        }
    }

    /// An absent file has no bytes; `None` means that they are not known.
    pub(crate) fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Absent => Some(&[]),
            Self::Known(bytes) => Some(bytes),
            Self::Unknown => None,
        }
    }

    pub(super) fn given(bytes: Option<&Bytes>) -> Self {
        bytes.map_or(Self::Unknown, |bytes| Self::Known(bytes.0.clone()))
    }
}

pub(super) fn read_whole(site: &Site) -> std::io::Result<Vec<u8>> {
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

const NAMES_DIRECTORY: &str = "is written with a slash at its end, as a directory is; add the file's name to it";

fn names_directory(site: &Site) -> bool {
    site.requested.as_os_str().as_encoded_bytes().ends_with(b"/")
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

    pub(super) fn obstacle(&self, scope: &Scope, decision: Decision) -> Option<Failure> {
        let refuse =
            |site: &Site, why: &str| Some(Failure::new(Code::Failed, format!("{} {why}", scope.place(&site.resolved))));
        match self {
            // Whether a guess matches would give a secret away, so that is told only after the approval.
            Self::Blocked(site, Failure { code: Code::NoMatch, .. })
                if decision == Decision::Ask && scope.reading(site) != Decision::Allow =>
            {
                None
            }
            Self::Blocked(_, failure) => Some(failure.clone()),
            Self::Remove(site) | Self::Transfer { from: site, moving: true, .. } if site.is_mount_point() => {
                refuse(site, "is a mount point; unmount it, or name the things inside it")
            }
            Self::Put { site, .. } if names_directory(site) && site.kind() != Kind::Directory => {
                refuse(site, NAMES_DIRECTORY)
            }
            Self::Remove(site) | Self::Transfer { from: site, .. } if site.kind() == Kind::Missing => {
                Some(scope.not_found(site))
            }
            Self::Put { site, .. } if !matches!(site.kind(), Kind::File | Kind::Missing) => {
                refuse(site, &format!("is a {}; name a regular file", site.kind().name()))
            }
            Self::Transfer { from, to, .. } if from.same_object(to) => {
                refuse(to, "is the source itself; name another destination")
            }
            Self::Transfer { from, to, .. }
                if from.kind() == Kind::Symlink && resolve_or_normalize(&from.resolved) == to.resolved =>
            {
                refuse(to, "is what the source links to, and would be lost; name another destination")
            }
            Self::Transfer { from, to, .. }
                if to.resolved.starts_with(&from.resolved) || from.resolved.starts_with(&to.resolved) =>
            {
                refuse(to, "and the source lie one inside the other; the destination names the result, not its parent")
            }
            Self::Transfer { to, manifest, moving, .. } | Self::Import { to, manifest, moving, .. } => {
                match (manifest::root_kind(manifest), to.kind()) {
                    (Kind::File | Kind::Symlink, kind) if names_directory(to) && kind != Kind::Directory => {
                        refuse(to, NAMES_DIRECTORY)
                    }
                    (_, Kind::Missing) | (Kind::File, Kind::File) => None,
                    (Kind::File | Kind::Symlink, Kind::Directory) => {
                        refuse(to, "is a directory; the destination names the result, so add the file's name to it")
                    }
                    // Whoever is used to `mv` means "into it", and would lose what is there.
                    _ if names_directory(to) => {
                        refuse(to, "exists already; the destination names the result, so add the source's name to it")
                    }
                    _ if *moving => None,
                    _ => refuse(to, "exists already; delete it first, or name another destination"),
                }
            }
            _ => None,
        }
    }
}
