//! Maskers, kept between events for as long as nothing that they were made from changes.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hookgate_protocol::{Failure, lock};

use super::Masker;
use super::sources::{SecretFiles, Sources};
use crate::facts::Watched;
use crate::settings::Settings;

const MOST_CACHED: usize = 8;

struct Cached {
    masker: Arc<Masker>,
    settings: Arc<Settings>,
    files: HashSet<PathBuf>,
    watched: Watched,
}

/// One masker for each working directory.
#[derive(Default)]
pub(crate) struct Maskers(Mutex<HashMap<PathBuf, Arc<Cached>>>);

impl Maskers {
    /// `used` are the files that an event uses. The secret ones among them are read too.
    pub(crate) fn get<'a>(
        &self,
        settings: &Arc<Settings>,
        cwd: &Path,
        used: impl Iterator<Item = &'a Path>,
    ) -> Result<Arc<Masker>, Failure> {
        let secret_files = SecretFiles::of(settings);
        let named: Vec<PathBuf> = used.filter(|path| secret_files.contains(path)).map(Path::to_path_buf).collect();
        let fits =
            |it: &Arc<Cached>| Arc::ptr_eq(&it.settings, settings) && named.iter().all(|path| it.files.contains(path));
        let cached = lock(&self.0).get(cwd).cloned();
        if let Some(cached) = cached.filter(|it| fits(it) && it.watched.is_current()) {
            return Ok(cached.masker.clone());
        }
        let Sources { origins, public, files, watched } = Sources::gather(settings, cwd, &named)
            .map_err(|error| Failure::io("cannot read a file of secrets, so nothing can be masked", error))?;
        let masker = Arc::new(Masker::new(&origins, public, &settings.secrets));
        if watched.can_be_cached() {
            let mut cache = lock(&self.0);
            if cache.len() >= MOST_CACHED {
                cache.clear();
            }
            cache.insert(
                cwd.into(),
                Arc::new(Cached { masker: masker.clone(), settings: settings.clone(), files, watched }),
            );
        }
        Ok(masker)
    }
}
