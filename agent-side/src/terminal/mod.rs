//! Prompts on the controlling terminal, which an agent's pipes cannot answer. Without one the answer is no.

mod device;
pub(crate) mod interrupt;

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::sync::Mutex;

use hookgate_gateway::Prompt;
use hookgate_protocol::lock;
use hookgate_protocol::text::lines;

/// Several hosts may have a prompt at once.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub(crate) fn is_present() -> bool {
    device::open().is_some()
}

/// The line that the person typed.
pub(crate) fn prompt(prompt: &Prompt) -> Option<String> {
    let _turn = lock(&ONE_AT_A_TIME);
    let terminal = device::open()?;
    // Echo is off before the first character of the prompt is drawn.
    if prompt.echo {
        device::show_typing(&terminal)?;
    } else {
        interrupt::listen();
        device::hide_typing(&terminal)?;
    }
    let answer = read_answer(&terminal, &prompt.text);
    device::restore();
    answer
}

fn read_answer(mut terminal: &File, text: &str) -> Option<String> {
    terminal.write_all(lines(text).as_bytes()).ok()?;
    let mut answer = String::new();
    let length = BufReader::new(terminal).read_line(&mut answer).ok()?;
    (length > 0).then(|| answer.trim_end_matches(['\r', '\n']).into())
}

pub(crate) fn confirm(question: &str) -> bool {
    let answer = prompt(&Prompt { text: format!("{question} [y/N] "), echo: true });
    answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
