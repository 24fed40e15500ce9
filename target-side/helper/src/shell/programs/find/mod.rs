//! `find`, judged on what it really matches.

mod expression;

use std::fs::Metadata;

use super::Call;
use super::feeding::Feed;
use crate::facts::{Act, normalize};
use crate::shell::analysis::Analysis;
use crate::shell::files::Removal;
use crate::shell::text::{UNKNOWN, base_name, from_os, is_unknown, join, listed, parent_name, to_path};
use crate::shell::world::World;
use expression::{Action, Expression, Test};

struct Entry<'a> {
    shown: &'a str,
    on_disk: std::path::PathBuf,
    kind: std::fs::FileType,
    pruned: bool,
}

fn compare(wanted: &str, actual: u64) -> Option<bool> {
    let number: u64 = wanted.trim_start_matches(['+', '-']).parse().ok()?;
    Some(if wanted.starts_with('+') {
        actual > number
    } else if wanted.starts_with('-') {
        actual < number
    } else {
        actual == number
    })
}

fn size_matches(wanted: &str, metadata: &Metadata) -> Option<bool> {
    let units = [('c', 1), ('k', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)];
    let (number, unit) = units
        .into_iter()
        .find_map(|(suffix, unit)| Some((wanted.strip_suffix(suffix)?, unit)))
        .unwrap_or((wanted, 512));
    compare(number, metadata.len().div_ceil(unit))
}

impl Entry<'_> {
    /// `None` when it may go either way. `certain` says that the test is sure to be reached.
    fn passes(&mut self, test: &Test, certain: bool, matches: &mut [Vec<String>]) -> Option<bool> {
        let metadata = || self.on_disk.symlink_metadata().ok();
        match test {
            Test::All(tests) | Test::Any(tests) => {
                let (decisive, mut sure) = (matches!(test, Test::Any(_)), true);
                for test in tests {
                    match self.passes(test, certain && sure, matches) {
                        Some(outcome) if outcome == decisive => return Some(decisive),
                        outcome => sure &= outcome.is_some(),
                    }
                }
                sure.then_some(!decisive)
            }
            Test::Not(test) => self.passes(test, certain, matches).map(|outcome| !outcome),
            Test::Name { pattern, whole_path, folds_case } => {
                let text = if *whole_path { self.shown } else { base_name(self.shown) };
                Some(if *folds_case { pattern.matches(&text.to_lowercase()) } else { pattern.matches(text) })
            }
            Test::Regex(regex) => Some(regex.is_match(self.shown)),
            Test::Type(letters) => Some(match self.kind {
                kind if kind.is_dir() => letters.contains('d'),
                kind if kind.is_file() => letters.contains('f'),
                kind if kind.is_symlink() => letters.contains('l'),
                _ => letters.contains(['b', 'c', 'p', 's']),
            }),
            Test::BrokenLink => Some(self.kind.is_symlink() && !self.on_disk.exists()),
            Test::Empty if self.kind.is_dir() => Some(self.on_disk.read_dir().ok()?.next().is_none()),
            Test::Empty => Some(self.kind.is_file() && metadata()?.len() == 0),
            Test::Age { unit, wanted } => {
                compare(wanted, metadata()?.modified().ok()?.elapsed().ok()?.as_secs() / unit)
            }
            Test::Size(wanted) => size_matches(wanted, &metadata()?),
            Test::Prune => {
                self.pruned |= certain;
                Some(true)
            }
            Test::Act(index) => matches.get_mut(*index).map(|names| names.push(self.shown.into())).map(|()| true),
            Test::Always(outcome) => Some(*outcome),
            Test::Maybe => None,
        }
    }
}

