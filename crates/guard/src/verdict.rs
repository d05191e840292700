//! After a response, or the want of one.

use toolspool_records::Durability;
use toolspool_records::batches::{BatchId, Cause, Change, State, Step};

use crate::plan::Planned;
use crate::prepare::by_identity;
use crate::{Guard, Ledger, Plan, Purpose, Result};

/// A conversation that keeps drawing refusals needs a person, and vendors count them against an account.
pub const MAX_WITHHELD_BATCHES: usize = 3;

const UNSETTLED: &[State] = &[State::Pending, State::Refused];
const WITHHELD: &[State] = &[State::Withheld];

/// A structured refusal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub cause: Cause,
    pub remedy: Remedy,
}

/// The most that may be done about a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    Retry,
    /// The client has seen part of the answer, or the request cannot be sent twice.
    WithholdOnly,
    /// Taking results out is no answer to this signal.
    None,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// These batches are withheld. Drop the response, and send the plan once more.
    Retry(Vec<BatchId>),
    /// These batches are withheld from the next request. Pass the refusal on.
    Withheld(Vec<BatchId>),
    /// Pass the refusal on.
    PassOn(Reason),
}

/// Why a refusal withheld nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    NoPendingBatch,
    /// The newest batch is withheld already, so the cause lies elsewhere.
    AlreadyWithheld,
    TooManyWithheld,
    /// The signal, the request or the policy rules it out.
    NoRemedy,
}

impl<L: Ledger> Guard<L> {
    /// The request drew a clean response. Returns the batches that this accepted.
    pub fn accept(&self, plan: &mut Plan) -> Result<Vec<BatchId>> {
        if plan.purpose == Purpose::Inspect {
            return Ok(Vec::new());
        }
        let retried = std::mem::take(&mut plan.retries);
        self.take(
            plan,
            &retried,
            change(WITHHELD, State::Withheld, &[Step::Recovered], None),
        )?;
        self.mark_accepted(plan, &plan.all(UNSETTLED), UNSETTLED)
    }

    /// The request drew a refusal. Afterwards the plan has a stub for each of its results that is withheld.
    pub fn refuse(&self, plan: &mut Plan, refusal: &Refusal) -> Result<Decision> {
        let (pending, cause) = (plan.pending(), Some(&refusal.cause));
        plan.retries.clear();
        if plan.purpose == Purpose::Inspect {
            return Ok(Decision::PassOn(Reason::NoPendingBatch));
        }
        if !pending.is_empty() {
            let ruled_out = refusal.remedy == Remedy::None
                || plan.purpose == Purpose::Repeat
                || !self.policy.withhold;
            if ruled_out || plan.withheld_before + plan.all(WITHHELD).len() >= MAX_WITHHELD_BATCHES
            {
                self.take(
                    plan,
                    &pending,
                    change(UNSETTLED, State::Refused, &[Step::PassedOn], cause),
                )?;
                return Ok(Decision::PassOn(if ruled_out {
                    Reason::NoRemedy
                } else {
                    Reason::TooManyWithheld
                }));
            }
            // Whoever withholds a batch claims its retry in the same write, so there can be no second.
            let retry = refusal.remedy == Remedy::Retry;
            let steps: &[Step] = if retry {
                &[Step::Withheld, Step::Retried]
            } else {
                &[Step::Withheld]
            };
            match self.withhold(plan, steps, cause)? {
                withheld if withheld.is_empty() => {}
                withheld if retry => {
                    plan.retries.clone_from(&withheld);
                    return Ok(Decision::Retry(withheld));
                }
                withheld => return Ok(Decision::Withheld(withheld)),
            }
        }
        // With pending batches, another request has settled them first.
        let step = if pending.is_empty() {
            Step::RefusedAgain
        } else {
            Step::PassedOn
        };
        let withheld = self.take(
            plan,
            &plan.newest(WITHHELD),
            change(WITHHELD, State::Withheld, &[step], cause),
        )?;
        if !withheld.is_empty() {
            return Ok(Decision::PassOn(Reason::AlreadyWithheld));
        }
        // The step changes no state. It tells an operator, and `unstick`, which conversation is stuck.
        if let Some((batch, state)) = plan
            .last_known()
            .map(|known| (known.batch.clone(), known.state))
        {
            self.take(
                plan,
                &[batch],
                change(&[state], state, &[Step::PassedOn], cause),
            )?;
        }
        Ok(Decision::PassOn(Reason::NoPendingBatch))
    }

    /// Withholds the pending batches of a request that was aborted or never sent, and returns them.
    pub fn abandon(&self, plan: &mut Plan) -> Result<Vec<BatchId>> {
        self.withhold(plan, &[Step::Abandoned], None)
    }

    fn withhold(
        &self,
        plan: &mut Plan,
        steps: &[Step],
        cause: Option<&Cause>,
    ) -> Result<Vec<BatchId>> {
        let withheld = self.take(
            plan,
            &plan.pending(),
            change(UNSETTLED, State::Withheld, steps, cause),
        )?;
        // Other requests may have withheld or accepted some of these, so the ledger is asked.
        let identities = plan
            .results
            .iter()
            .filter_map(|result| Some(result.known.as_ref()?.identity));
        let mut now = by_identity(self.ledger.recall(&Vec::from_iter(identities))?);
        for result in &mut plan.results {
            match result
                .known
                .as_ref()
                .and_then(|known| now.remove(&known.identity))
            {
                Some(known) if known.state == State::Withheld => {
                    *result = Planned::new(known, |_| String::new())
                }
                Some(known) if !matches!(result.form, crate::Form::Stub(_)) => {
                    result.known = Some(known)
                }
                _ => {}
            }
        }
        Ok(withheld)
    }

    pub(crate) fn mark_accepted(
        &self,
        plan: &mut Plan,
        batches: &[BatchId],
        from: &[State],
    ) -> Result<Vec<BatchId>> {
        let accepted = self.take(
            plan,
            batches,
            change(from, State::Accepted, &[Step::Accepted], None),
        )?;
        let known = plan
            .results
            .iter_mut()
            .filter_map(|result| result.known.as_mut());
        for known in known.filter(|known| accepted.contains(&known.batch)) {
            (known.state, known.placeholder) = (State::Accepted, None);
        }
        Ok(accepted)
    }

    fn take(&self, plan: &mut Plan, batches: &[BatchId], change: Change) -> Result<Vec<BatchId>> {
        if batches.is_empty() {
            return Ok(Vec::new());
        }
        let changed = self.ledger.advance(batches, change)?;
        plan.steps.extend(changed.iter().flat_map(|_| change.steps));
        Ok(changed)
    }
}

pub(crate) fn change<'a>(
    from: &'a [State],
    to: State,
    steps: &'a [Step],
    cause: Option<&'a Cause>,
) -> Change<'a> {
    // An acceptance changes nothing that is sent, and the next turn repeats one that a power cut undid.
    let durability = if to == State::Accepted {
        Durability::Written
    } else {
        Durability::Synced
    };
    Change {
        from,
        to,
        steps,
        cause,
        durability,
    }
}
