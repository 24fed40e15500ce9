//! RemoteCommand, which hookgate does not run. If it leads on to somewhere else, `ssh box` and `ssh://box` would differ.

use hookgate_config::LOGIN_COMMANDS;
use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::{Code, Failure};
use regex_lite::Regex;

use super::settings::Settings;

const WORD: &str = r"[^ |&<>()`]+";
const LOGIN: &str = r"(sh|bash|zsh|fish|dash|ksh|tcsh|csh|nu|xonsh|\$SHELL|\$\{SHELL(:-[\w/]*sh)?\})( -[il]+| --login| --rcfile [~\w./-]+)*";
/// What may stand before and after any step.
const BEFORE: &str = r"((exec( -l)?|env|\w+=WORD|(WORD/)?LOGIN -[il]*c[il]*) )*(WORD/)?";
const AFTER: &str = r"( [2&]?> ?(/dev/null|&1))*";

fn only_starts_a_shell(command: &str) -> bool {
    let known = Vec::from_iter(LOGIN_COMMANDS.lines().filter(|line| !line.is_empty() && !line.starts_with('#')));
    let step =
        Regex::new(&format!("^{BEFORE}({}){AFTER}$", known.join("|")).replace("WORD", WORD).replace("LOGIN", LOGIN));
    // A session's name may have spaces.
    let named = Regex::new(r#"(-[AdDErRx]*[stnS] ?)("[\w .-]*"|'[\w .-]*')"#);
    let command = named.map_or(command.into(), |named| named.replace_all(command, "${1}name"));
    let plain = command.replace(['\'', '"'], "").replace("&&", ";").replace("||", ";");
    let mut steps = plain.split(';').map(|step| Vec::from_iter(step.split_whitespace()).join(" "));
    step.is_ok_and(|step| steps.all(|text| text.is_empty() || step.is_match(&text)))
}

pub(super) fn check(settings: &Settings) -> Result<(), Failure> {
    let Some(command) = settings.get("remotecommand").filter(|command| !only_starts_a_shell(command)) else {
        return Ok(());
    };
    let (name, command) = (&settings.name, one_line(&shorten(command, 200)));
    let message = format!(
        "`ssh {name}` runs the RemoteCommand `{command}`, which may lead to another machine or account, and hookgate \
         would work on the login host instead. Add a Host without RemoteCommand to the SSH configuration, and use \
         that name. For a machine behind this one, give it `ProxyJump {name}`"
    );
    Err(Failure::new(Code::Unreachable, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_examples_in_the_data_hold() {
        for (mark, expected) in [("# passes: ", true), ("# refused: ", false)] {
            let examples = Vec::from_iter(LOGIN_COMMANDS.lines().filter_map(|line| line.strip_prefix(mark)));
            assert!(examples.len() > 5);
            examples.iter().for_each(|example| assert_eq!(only_starts_a_shell(example), expected, "{example}"));
        }
    }
}
