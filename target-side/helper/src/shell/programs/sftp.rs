//! `sftp`, judged as the `scp` and `ssh` commands that would do the same.

use super::Call;
use crate::shell::analysis::Analysis;
use crate::shell::text::{is_unknown, join};
use crate::shell::world::{Input, World};

impl Analysis<'_> {
    pub(super) fn sftp(&mut self, call: &Call, world: &World) {
        let arguments = &call.arguments;
        let Some(destination) = arguments.operand(0) else { return };
        let (host, start) = destination.split_once(':').unwrap_or((destination, ""));
        let routing = arguments.options.iter().filter(|given| given.is("-F -J -o -P"));
        let routing: Vec<String> =
            routing.flat_map(|given| [given.name.clone()].into_iter().chain(given.value.clone())).collect();
        let batch = match arguments.value("-b") {
            Some(file) => self.content(file, world),
            None => world.stdin().unwrap_or_default().into(),
        };
        let inner = World { input: Some(Input::new("")), ..world.clone() };
        let mut run = |program: &str, operands: &[&str]| {
            let port = |word: &String| if program == "ssh" && word == "-P" { "-p".into() } else { word.clone() };
            let words = routing.iter().map(port).chain(operands.iter().map(|&word| word.into()));
            self.start(&[program.into()].into_iter().chain(words).collect::<Vec<_>>(), &inner);
        };
        if batch.is_empty() && !start.is_empty() {
            return run("scp", &[destination, arguments.operand(1).unwrap_or(".")]);
        }
        let mut directory = start.to_owned();
        for line in batch.lines().filter(|line| !is_unknown(line)) {
            let words = line.trim_start_matches(['-', '@', ' ']).split_whitespace();
            let words: Vec<&str> =
                words.filter(|word| !word.starts_with('-')).map(|word| word.trim_matches(['"', '\''])).collect();
            let there = |path: &str| format!("{host}:{}", join(&directory, path));
            match words.as_slice() {
                ["cd", to] => directory = join(&directory, to),
                ["put" | "mput" | "reput", from, to @ ..] => {
                    run("scp", &["-r", from, &there(to.first().unwrap_or(&"."))])
                }
                ["get" | "mget" | "reget", from, to @ ..] => run("scp", &[&there(from), to.first().unwrap_or(&".")]),
                ["rm", path] => run("ssh", &[host, "rm", "--", &join(&directory, path)]),
                ["rename", from, to] => run("ssh", &[host, "mv", "--", &join(&directory, from), &join(&directory, to)]),
                _ => {}
            }
        }
    }
}
