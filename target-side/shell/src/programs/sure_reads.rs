//! Which statements are sure to only read. `read-only` runs no others, so this names what is safe, not what is harmful.

use super::statements::{calls_acting_function, names_in, plain_sql};
use crate::word::{Word, listed};

const QUERIES: &str = "select explain with values table";
const CHANGES: &str = "insert update delete merge into create drop alter execute refresh declare";
const PRAGMAS: &str = "table_info table_xinfo table_list index_list index_info index_xinfo foreign_key_list foreign_key_check \
    integrity_check quick_check";

/// For statements in which nothing was found to write.
pub(super) fn surely_reads(client: &str, statements: &Word) -> bool {
    let text = statements.lossy();
    // DuckDB takes a quoted name for a file to read.
    let may_name_file = client == "duckdb" && text.contains(['\'', '"']);
    let is_plain_sql =
        || !calls_acting_function(&text.to_lowercase()) && plain_sql(client, &text).split(';').all(is_plain_statement);
    is_unambiguous(statements)
        && !may_name_file
        && !client.starts_with("mongo")
        && (client.ends_with("-cli") || is_plain_sql())
}

fn is_plain_statement(statement: &str) -> bool {
    let names: Vec<&str> = names_in(statement).collect();
    match names.as_slice() {
        [] | ["show" | "describe" | "desc" | "use" | "help" | "begin" | "commit" | "rollback" | "end", ..] => true,
        [command, ..] if statement.starts_with(['\\', '.']) => *command != "copy",
        ["set", setting, ..] => listed("search_path statement_timeout names timezone", setting),
        ["pragma", _] => true,
        ["pragma", name, ..] => listed(PRAGMAS, name),
        [first, rest @ ..] => {
            listed(QUERIES, first)
                && !rest.iter().any(|name| listed(CHANGES, name))
                && !calls_acting_function(statement)
        }
    }
}

/// Whether every database would agree on which parts of it are strings and comments.
fn is_unambiguous(statements: &Word) -> bool {
    let has_any = |marks: &[&str]| marks.iter().any(|mark| statements.contains(*mark));
    let has_odd_quote = statements.split('$').count() > 2 || has_any(&["\\'", "\\\""]);
    let could_hide_more = statements.trim_end([';', '\n', ' ']).contains(['\n', ';', '!']);
    !(has_odd_quote || could_hide_more && has_any(&["#", "/*", "--", "["]))
}
