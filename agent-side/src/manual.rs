//! Completions and the man page, both made from the command line's definition.

use clap::CommandFactory;
use hookgate_protocol::Failure;

use crate::cli::Cli;
use crate::{output, status};

pub(crate) fn completions(shell: clap_complete::Shell) -> Result<u8, Failure> {
    let mut text = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hookgate", &mut text);
    output::print_with(|out| out.write_all(&text));
    Ok(status::OK)
}

pub(crate) fn man_page() -> Result<u8, Failure> {
    let mut text = Vec::new();
    clap_mangen::Man::new(Cli::command())
        .render(&mut text)
        .map_err(|error| Failure::io("cannot make the page", error))?;
    output::print_with(|out| out.write_all(&text));
    Ok(status::OK)
}
