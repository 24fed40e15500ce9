//! The plainest uses of `grep`, `cut`, `awk` and `sed` on known lines.

use regex_lite::{Regex, RegexBuilder};

use super::Call;
use super::output::lines;
use crate::shell::arguments::Arguments;
use crate::shell::text::is_exact;

const LONGEST_EXPRESSION: usize = 256;
const LONGEST_LINE: usize = 4096;

pub(super) fn apply(call: &Call, input: &str) -> Option<String> {
    match call.name {
        "grep" | "egrep" | "fgrep" => grep(call, input),
        _ if !is_exact(input) || input.contains('\0') => None,
        "cut" => cut(&call.arguments, input),
        "awk" => awk(&call.arguments, input),
        _ => sed(&call.arguments, input),
    }
}

/// In a basic expression these characters are special only after a backslash.
fn extended(basic: &str) -> String {
    "|(){}+?".chars().fold(basic.into(), |text: String, c| {
        let escaped = format!("\\{c}");
        text.split(&escaped).map(|piece| piece.replace(c, &escaped)).collect::<Vec<_>>().join(&c.to_string())
    })
}

fn compile(source: &str, ignores_case: bool) -> Option<Regex> {
    (is_exact(source) && source.len() < LONGEST_EXPRESSION).then_some(())?;
    RegexBuilder::new(source).size_limit(1 << 16).case_insensitive(ignores_case).build().ok()
}

/// Keeps every line if the pattern cannot be followed.
fn grep(call: &Call, input: &str) -> Option<String> {
    let arguments = &call.arguments;
    if arguments.has("-o -c -n -l -L -b -H -r -R -z --only-matching --count") {
        return None;
    }
    let first = arguments.operand(0).filter(|_| !arguments.has("-e --regexp"));
    let translate = |pattern: &str| match () {
        () if arguments.has("-F --fixed-strings") || call.name == "fgrep" => regex_lite::escape(pattern),
        () if arguments.has("-E -P --extended-regexp") || call.name == "egrep" => pattern.into(),
        () => extended(pattern),
    };
    let choices =
        arguments.values("-e --regexp").chain(first).flat_map(str::lines).map(translate).collect::<Vec<_>>().join("|");
    let source = match () {
        () if arguments.has("-x --line-regexp") => format!("^(?:{choices})$"),
        () if arguments.has("-w --word-regexp") => format!(r"\b(?:{choices})\b"),
        () => choices,
    };
    let regex =
        compile(&source, arguments.has("-i --ignore-case")).filter(|_| !arguments.has("-f -A -B -C --file --context"));
    let inverted = arguments.has("-v --invert-match");
    let may_pass = |line: &&str| !is_exact(line) || regex.as_ref().is_none_or(|regex| regex.is_match(line) != inverted);
    Some(lines(input.lines().filter(may_pass)))
}

fn cut(arguments: &Arguments, input: &str) -> Option<String> {
    let (delimiter, field) = (arguments.value("-d")?, arguments.value("-f")?.parse::<usize>().ok()?.checked_sub(1)?);
    let pick = |line: &'_ str| {
        line.split(delimiter).nth(if line.contains(delimiter) { field } else { 0 }).unwrap_or_default().to_owned()
    };
    (arguments.options.len() == 2).then(|| lines(input.lines().map(pick)))
}

/// A program without an action only selects lines, and `{print $2}` takes one field of each.
fn awk(arguments: &Arguments, input: &str) -> Option<String> {
    let program: String = arguments.operand(0).filter(|_| arguments.options.is_empty())?.split_whitespace().collect();
    if !program.contains('{') {
        let assigns =
            program.replace("==", "").replace("!=", "").replace(">=", "").replace("<=", "").contains(['=', '(']);
        return (!assigns).then(|| input.into());
    }
    let field = program.strip_prefix("{print$")?.strip_suffix('}')?.parse::<usize>().ok()?.checked_sub(1)?;
    Some(lines(input.lines().map(|line| line.split_whitespace().nth(field).unwrap_or_default())))
}

/// One substitution with a plain replacement.
fn sed(arguments: &Arguments, input: &str) -> Option<String> {
    let script = arguments
        .operand(0)
        .filter(|script| is_exact(script) && script.len() < LONGEST_EXPRESSION)?
        .strip_prefix('s')?;
    let parts: Vec<&str> = script.split(script.chars().next()?).collect();
    let ["", pattern, replacement, flags @ ("" | "g")] = parts.as_slice() else { return None };
    let is_plain = arguments.options.iter().all(|given| given.is("-E -r")) && !replacement.contains(['\\', '&']);
    (is_plain && input.lines().all(|line| line.len() < LONGEST_LINE)).then_some(())?;
    let regex = compile(&if arguments.has("-E -r") { (*pattern).into() } else { extended(pattern) }, false)?;
    let most = usize::from(flags.is_empty());
    // An empty match at every position would multiply the text.
    (most == 1 || !regex.is_match("") && replacement.len() < 32).then_some(())?;
    Some(lines(input.lines().map(|line| regex.replacen(line, most, regex_lite::NoExpand(replacement)))))
}
