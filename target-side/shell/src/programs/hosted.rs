//! Commands that a platform's own tool runs beside the hosted application, as `heroku run` does.

use hookgate_config::commands::Role;

use super::{Call, Effects};
use crate::rules::matches_exactly;
use crate::word::Word;

pub(super) fn follow(call: &Call, effects: &mut Effects) {
    for command in call.with_role(Role::Hosted).into_iter().chain(after_subcommand(call)) {
        effects.start_in_container(&["sh".into(), "-c".into(), command], std::iter::empty());
    }
}

fn after_subcommand(call: &Call) -> Option<Word> {
    let first = call.program.hosts_after.iter().find_map(|pattern| {
        let (leading, rest) = call.arguments.operands.split_at_checked(pattern.split_whitespace().count())?;
        rest.first().filter(|_| matches_exactly(pattern, leading))
    })?;
    Some(Word::joined(call.words.get(call.words.iter().position(|word| word == first)?..)?, " "))
}
