//! Questions about this host that are not events: its policy, trust and the audit log.

use std::path::Path;

use hookgate_config::{PolicyFile, Rule, SettingsError, Slot, Source, Sourced, TrustRecords, read_text};
use serde::Serialize;
use serde_json::{Value, json};

use crate::audit::{self, Audit};
use crate::prepare::Scope;
use crate::protocol::{Code, Failure, Io, Topic};
use crate::settings::{InForce, Standing, trust_key};
use crate::shell;
use crate::text::show_path;

pub(crate) fn answer(topic: &Topic, scope: &Scope, audit: &Audit, io: &mut Io) -> Result<Value, Failure> {
    match topic {
        Topic::Policy => Ok(policy(scope)),
        Topic::Validate => Ok(validate(scope)),
        Topic::Trustable => trustable(scope),
        Topic::Trust { files } => trust(files, scope),
        Topic::Log(filter) => {
            let damaged = audit::stream(audit.path(), filter, io)
                .map_err(|error| Failure::io("cannot read the audit log", error))?;
            Ok(json!({"damaged": damaged}))
        }
        Topic::Hosts => Err(Failure::invalid("only a controller knows the enrolled hosts")),
    }
}

fn sourced<T: Serialize>(item: &Sourced<T>) -> Value {
    json!({"value": item.value, "source": item.source.to_string()})
}

/// A floor shows only what it states.
fn describe(in_force: &InForce) -> Value {
    let policy = &in_force.policy;
    let shown = |source: &Source| {
        in_force.standing == Standing::Merged || source.is_stated() || policy.preset.source.is_stated()
    };
    let mut settings = serde_json::Map::new();
    let mut put = |key: String, source: &Source, value: Value| settings.extend(shown(source).then_some((key, value)));
    put("preset".into(), &policy.preset.source, sourced(&policy.preset));
    for slot in Slot::all() {
        let decision = policy.access(slot);
        put(format!("files.access.{slot}"), &decision.source, sourced(&decision));
    }
    put("commands.default".into(), &policy.command_default.source, sourced(&policy.command_default));
    put("commands.protected_branches".into(), &policy.protected_branches.source, sourced(&policy.protected_branches));
    let temporary = policy.temporary.iter().filter(|root| shown(&root.source));
    json!({
        "settings": settings,
        "protected": policy.protected.iter().filter(|pattern| shown(&pattern.source)).map(sourced).collect::<Value>(),
        "temporary": temporary.map(|root| json!({"value": show_path(&root.value.path), "source": root.source.to_string()})).collect::<Value>(),
        "rules": policy.rules.iter().map(sourced).collect::<Value>(),
        "piTools": policy.pi_tools.as_ref().map(sourced),
    })
}

fn errors<'a>(scope: &'a Scope) -> impl Iterator<Item = &'a SettingsError> {
    scope.host.error.iter().chain(scope.settings.broken.iter().map(|(_, error)| error))
}

fn policy(scope: &Scope) -> Value {
    let (host, settings) = (&scope.host, &scope.settings);
    let floors =
        settings.policies.iter().filter(|in_force| matches!(in_force.standing, Standing::Floor | Standing::Host));
    let hooks = settings.hooks.iter().map(
        |hook| json!({"id": hook.id, "event": hook.event, "source": show_path(&hook.source), "trust": hook.trust}),
    );
    json!({
        "project": settings.anchors.project.as_deref().map(|root| scope.spell(root)),
        "policy": settings.policies.first().map(describe),
        "floors": floors.filter(|floor| floor.anchors.project == settings.anchors.project).map(describe).collect::<Value>(),
        "hooks": hooks.collect::<Value>(),
        "host": {
            "program": crate::protocol::PROGRAM_VERSION,
            "enforced": host.enforced,
            "confined": host.confinement().is_some_and(|bounds| bounds.enforceable),
            "confine": host.file.confine,
            "reportOnly": host.file.report_only,
            "clientApprovals": host.file.client_approvals,
            "policyDigest": host.digest,
        },
        "errors": errors(scope).map(ToString::to_string).collect::<Value>(),
    })
}

fn example_matches(rule: &Rule, example: &str, scope: &Scope) -> bool {
    let anchors = &scope.settings.anchors;
    match &rule.path {
        Some(pattern) => pattern
            .matches(&anchors.expand(Path::new(example), anchors.project.as_deref().unwrap_or(&anchors.home)), anchors),
        None => shell::runs(example, scope).iter().any(|run| shell::rule_matches(rule, run)),
    }
}

fn validate(scope: &Scope) -> Value {
    let mut problems: Vec<SettingsError> = errors(scope).cloned().collect();
    let mut files = Vec::new();
    for statement in &scope.settings.statements {
        let Source::File(path) = &statement.source else { continue };
        files.push(show_path(path));
        for (index, rule) in statement.file.rules.iter().enumerate() {
            let examples = rule
                .matches
                .iter()
                .map(|example| (example, true))
                .chain(rule.ignores.iter().map(|example| (example, false)));
            for (example, expected) in
                examples.filter(|(example, expected)| example_matches(rule, example, scope) != *expected)
            {
                let (how, fix) =
                    if expected { ("does not match", "widen the pattern") } else { ("matches", "narrow the pattern") };
                let text = read_text(path).ok().flatten().unwrap_or_default();
                problems.push(PolicyFile::rule_error(
                    path,
                    &text,
                    index,
                    format!("rule `{}` {how} its example {example:?}", rule.id),
                    fix,
                ));
            }
        }
    }
    let problems = problems.iter().map(|error| {
        json!({"file": show_path(&error.file), "line": error.line, "problem": error.problem, "fix": error.fix, "message": error.to_string()})
    });
    json!({"files": files, "errors": problems.collect::<Value>()})
}

fn project_root<'a>(scope: &'a Scope) -> Result<&'a Path, Failure> {
    if scope.host.enforced {
        return Err(Failure::new(
            Code::Denied,
            "an enforced host takes no trust from a client; its operator can run `hookgate trust` there",
        ));
    }
    let no_project = || {
        Failure::invalid("that place is in no project (a home directory never is one); name the project's directory")
    };
    scope.settings.anchors.project.as_deref().ok_or_else(no_project)
}

fn trustable(scope: &Scope) -> Result<Value, Failure> {
    let root = project_root(scope)?;
    if let Some(error) = errors(scope).next() {
        return Err(error.clone().into());
    }
    let files = scope.settings.project_files.iter().map(|file| {
        json!({"name": file.name, "path": show_path(&file.path), "sha256": file.current.sha256, "trust": file.trust, "optional": file.optional})
    });
    Ok(
        json!({"project": scope.spell(root), "files": files.collect::<Value>(), "removed": scope.settings.removed_files}),
    )
}

fn trust(files: &[(String, String)], scope: &Scope) -> Result<Value, Failure> {
    let (root, path) = (project_root(scope)?, scope.dirs.trust_records());
    let shown = files.iter().map(|(name, sha256)| {
        let file =
            scope.settings.project_files.iter().find(|file| file.name == *name && file.current.sha256 == *sha256);
        let changed =
            || Failure::new(Code::Changed, format!("{name} changed after it was listed; run `hookgate trust` again"));
        Ok((name.clone(), file.ok_or_else(changed)?.current.clone()))
    });
    let shown = shown.collect::<Result<_, Failure>>()?;
    let mut records = TrustRecords::read(&path)?;
    records.projects.insert(trust_key(root), shown);
    records.write(&path).map_err(|error| Failure::io(format_args!("cannot write {}", scope.place(&path)), error))?;
    Ok(json!({"trusted": files.len()}))
}
