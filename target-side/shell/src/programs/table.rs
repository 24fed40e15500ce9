//! Following a program by its entry in the tables and by the built-in rules.

use std::borrow::Cow;

use hookgate_config::commands::{self, Role};
use regex_lite::Regex;

use super::{Call, Effects, Findings, secrets};
use crate::analysis::Made;
use crate::effect::Act;
use crate::files::Removal;
use crate::pattern::wildcard_match;
use crate::rules::{built_in_matches, family, is_known, matches_exactly};
use crate::run::Run;
use crate::state::{Input, State};
use crate::word::{Unknown, Word};

/// What can be said from the arguments alone: whether it only looks, and which built-in rules object.
pub(crate) fn first_findings(call: &Call, state: &State, hijacked_by: Option<String>) -> Findings {
    let argv = || [call.path].into_iter().chain(call.words).cloned();
    let run = Run {
        argv: argv().collect(),
        elevated: if call.context.elevated { ["sudo".into()].into_iter().chain(argv()).collect() } else { Vec::new() },
        look_only: call.is_installed() && only_looks(call),
        hijacked_by,
        erases: call.program.erases,
        directory: Word::clone(&state.cwd),
        input: call.stdin.as_ref().and_then(Input::digest),
        ..Run::default()
    };
    let mut findings = Findings { run, printed: false };
    let settings = || {
        let exported = state.exported();
        exported.map(|(name, variable)| Word::from(name.as_str()) + "=" + &Word::joined(&variable.values, "")).collect()
    };
    for rule in commands::rules_for(family(call.name)).filter(|rule| !rule.takes_sql) {
        if built_in_matches(rule, &findings.run.argv, settings) {
            findings.concern(&rule.id, format!("{} {}", call.shown_name(), rule.reason));
        }
    }
    findings
}

/// Whether the effects that have been reported are all that it does to files.
pub(crate) fn is_foreseen(call: &Call, run: &Run) -> bool {
    let only_named = call.program.changes_only_named && call.is_installed();
    only_named || run.transparent || run.look_only && !script_acts(call)
}

/// For its version, or for help.
fn only_asks_about_itself(call: &Call) -> bool {
    let Some((last, subcommands)) = call.words.split_last() else { return false };
    // An operator's own script need not know these options, and may do its work all the same.
    let is_trusted = !call.scrutiny.enforced || is_known(call.name);
    let is_subcommand =
        |word: &Word| word.known().is_some_and(|text| !text.contains(['/', '.']) && !text.starts_with('-'));
    match subcommands {
        [] if last.is_one_of(&call.program.alone) || last == "-version" && !call.scrutiny.strict => true,
        [] => is_trusted && last.is_one_of("--version --help"),
        [only] if only.is_one_of(&call.program.help_after) => last == "--help",
        _ => last == "--help" && subcommands.len() <= call.program.help_levels && subcommands.iter().all(is_subcommand),
    }
}

pub(super) fn only_looks(call: &Call) -> bool {
    let (program, arguments, strict) = (call.program, &call.arguments, call.scrutiny.strict);
    if only_asks_about_itself(call) {
        return true;
    }
    let is_look_command = || program.look_commands.iter().any(|pattern| matches_exactly(pattern, &arguments.operands));
    let is_listed_use = program.look_only || arguments.has(&program.looks_with) || is_look_command();
    let has_options_that_act = !program.look_only
        || !program.acts_with.is_empty()
        || !program.acts_on.is_empty()
        || !program.when.is_empty()
        || program.options.values().any(|role| *role != Role::Read)
        || program.handler.is_some();
    // An unknown word could be any option.
    let may_hide_option = strict && has_options_that_act && call.has_unknown_word();
    let has_operand_that_acts =
        arguments.operands.iter().any(|word| program.acts_on.iter().any(|it| wildcard_match(it.as_str(), word)));
    let may_act = arguments.may_have(&program.acts_with) || has_operand_that_acts || may_hide_option;
    let scripts_matter = strict || !call.is_here;
    is_listed_use && !(may_act || scripts_matter && script_acts(call))
}

