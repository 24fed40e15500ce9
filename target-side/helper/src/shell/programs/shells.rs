//! Programs that run text: shells, `eval`, `source` and interpreters.

use super::Call;
use crate::facts::Act;
use crate::shell::SHELL_FROM_STDIN;
use crate::shell::analysis::{Analysis, Context};
use crate::shell::builtins::set_options;
use crate::shell::text::{DOWNLOADED, SETUP, STORED, display, is_stdin, is_unknown, listed};
use crate::shell::world::{Input, Options, World};

impl Analysis<'_> {
    pub(super) fn shell(&mut self, call: &mut Call, world: &mut World) {
        match call.name {
            "eval" => return self.eval(&call.words.join(" "), call, world),
            "source" | "." => return self.source_file(call, world),
            "su" | "runuser" if call.arguments.has("-c --command") => return,
            "runuser" if call.arguments.has("-u --user") => return self.start(&call.arguments.operands, world),
            "su" | "runuser" => return self.shell_input(call, world.child(vec!["sh".into()])),
            _ => {}
        }
        let mut options = Options { sourced: world.options.sourced, ..Options::default() };
        let operands = set_options(call.words, &mut options);
        let flags = call.words.get(..call.words.len() - operands.len()).unwrap_or_default();
        let has = |letter: char| {
            flags.iter().any(|flag| flag.starts_with('-') && !flag.starts_with("--") && flag.contains(letter))
        };
        let child = |positional: &[String]| World { options, ..world.child(positional.to_vec()) };
        match operands.split_first() {
            _ if has('n') && !has('i') || flags.iter().any(|flag| listed("--version --help", flag)) => {}
            Some((text, positional)) if has('c') => self.shell_text(text, call, child(positional)),
            Some((path, _)) if !has('s') && !is_stdin(&world.absolute(path)) => {
                self.touch(Act::Read, path, world);
                self.script_text(&self.content(path, world), call, child(operands));
            }
            _ => self.shell_input(call, child(&[&[call.name.to_owned()], operands].concat())),
        }
    }

    /// Follows text in the shell `child`.
    pub(super) fn shell_text(&mut self, text: &str, call: &mut Call, child: World) {
        if let Some(script) = self.readable(text, call).then(|| self.parse(text)).flatten() {
            let mut context = Context { in_function: false, in_loop: false, ..self.context };
            context.in_bulk |= child.positional.iter().any(|word| self.notes.matches.contains(word));
            self.within(context, |this| this.subshell(&script, child));
        }
    }

    fn shell_input(&mut self, call: &mut Call, mut child: World) {
        match child.input.replace(Input::new("")) {
            Some(input) => self.script_text(input.rest(), call, child),
            None => self.doubt(
                SHELL_FROM_STDIN,
                format!("{} would run whatever arrives on its stdin, unseen; pass the command itself", call.name),
            ),
        }
    }

    /// A script on disk is a program like any other whose effects are unknown.
    fn script_text(&mut self, text: &str, call: &mut Call, child: World) {
        if text.contains(STORED) && !text.contains(DOWNLOADED) {
            call.run.look_only = false;
        } else {
            self.shell_text(text, call, child);
        }
    }

    /// Says whether the text can be followed, and if not, why that matters.
    fn readable(&mut self, text: &str, call: &mut Call) -> bool {
        if text.trim_start().starts_with(DOWNLOADED) {
            call.run.look_only = false;
            call.concern(
                "shell.download",
                format!("{} would run a download, unseen; save it, read it, then run it", display(call.name)),
            );
            return false;
        }
        if is_unknown(text) {
            self.strict_doubt("text that is only known when it runs");
        }
        call.hands_on();
        text.trim() != SETUP.to_string()
    }

    fn eval(&mut self, text: &str, call: &mut Call, world: &mut World) {
        match self.readable(text, call).then(|| self.parse(text)).flatten() {
            Some(script) => self.inline(&script, world, |_| {}),
            None => world.options.sourced = true,
        }
    }

    fn source_file(&mut self, call: &mut Call, world: &mut World) {
        let Some(path) = call.words.iter().find(|word| *word != "--") else { return };
        if is_stdin(&world.absolute(path)) {
            return self.shell_input(call, world.clone());
        }
        self.touch(Act::Read, path, world);
        let text = self.content(path, world);
        if is_unknown(&text) && !text.contains(DOWNLOADED) {
            (world.options.sourced, call.run.look_only) = (true, false);
        } else {
            self.eval(&text, call, world);
        }
    }

    /// A script that an earlier step of the same command wrote.
    pub(super) fn run_stored(&mut self, path: &str, words: &[String], call: &mut Call, world: &World) {
        let Some(text) = self.stored(&world.absolute(path)).map(String::from) else { return };
        let first_line = text.lines().next().unwrap_or_default();
        let is_shell =
            !first_line.starts_with("#!") || first_line.split([' ', '/']).any(|word| listed("sh bash dash zsh", word));
        if is_shell && !is_unknown(&text) || text.starts_with(DOWNLOADED) && path.ends_with(".sh") {
            self.shell_text(&text, call, world.child([&[path.to_owned()], words].concat()));
            call.run.transparent = false;
        }
    }

    pub(super) fn interpreter(&mut self, call: &mut Call, world: &World) {
        let arguments = &call.arguments;
        let program = match arguments.value("-c -e -E -r -m --eval") {
            Some(text) => text.into(),
            None => self.content(arguments.operand(0).unwrap_or("-"), world),
        };
        let is_piped =
            arguments.operand(0).is_none_or(|path| path == "-" || path.starts_with("/dev/")) || arguments.has("-c -e");
        if is_piped && program.starts_with(DOWNLOADED) {
            self.readable(&program, call);
        }
    }
}