impl Analysis<'_> {
    pub(super) fn find(&mut self, call: &mut Call, world: &World) {
        let (flags, words) = call
            .words
            .split_at_checked(call.words.iter().take_while(|word| listed("-H -L -P -E -O2 -O3", word)).count())
            .unwrap_or_default();
        let (roots, rest) = words
            .split_at_checked(words.iter().take_while(|word| !word.starts_with('-') && !listed("( !", word)).count())
            .unwrap_or_default();
        let roots = if roots.is_empty() { &[".".into()] } else { roots };
        roots.iter().for_each(|root| self.touch(Act::Look, root, world));
        let Some((expression, test)) = Expression::parse(rest) else {
            if rest.iter().any(|word| {
                listed("-delete -exec -execdir -ok -okdir", word) || word.starts_with("-fp") || word == "-fls"
            }) {
                self.doubt(
                    "shell.unknown-operand",
                    "what find would act on cannot be worked out; simplify its expression",
                );
            }
            return;
        };
        let is_needed = |action: &Action| {
            matches!(action, Action::Delete | Action::Run { .. })
                || self.output_is_used && matches!(action, Action::Print(_))
        };
        let mut matches = vec![Vec::new(); expression.actions.len()];
        let follows = flags.iter().any(|flag| listed("-H -L", flag));
        let is_needed = expression.actions.iter().any(is_needed);
        for root in roots {
            if !is_needed || self.search(root, follows, (&expression, &test, rest.len()), &mut matches, world).is_none()
            {
                matches.iter_mut().for_each(|names| names.push(join(root, &UNKNOWN.to_string())));
                // On a host that cannot be asked, a pattern is all there is to tell a secret by.
                let named = expression.names.iter().filter(|_| !self.is_here()).take(16).map(|name| join(root, name));
                matches.iter_mut().for_each(|names| names.extend(named.clone()));
            }
        }
        self.swept = !expression.names_files
            && !roots.iter().any(|root| self.is_secret(&normalize(&to_path(&world.absolute(root)))));
        for (action, names) in expression.actions.iter().zip(matches) {
            self.find_action(action, &names, call, world);
        }
        call.printed = true;
    }

    fn find_action(&mut self, action: &Action, names: &[String], call: &mut Call, world: &World) {
        let in_bulk = names.len() > 1 || self.context.in_bulk;
        match action {
            Action::Print(separator) => names.iter().for_each(|name| self.print(&format!("{name}{separator}"))),
            Action::Describe => self.print_char(UNKNOWN),
            Action::WriteTo(path) => self.touch(Act::Write, path, world),
            Action::Delete => {
                call.run.look_only = false;
                self.check_vanished();
                // A directory goes only once it is empty, so its files say all that is lost.
                names
                    .iter()
                    .for_each(|name| self.remove_path(&world.absolute(name), Removal::FileOnly, in_bulk, world));
            }
            Action::Run { command, in_directory: true, .. } if !names.is_empty() => {
                for name in names {
                    let inside = World { cwd: world.absolute(parent_name(name)).into(), ..world.clone() };
                    self.feed(command, &[join(".", base_name(name))], &Feed::Replacing("{}"), in_bulk, &inside);
                }
            }
            Action::Run { command, at_once, .. } => {
                self.feed(
                    command,
                    names,
                    &if *at_once { Feed::Spliced } else { Feed::Replacing("{}") },
                    in_bulk,
                    world,
                );
            }
        }
    }

    /// Adds each action's matches below one root. `None` if they cannot all be known.
    fn search(
        &mut self,
        root: &str,
        follows: bool,
        query: (&Expression, &Test, usize),
        matches: &mut [Vec<String>],
        world: &World,
    ) -> Option<()> {
        let (expression, test, cost) = query;
        let path = Some(world.absolute(root)).filter(|path| self.is_here() && !is_unknown(path))?;
        let on_disk = self.on_disk(&path);
        let metadata = match if follows { on_disk.metadata() } else { on_disk.symlink_metadata() } {
            Ok(metadata) if !root.is_empty() => metadata,
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied && self.context.elevated => return None,
            // As with `rm -r`, a missing tree outside the home may be there by the time it runs.
            Err(_)
                if !on_disk.starts_with(&self.scope.dirs.home)
                    && !on_disk.starts_with(&self.scope.cwd)
                    && !on_disk.starts_with("/tmp")
                    && self.made.is_empty() =>
            {
                return None;
            }
            _ => return Some(()),
        };
        let mut pending = vec![(root.to_owned(), on_disk, metadata.file_type(), 0)];
        while let Some((shown, on_disk, kind, depth)) = pending.pop() {
            self.spend(8 * cost).then_some(())?;
            let mut entry = Entry { shown: &shown, on_disk, kind, pruned: false };
            if depth >= expression.least_depth {
                entry.passes(test, true, matches);
            }
            if !kind.is_dir() || entry.pruned || expression.most_depth.is_some_and(|most| depth >= most) {
                continue;
            }
            let children = entry.on_disk.read_dir();
            (children.is_ok() || !self.context.elevated).then_some(())?;
            for child in children.into_iter().flatten().flatten() {
                self.visit().then_some(())?;
                let kind = if follows {
                    child.path().metadata().map(|found| found.file_type()).or_else(|_| child.file_type())
                } else {
                    child.file_type()
                };
                pending.extend(
                    kind.map(|kind| (join(&shown, &from_os(&child.file_name())), child.path(), kind, depth + 1)),
                );
            }
        }
        Some(())
    }
}
