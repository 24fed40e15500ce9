//! Gathers the entries that could be this host's secrets: from the project, the account's files, the environment
//! and what is kept for undo.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hookgate_config::masking::vocabulary;
use hookgate_config::{Anchors, Policy, Preset, Rebuildable};
use rustix::fs::OFlags;

use super::entries::{Entry, entries};
use super::known::Origin;
use super::picking::secrets_in;
use crate::facts::Stamps;
use crate::settings::Settings;
use crate::store::{SecretCopy, Store};
use crate::wide;

/// The search of a project goes level by level, and ends at either of these.
const MOST_DIRECTORIES: usize = 500;
const MOST_NAMES: usize = 10_000;
const LARGEST_FILE: u64 = 1 << 20;
const MOST_REACHED: usize = 8;
const MOST_FILES: usize = 300;
const MOST_COPIES: usize = 32;

/// What was gathered, and what tells when that is out of date.
#[derive(Default)]
pub(super) struct Sources {
    pub(super) origins: Vec<Origin>,
    /// Values that are no secret here.
    pub(super) public: HashSet<String>,
    /// The files that were read and the directories that were listed.
    pub(super) seen: HashSet<PathBuf>,
    pub(super) watched: Stamps,
}

pub(super) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A file's path as a mark gives it.
fn shown(path: &Path, anchors: &Anchors) -> String {
    let in_project = anchors.project.as_ref().and_then(|root| path.strip_prefix(root).ok()).map(Path::to_path_buf);
    let in_home = || path.strip_prefix(&anchors.home).ok().map(|rest| Path::new("~").join(rest));
    in_project.or_else(in_home).unwrap_or_else(|| path.into()).to_string_lossy().into_owned()
}

fn origin_of(path: &Path, entries: Vec<Entry>, is_for_secrets: bool, anchors: &Anchors) -> Origin {
    let is_mixed = vocabulary().mixed_file_endings.iter().any(|ending| file_name(path).ends_with(ending));
    Origin { name: shown(path, anchors), entries, is_for_secrets: is_for_secrets && !is_mixed }
}

fn is_example(name: &[u8]) -> bool {
    let has = |word: &str| name.split(|byte| b"._-".contains(byte)).any(|part| part == word.as_bytes());
    (has("env") || has("vars") || has("tfvars")) && vocabulary().example_words.iter().any(|word| has(word))
}

/// The start of a file as text. What the account cannot read, its commands cannot print.
pub(super) fn text_of(path: &Path) -> io::Result<Option<String>> {
    if !path.metadata().is_ok_and(|found| found.is_file()) {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    let file = fs::File::options().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()).open(path);
    match file.and_then(|file| file.take(LARGEST_FILE).read_to_end(&mut bytes)) {
        Ok(_) => Ok(wide::as_text(&bytes)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(None),
        Err(error) => Err(io::Error::new(error.kind(), format!("{}: {error}", path.display()))),
    }
}

pub(super) fn variables() -> Vec<Entry> {
    let entry = |(name, value): (OsString, OsString)| {
        Some(Entry { name: name.into_string().ok()?, value: value.into_string().ok()? })
    };
    std::env::vars_os().filter_map(entry).collect()
}

/// Which files hold secrets, by the policies in force.
pub(crate) struct SecretFiles<'a> {
    settings: &'a Settings,
    /// Lockdown's own patterns cover much that is not secret, so the default ones stand in for them.
    default_policy: OnceLock<Policy>,
}

impl<'a> SecretFiles<'a> {
    pub(crate) fn of(settings: &'a Settings) -> Self {
        Self { settings, default_policy: OnceLock::new() }
    }

    pub(crate) fn contains(&self, path: &Path) -> bool {
        let Settings { policies, anchors, .. } = self.settings;
        let is_lockdown = policies.first().is_some_and(|it| it.policy.preset.value == Preset::Lockdown);
        let defaults = || self.default_policy.get_or_init(|| Policy::merge(&[], anchors, None));
        let by_default = is_lockdown && defaults().protection(path, anchors).is_some();
        by_default
            || policies.iter().any(|it| {
                let pattern = it.policy.protection(path, &it.anchors);
                pattern.is_some_and(|pattern| pattern.source.is_stated() || it.policy.preset.value != Preset::Lockdown)
            })
    }
}

/// Where an event goes that the search of the project might not.
#[derive(Default)]
pub(super) struct Reach {
    /// Secret ones.
    pub(super) files: Vec<PathBuf>,
    /// Those outside the project.
    pub(super) directories: Vec<PathBuf>,
}

impl Reach {
    pub(super) fn of<'a>(used: impl Iterator<Item = &'a Path>, settings: &Settings) -> Self {
        let (mut reach, secret_files) = (Self::default(), SecretFiles::of(settings));
        for path in used {
            reach.files.extend(secret_files.contains(path).then(|| path.into()));
            let is_outside = settings.anchors.project.as_ref().is_none_or(|root| !path.starts_with(root));
            if is_outside
                && reach.directories.len() < MOST_REACHED
                && !reach.directories.iter().any(|it| Some(it.as_path()) == path.parent())
            {
                reach.directories.extend(if path.is_dir() { Some(path) } else { path.parent() }.map(Path::to_path_buf));
            }
        }
        reach
    }
}

