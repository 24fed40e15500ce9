//! One use of Git: its arguments, and the repository that it would run in.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use hookgate_protocol::Kind;

use super::options::arguments_of;
use super::queries::only_looks;
use crate::analysis::PlannedRepository;
use crate::arguments::Arguments;
use crate::files::Files;
use crate::host::{Follow, Host, PathClass, Repository};
use crate::programs::effects::Launch;
use crate::programs::{Call, Effects};
use crate::risks::Discard;
use crate::word::{Word, listed};

const LONGEST_DIRECTORY: usize = 4096;

/// One use of Git.
pub(super) struct Git<'a> {
    pub(super) call: &'a Call<'a>,
    pub(super) subcommand: String,
    /// Everything after the subcommand.
    pub(super) words: &'a [Word],
    /// `words`, sorted.
    pub(super) arguments: Arguments,
    /// From `-c`.
    pub(super) settings: Vec<(Word, Word)>,
    pub(super) worktree: Worktree,
    /// As `-C` leaves it.
    cwd: Word,
    host: &'a dyn Host,
    repository: OnceCell<Box<dyn Repository + 'a>>,
}

/// The worktree that Git would find.
#[derive(PartialEq)]
pub(super) enum Worktree {
    At(PathBuf),
    /// No repository, or one that an earlier step has only just made: there is nothing to lose.
    Nothing,
    Unknown,
}

/// The worktree that options or variables name, in place of the one around the working directory.
fn stated_worktree(global: &Arguments, effects: &Effects) -> Option<Word> {
    let stated = |option, variable| {
        global.value(option).cloned().or_else(|| effects.variable(variable).filter(|_| effects.sets_variable(variable)))
    };
    stated("--work-tree", "GIT_WORK_TREE").or_else(|| Some(stated("--git-dir", "GIT_DIR")?.parent()))
}

fn locate(directory: &Word, host: &dyn Host, files: &Files) -> Worktree {
    if directory.is_unknown() || directory.len() > LONGEST_DIRECTORY {
        return Worktree::Unknown;
    }
    let exists = |path: &Path, follow| files.kind_on_disk(path, follow) != Kind::Missing;
    let directory = files.real_path(&files.on_disk(directory));
    for above in directory.ancestors() {
        let marker = above.join(".git");
        if files.is_planned(&marker) && !exists(&marker, Follow::Last) {
            return Worktree::Nothing;
        }
        if exists(&marker, Follow::ParentsOnly) {
            return Worktree::At(above.into());
        }
    }
    let is_scratch = host.is(PathClass::Temporary, &directory);
    if exists(&directory, Follow::Last) || files.is_planned(&directory) || is_scratch {
        Worktree::Nothing
    } else {
        Worktree::Unknown
    }
}

impl<'a> Git<'a> {
    pub(super) fn new<'h: 'a>(call: &'a Call, effects: &mut Effects<'_, 'h>) -> Self {
        let (global, words) = (&call.arguments, call.arguments.operands_from(1));
        let subcommand = global.operand_or(0, "").spelt_out().into_owned();
        let setting = |given: &Word| given.split_once('=').unwrap_or_else(|| (given.clone(), "true".into()));
        let mut git = Self {
            call,
            arguments: arguments_of(&subcommand, words),
            subcommand,
            words,
            settings: global.values("-c").map(setting).collect(),
            worktree: Worktree::Unknown,
            cwd: global.values("-C").fold(effects.cwd(), |cwd, directory| cwd.join(directory)),
            host: effects.host(),
            repository: OnceCell::new(),
        };
        // Most uses only look, and need nothing from the repository.
        if call.is_here && (call.output_is_used || !only_looks(&git)) {
            let directory =
                stated_worktree(global, effects).map_or_else(|| git.cwd.clone(), |path| git.cwd.join(&path));
            git.worktree = locate(&directory, git.host, &effects.files());
        }
        git
    }

    /// The files, seen from Git's working directory.
    pub(super) fn files<'e, 'h>(&self, effects: &'e mut Effects<'_, 'h>) -> Files<'e, 'h> {
        effects.files().at(&self.cwd)
    }

    /// For a command that Git starts in its working directory.
    pub(super) fn launch(&self) -> Launch {
        Launch { directory: Some(self.cwd.clone()), ..Launch::default() }
    }

    /// Its working directory, without links.
    pub(super) fn real_cwd(&self, effects: &mut Effects) -> PathBuf {
        effects.files().real_path(&self.cwd.to_path())
    }

    pub(super) fn root(&self) -> Option<&Path> {
        if let Worktree::At(root) = &self.worktree { Some(root) } else { None }
    }

    /// Opened when it is first needed.
    pub(super) fn repository(&self) -> Option<&dyn Repository> {
        self.root().map(|root| &**self.repository.get_or_init(|| self.host.repository(root)))
    }

    /// Every value of a key, in order. The last one holds.
    pub(super) fn config(&self, key: &str) -> Vec<Word> {
        let stored = self.repository().into_iter().flat_map(|repository| repository.config(key).unwrap_or_default());
        let given = self.settings.iter().filter(|(name, _)| name.lossy().eq_ignore_ascii_case(key));
        stored.map(Word::from).chain(given.map(|(_, value)| value.clone())).collect()
    }

    /// Whether the last value of a key is one of Git's ways to say yes. `None` where it is not set.
    pub(super) fn is_set(&self, key: &str) -> Option<bool> {
        self.config(key).pop().map(|value| listed("true yes on 1", &value.lossy().to_lowercase()))
    }

    /// A reason to ask. `what` is all that is at stake, if that can be named.
    pub(super) fn discards(&self, rule: &'static str, reason: String, what: Option<Discard>, effects: &mut Effects) {
        match self.root().zip(what) {
            Some((root, what)) => effects.discard(rule, reason, root, what),
            None => effects.concern(rule, reason),
        }
    }

    pub(super) fn planned<'e>(&self, effects: &'e mut Effects) -> &'e mut PlannedRepository {
        effects.planned_repository(self.root().map_or_else(|| self.cwd.to_path(), PathBuf::from))
    }

    /// `None` on a detached HEAD, or where it cannot be known.
    pub(super) fn current_branch(&self, effects: &mut Effects) -> Option<Word> {
        self.planned(effects).branch.clone().or_else(|| self.repository()?.current_branch().ok()?.map(Word::from))
    }
}
