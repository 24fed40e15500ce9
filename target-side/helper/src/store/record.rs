//! The store's records, and the names of records and objects.
//!
//! A record is two lines of JSON: a [`Header`], and a body that depends on its [`Shelf`]. While a program is watched,
//! an [`Addition`] to the body of its open record follows on each further line.

use std::fmt;

use hookgate_protocol::digest::{random_token, sha256};
use serde::{Deserialize, Serialize};

use super::{ContentId, Entry, Holder, SavedPath, State};
use crate::facts::git::{GitPart, GitValue};

/// How far an event has got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shelf {
    /// It may still be under way.
    Open,
    /// It is probably over, and has been compared. Its own after-event may yet come.
    Dormant,
    /// What it changed.
    Changes,
}

impl Shelf {
    pub(super) const ALL: [Self; 3] = [Self::Open, Self::Dormant, Self::Changes];

    pub(super) fn directory(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Dormant => "dormant",
            Self::Changes => "changes",
        }
    }
}

/// A record's file name, which is the same on every shelf. It says enough to find a record without reading any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct RecordName {
    /// In microseconds since 1970.
    pub(crate) time: i64,
    /// The change's id.
    pub(crate) id: String,
    /// Each is a [`Self::tag`].
    pub(crate) session: String,
    pub(crate) call: String,
}

impl RecordName {
    /// A short stand-in for any text.
    pub(crate) fn tag(text: Option<&str>) -> String {
        text.map_or_else(|| "0".into(), |text| sha256(text).chars().take(12).collect())
    }

    pub(crate) fn age(&self) -> std::time::Duration {
        std::time::Duration::from_micros(
            jiff::Timestamp::now().as_microsecond().saturating_sub(self.time).try_into().unwrap_or(0),
        )
    }

    pub(super) fn parse(name: &str) -> Option<Self> {
        let [time, id, session, call] = name.split('-').collect::<Vec<_>>().try_into().ok()?;
        Some(Self { time: time.parse().ok()?, id: id.into(), session: session.into(), call: call.into() })
    }
}

impl fmt::Display for RecordName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}-{}", self.time, self.id, self.session, self.call)
    }
}

/// Something in the store that records refer to. It goes when none does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) enum Object {
    Content(ContentId),
    /// A listing, a pack or a deleted tree.
    Named(Box<str>),
}

impl Object {
    pub(super) fn fresh(kind: &str) -> std::io::Result<Self> {
        Ok(Self::Named(format!("{kind}-{}", random_token()?).into()))
    }

    /// A tree's name holds its size, so that it need never be walked for that.
    pub(crate) fn tree(size: u64) -> std::io::Result<Self> {
        Self::fresh(&format!("tree-{size}"))
    }

    pub(crate) fn tree_size(&self) -> Option<u64> {
        let Self::Named(name) = self else { return None };
        name.strip_prefix("tree-")?.split('-').next()?.parse().ok()
    }

    /// The store's copy of a file.
    pub(crate) fn holding(state: &State) -> Option<Self> {
        state.id.filter(|_| state.holder == Holder::Store).map(Self::Content)
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Content(id) => f.write_str(&hex::encode(id.0)),
            Self::Named(name) => f.write_str(name),
        }
    }
}

impl From<String> for Object {
    fn from(name: String) -> Self {
        let id = hex::FromHex::from_hex(&name).map(|id| Self::Content(ContentId(id)));
        // A damaged record must not name anything outside the store.
        id.unwrap_or_else(|_| Self::Named(name.replace(['/', '.'], "_").into()))
    }
}

impl From<Object> for String {
    fn from(object: Object) -> Self {
        object.to_string()
    }
}

/// Whose event it was, and what listings say about it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Header {
    pub(crate) version: u32,
    pub(crate) id: String,
    pub(crate) agent: Option<String>,
    pub(crate) session: Option<String>,
    pub(crate) op: String,
    /// With its secrets masked.
    pub(crate) command: Option<String>,
    pub(crate) project: Option<SavedPath>,
    pub(crate) cwd: Option<SavedPath>,
    /// The first few of those that changed, or that are at stake while the record is open.
    pub(crate) paths: Vec<SavedPath>,
    /// How many things changed.
    pub(crate) count: usize,
    /// How many of them were unsaved work that an unknown program removed or emptied.
    pub(crate) lost: usize,
    /// Why something is missing from the record.
    pub(crate) gap: Option<String>,
    /// The other hosts that hold a part of it. `None` is the controller's machine.
    pub(crate) others: Vec<Option<String>>,
    /// For an undo, the changes that it was about.
    pub(crate) undoes: Vec<String>,
    /// The undo took back only some of their paths, or wrote them elsewhere.
    pub(crate) partial: bool,
    /// The event's end was not seen, so it may never have run.
    pub(crate) unconfirmed: bool,
}

