//! Editing another program's settings so that every byte that need not change stays as it was.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use hookgate_config::SettingsError;
use hookgate_protocol::Failure;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Map, Value, json};

use super::Change;

/// Claude Code keeps its history beside its MCP servers, so the usual limit would be too low.
const SIZE_LIMIT: u64 = 64 << 20;
const BOM: &str = "\u{feff}";

/// Comments are all that any agent accepts beyond JSON.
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

pub(super) fn refusal(path: &Path, line: Option<usize>, problem: impl Into<String>, fix: &str) -> Failure {
    SettingsError { line, ..SettingsError::new(path, problem, format!("{fix}; hookgate has left it untouched")) }.into()
}

/// A file's exact text. A missing file is empty.
pub(super) struct Text {
    pub(super) path: PathBuf,
    whole: String,
}

impl Text {
    pub(super) fn read(path: &Path) -> Result<Self, Failure> {
        let refuse = |problem: &str, fix| refusal(path, None, problem, fix);
        let unreadable = |error| refuse(&format!("cannot be read ({error})"), "make it a readable file");
        let whole = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && path.is_symlink() => {
                return Err(refuse("is a broken link", "restore its target, or remove it"));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            Err(error) => return Err(unreadable(error)),
            Ok(metadata) if !metadata.is_file() => {
                return Err(refuse("is not a regular file", "replace it with a file"));
            }
            Ok(metadata) if metadata.len() > SIZE_LIMIT => {
                return Err(refuse("is over the 64 MiB limit", "shorten it"));
            }
            Ok(_) => (String::from_utf8(fs::read(path).map_err(unreadable)?).ok().filter(|text| !text.contains('\0')))
                .ok_or_else(|| refuse("is not valid UTF-8", "save it as UTF-8"))?,
        };
        Ok(Self { path: path.into(), whole })
    }

    pub(super) fn body(&self) -> &str {
        self.whole.strip_prefix(BOM).unwrap_or(&self.whole)
    }

    pub(super) fn syntax_error(&self, offset: usize, problem: &str) -> Failure {
        let line = 1 + self.body().bytes().take(offset).filter(|&byte| byte == b'\n').count();
        refusal(
            &self.path,
            Some(line),
            format!("cannot be parsed ({})", problem.trim().replace('\n', ", ")),
            "correct the syntax there",
        )
    }

    pub(super) fn changed_to(self, body: &str) -> Option<Change> {
        let after = format!("{}{body}", if self.whole.starts_with(BOM) { BOM } else { "" });
        (after != self.whole).then_some(Change::Settings { path: self.path, before: self.whole, after })
    }
}

/// Change `value` freely; `change` then carries only the differences into the text.
pub(super) struct JsonFile {
    text: Text,
    root: CstRootNode,
    original: Value,
    pub(super) value: Value,
}

fn value_of(root: &CstRootNode) -> Option<Value> {
    root.value().map_or_else(|| Some(json!({})), |node| node.to_serde_value())
}

impl JsonFile {
    pub(super) fn read(path: &Path) -> Result<Self, Failure> {
        let text = Text::read(path)?;
        let root = CstRootNode::parse(text.body(), &SYNTAX);
        let root = root.map_err(|error| text.syntax_error(error.range().start, &error.kind().to_string()))?;
        let value = value_of(&root).filter(Value::is_object);
        let value = value
            .ok_or_else(|| refusal(path, None, "does not hold a JSON object", "put its settings between { and }"))?;
        Ok(Self { text, root, original: value.clone(), value })
    }

    pub(super) fn has_comments(&self) -> bool {
        let body = self.text.body().trim();
        !body.is_empty() && serde_json::from_str::<serde::de::IgnoredAny>(body).is_err()
    }

    pub(super) fn has_byte_order_mark(&self) -> bool {
        self.text.whole.starts_with(BOM)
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

    pub(super) fn object(&mut self, keys: &[&str]) -> Result<&mut Map<String, Value>, Failure> {
        let failure = self.wrong_kind(keys, "an object");
        self.container(keys, json!({})).and_then(Value::as_object_mut).ok_or(failure)
    }

    pub(super) fn list(&mut self, keys: &[&str]) -> Result<&mut Vec<Value>, Failure> {
        let failure = self.wrong_kind(keys, "a list");
        self.container(keys, json!([])).and_then(Value::as_array_mut).ok_or(failure)
    }

    /// Drops a list or object, and those above it, if this edit is what left them empty.
    pub(super) fn prune(&mut self, keys: &[&str]) {
        let is_empty = |value: &Value| value.is_null() || *value == json!([]) || *value == json!({});
        let Some((last, above)) = keys.split_last() else { return };
        let original =
            keys.iter().try_fold(&self.original, |value, key| value.get(key)).filter(|value| is_empty(value));
        let parent =
            above.iter().try_fold(&mut self.value, |value, key| value.get_mut(key)).and_then(Value::as_object_mut);
        if let Some(parent) = parent.filter(|parent| parent.get(*last).is_some_and(is_empty)) {
            match original {
                Some(original) => parent.insert((*last).into(), original.clone()),
                None => parent.shift_remove(*last),
            };
        }
        self.prune(above);
    }

    pub(super) fn change(self) -> Result<Option<Change>, Failure> {
        let (Value::Object(old), Value::Object(new)) = (&self.original, &self.value) else { return Ok(None) };
        if old == new {
            return Ok(None);
        }
        sync_object(&self.root.object_value_or_set(), old, new);
        let body = self.root.to_string();
        if CstRootNode::parse(&body, &SYNTAX).ok().and_then(|root| value_of(&root)).as_ref() != Some(&self.value) {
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

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}

/// Says whether `node` could be brought from `old` to `new` in place.
fn sync(node: &CstNode, old: &Value, new: &Value) -> bool {
    match (old, new) {
        _ if old == new => true,
        (Value::Object(old), Value::Object(new)) => {
            node.as_object().map(|object| sync_object(&object, old, new)).is_some()
        }
        (Value::Array(old), Value::Array(new)) => node.as_array().map(|array| sync_list(&array, old, new)).is_some(),
        _ => false,
    }
}

fn sync_object(object: &CstObject, old: &Map<String, Value>, new: &Map<String, Value>) {
    for (key, value) in new {
        match object.get(key).zip(old.get(key)) {
            Some((property, old)) if property.value().is_some_and(|node| sync(&node, old, value)) => {}
            Some((property, _)) => property.set_value(input(value)),
            None => drop(object.append(key, input(value))),
        }
    }
    old.keys()
        .filter(|key| !new.contains_key(*key))
        .filter_map(|key| object.get(key))
        .for_each(|property| property.remove());
}

fn sync_list(array: &CstArray, old: &[Value], new: &[Value]) {
    let (mut surplus, mut wanted) = (old.len().saturating_sub(new.len()), new.iter().enumerate().peekable());
    for (node, old) in array.elements().into_iter().zip(old) {
        match wanted.next_if(|(_, new)| surplus == 0 || *new == old) {
            Some((_, new)) if sync(&node, old, new) => {}
            Some((index, new)) => {
                array.insert(index, input(new));
                node.remove();
            }
            None => {
                surplus = surplus.saturating_sub(1);
                node.remove();
            }
        }
    }
    wanted.for_each(|(_, new)| drop(array.append(input(new))));
}
