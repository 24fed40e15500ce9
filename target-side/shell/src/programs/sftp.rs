//! `sftp`, judged as the `scp` and `ssh` commands that would do the same.

use super::effects::Launch;
use super::{Call, Effects};
use crate::arguments::Arguments;
use crate::word::Word;

pub(super) fn sftp(call: &Call, effects: &mut Effects) {
    let arguments = &call.arguments;
    let Some(destination) = arguments.operand(0) else { return };
    let (host, mut directory) = destination.split_once(':').unwrap_or_else(|| (destination.clone(), Word::default()));
    let batch = match arguments.value("-b") {
        Some(file) => effects.files().content(file),
        None => call.stdin_text().unwrap_or_default(),
    };
    let mut run = |program: &str, operands: Vec<Word>| {
        let argv = [vec![program.into()], routing_options(arguments, program), operands].concat();
        effects.start(&argv, &Launch { without_input: true, ..Launch::default() });
    };
    if batch.is_empty() && !directory.is_empty() {
        return run("scp", vec![destination.clone(), arguments.operand_or(1, ".")]);
    }
    for line in batch.lines().iter().filter(|line| !line.is_unknown()) {
        let line = line.trim_start(['-', '@', ' ']);
        let mut words =
            line.fields(char::is_whitespace).filter(|word| !word.starts_with('-')).map(|word| word.trim(['"', '\'']));
        let (Some(verb), Some(first)) = (words.next(), words.next()) else { continue };
        let (second, has_more) = (words.next(), words.next().is_some());
        let there = |path: &Word| host.clone() + ":" + &directory.join(path);
        let on_host = |program: &str| vec![host.clone(), program.into(), "--".into(), directory.join(&first)];
        match (verb.known().unwrap_or_default(), second) {
            ("put" | "mput" | "reput", to) => run("scp", vec!["-r".into(), first, there(&to.unwrap_or(".".into()))]),
            ("get" | "mget" | "reget", to) => run("scp", vec![there(&first), to.unwrap_or(".".into())]),
            ("rm", None) => run("ssh", on_host("rm")),
            ("rename", Some(to)) if !has_more => run("ssh", [on_host("mv"), vec![directory.join(&to)]].concat()),
            ("cd", None) => directory = directory.join(&first),
            _ => {}
        }
    }
}

/// The options that say which host is meant, as `program` spells them.
fn routing_options(arguments: &Arguments, program: &str) -> Vec<Word> {
    let mut words = Vec::new();
    for given in arguments.options.iter().filter(|given| given.is("-F -J -o -P")) {
        words.push(if program == "ssh" && given.name == "-P" { "-p" } else { &given.name }.into());
        words.extend(given.value.clone());
    }
    words
}
