//! The answer to one trapped call: it is judged, and what it touches is kept.

use std::path::Path;

use hookgate_config::Decision;
use hookgate_judge::{About, Fact, FileFact, Finding, Ruling};
use hookgate_protocol::Kind;
use hookgate_protocol::text::show_path;
use hookgate_shell::{Act, FileId, Resolved};
use rustix::fs::{Access, access};

use super::calls::Calls;
use super::exempt::is_git;
use super::remarks::Remarks;
use crate::facts::walk;
use crate::keep::{CANNOT_KEEP, Gap, Recorder, Touch};
use crate::pipeline::Helper;
use crate::scope::Scope;
use crate::store::{Entry, Inspector};
use crate::sys::{Answer, Attempt, Opening, Trapped};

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
    Inspector::default().look(path).ok().filter(|found| found.state.kind != Kind::Special)
}

fn describe(found: &Entry) -> Resolved {
    let id = found.state.exists().then_some(FileId { device: 0, inode: found.inode });
    Resolved { id, ..Resolved::assumed(&found.path, found.state.kind) }
}

fn holds_any(directory: &Path) -> bool {
    directory.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

/// Such a call gets the kernel's own error.
fn fails_anyway(attempt: &Attempt) -> bool {
    let is_closed = |path: &Path| access(path, Access::WRITE_OK).is_err();
    let in_closed = |path: &Path| path.parent().is_some_and(is_closed);
    match attempt {
        Attempt::Remove { path, is_directory } => in_closed(path) || *is_directory && holds_any(path),
        Attempt::Open { path, .. } if path.exists() => is_closed(path),
        Attempt::Open { path, .. } | Attempt::Create(path, _) => in_closed(path),
        Attempt::Rename { from, to, .. } | Attempt::Swap(from, to) => in_closed(from) || in_closed(to),
        Attempt::Run(_) | Attempt::Tell(_) => false,
    }
}

impl Guard<'_, '_> {
    pub(super) fn answer(&mut self, call: &Trapped) {
        self.recorder.check_last_link();
        let program = &call.program;
        let refused = call.attempt.as_ref().and_then(|attempt| {
            let cleared = match attempt {
                Attempt::Remove { path, is_directory } => self.remove(path, *is_directory, program),
                Attempt::Open { path, how, may_create } => self.open(path, *how, *may_create, program),
                Attempt::Create(path, kind) => self.create(path, *kind, program),
                Attempt::Rename { from, to, may_replace } => self.rename(from, to, *may_replace, program),
                Attempt::Swap(one, other) => self.swap(one, other, program),
                Attempt::Run(_) | Attempt::Tell(_) => Ok(()),
            };
            cleared.err().filter(|_| !fails_anyway(attempt))
        });
        let Some(Refusal { path, finding }) = refused else { return self.calls.answer(call, Answer::GoOn) };
        if self.remarks.note_refusal(&finding) {
            self.helper.log_watched_refusal(&self.recorder.journal.work().header, path, &finding, self.scope);
        }
        self.calls.answer(call, Answer::Refuse);
    }

    /// Fails for a denial.
    fn judge<'p>(&self, path: &'p Path, file: FileFact, program: &Path) -> Result<Question, Refusal<'p>> {
        // No program can do without its temporary files, whatever the access table says about writing.
        let is_scratch =
            file.temporary.first() == Some(&true) && (file.kind == Kind::Missing || self.recorder.is_made(path));
        let step = program.file_name().map(|name| name.to_string_lossy().into());
        let ruling: Ruling = self.scope.criteria().objections_to_fact(Fact { about: About::File(file), step });
        let objections = ruling.objections().filter(|finding| !(is_scratch && finding.rule.starts_with("files.")));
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
        program: &Path,
    ) -> Result<Question, Refusal<'p>> {
        if self.recorder.is_made(path) {
            return Ok(None);
        }
        let file = describe(found);
        let fact = if is_whole { self.scope.tree(Act::Remove, &file) } else { Ok(self.scope.file(Act::Remove, &file)) };
        self.judge(path, fact.map_err(|failure| self.unexamined(path, failure.message))?, program)
    }

    fn judge_arrival<'p>(
        &self,
        path: &'p Path,
        found: &Entry,
        from: &Entry,
        program: &Path,
    ) -> Result<Question, Refusal<'p>> {
        let is_listed = from.state.kind == Kind::Directory && self.scope.has_path_rules();
        let inside = is_listed.then(|| walk::paths_below(&from.path, &self.scope.cancel)).transpose();
        let inside = inside.map_err(|error| self.unexamined(path, format!("{}: {error}", show_path(&from.path))))?;
        self.judge(path, self.scope.arrival(&describe(found), from.state.kind, inside.unwrap_or_default()), program)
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
                finding.reason += &format!("; that needs a person's yes, since {}", gap.reason);
                Err(Refusal { path, finding })
            }
            None if gap.destroys => {
                Err(Refusal { path, finding: Finding::new(Decision::Ask, CANNOT_KEEP, "built-in", gap.reason).into() })
            }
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

    /// After a checkout or a pull, Git is the way back to the files that it holds.
    fn keep(&mut self, found: &Entry, touch: Touch, program: &Path) -> Result<(), Gap> {
        let is_up_to_git = is_git(program) && self.recorder.is_in_worktree(&found.path);
        if is_up_to_git && (found.state.kind == Kind::Directory || self.recorder.is_committed(found)) {
            return Ok(());
        }
        self.record(found, |recorder| recorder.keep(found, touch))
    }

    fn remove<'p>(&mut self, path: &'p Path, is_directory: bool, program: &Path) -> Result<(), Refusal<'p>> {
        let can_go = |found: &Entry| found.state.exists() && is_directory == (found.state.kind == Kind::Directory);
        let Some(found) = look(path).filter(can_go) else { return Ok(()) };
        let question = self.judge_removal(path, &found, false, program)?;
        let kept = self.keep(&found, Touch::Unlink, program);
        self.weigh(path, question, kept)
    }

    fn open<'p>(&mut self, path: &'p Path, how: Opening, may_create: bool, program: &Path) -> Result<(), Refusal<'p>> {
        let (act, touch) = match how {
            Opening::Append => (Act::Edit, Touch::Append),
            Opening::InPlace => (Act::Edit, Touch::Open),
            Opening::Truncate => (Act::Write, Touch::Truncate),
        };
        match look(path) {
            Some(found) if found.state.kind == Kind::File => {
                let question = self.judge(path, self.scope.file(act, &describe(&found)), program)?;
                let kept = self.keep(&found, touch, program);
                self.weigh(path, question, kept)
            }
            Some(found) if !found.state.exists() && may_create => self.make(path, &found, Kind::File, program),
            _ => Ok(()),
        }
    }

    fn create<'p>(&mut self, path: &'p Path, kind: Kind, program: &Path) -> Result<(), Refusal<'p>> {
        look(path)
            .filter(|found| !found.state.exists())
            .map_or(Ok(()), |absent| self.make(path, &absent, kind, program))
    }

    /// Nothing is lost by that, so only a denial stops it.
    fn make<'p>(&mut self, path: &'p Path, absent: &Entry, kind: Kind, program: &Path) -> Result<(), Refusal<'p>> {
        let fact = match kind {
            Kind::Directory => self.scope.file(Act::Create, &describe(absent)),
            _ => self.scope.arrival(&describe(absent), kind, Vec::new()),
        };
        self.judge(path, fact, program)?;
        if !is_git(program) || !self.recorder.is_in_worktree(path) {
            self.record(absent, |recorder| recorder.note_creation(path, kind == Kind::File));
        }
        Ok(())
    }

    fn rename<'p>(
        &mut self,
        from: &'p Path,
        to: &'p Path,
        may_replace: bool,
        program: &Path,
    ) -> Result<(), Refusal<'p>> {
        let Some((source, target)) = look(from).filter(|it| it.state.exists()).zip(look(to)) else { return Ok(()) };
        let is_directory = |found: &Entry| found.state.kind == Kind::Directory;
        let is_in_the_way =
            !may_replace || is_directory(&source) != is_directory(&target) || holds_any(to) && is_directory(&target);
        if from == to || target.state.exists() && is_in_the_way {
            return Ok(());
        }
        let about_source = self.judge_removal(from, &source, true, program)?;
        let about_target = self.judge_arrival(to, &target, &source, program)?;
        let keep_both = |recorder: &mut Recorder| {
            let replaced = if target.state.exists() { recorder.keep(&target, Touch::Unlink) } else { Ok(()) };
            (replaced, recorder.keep_renamed(&source, to))
        };
        let (replaced, renamed) = match self.recorder.is_quick(&source) && !is_directory(&source) {
            true => self.record(&target, keep_both),
            false => self.calls.meanwhile(|| keep_both(&mut self.recorder)),
        };
        self.weigh(to, about_target, replaced)?;
        self.weigh(from, about_source, renamed)
    }

    fn swap<'p>(&mut self, one: &'p Path, other: &'p Path, program: &Path) -> Result<(), Refusal<'p>> {
        let [Some(first), Some(second)] = [one, other].map(|path| look(path).filter(|it| it.state.exists())) else {
            return Ok(());
        };
        for (path, found, coming) in [(one, &first, &second), (other, &second, &first)] {
            let question =
                self.judge_removal(path, found, true, program)?.or(self.judge_arrival(path, found, coming, program)?);
            let kept = self.calls.meanwhile(|| self.recorder.keep_tree(found, Touch::Rename));
            self.weigh(path, question, kept)?;
        }
        self.calls.meanwhile(|| [one, other].into_iter().for_each(|path| self.recorder.note_arrival(path)));
        Ok(())
    }
}
