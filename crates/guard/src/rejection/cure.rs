//! Choosing the smallest change to the pending batches that is likely to end a rejection.

use std::cmp::Reverse;

use toolspool_dialects::{Block, BlockKind, RejectionKind};
use toolspool_records::batches::{BatchId, State};

use super::Rejection;
use crate::bounds::fair_share;
use crate::plan::PlannedResult;
use crate::{Form, Plan};

/// New content that is smaller than this is not why a request is too large. The history is, and
/// the client should compact that.
const MIN_CAUSE_BYTES: usize = 4 << 10;

/// Prose and code take about this many bytes for a token.
const USUAL_BYTES_PER_TOKEN: usize = 4;

/// No provider counts more tokens than this for one image.
const MAX_IMAGE_TOKENS: usize = 5000;

/// If an error does not say by how much a request is too large, the content shrinks by this factor.
const BLIND_SHRINK_FACTOR: usize = 16;

/// A change to the pending results of a plan. The default changes nothing.
#[derive(Default)]
pub(super) struct Cure {
    /// The attachments that become notes.
    removed: Vec<Attachment>,
    /// The clause by which the notes say why.
    pub flaw: &'static str,
    /// No pending result's text may be larger than this.
    pub max_text_bytes: Option<usize>,
    pub mends_text: bool,
}

/// An attachment that is sent, in a pending result.
#[derive(Clone, Copy)]
struct Attachment {
    /// The position of its result in the plan.
    result: usize,
    index: usize,
    kind: BlockKind,
    bytes: usize,
}

/// What a request sends of its pending results.
#[derive(Default)]
struct Suspects {
    text_sizes: Vec<usize>,
    attachments: Vec<Attachment>,
    has_invalid_text: bool,
    /// Whether a block such as a document is sent that is all text, and so is no attachment.
    has_text_in_blocks: bool,
    /// Whether an earlier rejection of these results went uncured. A cure then goes as far as it
    /// can.
    was_rejected: bool,
}

impl Cure {
    /// The cure for `rejection`, or `None` if the `pending` batches cannot be its cause. An error
    /// names one cause at a time, so the cure also covers the `earlier` rejections of these batches.
    pub fn of(
        plan: &Plan,
        pending: &[BatchId],
        rejection: &Rejection,
        earlier: &[RejectionKind],
    ) -> Option<Self> {
        let suspects = Suspects::of(plan, pending);
        let mut cure = suspects.cure(plan, rejection.kind, rejection.named_block)?;
        for &kind in earlier {
            let Some(other) = suspects.cure(plan, kind, None) else {
                continue;
            };
            cure.mends_text |= other.mends_text;
            cure.max_text_bytes = other.max_text_bytes.or(cure.max_text_bytes);
            if other.removed.len() > cure.removed.len() {
                cure.removed = other.removed;
                cure.flaw = other.flaw;
            }
        }
        Some(cure)
    }

    /// Whether the cure may change a result of `batch`.
    pub fn touches(&self, plan: &Plan, batch: &BatchId) -> bool {
        let mut removed = self.removed.iter();
        self.changes_text()
            || removed.any(|attachment| plan.results[attachment.result].is_in(batch))
    }

    /// The indexes of the attachments that the result at this position of the plan loses.
    pub fn attachments_of(&self, result: usize) -> impl Iterator<Item = usize> {
        let removed = self.removed.iter();
        let of_result = removed.filter(move |attachment| attachment.result == result);
        of_result.map(|attachment| attachment.index)
    }

    fn changes_text(&self) -> bool {
        self.max_text_bytes.is_some() || self.mends_text
    }

    fn removing(removed: Vec<Attachment>, flaw: &'static str) -> Self {
        Self {
            removed,
            flaw,
            ..Self::default()
        }
    }
}

impl Suspects {
    fn of(plan: &Plan, pending: &[BatchId]) -> Self {
        let mut suspects = Self::default();
        for (position, result) in plan.results.iter().enumerate() {
            if pending.iter().any(|batch| result.is_in(batch)) {
                suspects.add(position, result);
            }
        }
        suspects
    }

    fn add(&mut self, position: usize, result: &PlannedResult) {
        let (Some(known), Some(copy)) = (&result.known, &result.copy) else {
            return;
        };
        self.was_rejected |= known.state == State::Rejected;
        self.text_sizes
            .push(known.view_bytes.unwrap_or(known.bytes) as usize);
        if known.view_bytes.is_none() {
            self.has_invalid_text |= copy.may_have_invalid_text();
            self.has_text_in_blocks |= copy.has_text_in_blocks;
        }
        for (index, json) in copy.attachments.iter().enumerate() {
            if known.notes.iter().all(|(noted, _)| *noted != index) {
                self.attachments.push(Attachment {
                    result: position,
                    index,
                    kind: Block::read(json).kind,
                    bytes: json.len(),
                });
            }
        }
    }

    fn text_bytes(&self) -> usize {
        self.text_sizes.iter().sum()
    }

    fn attachment_bytes(&self) -> usize {
        self.attachments
            .iter()
            .map(|attachment| attachment.bytes)
            .sum()
    }

