//! What an analysis finds.

use std::path::PathBuf;
use std::sync::Arc;

use hookgate_protocol::{Kind, RemotePart};

use crate::host::Resolved;
use crate::risks::Risks;
use crate::run::{Concern, Run};

/// Everything that a command would do.
#[derive(Debug, Default)]
pub struct Report {
    /// What it would do on this host, in order.
    pub effects: Vec<StepEffect>,
    /// The parts that other hosts must judge.
    pub remote_parts: Vec<RemotePart>,
    /// What undo must know besides the effects.
    pub risks: Risks,
    /// It prints some of a secret file, and does not only copy or send that.
    pub shows_secret_file: bool,
    /// A shell or an interpreter runs the text that the whole command was given on stdin.
    pub runs_input: bool,
}

/// An effect, and the step that has it.
#[derive(Debug)]
pub struct StepEffect {
    /// What would happen.
    pub effect: Effect,
    /// The start of the step's text.
    pub step: Option<Arc<str>>,
}

/// One thing that a command would do, or might.
#[derive(Debug)]
pub enum Effect {
    /// It uses a path.
    File(FileEffect),
    /// It starts a program.
    Run(Run),
    /// It does something that cannot be worked out.
    Doubt(Concern),
}

/// What is done to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Act {
    /// Sees names and sizes only.
    Look,
    /// Sees the content.
    Read,
    /// Creates or overwrites.
    Write,
    /// Changes in place, or appends.
    Edit,
    /// Makes a directory or an empty file, leaving what exists alone.
    Create,
    /// Writes files of unknown names below a directory.
    Fill,
    /// Changes mode or owner.
    Mode,
    /// Removes it, or moves it away.
    Remove,
}

impl Act {
    /// Whether the disk is different afterwards.
    pub fn changes(self) -> bool {
        !matches!(self, Self::Look | Self::Read)
    }
}

/// One use of a path.
#[derive(Debug)]
pub struct FileEffect {
    /// What is done.
    pub act: Act,
    /// What it is done to.
    pub file: Resolved,
    /// How far it goes.
    pub extent: Extent,
    /// A script or inline code does it, so the command's own text does not show it.
    pub in_script: bool,
    /// The shell opens it for a redirection, so the program's own words do not show it.
    pub redirected: bool,
    /// It is a read of a secret file that shows no secret: the file is only loaded, or a harmless part is picked.
    pub unshown: bool,
    /// How to write the step, if it seems that another path was meant.
    pub hint: Option<&'static str>,
}

/// How far an act goes beyond the path itself.
#[derive(Debug, PartialEq)]
pub enum Extent {
    /// No further.
    Itself,
    /// To everything below it.
    Tree,
    /// To these paths below it, relative.
    Listed(Vec<PathBuf>),
    /// To everything below it, but by Git, whose losses are reported as concerns.
    ByGit,
    /// It goes, with all that it holds.
    Removal {
        /// It is one of several matches, so nobody has picked it by name.
        one_of_many: bool,
    },
    /// Something new takes its name.
    Arrival {
        /// What arrives.
        kind: Kind,
        /// The paths that it brings, relative.
        inside: Vec<PathBuf>,
    },
}
