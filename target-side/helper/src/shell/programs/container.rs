//! Commands run inside a container. Its files are out of sight, but a dropped database is lost all the same.

use hookgate_protocol::Kind;

use super::Call;
use crate::facts::{About, Act};
use crate::shell::analysis::{Analysis, Venue};
use crate::shell::arguments::Arguments;
use crate::shell::text::listed;
use crate::shell::world::{Input, Variable, World};

const VALUED: &str = "-e -u -w -v -p -c -n -l -m -h --env --env-file --user --workdir --volume --mount --publish --name --network --net \
    --entrypoint --platform --index --container --namespace --context --label --memory --cpus --restart --add-host --hostname --gpus";

impl Analysis<'_> {
    pub(super) fn container(&mut self, call: &mut Call, world: &World) {
        let mut subcommands = call.arguments.operands.iter().skip_while(|word| listed("compose container", word));
        let Some(subcommand) = subcommands.next() else { return };
        if subcommand == "cp" {
            let on_this_host = |word: &&String| !word.contains(':');
            subcommands.next().filter(on_this_host).into_iter().for_each(|source| self.touch(Act::Read, source, world));
            return subcommands.next().filter(on_this_host).into_iter().for_each(|target| {
                let is_file = self.kind(&world.absolute(target)) == Kind::File;
                self.touch(if is_file { Act::Write } else { Act::Create }, target, world)
            });
        }
        let Some(start) =
            call.words.iter().position(|word| word == subcommand).filter(|_| listed("exec run", subcommand))
        else {
            return;
        };
        let words = call.words.get(start + 1..).unwrap_or_default();
        let arguments = Arguments::with_valued(VALUED, words, Some(0));
        let after_dashes = words.splitn(2, |word| word == "--").nth(1).filter(|_| listed("kubectl oc", call.name));
        let mut inner =
            World { cwd: "/".into(), input: world.input.clone().or_else(|| Some(Input::new(""))), ..World::default() };
        for (name, value) in arguments.values("-e --env").filter_map(|setting| setting.split_once('=')) {
            *inner.variable_mut(name) = Variable { values: vec![value.into()], exported: true };
        }
        let (venue, start) = (std::mem::replace(&mut self.venue, Venue::Container), self.prepared.facts.len());
        self.start(after_dashes.unwrap_or(arguments.operands_from(1)), &inner);
        self.venue = venue;
        // Only its concerns carry over: an allow-list is about this host's programs.
        for fact in self.prepared.facts.split_off(start) {
            match fact.about {
                About::Run(run) => call.run.concerns.extend(run.concerns),
                _ => self.prepared.facts.push(fact),
            }
        }
    }
}
