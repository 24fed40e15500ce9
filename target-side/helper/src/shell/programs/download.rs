//! `curl` and `wget`.

use super::Call;
use crate::facts::Act;
use crate::shell::analysis::Analysis;
use crate::shell::text::{DOWNLOADED, base_name, join};
use crate::shell::world::World;

const SENDS_FILES: &str = "-d -F -H --data --data-binary --data-ascii --data-urlencode --form --json --header";

impl Analysis<'_> {
    pub(super) fn download(&mut self, call: &mut Call, world: &World) {
        let (arguments, is_curl) = (&call.arguments, call.name == "curl");
        for value in arguments.values(SENDS_FILES).filter(|_| is_curl) {
            let path =
                value.strip_prefix('@').or_else(|| Some(value.split_once("=@").or_else(|| value.split_once("=<"))?.1));
            path.iter().filter_map(|path| path.split(';').next()).for_each(|path| self.touch(Act::Read, path, world));
        }
        arguments
            .operands
            .iter()
            .filter_map(|url| url.strip_prefix("file://"))
            .for_each(|path| self.touch(Act::Read, path, world));
        let named = arguments.value(if is_curl { "-o --output" } else { "-O --output-document" });
        let uses_url_name =
            if is_curl { arguments.has("-O --remote-name") } else { named.is_none() && !arguments.has("--spider") };
        let mut saved: Vec<String> = named.filter(|path| *path != "-").map(String::from).into_iter().collect();
        for url in arguments.operands.iter().filter(|_| uses_url_name) {
            let name = base_name(url.split(['?', '#']).next().unwrap_or_default());
            let path = join(
                arguments.value(if is_curl { "--output-dir" } else { "-P --directory-prefix" }).unwrap_or("."),
                name,
            );
            // wget picks another name for a file that exists.
            self.touch(if is_curl { Act::Write } else { Act::Create }, &path, world);
            saved.push(path);
        }
        for path in &saved {
            self.store(&world.absolute(path), DOWNLOADED.into(), false);
        }
        if saved.is_empty() || saved.iter().any(|path| path == "/dev/stdout") {
            self.print_char(DOWNLOADED);
        }
        call.run.look_only &=
            arguments.value("-X --request --method").is_none_or(|method| matches!(method, "GET" | "HEAD"));
        call.printed = true;
    }
}
