//! Programs that run text: shells, `eval`, `source` and interpreters.

use super::builtins::set_options;
use super::scripts::{self, ScriptFile};
use super::{lists, resume, run, secrets};
use crate::analysis::{Analysis, Context};
use crate::carried::Flow;
use crate::effect::Act;
use crate::files::Files;
use crate::programs::{Call, Findings};
use crate::rules::is_known;
use crate::run::Concern;
use crate::state::{Input, Options, State};
use crate::syntax::{Dialect, Script};
use crate::word::{Unit, Unknown, Word};

/// One use of a program that runs text.
pub(super) struct Shell<'a, 'h> {
    pub(super) analysis: &'a mut Analysis<'h>,
    pub(super) call: &'a Call<'a>,
    pub(super) findings: &'a mut Findings,
}

fn has_no_known_text(text: &Word) -> bool {
    text.units().all(|unit| matches!(unit, Unit::Unknown(_)) || unit.is(char::is_whitespace))
}

fn is_on_disk(text: &Word) -> bool {
    text.has_part(Unknown::SOME_FILE) && !text.has_part(Unknown::Download) && has_no_known_text(text)
}

/// What a program would write to a script is as unseen as a script on disk, and no more suspect.
fn as_saved(text: &Word) -> Word {
    let saved = |unit| if unit == Unit::Unknown(Unknown::Any) { Unit::Unknown(Unknown::SOME_FILE) } else { unit };
    text.units().map(saved).collect()
}

/// A file that starts a line is taken to end with a newline, as `cat lib.sh; echo main` would print it.
fn with_files_on_own_lines(text: &Word) -> Word {
    let (mut result, mut rest, mut starts_line) = (Word::default(), text.units(), true);
    while let Some(unit) = rest.next() {
        let is_whole_file = starts_line
            && matches!(unit, Unit::Unknown(Unknown::FileContent(_)))
            && !rest.peek().is_some_and(|next| next.is(|c| c.is_whitespace() || c == '/'));
        result += unit;
        result += if is_whole_file { "\n" } else { "" };
        starts_line = is_whole_file || unit == Unit::Char('\n');
    }
    result
}

impl Shell<'_, '_> {
    /// Gives the states that it could leave besides the one left in `state`.
    pub(super) fn run(&mut self, state: &mut State) -> Vec<State> {
        let arguments = &self.call.arguments;
        if self.call.name == "eval" && self.loads_secret_file(state) {
            return Vec::new();
        }
        match self.call.name {
            "eval" => return self.eval(&Word::joined(self.call.words, " "), state),
            "source" | "." => return self.source(state),
            // The table has followed that text.
            "su" | "runuser" if arguments.has("-c --command") => {}
            "runuser" if arguments.has("-u --user") => run::start(self.analysis, &arguments.operands, state.clone()),
            "su" | "runuser" => self.follow_stdin(state.child(vec!["sh".into()])),
            _ => self.new_shell(state),
        }
        Vec::new()
    }

    /// For `eval "$(cat .env)"`, which is `source` by another name.
    fn loads_secret_file(&mut self, state: &mut State) -> bool {
        let is_from_file =
            self.analysis.notes.carried_by_word.iter().flat_map(|(_, flows)| flows).any(Flow::is_of_file);
        let loads = is_from_file
            && self.call.words.iter().all(|word| has_no_known_text(word) && !word.has_part(Unknown::Download));
        if loads {
            let carried = self.analysis.take_carried_by(self.call.words);
            secrets::load(self.analysis, state.options, carried);
            self.analysis.may_hide_command("text that is only known when it runs");
            (state.options.sourced, self.findings.run.look_only) = (true, false);
        }
        loads
    }

