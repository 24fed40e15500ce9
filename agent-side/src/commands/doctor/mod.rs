//! `hookgate doctor`: proves that this machine, its agents and its hosts are ready.

mod agents;
mod hosts;

use hookgate_gateway::{Gateway, HostName, Place};
use hookgate_protocol::work::guarded;
use hookgate_protocol::{Failure, Io, Topic};
use serde_json::json;

use crate::globals::Globals;
use crate::output::{print_json, print_line};
use crate::status;
use crate::workplace::Workplace;
use hosts::HostHealth;

const THIS_MACHINE: &str = "this machine";

#[doc = concat!("The arguments of `hookgate doctor`.")]
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Check only these hosts
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
}

pub(crate) fn run(arguments: &Arguments, globals: &Globals) -> Result<u8, Failure> {
    let gateway = Gateway::new(globals.options_for_person());
    let checks_everything = arguments.hosts.is_empty();
    let names = if checks_everything { gateway.hosts()?.hosts.into_keys().collect() } else { arguments.hosts.clone() };
    let width = names.iter().map(String::len).max().unwrap_or(0).clamp(THIS_MACHINE.len(), super::WIDEST_NAME);
    // Each host is shown as soon as it answers, so a dead one holds up nothing but the end.
    let examine = |name: &str, place: Result<Place, Failure>| {
        let answer = guarded(|| super::query(&gateway, place?, Topic::Policy, &mut Io::quiet(globals.cancel())));
        let health = HostHealth::of(name.into(), answer);
        if !globals.json {
            health.print(width);
        }
        health
    };

    let local = checks_everything.then(|| examine(THIS_MACHINE, local_place(globals)));
    let agents = if checks_everything { agents::examine_all() } else { Vec::new() };
    if !globals.json {
        agents.iter().for_each(|agent| print_line(&agent.to_string()));
    }
    let hosts =
        super::in_parallel(&names, |name| examine(without_password(name), HostName::parse(name).map(Place::start_of)));

    let of_agents = if agents.iter().all(|agent| agent.ok) { status::OK } else { status::FAILED };
    let status = local.iter().chain(&hosts).map(|health| health.status).fold(of_agents, u8::max);
    if globals.json {
        print_json(&json!({"ok": status == status::OK, "local": local, "agents": agents, "hosts": hosts}));
    } else {
        hosts::print_differences(&hosts);
    }
    Ok(status)
}

/// A name with a password is refused, and its row must not repeat that.
fn without_password(name: &str) -> &str {
    name.rsplit_once('@').filter(|(user, _)| user.contains(':')).map_or(name, |(_, address)| address)
}

fn local_place(globals: &Globals) -> Result<Place, Failure> {
    let place = Workplace::of(globals)?.cwd;
    Ok(if place.host().is_some() { Place::local(".") } else { place })
}