impl Sources {
    pub(super) fn gather(settings: &Settings, cwd: &Path, reach: Reach, store: &Store) -> io::Result<Self> {
        let (mut sources, anchors) = (Self::default(), &settings.anchors);
        let project = anchors.project.as_deref();
        let above = cwd.ancestors().skip(1).take_while(|path| project.is_some_and(|root| path.starts_with(root)));
        let starts =
            [cwd].into_iter().chain(above).chain(project).map(Path::to_path_buf).chain(reach.directories).collect();
        let found = sources.search(settings, starts, project)?;
        for path in reach.files.iter().chain(&found).take(MOST_FILES) {
            sources.add_file(path, true, anchors)?;
        }
        sources.add_account_files(anchors)?;
        sources.origins.push(Origin { name: "the environment".into(), entries: variables(), is_for_secrets: false });
        sources.add_copies(store, project.unwrap_or(cwd), settings)?;
        sources.public.extend(anchors.project.as_deref().map(file_name));
        Ok(sources)
    }

    fn add_account_files(&mut self, anchors: &Anchors) -> io::Result<()> {
        let (known, home) = (vocabulary(), &anchors.home);
        self.watched.watch(home);
        for (list, is_for_secrets) in [(&known.credential_files, true), (&known.settings_files, false)] {
            // Most are missing from their first name on, and then the home's own stamp tells when that changes.
            let may_exist = |name: &&String| {
                name.split('/').next().is_some_and(|first| home.join(first).symlink_metadata().is_ok())
            };
            for name in list.iter().filter(may_exist) {
                let paths = match name.strip_suffix("/*") {
                    Some(folder) => self.list(&home.join(folder)).map(|entry| entry.path()).collect(),
                    None => vec![home.join(name)],
                };
                paths.iter().try_for_each(|path| self.add_file(path, is_for_secrets, anchors))?;
            }
        }
        Ok(())
    }

    fn list(&mut self, directory: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
        self.watched.watch(directory);
        fs::read_dir(directory).into_iter().flatten().flatten().take(MOST_NAMES)
    }

    fn entries_of(&mut self, path: &Path) -> io::Result<Vec<Entry>> {
        let is_new = self.seen.insert(path.into()) && self.watched.watch(path);
        let text = if is_new { text_of(path)? } else { None };
        Ok(text.map(|text| entries(&file_name(path), &text)).unwrap_or_default())
    }

    fn add_file(&mut self, path: &Path, is_for_secrets: bool, anchors: &Anchors) -> io::Result<()> {
        let origin = origin_of(path, self.entries_of(path)?, is_for_secrets, anchors);
        self.origins.extend((!origin.entries.is_empty()).then_some(origin));
        Ok(())
    }

    /// The earlier versions of the secret files below `root`, and of those in the directories that were searched.
    fn add_copies(&mut self, store: &Store, root: &Path, settings: &Settings) -> io::Result<()> {
        self.watched.watch(&store.secrets());
        let is_near = |path: &Path| path.starts_with(root) || path.parent().is_some_and(|it| self.seen.contains(it));
        let copies = store.outdated_secret_copies(is_near);
        for SecretCopy { original, copy } in copies.take(MOST_COPIES) {
            let found = text_of(&copy)?.map(|text| entries(&file_name(&original), &text));
            let mut origin = origin_of(&original, found.unwrap_or_default(), true, &settings.anchors);
            // What was an ordinary value then must not excuse a secret of today.
            origin.entries.retain(|entry| !secrets_in(entry, origin.is_for_secrets, &settings.secrets).is_empty());
            self.origins.push(Origin { name: format!("an earlier {}", origin.name), ..origin });
        }
        Ok(())
    }

    /// Gives the secret files in the directories of `queue`, and below those that lie in `tree`. Takes in example files.
    pub(super) fn search(
        &mut self,
        settings: &Settings,
        mut queue: VecDeque<PathBuf>,
        tree: Option<&Path>,
    ) -> io::Result<Vec<PathBuf>> {
        let secret_files = SecretFiles::of(settings);
        let (mut found, mut names) = (Vec::new(), 0);
        while let Some(directory) =
            queue.pop_front().filter(|_| self.seen.len() < MOST_DIRECTORIES && names < MOST_NAMES)
        {
            if !self.seen.insert(directory.clone()) {
                continue;
            }
            let goes_deeper = tree.is_some_and(|root| directory.starts_with(root));
            for entry in self.list(&directory) {
                let (name, path) = (entry.file_name(), entry.path());
                names += 1;
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    let is_skipped = name == ".git" || Rebuildable::of(name.as_bytes()).is_some();
                    queue.extend((goes_deeper && !is_skipped).then_some(path));
                } else if secret_files.contains(&path) {
                    found.push(path);
                } else if is_example(name.as_bytes()) {
                    let placeholders = self.entries_of(&path)?;
                    self.public.extend(placeholders.into_iter().map(|entry| entry.value));
                }
            }
        }
        // Of two files with one value, the mark names the one nearer the root.
        found.sort_by_key(|path| (path.components().count(), path.clone()));
        Ok(found)
    }
}
