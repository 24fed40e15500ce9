//! `gh api` and `glab api`, which send any request.

use super::{Call, Effects};
use crate::arguments::Arguments;
use crate::word::Word;

const FIELDS: &str = "-f -F --field --raw-field --form";
const OTHER_VALUED: &str = "-X -H -q -t -p --method --header --input --jq --template --preview --hostname --cache";

pub(super) fn forge(call: &Call, effects: &mut Effects) {
    let arguments = Arguments::with_valued(&format!("{FIELDS} {OTHER_VALUED}"), call.words, None);
    if !arguments.starts_with("api") {
        return;
    }
    let has_body = arguments.has(FIELDS) || arguments.has("--input");
    let method = arguments.value_or("-X --method", if has_body { "POST" } else { "GET" }).map_known(str::to_uppercase);
    let is_query = |field: &Word| field.is_exact() && !field.contains("mutation") && !field.contains("=@");
    let only_queries =
        arguments.operand_or(1, "") == "graphql" && !arguments.has("--input") && arguments.values(FIELDS).all(is_query);
    let may_hide_option = call.scrutiny.strict && call.has_unknown_word();
    effects.run().look_only |=
        (method.is_one_of("GET HEAD") || only_queries) && call.is_installed() && !may_hide_option;
    if method == "DELETE" && !arguments.operand(1).is_some_and(is_easily_made_again) {
        effects.concern("cloud.delete", format!("{} api deletes {}", call.name, arguments.operand_or(1, "").shown()));
    }
}

fn is_easily_made_again(endpoint: &Word) -> bool {
    endpoint
        .split(['/', '?'])
        .skip(3)
        .any(|part| part.is_one_of("reactions caches requested_reviewers assignees subscription"))
        || endpoint.contains("/issues/") && endpoint.contains("/labels")
}
