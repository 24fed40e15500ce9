//! `hookgate rpc`: the protocol on stdio.

use std::time::Duration;

use hookgate_gateway::{Gateway, Options, Place};
use hookgate_protocol::serve::serve;
use hookgate_protocol::{
    Code, Commit, Context, Failure, Hello, Io, Judge, Judgement, Outcome, Query, Service, Then, Topic, Welcome,
};
use serde_json::Value;

use crate::globals::Globals;
use crate::question::rpc::{Offers, Subject};
use crate::workplace::Workplace;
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
    offers: Offers,
    timeout: Option<Duration>,
    mask: bool,
}

pub(crate) fn run(arguments: &Arguments, globals: &Globals) -> Result<u8, Failure> {
    let gateway = Gateway::new(Options { enrolled_only: arguments.enrolled_only, ..globals.options() });
    let start = Workplace::start(globals)?;
    let stdout = output::stdout()?;
    serve(
        &Rpc { gateway, start, offers: Offers::default(), timeout: globals.timeout, mask: globals.mask },
        std::io::stdin(),
        stdout,
    );
    Ok(status::OK)
}

impl Rpc {
    /// An agent's own tool `is_local`, so an attached directory stands for nothing else there.
    fn complete(&self, context: &mut Context<Place>, is_local: bool, io: &mut Io) -> Result<Workplace, Failure> {
        let locate = |written: &Place| match written.under(&self.start) {
            place if is_local => Workplace::at(place.under(&Place::local("/"))),
            place => Workplace::at(place),
        };
        let here = locate(context.cwd.as_ref().unwrap_or(&self.start))?;
        let project = context.project.as_ref().map(locate).transpose()?;
        context.project = Some(project.as_ref().unwrap_or(&here).project().clone());
        context.cwd = Some(here.cwd.clone());
        context.mask |= self.mask;
        io.cancel = io.cancel.within(self.timeout);
        Ok(here)
    }
}

impl Service for Rpc {
    type Path = Place;

    fn hello(&self, hello: Hello) -> Result<Welcome, Failure> {
        self.gateway.hello(hello)
    }

    fn judge(&self, mut request: Judge<Place>, io: &mut Io) -> Result<Judgement, Failure> {
        let here = self.complete(&mut request.context, request.then == Then::Advise, io)?;
        request.event = request.event.map_paths(&mut |place| Ok::<_, Failure>(here.carry_over(place)))?;
        let subject = Subject::of(&request);
        let mut judgement = self.gateway.judge(Judge { offers_content: false, ..request }, io)?;
        subject.iter().for_each(|subject| subject.word(&mut judgement, &self.offers));
        judgement.askers.clear();
        Ok(judgement)
    }

    fn commit(&self, request: Commit, io: &mut Io) -> Result<Outcome, Failure> {
        io.cancel = io.cancel.within(self.timeout);
        let remembered = self.offers.settle(&request, &self.gateway);
        Ok(Outcome { remembered, ..self.gateway.commit(request, io)? })
    }

    fn query(&self, mut request: Query<Place>, io: &mut Io) -> Result<Value, Failure> {
        if matches!(request.topic, Topic::Trust { .. }) {
            return Err(Failure::new(Code::Denied, "only a person can give trust; run `hookgate trust` at a terminal"));
        }
        if matches!(request.topic, Topic::Forget { .. }) {
            return Err(Failure::new(Code::Denied, "only a person can drop a change; run `hookgate changes --forget`"));
        }
        if request.topic.changes() || matches!(request.topic, Topic::Approved) {
            return Err(Failure::new(Code::Denied, "that is not a topic for clients"));
        }
        let is_for_own_tool = matches!(request.topic, Topic::Mask { .. });
        request.context.mask |= is_for_own_tool;
        self.complete(&mut request.context, is_for_own_tool, io)?;
        self.gateway.query(request, io)
    }
}
