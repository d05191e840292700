//! Before a request is sent.

use std::collections::HashMap;

use toolspool_records::batches::{BatchId, Identity, Known, NewBatch, State, Step};
use toolspool_store::Syncing;

use crate::bounds::purged_view;
use crate::identity::identities;
use crate::plan::Planned;
use crate::policy::Bound;
use crate::{Error, Form, Guard, Ledger, Plan, Purpose, Request, Result};

impl<L: Ledger> Guard<L> {
    /// Stages the request's new results, and says what to send for every result. After an error nothing may be sent.
    pub fn prepare(&self, request: &Request) -> Result<Plan> {
        let identities = identities(request);
        let answered = request.answered.min(identities.len());
        // Losing a race makes at least one more result known, so this ends.
        let (mut known, steps) = loop {
            let mut known = by_identity(self.ledger.recall(&identities)?);
            let Some((batch, syncing)) = self.new_batch(request, answered, &identities, &known)?
            else {
                break (known, vec![]);
            };
            if self.ledger.stage(&batch, syncing)? {
                known.extend(by_identity(self.ledger.recall_batch(&batch.id)?));
                break (known, vec![Step::Staged]);
            }
        };
        let results = identities
            .iter()
            .zip(request.results)
            .map(|(identity, result)| match known.remove(identity) {
                Some(known) => Planned::new(known, |bytes| {
                    purged_view(result.text, bytes.min(result.text.len()))
                }),
                None => Planned {
                    form: Form::Whole,
                    known: None,
                },
            });
        let Request {
            withheld_before,
            purpose,
            ..
        } = *request;
        let mut plan = Plan {
            results: results.collect(),
            answered,
            withheld_before,
            purpose,
            retries: Vec::new(),
            steps,
        };
        if purpose != Purpose::Inspect {
            let pending = plan.pending();
            let followed = plan
                .all(&[State::Pending])
                .into_iter()
                .filter(|batch| !pending.contains(batch));
            self.mark_accepted(&mut plan, &Vec::from_iter(followed), &[State::Pending])?;
        }
        Ok(plan)
    }

    /// The plan for a batch whose placeholders a host finds in its history after a crash. Each form holds its text. If
    /// the plan has [`Plan::pending`] batches it is sent and judged again, and else its forms are final.
    pub fn resume(&self, batch: &BatchId, withheld_before: usize) -> Result<Plan> {
        let planned = |mut known: Known| -> Result<Planned> {
            if known.replacement.is_none() && known.state != State::Withheld {
                known.replacement =
                    Some(String::from_utf8_lossy(&self.ledger.read(&known.original)?).into());
            }
            Ok(Planned::new(known, |_| String::new()))
        };
        let results = self
            .ledger
            .recall_batch(batch)?
            .into_iter()
            .map(planned)
            .collect::<Result<Vec<_>>>()?;
        if results.is_empty() {
            return Err(Error::UnknownBatch(batch.to_string()));
        }
        Ok(Plan {
            results,
            answered: 0,
            withheld_before,
            purpose: Purpose::Generate,
            retries: vec![],
            steps: vec![],
        })
    }

    /// An unknown result that an assistant turn follows was sent before the guard was there, and is left alone.
    fn new_batch(
        &self,
        request: &Request,
        answered: usize,
        identities: &[Identity],
        known: &HashMap<Identity, Known>,
    ) -> Result<Option<(NewBatch, Syncing)>> {
        let (mut fresh, mut budget) = (Vec::new(), self.policy.batch_budget);
        for (identity, result) in identities.iter().zip(request.results).skip(answered) {
            match known.get(identity) {
                None => fresh.push((*identity, result)),
                Some(known) if matches!(self.policy.bound(result.tool), Bound::View(_)) => {
                    budget = budget.saturating_sub(
                        known
                            .replacement
                            .as_ref()
                            .map_or(result.text.len(), String::len),
                    );
                }
                Some(_) => {}
            }
        }
        if fresh.is_empty() {
            return Ok(None);
        }
        let previous = identities
            .iter()
            .rev()
            .find_map(|identity| Some(known.get(identity)?.batch.clone()));
        let (results, syncing) = self.draft(request, &fresh, budget)?;
        Ok(Some((
            NewBatch {
                id: BatchId::random(),
                api: request.api.into(),
                previous,
                results,
            },
            syncing,
        )))
    }
}

pub(crate) fn by_identity(known: Vec<Known>) -> HashMap<Identity, Known> {
    known
        .into_iter()
        .map(|known| (known.identity, known))
        .collect()
}
