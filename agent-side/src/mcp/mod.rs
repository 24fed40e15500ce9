//! `hookgate mcp`: hookgate's operations as tools, for local paths and enrolled hosts.

mod ask;
mod catalogue;
mod images;
mod message;
mod names;
mod output;
mod request;
mod results;
mod running;
mod stdio;
mod transport;

use std::io::Write;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hookgate_config::Decision;
use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::work::STACK_SIZE;
use hookgate_protocol::{
    Code, Commit, Context, Failure, Judge, Judgement, PROGRAM_VERSION, Plans, Query, Route, Selection, Service, Then,
    Topic, change_id, lock,
};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ElicitRequestParams, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use crate::globals::Globals;
use crate::places::show_place;
use crate::question::{Approval, Question, Settled};
use crate::wording::explain;
use crate::workplace::Workplace;
use crate::{briefing, status};
use ask::Reply;
pub(crate) use catalogue::{changing_file_tools, has_tool};
use request::{JobQuery, Listing, Request};
use running::RunningCall;

/// The name under which agents know the server.
pub(crate) const SERVER_NAME: &str = "hookgate";
/// How long cancelled calls get to end their commands when the client leaves.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// In characters. An agent with hooks is told more by those.
const MOST_BRIEFING: usize = 3000;

/// The state of one client's session.
struct Server {
    gateway: Arc<Gateway>,
    globals: Globals,
    /// Where it was started. What that stands for is looked up for each call.
    start: Place,
    /// MCP has no name for a session, so this stands for the client's.
    session: String,
    /// Calls that ended with a question, until the client repeats them with the answer.
    asked: Plans<Asked>,
    briefing: OnceLock<String>,
}

/// A call that waits for its answer.
struct Asked {
    digest: String,
    judgement: Judgement,
}

