//! The tables of programs, held against the help of those that are installed.

use hookgate_tests::*;

/// Their help lists each option at the start of a line, with its value after it.
const CHECKED: &str = "head tail nl od fold cut paste join sort uniq shuf diff grep sed split csplit truncate touch cp install mv ln \
    shred mktemp env nice stdbuf timeout xargs rsync";

/// Whether the help gives an option a value. `None` if it does not list it.
fn takes_value(help: &str, option: &str) -> Option<bool> {
    help.lines().map(str::trim_start).filter(|line| line.starts_with('-')).find_map(|line| {
        let spellings = line.split("  ").next()?;
        let mut names = spellings.split([',', ' ', '=', '[']);
        let has_value = spellings.replace("[=", "").contains('=') || spellings.split(", ").any(|one| one.contains(' '));
        names.any(|name| name == option).then_some(has_value)
    })
}

#[test]
fn no_flag_is_taken_to_need_a_value() {
    let mut wrong = Vec::new();
    for file in std::fs::read_dir(repository("config/data/programs")).unwrap() {
        let tables: toml::Table = std::fs::read_to_string(file.unwrap().path()).unwrap().parse().unwrap();
        for entry in tables["program"].as_array().unwrap() {
            let valued = entry.get("valued").and_then(toml::Value::as_str).unwrap_or_default();
            let names = entry["names"].as_array().unwrap().iter().filter_map(toml::Value::as_str);
            for name in names.filter(|name| CHECKED.split_whitespace().any(|checked| checked == *name)) {
                let help = Call::new(name).arg("--help").run().ok().text();
                let flags = valued.split(' ').filter(|option| takes_value(&help, option) == Some(false));
                wrong.extend(flags.map(|option| format!("{name} {option}")));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}
