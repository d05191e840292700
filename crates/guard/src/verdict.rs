//! What the guard does once a request was answered, refused, rejected or given up.

use toolspool_dialects::{self as dialects, Usage, Verdict};
use toolspool_records::batches::{BatchId, Cause, Sighting, State, Step};

use crate::transition::{MENDED, UNMENDED, UNSETTLED, WITHHELD, change};
use crate::{Guard, Ledger, Plan, Purpose, Rejection, Result};

/// A request that carries this many withheld batches has its refusal passed on. A conversation that
/// keeps drawing refusals needs a person, and vendors count refusals against an account.
pub const MAX_WITHHELD_BATCHES: usize = 3;

/// How one attempt to send a plan ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The model answered to the end.
    Clean,
    /// The provider or the model refused.
    Refused(Refusal),
    /// The provider found the request invalid, in a way that a tool result can cause.
    Rejected(Rejection),
    /// Any other error came, which says nothing about the results.
    Failed,
}

impl Outcome {
    /// The outcome of a response that has this verdict and usage. `can_retry` is false if the client
    /// has seen a part of the answer, or the request cannot be sent twice.
    pub fn of(verdict: Verdict, usage: Usage, can_retry: bool) -> Self {
        match verdict {
            Verdict::Clean => Self::Clean,
            Verdict::Refused(signal) => Self::Refused(Refusal {
                cause: Cause {
                    category: signal.category,
                    input_tokens: usage.input_tokens,
                    output_tokens: usage.output_tokens,
                },
                remedy: match signal.remedy {
                    dialects::Remedy::PassOn => Remedy::None,
                    dialects::Remedy::Withhold if can_retry => Remedy::Retry,
                    dialects::Remedy::Withhold => Remedy::WithholdOnly,
                },
            }),
            Verdict::Rejected(rejection) => Self::Rejected(Rejection {
                kind: rejection.kind,
                named_block: None,
                can_retry,
            }),
        }
    }
}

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

/// What the host must do after a refusal or a rejection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// These batches are withheld or mended. Drop the response, and send the plan once more.
    Retry(Vec<BatchId>),
    /// These batches are withheld from the next request. Pass the refusal on.
    Withheld(Vec<BatchId>),
    /// These batches have notes or smaller views in the next request, which is their retry. Pass the
    /// error on.
    Mended(Vec<BatchId>),
    /// Nothing was changed. Pass the refusal or the error on.
    PassOn(Reason),
}

/// Why a refusal or a rejection changed nothing.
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
    /// Nothing in the pending batches can have caused the rejection.
    CauseLiesElsewhere,
    /// The request was rejected with notes or smaller views too. The batches have their first forms
    /// back.
    MendingFailed,
}

impl<L: Ledger> Guard<L> {
    /// Records how an attempt ended, and decides what follows. There is nothing to decide after a
    /// clean response or a failure.
    pub fn settle(&self, plan: &mut Plan, outcome: &Outcome) -> Result<Option<Decision>> {
        match outcome {
            Outcome::Refused(refusal) => return self.refuse(plan, refusal).map(Some),
            Outcome::Rejected(rejection) => return self.reject(plan, rejection).map(Some),
            Outcome::Clean => {
                self.accept(plan)?;
            }
            Outcome::Failed => self.revert(plan, State::Pending, &[Step::Reverted], None)?,
        }
        Ok(None)
    }

    /// Records that the request drew a clean response. Returns the batches that this accepted.
    pub fn accept(&self, plan: &mut Plan) -> Result<Vec<BatchId>> {
        if plan.purpose == Purpose::Inspect {
            return Ok(Vec::new());
        }
        let retried = std::mem::take(&mut plan.retried_batches);
        let recovery = change(WITHHELD, State::Withheld, &[Step::Recovered], None);
        self.advance(plan, &retried, recovery)?;

        if let Some(identity) = plan.opening.take() {
            self.ledger.record_sightings(&[Sighting {
                identity,
                tool: String::new(),
                for_code: false,
            }])?;
        }

        // The provider has answered the forms that this plan has. If another request has mended a
        // batch since, or undone that, the batch's present forms are still to be judged.
        let mut accepted = self.mark_accepted(plan, UNMENDED)?;
        accepted.extend(self.mark_accepted(plan, MENDED)?);
        Ok(accepted)
    }

    /// Records that the request drew a refusal, and decides what follows. Afterwards the plan has a
    /// stub for each of its results that is withheld.
    pub fn refuse(&self, plan: &mut Plan, refusal: &Refusal) -> Result<Decision> {
        if plan.purpose == Purpose::Inspect {
            return Ok(Decision::PassOn(Reason::NoPendingBatch));
        }

        let cause = &refusal.cause;
        let mut pending = plan.pending();
        if pending.is_empty() || !plan.retried_batches.is_empty() {
            return self.pass_on_settled(plan, Step::RefusedAgain, cause);
        }
        if let Some(reason) = self.reason_not_to_withhold(plan, refusal.remedy) {
            self.revert(plan, State::Pending, &[Step::Reverted], None)?;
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
        // If more batches are pending than may still be withheld, the newest go.
        let max_batches = MAX_WITHHELD_BATCHES - withheld_count(plan);
        let newest = pending.split_off(pending.len().saturating_sub(max_batches));
        let withheld = self.withhold(plan, &newest, steps, Some(cause))?;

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
        let pending = plan.pending();
        self.withhold(plan, &pending, &[Step::Abandoned], None)
    }

    fn reason_not_to_withhold(&self, plan: &Plan, remedy: Remedy) -> Option<Reason> {
        let is_ruled_out =
            remedy == Remedy::None || plan.purpose == Purpose::Repeat || !self.policy.withhold;
        if is_ruled_out {
            return Some(Reason::NoRemedy);
        }
        if withheld_count(plan) >= MAX_WITHHELD_BATCHES {
            return Some(Reason::TooManyWithheld);
        }
        None
    }

    /// Records the refusal of a request that has no batch left to withhold. If the request ends in
    /// withheld batches, they take `step`.
    ///
    /// No state changes. The record tells an operator, and `unstick`, which conversation is stuck.
    fn pass_on_settled(&self, plan: &mut Plan, step: Step, cause: &Cause) -> Result<Decision> {
        let mut withheld = plan.retried_batches.clone();
        if withheld.is_empty() {
            withheld = plan.unanswered_batches(WITHHELD);
        }
        let steps = [step];
        let refused_stubs = change(WITHHELD, State::Withheld, &steps, Some(cause));
        if !self.advance(plan, &withheld, refused_stubs)?.is_empty() {
            return Ok(Decision::PassOn(Reason::AlreadyWithheld));
        }

        self.record_passing_on(plan, cause)?;
        Ok(Decision::PassOn(Reason::NoPendingBatch))
    }

    /// Records on the request's newest batch that `cause` went to the client.
    pub(crate) fn record_passing_on(&self, plan: &mut Plan, cause: &Cause) -> Result<()> {
        let Some(newest) = plan.known().next_back() else {
            return Ok(());
        };
        let batches = [newest.batch.clone()];
        let states = [newest.state];
        let passing_on = change(&states, newest.state, &[Step::PassedOn], Some(cause));
        self.advance(plan, &batches, passing_on)?;
        Ok(())
    }
}

fn withheld_count(plan: &Plan) -> usize {
    plan.withheld_before + plan.batches(WITHHELD).len()
}
