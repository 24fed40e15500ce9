//! Carrying out cleared work, through the handles that were judged.

mod change;
mod exec;
mod look;
pub(crate) mod manifest;
mod put;
mod remove;
mod search;
mod staging;
mod tree;

use hookgate_protocol::{Failure, Io, Outcome};

use crate::judge::{Cleared, Ruling};
use crate::prepare::{Scope, Work};
pub(crate) use staging::sweep;

/// `ruling` is what cleared the work. `stream` sends bulk bytes through `io` rather than in the outcome.
pub(crate) fn perform(
    work: Cleared<Work>,
    scope: &Scope,
    ruling: &Ruling,
    stream: bool,
    io: &mut Io,
) -> Result<Outcome, Failure> {
    io.cancel.check()?;
    let reading = |site: &crate::facts::Site, result: std::io::Result<Outcome>| {
        result.map_err(|error| Failure::io(format_args!("cannot read {}", scope.place(&site.resolved)), error))
    };
    match work.into_inner() {
        Work::Read(site, range) => reading(&site, look::read(&site, &range, stream, io)),
        Work::List(site, page) => reading(&site, look::list(&site, page)),
        Work::Grep(site, search) => reading(&site, search::grep(&site, &search, scope, ruling)),
        Work::Find(site, glob, page) => reading(&site, search::find(&site, &glob, page, scope, ruling)),
        Work::Export { site, manifest, moving } => reading(&site, tree::export(&site, &manifest, moving, io)),
        Work::Change(steps) => change::apply(&steps, scope, io),
        Work::Exec(exec, cwd) => exec::run(&exec, &cwd, scope, stream, io),
        Work::Nothing | Work::After { .. } | Work::SessionStart => Ok(Outcome::applied()),
    }
}
