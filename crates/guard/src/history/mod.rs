//! Telling the results of a request apart: those on record, those that are new, and those that were
//! sent before the guard was in use.

pub(crate) mod edits;
mod unseen;

use std::collections::{HashMap, HashSet};

use memchr::memmem;
use toolspool_dialects::Api;
use toolspool_records::batches::{Identity, Known, State};

use self::edits::{Margins, may_be_same, same_result};
use crate::identity::Keys;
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
    /// The client has put it in place of an old result, as when it prunes its history, or between
    /// old results. It goes as the client has it, but the provider has yet to judge it.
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
            let identity = if former.is_some_and(is_from_format_1) {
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
            let Some(margins) = self.margins_around(&known, result.text, keys)? else {
                continue;
            };
            if !self.has_other_images(&known, result, keys) {
                return Ok(Standing::Known(Box::new(known), margins));
            }
            has_old_text = true;
        }

        if age == Age::Newest || has_old_text {
            return Ok(Standing::New(Novelty::Fresh));
        }
        if age == Age::Unclear {
            return Ok(standing_of_unclear(whole, result));
        }

        // A result that was sent whole has no copy to compare with. It keeps its verdict unless it
        // has plainly gained something, which the provider has not judged.
        let is_same = |known: &Known| {
            let bytes = known.bytes as usize;
            let has_grown = result.text.len() > bytes && !may_be_same(bytes, result.text.len());
            let has_gained = has_grown || self.has_other_images(known, result, keys);
            known.state == State::Withheld || !has_gained
        };
        Ok(match whole.into_iter().find(is_same) {
            Some(known) => Standing::known(known),
            None => Standing::New(Novelty::Substituted),
        })
    }

    /// Whether `result` has an image that the form of `known` does not stand for. A client may drop
    /// the images of an old result, as for a model that takes none.
    fn has_other_images(&self, known: &Known, result: &ToolResult, keys: &Keys) -> bool {
        let is_unchanged = keys.attachments_hash == known.attachments_hash;
        // Format 1 recorded no hash of the images.
        if is_unchanged || result.attachments.is_empty() || is_from_format_1(known) {
            return false;
        }
        // A stub also stands for a part of its images. A note is tied to the index of one.
        if known.state == State::Withheld
            && let Some(id) = &known.attachments
            && let Ok(stored) = self.ledger.read(id)
        {
            let is_new = |json: &&str| memmem::find(&stored, json.as_bytes()).is_none();
            return result.attachments.iter().any(is_new);
        }
        true
    }

    /// What `text` has around the original of `known`, or `None` if it is another result.
    fn margins_around(&self, known: &Known, text: &[u8], keys: &Keys) -> Result<Option<Margins>> {
        let Some(id) = &known.original else {
            return Ok(None);
        };
        if !is_replacement_purged(known) {
            let has_same_images =
                keys.attachments_hash.is_some() && keys.attachments_hash == known.attachments_hash;
            match self.ledger.read(id) {
                Ok(original) => return Ok(same_result(&original, text, has_same_images)),
                Err(error) if known.replacement.is_some() => return Err(error),
                // The result has only notes, and its original was purged.
                Err(_) => {}
            }
        }
        // Only the size is left to compare with, and a purge must let nothing through.
        if may_be_same(known.bytes as usize, text.len()) {
            return Ok(Some(Margins::default()));
        }
        Ok(None)
    }
}

/// The standing of a result that may be one of the `whole` results with an edit, or another run's.
fn standing_of_unclear(whole: Vec<Known>, result: &ToolResult) -> Standing {
    let may_be_it = |known: &Known| may_be_same(known.bytes as usize, result.text.len());
    match whole.into_iter().find(may_be_it) {
        // Another run's result must not take over a verdict that lets it through.
        Some(known) if matches!(known.state, State::Accepted | State::Restored) => {
            Standing::New(Novelty::Substituted)
        }
        Some(known) => Standing::known(known),
        None => Standing::New(Novelty::Fresh),
    }
}

/// Whether the record was made by the guard of format 1, which recorded no place.
pub(crate) fn is_from_format_1(known: &Known) -> bool {
    known.place.is_none()
}

/// Format 1 of the store has one record for all the commands of one call, and it stands for them all.
fn leave_parts_of_former_results(request: &Request, standings: &mut [Standing]) {
    // Only this API has such calls. In the others, results that have one id are of different calls.
    if Api::named(request.api) != Some(Api::Responses) {
        return;
    }
    let mut former_call = None;
    for (result, standing) in request.results.iter().zip(standings) {
        let starts_commands = result.former_text.is_some() && !result.has_text_in_blocks;
        match standing.record() {
            Some(known) if is_from_format_1(known) && starts_commands => {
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

/// Whether the result should have a stub or a view, which was purged.
pub(crate) fn is_replacement_purged(known: &Known) -> bool {
    let needs_text = known.state == State::Withheld || known.view_bytes.is_some();
    needs_text && known.replacement.is_none()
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

#[cfg(test)]
mod tests {
    use toolspool_records::batches::BatchId;

    use super::*;

    /// Whether a new result is still guarded after one of format 1 that has the same call id.
    fn is_guarded_after_former(api: Api, has_text_in_blocks: bool) -> bool {
        let former = Known {
            identity: Identity([0; 32]),
            place: None,
            batch: BatchId::random(),
            state: State::Accepted,
            call_id: String::new(),
            tool: String::new(),
            failed: false,
            bytes: 0,
            attachments_hash: None,
            view_bytes: None,
            original: None,
            attachments: None,
            notes: Vec::new(),
            replacement: None,
            placeholder: None,
        };
        let result = ToolResult {
            former_text: Some(b"text"),
            has_text_in_blocks,
            ..ToolResult::default()
        };
        let request = Request {
            api: api.name(),
            results: &[result, result],
            ..Request::default()
        };
        let mut standings = [Standing::known(former), Standing::New(Novelty::Fresh)];
        leave_parts_of_former_results(&request, &mut standings);
        matches!(standings[1], Standing::New(_))
    }

    #[test]
    fn a_record_of_format_1_stands_only_for_the_commands_of_its_own_call() {
        assert!(!is_guarded_after_former(Api::Responses, false));
        assert!(is_guarded_after_former(Api::Responses, true));
        assert!(is_guarded_after_former(Api::Gemini, false));
    }
}
