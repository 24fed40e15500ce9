//! What the statements given to a database client would do: SQL, MongoDB's JavaScript, and Redis commands.

use crate::word::{Unknown, Word, listed};

const SQL_READS: &str =
    "select show describe desc explain with values table use set begin start commit rollback end pragma help";
const SQL_WRITES: &str = "insert update delete merge into";
/// What makes a `select` do more than read.
const ACTING_FUNCTIONS: &str = "setval nextval set_config pg_terminate_backend pg_cancel_backend pg_reload_conf pg_promote \
    pg_switch_wal pg_drop_replication_slot pg_stat_reset pg_read_file pg_read_binary_file lo_export lo_import lo_unlink dblink \
    dblink_exec load_file load_extension readfile writefile edit fsdir zipfile read_text read_blob read_csv read_json \
    pg_advisory_lock pg_notify pg_create_restore_point pg_rotate_logfile pg_file_write query_to_xml";
/// The clients' own commands that only show something, or set how it is shown. So do psql's that start with `\d`.
const CLIENT_READS: &str = "\\l \\l+ \\list \\x \\c \\connect \\conninfo \\timing \\echo \\pset \\set \\unset \\q \\a \\t \\z \\sf \\sv \\G \\? \\h \\encoding \
    .tables .schema .fullschema .indexes .indices .databases .dump .headers .header .mode .width .separator .nullvalue .timer .show .print .dbinfo .help .quit .exit";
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
    /// It sets a column in every row.
    Overwrites,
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
        plain_sql(client, &text).split(';').map(sql_impact).max()
    };
    worst.unwrap_or(Impact::Reads)
}

/// A client's command may hold a pipe, a substitution or another command.
fn is_one_plain_command(line: &str) -> bool {
    !line.contains(['|', '`', char::REPLACEMENT_CHARACTER]) && line.matches('\\').count() <= 1
}

pub(super) fn calls_acting_function(statement: &str) -> bool {
    let mut before_brackets = statement.split_inclusive('(').filter_map(|piece| piece.strip_suffix('('));
    before_brackets.any(|text| names_in(text).next_back().is_some_and(|name| listed(ACTING_FUNCTIONS, name)))
}

pub(super) fn names_in(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty())
}

fn is_client_read(command: &str) -> bool {
    command.starts_with("\\d") || listed(CLIENT_READS, command)
}

fn mongo_impact(script: &str) -> Impact {
    let script: String = script.to_lowercase().split_whitespace().collect();
    let calls = |methods: &str| methods.split(' ').any(|method| script.contains(method));
    if calls(MONGO_DROPS) {
        Impact::Drops
    } else if calls(".updatemany({},") {
        Impact::Overwrites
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
        ["slowlog" | "latency" | "memory", "reset" | "purge", ..] => Impact::Writes,
        [verb, ..] if listed(REDIS_READS, verb) => Impact::Reads,
        _ => Impact::Writes,
    }
}

/// SQL in lower case, without strings and comments. A command for the client itself becomes a statement of its own.
pub(super) fn plain_sql(client: &str, text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some(c) = rest.chars().next() {
        let starts_statement = plain.is_empty() || plain.ends_with([';', '\n']);
        if let Some((inside, end)) = SQL_SKIPPED.iter().find_map(|(start, end)| Some((rest.strip_prefix(start)?, end)))
        {
            plain.push(' ');
            rest = inside.split_once(end).map_or("", |(_, after)| after);
        } else if c == '$'
            && !listed("mysql mariadb mycli", client)
            && let Some(after) = after_body(rest, plain.rsplit(';').next().unwrap_or_default())
        {
            plain.push(' ');
            rest = after;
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

/// What follows the statement's `where`, or a `join` that narrows it. One in parentheses belongs to another query.
fn own_condition(statement: &str) -> Option<&str> {
    let (mut depth, mut rest, mut narrowing) = (0_usize, statement, "where join");
    for piece in statement.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
        rest = rest.get(piece.len()..)?;
        match piece.trim_end_matches(|c: char| c.is_whitespace() || c == '(') {
            word if depth == 0 && listed(narrowing, word) => return Some(rest),
            // A join among the tables after `using` says nothing of the one that loses its rows.
            "using" => narrowing = "where",
            _ => {}
        }
        depth = (depth + usize::from(piece.ends_with('('))).saturating_sub(piece.ends_with(')').into());
    }
    None
}

/// The text after a function's body in dollar quotes, which is not run now. That of a `do` is.
fn after_body<'t>(text: &'t str, statement: &str) -> Option<&'t str> {
    let (tag, body) = text.strip_prefix('$')?.split_once('$')?;
    let is_quote = tag.chars().all(|c| c.is_alphabetic() || c == '_') && !statement.trim_start().starts_with("do");
    body.split_once(&format!("${tag}$")).filter(|_| is_quote).map(|(_, after)| after)
}

fn sql_impact(statement: &str) -> Impact {
    let separates = |c: char| c.is_whitespace() || "(),".contains(c);
    let words: Vec<&str> = statement.split(separates).filter(|word| !word.is_empty()).collect();
    let has = |wanted: &str| words.iter().any(|word| listed(wanted, word));
    let always_holds = |choice: &str| listed("true 1 1=1 (1=1)", &choice.split_whitespace().collect::<String>());
    let narrows = own_condition(statement).is_some_and(|condition| !condition.split(" or ").any(always_holds));
    // A part that is not known could be the condition.
    let narrows =
        narrows || words.first() == Some(&"update") && statement.trim_end().ends_with(char::REPLACEMENT_CHARACTER);
    let Some(&first) = words.first() else { return Impact::Reads };
    let second = words.get(1).copied().unwrap_or_default();
    match first {
        "drop"
            if listed("database schema table owned keyspace tablespace measurement series retention shard", second) =>
        {
            Impact::Drops
        }
        "truncate" => Impact::Drops,
        "delete" if !narrows => Impact::Drops,
        "update" if !narrows && has("set") => Impact::Overwrites,
        "pragma" if statement.contains('=') || has("vacuum optimize wal_checkpoint incremental_vacuum") => {
            Impact::Writes
        }
        "alter" if has("drop") && !has("constraint default null index key") => Impact::Drops,
        "\\copy" | "copy" if has("to") && !has(SQL_WRITES) => Impact::Reads,
        "explain" if !has("analyze analyse") => Impact::Reads,
        "select" if has("into") || calls_acting_function(statement) => Impact::Writes,
        "select" => Impact::Reads,
        "set" if second == "global" => Impact::Writes,
        _ if first.starts_with(['\\', '.']) && is_client_read(first) && is_one_plain_command(statement) => {
            Impact::Reads
        }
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
            ("psql", "update a set b = (select c from d where e)", Impact::Overwrites),
            ("psql", "update a set b = 1 where(c)", Impact::Writes),
            ("psql", "create function f() as $f$ begin; delete from a; end $f$", Impact::Writes),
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
