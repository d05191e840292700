//! What to send for each result of a request.

use std::collections::BTreeSet;

use toolspool_records::ResultId;
use toolspool_records::batches::{BatchId, Known, State, Step};

use crate::Purpose;
use crate::bounds::purged_view;
use crate::stub::purged_stub;
use crate::transition::UNSETTLED;

/// What is sent for one result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// The result is sent as it is.
    Whole,
    /// This text replaces the result's text. The result's attachments stay.
    View(String),
    /// This text replaces the result's text and attachments. Its call id and error flag stay.
    Stub(String),
}

/// A request that is on record and may be sent. The guard needs the plan back with the verdict.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) results: Vec<PlannedResult>,
    /// How many of the results an assistant turn follows.
    pub(crate) answered: usize,
    /// How many withheld batches the request carries apart from `results`.
    pub(crate) withheld_before: usize,
    pub(crate) purpose: Purpose,
    /// The batches whose one retry is this request.
    pub(crate) retried_batches: Vec<BatchId>,
    /// The steps that [`Self::take_steps`] has yet to return.
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub(crate) struct PlannedResult {
    pub form: Form,
    /// The result's record. A result that was sent before the guard was in use has none.
    pub known: Option<Known>,
}

/// A result that a plan sends as a stub.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Withheld {
    /// The batch that the result was withheld with.
    pub batch: BatchId,
    /// The id of the tool call. It is empty if the API has no call ids.
    pub call_id: String,
    /// The tool's name.
    pub tool: String,
    /// The id under which the result's text is stored.
    pub original: ResultId,
}

impl PlannedResult {
    /// Plans a result that the guard has no record of.
    pub fn unknown() -> Self {
        Self {
            form: Form::Whole,
            known: None,
        }
    }

    /// Plans a result that is on record. The result's `text` is needed only if its view was purged.
    pub fn known(mut known: Known, text: &[u8]) -> Self {
        if known.state == State::Withheld {
            return Self::withheld(known);
        }
        let form = if let Some(view) = known.replacement.take() {
            Form::View(view)
        } else if let Some(view_bytes) = known.view_bytes {
            let max_bytes = text.len().min(view_bytes as usize);
            Form::View(purged_view(text, max_bytes))
        } else {
            Form::Whole
        };
        Self {
            form,
            known: Some(known),
        }
    }

    /// Plans a result whose batch is withheld.
    pub fn withheld(mut known: Known) -> Self {
        let stub = match known.replacement.take() {
            Some(stub) => stub,
            None => purged_stub(known.failed),
        };
        Self {
            form: Form::Stub(stub),
            known: Some(known),
        }
    }
}

impl Plan {
    /// The form of each result, in the order of the request.
    pub fn forms(&self) -> impl Iterator<Item = &Form> {
        self.results.iter().map(|result| &result.form)
    }

    /// For each result, the text that a host saves in its history until the verdict. A result that
    /// has its verdict has no placeholder.
    ///
    /// A placeholder is the whole stub, so a history that a crash cuts short still says where the
    /// result is.
    pub fn placeholders(&self) -> impl Iterator<Item = Option<&str>> {
        self.results
            .iter()
            .map(|result| result.known.as_ref()?.placeholder.as_deref())
    }

    /// The batches that a response to this request judges.
    pub fn pending(&self) -> Vec<BatchId> {
        self.unanswered_batches(UNSETTLED)
    }

    /// Whether the guard has any use for this request's verdict.
    pub fn wants_verdict(&self) -> bool {
        self.purpose != Purpose::Inspect && self.known().next_back().is_some()
    }

    /// The steps that this request has put on record since the last call. A step appears once for
    /// each batch that took it.
    pub fn take_steps(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.steps)
    }

    /// The results that are sent as stubs, oldest first.
    pub fn withheld(&self) -> impl DoubleEndedIterator<Item = Withheld> {
        self.known()
            .filter(|known| known.state == State::Withheld)
            .map(|known| Withheld {
                batch: known.batch.clone(),
                call_id: known.call_id.clone(),
                tool: known.tool.clone(),
                original: known.original.clone(),
            })
    }

    /// The records of the results that have one, oldest first.
    pub(crate) fn known(&self) -> impl DoubleEndedIterator<Item = &Known> {
        records_of(&self.results)
    }

    /// The request's batches that are in one of `states`.
    pub(crate) fn batches(&self, states: &[State]) -> Vec<BatchId> {
        batches_of(&self.results, states)
    }

    /// The request's batches that are in one of `states`, and that no assistant turn follows.
    pub(crate) fn unanswered_batches(&self, states: &[State]) -> Vec<BatchId> {
        batches_of(&self.results[self.answered..], states)
    }
}

fn records_of(results: &[PlannedResult]) -> impl DoubleEndedIterator<Item = &Known> {
    results.iter().filter_map(|result| result.known.as_ref())
}

fn batches_of(results: &[PlannedResult], states: &[State]) -> Vec<BatchId> {
    let distinct: BTreeSet<&BatchId> = records_of(results)
        .filter(|known| states.contains(&known.state))
        .map(|known| &known.batch)
        .collect();
    distinct.into_iter().cloned().collect()
}
