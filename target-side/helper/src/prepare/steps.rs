//! The steps of a change to files, and what would keep one from being carried out.

use std::io::Read;

use hookgate_config::Decision;
use hookgate_protocol::{Bytes, CONTENT_LIMIT, Code, Failure, Kind, ManifestEntry};
use rustix::fs::OFlags;

use crate::facts::{OpenPath, manifest, resolve_or_normalize};
use crate::scope::Scope;

/// One change to files.
#[allow(clippy::large_enum_variant, reason = "there is usually one step")]
pub(crate) enum Step {
    Put {
        target: OpenPath,
        content: Content,
        replacements: Option<usize>,
    },
    Remove(OpenPath),
    Transfer {
        from: OpenPath,
        to: OpenPath,
        manifest: Vec<ManifestEntry>,
        moving: bool,
    },
    Import {
        to: OpenPath,
        manifest: Vec<ManifestEntry>,
        moving: bool,
        content: Content,
    },
    /// A step that cannot be carried out. It is judged all the same, so that a denial comes first.
    Blocked(OpenPath, Failure),
}

/// What a file holds, or would.
#[derive(Clone, Debug)]
pub(crate) enum Content {
    /// There is no such file.
    Absent,
    Known(Vec<u8>),
    /// Still to be streamed, too large, or up to an agent's own tool.
    Unknown,
}

impl Content {
    pub(crate) fn of(target: &OpenPath) -> Self {
        match target.kind() {
            Kind::Missing => Self::Absent,
            Kind::Symlink => Self::Known(Vec::new()),
            _ => read_whole(target).map_or(Self::Unknown, Self::Known),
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

pub(super) fn read_whole(target: &OpenPath) -> std::io::Result<Vec<u8>> {
    let too_large =
        || Failure::new(Code::Limit, "the file is over the 32 MiB limit for an edit; write it anew, or use a command");
    if target.kind() != Kind::File {
        return Err(std::io::Error::other(format!("it is a {}", target.kind().name())));
    }
    if target.stamp().is_some_and(|stamp| stamp.size > CONTENT_LIMIT) {
        return Err(too_large().into());
    }
    let mut bytes = Vec::new();
    target.open(OFlags::RDONLY)?.take(CONTENT_LIMIT + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > CONTENT_LIMIT { Err(too_large().into()) } else { Ok(bytes) }
}

const NAMES_DIRECTORY: &str = "is written with a slash at its end, as a directory is; add the file's name to it";

fn names_directory(target: &OpenPath) -> bool {
    target.requested.as_os_str().as_encoded_bytes().ends_with(b"/")
}

impl Step {
    pub(crate) fn targets(&self) -> impl Iterator<Item = &OpenPath> {
        let (first, second) = match self {
            Self::Transfer { from, to, .. } => (from, Some(to)),
            Self::Put { target, .. }
            | Self::Remove(target)
            | Self::Blocked(target, _)
            | Self::Import { to: target, .. } => (target, None),
        };
        [first].into_iter().chain(second)
    }

    pub(super) fn obstacle(&self, scope: &Scope, decision: Decision) -> Option<Failure> {
        let refuse = |target: &OpenPath, why: &str| {
            Some(Failure::new(Code::Failed, format!("{} {why}", scope.place(&target.resolved))))
        };
        match self {
            // Whether a guess matches would give a secret away, so that is told only after the approval.
            Self::Blocked(target, Failure { code: Code::NoMatch, .. })
                if decision == Decision::Ask && scope.reading(target) != Decision::Allow =>
            {
                None
            }
            Self::Blocked(_, failure) => Some(failure.clone()),
            Self::Remove(target) | Self::Transfer { from: target, moving: true, .. } if target.is_mount_point() => {
                refuse(target, "is a mount point; unmount it, or name the things inside it")
            }
            Self::Put { target, .. } if names_directory(target) && target.kind() != Kind::Directory => {
                refuse(target, NAMES_DIRECTORY)
            }
            Self::Remove(target) | Self::Transfer { from: target, .. } if target.kind() == Kind::Missing => {
                Some(scope.not_found(target))
            }
            Self::Put { target, .. } if !matches!(target.kind(), Kind::File | Kind::Missing) => {
                refuse(target, &format!("is a {}; name a regular file", target.kind().name()))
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
