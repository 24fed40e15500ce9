//! A tool's arguments as an event.

use hookgate_gateway::Place;
use hookgate_protocol::digest::sha256;
use hookgate_protocol::text::one_line;
use hookgate_protocol::{
    Event, Exec, Failure, JobInput, JobRequest, Page, ReadRange, Replacement, Search, Selection, Topic, Undo,
};
use rmcp::model::JsonObject;
use serde_json::Value;

use super::names::place_of;
use super::{catalogue, images};
use crate::workplace::Workplace;

/// A page stays well below the 25,000 tokens that clients accept.
pub(super) const PAGE_BYTES: usize = 50 << 10;
const PAGE_LINES: usize = 2000;
const PAGE_ENTRIES: usize = 1000;
const PAGE_MATCHES: usize = 200;
const PAGE_CHANGES: usize = 20;
const TAIL_BYTES: u64 = 12 << 10;
const DEFAULT_TIMEOUT: f64 = 600.0;

/// One call of a tool, with its arguments checked.
pub(super) struct Request {
    pub(super) event: Event<Place>,
    pub(super) cwd: Place,
    /// The `path` argument as the model wrote it.
    pub(super) written_path: String,
    /// Bytes to drop from the start of what is read.
    pub(super) skip: usize,
}

/// A call of `changes`, which is no operation.
pub(super) struct Listing {
    pub(super) cwd: Place,
    pub(super) limit: usize,
}

impl Listing {
    pub(super) fn parse(arguments: &JsonObject, here: &Workplace) -> Result<Self, Failure> {
        catalogue::check("changes", arguments).map_err(invalid)?;
        let limit =
            arguments.get("limit").and_then(Value::as_f64).map(|limit| limit as usize).filter(|&limit| limit > 0);
        Ok(Self { cwd: cwd_in(arguments, here)?, limit: limit.unwrap_or(PAGE_CHANGES) })
    }
}

fn cwd_in(arguments: &JsonObject, here: &Workplace) -> Result<Place, Failure> {
    let given = arguments.get("cwd").and_then(Value::as_str).filter(|cwd| !cwd.is_empty());
    given.map_or_else(|| Ok(here.cwd.clone()), |cwd| place_in(cwd, here))
}

fn place_in(text: &str, here: &Workplace) -> Result<Place, Failure> {
    match here.carry_over(Place::plain(text)) {
        attached if attached.host().is_some() => Ok(attached),
        _ => place_of(text, &here.cwd),
    }
}

fn invalid(problem: String) -> Failure {
    Failure::invalid(one_line(&problem))
}

/// A call of `job` that only looks.
pub(super) struct JobQuery {
    pub(super) cwd: Place,
    pub(super) topic: Topic,
}

impl JobQuery {
    /// `None` for an action that is an event.
    pub(super) fn parse(arguments: &JsonObject, here: &Workplace) -> Result<Option<Self>, Failure> {
        catalogue::check("job", arguments).map_err(invalid)?;
        let number = |name| arguments.get(name).and_then(Value::as_f64);
        let topic = match arguments.get("action").and_then(Value::as_str).unwrap_or_default() {
            "list" => Topic::Jobs,
            action @ ("output" | "wait") => Topic::Job(JobRequest {
                id: job_in(arguments)?,
                from: number("from").unwrap_or(0.0) as u64,
                // How a job ended is mostly said last.
                tail: (action == "wait" && number("from").is_none()).then_some(TAIL_BYTES),
                bytes: Some(PAGE_BYTES as u64),
                wait: action == "wait",
                timeout: Some(number("timeout").unwrap_or(DEFAULT_TIMEOUT)),
                ..JobRequest::default()
            }),
            "input" | "stop" => return Ok(None),
            _ => return Err(Failure::invalid("job needs list, output, wait, input or stop as `action`")),
        };
        Ok(Some(Self { cwd: cwd_in(arguments, here)?, topic }))
    }
}

fn job_in(arguments: &JsonObject) -> Result<String, Failure> {
    let id = arguments.get("id").and_then(Value::as_str).map(String::from);
    id.ok_or_else(|| Failure::invalid("job needs the argument `id` for this action"))
}

fn replacement(edit: JsonObject) -> Replacement {
    let text = |name| edit.get(name).and_then(Value::as_str).unwrap_or_default().into();
    Replacement { old: text("old"), new: text("new"), all: edit.get("all").is_some_and(|all| all == true) }
}

