//! Finding the results that the provider has not seen, among those that are not on record.
//!
//! An assistant turn after a result does not show that the result was sent, since clients make turns
//! up and put calls between results. But in a conversation that the guard knows, it has seen all
//! that was sent.

use toolspool_dialects::Api;

use super::{Novelty, Standing, end_of_known, is_from_format_1, round_start};
use crate::identity;
use crate::stand_in::draft::{mend, share_out};
use crate::{Guard, Ledger, Request, Result};

/// One round seldom has more results than this. A longer stretch without a record is taken to have
/// reached the provider by another way.
const MAX_ROUND_RESULTS: usize = 16;

impl<L: Ledger> Guard<L> {
    /// Gives each unguarded result that the provider has not seen its novelty.
    pub(super) fn find_new(&self, request: &Request, standings: &mut [Standing]) -> Result<()> {
        let (start, novelty) = self.start_of_new(request, standings)?;
        let start = start.max(request.signed);
        let inserted = inserted_results(request, standings);

        // The guard of format 1 sent some results without a record of them.
        let newest_record = standings.iter().rev().find_map(Standing::record);
        let has_gaps = newest_record.is_some_and(is_from_format_1);

        for (index, standing) in standings.iter_mut().enumerate() {
            if !matches!(standing, Standing::Unguarded) || request.results[index].for_code {
                continue;
            }
            if index >= request.answered {
                *standing = Standing::New(Novelty::Fresh);
            } else if index >= start && has_gaps && index < round_start(request) {
                *standing = Standing::New(Novelty::Doubtful);
            } else if index >= start {
                *standing = Standing::New(novelty);
            } else if request.bounds_old && self.needs_change(request, index) {
                *standing = Standing::New(Novelty::Inherited);
            } else if inserted.contains(&index) {
                *standing = Standing::New(Novelty::Substituted);
            }
        }
        Ok(())
    }

    /// The index from which the results are new, and the novelty of those that a turn follows.
    fn start_of_new(&self, request: &Request, standings: &[Standing]) -> Result<(usize, Novelty)> {
        let end_of_known = end_of_known(standings);
        if end_of_known > 0 {
            return Ok((end_of_known, Novelty::Fresh));
        }
        if request.answered > 0 && self.has_seen_opening(request)? {
            // A longer history is of another conversation, which has the same opening.
            let is_first_round = request.answered <= MAX_ROUND_RESULTS;
            let start = if is_first_round {
                0
            } else {
                round_start(request)
            };
            return Ok((start, Novelty::Fresh));
        }
        if request.interleaves {
            return Ok((round_start(request), Novelty::Doubtful));
        }
        Ok((request.answered, Novelty::Fresh))
    }

    /// Whether the result at `index` is too large or invalid to be sent as it is.
    fn needs_change(&self, request: &Request, index: usize) -> bool {
        let mut drafts = [self.draft(request.results[index], &[])];
        share_out(&mut drafts, usize::MAX);
        mend(&mut drafts, Api::named(request.api), 0);
        drafts[0].is_changed()
    }

    fn has_seen_opening(&self, request: &Request) -> Result<bool> {
        let opening = identity::of_opening(request.conversation);
        Ok(!self.ledger.sightings(&[opening])?.is_empty())
    }
}

/// The indexes of the results that the client has put between results on record, as it may when a
/// tool ends late.
fn inserted_results(request: &Request, standings: &[Standing]) -> Vec<usize> {
    // Such a host has no record of the inherited results that go whole.
    if request.bounds_old {
        return Vec::new();
    }
    let is_current_record = |standing: &Standing| {
        standing
            .record()
            .is_some_and(|known| !is_from_format_1(known))
    };
    let Some(first) = standings.iter().position(is_current_record) else {
        return Vec::new();
    };
    let between = first.max(request.signed)..end_of_known(standings);
    let inserted: Vec<usize> = between
        .filter(|&index| matches!(standings[index], Standing::Unguarded))
        .collect();
    if inserted.len() > MAX_ROUND_RESULTS {
        return Vec::new();
    }
    inserted
}
