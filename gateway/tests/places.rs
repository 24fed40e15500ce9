//! URIs are canonical, round-trip any file name, and refuse by name what they cannot mean.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use hookgate_gateway::{HostName, Place};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[test]
fn spellings_have_one_canonical_form() {
    for (given, canonical) in [
        ("ssh://box/srv/app", "ssh://box/srv/app"),
        ("SSH://Box:2222/srv/./x/../a b", "ssh://Box:2222/srv/a%20b"),
        ("ssh://me%40corp@box/%7e/x", "ssh://me%40corp@box/%7E/x"),
        ("ssh://me@corp@box/~", "ssh://me%40corp@box/~/"),
        ("ssh://[::1]:22/~/caf\u{e9}\n", "ssh://[::1]:22/~/caf%C3%A9%0A"),
        ("ssh://box/../../%2e%2E/etc", "ssh://box/etc"),
        ("file://localhost/C:/a\\b ", "file:///C%3A/a%5Cb%20"),
        ("plain/100%?#", "plain/100%?#"),
        ("ssh:notes", "ssh:notes"),
    ] {
        assert_eq!(Place::parse(given).unwrap().to_string(), canonical);
        assert_eq!(Place::parse(canonical).unwrap(), Place::parse(given).unwrap());
    }
}

#[test]
fn refusals_name_their_cause() {
    for (given, cause) in [
        ("", "empty"),
        ("ssh://me:hunter2@box/x", "password"),
        ("ssh://box/x?y", "query"),
        ("ssh://box/x#y", "fragment"),
        ("ssh://box/x%00", "NUL"),
        ("a\0b", "NUL"),
        ("ssh://box/a%2fb", "slash"),
        ("ssh://box/100%", "percent"),
        ("ssh://-oProxyCommand=x/y", "host cannot start with `-`"),
        ("ssh://%2Dv/y", "host cannot start with `-`"),
        ("ssh://-l@box/y", "user cannot start with `-`"),
        ("ssh://a%3Bb/y", "character"),
        ("ssh://box:0/x", "port"),
        ("ssh://box:/srv", "port"),
        ("ssh:///x", "host is missing"),
        ("ssh://box", "no path"),
        ("ssh:/box/x", "two slashes"),
        ("file://box/x", "names no host"),
        ("sftp://box/x", "scheme"),
    ] {
        let message = Place::parse(given).unwrap_err().message;
        assert!(message.contains(cause) && !message.contains("hunter2"), "{given:?} gave {message}");
    }
}

fn file_names() -> impl Strategy<Value = PathBuf> {
    let byte = prop_oneof![1..=255u8, proptest::sample::select(b"~.%?#\\ 2eF".as_slice())]
        .prop_filter("a slash", |&byte| byte != b'/');
    let name = proptest::collection::vec(byte, 1..6).prop_filter("a dot segment", |name| name != b"." && name != b"..");
    proptest::collection::vec(name, 1..4).prop_map(|names| names.iter().map(|name| OsStr::from_bytes(name)).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_file_name_round_trips(name in file_names()) {
        for base in ["file:///", "ssh://box/", "ssh://me@box:22/~/"] {
            let place = Place::plain(&name).under(&Place::parse(base)?);
            prop_assert_eq!(Place::parse(place.to_string())?, place);
        }
    }

    #[test]
    fn any_accepted_host_round_trips(text in "[-a%24@:.\\[\\]1 ]{1,9}") {
        if let Ok(host) = HostName::parse(&text) {
            prop_assert_eq!(HostName::parse(&host.to_string())?, host);
        }
    }
}
