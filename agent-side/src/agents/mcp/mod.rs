//! `hookgate mcp`: hookgate's operations as tools, for local paths and enrolled hosts.

mod ask;
mod catalogue;
mod output;
mod request;
mod results;
mod stdio;
mod work;

use std::sync::Arc;
use std::time::Duration;

use hookgate_config::Decision;
use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::work::STACK_SIZE;
use hookgate_protocol::{
    Code, Commit, Context, Failure, Judge, Judgement, MESSAGE_LIMIT, Outcome, PROGRAM_VERSION, Plans, Service, Then,
    lock,
};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use super::SERVER_NAME;
use super::consent::{Asking, explain, show_place};
use crate::globals::Globals;
use crate::status;
use ask::Reply;
pub(super) use catalogue::{changing_file_tools, has_tool};
use request::Request;
use work::Work;

/// How long cancelled calls get to end their commands when the client leaves.
const FAREWELL: Duration = Duration::from_secs(3);

struct Server {
    gateway: Arc<Gateway>,
    globals: Globals,
    /// The working directory and the project.
    place: Place,
    /// Calls that ended with a question, until the client repeats them with the answer.
    asked: Plans<Asked>,
}

struct Asked {
    call: String,
    judgement: Judgement,
}

pub(super) fn serve(globals: &Globals) -> Result<u8, Failure> {
    let gateway = Arc::new(globals.gateway_for_agent());
    let server = Server { gateway, place: globals.place()?, globals: globals.clone(), asked: Plans::default() };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_stack_size(STACK_SIZE)
        .build()
        .map_err(|error| Failure::io("cannot start the MCP server", error))?;
    let served = runtime.block_on(async {
        let (input, output) = stdio::streams();
        let transport = AsyncRwTransport::new_server(input, output).with_max_line_length(MESSAGE_LIMIT);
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
    runtime.shutdown_timeout(FAREWELL);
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
        let mut work = Work::new(&self.gateway, &client, self.globals.cancel());
        let response = self.call(call, &client, &mut work).await;
        Ok(response.unwrap_or_else(|failure| results::failed(&failure, &lock(&work.output)).into()))
    }
}

impl Server {
    fn hosts(&self) -> Result<String, Failure> {
        self.gateway.hosts().map(|hosts| results::hosts(&hosts))
    }

    async fn call(
        &self,
        call: CallToolRequestParams,
        client: &RequestContext<RoleServer>,
        work: &mut Work<'_>,
    ) -> Result<CallToolResponse, Failure> {
        if call.name == "hosts" {
            return Ok(results::success(self.hosts()?).into());
        }
        let request = Request::parse(&call.name, call.arguments.unwrap_or_default(), &self.place)?;
        let context = Context {
            cwd: Some(request.cwd.clone()),
            project: Some(self.place.clone()),
            agent: Some(client.client_info().map_or_else(|| "mcp".into(), |info| format!("mcp:{}", info.name))),
            ..Context::default()
        };
        let mut judgement = match &call.request_state {
            Some(state) => self.resume(state, &request)?,
            None => {
                let mut judge = Judge::new(request.event.clone(), context.clone(), Then::Commit);
                judge.stream = request.is_command();
                work.run(move |gateway, io| gateway.judge(judge, io)).await?
            }
        };
        if judgement.verdict.decision == Decision::Deny {
            return Ok(results::refused(format!("Denied: {}", explain(&judgement.verdict))).into());
        }
        let is_asked = judgement.verdict.decision == Decision::Ask;
        let asking = Asking {
            events: std::slice::from_ref(&request.event),
            context: &context,
            judgement: &judgement,
            patch: None,
        };
        if is_asked && !asking.redeem() {
            let reply = match &call.request_state {
                Some(_) => ask::reply_in(call.input_responses.as_ref()),
                None if !ask::is_possible(client) => Reply::Absent,
                None if ask::needs_round_trip(client) => {
                    let question = asking.for_dialog();
                    let state = self.asked.keep(Asked { call: request.digest(), judgement }, question.len())?;
                    return Ok(ask::round_trip(&question, state)?.into());
                }
                None => work.with_progress(ask::now(client, &asking.for_dialog())).await??,
            };
            if let Some(refusal) = refusal(reply, &asking)? {
                return Ok(results::refused(refusal).into());
            }
        }
        let outcome = match judgement.outcome.take() {
            Some(outcome) => outcome,
            None => commit(judgement.plan.take(), is_asked, work).await?,
        };
        Ok(results::done(&request, outcome, &judgement.verdict, &lock(&work.output)).into())
    }

    /// The state is an unguessable key that works once, and only for the call that it was issued for.
    fn resume(&self, state: &str, request: &Request) -> Result<Judgement, Failure> {
        let asked = self.asked.take(state)?;
        let differs = || Failure::invalid("that answer belongs to another call; make the request again");
        (asked.call == request.digest()).then_some(asked.judgement).ok_or_else(differs)
    }
}

fn refusal(reply: Reply, asking: &Asking) -> Result<Option<String>, Failure> {
    Ok(Some(match reply {
        Reply::Yes => return Ok(None),
        Reply::No => format!("The user said no, and nothing was done: {}", explain(&asking.judgement.verdict)),
        Reply::Declined => {
            format!("{} The client declined the question; if the user did that, let it be.", asking.hold()?)
        }
        Reply::Absent => asking.hold()?,
    }))
}

async fn commit(plan: Option<String>, approved: bool, work: &mut Work<'_>) -> Result<Outcome, Failure> {
    let plan = plan.ok_or_else(|| Failure::new(Code::Plan, "the host gave a verdict but no plan to carry out"))?;
    work.run(move |gateway, io| gateway.commit(Commit { plan, approved }, io)).await
}
