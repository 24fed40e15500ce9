//! Pi. Its events, tools and answers are handled by the package in `agent-side/pi/`, which this file installs.

use std::fs;
use std::path::{Path, PathBuf};

use hookgate_config::Dirs;
use hookgate_protocol::Failure;
use include_dir::include_dir;
use serde_json::Value;

use crate::adapter::checkup::Checkup;
use crate::adapter::package::Package;
use crate::adapter::{Agent, CommandHook, SettingsFiles, obstacles};
use crate::json::{items, text};
use crate::settings::{Change, JsonFile, refusal, replace_entry};

static PACKAGE: Package = Package {
    manifests: &[("package.json", include_bytes!("../../pi/package.json"))],
    folders: &[
        ("extensions", include_dir!("$CARGO_MANIFEST_DIR/pi/extensions")),
        ("src", include_dir!("$CARGO_MANIFEST_DIR/pi/src")),
    ],
};

/// Guarded by a plugin that speaks to `hookgate rpc`.
pub(super) struct Pi;

impl Agent for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn title(&self) -> &'static str {
        "Pi"
    }

    /// Other programs are called `pi` too.
    fn is_program(&self, program: &Path) -> bool {
        program.canonicalize().is_ok_and(|real| real.to_string_lossy().contains("pi-coding-agent"))
    }

    fn settings_files(&self, dirs: &Dirs) -> SettingsFiles {
        let file = dirs.pi_agent.join("settings.json");
        SettingsFiles { hooks: file.clone(), servers: file, in_project: &[".pi/settings.json"] }
    }

    fn plan(&self, dirs: &Dirs, program: Option<&str>) -> Result<Vec<Change>, Failure> {
        let mut settings = JsonFile::read(&self.settings_files(dirs).hooks)?;
        let entry = program.map(|_| package_directory(dirs).to_string_lossy().into());
        replace_entry(settings.list(&["packages"])?, entry, |entry| is_our_package(dirs, entry));
        settings.prune(&["packages"]);
        // The settings never name a package that is not there.
        Ok(match program {
            Some(program) => add_package(dirs, program)?.into_iter().chain(settings.change()?).collect(),
            None => settings.change()?.into_iter().chain(remove_package(dirs)).collect(),
        })
    }

    fn advice(&self) -> &'static [&'static str] {
        &[]
    }

    fn obstacles(&self, dirs: &Dirs) -> Vec<String> {
        let files = self.settings_files(dirs);
        let mut found = Vec::new();
        if let Ok(account) = JsonFile::read(&files.hooks) {
            found.extend(obstacles::comments(self, &account));
        }
        let projects = obstacles::project_settings(&files);
        found.extend(projects.iter().filter_map(|project| extension_left_out(dirs, project)));
        found
    }

    fn examine(&self, dirs: &Dirs, checkup: &mut Checkup) -> Result<(), Failure> {
        if let Some(program) = checkup.package(self, dirs, &package_directory(dirs))? {
            checkup.rpc(&program);
        }
        Ok(())
    }

    fn command_hook(&self) -> Option<&dyn CommandHook> {
        None
    }
}

fn package_directory(dirs: &Dirs) -> PathBuf {
    dirs.data.join("pi")
}

/// Node looks here last, which lets a user's extension import `hookgate/api/hooks` from anywhere.
fn link(dirs: &Dirs) -> PathBuf {
    dirs.home.join(".node_modules/hookgate")
}

fn is_linked(dirs: &Dirs) -> bool {
    fs::read_link(link(dirs)).is_ok_and(|target| target == package_directory(dirs))
}

fn add_package(dirs: &Dirs, program: &str) -> Result<Vec<Change>, Failure> {
    let (directory, link) = (package_directory(dirs), link(dirs));
    if link.exists() && !link.is_symlink() {
        return Err(refusal(&link, None, "is in the way of the package's link", "move it elsewhere"));
    }
    let mut changes = PACKAGE.unpack(&directory, program);
    if !is_linked(dirs) {
        changes.push(Change::Link { path: link, target: directory });
    }
    Ok(changes)
}

fn remove_package(dirs: &Dirs) -> Vec<Change> {
    let mut changes = Vec::new();
    if is_linked(dirs) {
        changes.push(Change::Remove(link(dirs)));
    }
    if package_directory(dirs).exists() {
        changes.push(Change::Remove(package_directory(dirs)));
    }
    changes
}

/// Pi writes a package as a path, which may start at the home or at its settings, or as an object with filters.
fn is_our_package(dirs: &Dirs, entry: &Value) -> bool {
    let Some(source) = entry.as_str().or_else(|| text(entry, "source")) else { return false };
    let path = match Path::new(source).strip_prefix("~") {
        Ok(below_home) => dirs.home.join(below_home),
        Err(_) => dirs.pi_agent.join(source),
    };
    let ours = package_directory(dirs);
    path == ours || matches!((path.canonicalize(), ours.canonicalize()), (Ok(path), Ok(ours)) if path == ours)
}

/// A project's entry for a package takes the place of the account's, filters and all.
fn extension_left_out(dirs: &Dirs, project: &JsonFile) -> Option<String> {
    let is_filtered = |entry: &Value| is_our_package(dirs, entry) && entry.get("extensions").is_some();
    items(&project.value, "packages").iter().any(is_filtered).then(|| {
        format!("{} leaves out hookgate's extension; remove hookgate's entry from its `packages`", project.shown_path())
    })
}
