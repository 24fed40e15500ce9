//! What the judge is told about an event. The helper gathers all of it first.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hookgate_config::Decision;
use hookgate_protocol::Kind;
use hookgate_shell::{Act, Concern, FileId, Resolved, Run, normalize};

/// Everything the judge needs to know about one part of an event.
#[derive(Debug)]
pub struct Fact {
    /// What would happen.
    pub about: About,
    /// The step of a command that this fact comes from.
    pub step: Option<Arc<str>>,
}

/// The kinds of fact.
#[derive(Debug)]
pub enum About {
    /// A path would be used.
    File(FileFact),
    /// A program would run.
    Run(Run),
    /// Something could not be established.
    Doubt(Concern),
    /// Any command at all, whatever it holds.
    Shell,
    /// A tool of the agent, by name, that touches no known file.
    Tool(String),
    /// One of the host's named actions, with the decision that the operator gave it.
    Action(String, Decision),
    /// A program that would run, and that the account could have rewritten.
    Rewritable(PathBuf),
    /// The text to be written or run holds a mark that stands for a secret. This is the reason to give.
    Mark(String),
}

impl From<About> for Fact {
    fn from(about: About) -> Self {
        Self { about, step: None }
    }
}

impl From<FileFact> for Fact {
    fn from(file: FileFact) -> Self {
        About::File(file).into()
    }
}

/// One use of a path, with all that the host knows about that path.
#[derive(Debug)]
pub struct FileFact {
    /// What would be done.
    pub act: Act,
    /// The path as it was named, with `.` and `..` folded.
    pub requested: PathBuf,
    /// Where it leads.
    pub resolved: PathBuf,
    /// What is there.
    pub kind: Kind,
    /// Which file that is.
    pub id: Option<FileId>,
    /// For each policy in force, whether the path lies strictly below one of its temporary roots.
    pub temporary: Vec<bool>,
    /// What Git knows, for a removal inside the worktree that needs it. An error says why the check failed.
    pub git: Option<Result<GitContents, String>>,
    /// The paths below it, relative, where a rule could care.
    pub inside: Vec<PathBuf>,
    /// The strictest of hookgate's own files that a change would touch.
    pub guard: Option<Guard>,
    /// The content to be written is empty or whitespace.
    pub blank: bool,
    /// It is the root of a mounted filesystem.
    pub mount_point: bool,
    /// The removal makes way for what a move brings.
    pub replaced: bool,
    /// The removal is a move to another place in the same worktree.
    pub stays_in_worktree: bool,
    /// Undo would make the path what it was before.
    pub put_back: bool,
    /// A script or inline code does it, so the command's own text does not show it.
    pub in_script: bool,
    /// The shell opens it for a redirection.
    pub redirected: bool,
    /// The read shows no secret: the file is only loaded into the environment, or a harmless part is picked.
    pub unshown: bool,
    /// How to write the step, if it seems that another path was meant.
    pub hint: Option<&'static str>,
}

impl FileFact {
    /// The use of a path about which nothing further has been found out.
    pub fn new(act: Act, file: &Resolved) -> Self {
        Self {
            act,
            requested: normalize(&file.requested),
            resolved: file.path.clone(),
            kind: file.kind,
            id: file.id,
            temporary: Vec::new(),
            git: None,
            inside: Vec::new(),
            guard: None,
            blank: false,
            mount_point: file.is_mount_point,
            replaced: false,
            stays_in_worktree: false,
            put_back: false,
            in_script: false,
            redirected: false,
            unshown: false,
            hint: None,
        }
    }

    /// Whether the act loses only what is there now, which undo can keep.
    pub(crate) fn can_be_kept(&self) -> bool {
        let loses_content =
            self.act == Act::Remove || matches!(self.act, Act::Write | Act::Edit) && self.kind == Kind::File;
        loses_content && self.id.is_some() && self.kind != Kind::Special
    }

    /// Completes "... would be".
    pub(crate) fn done(&self) -> &'static str {
        match (self.act, self.kind) {
            (Act::Look, _) => "listed",
            (Act::Read, _) => "read",
            (Act::Remove, _) => "removed",
            (Act::Mode, _) => "given another mode or owner",
            (_, Kind::Missing) => "created",
            (Act::Fill, _) => "written into",
            (Act::Write, _) => "overwritten",
            (Act::Edit | Act::Create, _) => "changed",
        }
    }
}

/// What Git has at or below a path.
#[derive(Debug, Default)]
pub struct GitContents {
    /// Files that are tracked or staged.
    pub tracked: usize,
    /// How many of them differ from the last commit, when there are few enough to look.
    pub changed: Option<usize>,
    /// Another repository, and the work in it that exists nowhere else.
    pub repository: Option<(PathBuf, &'static str)>,
}

/// A path that hookgate's own protection rests on.
#[derive(Clone, Debug)]
pub struct Guard {
    /// The file, or the directory with all that it holds.
    pub path: PathBuf,
    /// The answer to a change there.
    pub decision: Decision,
    /// Completes "... is".
    pub what: &'static str,
}

/// The directory that an agent works in.
#[derive(Clone, Debug)]
pub struct Project {
    /// The root of its worktree, if it has one.
    pub root: PathBuf,
    /// `.git`, the Git directory and the common directory. Empty without a worktree.
    pub control: Vec<PathBuf>,
}

impl Project {
    /// `None` without a worktree.
    pub fn git_dir(&self) -> Option<&Path> {
        self.control.get(1).map(PathBuf::as_path)
    }

    /// A linked worktree keeps its history in another directory.
    pub fn common_dir(&self) -> Option<&Path> {
        self.control.last().map(PathBuf::as_path)
    }
}
