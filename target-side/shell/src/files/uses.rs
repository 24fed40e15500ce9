//! Recording that a step reads, writes or replaces a path.

use std::io::ErrorKind;
use std::path::Path;

use hookgate_protocol::Kind;

use super::{Files, LONGEST_PATH, is_stream};
use crate::analysis::{Context, Location, Use};
use crate::effect::{Act, Effect, Extent, FileEffect};
use crate::host::{Follow, Host, PathClass, Resolved, Scrutiny};
use crate::run::Concern;
use crate::word::{Unknown, Word};

const LOOKUP_WORK: usize = 256;

impl Files<'_, '_> {
    /// The step does `act` to a path, through a link if it is one.
    pub(crate) fn touch(&mut self, act: Act, word: &Word) {
        self.touch_as_far_as(Extent::Itself, act, word);
    }

    /// The step adds to the end of a file.
    pub(crate) fn add_to(&mut self, word: &Word) {
        if !self.loses_nothing_in_script(word) {
            self.touch(Act::Edit, word);
            self.note_addition(word);
        }
    }

    /// Whether a change that destroys nothing, such as a line for a log, can go unreported.
    fn loses_nothing_in_script(&self, word: &Word) -> bool {
        let is_guarded = || self.analysis.host.is(PathClass::Guarded, &self.real_path(&self.on_disk(word)));
        self.analysis.is_in_script() && !self.analysis.scrutiny().path_rules && !is_guarded()
    }

    /// For a program that takes a directory with everything in it.
    pub(crate) fn touch_tree(&mut self, act: Act, word: &Word) {
        self.touch_as_far_as(Extent::Tree, act, word);
    }

    /// For a program that takes a tree away with it, but a link as it is, without reading what that leads to.
    pub(crate) fn carry(&mut self, word: &Word) {
        let is_link = self.analysis.is_here() && !word.ends_with('/') && self.kind_of_name(word) == Kind::Symlink;
        if !is_link {
            self.touch_tree(Act::Read, word);
        }
    }

    /// For a program that reads these paths below a directory, and no others.
    pub(crate) fn read_listed(&mut self, directory: &Word, inside: &[Word]) {
        if let Some(file) = self.resolve(Act::Read, directory, Follow::Last) {
            self.record(Act::Read, file, Extent::Listed(inside.iter().map(Word::to_path).collect()));
        }
    }

    /// For a word that may or may not name a file.
    pub(crate) fn read_if_secret(&mut self, word: &Word) {
        if self.is_secret(word) && self.exists(word) {
            self.touch(Act::Read, word);
        }
    }

    /// Lets path rules see what Git does to a file.
    pub(crate) fn change_by_git(&mut self, act: Act, path: &Path) {
        if let Some(file) = self.resolve(act, &Word::from_os(path), Follow::ParentsOnly) {
            self.record(act, file, Extent::ByGit);
        }
    }

    /// Moves something to a name. A link that is there goes, and what it leads to stays.
    pub(crate) fn replace(&mut self, word: &Word) {
        let path = self.absolute(word);
        if !self.analysis.is_here() || self.analysis.context.unreached || path.is_unknown() || path == "/dev/null" {
            return self.touch(Act::Write, &path);
        }
        let Some(file) = self.resolve(Act::Write, &path, Follow::ParentsOnly) else { return };
        // A directory is only ever replaced when it is empty.
        if matches!(file.kind, Kind::File | Kind::Symlink) && !self.is_removed(&path) {
            self.record(Act::Remove, file.clone(), Extent::Removal { one_of_many: false });
        }
        self.record(Act::Write, file, Extent::Itself);
    }

    /// Makes a link at a name. It could bring any path with it.
    pub(crate) fn make_link(&mut self, word: &Word) {
        let path = self.absolute(word);
        if !self.analysis.is_here() || path.is_unknown() {
            return self.touch(Act::Write, &path);
        }
        let file = self.resolve(Act::Write, &path, Follow::ParentsOnly);
        if let Some(file) = file.filter(|_| !self.analysis.context.unreached) {
            self.analysis.planned.disturbed = true;
            self.record(Act::Write, file, Extent::Arrival { kind: Kind::Symlink, inside: Vec::new() });
        }
    }

