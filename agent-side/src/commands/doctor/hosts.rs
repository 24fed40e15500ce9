//! Whether a host's helper answers and its settings are sound, and how the hosts differ.

use std::collections::BTreeMap;

use bytesize::ByteSize;
use hookgate_protocol::text::one_line;
use hookgate_protocol::{Code, Failure};
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use crate::json::{field, strings};
use crate::output::{error_object, print_line};
use crate::status;

/// What `doctor` says about one host.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct HostHealth {
    host: String,
    ok: bool,
    /// The helper's version.
    version: Option<String>,
    enforced: bool,
    confined: bool,
    report_only: bool,
    policy_digest: Option<String>,
    /// The bytes that are kept for undo.
    undo_size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
    warnings: Vec<String>,
    #[serde(skip)]
    keeps: bool,
    #[serde(skip)]
    pub(super) status: u8,
}

impl HostHealth {
    /// `answer` is the host's report on its policy.
    pub(super) fn of(host: String, answer: Result<Value, Failure>) -> Self {
        let failure = match &answer {
            Ok(report) => first_fault(report),
            Err(failure) => Some(failure.clone()),
        };
        let report = answer.unwrap_or_default();
        let facts = report.get("host").unwrap_or(&Value::Null);
        let flag = |key| field(facts, key) == "true";
        let text = |key| Some(field(facts, key)).filter(|text| !text.is_empty());
        Self {
            host,
            ok: failure.is_none(),
            version: text("program"),
            enforced: flag("enforced"),
            confined: flag("confined"),
            report_only: flag("reportOnly"),
            policy_digest: text("policyDigest"),
            undo_size: report.pointer("/undo/size").and_then(Value::as_u64),
            keeps: report.pointer("/undo/enabled/value") != Some(&Value::Bool(false)),
            error: failure.as_ref().map(error_object),
            warnings: strings(&report, "warnings"),
            status: failure.as_ref().map_or(status::OK, status::of_failure),
        }
    }

    /// What should be the same across a fleet.
    fn setup(&self) -> Option<String> {
        let version = self.version.as_ref()?;
        let enforcement = if self.enforced { "enforced" } else { "not enforced" };
        let confinement = if self.confined { "confined" } else { "not confined" };
        let policy = match &self.policy_digest {
            Some(digest) => format!("host policy {digest:.12}"),
            None => "no host policy".into(),
        };
        let mode = if self.report_only { " (report only)" } else { "" };
        Some(format!("helper {version}, {enforcement}, {confinement}, {policy}{mode}"))
    }

    /// `width` is that of the column of names.
    pub(super) fn print(&self, width: usize) {
        let state = if self.ok { "ok  " } else { "FAIL" };
        let error = self.error.as_ref().map(|error| field(error, "message"));
        let off = if self.keeps { "" } else { ", which is off" };
        let kept = self.undo_size.map(|size| format!("{} kept for undo{off}", ByteSize(size)));
        let details = self.setup().into_iter().chain(kept).chain(error).join("; ");
        let warnings = self.warnings.iter().map(|warning| format!("\n  warning: {}", one_line(warning))).join("");
        print_line(&format!("{:<width$}  {state}  {details}{warnings}", one_line(&self.host)));
    }
}

fn first_fault(report: &Value) -> Option<Failure> {
    let fault = strings(report, "errors").into_iter().chain(strings(report, "faults")).next()?;
    Some(Failure::new(Code::Settings, fault))
}

/// Names the hosts whose setup is not the most common one.
pub(super) fn print_differences(hosts: &[HostHealth]) {
    let mut by_setup: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for health in hosts {
        if let Some(setup) = health.setup() {
            by_setup.entry(setup).or_default().push(&health.host);
        }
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