    fn new_shell(&mut self, state: &State) {
        let words = self.call.words;
        let mut options =
            Options { sourced: state.options.sourced, dialect: Dialect::of(self.call.path), ..Options::default() };
        let operands = set_options(words, &mut options);
        let flags = words.get(..words.len() - operands.len()).unwrap_or_default();
        let has =
            |letter: char| flags.iter().any(|it| it.starts_with('-') && !it.starts_with("--") && it.contains(letter));
        let runs_nothing = has('n') && !has('i') || flags.iter().any(|flag| flag.is_one_of("--version --help"));
        let child = |positional: &[Word]| State { options, ..state.child(positional.to_vec()) };
        match operands.split_first() {
            _ if runs_nothing => {}
            Some((text, positional)) if has('c') => self.follow(text, child(positional)),
            Some((path, _)) if !has('s') && !state.absolute(path).names_stdin() => {
                let text = self.read(path, state);
                self.follow_file(&text, child(operands));
            }
            _ => self.follow_stdin(child(&[&[self.call.name.into()], operands].concat())),
        }
    }

    fn read(&mut self, path: &Word, state: &State) -> Word {
        let mut files = Files::new(self.analysis, state);
        files.touch(Act::Read, path);
        files.content(path)
    }

    /// Follows text in the shell `child`.
    pub(super) fn follow(&mut self, text: &Word, child: State) {
        let Some(script) = self.parse(text, &child) else { return };
        let outer = self.analysis.context;
        let in_bulk = outer.in_bulk || child.positional.iter().any(|word| self.analysis.notes.matches.contains(word));
        let context = Context { in_function: false, in_loop: false, in_bulk, ..outer };
        self.analysis.within(context, |analysis| lists::subshell(analysis, &script, child));
    }

    fn follow_stdin(&mut self, mut child: State) {
        match child.input.replace(Input::default()) {
            Some(input)
                if input.is_outermost
                    && let Some(resumed) = &self.analysis.surroundings.resumed =>
            {
                let dialect = child.options.dialect;
                let (states, unfinished) = resume::catch_up(self.analysis, resumed, child);
                self.analysis.recorder.run_as_code(&input);
                let text = resume::closed(unfinished + &input.rest().to_word(), dialect);
                states.into_iter().for_each(|state| self.follow_file(&text, state));
            }
            Some(input) => {
                self.analysis.recorder.run_as_code(&input);
                self.analysis.secrets.lose_sight_of(input.carried.clone());
                self.follow_file(&input.rest().to_word(), child);
            }
            None => {
                let name = self.call.name;
                let reason = format!("{name} would run whatever arrives on its stdin, unseen; pass the command itself");
                self.analysis.recorder.doubt(Concern::SHELL_FROM_STDIN, reason);
            }
        }
    }

    /// Where a rule permits the command by name, its scripts stay unread.
    fn reads_scripts(&self) -> bool {
        !self.findings.is_permitted(self.analysis)
    }

    /// However well a script on disk is followed, it counts as a program whose effects are unknown.
    fn follow_file(&mut self, text: &Word, child: State) {
        if !is_on_disk(text) {
            self.beside_files(text, |shell, text| shell.follow(text, child));
        } else if self.reads_scripts() {
            let files = Files::new(self.analysis, &child);
            let scripts: Vec<_> = text.unknown_parts().filter_map(|part| ScriptFile::behind(part, &files)).collect();
            scripts.iter().for_each(|script| script.run(self.analysis, child.clone()));
        }
        self.findings.run.look_only &= !text.has_part(Unknown::SOME_FILE);
    }

    /// Follows text in which a command may be the content of a file.
    fn beside_files<T>(&mut self, text: &Word, follow: impl FnOnce(&mut Self, &Word) -> T) -> T {
        if !text.has_part(Unknown::SOME_FILE) {
            return follow(self, text);
        }
        let outer = self.analysis.context;
        self.analysis.context = Context { includes_file: true, is_permitted: !self.reads_scripts(), ..outer };
        let result = follow(self, &with_files_on_own_lines(text));
        self.analysis.context = outer;
        self.findings.run.transparent = false;
        result
    }

    /// `None` where the text cannot be followed. Why that matters has then been recorded.
    fn parse(&mut self, text: &Word, state: &State) -> Option<Script> {
        let (trimmed, dialect) = (text.trim(char::is_whitespace), state.options.dialect);
        if trimmed.starts_with_part(Unknown::Download) {
            self.runs_download();
            return if has_no_known_text(text) { None } else { self.analysis.parse(text, dialect) };
        }
        if text.is_unknown() {
            self.analysis.may_hide_command("text that is only known when it runs");
            self.analysis.cannot_foresee(&Word::somewhere());
        }
        self.findings.hands_on(self.call);
        if trimmed.is_only(Unknown::Setup) { None } else { self.analysis.parse(text, dialect) }
    }

