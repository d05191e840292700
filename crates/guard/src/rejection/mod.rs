//! What the guard does when the provider finds a request invalid.
//!
//! The pending batches get notes or smaller views, and the request is sent once more. If that fails
//! too, they get their first forms back, so that the client's own remedies see the history that it
//! has. If the host cannot send the request again, the client's next request is that one retry.

mod cure;

use toolspool_dialects::{BlockKind, RejectionKind};
use toolspool_records::batches::{BatchId, Cause, Change, State, Step};

use self::cure::Cure;
use crate::policy::Bound;
use crate::stand_in::draft::{mend, share_out};
use crate::transition::{MENDED, UNMENDED, change};
use crate::{Decision, Guard, Ledger, Plan, Purpose, Reason, Result};

/// An error by which the provider says that a request is invalid, and that a tool result can cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// What the provider objects to.
    pub kind: RejectionKind,
    /// The block that the error names: the index of its result, and its index among that result's
    /// attachments.
    pub named_block: Option<(usize, usize)>,
    /// Whether the request can be sent once more.
    pub can_retry: bool,
}

impl Rejection {
    /// The name of the rejection's kind in records and logs.
    pub fn category(&self) -> &'static str {
        category_of(self.kind)
    }
}

fn category_of(kind: RejectionKind) -> &'static str {
    match kind {
        RejectionKind::Block(BlockKind::Image) => "invalid_image",
        RejectionKind::Block(BlockKind::Document) => "invalid_document",
        RejectionKind::Block(BlockKind::Other) => "invalid_block",
        RejectionKind::TooManyBlocks { .. } => "too_many_blocks",
        RejectionKind::TooManyBytes => "too_many_bytes",
        RejectionKind::TooManyTokens { .. } => "too_many_tokens",
        RejectionKind::Text => "invalid_text",
        RejectionKind::Unexplained => "invalid_request",
    }
}

/// Every kind of rejection, without its figures.
const KINDS: [RejectionKind; 8] = [
    RejectionKind::Block(BlockKind::Image),
    RejectionKind::Block(BlockKind::Document),
    RejectionKind::Block(BlockKind::Other),
    RejectionKind::TooManyBlocks {
        max: None,
        excess: None,
    },
    RejectionKind::TooManyBytes,
    RejectionKind::TooManyTokens { excess: None },
    RejectionKind::Text,
    RejectionKind::Unexplained,
];

impl<L: Ledger> Guard<L> {
    /// Records that the request was rejected, and decides what follows. After
    /// [`Decision::Retry`], the plan has the forms to send.
    pub fn reject(&self, plan: &mut Plan, rejection: &Rejection) -> Result<Decision> {
        if plan.purpose == Purpose::Inspect {
            return Ok(Decision::PassOn(Reason::NoPendingBatch));
        }
        let cause = Cause {
            category: rejection.category().into(),
            ..Cause::default()
        };
        if plan.is_on_trial() {
            let steps = [Step::Reverted, Step::PassedOn];
            self.revert(plan, State::Rejected, &steps, Some(&cause))?;
            return Ok(Decision::PassOn(Reason::MendingFailed));
        }

        if let Some(reason) = self.reason_not_to_mend(plan) {
            self.record_passing_on(plan, &cause)?;
            return Ok(Decision::PassOn(reason));
        }

        let (pending, cure) = self.find_cure(plan, rejection)?;
        let Some(cure) = cure else {
            // An error may name the wrong block, so the next one is taken less literally.
            let state = match rejection.named_block {
                Some(_) => State::Rejected,
                None => State::Pending,
            };
            let passing_on = change(UNMENDED, state, &[Step::PassedOn], Some(&cause));
            self.advance(plan, &pending, passing_on)?;
            return Ok(Decision::PassOn(Reason::CauseLiesElsewhere));
        };
        let mending = change(UNMENDED, State::Mended, &[Step::Mended], Some(&cause));
        let mut mended = Vec::new();
        for batch in &pending {
            if cure.touches(plan, batch) && self.reshape(plan, batch, mending, &cure)? {
                mended.push(batch.clone());
            }
        }
        self.refresh(plan)?;

        if mended.is_empty() {
            // Another request has mended or settled the batches first.
            Ok(Decision::PassOn(Reason::NoPendingBatch))
        } else if rejection.can_retry {
            Ok(Decision::Retry(mended))
        } else {
            Ok(Decision::Mended(mended))
        }
    }

