//! Changes that a host has kept: how they are chosen and listed, and what taking them back did.

use serde::{Deserialize, Serialize};

use crate::text::{count, one_line, shorten};
use crate::{Failure, is_default};

/// What listings call the controller's own host.
pub const THIS_MACHINE: &str = "local";

/// Which changes are meant. Every field that is set must fit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// One change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The changes of one session. An empty name means that of the project's newest change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// A time in the log's own spelling, which sorts as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    /// The changes that the controller has found for the other fields. A helper goes by these alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chosen: Vec<String>,
}

impl Selection {
    /// Fails for a time that would not sort with those of the records.
    pub fn check(&self) -> Result<(), Failure> {
        let is_time = |text: &String| {
            text.split_once('-').is_some_and(|(year, _)| year.len() == 4 && year.parse::<u16>().is_ok())
        };
        if self.since.iter().all(is_time) {
            Ok(())
        } else {
            Err(Failure::invalid("give `since` as a UTC time, such as 2026-03-01T08:00"))
        }
    }

    /// Whether a change fits. An empty session fits any, since only a controller can tell which is meant.
    pub fn admits(&self, change: &Change) -> bool {
        let session = self.session.as_ref().filter(|session| !session.is_empty());
        self.id.as_ref().is_none_or(|id| *id == change.id)
            && (self.chosen.is_empty() || self.chosen.contains(&change.id))
            && session.is_none_or(|session| change.session.as_ref() == Some(session))
            && self.since.as_ref().is_none_or(|since| change.time >= *since)
    }
}

/// Taking changes back. `P` is the kind of path.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "P: Deserialize<'de>"))]
pub struct Undo<P> {
    /// With nothing set, the project's newest change that has not been taken back.
    #[serde(flatten)]
    pub which: Selection,
    /// Only what lies at or below these.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<P>,
    /// Writes the old versions below this directory, and leaves their own paths alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<P>,
    /// Only says what would be done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dry_run: bool,
}

/// One change, as `changes` lists it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "docs/protocol.md describes each field")]
pub struct Change {
    pub id: String,
    pub time: String,
    /// The first of `hosts`.
    pub host: String,
    /// Every host that holds a part of it.
    pub hosts: Vec<String>,
    pub agent: Option<String>,
    pub session: Option<String>,
    pub op: String,
    pub command: Option<String>,
    pub paths: Vec<String>,
    pub more_paths: usize,
    /// Something that it lost was not kept.
    pub incomplete: bool,
    /// The end of its event was not seen, so that may never have run.
    pub unconfirmed: bool,
    /// For an undo, the changes that it was about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undoes: Vec<String>,
    /// A later undo has taken it back.
    pub undone: bool,
    /// It is an undo, and not one that makes an undone change again.
    pub reverts: bool,
    /// It belongs to the project that the question came from.
    pub in_project: bool,
    /// From a helper to its controller: the other hosts that hold a part of it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<HostOrController>,
}

impl Change {
    /// The command, or else the operation, short and safe to show on one line.
    pub fn summary(&self) -> String {
        one_line(&match (&self.command, self.undoes.as_slice()) {
            (Some(command), _) => shorten(command, 100).into(),
            (None, []) => self.op.clone(),
            (None, [id]) => format!("{} {id}", self.op),
            (None, ids) => format!("{} of {}", self.op, count(ids.len(), "change")),
        })
    }

    /// Adds the part of the same event that another record holds.
    pub fn absorb(&mut self, other: Self) {
        // A record that only points to other hosts cannot know.
        if self.hosts.is_empty() && !other.hosts.is_empty() {
            (self.host, self.undone, self.reverts) = (other.host, other.undone, other.reverts);
        }
        self.undone &= other.undone || other.hosts.is_empty();
        self.command = self.command.take().or(other.command);
        add_new(&mut self.hosts, other.hosts);
        add_new(&mut self.others, other.others);
        add_new(&mut self.paths, other.paths);
        add_new(&mut self.undoes, other.undoes);
        self.more_paths += other.more_paths;
        self.incomplete |= other.incomplete;
        self.unconfirmed |= other.unconfirmed;
        self.in_project |= other.in_project;
    }
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, mut further: Vec<T>) {
    further.retain(|item| !known.contains(item));
    known.append(&mut further);
}

/// A host's answer to the topic `changes`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    /// Newest first.
    pub changes: Vec<Change>,
    /// From a helper to its controller: the changes that running jobs are still making, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub running: Vec<Change>,
    /// What could not be listed, and losses that have only now been found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// What an undo did, or would do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Undone {
    /// The ids of the changes that it was about.
    pub changes: Vec<String>,
    /// What is as it was again.
    pub restored: Vec<String>,
    /// What the changes had created.
    pub removed: Vec<String>,
    /// What was left alone.
    pub left: Vec<Left>,
}

/// Something that an undo left alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Left {
    pub path: String,
    pub reason: String,
}

impl Undone {
    /// Adds what another host did.
    pub fn absorb(&mut self, other: Self) {
        add_new(&mut self.changes, other.changes);
        self.restored.extend(other.restored);
        self.removed.extend(other.removed);
        self.left.extend(other.left);
    }
}

/// What a controller tells each host about keeping one event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Keep {
    /// The id of the change, which is the same on every host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    /// How long the caller will wait for the verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub milliseconds: Option<u64>,
    /// The other hosts that the event changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<HostOrController>,
}

/// A host as the controller names it. `None` is the controller's own machine.
pub type HostOrController = Option<String>;

/// Tells the host on which an event began that other hosts hold its change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "docs/protocol.md describes each field")]
pub struct Link {
    pub change: String,
    pub others: Vec<HostOrController>,
    pub op: String,
    pub command: Option<String>,
    pub undoes: Vec<String>,
    pub partial: bool,
    /// Otherwise the host hands it back when the event is settled.
    pub is_over: bool,
}

/// A host's answer to the topic `settle`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settled {
    /// The id of the change, if the event changed anything that undo can take back.
    pub change: Option<String>,
    /// About work that was lost.
    pub warnings: Vec<String>,
    /// The parts on other hosts, which are still to be settled.
    pub links: Vec<Link>,
}

/// The id that a caller has given a change, or else a new one that is short enough to type.
pub fn change_id(given: Option<&str>) -> Result<String, Failure> {
    match given {
        Some(id) if (1..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            Ok(id.into())
        }
        Some(_) => Err(Failure::invalid("the id of a change is 1 to 32 letters and digits")),
        None => match crate::digest::random_token() {
            Ok(token) => Ok(token.chars().take(10).collect()),
            Err(error) => Err(Failure::io("cannot make an id for the change", error)),
        },
    }
}
