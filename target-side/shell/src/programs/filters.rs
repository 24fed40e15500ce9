//! The plainest uses of `grep`, `cut`, `awk` and `sed` on known lines.

use hookgate_config::commands::Role;
use regex_lite::{Regex, RegexBuilder};

use super::Call;
use super::printing::lines;
use crate::arguments::Arguments;
use crate::word::{Word, listed};

const UNDERSTOOD_BY_GREP: &str = "-e -E -F -P -i -v -w -x -o -n -H -h -s -a -I -m -r -R -u -g --regexp --extended-regexp \
    --fixed-strings --ignore-case --invert-match --word-regexp --line-regexp --only-matching --line-number --recursive \
    --no-filename --color --include --exclude --exclude-dir --glob --hidden --no-ignore --binary-files --smart-case -S --no-heading";
const CONTEXT: &str = "-A -B -C --context --after-context --before-context";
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

/// All that it could print of known lines, and whether it would print them just so, with no name or number in front.
pub(super) fn foresee(call: &Call, input: &Word) -> Option<(Word, bool)> {
    let arguments = &call.arguments;
    if call.name == "head" {
        return first_lines(call, input).map(|text| (text, true));
    }
    if !listed("grep egrep fgrep rg", call.name) {
        return listed("cut awk sed", call.name).then(|| apply(call, input)).flatten().map(|text| (text, true));
    }
    let regex = grep_regex(call).filter(|_| arguments.has_only(&[UNDERSTOOD_BY_GREP, CONTEXT].join(" ")))?;
    let is_inverted = arguments.has("-v --invert-match");
    let (all, context) = (input.lines(), arguments.values(CONTEXT).map(Word::parse).collect::<Option<Vec<usize>>>()?);
    let matching: Vec<bool> = all.iter().map(|line| regex.is_match(&line.lossy()) != is_inverted).collect();
    let reach =
        |options: &str| if arguments.has(options) { context.iter().max().copied().unwrap_or(usize::MAX) } else { 0 };
    let (after, before) = (reach("-A -C --after-context --context"), reach("-B -C --before-context --context"));
    let is_kept = |at: usize| {
        matching.iter().take(at.saturating_add(before).saturating_add(1)).skip(at.saturating_sub(after)).any(|it| *it)
    };
    let mut kept: Vec<Word> = all.into_iter().zip(0..).filter(|(_, at)| is_kept(*at)).map(|(line, _)| line).collect();
    // Which lines are neighbours is known only of a file that it opens itself.
    let is_piped = call.stdin.is_some() || arguments.operands.iter().any(|word| word.starts_with("/dev/"));
    if arguments.has(CONTEXT) && !kept.is_empty() && is_piped {
        return None;
    }
    if arguments.has("-o --only-matching") {
        // Of two alternatives grep takes the longer, and this engine the first.
        (!regex.as_str().contains('|')).then_some(())?;
        let matches = |line: &Word| regex.find_iter(&line.lossy()).map(|it| it.as_str().into()).collect::<Vec<Word>>();
        kept = kept.iter().flat_map(matches).collect();
    }
    let has_prefix = arguments.has("-n -H -r -R --line-number --recursive") || call.with_role(Role::Read).len() > 1;
    Some((lines(kept), !has_prefix))
}

/// Only of a file that `head` itself opens is it known which lines come first.
fn first_lines(call: &Call, input: &Word) -> Option<Word> {
    let (count, file) = match call.words {
        [option, count, file] if option == "-n" => (count.parse()?, file),
        [option, file] => (option.strip_prefix('-')?.trim_start('n').parse()?, file),
        _ => return None,
    };
    (file != "-" && !file.starts_with("/dev/")).then(|| lines(input.lines().into_iter().take(count)))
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
    let (regex, inverted) = (grep_regex(call).filter(|_| !arguments.has(CONTEXT)), arguments.has("-v --invert-match"));
    let may_pass =
        |line: &Word| !line.is_exact() || regex.as_ref().is_none_or(|regex| regex.is_match(&line.lossy()) != inverted);
    Some(lines(input.lines().into_iter().filter(may_pass)))
}

