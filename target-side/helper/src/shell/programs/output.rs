//! What the simplest programs print, so that substitutions and pipes resolve.
//!
//! A filter is taken to pass on every line where it might pass on any.

use hookgate_config::commands::Role;
use hookgate_protocol::Kind;
use hookgate_protocol::text::shell_quote;

use super::{Call, filters};
use crate::facts::resolve_or_normalize;
use crate::shell::analysis::Analysis;
use crate::shell::files::Made;
use crate::shell::rules::matches_exactly;
use crate::shell::text::{
    DIGITS, NAME, SETUP, UNKNOWN, base_name, from_os, is_exact, is_unknown, join, listed, parent_name, to_path,
    unescape,
};
use crate::shell::world::{Status, World};

const MOST_PRINTED: usize = 4 << 20;

pub(super) fn lines(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().fold(String::new(), |text, word| text + word.as_ref() + "\n")
}

fn echo(words: &[String]) -> String {
    let is_flag = |word: &&String| {
        word.strip_prefix('-').is_some_and(|rest| !rest.is_empty() && rest.chars().all(|c| "neE".contains(c)))
    };
    let (flags, words) = words.split_at_checked(words.iter().take_while(is_flag).count()).unwrap_or_default();
    let (flags, text) = (flags.concat(), words.join(" "));
    (if flags.contains('e') { unescape(&text) } else { text }) + if flags.contains('n') { "" } else { "\n" }
}

fn printf(words: &[String]) -> Option<String> {
    let (format, values) = words.split_first()?;
    let (format, mut values, mut text) = (unescape(format), values.iter(), String::new());
    loop {
        let (before, mut chars) = (values.len(), format.chars());
        while let Some(c) = chars.next() {
            let mut value = || values.next().map_or("", String::as_str);
            match (c == '%').then(|| chars.next()) {
                None => text.push(c),
                Some(Some('%')) => text.push('%'),
                Some(Some('s' | 'd' | 'i')) => text += value(),
                Some(Some('b')) => text += &unescape(value()),
                Some(Some('q')) => text += &shell_quote(value()),
                Some(_) => {
                    value();
                    text.push(if chars.find(char::is_ascii_alphabetic) == Some('d') { DIGITS } else { UNKNOWN });
                }
            }
        }
        if values.len() == 0 || values.len() == before {
            return Some(text);
        }
        (text.len() + format.len() * values.len() < MOST_PRINTED).then_some(())?;
    }
}

