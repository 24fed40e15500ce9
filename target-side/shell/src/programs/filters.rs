//! The plainest uses of `grep`, `cut`, `awk` and `sed` on known lines.

use regex_lite::{Regex, RegexBuilder};

use super::Call;
use super::printing::lines;
use crate::arguments::Arguments;
use crate::word::Word;

const LONGEST_EXPRESSION: usize = 256;
const LONGEST_LINE: usize = 4096;
const LONGEST_REPEATED_REPLACEMENT: usize = 32;

/// `None` where the output cannot be worked out.
pub(super) fn apply(call: &Call, input: &Word) -> Option<Word> {
    match call.name {
        "grep" | "egrep" | "fgrep" => grep(call, input),
        _ if !input.is_exact() || input.contains('\0') => None,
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
    (source.len() < LONGEST_EXPRESSION).then_some(())?;
    RegexBuilder::new(source).size_limit(1 << 16).case_insensitive(ignores_case).build().ok()
}

/// Keeps every line if the pattern cannot be followed.
fn grep(call: &Call, input: &Word) -> Option<Word> {
    let arguments = &call.arguments;
    if arguments.has("-o -c -n -l -L -b -H -r -R -z --only-matching --count") {
        return None;
    }
    let (regex, inverted) = (grep_regex(call), arguments.has("-v --invert-match"));
    let may_pass =
        |line: &Word| !line.is_exact() || regex.as_ref().is_none_or(|regex| regex.is_match(&line.lossy()) != inverted);
    Some(lines(input.lines().into_iter().filter(may_pass)))
}

fn grep_regex(call: &Call) -> Option<Regex> {
    let arguments = &call.arguments;
    if arguments.has("-f -A -B -C --file --context") {
        return None;
    }
    let translate = if arguments.has("-F --fixed-strings") || call.name == "fgrep" {
        regex_lite::escape
    } else if arguments.has("-E -P --extended-regexp") || call.name == "egrep" {
        str::to_owned
    } else {
        extended
    };
    let first = arguments.operand(0).filter(|_| !arguments.has("-e --regexp"));
    let patterns: Vec<&str> = arguments.values("-e --regexp").chain(first).map(Word::known).collect::<Option<_>>()?;
    let mut source = patterns.into_iter().flat_map(str::lines).map(translate).collect::<Vec<_>>().join("|");
    if arguments.has("-x --line-regexp") {
        source = format!("^(?:{source})$");
    } else if arguments.has("-w --word-regexp") {
        source = format!(r"\b(?:{source})\b");
    }
    compile(&source, arguments.has("-i --ignore-case"))
}

fn cut(arguments: &Arguments, input: &Word) -> Option<Word> {
    let delimiter = arguments.value("-d")?.known().filter(|text| !text.is_empty())?;
    let field = arguments.value("-f")?.parse::<usize>()?.checked_sub(1)?;
    let pick = |line: Word| match line.contains(delimiter) {
        true => line.split(delimiter).nth(field).unwrap_or_default(),
        false => line,
    };
    (arguments.options.len() == 2).then(|| lines(input.lines().into_iter().map(pick)))
}

/// A program without an action only selects lines, and `{print $2}` takes one field of each.
fn awk(arguments: &Arguments, input: &Word) -> Option<Word> {
    let program = arguments.operand(0).filter(|_| arguments.options.is_empty())?.without(char::is_whitespace);
    if !program.contains('{') {
        let without_comparisons = ["==", "!=", ">=", "<="].into_iter().fold(program, |text, it| text.without(it));
        let may_change_line = without_comparisons.contains(['=', '(']);
        return (!may_change_line).then(|| input.clone());
    }
    let field = program.strip_prefix("{print$")?.strip_suffix('}')?.parse::<usize>()?.checked_sub(1)?;
    Some(lines(input.lines().iter().map(|line| line.fields(char::is_whitespace).nth(field).unwrap_or_default())))
}

/// One substitution with a plain replacement.
fn sed(arguments: &Arguments, input: &Word) -> Option<Word> {
    let script = arguments.operand(0)?.known().filter(|script| script.len() < LONGEST_EXPRESSION)?.strip_prefix('s')?;
    let parts: Vec<&str> = script.split(script.chars().next()?).collect();
    let &["", pattern, replacement, flags @ ("" | "g")] = parts.as_slice() else { return None };
    let input = input.lines();
    let is_plain = arguments.has_only("-E -r") && !replacement.contains(['\\', '&']);
    if !is_plain || input.iter().any(|line| line.len() >= LONGEST_LINE) {
        return None;
    }
    let regex = compile(&if arguments.has("-E -r") { pattern.into() } else { extended(pattern) }, false)?;
    // An empty match at every position would multiply the text.
    if flags == "g" && (regex.is_match("") || replacement.len() >= LONGEST_REPEATED_REPLACEMENT) {
        return None;
    }
    let most = if flags == "g" { usize::MAX } else { 1 };
    Some(lines(input.iter().map(|line| substitute(&regex, most, replacement, line))))
}

/// The expression matches the line's lossy text, and the rest is copied from the line itself, so odd bytes survive.
fn substitute(regex: &Regex, most: usize, replacement: &str, line: &Word) -> Word {
    let (text, mut units) = (line.lossy(), line.units());
    let (mut result, mut done) = (Word::default(), 0);
    let length = |range| text.get(range).map_or(0, |part: &str| part.chars().count());
    for found in regex.find_iter(&text).take(most) {
        result.extend(units.by_ref().take(length(done..found.start())));
        units.by_ref().take(length(found.range())).for_each(drop);
        (result, done) = (result + replacement, found.end());
    }
    result + &units.to_word()
}
