//! What follows for the controller from a directory that stands for a remote project.

use std::path::Path;

use hookgate_config::{Decision, own_policy};
use hookgate_protocol::text::{one_line, show_path};
use hookgate_protocol::{Context, Event, Failure, Verdict};

use super::Gateway;
use super::owners::CallContext;
use crate::attachments::{Attachment, Attachments};
use crate::place::{Form, HostName, Place};

fn local_path(place: &Place) -> Option<&Path> {
    if let Form::Plain(path) | Form::Local(path) = &place.0 { Some(path) } else { None }
}

fn refusal(Attachment { directory, place }: &Attachment, advice: &str) -> Verdict {
    let reason = format!(
        "{} stands for {}, and this tool would work on the local machine instead; {advice}",
        show_path(directory),
        one_line(&place.to_string())
    );
    Verdict::built_in(Decision::Deny, "attached.local", reason)
}

impl Gateway {
    /// The account's attached directories, as they are now.
    pub fn attachments(&self) -> Result<Attachments, Failure> {
        Attachments::read(self.dirs())
    }

    /// The person's own policy, for a host that one of their directories is attached to.
    pub(super) fn floor_for(&self, name: &HostName) -> Result<Option<String>, Failure> {
        let is_attached = !self.attachments()?.directories_for(name).is_empty();
        Ok(if is_attached { own_policy::as_floor(&self.dirs().account_policy())? } else { None })
    }

    /// On this machine, the project of a caller that works in an attached place is the directory that stands for it.
    pub(super) fn call_context(&self, given: Context<Place>) -> Result<CallContext, Failure> {
        let mut context = CallContext::new(given)?;
        if let Some(project) = context.project().filter(|project| project.host().is_some()) {
            let attachment = self.attachments()?.0.into_iter().find(|attachment| attachment.place == *project);
            context.local_project = attachment.map(|attachment| attachment.directory);
        }
        Ok(context)
    }

    /// The verdict on an agent's own tool, if that would do on this machine what is meant for another.
    pub(super) fn refuse_local_tool(
        &self,
        event: &Event<Place>,
        context: &Context<Place>,
    ) -> Result<Option<Verdict>, Failure> {
        let (attachments, Some(cwd)) = (self.attachments()?, context.cwd.as_ref().and_then(local_path)) else {
            return Ok(None);
        };
        let project = context.project.as_ref().and_then(local_path).and_then(|it| attachments.counterpart(it));
        let tool = match event {
            _ if attachments.0.is_empty() => return Ok(None),
            Event::Exec(exec) => {
                // A shell that has only strayed into the directory must be able to leave.
                let leaves = exec.command.trim_start().starts_with("cd ")
                    && !exec.command.contains([';', '&', '|', '\n', '$', '`', '<', '>']);
                let advice = "use hookgate's `exec` tool, which runs there, or here with a `cwd` of file:///path";
                let found = project.or_else(|| attachments.counterpart(cwd).filter(|_| !leaves));
                return Ok(found.map(|(attachment, _)| refusal(attachment, advice)));
            }
            Event::After { .. } | Event::SessionStart | Event::Tool => return Ok(None),
            Event::Batch { .. } => "edit",
            event => event.name(),
        };
        let found = event.clone().map_paths(&mut |place| {
            // A model sees the remote paths in its results, and this machine may have the same ones.
            let by_remote_name = |path: &Path| {
                let (attachment, _) = project.as_ref()?;
                let remote = Place::plain(path).under(&attachment.place);
                let is_inside = remote.to_string().starts_with(&format!("{}/", attachment.place));
                is_inside.then_some((*attachment, remote))
            };
            let path = local_path(&place).map(|path| cwd.join(path));
            path.and_then(|path| attachments.counterpart(&path).or_else(|| by_remote_name(&path))).map_or(Ok(()), Err)
        });
        Ok(found.err().map(|(attachment, remote)| {
            let remote = one_line(&remote.to_string());
            refusal(
                attachment,
                &format!("use hookgate's `{tool}` tool on {remote}, or on a file:/// place for this machine"),
            )
        }))
    }
}
