//! Commands run inside a container. Its files are out of sight, but a dropped database is lost all the same.

use hookgate_protocol::Kind;

use super::{Call, Effects};
use crate::arguments::Arguments;
use crate::effect::Act;
use crate::files::Files;
use crate::word::{Word, listed};

const VALUED: &str = "-e -u -w -v -p -c -n -l -m -h --env --env-file --user --workdir --volume --mount --publish --name --network --net \
    --entrypoint --platform --index --container --namespace --context --label --memory --cpus --restart --add-host --hostname --gpus";

pub(super) fn container(call: &Call, effects: &mut Effects) {
    let mut operands = call.arguments.operands.iter().skip_while(|word| word.is_one_of("compose container"));
    let Some(subcommand) = operands.next() else { return };
    if subcommand == "cp" {
        copy(operands.next(), operands.next(), &mut effects.files());
    } else if subcommand.is_one_of("exec run")
        && let Some(words) = call.words.splitn(2, |word| word == subcommand).nth(1)
    {
        let arguments = Arguments::with_valued(VALUED, words, Some(0));
        let after_dashes = words.splitn(2, |word| word == "--").nth(1).filter(|_| listed("kubectl oc", call.name));
        let settings = arguments.values("-e --env").filter_map(|setting| setting.split_once('='));
        effects.start_in_container(after_dashes.unwrap_or(arguments.operands_from(1)), settings);
    }
}

fn copy(source: Option<&Word>, target: Option<&Word>, files: &mut Files) {
    let is_on_this_host = |word: &&Word| !word.contains(':');
    if let Some(source) = source.filter(is_on_this_host) {
        files.touch(Act::Read, source);
    }
    if let Some(target) = target.filter(is_on_this_host) {
        files.touch(if files.kind(target) == Kind::File { Act::Write } else { Act::Create }, target);
    }
}
