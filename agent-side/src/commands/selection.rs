//! The arguments that pick hosts, times and changes, which several commands share.

use hookgate_gateway::{Gateway, HostName, Place};
use hookgate_protocol::{Failure, Selection, THIS_MACHINE};

use crate::globals::Globals;
use crate::times;
use crate::workplace::Workplace;

#[doc = concat!("The hosts whose records are listed.")]
#[derive(clap::Args)]
pub(crate) struct HostArguments {
    /// Without any, the working directory's host
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
    /// This machine and every enrolled host
    #[arg(long, conflicts_with = "hosts")]
    all: bool,
}

impl HostArguments {
    /// Each host's name, with a place on it.
    pub(super) fn sources(&self, gateway: &Gateway, globals: &Globals) -> Result<Vec<(String, Place)>, Failure> {
        let remote = |name: &String| Ok((name.clone(), Place::start_of(HostName::parse(name)?)));
        if self.all {
            let local = Ok((THIS_MACHINE.into(), Place::local("/")));
            return [local].into_iter().chain(gateway.hosts()?.hosts.keys().map(remote)).collect();
        }
        if self.hosts.is_empty() {
            let place = Workplace::of(globals)?.cwd;
            return Ok(vec![(place.host().map_or_else(|| THIS_MACHINE.into(), ToString::to_string), place)]);
        }
        self.hosts.iter().map(remote).collect()
    }

    /// The same, but a name may also be the one that listings give this machine.
    pub(super) fn sources_or_local(
        &self,
        gateway: &Gateway,
        globals: &Globals,
    ) -> Result<Vec<(String, Place)>, Failure> {
        let mut sources = self.sources(gateway, globals)?;
        if self.hosts.iter().any(|name| name == THIS_MACHINE) && !gateway.hosts()?.hosts.contains_key(THIS_MACHINE) {
            sources
                .iter_mut()
                .filter(|(name, _)| name == THIS_MACHINE)
                .for_each(|(_, place)| *place = Place::local("/"));
        }
        Ok(sources)
    }
}

#[doc = concat!("Many changes at once.")]
#[derive(clap::Args)]
pub(crate) struct ManyChanges {
    /// The changes of an agent's session; without a value, of this project's newest session
    #[arg(long, value_name = "SESSION", num_args = 0..=1, default_missing_value = "")]
    session: Option<String>,
    /// The changes from this time on: an age such as 90m or 2d, or a UTC time such as 2026-03-01T08:00
    #[arg(long, value_name = "TIME", value_parser = times::parse)]
    since: Option<String>,
}

impl ManyChanges {
    pub(super) fn or_one(self, id: Option<String>) -> Selection {
        Selection { id, session: self.session, since: self.since, chosen: Vec::new() }
    }
}
