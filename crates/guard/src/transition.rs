//! Moving a plan's batches from one state to another, in the ledger and in the plan.

use toolspool_records::Durability;
use toolspool_records::batches::{BatchId, Cause, Change, Identity, State, Step};

use crate::history::is_replacement_purged;
use crate::{Form, Guard, Ledger, Plan, Result};

/// The states in which a batch still awaits its verdict.
pub(crate) const UNSETTLED: &[State] = &[
    State::Pending,
    State::Refused,
    State::Rejected,
    State::Mended,
];

/// Those of them in which a batch has the forms that it was staged with.
pub(crate) const UNMENDED: &[State] = &[State::Pending, State::Refused, State::Rejected];

pub(crate) const MENDED: &[State] = &[State::Mended];

pub(crate) const WITHHELD: &[State] = &[State::Withheld];

pub(crate) const NOT_WITHHELD: &[State] = &[
    State::Pending,
    State::Refused,
    State::Rejected,
    State::Mended,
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
    // it, the next clean response accepts the batch again.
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

    /// Accepts the plan's batches that are in one of the states `from`, and returns them.
    pub(crate) fn mark_accepted(&self, plan: &mut Plan, from: &[State]) -> Result<Vec<BatchId>> {
        let batches = plan.batches(from);
        let acceptance = change(from, State::Accepted, &[Step::Accepted], None);
        let accepted = self.advance(plan, &batches, acceptance)?;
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

    /// Withholds `batches`, and returns those that no other request settled first.
    pub(crate) fn withhold(
        &self,
        plan: &mut Plan,
        batches: &[BatchId],
        steps: &[Step],
        cause: Option<&Cause>,
    ) -> Result<Vec<BatchId>> {
        let withholding = change(UNSETTLED, State::Withheld, steps, cause);
        let mut withheld = Vec::new();
        for batch in batches {
            if self.revise_with_stubs(plan, batch, withholding)? {
                withheld.push(batch.clone());
            }
        }
        self.refresh(plan)?;
        Ok(withheld)
    }

    /// Applies `change` to `batch`, and stores and gives a stub to each of its results that has
    /// none. Returns false if another request has changed the batch first.
    pub(crate) fn revise_with_stubs(
        &self,
        plan: &mut Plan,
        batch: &BatchId,
        change: Change,
    ) -> Result<bool> {
        self.revise(plan, batch, change, |members, _drafts| {
            let positions = 0..members.len();
            positions
                .filter(|&position| members[position].known.original.is_none())
                .collect()
        })
    }

    /// Reads the plan's results from the ledger again, because this request or another has changed
    /// some of them.
    pub(crate) fn refresh(&self, plan: &mut Plan) -> Result<()> {
        let identities: Vec<Identity> = plan.known().map(|known| known.identity).collect();
        let mut current = self.recall(&identities)?;
        for result in &mut plan.results {
            let Some(outdated) = &result.known else {
                continue;
            };
            let Some(known) = current.remove(&outdated.identity) else {
                continue;
            };
            if known.state == State::Withheld {
                result.follow(known, &[]);
                continue;
            }
            // A stub stays a stub in this plan, even if an operator has restored its batch since.
            if matches!(result.form, Form::Stub(_)) {
                continue;
            }
            // The form of a purged view cannot be made again without the result's text.
            if result.copy.is_some() && !is_replacement_purged(&known) {
                result.follow(known, &[]);
            } else {
                result.known = Some(known);
            }
        }
        Ok(())
    }
}
