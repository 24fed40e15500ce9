//! Completions and the man page, both made from the command line's definition.

use std::io::Write;

use clap::CommandFactory;
use hookgate_protocol::Failure;

use crate::cli::Cli;
use crate::status;

fn print(text: &[u8]) -> Result<u8, Failure> {
    std::io::stdout().write_all(text).map(|()| status::OK).map_err(|error| Failure::io("cannot print", error))
}

pub(crate) fn completions(shell: clap_complete::Shell) -> Result<u8, Failure> {
    let mut text = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hookgate", &mut text);
    print(&text)
}

pub(crate) fn man_page() -> Result<u8, Failure> {
    let mut text = Vec::new();
    clap_mangen::Man::new(Cli::command())
        .render(&mut text)
        .map_err(|error| Failure::io("cannot make the page", error))?;
    print(&text)
}
