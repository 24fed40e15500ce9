//! What an agent wants to do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Bytes, TargetPath, Undo};

/// One thing that an agent is about to do, or has done. `P` is its kind of path.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[expect(missing_docs, reason = "docs/protocol.md describes each operation")]
pub enum Event<P> {
    Read {
        path: P,
        #[serde(flatten)]
        range: ReadRange,
    },
    List {
        path: P,
        #[serde(flatten)]
        page: Page,
    },
    Grep {
        path: P,
        #[serde(flatten)]
        search: Search,
    },
    Find {
        path: P,
        glob: String,
        #[serde(flatten)]
        page: Page,
    },
    /// Without `content`, the bytes follow as a stream.
    Write {
        path: P,
        content: Option<Bytes>,
    },
    Edit {
        path: P,
        edits: Vec<Replacement>,
    },
    Delete {
        path: P,
    },
    Move {
        from: P,
        to: P,
    },
    Copy {
        from: P,
        to: P,
    },
    /// Writes, edits, deletions and moves on one host, judged as one plan.
    Batch {
        events: Vec<Event<P>>,
    },
    Exec(Exec),
    JobInput(JobInput),
    JobStop {
        job: String,
    },
    Undo(Undo<P>),
    /// Any other tool of the agent, named in the context.
    Tool,
    /// An agent's own tool has finished.
    After {
        #[serde(default = "Vec::new")]
        changed: Vec<P>,
        error: Option<String>,
    },
    SessionStart,
    /// The part of some work that the controller sends to one of the hosts it spans.
    Part(Part),
}

/// One host's share of work that spans hosts. Only a controller sends these.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "part", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Part {
    /// Streams out the files of a tree, in the order of its manifest. Only one small file is ever sent without a commit.
    Export { path: TargetPath, moving: bool },
    /// Builds a tree from a manifest and such a stream. `content` shows a single file to hooks.
    Import { path: TargetPath, manifest: Vec<ManifestEntry>, moving: bool, content: Option<Bytes> },
    /// What `scp` or `rsync` would put on this host. Only ever judged.
    Receive(Delivery),
    /// A command for a host that cannot be asked, judged by its text alone.
    Estimate {
        host: String,
        command: String,
        #[serde(default, rename = "fromScript", skip_serializing_if = "crate::is_default")]
        from_script: bool,
    },
}

/// A shell command to judge or run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exec {
    /// Shell text, as the agent wrote it.
    pub command: String,
    /// Seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<f64>,
    /// Variables that an agent's own shell tool will add. Used for judging only.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Text that the command will get on stdin. Used for judging only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    /// All that the command gets on stdin when hookgate runs it. It is judged too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Bytes>,
    /// Run it as a job, and answer once it has started.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub background: bool,
    /// Give that job a terminal.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub tty: bool,
    /// `command` and `stdin` spell unknown parts and odd bytes with reserved characters, as in a remote part.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub escaped: bool,
    /// It is a remote part that a script sends, so only a definite harm counts. Used for judging only.
    #[serde(rename = "fromScript", skip_serializing_if = "crate::is_default")]
    pub from_script: bool,
}

/// Text for the stdin of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobInput {
    /// The job's id.
    pub job: String,
    /// What it is to read.
    #[serde(default)]
    pub input: Bytes,
    /// Its input ends after this.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub close: bool,
}

impl Exec {
    /// The command that runs one of a host's named actions, or without words lists them.
    pub fn action(words: &[String]) -> Self {
        let quoted = words.iter().map(|word| format!(" {}", crate::text::shell_quote(word)));
        Self { command: quoted.fold("hookgate action".into(), |command, word| command + &word), ..Self::default() }
    }

    /// For a command that hookgate runs itself, so that it is judged and shown with what it will really get.
    pub fn keep_to_what_is_run(&mut self) {
        self.env.clear();
        self.stdin = match &self.input {
            Some(input) => {
                str::from_utf8(&input.0).ok().filter(|text| text.len() <= crate::COMMAND_LIMIT).map(String::from)
            }
            // A job's input is judged when it is given.
            None => self.background.then(String::new),
        };
    }
}

/// Which part of a file to read, by lines or by bytes. The default is all of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReadRange {
    /// The first line, counted from 1.
    pub line: Option<u64>,
    /// How many lines.
    pub lines: Option<u64>,
    /// The first byte, counted from 0.
    pub byte: Option<u64>,
    /// How many bytes.
    pub bytes: Option<u64>,
}

/// Which of the results of a listing or a search to return.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Page {
    pub offset: usize,
    pub limit: Option<usize>,
}

/// What `grep` looks for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct Search {
    /// A regular expression, unless `literal` is set.
    pub pattern: String,
    /// Only files that match this are searched.
    pub glob: Option<String>,
    #[serde(default)]
    pub ignore_case: bool,
    #[serde(default)]
    pub literal: bool,
    /// How many lines to give before and after each match.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub context: usize,
    /// Search what ignore files name, too.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub include_ignored: bool,
    #[serde(flatten)]
    pub page: Page,
}

