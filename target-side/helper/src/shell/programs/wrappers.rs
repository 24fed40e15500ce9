//! Programs that run another command, from `sudo` to `uv run`.

use hookgate_config::commands;

use super::Call;
use crate::facts::{About, Act};
use crate::shell::analysis::Analysis;
use crate::shell::arguments::is_option;
use crate::shell::rules::family;
use crate::shell::text::{base_name, listed};
use crate::shell::world::World;

fn is_known(program: &str) -> bool {
    let name = family(base_name(program));
    commands::program(name).is_some() || commands::rules_for(name).next().is_some()
}

impl Call<'_> {
    pub(super) fn is_wrapper(&self) -> bool {
        self.program.wraps.is_some() || !self.program.wraps_from.is_empty()
    }

    /// The command as the table has it. `None` if this use of the program runs none.
    fn wrapped(&self) -> Option<&[String]> {
        let (program, first) = (self.program, self.arguments.operand(0).unwrap_or_default());
        let is_wrapping = program.wraps_after.is_empty() || listed(&program.wraps_after, first);
        let marked = self.words.splitn(2, |word| listed(&program.wraps_from, word)).nth(1);
        let command = marked.or(program.wraps.filter(|_| is_wrapping).map(|at| self.arguments.operands_from(at)))?;
        Some(command.strip_prefix(&["--".to_owned()]).unwrap_or(command))
    }

    /// A known program further on, which is the command if options that the table lacks take values.
    fn maybe_wrapped(&self) -> Option<&[String]> {
        let program = self.program;
        let (mut may_start, mut after_option) = (program.wraps == Some(0), false);
        for (at, word) in self.words.iter().enumerate() {
            if may_start && !after_option && is_known(word) || listed(&program.runs, word) {
                return self.words.get(at..);
            }
            let is_subcommand = !may_start && listed(&program.wraps_after, word);
            (is_subcommand || after_option || is_option(word)).then_some(())?;
            may_start |= is_subcommand;
            after_option = is_option(word) && word != "--" && !word.contains('=');
        }
        None
    }
}

impl Analysis<'_> {
    pub(super) fn wrapper(&mut self, call: &mut Call, world: &mut World) {
        let (program, arguments) = (call.program, &call.arguments);
        if call.name == "command" && arguments.has("-v -V") || arguments.has(&program.looks_with) {
            return;
        }
        if call.name == "sudo" && arguments.has("-e --edit") {
            return arguments.operands.iter().for_each(|path| self.touch(Act::Edit, path, world));
        }
        let wrapped = call.wrapped().map(<[String]>::to_vec);
        // The tables of the system's own wrappers are complete; those of project runners never will be.
        if !program.look_only && !wrapped.iter().flat_map(|command| command.first()).any(|name| is_known(name)) {
            call.maybe_wrapped().map(<[String]>::to_vec).into_iter().for_each(|it| self.run_wrapped(it, call, world));
        }
        wrapped.into_iter().for_each(|command| self.run_wrapped(command, call, world));
    }

    fn run_wrapped(&mut self, mut command: Vec<String>, call: &mut Call, world: &mut World) {
        let (arguments, mut inner) = (&call.arguments, world.clone());
        if call.name == "env" {
            command.drain(..usize::from(arguments.operand(0) == Some("-")));
            arguments.values("-u --unset").for_each(|name| self.assign(name, Vec::new(), &mut inner));
        }
        // Words that are joined go to a shell, which reads the settings among them itself.
        let is_joined = call.program.joins && !(call.name == "watch" && arguments.has("-x --exec"));
        let is_setting =
            |word: &&String| !is_joined && word.split_once('=').is_some_and(|(name, _)| !name.contains(['/', ' ']));
        for setting in command.drain(..command.iter().take_while(is_setting).count()) {
            let (name, value) = setting.split_once('=').unwrap_or_default();
            self.assign(name, vec![value.into()], &mut inner);
            inner.variable_mut(name).exported = true;
        }
        let mut context = self.context;
        context.elevated |= listed("sudo doas run0 pkexec", call.name);
        if command.is_empty() && context.elevated && arguments.has("-i -s --login --shell") {
            command.push("sh".into());
        }
        if command.is_empty() {
            call.run.transparent = call.name == "exec";
        } else if is_joined {
            self.shell_text(&command.join(" "), call, inner);
        } else {
            // These two run builtins, in this very shell.
            let in_shell = listed("command builtin", call.name);
            let first_fact = self.prepared.facts.len();
            self.within(context, |this| {
                this.nested(|this| this.run(&command, if in_shell { world } else { &mut inner }))
            });
            world.status = if in_shell { world.status } else { inner.status };
            call.hands_on();
            if !call.program.look_only {
                self.note_runner(first_fact, &command, &call.run.argv);
            }
        }
    }

    /// A rule that allows `uv run pytest` is meant for that `pytest` too.
    fn note_runner(&mut self, first_fact: usize, command: &[String], runner: &[String]) {
        let last = self.prepared.facts.iter_mut().skip(first_fact).next_back();
        if let Some(About::Run(run)) = last.map(|fact| &mut fact.about)
            && run.argv == command
        {
            run.runner = runner.to_vec();
        }
    }
}
