//! What to send for each result of a request.

use std::collections::HashSet;
use std::sync::Arc;

use toolspool_dialects::Api;
use toolspool_records::ResultId;
use toolspool_records::batches::{BatchId, BlockNote, Identity, Known, State, Step};

use crate::Purpose;
use crate::bounds::purged_view;
use crate::history::edits::Margins;
use crate::request::OwnedReach;
use crate::stand_in::copy::ResultCopy;
use crate::stub::purged_stub;
use crate::transition::{MENDED, UNSETTLED};

/// What is sent for one result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// The result is sent as it is.
    Whole,
    /// This text replaces the result's text. The result's attachments stay.
    View(String),
    /// Notes replace some of the result's attachments, because the provider rejects those.
    Mended {
        /// The text that replaces the result's text, unless that is sent whole.
        view: Option<String>,
        /// Each note, with the index of the attachment that it replaces.
        notes: Vec<BlockNote>,
    },
    /// This text replaces the result's text and attachments. Its call id and error flag stay.
    Stub(String),
}

/// A request that is on record and may be sent. The guard needs the plan back with the verdict.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub(crate) results: Vec<PlannedResult>,
    pub(crate) api: Option<Api>,
    pub(crate) reach: OwnedReach,
    /// How many of the results an assistant turn follows.
    pub(crate) answered: usize,
    /// How many of the results signed thinking follows.
    pub(crate) signed: usize,
    /// How many withheld batches the request carries apart from `results`.
    pub(crate) withheld_before: usize,
    pub(crate) purpose: Purpose,
    /// The conversation's opening, if the request has no result by which to know it later.
    pub(crate) opening: Option<Identity>,
    /// The batches that were withheld so that this request could be sent once more.
    pub(crate) retried_batches: Vec<BatchId>,
    /// The steps that [`Self::take_steps`] has yet to return.
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub(crate) struct PlannedResult {
    pub form: Form,
    /// The result's record, without the text that is in `form`. An unguarded result has none.
    pub known: Option<Known>,
    pub margins: Margins,
    pub attachment_count: usize,
    /// How many of the attachments are images.
    pub image_count: usize,
    /// The result itself, if it may yet need another stand-in.
    pub copy: Option<Arc<ResultCopy>>,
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
    /// Plans a result that is sent as it is, until it gets a record.
    pub fn whole(attachment_count: usize, image_count: usize) -> Self {
        Self {
            form: Form::Whole,
            known: None,
            margins: Margins::default(),
            attachment_count,
            image_count,
            copy: None,
        }
    }

    /// Gives the result the form that its record calls for. Its `text` is needed only if its view
    /// was purged.
    pub fn follow(&mut self, mut known: Known, text: &[u8]) {
        let replacement = known.replacement.take();
        self.form = if known.state == State::Withheld {
            let stub = replacement.unwrap_or_else(|| purged_stub(known.failed));
            Form::Stub(self.margins.around(stub))
        } else {
            let view = match (replacement, known.view_bytes) {
                (Some(view), _) => Some(self.margins.around(view)),
                (None, Some(bytes)) => Some(purged_view(text, text.len().min(bytes as usize))),
                (None, None) => None,
            };
            if known.notes.is_empty() || self.attachment_count == 0 {
                view.map_or(Form::Whole, Form::View)
            } else {
                let notes = known.notes.clone();
                Form::Mended { view, notes }
            }
        };
        self.known = Some(known);
    }

    pub fn is_in(&self, batch: &BatchId) -> bool {
        self.known
            .as_ref()
            .is_some_and(|known| known.batch == *batch)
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

    /// The batches that a refusal or a rejection of this request falls on, oldest first.
    ///
    /// They are the newest results' batches that have no verdict. An older batch may lack its verdict
    /// only because that was lost, so it counts only if there is no newer one.
    pub fn pending(&self) -> Vec<BatchId> {
        let newest = batches_of(&self.results[self.answered.max(self.signed)..], UNSETTLED);
        if !newest.is_empty() {
            return newest;
        }
        let mut older = records_of(&self.results[self.signed..]);
        let last = older.rfind(|known| UNSETTLED.contains(&known.state));
        last.map(|known| known.batch.clone()).into_iter().collect()
    }

    /// Every batch that has no verdict and may still be changed, oldest first.
    pub(crate) fn unsettled(&self) -> Vec<BatchId> {
        batches_of(&self.results[self.signed..], UNSETTLED)
    }

    /// At least this many images are sent in the results before those of `batch`.
    pub(crate) fn images_before(&self, batch: &BatchId) -> usize {
        let earlier = self
            .results
            .iter()
            .take_while(|result| !result.is_in(batch));
        earlier
            .map(|result| images_sent(result.image_count, result.known.as_ref()))
            .sum()
    }

    /// Whether the guard has any use for this request's verdict.
    pub fn wants_verdict(&self) -> bool {
        let has_news = self.opening.is_some() || self.known().next_back().is_some();
        self.purpose != Purpose::Inspect && has_news
    }

    /// Whether the request has notes or smaller views that the provider has not yet answered. If it
    /// ends without a verdict, report [`Outcome::Failed`](crate::Outcome::Failed).
    pub fn is_on_trial(&self) -> bool {
        !self.on_trial().is_empty()
    }

    /// The mended batches. Signed thinking after one shows that it was answered, so it is left out.
    pub(crate) fn on_trial(&self) -> Vec<BatchId> {
        batches_of(&self.results[self.signed..], MENDED)
    }

    /// The steps that this request has put on record since the last call. A step appears once for
    /// each batch that took it.
    pub fn take_steps(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.steps)
    }

    /// The results that are sent as stubs, oldest first.
    pub fn withheld(&self) -> impl DoubleEndedIterator<Item = Withheld> {
        let withheld = self.known().filter(|known| known.state == State::Withheld);
        withheld.filter_map(|known| {
            Some(Withheld {
                batch: known.batch.clone(),
                call_id: known.call_id.clone(),
                tool: known.tool.clone(),
                original: known.original.clone()?,
            })
        })
    }

    /// The records of the results that have one, oldest first.
    pub(crate) fn known(&self) -> impl DoubleEndedIterator<Item = &Known> {
        records_of(&self.results)
    }

    /// The request's batches that are in one of `states`, oldest first.
    pub(crate) fn batches(&self, states: &[State]) -> Vec<BatchId> {
        batches_of(&self.results, states)
    }

    /// The request's batches that are in one of `states`, and that no assistant turn follows.
    pub(crate) fn unanswered_batches(&self, states: &[State]) -> Vec<BatchId> {
        batches_of(&self.results[self.answered..], states)
    }
}

/// At least this many of a result's `image_count` images are sent, given the result's record.
pub(crate) fn images_sent(image_count: usize, known: Option<&Known>) -> usize {
    match known {
        Some(known) if known.state == State::Withheld => 0,
        Some(known) => image_count.saturating_sub(known.notes.len()),
        None => image_count,
    }
}

fn records_of(results: &[PlannedResult]) -> impl DoubleEndedIterator<Item = &Known> {
    results.iter().filter_map(|result| result.known.as_ref())
}

fn batches_of(results: &[PlannedResult], states: &[State]) -> Vec<BatchId> {
    let mut seen = HashSet::new();
    let mut batches = Vec::new();
    for known in records_of(results) {
        if states.contains(&known.state) && seen.insert(&known.batch) {
            batches.push(known.batch.clone());
        }
    }
    batches
}
