//! Listing a project's files for a person, and recording the ones that they trust.

use std::path::Path;

use hookgate_config::{TrustRecords, update_file};
use hookgate_protocol::text::show_path;
use hookgate_protocol::{Code, Failure};
use serde_json::{Value, json};

use super::errors;
use crate::scope::Scope;
use crate::settings::trust_key;

fn project_root<'a>(scope: &'a Scope) -> Result<&'a Path, Failure> {
    if scope.host.rules.enforced {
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

pub(super) fn trustable(scope: &Scope) -> Result<Value, Failure> {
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

pub(super) fn record(files: &[(String, String)], scope: &Scope) -> Result<Value, Failure> {
    let (root, path) = (project_root(scope)?, scope.dirs.trust_records());
    let shown = files.iter().map(|(name, sha256)| {
        let file =
            scope.settings.project_files.iter().find(|file| file.name == *name && file.current.sha256 == *sha256);
        let changed =
            || Failure::new(Code::Changed, format!("{name} changed after it was listed; run `hookgate trust` again"));
        Ok((name.clone(), file.ok_or_else(changed)?.current.clone()))
    });
    let shown = shown.collect::<Result<_, Failure>>()?;
    let with_project = || {
        // The wait for the file's lock may have outlasted the caller.
        scope.cancel.check_before_change()?;
        let mut records = TrustRecords::read(&path).map_err(Failure::from)?;
        records.projects.insert(trust_key(root), shown);
        Ok(serde_json::to_vec_pretty(&records)?)
    };
    update_file(&path, with_project)
        .map_err(|error| Failure::io(format_args!("cannot write {}", scope.place(&path)), error))?;
    Ok(json!({"trusted": files.len()}))
}
