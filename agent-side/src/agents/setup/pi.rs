//! The Pi package, which is carried inside this program and unpacked into the data directory.

use std::fs;
use std::path::{Path, PathBuf};

use hookgate_protocol::Failure;
use include_dir::{Dir, include_dir};
use serde_json::{Value, json};

use super::Change;
use super::document::{JsonFile, refusal};
use super::layout::Layout;
use super::registration::replace_ours;

static FOLDERS: [(&str, Dir); 2] = [
    ("extensions", include_dir!("$CARGO_MANIFEST_DIR/pi/extensions")),
    ("src", include_dir!("$CARGO_MANIFEST_DIR/pi/src")),
];
const MANIFEST: &[u8] = include_bytes!("../../../pi/package.json");
/// Tells the package where hookgate is.
const RECORD: &str = "installed.json";

fn package(layout: &Layout) -> PathBuf {
    layout.dirs.data.join("pi")
}

/// Node looks here last, which lets a user's extension import `hookgate/api/hooks` from anywhere.
fn link(layout: &Layout) -> PathBuf {
    layout.dirs.home.join(".node_modules/hookgate")
}

fn add_files(folder: &Dir<'static>, base: &Path, files: &mut Vec<(PathBuf, Vec<u8>)>) {
    files.extend(folder.files().map(|file| (base.join(file.path()), file.contents().into())));
    folder.dirs().for_each(|inner| add_files(inner, base, files));
}

/// Pi writes a package as a path, which may start at the home or at its settings, or as an object with filters.
fn is_ours(layout: &Layout, entry: &Value) -> bool {
    let Some(source) = entry.as_str().or_else(|| entry.get("source")?.as_str()).map(Path::new) else { return false };
    let path = source
        .strip_prefix("~")
        .map_or_else(|_| layout.dirs.pi_agent.join(source), |below| layout.dirs.home.join(below));
    path == package(layout)
        || path.canonicalize().is_ok_and(|real| package(layout).canonicalize().is_ok_and(|ours| ours == real))
}

/// A project's entry for a package takes the place of the account's, filters and all.
pub(super) fn is_filtered(layout: &Layout, settings: &Value) -> bool {
    let mut entries = settings.get("packages").and_then(Value::as_array).into_iter().flatten();
    entries.any(|entry| is_ours(layout, entry) && entry.get("extensions").is_some())
}

/// The hookgate that the installed package runs.
pub(super) fn program(layout: &Layout) -> Option<String> {
    let record: Value = serde_json::from_slice(&fs::read(package(layout).join(RECORD)).ok()?).ok()?;
    record.get("program")?.as_str().map(String::from)
}

pub(super) fn plan(layout: &Layout, program: Option<&str>) -> Result<Vec<Change>, Failure> {
    let (package, link) = (package(layout), link(layout));
    let mut settings = JsonFile::read(&layout.hooks)?;
    let entry = program.map(|_| package.to_string_lossy().into());
    replace_ours(settings.list(&["packages"])?, entry, |entry| is_ours(layout, entry));
    settings.prune(&["packages"]);
    let is_linked = fs::read_link(&link).is_ok_and(|target| target == package);
    let Some(program) = program else {
        let own = [is_linked.then_some(link), package.exists().then_some(package)];
        return Ok(settings.change()?.into_iter().chain(own.into_iter().flatten().map(Change::Remove)).collect());
    };
    if link.exists() && !link.is_symlink() {
        return Err(refusal(&link, None, "is in the way of the package's link", "move it elsewhere"));
    }
    let record = format!("{}\n", json!({"version": 1, "program": program}));
    let mut files = vec![(package.join("package.json"), MANIFEST.into()), (package.join(RECORD), record.into())];
    FOLDERS.iter().for_each(|(name, folder)| add_files(folder, &package.join(name), &mut files));
    let present = FOLDERS
        .iter()
        .flat_map(|(name, _)| fs::read_dir(package.join(name)))
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut changes: Vec<Change> =
        present.filter(|path| !files.iter().any(|(file, _)| file.starts_with(path))).map(Change::Remove).collect();
    files.retain(|(path, content)| fs::read(path).ok().as_ref() != Some(content));
    changes.extend(files.into_iter().map(|(path, content)| Change::Put { path, content }));
    changes.extend((!is_linked).then_some(Change::Link { path: link, target: package }));
    changes.extend(settings.change()?);
    Ok(changes)
}
