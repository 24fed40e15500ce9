//! Programs that run a command on names they are given or find: `xargs`, `parallel` and `fd`.

use regex_lite::RegexBuilder;

use super::Call;
use crate::facts::Act;
use crate::shell::analysis::{Analysis, Context};
use crate::shell::arguments::Arguments;
use crate::shell::pattern::wildcard_match;
use crate::shell::text::{UNKNOWN, base_name, from_os, is_unknown, join, listed, to_path, unescape};
use crate::shell::world::{Input, World};

/// Splits as `xargs` does by default: at blanks, minding quotes and backslashes.
fn split_quoted(text: &str) -> Vec<String> {
    let (mut items, mut quote, mut chars) = (vec![String::new()], None, text.chars());
    while let Some(c) = chars.next() {
        let kept = match (quote, c) {
            (None, '\'' | '"') => quote.replace(c),
            (Some(open), _) if open == c || c == '\n' => quote.take().and((c == '\n').then_some(UNKNOWN)),
            (None, '\\') => chars.next(),
            (None, ' ' | '\t' | '\n' | '\0') => {
                items.push(String::new());
                None
            }
            _ => Some(c),
        };
        items.last_mut().into_iter().for_each(|item| item.extend(kept));
    }
    items.retain(|item| !item.is_empty());
    items
}

/// How the names reach the command.
pub(super) enum Feed<'a> {
    Appended {
        each: bool,
    },
    /// Once for each name, in place of this text.
    Replacing(&'a str),
    /// All at once, in place of the word `{}`.
    Spliced,
}

