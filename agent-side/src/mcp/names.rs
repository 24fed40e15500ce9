//! Paths as a model writes them, and the names in a result, which it must be able to write back.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hookgate_gateway::Place;
use hookgate_protocol::Failure;
use hookgate_protocol::text::one_line;

use crate::places::uri_for_scp_spelling;

/// No shell stands between a model and its tools, yet it writes paths as it would for one.
pub(super) fn place_of(text: &str, here: &Place) -> Result<Place, Failure> {
    if let Some(place) = uri_after_its_directory(text, here) {
        return Ok(place);
    }
    if let Some(uri) = uri_for_scp_spelling(text) {
        return Err(Failure::invalid(one_line(&format!("write {uri} for another host, or ./{text} for a path here"))));
    }
    match text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => Ok(Place::plain(rest.trim_start_matches('/')).under(&here.home())),
        None if text.trim_start().starts_with("ssh://") => Place::parse(text.trim_start()),
        None => Place::parse(text).map(|place| place.under(here)),
    }
}

/// A model puts the directory that it listed before any name, even one that was shown as a whole URI.
fn uri_after_its_directory(text: &str, here: &Place) -> Option<Place> {
    let slash = text.find("/ssh://").into_iter().chain(text.find("/file:///")).min()?;
    let (directory, uri) = text.split_at_checked(slash + 1)?;
    let (directory, place) = (place_of(directory, here).ok()?, Place::parse(uri).ok()?);
    // Parsing a URI folds its dot segments.
    let directory = Place::parse(directory.to_string()).ok()?;
    Path::new(&place.to_string()).starts_with(directory.to_string()).then_some(place)
}

/// What a `list`, `find` or `grep` was aimed at.
pub(super) struct Root<'a> {
    pub(super) place: &'a Place,
    /// As the model wrote it.
    pub(super) written: &'a str,
    /// Where plain paths start.
    pub(super) here: &'a Place,
    /// A search of one file gives that file's own name.
    pub(super) is_file: bool,
}

impl Root<'_> {
    /// The name itself if it leads back to its file, and otherwise the file's whole URI.
    pub(super) fn spell(&self, name: &[u8]) -> String {
        match str::from_utf8(name) {
            Ok(text) if is_legible(text) && (self.is_file || self.leads_back(text)) => text.into(),
            _ => self.uri(name),
        }
    }

    pub(super) fn uri(&self, name: &[u8]) -> String {
        if self.is_file {
            return self.place.to_string();
        }
        Place::plain(OsStr::from_bytes(name)).under(self.place).to_string().replace("/./", "/")
    }

    /// By itself, with a directory's mark, and after the directory as the model wrote that.
    fn leads_back(&self, name: &str) -> bool {
        let meant = Place::plain(name).under(self.place);
        let joined = format!("{}/{name}", self.written.trim_end_matches('/'));
        [place_of(&format!("{name}/"), self.place), place_of(&joined, self.here)]
            .into_iter()
            .all(|place| place.is_ok_and(|place| place == meant))
    }
}

/// All of it can be seen in a row, and its end cannot be taken for a link's mark.
fn is_legible(name: &str) -> bool {
    one_line(name) == name && name.trim() == name && !name.ends_with('@')
}