fn grep_regex(call: &Call) -> Option<Regex> {
    let arguments = &call.arguments;
    // Ignoring case keeps all the lines that a smart case would, unless the match is inverted.
    if arguments.has("-f --file") || arguments.has("-S --smart-case") && arguments.has("-v --invert-match") {
        return None;
    }
    let translate = if arguments.has("-F --fixed-strings") || call.name == "fgrep" {
        regex_lite::escape
    } else if arguments.has("-E -P --extended-regexp") || listed("egrep rg", call.name) {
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
    compile(&source, arguments.has("-i --ignore-case -S --smart-case"))
}

fn cut(arguments: &Arguments, input: &Word) -> Option<Word> {
    let delimiter = arguments.value("-d")?.known().filter(|text| !text.is_empty())?;
    let fields = arguments.value("-f")?;
    let first = fields.trim_end('-').parse::<usize>()?.checked_sub(1)?;
    let count = if fields.ends_with('-') { usize::MAX } else { 1 };
    let pick = |line: Word| match line.contains(delimiter) {
        true => Word::joined(&line.split(delimiter).skip(first).take(count).collect::<Vec<_>>(), delimiter),
        false => line,
    };
    (arguments.options.len() == 2).then(|| lines(input.lines().into_iter().map(pick)))
}

/// A program without an action only selects lines, and `{print $2}` takes one field of each.
fn awk(arguments: &Arguments, input: &Word) -> Option<Word> {
    let program = arguments.operand(0).filter(|_| arguments.has_only("-F"))?.trim(char::is_whitespace);
    let (input, program) = match address(&program, true) {
        Some((regex, rest)) if rest.is_empty() || rest.trim_start(' ').starts_with('{') => {
            (&selected(input, &regex, true), rest)
        }
        _ => (input, program),
    };
    let program = program.without(char::is_whitespace);
    if !program.contains('{') {
        let without_comparisons = ["==", "!=", ">=", "<="].into_iter().fold(program, |text, it| text.without(it));
        let may_change_line = without_comparisons.contains(['=', '(']);
        return (!may_change_line).then(|| input.clone());
    }
    let field = program.strip_prefix("{print$")?.strip_suffix('}')?.parse::<usize>()?.checked_sub(1)?;
    let separator = arguments.value("-F").map(|it| it.parse::<char>().filter(char::is_ascii_punctuation));
    let pick = |line: &Word| match separator {
        Some(separator) => Some(line.split(separator?).nth(field).unwrap_or_default()),
        None => Some(line.fields(char::is_whitespace).nth(field).unwrap_or_default()),
    };
    input.lines().iter().map(pick).collect::<Option<Vec<_>>>().map(lines)
}

/// The `/expression/` that a script starts with, and what follows it.
fn address(script: &Word, is_extended: bool) -> Option<(Regex, Word)> {
    let (source, rest) = script.strip_prefix('/')?.split_once('/')?;
    let source = source.known().filter(|source| !source.ends_with('\\'))?;
    Some((compile(&if is_extended { source.into() } else { extended(source) }, false)?, rest))
}

fn selected(input: &Word, regex: &Regex, if_matching: bool) -> Word {
    lines(input.lines().into_iter().filter(|line| regex.is_match(&line.lossy()) == if_matching))
}

/// A choice of lines, or one substitution with a plain replacement.
fn sed(arguments: &Arguments, input: &Word) -> Option<Word> {
    let (is_extended, is_quiet) = (arguments.has("-E -r"), arguments.has("-n"));
    arguments.has_only("-E -r -n").then_some(())?;
    if let Some((regex, command)) = address(arguments.operand(0)?, is_extended) {
        return (command == if is_quiet { "p" } else { "d" }).then(|| selected(input, &regex, is_quiet));
    }
    let script = arguments.operand(0)?.known().filter(|script| script.len() < LONGEST_EXPRESSION)?.strip_prefix('s')?;
    let parts: Vec<&str> = script.split(script.chars().next()?).collect();
    let &["", pattern, replacement, flags @ ("" | "g" | "p")] = parts.as_slice() else { return None };
    let mut input = input.lines();
    let (keeps_group, replacement) = replacement.strip_prefix("\\1").map_or((false, replacement), |rest| (true, rest));
    let is_plain = is_quiet == (flags == "p") && !replacement.contains(['\\', '&']);
    if !is_plain || input.iter().any(|line| line.len() >= LONGEST_LINE) {
        return None;
    }
    let regex = compile(&if is_extended { pattern.into() } else { extended(pattern) }, false)?;
    // An empty match at every position would multiply the text.
    if flags == "g" && (regex.is_match("") || replacement.len() >= LONGEST_REPEATED_REPLACEMENT) {
        return None;
    }
    let most = if flags == "g" { usize::MAX } else { 1 };
    input.retain(|line| !is_quiet || regex.is_match(&line.lossy()));
    if keeps_group {
        let replacement = format!("${{1}}{}", replacement.replace('$', "$$"));
        let change = |line: &Word| Some(regex.replacen(line.known()?, most, &replacement).as_ref().into());
        return input.iter().map(change).collect::<Option<Vec<Word>>>().map(lines);
    }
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
