//! `find`, judged on what it really matches.

mod entry;
mod expression;
mod trees;

use std::collections::HashSet;
use std::io;
use std::path::Path;

use hookgate_protocol::Kind;

use super::effects::Launch;
use super::feed::Feed;
use super::{Call, Effects};
use crate::effect::Act;
use crate::files::Removal;
use crate::host::Follow;
use crate::word::{Unknown, Word};
use entry::{Entry, Trial};
use expression::{Action, Expression, Test};
use trees::Trees;

const ACTIONS: &str = "-delete -exec -execdir -ok -okdir -fls";
const MOST_NAMES: usize = 16;
const WORK_PER_WORD: usize = 8;
/// With more to delete than this, a directory that loses every file is judged as one tree.
const MOST_SINGLY: usize = 5000;

/// One use of `find` whose expression is understood.
struct Search<'a> {
    call: &'a Call<'a>,
    expression: Expression,
    test: Test,
    follow: Follow,
    /// What the test costs for one file.
    cost: usize,
}

fn split_while(words: &[Word], test: impl Fn(&Word) -> bool) -> (&[Word], &[Word]) {
    words.split_at_checked(words.iter().take_while(|word| test(word)).count()).unwrap_or_default()
}

pub(super) fn find(call: &Call, effects: &mut Effects) {
    let (flags, words) = split_while(call.words, |word| word.is_one_of("-H -L -P -E -X -d -s -x -dx -O2 -O3"));
    let (roots, rest) = split_while(words, |word| !word.starts_with('-') && !word.is_one_of("( !"));
    let roots = if roots.is_empty() { &[".".into()] } else { roots };
    roots.iter().for_each(|root| effects.files().touch(Act::Look, root));
    let Some((expression, test)) = Expression::parse(rest) else {
        if rest.iter().any(|word| word.is_one_of(ACTIONS) || word.starts_with("-fp")) {
            effects
                .doubt("shell.unknown-operand", "what find would act on cannot be worked out; simplify its expression");
        }
        return;
    };
    let follow = if flags.iter().any(|flag| flag.is_one_of("-H -L")) { Follow::Last } else { Follow::ParentsOnly };
    let search = Search { call, expression, test, follow, cost: WORK_PER_WORD * rest.len() };
    let matches = search.matches(roots, effects);
    let is_whole_tree = !search.expression.names_files && !roots.iter().any(|root| effects.files().is_secret(root));
    effects.lists_whole_tree(is_whole_tree);
    for (action, names) in search.expression.actions.iter().zip(matches) {
        act(action, &names, call, effects);
    }
    effects.prints_no_more();
}

fn act(action: &Action, names: &[Word], call: &Call, effects: &mut Effects) {
    let launch = Launch { in_bulk: names.len() > 1 || call.context.in_bulk, ..Launch::default() };
    match action {
        Action::Print(separator) => names.iter().for_each(|name| effects.print(&(name.clone() + *separator))),
        Action::Describe => effects.print_unknown(Unknown::Any),
        Action::WriteTo(path) => effects.files().touch(Act::Write, path),
        Action::Delete => {
            effects.run().look_only = false;
            let mut files = effects.files();
            files.doubt_vanished_operand();
            // A directory goes only once it is empty, so its files say all that is lost.
            names.iter().for_each(|name| files.remove_path(name, Removal::FileOnly, launch.in_bulk));
        }
        Action::Run { command, in_directory: true, .. } if !names.is_empty() => {
            for name in names {
                let beside_it = Launch { directory: Some(name.parent()), ..launch.clone() };
                Feed::Replacing("{}").run(command, &[Word::from(".").join(&name.base_name())], beside_it, effects);
            }
        }
        Action::Run { command, at_once: true, .. } => Feed::Spliced.run(command, names, launch, effects),
        Action::Run { command, .. } => Feed::Replacing("{}").run(command, names, launch, effects),
    }
}

/// Records the removal of each directory that loses every file. Returns the names that are still to be judged singly.
fn remove_trees(names: Vec<Word>, trees: &Trees, effects: &mut Effects) -> Vec<Word> {
    let (mut files, mut removed, mut rest) = (effects.files(), HashSet::new(), Vec::new());
    for (name, tree) in names.into_iter().zip(trees.around_matches()) {
        if let Some(tree) = tree.filter(|tree| removed.insert(*tree)) {
            files.remove_path(tree, Removal::Tree, true);
        }
        if tree.is_none() || files.is_secret(&name) {
            rest.push(name);
        }
    }
    rest
}

