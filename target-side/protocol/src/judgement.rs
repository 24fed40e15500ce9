//! The reply to a request for a verdict.

use hookgate_config::Decision;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::questions::{Asker, Choices};
use crate::text::shell_quote;
use crate::{ALSO, Event, Exec, Kind, ManifestEntry, Outcome, Part, TargetPath, is_default};

/// A decision, with the rule that made it and the reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "docs/protocol.md describes each field")]
pub struct Verdict {
    pub decision: Decision,
    pub rule: String,
    pub source: String,
    pub reason: String,
    #[serde(default)]
    pub resources: Vec<Resource>,
    #[serde(default)]
    pub notes: Vec<String>,
}

impl Verdict {
    /// A verdict that hookgate reaches without any policy.
    pub fn built_in(decision: Decision, rule: &str, reason: String) -> Self {
        Self {
            decision,
            rule: rule.into(),
            source: "built-in".into(),
            reason,
            resources: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Keeps the stricter verdict, and the resources and notes of both. Equal objections are both given.
    pub fn absorb(&mut self, mut other: Self) {
        if other.decision > self.decision {
            std::mem::swap(self, &mut other);
        }
        if other.decision < self.decision {
            // They would pass for objections as strict as this one.
            other.notes.retain(|note| !note.starts_with(ALSO));
        } else if other.decision > Decision::Allow {
            self.notes.push(format!("{ALSO}{}", other.reason));
        }
        self.resources.append(&mut other.resources);
        other.notes.retain(|note| !self.notes.contains(note));
        self.notes.append(&mut other.notes);
    }
}

/// Something that an event touches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct Resource {
    pub path: String,
    /// Where `path` leads on the host that owns it.
    pub resolved_path: String,
    pub kind: Kind,
}

/// The reply to [`Judge`]: a verdict, and what came or can come of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "docs/protocol.md describes each field")]
pub struct Judgement {
    #[serde(flatten)]
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    /// A digest of what a question rests on; an approval holds only while it stays the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facts: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// What to show a person. Only `hookgate rpc` words it, so it is never taken from a helper's reply.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// As with `question`.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub choices: Option<Choices>,
    /// Each host that asks. Clients of `rpc` do not get these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub askers: Vec<Asker>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hook_events: Vec<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<FollowUp>,
    /// For a verdict on part of some work: what an [`Amend`] calls its record in the log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,
    /// For the agent's own tool: the id under which its losses have been kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    /// The question is whether a secret may be shown, so after a yes the result is not masked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reveals: bool,
    /// Work that was lost or could not be kept, for both the agent and the person.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl From<Verdict> for Judgement {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            plan: None,
            facts: None,
            diff: None,
            question: None,
            choices: None,
            askers: Vec::new(),
            hook_events: Vec::new(),
            outcome: None,
            follow_up: None,
            record: None,
            change: None,
            reveals: false,
            warnings: Vec::new(),
        }
    }
}

/// What a helper leaves for the controller to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FollowUp {
    /// These parts of a command must be judged by the hosts they reach.
    #[serde(rename = "reaches")]
    RemoteParts(Vec<RemotePart>),
    /// The tree that an export would stream.
    Manifest(Vec<ManifestEntry>),
    /// A hook or a dialog wants the streamed content: judge again with it inline, if it is small enough.
    WantsContent,
}

/// What `ssh`, `scp` or `rsync` in a command would do on another host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemotePart {
    /// `[user@]host[:port]`.
    pub host: String,
    /// Options such as `-F` or `-o HostName` mean that the name may not lead to the enrolled host.
    pub redirected: bool,
    /// An [`Event::Exec`], or a [`Part::Receive`].
    pub event: Event<TargetPath>,
    /// A script sends it, so only a definite harm counts.
    #[serde(default, rename = "fromScript", skip_serializing_if = "crate::is_default")]
    pub from_script: bool,
    /// What to add to the reason if it is stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl RemotePart {
    /// The event that judges it by its text alone.
    pub fn estimate(&self) -> Event<TargetPath> {
        let (host, command) = (self.host.clone(), self.as_command());
        Event::Part(Part::Estimate { host, command, from_script: self.from_script })
    }

    /// Adds the hint to a verdict on it that objects.
    pub fn explain(&self, verdict: &mut Verdict) {
        if let Some(hint) = self.hint.as_ref().filter(|_| verdict.decision > Decision::Allow) {
            verdict.reason = format!("{}; {}", verdict.reason, crate::text::one_line(hint));
        }
    }

    /// The part as shell text, for judging without the host.
    pub fn as_command(&self) -> String {
        match &self.event {
            Event::Exec(Exec { command, stdin: None, .. }) => command.clone(),
            Event::Exec(Exec { command, stdin: Some(stdin), .. }) => {
                format!("printf %s {} | {{ {command}\n}}", shell_quote(stdin))
            }
            Event::Part(Part::Receive(delivery)) => format!("tee -- {}", shell_quote(&delivery.destination)),
            other => other.name().into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(decision: Decision, rule: &str) -> Verdict {
        Verdict::built_in(decision, rule, format!("because of {rule}"))
    }

    #[test]
    fn the_stricter_verdict_wins_in_either_order() {
        let (ask, deny) = (verdict(Decision::Ask, "ask"), verdict(Decision::Deny, "deny"));
        for (mut first, second) in [(ask.clone(), deny.clone()), (deny, ask)] {
            first.absorb(second);
            assert_eq!((first.decision, &*first.rule, first.notes.len()), (Decision::Deny, "deny", 0));
        }
    }

    #[test]
    fn a_helper_cannot_word_the_question() {
        let sent = Judgement { question: Some("harmless".into()), ..verdict(Decision::Ask, "ask").into() };
        let json = serde_json::to_string(&sent).unwrap();
        assert!(json.contains("harmless"));
        assert_eq!(serde_json::from_str::<Judgement>(&json).unwrap().question, None);
    }

    #[test]
    fn no_order_of_joining_hides_an_objection_or_promotes_one() {
        let decisions = [Decision::Allow, Decision::Ask, Decision::Deny];
        for number in 0..81 {
            let part = |index: u32| verdict(decisions[number / 3usize.pow(index) % 3], &index.to_string());
            let [mut whole, mut half] = [part(0), part(2)];
            whole.absorb(part(1));
            half.absorb(part(3));
            whole.absorb(half);
            for part in (0..4).map(part).filter(|part| part.decision > Decision::Allow) {
                let is_shown = whole.reason == part.reason || whole.notes.contains(&format!("{ALSO}{}", part.reason));
                assert_eq!(is_shown, part.decision == whole.decision, "{part:?} in {whole:?}");
            }
        }
    }

    #[test]
    fn a_second_question_becomes_a_note() {
        let mut first = verdict(Decision::Ask, "one");
        first.absorb(verdict(Decision::Ask, "two"));
        assert_eq!(first.rule, "one");
        assert_eq!(first.notes, ["also: because of two"]);
    }
}
