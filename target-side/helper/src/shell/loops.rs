//! Follows `while`, `until` and `for`.

use std::mem::take;

use super::analysis::{Analysis, Context, STEP_WORK};
use super::syntax::{Loop, Script};
use super::text::DIGITS;
use super::world::{Flow, Status, World};

/// A loop over more numbers than this is followed once, for any number.
const MOST_COUNTED: usize = 16;

fn resume(worlds: &mut [World], flow: Flow) {
    worlds.iter_mut().filter(|world| world.flow == flow).for_each(|world| world.flow = Flow::Running);
}

impl Analysis<'_> {
    /// A loop that reads known input is followed line by line. Any other is followed twice, the second time with
    /// everything that the first round changed made unknown.
    pub(super) fn repeat(&mut self, wanted: bool, condition: &Script, body: &Script, world: World) -> Vec<World> {
        let consumed = |worlds: &[World]| worlds.iter().filter_map(|world| Some(world.input.as_ref()?.consumed)).min();
        let several_lines =
            world.stdin().is_some_and(|text| text.trim_end_matches(['\n', '\0']).contains(['\n', '\0']));
        let (mut done, mut worlds, mut blind_rounds) = (Vec::new(), vec![world.clone()], 0);
        while blind_rounds < 2 && !worlds.is_empty() && self.spend(STEP_WORK) {
            let before = consumed(&worlds);
            let (taken, passed) = self.condition(condition, worlds, wanted);
            let reads = consumed(&taken) > before;
            let context =
                Context { in_loop: true, in_bulk: self.context.in_bulk || reads && several_lines, ..self.context };
            // A body that never runs is followed once, as unreached.
            let others = if done.is_empty() && before == consumed(std::slice::from_ref(&world)) {
                passed.as_slice()
            } else {
                &[]
            };
            worlds = self.within(context, |this| this.branch(taken, others, |this, worlds| this.script(body, worlds)));
            done.extend(passed);
            resume(&mut worlds, Flow::Continuing);
            done.extend(worlds.extract_if(.., |world| world.flow != Flow::Running));
            done = self.merged(done);
            if !reads {
                blind_rounds += 1;
                worlds.retain(|after| {
                    after.cwd != world.cwd || after.variables != world.variables || after.positional != world.positional
                });
                done.extend(worlds.iter().cloned());
                worlds.iter_mut().for_each(|after| self.loosen(after, &world));
            }
        }
        if done.is_empty() {
            done.push(world);
        }
        resume(&mut done, Flow::Breaking);
        done.iter_mut().for_each(|world| world.status = Status::Unknown);
        done
    }

    /// Counters stay numbers, and a variable that the round set for the first time will be set the same way again.
    fn loosen(&mut self, after: &mut World, before: &World) {
        self.spend(Self::weight(after));
        let exact = after.variables.clone();
        after.blur(before);
        let is_number = |value: &String| value.chars().all(|c| c == DIGITS || c.is_ascii_digit());
        for (name, variable) in exact.iter() {
            if variable.values.iter().all(is_number) || !before.variables.contains_key(name) {
                *after.variable_mut(name) = variable.clone();
            }
        }
    }

    pub(super) fn iterate(&mut self, header: &Loop, body: &Script, mut world: World) -> Vec<World> {
        let (name, mut values) = match header {
            Loop::Over { name, words: Some(words) } => (name.as_str(), self.expand_all(words, &mut world)),
            Loop::Over { name, words: None } => (name.as_str(), self.values("@", &world)),
            Loop::Counting(expression) => {
                self.arithmetic(expression, &mut world);
                ("_", vec![String::new(); 2])
            }
        };
        let matches = take(&mut self.notes).matches;
        if values.len() > MOST_COUNTED && values.iter().all(|value| value.parse::<u64>().is_ok()) {
            values = vec![DIGITS.into()];
        }
        let mut worlds = vec![world];
        if values.is_empty() {
            self.branch(Vec::new(), &worlds, |this, worlds| this.script(body, worlds));
        }
        for value in values {
            if !self.spend(STEP_WORK) || worlds.iter().all(|world| world.flow != Flow::Running) {
                break;
            }
            let context =
                Context { in_loop: true, in_bulk: self.context.in_bulk || matches.contains(&value), ..self.context };
            for world in worlds.iter_mut().filter(|world| world.flow == Flow::Running) {
                self.assign(name, vec![value.clone()], world);
            }
            worlds = self.within(context, |this| this.script(body, worlds));
            resume(&mut worlds, Flow::Continuing);
        }
        resume(&mut worlds, Flow::Breaking);
        worlds
    }
}
