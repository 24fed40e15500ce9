//! Finds a command's effects without running any part of it.
//!
//! `syntax` parses the text. `flow`, `loops` and `step` follow it through each state that the shell could be in (`world`),
//! with `expand` for its words. `programs` says what each program does, and `files` turns that into facts.

mod analysis;
mod arguments;
mod builtins;
mod conditions;
mod delivery;
mod expand;
mod files;
mod flow;
mod loops;
mod pattern;
mod programs;
mod rules;
mod step;
mod syntax;
mod text;
mod world;

use hookgate_protocol::{Delivery, Exec, Failure};

use crate::facts::{About, RunFact};
use crate::prepare::{Prepared, Scope};
use analysis::{Analysis, Venue};
pub(crate) use pattern::wildcard_match;
pub(crate) use rules::{rule_matches, serves_files};
pub(crate) use text::{display, from_os, to_os};
use world::Input;

pub(crate) const SHELL_FROM_STDIN: &str = "shell.stdin";

impl Analysis<'_> {
    fn follow(&mut self, command: &str, stdin: Option<&str>) {
        let mut world = self.first_world();
        world.input = stdin.map(Input::new);
        if let Some(script) = self.parse(command) {
            self.subshell(&script, world);
        }
    }
}

pub(crate) fn analyse(exec: &Exec, scope: &Scope) -> Result<Prepared, Failure> {
    let mut analysis = Analysis::new(scope, exec.command.len() + exec.stdin.as_ref().map_or(0, String::len));
    analysis.extra_environment = exec.env.clone();
    analysis.fact(About::Shell);
    analysis.follow(&exec.command, exec.stdin.as_deref());
    Ok(analysis.prepared)
}

/// What `scp` or `rsync`, run elsewhere, would do to this host.
pub(crate) fn analyse_delivery(delivery: &Delivery, scope: &Scope) -> Result<Prepared, Failure> {
    let mut analysis = Analysis::new(scope, 0);
    let mut world = analysis.first_world();
    world.cwd = analysis.home().into();
    let in_home = delivery.destination.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let destination = in_home.map_or_else(|| delivery.destination.clone(), |rest| format!(".{rest}"));
    analysis.deliver(&Delivery { destination, ..delivery.clone() }, &world);
    Ok(analysis.prepared)
}

/// Judges by its text alone a command for a host that cannot be asked.
pub(crate) fn estimate(host: &str, command: &str, scope: &Scope) -> Prepared {
    let mut analysis = Analysis::new(scope, command.len());
    analysis.venue = Venue::Stranger(host.into());
    analysis.follow(command, None);
    analysis.prepared.notes.push(format!("the command for {} was judged by its text alone", display(host)));
    analysis.prepared
}

/// The programs that a command would run, for checking a rule's examples.
pub(crate) fn runs(command: &str, scope: &Scope) -> Vec<RunFact> {
    let mut analysis = Analysis::new(scope, command.len());
    analysis.venue = Venue::Container;
    analysis.follow(command, None);
    let facts = analysis.prepared.facts.into_iter();
    facts.filter_map(|fact| if let About::Run(run) = fact.about { Some(run) } else { None }).collect()
}
