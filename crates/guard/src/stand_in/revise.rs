//! Giving the results of a batch on record new stand-ins.

use toolspool_records::batches::{BatchId, Change, Identity, Known, Revision, StandIn};

use super::Originals;
use super::copy::{Loaded, ResultCopy};
use super::draft::Draft;
use crate::{Guard, Ledger, Plan, Result, ToolResult};

/// One result of the batch that is being revised.
pub(crate) struct Member<'a> {
    /// The result's position in the plan.
    pub index: usize,
    pub known: &'a Known,
    pub copy: &'a ResultCopy,
}

impl<L: Ledger> Guard<L> {
    /// Applies `change` to `batch`, and returns false if another request has changed the batch first.
    ///
    /// `shape` gets a draft that leaves each result whole, and may alter the drafts. It returns the
    /// positions among them of the results that get a new stand-in. The plan's forms are out of date
    /// afterwards, until it is refreshed.
    pub(crate) fn revise(
        &self,
        plan: &mut Plan,
        batch: &BatchId,
        change: Change,
        shape: impl FnOnce(&[Member], &mut [Draft]) -> Vec<usize>,
    ) -> Result<bool> {
        let members = members_of(plan, batch);
        let mut copies = Vec::with_capacity(members.len());
        for member in &members {
            copies.push(member.copy.load(&self.ledger)?);
        }
        let results: Vec<ToolResult> = copies.iter().map(Loaded::result).collect();

        let subjects = self.subjects_of_receipts(&results)?;
        let mut drafts = Vec::with_capacity(members.len());
        for (member, result) in members.iter().zip(results) {
            let mut draft = self.draft(result, &subjects);
            draft.originals = member.known.original.clone().map(|text| Originals {
                text,
                attachments: member.known.attachments.clone(),
            });
            drafts.push(draft);
        }

        let chosen = shape(&members, &mut drafts);
        let chosen_drafts: Vec<&Draft> = chosen.iter().map(|&position| &drafts[position]).collect();
        let batch_len = members.len().max(1);
        let written = self.write_stand_ins(&chosen_drafts, batch_len, plan.reach.borrow())?;

        let identities = chosen
            .iter()
            .map(|&position| members[position].known.identity);
        let stand_ins: Vec<(Identity, StandIn)> = identities.zip(written.stand_ins).collect();
        let revision = Revision {
            batch,
            change,
            stand_ins: &stand_ins,
            originals: &written.originals,
        };
        let is_revised = self.ledger.revise(&revision, written.syncing)?;
        if is_revised {
            plan.steps.extend(change.steps);
        }
        Ok(is_revised)
    }
}

/// The results of `batch` that can be given a new stand-in.
fn members_of<'a>(plan: &'a Plan, batch: &BatchId) -> Vec<Member<'a>> {
    let mut members = Vec::new();
    for (index, result) in plan.results.iter().enumerate() {
        if let Some(known) = &result.known
            && let Some(copy) = &result.copy
            && known.batch == *batch
        {
            members.push(Member { index, known, copy });
        }
    }
    members
}
