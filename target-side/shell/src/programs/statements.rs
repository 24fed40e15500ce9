//! What the statements given to a database client would do: SQL, MongoDB's JavaScript, and Redis commands.

use crate::word::{Unknown, Word, listed};

const SQL_READS: &str =
    "select show describe desc explain with values table use set begin start commit rollback end pragma help";
const SQL_WRITES: &str = "insert update delete merge into";
/// The clients' own commands that read or write files, or run programs.
const CLIENT_ACTS: &str =
    "\\i \\ir \\copy \\! \\o \\gexec .read .import .restore .shell .system .output .once .save .backup";
/// Comments and quoted text, by what opens and closes them.
const SQL_SKIPPED: [(&str, &str); 5] = [("--", "\n"), ("/*", "*/"), ("'", "'"), ("\"", "\""), ("`", "`")];
const REDIS_READS: &str = "get mget keys scan info ping ttl pttl type exists dbsize strlen getrange hget hmget hgetall hkeys hvals hlen hscan \
    hexists llen lrange lindex smembers scard sismember sscan zrange zrevrange zrangebyscore zcard zscore zcount zscan xlen xrange xrevrange \
    xinfo monitor memory slowlog time role object select echo subscribe psubscribe latency";
const MONGO_DROPS: &str = ".drop( .dropdatabase( .deletemany({}) .deletemany() .remove({}) .remove()";
const MONGO_WRITES: &str =
    ".insert .update .delete .remove .replace .save( .create .drop .findoneand .findandmodify .bulkwrite .rename";

/// What statements do to the data, from the mildest up.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Impact {
    Reads,
    Writes,
    Drops,
}

/// The worst that any of the statements does.
pub(super) fn impact(client: &str, statements: &Word) -> Impact {
    let text = statements.lossy();
    let worst = if client.starts_with("mongo") {
        let is_unseen = statements.trim_start(char::is_whitespace).starts_with_part(Unknown::Any);
        Some(mongo_impact(&text).max(if is_unseen { Impact::Writes } else { Impact::Reads }))
    } else if client.ends_with("-cli") {
        text.lines().map(redis_impact).max()
    } else {
        plain_sql(&text).split(';').map(sql_impact).max()
    };
    worst.unwrap_or(Impact::Reads)
}

fn mongo_impact(script: &str) -> Impact {
    let script: String = script.to_lowercase().split_whitespace().collect();
    let calls = |methods: &str| methods.split(' ').any(|method| script.contains(method));
    if calls(MONGO_DROPS) {
        Impact::Drops
    } else if calls(MONGO_WRITES) {
        Impact::Writes
    } else {
        Impact::Reads
    }
}

fn redis_impact(line: &str) -> Impact {
    match line.to_lowercase().split_whitespace().collect::<Vec<_>>().as_slice() {
        ["flushall" | "flushdb", ..] => Impact::Drops,
        [] | ["config", "get", ..] | ["client", "list", ..] | ["cluster", "info" | "nodes"] => Impact::Reads,
        [verb, ..] if listed(REDIS_READS, verb) => Impact::Reads,
        _ => Impact::Writes,
    }
}

/// SQL in lower case, without strings and comments. A command for the client itself becomes a statement of its own.
fn plain_sql(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some(c) = rest.chars().next() {
        let starts_statement = plain.is_empty() || plain.ends_with([';', '\n']);
        if let Some((inside, end)) = SQL_SKIPPED.iter().find_map(|(start, end)| Some((rest.strip_prefix(start)?, end)))
        {
            plain.push(' ');
            rest = inside.split_once(end).map_or("", |(_, after)| after);
        } else if c == '\\' || c == '.' && starts_statement {
            let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            plain.extend([";", line, ";"]);
            rest = after;
        } else {
            plain.extend(c.to_lowercase());
            rest = rest.get(c.len_utf8()..).unwrap_or_default();
        }
    }
    plain
}

fn sql_impact(statement: &str) -> Impact {
    let separates = |c: char| c.is_whitespace() || "(),".contains(c);
    let words: Vec<&str> = statement.split(separates).filter(|word| !word.is_empty()).collect();
    let has = |wanted: &str| words.iter().any(|word| listed(wanted, word));
    let narrows = has("where") && !words.last().is_some_and(|last| listed("true 1=1", last));
    let Some(&first) = words.first() else { return Impact::Reads };
    let second = words.get(1).copied().unwrap_or_default();
    match first {
        "drop" if listed("database schema table owned keyspace tablespace", second) => Impact::Drops,
        "truncate" => Impact::Drops,
        "delete" if !narrows => Impact::Drops,
        "alter" if has("drop") && !has("constraint default null index key") => Impact::Drops,
        "\\copy" | "copy" if has("to") => Impact::Reads,
        "explain" if !has("analyze") => Impact::Reads,
        "select" if has("into pg_terminate_backend setval") => Impact::Writes,
        "select" => Impact::Reads,
        "set" if second == "global" => Impact::Writes,
        _ if listed(CLIENT_ACTS, first) => Impact::Writes,
        _ if first.starts_with(['\\', '.']) => Impact::Reads,
        _ if listed(SQL_READS, first) && !has(SQL_WRITES) => Impact::Reads,
        _ => Impact::Writes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_statement_counts_and_quoted_text_does_not() {
        for (client, statements, expected) in [
            ("psql", "SELECT 'drop table a'; -- truncate b\n\\dt", Impact::Reads),
            ("psql", "select 1; DELETE FROM a WHERE id = 1", Impact::Writes),
            ("mysql", "delete from a /* where */; select 1", Impact::Drops),
            ("sqlite3", ".tables\n.import a b", Impact::Writes),
            ("redis-cli", "get a\nFLUSHALL", Impact::Drops),
            ("mongosh", "db.a.deleteMany( {} )", Impact::Drops),
        ] {
            assert_eq!(impact(client, &statements.into()), expected, "{statements}");
        }
    }

    #[test]
    fn unseen_statements_may_write() {
        for client in ["psql", "redis-cli", "mongosh"] {
            assert_eq!(impact(client, &Unknown::Any.into()), Impact::Writes, "{client}");
        }
    }
}
