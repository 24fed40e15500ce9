//! The values of `[undo]` that are in force once the layers are merged.

use crate::{Pattern, Source, Sourced, Statement};

/// `[undo]` as it is in force.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the table's keys have the same names")]
pub struct UndoSettings {
    pub enabled: Sourced<bool>,
    pub max_size: Sourced<u64>,
    pub keep_days: Sourced<u32>,
    pub skip: Vec<Sourced<Pattern>>,
}

impl UndoSettings {
    /// Later statements override earlier ones, key by key, and add to `skip`.
    pub fn merge<'a>(statements: impl IntoIterator<Item = &'a Statement>) -> Self {
        fn set<T>(setting: &mut Sourced<T>, value: Option<T>, source: &Source) {
            if let Some(value) = value {
                *setting = Sourced { value, source: source.clone() };
            }
        }
        let mut settings = Self {
            enabled: Sourced { value: true, source: Source::BuiltIn },
            max_size: Sourced { value: bytesize::GIB, source: Source::BuiltIn },
            keep_days: Sourced { value: 7, source: Source::BuiltIn },
            skip: Vec::new(),
        };
        for Statement { file, source, .. } in statements {
            set(&mut settings.enabled, file.undo.enabled, source);
            set(&mut settings.max_size, file.undo.max_size.map(|size| size.as_u64()), source);
            set(&mut settings.keep_days, file.undo.keep_days, source);
            settings.skip.extend(file.undo.skip.iter().map(|it| Sourced { value: it.clone(), source: source.clone() }));
        }
        settings
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::{Layer, PolicyFile};

    #[test]
    fn later_layers_override_keys_and_add_patterns() {
        let statement = |text| {
            let file = PolicyFile::parse(Path::new("p"), text, Layer::Account).unwrap();
            Statement::new(file, Source::Session, Path::new("/"))
        };
        let layers =
            ["undo = { max_size = '2 GiB', keep_days = 1, skip = ['a'] }", "undo = { keep_days = 3, skip = ['b'] }"];
        let merged = UndoSettings::merge(&layers.map(statement));
        assert_eq!((merged.max_size.value, merged.keep_days.value, merged.skip.len()), (2 << 30, 3, 2));
    }
}
