//! Places as people and models write and read them.

use std::path::PathBuf;

use hookgate_gateway::{HostName, Place};
use hookgate_protocol::decode_path;
use hookgate_protocol::text::{one_line, show_path};

/// As verdicts spell a place: a URI on another host, and a plain path here.
pub(crate) fn show_place(place: &Place) -> String {
    local_path(place).map_or_else(|| one_line(&place.to_string()), |path| show_path(&path))
}

pub(crate) fn local_path(place: &Place) -> Option<PathBuf> {
    place.to_string().strip_prefix("file://").map(decode_path)
}

/// Models write `box:/srv/app` as they would for `scp`. Taken as a path, that makes a local folder named `box:`.
pub(crate) fn uri_for_scp_spelling(text: &str) -> Option<String> {
    let (host, path) = text.split_once(':')?;
    let is_host = HostName::parse(host).is_ok() && !matches!(host, "ssh" | "file");
    let is_absolute = path.starts_with('/') && !path.starts_with("//");
    let is_rooted = is_absolute || path.starts_with("~/");
    (is_host && is_rooted).then(|| format!("ssh://{host}/{}", path.trim_start_matches('/')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_host_with_a_rooted_path_is_taken_for_scp_spelling() {
        assert_eq!(uri_for_scp_spelling("me@box:/srv").as_deref(), Some("ssh://me@box/srv"));
        assert_eq!(uri_for_scp_spelling("box:~/app").as_deref(), Some("ssh://box/~/app"));
        for text in ["notes:draft", "https://box/a", "file:/a", "plain"] {
            assert_eq!(uri_for_scp_spelling(text), None, "{text}");
        }
    }
}
