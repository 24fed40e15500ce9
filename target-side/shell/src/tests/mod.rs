//! Whole commands, analysed against a host that exists only in memory.

mod expansion;
mod failed_lookups;
mod fake_host;
mod flow;
mod programs;

use fake_host::{FakeHost, HOME, PROJECT};

use crate::{Effect, FileEffect, Report, Run, Scrutiny, Surroundings};

fn report_under(scrutiny: Scrutiny, command: &str) -> Report {
    report_on(&FakeHost::sample(), scrutiny, command)
}

fn report_on(host: &FakeHost, scrutiny: Scrutiny, command: &str) -> Report {
    let (home, cwd) = (HOME.into(), PROJECT.into());
    let surroundings = Surroundings { home, cwd, project: Some(PROJECT.into()), scrutiny, ..Surroundings::default() };
    crate::analyse(&command.into(), None, host, &surroundings)
}

/// One line for each use of a path, concern, doubt and part for another host. Paths in the project are relative.
fn effects_under(scrutiny: Scrutiny, command: &str) -> Vec<String> {
    let (report, mut lines) = (report_under(scrutiny, command), Vec::new());
    for found in report.effects {
        match found.effect {
            Effect::File(FileEffect { act, file, .. }) => {
                lines.push(format!("{act:?} {}", file.path.strip_prefix(PROJECT).unwrap_or(&file.path).display()));
            }
            Effect::Run(run) => lines.extend(run.concerns.iter().map(|concern| format!("Concern {}", concern.rule))),
            Effect::Doubt(doubt) => lines.push(format!("Doubt {}", doubt.rule)),
        }
    }
    lines.extend(report.remote_parts.iter().map(|part| format!("On {}: {}", part.host, part.as_command())));
    lines
}

#[track_caller]
fn check(command: &str, expected: &[&str]) {
    assert_eq!(effects_under(Scrutiny::default(), command), expected, "{command}");
}

fn last_run(command: &str) -> Run {
    let effects = report_under(Scrutiny::default(), command).effects.into_iter();
    effects.filter_map(|found| if let Effect::Run(run) = found.effect { Some(run) } else { None }).next_back().unwrap()
}
