//! The agents that hookgate can guard, one to a file. `docs/adding-an-agent.md` says how to add another.

mod bharatcode;
mod claude;
mod codex;
mod copilot;
mod gemini;
mod openclaw;
mod opencode;
mod pi;

use std::path::Path;

use hookgate_config::Dirs;

use crate::adapter::{Agent, CommandHook};
use crate::programs;

/// In the order in which `--help` and `doctor` show them.
pub(crate) static ALL: &[&dyn Agent] = &[
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &copilot::Copilot,
    &opencode::OpenCode,
    &openclaw::OpenClaw,
    &bharatcode::BharatCode,
    &pi::Pi,
];

/// The agents that have settings in this account, or a program on the PATH.
pub(crate) fn in_use(dirs: &Dirs) -> Vec<&'static dyn Agent> {
    let shows_use =
        |file: &Path| file.exists() || file.parent().is_some_and(|above| above != dirs.home && above.exists());
    let is_in_use = |agent: &&dyn Agent| {
        let files = agent.settings_files(dirs);
        shows_use(&files.hooks)
            || shows_use(&files.servers)
            || programs::on_path(agent.name()).iter().any(|program| agent.is_program(program))
    };
    ALL.iter().copied().filter(is_in_use).collect()
}

/// The agents that run `hookgate hook`.
pub(crate) fn with_command_hook() -> impl Iterator<Item = &'static dyn CommandHook> {
    ALL.iter().filter_map(|agent| agent.command_hook())
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use hookgate_config::agent_files;

    use super::*;
    use crate::adapter::answer::{Answer, denial_in};
    use crate::adapter::event::{AgentEvent, Phase};

    /// The account as it is, and as it would be with every agent's directory moved.
    fn accounts() -> [Dirs; 2] {
        let mut moved = Dirs::from_env();
        for file in agent_files::movable() {
            moved.by_variable.entry(file.variable).or_insert_with(|| Path::new("/moved").join(file.variable));
        }
        [Dirs::from_env(), moved]
    }

    fn is_guarded(file: &Path, dirs: &Dirs) -> bool {
        file.ancestors().any(|above| {
            agent_files::anywhere().iter().any(|name| above.ends_with(name))
                || dirs.movable_agent_files().any(|guarded| guarded == above)
        })
    }

    #[test]
    fn every_settings_file_is_guarded() {
        for dirs in accounts() {
            for agent in ALL {
                let files = agent.settings_files(&dirs);
                let in_project = files.in_project.iter().map(|name| Path::new("/project").join(name));
                for file in in_project.chain([files.hooks, files.servers]) {
                    assert!(is_guarded(&file, &dirs), "add {} to config/data/agent-files.txt", file.display());
                }
            }
            assert!(!is_guarded(Path::new("/project/.newcomer/settings.json"), &dirs));
        }
    }

    #[test]
    fn what_is_guarded_in_an_agents_usual_directory_is_guarded_in_its_moved_one() {
        let [_, moved] = accounts();
        let usual = Dirs { by_variable: Default::default(), pi_agent: moved.home.join(".pi/agent"), ..moved.clone() };
        for agent in ALL {
            let [from, to] = [&usual, &moved].map(|dirs| agent.settings_files(dirs).hooks.with_file_name(""));
            for file in agent_files::anywhere().iter().map(|name| usual.home.join(name)) {
                let Ok(name) = file.strip_prefix(&from) else { continue };
                let is_listed = moved.movable_agent_files().any(|guarded| guarded == to.join(name));
                assert!(is_listed, "add the moved form of {} to config/data/agent-files.txt", file.display());
            }
        }
    }

    #[test]
    fn every_sample_write_is_read_as_that_write() {
        for agent in with_command_hook() {
            let sample = agent.sample_write("/srv/file").to_string();
            let event = AgentEvent::read(agent, sample.as_bytes(), Some(Path::new("/srv"))).unwrap();
            assert_eq!(event.phase, Phase::Before, "{}", agent.name());
            let action = agent.translate(event.tool_call()).unwrap();
            assert_eq!(action.written(), [PathBuf::from("/srv/file")], "{}", agent.name());
        }
    }

    #[test]
    fn every_hook_can_stop_a_call_and_is_silent_otherwise() {
        for agent in with_command_hook() {
            let denial = agent.encode(&Answer::Deny("why".into())).unwrap();
            assert_eq!(denial_in(agent, &denial), Some("why"), "{}", agent.name());
            assert!(agent.encode(&Answer::Ask("why".into())).is_some(), "{}", agent.name());
            assert!(agent.event_name(Phase::Before).is_some(), "{}", agent.name());
            assert_eq!(agent.encode(&Answer::Silence), None, "{}", agent.name());
        }
    }
}
