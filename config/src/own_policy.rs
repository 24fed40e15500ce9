//! What hookgate does with a person's own policy besides judging by it: sending it along, and adding rules to it.

use std::path::Path;
use std::{fs, io};

use toml::{Table, Value};

use crate::reading::parse_toml;
use crate::{Layer, PolicyFile, Rule, SettingsError, read_text, update_file};

/// The part of the policy at `path` that can bind on another host, as TOML. `None` if there is none.
///
/// Hooks, temporary roots and exempt values belong to this machine. A preset that allows what is harmless would only
/// repeat the questions that the other host's policy has lifted.
pub fn as_floor(path: &Path) -> Result<Option<String>, SettingsError> {
    let Some(text) = read_text(path)? else { return Ok(None) };
    let tightens = PolicyFile::parse(path, &text, Layer::Account)?.preset.is_some_and(|it| !it.allows_harmless());
    let mut table: Table = parse_toml(path, &text)?;
    table.retain(|key, _| ["files", "commands", "rule", "secrets"].contains(&key) || key == "preset" && tightens);
    if let Some(Value::Table(secrets)) = table.get_mut("secrets") {
        secrets.retain(|key, _| ["names", "patterns"].contains(&key));
    }
    Ok((!table.is_empty()).then(|| table.to_string()))
}

/// The rules as they stand in a policy.
pub fn spell_rules(rules: &[Rule]) -> String {
    let spell = |rule| toml::to_string(rule).map(|fields| format!("[[rule]]\n{fields}"));
    rules.iter().flat_map(spell).collect::<Vec<_>>().join("\n")
}

/// Adds to the end of the account policy at `path` those of the rules whose ids it does not have yet.
pub fn add_rules(path: &Path, rules: &[Rule]) -> io::Result<()> {
    update_file(path, || {
        let old = read_text(path).map_err(io::Error::other)?.unwrap_or_else(|| "version = 1\n".into());
        let known = PolicyFile::parse(path, &old, Layer::Account).map_err(io::Error::other)?.rules;
        let new = Vec::from_iter(rules.iter().filter(|rule| known.iter().all(|it| it.id != rule.id)).cloned());
        let addition = format!("{}\n{}", if old.ends_with('\n') { "" } else { "\n" }, spell_rules(&new));
        let text = old + &addition;
        let had_carriage_returns = fs::read(path).is_ok_and(|bytes| bytes.contains(&b'\r'));
        match PolicyFile::parse(path, &text, Layer::Account) {
            Ok(_) if had_carriage_returns => Ok(text.replace('\n', "\r\n").into()),
            Ok(_) => Ok(text.into()),
            Err(_) => Err(io::Error::other("a [[rule]] table cannot follow what it holds; add the rule by hand")),
        }
    })
}