/// One change of an edit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct Replacement {
    pub old: Bytes,
    pub new: Bytes,
    /// Replace every match. Without this, `old` must match exactly once.
    #[serde(default)]
    pub all: bool,
}

/// What stands at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the other names say it all")]
pub enum Kind {
    File,
    Directory,
    Symlink,
    /// A device, socket or FIFO.
    Special,
    Missing,
}

impl Kind {
    /// As a message to a person calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Directory => "directory",
            Self::Symlink => "symlink",
            Self::Special => "special file",
            Self::Missing => "missing path",
        }
    }
}

/// One object of a tree. The root comes first, with an empty path, and parents precede their children.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct ManifestEntry {
    pub path: Bytes,
    pub kind: Kind,
    pub mode: u32,
    pub size: u64,
    /// Seconds and nanoseconds.
    pub modified: (i64, i64),
    /// What a symlink points to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Bytes>,
}

/// Files that a copying program would put at `destination`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct Delivery {
    pub destination: String,
    pub sources: Vec<DeliverySource>,
    /// Whatever the sources lack is deleted, as with `rsync --delete`.
    pub mirror: bool,
    /// Nothing is overwritten, as with `rsync --ignore-existing`.
    pub keeps_existing: bool,
    pub excludes: Vec<String>,
}

/// One file or directory of a [`Delivery`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct DeliverySource {
    /// The name it takes inside a directory; `None` when only its contents are copied.
    pub name: Option<String>,
    pub is_directory: bool,
    /// The paths inside a directory, when they are known.
    pub files: Option<Vec<String>>,
}

impl<P> Event<P> {
    /// The operation as a person knows it. A batch or a part goes by the operation that it serves.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Read { .. } => "read",
            Self::List { .. } => "list",
            Self::Grep { .. } => "grep",
            Self::Find { .. } => "find",
            Self::Write { .. } => "write",
            Self::Edit { .. } | Self::Batch { .. } => "edit",
            Self::Delete { .. } => "delete",
            Self::Move { .. } => "move",
            Self::Part(Part::Export { moving: true, .. } | Part::Import { moving: true, .. }) => "move",
            Self::Copy { .. } | Self::Part(Part::Export { .. } | Part::Import { .. }) => "copy",
            Self::Exec(_) | Self::Part(Part::Receive(_) | Part::Estimate { .. }) => "exec",
            Self::JobInput(_) => "job-input",
            Self::JobStop { .. } => "job-stop",
            Self::Undo(_) => "undo",
            Self::Tool => "tool",
            Self::After { .. } => "after",
            Self::SessionStart => "session-start",
        }
    }

    /// Whether carrying it out reads files and changes none.
    pub fn only_looks(&self) -> bool {
        let looks = matches!(self, Self::Read { .. } | Self::List { .. } | Self::Grep { .. } | Self::Find { .. });
        looks || matches!(self, Self::Part(Part::Export { .. }) | Self::Undo(Undo { dry_run: true, .. }))
    }

    /// The id of the job that it is aimed at.
    pub fn job(&self) -> Option<&str> {
        match self {
            Self::JobInput(JobInput { job, .. }) | Self::JobStop { job } => Some(job),
            _ => None,
        }
    }

    /// Whether it sets going something that is not over when the call is.
    pub fn runs_on(&self) -> bool {
        matches!(self, Self::Exec(Exec { background: true, .. }) | Self::JobInput(_))
    }

    /// The same event with another kind of path. Paths are visited in order, a source before its destination.
    pub fn map_paths<Q, E>(self, map: &mut impl FnMut(P) -> Result<Q, E>) -> Result<Event<Q>, E> {
        Ok(match self {
            Self::Read { path, range } => Event::Read { path: map(path)?, range },
            Self::List { path, page } => Event::List { path: map(path)?, page },
            Self::Grep { path, search } => Event::Grep { path: map(path)?, search },
            Self::Find { path, glob, page } => Event::Find { path: map(path)?, glob, page },
            Self::Write { path, content } => Event::Write { path: map(path)?, content },
            Self::Edit { path, edits } => Event::Edit { path: map(path)?, edits },
            Self::Delete { path } => Event::Delete { path: map(path)? },
            Self::Move { from, to } => Event::Move { from: map(from)?, to: map(to)? },
            Self::Copy { from, to } => Event::Copy { from: map(from)?, to: map(to)? },
            Self::Batch { events } => {
                Event::Batch { events: events.into_iter().map(|event| event.map_paths(map)).collect::<Result<_, _>>()? }
            }
            Self::Exec(exec) => Event::Exec(exec),
            Self::JobInput(input) => Event::JobInput(input),
            Self::JobStop { job } => Event::JobStop { job },
            Self::Undo(Undo { which, paths, to, dry_run }) => {
                let paths = paths.into_iter().map(&mut *map).collect::<Result<_, _>>()?;
                Event::Undo(Undo { which, paths, to: to.map(map).transpose()?, dry_run })
            }
            Self::Tool => Event::Tool,
            Self::After { changed, error } => {
                Event::After { changed: changed.into_iter().map(map).collect::<Result<_, _>>()?, error }
            }
            Self::SessionStart => Event::SessionStart,
            Self::Part(part) => Event::Part(part),
        })
    }
}
