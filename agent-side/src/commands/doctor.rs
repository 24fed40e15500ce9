//! `hookgate doctor`: proves that this machine, its agents and its hosts are ready.

use std::collections::BTreeMap;
use std::sync::Mutex;

use hookgate_gateway::{Gateway, HostName, Place};
use hookgate_protocol::text::one_line;
use hookgate_protocol::work::guarded;
use hookgate_protocol::{Code, Failure, Io, Topic, lock};
use serde::Serialize;
use serde_json::{Value, json};

use crate::globals::Globals;
use crate::output::{error_object, field, items, print_json, print_line};
use crate::{agents, status};

const HOSTS_AT_ONCE: usize = 128;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Check only these hosts
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Health {
    host: String,
    ok: bool,
    /// The helper's version.
    version: Option<String>,
    enforced: bool,
    confined: bool,
    report_only: bool,
    policy_digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
    warnings: Vec<String>,
    #[serde(skip)]
    status: u8,
}

impl Health {
    fn of(host: String, answer: Result<Value, Failure>) -> Self {
        let facts = answer.as_ref().ok().and_then(|answer| answer.get("host")).cloned().unwrap_or_default();
        let (is, text) =
            (|key| field(&facts, key) == "true", |key| Some(field(&facts, key)).filter(|text| !text.is_empty()));
        let texts = |key| answer.iter().flat_map(move |answer| items(answer, key)).filter_map(Value::as_str);
        let fault = texts("errors").chain(texts("faults")).next().map(|error| Failure::new(Code::Settings, error));
        let failure = answer.as_ref().err().cloned().or(fault);
        Self {
            host,
            ok: failure.is_none(),
            version: text("program"),
            enforced: is("enforced"),
            confined: is("confined"),
            report_only: is("reportOnly"),
            policy_digest: text("policyDigest"),
            error: failure.as_ref().map(error_object),
            warnings: texts("warnings").map(String::from).collect(),
            status: failure.as_ref().map_or(status::OK, status::of_failure),
        }
    }

    /// What should be the same across a fleet.
    fn setup(&self) -> Option<String> {
        let enforcement = if self.enforced { "enforced" } else { "not enforced" };
        let confinement = if self.confined { "confined" } else { "not confined" };
        let policy = self
            .policy_digest
            .as_ref()
            .map_or_else(|| "no host policy".into(), |digest| format!("host policy {digest:.12}"));
        let mode = if self.report_only { " (report only)" } else { "" };
        Some(format!("helper {}, {enforcement}, {confinement}, {policy}{mode}", self.version.as_ref()?))
    }

    fn print(&self, width: usize) {
        let details: Vec<String> =
            self.setup().into_iter().chain(self.error.iter().map(|error| field(error, "message"))).collect();
        let warnings: String =
            self.warnings.iter().map(|warning| format!("\n  warning: {}", one_line(warning))).collect();
        print_line(&format!(
            "{:<width$}  {}  {}{warnings}",
            one_line(&self.host),
            if self.ok { "ok  " } else { "FAIL" },
            details.join("; ")
        ));
    }
}

pub(crate) fn run(arguments: &Arguments, globals: &Globals) -> Result<u8, Failure> {
    let gateway = Gateway::new(globals.options_for_person());
    let is_whole = arguments.hosts.is_empty();
    let names = if is_whole { gateway.hosts()?.hosts.into_keys().collect() } else { arguments.hosts.clone() };
    let width = names.iter().map(String::len).max().unwrap_or(0).clamp("this machine".len(), super::WIDEST_NAME);
    let examine = |name: &str, place: Result<Place, Failure>| {
        let answer = guarded(|| super::query(&gateway, place?, Topic::Policy, &mut Io::quiet(globals.cancel())));
        let health = Health::of(name.into(), answer);
        if !globals.json {
            health.print(width);
        }
        health
    };
    let local = is_whole.then(|| {
        examine(
            "this machine",
            globals.place().map(|place| if place.host().is_some() { Place::local(".") } else { place }),
        )
    });
    let installations = if is_whole { agents::installed() } else { Vec::new() };
    installations.iter().filter(|_| !globals.json).for_each(|installation| print_line(&installation.to_string()));

    // Each host is shown as soon as it answers, so a dead one holds up nothing but the end.
    let (waiting, examined) = (Mutex::new(names.iter().enumerate()), Mutex::new(BTreeMap::new()));
    let work = || {
        for (index, name) in std::iter::from_fn(|| lock(&waiting).next()) {
            let health = examine(name, HostName::parse(name).map(Place::start_of));
            lock(&examined).insert(index, health);
        }
    };
    std::thread::scope(|scope| {
        (1..names.len().min(HOSTS_AT_ONCE)).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
    let hosts: Vec<Health> = std::mem::take(&mut *lock(&examined)).into_values().collect();

    let unguarded = installations.iter().filter(|installation| !installation.ok).map(|_| status::FAILED);
    let status = local.iter().chain(&hosts).map(|health| health.status).chain(unguarded).max().unwrap_or(status::OK);
    if globals.json {
        print_json(&json!({"ok": status == status::OK, "local": local, "agents": installations, "hosts": hosts}));
    } else {
        print_drift(&hosts);
    }
    Ok(status)
}

fn print_drift(hosts: &[Health]) {
    let mut by_setup: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (setup, health) in hosts.iter().filter_map(|health| Some((health.setup()?, health))) {
        by_setup.entry(setup).or_default().push(&health.host);
    }
    let mut groups: Vec<_> = by_setup.into_iter().collect();
    groups.sort_by_key(|(_, names)| std::cmp::Reverse(names.len()));
    if let [(usual, most), others @ ..] = groups.as_slice()
        && !others.is_empty()
    {
        print_line(&format!("\nThe hosts differ. {} of {}: {usual}", most.len(), hosts.len()));
        others.iter().for_each(|(setup, names)| print_line(&format!("  {}: {setup}", one_line(&names.join(", ")))));
    }
}
