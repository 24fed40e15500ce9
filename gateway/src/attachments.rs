//! The local directories that stand for remote projects.

use std::path::{Path, PathBuf};

use hookgate_config::{Attached, Dirs, SettingsError, read_text, update_file};
use hookgate_helper::resolve_or_normalize;
use hookgate_protocol::text::{one_line, show_path};
use hookgate_protocol::{Code, Failure};
use toml_edit::{DocumentMut, TableLike, value};

use crate::place::{Form, HostName, Place};

/// A local directory, and the remote one that it stands for.
#[derive(Clone, Debug)]
pub struct Attachment {
    /// Resolved.
    pub directory: PathBuf,
    /// An `ssh://` place.
    pub place: Place,
}

/// All of one account's attachments.
#[derive(Clone, Default)]
pub struct Attachments(pub(crate) Vec<Attachment>);

impl Attachments {
    /// Fails for a broken file, since work would otherwise land on the wrong machine.
    pub fn read(dirs: &Dirs) -> Result<Self, Failure> {
        let file = dirs.attached();
        let check = |(directory, place): (String, String)| match Place::parse(&place)
            .ok()
            .filter(|place| place.host().is_some() && directory.starts_with('/'))
        {
            Some(place) => Ok(Attachment { directory: resolve_or_normalize(directory.as_ref()), place }),
            None => {
                let problem = format!("has a bad entry for {}", one_line(&directory));
                Err(SettingsError::new(&file, problem, "write it as \"/local/directory\" = \"ssh://host/path\""))
            }
        };
        Ok(Self(Attached::read(&file)?.directories.into_iter().map(check).collect::<Result<_, _>>()?))
    }

    /// The innermost attachment that an absolute path leads into, and the remote place that the path stands for.
    pub fn counterpart(&self, path: &Path) -> Option<(&Attachment, Place)> {
        let path = (!self.0.is_empty() && path.is_absolute()).then(|| resolve_or_normalize(path))?;
        let around = self.0.iter().filter_map(|it| Some((it, path.strip_prefix(&it.directory).ok()?)));
        let (attachment, rest) = around.min_by_key(|(_, rest)| rest.as_os_str().len())?;
        let place = &attachment.place;
        Some((attachment, if rest.as_os_str().is_empty() { place.clone() } else { Place::plain(rest).under(place) }))
    }

    /// Those that stand for a place on the host.
    pub fn directories_for(&self, name: &HostName) -> Vec<&Path> {
        let is_there = |it: &&Attachment| it.place.host().is_some_and(|host| host.host == name.host);
        self.0.iter().filter(is_there).map(|it| it.directory.as_path()).collect()
    }

    /// A plain path into an attached directory as its remote place. Any other place stays as it is.
    pub fn carry_over(&self, place: Place) -> Place {
        match &place.0 {
            Form::Plain(path) => self.counterpart(path).map_or(place, |(_, remote)| remote),
            Form::Local(_) | Form::Remote(..) => place,
        }
    }
}

/// Makes `directory` stand for `place`, in place of any other.
pub fn add(dirs: &Dirs, Attachment { directory, place }: &Attachment) -> Result<(), Failure> {
    let key = directory.to_str().ok_or_else(|| {
        Failure::invalid(format!("the name of {} is not UTF-8; attach another directory", show_path(directory)))
    })?;
    edit(dirs, |directories| {
        forget(directories, directory);
        directories.insert(key, value(place.to_string()));
    })
}

/// Does nothing if it is not attached.
pub fn remove(dirs: &Dirs, directory: &Path) -> Result<(), Failure> {
    edit(dirs, |directories| forget(directories, directory))
}

/// An entry may name the directory through a link.
fn forget(directories: &mut dyn TableLike, directory: &Path) {
    let keys = Vec::from_iter(directories.iter().map(|(key, _)| key.to_owned()));
    for key in keys.iter().filter(|key| resolve_or_normalize(key.as_ref()) == directory) {
        directories.remove(key);
    }
}

fn edit(dirs: &Dirs, change: impl FnOnce(&mut dyn TableLike)) -> Result<(), Failure> {
    let path = dirs.attached();
    let edited = || {
        // A broken file is reported, never overwritten.
        Attachments::read(dirs)?;
        let text = read_text(&path)?.unwrap_or_default();
        let mut document: DocumentMut =
            text.parse().map_err(|error| Failure::new(Code::Settings, format!("{error}")))?;
        document.entry("version").or_insert(value(1));
        document.entry("directories").or_insert_with(toml_edit::table).as_table_like_mut().map(change);
        Ok::<_, Failure>(document.to_string())
    };
    update_file(&path, || Ok(edited()?.into()))
        .map_err(|error| Failure::io(format_args!("cannot write {}", show_path(&path)), error))
}
