//! What a program does with the secrets that reach it: passes them on, picks from them, or uses them up.

use hookgate_config::commands::{Handler, Role};

use super::table::only_filters;
use super::{Call, Findings, filters, secret_search};
use crate::analysis::Analysis;
use crate::carried::{self, Carried, Flow, Origin};
use crate::files::Files;
use crate::pattern::wildcard_match;
use crate::run::Concern;
use crate::state::State;
use crate::word::{Word, listed};

const FILTER_WORK: usize = 4096;
/// These print some of the lines that they are given, each unchanged.
const LINE_KEEPERS: &str = "cat tac sort uniq head tail tee";

/// For a program whose handler or wrapped command has been followed, but not yet its own output.
pub(crate) fn follow(call: &Call, analysis: &mut Analysis, state: &State, findings: &mut Findings) {
    let is_runner = call.program.is_wrapper() || matches!(call.program.handler, Some(Handler::Shell | Handler::Xargs));
    let mut printed = from_vault(analysis, findings);
    if !(is_runner && findings.printed) {
        printed.extend(from_environment(call, analysis, state));
        printed.extend(passed_on(call, analysis, state));
    }
    analysis.secrets.announce(&mut printed, &mut findings.run);
    carried::join(&mut analysis.output.carried, printed);
}

fn from_vault(analysis: &mut Analysis, findings: &mut Findings) -> Carried {
    let untied = findings.run.concerns.iter_mut().filter(|it| it.rule == Concern::PRINTED_SECRET && it.flow.is_none());
    untied.map(|concern| Flow::new(Origin::Vault(analysis.secrets.tie(concern)), None, Vec::new())).collect()
}

fn from_environment(call: &Call, analysis: &Analysis, state: &State) -> Carried {
    let names = call.arguments.operands.iter().filter(|word| !word.contains('=')).map(Word::lossy).collect::<Vec<_>>();
    match names.as_slice() {
        _ if !call.program.prints_variables || call.arguments.has("-i --ignore-environment --help --version") => {
            Carried::new()
        }
        [] => analysis.carried_by_environment(),
        names => names.iter().flat_map(|name| analysis.carried_by_variable(name, state)).collect(),
    }
}

/// The secrets in its words, its files and its stdin that would be in its output too.
fn passed_on(call: &Call, analysis: &mut Analysis, state: &State) -> Carried {
    let mut given = std::mem::take(&mut analysis.notes.read);
    given.extend(secret_search::found(call, analysis, state));
    let has_any = !given.is_empty() || !analysis.notes.carried.is_empty() || !analysis.notes.carried_by_word.is_empty();
    if !has_any && call.stdin.as_ref().is_none_or(|input| input.carried.is_empty()) {
        return given;
    }
    if let ("printf", [option, name, rest @ ..]) = (call.name, call.words)
        && option == "-v"
    {
        let carried = analysis.take_carried_by(rest);
        analysis.secrets.hold(name.clone(), carried);
        return given;
    }
    if listed("echo printf", call.name) {
        return analysis.take_carried_by(call.words).into_iter().map(Flow::blurred).collect();
    }
    let (files, is_filter) = (call.with_role(Role::Read), only_filters(call));
    if is_filter {
        // As in `cat <(…)`.
        given.extend(analysis.take_carried_by(&files));
    }
    let mut in_words = analysis.take_carried_by(call.words);
    in_words.retain(|flow| !flow.is_one_value && !listed("test [", call.name));
    analysis.secrets.lose_sight_of(in_words);
    if files.is_empty() || files.iter().any(|file| file == "-" || state.absolute(file).names_stdin()) || !is_filter {
        given.extend(state.carried_by_input());
    }
    if is_filter {
        return filtered(call, given, analysis);
    }
    let takes_password = call.words.iter().any(|word| word.ends_with("-stdin") || word == "--with-token");
    let mut sent = given.clone();
    sent.retain(|flow| !(flow.is_one_value && takes_password));
    analysis.secrets.lose_sight_of(sent);
    call.with_role(Role::Write).iter().for_each(|file| Files::new(analysis, state).write_secrets(file, given.clone()));
    let runs_inline_code = call.program.interprets && call.arguments.has("-c -e -E -m -p -r");
    let may_print = runs_inline_code || call.program.look_only && call.program.handler.is_none();
    given.into_iter().filter(|_| may_print).map(Flow::blurred).collect()
}

fn prints_nothing_of_it(call: &Call) -> bool {
    let (program, arguments) = (call.program, &call.arguments);
    let is_quiet_script = |script: &Word| program.quiet_on.iter().any(|glob| wildcard_match(glob.as_str(), script));
    program.operands == [Role::Look]
        || listed("test [ true false sleep", call.name)
        || arguments.has(&program.quiet_with)
        || arguments.operand(0).is_some_and(is_quiet_script)
}

fn filtered(call: &Call, given: Carried, analysis: &mut Analysis) -> Carried {
    if prints_nothing_of_it(call) {
        return Carried::new();
    }
    let keeps_lines = listed(LINE_KEEPERS, call.name) && !call.arguments.has("-n -b -c -v -A -z")
        || listed("head tail", call.name) && call.arguments.has_only("-n");
    let mut through = |flow: Flow| {
        let cost = |lines: &Word| FILTER_WORK + lines.len() * (16 + flow.secrets.len() / 8);
        let lines = flow.lines.as_ref().filter(|lines| analysis.spend(cost(lines)));
        match lines.and_then(|lines| filters::foresee(call, lines)) {
            Some((lines, is_as_printed)) => {
                flow.narrowed_to(lines).map(|it| if is_as_printed { it } else { it.blurred() })
            }
            None if keeps_lines => Some(flow),
            None => Some(flow.blurred()),
        }
    };
    given.into_iter().filter_map(&mut through).collect()
}