    fn touch_as_far_as(&mut self, extent: Extent, act: Act, word: &Word) {
        let path = self.absolute(word);
        let is_slight = act == Act::Mode && extent == Extent::Itself;
        let Scrutiny { strict, path_rules, .. } = self.analysis.scrutiny();
        let shows_own_text = act == Act::Read && !strict && !path_rules && self.is_spelt_out(word);
        if shows_own_text || is_slight && self.loses_nothing_in_script(word) {
            return;
        }
        if word.is_empty() || !self.is_to_be_judged(act, &path, extent == Extent::Tree) {
            return;
        }
        if path.is_unknown() && self.needs_known_path(act, word) {
            let reason = format!("which file {} names cannot be known before it runs; name it", word.shown());
            self.analysis.recorder.doubt("shell.unknown-operand", reason);
        }
        let Some(file) = self.resolve(act, &path, Follow::Last) else { return };
        if is_stream(&Word::from_os(&file.path)) || act == Act::Create && self.is_left_alone(&file) {
            return;
        }
        let file = self.as_it_would_be(act, word, file);
        self.analysis.planned.disturbed |= act.changes();
        self.record(act, file, extent);
    }

    /// Whether a file with a secret's name holds only what this command has put there, and no file was there that could take its place.
    fn is_spelt_out(&self, word: &Word) -> bool {
        let is_plain = |text: &Word| text.is_exact() && !text.is_empty();
        !self.analysis.planned.has_run_unknown
            && self.stored(word).is_some_and(is_plain)
            && self.is_secret(word)
            && self.kind_of_name(word) == Kind::Missing
    }

    fn needs_known_path(&self, act: Act, word: &Word) -> bool {
        let scrutiny = self.analysis.scrutiny();
        match act {
            Act::Look => false,
            Act::Read => scrutiny.strict && scrutiny.enforced,
            _ => scrutiny.strict || scrutiny.path_rules && word.starts_with_part(Unknown::Any),
        }
    }

    /// Creating what exists changes nothing that anyone asks about.
    fn is_left_alone(&self, file: &Resolved) -> bool {
        let scrutiny = self.analysis.scrutiny();
        let may_have_rule = scrutiny.path_rules && file.kind != Kind::Directory;
        file.kind != Kind::Missing && !scrutiny.strict && !may_have_rule
    }

    /// What the step would really find, where that is not what is there now.
    fn as_it_would_be(&self, act: Act, word: &Word, file: Resolved) -> Resolved {
        // A name that a search supplies is that of a file which exists.
        let is_found = self.analysis.context.fed && word.base_name().is_only(Unknown::Any);
        // A disk may be attached by the time it runs.
        let is_device = file.path.parent() == Some(Path::new("/dev"));
        match (act, file.kind) {
            (Act::Fill, Kind::Directory) => self.filled(file),
            (Act::Write | Act::Edit | Act::Mode, Kind::Missing) if is_found => Resolved { kind: Kind::File, ..file },
            (Act::Write | Act::Edit, Kind::Missing) if is_device => Resolved { kind: Kind::Special, ..file },
            _ => file,
        }
    }

    /// Nothing is lost by filling an empty directory, or a temporary root.
    fn filled(&self, directory: Resolved) -> Resolved {
        let host = self.analysis.host;
        let newcomer = directory.path.join(Word::from(Unknown::Any).to_path());
        let is_empty = || host.entries(&directory.path).is_ok_and(|mut entries| entries.next().is_none());
        if host.is(PathClass::Temporary, &newcomer) || is_empty() {
            Resolved::assumed(&newcomer, Kind::Missing)
        } else {
            directory
        }
    }