    fn reason_not_to_mend(&self, plan: &Plan) -> Option<Reason> {
        if plan.pending().is_empty() {
            return Some(Reason::NoPendingBatch);
        }
        let is_retry_of_refusal = !plan.retried_batches.is_empty();
        let may_edit = self.policy.withhold && plan.purpose != Purpose::Repeat;
        if is_retry_of_refusal || !may_edit {
            return Some(Reason::NoRemedy);
        }
        None
    }

    /// The batches that `rejection` falls on, and the cure if they can be its cause.
    fn find_cure(
        &self,
        plan: &Plan,
        rejection: &Rejection,
    ) -> Result<(Vec<BatchId>, Option<Cure>)> {
        let pending = plan.pending();
        let earlier = self.earlier_rejections(plan, &pending)?;
        let cure = Cure::of(plan, &pending, rejection, &earlier);

        // If the newest results are not the cause, older ones without a verdict may be. An overflow
        // of the history is for the client to compact.
        let is_overflow = matches!(rejection.kind, RejectionKind::TooManyTokens { .. });
        let is_likely_to_work = cure.is_some() && earlier.is_empty();
        if is_overflow || is_likely_to_work {
            return Ok((pending, cure));
        }
        let unsettled = plan.unsettled();
        let wider_cure = Cure::of(plan, &unsettled, rejection, &earlier);
        Ok((unsettled, wider_cure))
    }

    /// The kinds of rejection that the `pending` batches have drawn, and that went uncured.
    fn earlier_rejections(&self, plan: &Plan, pending: &[BatchId]) -> Result<Vec<RejectionKind>> {
        let mut categories = Vec::new();
        for batch in plan.batches(&[State::Rejected]) {
            if pending.contains(&batch) {
                let steps = self.batch(&batch.to_string())?.steps.into_iter();
                categories.extend(steps.filter_map(|step| Some(step.cause?.category)));
            }
        }
        let was_drawn =
            |kind: &RejectionKind| categories.iter().any(|name| name == category_of(*kind));
        Ok(KINDS.into_iter().filter(was_drawn).collect())
    }

    /// Gives the plan's mended batches their first forms back, and moves them to the state `to`.
    pub(crate) fn revert(
        &self,
        plan: &mut Plan,
        to: State,
        steps: &[Step],
        cause: Option<&Cause>,
    ) -> Result<()> {
        let mended = plan.on_trial();
        if mended.is_empty() || plan.purpose == Purpose::Inspect {
            return Ok(());
        }
        for batch in &mended {
            self.reshape(
                plan,
                batch,
                change(MENDED, to, steps, cause),
                &Cure::default(),
            )?;
        }
        self.refresh(plan)
    }

    /// Gives the results of `batch` the forms of a new batch, with `cure` applied to those.
    fn reshape(
        &self,
        plan: &mut Plan,
        batch: &BatchId,
        change: Change,
        cure: &Cure,
    ) -> Result<bool> {
        let api = plan.api;
        let earlier_images = plan.images_before(batch);
        self.revise(plan, batch, change, |members, drafts| {
            for (member, draft) in members.iter().zip(drafts.iter_mut()) {
                // A result that goes whole although it is too large was exempt when it was staged.
                if let Bound::View(max_bytes) = draft.bound
                    && member.known.view_bytes.is_none()
                    && draft.result.text.len() > max_bytes
                {
                    draft.bound = Bound::Unbounded;
                }
            }
            share_out(drafts, self.policy.batch_budget);
            if let Some(max_bytes) = cure.max_text_bytes {
                for draft in drafts.iter_mut() {
                    draft.max_bytes = draft.max_bytes.min(max_bytes);
                }
            }
            mend(drafts, api, earlier_images);

            let mut chosen = Vec::new();
            for (position, (member, draft)) in members.iter().zip(drafts).enumerate() {
                if cure.mends_text {
                    draft.make_text_plain();
                }
                for attachment in cure.attachments_of(member.index) {
                    draft.flaws.push((attachment, cure.flaw.into()));
                }
                draft.flaws.sort();
                if draft.is_changed() || draft.originals.is_some() {
                    chosen.push(position);
                }
            }
            chosen
        })
    }
}
