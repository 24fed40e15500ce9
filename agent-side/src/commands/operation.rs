//! The operations' arguments, and the events that they stand for.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use hookgate_gateway::Place;
use hookgate_protocol::text::shell_quote;
use hookgate_protocol::{Event, Exec, Failure, Page, ReadRange, Replacement, Search, Undo};
use itertools::Itertools;

use super::selection::ManyChanges;

#[doc = concat!("What a person can have done, or checked, on any host.")]
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Operation {
    /// Print a file's exact bytes
    #[command(
        after_help = "Examples:\n  hookgate read ssh://box/etc/os-release\n  hookgate read --offset 100 --limit 20 app.log"
    )]
    Read {
        place: OsString,
        /// The first line, counted from 1
        #[arg(long, value_name = "LINE", conflicts_with_all = ["byte_offset", "byte_limit"])]
        offset: Option<u64>,
        /// At most this many lines
        #[arg(long, value_name = "LINES", conflicts_with_all = ["byte_offset", "byte_limit"])]
        limit: Option<u64>,
        /// The first byte, counted from 0
        #[arg(long, value_name = "BYTE")]
        byte_offset: Option<u64>,
        /// At most this many bytes
        #[arg(long, value_name = "BYTES")]
        byte_limit: Option<u64>,
    },
    /// List a directory
    #[command(after_help = "Example:\n  hookgate list ssh://box/~/")]
    List {
        #[arg(default_value = ".")]
        place: OsString,
        #[command(flatten)]
        page: Paging,
    },
    /// Search files for a regular expression, honouring ignore files
    #[command(after_help = "Example:\n  hookgate grep 'TODO|FIXME' ssh://box/srv/app --glob '*.py'")]
    Grep {
        pattern: String,
        #[arg(default_value = ".")]
        place: OsString,
        /// Only files that match this
        #[arg(short, long)]
        glob: Option<String>,
        /// Match upper and lower case alike
        #[arg(short, long)]
        ignore_case: bool,
        /// Take the pattern as plain text
        #[arg(long)]
        literal: bool,
        /// Also show this many lines before and after each match
        #[arg(long, value_name = "LINES", default_value_t = 0, hide_default_value = true)]
        context: usize,
        /// Also search what ignore files name
        #[arg(long)]
        include_ignored: bool,
        #[command(flatten)]
        page: Paging,
    },
    /// Find files by name, honouring ignore files
    #[command(after_help = "Example:\n  hookgate find '*.conf' ssh://box/etc/nginx")]
    Find {
        glob: String,
        #[arg(default_value = ".")]
        place: OsString,
        #[command(flatten)]
        page: Paging,
    },
    /// Create or replace a file with what comes on stdin
    #[command(after_help = "Example:\n  hookgate write ssh://box/srv/app/notes.txt < notes.txt")]
    Write { place: OsString },
    /// Replace text in a file
    #[command(
        after_help = "Example:\n  hookgate edit ssh://box/srv/app/app.ini --old 'workers = 2' --new 'workers = 4'"
    )]
    Edit {
        place: OsString,
        /// The text to replace, which must occur exactly once. Repeat both options for several edits
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, required = true)]
        old: Vec<OsString>,
        /// What takes its place
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, required = true)]
        new: Vec<OsString>,
        /// Replace every occurrence
        #[arg(long)]
        all: bool,
    },
    /// Delete a file, a link or a whole directory
    #[command(after_help = "Example:\n  hookgate -C ssh://box/srv/app delete build")]
    Delete { place: OsString },
    /// Move a file, link or directory, also between hosts. TO names the result, not its parent
    #[command(after_help = "Example:\n  hookgate move ssh://box/srv/app/dump.sql backups/dump.sql")]
    Move { from: OsString, to: OsString },
    /// Copy a file, link or directory, also between hosts. TO names the result, not its parent
    #[command(after_help = "Example:\n  hookgate copy dist ssh://box/srv/app/releases/42")]
    Copy { from: OsString, to: OsString },
    /// List the actions that the host's operator has named, or run one
    #[command(after_help = "Examples:\n  hookgate -C box action\n  hookgate -C box action restart web")]
    Action {
        /// The action's id, and then its arguments
        #[arg(value_name = "ID [ARG]")]
        words: Vec<String>,
    },
    /// Run a command in the working directory
    #[command(
        after_help = "Examples:\n  hookgate -C box exec git status\n  hookgate -C ssh://box/srv/app --timeout 60 exec 'make && make test'\n\n\
        Exit status: the command's own, or 124 timed out, 125 not run, 255 link lost."
    )]
    Exec {
        #[command(flatten)]
        command: CommandWords,
    },
    /// Take back a change, or this project's newest; run again, the one before
    #[command(after_help = "Examples:\n  hookgate undo\n  hookgate -C ssh://box/srv/app undo --session --dry-run\n  \
        hookgate undo 4f1c9a02be --path src/main.rs --to /tmp/old\n\n\
        A path that has changed since is left alone and named, and the exit status is then 1.")]
    Undo {
        /// As `hookgate changes` lists it
        #[arg(conflicts_with_all = ["session", "since"])]
        id: Option<String>,
        #[command(flatten)]
        many: ManyChanges,
        /// Only what lies at or below this; may be repeated
        #[arg(long, value_name = "PLACE")]
        path: Vec<OsString>,
        /// Write the old versions below this directory, and leave their own paths alone
        #[arg(long, value_name = "DIR")]
        to: Option<OsString>,
        /// Only say what would be done
        #[arg(long)]
        dry_run: bool,
    },
}

