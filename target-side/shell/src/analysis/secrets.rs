//! Where each secret of a command ends up.
//!
//! A read of a protected file, and a concern about printing a secret, are recorded as they arise. They are struck out
//! at the end if their flow never came to be shown.

use std::collections::BTreeMap;

use super::Analysis;
use crate::carried::{self, Carried, Flow, Origin};
use crate::effect::{Effect, Report};
use crate::host::{Host, Secret};
use crate::run::{Concern, Run};
use crate::state::{State, Variable};
use crate::word::{Word, normalize};

const LOOK_INSTEAD: &str = "a look that shows no secret passes, such as `cut -d= -f1` or `grep -c NAME`";

/// What the analysis knows about the secrets that it has met.
#[derive(Default)]
pub(crate) struct Secrets {
    /// What has been put into each variable, and into each file by its path, on any way through the command.
    held: BTreeMap<Word, Carried>,
    /// The files that have been loaded into the environment.
    pub(crate) loaded: Carried,
    shown: Carried,
    /// The files that went where they cannot be followed.
    lost: Carried,
    /// A secret file is printed by a program whose output is not followed.
    pub(crate) prints_unfollowed: bool,
    concerns: usize,
}

impl Secrets {
    pub(crate) fn hold(&mut self, holder: Word, carried: Carried) {
        if !carried.is_empty() {
            carried::join(self.held.entry(holder).or_default(), carried.into_iter().map(Flow::blurred));
        }
    }

    pub(crate) fn held_by(&self, holder: &Word) -> Carried {
        self.held.get(holder).cloned().unwrap_or_default()
    }

    /// They become variables of unknown names.
    pub(crate) fn load(&mut self, carried: Carried) {
        carried::join(&mut self.loaded, carried.into_iter().filter(Flow::is_of_file));
    }

    /// They reach the agent.
    pub(crate) fn show(&mut self, carried: Carried) {
        carried::join(&mut self.shown, carried.into_iter().filter(|flow| !flow.is_loaded));
    }

    /// They go where they cannot be followed. For a file, that is as much a read as showing it.
    pub(crate) fn lose_sight_of(&mut self, carried: Carried) {
        carried::join(&mut self.lost, carried.into_iter().filter(Flow::is_of_file));
    }

    /// Ties a concern to a flow, so that it stands only if that is shown.
    pub(crate) fn tie(&mut self, concern: &mut Concern) -> usize {
        self.concerns += 1;
        *concern.flow.insert(self.concerns)
    }

    /// Gives `run` a concern for each exposed secret that it is the first to print.
    pub(crate) fn announce(&mut self, carried: &mut Carried, run: &mut Run) {
        for flow in carried.iter_mut().filter(|flow| flow.origin == Origin::Exposed(None)) {
            let mut concern = Concern::new(Concern::EXPOSED_SECRET, run.program());
            flow.origin = Origin::Exposed(Some(self.tie(&mut concern)));
            run.concerns.push(concern);
            run.transparent = false;
        }
    }

    /// Says whether the concern stands. One about an exposed secret learns only now which that is.
    fn settle_concern(&self, concern: &mut Concern) -> bool {
        let Some(number) = concern.flow else { return true };
        let is_its =
            |flow: &&Flow| matches!(flow.origin, Origin::Vault(it) | Origin::Exposed(Some(it)) if it == number);
        let Some(flow) = self.shown.iter().find(is_its) else { return false };
        if let (Origin::Exposed(_), Some(Secret { name, .. })) = (&flow.origin, flow.secrets.first()) {
            concern.reason = format!(
                "{} would print the secret {}, and this agent does not always let hookgate mask that; \
                 narrow what it prints, or check for the secret without printing it",
                concern.reason,
                Word::from(name.as_str()).shown()
            );
        }
        true
    }

    pub(super) fn settle(&self, report: &mut Report) {
        let paths = |flows: &Carried| flows.iter().filter_map(Flow::path).collect::<Vec<_>>();
        let (shown, lost) = (paths(&self.shown), paths(&self.lost));
        let has_text = |flow: &Flow| flow.is_of_file() && !flow.lines.as_ref().is_some_and(Word::is_empty);
        report.shows_secret_file = self.prints_unfollowed || self.shown.iter().any(has_text);
        for recorded in &mut report.effects {
            match &mut recorded.effect {
                Effect::Run(run) => run.concerns.retain_mut(|concern| self.settle_concern(concern)),
                Effect::File(read) if read.unshown => {
                    let path = normalize(&read.file.requested);
                    read.unshown = !shown.contains(&path) && !lost.contains(&path);
                    read.hint =
                        (shown.contains(&path) && path.to_string_lossy().contains("env")).then_some(LOOK_INSTEAD);
                }
                Effect::File(_) | Effect::Doubt(_) => {}
            }
        }
    }
}

impl Analysis<'_> {
    /// Whether the agent would see what hookgate otherwise masks.
    pub(crate) fn is_exposed(&self) -> bool {
        self.surroundings.is_exposed && self.is_here()
    }

    /// What travels with a variable's value.
    pub(crate) fn carried_by_variable(&self, name: &str, state: &State) -> Carried {
        let is_positional = name.starts_with(|c: char| c.is_ascii_digit() || c == '*');
        let mut carried = self.secrets.held_by(&if is_positional { "@" } else { name }.into());
        let is_set_anew = |own: &Variable| {
            own.values.iter().all(Word::is_exact) && own.values.first().map(Word::to_os) != self.host.variable(name)
        };
        if self.is_exposed() && !state.variables.get(name).is_some_and(is_set_anew) {
            let loaded =
                self.secrets.loaded.iter().flat_map(|flow| flow.secrets.iter().filter(|it| it.name == name).cloned());
            carried
                .extend(Flow::exposed(None, self.host.secret_variables(Some(name)).secrets.into_iter().chain(loaded)));
        }
        carried
    }

    /// What travels with a listing of all variables.
    pub(crate) fn carried_by_environment(&self) -> Carried {
        let variables = self.secrets.held.iter().filter(|(holder, _)| !holder.starts_with('/'));
        let held = variables.flat_map(|(name, flows)| flows.iter().map(move |flow| flow.clone().into_variable(name)));
        let mut carried = Carried::new();
        for flow in self.secrets.loaded.iter().cloned().chain(held) {
            carried.extend(flow.as_exposed().filter(|_| flow.is_of_file() && self.is_exposed()));
            carried.push(Flow { is_loaded: flow.is_of_file(), ..flow });
        }
        if self.is_exposed() {
            let inherited = self.host.secret_variables(None);
            carried.extend(Flow::exposed(Some(inherited.text.into()), inherited.secrets));
        }
        carried
    }

    /// Takes what the current step's expansions have put into these words, or into none in particular.
    pub(crate) fn take_carried_by(&mut self, words: &[Word]) -> Carried {
        let mut carried = std::mem::take(&mut self.notes.carried);
        let in_words = self.notes.carried_by_word.extract_if(.., |(word, _)| words.contains(word));
        in_words.for_each(|(_, flows)| carried::join(&mut carried, flows));
        carried
    }
}
