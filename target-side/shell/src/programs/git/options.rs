//! The options of Git's subcommands.

use crate::arguments::Arguments;
use crate::word::Word;

fn valued_options(subcommand: &str) -> &'static str {
    match subcommand {
        "checkout" => "-b -B --orphan --conflict --pathspec-from-file",
        "switch" => "-c -C --create --force-create --orphan --conflict",
        "restore" => "-s --source --conflict --pathspec-from-file",
        "fetch" => "-j -o --depth --deepen --filter --refmap --upload-pack",
        "update-ref" => "-m",
        "clean" => "-e --exclude",
        "push" => "-o --push-option --repo --receive-pack --exec",
        "commit" | "stash" | "merge" | "tag" => "-m -F -C -s -X --message --file --author --date",
        "clone" => "-b -o -c -j --branch --depth --origin --filter --reference --config",
        "branch" => "-u --contains --no-contains --merged --no-merged --sort --format --points-at",
        "config" => "-f --file --type",
        "worktree" | "init" => "-b -B --reason",
        "rebase" => "-x -s -X --exec --onto",
        "archive" => "-o --output --format --prefix",
        "grep" => "-e -f -A -B -C -m",
        _ => "--output",
    }
}

/// The long options that a verdict depends on. One that another starts with comes first.
fn telling_options(subcommand: &str) -> &'static str {
    match subcommand {
        "reset" => "--hard --keep --merge --recurse-submodules",
        "checkout" => {
            "--force --ours --orphan --theirs --track --merge --detach --recurse-submodules --pathspec-from-file"
        }
        "switch" => "--force --force-create --create --discard-changes --detach --orphan --track --recurse-submodules",
        "restore" => "--source --staged --worktree --ours --theirs --merge --recurse-submodules --pathspec-from-file",
        "clean" => "--force --interactive --dry-run --exclude",
        "rm" | "mv" => "--force --cached --dry-run",
        "branch" => "--force --delete --move --copy --remotes --list",
        "tag" => "--force --delete --list",
        "push" => "--force --force-with-lease --delete --dry-run --mirror --prune --all --branches --tags",
        "rebase" => "--abort --skip --exec",
        "worktree" | "fetch" | "add" | "checkout-index" => "--force --all",
        "read-tree" => "--reset",
        _ => "",
    }
}

/// Git takes any start of a long option. Where a start could be several, Git fails, and any reading will do.
pub(super) fn arguments_of(subcommand: &str, words: &[Word]) -> Arguments {
    let in_full = |word: &Word| {
        let (name, value) = word.split_once('=').map_or((word.clone(), None), |(name, value)| (name, Some(value)));
        let start = name.known().filter(|name| name.len() > 2 && name.starts_with("--"))?;
        let name = Word::from(telling_options(subcommand).split(' ').find(|option| option.starts_with(start))?);
        Some(value.map_or_else(|| name.clone(), |value| name.clone() + "=" + &value))
    };
    let options =
        words.iter().take_while(|word| *word != "--").map(|word| in_full(word).unwrap_or_else(|| word.clone()));
    let words: Vec<Word> = options.chain(words.iter().skip_while(|word| *word != "--").cloned()).collect();
    Arguments::with_valued(valued_options(subcommand), &words, None)
}
