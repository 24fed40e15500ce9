//! The payloads of the four file events.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use hookgate_config::HookEvent;
use hookgate_protocol::Kind;
use hookgate_shell::{Follow, normalize};
use serde_json::{Value, json};

use super::Trigger;
use crate::facts::OpenPath;
use crate::facts::manifest::root_kind;
use crate::prepare::{Content, Export, Step, Work};
use crate::scope::Scope;

/// One regular file of a plan.
pub(crate) struct FileChange<'a> {
    pub(crate) target: &'a OpenPath,
    after: After<'a>,
}

enum After<'a> {
    Given(&'a Content),
    CopyOf(&'a OpenPath),
    Gone,
}

impl FileChange<'_> {
    pub(super) fn is_removal(&self) -> bool {
        matches!(self.after, After::Gone)
    }

    pub(super) fn after(&self) -> Content {
        match self.after {
            After::Given(content) => content.clone(),
            After::CopyOf(source) => Content::of(source),
            After::Gone => Content::Absent,
        }
    }

    pub(crate) fn awaits_content(&self) -> bool {
        matches!(self.after, After::Given(Content::Unknown))
    }

    /// `None` for the source of a move. `with_before` keeps the old content for `after-edit`.
    pub(crate) fn written(&self, with_before: bool) -> Option<Written> {
        (!self.is_removal())
            .then(|| Written::at(self.target, if with_before { Content::of(self.target) } else { Content::Unknown }))
    }
}

pub(crate) fn file_changes(work: &Work) -> Vec<FileChange<'_>> {
    let steps = match work {
        Work::Change(steps) => steps,
        Work::Export { target, part: Export::Move, .. } if target.kind() == Kind::File => {
            return vec![FileChange { target, after: After::Gone }];
        }
        _ => return Vec::new(),
    };
    let mut changes = Vec::new();
    for step in steps {
        match step {
            Step::Put { target, content, .. } => changes.push(FileChange { target, after: After::Given(content) }),
            Step::Transfer { from, to, moving, .. } if from.kind() == Kind::File => {
                changes.extend(moving.then_some(FileChange { target: from, after: After::Gone }));
                changes.push(FileChange { target: to, after: After::CopyOf(from) });
            }
            Step::Import { to, manifest, content, .. } if root_kind(manifest) == Kind::File => {
                changes.push(FileChange { target: to, after: After::Given(content) });
            }
            _ => {}
        }
    }
    changes
}

/// The whole objects that `before-delete` hears of: an ordinary file's move is an edit instead.
fn removals(work: &Work) -> Vec<&OpenPath> {
    let mut targets = Vec::new();
    match work {
        Work::Export { target, part: Export::Move, .. } if target.kind() != Kind::File => targets.push(target),
        Work::Change(steps) => {
            for step in steps {
                match step {
                    Step::Remove(target) => targets.push(target),
                    Step::Transfer { from, to, moving: true, .. } if from.kind() != Kind::File => {
                        targets.extend([from, to])
                    }
                    Step::Import { to, manifest, moving: true, .. } if root_kind(manifest) != Kind::File => {
                        targets.push(to)
                    }
                    _ => {}
                }
            }
        }
        _ => {}
    }
    targets.retain(|target| target.kind() != Kind::Missing);
    targets
}

fn located(requested: &Path, resolved: &Path, scope: &Scope) -> serde_json::Map<String, Value> {
    let fields = [("resourceSource", resolved), ("path", &normalize(requested)), ("resolvedPath", resolved)];
    fields.into_iter().map(|(key, path)| (key.into(), scope.spell(path).into())).collect()
}

fn payload(event: HookEvent, mut fields: serde_json::Map<String, Value>, scope: &Scope) -> Value {
    fields.insert("event".into(), event.name().into());
    fields.insert("cwd".into(), scope.spell(&scope.cwd).into());
    fields.into()
}

