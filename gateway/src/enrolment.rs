//! Changes to `hosts.toml` that keep its comments and order.

use std::path::Path;

use hookgate_config::{Dirs, Host, Hosts, Transport, read_text, update_file};
use hookgate_protocol::{Code, Failure};
use toml_edit::{DocumentMut, Item, Table, TableLike, value};

use crate::place::HostName;

/// Enrols a host, or changes its settings. `change` is given those that it has, or the defaults.
pub fn add(dirs: &Dirs, name: &HostName, change: impl FnOnce(Host) -> Host) -> Result<(), Failure> {
    edit(dirs, |mut enrolled, hosts| {
        let key = key_of(hosts, name).unwrap_or_else(|| name.to_string());
        let host = change(enrolled.hosts.remove(&key).unwrap_or_default());
        let settings = [
            ("project", host.project),
            ("preset", host.preset.map(|preset| preset.to_string())),
            ("helper", host.helper),
            ("transport", (host.transport == Transport::System).then(|| "system".into())),
        ];
        let entry = hosts.entry(&key).or_insert_with(toml_edit::table);
        if let Some(table) = entry.as_table_like_mut() {
            for (key, setting) in settings {
                set(table, key, setting);
            }
        }
        Ok(())
    })
}

/// Fails if the host is not enrolled.
pub fn remove(dirs: &Dirs, name: &HostName) -> Result<(), Failure> {
    edit(dirs, |_, hosts| match key_of(hosts, name).and_then(|key| hosts.remove(&key)) {
        Some(_) => Ok(()),
        None => Err(Failure::new(Code::NotEnrolled, format!("{name} is not enrolled; see `hookgate host list`"))),
    })
}

/// A value that stays the same is not written again, so it keeps its comment.
fn set(table: &mut dyn TableLike, key: &str, setting: Option<String>) {
    match setting {
        Some(setting) if table.get(key).and_then(Item::as_str) == Some(&setting) => {}
        Some(setting) => drop(table.insert(key, value(setting))),
        None => drop(table.remove(key)),
    }
}

fn key_of(hosts: &dyn TableLike, name: &HostName) -> Option<String> {
    hosts.iter().map(|(key, _)| key).find(|key| HostName::parse(key).is_ok_and(|key| key == *name)).map(String::from)
}

/// `change` is given the file's meaning, and its table of hosts to edit.
fn edit(dirs: &Dirs, change: impl FnOnce(Hosts, &mut dyn TableLike) -> Result<(), Failure>) -> Result<(), Failure> {
    let path = dirs.hosts();
    update_file(&path, || Ok(edited(&path, change)?.into()))
        .map_err(|error| Failure::io(format_args!("cannot write {}", path.display()), error))
}

fn edited(
    path: &Path,
    change: impl FnOnce(Hosts, &mut dyn TableLike) -> Result<(), Failure>,
) -> Result<String, Failure> {
    // A broken file is reported, never overwritten.
    let enrolled = Hosts::read(path)?;
    let text = read_text(path)?.unwrap_or_default();
    let mut document: DocumentMut = text.parse().map_err(|error| Failure::new(Code::Settings, format!("{error}")))?;
    document.entry("version").or_insert(value(1));
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    if let Some(hosts) = document.entry("hosts").or_insert(Item::Table(implicit)).as_table_like_mut() {
        change(enrolled, hosts)?;
    }
    Ok(document.to_string())
}
