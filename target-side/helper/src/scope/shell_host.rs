//! This host as the analysis of a command sees it.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hookgate_config::{Attached, Decision, Preset};
use hookgate_judge::rule_matches;
use hookgate_protocol::{Kind, encode_path};
use hookgate_shell::{
    Act, Follow, Host, Listing, Metadata, PathClass, Repository, Resolved, Run, Scrutiny, SecretText, Skip,
    Surroundings,
};
use rustix::fs::OFlags;
use rustix::io::Errno;

use super::Scope;
use crate::facts::git::GitState;
use crate::facts::walk::kind_of_type;
use crate::facts::{OpenPath, resolve_or_normalize};
use crate::mask;

impl Scope<'_> {
    pub(crate) fn surroundings(&self) -> Surroundings {
        let policies = || self.settings.policies.iter().map(|in_force| &in_force.policy);
        let enforced = self.host.rules.enforced;
        let restricts_commands =
            policies().any(|it| !it.preset.value.allows_harmless() || it.command_default.value > Decision::Allow);
        Surroundings {
            home: self.dirs.home.clone(),
            cwd: self.cwd.clone(),
            project: self.project.as_ref().map(|project| project.root.clone()),
            scrutiny: Scrutiny {
                strict: restricts_commands || enforced,
                enforced,
                path_rules: self.has_path_rules(),
                read_only: policies().any(|policy| policy.preset.value == Preset::ReadOnly),
            },
            ..Surroundings::default()
        }
    }
}

impl Host for Scope<'_> {
    fn variable(&self, name: &str) -> Option<OsString> {
        match name {
            // Stands for where `hookgate -C HOST` starts, in the part of a command that is sent here to be judged.
            "HOOKGATE_PROJECT" if !self.acts => self.project.as_ref().map(|project| project.root.clone().into()),
            _ => std::env::var_os(name),
        }
    }

    /// A static program cannot use the system's own lookup, so an account from a directory service is unknown.
    fn home_of(&self, account: &str) -> Option<PathBuf> {
        let accounts = fs::read_to_string("/etc/passwd").ok()?;
        let fields = accounts.lines().find_map(|line| line.strip_prefix(account)?.strip_prefix(':'))?;
        fields.split(':').nth(4).map(PathBuf::from)
    }

    fn attached_place(&self, path: &Path) -> io::Result<Option<String>> {
        let (attached, path) = (Attached::read(&self.dirs.attached()), resolve_or_normalize(path));
        let around = attached.map_err(io::Error::other)?.directories.into_iter().filter_map(|(directory, place)| {
            Some((path.strip_prefix(resolve_or_normalize(directory.as_ref())).ok()?, place))
        });
        let innermost = around.min_by_key(|(rest, _)| rest.as_os_str().len());
        Ok(innermost.map(|(rest, place)| format!("{place}/{}", encode_path(rest))))
    }

    fn metadata(&self, path: &Path, follow: Follow) -> io::Result<Metadata> {
        let found = if follow == Follow::Last { path.metadata() } else { path.symlink_metadata() }?;
        let age = found.modified().ok().and_then(|modified| modified.elapsed().ok());
        Ok(Metadata { kind: kind_of_type(found.file_type()), size: found.len(), age })
    }

    fn resolve(&self, path: &Path, follow: Follow) -> io::Result<Resolved> {
        Ok(OpenPath::resolve(path, follow)?.describe())
    }

    fn entries(&self, directory: &Path) -> io::Result<Listing<'_, (OsString, Kind)>> {
        let describe = |entry: fs::DirEntry| Ok((entry.file_name(), kind_of_type(entry.file_type()?)));
        Ok(Box::new(fs::read_dir(directory)?.map(move |entry| entry.and_then(describe))))
    }

    fn search(&self, directory: &Path, skip: Skip) -> Listing<'_, (PathBuf, Kind)> {
        let root = directory.to_path_buf();
        let walk = ignore::WalkBuilder::new(&root)
            .standard_filters(skip.ignored)
            .git_global(false)
            .hidden(skip.hidden)
            .build();
        Box::new(walk.filter_map(move |entry| match entry {
            Ok(entry) if entry.depth() == 0 => None,
            Ok(entry) => Some(Ok((entry.path().strip_prefix(&root).ok()?.into(), kind_of_type(entry.file_type()?)))),
            // Any other error is about a line of an ignore file, which the program passes over too.
            Err(error) => error.into_io_error().map(Err),
        }))
    }

    fn read_start(&self, path: &Path, most: u64) -> io::Result<Option<Vec<u8>>> {
        let target = OpenPath::resolve(path, Follow::Last)?;
        // A reason quotes the line that it is about.
        if target.kind() != Kind::File || self.reading(&target) != Decision::Allow {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        target.open(OFlags::RDONLY)?.take(most).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    fn secret_text(&self, path: &Path) -> io::Result<Option<SecretText>> {
        mask::secret_text(path, &self.settings)
    }

    fn secret_files(&self, below: &Path) -> io::Result<Vec<PathBuf>> {
        mask::secret_files(below, &self.settings)
    }

    fn secret_variables(&self, only: Option<&str>) -> SecretText {
        mask::secret_variables(only, &self.settings.secrets)
    }

    fn permits(&self, run: &Run) -> bool {
        let mut rules = self.settings.policies.iter().take(1).flat_map(|merged| &merged.policy.rules);
        rules.any(|rule| rule.value.permits() && rule_matches(&rule.value, run))
    }

    fn repository(&self, root: &Path) -> Box<dyn Repository + '_> {
        Box::new(GitState::at(root, self.repositories))
    }

    fn is(&self, class: PathClass, path: &Path) -> bool {
        match class {
            PathClass::Secret => {
                self.settings.policies.iter().any(|it| it.policy.protection(path, &it.anchors).is_some())
            }
            PathClass::Temporary => self.temporary(path).first() == Some(&true),
            PathClass::Guarded => self.guard_on(path, Act::Remove).is_some(),
            PathClass::GitControl => self.criteria().is_git_control(path),
        }
    }

    fn is_answer(&self, error: &io::Error) -> bool {
        use io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound, PermissionDenied};
        matches!(error.kind(), NotFound | NotADirectory | PermissionDenied | InvalidFilename | InvalidInput)
            || Errno::from_io_error(error) == Some(Errno::LOOP)
    }

    fn is_cancelled(&self) -> bool {
        self.cancel.check().is_err()
    }
}
