//! Reading a tool's arguments, with errors that tell the model what was wrong.

use hookgate_protocol::Failure;
use hookgate_protocol::text::{one_line, shorten};
use serde_json::Value;

/// The names that one argument may have, in the order that the agent prefers.
pub(crate) type Names<'a> = &'a [&'a str];

/// The JSON that a model passed to a tool.
#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a> {
    pub(super) tool: &'a str,
    values: &'a Value,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(tool: &'a str, values: &'a Value) -> Self {
        Self { tool, values }
    }

    pub(super) fn require_object(self) -> Result<Self, Failure> {
        if self.values.is_object() { Ok(self) } else { Err(self.needs(&[], "an object")) }
    }

    pub(crate) fn get(self, names: Names) -> Option<&'a Value> {
        names.iter().find_map(|name| self.values.get(name).filter(|value| !value.is_null()))
    }

    /// Text that may be left out.
    pub(crate) fn optional(self, names: Names) -> Result<Option<&'a str>, Failure> {
        self.get(names).map(|value| value.as_str().ok_or_else(|| self.needs(names, "text"))).transpose()
    }

    pub(crate) fn text(self, names: Names) -> Result<&'a str, Failure> {
        self.optional(names)?.ok_or_else(|| self.needs(names, "text"))
    }

    /// A list that is not empty.
    pub(crate) fn list(self, names: Names) -> Result<&'a [Value], Failure> {
        let list = self.get(names).and_then(Value::as_array).filter(|list| !list.is_empty());
        list.map(Vec::as_slice).ok_or_else(|| self.needs(names, "a list"))
    }

    /// A list of texts that is not empty.
    pub(crate) fn words(self, names: Names) -> Result<Vec<&'a str>, Failure> {
        self.list(names)?.iter().map(|word| word.as_str().ok_or_else(|| self.needs(names, "text"))).collect()
    }

    fn needs(self, names: Names, kind: &str) -> Failure {
        let tool = one_line(&shorten(self.tool, 100));
        let name = names.first().unwrap_or(&"input");
        Failure::invalid(format!("{tool} needs {kind} as its `{name}`"))
    }
}