#[doc = concat!("A command, as the last of hookgate's arguments.")]
#[derive(clap::Args)]
pub(crate) struct CommandWords {
    /// One word is a line for the shell. Several are a program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    pub(crate) words: Vec<String>,
}

impl CommandWords {
    pub(super) fn into_text(self) -> String {
        let spell = |word: &String| match word.split_once('=') {
            // So that `NAME=value program` works as it does at a prompt.
            Some((name, value)) if !name.is_empty() && shell_quote(name) == name => {
                format!("{name}={}", shell_quote(value))
            }
            _ => shell_quote(word).into(),
        };
        match self.words.as_slice() {
            [line] => line.clone(),
            words => words.iter().map(spell).join(" "),
        }
    }
}

#[doc = concat!("Which part of a long list of results to show.")]
#[derive(clap::Args)]
pub(crate) struct Paging {
    /// Skip this many results
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    offset: usize,
    /// At most this many results
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

impl From<Paging> for Page {
    fn from(Paging { offset, limit }: Paging) -> Self {
        Self { offset, limit }
    }
}

impl Operation {
    /// A write's content is still to be added.
    pub(crate) fn into_event(self, timeout: Option<Duration>) -> Result<Event<Place>, Failure> {
        let event = match self {
            Self::Read { place, offset, limit, byte_offset, byte_limit } => Event::Read {
                path: place,
                range: ReadRange { line: offset, lines: limit, byte: byte_offset, bytes: byte_limit },
            },
            Self::List { place, page } => Event::List { path: place, page: page.into() },
            Self::Grep { pattern, place, glob, ignore_case, literal, context, include_ignored, page } => {
                let search =
                    Search { pattern, glob, ignore_case, literal, context, include_ignored, page: page.into() };
                Event::Grep { path: place, search }
            }
            Self::Find { glob, place, page } => Event::Find { path: place, glob, page: page.into() },
            Self::Write { place } => Event::Write { path: place, content: None },
            Self::Edit { old, new, .. } if old.len() != new.len() => {
                return Err(Failure::invalid("give one --new for each --old"));
            }
            Self::Edit { place, old, new, all } => {
                let edit = |(old, new): (OsString, OsString)| Replacement {
                    old: old.into_vec().into(),
                    new: new.into_vec().into(),
                    all,
                };
                Event::Edit { path: place, edits: old.into_iter().zip(new).map(edit).collect() }
            }
            Self::Delete { place } => Event::Delete { path: place },
            Self::Move { from, to } => Event::Move { from, to },
            Self::Copy { from, to } => Event::Copy { from, to },
            Self::Action { words } => Event::Exec(Exec::action(&words)),
            Self::Exec { command } => Event::Exec(Exec {
                command: command.into_text(),
                timeout: timeout.map(|timeout| timeout.as_secs_f64()),
                ..Exec::default()
            }),
            Self::Undo { id, many, path, to, dry_run } => {
                Event::Undo(Undo { which: many.or_one(id), paths: path, to, dry_run })
            }
        };
        event.map_paths(&mut Place::parse)
    }
}
