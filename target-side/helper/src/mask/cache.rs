//! Maskers, kept between events for as long as nothing that they were made from changes.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hookgate_config::Dirs;
use hookgate_protocol::{Failure, lock};

use super::Masker;
use super::sources::{Reach, Sources};
use crate::facts::Stamps;
use crate::settings::Settings;
use crate::store::Store;

const MOST_CACHED: usize = 8;

struct Cached {
    masker: Arc<Masker>,
    settings: Arc<Settings>,
    seen: HashSet<PathBuf>,
    watched: Stamps,
}

/// One masker for each working directory.
#[derive(Default)]
pub(crate) struct Maskers(Mutex<HashMap<PathBuf, Arc<Cached>>>);

impl Maskers {
    /// `used` are the paths that an event reads or works in. Secrets are looked for there and beside them too.
    pub(crate) fn get<'a>(
        &self,
        settings: &Arc<Settings>,
        cwd: &Path,
        dirs: &Dirs,
        used: impl Iterator<Item = &'a Path>,
    ) -> Result<Arc<Masker>, Failure> {
        let reach = Reach::of(used, settings);
        let fits = |it: &Arc<Cached>| {
            Arc::ptr_eq(&it.settings, settings)
                && reach.files.iter().chain(&reach.directories).all(|path| it.seen.contains(path))
        };
        let cached = lock(&self.0).get(cwd).cloned();
        if let Some(cached) = cached.filter(|it| fits(it) && it.watched.is_current()) {
            return Ok(cached.masker.clone());
        }
        let Sources { origins, public, seen, watched } = Sources::gather(settings, cwd, reach, &Store::of(dirs))
            .map_err(|error| Failure::io("cannot read a file of secrets, so nothing can be masked", error))?;
        let masker = Arc::new(Masker::new(&origins, public, &settings.secrets));
        if watched.can_be_cached() {
            let mut cache = lock(&self.0);
            if cache.len() >= MOST_CACHED {
                cache.clear();
            }
            cache.insert(
                cwd.into(),
                Arc::new(Cached { masker: masker.clone(), settings: settings.clone(), seen, watched }),
            );
        }
        Ok(masker)
    }
}
