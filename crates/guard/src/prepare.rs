//! Making the plan for a request, before the request is sent.

use std::collections::HashMap;
use std::sync::Arc;

use toolspool_dialects::Api;
use toolspool_records::batches::{BatchId, Identity, Known, State};

use crate::history::Standing;
use crate::identity::{self, Keys};
use crate::plan::PlannedResult;
use crate::request::OwnedReach;
use crate::stand_in::copy::ResultCopy;
use crate::stand_in::draft::valid_text;
use crate::transition::{UNSETTLED, WITHHELD, change};
use crate::{Error, Form, Guard, Ledger, Plan, Request, Result, ToolResult};

impl<L: Ledger> Guard<L> {
    /// Stages the request's new results, and says what to send for every result. After an error,
    /// nothing may be sent.
    pub fn prepare(&self, request: &Request) -> Result<Plan> {
        let result_count = request.results.len();
        let request = &Request {
            answered: request.answered.min(result_count),
            signed: request.signed.min(result_count),
            ..*request
        };
        let mut plan = Plan {
            api: Api::named(request.api),
            reach: OwnedReach::of(request.reach),
            answered: request.answered,
            signed: request.signed,
            withheld_before: request.withheld_before,
            purpose: request.purpose,
            ..Plan::default()
        };
        if request.results.is_empty() {
            if !request.conversation.is_empty() {
                plan.opening = Some(identity::of_opening(request.conversation));
            }
            return Ok(plan);
        }

        let keys = identity::keys(request);
        let standings = self.recall_or_stage(request, &keys, &mut plan.steps)?;
        for (index, standing) in standings.into_iter().enumerate() {
            let result = &request.results[index];
            let planned = self.plan_result(standing, result, &keys[index], plan.api);
            plan.results.push(planned);
        }
        self.write_missing_stubs(&mut plan)?;
        Ok(plan)
    }

    /// The plan for a batch whose placeholders a host finds in its history after a crash.
    ///
    /// No form is [`Form::Whole`], because the host no longer has the results: a whole result comes
    /// back as a view that holds all of its text. If the plan has [pending](Plan::pending) batches,
    /// send it and report the verdict. Otherwise its forms are final.
    pub fn resume(&self, batch: &BatchId, withheld_before: usize) -> Result<Plan> {
        let mut results = Vec::new();
        for mut known in self.ledger.recall_batch(batch)? {
            if known.replacement.is_none() && known.state != State::Withheld {
                let not_stored = || Error::NotStored(batch.clone());
                let original = self
                    .ledger
                    .read(known.original.as_ref().ok_or_else(not_stored)?)?;
                known.replacement = Some(String::from_utf8_lossy(&original).into());
            }
            // The result is withheld or has its replacement, so no text is needed.
            let mut result = PlannedResult::whole(0, 0);
            result.follow(known, &[]);
            results.push(result);
        }
        if results.is_empty() {
            return Err(Error::UnknownBatch(batch.to_string()));
        }
        Ok(Plan {
            results,
            withheld_before,
            ..Plan::default()
        })
    }

    /// The records among `identities`, by identity.
    pub(crate) fn recall(&self, identities: &[Identity]) -> Result<HashMap<Identity, Known>> {
        let found = self.ledger.recall(identities)?.into_iter();
        Ok(found.map(|known| (known.identity, known)).collect())
    }

    fn plan_result(
        &self,
        standing: Standing,
        result: &ToolResult,
        keys: &Keys,
        api: Option<Api>,
    ) -> PlannedResult {
        let mut planned = PlannedResult::whole(result.attachments.len(), keys.image_count);
        let Standing::Known(known, margins) = standing else {
            // Mending keeps JSON valid and is the same every time, so it needs no record.
            if result.for_code && self.policy.withhold {
                planned.form = valid_text(result, api).map_or(Form::Whole, Form::View);
            }
            return planned;
        };

        let is_stored = known.original.is_some();
        let is_purged = is_stored && known.placeholder.is_none();
        let may_change = UNSETTLED.contains(&known.state) && !is_purged;
        if may_change || lacks_stub(&known) {
            planned.copy = Some(Arc::new(ResultCopy::of(result, known.original.as_ref())));
        }
        planned.margins = margins;
        planned.follow(*known, result.text);
        planned
    }

    /// Stores the results that were withheld while no request had them at hand, as by an operator.
    fn write_missing_stubs(&self, plan: &mut Plan) -> Result<()> {
        let mut batches: Vec<BatchId> = plan
            .known()
            .filter(|known| lacks_stub(known))
            .map(|known| known.batch.clone())
            .collect();
        if batches.is_empty() {
            return Ok(());
        }
        batches.sort();
        batches.dedup();
        for batch in &batches {
            self.revise_with_stubs(plan, batch, change(WITHHELD, State::Withheld, &[], None))?;
        }
        self.refresh(plan)
    }
}

/// Whether the result is withheld, but has not been stored yet.
fn lacks_stub(known: &Known) -> bool {
    known.state == State::Withheld && known.original.is_none()
}
