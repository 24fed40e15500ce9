//! The tools as clients see them. Every word here costs a model tokens in every session.

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::Value;

/// What calling a tool can do, from which its annotations follow.
#[derive(Clone, Copy, PartialEq)]
enum Impact {
    ReadOnly,
    /// Repeating it changes nothing more.
    Idempotent,
    Changes,
    RunsAnything,
}

/// A name, which ends in `?` if it is optional, then a type and a description.
type Parameter = (&'static str, &'static str, &'static str);

/// One tool.
struct Entry {
    name: &'static str,
    impact: Impact,
    description: &'static str,
    parameters: &'static [Parameter],
}

const PATH: Parameter = ("path", "string", "ssh://HOST/absolute/path, or a plain path");
const FROM: Parameter = ("from", "string", PATH.2);
const TO: Parameter = ("to", "string", "The resulting path, not its parent");
const CWD: Parameter = ("cwd?", "string", PATH.2);
const OFFSET: Parameter = ("offset?", "integer", "Results to skip");
const LIMIT: Parameter = ("limit?", "integer", "");

/// The one type that is a list, and what each of its items holds.
const EDITS: &str = "array";
const EDIT: &[Parameter] = &[("old", "string", ""), ("new", "string", ""), ("all?", "boolean", "")];

const CATALOGUE: &[Entry] = &[
    Entry {
        name: "read",
        impact: Impact::ReadOnly,
        description: "Read a text file, a page at a time, or an image.",
        parameters: &[
            PATH,
            ("offset?", "integer", "First line, from 1"),
            ("limit?", "integer", "Lines"),
            ("skip?", "integer", "Bytes to skip in a long first line"),
        ],
    },
    Entry {
        name: "list",
        impact: Impact::ReadOnly,
        description: "List a directory.",
        parameters: &[PATH, OFFSET, LIMIT],
    },
    Entry {
        name: "grep",
        impact: Impact::ReadOnly,
        description: "Search a file or tree for a regular expression, except what Git ignores.",
        parameters: &[
            ("pattern", "string", ""),
            PATH,
            ("glob?", "string", "Only these files"),
            ("ignoreCase?", "boolean", ""),
            ("literal?", "boolean", ""),
            ("context?", "integer", "Lines around each match"),
            ("includeIgnored?", "boolean", ""),
            OFFSET,
            LIMIT,
        ],
    },
    Entry {
        name: "find",
        impact: Impact::ReadOnly,
        description: "Find files in a tree by a glob such as **/*.rs, except what Git ignores.",
        parameters: &[("glob", "string", ""), PATH, OFFSET, LIMIT],
    },
    Entry {
        name: "write",
        impact: Impact::Idempotent,
        description: "Create or replace a file.",
        parameters: &[PATH, ("content", "string", "")],
    },
    Entry {
        name: "edit",
        impact: Impact::Changes,
        description: "Replace exact text in a file. It must match once, unless all is set.",
        parameters: &[
            PATH,
            ("old?", "string", ""),
            ("new?", "string", ""),
            ("all?", "boolean", ""),
            ("edits?", EDITS, "Several at once, in place of old and new"),
        ],
    },
    Entry {
        name: "delete",
        impact: Impact::Idempotent,
        description: "Delete a file, link or whole directory.",
        parameters: &[PATH],
    },
    Entry {
        name: "move",
        impact: Impact::Changes,
        description: "Move a file or directory, between hosts too.",
        parameters: &[FROM, TO],
    },
    Entry {
        name: "copy",
        impact: Impact::Changes,
        description: "Copy a file or directory, between hosts too.",
        parameters: &[FROM, TO],
    },
    Entry {
        name: "exec",
        impact: Impact::RunsAnything,
        description: "Run a shell command on the host of cwd.",
        parameters: &[
            ("command", "string", ""),
            CWD,
            ("timeout?", "number", "Seconds; 600 by default, none in the background"),
            ("stdin?", "string", "All of its input"),
            ("background?", "boolean", "Start it as a job, and return"),
        ],
    },
    Entry {
        name: "job",
        impact: Impact::RunsAnything,
        description: "Work with a job that exec started, or page a cut output.",
        parameters: &[
            ("action", "string", "list, output, wait, input or stop"),
            ("id?", "string", ""),
            CWD,
            ("from?", "integer", "First byte of the output"),
            ("timeout?", "number", "Seconds to wait; 600 by default"),
            ("input?", "string", ""),
            ("close?", "boolean", "End its input"),
        ],
    },
    Entry {
        name: "action",
        impact: Impact::RunsAnything,
        description: "Run an action that a host's operator has named, such as a restart. Without id, list them.",
        parameters: &[("id?", "string", ""), ("args?", "string", "Its arguments, quoted as in a shell"), CWD],
    },
    Entry {
        name: "changes",
        impact: Impact::ReadOnly,
        description: "List what can be undone: this project first, newest first.",
        parameters: &[CWD, LIMIT],
    },
    Entry {
        name: "undo",
        impact: Impact::Changes,
        description: "Take back a change, by default the newest. Files changed since stay.",
        parameters: &[
            ("id?", "string", ""),
            CWD,
            ("path?", "string", "Only this file or directory"),
            ("to?", "string", "Write the old versions below it instead"),
            ("dryRun?", "boolean", ""),
        ],
    },
    Entry {
        name: "hosts",
        impact: Impact::ReadOnly,
        description: "List the SSH hosts and their projects.",
        parameters: &[],
    },
];

pub(crate) fn has_tool(name: &str) -> bool {
    CATALOGUE.iter().any(|entry| entry.name == name)
}

/// The tools that make changes, all of which hookgate sees in advance.
pub(crate) fn changing_file_tools() -> impl Iterator<Item = &'static str> {
    CATALOGUE
        .iter()
        .filter(|entry| matches!(entry.impact, Impact::Idempotent | Impact::Changes))
        .map(|entry| entry.name)
}

