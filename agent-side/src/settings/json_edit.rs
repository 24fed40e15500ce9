//! Carries the difference between two JSON values into the text of the first, keeping its comments and layout.

use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject};
use serde_json::{Map, Value};

pub(super) fn update_object(object: &CstObject, old: &Map<String, Value>, new: &Map<String, Value>) {
    for (key, value) in new {
        let (Some(property), Some(old_value)) = (object.get(key), old.get(key)) else {
            object.append(key, input(value));
            continue;
        };
        let is_updated = property.value().is_some_and(|node| update_in_place(&node, old_value, value));
        if !is_updated {
            property.set_value(input(value));
        }
    }
    let dropped_keys = old.keys().filter(|key| !new.contains_key(*key));
    dropped_keys.filter_map(|key| object.get(key)).for_each(|property| property.remove());
}

/// While the list is too long, an element that differs is removed. After that, such an element is changed.
fn update_list(array: &CstArray, old: &[Value], new: &[Value]) {
    let mut surplus = old.len().saturating_sub(new.len());
    let mut wanted = new.iter().enumerate().peekable();
    for (node, old) in array.elements().into_iter().zip(old) {
        let Some((index, new)) = wanted.next_if(|(_, new)| surplus == 0 || *new == old) else {
            surplus = surplus.saturating_sub(1);
            node.remove();
            continue;
        };
        if !update_in_place(&node, old, new) {
            array.insert(index, input(new));
            node.remove();
        }
    }
    for (_, new) in wanted {
        array.append(input(new));
    }
}

/// Says whether `node` could be brought from `old` to `new` without replacing it.
fn update_in_place(node: &CstNode, old: &Value, new: &Value) -> bool {
    if old == new {
        return true;
    }
    if let (Some(object), Value::Object(old), Value::Object(new)) = (node.as_object(), old, new) {
        update_object(&object, old, new);
        return true;
    }
    if let (Some(array), Value::Array(old), Value::Array(new)) = (node.as_array(), old, new) {
        update_list(&array, old, new);
        return true;
    }
    false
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

#[cfg(test)]
mod tests {
    use jsonc_parser::cst::CstRootNode;
    use serde_json::json;

    use super::*;

    fn updated(text: &str, new: Value) -> String {
        let root = CstRootNode::parse(text, &Default::default()).unwrap();
        let old = root.value().unwrap().to_serde_value().unwrap();
        update_object(&root.object_value().unwrap(), old.as_object().unwrap(), new.as_object().unwrap());
        root.to_string()
    }

    #[test]
    fn what_stays_keeps_its_spelling() {
        let text = r#"{"a": "\u00f6" /* mine */, "b": {"c": 1}}"#;
        assert_eq!(updated(text, json!({"a": "\u{f6}", "b": {"c": 2}})), text.replace('1', "2"));
    }

    #[test]
    fn a_removed_element_does_not_disturb_those_after_it() {
        let text = updated(r#"{"list": ["ours", "\u00f6"]}"#, json!({"list": ["\u{f6}"]}));
        assert!(text.contains(r"\u00f6") && !text.contains("ours"), "{text}");
    }
}
