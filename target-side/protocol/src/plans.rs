//! Single-use, expiring plans.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::digest::random_token;
use crate::{Code, Failure, lock};

const LIFETIME: Duration = Duration::from_secs(600);
/// Plans that nobody commits must not pile up: beyond these the oldest go.
const MOST_PLANS: usize = 1024;
const MOST_BYTES: usize = 256 << 20;

struct Held<T> {
    id: String,
    made: Instant,
    bytes: usize,
    plan: T,
}

/// Work that has been judged and waits for its commit, under ids that cannot be guessed.
pub struct Plans<T>(Mutex<VecDeque<Held<T>>>);

impl<T> Default for Plans<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Plans<T> {
    /// Returns the id. `bytes` is roughly how much content the plan holds.
    pub fn keep(&self, plan: T, bytes: usize) -> Result<String, Failure> {
        let id = random_token().map_err(|error| Failure::io("cannot make a plan id", error))?;
        let mut held = lock(&self.0);
        while held.front().is_some_and(|oldest| oldest.made.elapsed() > LIFETIME)
            || held.len() >= MOST_PLANS
            || (bytes > 0 && held.iter().map(|plan| plan.bytes).sum::<usize>() > MOST_BYTES)
        {
            held.pop_front();
        }
        held.push_back(Held { id: id.clone(), made: Instant::now(), bytes, plan });
        Ok(id)
    }

    /// Removes the plan, so that it is carried out at most once.
    pub fn take(&self, id: &str) -> Result<T, Failure> {
        let mut held = lock(&self.0);
        let found = held.iter().rposition(|plan| plan.id == id).and_then(|index| held.remove(index));
        found.filter(|found| found.made.elapsed() <= LIFETIME).map(|found| found.plan).ok_or_else(|| {
            Failure::new(Code::Plan, "that plan is unknown, used or older than ten minutes; make the request again")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_is_taken_once() {
        let plans = Plans::default();
        let id = plans.keep("work", 0).unwrap();
        assert_eq!(plans.take(&id).unwrap(), "work");
        assert_eq!(plans.take(&id).unwrap_err().code, Code::Plan);
    }

    #[test]
    fn the_oldest_plan_makes_way() {
        for (count, bytes) in [(MOST_PLANS + 1, 0), (3, MOST_BYTES)] {
            let plans = Plans::default();
            let ids: Vec<String> = (0..count).map(|number| plans.keep(number, bytes).unwrap()).collect();
            assert!(plans.take(&ids[0]).is_err());
            assert_eq!(plans.take(&ids[1]).unwrap(), 1);
        }
    }
}
