//! Regular expressions in settings.

use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

/// A regular expression over bytes, which is known to be valid.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", description = "")]
pub struct Expression(pub Regex);

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let regex = RegexBuilder::new(&text).unicode(false).multi_line(true).crlf(true).build().map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("`{text}` is not a valid regular expression ({cause}); write one such as 'acme_[0-9a-f]{{32}}'")
        })?;
        match regex.is_match(b"") {
            true => Err(format!("`{text}` matches empty text; make it require some, as in 'acme_[0-9a-f]{{32}}'")),
            false => Ok(Self(regex)),
        }
    }
}
