//! `xargs` and `parallel`.

use super::effects::Launch;
use super::feed::Feed;
use super::{Call, Effects};
use crate::arguments::Arguments;
use crate::word::{Unit, Unknown, Word};

/// Takes the place of a mark that is not plain text. No real argument holds it.
const STAND_IN: &str = "\0";

pub(super) fn xargs(call: &Call, effects: &mut Effects) {
    let (arguments, is_parallel) = (&call.arguments, call.name == "parallel");
    let mut parts = arguments.operands.splitn(2, |word| is_parallel && word == ":::");
    let given = parts.next().filter(|command| !command.is_empty());
    let mut command = given.map_or_else(|| vec!["echo".into()], <[Word]>::to_vec);
    let has_braces = is_parallel && command.iter().any(|word| word.contains("{}"));
    let implied_mark = (arguments.has("-i --replace") || has_braces).then_some("{}".into());
    let mark = arguments.value("-I -i -J --replace").cloned().or(implied_mark).filter(|mark| !mark.is_empty());
    if let Some(odd) = mark.as_ref().filter(|mark| mark.known().is_none()) {
        if !effects.spend(odd.len() * command.iter().map(Word::len).sum::<usize>()) {
            return;
        }
        command = command.iter().map(|word| word.replace_word(odd, STAND_IN)).collect();
    }
    let names = match parts.next() {
        Some(names) => names.to_vec(),
        None => {
            let input = effects.files().content(&arguments.value_or("-a --arg-file", "-"));
            names_in(&input, arguments, mark.is_some() || is_parallel)
        }
    };
    // `parallel` gives its command to a shell.
    if is_parallel && command.iter().any(|word| word.contains(' ')) {
        command = vec!["sh".into(), "-c".into(), Word::joined(&command, " ") + if has_braces { "" } else { " {}" }];
    }
    let feed = match &mark {
        Some(mark) => Feed::Replacing(mark.known().unwrap_or(STAND_IN)),
        None if is_parallel && command.first().is_some_and(|first| first == "sh") => Feed::Replacing("{}"),
        None if is_parallel || arguments.value_or("-n -L --max-args", "") == "1" => Feed::AppendedEach,
        None => Feed::Appended,
    };
    effects.turns_input_into_words();
    feed.run(&command, &names, Launch { in_bulk: names.len() > 1, ..Launch::default() }, effects);
    effects.hands_on(call);
    effects.run().transparent &= !is_parallel;
}

fn names_in(input: &Word, arguments: &Arguments, by_lines: bool) -> Vec<Word> {
    let stated = arguments.value("-d --delimiter").and_then(|text| text.unescaped().units().next());
    let implied = arguments.has("-0 --null").then_some('\0').or(by_lines.then_some('\n'));
    match stated.or(implied.map(Unit::Char)) {
        // Where a listing's own separator was not followed, its lines still are the names.
        Some(Unit::Char(delimiter)) => input.fields([delimiter, '\n']).collect(),
        Some(Unit::Byte(byte)) => {
            input.replace_word(&(Word::default() + Unit::Byte(byte)), "\n").fields('\n').collect()
        }
        Some(Unit::Unknown(_)) => input.fields('\n').chain([Unknown::Any.into()]).collect(),
        None => split_quoted(input),
    }
}

/// Splits as `xargs` does by default: at blanks, minding quotes and backslashes.
fn split_quoted(input: &Word) -> Vec<Word> {
    let (mut names, mut name, mut rest) = (Vec::new(), Word::default(), input.units());
    while let Some(unit) = rest.next() {
        match unit {
            Unit::Char(quote @ ('\'' | '"')) => {
                name += &rest.take_until([quote, '\n']);
                // A quote that its line does not close is an error, after which anything may happen.
                if rest.next() == Some(Unit::Char('\n')) {
                    name += Unknown::Any;
                }
            }
            Unit::Char('\\') => name.extend(rest.next()),
            Unit::Char(' ' | '\t' | '\n' | '\0') => names.push(std::mem::take(&mut name)),
            _ => name += unit,
        }
    }
    names.push(name);
    names.retain(|name| !name.is_empty());
    names
}
