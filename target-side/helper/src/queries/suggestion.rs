//! Drafting an allow-list from the commands in the log.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use hookgate_protocol::text::count;
use hookgate_shell::{Run, Word};

use crate::audit::{Audit, Tally};
use crate::prepare::programs_in;
use crate::scope::Scope;

/// A program that was run in more ways than this gets one rule with a wildcard.
const MOST_EXACT: usize = 3;

/// The uses of one program, or of one of its subcommands.
#[derive(Default)]
struct Uses {
    /// `None` stands for those whose words are not all known.
    patterns: BTreeSet<Option<String>>,
    times: u64,
    caution: Option<&'static str>,
}

/// The pattern for the program, with its first word if that looks like a subcommand.
fn head_of(run: &Run) -> Option<String> {
    let is_subcommand = |word: &Word| {
        word.known().is_some_and(|it| it.starts_with(char::is_alphabetic) && !it.contains(['/', '.', ' ']))
    };
    let length =
        if run.argv.get(1).is_some_and(is_subcommand) && !run.look_only || run.program() == "git" { 2 } else { 1 };
    let start = |words: &[Word], length: usize| words.iter().take(length).cloned().collect();
    Run { argv: start(&run.argv, length), elevated: start(&run.elevated, length + 1), ..Run::default() }.as_pattern()
}

fn caution_about(run: &Run, scope: &Scope) -> Option<&'static str> {
    if scope.rewritable_part_of(run).is_some() {
        Some("The account can rewrite this program, so the rule permits nothing until root owns it.")
    } else if run.interprets() {
        Some("An interpreter runs whatever it is given.")
    } else {
        (!run.concerns.is_empty()).then_some("hookgate would ask about some of this, and the rule lifts that.")
    }
}

pub(super) fn draft(audit: &Audit, scope: &Scope) -> io::Result<String> {
    let mut by_head = BTreeMap::<String, Uses>::new();
    for (attempt, Tally { passed, was_approved, .. }) in audit.history(&scope.cancel)?.attempts {
        scope.cancel.check()?;
        let is_shell_command = |command: &String| passed > 0 && !command.starts_with("hookgate action");
        let Some(command) = attempt.command.filter(is_shell_command) else { continue };
        let directory = attempt.cwd.map(|cwd| format!("cd {}\n", hookgate_protocol::text::shell_quote(&cwd)));
        let runs = programs_in(&(directory.unwrap_or_default() + &command), scope);
        for run in
            runs.iter().filter(|run| !run.transparent && !run.in_script && !run.serves_files() && !run.serves_git())
        {
            let Some(uses) = head_of(run).map(|head| by_head.entry(head).or_default()) else { continue };
            uses.patterns.insert(run.as_pattern());
            let approved = was_approved.then_some("Some of this ran only after a person's yes.");
            uses.times += passed;
            uses.caution = uses.caution.or_else(|| caution_about(run, scope)).or(approved);
        }
    }
    let mut text = String::from(
        "# Drafted from the audit log. Read each rule before you use it.\nversion = 1\n\n[commands]\ndefault = \"deny\"\n",
    );
    let mut number = 0;
    for (head, Uses { patterns, times, caution }) in by_head {
        let exact = Option::<Vec<_>>::from_iter(patterns).filter(|patterns| patterns.len() <= MOST_EXACT);
        text += &format!(
            "\n# Run {}.{}",
            count(times as usize, "time"),
            caution.map(|it| format!(" {it}")).unwrap_or_default()
        );
        for pattern in exact.unwrap_or_else(|| vec![format!("{head} *")]) {
            number += 1;
            // A JSON string is a TOML string too.
            let pattern = serde_json::Value::from(pattern);
            text += &format!("\n[[rule]]\nid = \"seen-{number}\"\ncommand = {pattern}\ndecision = \"allow\"\n");
        }
    }
    if scope.masks() {
        scope.masker([])?.mask(&mut text);
    }
    Ok(text)
}
