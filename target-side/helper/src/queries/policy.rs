//! The policy in force, each value with its origin.

use hookgate_config::{Slot, Source, Sourced};
use hookgate_judge::{PolicyInForce, PolicyKind};
use hookgate_protocol::text::show_path;
use serde::Serialize;
use serde_json::{Value, json};

use super::{checkup, errors};
use crate::audit::Audit;
use crate::scope::Scope;
use crate::store::Store;

fn sourced<T: Serialize>(item: &Sourced<T>) -> Value {
    json!({"value": item.value, "source": item.source.to_string()})
}

/// A floor shows only what it states.
fn describe(in_force: &PolicyInForce) -> Value {
    let policy = &in_force.policy;
    let shown =
        |source: &Source| in_force.kind == PolicyKind::Merged || source.is_stated() || policy.preset.source.is_stated();
    let mut settings = serde_json::Map::new();
    let mut put = |key: String, source: &Source, value: Value| settings.extend(shown(source).then_some((key, value)));
    put("preset".into(), &policy.preset.source, sourced(&policy.preset));
    for slot in Slot::all() {
        let decision = policy.access(slot);
        put(format!("files.access.{slot}"), &decision.source, sourced(&decision));
    }
    put("commands.default".into(), &policy.command_default.source, sourced(&policy.command_default));
    put("commands.protected_branches".into(), &policy.protected_branches.source, sourced(&policy.protected_branches));
    let disposable = &policy.disposable_worktrees;
    put("commands.disposable_worktrees".into(), &disposable.source, sourced(disposable));
    put("commands.watch".into(), &policy.watch.source, sourced(&policy.watch));
    let temporary = policy.temporary.iter().filter(|root| shown(&root.source));
    json!({
        "settings": settings,
        "protected": policy.protected.iter().filter(|pattern| shown(&pattern.source)).map(sourced).collect::<Value>(),
        "temporary": temporary.map(|root| json!({"value": show_path(&root.value.path), "source": root.source.to_string()})).collect::<Value>(),
        "rules": policy.rules.iter().map(sourced).collect::<Value>(),
        "piTools": policy.pi_tools.as_ref().map(sourced),
    })
}

fn describe_undo(scope: &Scope) -> Value {
    let undo = &scope.settings.undo;
    json!({
        "enabled": sourced(&undo.enabled),
        "maxSize": sourced(&undo.max_size),
        "keepDays": sourced(&undo.keep_days),
        "skip": undo.skip.iter().map(sourced).collect::<Value>(),
        "size": Store::of(scope.dirs).size().ok(),
    })
}

fn describe_secrets(scope: &Scope) -> Value {
    let secrets = &scope.settings.secrets;
    let patterns = secrets.patterns.iter().map(|it| Sourced { value: it.value.0.as_str(), source: it.source.clone() });
    json!({
        "mask": sourced(&secrets.mask),
        "demanded": secrets.is_demanded,
        "names": secrets.names.iter().map(sourced).collect::<Value>(),
        "patterns": patterns.map(|pattern| sourced(&pattern)).collect::<Value>(),
        "exempt": secrets.exempt.iter().map(sourced).collect::<Value>(),
    })
}

pub(super) fn show(scope: &Scope, audit: &Audit) -> Value {
    let (host, settings) = (&scope.host, &scope.settings);
    let floors = settings
        .policies
        .iter()
        .filter(|in_force| matches!(in_force.kind, PolicyKind::Floor | PolicyKind::Carried | PolicyKind::Host));
    let hooks = settings.hooks.iter().map(
        |hook| json!({"id": hook.id, "event": hook.event, "source": show_path(&hook.source), "trust": hook.trust}),
    );
    json!({
        "project": settings.anchors.project.as_deref().map(|root| scope.spell(root)),
        "policy": settings.policies.first().map(describe),
        "floors": floors.filter(|floor| floor.anchors.project == settings.anchors.project).map(describe).collect::<Value>(),
        "undo": describe_undo(scope),
        "secrets": describe_secrets(scope),
        "hooks": hooks.collect::<Value>(),
        "host": {
            "program": hookgate_protocol::PROGRAM_VERSION,
            "enforced": host.rules.enforced,
            "confined": host.confinement().is_some_and(|confinement| confinement.lack.is_none()),
            "confine": host.file.confine,
            "reportOnly": host.file.report_only,
            "clientApprovals": host.file.client_approvals,
            "operatorApprovals": host.rules.operator_approvals,
            "transfers": host.rules.serves_transfers,
            "policyDigest": host.digest,
        },
        "actions": host.file.actions,
        "faults": checkup::faults(scope, audit),
        "warnings": checkup::warnings(scope),
        "errors": errors(scope).map(ToString::to_string).collect::<Value>(),
    })
}
