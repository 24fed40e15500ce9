//! Secrets that a command names without handing them over as operands.

use hookgate_protocol::Kind;

use super::Call;
use crate::facts::{Act, normalize};
use crate::shell::analysis::Analysis;
use crate::shell::arguments::takes_value;
use crate::shell::text::{join, to_path};
use crate::shell::world::World;

impl Analysis<'_> {
    pub(super) fn read_if_secret(&mut self, word: &str, world: &World) {
        let path = world.absolute(word);
        if self.is_secret(&normalize(&to_path(&path))) && self.kind(&path) != Kind::Missing {
            self.touch(Act::Read, word, world);
        }
    }

    /// As in `--from-file=key=PATH`, `@PATH` and `file://PATH`.
    pub(super) fn sent_secrets(&mut self, call: &Call, world: &World) {
        let given = call.arguments.options.iter().filter(|given| !takes_value(call.program, &given.name));
        let words = given.filter_map(|given| given.value.as_ref()).chain(&call.arguments.operands);
        for word in words.filter_map(|word| word.rsplit(['=', '@']).next()) {
            self.read_if_secret(word.trim_start_matches("file://").trim_start_matches("fileb://"), world);
        }
    }

    /// A glob such as `.env*` all but names a file in each root.
    pub(super) fn searched_secrets(&mut self, call: &Call, world: &World) {
        let arguments = &call.arguments;
        for glob in arguments.values("-g --glob --include").filter(|_| !arguments.has("-l -L --files")) {
            let roots = arguments.operands_from(1).iter().map(String::as_str).take(16);
            for root in roots.chain((arguments.operands.len() < 2).then_some(".")) {
                self.read_if_secret(&join(root, glob.trim_start_matches("**/").trim_matches('*')), world);
            }
        }
    }
}
