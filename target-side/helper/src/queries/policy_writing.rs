//! Writing a policy for a person: the starter file, and the rules of a yes for always.

use hookgate_config::{PROJECT_POLICY, Rule, STARTER_POLICY, own_policy, update_file};
use hookgate_protocol::{Code, Failure};

use crate::scope::Scope;

fn refuse_if_enforced(scope: &Scope) -> Result<(), Failure> {
    let message = "an enforced host lets no client change a policy; ask its operator";
    if scope.host.rules.enforced { Err(Failure::new(Code::Denied, message)) } else { Ok(()) }
}

/// Gives the file's place.
pub(super) fn init(for_project: bool, scope: &Scope) -> Result<String, Failure> {
    refuse_if_enforced(scope)?;
    let path = match &scope.project {
        _ if !for_project => scope.dirs.account_policy(),
        Some(project) if project.root.is_dir() => project.root.join(PROJECT_POLICY),
        _ => {
            return Err(Failure::invalid(
                "this is no project (a home directory never is one); go to the project first",
            ));
        }
    };
    let exists = Failure::new(Code::Failed, format!("{} exists already; edit it instead", scope.place(&path)));
    update_file(&path, || if path.symlink_metadata().is_ok() { Err(exists.into()) } else { Ok(STARTER_POLICY.into()) })
        .map_err(|error| Failure::io(format_args!("cannot write {}", scope.place(&path)), error))?;
    Ok(scope.spell(&path))
}

/// Gives the file, as a person is told of it.
pub(super) fn add_rules(rules: &[Rule], scope: &Scope) -> Result<String, Failure> {
    refuse_if_enforced(scope)?;
    let (path, place) = (scope.dirs.account_policy(), scope.place(&scope.dirs.account_policy()));
    own_policy::add_rules(&path, rules).map_err(|error| Failure::io(format_args!("cannot add to {place}"), error))?;
    Ok(place)
}