impl Search<'_> {
    /// For each action, the files that may reach it.
    fn matches(&self, roots: &[Word], effects: &mut Effects) -> Vec<Vec<Word>> {
        let needs_names = self.expression.actions.iter().any(|action| match action {
            Action::Delete | Action::Run { .. } => true,
            Action::Print(_) => self.call.output_is_used,
            Action::Describe | Action::WriteTo(_) => false,
        });
        let mut matches = vec![Vec::new(); self.expression.actions.len()];
        for root in roots {
            if !needs_names || self.walk(root, &mut matches, effects).is_none() {
                // On a host that cannot be asked, a pattern is all there is to tell a secret by.
                let patterns = self.expression.names.iter().filter(|_| !self.call.is_here).take(MOST_NAMES).cloned();
                let guesses: Vec<Word> =
                    [Unknown::Any.into()].into_iter().chain(patterns).map(|it| root.join(&it)).collect();
                matches.iter_mut().for_each(|names| names.extend_from_slice(&guesses));
            }
        }
        matches
    }

    /// Adds each action's matches below one root. `None` if they cannot all be known.
    fn walk(&self, root: &Word, matches: &mut [Vec<Word>], effects: &mut Effects) -> Option<()> {
        if !self.call.is_here || effects.files().absolute(root).is_unknown() {
            return None;
        }
        let (host, on_disk) = (effects.host(), effects.files().on_disk(root));
        let kind = match host.metadata(&on_disk, self.follow) {
            Ok(_) if root.is_empty() => return Some(()),
            Ok(metadata) => metadata.kind,
            Err(error) => return self.is_surely_missing(&on_disk, &error, effects).then_some(()),
        };
        // A link that is followed leads out of the tree that holds it.
        let deletion = self.expression.actions.iter().position(|action| matches!(action, Action::Delete));
        let deletion = deletion.filter(|_| self.follow == Follow::ParentsOnly);
        let deleted = |matches: &[Vec<Word>]| deletion.and_then(|action| matches.get(action)).map_or(0, Vec::len);
        let (mut trees, from_other_roots) = (Trees::default(), deleted(matches));
        let mut pending = vec![Entry { shown: root.clone(), on_disk, kind, depth: 0, parent: None }];
        while let Some(entry) = pending.pop() {
            effects.spend(self.cost).then_some(())?;
            let deleted_before = deleted(matches);
            let mut trial = Trial { host, entry: &entry, matches, pruned: false };
            if entry.depth >= self.expression.least_depth {
                trial.passes(&self.test, true);
            }
            let is_deepest = self.expression.most_depth.is_some_and(|most| entry.depth >= most);
            let is_entered = entry.kind == Kind::Directory && !trial.pruned && !is_deepest;
            let is_deleted = deleted(matches) > deleted_before;
            let mut place = entry.parent;
            if is_entered {
                // Emptying a directory such as the project or /tmp is less than removing it.
                let may_go = entry.depth > 0 || is_deleted || effects.files().is_below_project(root);
                place =
                    (may_go && !entry.shown.base_name().is_one_of(". ..")).then(|| trees.enter(&entry.shown, place));
                self.add_children(&entry, place, &mut pending, effects)?;
            } else if !is_deleted || entry.kind == Kind::Directory {
                trees.note_survivor(place);
            }
            if is_deleted {
                trees.note_match(place);
            }
        }
        let names = deletion.and_then(|action| matches.get_mut(action));
        if let Some(names) = names.filter(|names| names.len() - from_other_roots > MOST_SINGLY) {
            let own = names.split_off(from_other_roots);
            names.extend(remove_trees(own, &trees, effects));
        }
        Some(())
    }

    /// As with `rm -r`, a missing tree outside the home may be there by the time it runs.
    fn is_surely_missing(&self, root: &Path, error: &io::Error, effects: &mut Effects) -> bool {
        let files = effects.files();
        !files.bars_only_this_account(error) && files.is_familiar(root)
    }

    fn add_children(
        &self,
        parent: &Entry,
        place: Option<usize>,
        pending: &mut Vec<Entry>,
        effects: &mut Effects,
    ) -> Option<()> {
        let host = effects.host();
        let Ok(children) = host.entries(&parent.on_disk) else {
            // Under `sudo` it would see what this account cannot.
            return (!self.call.context.elevated).then_some(());
        };
        for (name, own_kind) in children.flatten() {
            effects.visit().then_some(())?;
            let on_disk = parent.on_disk.join(&name);
            let followed = (self.follow == Follow::Last).then(|| host.metadata(&on_disk, Follow::Last).ok()).flatten();
            let kind = followed.map_or(own_kind, |metadata| metadata.kind);
            pending.push(Entry {
                shown: parent.shown.join(&Word::from_os(name)),
                on_disk,
                kind,
                depth: parent.depth + 1,
                parent: place,
            });
        }
        Some(())
    }
}
