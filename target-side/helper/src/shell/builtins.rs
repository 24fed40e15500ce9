//! The commands that change the shell itself.

use std::rc::Rc;

use hookgate_protocol::Kind;

use super::analysis::Analysis;
use super::arguments::Arguments;
use super::syntax::{Assignment, leading_name};
use super::text::{UNKNOWN, from_os, is_exact, is_unknown, is_unknown_char, listed, to_path};
use super::world::{Flow, Options, Status, World};
use crate::facts::{About, RunFact, normalize};

fn set_option(options: &mut Options, name: &str, on: bool) {
    *match name {
        "e" | "errexit" => &mut options.exit_on_error,
        "u" | "nounset" => &mut options.exit_on_unset,
        "a" | "allexport" => &mut options.export_all,
        "f" | "noglob" => &mut options.no_glob,
        "dotglob" => &mut options.dot_glob,
        "nullglob" => &mut options.null_glob,
        "globstar" => &mut options.glob_star,
        _ => return,
    } = on;
}

/// Applies the options of `set` or of a shell, and returns the words after them.
pub(super) fn set_options<'w>(words: &'w [String], options: &mut Options) -> &'w [String] {
    let mut words = words.iter();
    while let Some(word) = words.as_slice().first().filter(|word| word.starts_with(['-', '+'])) {
        words.next();
        if word == "--" || word == "-" {
            break;
        }
        if listed("--rcfile --init-file", word) {
            words.next();
        }
        for letter in word.chars().skip(1).filter(|_| !word.starts_with("--")) {
            let name =
                if matches!(letter, 'o' | 'O') { words.next().cloned().unwrap_or_default() } else { letter.into() };
            set_option(options, &name, word.starts_with('-'));
        }
    }
    words.as_slice()
}

