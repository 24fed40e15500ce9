//! `hookgate rpc`: the protocol on stdio.

use std::time::Duration;

use hookgate_gateway::{Gateway, Options, Place};
use hookgate_protocol::serve::serve;
use hookgate_protocol::{
    Code, Commit, Context, Failure, Hello, Io, Judge, Judgement, Outcome, Query, Service, Topic, Welcome,
};
use serde_json::Value;

use crate::globals::Globals;
use crate::question::rpc::Subject;
use crate::{output, status};

#[doc = concat!("The arguments of `hookgate rpc`.")]
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Refuse hosts that are not enrolled, as is right for a client that acts for an agent
    #[arg(long)]
    enrolled_only: bool,
}

/// The gateway, with the command line's defaults.
struct Rpc {
    gateway: Gateway,
    start: Place,
    timeout: Option<Duration>,
    mask: bool,
}

pub(crate) fn run(arguments: &Arguments, globals: &Globals) -> Result<u8, Failure> {
    let gateway = Gateway::new(Options { enrolled_only: arguments.enrolled_only, ..globals.options() });
    let stdout = output::stdout()?;
    serve(
        &Rpc { gateway, start: globals.place()?, timeout: globals.timeout, mask: globals.mask },
        std::io::stdin(),
        stdout,
    );
    Ok(status::OK)
}

impl Rpc {
    fn complete(&self, context: &mut Context<Place>, io: &mut Io) {
        let cwd = context.cwd.as_ref().map_or_else(|| self.start.clone(), |cwd| cwd.under(&self.start));
        context.project =
            Some(context.project.as_ref().map_or_else(|| cwd.clone(), |project| project.under(&self.start)));
        context.cwd = Some(cwd);
        context.mask |= self.mask;
        io.cancel = io.cancel.within(self.timeout);
    }
}

impl Service for Rpc {
    type Path = Place;

    fn hello(&self, hello: Hello) -> Result<Welcome, Failure> {
        self.gateway.hello(hello)
    }

    fn judge(&self, mut request: Judge<Place>, io: &mut Io) -> Result<Judgement, Failure> {
        self.complete(&mut request.context, io);
        let subject = Subject::of(&request);
        let mut judgement = self.gateway.judge(Judge { offers_content: false, ..request }, io)?;
        judgement.question = subject.and_then(|subject| subject.question(&judgement));
        Ok(judgement)
    }

    fn commit(&self, request: Commit, io: &mut Io) -> Result<Outcome, Failure> {
        io.cancel = io.cancel.within(self.timeout);
        self.gateway.commit(request, io)
    }

    fn query(&self, mut request: Query<Place>, io: &mut Io) -> Result<Value, Failure> {
        if matches!(request.topic, Topic::Trust { .. }) {
            return Err(Failure::new(Code::Denied, "only a person can give trust; run `hookgate trust` at a terminal"));
        }
        if matches!(request.topic, Topic::Forget { .. }) {
            return Err(Failure::new(Code::Denied, "only a person can drop a change; run `hookgate changes --forget`"));
        }
        request.context.mask |= matches!(request.topic, Topic::Mask { .. });
        self.complete(&mut request.context, io);
        self.gateway.query(request, io)
    }
}
