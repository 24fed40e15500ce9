//! The values of `[secrets]` that are in force once the layers are merged.

use crate::{Expression, Source, Sourced, Statement};

/// `[secrets]` as it is in force.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the table's keys have the same names")]
pub struct SecretSettings {
    pub mask: Sourced<bool>,
    pub names: Vec<Sourced<String>>,
    pub patterns: Vec<Sourced<Expression>>,
    pub exempt: Vec<Sourced<String>>,
    /// The host masks all that leaves it, whatever a caller asks for or approves.
    pub is_demanded: bool,
}

fn sourced<'a, T: Clone>(values: &'a [T], source: &'a Source) -> impl Iterator<Item = Sourced<T>> + 'a {
    values.iter().map(|value| Sourced { value: value.clone(), source: source.clone() })
}

impl Default for SecretSettings {
    fn default() -> Self {
        let mask = Sourced { value: true, source: Source::BuiltIn };
        Self { mask, names: Vec::new(), patterns: Vec::new(), exempt: Vec::new(), is_demanded: false }
    }
}

impl SecretSettings {
    /// Takes in a layer that has its say: it sets `mask`, and adds to the lists.
    pub fn apply(&mut self, statement: &Statement) {
        let Statement { file, source, .. } = statement;
        self.tighten(statement);
        self.exempt.extend(sourced(&file.secrets.exempt, source));
        if file.secrets.mask == Some(false) {
            self.mask = Sourced { value: false, source: source.clone() };
        }
    }

    /// Takes in a layer that can only have more masked, such as an untrusted project.
    pub fn tighten(&mut self, Statement { file, source, .. }: &Statement) {
        self.names.extend(sourced(&file.secrets.names, source));
        self.patterns.extend(sourced(&file.secrets.patterns, source));
        if file.secrets.mask == Some(true) {
            self.mask = Sourced { value: true, source: source.clone() };
        }
    }

    /// Takes in the host's policy. Where that says `mask = true`, no other layer's exemptions count.
    pub fn apply_host(&mut self, statement: &Statement, is_demanded: bool) {
        self.tighten(statement);
        if statement.file.secrets.mask == Some(true) {
            self.exempt.clear();
            self.is_demanded = is_demanded;
        }
        self.exempt.extend(sourced(&statement.file.secrets.exempt, &statement.source));
    }

    /// Whether `names` has this name.
    pub fn lists(&self, name: &str) -> bool {
        has_name(&self.names, name)
    }

    /// Whether `exempt` has this name or shape.
    pub fn exempts_name(&self, name: &str) -> bool {
        has_name(&self.exempt, name)
    }

    /// Whether `exempt` has this very value.
    pub fn exempts_value(&self, value: &[u8]) -> bool {
        self.exempt.iter().any(|exempt| exempt.value.as_bytes() == value)
    }
}

fn has_name(globs: &[Sourced<String>], name: &str) -> bool {
    globs.iter().any(|glob| fast_glob::glob_match(glob.value.to_ascii_lowercase(), name.to_ascii_lowercase()))
}