impl Analysis<'_> {
    /// Records a builtin, so that a rule can still object to it.
    fn record_builtin(&mut self, argv: &[String]) {
        self.fact(About::Run(RunFact {
            argv: argv.to_vec(),
            look_only: true,
            transparent: true,
            ..RunFact::default()
        }));
    }

    /// bash runs the substitutions in a subscript, even in a quoted one.
    pub(super) fn check_names<'n>(&mut self, mut names: impl Iterator<Item = &'n String>) {
        if names.any(|name| name.split('=').next().is_some_and(|name| name.contains('[') || is_unknown(name))) {
            self.strict_doubt("a variable name that is not plain");
        }
    }

    /// Follows `export` and its kin, and says whether the command is one of them.
    pub(super) fn declaration(&mut self, argv: &[String], declared: &[Assignment], world: &mut World) -> bool {
        let Some((name, words)) =
            argv.split_first().filter(|(name, _)| listed("export local declare typeset readonly", name))
        else {
            return false;
        };
        self.record_builtin(argv);
        if name == "local" && !self.context.in_function {
            // It fails, but only after its words have been expanded.
            declared.iter().for_each(|assignment| self.assignment(assignment, &mut world.clone()));
            world.status = Status::Unknown;
            return true;
        }
        let arguments = Arguments::with_valued("", words, None);
        self.check_names(arguments.operands.iter());
        if arguments.has("-n -i") || arguments.operands.iter().any(|word| word.contains("=(")) {
            self.strict_doubt("a variable with special attributes");
        }
        world.options.sourced |= arguments.operands.iter().any(|word| word.starts_with(is_unknown_char));
        let names = || {
            declared
                .iter()
                .map(|assignment| assignment.name.as_str())
                .chain(arguments.operands.iter().map(|word| leading_name(word)))
        };
        if name == "local" {
            world
                .shadowed
                .extend(names().map(|name| (name.into(), world.variables.get(name).cloned())).collect::<Vec<_>>());
        }
        declared.iter().for_each(|assignment| self.assignment(assignment, world));
        for (name, value) in arguments.operands.iter().filter_map(|word| word.split_once('=')) {
            self.assign(name, vec![value.into()], world);
        }
        for variable in names().filter(|variable| !variable.is_empty()) {
            let values = if arguments.has("-n -A") && name != "export" {
                vec![UNKNOWN.into()]
            } else {
                self.values(variable, world)
            };
            self.assign(variable, values, world);
            world.variable_mut(variable).exported |= name == "export" || arguments.has("-x");
        }
        world.status = Status::Expected;
        true
    }

    /// Follows a builtin, and says whether the command is one.
    pub(super) fn builtin(&mut self, argv: &[String], world: &mut World) -> bool {
        let Some((name, words)) = argv.split_first() else { return false };
        let earlier_status = std::mem::replace(&mut world.status, Status::Expected);
        match name.as_str() {
            "cd" | "pushd" | "popd" => self.change_directory(name, words, world),
            "exit" | "logout" => world.flow = Flow::Exiting,
            // Out of place, these only print an error.
            "return" if !self.context.in_function => world.status = Status::Unknown,
            "break" | "continue" if !self.context.in_loop => {}
            "return" => (world.flow, world.status) = (Flow::Returning, Status::Unknown),
            "break" => world.flow = Flow::Breaking,
            "continue" => world.flow = Flow::Continuing,
            "set" => {
                let rest = set_options(words, &mut world.options);
                if !rest.is_empty() || words.last().is_some_and(|last| last == "--") {
                    world.positional = Rc::new(world.positional.iter().take(1).chain(rest).cloned().collect());
                }
                if words.iter().any(|word| word == "keyword" || word.starts_with('-') && word.contains('k')) {
                    self.strict_doubt("`set -k`");
                }
            }
            "shopt" => words
                .iter()
                .for_each(|word| set_option(&mut world.options, word, !words.iter().any(|word| word == "-u"))),
            "shift" => {
                let count = words.first().and_then(|count| count.parse::<usize>().ok()).unwrap_or(1);
                self.spend(16 * world.positional.len());
                let kept = world.positional.iter().take(1).chain(world.positional.iter().skip(count.saturating_add(1)));
                if count < world.positional.len() {
                    world.positional = Rc::new(kept.cloned().collect());
                } else {
                    world.status = Status::Unknown;
                }
            }
            "unset" => {
                self.check_names(words.iter());
                for name in words.iter().filter(|word| !word.starts_with('-')) {
                    if world.functions.contains_key(name) {
                        Rc::make_mut(&mut world.functions).remove(name);
                    }
                    self.assign(name, Vec::new(), world);
                }
            }
            "read" => self.read(words, world),
            "mapfile" | "readarray" => {
                let arguments = Arguments::with_valued("-d -n -O -s -u -C -c", words, None);
                if arguments.has("-C") {
                    self.strict_doubt("a callback");
                }
                let text = self.content("-", world);
                let lines = text.split_terminator(['\n', '\0']).map(String::from).collect();
                self.assign(arguments.operand(0).unwrap_or("MAPFILE"), lines, world);
            }
            "getopts" => {
                words.iter().skip(1).take(1).for_each(|name| self.assign(name, vec![UNKNOWN.into()], world));
                world.status = Status::Unknown;
            }
            "let" => {
                words.iter().for_each(|word| self.evaluate(word, world));
                world.status = Status::Unknown;
            }
            "trap" => world.traps.extend(
                words
                    .iter()
                    .find(|word| !word.starts_with('-'))
                    .filter(|_| words.len() > 1)
                    .map(|text| text.as_str().into()),
            ),
            "alias" | "hash" | "enable" if words.iter().any(|word| word != "-r") => {
                self.strict_doubt(&format!("`{name}`"))
            }
            ":" | "wait" | "umask" | "ulimit" | "unalias" | "alias" | "hash" | "dirs" | "disown" => {}
            _ => {
                world.status = earlier_status;
                return self.declaration(argv, &[], world);
            }
        }
        self.record_builtin(argv);
        true
    }

    fn change_directory(&mut self, name: &str, words: &[String], world: &mut World) {
        let arguments = Arguments::with_valued("", words, None);
        let target = match (name, arguments.operand(0)) {
            ("popd", _) | ("pushd", None) => world.pushed_directories.pop().map(|directory| directory.to_string()),
            (_, Some("-")) => self.value("OLDPWD", world),
            (_, Some(directory)) => Some(directory.into()),
            (_, None) => self.value("HOME", world),
        };
        let Some(target) = target else { return world.status = Status::Failed };
        // Several lines are several candidates, as after `head -1`.
        let searches = !target.starts_with(['/', '.']) && world.variables.contains_key("CDPATH");
        let path = if target.contains('\n') || searches || target.len() > 4096 {
            format!("/{UNKNOWN}")
        } else {
            world.absolute(&target)
        };
        let before = world.clone();
        world.cwd = self.directory(&path, arguments.has("-P")).into();
        world.status = Status::Succeeded;
        world.pushed_directories.extend((name == "pushd").then(|| before.cwd.clone()));
        if self.is_here() && is_exact(&path) && self.kind(&world.cwd) != Kind::Directory
            || self.scope.host.enforced && self.disturbed
        {
            self.alternatives.push(World { status: Status::Failed, ..before.clone() });
        }
        let previous = vec![before.cwd.to_string()];
        drop(before);
        self.assign("OLDPWD", previous, world);
        if world.variables.contains_key("PWD") {
            world.restore("PWD".into(), None);
        }
    }

    /// `cd` folds `..` as text, where every other program follows the kernel.
    fn directory(&self, path: &str, physical: bool) -> String {
        if is_unknown(path) || path.len() > 4096 {
            return format!("/{UNKNOWN}");
        }
        if !is_exact(path) {
            return path.into();
        }
        let logical = normalize(&to_path(path));
        let resolved =
            (self.is_here() && (physical || !logical.is_dir())).then(|| to_path(path).canonicalize().ok()).flatten();
        from_os(resolved.unwrap_or(logical).as_os_str())
    }

    fn read(&mut self, words: &[String], world: &mut World) {
        let arguments = Arguments::with_valued("-a -d -i -n -N -p -t -u", words, None);
        self.check_names(arguments.operands.iter());
        let delimiter = arguments.value("-d").map_or('\n', |text| text.chars().next().unwrap_or('\0'));
        let input = world.input.as_mut().filter(|_| !arguments.has("-u -n -N"));
        let line = input.and_then(|input| {
            let line = input.rest().split_inclusive(delimiter).next().unwrap_or_default().to_owned();
            input.consumed += line.len();
            Some(line).filter(|line| !is_unknown(line))
        });
        world.status = Status::of(line.as_ref().map(|line| !line.is_empty()));
        let separators = self.value("IFS", world).unwrap_or_else(|| " \t\n".into());
        let is_space = |c: char| c.is_ascii_whitespace() && separators.contains(c);
        let mut rest = line.as_deref().map(|line| line.trim_end_matches(delimiter).trim_matches(is_space));
        if let Some(array) = arguments.value("-a") {
            let fields = rest.map(|rest| {
                rest.split(|c| separators.contains(c)).filter(|field| !field.is_empty()).map(String::from).collect()
            });
            return self.assign(array, fields.unwrap_or_else(|| vec![UNKNOWN.into()]), world);
        }
        let names = if arguments.operands.is_empty() { &["REPLY".into()] } else { arguments.operands.as_slice() };
        for (position, name) in names.iter().enumerate() {
            let is_last = position + 1 == names.len();
            let split = rest.map(|rest| rest.split_once(|c| !is_last && separators.contains(c)).unwrap_or((rest, "")));
            self.assign(name, vec![split.map_or_else(|| UNKNOWN.into(), |(field, _)| field.into())], world);
            rest = split.map(|(_, after)| after.trim_start_matches(is_space));
        }
    }
}
