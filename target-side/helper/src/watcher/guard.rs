//! The answer to one trapped call: it is judged, and what it touches is kept.

use std::path::Path;

use hookgate_config::Decision;
use hookgate_judge::{About, Fact, FileFact, Finding, Ruling};
use hookgate_protocol::Kind;
use hookgate_protocol::text::show_path;
use hookgate_shell::{Act, FileId, Resolved};
use rustix::fs::{Access, access};
use rustix::io::Errno;

use super::calls::Calls;
use super::exempt::is_git;
use super::remarks::Remarks;
use crate::facts::walk;
use crate::keep::{CANNOT_KEEP, Gap, Recorder, Touch, Unwatched};
use crate::pipeline::Helper;
use crate::scope::Scope;
use crate::store::{Entry, Inspector};
use crate::sys::{Answer, Attempt, Opening, Trapped};

const TO_BE_ASKED: &str = "For a yes, do that step with a plain command that names the path";

/// Serves one burst of calls.
pub(super) struct Guard<'a, 'r> {
    pub(super) helper: &'a Helper,
    pub(super) scope: &'a Scope<'a>,
    pub(super) recorder: Recorder<'r>,
    pub(super) remarks: &'a mut Remarks,
    pub(super) calls: &'a Calls,
}

/// Why a call fails.
struct Refusal<'p> {
    path: &'p Path,
    finding: Box<Finding>,
}

/// The question that the policy would put, if any.
type Question = Option<Box<Finding>>;

/// What cannot be examined cannot be touched by the program either.
fn look(path: &Path) -> Option<Entry> {
    Inspector::default().look(path).ok()
}

fn describe(found: &Entry) -> Resolved {
    let id = found.state.exists().then_some(FileId { device: 0, inode: found.inode });
    Resolved { id, ..Resolved::assumed(&found.path, found.state.kind) }
}

fn is_from_preset(finding: &Finding) -> bool {
    finding.rule.starts_with("files.") && finding.source.starts_with("preset ")
}

