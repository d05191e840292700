//! Deciding how much of each result in a batch is sent, before anything is stored.

use std::collections::BTreeSet;

use toolspool_dialects::{Api, ImageCount, block_flaw, mended_text};
use toolspool_records::ResultId;
use toolspool_records::batches::OwnResult;

use super::Originals;
use crate::bounds::fair_share;
use crate::own_answers::{self, OwnAnswer};
use crate::policy::Bound;
use crate::{Guard, Ledger, Result, ToolResult};

/// A client may put this much text around toolspool's pages, and the result still counts as pages.
const MAX_CLIENT_TEXT_BYTES: usize = 16 << 10;

/// One result, and what is to be changed in it.
pub(crate) struct Draft<'a> {
    pub result: ToolResult<'a>,
    pub own_answers: Vec<OwnAnswer<'a>>,
    /// The bound that the policy gives this result alone.
    pub bound: Bound,
    /// A larger text is replaced by a view of this size.
    pub max_bytes: usize,
    /// The text to send if the result's own is invalid.
    pub valid_text: Option<String>,
    /// The index of each attachment that becomes a note, with the reason.
    pub flaws: Vec<(usize, String)>,
    /// Where the result is stored, if it is.
    pub originals: Option<Originals>,
}

impl Draft<'_> {
    /// Whether anything is sent in place of the result, or of a part of it.
    pub fn is_changed(&self) -> bool {
        self.is_cut() || self.valid_text.is_some() || !self.flaws.is_empty()
    }

    pub fn is_cut(&self) -> bool {
        self.result.text.len() > self.max_bytes
    }

    fn mend_text(&mut self, api: Option<Api>) {
        // A view is always valid.
        if !self.is_cut() {
            self.valid_text = valid_text(&self.result, api);
        }
    }

    /// Gives the text a form that every provider takes.
    pub fn make_text_plain(&mut self) {
        // Anthropic rejects every text that any provider is known to reject.
        self.mend_text(Some(Api::Anthropic));
        if self.result.has_text_in_blocks && self.valid_text.is_none() {
            self.valid_text = Some(in_one_block(&self.result));
        }
    }

    /// The answer of toolspool's that the result is mainly about.
    pub fn main_answer(&self) -> Option<&OwnAnswer<'_>> {
        self.page_of_withheld().or(self.own_answers.first())
    }

    pub fn page_of_withheld(&self) -> Option<&OwnAnswer<'_>> {
        let mut answers = self.own_answers.iter();
        answers.find(|answer| answer.record.page && answer.subject.withheld)
    }
}

/// The text to send if `api` surely rejects the text of `result`.
pub(crate) fn valid_text(result: &ToolResult, api: Option<Api>) -> Option<String> {
    let is_data = result.canonical.is_some();
    let is_bare_error = result.failed && result.attachments.is_empty();
    let mended = mended_text(api, result.text, is_data, is_bare_error);

    let must_be_plain = result.failed && api.is_some_and(Api::takes_only_text_in_errors);
    if mended.is_none() && must_be_plain && result.has_text_in_blocks {
        return Some(in_one_block(result));
    }
    mended
}

/// A view that has all of the text. Like any view, it is sent as one plain block.
fn in_one_block(result: &ToolResult) -> String {
    // A provider may reject a block of text that is blank.
    if result.text.trim_ascii().is_empty() {
        return "[The result has no text.]".into();
    }
    String::from_utf8_lossy(result.text).into()
}

/// Mends what `api` surely rejects in `drafts`, which follow `earlier_images` in their request.
pub(crate) fn mend(drafts: &mut [Draft], api: Option<Api>, earlier_images: usize) {
    let attachment_count = drafts
        .iter()
        .map(|draft| draft.result.attachments.len())
        .sum();
    let mut images = api.and_then(|api| ImageCount::after(api, earlier_images, attachment_count));

    for draft in drafts {
        draft.mend_text(api);
        for (index, attachment) in draft.result.attachments.iter().enumerate() {
            if let Some(flaw) = block_flaw(api, attachment, draft.result.failed) {
                draft.flaws.push((index, flaw));
            } else if let Some(images) = &mut images
                && let Err(flaw) = images.add(attachment)
            {
                draft.flaws.push((index, flaw));
            }
        }
    }
}

/// Sets the size of each draft's view, so that the drafts fit in `budget` together.
pub(crate) fn share_out(drafts: &mut [Draft], budget: usize) {
    let mut sizes = Vec::new();
    for draft in drafts.iter() {
        if let Bound::View(max_bytes) = draft.bound {
            sizes.push(draft.result.text.len().min(max_bytes));
        }
    }
    let share = fair_share(sizes, budget);
    for draft in drafts {
        draft.max_bytes = match draft.bound {
            Bound::View(max_bytes) => max_bytes.min(share),
            Bound::FileStart(max_bytes) => max_bytes,
            Bound::Unbounded => usize::MAX,
        };
    }
}

impl<L: Ledger> Guard<L> {
    /// Looks up the originals that the receipt lines inside `results` name.
    pub(crate) fn subjects_of_receipts(&self, results: &[ToolResult]) -> Result<Vec<OwnResult>> {
        let distinct: BTreeSet<ResultId> = results
            .iter()
            .flat_map(|result| own_answers::receipts(result.text))
            .map(|(_offset, id)| id)
            .collect();
        if distinct.is_empty() {
            return Ok(Vec::new());
        }
        let ids: Vec<ResultId> = distinct.into_iter().collect();
        self.ledger.own_results(&ids)
    }

    /// A draft that leaves `result` as it is.
    pub(crate) fn draft<'a>(&self, result: ToolResult<'a>, subjects: &'a [OwnResult]) -> Draft<'a> {
        let own_answers = own_answers::find(result.text, subjects);

        // An agent reads a page to see exactly that text, so a page is not bounded again.
        let pages = own_answers.iter().filter(|answer| answer.record.page);
        let page_bytes: usize = pages.map(|answer| answer.bytes).sum();
        let is_only_pages =
            page_bytes > 0 && result.text.len() <= page_bytes + MAX_CLIENT_TEXT_BYTES;
        let bound = if is_only_pages {
            Bound::Unbounded
        } else {
            self.policy.bound(result.tool)
        };

        Draft {
            result,
            own_answers,
            bound,
            max_bytes: usize::MAX,
            valid_text: None,
            flaws: Vec::new(),
            originals: None,
        }
    }
}
