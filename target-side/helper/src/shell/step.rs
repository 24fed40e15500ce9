//! Follows one command: its redirections, assignments and words.

use std::mem::{replace, take};
use std::rc::Rc;

use super::analysis::{Analysis, Context, STEP_WORK};
use super::syntax::{Assignment, Item, Redirect, Script, Simple, Target, Value};
use super::text::{STORED, UNKNOWN, is_stdin};
use super::world::{Flow, Input, Status, World};
use crate::facts::Act;

/// Where a command's standard streams lead.
#[derive(Default)]
struct Streams {
    input: Option<Input>,
    /// An absolute path, and whether it is appended to.
    output: Option<(String, bool)>,
}

impl Analysis<'_> {
    pub(super) fn item(&mut self, item: &Item, mut world: World) -> Vec<World> {
        if self.scope.cancel.check().is_err() {
            self.spend(usize::MAX);
        }
        let carried = world.traps.len() + world.shadowed.len() + world.pushed_directories.len();
        if !self.spend(STEP_WORK + 16 * carried) {
            return vec![world];
        }
        let outer_step = self.step.clone();
        if !item.text.is_empty() {
            self.step = Some(item.text.clone());
        }
        let outer_notes = take(&mut self.notes);
        let mut streams = Streams::default();
        for redirect in &item.redirects {
            self.redirect(redirect, &mut streams, &mut world);
        }
        let outer_input = streams.input.map(|input| world.input.replace(input));
        let mut worlds = Vec::new();
        match streams.output {
            Some((path, appends)) => {
                let text = self.capture(false, |this| worlds = this.command(&item.command, world));
                self.store(&path, text, appends);
            }
            None => worlds = self.command(&item.command, world),
        }
        // `exec <file` keeps its redirection.
        if let Some(input) = outer_input.filter(|_| !item.text.starts_with("exec ")) {
            worlds.iter_mut().for_each(|world| world.input = input.clone());
        }
        (self.step, self.notes) = (outer_step, outer_notes);
        worlds
    }

    fn redirect(&mut self, redirect: &Redirect, streams: &mut Streams, world: &mut World) {
        let input = match &redirect.target {
            Target::Text(word) => self.expand_text(word, world) + "\n",
            Target::Document(body) => body.get().map(|body| self.expand_text(body, world)).unwrap_or_default(),
            Target::Read(word) => {
                let paths = self.expand(word, world);
                paths.iter().for_each(|path| self.touch(Act::Read, path, world));
                paths.first().map(|path| self.content(path, world)).unwrap_or_default()
            }
            Target::Write(word) | Target::Append(word) | Target::Duplicate(word) => {
                let appends = matches!(redirect.target, Target::Append(_));
                for mut path in self.expand(word, world) {
                    let is_descriptor = path.trim_end_matches('-').bytes().all(|byte| byte.is_ascii_digit());
                    if matches!(redirect.target, Target::Duplicate(_)) && is_descriptor {
                        path = format!("/dev/fd/{path}");
                    }
                    self.touch(if appends { Act::Edit } else { Act::Write }, &path, world);
                    match redirect.descriptor {
                        None | Some(1) if path != "/dev/stdout" && path != "/dev/fd/1" => {
                            streams.output = Some((world.absolute(&path), appends))
                        }
                        Some(0) => streams.input = Some(Input::new(&UNKNOWN.to_string())),
                        _ => {}
                    }
                }
                return;
            }
        };
        if redirect.descriptor == Some(0) && self.spend(input.len()) {
            streams.input = Some(Input::new(&input));
        }
    }

    pub(super) fn simple(&mut self, simple: &Simple, mut world: World) -> Vec<World> {
        world.status = Status::Expected;
        let argv = self.expand_all(&simple.words, &mut world);
        // Later steps are still followed, since the agent's own shell may have the variable after all.
        if self.notes.aborts && !self.scope.host.enforced {
            self.within(Context { unreached: true, ..self.context }, |this| this.run(&argv, &mut world.clone()));
            return vec![world];
        }
        let mut hidden = Vec::new();
        for assignment in &simple.assignments {
            let earlier = world.variables.get(&assignment.name).cloned().filter(|_| !argv.is_empty());
            self.assignment(assignment, &mut world);
            if !argv.is_empty() {
                world.variable_mut(&assignment.name).exported = true;
                hidden.push((assignment.name.clone(), earlier));
            }
        }
        let outer_alternatives = take(&mut self.alternatives);
        match argv.first().map(|name| world.functions.get(name).cloned()) {
            Some(Some(function)) => self.call(&function.0, &argv, &mut world),
            Some(None) if self.declaration(&argv, &simple.declared, &mut world) => {}
            Some(None) => self.run(&argv, &mut world),
            None => {}
        }
        let mut worlds = replace(&mut self.alternatives, outer_alternatives);
        worlds.insert(0, world);
        for (name, earlier) in hidden.into_iter().rev() {
            worlds.iter_mut().for_each(|world| world.restore(name.clone(), earlier.clone()));
        }
        worlds
    }

    pub(super) fn assignment(&mut self, assignment: &Assignment, world: &mut World) {
        let earlier = if assignment.appends || assignment.index.is_some() {
            self.values(&assignment.name, world)
        } else {
            Vec::new()
        };
        let values = match (&assignment.value, &assignment.index) {
            (Value::Array(words), _) => earlier.into_iter().chain(self.expand_all(words, world)).collect(),
            (Value::Scalar(word), None) => vec![earlier.concat() + &self.expand_assigned(word, world)],
            (Value::Scalar(word), Some(index)) => {
                self.arithmetic(index, world);
                let (mut values, value) = (earlier, self.expand_assigned(word, world));
                let in_order = super::syntax::literal(index).is_some_and(|index| index.parse() == Ok(values.len()));
                values.push(value);
                if in_order { values } else { vec![UNKNOWN.into(); values.len()] }
            }
        };
        let is_void = self.notes.aborts && !self.scope.host.enforced;
        self.assign(&assignment.name, if is_void { Vec::new() } else { values }, world);
    }

    /// Follows a script in the current shell, as `eval` and functions do.
    pub(super) fn inline(&mut self, script: &Script, world: &mut World, finish: impl Fn(&mut World)) {
        let mut worlds = self.script(script, vec![world.clone()]);
        worlds.iter_mut().for_each(finish);
        if let Some(last) = worlds.pop() {
            *world = last;
        }
        self.alternatives.extend(worlds);
    }

    fn call(&mut self, body: &Script, argv: &[String], world: &mut World) {
        let (positional, shadowed) =
            (replace(&mut world.positional, Rc::new(argv.to_vec())), take(&mut world.shadowed));
        let mut context = Context { in_function: true, in_loop: false, ..self.context };
        context.in_bulk |= !self.notes.matches.is_empty();
        self.within(context, |this| {
            this.inline(body, world, |world| {
                for (name, earlier) in replace(&mut world.shadowed, shadowed.clone()).into_iter().rev() {
                    world.restore(name, earlier);
                }
                world.positional = positional.clone();
                if world.flow == Flow::Returning {
                    world.flow = Flow::Running;
                }
            });
        });
    }

    /// What reading a file would give, as far as earlier steps show it.
    pub(super) fn content(&self, path: &str, world: &World) -> String {
        match path {
            "/dev/null" => String::new(),
            _ if path == "-" || is_stdin(&world.absolute(path)) => {
                world.stdin().map_or_else(|| UNKNOWN.into(), String::from)
            }
            _ => self.stored(&world.absolute(path)).map_or_else(|| STORED.into(), String::from),
        }
    }
}
