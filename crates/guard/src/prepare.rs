//! Making the plan for a request, before the request is sent.

use std::collections::HashMap;

use toolspool_records::batches::{BatchId, Identity, Known, NewBatch, State, Step};

use crate::identity::identities;
use crate::plan::PlannedResult;
use crate::policy::Bound;
use crate::stage::Unstaged;
use crate::{Error, Guard, Ledger, Plan, Purpose, Request, Result};

/// The records of a request's results, by identity.
pub(crate) type KnownResults = HashMap<Identity, Known>;

impl<L: Ledger> Guard<L> {
    /// Stages the request's new results, and says what to send for every result. After an error,
    /// nothing may be sent.
    pub fn prepare(&self, request: &Request) -> Result<Plan> {
        let identities = identities(request);
        let (mut known, steps) = self.recall_or_stage(request, &identities)?;

        let mut results = Vec::with_capacity(identities.len());
        for (identity, result) in identities.iter().zip(request.results) {
            results.push(match known.remove(identity) {
                Some(known) => PlannedResult::known(known, result.text),
                None => PlannedResult::unknown(),
            });
        }
        let mut plan = Plan {
            answered: request.answered.min(results.len()),
            results,
            withheld_before: request.withheld_before,
            purpose: request.purpose,
            retried_batches: Vec::new(),
            steps,
        };

        if plan.purpose != Purpose::Inspect {
            self.accept_answered(&mut plan)?;
        }
        Ok(plan)
    }

    /// The plan for a batch whose placeholders a host finds in its history after a crash.
    ///
    /// No form is [`Form::Whole`](crate::Form::Whole), because the host no longer has the results:
    /// a whole result comes back as a view that holds all of its text. If the plan has
    /// [pending](Plan::pending) batches, send it and report the verdict. Otherwise its forms are
    /// final.
    pub fn resume(&self, batch: &BatchId, withheld_before: usize) -> Result<Plan> {
        let mut results = Vec::new();
        for mut known in self.ledger.recall_batch(batch)? {
            if known.replacement.is_none() && known.state != State::Withheld {
                let original = self.ledger.read(&known.original)?;
                known.replacement = Some(String::from_utf8_lossy(&original).into());
            }
            // The result is withheld or has its replacement, so no text is needed.
            results.push(PlannedResult::known(known, &[]));
        }
        if results.is_empty() {
            return Err(Error::UnknownBatch(batch.to_string()));
        }
        Ok(Plan {
            results,
            answered: 0,
            withheld_before,
            purpose: Purpose::Generate,
            retried_batches: Vec::new(),
            steps: Vec::new(),
        })
    }

    pub(crate) fn recall(&self, identities: &[Identity]) -> Result<KnownResults> {
        let found = self.ledger.recall(identities)?;
        Ok(found.into_iter().map(keyed_by_identity).collect())
    }

    /// Stages the request's new results, if it has any. Returns the records of its results, and the
    /// steps that were taken.
    fn recall_or_stage(
        &self,
        request: &Request,
        identities: &[Identity],
    ) -> Result<(KnownResults, Vec<Step>)> {
        // Staging fails if another request has staged one of the results first. The next round then
        // knows at least one more result, so the loop ends.
        loop {
            let mut known = self.recall(identities)?;
            let Some((batch, syncing)) = self.new_batch(request, identities, &known)? else {
                return Ok((known, Vec::new()));
            };
            if self.ledger.stage(&batch, syncing)? {
                let staged = self.ledger.recall_batch(&batch.id)?;
                known.extend(staged.into_iter().map(keyed_by_identity));
                return Ok((known, vec![Step::Staged]));
            }
        }
    }

    /// Makes a batch of the results that are not on record, and writes their originals.
    ///
    /// An unknown result that an assistant turn follows was sent before the guard was in use. It is
    /// left alone, because changing it would rewrite history.
    fn new_batch(
        &self,
        request: &Request,
        identities: &[Identity],
        known: &KnownResults,
    ) -> Result<Option<(NewBatch, L::Syncing)>> {
        let mut unstaged = Vec::new();
        let mut budget = self.policy.batch_budget;
        let all_results = identities.iter().zip(request.results);
        for (&identity, result) in all_results.skip(request.answered) {
            let Some(known) = known.get(&identity) else {
                unstaged.push(Unstaged { identity, result });
                continue;
            };
            // A result of this round that was staged earlier has used a part of the budget.
            if let Bound::View(_) = self.policy.bound(result.tool) {
                let sent_bytes = match &known.replacement {
                    Some(replacement) => replacement.len(),
                    None => result.text.len(),
                };
                budget = budget.saturating_sub(sent_bytes);
            }
        }
        if unstaged.is_empty() {
            return Ok(None);
        }

        let newest_known = identities.iter().rev().find_map(|id| known.get(id));
        let (results, syncing) = self.new_results(request, &unstaged, budget)?;
        let batch = NewBatch {
            id: BatchId::random(),
            api: request.api.into(),
            previous: newest_known.map(|known| known.batch.clone()),
            results,
        };
        Ok(Some((batch, syncing)))
    }

    /// Accepts the pending batches that the model has answered with an assistant turn.
    fn accept_answered(&self, plan: &mut Plan) -> Result<()> {
        let unanswered = plan.pending();
        let mut answered = plan.batches(&[State::Pending]);
        answered.retain(|batch| !unanswered.contains(batch));
        self.mark_accepted(plan, &answered, &[State::Pending])?;
        Ok(())
    }
}

fn keyed_by_identity(known: Known) -> (Identity, Known) {
    (known.identity, known)
}
