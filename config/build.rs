//! Indexes the program tables and built-in rules by program name.

use std::error::Error;
use std::fmt::Write;
use std::{env, fs, path::Path};

use serde_json::Value;

/// Writes `NAME` (each entry as JSON) and `NAME_BY_NAME` (program name to entry, sorted).
fn index(out: &mut String, name: &str, folder: &str, table: &str, key: &str) -> Result<(), Box<dyn Error>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    let (mut entries, mut by_name) = (Vec::new(), Vec::new());
    for file in files {
        let data: Value = toml::from_str(&fs::read_to_string(&file)?).map_err(|error| format!("{file:?}: {error}"))?;
        for entry in data.get(table).and_then(Value::as_array).into_iter().flatten() {
            for text in entry.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str) {
                let programs = text.split(' ').next().unwrap_or_default().trim_start_matches('{').trim_end_matches('}');
                by_name.extend(programs.split(',').map(|program| (program.to_owned(), entries.len())));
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

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=data");
    let mut out = String::new();
    index(&mut out, "PROGRAMS", "data/programs", "program", "names")?;
    index(&mut out, "RULES", "data/rules", "rule", "commands")?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("index.rs"), out)?)
}
