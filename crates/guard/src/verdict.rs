//! What the guard does once a request was answered, refused or given up.

use toolspool_records::batches::{BatchId, Cause, State, Step};

use crate::transition::{UNSETTLED, WITHHELD, change};
use crate::{Guard, Ledger, Plan, Purpose, Result};

/// A request that carries this many withheld batches has its refusal passed on. A conversation that
/// keeps drawing refusals needs a person, and vendors count refusals against an account.
pub const MAX_WITHHELD_BATCHES: usize = 3;

/// A refusal that the provider signalled in a field of its response. A model that only says no in
/// the text of its answer does not count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The refusal's category, and what the attempt cost.
    pub cause: Cause,
    /// What the guard may do about the refusal.
    pub remedy: Remedy,
}

/// What the host allows the guard to do about a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// The guard may withhold the pending batches, and ask for one retry.
    Retry,
    /// The guard may withhold, but there can be no retry: the client has seen part of the answer,
    /// or the request cannot be sent twice.
    WithholdOnly,
    /// The guard only records the refusal, because withholding does not help against its kind.
    None,
}

/// What the host must do after a refusal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// These batches are withheld. Drop the response, and send the plan once more.
    Retry(Vec<BatchId>),
    /// These batches are withheld from the next request. Pass the refusal on.
    Withheld(Vec<BatchId>),
    /// Nothing was withheld. Pass the refusal on.
    PassOn(Reason),
}

/// Why a refusal withheld nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// No batch of the request was awaiting a verdict.
    NoPendingBatch,
    /// The newest batch is withheld already, so the cause lies elsewhere.
    AlreadyWithheld,
    /// The request carries [`MAX_WITHHELD_BATCHES`] withheld batches already.
    TooManyWithheld,
    /// The refusal's remedy, the request's purpose or the policy rules withholding out.
    NoRemedy,
}

impl<L: Ledger> Guard<L> {
    /// Records that the request drew a clean response. Returns the batches that this accepted.
    pub fn accept(&self, plan: &mut Plan) -> Result<Vec<BatchId>> {
        if plan.purpose == Purpose::Inspect {
            return Ok(Vec::new());
        }
        let retried = std::mem::take(&mut plan.retried_batches);
        let recovery = change(WITHHELD, State::Withheld, &[Step::Recovered], None);
        self.advance(plan, &retried, recovery)?;

        let unsettled = plan.batches(UNSETTLED);
        self.mark_accepted(plan, &unsettled, UNSETTLED)
    }

    /// Records that the request drew a refusal, and decides what follows. Afterwards the plan has a
    /// stub for each of its results that is withheld.
    pub fn refuse(&self, plan: &mut Plan, refusal: &Refusal) -> Result<Decision> {
        plan.retried_batches.clear();
        if plan.purpose == Purpose::Inspect {
            return Ok(Decision::PassOn(Reason::NoPendingBatch));
        }

        let cause = &refusal.cause;
        let pending = plan.pending();
        if pending.is_empty() {
            return self.pass_on_settled(plan, Step::RefusedAgain, cause);
        }
        if let Some(reason) = self.reason_not_to_withhold(plan, refusal.remedy) {
            let passing_on = change(UNSETTLED, State::Refused, &[Step::PassedOn], Some(cause));
            self.advance(plan, &pending, passing_on)?;
            return Ok(Decision::PassOn(reason));
        }

        // The write that withholds a batch also claims its retry, so there can be no second retry.
        let may_retry = refusal.remedy == Remedy::Retry;
        let steps: &[Step] = if may_retry {
            &[Step::Withheld, Step::Retried]
        } else {
            &[Step::Withheld]
        };
        let withheld = self.withhold_pending(plan, steps, Some(cause))?;

        if withheld.is_empty() {
            // Another request has settled the pending batches first.
            self.pass_on_settled(plan, Step::PassedOn, cause)
        } else if may_retry {
            plan.retried_batches.clone_from(&withheld);
            Ok(Decision::Retry(withheld))
        } else {
            Ok(Decision::Withheld(withheld))
        }
    }

    /// Withholds the pending batches of a request that was aborted or never sent, and returns them.
    pub fn abandon(&self, plan: &mut Plan) -> Result<Vec<BatchId>> {
        self.withhold_pending(plan, &[Step::Abandoned], None)
    }

    fn reason_not_to_withhold(&self, plan: &Plan, remedy: Remedy) -> Option<Reason> {
        let is_ruled_out =
            remedy == Remedy::None || plan.purpose == Purpose::Repeat || !self.policy.withhold;
        if is_ruled_out {
            return Some(Reason::NoRemedy);
        }
        let withheld_batches = plan.withheld_before + plan.batches(WITHHELD).len();
        if withheld_batches >= MAX_WITHHELD_BATCHES {
            return Some(Reason::TooManyWithheld);
        }
        None
    }

    /// Records the refusal of a request that has no batch left to withhold. If the request ends in
    /// withheld batches, they take `step`.
    ///
    /// No state changes. The record tells an operator, and `unstick`, which conversation is stuck.
    fn pass_on_settled(&self, plan: &mut Plan, step: Step, cause: &Cause) -> Result<Decision> {
        let withheld = plan.unanswered_batches(WITHHELD);
        let steps = [step];
        let refused_stubs = change(WITHHELD, State::Withheld, &steps, Some(cause));
        if !self.advance(plan, &withheld, refused_stubs)?.is_empty() {
            return Ok(Decision::PassOn(Reason::AlreadyWithheld));
        }

        let newest = plan.known().next_back();
        if let Some(newest) = newest {
            let batches = [newest.batch.clone()];
            let states = [newest.state];
            let passing_on = change(&states, newest.state, &[Step::PassedOn], Some(cause));
            self.advance(plan, &batches, passing_on)?;
        }
        Ok(Decision::PassOn(Reason::NoPendingBatch))
    }
}
