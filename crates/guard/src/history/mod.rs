//! Telling the results of a request apart: those on record, those that are new, and those that were
//! sent before the guard was in use.

pub(crate) mod edits;

use std::collections::{HashMap, HashSet};

use toolspool_dialects::Api;
use toolspool_records::batches::{Identity, Known, State};

use self::edits::{Margins, may_be_same, same_result};
use crate::identity::{self, Keys};
use crate::stand_in::draft::share_out;
use crate::{Guard, Ledger, Request, Result, ToolResult};

/// What one result of a request is to the guard.
pub(crate) enum Standing {
    /// The result is on record. The margins are what its client has since added around it.
    Known(Box<Known>, Margins),
    /// The result must be staged.
    New(Novelty),
    /// The result is sent as it is. It was sent before the guard was in use, or it is meant for the
    /// model's code.
    Unguarded,
}

/// In which way a result is new.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Novelty {
    /// The provider has never seen it.
    Fresh,
    /// It is either of the newest round, or was sent before the guard was in use. So it is guarded,
    /// but not bounded.
    Doubtful,
    /// The client has put it in place of an old result, as when it prunes its history. It goes as
    /// the client has it, but the provider has yet to judge it.
    Substituted,
    /// The model has answered it, but through a guard with another ledger. It needs its view again.
    Inherited,
}

/// Whether a changed result is one that the model has had before.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Age {
    Old,
    /// It is an old result, or a new one of another run that has the same call ids.
    Unclear,
    Newest,
}

impl Standing {
    pub fn known(known: Known) -> Self {
        Self::Known(Box::new(known), Margins::default())
    }

    pub fn record(&self) -> Option<&Known> {
        match self {
            Self::Known(known, _) => Some(known),
            Self::New(_) | Self::Unguarded => None,
        }
    }
}

impl<L: Ledger> Guard<L> {
    /// The standing of each result of `request`.
    pub(crate) fn standings(&self, request: &Request, keys: &[Keys]) -> Result<Vec<Standing>> {
        let mut standings = self.find_unchanged(keys)?;
        self.find_edited(request, keys, &mut standings)?;
        self.find_new(request, &mut standings)?;
        leave_parts_of_former_results(request, &mut standings);
        Ok(standings)
    }

    /// Finds the results that are on record just as they are. The others are unguarded so far.
    fn find_unchanged(&self, keys: &[Keys]) -> Result<Vec<Standing>> {
        let mut identities: Vec<Identity> = Vec::with_capacity(keys.len());
        for keys in keys {
            identities.push(keys.identity);
            if keys.former_identity != keys.identity {
                identities.push(keys.former_identity);
            }
        }
        let mut records = self.recall(&identities)?;

        let mut standings = Vec::with_capacity(keys.len());
        for keys in keys {
            // A newer record under the former identity is of another result, which lacks the images.
            let former = records.get(&keys.former_identity);
            let identity = if former.is_some_and(|known| known.place.is_none()) {
                keys.former_identity
            } else {
                keys.identity
            };
            let known = records.remove(&identity);
            standings.push(known.map_or(Standing::Unguarded, Standing::known));
        }
        Ok(standings)
    }

    /// Finds the results whose call is on record with other content.
    fn find_edited(
        &self,
        request: &Request,
        keys: &[Keys],
        standings: &mut [Standing],
    ) -> Result<()> {
        // Another run of the same task has the same counter ids, with results of its own. So among
        // the newest results, such an id says nothing.
        let mut changed = Vec::new();
        for (index, standing) in standings.iter().enumerate() {
            let is_telling = !keys[index].has_counter_id || index < request.answered;
            if is_telling && standing.record().is_none() && !request.results[index].for_code {
                changed.push(index);
            }
        }
        if changed.is_empty() {
            return Ok(());
        }

        let records = standings.iter().filter_map(Standing::record);
        let taken: HashSet<Identity> = records.map(|known| known.identity).collect();
        let places: Vec<&str> = changed.iter().map(|&index| &*keys[index].place).collect();
        let mut candidates: HashMap<String, Vec<Known>> = HashMap::new();
        for known in self.ledger.recall_at(&places)? {
            if !taken.contains(&known.identity) {
                let place = known.place.as_ref().unwrap_or(&known.call_id);
                candidates.entry(place.clone()).or_default().push(known);
            }
        }

        let newest_round = round_start(request).max(end_of_known(standings));
        for index in changed {
            let Some(candidates) = candidates.remove(&keys[index].place) else {
                continue;
            };
            let age = if index >= request.answered {
                Age::Newest
            } else if index >= newest_round && keys[index].has_counter_id {
                Age::Unclear
            } else {
                Age::Old
            };
            standings[index] =
                self.choose(candidates, &request.results[index], &keys[index], age)?;
        }
        Ok(())
    }

