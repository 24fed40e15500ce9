//! From work to its clearance. The work travels inside these types, so one ruling cannot clear some other work.

use hookgate_protocol::Failure;

use crate::check::rule_on;
use crate::criteria::Criteria;
use crate::facts::{Fact, FileFact};
use crate::ruling::Ruling;

/// Something that could be done, and that knows what it would touch.
pub trait Work {
    /// All that the judge is to go by.
    fn facts(&self) -> &[Fact];
}

impl<W: Work> Work for &W {
    fn facts(&self) -> &[Fact] {
        (*self).facts()
    }
}

/// Work, and the ruling on its facts.
#[must_use]
pub struct Judged<W> {
    work: W,
    ruling: Ruling,
}

/// Proof that a ruling allowed this work, or that a person approved it.
pub struct Clearance<W>(Judged<W>);

impl Criteria<'_> {
    /// Puts every fact to every policy.
    pub fn judge<W: Work>(self, work: W) -> Judged<W> {
        Judged { ruling: rule_on(work.facts(), self, true), work }
    }

    /// The same decision on one file with no reason for an allow, which is much of the cost for each file of a search.
    pub fn objections_to(self, file: FileFact) -> Ruling {
        self.objections_to_fact(file.into())
    }

    /// The same for any fact.
    pub fn objections_to_fact(self, fact: Fact) -> Ruling {
        rule_on(&[fact], self, false)
    }
}

impl<W> Judged<W> {
    /// The work, which can no longer be changed.
    pub fn work(&self) -> &W {
        &self.work
    }

    /// The ruling so far.
    pub fn ruling(&self) -> &Ruling {
        &self.ruling
    }

    /// Adds what others, such as hooks, have found. That can never lift an objection.
    pub fn tighten(&mut self, further: Ruling) {
        self.ruling.absorb(further);
    }

    /// Lifts the questions of the rules that the host's operator has answered. No denial is lifted.
    pub fn grant(&mut self, rules: &[String]) {
        self.ruling.grant(rules);
    }

    /// Says whether all that the work loses is kept for undo, which is the answer to some questions.
    pub fn weigh_keeping(&mut self, is_kept: bool) {
        if is_kept {
            self.ruling.lift_kept();
            self.ruling.lift_hosts_kept();
        }
        self.ruling.close_questions();
    }

    /// Gives up the work, as a plan does that is resolved afresh when it is committed.
    pub fn into_ruling(self) -> Ruling {
        self.ruling
    }

    /// `approved` says that a person has answered the ruling's question with yes.
    pub fn clear(mut self, approved: bool) -> Result<Clearance<W>, Failure> {
        self.ruling.close_questions();
        self.ruling.permits(approved).map(|()| Clearance(self))
    }
}

impl<W> Clearance<W> {
    /// The work that may be done.
    pub fn work(&self) -> &W {
        &self.0.work
    }

    /// Which objections a person has accepted.
    pub fn ruling(&self) -> &Ruling {
        &self.0.ruling
    }

    /// Uses the clearance up. The ruling says which objections a person has accepted.
    pub fn into_parts(self) -> (W, Ruling) {
        (self.0.work, self.0.ruling)
    }
}
