//! Reading the command line that an rsync client sends, and refusing the options that cannot be made safe.

use std::path::PathBuf;

use hookgate_config::RSYNC_SERVER_OPTIONS;
use hookgate_protocol::text::one_line;
use hookgate_shell::{Effect, Word};

use crate::scope::Scope;

/// `rsync --server OPTION... . PATH...`, with the paths expanded as the shell would.
pub(super) struct Invocation {
    /// Each letter stands by itself.
    pub(super) options: Vec<String>,
    pub(super) paths: Vec<PathBuf>,
}

/// The first word of the option's line in the table.
fn treatment(option: &str) -> Option<&'static str> {
    let name = option.split_inclusive('=').next().unwrap_or(option);
    let mut lines = RSYNC_SERVER_OPTIONS.lines().filter(|line| !line.starts_with('#'));
    lines.find(|line| line.split(' ').skip(1).any(|known| known == name))?.split(' ').next()
}

/// The letters of a cluster. All that follows an `e` tells the server what the client can do.
fn apart(word: &str) -> Vec<String> {
    match word.strip_prefix('-').filter(|letters| !letters.starts_with('-')) {
        None => vec![word.into()],
        Some(cluster) => {
            let (letters, abilities) =
                cluster.split_once('e').map_or((cluster, None), |(before, after)| (before, Some(after)));
            letters.chars().map(|letter| format!("-{letter}")).chain(abilities.map(|it| format!("-e{it}"))).collect()
        }
    }
}

pub(in crate::gate) fn checked(words: &[&str]) -> Result<Vec<String>, String> {
    let (mut passed, is_upload) = (Vec::new(), !words.contains(&"--sender"));
    let mut options = words.iter().flat_map(|word| apart(word));
    while let Some(option) = options.next() {
        match treatment(&option) {
            // A bare `-e` would take the next word for its value, and so hide that word from rsync.
            _ if option.starts_with("-e") && option != "-e" => passed.push(option),
            Some("pass") => passed.push(option),
            Some("upload") if is_upload => passed.push(option),
            Some(_) => {}
            // Its value follows as a word of its own.
            None if treatment(&format!("{option}=")) == Some("drop") => drop(options.next()),
            None => {
                let option = one_line(option.split('=').next().unwrap_or_default());
                return Err(format!(
                    "rsync's option {option} cannot be judged here; leave it out, as in `rsync -az --delete`"
                ));
            }
        }
    }
    Ok(passed)
}

impl Invocation {
    /// The error is the reason to give.
    pub(super) fn of(command: &str, scope: &Scope) -> Result<Self, String> {
        let unreadable = || "this is not a command line that rsync sends; use rsync without --rsync-path".to_owned();
        let effects = hookgate_shell::analyse(&Word::from_wire(command), None, scope, &scope.surroundings()).effects;
        let runs = Vec::from_iter(
            effects.iter().filter_map(|it| if let Effect::Run(run) = &it.effect { Some(run) } else { None }),
        );
        let [run] = runs.as_slice() else { return Err(unreadable()) };
        let words = run.argv.get(1..).filter(|words| words.iter().all(Word::is_exact)).ok_or_else(unreadable)?;
        let mut parts = words.splitn(2, |word| word.known() == Some("."));
        let options = Option::<Vec<_>>::from_iter(parts.next().unwrap_or_default().iter().map(Word::known));
        let options = checked(&options.ok_or_else(unreadable)?)?;
        // rsync would take a path that starts with a dash for one more option.
        let plain = |path: PathBuf| {
            if path.as_os_str().as_encoded_bytes().starts_with(b"-") { PathBuf::from(".").join(path) } else { path }
        };
        let mut paths =
            Vec::from_iter(parts.next().ok_or_else(unreadable)?.iter().map(|word| plain(word.to_os().into())));
        paths.extend(paths.is_empty().then(|| ".".into()));
        Ok(Self { options, paths })
    }

    pub(super) fn has(&self, option: &str) -> bool {
        self.options.iter().any(|given| given == option)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passed(words: &str) -> Result<String, String> {
        checked(&Vec::from_iter(words.split(' '))).map(|options| options.join(" "))
    }

    #[test]
    fn options_are_passed_on_left_out_or_refused() {
        let given = "--server -rte.iLsf --delete --inplace --partial-dir .part --timeout=5";
        assert_eq!(passed(given).unwrap(), "--server -r -t -e.iLsf --delete --timeout=5");
        for unsafe_option in [
            "-rse.iL",
            "-re --sender",
            "-L",
            "-b",
            "-H",
            "--log-file=x",
            "--remove-source-files",
            "--append",
            "--daemon",
        ] {
            assert!(passed(unsafe_option).is_err(), "{unsafe_option}");
        }
    }
}