fn holds_any(directory: &Path) -> bool {
    directory.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

/// The error that the kernel would give anyway, as far as that can be told from here.
fn own_error(attempt: &Attempt) -> Option<Errno> {
    let on = |path: &Path| access(path, Access::WRITE_OK).err();
    let around = |path: &Path| on(path.parent()?);
    match attempt {
        Attempt::Remove { path, is_directory } => {
            around(path).or((*is_directory && holds_any(path)).then_some(Errno::NOTEMPTY))
        }
        Attempt::Open { path, .. } if path.exists() => on(path),
        Attempt::Open { path, .. } | Attempt::Create(path, _) => around(path),
        Attempt::Rename { from, to, .. } | Attempt::Swap(from, to) => around(from).or_else(|| around(to)),
        Attempt::Run(_) | Attempt::Tell(_) => None,
    }
}

impl Guard<'_, '_> {
    pub(super) fn answer(&mut self, call: &Trapped) {
        self.recorder.check_last_link();
        let Some(attempt) = &call.attempt else { return self.calls.answer(call, Answer::GoOn) };
        let cleared = match attempt {
            Attempt::Remove { path, is_directory } => self.remove(path, *is_directory, call),
            Attempt::Open { path, how, may_create } => self.open(path, *how, *may_create, call),
            Attempt::Create(path, kind) => self.create(path, *kind, call),
            Attempt::Rename { from, to, may_replace } => self.rename(from, to, *may_replace, call),
            Attempt::Swap(one, other) => self.swap(one, other, call),
            Attempt::Run(_) | Attempt::Tell(_) => Ok(()),
        };
        let Err(Refusal { path, finding }) = cleared else { return self.calls.answer(call, Answer::GoOn) };
        let own_error = own_error(attempt);
        if own_error.is_none() && self.remarks.note_refusal(&finding) {
            self.helper.log_watched_refusal(&self.recorder.journal.work().header, path, &finding, self.scope);
        }
        self.calls.answer(call, Answer::Fail(own_error.unwrap_or(Errno::PERM)));
    }

    /// Fails for a denial.
    fn judge<'p>(&self, path: &'p Path, file: FileFact, call: &Trapped) -> Result<Question, Refusal<'p>> {
        // No program can do without its temporary files, and a new directory holds nothing to protect, unless it is
        // one such as ~/.ssh.
        let is_settings =
            || path.strip_prefix(&self.scope.dirs.home).is_ok_and(|it| it.to_string_lossy().starts_with('.'));
        let is_scratch = file.temporary.first() == Some(&true) && file.kind == Kind::Missing
            || self.recorder.is_made(path) && !is_settings();
        let step = call.program.file_name().map(|name| name.to_string_lossy().into());
        let ruling: Ruling = self.scope.criteria().objections_to_fact(Fact { about: About::File(file), step });
        let objections = ruling.objections().filter(|finding| !(is_scratch && is_from_preset(finding)));
        let (questions, denials): (Vec<_>, Vec<_>) = objections.partition(|finding| finding.asks());
        match denials.first() {
            Some(denial) => Err(Refusal { path, finding: Finding::clone(denial).into() }),
            None => Ok(questions.first().map(|question| Finding::clone(question).into())),
        }
    }

    /// A program may take back what it has made itself.
    fn judge_removal<'p>(
        &self,
        path: &'p Path,
        found: &Entry,
        is_whole: bool,
        call: &Trapped,
    ) -> Result<Question, Refusal<'p>> {
        if self.recorder.is_made(path) || self.calls.exemptions.is_unwatched(path) {
            return Ok(None);
        }
        let file = describe(found);
        let fact = if is_whole { self.scope.tree(Act::Remove, &file) } else { Ok(self.scope.file(Act::Remove, &file)) };
        self.judge(path, fact.map_err(|failure| self.unexamined(path, failure.message))?, call)
    }

    fn judge_arrival<'p>(
        &self,
        path: &'p Path,
        found: &Entry,
        from: &Entry,
        call: &Trapped,
    ) -> Result<Question, Refusal<'p>> {
        let is_listed = from.state.kind == Kind::Directory && self.scope.has_path_rules();
        let inside = is_listed.then(|| walk::paths_below(&from.path, &self.scope.cancel)).transpose();
        let inside = inside.map_err(|error| self.unexamined(path, format!("{}: {error}", show_path(&from.path))))?;
        self.judge(path, self.scope.arrival(&describe(found), from.state.kind, inside.unwrap_or_default()), call)
    }

    fn unexamined<'p>(&self, path: &'p Path, reason: String) -> Refusal<'p> {
        Refusal {
            path,
            finding: Finding::new(Decision::Deny, hookgate_shell::Concern::UNEXAMINED_PATH, "built-in", reason).into(),
        }
    }

    /// What is kept needs no yes, and what has had one needs no keeping.
    fn weigh<'p>(&mut self, path: &'p Path, question: Question, kept: Result<(), Gap>) -> Result<(), Refusal<'p>> {
        let Some(gap) = kept.err().filter(|_| !self.recorder.journal.work().names(path)) else { return Ok(()) };
        match question {
            Some(mut finding) => {
                finding.reason += &format!("; that needs a person's yes, since {}. {TO_BE_ASKED}", gap.reason);
                Err(Refusal { path, finding })
            }
            None if gap.destroys => Err(Refusal {
                path,
                finding: Finding::new(Decision::Ask, CANNOT_KEEP, "built-in", format!("{}. {TO_BE_ASKED}", gap.reason))
                    .into(),
            }),
            None => {
                if self.recorder.is_meant_to_keep(path) {
                    self.remarks.note_gap(gap);
                }
                Ok(())
            }
        }
    }

    fn record<T>(&mut self, found: &Entry, work: impl FnOnce(&mut Recorder) -> T) -> T {
        match self.recorder.is_quick(found) {
            true => work(&mut self.recorder),
            false => self.calls.meanwhile(|| work(&mut self.recorder)),
        }
    }

    /// Whether Git works on the worktree that holds the path. It does that from its root.
    fn is_up_to_git(&self, path: &Path, call: &Trapped) -> bool {
        is_git(&call.program) && self.recorder.worktree_around(path).is_some_and(|root| call.directory() == Some(root))
    }

    /// After a checkout or a pull, Git is the way back to the files that it holds.
    fn keep(&mut self, found: &Entry, touch: Touch, call: &Trapped) -> Result<(), Gap> {
        if self.is_up_to_git(&found.path, call)
            && (found.state.kind == Kind::Directory || self.recorder.is_committed(found))
        {
            return Ok(());
        }
        self.record(found, |recorder| recorder.keep(found, touch))
    }

    fn remove<'p>(&mut self, path: &'p Path, is_directory: bool, call: &Trapped) -> Result<(), Refusal<'p>> {
        let can_go = |found: &Entry| {
            !matches!(found.state.kind, Kind::Missing | Kind::Special)
                && is_directory == (found.state.kind == Kind::Directory)
        };
        let Some(found) = look(path).filter(can_go) else { return Ok(()) };
        let question = self.judge_removal(path, &found, false, call)?;
        let kept = self.keep(&found, Touch::Unlink, call);
        self.weigh(path, question, kept)
    }

    fn open<'p>(&mut self, path: &'p Path, how: Opening, may_create: bool, call: &Trapped) -> Result<(), Refusal<'p>> {
        match look(path) {
            Some(found) if found.state.kind == Kind::File => {
                let (act, touch) = match how {
                    Opening::Append => (Act::Edit, Touch::Append),
                    Opening::Resize(length) if length < found.state.size => (Act::Write, Touch::Truncate),
                    Opening::Resize(0) => (Act::Write, Touch::Open),
                    Opening::Resize(_) | Opening::InPlace => (Act::Edit, Touch::Open),
                };
                let question = self.judge(path, self.scope.file(act, &describe(&found)), call)?;
                let kept = self.keep(&found, touch, call);
                self.weigh(path, question, kept)
            }
            Some(found) if !found.state.exists() && may_create => self.make(path, &found, Kind::File, call),
            _ => Ok(()),
        }
    }

    fn create<'p>(&mut self, path: &'p Path, kind: Kind, call: &Trapped) -> Result<(), Refusal<'p>> {
        look(path).filter(|found| !found.state.exists()).map_or(Ok(()), |absent| self.make(path, &absent, kind, call))
    }

    /// Nothing is lost by that, so only a denial stops it.
    fn make<'p>(&mut self, path: &'p Path, absent: &Entry, kind: Kind, call: &Trapped) -> Result<(), Refusal<'p>> {
        let fact = match kind {
            Kind::Directory => self.scope.file(Act::Create, &describe(absent)),
            _ => self.scope.arrival(&describe(absent), kind, Vec::new()),
        };
        self.judge(path, fact, call)?;
        let new_clone =
            path.parent().filter(|root| is_git(&call.program) && path.ends_with(".git") && !holds_any(root));
        if let Some(root) = new_clone {
            self.record(absent, |recorder| recorder.note_creation(root, false));
        } else if !self.is_up_to_git(path, call) {
            self.record(absent, |recorder| recorder.note_creation(path, kind == Kind::File));
        }
        Ok(())
    }

    fn rename<'p>(
        &mut self,
        from: &'p Path,
        to: &'p Path,
        may_replace: bool,
        call: &Trapped,
    ) -> Result<(), Refusal<'p>> {
        let Some((source, target)) = look(from).filter(|it| it.state.exists()).zip(look(to)) else { return Ok(()) };
        let is_directory = |found: &Entry| found.state.kind == Kind::Directory;
        let is_in_the_way =
            !may_replace || is_directory(&source) != is_directory(&target) || holds_any(to) && is_directory(&target);
        if from == to || target.state.exists() && is_in_the_way {
            return Ok(());
        }
        let is_replacing = !matches!(target.state.kind, Kind::Missing | Kind::Special);
        if source.state.kind == Kind::Special
            || from.extension().is_some_and(|it| it == "lock") && self.is_up_to_git(from, call)
        {
            let question = self.judge_arrival(to, &target, &source, call)?;
            let kept = if is_replacing { self.keep(&target, Touch::Unlink, call) } else { Ok(()) };
            return self.weigh(to, question, kept);
        }
        let unwatched = match [from, to].map(|end| self.calls.exemptions.is_unwatched(end)) {
            [true, _] => Unwatched::Source,
            [_, true] => Unwatched::Target,
            _ => Unwatched::Neither,
        };
        let about_source = self.judge_removal(from, &source, true, call)?;
        let about_target = self.judge_arrival(to, &target, &source, call)?;
        let keep_both = |recorder: &mut Recorder| {
            let replaced = if is_replacing { recorder.keep(&target, Touch::Unlink) } else { Ok(()) };
            (replaced, recorder.keep_renamed(&source, &target, unwatched))
        };
        let (replaced, renamed) = match self.recorder.is_quick(&source) && !is_directory(&source) {
            true => self.record(&target, keep_both),
            false => self.calls.meanwhile(|| keep_both(&mut self.recorder)),
        };
        self.weigh(to, about_target, replaced)?;
        self.weigh(from, about_source, renamed)
    }

    fn swap<'p>(&mut self, one: &'p Path, other: &'p Path, call: &Trapped) -> Result<(), Refusal<'p>> {
        let [Some(first), Some(second)] = [one, other].map(|path| look(path).filter(|it| it.state.exists())) else {
            return Ok(());
        };
        for (path, found, coming) in [(one, &first, &second), (other, &second, &first)] {
            let question =
                self.judge_removal(path, found, true, call)?.or(self.judge_arrival(path, found, coming, call)?);
            let kept = self.calls.meanwhile(|| self.recorder.keep_tree(found, Touch::Rename));
            self.weigh(path, question, kept)?;
        }
        self.calls.meanwhile(|| [one, other].into_iter().for_each(|path| self.recorder.note_arrival(path)));
        Ok(())
    }
}
