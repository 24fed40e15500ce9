//! `hookgate mcp`: hookgate's operations as tools, for local paths and enrolled hosts.

mod ask;
mod catalogue;
mod message;
mod names;
mod output;
mod request;
mod results;
mod running;
mod stdio;
mod transport;

use std::io::Write;
use std::sync::Arc;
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
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use crate::globals::Globals;
use crate::places::show_place;
use crate::question::{Approval, Question, Settled};
use crate::status;
use crate::wording::explain;
use ask::Reply;
pub(crate) use catalogue::{changing_file_tools, has_tool};
use request::{Listing, Request};
use running::RunningCall;

/// The name under which agents know the server.
pub(crate) const SERVER_NAME: &str = "hookgate";
/// How long cancelled calls get to end their commands when the client leaves.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// The state of one client's session.
struct Server {
    gateway: Arc<Gateway>,
    globals: Globals,
    /// The working directory and the project.
    place: Place,
    /// MCP has no name for a session, so this stands for the client's.
    session: String,
    /// Calls that ended with a question, until the client repeats them with the answer.
    asked: Plans<Asked>,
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
    let server =
        Server { gateway, place: globals.place()?, session, globals: globals.clone(), asked: Plans::default() };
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
        let instructions = format!(
            "Reads and changes files and runs commands, here and on SSH hosts, under each host's policy. A path is \
             ssh://HOST/absolute/path (/~/ starts at that home) or a plain path, which starts at {}. Built-in file \
             tools cannot reach ssh:// paths. Do not work round a refusal: tell the user.\n{}",
            show_place(&self.place),
            self.hosts().unwrap_or_else(|failure| failure.message)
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

    fn context(&self, cwd: Place, client: &RequestContext<RoleServer>) -> Context<Place> {
        Context {
            cwd: Some(cwd),
            project: Some(self.place.clone()),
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
        if call.name == "changes" {
            let Listing { cwd, limit } = Listing::parse(&call.arguments.unwrap_or_default(), &self.place)?;
            let topic = Topic::Changes { which: Selection::default(), touching: Vec::new() };
            let query = Query { topic, context: self.context(cwd, client), route: Route::default() };
            let answer = running.run(move |gateway, io| gateway.query(query, io)).await?;
            let changes =
                serde_json::from_value(answer).map_err(|error| Failure::new(Code::Protocol, error.to_string()))?;
            return Ok(results::changes(&changes, limit).into());
        }
        let request = Request::parse(&call.name, call.arguments.unwrap_or_default(), &self.place)?;
        let context = self.context(request.cwd.clone(), client);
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
                    return self.end_with_question(&question.form_text(), &request, judgement);
                } else {
                    running.with_progress(ask::now(client, &question.form_text())).await??
                };
                match question.settle(reply.choice)? {
                    Settled::Approved(approval) => Some(approval),
                    Settled::Refused(refusal) => return Ok(results::refused(reply.add_to(refusal)).into()),
                }
            }
        };
        let mut outcome = match judgement.outcome.take() {
            Some(outcome) => outcome,
            None => {
                let commit = commit_request(judgement.plan.take(), approval)?;
                running.run(move |gateway, io| gateway.commit(commit, io)).await?
            }
        };
        outcome.warnings.splice(..0, judgement.warnings);
        Ok(results::done(&request, outcome, &judgement.verdict, &lock(&running.output)).into())
    }

    /// Keeps the verdict until the client repeats the call with the answer.
    fn end_with_question(
        &self,
        text: &str,
        request: &Request,
        judgement: Judgement,
    ) -> Result<CallToolResponse, Failure> {
        let state = self.asked.keep(Asked { digest: request.digest(), judgement }, text.len())?;
        Ok(ask::round_trip(text, state)?.into())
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
        None => Commit { plan, approved: false, reveals: false },
    })
}