impl Request {
    pub(super) fn parse(tool: &str, arguments: JsonObject, here: &Workplace) -> Result<Self, Failure> {
        catalogue::check(tool, &arguments).map_err(invalid)?;
        let optional = |name| arguments.get(name).and_then(Value::as_str);
        let text = |name| optional(name).unwrap_or_default();
        let flag = |name| arguments.get(name).is_some_and(|value| value == true);
        let number = |name| arguments.get(name).and_then(Value::as_f64);
        let count = |name| number(name).map(|count| count.min(f64::from(u32::MAX)) as usize).filter(|&count| count > 0);
        let place = |name| match text(name) {
            "" => Err(Failure::invalid(format!("`{name}` is empty; give a path, or . for the working directory"))),
            text => place_in(text, here),
        };
        let page = |usual| Page {
            offset: count("offset").unwrap_or(0),
            limit: Some(count("limit").unwrap_or(usual).min(10 * PAGE_ENTRIES)),
        };
        let skip = count("skip").unwrap_or(0);
        let event = match tool {
            "read"
                if images::is_named_as_one(text("path"))
                    && count("offset").is_none_or(|line| line == 1)
                    && skip == 0 =>
            {
                let range = ReadRange { bytes: Some(images::LARGEST), ..ReadRange::default() };
                Event::Read { path: place("path")?, range }
            }
            "read" => {
                let range = ReadRange {
                    line: Some(count("offset").unwrap_or(1) as u64),
                    lines: Some(count("limit").unwrap_or(PAGE_LINES) as u64),
                    byte: None,
                    bytes: Some(skip.saturating_add(PAGE_BYTES) as u64),
                };
                Event::Read { path: place("path")?, range }
            }
            "list" => Event::List { path: place("path")?, page: page(PAGE_ENTRIES) },
            "grep" => {
                let search = Search {
                    pattern: text("pattern").into(),
                    glob: optional("glob").filter(|glob| !glob.is_empty()).map(String::from),
                    ignore_case: flag("ignoreCase"),
                    literal: flag("literal"),
                    context: count("context").unwrap_or(0),
                    include_ignored: flag("includeIgnored"),
                    page: page(PAGE_MATCHES),
                };
                Event::Grep { path: place("path")?, search }
            }
            "find" => Event::Find { path: place("path")?, glob: text("glob").into(), page: page(PAGE_ENTRIES) },
            "write" => Event::Write { path: place("path")?, content: Some(text("content").into()) },
            "edit" => {
                let edits = catalogue::edits(&arguments).map_err(invalid)?.into_iter().map(replacement).collect();
                Event::Edit { path: place("path")?, edits }
            }
            "delete" => Event::Delete { path: place("path")? },
            "move" => Event::Move { from: place("from")?, to: place("to")? },
            "copy" => Event::Copy { from: place("from")?, to: place("to")? },
            "exec" => {
                let (background, input) =
                    (flag("background"), optional("stdin").filter(|it| !it.is_empty()).map(Into::into));
                let timeout = number("timeout").or((!background).then_some(DEFAULT_TIMEOUT));
                Event::Exec(Exec { command: text("command").into(), timeout, input, background, ..Exec::default() })
            }
            "action" => {
                let Exec { command, .. } =
                    Exec::action(&Vec::from_iter(optional("id").filter(|id| !id.is_empty()).map(String::from)));
                Event::Exec(Exec { command: format!("{command} {}", text("args")), ..Exec::default() })
            }
            "job" if text("action") == "stop" => Event::JobStop { job: job_in(&arguments)? },
            "job" => Event::JobInput(JobInput {
                job: job_in(&arguments)?,
                input: text("input").into(),
                close: flag("close"),
            }),
            "undo" => {
                let given = |name| (!text(name).is_empty()).then(|| place(name)).transpose();
                let which = Selection {
                    id: optional("id").filter(|id| !id.is_empty()).map(String::from),
                    ..Selection::default()
                };
                Event::Undo(Undo {
                    which,
                    paths: Vec::from_iter(given("path")?),
                    to: given("to")?,
                    dry_run: flag("dryRun"),
                })
            }
            _ => return Err(Failure::invalid(format!("{tool} is not an operation"))),
        };
        Ok(Self { event, cwd: cwd_in(&arguments, here)?, written_path: text("path").into(), skip })
    }

    pub(super) fn is_command(&self) -> bool {
        matches!(self.event, Event::Exec(_))
    }

    pub(super) fn digest(&self) -> String {
        sha256(serde_json::to_vec(&(&self.event, &self.cwd)).unwrap_or_default())
    }
}
