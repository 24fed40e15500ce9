//! Secrets that a command names without handing them over as operands.

use super::{Call, Effects};
use crate::arguments::takes_value;
use crate::word::Word;

const MOST_ROOTS: usize = 16;

/// As in `--from-file=key=PATH`, `@PATH` and `file://PATH`.
pub(super) fn sent(call: &Call, effects: &mut Effects) {
    let unlisted = call.arguments.options.iter().filter(|given| !takes_value(call.program, &given.name));
    for word in unlisted.filter_map(|given| given.value.as_ref()).chain(&call.arguments.operands) {
        effects.files().read_if_secret(&word.after_last(['=', '@']).trim_start("file://").trim_start("fileb://"));
    }
}

/// A glob such as `.env*` all but names a file in each root.
pub(super) fn searched(call: &Call, effects: &mut Effects) {
    let arguments = &call.arguments;
    if arguments.has("-l -L --files") {
        return;
    }
    let here = [Word::from(".")];
    let roots = Some(arguments.operands_from(1)).filter(|roots| !roots.is_empty()).unwrap_or(&here);
    for glob in arguments.values("-g --glob --include") {
        roots
            .iter()
            .take(MOST_ROOTS)
            .for_each(|root| effects.files().read_named_by_glob(root, &glob.trim_start("**/")));
    }
}
