//! The greeting, and the requests to judge and to commit.

use hookgate_config::{AccessTable, Preset};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::questions::Remember;
use crate::{Code, Event, Failure, Keep, PROGRAM_VERSION, TargetPath, VERSION, Verdict, is_default};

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
