//! The guard's records: batches, what stands for their results, and each step that a batch took.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{AnswerRecord, Durability, Record, ResultId, Shown};

/// The hash by which a result is recognised from one request to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity(pub [u8; 32]);

/// The name of one batch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BatchId(String);

impl BatchId {
    /// A new id, which cannot be guessed.
    pub fn random() -> Self {
        Self(ResultId::random().to_string())
    }
}

impl From<String> for BatchId {
    fn from(text: String) -> Self {
        Self(text)
    }
}

/// Where a batch stands. The state decides in which form its results are sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The batch is on record, and has no verdict yet.
    Pending,
    /// The batch drew a refusal that was passed on. It is sent as before, and judged again.
    Refused,
    /// The provider found a request invalid, so notes or smaller views are being tried.
    Mended,
    /// Mending did not help, or was not tried. The batch is sent as at first, and judged again.
    Rejected,
    /// The provider answered a request that held the batch.
    Accepted,
    /// Stubs are sent in place of the batch's results.
    Withheld,
    /// An operator let the batch through. Only an operator can withhold it again.
    Restored,
}

/// One thing that happened to a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The batch was put on record.
    Staged,
    /// The provider answered a request that held the batch.
    Accepted,
    /// The batch was withheld after a refusal.
    Withheld,
    /// A request claimed the batch's one retry.
    Retried,
    /// The retry drew a clean response.
    Recovered,
    /// The provider also refused a request whose newest results were the batch's stubs.
    RefusedAgain,
    /// A refusal or a rejection went to the client, and the batch stayed as it was.
    PassedOn,
    /// The batch got notes or smaller views after a rejection, and was sent once more.
    Mended,
    /// That attempt failed, and the batch got its first forms back.
    Reverted,
    /// The host aborted the request or never sent it.
    Abandoned,
    /// An operator let the batch through.
    Restored,
    /// An operator withheld the batch.
    Unstuck,
    /// An operator took the kept fields out of the batch's stubs.
    KeptDropped,
}

/// The refusal or rejection behind a step, and what that attempt cost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    /// The provider's name for the kind of refusal, or toolspool's for the kind of rejection.
    pub category: String,
    /// The input tokens that the provider counted.
    pub input_tokens: u64,
    /// The output tokens that the provider counted.
    pub output_tokens: u64,
}

/// A batch that is about to be put on record.
#[derive(Clone, Debug)]
pub struct NewBatch {
    /// The batch's name.
    pub id: BatchId,
    /// The API that the batch is sent to.
    pub api: String,
    /// The batch before this one in its conversation.
    pub previous: Option<BatchId>,
    /// The results, in the order of the request.
    pub results: Vec<NewResult>,
    /// The originals that were written for the results' stand-ins.
    pub originals: Vec<Record>,
}

/// One result of a [`NewBatch`].
#[derive(Clone, Debug)]
pub struct NewResult {
    /// How later requests recognise the result.
    pub identity: Identity,
    /// Where the result stands in its conversation. It finds the result after a client has changed
    /// its text, and several results may share it.
    pub place: String,
    /// The id of the tool call.
    pub call_id: String,
    /// The tool's name.
    pub tool: String,
    /// Whether the tool reported an error.
    pub failed: bool,
    /// The size of the result's text.
    pub bytes: u64,
    /// The hash of the result's attachments, if it has any.
    pub attachments_hash: Option<Identity>,
    /// The original that the result is about, if the result is one of toolspool's own answers.
    pub subject: Option<ResultId>,
    /// What stands in the result's place. A result that has nothing is not stored.
    pub stand_in: Option<StandIn>,
}

/// All that may be sent in place of a result, so that a verdict only has to choose.
#[derive(Clone, Debug)]
pub struct StandIn {
    /// The original of the result's text.
    pub original: ResultId,
    /// The original of the result's images and other blocks, if it has any.
    pub attachments: Option<ResultId>,
    /// Whether `read_result` must refuse the originals and the subject while the batch is withheld.
    pub declines: bool,
    /// The text that is sent in place of a text that is too large or invalid.
    pub view: Option<NewView>,
    /// The notes that are sent in place of single attachments.
    pub notes: Vec<BlockNote>,
    /// The start of the stub: the notice, and where the original is.
    pub stub: String,
    /// The rest of the stub: its lines of kept fields.
    pub kept_fields: Option<String>,
}

/// The index of one of a result's attachments, and the note that is sent in its place.
pub type BlockNote = (usize, String);

/// The view of a new result.
#[derive(Clone, Debug)]
pub struct NewView {
    /// The text that is sent.
    pub text: String,
    /// The bytes of the original that the text shows.
    pub shown: Shown,
}

/// A move of batches from some states to another one.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// A batch in any other state is left as it is.
    pub from: &'a [State],
    /// The state that the batches move to.
    pub to: State,
    /// The steps to record for each batch that moves.
    pub steps: &'a [Step],
    /// The refusal to record with the first step.
    pub cause: Option<&'a Cause>,
    /// What the write must survive.
    pub durability: Durability,
}