    fn runs_download(&mut self) {
        let reason = format!("{} would run a download, unseen; save it, read it, then run it", self.call.shown_name());
        self.findings.run.look_only = false;
        self.findings.concern("shell.download", reason);
    }

    fn eval(&mut self, text: &Word, state: &mut State) -> Vec<State> {
        // What a program prints for `eval` mostly sets variables.
        state.options.sourced |= text.is_unknown() && has_no_known_text(text);
        match self.parse(text, state) {
            Some(script) => lists::inline(self.analysis, &script, state),
            None => {
                state.options.sourced = true;
                Vec::new()
            }
        }
    }

    fn source(&mut self, state: &mut State) -> Vec<State> {
        let words = self.call.words.strip_prefix(&["--".into()]).unwrap_or(self.call.words);
        let Some((path, arguments)) = words.split_first() else { return Vec::new() };
        if state.absolute(path).names_stdin() {
            self.follow_stdin(state.clone());
            return Vec::new();
        }
        let mut carried = self.analysis.take_carried_by(std::slice::from_ref(path));
        carried.extend(Files::new(self.analysis, state).read_following(path));
        secrets::load(self.analysis, state.options, carried);
        let text = as_saved(&Files::new(self.analysis, state).content(path));
        let part = text.unknown_parts().next().filter(|_| text.is_only(Unknown::SOME_FILE) && self.reads_scripts());
        if let Some(script) = part.and_then(|part| ScriptFile::behind(part, &Files::new(self.analysis, state))) {
            self.findings.run.look_only = false;
            return script.source(self.analysis, arguments, state);
        }
        if text.is_unknown() && !text.has_part(Unknown::Download) {
            (state.options.sourced, self.findings.run.look_only) = (true, false);
            if has_no_known_text(&text) {
                return Vec::new();
            }
        }
        self.beside_files(&text, |shell, text| shell.eval(text, state))
    }

    /// For a program given by its path: follows the shell script that is there, or that an earlier step would write.
    pub(super) fn script_by_path(&mut self, state: &State) {
        let (path, is_listed) = (self.call.path, self.call.is_installed() && is_known(self.call.name));
        let argv = self.findings.run.argv.clone();
        let child = |options: Options| State {
            options: Options { sourced: state.options.sourced, ..options },
            ..state.child(argv.clone())
        };
        let Some(text) = Files::new(self.analysis, state).stored(path).cloned() else {
            if !is_listed
                && self.reads_scripts()
                && let Some(script) = ScriptFile::at(path, &Files::new(self.analysis, state))
                && let Some(options) = scripts::options_in(&script.first_line())
            {
                script.run(self.analysis, child(options));
            }
            return;
        };
        let first_line = Files::new(self.analysis, state).with_files_read(&text.before('\n')).before('\n');
        let is_named_as_shell_script = path.ends_with(".sh") || !path.base_name().contains('.');
        let is_on_disk_first = text.starts_unknown() && !first_line.starts_with("#!");
        let options = scripts::options_in(&first_line).filter(|_| !is_on_disk_first || is_named_as_shell_script);
        let is_downloaded_script = text.starts_with_part(Unknown::Download) && path.ends_with(".sh");
        if options.is_some() && (!has_no_known_text(&text) || is_on_disk(&text)) || is_downloaded_script {
            self.follow_file(&as_saved(&text), child(options.unwrap_or_default()));
            self.findings.run.transparent = false;
        }
    }

    /// For Python and its peers, which no shell reads: notices a download that is run unseen.
    pub(super) fn interpreter(&mut self, state: &State) {
        let arguments = &self.call.arguments;
        let path = arguments.operand_or(0, "-");
        let is_piped = path == "-" || path.starts_with("/dev/") || arguments.has("-c -e");
        let inline = arguments.value("-c -e -E -r -m --eval").cloned();
        let program = || inline.unwrap_or_else(|| Files::new(self.analysis, state).content(&path));
        if is_piped && program().starts_with_part(Unknown::Download) {
            self.runs_download();
        }
    }
}
