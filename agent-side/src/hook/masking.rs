//! Masks the output of an agent's own tool, and keeps that output's shape.

use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::{Bytes, Code, Context, Event, Failure, Io, Masked, Query, Route, Service, TargetPath, Topic};
use itertools::Itertools;
use serde_json::{Map, Value};

use crate::tool_call::Action;

const WITHHELD: &str = "[hookgate withheld this, since it could not look for secrets in it]";

/// What a field's own name is visited as.
const FIELD: &str = "field";

fn is_picture(fields: &Map<String, Value>) -> bool {
    fields.get("type").is_some_and(|kind| kind == "image" || kind == "audio") || fields.contains_key("mimeType")
}

/// Visits each text that a model would read, with the name that it stands under.
fn each_text(name: &str, value: &mut Value, visit: &mut impl FnMut(&str, &mut String)) {
    match value {
        Value::String(text) if !text.is_empty() => visit(name, text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(name, item, visit)),
        Value::Object(fields) => {
            let is_picture = is_picture(fields);
            let owner = ["name", "Name"].iter().find_map(|key| Some(fields.get(*key)?.as_str()?.to_owned()));
            for (mut key, mut field) in std::mem::take(fields) {
                let name = owner.as_ref().filter(|_| key.eq_ignore_ascii_case("value")).unwrap_or(&key);
                if key != "base64" && !(is_picture && key == "data") {
                    each_text(name, &mut field, visit);
                }
                visit(FIELD, &mut key);
                fields.insert(key, field);
            }
        }
        _ => {}
    }
}

/// What stands in for the output until it has been masked. `None` if it has no text.
pub(super) fn withheld(output: &Value) -> Option<Value> {
    let (mut withheld, mut has_text) = (output.clone(), false);
    each_text("", &mut withheld, &mut |name, text| {
        // These make the output's shape.
        if !matches!(name, FIELD | "type" | "mode") {
            (*text, has_text) = (WITHHELD.into(), true);
        }
    });
    has_text.then_some(withheld)
}

/// What to say of output that could not be replaced, given its masked form.
pub(super) fn leak_warning(masked: &Value) -> String {
    let text = masked.to_string();
    let labels = text.split("[hookgate masked ").skip(1).filter_map(|rest| Some(rest.split_once(" #")?.0));
    format!(
        "the output of this failed call holds a secret ({}), and this agent lets no hook replace it; \
         the model has seen the value, so it should be changed",
        labels.unique().take(5).join(", ")
    )
}

/// Masks `output` in place. Says whether that changed it, and gives the warnings.
pub(super) fn mask(
    output: &mut Value,
    action: &Action,
    context: &Context<Place>,
    gateway: &Gateway,
    io: &mut Io,
) -> Result<(bool, Vec<String>), Failure> {
    // A field's name can give its value away.
    let named = |name: &str| format!("{}: ", name.replace(':', "_"));
    let mut texts: Vec<Bytes> = Vec::new();
    each_text("", output, &mut |name, text| texts.push((named(name) + text).into()));
    let commands =
        action.events.iter().filter_map(|event| if let Event::Exec(exec) = event { Some(exec.clone()) } else { None });
    let paths = action.events.iter().filter_map(|event| match event {
        Event::Read { path, .. } | Event::Grep { path, .. } | Event::Edit { path, .. } => Some(TargetPath::plain(path)),
        _ => None,
    });
    let topic = Topic::Mask { texts, commands: commands.collect(), paths: paths.collect() };
    let answer = gateway.query(Query { topic, context: context.clone(), route: Route::default() }, io)?;
    let Masked { texts, warnings, .. } =
        serde_json::from_value(answer).map_err(|error| Failure::new(Code::Protocol, error.to_string()))?;
    let (mut texts, mut is_changed) = (texts.iter().map(|text| String::from_utf8_lossy(&text.0)), false);
    each_text("", output, &mut |_, text| {
        let masked = texts.next().unwrap_or_default();
        let masked = masked.split_once(": ").map_or(&*masked, |(_, rest)| rest);
        is_changed |= masked != text;
        *text = masked.into();
    });
    Ok((is_changed, warnings))
}
