//! The guard for a host that calls its model through an SDK or a framework.

use toolspool_dialects::{Usage, Verdict};
use toolspool_store::Store;

use crate::{Decision, Form, Guard, Ledger, Outcome, Plan, Request, Result};

/// One request to a model, with its retries.
///
/// Send the results in their [forms](Self::forms), and report how that ended. For as long as the
/// report returns [`Next::Retry`], drop the response and send the forms again. That happens at most
/// twice: once after a rejection, and once after a refusal.
pub struct Turn<L = Store> {
    guard: Guard<L>,
    plan: Plan,
    opted_in: Vec<String>,
    can_retry: bool,
}

/// What a host does after it has reported how an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Next {
    /// Drop the response or the error, and send the turn's forms once more.
    Retry,
    /// Give the response or the error to the caller, as it is.
    Done,
}

impl<L: Ledger> Turn<L> {
    /// Prepares `request`. The host keeps each tool's own output in its history, and gives all of
    /// them for every turn. `opted_in` names those of `OPT_IN_SIGNALS` that withhold a batch.
    pub fn begin(guard: Guard<L>, request: &Request, opted_in: Vec<String>) -> Result<Self> {
        let plan = guard.prepare(&Request {
            keeps_results: true,
            ..*request
        })?;
        Ok(Self {
            guard,
            plan,
            opted_in,
            can_retry: true,
        })
    }

    /// What to send for each result, in the order of the request.
    pub fn forms(&self) -> impl Iterator<Item = &Form> {
        self.plan.forms()
    }

    /// The plan behind the forms, which also lists what is withheld.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Whether a retry is still possible, so that it is worth holding a stream back until its first
    /// content.
    pub fn may_retry(&self) -> bool {
        self.can_retry && !self.plan.pending().is_empty()
    }

    /// Says that the caller has seen a part of a streamed answer. There is then no retry, and a
    /// refusal or a rejection changes the batch for the next turn.
    pub fn forbid_retry(&mut self) {
        self.can_retry = false;
    }

    /// Reports a response. `reason` is its finish or stop reason, as any API or framework spells it.
    pub fn finished(&mut self, reason: &str) -> Result<Next> {
        match Verdict::of_finish_reason(reason, &self.opted_in) {
            Some(verdict) => self.settle(verdict),
            None => Ok(Next::Done),
        }
    }

    /// Reports an error, with its HTTP status if that is known. `message` is the error's body, or an
    /// exception's text that holds it.
    pub fn failed(&mut self, status: Option<u16>, message: &str) -> Result<Next> {
        if let Some(verdict) = Verdict::of_error(status, message, &self.opted_in) {
            return self.settle(verdict);
        }
        self.guard.settle(&mut self.plan, &Outcome::Failed)?;
        Ok(Next::Done)
    }

    fn settle(&mut self, verdict: Verdict) -> Result<Next> {
        let outcome = Outcome::of(verdict, Usage::default(), self.can_retry);
        match self.guard.settle(&mut self.plan, &outcome)? {
            Some(Decision::Retry(_)) => Ok(Next::Retry),
            _ => Ok(Next::Done),
        }
    }
}
