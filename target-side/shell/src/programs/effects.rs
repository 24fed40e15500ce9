//! What a handler can say about a program.

use std::path::{Path, PathBuf};

use hookgate_protocol::{Event, Exec, Kind, RemotePart, TargetPath};

use super::Call;
use super::route::Route;
use crate::analysis::{Analysis, Context, Location, PlannedRepository};
use crate::files::Files;
use crate::host::{Follow, Host};
use crate::risks::Discard;
use crate::run::{Concern, Run};
use crate::state::{Input, State, Status, Variable};
use crate::variables;
use crate::word::{Unknown, Word};

/// Following the commands that a program starts. The interpreter supplies this.
pub(crate) trait Interpret {
    /// Follows a program that cannot change the shell.
    fn start(&self, analysis: &mut Analysis, argv: &[Word], state: State);
    /// Follows text that `call` hands to the new shell `child`.
    fn script(&self, analysis: &mut Analysis, call: &Call, findings: &mut Findings, text: &Word, child: State);
    /// Follows a whole command from the beginning, as a login on another host would.
    fn login(&self, analysis: &mut Analysis, command: &Word);
}

/// What has been found out about one use of a program.
pub(crate) struct Findings {
    pub(crate) run: Run,
    /// What it prints has been accounted for.
    pub(crate) printed: bool,
}

impl Findings {
    pub(crate) fn concern(&mut self, rule: &'static str, reason: impl Into<String>) {
        self.run.concerns.push(Concern::new(rule, reason));
        self.run.transparent = false;
    }

    /// Whether the host's settings permit this use of the program by name.
    pub(crate) fn is_permitted(&self, analysis: &Analysis) -> bool {
        analysis.context.is_permitted || analysis.host.permits(&self.run)
    }

    /// The program only hands on to another command, which is judged by itself.
    pub(crate) fn hands_on(&mut self, call: &Call) {
        let acts_itself = !call.program.look_only || call.arguments.has(&call.program.acts_with);
        self.run.transparent = !acts_itself && call.is_installed() && self.run.concerns.is_empty();
        self.printed = true;
    }
}

/// How a command that a program starts differs from the program itself.
#[derive(Clone, Default)]
pub(crate) struct Launch {
    pub(crate) directory: Option<Word>,
    /// The program keeps its stdin to itself.
    pub(crate) without_input: bool,
    /// The program supplies its operands.
    pub(crate) fed: bool,
    /// It runs for several matches.
    pub(crate) in_bulk: bool,
    /// There is nothing to run it on, so its files are not judged.
    pub(crate) unreached: bool,
}

/// Where a handler reports what its program would do: to files, on its output, by starting commands, and otherwise.
pub(crate) struct Effects<'a, 'h> {
    analysis: &'a mut Analysis<'h>,
    state: &'a mut State,
    findings: &'a mut Findings,
    interpreter: &'a dyn Interpret,
}

impl<'a, 'h> Effects<'a, 'h> {
    pub(crate) fn new(
        analysis: &'a mut Analysis<'h>,
        state: &'a mut State,
        findings: &'a mut Findings,
        interpreter: &'a dyn Interpret,
    ) -> Self {
        Self { analysis, state, findings, interpreter }
    }
}

/// Files, and what else the program would find.
impl<'h> Effects<'_, 'h> {
    /// The files, seen from the program's working directory.
    pub(super) fn files(&mut self) -> Files<'_, 'h> {
        Files::new(self.analysis, self.state)
    }

    /// The host as it is now, for a handler that searches it or asks Git. Count each entry with [`Self::visit`].
    pub(super) fn host(&self) -> &'h dyn Host {
        self.analysis.host
    }

    /// What earlier steps would have done to a repository, for this one to read and add to.
    pub(super) fn planned_repository(&mut self, root: PathBuf) -> &mut PlannedRepository {
        self.analysis.planned.repository(root, self.analysis.context.unreached)
    }

    pub(super) fn cwd(&self) -> Word {
        Word::clone(&self.state.cwd)
    }

    pub(super) fn variable(&self, name: &str) -> Option<Word> {
        variables::value(self.analysis, self.state, name)
    }

    /// Whether the command itself has set or unset a variable.
    pub(super) fn sets_variable(&self, name: &str) -> bool {
        self.state.variables.contains_key(name)
    }

    /// Whether the command itself has given the program any variable.
    pub(super) fn exports_variables(&self) -> bool {
        self.state.exported().any(|(name, _)| name != "OLDPWD")
    }

    /// Whether code that cannot be seen may have set variables.
    pub(super) fn has_sourced(&self) -> bool {
        self.state.options.sourced
    }

    /// Counts work, in bytes of text handled. False means stop: the limit has been reported.
    pub(super) fn spend(&mut self, work: usize) -> bool {
        self.analysis.spend(work)
    }

    /// Counts one directory entry. False means that the listing must be given up as unknown.
    pub(super) fn visit(&mut self) -> bool {
        self.analysis.visit()
    }
}

