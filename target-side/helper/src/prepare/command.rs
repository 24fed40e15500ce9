//! Turning the effects that the analysis finds in a command into facts.

use hookgate_judge::{About, Fact, FileFact};
use hookgate_protocol::{COMMAND_LIMIT, Code, Delivery, Exec, Failure, Kind};
use hookgate_shell::{Concern, Effect, Extent, FileEffect, Report, Risks, Run, StepEffect, Surroundings, Word};

use super::{Prepared, Work};
use crate::scope::Scope;

const LONGEST_TIMEOUT: f64 = 1e9;
/// The agents that run their commands in bash, whatever the account's shell is.
const IN_BASH: [&str; 2] = ["gemini", "pi"];

pub(super) fn exec(exec: &Exec, scope: &Scope) -> Result<Prepared, Failure> {
    check_limits(exec)?;
    // What hookgate runs itself, it runs in bash, and it takes no caller's word for where that comes from.
    let uses_bash =
        scope.acts || !exec.escaped && scope.context.agent.as_deref().is_some_and(|it| IN_BASH.contains(&it));
    let surroundings = Surroundings {
        variables: exec.env.clone(),
        in_account_shell: !uses_bash,
        from_script: exec.from_script && !scope.acts,
        ..scope.surroundings()
    };
    let mut reports = readings(exec)
        .into_iter()
        .map(|(command, stdin)| hookgate_shell::analyse(&command, stdin, scope, &surroundings));
    let mut report = reports.next().unwrap_or_default();
    for further in reports {
        report.effects.extend(further.effects);
        report.remote_parts.extend(further.remote_parts);
        report.risks.absorb(further.risks);
    }
    let mut prepared = from_report(report, scope);
    prepared.facts.insert(0, About::Shell.into());
    Ok(Prepared { work: Work::Exec(exec.clone(), scope.cwd.clone()), ..prepared })
}

/// The command and its stdin, in each way that they could be meant.
///
/// The first release's controllers escape a remote part without saying so. Text that is not marked, and yet holds
/// reserved characters, is therefore judged both as it stands and as escaped.
fn readings(exec: &Exec) -> Vec<(Word, Option<Word>)> {
    let read = |word: fn(&str) -> Word| (word(&exec.command), exec.stdin.as_deref().map(word));
    let (literal, decoded) = (read(|text| text.into()), read(Word::from_wire));
    if exec.escaped || literal == decoded { vec![decoded] } else { vec![literal, decoded] }
}

/// What `scp` or `rsync`, run elsewhere, would do to this host.
pub(super) fn delivery(delivery: &Delivery, scope: &Scope) -> Prepared {
    from_report(hookgate_shell::analyse_delivery(delivery, scope, &scope.surroundings()), scope)
}

/// A command for a host that cannot be asked.
pub(super) fn estimate(host: &str, command: &str, from_script: bool, scope: &Scope) -> Prepared {
    let (host, command) = (Word::from_wire(host), Word::from_wire(command));
    let surroundings = Surroundings { from_script, ..scope.surroundings() };
    let report = hookgate_shell::analyse_for_other_host(&host, &command, scope, &surroundings);
    let notes = vec![format!("the command for {} was judged by its text alone", host.shown())];
    // Whatever it does, it does not do here.
    Prepared { notes, risks: Risks::default(), ..from_report(report, scope) }
}

/// The programs that a command would run, for checking a rule's examples.
pub(crate) fn programs_in(command: &str, scope: &Scope) -> Vec<Run> {
    hookgate_shell::programs_in(&command.into(), scope, &scope.surroundings())
}

fn check_limits(exec: &Exec) -> Result<(), Failure> {
    if exec.command.len() > COMMAND_LIMIT {
        Err(Failure::new(Code::Limit, "the command is over the 1 MiB limit; write it to a script file and run that"))
    } else if exec.command.contains('\0') {
        Err(Failure::invalid("a command cannot hold a NUL byte"))
    } else if exec.timeout.is_some_and(|seconds| !(seconds > 0.0 && seconds < LONGEST_TIMEOUT)) {
        Err(Failure::invalid("the timeout must be a positive number of seconds"))
    } else {
        Ok(())
    }
}

fn from_report(report: Report, scope: &Scope) -> Prepared {
    let (mut facts, mut doubts) = (Vec::new(), Vec::new());
    for StepEffect { effect, step } in report.effects {
        let about = match effect {
            Effect::Run(run) => About::Run(run),
            Effect::Doubt(doubt) => About::Doubt(doubt),
            Effect::File(effect) => match file_fact(effect, scope) {
                Ok(fact) => About::File(fact),
                Err(failure) => About::Doubt(Concern::new(Concern::UNEXAMINED_PATH, failure.message)),
            },
        };
        // One doubt of each kind is enough to explain the question.
        if let About::Doubt(Concern { rule, .. }) = about {
            if doubts.contains(&rule) {
                continue;
            }
            doubts.push(rule);
        }
        facts.push(Fact { about, step });
    }
    Prepared { facts, remote_parts: report.remote_parts, risks: report.risks, ..Prepared::default() }
}

fn file_fact(
    FileEffect { act, file, extent, in_script, hint }: FileEffect,
    scope: &Scope,
) -> Result<FileFact, Failure> {
    let fact = match extent {
        Extent::Itself => scope.file(act, &file),
        Extent::Tree => scope.tree(act, &file)?,
        Extent::Listed(inside) => FileFact { inside, ..scope.file(act, &file) },
        // As a regular file, it goes by rules and the access table, and not by the steps for a deletion.
        Extent::ByGit => FileFact { kind: Kind::File, ..scope.tree(act, &file)? },
        Extent::Removal { one_of_many } => scope.removal(&file, one_of_many)?,
        Extent::Arrival { kind, inside } => scope.arrival(&file, kind, inside),
    };
    Ok(FileFact { in_script, hint, ..fact })
}
