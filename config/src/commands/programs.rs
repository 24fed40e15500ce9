//! How programs treat their arguments, as the tables under `data/programs` say it.

use std::collections::BTreeMap;

use serde::Deserialize;

/// What a program does with one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Not a file.
    Data,
    /// Sees the name, size or listing, or uses the file without showing it.
    Look,
    /// Reads the content, and may show it.
    Read,
    /// Creates or overwrites.
    Write,
    /// Changes in place, or appends.
    Edit,
    /// Makes it if it is missing, and leaves what exists alone.
    Create,
    /// Removes a file; a directory makes the program fail.
    Unlink,
    /// Removes a whole tree.
    Remove,
    /// Changes mode or owner.
    Mode,
    /// Writes files of unknown names below a directory.
    Fill,
    /// Works from this directory.
    Chdir,
    /// Runs it as shell text.
    Shell,
    /// Runs it as shell text on a platform whose files are out of sight.
    Hosted,
    /// Runs it as code in the program's `language`.
    Code,
    /// A statement for a database.
    Query,
    /// A database host or connection string.
    Server,
}

/// Programs whose arguments mean more than a table can say have code of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Handler {
    /// `docker`, `kubectl` and their like, which can run a command in a container.
    Container,
    /// `cp` and `install`, whose target depends on whether the last operand is a directory.
    Copy,
    /// Database clients, whose statements can destroy data.
    Database,
    /// `dd`, which names its files with `if=` and `of=`.
    Dd,
    /// `curl` and `wget`, which can save a file or send one.
    Download,
    /// `fd`, which can run a command on what it finds.
    Fd,
    /// `find`, whose expression can delete what it selects or run a command on it.
    Find,
    /// `git`, where what would be lost depends on the repository's state.
    Git,
    /// `gh` and `glab`, whose `api` only looks or not by its method.
    Forge,
    /// hookgate itself, which an agent must not use to approve its own calls.
    Hookgate,
    /// `ln`, which changes where a later path leads.
    Link,
    /// `mv`, which removes its sources and can replace its target.
    Move,
    /// `rsync`, which can mirror a tree here or on another host.
    Rsync,
    /// `scp`, whose operands can lie on other hosts.
    Scp,
    /// `sftp`, which takes its commands from a batch file or stdin.
    Sftp,
    /// Shells, and the likes of `eval` and `su`, which run shell text.
    Shell,
    /// `ssh`, whose command is judged for the host that it reaches.
    Ssh,
    /// `tar`, whose mode decides which files it reads and which it writes.
    Tar,
    /// `unzip`, which writes below a directory.
    Unzip,
    /// `xargs`, which makes its input the arguments of a command.
    Xargs,
}