/// What the judge is told about the program itself.
impl Effects<'_, '_> {
    /// Its entry in the report, to mark it as look-only, hijacked, reserved or pushing.
    pub(super) fn run(&mut self) -> &mut Run {
        &mut self.findings.run
    }

    /// A reason to ask, which an `allow` rule on the command lifts.
    pub(super) fn concern(&mut self, rule: &'static str, reason: impl Into<String>) {
        self.findings.concern(rule, reason);
    }

    /// A reason to ask whose whole stake is what Git would discard in the worktree at `root`.
    pub(super) fn discard(&mut self, rule: &'static str, reason: impl Into<String>, root: &Path, what: Discard) {
        let is_linked =
            || self.host().repository(root).linked_worktrees().is_ok_and(|all| all.iter().any(|it| it == root));
        let has_marker_file =
            self.host().metadata(&root.join(".git"), Follow::Last).is_ok_and(|it| it.kind == Kind::File);
        let in_linked_worktree = matches!(what, Discard::Paths(_)) && has_marker_file && is_linked();
        self.findings.run.concerns.push(Concern { keepable: true, in_linked_worktree, ..Concern::new(rule, reason) });
        self.analysis.recorder.risks().discards.push((root.into(), what));
    }

    /// Something that cannot be worked out. No rule lifts it.
    pub(super) fn doubt(&mut self, rule: &'static str, reason: &str) {
        self.analysis.recorder.doubt(rule, reason);
    }

    /// A doubt that only matters where commands are permitted one by one.
    pub(super) fn may_hide_command(&mut self, what: &str) {
        self.analysis.may_hide_command(what);
    }

    /// It may change any file of the worktree that holds `directory`.
    pub(super) fn changes_unforeseen_in(&mut self, directory: &Word) {
        self.analysis.cannot_foresee(directory);
    }

    /// It only hands on to another command, which is judged by itself.
    pub(super) fn hands_on(&mut self, call: &Call) {
        self.findings.hands_on(call);
    }
}

/// What later steps get from it.
impl Effects<'_, '_> {
    /// A program for which this is never called is taken to print anything.
    pub(super) fn print(&mut self, text: &Word) {
        self.analysis.print(text);
        self.findings.printed = true;
    }

    pub(super) fn print_unknown(&mut self, part: Unknown) {
        self.analysis.print_unknown(part);
        self.findings.printed = true;
    }

    /// It prints nothing but what has been reported, and what the commands that it starts print.
    pub(super) fn prints_no_more(&mut self) {
        self.findings.printed = true;
    }

    /// Says whether the names that it lists are a whole tree, which a search is judged on by its root.
    pub(super) fn lists_whole_tree(&mut self, is_whole: bool) {
        self.analysis.output.lists_whole_tree = is_whole;
    }

    pub(super) fn is_fed_whole_tree(&self) -> bool {
        self.analysis.context.fed && self.analysis.output.lists_whole_tree
    }

    /// It makes its stdin the arguments of the commands that it starts.
    pub(super) fn turns_input_into_words(&mut self) {
        self.analysis.notes.carried.extend(self.state.carried_by_input());
    }

    pub(super) fn exits_with(&mut self, status: Status) {
        self.state.status = status;
    }
}