pub(crate) fn serve(globals: &Globals) -> Result<u8, Failure> {
    // Tokio would take a stdout that is not open for writing as a success.
    if crate::output::stdout()?.write(&[]).is_err() {
        return Ok(status::FAILED);
    }
    let gateway = Arc::new(globals.gateway_for_agent());
    let session = format!("mcp-{}", change_id(None)?);
    let server = Server {
        gateway,
        start: Workplace::start(globals)?,
        session,
        globals: globals.clone(),
        asked: Plans::default(),
        briefing: OnceLock::new(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_stack_size(STACK_SIZE)
        .build()
        .map_err(|error| Failure::io("cannot start the MCP server", error))?;
    let served = runtime.block_on(async {
        let (input, output) = stdio::streams();
        let transport = transport::Lines::start(input, output);
        let serving = async {
            match server.serve(transport).await {
                Ok(running) => running.waiting().await.map(drop).map_err(|error| error.to_string()),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(error.to_string()),
            }
        };
        tokio::select! {
            served = serving => served,
            () = stdio::told_to_stop() => Ok(()),
        }
    });
    // Dropping the calls that are still open cancels them.
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    served
        .map(|()| status::OK)
        .map_err(|error| Failure::new(Code::Protocol, format!("the MCP session failed: {error}")))
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let here = Workplace::at(self.start.clone());
        let instructions = format!(
            "Reads and changes files and runs commands, here and on SSH hosts, under each host's policy. A path is \
             ssh://HOST/absolute/path (/~/ starts at that home) or a plain path, which starts at {}. Built-in file \
             tools cannot reach ssh:// paths. Do not work round a refusal: tell the user.\n{}{}",
            show_place(here.as_ref().map_or(&self.start, |here| &here.cwd)),
            self.hosts().unwrap_or_else(|failure| failure.message),
            here.ok().and_then(|here| self.briefing(&here)).unwrap_or_default()
        );
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(SERVER_NAME, PROGRAM_VERSION))
            .with_instructions(instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(catalogue::tools()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        client: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !has_tool(&call.name) {
            let name = one_line(&shorten(&call.name, 100));
            return Err(ErrorData::invalid_params(format!("hookgate has no tool named {name}"), None));
        }
        let running = RunningCall::new(&self.gateway, &client, self.globals.cancel());
        let response = self.call(call, &client, &running).await;
        Ok(response.unwrap_or_else(|failure| results::failed(&failure, &lock(&running.output)).into()))
    }
}

impl Server {
    fn hosts(&self) -> Result<String, Failure> {
        self.gateway.hosts().map(|hosts| results::hosts(&hosts))
    }

    /// A client without hooks has no other way to learn this.
    fn briefing(&self, here: &Workplace) -> Option<&str> {
        let attachment = here.attachment.as_ref()?;
        Some(self.briefing.get_or_init(|| {
            let context = Context { mask: true, ..here.context() };
            let project = briefing::project(&self.gateway, context, MOST_BRIEFING, None, &self.globals.cancel());
            format!("\n{}\n{project}", briefing::whereabouts(attachment))
        }))
    }

    fn context(&self, cwd: Place, here: &Workplace, client: &RequestContext<RoleServer>) -> Context<Place> {
        Context {
            cwd: Some(cwd),
            project: Some(here.project().clone()),
            agent: Some(client.client_info().map_or_else(|| "mcp".into(), |info| format!("mcp:{}", info.name))),
            session: Some(self.session.clone()),
            mask: true,
            ..Context::default()
        }
    }

    async fn call(
        &self,
        call: CallToolRequestParams,
        client: &RequestContext<RoleServer>,
        running: &RunningCall<'_>,
    ) -> Result<CallToolResponse, Failure> {
        if call.name == "hosts" {
            return Ok(results::success(self.hosts()?).into());
        }
        let (here, arguments) = (Workplace::at(self.start.clone())?, call.arguments.unwrap_or_default());
        let query = |topic, cwd| Query { topic, context: self.context(cwd, &here, client), route: Route::default() };
        if call.name == "changes" {
            let Listing { cwd, limit } = Listing::parse(&arguments, &here)?;
            let topic = Topic::Changes { which: Selection::default(), touching: Vec::new() };
            return Ok(results::changes(&running.query(query(topic, cwd)).await?, limit).into());
        }
        match (call.name == "job").then(|| JobQuery::parse(&arguments, &here)).transpose()?.flatten() {
            Some(JobQuery { cwd, topic: Topic::Jobs }) => {
                return Ok(results::jobs(&running.query(query(Topic::Jobs, cwd)).await?).into());
            }
            Some(JobQuery { cwd, topic }) => {
                return Ok(results::job_output(&running.query(query(topic, cwd)).await?).into());
            }
            None => {}
        }
        let request = Request::parse(&call.name, arguments, &here)?;
        let context = self.context(request.cwd.clone(), &here, client);
        let mut judgement = match &call.request_state {
            Some(state) => self.resume(state, &request)?,
            None => {
                let mut judge = Judge::new(request.event.clone(), context.clone(), Then::Commit);
                judge.stream = request.is_command();
                running.run(move |gateway, io| gateway.judge(judge, io)).await?
            }
        };
        let approval = match judgement.verdict.decision {
            Decision::Allow => None,
            Decision::Deny => return Ok(results::refused(format!("Denied: {}", explain(&judgement.verdict))).into()),
            Decision::Ask => {
                let question = Question::new(std::slice::from_ref(&request.event), &context, &judgement);
                let reply = if let Some(choice) = question.take_earlier_choice() {
                    choice.into()
                } else if call.request_state.is_some() {
                    ask::reply_in(call.input_responses.as_ref())
                } else if !ask::is_possible(client) {
                    Reply::NONE
                } else if ask::needs_round_trip(client) {
                    let form = ask::form(&question)?;
                    return self.end_with_question(form, &request, judgement);
                } else {
                    running.with_progress(ask::now(client, &question)).await??
                };
                match question.settle(reply.choice, &self.gateway)? {
                    Settled::Approved(approval) => Some(approval),
                    Settled::Refused(refusal) => return Ok(results::refused(reply.add_to(refusal)).into()),
                }
            }
        };
        let remembered = approval.as_ref().and_then(|approval| approval.remembered.clone());
        let mut outcome = match judgement.outcome.take() {
            Some(outcome) => outcome,
            None => {
                let commit = commit_request(judgement.plan.take(), approval)?;
                running.run(move |gateway, io| gateway.commit(commit, io)).await?
            }
        };
        outcome.remembered = remembered;
        outcome.warnings.splice(..0, judgement.warnings);
        Ok(results::done(&request, outcome, &judgement.verdict, &lock(&running.output)).into())
    }

    /// Keeps the verdict until the client repeats the call with the answer.
    fn end_with_question(
        &self,
        form: ElicitRequestParams,
        request: &Request,
        judgement: Judgement,
    ) -> Result<CallToolResponse, Failure> {
        let bytes = judgement.diff.as_ref().map_or(0, String::len);
        let state = self.asked.keep(Asked { digest: request.digest(), judgement }, bytes)?;
        Ok(ask::round_trip(form, state).into())
    }

    /// The state is an unguessable key that works once, and only for the call that it was issued for.
    fn resume(&self, state: &str, request: &Request) -> Result<Judgement, Failure> {
        let asked = self.asked.take(state)?;
        let differs = || Failure::invalid("that answer belongs to another call; make the request again");
        (asked.digest == request.digest()).then_some(asked.judgement).ok_or_else(differs)
    }
}

fn commit_request(plan: Option<String>, approval: Option<Approval>) -> Result<Commit, Failure> {
    let plan = plan.ok_or_else(|| Failure::new(Code::Plan, "the host gave a verdict but no plan to carry out"))?;
    Ok(match approval {
        Some(approval) => approval.commit(plan),
        None => Commit { plan, ..Commit::default() },
    })
}
