//! Follows lists, pipelines and branches.

use std::mem::take;
use std::rc::Rc;

use hookgate_config::commands::{self, Handler};

use super::analysis::{Analysis, Context};
use super::syntax::{Command, Item, Joint, Script, Word, literal};
use super::text::{base_name, listed};
use super::world::{Flow, Function, Input, Status, World, merge};

/// Whether a stage of a pipeline could turn its input into operands or commands.
fn acts_on_input(item: &Item, world: &World) -> bool {
    let Command::Simple(simple) = &item.command else { return true };
    let Some(name) = simple.words.first().and_then(|word| literal(word)).map(base_name) else { return true };
    let acts = |program: &commands::Program| {
        program.wraps.is_some()
            || matches!(program.handler, Some(Handler::Xargs | Handler::Shell | Handler::Ssh | Handler::Rsync))
    };
    listed("read mapfile readarray", name)
        || world.functions.contains_key(name)
        || commands::program(name).is_some_and(acts)
}

impl Analysis<'_> {
    /// Follows a script in a shell of its own, and gives its status.
    pub(super) fn subshell(&mut self, script: &[Item], mut world: World) -> Status {
        world.traps.clear();
        let worlds = self.within(Context { in_loop: false, ..self.context }, |this| this.script(script, vec![world]));
        let status = worlds
            .iter()
            .map(|world| world.status)
            .reduce(|one, other| if one == other { one } else { Status::Unknown });
        for mut world in worlds {
            world.flow = Flow::Running;
            for trap in take(&mut world.traps) {
                if let Some(script) = self.parse(&trap) {
                    self.nested(|this| this.subshell(&script, world.clone()));
                }
            }
        }
        status.unwrap_or_default()
    }

    pub(super) fn script(&mut self, script: &[Item], worlds: Vec<World>) -> Vec<World> {
        let starts_list = |item: &Item| matches!(item.joint, Joint::Sequence | Joint::Background);
        let follow = |this: &mut Self| {
            let (mut lists, mut worlds) = (script.chunk_by(|_, next| !starts_list(next)).peekable(), worlds);
            while let Some(list) = lists.next() {
                if lists.peek().and_then(|next| next.first()).is_some_and(|next| next.joint == Joint::Background) {
                    this.list(list, worlds.clone());
                } else {
                    worlds = this.list(list, worlds);
                }
            }
            worlds
        };
        self.nested(follow).unwrap_or_default()
    }

    /// Pipelines joined by `&&` and `||`.
    fn list(&mut self, list: &[Item], mut worlds: Vec<World>) -> Vec<World> {
        let mut pipelines = list.chunk_by(|_, next| next.joint == Joint::Pipe).peekable();
        while let Some(pipeline) = pipelines.next() {
            let Some(first) = pipeline.first() else { break };
            let (taken, passed) = match first.joint {
                Joint::And => self.split(worlds, true, true),
                Joint::Or => self.split(worlds, false, true),
                _ => {
                    // The last status no longer matters, so worlds that differ only in it become one.
                    worlds
                        .iter_mut()
                        .filter(|world| world.flow == Flow::Running)
                        .for_each(|world| world.status = Status::Unknown);
                    self.merged(worlds).into_iter().partition(|world| world.flow == Flow::Running)
                }
            };
            let in_condition = self.context.in_condition || first.negated || pipelines.peek().is_some();
            let context = Context { in_condition, ..self.context };
            // A compound command that fails in a test of its own does not end the shell.
            let stops_on_error = !in_condition && matches!(first.command, Command::Simple(_) | Command::Test(_));
            worlds = self
                .within(context, |this| this.branch(taken, &passed, |this, worlds| this.pipeline(pipeline, worlds)));
            for world in &mut worlds {
                if first.negated {
                    world.status = world.status.negated();
                } else if stops_on_error && world.status == Status::Failed && world.options.exit_on_error {
                    world.flow = Flow::Exiting;
                }
            }
            worlds.extend(passed);
            worlds = self.merged(worlds);
        }
        worlds
    }

    pub(super) fn merged(&mut self, worlds: Vec<World>) -> Vec<World> {
        if let [first, others @ ..] = worlds.as_slice() {
            let differing = others.iter().filter(|other| !Rc::ptr_eq(&first.variables, &other.variables));
            self.spend(differing.map(Self::weight).sum());
        }
        merge(worlds)
    }

    /// The worlds whose status is as `wanted`, and the others. A world of unknown status is in both.
    fn split(&mut self, worlds: Vec<World>, wanted: bool, trusting: bool) -> (Vec<World>, Vec<World>) {
        let (mut taken, mut passed) = (Vec::new(), Vec::new());
        let status = Status::of(Some(wanted));
        for world in worlds {
            match world.status {
                _ if world.flow != Flow::Running => passed.push(world),
                Status::Expected if wanted && trusting => taken.push(world),
                Status::Expected | Status::Unknown => {
                    self.forked = true;

                    taken.push(World { status, ..world.clone() });
                    passed.push(World { status: status.negated(), ..world });
                }
                known if known == status => taken.push(world),
                _ => passed.push(world),
            }
        }
        (taken, passed)
    }

    /// Follows code in the worlds that reach it. If none does, it is followed all the same, as unreached.
    pub(super) fn branch(
        &mut self,
        taken: Vec<World>,
        others: &[World],
        follow: impl FnOnce(&mut Self, Vec<World>) -> Vec<World>,
    ) -> Vec<World> {
        let Some(other) = others.first().filter(|_| taken.is_empty()) else { return follow(self, taken) };
        let ghost = World { flow: Flow::Running, ..other.clone() };
        // A client of an enforced host could change the outcome of a test between judging and running.
        let context = Context { unreached: !self.scope.host.enforced, ..self.context };
        let disturbed = self.disturbed;
        self.capture(false, |this| drop(this.within(context, |this| follow(this, vec![ghost]))));
        self.disturbed = disturbed;
        Vec::new()
    }

    fn pipeline(&mut self, stages: &[Item], worlds: Vec<World>) -> Vec<World> {
        let Some((last, earlier)) = stages.split_last() else { return worlds };
        let mut results = Vec::new();
        for mut world in worlds {
            if earlier.is_empty() {
                results.extend(self.item(last, world));
                continue;
            }
            let consumer = stages.iter().rposition(|stage| acts_on_input(stage, &world)).unwrap_or(0);
            let mut input = world.input.clone();
            for (position, stage) in earlier.iter().enumerate() {
                let is_used = self.output_is_used || position < consumer;
                let output = self.capture(is_used, |this| drop(this.item(stage, World { input, ..world.clone() })));
                input = Some(Input::new(&output));
            }
            self.item(last, World { input, ..world.clone() });
            world.status = Status::Unknown;
            results.push(world);
        }
        results
    }

    pub(super) fn command(&mut self, command: &Command, mut world: World) -> Vec<World> {
        match command {
            Command::Simple(simple) => return self.simple(simple, world),
            Command::Group(script) => return self.script(script, vec![world]),
            Command::If { branches, otherwise } => return self.conditional(branches, otherwise, world),
            Command::While { until, condition, body } => return self.repeat(!until, condition, body, world),
            Command::For { header, body } => return self.iterate(header, body, world),
            Command::Case { subject, arms } => return self.select(subject, arms, world),
            Command::Subshell(script) => world.status = self.subshell(script, world.clone()),
            Command::Test(words) => world.status = self.extended_test(words, &mut world),
            Command::Arithmetic(expression) => {
                self.arithmetic(expression, &mut world);
                world.status = Status::Unknown;
            }
            Command::Function { name, body } => {
                if name == "command_not_found_handle" {
                    // The shell calls this one by itself.
                    self.subshell(body, world.clone());
                }
                self.spend(if Rc::strong_count(&world.functions) > 1 { 32 * world.functions.len() } else { 0 });
                Rc::make_mut(&mut world.functions).insert(name.clone(), Function(body.clone()));
            }
        }
        vec![world]
    }

    pub(super) fn condition(
        &mut self,
        condition: &Script,
        worlds: Vec<World>,
        wanted: bool,
    ) -> (Vec<World>, Vec<World>) {
        let worlds = self.within(Context { in_condition: true, ..self.context }, |this| this.script(condition, worlds));
        self.split(worlds, wanted, false)
    }

    fn conditional(&mut self, branches: &[(Script, Script)], otherwise: &Script, world: World) -> Vec<World> {
        let (mut done, mut pending) = (Vec::new(), vec![world]);
        for (condition, body) in branches {
            let mut untaken = Vec::new();
            let is_reached = !pending.is_empty();
            let finished = self.branch(pending, &done, |this, worlds| {
                let (taken, passed) = this.condition(condition, worlds, true);
                untaken = passed;
                this.branch(taken, &untaken, |this, worlds| this.script(body, worlds))
            });
            done.extend(finished);
            done = self.merged(done);
            pending = if is_reached { untaken } else { Vec::new() };
        }
        pending.iter_mut().for_each(|world| world.status = Status::Succeeded);
        let finished = self.branch(pending, &done, |this, worlds| this.script(otherwise, worlds));
        done.extend(finished);
        done
    }

    fn select(&mut self, subject: &Word, arms: &[(Vec<Word>, Script)], mut world: World) -> Vec<World> {
        let subject = self.expand_text(subject, &mut world);
        let (mut done, mut settled) = (Vec::new(), false);
        for (patterns, body) in arms {
            let outcomes: Vec<_> =
                patterns.iter().map(|pattern| self.word_matches(pattern, &subject, &mut world)).collect();
            let falls_into = patterns.len() > 1 && patterns.last().is_some_and(|last| literal(last) == Some("*"));
            let may_match = falls_into || !settled && outcomes.iter().any(|outcome| *outcome != Some(false));
            self.forked |= may_match && !outcomes.contains(&Some(true));
            settled |= outcomes.contains(&Some(true));
            let taken = if may_match { vec![world.clone()] } else { Vec::new() };
            done.extend(self.branch(taken, std::slice::from_ref(&world), |this, worlds| this.script(body, worlds)));
            done = self.merged(done);
        }
        done.extend((!settled).then_some(world));
        done
    }
}
