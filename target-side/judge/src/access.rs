//! The access table: inside or outside the project, protected or not, by what is done.

use std::path::Path;

use hookgate_config::Decision::{self, Allow, Deny};
use hookgate_config::{AGENTS_NOTES, Access, Pattern, Preset, Slot, Source, Sourced};
use hookgate_protocol::Kind;
use hookgate_protocol::text::one_line;
use hookgate_shell::Act;

use crate::check::Check;
use crate::criteria::PolicyKind;
use crate::facts::FileFact;

fn access_of(act: Act) -> Access {
    match act {
        Act::Look | Act::Read => Access::Read,
        Act::Write | Act::Create | Act::Fill => Access::Write,
        Act::Edit => Access::Edit,
        Act::Remove | Act::Mode => Access::Other,
    }
}

fn is_agents_note(path: &Path, home: &Path) -> bool {
    path.strip_prefix(home).is_ok_and(|path| fast_glob::glob_match(AGENTS_NOTES, path.as_os_str().as_encoded_bytes()))
}

impl<'a> Check<'a> {
    /// Judges `file`'s act on one path: its own, or one inside it.
    pub(crate) fn access_table(&mut self, file: &FileFact, requested: &Path, resolved: &Path) {
        let internal = self.in_force.anchors.project.as_ref().is_some_and(|root| resolved.starts_with(root));
        let if_protected = Slot { internal, protected: true, access: access_of(file.act) };
        let protection =
            if self.only_uses_names(file, if_protected) { None } else { self.protection(requested, resolved) };
        let protection = protection.filter(|pattern| !self.only_creates(file, pattern, if_protected));
        let protection = protection.filter(|pattern| !self.shows_no_secret(file, pattern, if_protected));
        let slot = Slot { protected: protection.is_some(), ..if_protected };
        let Sourced { value: decision, mut source } = self.decision_in(slot, file, resolved);
        // Whoever named the pattern is behind the verdict, where nobody stated the slot.
        if let Some(pattern) = protection.filter(|pattern| pattern.source.is_stated() && !source.is_stated()) {
            source = pattern.source.clone();
        }
        let needs_allow = self.explains_allow || matches!(self.in_force.kind, PolicyKind::Changed(_));
        if decision == Allow && !needs_allow {
            return;
        }
        let (criteria, passes_as_temporary) =
            (self.criteria, decision == Allow && !internal && self.is_temporary(file));
        let reason = || {
            let what = match protection {
                Some(pattern) => format!("is protected ({})", one_line(&pattern.value.to_string())),
                None if passes_as_temporary => "lies below a temporary root".into(),
                None if file.kind == Kind::Special => "is a device or other special file".into(),
                None => format!("is {} the project", if internal { "inside" } else { "outside" }),
            };
            let advice = if decision == Deny { "; work without it, or ask a person to change the policy" } else { "" };
            format!("{} {what} and would be {}{advice}", criteria.place(resolved), file.done())
        };
        let is_only_loss = file.can_be_kept() && !slot.protected && !source.is_stated();
        self.about_loss(is_only_loss, |check| check.find(decision, &format!("files.{slot}"), &source, reason));
    }

    /// Seeing that a secret exists, or making a directory for one, gives nothing away unless the policy says so.
    fn only_uses_names(&self, file: &FileFact, if_protected: Slot) -> bool {
        let is_directory = file.kind == Kind::Directory;
        let leaves_content_alone = file.act == Act::Look || file.act == Act::Create && is_directory;
        let listing_is_governed = || is_directory && self.policy().access(if_protected).source.is_stated();
        leaves_content_alone && self.policy().preset.value != Preset::Lockdown && !listing_is_governed()
    }

    /// A new file with a secret's name loses and shows nothing. Elsewhere, as in `~/.ssh`, it may grant access.
    fn only_creates(&self, file: &FileFact, pattern: &Sourced<Pattern>, if_protected: Slot) -> bool {
        let is_new = file.kind == Kind::Missing && matches!(file.act, Act::Write | Act::Edit | Act::Create);
        let is_stated = pattern.source.is_stated() || self.policy().access(if_protected).source.is_stated();
        let is_workplace = if_protected.internal || self.is_temporary(file);
        is_new && is_workplace && !is_stated && self.policy().preset.value.allows_harmless()
    }

    /// An enforced host's client could change the file after it was judged, and whoever stated a protection meant it.
    fn shows_no_secret(&self, file: &FileFact, pattern: &Sourced<Pattern>, if_protected: Slot) -> bool {
        let is_stated = pattern.source.is_stated() || self.policy().access(if_protected).source.is_stated();
        // Keys and the account's credentials are never an agent's to load.
        let is_for_loading = || {
            if_protected.internal
                || file.resolved.file_name().is_some_and(|name| name.to_string_lossy().contains("env"))
        };
        file.unshown
            && is_for_loading()
            && !is_stated
            && !self.criteria.host.enforced
            && self.policy().preset.value != Preset::Lockdown
    }

    /// A stated slot holds to the letter. The presets' own slots bend where nothing can be lost.
    fn decision_in(&self, slot: Slot, file: &FileFact, resolved: &Path) -> Sourced<Decision> {
        let (preset, mut answer) = (self.policy().preset.value, self.policy().access(slot));
        if answer.source.is_stated() || preset == Preset::Lockdown {
            return answer;
        }
        if self.is_temporary(file) {
            answer.value = preset.access(Slot { internal: true, ..slot });
        } else if answer.value > Allow
            && !slot.internal
            && !slot.protected
            && let Some(source) = self.withdrawer_of_temporary_root(file)
        {
            answer.source = source.clone();
        }
        let nothing_is_lost = file.kind == Kind::Missing
            || file.act == Act::Create
            || file.goes_by_deletion_steps()
            || !slot.internal && is_agents_note(resolved, &self.in_force.anchors.home);
        if preset.allows_harmless() && !slot.protected && nothing_is_lost {
            answer.value = Allow;
        }
        answer
    }

    /// The pattern that protects a path, under either of its names.
    pub(crate) fn protection(&self, requested: &Path, resolved: &Path) -> Option<&'a Sourced<Pattern>> {
        let (policy, anchors) = (self.policy(), &self.in_force.anchors);
        let other_name = (requested.as_os_str() != resolved.as_os_str()).then_some(requested);
        policy.protection(resolved, anchors).or_else(|| policy.protection(other_name?, anchors))
    }

    pub(crate) fn is_temporary(&self, file: &FileFact) -> bool {
        file.temporary.get(self.position) == Some(&true)
    }

    /// A floor that replaces the temporary roots speaks about what the merged policy would have let go.
    pub(crate) fn withdrawer_of_temporary_root(&self, file: &FileFact) -> Option<&'a Source> {
        self.policy().temporary_replaced_by.as_ref().filter(|_| file.temporary.first() == Some(&true))
    }
}