/// Text is never shown lossily: if either side is not UTF-8, both documents are empty and `binary` has the bytes.
fn documents(fields: &mut serde_json::Map<String, Value>, before: &Content, after: &Content) -> Option<()> {
    let (old, new) = (before.bytes()?, after.bytes()?);
    let texts = str::from_utf8(old).ok().zip(str::from_utf8(new).ok());
    let (old_text, new_text) = texts.unwrap_or_default();
    fields.insert("before".into(), json!({"content": old_text, "exists": !matches!(before, Content::Absent)}));
    fields.insert("after".into(), json!({"content": new_text, "exists": !matches!(after, Content::Absent)}));
    if texts.is_none() {
        fields.insert(
            "binary".into(),
            json!({"before": BASE64_STANDARD.encode(old), "after": BASE64_STANDARD.encode(new)}),
        );
    }
    Some(())
}

pub(super) fn reading<'a>(requested: &'a Path, resolved: &'a Path, scope: &'a Scope) -> Trigger<'a> {
    let event = HookEvent::BeforeRead;
    let payload = Box::new(move || Some(payload(event, located(requested, resolved, scope), scope)));
    Trigger { event, paths: vec![[resolved, requested]], call: None, payload }
}

pub(super) fn before<'a>(work: &'a Work, changes: &'a [FileChange], scope: &'a Scope) -> Vec<Trigger<'a>> {
    let mut triggers = Vec::new();
    if let Work::Read(target, _) | Work::Grep(target, _) = work
        && target.kind() != Kind::Directory
    {
        triggers.push(reading(&target.requested, &target.resolved, scope));
    }
    for target in removals(work) {
        let event = HookEvent::BeforeDelete;
        let payload = Box::new(move || {
            let mut fields = located(&target.requested, &target.resolved, scope);
            fields.extend([
                ("kind".into(), json!(target.kind())),
                ("recursive".into(), json!(target.kind() == Kind::Directory)),
            ]);
            Some(payload(event, fields, scope))
        });
        triggers.push(Trigger { event, paths: vec![[&target.resolved, &target.requested]], call: None, payload });
    }
    if !changes.is_empty() {
        let event = HookEvent::BeforeEdit;
        let payload = Box::new(move || {
            let resources = changes.iter().map(|change| {
                let mut fields = located(&change.target.requested, &change.target.resolved, scope);
                let after = change.after();
                after.bytes()?;
                documents(&mut fields, &Content::of(change.target), &after).map(|()| Value::from(fields))
            });
            Some(payload(
                event,
                [("resources".into(), resources.collect::<Option<Value>>()?)].into_iter().collect(),
                scope,
            ))
        });
        let paths = changes.iter().map(|change| [change.target.resolved.as_path(), &change.target.requested]).collect();
        triggers.push(Trigger { event, paths, call: None, payload });
    }
    triggers
}

/// A file that an event writes, as `after-edit` is told of it.
pub(crate) struct Written {
    requested: PathBuf,
    resolved: PathBuf,
    before: Content,
}

impl Written {
    pub(crate) fn at(target: &OpenPath, before: Content) -> Self {
        // The old content is a courtesy here, and its absence must not silence the hook.
        let before = if matches!(before, Content::Unknown) { Content::Known(Vec::new()) } else { before };
        Self { requested: target.requested.clone(), resolved: target.resolved.clone(), before }
    }

    pub(super) fn trigger<'a>(&'a self, scope: &'a Scope) -> Trigger<'a> {
        let event = HookEvent::AfterEdit;
        let payload = Box::new(move || {
            let saved = OpenPath::resolve(&self.resolved, Follow::ParentsOnly)
                .ok()
                .filter(|target| target.resolved == self.resolved)?;
            let mut fields = located(&self.requested, &self.resolved, scope);
            documents(&mut fields, &self.before, &Content::of(&saved)).map(|()| payload(event, fields, scope))
        });
        Trigger { event, paths: vec![[&self.resolved, &self.requested]], call: None, payload }
    }
}
