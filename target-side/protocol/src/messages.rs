//! Requests and their replies.

use hookgate_config::{AccessTable, Decision, Preset};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::questions::{Asker, Choices, Remember};
use crate::text::shell_quote;
use crate::{
    ALSO, Code, Event, Exec, Failure, Keep, Kind, ManifestEntry, Outcome, PROGRAM_VERSION, Part, TargetPath, VERSION,
    is_default,
};

/// The parameters of `hello`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Hello {
    /// The versions of the protocol that the client speaks.
    pub versions: Vec<u32>,
}

impl Default for Hello {
    fn default() -> Self {
        Self { versions: vec![VERSION] }
    }
}

impl Hello {
    /// The version to speak, or a failure that says which side to upgrade.
    pub fn agree(&self) -> Result<u32, Failure> {
        if self.versions.contains(&VERSION) {
            return Ok(VERSION);
        }
        let older = if self.versions.iter().any(|&version| version > VERSION) {
            "the helper on the host, or the hookgate that serves `rpc`"
        } else {
            "the client"
        };
        let message = format!(
            "hookgate {PROGRAM_VERSION} speaks protocol {VERSION}, and the client offered {:?}; upgrade {older}",
            self.versions
        );
        Err(Failure::new(Code::Version, message))
    }
}

/// The reply to [`Hello`]: who is answering.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct Welcome {
    /// Of the protocol.
    pub version: u32,
    /// The helper's release.
    pub program: String,
    pub account: String,
    pub home: String,
    /// `<os>-<arch>`.
    pub platform: String,
    pub features: Vec<String>,
    /// The helper is a gate, whose policy the client cannot get round.
    pub enforced: bool,
    /// A reading of [`crate::clock`], from a helper that honours leases.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock: Option<u64>,
}

/// Who is calling, and from where.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "P: Deserialize<'de>"))]
#[expect(missing_docs, reason = "docs/protocol.md describes each field")]
pub struct Context<P> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<P>,
    /// The caller's project directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<P>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// Tells one call of the agent's own tool from others. It is the same before and after that call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The agent's own tool, when that is what acts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<Tool>,
    /// A person's changes to the access table for this session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<AccessTable>,
    /// What comes back goes to a model, so secrets in it are masked.
    #[serde(skip_serializing_if = "is_default")]
    pub mask: bool,
    /// When the output of the agent's own tool reaches the model although it holds a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exposure: Option<Exposure>,
}

/// When an agent does not let a hook replace a tool's output.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exposure {
    /// When the tool fails.
    OnFailure,
    /// Whatever the tool's result.
    Always,
}

impl<P> Default for Context<P> {
    fn default() -> Self {
        Self {
            cwd: None,
            project: None,
            agent: None,
            session: None,
            call: None,
            tool: None,
            access: None,
            mask: false,
            exposure: None,
        }
    }
}

/// A call to one of an agent's own tools, as hooks are shown it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct Tool {
    pub name: String,
    #[serde(default)]
    pub args: Value,
    /// The operation that the tool amounts to, such as `edit`.
    #[serde(default)]
    pub op: Option<String>,
}

/// What the controller knows about the host. It is empty for local events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Route {
    /// `[user@]host[:port]`, as it stands in URIs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// From the host's enrolment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<TargetPath>,
    /// From the host's enrolment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preset: Option<Preset>,
    /// The caller's own policy as TOML, if a directory is attached to this host. It can only tighten.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub floor: Option<String>,
}

/// What follows the verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Then {
    /// Return a plan for `commit`.
    #[default]
    Plan,
    /// Act at once if allowed; return a plan if a person must be asked.
    Commit,
    /// Nothing: this is a check.
    Stop,
    /// The agent's own tool will act. Committing the plan only records the approval.
    Advise,
}

/// The parameters of `judge`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "P: Deserialize<'de>"))]
#[expect(missing_docs, reason = "docs/protocol.md describes each field")]
pub struct Judge<P> {
    pub event: Event<P>,
    #[serde(default)]
    pub context: Context<P>,
    #[serde(default)]
    pub then: Then,
    /// Carry bulk bytes in `data` messages rather than in the result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stream: bool,
    /// Return the payloads of the file hooks, for hooks that live in the client.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inspect: bool,
    /// The controller could send streamed content inline, if a hook or a dialog wants it.
    #[serde(default, rename = "offersContent", skip_serializing_if = "is_default")]
    pub offers_content: bool,
    /// Other hosts judge other parts of the same work, so an [`Amend`] may follow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partial: bool,
    /// A question will be taken as a refusal until its plan is committed, so nothing need be kept before that.
    #[serde(default, rename = "noDialog", skip_serializing_if = "is_default")]
    pub no_dialog: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep: Keep,
    /// The id under which a command's output is to be spooled. Only a controller sends this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub route: Route,
}

impl<P> Judge<P> {
    /// A request that streams nothing and has no route.
    pub fn new(event: Event<P>, context: Context<P>, then: Then) -> Self {
        Self {
            event,
            context,
            then,
            stream: false,
            inspect: false,
            offers_content: false,
            partial: false,
            no_dialog: false,
            keep: Keep::default(),
            job: None,
            route: Route::default(),
        }
    }
}

/// The parameters of `commit`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Commit {
    /// The id that a [`Judgement`] gave.
    pub plan: String,
    /// A person said yes to the plan's question.
    #[serde(default)]
    pub approved: bool,
    /// That yes was to another host's question about showing a secret. Only a controller sends this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reveals: bool,
    /// The yes is for more than this call. Only `hookgate rpc` takes this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remember: Option<Remember>,
}

/// The parameters of `amend`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Amend {
    /// Each is the [`Judgement::record`] of a part.
    pub records: Vec<String>,
    /// The joined verdict, which must be stricter than each part's own.
    pub verdict: Verdict,
}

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
