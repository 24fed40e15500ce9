//! Indexes the tables of programs, calls and built-in rules by name, and turns what is known about secrets into JSON.
//!
//! A hook is a process of about two milliseconds, which parsing all of that TOML would add to on every call.

use std::error::Error;
use std::fmt::Write;
use std::{env, fs, path::Path};

use serde_json::Value;

fn array<'a>(table: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> {
    table.get(key).and_then(Value::as_array).into_iter().flatten()
}

/// A command pattern starts with one program, or with `{several,programs}`.
fn programs_in(pattern: &str) -> impl Iterator<Item = &str> {
    let first_word = pattern.split(' ').next().unwrap_or_default();
    first_word.trim_start_matches('{').trim_end_matches('}').split(',')
}

/// Writes `NAME` (each entry as JSON) and `NAME_BY_NAME` (name to entry, sorted), from a file or a folder.
fn index(out: &mut String, name: &str, source: &str, table: &str, key: &str) -> Result<(), Box<dyn Error>> {
    let mut files = match source.ends_with(".toml") {
        true => vec![source.into()],
        false => fs::read_dir(source)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?,
    };
    files.sort();
    let (mut entries, mut by_name) = (Vec::new(), Vec::new());
    for file in files {
        let data: Value = toml::from_str(&fs::read_to_string(&file)?).map_err(|error| format!("{file:?}: {error}"))?;
        for entry in array(&data, table) {
            for text in array(entry, key).filter_map(Value::as_str) {
                by_name.extend(programs_in(text).map(|program| (program.to_owned(), entries.len())));
            }
            entries.push(entry.to_string());
        }
    }
    by_name.sort();
    by_name.dedup();
    writeln!(out, "const {name}: &[&str] = &{entries:?};")?;
    writeln!(out, "const {name}_BY_NAME: &[(&str, usize)] = &{by_name:?};")?;
    Ok(())
}

/// Writes `NAME`, a whole file as JSON.
fn embed(out: &mut String, name: &str, file: &str) -> Result<(), Box<dyn Error>> {
    let data: Value = toml::from_str(&fs::read_to_string(file)?).map_err(|error| format!("{file}: {error}"))?;
    Ok(writeln!(out, "const {name}: &str = {:?};", data.to_string())?)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=data");
    let mut out = String::new();
    index(&mut out, "PROGRAMS", "data/programs", "program", "names")?;
    index(&mut out, "RULES", "data/rules", "rule", "commands")?;
    index(&mut out, "PYTHON", "data/calls/python.toml", "call", "names")?;
    index(&mut out, "JAVASCRIPT", "data/calls/javascript.toml", "call", "names")?;
    let mut masking = String::new();
    embed(&mut masking, "SHAPES", "data/masking/shapes.toml")?;
    embed(&mut masking, "VOCABULARY", "data/masking/vocabulary.toml")?;
    let folder = env::var("OUT_DIR")?;
    fs::write(Path::new(&folder).join("masking.rs"), masking)?;
    Ok(fs::write(Path::new(&folder).join("index.rs"), out)?)
}
