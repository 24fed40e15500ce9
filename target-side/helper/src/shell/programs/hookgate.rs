//! hookgate inside a command: what is reserved for people, and operations judged by their effects.

use hookgate_protocol::decode_path;
use hookgate_protocol::text::shell_quote;

use super::Call;
use super::remote::Route;
use crate::facts::Act;
use crate::shell::analysis::Analysis;
use crate::shell::files::Removal;
use crate::shell::text::{from_os, is_unknown, join, listed};
use crate::shell::world::World;

/// A path, and its host unless that is this one.
#[derive(Clone)]
struct Place(Option<Route>, String);

impl Place {
    fn of(word: &str, base: &Self) -> Self {
        let decoded = |path: &str| from_os(decode_path(path).as_os_str());
        if let Some(rest) = word.strip_prefix("ssh://") {
            let (authority, path) = rest.split_once('/').unwrap_or((rest, "~"));
            let in_home = path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
            return Self(
                Some(Route::to(authority, true)),
                decoded(&in_home.map_or_else(|| format!("/{path}"), |rest| format!(".{rest}"))),
            );
        }
        match word.strip_prefix("file://") {
            Some(path) => Self(None, decoded(path.trim_start_matches("localhost"))),
            None => Self(base.0.clone(), join(&base.1, word)),
        }
    }
}

impl Analysis<'_> {
    pub(super) fn hookgate(&mut self, call: &mut Call, world: &World) {
        let arguments = std::mem::take(&mut call.arguments);
        if arguments.has("-h -V --help --version") && call.name == "hookgate" {
            return call.run.look_only = !self.strict;
        }
        let here = Place(None, world.cwd.to_string());
        let base = arguments.value("-C --cwd").map_or_else(|| here.clone(), |word| Place::of(word, &here));
        let place = |index| Place::of(arguments.operand(index).unwrap_or("."), &base);
        let (subcommand, next) = (arguments.operand(0).unwrap_or_default(), arguments.operand(1).unwrap_or_default());
        match subcommand {
            _ if call.name != "hookgate" || listed("approve trust uninstall rpc", subcommand) => {
                call.run.reserved = true
            }
            "host" if listed("add remove", next) || is_unknown(next) => call.run.reserved = true,
            _ if is_unknown(subcommand) => self
                .doubt("shell.unknown-program", "what hookgate would do cannot be known before it runs; spell it out"),
            "install" => call.concern("self.protect", "hookgate install changes an agent's hook settings"),
            "mcp" => call.concern("self.protect", "hookgate mcp would act on requests that cannot be seen"),
            "policy" if next == "init" => call.concern("self.protect", "hookgate policy init writes a policy"),
            "read" => self.operate(Act::Read, place(1), world),
            "list" => self.operate(Act::Look, place(1), world),
            "grep" | "find" => self.operate(if subcommand == "grep" { Act::Read } else { Act::Look }, place(2), world),
            "write" | "edit" => {
                self.operate(if subcommand == "write" { Act::Write } else { Act::Edit }, place(1), world)
            }
            "delete" => self.operate(Act::Remove, place(1), world),
            "copy" | "move" => {
                self.operate(Act::Read, place(1), world);
                self.operate(Act::Write, place(2), world);
                if subcommand == "move" {
                    self.operate(Act::Remove, place(1), world);
                }
            }
            "exec" => {
                let (command, Place(route, directory)) = (arguments.operands_from(1).join(" "), base);
                match route {
                    Some(route) => self.reach_with(
                        &route,
                        format!("cd {} || exit\n{command}", shell_quote(&directory)),
                        world.stdin().map(String::from),
                    ),
                    None => self.shell_text(
                        &command,
                        call,
                        World { cwd: directory.into(), ..world.child(vec!["sh".into()]) },
                    ),
                }
            }
            _ => {}
        }
        call.run.look_only = listed("read list grep find check log completions", subcommand) && !self.strict;
    }

    fn operate(&mut self, act: Act, Place(route, path): Place, world: &World) {
        let path = Some(path.trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or("/");
        let equivalent = match act {
            Act::Remove => "rm -r",
            Act::Read => "cat",
            Act::Look => "ls",
            Act::Edit => "tee -a",
            _ => "tee",
        };
        match route {
            Some(route) => self.reach_with(&route, format!("{equivalent} -- {}", shell_quote(path)), None),
            None if act == Act::Remove => self.remove(path, Removal::Tree, world),
            None => self.touch_tree(act, path, world),
        }
    }
}
