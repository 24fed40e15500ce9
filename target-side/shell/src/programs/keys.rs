//! Keys that `tmux` or `screen` types into a terminal.
//!
//! What runs there, and in which directory, cannot be seen. It is taken to be a shell in the command's own directory.

use super::effects::Launch;
use super::{Call, Effects};
use crate::arguments::Arguments;
use crate::word::Word;

fn typed(key: &Word) -> Word {
    match key.lossy().to_lowercase().as_str() {
        "enter" | "kpenter" | "c-m" | "c-j" | "c-c" | "c-u" => "\n".into(),
        "space" | "tab" => " ".into(),
        "escape" | "c-l" => Word::default(),
        _ => ["\\n", "\\r", "\\015", "^M", "\r"]
            .into_iter()
            .fold(key.clone(), |text, end| text.replace(end, &"\n".into())),
    }
}

pub(super) fn follow(call: &Call, effects: &mut Effects) {
    // tmux takes several commands, with `;` between them.
    for command in call.words.split(|word| word == ";") {
        let Some(words) = command.splitn(2, |word| word.is_one_of(&call.program.types_after)).nth(1) else { continue };
        let keys = Arguments::with_valued("-t -N -c", words, Some(0)).operands;
        let text = keys.iter().fold(Word::default(), |text, key| text + &typed(key));
        let launch = Launch { without_input: true, ..Launch::default() };
        if !effects.is_permitted() {
            effects.in_script(call.name, |effects| effects.start_shell(text, &launch));
        }
    }
}
