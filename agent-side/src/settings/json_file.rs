//! Settings in JSON.

use std::path::Path;

use hookgate_protocol::Failure;
use hookgate_protocol::text::show_path;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::{Map, Value, json};

use super::change::Change;
use super::json_edit::update_object;
use super::text_file::{TextFile, refusal};

/// Comments are all that most agents accept beyond JSON.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: false,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

const JSON5: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: true,
    allow_missing_commas: false,
    allow_single_quoted_strings: true,
    allow_hexadecimal_numbers: true,
    allow_unary_plus_numbers: true,
    allow_bare_decimal_point_numbers: true,
    allow_non_finite_numbers: true,
    allow_extended_string_escapes: true,
};

/// A JSON file that is being edited. Change `value` freely; `change` then carries only the differences into the text.
pub(crate) struct JsonFile {
    text: TextFile,
    root: CstRootNode,
    syntax: &'static ParseOptions,
    original: Value,
    pub(crate) value: Value,
}

fn value_of(root: &CstRootNode) -> Option<Value> {
    root.value().map_or_else(|| Some(json!({})), |node| node.to_serde_value())
}

impl JsonFile {
    pub(crate) fn read(path: &Path) -> Result<Self, Failure> {
        Self::read_as(path, &SYNTAX)
    }

    pub(crate) fn read_json5(path: &Path) -> Result<Self, Failure> {
        Self::read_as(path, &JSON5)
    }

    fn read_as(path: &Path, syntax: &'static ParseOptions) -> Result<Self, Failure> {
        let text = TextFile::read(path)?;
        let root = CstRootNode::parse(text.body(), syntax);
        let root = root.map_err(|error| text.syntax_error(error.range().start, &error.kind().to_string()))?;
        let value = value_of(&root).filter(Value::is_object);
        let value = value
            .ok_or_else(|| refusal(path, None, "does not hold a JSON object", "put its settings between { and }"))?;
        Ok(Self { text, root, syntax, original: value.clone(), value })
    }

    pub(crate) fn shown_path(&self) -> String {
        show_path(&self.text.path)
    }

    pub(crate) fn has_comments(&self) -> bool {
        let body = self.text.body().trim();
        !body.is_empty() && serde_json::from_str::<serde::de::IgnoredAny>(body).is_err()
    }

    pub(crate) fn has_byte_order_mark(&self) -> bool {
        self.text.has_byte_order_mark()
    }

    /// The value under these keys, made `empty` if it is absent. It must be of the same kind as `empty`.
    fn container(&mut self, keys: &[&str], empty: Value) -> Option<&mut Value> {
        let (last, above) = keys.split_last()?;
        let mut parent = &mut self.value;
        for key in above {
            parent = child(parent, key, json!({}))?;
        }
        child(parent, last, empty)
    }

    fn wrong_kind(&self, keys: &[&str], kind: &str) -> Failure {
        refusal(&self.text.path, None, format!("`{}` is not {kind}", keys.join(".")), &format!("make it {kind}"))
    }

    /// The object under these keys, which is made if it is absent.
    pub(crate) fn object(&mut self, keys: &[&str]) -> Result<&mut Map<String, Value>, Failure> {
        let failure = self.wrong_kind(keys, "an object");
        self.container(keys, json!({})).and_then(Value::as_object_mut).ok_or(failure)
    }

    /// The list under these keys, which is made if it is absent.
    pub(crate) fn list(&mut self, keys: &[&str]) -> Result<&mut Vec<Value>, Failure> {
        let failure = self.wrong_kind(keys, "a list");
        self.container(keys, json!([])).and_then(Value::as_array_mut).ok_or(failure)
    }

    /// Drops a list or object, and those above it, if this edit is what left them empty.
    pub(crate) fn prune(&mut self, keys: &[&str]) {
        let is_empty = |value: &Value| value.is_null() || *value == json!([]) || *value == json!({});
        let Some((last, above)) = keys.split_last() else { return };
        let original = keys.iter().try_fold(&self.original, |value, key| value.get(key));
        let parent = above.iter().try_fold(&mut self.value, |value, key| value.get_mut(key));
        if let Some(Value::Object(parent)) = parent
            && parent.get(*last).is_some_and(is_empty)
        {
            match original.filter(|original| is_empty(original)) {
                Some(original) => parent.insert((*last).into(), original.clone()),
                None => parent.shift_remove(*last),
            };
        }
        self.prune(above);
    }

    pub(crate) fn change(self) -> Result<Option<Change>, Failure> {
        let (Value::Object(old), Value::Object(new)) = (&self.original, &self.value) else { return Ok(None) };
        if old == new {
            return Ok(None);
        }
        update_object(&self.root.object_value_or_set(), old, new);
        let body = self.root.to_string();
        // The edit goes to the first of two equal keys, and a reader takes the last.
        let read_back = CstRootNode::parse(&body, self.syntax).ok().and_then(|root| value_of(&root));
        if read_back.as_ref() != Some(&self.value) {
            return Err(refusal(&self.text.path, None, "holds a key twice", "keep one of them"));
        }
        Ok(self.text.changed_to(&body))
    }
}

fn child<'a>(parent: &'a mut Value, key: &str, empty: Value) -> Option<&'a mut Value> {
    let child = parent.as_object_mut()?.entry(key).or_insert(Value::Null);
    if child.is_null() {
        *child = empty;
    }
    Some(child)
}

/// Leaves `wanted` in place of the first entry that `is_ours`, or last, and no other such entry.
pub(crate) fn replace_entry(list: &mut Vec<Value>, wanted: Option<Value>, is_ours: impl Fn(&Value) -> bool) {
    let place = list.iter().position(&is_ours).unwrap_or(list.len());
    list.retain(|entry| !is_ours(entry));
    if let Some(wanted) = wanted {
        list.insert(place, wanted);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_takes_the_place_of_the_first_of_ours() {
        let replaced = |list: Value, wanted: Option<u8>| {
            let mut list = list.as_array().unwrap().clone();
            replace_entry(&mut list, wanted.map(Value::from), Value::is_number);
            Value::from(list)
        };
        assert_eq!(replaced(json!(["a", 1, "b", 2]), Some(9)), json!(["a", 9, "b"]));
        assert_eq!(replaced(json!(["a"]), Some(9)), json!(["a", 9]));
        assert_eq!(replaced(json!([1, "a", 2]), None), json!(["a"]));
    }
}