/// The commands that it starts.
impl Effects<'_, '_> {
    pub(super) fn start(&mut self, argv: &[Word], launch: &Launch) {
        let mut state = self.state.clone();
        if let Some(directory) = &launch.directory {
            state.cwd = state.absolute(directory).into();
        }
        if launch.without_input {
            state.input = Some(Input::default());
        }
        let outer = self.analysis.context;
        let context = Context {
            fed: outer.fed || launch.fed,
            in_bulk: outer.in_bulk || launch.in_bulk,
            unreached: outer.unreached || launch.unreached,
            ..outer
        };
        self.analysis.within(context, |analysis| self.interpreter.start(analysis, argv, state));
    }

    /// As [`Self::start`], for `sh -c COMMAND`.
    pub(super) fn start_shell(&mut self, command: Word, launch: &Launch) {
        self.start(&["sh".into(), "-c".into(), command], launch);
    }

    pub(super) fn is_permitted(&self) -> bool {
        self.findings.is_permitted(self.analysis)
    }

    /// What `inner` reports is done by a script, which reasons name by `origin`.
    pub(super) fn in_script(&mut self, origin: &str, inner: impl FnOnce(&mut Effects)) {
        let Self { analysis, state, findings, interpreter } = self;
        analysis.in_script(origin.into(), &origin.into(), |analysis| {
            analysis.without_output(|analysis| inner(&mut Effects::new(analysis, state, findings, *interpreter)));
        });
    }

    /// The program hands on to shell text, which runs in `directory`.
    pub(super) fn hand_on_script(&mut self, call: &Call, text: &Word, directory: Word) {
        let child = self.state.child(vec!["sh".into()]).in_directory(directory);
        self.interpreter.script(self.analysis, call, self.findings, text, child);
    }

    /// Only the command's concerns carry over: its files are out of sight, and an allow-list is about this host.
    pub(super) fn start_in_container(&mut self, argv: &[Word], settings: impl Iterator<Item = (Word, Word)>) {
        let input = Some(self.state.input.clone().unwrap_or_default());
        let mut state = State { cwd: Word::from("/").into(), input, ..State::default() };
        for (name, value) in settings {
            *state.variable_mut(&name.lossy()) = Variable { values: vec![value], exported: true };
        }
        let start = self.analysis.recorder.mark();
        self.analysis.elsewhere(Location::Container, |analysis| self.interpreter.start(analysis, argv, state));
        self.findings.run.concerns.extend(self.analysis.recorder.take_runs_since(start));
    }

    /// The text on a program's stdin, which it runs.
    pub(super) fn code_in(&mut self, input: &Input) -> Word {
        self.analysis.recorder.run_as_code(input);
        input.rest().to_word()
    }

    pub(super) fn earlier_input(&self) -> Word {
        self.analysis.surroundings.resumed.as_ref().map(|it| it.earlier_input.concat()).unwrap_or_default().into()
    }

    /// Runs a command on another host.
    pub(super) fn send_command(&mut self, route: &Route, command: &Word, stdin: Option<Word>) {
        let (command, stdin) = (command.to_wire(), stdin.as_ref().map(Word::to_wire));
        let from_script = self.analysis.is_in_script();
        self.send(route, Event::Exec(Exec { command, stdin, escaped: true, from_script, ..Exec::default() }));
    }

    /// Leaves an event for the host that owns it to judge. Where that cannot be, it is judged here by its text.
    pub(super) fn send(&mut self, route: &Route, event: Event<TargetPath>) {
        let (host, redirected) = route.for_controller();
        let hint = self.analysis.notes.unset.as_ref().map(|name| {
            format!("the local shell made ${name} empty; put it in single quotes if it is meant for {}", host.shown())
        });
        let part =
            RemotePart { host: host.to_wire(), redirected, event, hint, from_script: self.analysis.is_in_script() };
        let command = Word::from_wire(&part.as_command());
        if !self.analysis.spend(command.len()) || !self.analysis.recorder.is_new_remote_part(&part) {
            return;
        }
        let is_left_to_owner = self.analysis.is_here() && self.analysis.recorder.leave_for_other_host(part);
        // Whatever the other host would say, a read-only caller sends it nothing that does more than look.
        if !is_left_to_owner || self.analysis.scrutiny().read_only {
            self.analysis.elsewhere(Location::OtherHost(host), |analysis| {
                analysis.without_text(|analysis| self.interpreter.login(analysis, &command));
            });
        }
    }
}
