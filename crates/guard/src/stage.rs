//! Putting the new results of a request on record.

use toolspool_dialects::Api;
use toolspool_records::batches::{BatchId, Known, NewBatch, NewResult, State, Step};

use crate::history::{Novelty, Standing};
use crate::identity::Keys;
use crate::plan::images_sent;
use crate::policy::Bound;
use crate::stand_in::draft::{Draft, mend, share_out};
use crate::transition::change;
use crate::{Guard, Ledger, Purpose, Request, Result, ToolResult};

/// Old results are batches of their own, so that a refusal of the newest results does not take them
/// along.
const BATCH_KINDS: [&[Novelty]; 3] = [
    &[Novelty::Inherited],
    &[Novelty::Substituted],
    &[Novelty::Fresh, Novelty::Doubtful],
];

impl<L: Ledger> Guard<L> {
    /// Stages the request's new results, if it has any. None of the standings is new afterwards.
    pub(crate) fn recall_or_stage(
        &self,
        request: &Request,
        keys: &[Keys],
        steps: &mut Vec<Step>,
    ) -> Result<Vec<Standing>> {
        // Staging fails if another request has staged one of the results first. The next round then
        // knows at least one more result, so the loop ends.
        'recall: loop {
            let mut standings = self.standings(request, keys)?;
            let newest_known = standings.iter().rev().find_map(Standing::record);
            let mut previous = newest_known.map(|known| known.batch.clone());

            for kinds in BATCH_KINDS {
                let indexes = indexes_of(&standings, kinds);
                if indexes.is_empty() {
                    continue;
                }
                let (mut batch, syncing) = self.new_batch(request, keys, &standings, &indexes)?;
                batch.previous = previous.replace(batch.id.clone());
                if !self.ledger.stage(&batch, syncing)? {
                    continue 'recall;
                }
                steps.push(Step::Staged);
                let mut state = State::Pending;
                if kinds.contains(&Novelty::Inherited) {
                    state = State::Accepted;
                    let acceptance = change(&[State::Pending], state, &[Step::Accepted], None);
                    self.ledger
                        .advance(std::slice::from_ref(&batch.id), acceptance)?;
                }
                for (index, result) in indexes.into_iter().zip(batch.results) {
                    standings[index] = Standing::known(just_staged(result, &batch.id, state));
                }
            }
            return Ok(standings);
        }
    }

    /// Makes a batch of the results at `indexes`, and writes the originals that it needs.
    fn new_batch(
        &self,
        request: &Request,
        keys: &[Keys],
        standings: &[Standing],
        indexes: &[usize],
    ) -> Result<(NewBatch, L::Syncing)> {
        let results: Vec<ToolResult> = indexes
            .iter()
            .map(|&index| request.results[index])
            .collect();
        let subjects = self.subjects_of_receipts(&results)?;

        let may_edit = request.purpose != Purpose::Repeat;
        let mut drafts = Vec::with_capacity(indexes.len());
        for (&index, result) in indexes.iter().zip(results) {
            let mut draft = self.draft(result, &subjects);
            let is_bounded = matches!(
                standings[index],
                Standing::New(Novelty::Fresh | Novelty::Inherited)
            );
            if !may_edit || !is_bounded {
                draft.bound = Bound::Unbounded;
            }
            drafts.push(draft);
        }
        // Inherited results are of many rounds, so they have no budget in common.
        let budget = match standings[indexes[0]] {
            Standing::New(Novelty::Inherited) => usize::MAX,
            _ => self.budget_left(request, standings),
        };
        share_out(&mut drafts, budget);
        if may_edit && self.policy.withhold {
            let earlier_images = images_among(&standings[..indexes[0]], keys);
            mend(&mut drafts, Api::named(request.api), earlier_images);
        }

        // A host that does not keep its results has a placeholder for each, which is a stub.
        let needs_stand_in = |draft: &Draft| draft.is_changed() || !request.keeps_results;
        let chosen: Vec<&Draft> = drafts
            .iter()
            .filter(|draft| needs_stand_in(draft))
            .collect();
        let written = self.write_stand_ins(&chosen, drafts.len(), request.reach)?;

        let mut stand_ins = written.stand_ins.into_iter();
        let mut results = Vec::with_capacity(drafts.len());
        for (&index, draft) in indexes.iter().zip(&drafts) {
            let mut result = new_result(draft, &keys[index]);
            if needs_stand_in(draft) {
                result.stand_in = stand_ins.next();
            }
            results.push(result);
        }
        let batch = NewBatch {
            id: BatchId::random(),
            api: request.api.into(),
            previous: None,
            results,
            originals: written.originals,
        };
        Ok((batch, written.syncing))
    }

    /// The batch budget, less what the results of this round that were staged earlier have used.
    fn budget_left(&self, request: &Request, standings: &[Standing]) -> usize {
        let mut budget = self.policy.batch_budget;
        let newest = standings[request.answered..].iter();
        for known in newest.filter_map(Standing::record) {
            if let Bound::View(_) = self.policy.bound(&known.tool) {
                let replacement = known.replacement.as_ref();
                budget =
                    budget.saturating_sub(replacement.map_or(known.bytes as usize, String::len));
            }
        }
        budget
    }
}

/// At least this many images are sent in the results that have these standings.
fn images_among(standings: &[Standing], keys: &[Keys]) -> usize {
    let mut count = 0;
    for (standing, keys) in standings.iter().zip(keys) {
        // A result that is still to be staged may yet lose its images.
        if !matches!(standing, Standing::New(_)) {
            count += images_sent(keys.image_count, standing.record());
        }
    }
    count
}

/// The indexes of the results that are new in one of these ways.
fn indexes_of(standings: &[Standing], kinds: &[Novelty]) -> Vec<usize> {
    let mut indexes = Vec::new();
    for (index, standing) in standings.iter().enumerate() {
        if let Standing::New(kind) = standing
            && kinds.contains(kind)
        {
            indexes.push(index);
        }
    }
    indexes
}

/// The record of a new result that has no stand-in.
fn new_result(draft: &Draft, keys: &Keys) -> NewResult {
    NewResult {
        identity: keys.identity,
        place: keys.place.clone(),
        call_id: draft.result.call_id.into(),
        tool: draft.result.tool.into(),
        failed: draft.result.failed,
        bytes: draft.result.text.len() as u64,
        attachments_hash: keys.attachments_hash,
        subject: draft.main_answer().map(|answer| answer.subject.id.clone()),
        stand_in: None,
    }
}

/// What the ledger would recall of a result that it has just staged in `batch`.
fn just_staged(result: NewResult, batch: &BatchId, state: State) -> Known {
    let mut known = Known {
        identity: result.identity,
        place: Some(result.place),
        batch: batch.clone(),
        state,
        call_id: result.call_id,
        tool: result.tool,
        failed: result.failed,
        bytes: result.bytes,
        attachments_hash: result.attachments_hash,
        view_bytes: None,
        original: None,
        attachments: None,
        notes: Vec::new(),
        replacement: None,
        placeholder: None,
    };
    if let Some(stand_in) = result.stand_in {
        known.view_bytes = stand_in.view.as_ref().map(|view| view.text.len() as u64);
        known.original = Some(stand_in.original);
        known.attachments = stand_in.attachments;
        known.notes = stand_in.notes;
        known.replacement = stand_in.view.map(|view| view.text);
        if state == State::Pending {
            known.placeholder = Some(stand_in.stub + &stand_in.kept_fields.unwrap_or_default());
        }
    }
    known
}
