//! Database clients, judged by their statements and by where the server is.

use hookgate_config::commands::Role;
use hookgate_protocol::Kind;

use super::Call;
use crate::facts::Act;
use crate::shell::analysis::Analysis;
use crate::shell::text::{UNKNOWN, display, is_unknown, is_unknown_char, listed, to_path};
use crate::shell::world::World;

const SQL_READS: &str =
    "select show describe desc explain with values table use set begin start commit rollback end pragma help";
const SQL_WRITES: &str = "insert update delete merge into";
const REDIS_READS: &str = "get mget keys scan info ping ttl pttl type exists dbsize strlen getrange hget hmget hgetall hkeys hvals hlen hscan \
    hexists llen lrange lindex smembers scard sismember sscan zrange zrevrange zrangebyscore zcard zscore zcount zscan xlen xrange xrevrange \
    xinfo monitor memory slowlog time role object select echo subscribe psubscribe latency";
const MONGO_DROPS: [&str; 6] =
    [".drop(", ".dropdatabase(", ".deletemany({})", ".deletemany()", ".remove({})", ".remove()"];
const MONGO_WRITES: [&str; 12] = [
    ".insert",
    ".update",
    ".delete",
    ".remove",
    ".replace",
    ".save(",
    ".create",
    ".drop",
    ".findoneand",
    ".findandmodify",
    ".bulkwrite",
    ".rename",
];

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Effect {
    Reads,
    Writes,
    Drops,
}

/// Each statement's words in lower case, without strings and comments.
fn sql_statements(text: &str) -> Vec<Vec<String>> {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some(c) = rest.chars().next() {
        let skipped = [("--", "\n"), ("/*", "*/"), ("'", "'"), ("\"", "\""), ("`", "`")]
            .into_iter()
            .find(|(start, _)| rest.starts_with(start));
        let ends_line = c == '\\' || c == '.' && (plain.is_empty() || plain.ends_with([';', '\n']));
        let (kept, length) = match skipped.or(ends_line.then_some(("", "\n"))) {
            Some((start, end)) => {
                let inside = rest.get(start.len()..).unwrap_or_default();
                let length = inside.find(end).map_or(rest.len(), |at| start.len() + at + end.len());
                let line = rest.get(..length).unwrap_or_default();
                (if ends_line { format!(";{line};") } else { " ".into() }, length)
            }
            None => (c.to_lowercase().collect(), c.len_utf8()),
        };
        plain += &kept;
        rest = rest.get(length..).unwrap_or_default();
    }
    let words = |statement: &str| {
        statement
            .split(|c: char| c.is_whitespace() || "(),".contains(c))
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect()
    };
    plain.split(';').map(words).collect()
}

fn sql_effect(words: &[String]) -> Effect {
    let has = |wanted: &str| words.iter().any(|word| listed(wanted, word));
    let (first, second) = (words.first().map_or("", String::as_str), words.get(1).map_or("", String::as_str));
    let narrows = has("where") && !words.last().is_some_and(|last| listed("true 1=1", last));
    match first {
        "drop" if listed("database schema table owned keyspace tablespace", second) => Effect::Drops,
        "truncate" => Effect::Drops,
        "delete" if !narrows => Effect::Drops,
        "alter" if has("drop") && !has("constraint default null index key") => Effect::Drops,
        "" => Effect::Reads,
        "\\copy" | "copy" if has("to") => Effect::Reads,
        "explain" if !has("analyze") => Effect::Reads,
        "select" if has("into pg_terminate_backend setval") => Effect::Writes,
        "select" => Effect::Reads,
        "set" if second == "global" => Effect::Writes,
        _ if listed(
            "\\i \\ir \\copy \\! \\o \\gexec .read .import .restore .shell .system .output .once .save .backup",
            first,
        ) =>
        {
            Effect::Writes
        }
        _ if first.starts_with(['\\', '.']) => Effect::Reads,
        _ if listed(SQL_READS, first) && !has(SQL_WRITES) => Effect::Reads,
        _ => Effect::Writes,
    }
}