    /// Says whether a use of an absolute path is still to be judged against this host's disk.
    pub(super) fn is_to_be_judged(&mut self, act: Act, path: &Word, in_bulk: bool) -> bool {
        let is_unseen = act == Act::Read && !self.shows_reads || act == Act::Look && self.analysis.is_in_script();
        if is_unseen
            || is_stream(path)
            || self.analysis.context.unreached
            || !self.analysis.spend(LOOKUP_WORK + path.cost())
        {
            return false;
        }
        if path.len() > LONGEST_PATH {
            if act == Act::Remove {
                let reason = "a path to remove is too long to examine; name the paths one by one";
                self.analysis.recorder.doubt(Concern::UNEXAMINED_PATH, reason);
            }
            return false;
        }
        match &self.analysis.location {
            Location::Here => {
                self.note_risk(act, path);
                let (Context { fed, elevated, .. }, link_changes) =
                    (self.analysis.context, self.analysis.planned.link_changes());
                return self.analysis.recorder.is_new_use(Use {
                    act,
                    path: path.clone(),
                    in_bulk,
                    fed,
                    elevated,
                    in_script: self.analysis.is_in_script(),
                    is_followed: self.follows_secrets,
                    link_changes,
                });
            }
            Location::OtherHost(host) => self.doubt_on_other_host(act, path, &host.shown()),
            Location::Container => {}
        }
        false
    }

    fn doubt_on_other_host(&mut self, act: Act, path: &Word, host: &str) {
        // Wildcards cannot be expanded there, so `.env*` is taken for `.env`.
        let is_secret = || self.is_secret(path) || self.is_secret(&path.without('*'));
        let (rule, effect) = match act {
            _ if act.changes() => ("remote.unchecked", "would be changed"),
            Act::Read if is_secret() => ("remote.secret", "looks like a secret and would be read"),
            _ => return,
        };
        self.analysis.secrets.prints_unfollowed |= act == Act::Read && self.prints;
        let in_home = path.strip_word(&self.analysis.home()).map(|rest| rest.trim_start('/'));
        let shown = in_home.as_ref().unwrap_or(path).shown();
        self.analysis
            .recorder
            .doubt(rule, format!("{shown} on {host} {effect}, and that host's files cannot be checked"));
    }

    /// `None` where the path cannot be followed. Whatever that means for the step has then been recorded.
    pub(super) fn resolve(&mut self, act: Act, word: &Word, follow: Follow) -> Option<Resolved> {
        let path = Some(self.absolute(word)).filter(|path| path.len() <= LONGEST_PATH)?;
        if act.changes() && !path.is_exact() {
            self.analysis.cannot_foresee(&self.cwd);
        }
        let through_last = follow == Follow::Last && self.analysis.planned.has_links();
        let on_disk = self.on_disk(&(path.clone() + if through_last { "/" } else { "" }));
        let error = match self.analysis.host.resolve(&on_disk, follow) {
            Ok(file) => return Some(file),
            Err(error) => error,
        };
        match error.kind() {
            // There can be no such file.
            ErrorKind::NotADirectory | ErrorKind::InvalidFilename | ErrorKind::InvalidInput => {}
            _ if act.changes() => {
                let reason = format!("{} cannot be examined ({error}), so what would be lost is unknown", path.shown());
                self.analysis.recorder.doubt(Concern::UNEXAMINED_PATH, reason);
            }
            // `sudo` may read what this account cannot even see.
            _ => self.record(act, Resolved::assumed(&on_disk, Kind::File), Extent::Itself),
        }
        None
    }

    pub(super) fn record(&mut self, act: Act, file: Resolved, extent: Extent) {
        if act != Act::Read || self.shows_reads {
            let is_printed =
                act == Act::Read && self.prints && !self.follows_secrets && !self.analysis.output.is_diverted;
            self.analysis.secrets.prints_unfollowed |=
                is_printed && self.analysis.host.is(PathClass::Secret, &file.path);
            let in_script = self.analysis.is_in_script();
            let hint = (act == Act::Remove).then(|| self.hint_for_removal(&file)).flatten();
            self.analysis.recorder.record(Effect::File(FileEffect {
                act,
                file,
                extent,
                in_script,
                redirected: false,
                unshown: self.follows_secrets,
                hint,
            }));
        }
    }
}
