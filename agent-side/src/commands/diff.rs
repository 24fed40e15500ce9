//! `hookgate diff`: what changes did, as a unified diff.

use std::io::{self, Write};

use hookgate_gateway::Gateway;
use hookgate_protocol::text::lines;
use hookgate_protocol::{Failure, Io, Query, Route, Service, Sink, Topic};

use super::selection::ManyChanges;
use crate::globals::Globals;
use crate::json::strings;
use crate::output::{self, print_json, print_with, remark};
use crate::status;
use crate::workplace::context_of;

#[doc = concat!("The arguments of `hookgate diff`.")]
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// As `hookgate changes` lists it; without it, this project's newest
    #[arg(conflicts_with_all = ["session", "since"])]
    id: Option<String>,
    #[command(flatten)]
    many: ManyChanges,
}

pub(crate) fn run(arguments: Arguments, globals: &Globals) -> Result<u8, Failure> {
    let (gateway, mut stdout) = (Gateway::new(globals.options_for_person()), output::stdout()?);
    let is_terminal = stdout.is_terminal();
    // For a file or a pipe it is passed on as it comes, byte for byte.
    let mut held = Vec::new();
    let output: Sink = if globals.json || is_terminal {
        Box::new(|_, bytes| held.write_all(bytes))
    } else {
        Box::new(|_, bytes| stdout.write_all(bytes))
    };
    let topic = Topic::Diff(arguments.many.or_one(arguments.id));
    let answer = gateway.query(
        Query { topic, context: context_of(globals)?, route: Route::default() },
        &mut Io { input: None, output, cancel: globals.cancel() },
    );
    if output::is_lost() {
        return Ok(status::FAILED);
    }
    let (mut answer, text) = (answer?, String::from_utf8_lossy(&held));
    strings(&answer, "warnings").iter().for_each(|warning| remark(warning));
    if let Some(fields) = answer.as_object_mut().filter(|_| globals.json) {
        fields.insert("diff".into(), text.into());
        print_json(&answer);
    } else if is_terminal {
        print_with(|out| print_for_terminal(&text, std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty()), out));
    }
    Ok(status::OK)
}

/// Control characters in a file are spelt out.
fn print_for_terminal(diff: &str, in_colour: bool, out: &mut dyn Write) -> io::Result<()> {
    for line in diff.lines().map(lines) {
        let colour = match line.as_bytes() {
            _ if !in_colour => None,
            [b'#', ..] | [b'-', b'-', b'-', b' ', b'a' | b'/', ..] | [b'+', b'+', b'+', b' ', b'b' | b'/', ..] => {
                Some(1)
            }
            [b'-', ..] => Some(31),
            [b'+', ..] => Some(32),
            [b'@', ..] => Some(36),
            _ => None,
        };
        match colour {
            Some(code) => writeln!(out, "\x1b[{code}m{line}\x1b[0m")?,
            None => writeln!(out, "{line}")?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_cannot_colour_the_terminal() {
        let mut out = Vec::new();
        print_for_terminal("+\x1b[2J\n same\n", true, &mut out).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), "\x1b[32m+\\u{1b}[2J\x1b[0m\n same\n");
    }
}
