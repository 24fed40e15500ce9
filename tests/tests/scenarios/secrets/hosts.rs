//! Output that holds the secrets of two hosts.

use hookgate_tests::*;

use super::{PASSWORD, assert_masked, plant};
use crate::agent_mcp::Client;

/// The controller and `box` each have a secret that the other does not know.
pub(super) fn two_hosts() -> World {
    let w = World::ssh();
    w.repo(&["README.md"]);
    w.controller.repo(&["README.md"]);
    w.enrol("box");
    plant(&w);
    w.controller.put(".env", "LOCAL_SECRET=staple-gun-orange\n");
    w.controller.put("notes", "staple-gun-orange\n");
    w
}

#[test]
fn the_output_of_ssh_is_masked_here_and_then_there() {
    let w = two_hosts();
    w.controller.script("~/bin/ssh", &format!("exec /usr/bin/ssh -F {} \"$@\"", w.ssh_config().display()));
    let path = format!("{}:{}", w.controller.abs("~/bin"), std::env::var("PATH").unwrap());
    let command = &format!("cat notes; ssh box cat {}", w.abs("config.txt"));
    let streamed = w.bare(["--mask", "exec", command]).env("PATH", &path).run().ok().text();
    let whole = Client::of(w.bare(["mcp"]).env("PATH", &path)).ok("exec", json!({"command": command}));
    for text in [streamed, whole] {
        assert_masked(&text, "DATABASE_URL in .env");
        assert_masked(&text, "LOCAL_SECRET in .env");
    }
    w.bare(["--mask", "exec", &format!("ssh box cat {}", w.abs(".env"))]).env("PATH", &path).answer("y").ok().says(PASSWORD).says(super::TOKEN);
}