/// How one program, or a family of them, treats its arguments: an entry in `data/programs/`.
///
/// Lists of options are written as one string, separated by spaces.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Program {
    /// The names that it is run by, without a directory.
    pub names: Vec<String>,
    /// Changes nothing except through the arguments that this entry describes.
    pub look_only: bool,
    /// It changes files, but only those that this entry or its handler reports, so undo need keep no others.
    pub changes_only_named: bool,
    /// Its purpose is that content cannot be brought back, so undo keeps none.
    pub erases: bool,
    /// Subcommands that are look-only although the program is not.
    pub look_commands: Vec<String>,
    /// Options that make any use of it look-only, like nginx's `-t`.
    pub looks_with: String,
    /// Options that, with nothing beside them, print its version or help. `--version` and `--help` need no entry.
    pub alone: String,
    /// After this many subcommands, `--help` is still its own option.
    pub help_levels: usize,
    /// Where a project can add subcommands of its own: those after which `--help` is the program's.
    pub help_after: String,
    /// Wildcards for operands that make a look-only program act.
    pub acts_on: Vec<String>,
    /// Subcommands that print shell code which only sets variables, for `eval`.
    pub setup_commands: Vec<String>,
    /// Subcommands that print the path of one of its own directories, which can be no option of another program.
    pub directory_commands: Vec<String>,
    /// It runs a program given on stdin.
    pub interprets: bool,
    /// The language of that program, if it is one whose calls are followed.
    pub language: Option<Language>,
    /// How it runs the scripts of a `package.json`.
    pub package_scripts: Option<PackageScripts>,
    /// Subcommands that type their operands into a terminal.
    pub types_after: String,
    /// Patterns for its first operands, after which comes a command to run on its platform.
    pub hosts_after: Vec<String>,
    /// It expands the globs among the paths that it removes.
    pub expands_globs: bool,
    /// GNU's version of it may be installed with a `g` before its name.
    pub gnu: bool,
    /// Options with which it prints nothing of what it reads.
    pub quiet_with: String,
    /// Wildcards for a first operand, such as jq's filter, with which it prints none of the values that it reads.
    pub quiet_on: Vec<String>,
    /// It prints the variables that its operands name, and all of them if they name none.
    pub prints_variables: bool,
    /// It searches its operands, so a whole tree fed to it is judged on the tree's root.
    pub searches: bool,
    /// Options that make it work on everything below its operands.
    pub recursive: String,
    /// Options that take two values, like jq's `--arg`.
    pub paired: String,
    /// Options that make a look-only program act or run other programs.
    pub acts_with: String,
    /// A regular expression for scripts that write files or run commands, as sed's and awk's can.
    pub script_acts: Option<String>,
    /// A regular expression for the parts of a script that only select, and may spell anything.
    pub script_selects: Option<String>,
    /// It hands files to others in too many ways to list, so any secret that an argument names counts as read.
    pub sends_files: bool,
    /// What it works on when it has no operand.
    pub default_operand: Option<String>,
    /// The roles of the operands in order; the last role repeats.
    pub operands: Vec<Role>,
    /// Options that take a value which is no file.
    pub valued: String,
    /// Options that take every word up to the next option, like zip's `-x`.
    pub listing: String,
    /// Options of several letters behind one dash, which are no cluster.
    pub flags: String,
    /// Short options whose value, if any, is attached, like sed's `-i.bak`.
    pub attached: String,
    /// Those of them whose value, an empty word or a suffix such as `.bak`, stands apart on BSD.
    pub suffixed: String,
    /// Options whose value has a role.
    pub options: BTreeMap<String, Role>,
    /// Options that stand in for the first operand, like grep's `-e`.
    pub replaces_first: String,
    /// The first of these that fits replaces `operands`.
    pub when: Vec<Variant>,
    /// The program runs the command that follows this many operands.
    pub wraps: Option<usize>,
    /// The first operand names a subcommand, after which the wrapped command starts.
    pub wraps_after: String,
    /// The wrapped command starts after the first of these words, such as `--`.
    pub wraps_from: String,
    /// Programs that it runs when their name is its first operand.
    pub runs: String,
    /// Its own names for programs that it runs.
    pub renames: BTreeMap<String, String>,
    /// The wrapped words are joined and given to a shell.
    pub joins: bool,
    /// The code that takes over where this entry cannot say enough.
    pub handler: Option<Handler>,
}

impl Program {
    /// Whether some use of it runs another command.
    pub fn is_wrapper(&self) -> bool {
        self.wraps.is_some() || !self.wraps_from.is_empty()
    }

    /// The index of the operand at which its own options end.
    pub fn command_at(&self) -> Option<usize> {
        let starts_command = matches!(self.handler, Some(Handler::Git | Handler::Xargs));
        self.wraps.or((starts_command || self.interprets && self.operands.is_empty()).then_some(0))
    }
}

/// A language of inline code, with a table under `data/calls`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Language {
    Python,
    Javascript,
}

/// How a [`Program`] is told which scripts of a `package.json` to run.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PackageScripts {
    /// Subcommands that the script's name follows.
    pub run: String,
    /// The option whose value is the script's name.
    pub option: String,
    /// Subcommands that run the script of their own name; `*` for all but those in `own`.
    pub direct: String,
    /// Subcommands that no script takes the place of.
    pub own: String,
    /// Subcommands that run the scripts for after an installation.
    pub install: String,
    /// Each operand is a wildcard for names of scripts.
    pub takes_patterns: bool,
    /// An operand with one of these and a colon before it is such a wildcard.
    pub prefixes: String,
    /// Without an option that picks any, it runs the scripts of all the packages of a workspace.
    pub runs_in_all: bool,
    /// Options that pick packages of a workspace.
    pub picks: String,
    /// Options that pick all of them.
    pub picks_all: String,
}

/// A use of a [`Program`] in which its operands have other roles, like `sed` with `-i`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Variant {
    /// One of these options must be present.
    pub option: String,
    /// A pattern that the operands must match, as in `look_commands`.
    pub command: String,
    /// The roles in this use, in place of [`Program::operands`].
    pub operands: Vec<Role>,
}
