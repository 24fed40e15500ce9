//! Database clients, judged by their statements and by where the server is.

use hookgate_config::commands::Role;

use super::statements::{Impact, impact};
use super::{Call, Effects};
use crate::effect::Act;
use crate::host::PathClass;
use crate::word::{Unit, Unknown, Word};

const LOCAL_HOSTS: &str = "localhost ::1 [::1] 0.0.0.0 host.docker.internal";
/// A variable with one of these in its name holds no server.
const NOT_SERVERS: [&str; 4] = ["USER", "PASS", "NAME", "PORT"];

pub(super) fn database(call: &Call, effects: &mut Effects) {
    let text = statements(call, effects);
    let impact = if call.name.ends_with("restore") { Impact::Writes } else { impact(call.name, &text) };
    effects.run().look_only = impact == Impact::Reads && !text.is_unknown() && !call.scrutiny.strict;
    if impact == Impact::Reads {
        return;
    }
    let file = call.with_role(Role::Look).into_iter().next();
    if let Some(path) = &file {
        effects.files().touch(Act::Edit, path);
        effects.files().note_addition(path);
    }
    let is_embedded = call.program.operands.first() == Some(&Role::Look);
    let holds_nothing = is_embedded && file.is_none_or(|path| is_scratch(&path, call, effects));
    if impact == Impact::Drops && !holds_nothing {
        effects.concern("database.drop", format!("{} drops or empties a database or a table in it", call.name));
    } else if !is_embedded && let Some(host) = servers(call, effects).iter().find(|host| !is_local(host)) {
        let reason = format!("{} writes to the remote database at {}", call.name, host.shown());
        effects.concern("database.remote-write", reason);
    }
}

/// All that the client is given to run: as arguments, in files, or on stdin.
fn statements(call: &Call, effects: &mut Effects) -> Word {
    let mut text = Word::joined(&call.with_role(Role::Query), if call.name.ends_with("-cli") { " " } else { ";\n" });
    let mut scripts = call.with_role(Role::Read);
    if text.is_empty() && scripts.is_empty() && call.stdin.is_some() {
        scripts.push("-".into());
    }
    for script in &scripts {
        let content = effects.files().content(script);
        text += "\n";
        text.extend(content.units().map(|unit| if unit.is_unbounded() { Unit::Unknown(Unknown::Any) } else { unit }));
    }
    text
}

fn is_scratch(file: &Word, call: &Call, effects: &mut Effects) -> bool {
    let path = effects.files().absolute(file).to_path();
    path.ends_with(":memory:") || call.is_here && effects.host().is(PathClass::Temporary, &path)
}

/// Every host that it might connect to.
fn servers(call: &Call, effects: &Effects) -> Vec<Word> {
    let mut hosts: Vec<Word> =
        call.arguments.values("-h --host -S").filter(|host| !host.contains("://")).cloned().collect();
    for word in call.with_role(Role::Server) {
        let before_database = word.split_once('/').map(|(host, _)| host).filter(|_| call.name.starts_with("mongo"));
        hosts
            .extend(host_within(&word).or(before_database).or((call.is_here && word.starts_unknown()).then_some(word)));
    }
    // The agent's own shell may have a variable that this process lacks.
    let vanished = call.vanished.iter().filter(|name| !NOT_SERVERS.iter().any(|part| name.contains(part)));
    hosts.extend(vanished.map(|name| format!("${name}").into()));
    let variable = if call.name.starts_with('p') { "PGHOST" } else { "MYSQL_HOST" };
    let variable_is_known = call.is_here && !effects.has_sourced() || effects.sets_variable(variable);
    if hosts.is_empty() && variable_is_known {
        hosts.extend(effects.variable(variable));
    }
    hosts
}

/// The host in a URL or in `host=...`.
fn host_within(text: &Word) -> Option<Word> {
    if let Some((_, rest)) = text.split_once("://") {
        return Some(rest.before(['/', '?']).after_last('@'));
    }
    let mut settings = text.fields(char::is_whitespace);
    settings.find_map(|setting| setting.strip_prefix("host=").or_else(|| setting.strip_prefix("service=")))
}

fn is_local(host: &Word) -> bool {
    let is_bare_address = host.starts_with(':') || host.ends_with(']');
    let name = host.rsplit_once(':').filter(|_| !is_bare_address).map_or_else(|| host.clone(), |(name, _)| name);
    name.is_empty() || name.starts_with('/') || name.starts_with("127.") || name.is_one_of(LOCAL_HOSTS)
}