/// Whether a script such as sed's or awk's could write a file or run a command.
fn script_acts(call: &Call) -> bool {
    let (program, arguments) = (call.program, &call.arguments);
    let Some(acts) = &program.script_acts else { return false };
    let Ok(acts) = Regex::new(acts) else { return true };
    let selects = program.script_selects.as_ref().and_then(|regex| Regex::new(regex).ok());
    let first = arguments.operand(0).filter(|_| !arguments.has(&program.replaces_first));
    arguments.values(&program.replaces_first).chain(first).any(|script| {
        let script = script.lossy();
        acts.is_match(&selects.as_ref().map_or(Cow::from(&*script), |selects| selects.replace(&script, ";")))
    })
}

/// Reports what the table says that the program does with each argument.
pub(crate) fn apply_roles(call: &Call, roles: &[(Role, Word)], effects: &mut Effects) {
    let is_filter = roles.iter().any(|(role, _)| *role == Role::Read) && only_filters(call);
    for (role, word) in roles {
        match role {
            Role::Shell => effects.hand_on_script(call, word, effects.cwd()),
            Role::Unlink => effects.files().remove(word, Removal::FileOnly),
            Role::Remove if call.program.expands_globs => {
                let mut files = effects.files();
                let matches = files.glob_with_stars(word).unwrap_or_else(|| vec![word.clone()]);
                matches.iter().for_each(|path| files.remove_path(path, Removal::Tree, matches.len() > 1));
            }
            Role::Remove => effects.files().remove(word, Removal::Tree),
            _ if let Some(act) = act_of(*role, word, call, effects) => use_file(act, word, call, is_filter, effects),
            _ => {}
        }
    }
    if call.operand_roles().contains(&Role::Remove) {
        effects.files().doubt_vanished_operand();
    }
    if call.program.sends_files {
        secrets::sent(call, effects);
    }
    if call.program.searches {
        secrets::searched(call, effects);
    }
}

/// `None` where the word names no file on this host.
fn act_of(role: Role, word: &Word, call: &Call, effects: &Effects) -> Option<Act> {
    let sends_files = call.program.sends_files;
    if word == "-" || sends_files && word.contains(':') {
        return None;
    }
    Some(match role {
        Role::Read if call.program.searches && effects.is_fed_whole_tree() => Act::Look,
        // An option that the table lacks shifts the operands, and only the last is the destination.
        Role::Fill if sends_files && call.arguments.operands.last().is_some_and(|last| last != word) => Act::Read,
        Role::Look => Act::Look,
        Role::Read => Act::Read,
        Role::Write => Act::Write,
        Role::Edit => Act::Edit,
        Role::Create => Act::Create,
        Role::Mode => Act::Mode,
        Role::Fill => Act::Fill,
        Role::Data
        | Role::Code
        | Role::Chdir
        | Role::Query
        | Role::Server
        | Role::Shell
        | Role::Hosted
        | Role::Unlink
        | Role::Remove => {
            return None;
        }
    })
}

/// Whether what it reads can go nowhere but to its output.
pub(super) fn only_filters(call: &Call) -> bool {
    let (program, arguments) = (call.program, &call.arguments);
    let only_reads = || call.roles().iter().all(|(role, _)| matches!(role, Role::Data | Role::Read | Role::Look));
    let is_plain = program.look_only && program.handler.is_none() && program.wraps.is_none() && call.is_installed();
    is_plain
        && !arguments.has(&program.recursive)
        && !arguments.may_have(&program.acts_with)
        && only_reads()
        && !script_acts(call)
}

/// Reports the use, and notes what it would leave for later steps.
fn use_file(act: Act, word: &Word, call: &Call, is_filter: bool, effects: &mut Effects) {
    let is_shown = effects.run().look_only && !call.arguments.has(&call.program.quiet_with);
    let mut files = if is_shown { effects.files().printing() } else { effects.files() };
    if act == Act::Read && is_filter {
        files.read_for_output(word);
    } else if call.name == "tee" && act == Act::Edit {
        files.add_to(word);
    } else if call.arguments.has(&call.program.recursive) {
        files.touch_tree(act, word);
    } else {
        files.touch(act, word);
    }
    match (call.name, act) {
        ("mkdir", _) if !files.absolute(word).is_unknown() => files.plan_directory(word),
        ("tee", Act::Edit) => files.append(word, files.content(&"-".into())),
        ("tee", _) => files.store(word, files.content(&"-".into())),
        (_, Act::Create) if !files.exists(word) => files.plan(word, Made::File(Word::default())),
        (_, Act::Write | Act::Edit) if files.stored(word).is_some() => files.append(word, Unknown::Any.into()),
        _ => {}
    }
}