/// How things stood before an event.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Pending {
    /// What the event names, with all that lies below. In order.
    pub(crate) entries: Vec<Entry>,
    pub(crate) creations: Vec<Creation>,
    pub(crate) moves: Vec<Move>,
    pub(crate) trees: Vec<Tree>,
    pub(crate) git: Vec<GitEntry>,
    pub(crate) sweeps: Vec<Sweep>,
    /// The named paths at or below which a loss is to be told.
    pub(crate) unannounced: Vec<SavedPath>,
    /// The named files that are only added to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) added_to: Vec<SavedPath>,
    /// The record only points to other hosts.
    pub(crate) is_link: bool,
    /// The watch wrote it, so all that has gone from a place where something is created is among the entries.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_watched: bool,
}

/// What the watch has learnt just before a call.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Addition {
    /// With whether its loss is to be told.
    Found(Entry, bool),
    Created(SavedPath),
    Moved(Move),
}

/// A path where the event may make something.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Creation {
    pub(crate) path: SavedPath,
    /// All that appears below it is the event's too.
    pub(crate) is_tree: bool,
}

/// Something that is given another name, and so needs no copy.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Move {
    pub(crate) from: Entry,
    pub(crate) to: SavedPath,
}

/// Something that hookgate deletes by renaming it into the store.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tree {
    pub(crate) path: SavedPath,
    pub(crate) object: Object,
}

/// A part of the repository at `root`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct GitEntry {
    pub(crate) root: SavedPath,
    pub(crate) part: GitPart,
    pub(crate) before: GitValue,
    pub(crate) after: GitValue,
    pub(crate) pack: Object,
}

/// Everything in a directory, kept before a program whose effects are unknown.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sweep {
    pub(crate) root: SavedPath,
    pub(crate) listing: Object,
    /// While a scan has this digest, nothing has changed.
    pub(crate) digest: Option<u64>,
    /// The commit that was checked out.
    pub(crate) head: Option<String>,
}

/// A project's last sweep, from which the next one starts.
#[derive(Serialize, Deserialize)]
pub(crate) struct Unsaved {
    pub(crate) sweep: Sweep,
    /// A digest of what was last reported as not kept.
    pub(crate) reported: Option<u64>,
    /// The limit under which some files did not fit, or else nothing.
    pub(crate) limit: Option<u64>,
    /// Something that Git does not ignore was not kept.
    pub(crate) lacks_work: bool,
}

/// One thing that an event changed.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Item {
    Path {
        path: SavedPath,
        before: State,
        after: State,
        /// The event did not name it. It only changed while an unknown program ran.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        swept: bool,
    },
    Move(Move),
    Tree(Tree),
    Git(GitEntry),
}

impl Item {
    /// Where it was before the event.
    pub(crate) fn path(&self) -> &SavedPath {
        match self {
            Self::Path { path, .. } | Self::Tree(Tree { path, .. }) => path,
            Self::Move(moved) => &moved.from.path,
            Self::Git(entry) => &entry.root,
        }
    }

    pub(crate) fn object(&self) -> Option<Object> {
        match self {
            Self::Path { before, .. } => Object::holding(before),
            Self::Move(_) => None,
            Self::Tree(tree) => Some(tree.object.clone()),
            Self::Git(entry) => Some(entry.pack.clone()),
        }
    }
}

impl Pending {
    pub(super) fn add(&mut self, additions: impl Iterator<Item = Addition>) {
        for addition in additions {
            match addition {
                Addition::Found(entry, is_unannounced) => {
                    self.unannounced.extend(is_unannounced.then(|| entry.path.clone()));
                    self.entries.push(entry);
                }
                Addition::Created(path) => self.creations.push(Creation { path, is_tree: true }),
                Addition::Moved(moved) => self.moves.push(moved),
            }
        }
        self.entries.sort_by(|one, other| one.path.cmp(&other.path));
        self.creations.sort_by(|one, other| one.path.cmp(&other.path));
    }

    /// Whether the event can change nothing that undo would take back.
    pub(crate) fn is_empty(&self) -> bool {
        let Self { entries, creations, moves, trees, git, sweeps, is_link, .. } = self;
        entries.len() + creations.len() + moves.len() + trees.len() + git.len() + sweeps.len() == 0 && !is_link
    }
}
