//! What to send for each result of a request.

use std::collections::BTreeSet;

use toolspool_records::ResultId;
use toolspool_records::batches::{BatchId, Known, State, Step};

use crate::Purpose;
use crate::stub::purged_stub;

/// What is sent for one result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// The result as it is.
    Whole,
    /// This, in place of its text.
    View(String),
    /// This, in place of all of it but its call id and its error flag.
    Stub(String),
}

/// A request that is on record and may be sent. The guard needs it back with the verdict.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) results: Vec<Planned>,
    pub(crate) answered: usize,
    pub(crate) withheld_before: usize,
    pub(crate) purpose: Purpose,
    /// The batches whose one retry this is.
    pub(crate) retries: Vec<BatchId>,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub(crate) struct Planned {
    pub form: Form,
    /// Absent for a result from before the guard was there.
    pub known: Option<Known>,
}

/// A result that a plan sends as a stub.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Withheld {
    pub batch: BatchId,
    pub call_id: String,
    pub tool: String,
    pub original: ResultId,
}

impl Planned {
    /// `purged_view` stands in for a view of the given size that is no longer on record.
    pub fn new(mut known: Known, purged_view: impl FnOnce(usize) -> String) -> Self {
        let form = match (known.state, known.replacement.take(), known.view_bytes) {
            (State::Withheld, stub, _) => {
                Form::Stub(stub.unwrap_or_else(|| purged_stub(known.failed)))
            }
            (_, Some(view), _) => Form::View(view),
            (_, None, Some(bytes)) => Form::View(purged_view(bytes as usize)),
            (_, None, None) => Form::Whole,
        };
        Self {
            form,
            known: Some(known),
        }
    }
}

impl Plan {
    /// One for each result of the request.
    pub fn forms(&self) -> impl Iterator<Item = &Form> {
        self.results.iter().map(|result| &result.form)
    }

    /// For each result that has no verdict yet, what a host that owns its history stores until there is one. It is the
    /// whole stub, so a history that a crash cuts short still says where the result is.
    pub fn placeholders(&self) -> impl Iterator<Item = Option<&str>> {
        self.results
            .iter()
            .map(|result| result.known.as_ref()?.placeholder.as_deref())
    }

    /// The batches that a response to this request judges.
    pub fn pending(&self) -> Vec<BatchId> {
        self.newest(&[State::Pending, State::Refused])
    }

    /// Whether the guard has any use for this request's verdict.
    pub fn wants_verdict(&self) -> bool {
        self.purpose != Purpose::Inspect && self.last_known().is_some()
    }

    /// The steps that this request has put on record since the last call, one for each batch that took them.
    pub fn take_steps(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.steps)
    }

    /// Oldest first.
    pub fn withheld(&self) -> impl DoubleEndedIterator<Item = Withheld> {
        let known = self
            .results
            .iter()
            .filter_map(|result| result.known.as_ref());
        known
            .filter(|known| known.state == State::Withheld)
            .map(|known| Withheld {
                batch: known.batch.clone(),
                call_id: known.call_id.clone(),
                tool: known.tool.clone(),
                original: known.original.clone(),
            })
    }

    pub(crate) fn last_known(&self) -> Option<&Known> {
        self.results
            .iter()
            .rev()
            .find_map(|result| result.known.as_ref())
    }

    /// The batches in these states that no assistant turn follows.
    pub(crate) fn newest(&self, states: &[State]) -> Vec<BatchId> {
        batches(&self.results[self.answered..], states)
    }

    pub(crate) fn all(&self, states: &[State]) -> Vec<BatchId> {
        batches(&self.results, states)
    }
}

fn batches(results: &[Planned], states: &[State]) -> Vec<BatchId> {
    let known = results.iter().filter_map(|result| result.known.as_ref());
    let distinct: BTreeSet<_> = known
        .filter(|known| states.contains(&known.state))
        .map(|known| &known.batch)
        .collect();
    distinct.into_iter().cloned().collect()
}
