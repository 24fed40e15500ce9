//! The files that hookgate's own protection rests on.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hookgate_config::{Decision, Dirs, PROJECT_POLICY, SHARED_DIRECTORIES, agent_files};
use hookgate_judge::Guard;

use super::HostPolicy;
use crate::facts::{is_within, resolve_or_normalize};

const SETTINGS: &str = "part of the settings that guard agents";

/// Relative to the home, the project, or any other directory.
fn settings_files() -> impl Iterator<Item = &'static str> {
    [".hookgate", PROJECT_POLICY].into_iter().chain(agent_files::anywhere().iter().copied())
}

/// What sshd or a login shell would act on before the gate starts.
const LOGIN_FILES: &str = ".ssh .profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .bashrc.d .zshenv .zshrc \
    .zprofile .zlogin .zlogout .cshrc .tcshrc .login .logout .kshrc .shrc .pam_environment .k5login .rhosts .shosts .forward \
    .config/fish .config/nushell .config/systemd .config/environment.d";

/// Every guarded path of one account and project.
pub(crate) struct Guards {
    named: Vec<Guard>,
    /// Where the named files really lie, when links lead elsewhere, as with managed dotfiles.
    linked: OnceLock<Vec<Guard>>,
}

impl Guards {
    pub(super) fn new(dirs: &Dirs, host: &HostPolicy, project: Option<&Path>, scripts: Vec<PathBuf>) -> Self {
        let mut named = Vec::new();
        let mut add = |decision, what, paths: Vec<PathBuf>| {
            named.extend(paths.into_iter().map(|path| Guard { path, decision, what }))
        };
        let uid = rustix::process::geteuid().as_raw();
        let mut own = vec![dirs.state.clone(), dirs.cache.clone(), dirs.data.join("helpers")];
        own.extend(dirs.runtime.clone());
        own.extend(SHARED_DIRECTORIES.map(|shared| PathBuf::from(format!("{shared}/hookgate-{uid}"))));
        add(Decision::Deny, "among hookgate's trust records, approvals, audit log, undo store, jobs or helpers", own);
        if host.rules.enforced {
            add(
                Decision::Deny,
                "one of the account's login files",
                LOGIN_FILES.split(' ').map(|name| dirs.home.join(name)).collect(),
            );
        }
        let mut settings = vec![
            dirs.config.clone(),
            dirs.account_policy(),
            dirs.hosts(),
            dirs.attached(),
            dirs.data.clone(),
            host.rules.path.clone(),
        ];
        settings.extend(dirs.movable_agent_files());
        for root in project.into_iter().chain([dirs.home.as_path()]) {
            settings.extend(settings_files().map(|name| root.join(name)));
        }
        add(Decision::Ask, SETTINGS, settings);
        add(Decision::Ask, "a hook's script", scripts);
        add(Decision::Ask, "hookgate's own program", crate::sys::own_executable().into_iter().collect());
        Self { named, linked: OnceLock::new() }
    }

    /// Resolving every guard is slow for a hook process, so it is done only where the last three levels show a link.
    fn behind_links(&self) -> Vec<Guard> {
        let mut seen: HashMap<&Path, Option<bool>> = HashMap::new();
        let mut linked = Vec::new();
        for guard in &self.named {
            let levels: Vec<&Path> = guard.path.ancestors().take(3).collect();
            let is_link = |path: &Path| path.symlink_metadata().ok().map(|metadata| metadata.is_symlink());
            let mut present =
                levels.into_iter().rev().map_while(|path| *seen.entry(path).or_insert_with(|| is_link(path)));
            if present.any(|is_link| is_link) {
                linked.push(Guard { path: resolve_or_normalize(&guard.path), ..guard.clone() });
            }
        }
        linked
    }

    /// The strictest guard on a change at `path`. `reaches` says whether the change also touches a guarded path below it.
    pub(crate) fn on(&self, path: &Path, reaches: impl Fn(&Path) -> bool) -> Option<Guard> {
        let linked = self.linked.get_or_init(|| self.behind_links());
        let touched = self
            .named
            .iter()
            .chain(linked)
            .filter(|guard| is_within(path, &guard.path) || is_within(&guard.path, path) && reaches(&guard.path));
        touched.max_by_key(|guard| guard.decision).cloned().or_else(|| {
            let hidden = path.as_os_str().as_encoded_bytes().windows(2).any(|pair| pair == b"/.");
            let is_named = |path: &Path| settings_files().any(|name| path.ends_with(name));
            // There a new `.Claude` is what the agent would open as `.claude`.
            let is_named_in_any_case =
                |path: &Path| cfg!(target_os = "macos") && is_named(path.as_os_str().to_ascii_lowercase().as_ref());
            let file = path.ancestors().find(|above| hidden && (is_named(above) || is_named_in_any_case(above)))?;
            Some(Guard { path: file.into(), decision: Decision::Ask, what: SETTINGS })
        })
    }
}