impl Analysis<'_> {
    pub(super) fn feed(&mut self, command: &[String], names: &[String], feed: &Feed, in_bulk: bool, world: &World) {
        let world = World { input: Some(Input::new("")), ..world.clone() };
        let context = Context { fed: true, ..self.context };
        if names.is_empty() {
            // The program is judged even so, since there may be names by the time it runs.
            let context = Context {
                unreached: matches!(feed, Feed::Replacing(_) | Feed::Spliced) || context.unreached,
                ..context
            };
            return self.within(context, |this| this.start(command, &world));
        }
        let at_once = matches!(feed, Feed::Spliced | Feed::Appended { each: false });
        for batch in names.chunks(if at_once { names.len() } else { 1 }) {
            let argv: Vec<String> = match (feed, batch) {
                (Feed::Replacing(mark), [name]) => {
                    let cost = command.iter().map(|word| word.len() + word.matches(mark).count() * name.len()).sum();
                    if !self.spend(cost) {
                        return;
                    }
                    command.iter().map(|word| word.replace(mark, name)).collect()
                }
                (Feed::Spliced, _) => {
                    let at = command.iter().position(|word| word == "{}").unwrap_or(command.len());
                    command.iter().take(at).chain(batch).chain(command.iter().skip(at + 1)).cloned().collect()
                }
                _ => [command, batch].concat(),
            };
            self.within(Context { in_bulk: context.in_bulk || in_bulk, ..context }, |this| this.start(&argv, &world));
        }
    }

    pub(super) fn xargs(&mut self, call: &mut Call, world: &World) {
        let arguments = &call.arguments;
        let text = self.content(arguments.value("-a --arg-file").unwrap_or("-"), world);
        let is_parallel = call.name == "parallel";
        let mut parts = arguments.operands.splitn(2, |word| is_parallel && word == ":::");
        let mut command =
            parts.next().filter(|command| !command.is_empty()).map_or_else(|| vec!["echo".into()], <[String]>::to_vec);
        let has_braces = is_parallel && command.iter().any(|word| word.contains("{}"));
        let mark = arguments
            .value("-I -i -J --replace")
            .or((arguments.has("-i --replace") || has_braces).then_some("{}"))
            .filter(|mark| !mark.is_empty());
        let delimiter = arguments.value("-d --delimiter").and_then(|text| unescape(text).chars().next());
        let delimiter = delimiter
            .or(arguments.has("-0 --null").then_some('\0'))
            .or((mark.is_some() || is_parallel).then_some('\n'));
        let names = match (parts.next(), delimiter) {
            (Some(names), _) => names.to_vec(),
            // Where a listing's own separator was not followed, its lines still are the names.
            (None, Some(delimiter)) => {
                text.split([delimiter, '\n']).filter(|name| !name.is_empty()).map(String::from).collect()
            }
            (None, None) => split_quoted(&text),
        };
        if is_parallel && command.iter().any(|word| word.contains(' ')) {
            command = vec!["sh".into(), "-c".into(), command.join(" ") + if has_braces { "" } else { " {}" }];
        }
        let each = is_parallel || arguments.value("-n -L --max-args") == Some("1");
        let feed = mark
            .or((is_parallel && command.first().is_some_and(|first| first == "sh")).then_some("{}"))
            .map_or(Feed::Appended { each }, Feed::Replacing);
        self.feed(&command, &names, &feed, names.len() > 1, world);
        call.hands_on();
        call.run.transparent &= !is_parallel;
    }

    pub(super) fn fd(&mut self, call: &mut Call, world: &World) {
        let action = call.words.iter().position(|word| listed("-x -X --exec --exec-batch", word));
        let (own, command) = call.words.split_at_checked(action.unwrap_or(call.words.len())).unwrap_or_default();
        let arguments = Arguments::of(call.program, own, None);
        let roots = Some(arguments.operands_from(1).to_vec())
            .filter(|roots| !roots.is_empty())
            .unwrap_or_else(|| vec![".".into()]);
        roots.iter().for_each(|root| self.touch(Act::Look, root, world));
        if action.is_none() && !self.output_is_used {
            return;
        }
        let found =
            roots.iter().map(|root| self.fd_matches(root, &arguments, world).unwrap_or_else(|| vec![UNKNOWN.into()]));
        let names: Vec<String> = found.flatten().collect();
        self.swept = false;
        match command.split_first() {
            Some((_, command)) => {
                let command: Vec<String> = command.iter().take_while(|word| *word != ";").cloned().collect();
                let feed = if command.iter().any(|word| word.contains("{}")) {
                    Feed::Replacing("{}")
                } else {
                    Feed::Appended { each: true }
                };
                self.feed(&command, &names, &feed, names.len() > 1, world);
            }
            None => names.iter().for_each(|name| self.print(&format!("{name}\n"))),
        }
        call.printed = true;
    }

    fn fd_matches(&mut self, root: &str, arguments: &Arguments, world: &World) -> Option<Vec<String>> {
        let (directory, pattern) = (world.absolute(root), arguments.operand(0).unwrap_or_default());
        (self.is_here() && !is_unknown(&directory) && !is_unknown(pattern) && pattern.len() < 256).then_some(())?;
        let is_glob = arguments.has("-g --glob");
        let regex = RegexBuilder::new(if is_glob { "" } else { pattern })
            .size_limit(1 << 16)
            .case_insensitive(true)
            .build()
            .ok()?;
        let mut walk = ignore::WalkBuilder::new(to_path(&directory));
        walk.standard_filters(!arguments.has("-I -u --no-ignore --unrestricted")).git_global(false);
        walk.hidden(!arguments.has("-H -u --hidden --unrestricted"));
        let mut names = Vec::new();
        for entry in walk.build().flatten().filter(|entry| entry.depth() > 0) {
            self.visit().then_some(())?;
            let path = join(root, &from_os(entry.path().strip_prefix(to_path(&directory)).ok()?.as_os_str()));
            let name = if arguments.has("-p --full-path") { &path } else { base_name(&path) };
            let is_directory = entry.file_type().is_some_and(|kind| kind.is_dir());
            let any =
                |options, fits: &dyn Fn(&str) -> bool| !arguments.has(options) || arguments.values(options).any(fits);
            let is_match = regex.is_match(name) && (!is_glob || wildcard_match(pattern, name));
            if is_match
                && any("-t --type", &|kind| kind.starts_with('d') == is_directory)
                && any("-e --extension", &|end| name.ends_with(end))
            {
                names.push(path);
            }
        }
        Some(names)
    }
}