    /// The standing of a changed result, given the records that have its place.
    fn choose(
        &self,
        mut candidates: Vec<Known>,
        result: &ToolResult,
        keys: &Keys,
        age: Age,
    ) -> Result<Standing> {
        candidates.sort_by_key(|known| (precedence(known.state), known.identity.0));
        let (replaced, whole): (Vec<Known>, Vec<Known>) =
            candidates.into_iter().partition(is_replaced);

        let mut has_old_text = false;
        for known in replaced {
            let Some(margins) = self.margins_around(&known, result.text)? else {
                continue;
            };
            // A client may drop the images of an old result, as for a model that takes none. Format
            // 1 recorded no hash of them.
            let has_other_images = keys.attachments_hash.is_some()
                && keys.attachments_hash != known.attachments_hash
                && known.place.is_some();
            if !has_other_images {
                return Ok(Standing::Known(Box::new(known), margins));
            }
            has_old_text = true;
        }

        if age == Age::Newest || has_old_text {
            return Ok(Standing::New(Novelty::Fresh));
        }
        // A result that is sent whole goes as the client has it, so its text need not be compared.
        let may_be_it =
            |known: &Known| age == Age::Old || may_be_same(known.bytes as usize, result.text.len());
        Ok(match whole.into_iter().find(may_be_it) {
            Some(known) => Standing::known(known),
            None if age == Age::Old => Standing::New(Novelty::Substituted),
            None => Standing::New(Novelty::Fresh),
        })
    }

    /// What `text` has around the original of `known`, or `None` if it is another result.
    fn margins_around(&self, known: &Known, text: &[u8]) -> Result<Option<Margins>> {
        if !may_be_same(known.bytes as usize, text.len()) {
            return Ok(None);
        }
        let is_purged = known.replacement.is_none()
            && (known.state == State::Withheld || known.view_bytes.is_some());
        match &known.original {
            // There is nothing left to compare with, and a purge must let nothing through.
            Some(_) if is_purged => Ok(Some(Margins::default())),
            Some(id) => match self.ledger.read(id) {
                Ok(original) => Ok(same_result(&original, text)),
                // The original of a result that has only notes was purged. Its text goes whole.
                Err(_) if known.replacement.is_none() => Ok(Some(Margins::default())),
                Err(error) => Err(error),
            },
            None => Ok(None),
        }
    }

    /// Finds the results that the provider has not seen.
    fn find_new(&self, request: &Request, standings: &mut [Standing]) -> Result<()> {
        let answered = request.answered;
        let round_start = round_start(request);

        // An assistant turn after a result does not show that the result was sent, since clients
        // make turns up and put calls between results. In a conversation that the guard knows, it
        // has seen all that was sent.
        let end_of_known = end_of_known(standings);
        let (start, novelty) = if end_of_known > 0 {
            (end_of_known, Novelty::Fresh)
        } else if round_start < answered && self.has_seen_opening(request)? {
            (round_start, Novelty::Fresh)
        } else if request.interleaves {
            (round_start, Novelty::Doubtful)
        } else {
            (answered, Novelty::Fresh)
        };
        let start = start.max(request.signed);

        // The guard of format 1 sent some results without a record of them.
        let newest_record = standings.iter().rev().find_map(Standing::record);
        let has_gaps = newest_record.is_some_and(|known| known.place.is_none());

        for (index, standing) in standings.iter_mut().enumerate() {
            if !matches!(standing, Standing::Unguarded) || request.results[index].for_code {
                continue;
            }
            if index >= answered {
                *standing = Standing::New(Novelty::Fresh);
            } else if index >= start && has_gaps && index < round_start {
                *standing = Standing::New(Novelty::Doubtful);
            } else if index >= start {
                *standing = Standing::New(novelty);
            } else if request.bounds_old && self.needs_change(request, index) {
                *standing = Standing::New(Novelty::Inherited);
            }
        }
        Ok(())
    }

    /// Whether the result at `index` is too large or invalid to be sent as it is.
    fn needs_change(&self, request: &Request, index: usize) -> bool {
        let mut drafts = [self.draft(request.results[index], &[])];
        share_out(&mut drafts, usize::MAX);
        let [mut draft] = drafts;
        draft.mend(Api::named(request.api));
        draft.is_changed()
    }

    fn has_seen_opening(&self, request: &Request) -> Result<bool> {
        let opening = identity::of_opening(request.conversation);
        Ok(!self.ledger.sightings(&[opening])?.is_empty())
    }
}

/// Format 1 of the store has one record for all the commands of one call, and it stands for them all.
fn leave_parts_of_former_results(request: &Request, standings: &mut [Standing]) {
    let mut former_call = None;
    for (result, standing) in request.results.iter().zip(standings) {
        match standing.record() {
            Some(known) if known.place.is_none() && result.former_text.is_some() => {
                former_call = Some(result.call_id);
            }
            None if former_call == Some(result.call_id) => *standing = Standing::Unguarded,
            _ => former_call = None,
        }
    }
}

fn round_start(request: &Request) -> usize {
    request.round_start.unwrap_or(request.answered)
}

/// The index after the last result whose call is on record.
fn end_of_known(standings: &[Standing]) -> usize {
    let is_on_record = |standing: &Standing| !matches!(standing, Standing::Unguarded);
    let last = standings.iter().rposition(is_on_record);
    last.map_or(0, |index| index + 1)
}

/// Whether something is sent in place of the result, or of a part of it.
fn is_replaced(known: &Known) -> bool {
    let has_stub = known.state == State::Withheld && known.original.is_some();
    has_stub || known.view_bytes.is_some() || !known.notes.is_empty()
}

/// Of several records that a result may belong to, the one with the lowest number is chosen.
fn precedence(state: State) -> u8 {
    match state {
        State::Withheld => 0,
        State::Accepted | State::Restored => 1,
        State::Pending | State::Refused | State::Mended | State::Rejected => 2,
    }
}
