//! The facts of what a transfer through the gate would do, where no operation of hookgate's says it.

use std::path::PathBuf;

use hookgate_judge::{About, Fact};
use hookgate_protocol::{Event, Failure, Kind, TargetPath};
use hookgate_shell::{Act, Follow, Run};

use super::{Prepared, Work, programs_in};
use crate::scope::Scope;

/// One thing that a transfer does.
pub(crate) enum Use {
    /// Something of this kind comes to lie there.
    Put(PathBuf, Kind),
    Remove(PathBuf),
    Mode(PathBuf),
    /// A repository takes a push, and this command would have sent the same from here.
    Push(PathBuf, String),
}

impl Use {
    pub(crate) fn path(&self) -> &PathBuf {
        let (Self::Put(path, _) | Self::Remove(path) | Self::Mode(path) | Self::Push(path, _)) = self;
        path
    }
}

/// `event` stands for the transfer in hooks and in the log.
pub(crate) fn of(event: &Event<TargetPath>, uses: &[Use], scope: &Scope) -> Result<Prepared, Failure> {
    let mut facts = Vec::<Fact>::new();
    for one in uses {
        let file = scope.open(&TargetPath::plain(one.path()), Follow::ParentsOnly)?.describe();
        match one {
            Use::Put(_, kind) => facts.push(scope.arrival(&file, *kind, Vec::new()).into()),
            Use::Remove(_) => facts.push(scope.removal(&file, true)?.into()),
            Use::Mode(_) => facts.push(scope.file(Act::Mode, &file).into()),
            Use::Push(_, command) => {
                facts.push(scope.file(Act::Fill, &file).into());
                // `transfers` permits it, so an allow-list need not.
                let as_fact = |run| Fact {
                    about: About::Run(Run { in_script: true, ..run }),
                    step: Some(command.as_str().into()),
                };
                facts.extend(programs_in(command, scope).into_iter().map(as_fact));
            }
        }
    }
    let work = if let Event::Exec(exec) = event { Work::Exec(exec.clone(), scope.cwd.clone()) } else { Work::Nothing };
    Ok(Prepared { facts, work, ..Prepared::default() })
}
