//! The built-in reasons to ask, as the tables under `data/rules` give them.

use serde::Deserialize;

/// A built-in reason to ask before a command.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BuiltInRule {
    /// The rule's name in verdicts and in the audit log.
    pub id: String,
    /// Patterns as in a policy's `command`, each starting with a literal program name or `{a,b}`.
    pub commands: Vec<String>,
    /// One of these options must be present.
    pub with: String,
    /// None of these options may be present.
    pub unless: String,
    /// No argument may match one of these wildcards, nor any `NAME=value` setting one that has a `=`.
    pub except: Vec<String>,
    /// A regular expression that some argument or `NAME=value` setting must match.
    pub mentions: Option<String>,
    /// Options whose value only names something, and so mentions nothing.
    pub labels: String,
    /// The command takes SQL in an argument, a file or its stdin, and the rule holds only if that destroys data.
    pub takes_sql: bool,
    /// Completes "This step ...".
    pub reason: String,
    /// Example commands that the rule must ask about. Only the tests read them.
    pub matches: Vec<String>,
    /// Similar commands that it must leave alone. Only the tests read them.
    pub ignores: Vec<String>,
}