impl Analysis<'_> {
    pub(super) fn print_output(&mut self, call: &Call, world: &mut World) {
        match self.known_output(call, world) {
            Some(text) => self.print(&text),
            None => self.print_unknown(world),
        }
    }

    fn known_output(&mut self, call: &Call, world: &mut World) -> Option<String> {
        let (arguments, words) = (&call.arguments, call.words);
        if call.program.setup_commands.iter().any(|pattern| matches_exactly(pattern, &arguments.operands)) {
            return Some(SETUP.into());
        }
        let text = match call.name {
            "test" | "[" => {
                self.check_names(words.iter().filter(|_| words.iter().any(|word| word == "-v")));
                world.status = Status::of(
                    self.test(words.get(..words.len().saturating_sub(usize::from(call.name == "[")))?, world),
                );
                return Some(String::new());
            }
            "true" | "false" | "sleep" | "rm" | "mkdir" | "touch" | "chmod" => return Some(String::new()),
            "echo" => echo(words),
            "printf" => self.printf(words, world)?,
            "pwd" if arguments.has("-P") && self.is_here() => lines([self.resolved(".", world)]),
            "pwd" => lines([&world.cwd]),
            "mktemp" => lines([self.mktemp(call, world)]),
            "dirname" if !words.iter().any(|word| is_unknown(word)) => {
                lines(arguments.operands.iter().map(|path| parent_name(path)))
            }
            "basename" if arguments.options.is_empty() => {
                let name = base_name(arguments.operand(0)?);
                lines([arguments
                    .operand(1)
                    .and_then(|suffix| name.strip_suffix(suffix))
                    .filter(|rest| !rest.is_empty())
                    .unwrap_or(name)])
            }
            "realpath" | "readlink"
                if self.is_here()
                    && (call.name == "realpath" && arguments.options.is_empty() || arguments.has("-f -e -m")) =>
            {
                lines(arguments.operands.iter().map(|path| self.resolved(path, world)))
            }
            "whoami" => {
                lines([self.value("USER", world).filter(|_| !self.context.elevated).unwrap_or_else(|| NAME.into())])
            }
            "hostname" | "uname" | "arch" | "uuidgen" if arguments.options.len() < 2 && !arguments.has("-a -I -v") => {
                lines([NAME.to_string()])
            }
            "date" if !words.iter().any(|word| word.contains('/')) => lines([DIGITS.to_string()]),
            "id" if arguments.has("-u -g") && !arguments.has("-n") => lines([DIGITS.to_string()]),
            "seq" | "nproc" | "expr" => lines([DIGITS.to_string()]),
            "wc" if arguments.operands.is_empty() => lines([DIGITS.to_string()]),
            _ => return self.uncertain_output(call, world),
        };
        world.status = if listed("echo printf", call.name) { Status::Expected } else { Status::Succeeded };
        Some(text)
    }

    /// For programs that may well fail.
    fn uncertain_output(&mut self, call: &Call, world: &World) -> Option<String> {
        let arguments = &call.arguments;
        let files = || {
            call.roles().into_iter().filter(|(role, _)| *role == Role::Read).map(|(_, path)| path).collect::<Vec<_>>()
        };
        let input = |this: &mut Self| {
            let files = Some(files()).filter(|files| !files.is_empty()).unwrap_or_else(|| vec!["-".into()]);
            let texts = files.iter().map(|path| Some(this.content(path, world)).filter(|text| this.spend(text.len())));
            texts.collect::<Option<String>>()
        };
        match call.name {
            "which" | "command" => Some(lines(arguments.operands.iter().map(|name| join("/usr/bin", name)))),
            "cat" | "tac" | "sort" | "tee" => input(self),
            "head" | "tail" | "uniq" if !arguments.has("-c --bytes --count") => input(self),
            "grep" | "egrep" | "fgrep" if arguments.has("-q --quiet") => Some(String::new()),
            "grep" | "egrep" | "fgrep" | "cut" | "awk" | "sed" if self.output_is_used && files().is_empty() => {
                let input = world.stdin().filter(|input| self.spend(4096 + 8 * input.len()))?;
                filters::apply(call, input)
            }
            "grep" | "egrep" | "rg" if arguments.has("-l -L --files-with-matches") => {
                let found = |path: String| {
                    if self.kind(&world.absolute(&path)) == Kind::File {
                        path
                    } else {
                        join(&path, &UNKNOWN.to_string())
                    }
                };
                Some(lines(files().into_iter().map(found))).filter(|text| !text.is_empty())
            }
            "tr" if arguments.options.is_empty() => {
                let single = |index| unescape(arguments.operand(index)?).parse::<char>().ok();
                Some(world.stdin()?.replace(single(0)?, &single(1)?.to_string()))
            }
            "ls" if self.output_is_used && self.is_here() && !arguments.has("-l -R -s -i -g -o -n -F -p -m -C -x") => {
                self.listing(call, world)
            }
            _ => None,
        }
    }

    fn printf(&mut self, words: &[String], world: &mut World) -> Option<String> {
        match words {
            [option, name, rest @ ..] if option == "-v" => {
                self.check_names([name].into_iter());
                self.assign(name, vec![printf(rest).unwrap_or_else(|| UNKNOWN.into())], world);
                Some(String::new())
            }
            [option, rest @ ..] if option == "--" => printf(rest),
            [option, ..] if option.starts_with("-v") || is_unknown(option) => {
                self.strict_doubt("`printf -v`");
                None
            }
            _ => printf(words),
        }
    }

    fn resolved(&self, word: &str, world: &World) -> String {
        let path = world.absolute(word);
        if is_exact(&path) { from_os(resolve_or_normalize(&to_path(&path)).as_os_str()) } else { path }
    }

    fn mktemp(&mut self, call: &Call, world: &World) -> String {
        let (arguments, template) = (&call.arguments, call.arguments.operand(0));
        let temporary =
            || self.value("TMPDIR", world).filter(|directory| !directory.is_empty()).unwrap_or_else(|| "/tmp".into());
        let directory = arguments.value("-p --tmpdir").map(String::from);
        let directory = directory.or_else(|| (template.is_none() || arguments.has("-t --tmpdir")).then(temporary));
        self.serial += 1;
        let path =
            join(&directory.unwrap_or_default(), &format!("{}{}", template.unwrap_or("tmp.XXXXXXXX"), self.serial));
        let made = if arguments.has("-d --directory") { Made::Directory } else { Made::File(String::new()) };
        self.touch(crate::facts::Act::Create, &path, world);
        self.plan(&world.absolute(&path), made);
        path
    }

    fn listing(&mut self, call: &Call, world: &World) -> Option<String> {
        let (arguments, here) = (&call.arguments, [".".to_owned()]);
        let mut names = Vec::new();
        for word in if arguments.operands.is_empty() { &here } else { arguments.operands.as_slice() } {
            let path = Some(world.absolute(word)).filter(|path| !is_unknown(path))?;
            match self.kind(&path) {
                Kind::Directory if !arguments.has("-d --directory") => {
                    let shown = |name: &String| arguments.has("-a -A --all") || !name.starts_with('.');
                    names.extend(self.entries(&path)?.into_iter().map(|(name, _)| name).filter(shown));
                }
                Kind::Missing => {}
                _ => names.push(word.clone()),
            }
        }
        names.sort_unstable();
        Some(lines(names))
    }
}
