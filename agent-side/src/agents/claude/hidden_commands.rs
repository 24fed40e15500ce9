//! Tools of Claude Code that run commands which they do not show.

use std::fs;
use std::path::{Path, PathBuf};

use hookgate_config::read_text;
use hookgate_protocol::Failure;
use hookgate_protocol::text::shell_quote;

use crate::tool_call::{Action, ToolCall};

/// The linked worktree around `directory`, and its Git directory. A submodule's has no `commondir`.
fn worktree_around(directory: &Path) -> Option<(&Path, PathBuf)> {
    directory.ancestors().find_map(|top| {
        let git_directory = top.join(fs::read_to_string(top.join(".git")).ok()?.strip_prefix("gitdir:")?.trim());
        git_directory.join("commondir").exists().then_some((top, git_directory))
    })
}

/// `ExitWorktree` can remove the worktree that the session is in, and its branch.
pub(super) fn of_worktree_exit(call: ToolCall) -> Result<Action, Failure> {
    let arguments = call.arguments()?;
    let is_removal = arguments.optional(&["action"])? == Some("remove");
    let Some((top, git_directory)) = worktree_around(call.paths().cwd).filter(|_| is_removal) else {
        return Ok(call.other());
    };
    let top = top.to_string_lossy();
    let git = format!("git -C {}", shell_quote(&top));
    let removal = format!("{git} worktree remove {}", shell_quote(&top));
    if arguments.get(&["discard_changes"]).is_none_or(|discards| discards == false) {
        return Ok(call.like_commands([removal]));
    }
    let head =
        fs::read_to_string(git_directory.join("HEAD")).map_err(|error| Failure::io("cannot read HEAD", error))?;
    let branch = head.trim().strip_prefix("ref: refs/heads/");
    let deletion = branch.map(|branch| format!("{git} branch -D {}; ", shell_quote(branch))).unwrap_or_default();
    Ok(call.like_commands([format!("{deletion}{removal} --force")]))
}

/// `Skill` runs the `!` commands in a skill's file. `account` is the account's own `.claude`.
pub(super) fn of_skill(call: ToolCall, account: &Path) -> Result<Action, Failure> {
    let arguments = call.arguments()?;
    let name = arguments.text(&["skill"])?.trim().trim_start_matches('/').replace(':', "/");
    let given = arguments.optional(&["args"])?.unwrap_or_default();
    let roots = call.paths().cwd.ancestors().map(|directory| directory.join(".claude")).chain([account.into()]);
    let files = roots.flat_map(|root| {
        [format!("skills/{name}/SKILL.md"), format!("commands/{name}.md")].map(|file| root.join(file))
    });
    let mut commands = Vec::new();
    for file in files.filter(|file| file.is_file()) {
        let text = read_text(&file).map_err(|error| Failure::invalid(error.to_string()))?.unwrap_or_default();
        let directory = file.parent().unwrap_or(&file).to_string_lossy();
        let fill = |command: &str| command.replace("${CLAUDE_SKILL_DIR}", &directory).replace("$ARGUMENTS", given);
        commands.extend(commands_in(&text).into_iter().map(fill));
    }
    commands.dedup();
    Ok(call.like_commands(commands))
}

/// A block that starts with three backticks and `!`, or a word that starts with `!` and a backtick.
fn commands_in(text: &str) -> Vec<&str> {
    let up_to = |end: &str, start: usize| Some(text.get(start..)?.split_once(end)?.0.trim());
    let blocks = text.match_indices("```!").filter_map(|(at, mark)| up_to("```", at + mark.len()));
    let starts_word =
        |at: usize| text.get(..at).is_some_and(|before| before.chars().next_back().is_none_or(char::is_whitespace));
    let inline = text
        .match_indices("!`")
        .filter(|(at, _)| starts_word(*at))
        .filter_map(|(at, mark)| up_to("`", at + mark.len()));
    blocks.chain(inline).filter(|command| !command.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marked_code_is_a_command() {
        let text = "!`a`\nState: !`git status` and `plain`, `wow!` or `x`\n```!\nb\nc\n```\n```sh\nd\n```\n!`open";
        assert_eq!(commands_in(text), ["b\nc", "a", "git status"]);
    }
}
