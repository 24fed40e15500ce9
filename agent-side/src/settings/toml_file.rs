//! Settings in TOML.

use std::path::Path;

use hookgate_protocol::Failure;
use hookgate_protocol::text::show_path;
use toml_edit::{DocumentMut, Item, Table, TableLike, TomlError, value};

use super::change::Change;
use super::text_file::{TextFile, refusal};

/// A TOML file that is being edited.
pub(crate) struct TomlFile {
    text: TextFile,
    document: DocumentMut,
    /// The document as it printed before any edit, which may differ from the file in its line ends.
    unedited: String,
}

impl TomlFile {
    pub(crate) fn read(path: &Path) -> Result<Self, Failure> {
        let text = TextFile::read(path)?;
        let document: DocumentMut = text.body().parse().map_err(|error: TomlError| {
            text.syntax_error(error.span().map_or(0, |span| span.start), error.message())
        })?;
        Ok(Self { text, unedited: document.to_string(), document })
    }

    pub(crate) fn shown_path(&self) -> String {
        show_path(&self.text.path)
    }

    pub(crate) fn get(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    /// The table under these keys, which is made if it is absent.
    pub(crate) fn table(&mut self, keys: &[&str]) -> Result<&mut dyn TableLike, Failure> {
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        let mut is_inline = false;
        for key in keys {
            let item = table.entry(key).or_insert(empty_table(is_inline));
            is_inline = item.is_inline_table();
            let wrong = || refusal(&self.text.path, None, format!("`{key}` is not a table"), "make it a table");
            table = item.as_table_like_mut().ok_or_else(wrong)?;
        }
        Ok(table)
    }

    /// Removes `key` from the table under `above`, without making that table.
    pub(crate) fn take(&mut self, above: &[&str], key: &str) -> Option<Item> {
        self.get(above)?.get(key)?;
        self.table(above).ok()?.remove(key)
    }

    pub(crate) fn change(self) -> Option<Change> {
        let mut body = self.document.to_string();
        if body == self.unedited {
            return None;
        }
        let first_line = self.text.body().split('\n').next().unwrap_or_default();
        if first_line.ends_with('\r') {
            body = body.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        self.text.changed_to(&body)
    }
}

/// An inline table can hold only inline tables.
fn empty_table(is_inline: bool) -> Item {
    let mut table = Table::new();
    table.set_implicit(true);
    if is_inline { value(table.into_inline_table()) } else { Item::Table(table) }
}

/// Sets a key without disturbing the comment beside it, or its quotes if it already has that text.
pub(crate) fn set_text(table: &mut dyn TableLike, key: &str, text: &str) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) if old.as_str() == Some(text) => {}
        Some(old) => {
            let decor = old.decor().clone();
            *old = text.into();
            *old.decor_mut() = decor;
        }
        None => drop(table.insert(key, value(text))),
    }
}
