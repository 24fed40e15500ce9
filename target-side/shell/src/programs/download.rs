//! `curl` and `wget`.

use super::{Call, Effects};
use crate::arguments::Arguments;
use crate::effect::Act;
use crate::files::Files;
use crate::word::{Unknown, Word};

const SENDS_FILES: &str = "-d -F -H --data --data-binary --data-ascii --data-urlencode --form --json --header";

pub(super) fn download(call: &Call, effects: &mut Effects) {
    let (arguments, is_curl, mut files) = (&call.arguments, call.name == "curl", effects.files());
    let sent = arguments.values(SENDS_FILES).filter(|_| is_curl).filter_map(file_in);
    for path in sent.chain(arguments.operands.iter().filter_map(|url| url.strip_prefix("file://"))) {
        files.touch(Act::Read, &path);
    }
    let saved = save(arguments, is_curl, &mut files);
    saved.iter().for_each(|path| files.store(path, Unknown::Download.into()));
    if saved.is_empty() || saved.iter().any(|path| path == "/dev/stdout") {
        effects.print_unknown(Unknown::Download);
    }
    effects.prints_no_more();
    effects.run().look_only &= arguments.value_or("-X --request --method", "GET").is_one_of("GET HEAD");
}

/// As in `@PATH`, `name=@PATH;type=...` and `name=<PATH`.
fn file_in(value: &Word) -> Option<Word> {
    let after = |mark: &str| value.split_once(mark).map(|(_, path)| path);
    Some(value.strip_prefix('@').or_else(|| after("=@")).or_else(|| after("=<"))?.before(';'))
}

/// The files that the download goes to. The table has already reported one that an option names.
fn save(arguments: &Arguments, is_curl: bool, files: &mut Files) -> Vec<Word> {
    let named = arguments.value(if is_curl { "-o --output" } else { "-O --output-document" });
    let mut saved: Vec<Word> = named.filter(|path| *path != "-").cloned().into_iter().collect();
    let (uses_url_name, directory, act) = match is_curl {
        true => (arguments.has("-O --remote-name"), "--output-dir", Act::Write),
        // wget picks another name for a file that exists.
        false => (named.is_none() && !arguments.has("--spider"), "-P --directory-prefix", Act::Create),
    };
    for url in arguments.operands.iter().filter(|_| uses_url_name) {
        let path = arguments.value_or(directory, ".").join(&url.before(['?', '#']).base_name());
        files.touch(act, &path);
        saved.push(path);
    }
    saved
}
