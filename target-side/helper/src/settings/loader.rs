//! Reads every layer's files, in order, and applies trust to the project's.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_config::{
    AccessTable, Anchors, Dirs, Layer, Policy, PolicyFile, SecretSettings, SettingsError, Source, Statement,
    TrustRecords, TrustedFile, UndoSettings, read_text,
};
use hookgate_judge::{BrokenSettings, Governs, PolicyInForce, PolicyKind};
use hookgate_protocol::decode_path;
use hookgate_protocol::digest::{sha256, sha256_of_file};

use super::formats::{FileKind, Parsed, clawdbot_hook, native_hooks};
use super::script_hook::is_clawdbot_script;
use super::{Format, Guards, HostPolicy, ProjectFile, ScriptHook, Selection, Settings, Trust, trust_key};
use crate::facts::Stamps;

struct Loader<'a> {
    dirs: &'a Dirs,
    anchors: Anchors,
    watched: Stamps,
    merged: Vec<Statement>,
    floors: Vec<(PolicyKind, Statement)>,
    broken: Vec<BrokenSettings>,
    hooks: Vec<ScriptHook>,
    scripts: Vec<PathBuf>,
    trusted: BTreeMap<String, TrustedFile>,
    project_files: Vec<ProjectFile>,
}

pub(super) fn load(dirs: &Dirs, host: &HostPolicy, selection: &Selection, session: Option<&AccessTable>) -> Settings {
    let mut loader = Loader {
        dirs,
        anchors: Anchors { home: dirs.home.clone(), project: selection.project.clone() },
        watched: Stamps::default(),
        merged: Vec::new(),
        floors: Vec::new(),
        broken: Vec::new(),
        hooks: Vec::new(),
        scripts: Vec::new(),
        trusted: BTreeMap::new(),
        project_files: Vec::new(),
    };
    loader.host_layer(host);
    loader.account_layer(selection.with_lockdown);
    if let Some(root) = &selection.project {
        loader.project_layer(root, selection.with_lockdown);
    }
    if let Some(access) = session {
        let mut file = PolicyFile::default();
        file.files.access = access.clone();
        loader.merged.push(Statement::new(file, Source::Session, &dirs.home));
    }
    if selection.enrolled_preset.is_some() {
        let mut file = PolicyFile::default();
        file.preset = selection.enrolled_preset;
        loader.floors.push((PolicyKind::Floor, Statement::new(file, Source::Enrolment, &dirs.home)));
    }
    selection.floor.iter().for_each(|text| loader.carried_layer(text));
    loader.finish(host)
}

