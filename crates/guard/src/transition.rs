//! Moving a plan's batches from one state to another, in the ledger and in the plan.

use toolspool_records::Durability;
use toolspool_records::batches::{BatchId, Cause, Change, Identity, State, Step};

use crate::plan::PlannedResult;
use crate::{Form, Guard, Ledger, Plan, Result};

/// The states in which a batch still awaits its verdict.
pub(crate) const UNSETTLED: &[State] = &[State::Pending, State::Refused];

pub(crate) const WITHHELD: &[State] = &[State::Withheld];

pub(crate) const NOT_WITHHELD: &[State] = &[
    State::Pending,
    State::Refused,
    State::Accepted,
    State::Restored,
];

/// A change with the durability that its new state needs.
pub(crate) fn change<'a>(
    from: &'a [State],
    to: State,
    steps: &'a [Step],
    cause: Option<&'a Cause>,
) -> Change<'a> {
    // An acceptance need not be synced. It changes nothing that is sent, and if a power cut undoes
    // it, the next turn accepts the batch again.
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

impl<L: Ledger> Guard<L> {
    /// Applies `change` in the ledger, and adds its steps to the plan. Returns the batches that it
    /// applied to.
    pub(crate) fn advance(
        &self,
        plan: &mut Plan,
        batches: &[BatchId],
        change: Change,
    ) -> Result<Vec<BatchId>> {
        if batches.is_empty() {
            return Ok(Vec::new());
        }
        let changed = self.ledger.advance(batches, change)?;
        for _batch in &changed {
            plan.steps.extend(change.steps);
        }
        Ok(changed)
    }

    /// Accepts those of `batches` that are in one of the states `from`, and returns them.
    pub(crate) fn mark_accepted(
        &self,
        plan: &mut Plan,
        batches: &[BatchId],
        from: &[State],
    ) -> Result<Vec<BatchId>> {
        let acceptance = change(from, State::Accepted, &[Step::Accepted], None);
        let accepted = self.advance(plan, batches, acceptance)?;
        for result in &mut plan.results {
            if let Some(known) = &mut result.known
                && accepted.contains(&known.batch)
            {
                known.state = State::Accepted;
                known.placeholder = None;
            }
        }
        Ok(accepted)
    }

    /// Withholds the plan's pending batches, and returns those that no other request settled first.
    pub(crate) fn withhold_pending(
        &self,
        plan: &mut Plan,
        steps: &[Step],
        cause: Option<&Cause>,
    ) -> Result<Vec<BatchId>> {
        let pending = plan.pending();
        let withholding = change(UNSETTLED, State::Withheld, steps, cause);
        let withheld = self.advance(plan, &pending, withholding)?;
        self.refresh(plan)?;
        Ok(withheld)
    }

    /// Reads the plan's results from the ledger again, because other requests may have withheld or
    /// accepted some of them.
    fn refresh(&self, plan: &mut Plan) -> Result<()> {
        let identities: Vec<Identity> = plan.known().map(|known| known.identity).collect();
        let mut current = self.recall(&identities)?;
        for result in &mut plan.results {
            let Some(outdated) = &result.known else {
                continue;
            };
            let Some(known) = current.remove(&outdated.identity) else {
                continue;
            };
            // A stub stays a stub in this plan, even if an operator has restored its batch since.
            let is_stub = matches!(result.form, Form::Stub(_));
            if known.state == State::Withheld {
                *result = PlannedResult::withheld(known);
            } else if !is_stub {
                result.known = Some(known);
            }
        }
        Ok(())
    }
}
