//! What each program does. The tables in `config/data/programs` cover most; the modules here cover the rest.

mod archive;
mod container;
mod copy;
mod database;
mod download;
mod feeding;
mod filters;
mod find;
mod git;
mod hookgate;
mod output;
mod remote;
mod secrets;
mod sftp;
mod shells;
mod transfer;
mod wrappers;

use std::borrow::Cow;
use std::sync::LazyLock;

use hookgate_config::commands::{self, Handler, Program, Role};
use hookgate_protocol::Kind;
use regex_lite::Regex;

use super::analysis::{Analysis, STEP_WORK, Venue};
use super::arguments::Arguments;
use super::files::{Made, Removal};
use super::rules::{built_in_matches, family, is_installed, matches_exactly};
use super::text::{DOWNLOADED, UNKNOWN, base_name, display, is_unknown, is_unknown_char, listed};
use super::world::{Status, World};
use crate::facts::{About, Act, RunFact};
pub(super) use git::PlannedGit;

static UNLISTED: LazyLock<Program> = LazyLock::new(Program::default);

/// One use of a program.
struct Call<'a> {
    /// Without its directory.
    name: &'a str,
    /// Everything after the name.
    words: &'a [String],
    program: &'static Program,
    arguments: Arguments,
    run: RunFact,
    /// What it prints has been accounted for.
    printed: bool,
}

impl Call<'_> {
    fn concern(&mut self, rule: &'static str, reason: impl Into<String>) {
        self.run.concerns.push((rule, reason.into()));
        self.run.transparent = false;
    }

    /// It only hands on to another command, which is judged by itself.
    fn hands_on(&mut self) {
        let acts = self.arguments.has(&self.program.acts_with);
        let is_genuine = self.run.argv.first().is_some_and(|program| is_installed(program));
        self.run.transparent = self.program.look_only && is_genuine && !acts && self.run.concerns.is_empty();
        self.printed = true;
    }

    fn operand_roles(&self) -> &'static [Role] {
        let variant = self.program.when.iter().find(|variant| {
            (variant.option.is_empty() || self.arguments.has(&variant.option))
                && (variant.command.is_empty() || matches_exactly(&variant.command, &self.arguments.operands))
        });
        variant.map_or(&self.program.operands, |variant| &variant.operands)
    }

    /// Each argument that the table gives a role.
    fn roles(&self) -> Vec<(Role, String)> {
        let (program, arguments) = (self.program, &self.arguments);
        let roles = self.operand_roles();
        let skipped = usize::from(arguments.has(&program.replaces_first));
        let roles = roles.iter().chain(roles.last().into_iter().cycle()).skip(skipped);
        let options =
            program.options.iter().flat_map(|(names, role)| arguments.values(names).map(|value| (*role, value.into())));
        let default = program.default_operand.iter().filter(|_| arguments.operands.is_empty());
        options.chain(roles.copied().zip(arguments.operands.iter().chain(default).cloned())).collect()
    }
}