impl Loader<'_> {
    fn read(&mut self, kind: FileKind, path: &Path, layer: Layer) -> Option<(Parsed, String)> {
        if !self.watched.watch(path) {
            return None;
        }
        let dangling =
            || SettingsError::new(path, "is a link that leads nowhere", "restore its target, or remove the link");
        let text = read_text(path).and_then(|text| text.ok_or_else(dangling));
        let read = text.and_then(|text| Ok(Some((kind.parse(path, &text, layer, &self.anchors)?, text))));
        read.unwrap_or_else(|error| {
            let governs = if kind == FileKind::PiDeletion { Governs::Deletions } else { Governs::Everything };
            self.broken.push(BrokenSettings { governs, error });
            None
        })
    }

    fn host_layer(&mut self, host: &HostPolicy) {
        // Never where a client can write: these hooks are not confined, and would load what it planted there.
        let directory = host.rules.path.parent().unwrap_or(Path::new("/"));
        self.add_hooks(native_hooks(&host.file, &host.rules.path, directory, true), None);
        if host.digest.is_some() {
            let statement =
                Statement::new(host.file.clone(), Source::File(host.rules.path.as_path().into()), &self.dirs.home);
            self.floors.push((PolicyKind::Host, statement));
        }
    }

    fn account_layer(&mut self, with_lockdown: bool) {
        let dirs = self.dirs;
        for (kind, path) in [
            (FileKind::PiDeletion, dirs.pi_agent.join("pi-agent-ide/deletion.json")),
            (FileKind::Policy, dirs.account_policy()),
            (FileKind::PiLockdown, dirs.pi_agent.join("settings.json")),
            (FileKind::Bharat, dirs.bharatcode_config()),
        ] {
            if (with_lockdown || kind != FileKind::PiLockdown)
                && let Some((parsed, _)) = self.read(kind, &path, Layer::Account)
            {
                self.merged.extend(parsed.statement);
                self.add_hooks(parsed.hooks, None);
            }
        }
        let hooks = self.clawdbot_hooks(&dirs.home.join(".clawdbot/hooks")).unwrap_or_default();
        self.add_hooks(hooks, None);
    }

    /// Only its rules count. A hook in it is never run.
    fn carried_layer(&mut self, text: &str) {
        match PolicyFile::parse(Path::new(&Source::Controller.to_string()), text, Layer::Account) {
            Ok(file) => {
                self.floors.push((PolicyKind::Carried, Statement::new(file, Source::Controller, &self.dirs.home)))
            }
            Err(error) => self.broken.push(BrokenSettings { governs: Governs::Everything, error }),
        }
    }

    fn project_layer(&mut self, root: &Path, with_lockdown: bool) {
        let records = self.dirs.trust_records();
        if self.watched.watch(&records) {
            match TrustRecords::read(&records) {
                Ok(mut records) => self.trusted = records.projects.remove(&trust_key(root)).unwrap_or_default(),
                Err(error) => self.broken.push(BrokenSettings { governs: Governs::Everything, error }),
            }
        }
        self.project_settings(FileKind::PiDeletion, root, ".pi/pi-agent-ide/deletion.json");
        self.project_settings(FileKind::Policy, root, hookgate_config::PROJECT_POLICY);
        if with_lockdown {
            self.project_settings(FileKind::PiLockdown, root, ".pi/settings.json");
        }
        self.project_settings(FileKind::Bharat, root, ".bharatcode.json");
        let preferred = self.clawdbot_hooks(&root.join(".clawdbot/hooks"));
        let hooks = preferred.or_else(|| self.clawdbot_hooks(&root.join("hooks"))).unwrap_or_default();
        // A trusted hook that has gone, or would no longer run, is a change too.
        let trusted =
            self.trusted.iter().filter(|(_, file)| file.is_hook).map(|(name, _)| root.join(decode_path(name)));
        let gone = trusted.filter(|path| hooks.iter().all(|hook| hook.source != *path));
        self.hooks.extend(gone.map(|path| ScriptHook { trust: Trust::Changed, ..clawdbot_hook(path) }));
        self.add_hooks(hooks, Some(root));
    }

    fn project_settings(&mut self, kind: FileKind, root: &Path, name: &str) {
        let path = root.join(name);
        let found = self.read(kind, &path, Layer::Project);
        let found = found.filter(|(parsed, _)| parsed.statement.is_some() || !parsed.hooks.is_empty());
        let (trust, mut parsed) = match found {
            Some((parsed, text)) => {
                let text = kind.relevant(&path, text);
                (
                    self.note_file(
                        root,
                        &path,
                        TrustedFile { sha256: sha256(&text), text: Some(text), is_hook: false },
                    ),
                    parsed,
                )
            }
            None if self.trusted.contains_key(name) => (Trust::Changed, Parsed::default()),
            None => return,
        };
        match (trust, parsed.statement) {
            (Trust::Trusted, Some(statement)) => {
                if kind == FileKind::PiLockdown {
                    self.merged.retain(|earlier| earlier.pi_tools.is_none());
                }
                self.merged.push(statement);
            }
            (Trust::Changed, Some(statement)) => {
                self.floors
                    .extend([(PolicyKind::Floor, statement.clone()), (PolicyKind::Changed(path.clone()), statement)]);
            }
            (_, statement) => self.floors.extend(statement.map(|statement| (PolicyKind::Floor, statement))),
        }
        if trust == Trust::Changed {
            let text = self.trusted.get(name).and_then(|old| old.text.as_deref()).unwrap_or_default();
            let old = kind.parse(&path, text, Layer::Project, &self.anchors).unwrap_or_default();
            self.floors.extend(old.statement.map(|statement| (PolicyKind::Changed(path.clone()), statement)));
            self.hooks.extend(old.hooks.into_iter().map(|hook| ScriptHook { trust, ..hook }));
        }
        parsed.hooks.iter_mut().for_each(|hook| hook.trust = trust);
        self.add_hooks(parsed.hooks, Some(root));
    }

    fn note_file(&mut self, root: &Path, path: &Path, current: TrustedFile) -> Trust {
        let relative = path.strip_prefix(root).unwrap_or(path);
        let name = trust_key(relative);
        let trust = match self.trusted.get(&name) {
            Some(recorded) if recorded.sha256 == current.sha256 => Trust::Trusted,
            Some(_) => Trust::Changed,
            None => Trust::Untrusted,
        };
        if self.project_files.iter().all(|known| known.name != name) {
            self.project_files.push(ProjectFile { name, path: path.into(), current, trust, optional: false });
        }
        trust
    }

    /// A project's hook is trusted only as far as the scripts that it names inside `project` are.
    fn add_hooks(&mut self, hooks: Vec<ScriptHook>, project: Option<&Path>) {
        for mut hook in hooks.into_iter().filter(|hook| !hook.calls_hookgate()) {
            let is_clawdbot = matches!(hook.format, Format::Clawdbot);
            for mention in hook.mentions(&self.anchors) {
                let exists = self.watched.watch(&mention.path);
                let name = project.and_then(|root| mention.path.strip_prefix(root).ok()).map(trust_key);
                if !exists && name.is_some_and(|name| self.trusted.contains_key(&name)) {
                    (hook.trust, hook.changed_script) = (Trust::Changed, Some(mention.path.clone()));
                }
                if !exists || !mention.is_script() {
                    continue;
                }
                let script = mention.path;
                let in_bare_folder = is_clawdbot && project.is_some_and(|root| script.starts_with(root.join("hooks")));
                if let Some(root) = project.filter(|root| script.starts_with(root)) {
                    let known = self.project_files.len();
                    let sha256 = sha256_of_file(&script).unwrap_or_default();
                    let current = TrustedFile { sha256, text: None, is_hook: is_clawdbot };
                    let trust = match self.note_file(root, &script, current) {
                        // A script that appeared behind a trusted command line.
                        Trust::Untrusted if !is_clawdbot => Trust::Changed,
                        trust => trust,
                    };
                    if trust > hook.trust {
                        (hook.trust, hook.changed_script) = (trust, Some(script.clone()));
                    }
                    self.project_files.iter_mut().skip(known).for_each(|file| file.optional = in_bare_folder);
                }
                if !(in_bare_folder && hook.trust == Trust::Untrusted) {
                    self.scripts.push(script);
                }
            }
            self.hooks.push(hook);
        }
    }

    /// `None` when the folder is absent.
    fn clawdbot_hooks(&mut self, folder: &Path) -> Option<Vec<ScriptHook>> {
        self.watched.watch(folder).then_some(())?;
        let mut paths: Vec<PathBuf> = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        // `chmod +x` turns a file into a hook without touching the folder.
        paths.retain(|path| self.watched.watch(path) && is_clawdbot_script(path));
        Some(paths.into_iter().map(clawdbot_hook).collect())
    }

    fn secret_settings(&self, host: &HostPolicy) -> SecretSettings {
        let mut secrets = SecretSettings::default();
        self.merged.iter().for_each(|statement| secrets.apply(statement));
        for (kind, statement) in &self.floors {
            match kind {
                PolicyKind::Host if host.file.report_only => {}
                PolicyKind::Host => secrets.apply_host(statement, host.rules.masks_everything),
                _ => secrets.tighten(statement),
            }
        }
        secrets
    }

    fn finish(mut self, host: &HostPolicy) -> Settings {
        let tmpdir = std::env::var_os("TMPDIR").map(PathBuf::from).filter(|path| path.is_absolute());
        let default_timeout = self.merged.iter().rev().find_map(|statement| statement.file.hook_defaults.timeout);
        for hook in self.hooks.iter_mut().filter(|hook| !hook.from_host) {
            hook.timeout = hook.timeout.or(default_timeout.map(Duration::from_secs_f64));
        }
        let in_force = |statements: &[Statement], anchors: &Anchors, kind: PolicyKind| {
            let tmpdir = tmpdir.as_deref().filter(|_| !(host.rules.enforced && kind == PolicyKind::Host));
            PolicyInForce { policy: Policy::merge(statements, anchors, tmpdir), anchors: anchors.clone(), kind }
        };
        let mut policies = vec![in_force(&self.merged, &self.anchors, PolicyKind::Merged)];
        // A project that is not trusted has no say in what is kept, and the operator has the last word.
        let of_host = self.floors.iter().filter(|(kind, _)| *kind == PolicyKind::Host).map(|(_, statement)| statement);
        let undo = UndoSettings::merge(self.merged.iter().chain(of_host));
        let secrets = self.secret_settings(host);
        let mut stated = self.merged.clone();
        stated.extend(
            self.floors
                .iter()
                .filter(|(kind, _)| !matches!(kind, PolicyKind::Changed(_)))
                .map(|(_, floor)| floor.clone()),
        );
        for (kind, statement) in self.floors {
            let statements = [statement];
            // An untrusted client could make any path internal by picking its project, so it is also judged without one.
            if kind == PolicyKind::Host && host.rules.enforced && host.project.is_none() {
                policies.push(in_force(
                    &statements,
                    &Anchors { project: None, ..self.anchors.clone() },
                    PolicyKind::Host,
                ));
            }
            policies.push(in_force(&statements, &self.anchors, kind));
        }
        self.trusted.retain(|name, _| self.project_files.iter().all(|file| file.name != *name));
        Settings {
            removed_files: self.trusted.into_keys().collect(),
            guards: Guards::new(self.dirs, host, self.anchors.project.as_deref(), self.scripts),
            syslog: self.merged.iter().any(|statement| statement.file.audit.syslog),
            statements: stated,
            anchors: self.anchors,
            policies,
            undo,
            secrets,
            broken: self.broken,
            hooks: self.hooks,
            project_files: self.project_files,
            watched: self.watched,
        }
    }
}
