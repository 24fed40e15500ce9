//! Finds the effects of a shell command without running any part of it.
//!
//! The command is parsed (`syntax`) and followed as bash would run it (`interpreter`), through each state that the shell
//! could be in (`state`). `expand` gives its words, which may have unknown parts (`word`). `programs` says what each
//! program does with them, and `files` what that means for a path. The result is a [`Report`].
//!
//! The crate sees the host only through the read-only [`Host`] trait, and knows no policy: it reports, and the judge
//! decides. `docs/command-analysis.md` follows one command through it. Its items are not a stable interface.

#![forbid(clippy::disallowed_methods, clippy::disallowed_types)]

mod analysis;
mod arguments;
mod carried;
mod effect;
mod expand;
mod files;
mod host;
mod interpreter;
mod pattern;
mod programs;
mod risks;
mod rules;
mod run;
mod state;
mod syntax;
#[cfg(test)]
mod tests;
mod variables;
mod word;

use analysis::{Analysis, CheckedHost, Location};
use files::{Delivery, Files};

pub use effect::{Act, Effect, Extent, FileEffect, Report, StepEffect};
pub use host::{
    Change, FileId, Follow, Host, Listing, Metadata, PathClass, Repository, Resolved, Resumed, Scrutiny, Secret,
    SecretText, Skip, Surroundings,
};
pub use pattern::wildcard_match;
pub use risks::{Discard, Risks};
pub use run::{Concern, Run};
pub use word::{Word, normalize};

/// What a command would do on `host`. `stdin` is the text that it will be given, if that is known.
pub fn analyse(command: &Word, stdin: Option<Word>, host: &dyn Host, surroundings: &Surroundings) -> Report {
    follow_at(Location::Here, command, stdin, host, surroundings)
}

/// What can be told from its text alone about a command for the host `name`, which cannot be asked.
pub fn analyse_for_other_host(name: &Word, command: &Word, host: &dyn Host, surroundings: &Surroundings) -> Report {
    follow_at(Location::OtherHost(name.clone()), command, None, host, surroundings)
}

/// The programs that a command would run, wherever that is. No file is looked at.
pub fn programs_in(command: &Word, host: &dyn Host, surroundings: &Surroundings) -> Vec<Run> {
    let effects = follow_at(Location::Container, command, None, host, surroundings).effects.into_iter();
    effects.filter_map(|found| if let Effect::Run(run) = found.effect { Some(run) } else { None }).collect()
}

/// What `scp` or `rsync`, run elsewhere, would do to `host`.
pub fn analyse_delivery(
    delivery: &hookgate_protocol::Delivery,
    host: &dyn Host,
    surroundings: &Surroundings,
) -> Report {
    let host = CheckedHost::new(host);
    let mut analysis = Analysis::new(&host, surroundings, Location::Here, 0);
    let mut delivery = Delivery::from_wire(delivery);
    delivery.destination = delivery.destination.relative_to_home().unwrap_or(delivery.destination);
    let at_home = interpreter::first_state(&analysis).in_directory(analysis.home());
    Files::new(&mut analysis, &at_home).deliver(&delivery);
    analysis.finish()
}

fn follow_at(
    location: Location,
    command: &Word,
    stdin: Option<Word>,
    host: &dyn Host,
    surroundings: &Surroundings,
) -> Report {
    let host = CheckedHost::new(host);
    let input = stdin.as_ref().map_or(0, Word::len)
        + surroundings.resumed.iter().flat_map(|it| &it.earlier_input).map(String::len).sum::<usize>();
    let mut analysis = Analysis::new(&host, surroundings, location, command.len() + input);
    interpreter::follow(&mut analysis, command, stdin);
    analysis.finish()
}