/// A change to one batch that also gives some of its results new stand-ins.
#[derive(Clone, Copy, Debug)]
pub struct Revision<'a> {
    /// The batch that changes.
    pub batch: &'a BatchId,
    /// Its move from one state to another.
    pub change: Change<'a>,
    /// The new stand-ins, each with the identity of its result.
    pub stand_ins: &'a [(Identity, StandIn)],
    /// The originals that were written for them.
    pub originals: &'a [Record],
}

/// A result that was staged before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Known {
    /// How requests recognise the result.
    pub identity: Identity,
    /// See [`NewResult::place`]. It is `None` for a result from format 1 of the store.
    pub place: Option<String>,
    /// The batch that the result was staged in.
    pub batch: BatchId,
    /// The present state of that batch.
    pub state: State,
    /// The id of the tool call.
    pub call_id: String,
    /// The tool's name.
    pub tool: String,
    /// Whether the tool reported an error.
    pub failed: bool,
    /// The size of the result's text.
    pub bytes: u64,
    /// The hash of the result's attachments, if it has any.
    pub attachments_hash: Option<Identity>,
    /// The size of the result's view. A result that is sent whole has none.
    pub view_bytes: Option<u64>,
    /// The id of the result's original, if it has ever had a stand-in.
    pub original: Option<ResultId>,
    /// The id of the original of its attachments, if it has those and a stand-in.
    pub attachments: Option<ResultId>,
    /// The notes that are sent in place of single attachments.
    pub notes: Vec<BlockNote>,
    /// The stub if the batch is withheld, and otherwise the view. It is `None` for a result that
    /// is sent whole, and after the original was removed.
    pub replacement: Option<String>,
    /// The stub that the result would get. It is `None` once the batch has its verdict.
    pub placeholder: Option<String>,
}

/// Something that the guard saw before any result came: a tool call, or a conversation's opening.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    /// The hash of the call's id, or of the opening.
    pub identity: Identity,
    /// The name of the tool that was called. It is empty for an opening.
    pub tool: String,
    /// Whether the call's result goes to the model's code, and not to the model.
    pub for_code: bool,
}

/// An original that toolspool itself has given answers about.
#[derive(Clone, Debug)]
pub struct OwnResult {
    /// The id of the original.
    pub id: ResultId,
    /// Every distinct answer about it.
    pub answers: Vec<AnswerRecord>,
    /// Whether the original is withheld, or an answer about it is.
    pub withheld: bool,
}

/// A batch as an operator sees it. It holds none of a result's text.
#[derive(Clone, Debug, Serialize)]
pub struct BatchRecord {
    /// The batch's name.
    #[serde(rename = "batch")]
    pub id: BatchId,
    /// The batch's present state.
    pub state: State,
    /// The API that the batch was sent to.
    pub api: String,
    /// When the batch was staged.
    pub created_ms: u64,
    /// The batch before this one in its conversation.
    pub previous: Option<BatchId>,
    /// The category of the batch's latest refusal.
    pub category: Option<String>,
    /// The results, in the order of the request.
    pub results: Vec<Member>,
    /// What happened to the batch, oldest first.
    pub steps: Vec<StepRecord>,
}

/// One result of a [`BatchRecord`].
#[derive(Clone, Debug, Serialize)]
pub struct Member {
    /// The id of the result's original. A result that has only been sent whole is not stored.
    pub id: Option<ResultId>,
    /// The id of the tool call.
    pub call_id: String,
    /// The tool's name.
    pub tool: String,
    /// The size of the original.
    pub bytes: u64,
    /// The size of the result's view. A result that is sent whole has none.
    pub view_bytes: Option<u64>,
    /// Whether the result's stub has kept fields.
    pub has_kept_fields: bool,
}

/// One step of a [`BatchRecord`].
#[derive(Clone, Debug, Serialize)]
pub struct StepRecord {
    /// What happened.
    pub step: Step,
    /// When it happened.
    pub at_ms: u64,
    /// The refusal that led to the step.
    #[serde(flatten)]
    pub cause: Option<Cause>,
}

/// Which batches to list.
#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    /// Every batch.
    All,
    /// The batches in this state.
    In(State),
    /// The batch that most recently took the step `RefusedAgain` or `PassedOn`.
    LastStuck,
    /// The batches that took any step other than `Staged` and `Accepted`.
    Eventful,
    /// The batch that this original was staged in.
    Holding(&'a ResultId),
    /// The batches whose id starts with this text.
    Named(&'a str),
}

/// How many batches are on record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    /// The number of all batches.
    pub all: u64,
    /// The number of batches that [`Selection::Eventful`] selects.
    pub eventful: u64,
}

impl fmt::Display for BatchId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}
