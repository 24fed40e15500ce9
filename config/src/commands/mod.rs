//! What is known about programs and about calls in inline code, and the built-in command rules.
//!
//! All of it is TOML under `data/`. The build indexes that by name, so a short-lived process parses only what it meets.

mod calls;
mod programs;
mod rules;
mod twins;

use std::sync::OnceLock;

use serde::de::DeserializeOwned;

pub use calls::{LibraryCall, Makes};
pub use programs::{Handler, Language, PackageScripts, Program, Role, Variant};
pub use rules::BuiltInRule;
pub use twins::twins;

include!(concat!(env!("OUT_DIR"), "/index.rs"));

/// One entry, parsed when it is first needed.
type Cell<T> = OnceLock<Option<T>>;

fn entries<T: DeserializeOwned>(
    index: &'static [(&str, usize)],
    json: &'static [&str],
    cells: &'static [Cell<T>],
    name: &str,
) -> impl Iterator<Item = &'static T> + use<T> {
    let range = index.partition_point(|(key, _)| *key < name)..index.partition_point(|(key, _)| *key <= name);
    index.get(range).unwrap_or_default().iter().filter_map(move |&(_, entry)| {
        cells.get(entry)?.get_or_init(|| serde_json::from_str(json.get(entry)?).ok()).as_ref()
    })
}

/// What is known about the program of this name, if anything.
pub fn program(name: &str) -> Option<&'static Program> {
    static CELLS: [Cell<Program>; PROGRAMS.len()] = [const { OnceLock::new() }; PROGRAMS.len()];
    entries(PROGRAMS_BY_NAME, PROGRAMS, &CELLS, name).next()
}

/// The built-in rules that have a pattern for this program.
pub fn rules_for(program: &str) -> impl Iterator<Item = &'static BuiltInRule> + use<> {
    static CELLS: [Cell<BuiltInRule>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    entries(RULES_BY_NAME, RULES, &CELLS, program)
}

/// What is known about the function of this full name, if anything.
pub fn library_call(language: Language, name: &str) -> Option<&'static LibraryCall> {
    static IN_PYTHON: [Cell<LibraryCall>; PYTHON.len()] = [const { OnceLock::new() }; PYTHON.len()];
    static IN_JAVASCRIPT: [Cell<LibraryCall>; JAVASCRIPT.len()] = [const { OnceLock::new() }; JAVASCRIPT.len()];
    match language {
        Language::Python => entries(PYTHON_BY_NAME, PYTHON, &IN_PYTHON, name).next(),
        Language::Javascript => entries(JAVASCRIPT_BY_NAME, JAVASCRIPT, &IN_JAVASCRIPT, name).next(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_parses_and_no_program_is_listed_twice() {
        for json in PROGRAMS {
            serde_json::from_str::<Program>(json).unwrap_or_else(|error| panic!("{error} in {json}"));
        }
        for rule in RULES.iter().map(|json| serde_json::from_str::<BuiltInRule>(json).unwrap()) {
            assert!(!rule.matches.is_empty() && !rule.ignores.is_empty(), "{} needs both kinds of example", rule.id);
        }
        for json in PYTHON.iter().chain(JAVASCRIPT) {
            assert!(!serde_json::from_str::<LibraryCall>(json).unwrap().example.is_empty(), "{json} needs an example");
        }
        let twice: Vec<_> = PROGRAMS_BY_NAME.windows(2).filter(|pair| pair[0].0 == pair[1].0).collect();
        assert!(twice.is_empty(), "{twice:?}");
    }
}
