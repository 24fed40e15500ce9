//! `fd`, judged on what it really matches.

use hookgate_protocol::Kind;
use regex_lite::RegexBuilder;

use super::effects::Launch;
use super::feed::Feed;
use super::{Call, Effects};
use crate::arguments::Arguments;
use crate::effect::Act;
use crate::host::Skip;
use crate::pattern::wildcard_match;
use crate::word::{Unknown, Word};

const LONGEST_PATTERN: usize = 256;

pub(super) fn fd(call: &Call, effects: &mut Effects) {
    let mut parts = call.words.splitn(2, |word| word.is_one_of("-x -X --exec --exec-batch"));
    let (arguments, command) = (Arguments::of(call.program, parts.next().unwrap_or_default(), None), parts.next());
    let here = [Word::from(".")];
    let roots = Some(arguments.operands_from(1)).filter(|roots| !roots.is_empty()).unwrap_or(&here);
    roots.iter().for_each(|root| effects.files().touch(Act::Look, root));
    if command.is_none() && !call.output_is_used {
        return;
    }
    let mut names = Vec::new();
    for root in roots {
        let found = call.is_here.then(|| matches(root, &arguments, effects)).flatten();
        names.extend(found.unwrap_or_else(|| vec![Unknown::Any.into()]));
    }
    effects.lists_whole_tree(false);
    match command.and_then(|words| words.split(|word| word == ";").next()) {
        Some(command) => {
            let has_mark = command.iter().any(|word| word.contains("{}"));
            let feed = if has_mark { Feed::Replacing("{}") } else { Feed::AppendedEach };
            feed.run(command, &names, Launch { in_bulk: names.len() > 1, ..Launch::default() }, effects);
        }
        None => names.into_iter().for_each(|name| effects.print(&(name + "\n"))),
    }
    effects.prints_no_more();
}

/// `None` if they cannot all be known.
fn matches(root: &Word, arguments: &Arguments, effects: &mut Effects) -> Option<Vec<Word>> {
    let (directory, pattern) = (effects.files().absolute(root), arguments.operand_or(0, ""));
    if directory.is_unknown() || pattern.is_unknown() || pattern.len() >= LONGEST_PATTERN {
        return None;
    }
    let is_glob = arguments.has("-g --glob");
    let source = if is_glob { "".into() } else { pattern.lossy() };
    let regex = RegexBuilder::new(&source).size_limit(1 << 16).case_insensitive(true).build().ok()?;
    let skip = Skip {
        hidden: !arguments.has("-H -u --hidden --unrestricted"),
        ignored: !arguments.has("-I -u --no-ignore --unrestricted"),
    };
    let passes = |option, fits: &dyn Fn(&Word) -> bool| !arguments.has(option) || arguments.values(option).any(fits);
    let mut names = Vec::new();
    for (relative, kind) in effects.host().search(&directory.to_path(), skip).flatten() {
        effects.visit().then_some(())?;
        let path = root.join(&Word::from_os(relative));
        let name = if arguments.has("-p --full-path") { &path } else { &path.base_name() };
        let is_match = regex.is_match(&name.lossy())
            && (!is_glob || wildcard_match(&pattern, name))
            && passes("-t --type", &|wanted| wanted.starts_with('d') == (kind == Kind::Directory))
            && passes("-e --extension", &|end| name.ends_with(&*end.lossy()));
        names.extend(is_match.then_some(path));
    }
    Some(names)
}
