//! The errors in the settings, and in their rules' examples.

use std::path::Path;

use hookgate_config::{Decision, Layer, PolicyFile, Rule, SettingsError, Source, Statement, read_text};
use hookgate_judge::rule_matches;
use hookgate_protocol::Failure;
use hookgate_protocol::text::show_path;
use hookgate_shell::Follow;
use serde_json::{Value, json};

use super::errors;
use crate::facts::OpenPath;
use crate::prepare;
use crate::scope::Scope;

fn example_matches(rule: &Rule, example: &str, scope: &Scope) -> bool {
    let anchors = &scope.settings.anchors;
    match &rule.path {
        Some(pattern) => pattern
            .matches(&anchors.expand(Path::new(example), anchors.project.as_deref().unwrap_or(&anchors.home)), anchors),
        None => prepare::programs_in(example, scope).iter().any(|run| rule_matches(rule, run)),
    }
}

/// A policy that is not installed yet. The host layer is the one that may have every key.
fn draft(scope: &Scope) -> Result<Result<Statement, SettingsError>, Failure> {
    let path = &scope.cwd;
    // An error quotes its line.
    let may_quote = OpenPath::resolve(path, Follow::Last).is_ok_and(|target| scope.reading(&target) == Decision::Allow);
    if !may_quote || path.extension().is_none_or(|extension| extension != "toml") {
        return Err(Failure::invalid("name a directory, or a .toml file that the policy lets you read"));
    }
    let file = read_text(path).and_then(|text| PolicyFile::parse(path, &text.unwrap_or_default(), Layer::Host));
    Ok(file.map(|file| Statement::new(file, Source::File(path.as_path().into()), &scope.dirs.home)))
}

pub(super) fn validate(scope: &Scope) -> Result<Value, Failure> {
    let is_installed = |statement: &Statement| matches!(&statement.source, Source::File(path) if **path == *scope.cwd);
    let is_in_force =
        scope.settings.statements.iter().any(is_installed) || errors(scope).any(|it| it.file == scope.cwd);
    let (statements, mut problems) = match scope.cwd.is_file() && !is_in_force {
        true => draft(scope)?.map_or_else(|error| (Vec::new(), vec![error]), |draft| (vec![draft], Vec::new())),
        false if !scope.cwd.exists() => {
            return Err(Failure::invalid(format!("{} does not exist; check the path", scope.place(&scope.cwd))));
        }
        false => (scope.settings.statements.clone(), errors(scope).cloned().collect()),
    };
    let mut files = Vec::new();
    for statement in &statements {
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
    Ok(json!({"files": files, "errors": problems.collect::<Value>()}))
}
