//! A yes that holds beyond its call: for a session in a record of its own, and for good as rules in a policy.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use hookgate_config::disk::remove_older_than;
use hookgate_config::own_policy::spell_rules;
use hookgate_config::{Dirs, Rule, update_file};
use hookgate_gateway::approvals::Offer;
use hookgate_gateway::{Gateway, HostName, Place};
use hookgate_protocol::digest::sha256;
use hookgate_protocol::questions::Remember;
use hookgate_protocol::text::{lines, one_line};
use hookgate_protocol::{Cancel, Failure, Io, Query, Route, Service, Topic};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::globals::context_at;
use crate::json::field;

const VERSION: u32 = 1;
/// From the session's last such answer. Nothing says when a session has ended.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// What a person has said yes to for one session.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    version: u32,
    keys: BTreeSet<String>,
}

fn directory() -> PathBuf {
    Dirs::from_env().state.join("answers")
}

/// A record that is damaged, too old or of another version answers nothing.
fn answered_in(session: &str) -> BTreeSet<String> {
    let file = directory().join(sha256(session));
    // Nor does one from the future, or a clock that was set back would make a yes last longer.
    let written = file.metadata().and_then(|found| found.modified());
    let is_recent = written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < LIFETIME));
    let record = fs::read(file).ok().and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
    record.filter(|record| is_recent && record.version == VERSION).unwrap_or_default().keys
}

/// One host cannot speak for another, whatever keys it sends.
fn keys(offer: &Offer) -> impl Iterator<Item = String> {
    offer.askers.iter().flat_map(|asker| asker.keys.iter().map(|key| sha256(format!("{:?} {key}", asker.host))))
}

/// The rules for each host's account policy. `None` is this machine.
fn rules_by_host(offer: &Offer) -> Vec<(Option<&str>, Vec<Rule>)> {
    let shares = offer.askers.iter().flat_map(|it| [(it.host.as_deref(), &it.rules), (None, &it.floor_rules)]);
    let rules = shares.flat_map(|(host, rules)| rules.iter().map(move |rule| (host, rule.clone())));
    let by_host = rules.unique_by(|(host, rule)| (*host, rule.id.clone())).into_group_map();
    by_host.into_iter().sorted_by_key(|(host, _)| *host).collect()
}

/// What a person may answer besides yes and no. Every host that asks must agree to it.
pub(crate) fn choices(offer: &Offer) -> Vec<Remember> {
    let askers = || offer.askers.iter();
    let for_session = offer.session.is_some() && askers().all(|asker| !asker.keys.is_empty());
    let always = askers().all(|asker| !asker.rules.is_empty() || !asker.floor_rules.is_empty());
    let offered = [(for_session, Remember::Session), (always, Remember::Always)].into_iter();
    offered.filter(|(is_offered, _)| *is_offered && askers().len() > 0).map(|(_, choice)| choice).collect()
}

pub(super) fn is_answered(offer: &Offer) -> bool {
    let session = offer.session.as_deref().filter(|_| choices(offer).contains(&Remember::Session));
    session.map(answered_in).is_some_and(|answered| keys(offer).all(|key| answered.contains(&key)))
}

fn indented(rules: &[Rule]) -> String {
    lines(&spell_rules(rules)).lines().map(|line| format!("\n    {line}")).collect()
}

/// What a yes for always would write, if that is on offer.
pub(crate) fn rules_text(offer: &Offer) -> Option<String> {
    let describe = |(host, rules): (Option<&str>, Vec<Rule>)| {
        let host = one_line(host.unwrap_or("this machine"));
        format!("\"Always\" adds to your policy on {host}, for you and every agent:{}", indented(&rules))
    };
    choices(offer).contains(&Remember::Always).then(|| rules_by_host(offer).into_iter().map(describe).join("\n"))
}

/// Gives what the person is to be told. The yes holds for its own call even if it cannot be remembered.
pub(super) fn remember(offer: &Offer, choice: Remember, gateway: &Gateway) -> Option<String> {
    let remembered = match (choice, &offer.session) {
        _ if !choices(offer).contains(&choice) => Err(Failure::invalid("this question cannot be answered that way")),
        (Remember::Session, Some(session)) => for_session(session, offer).map(|()| None),
        _ => {
            let added = rules_by_host(offer).into_iter().map(|(host, rules)| add_rules(host, rules, gateway));
            added.process_results(|mut added| Some(added.join("\n")))
        }
    };
    remembered.unwrap_or_else(|failure| Some(format!("the yes holds only for this call: {failure}")))
}

fn for_session(session: &str, offer: &Offer) -> Result<(), Failure> {
    remove_older_than(LIFETIME, &directory());
    let record = || Record { version: VERSION, keys: answered_in(session).into_iter().chain(keys(offer)).collect() };
    update_file(&directory().join(sha256(session)), || Ok(serde_json::to_vec(&record())?))
        .map_err(|error| Failure::io("cannot record it", error))
}

fn add_rules(host: Option<&str>, rules: Vec<Rule>, gateway: &Gateway) -> Result<String, Failure> {
    let (shown, place) = (indented(&rules), place_on(host)?);
    let query = Query { topic: Topic::AddRules { rules }, context: context_at(place), route: Route::default() };
    let answer = gateway.query(query, &mut Io::quiet(Cancel::default().within(Some(LONGEST_WAIT))))?;
    Ok(format!("added to {}:{shown}", field(&answer, "file")))
}

/// Any place on a host that has asked.
pub(crate) fn place_on(host: Option<&str>) -> Result<Place, Failure> {
    Ok(host.map(HostName::parse).transpose()?.map_or_else(|| Place::local("/"), Place::start_of))
}