impl Analysis<'_> {
    pub(super) fn run(&mut self, argv: &[String], world: &mut World) {
        let Some((first, words)) = argv.split_first() else { return };
        if !self.spend(STEP_WORK + argv.iter().map(|word| 8 + word.len()).sum::<usize>()) || self.builtin(argv, world) {
            return;
        }
        let name = base_name(first);
        if is_unknown(name) {
            let (rule, reason) = match name.contains(DOWNLOADED) {
                true => {
                    ("shell.download", "a download would be run as a command, unseen; save it, read it, then run it")
                }
                false => ("shell.unknown-program", "which program would run cannot be known before it runs; name it"),
            };
            return self.doubt(rule, reason);
        }
        let program = commands::program(family(name)).unwrap_or(&UNLISTED);
        let elevated = if self.context.elevated {
            ["sudo".into()].into_iter().chain(argv.iter().cloned()).collect()
        } else {
            Vec::new()
        };
        let mut call = Call {
            arguments: Arguments::of(program, words, program.command_at()),
            run: RunFact { argv: argv.to_vec(), elevated, hijacked_by: self.hijacker.clone(), ..RunFact::default() },
            printed: false,
            name,
            words,
            program,
        };
        call.run.look_only = is_installed(first) && self.only_looks(&call);
        world.status = if program.look_only || program.names.is_empty() { Status::Unknown } else { Status::Expected };

        self.apply_rules(&mut call, world);
        if first.contains('/') {
            self.run_stored(first, words, &mut call, world);
        }
        self.dispatch(&mut call, world);
        if !call.printed {
            self.print_output(&call, world);
        }
        self.disturbed |= !call.run.look_only && !call.run.transparent;
        if let (Venue::Stranger(host), false) = (&self.venue, call.run.look_only || call.run.transparent) {
            let reason =
                format!("{} may change something on {}, where nothing can be checked", display(name), display(host));
            call.concern("remote.unchecked", reason);
        }
        self.fact(About::Run(call.run));
    }

    fn only_looks(&self, call: &Call) -> bool {
        let (program, arguments) = (call.program, &call.arguments);
        let asks = |options| matches!(call.words, [only] if listed(options, only));
        if !self.strict && asks("--version -version --help") || program.interprets && asks("--version") {
            return true;
        }
        let is_look_command =
            || program.look_commands.iter().any(|pattern| matches_exactly(pattern, &arguments.operands));
        if arguments.has(&program.acts_with)
            || !(program.look_only || arguments.has(&program.looks_with) || is_look_command())
        {
            return false;
        }
        // An unknown word could be any option.
        let can_act = !program.acts_with.is_empty()
            || program.handler.is_some()
            || !program.options.is_empty()
            || !program.look_only;
        if self.strict && can_act && call.words.iter().any(|word| is_unknown(word)) {
            return false;
        }
        let Some(regex) = program.script_acts.as_ref().filter(|_| self.strict || !self.is_here()) else { return true };
        let first = arguments.operand(0).filter(|_| !arguments.has(&program.replaces_first));
        let mut scripts = arguments.values(&program.replaces_first).chain(first);
        let selects = program.script_selects.as_ref().and_then(|regex| Regex::new(regex).ok());
        let rest = |script| selects.as_ref().map_or(Cow::from(script), |selects| selects.replace(script, ";"));
        Regex::new(regex).is_ok_and(|regex| !scripts.any(|script| regex.is_match(&rest(script))))
    }

    fn apply_rules(&mut self, call: &mut Call, world: &World) {
        let settings = || {
            let exported = world.variables.iter().filter(|(_, variable)| variable.exported);
            exported.map(|(name, variable)| format!("{name}={}", variable.values.concat())).collect()
        };
        for rule in commands::rules_for(family(call.name)) {
            if built_in_matches(rule, &call.run.argv, settings) {
                call.concern(&rule.id, format!("{} {}", display(call.name), rule.reason));
            }
        }
    }

    fn dispatch(&mut self, call: &mut Call, world: &mut World) {
        let roles = call.roles();
        if let Some((_, directory)) = roles.iter().rfind(|(role, _)| *role == Role::Chdir) {
            let mut moved = World { cwd: world.absolute(directory).into(), ..world.clone() };
            return self.apply(&roles, call, &mut moved);
        }
        self.apply(&roles, call, world);
    }

    fn apply(&mut self, roles: &[(Role, String)], call: &mut Call, world: &mut World) {
        for (role, word) in roles {
            self.apply_role(*role, word, call, world);
        }
        if call.operand_roles().contains(&Role::Remove) {
            self.check_vanished();
        }
        if call.program.sends_files {
            self.sent_secrets(call, world);
        }
        if call.program.searches {
            self.searched_secrets(call, world);
        }
        if call.program.interprets {
            self.interpreter(call, world);
        }
        match call.program.handler {
            None if call.is_wrapper() => self.wrapper(call, world),
            None => {}
            Some(Handler::Container) => self.container(call, world),
            Some(Handler::Copy) => self.copy(call, world),
            Some(Handler::Database) => self.database(roles, call, world),
            Some(Handler::Dd) => self.dd(call, world),
            Some(Handler::Download) => self.download(call, world),
            Some(Handler::Fd) => self.fd(call, world),
            Some(Handler::Find) => self.find(call, world),
            Some(Handler::Git) => self.git(call, world),
            Some(Handler::Hookgate) => self.hookgate(call, world),
            Some(Handler::Link) => self.link(call, world),
            Some(Handler::Move) => self.rename(call, world),
            Some(Handler::Rsync | Handler::Scp) => self.transfer(call, world),
            Some(Handler::Sftp) => self.sftp(call, world),
            Some(Handler::Shell) => self.shell(call, world),
            Some(Handler::Ssh) => self.ssh(call, world),
            Some(Handler::Tar) => self.tar(call, world),
            Some(Handler::Unzip) => self.unzip(call, world),
            Some(Handler::Xargs) => self.xargs(call, world),
        }
    }

    /// The agent's own shell may remember a variable that this process does not have.
    fn check_vanished(&mut self) {
        if let Some(name) = self.notes.vanished.take().filter(|_| self.is_here() && !self.context.unreached) {
            self.doubt(
                "shell.unknown-operand",
                format!("${name} is not set, so what it would remove is unknown; name the path"),
            );
        }
    }

    fn apply_role(&mut self, role: Role, word: &str, call: &mut Call, world: &mut World) {
        let act = match role {
            Role::Data | Role::Chdir | Role::Query | Role::Server => return,
            Role::Shell => return self.shell_text(word, call, world.child(vec!["sh".into()])),
            Role::Unlink => return self.remove(word, Removal::FileOnly, world),
            Role::Remove => return self.remove(word, Removal::Tree, world),
            _ if word == "-" || call.program.sends_files && word.contains(':') => return,
            Role::Read if call.program.searches && self.context.fed && self.swept => Act::Look,
            Role::Look => Act::Look,
            Role::Read => Act::Read,
            Role::Write => Act::Write,
            Role::Edit => Act::Edit,
            Role::Create => Act::Create,
            Role::Mode => Act::Mode,
            // An option that the table lacks shifts the operands, and only the last is the destination.
            Role::Fill
                if call.program.sends_files && call.arguments.operands.last().is_some_and(|last| last != word) =>
            {
                Act::Read
            }
            Role::Fill => Act::Fill,
        };
        if call.arguments.has(&call.program.recursive) {
            self.touch_tree(act, word, world);
        } else {
            self.touch(act, word, world);
        }
        let path = world.absolute(word);
        match call.name {
            "mkdir" if !is_unknown(&path) => self.plan_directory(&path),
            "tee" => self.store(&path, self.content("-", world), act == Act::Edit),
            _ if act == Act::Create && self.kind(&path) == Kind::Missing => self.plan(&path, Made::File(String::new())),
            _ if matches!(act, Act::Write | Act::Edit) && self.stored(&path).is_some() => {
                self.store(&path, UNKNOWN.into(), true)
            }
            _ => {}
        }
    }

    /// Runs a command that another program starts, where it cannot change this shell.
    fn start(&mut self, argv: &[String], world: &World) {
        let alternatives = std::mem::take(&mut self.alternatives);
        self.nested(|this| this.run(argv, &mut world.clone()));
        self.alternatives = alternatives;
    }

    fn print_unknown(&mut self, world: &World) {
        let carried = world
            .stdin()
            .filter(|text| !text.is_ascii())
            .and_then(|text| text.chars().filter(|&c| is_unknown_char(c)).min_by_key(|&c| c != DOWNLOADED));
        self.print_char(carried.unwrap_or(UNKNOWN));
    }
}