    fn cure(
        &self,
        plan: &Plan,
        kind: RejectionKind,
        named: Option<(usize, usize)>,
    ) -> Option<Cure> {
        let mut cure = match kind {
            RejectionKind::Block(kind) => self.cure_block(kind, named),
            RejectionKind::Unexplained => self.cure_block(BlockKind::Other, None),
            RejectionKind::TooManyBlocks { max, excess } => self.cure_count(plan, max, excess),
            RejectionKind::TooManyBytes => self.cure_bytes(),
            RejectionKind::TooManyTokens { excess } => self.cure_tokens(excess),
            RejectionKind::Text => Cure {
                mends_text: self.has_invalid_text,
                ..Cure::default()
            },
        };
        let largest_text = self.text_sizes.iter().max().copied().unwrap_or(0);
        if cure.max_text_bytes.is_some_and(|max| max >= largest_text) {
            cure.max_text_bytes = None;
        }
        if cure.removed.is_empty() && !cure.changes_text() {
            return None;
        }
        Some(cure)
    }

    fn cure_block(&self, kind: BlockKind, named: Option<(usize, usize)>) -> Cure {
        let mut removed = self.attachments.clone();
        if !self.was_rejected {
            removed.retain(|attachment| match named {
                Some(named) => (attachment.result, attachment.index) == named,
                None => kind == BlockKind::Other || attachment.kind == kind,
            });
        }
        let flaw = if removed.len() == 1 {
            "the provider rejected it"
        } else {
            "the provider rejected it or another that came with it"
        };
        let may_be_a_text_block = kind != BlockKind::Image && named.is_none();
        Cure {
            mends_text: self.has_text_in_blocks && (may_be_a_text_block || self.was_rejected),
            ..Cure::removing(removed, flaw)
        }
    }

    fn cure_count(&self, plan: &Plan, max: Option<usize>, excess: Option<usize>) -> Cure {
        // Users' messages have images too, so the count may show no surplus although there is one.
        let count: usize = plan.results.iter().map(attachments_sent).sum();
        let counted_surplus = max.map_or(0, |max| count.saturating_sub(max));
        let surplus = excess.unwrap_or(counted_surplus);
        // A document may count once for each of its pages.
        let mut removed = self.attachments.clone();
        let has_documents = removed
            .iter()
            .any(|attachment| attachment.kind == BlockKind::Document);
        if surplus > removed.len() && !has_documents {
            return Cure::default();
        }
        if surplus > 0 && !self.was_rejected {
            removed = removed.split_off(removed.len().saturating_sub(surplus));
        }
        Cure::removing(
            removed,
            "the request had more images and documents than the provider takes",
        )
    }

    fn cure_bytes(&self) -> Cure {
        let text_bytes = self.text_bytes();
        let attachment_bytes = self.attachment_bytes();
        if text_bytes + attachment_bytes < MIN_CAUSE_BYTES {
            return Cure::default();
        }
        let room = if self.was_rejected {
            0
        } else {
            (text_bytes + attachment_bytes) / BLIND_SHRINK_FACTOR
        };

        // The largest attachments go first.
        let mut removed = self.attachments.clone();
        removed.sort_by_key(|attachment| Reverse(attachment.bytes));
        let mut bytes_left = attachment_bytes;
        removed.retain(|attachment| {
            let is_removed = bytes_left > room;
            if is_removed {
                bytes_left -= attachment.bytes;
            }
            is_removed
        });
        Cure {
            max_text_bytes: Some(fair_share(self.text_sizes.clone(), room)),
            ..Cure::removing(removed, "the request was larger than the provider takes")
        }
    }

    fn cure_tokens(&self, excess: Option<u64>) -> Cure {
        let text_bytes = self.text_bytes();
        let excess = excess.map(|tokens| usize::try_from(tokens).unwrap_or(usize::MAX));
        let attachment_tokens: usize = self.attachments.iter().map(max_tokens).sum();
        // Dense data, such as digits, can take a token for each byte.
        let max_tokens = text_bytes + attachment_tokens;
        let is_negligible = text_bytes < MIN_CAUSE_BYTES && self.attachments.is_empty();
        if is_negligible || excess.is_some_and(|excess| excess > max_tokens) {
            return Cure::default();
        }

        // What is left of the text is halved, so that the model has room to answer and to go on.
        let (text_room, is_text_enough) = match excess {
            _ if self.was_rejected => (0, false),
            Some(excess) => {
                let excess_bytes = excess * USUAL_BYTES_PER_TOKEN;
                (
                    text_bytes.saturating_sub(excess_bytes) / 2,
                    excess_bytes < text_bytes,
                )
            }
            None => (
                text_bytes / BLIND_SHRINK_FACTOR,
                text_bytes / USUAL_BYTES_PER_TOKEN > attachment_tokens,
            ),
        };
        let mut cure = Cure::removing(
            Vec::new(),
            "the conversation did not fit the model's window",
        );
        if text_bytes >= MIN_CAUSE_BYTES {
            cure.max_text_bytes = Some(fair_share(self.text_sizes.clone(), text_room));
        }
        if !is_text_enough {
            cure.removed.clone_from(&self.attachments);
        }
        cure
    }
}

fn max_tokens(attachment: &Attachment) -> usize {
    match attachment.kind {
        BlockKind::Image => MAX_IMAGE_TOKENS,
        // A page of a PDF can take few bytes and many tokens.
        BlockKind::Document | BlockKind::Other => MAX_IMAGE_TOKENS + attachment.bytes,
    }
}

fn attachments_sent(result: &PlannedResult) -> usize {
    match &result.form {
        Form::Whole | Form::View(_) => result.attachment_count,
        Form::Mended { notes, .. } => result.attachment_count.saturating_sub(notes.len()),
        Form::Stub(_) => 0,
    }
}
