//! `[[action]]`: a fixed command that an operator lets an agent run unconfined.

use std::collections::HashSet;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Decision;

const WORD: &str = "[A-Za-z0-9][A-Za-z0-9_.-]*";

/// A fixed command that runs unconfined, with a clean environment.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "a comment here would become a description in the schema")]
pub struct Action {
    pub id: String,
    /// The program's absolute path and its arguments, in which "{name}" stands for a parameter.
    #[serde(skip_serializing)]
    pub run: Vec<String>,
    pub decision: Decision,
    /// Shown to the agent.
    pub description: Option<String>,
    /// In the order in which the caller gives them.
    #[serde(default)]
    pub parameters: Vec<Parameter>,
    /// Seconds; 600 by default.
    pub timeout: Option<f64>,
}

/// One argument of an action.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
#[expect(missing_docs, reason = "a comment here would become a description in the schema")]
pub enum Parameter {
    /// One of the listed values.
    Choice { name: String, values: Vec<String> },
    /// A whole number that is not negative.
    Integer { name: String, min: Option<u64>, max: Option<u64> },
    /// Text that the regular expression matches whole; without one, letters, digits and "_.-".
    Text { name: String, pattern: Option<String> },
}

fn whole(pattern: Option<&str>) -> Result<Regex, regex::Error> {
    let pattern = pattern.unwrap_or(WORD);
    Regex::new(pattern).and_then(|_| Regex::new(&format!(r"\A(?:{pattern})\z")))
}

impl Parameter {
    fn name(&self) -> &str {
        let (Self::Choice { name, .. } | Self::Integer { name, .. } | Self::Text { name, .. }) = self;
        name
    }

    fn accepts(&self, value: &str) -> bool {
        match self {
            Self::Choice { values, .. } => values.iter().any(|known| known == value),
            // Only the plain spelling, since a program may read "010" as eight.
            Self::Integer { min, max, .. } => value.parse::<u64>().is_ok_and(|number| {
                number.to_string() == value && (min.unwrap_or(0)..=max.unwrap_or(u64::MAX)).contains(&number)
            }),
            // Whatever the pattern says, it is never an option, and never leaves a directory.
            Self::Text { pattern, .. } => {
                let is_plain = !value.starts_with('-') && value.split('/').all(|part| part != "..");
                is_plain && whole(pattern.as_deref()).is_ok_and(|regex| regex.is_match(value))
            }
        }
    }

    fn usage(&self) -> String {
        let form = match self {
            Self::Choice { values, .. } => values.join("|"),
            Self::Integer { min, max, .. } => {
                format!("{}..{}", min.unwrap_or(0), max.map(|max| max.to_string()).unwrap_or_default())
            }
            Self::Text { pattern, .. } => pattern.clone().unwrap_or_else(|| "a word".into()),
        };
        format!(" <{}: {form}>", self.name())
    }
}

impl Action {
    /// Its id and its parameters, on one line.
    pub fn usage(&self) -> String {
        self.parameters.iter().fold(self.id.clone(), |usage, parameter| usage + &parameter.usage())
    }

    /// What is run for these arguments. `None` if they do not fit.
    pub fn argv(&self, arguments: &[String]) -> Option<Vec<String>> {
        let given = || self.parameters.iter().zip(arguments);
        if arguments.len() != self.parameters.len() || !given().all(|(parameter, value)| parameter.accepts(value)) {
            return None;
        }
        // In one pass, so that a value is never taken for another placeholder.
        let fill = |piece: &str| {
            let (name, rest) = piece.split_once('}')?;
            given().find(|(parameter, _)| parameter.name() == name).map(|(_, value)| format!("{value}{rest}"))
        };
        let expand = |word: &String| {
            let mut pieces = word.split('{');
            let start = pieces.next().unwrap_or_default().to_owned();
            pieces.fold(start, |text, piece| text + &fill(piece).unwrap_or_else(|| format!("{{{piece}")))
        };
        Some(self.run.iter().map(expand).collect())
    }

    /// What is wrong with it, and the fix.
    pub(crate) fn flaw(&self) -> Option<(&'static str, &'static str)> {
        let mut names = HashSet::new();
        let is_unused = |it: &Parameter| self.run.iter().all(|word| !word.contains(&format!("{{{}}}", it.name())));
        let has_bad_pattern =
            |it: &Parameter| matches!(it, Parameter::Text { pattern, .. } if whole(pattern.as_deref()).is_err());
        if !whole(None).is_ok_and(|word| word.is_match(&self.id)) {
            Some(("has an id that is not one word", "use letters, digits and _.-"))
        } else if self.run.first().is_none_or(|program| !program.starts_with('/') || program.contains('{')) {
            Some((
                "does not start `run` with a fixed, absolute path",
                "write it as [\"/usr/bin/program\", \"argument\"]",
            ))
        } else if !self.parameters.iter().all(|parameter| names.insert(parameter.name())) {
            Some(("has two parameters of one name", "give each its own"))
        } else if self.parameters.iter().any(is_unused) {
            Some(("has a parameter that `run` does not use", "write \"{name}\" where it belongs"))
        } else if self.parameters.iter().any(has_bad_pattern) {
            Some(("has a `pattern` that is not a regular expression", "write one such as 'v[0-9.]+'"))
        } else {
            let is_bad = self.timeout.is_some_and(|seconds| !(seconds > 0.0 && seconds <= 86_400.0));
            is_bad.then_some(("has a timeout out of range", "give a number of seconds above 0 and up to 86400"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn argv(arguments: [&str; 3]) -> Option<String> {
        let text = r#"id = "a"
            decision = "allow"
            run = ["/bin/x", "{text}", "-n{lines}", "{unit}.service", "${HOME}"]
            parameters = [{name = "text", type = "text", pattern = ".+"}, {name = "lines", type = "integer", max = 9},
                {name = "unit", type = "choice", values = ["web"]}]"#;
        let action: Action = toml::from_str(text).unwrap();
        assert!(action.flaw().is_none());
        action.argv(&arguments.map(String::from)).map(|argv| argv.join(" "))
    }

    #[test]
    fn a_value_is_put_in_once_and_only_if_it_fits() {
        assert_eq!(argv(["{unit}", "9", "web"]).unwrap(), "/bin/x {unit} -n9 web.service ${HOME}");
        for unfit in
            [["-x", "1", "web"], ["a/../b", "1", "web"], ["a", "10", "web"], ["a", "01", "web"], ["a", "1", "db"]]
        {
            assert_eq!(argv(unfit), None, "{unfit:?}");
        }
    }
}