fn effect(client: &str, text: &str) -> Effect {
    let effects: Vec<Effect> = if client.starts_with("mongo") {
        let text: String = text.to_lowercase().split_whitespace().collect();
        let has = |calls: &[&str]| calls.iter().any(|call| text.contains(call));
        vec![if has(&MONGO_DROPS) {
            Effect::Drops
        } else if has(&MONGO_WRITES) || text.starts_with(UNKNOWN) {
            Effect::Writes
        } else {
            Effect::Reads
        }]
    } else if client.ends_with("-cli") {
        let of_line = |line: &str| match line.to_lowercase().split_whitespace().collect::<Vec<_>>().as_slice() {
            ["flushall" | "flushdb", ..] => Effect::Drops,
            [] | ["config", "get", ..] | ["client", "list", ..] | ["cluster", "info" | "nodes"] => Effect::Reads,
            [verb, ..] if listed(REDIS_READS, verb) => Effect::Reads,
            _ => Effect::Writes,
        };
        text.lines().map(of_line).collect()
    } else {
        sql_statements(text).iter().map(|words| sql_effect(words)).collect()
    };
    effects.into_iter().max().unwrap_or(Effect::Reads)
}

/// The host in a URL or in `host=...`.
fn host_within(text: &str) -> Option<&str> {
    if let Some((_, rest)) = text.split_once("://") {
        let authority = rest.split(['/', '?']).next().unwrap_or_default();
        return authority.rsplit('@').next();
    }
    text.split_whitespace()
        .find_map(|setting| setting.strip_prefix("host=").or_else(|| setting.strip_prefix("service=")))
}

fn is_local(host: &str) -> bool {
    let name =
        host.rsplit_once(':').filter(|_| !host.starts_with(':') && !host.ends_with(']')).map_or(host, |(name, _)| name);
    name.is_empty()
        || name.starts_with('/')
        || name.starts_with("127.")
        || listed("localhost ::1 [::1] 0.0.0.0 host.docker.internal", name)
}

impl Analysis<'_> {
    pub(super) fn database(&mut self, roles: &[(Role, String)], call: &mut Call, world: &World) {
        let with = |wanted: Role| roles.iter().filter(move |(role, _)| *role == wanted).map(|(_, word)| word.as_str());
        let mut text =
            with(Role::Query).collect::<Vec<_>>().join(if call.name.ends_with("-cli") { " " } else { ";\n" });
        let files: Vec<&str> = with(Role::Read).collect();
        for path in files.iter().chain((text.is_empty() && files.is_empty() && world.input.is_some()).then_some(&"-")) {
            text += &format!("\n{}", self.content(path, world).replace(is_unknown_char, &UNKNOWN.to_string()));
        }
        let effect = if call.name.ends_with("restore") { Effect::Writes } else { effect(call.name, &text) };
        let file = with(Role::Look).next();
        call.run.look_only = effect == Effect::Reads && !is_unknown(&text) && !self.strict;
        if let Some(path) = file.filter(|_| effect > Effect::Reads) {
            self.touch(Act::Edit, path, world);
        }
        // A scratch database holds nothing to lose.
        let is_scratch = |path: &str| {
            let path = to_path(&world.absolute(path));
            let fact = self.scope.file_at(Act::Edit, &path, &path, Kind::File, None);
            path.ends_with(":memory:") || self.is_here() && fact.temporary.first() == Some(&true)
        };
        let is_embedded = call.program.operands.first() == Some(&Role::Look);
        if effect == Effect::Drops && !(is_embedded && file.is_none_or(is_scratch)) {
            call.concern("database.drop", format!("{} drops or empties a database or a table in it", call.name));
        } else if let Some(host) =
            self.server(with(Role::Server), call, world).filter(|_| effect > Effect::Reads && !is_embedded)
        {
            call.concern(
                "database.remote-write",
                format!("{} writes to the remote database at {}", call.name, display(&host)),
            );
        }
    }

    /// The server, unless it is this machine.
    fn server<'w>(&self, words: impl Iterator<Item = &'w str>, call: &Call, world: &World) -> Option<String> {
        let mut hosts: Vec<String> =
            call.arguments.values("-h --host -S").filter(|host| !host.contains("://")).map(String::from).collect();
        for word in words {
            let bare = word.split_once('/').map(|(host, _)| host).filter(|_| call.name.starts_with("mongo"));
            hosts.extend(
                host_within(word)
                    .or(bare)
                    .or((self.is_here() && word.starts_with(is_unknown_char)).then_some(word))
                    .map(String::from),
            );
        }
        hosts.extend(
            self.notes
                .vanished
                .iter()
                .filter(|name| !["USER", "PASS", "NAME", "PORT"].iter().any(|part| name.contains(part)))
                .map(|name| format!("${name}")),
        );
        let variable = if call.name.starts_with('p') { "PGHOST" } else { "MYSQL_HOST" };
        if hosts.is_empty() && (self.is_here() && !world.options.sourced || world.variables.contains_key(variable)) {
            hosts.extend(self.value(variable, world));
        }
        hosts.into_iter().find(|host| !is_local(host))
    }
}