fn schema(parameters: &[Parameter]) -> JsonObject {
    let property = |&(name, kind, description): &Parameter| {
        let mut property = JsonObject::from_iter([("type".into(), kind.into())]);
        property.extend((!description.is_empty()).then(|| ("description".into(), description.into())));
        property.extend((kind == EDITS).then(|| ("items".into(), schema(EDIT).into())));
        (name.trim_end_matches('?').to_owned(), property.into())
    };
    let required = parameters.iter().map(|(name, ..)| *name).filter(|name| !name.ends_with('?'));
    JsonObject::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), Value::Object(parameters.iter().map(property).collect())),
        ("required".into(), required.collect()),
    ])
}

pub(super) fn tools() -> Vec<Tool> {
    let tool = |entry: &Entry| {
        let annotations = ToolAnnotations::new()
            .read_only(entry.impact == Impact::ReadOnly)
            .destructive(entry.impact != Impact::ReadOnly)
            .idempotent(matches!(entry.impact, Impact::ReadOnly | Impact::Idempotent))
            .open_world(entry.impact == Impact::RunsAnything);
        Tool::new(entry.name, entry.description, schema(entry.parameters)).with_annotations(annotations)
    };
    CATALOGUE.iter().map(tool).collect()
}

/// Checks arguments against the schema, naming the first that is wrong. A misspelt `cwd` must not mean "here".
pub(super) fn check(tool: &str, arguments: &JsonObject) -> Result<(), String> {
    let parameters = CATALOGUE.iter().find(|entry| entry.name == tool).map_or(&[][..], |entry| entry.parameters);
    check_against(parameters, tool, arguments)
}

/// The replacements of a call of `edit`, each with its own arguments checked.
pub(super) fn edits(arguments: &JsonObject) -> Result<Vec<JsonObject>, String> {
    let own =
        arguments.iter().filter(|(name, value)| !value.is_null() && ["old", "new", "all"].contains(&name.as_str()));
    let own = JsonObject::from_iter(own.map(|(name, value)| (name.clone(), value.clone())));
    let edits = match arguments.get("edits").and_then(Value::as_array).filter(|edits| !edits.is_empty()) {
        None => vec![own],
        Some(_) if own.values().any(|value| value != "" && value != false) => {
            return Err("edit takes either `edits`, or `old` and `new`".into());
        }
        Some(edits) => edits.iter().map(|edit| edit.as_object().cloned().unwrap_or_default()).collect(),
    };
    edits.iter().try_for_each(|edit| check_against(EDIT, "edit", edit)).map(|()| edits)
}

fn check_against(parameters: &[Parameter], tool: &str, arguments: &JsonObject) -> Result<(), String> {
    let names: Vec<&str> = parameters.iter().map(|(name, ..)| name.trim_end_matches('?')).collect();
    if let Some(unknown) = arguments.keys().find(|key| !names.contains(&key.as_str())) {
        return Err(format!("{tool} has no argument `{unknown:.100}`; it takes {}", names.join(", ")));
    }
    for (&(spelt, kind, _), name) in parameters.iter().zip(names) {
        let Some(value) = arguments.get(name).filter(|value| !value.is_null()) else {
            if spelt == name {
                return Err(format!("{tool} needs the argument `{name}`"));
            }
            continue;
        };
        let (fits, wanted) = match kind {
            "string" => (value.is_string(), "a string"),
            "boolean" => (value.is_boolean(), "true or false"),
            EDITS => (value.is_array(), "a list"),
            "integer" => (
                value.as_f64().is_some_and(|number| number >= 0.0 && number.fract() == 0.0),
                "a whole number, 0 or more",
            ),
            _ => (value.is_number(), "a number"),
        };
        if !fits {
            return Err(format!("{tool} needs {wanted} as `{name}`"));
        }
    }
    Ok(())
}
