//! Turning the effects that the analysis finds in a command into facts.

use std::path::Path;

use hookgate_judge::{About, Fact, FileFact};
use hookgate_protocol::text::{shell_quote, show_path};
use hookgate_protocol::{COMMAND_LIMIT, Code, Delivery, Exec, Exposure, Failure, Kind, Search};
use hookgate_shell::{Concern, Effect, Extent, FileEffect, Report, Risks, Run, StepEffect, Surroundings, Word};

use super::{Prepared, Work};
use crate::scope::Scope;

const LONGEST_TIMEOUT: f64 = 1e9;
/// The agents that run their commands in bash, whatever the account's shell is.
const IN_BASH: [&str; 2] = ["gemini", "pi"];
/// These can find and remove what has been moved, which the analysis looks for only under its old name.
const REMOVERS: [&str; 4] = ["git clean *", "rm *", "find *", "rsync *"];

pub(super) fn exec(exec: &Exec, scope: &Scope) -> Result<Prepared, Failure> {
    check_limits(exec)?;
    // What hookgate runs itself, it runs in bash, and it takes no caller's word for where that comes from.
    let uses_bash =
        scope.acts || !exec.escaped && scope.context.agent.as_deref().is_some_and(|it| IN_BASH.contains(&it));
    let surroundings = Surroundings {
        variables: exec.env.clone(),
        in_account_shell: !uses_bash,
        from_script: exec.from_script && !scope.acts,
        is_exposed: scope.exposure().is_some(),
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

/// For an agent whose results are never masked: what its own tool for reading or searching would show of a secret.
pub(super) fn exposure(work: &Work, scope: &Scope) -> Vec<Fact> {
    let words = match work {
        _ if scope.exposure() != Some(Exposure::Always) => return Vec::new(),
        Work::Read(file, _) => vec!["cat".into(), "--".into(), show_path(&file.resolved)],
        Work::Grep(root, Search { pattern, glob, ignore_case, literal, .. }) => {
            let options = format!("-r{}{}", if *literal { 'F' } else { 'E' }, if *ignore_case { "i" } else { "" });
            let only = format!("--include={}", glob.as_deref().unwrap_or("*"));
            vec!["grep".into(), options, only, "-e".into(), pattern.clone(), "--".into(), show_path(&root.resolved)]
        }
        _ => return Vec::new(),
    };
    let command = words.iter().map(|word| shell_quote(word)).collect::<Vec<_>>().join(" ");
    let surroundings = Surroundings { is_exposed: true, ..scope.surroundings() };
    let effects = hookgate_shell::analyse(&command.into(), None, scope, &surroundings).effects.into_iter();
    let concerns =
        effects.flat_map(|found| if let Effect::Run(run) = found.effect { run.concerns } else { Vec::new() });
    concerns.map(|concern| About::Doubt(concern).into()).collect()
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
    } else if exec.tty && !exec.background {
        Err(Failure::invalid("only a job can have a terminal; start it in the background"))
    } else if exec.command.contains('\0') {
        Err(Failure::invalid("a command cannot hold a NUL byte"))
    } else if exec.timeout.is_some_and(|seconds| !(seconds > 0.0 && seconds < LONGEST_TIMEOUT)) {
        Err(Failure::invalid("the timeout must be a positive number of seconds"))
    } else {
        Ok(())
    }
}

pub(super) fn from_report(report: Report, scope: &Scope) -> Prepared {
    let (mut facts, mut doubts) = (Vec::new(), Vec::new());
    let is_remover =
        |it: &StepEffect| matches!(&it.effect, Effect::Run(run) if REMOVERS.iter().any(|it| run.may_match(it)));
    let cleans = !report.risks.moves().is_empty() && report.effects.iter().any(is_remover);
    let stays_in_worktree = |path: &Path| {
        let worktree = scope.project.as_ref().filter(|project| project.git_dir().is_some() && !cleans);
        report.risks.moves().get(path).zip(worktree).is_some_and(|(to, project)| to.starts_with(&project.root))
    };
    for StepEffect { effect, step } in report.effects {
        let about = match effect {
            Effect::Run(run) => {
                let is_listed = scope.host.rules.enforced && !run.transparent && !run.in_script;
                let rewritable = is_listed.then(|| scope.rewritable_part_of(&run)).flatten();
                facts.extend(rewritable.map(|file| Fact { about: About::Rewritable(file), step: step.clone() }));
                About::Run(run)
            }
            Effect::Doubt(doubt) => About::Doubt(doubt),
            Effect::File(effect) => match file_fact(effect, scope) {
                Ok(fact) => About::File(FileFact { stays_in_worktree: stays_in_worktree(&fact.resolved), ..fact }),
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
    Prepared {
        facts,
        remote_parts: report.remote_parts,
        risks: report.risks,
        shows_secret_file: report.shows_secret_file,
        ..Prepared::default()
    }
}

fn file_fact(
    FileEffect { act, file, extent, in_script, redirected, unshown, hint }: FileEffect,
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
    Ok(FileFact { in_script, redirected, unshown, hint, ..fact })
}
