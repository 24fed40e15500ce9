//! What a handler is given.

use std::sync::LazyLock;

use hookgate_config::commands::{self, Program, Role};

use crate::analysis::{Analysis, Context};
use crate::arguments::Arguments;
use crate::host::Scrutiny;
use crate::rules::{family, is_installed, matches_exactly};
use crate::state::{Input, State};
use crate::word::Word;

static UNLISTED: LazyLock<Program> = LazyLock::new(Program::default);

/// One use of a program: its arguments, and the circumstances that it runs in.
pub(crate) struct Call<'a> {
    /// The program as it was written.
    pub(crate) path: &'a Word,
    /// Without its directory.
    pub(crate) name: &'a str,
    /// Everything after the name.
    pub(crate) words: &'a [Word],
    /// Its entry in the tables, or an empty one.
    pub(crate) program: &'static Program,
    /// `words`, sorted as that entry says.
    pub(crate) arguments: Arguments,
    /// `None` when the command's own stdin is inherited.
    pub(crate) stdin: Option<Input>,
    /// A variable that is not set, and left one of its words empty.
    pub(crate) vanished: Option<String>,
    pub(crate) context: Context,
    pub(crate) scrutiny: Scrutiny,
    /// It runs on the host that is asked, so that host's files are its files.
    pub(crate) is_here: bool,
    /// It stands in a script, where only a definite harm is reported.
    pub(crate) in_script: bool,
    /// A later step will act on what it prints.
    pub(crate) output_is_used: bool,
}

impl<'a> Call<'a> {
    pub(crate) fn new(path: &'a Word, name: &'a str, words: &'a [Word], analysis: &Analysis, state: &State) -> Self {
        let program = commands::program(family(name)).unwrap_or(&UNLISTED);
        Self {
            path,
            name,
            words,
            program,
            arguments: Arguments::of(program, words, program.command_at()),
            stdin: state.input.clone(),
            vanished: analysis.notes.vanished.clone(),
            context: analysis.context,
            scrutiny: analysis.scrutiny(),
            is_here: analysis.is_here(),
            in_script: analysis.is_in_script(),
            output_is_used: analysis.output.is_used,
        }
    }

    /// Another program, in the same circumstances.
    pub(crate) fn as_use_of(&self, path: &'a Word, name: &'a str, words: &'a [Word]) -> Self {
        let program = commands::program(family(name)).unwrap_or(&UNLISTED);
        let arguments = Arguments::of(program, words, program.command_at());
        Self {
            path,
            name,
            words,
            program,
            arguments,
            stdin: self.stdin.clone(),
            vanished: self.vanished.clone(),
            ..*self
        }
    }

    /// Its name, for a reason.
    pub(crate) fn shown_name(&self) -> String {
        Word::from(self.name).shown()
    }

    /// It is the installed program, and not some file that merely has its name.
    pub(crate) fn is_installed(&self) -> bool {
        is_installed(self.path)
    }

    pub(crate) fn has_unknown_word(&self) -> bool {
        self.words.iter().any(Word::is_unknown)
    }

    pub(crate) fn stdin_text(&self) -> Option<Word> {
        self.stdin.as_ref().map(|input| input.rest().to_word())
    }

    pub(crate) fn operand_roles(&self) -> &'static [Role] {
        let variant = self.program.when.iter().find(|variant| {
            (variant.option.is_empty() || self.arguments.has(&variant.option))
                && (variant.command.is_empty() || matches_exactly(&variant.command, &self.arguments.operands))
        });
        variant.map_or(&self.program.operands, |variant| &variant.operands)
    }

    /// Each argument that the table gives a role: the values of options, then the operands.
    pub(crate) fn roles(&self) -> Vec<(Role, Word)> {
        let (program, arguments) = (self.program, &self.arguments);
        let mut roles = Vec::new();
        for (names, role) in &program.options {
            roles.extend(arguments.values(names).map(|value| (*role, value.clone())));
        }
        let listed = self.operand_roles();
        let replaced = usize::from(arguments.has(&program.replaces_first));
        let in_order = listed.iter().chain(listed.last().into_iter().cycle()).skip(replaced).copied();
        match program.default_operand.as_deref() {
            Some(default) if arguments.operands.is_empty() => roles.extend(in_order.zip([default.into()])),
            _ => roles.extend(in_order.zip(arguments.operands.iter().cloned())),
        }
        roles
    }

    pub(crate) fn with_role(&self, wanted: Role) -> Vec<Word> {
        self.roles().into_iter().filter(|(role, _)| *role == wanted).map(|(_, word)| word).collect()
    }
}
