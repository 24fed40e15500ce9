//! Database clients, judged by their statements and by where the server is.

use hookgate_config::commands::{self, Role};

use super::statements::{Impact, impact};
use super::sure_reads::surely_reads;
use super::{Call, Effects};
use crate::arguments::Arguments;
use crate::effect::Act;
use crate::files::Files;
use crate::host::PathClass;
use crate::rules::{built_in_matches, family};
use crate::word::{Unit, Unknown, Word, listed, normalize};

const LOCAL_HOSTS: &str = "localhost ::1 [::1] 0.0.0.0 host.docker.internal";
const INCLUDES: &str = "\\i \\ir \\include \\. .read source";
const MOST_INCLUDES: usize = 16;
/// The options that say only what to ask, whom, and how to show the answer.
const PLAIN_OPTIONS: &str = "-c -e -q -h -d -U -u -p -P -D -S -n -a -A -t -x -X -w -l -F -N -B -s -E -H --command --execute --query --host \
    --dbname --database --username --user --password --port --socket --csv --tuples-only --no-align --expanded --batch --table --vertical \
    --raw --scan --pattern -readonly -header -column -json -csv -line -table -box -separator";
/// A variable with one of these in its name holds no server.
const NOT_SERVERS: [&str; 4] = ["USER", "PASS", "NAME", "PORT"];

pub(super) fn database(call: &Call, effects: &mut Effects) {
    let given = statements(call, effects);
    let text = with_includes(&effects.files().with_files_read(&given), &call.with_role(Role::Read), &effects.files());
    let is_from_disk = text != given;
    let text: Word =
        text.units().map(|unit| if unit.is_unbounded() { Unit::Unknown(Unknown::Any) } else { unit }).collect();
    let impact = if call.name.ends_with("restore") { Impact::Writes } else { impact(call.name, &text) };
    let is_strict = call.scrutiny.strict;
    // Without statements it would run whatever arrives.
    let is_plain_query = !text.is_empty()
        && surely_reads(call.name, &text)
        && !call.has_unknown_word()
        && call.arguments.has_only(PLAIN_OPTIONS);
    effects.run().look_only |=
        impact == Impact::Reads && !text.is_unknown() && (!is_strict || is_plain_query && call.is_installed());
    if impact == Impact::Reads {
        return;
    }
    let file = call.with_role(Role::Look).into_iter().next();
    if let Some(path) = &file {
        effects.files().touch(Act::Edit, path);
        effects.files().note_addition(path);
    }
    let is_embedded = call.program.operands.first() == Some(&Role::Look);
    let is_new = |path: &Word, effects: &mut Effects| {
        (is_from_disk || call.in_script) && call.is_here && !effects.files().exists(path)
    };
    let holds_nothing =
        is_embedded && file.is_none_or(|path| is_scratch(&path, call, effects) || is_new(&path, effects));
    let is_remote = |host: &Word| !is_local(host) && (!call.in_script || host.is_exact() && !host.starts_with('$'));
    if impact == Impact::Drops && !holds_nothing {
        effects.concern("database.drop", format!("{} drops or empties a database or a table in it", call.name));
    } else if !is_embedded && let Some(host) = servers(call, effects).iter().find(|host| is_remote(host)) {
        let reason = format!("{} writes to the remote database at {}", call.name, host.shown());
        effects.concern("database.remote-write", reason);
    }
    if impact == Impact::Overwrites && !holds_nothing {
        effects.concern("database.drop", format!("{} overwrites every row of a table; say which rows", call.name));
    }
}

/// For a tool that is a database client only under some subcommand, which a rule with `takes_sql` names.
pub(super) fn follow(call: &Call, effects: &mut Effects) {
    let mut rules = commands::rules_for(family(call.name)).filter(|rule| rule.takes_sql);
    let Some(rule) = rules.find(|rule| built_in_matches(rule, &effects.run().argv, Vec::new)) else { return };
    let arguments = Arguments::with_valued("-f --file --filename", call.words, None);
    let files = effects.files();
    let from_files = arguments.values("-f --file --filename").map(|path| files.content(path));
    let values = arguments.options.iter().filter_map(|given| given.value.as_ref());
    let spelt_out = arguments.operands.iter().chain(values).filter(|word| word.contains(' ')).cloned();
    let mut texts = spelt_out.chain(from_files).chain(call.stdin_text());
    if texts.any(|text| impact("sql", &files.with_files_read(&text)) >= Impact::Overwrites) {
        effects.concern(&rule.id, format!("{} {}", call.shown_name(), rule.reason));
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
        text = text + ";\n" + &effects.files().content(script);
    }
    text.trim_start(";\n")
}

/// Adds the text of the files that the statements have the client read in turn. `\ir` looks beside `scripts`.
fn with_includes(text: &Word, scripts: &[Word], files: &Files) -> Word {
    let lines = text.fields(['\n', ';']).filter_map(|line| line.trim(char::is_whitespace).split_once(' '));
    let included = lines.filter(|(command, _)| listed(INCLUDES, &command.lossy().to_lowercase())).take(MOST_INCLUDES);
    included.fold(text.clone(), |text, (command, path)| {
        let beside = scripts.first().filter(|_| command == "\\ir").map(Word::parent).unwrap_or_default();
        text + ";\n" + &files.with_files_read(&files.content(&beside.join(&path.trim([' ', '\'', '"']))))
    })
}

fn is_scratch(file: &Word, call: &Call, effects: &mut Effects) -> bool {
    let path = normalize(&effects.files().absolute(file).to_path());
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
