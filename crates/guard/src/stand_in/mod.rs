//! Making what stands in a result's place: its originals, its view, its notes and its stub.

pub(crate) mod copy;
pub(crate) mod draft;
mod revise;

use toolspool_records::batches::{BlockNote, NewView, StandIn};
use toolspool_records::{Origin, Record, ResultId, Shown, Totals};
use toolspool_view::Route;

use self::draft::Draft;
use crate::bounds::{self, MIN_SHARE_BYTES};
use crate::kept_fields::KeptFields;
use crate::own_answers::OwnAnswer;
use crate::policy::Bound;
use crate::stub::{self, Progress};
use crate::{Error, Guard, Ledger, Reach, Result, ToolResult};

/// The stored parts of one result.
#[derive(Clone)]
pub(crate) struct Originals {
    text: ResultId,
    attachments: Option<ResultId>,
}

/// The stand-ins of some drafts, in their order, and the originals that were written for them.
pub(crate) struct Written<S> {
    pub stand_ins: Vec<StandIn>,
    pub originals: Vec<Record>,
    pub syncing: S,
}

impl<L: Ledger> Guard<L> {
    /// Makes a stand-in for each of `drafts`, and writes the originals that are not stored yet. The
    /// drafts are from a batch of `batch_len` results.
    pub(crate) fn write_stand_ins(
        &self,
        drafts: &[&Draft],
        batch_len: usize,
        reach: Reach,
    ) -> Result<Written<L::Syncing>> {
        let (records, syncing) = self.write_originals(drafts)?;
        let max_stub_bytes = (self.policy.batch_budget / batch_len).max(MIN_SHARE_BYTES);

        // The records come back in the order of the drafts.
        let mut new_ids = records.iter().map(|record| record.id.clone());
        let mut next_id = || {
            let missing = || Error::ledger("the ledger returned fewer records than originals");
            new_ids.next().ok_or_else(missing)
        };
        let mut stand_ins = Vec::with_capacity(drafts.len());
        for draft in drafts {
            let originals = match &draft.originals {
                Some(originals) => originals.clone(),
                None if draft.result.attachments.is_empty() => Originals {
                    text: next_id()?,
                    attachments: None,
                },
                None => Originals {
                    text: next_id()?,
                    attachments: Some(next_id()?),
                },
            };
            stand_ins.push(self.stand_in(draft, originals, reach, max_stub_bytes)?);
        }
        Ok(Written {
            stand_ins,
            originals: records,
            syncing,
        })
    }

    /// Stores the text of each draft that is not stored, and its attachments as a second original.
    fn write_originals(&self, drafts: &[&Draft]) -> Result<(Vec<Record>, L::Syncing)> {
        let unstored = drafts.iter().filter(|draft| draft.originals.is_none());
        let results: Vec<(&ToolResult, String)> = unstored
            .map(|draft| (&draft.result, draft.result.attachments.join("\n")))
            .collect();

        let mut contents = Vec::with_capacity(results.len());
        for (result, attachments) in &results {
            contents.push((origin_of(result), result.text));
            if !result.attachments.is_empty() {
                contents.push((origin_of(result), attachments.as_bytes()));
            }
        }
        self.ledger.write_originals(&contents)
    }

    fn stand_in(
        &self,
        draft: &Draft,
        originals: Originals,
        reach: Reach,
        max_stub_bytes: usize,
    ) -> Result<StandIn> {
        // If this result is a page of a withheld original and is withheld in turn, the agent is not
        // offered the same text a third time.
        let declines = draft.page_of_withheld().is_some() || !self.policy.readback;
        let stub_reach = if declines { Reach::Operator } else { reach };
        let stub = self.stub(draft, &originals, stub_reach);

        Ok(StandIn {
            view: self.view(draft, &originals.text, reach)?,
            notes: self.notes(draft, &originals, reach),
            kept_fields: self.kept_field_lines(draft, &stub, max_stub_bytes),
            original: originals.text,
            attachments: originals.attachments,
            declines,
            stub,
        })
    }

    /// The text to send in place of the result's, if that is too large or invalid.
    fn view(&self, draft: &Draft, id: &ResultId, reach: Reach) -> Result<Option<NewView>> {
        let result = &draft.result;
        let bytes = result.text.len() as u64;
        if !draft.is_cut() {
            let shown = Shown::of(std::iter::once(0..bytes));
            return Ok(draft.valid_text.clone().map(|text| NewView { text, shown }));
        }

        let route = self.route(reach, id);
        if self.policy.reads_files(result.tool) {
            return Ok(Some(bounds::file_start(
                result.text,
                &route,
                draft.max_bytes,
            )));
        }
        let totals = Totals {
            stdout_bytes: bytes,
            ..Totals::default()
        };
        let original = Record::new(id.clone(), origin_of(result), totals);
        let view = bounds::view(result, &original, &route, draft.max_bytes);
        Ok(Some(view.map_err(Error::View)?))
    }

    fn notes(&self, draft: &Draft, originals: &Originals, reach: Reach) -> Vec<BlockNote> {
        let Some(id) = &originals.attachments else {
            return Vec::new();
        };
        let route = self.route(reach, id);
        let is_file_read = self.is_file_read(&draft.result);
        let note = |(index, flaw): &(usize, String)| {
            let attachment = draft.result.attachments[*index];
            (
                *index,
                stub::block_note(attachment, flaw, &route, is_file_read),
            )
        };
        draft.flaws.iter().map(note).collect()
    }

    fn stub(&self, draft: &Draft, originals: &Originals, reach: Reach) -> String {
        let route_to = |id| self.route(reach, id);
        stub::stub(
            Progress::of(&draft.result),
            self.is_file_read(&draft.result),
            &route_to(&originals.text),
            originals.attachments.as_ref().map(route_to).as_ref(),
        )
    }

    /// Whether the client takes `result` as proof that the model has seen a file.
    fn is_file_read(&self, result: &ToolResult) -> bool {
        self.policy.reads_files(result.tool) && !result.failed
    }

    /// The lines of kept fields that follow `stub`, if the result has any kept fields.
    ///
    /// The fields come from the first of these that the result has: the names that the host gave,
    /// toolspool's own answers, or the names in the policy.
    fn kept_field_lines(&self, draft: &Draft, stub: &str, share: usize) -> Option<String> {
        let result = &draft.result;
        if result.failed {
            return None;
        }
        let result_budget = match draft.bound {
            Bound::View(max_bytes) => max_bytes,
            Bound::FileStart(_) | Bound::Unbounded => self.policy.budget,
        };
        let max_stub_bytes = result_budget.min(share);

        let fields = if !result.keep_when_withheld.is_empty() {
            named_fields(result, result.keep_when_withheld)?
        } else if !draft.own_answers.is_empty() {
            return lines_of_own_answers(&draft.own_answers, stub, max_stub_bytes);
        } else {
            named_fields(result, self.policy.kept_field_names(result.tool))?
        };
        Some(fields.line(max_stub_bytes.saturating_sub(stub.len())))
    }

    fn route(&self, reach: Reach, original: &ResultId) -> Route {
        let id = original.to_string();
        match reach {
            Reach::Tool(name) => Route::Tool {
                name: name.into(),
                id,
            },
            Reach::Files => match self.ledger.file(original) {
                Some(path) => Route::File { id, path },
                None => Route::Operator { id },
            },
            Reach::Operator => Route::Operator { id },
        }
    }
}

fn origin_of(result: &ToolResult) -> Origin {
    Origin {
        tool: result.tool.into(),
        label: result.call_id.into(),
        directory: String::new(),
    }
}

fn named_fields(result: &ToolResult, names: &[impl AsRef<str>]) -> Option<KeptFields> {
    // For most results no field is named, and their text is not parsed at all.
    if names.is_empty() {
        return None;
    }
    KeptFields::named(&String::from_utf8_lossy(result.text), names)
}

/// One line for each of `answers` that has kept fields. The lines share the room after `stub`.
fn lines_of_own_answers(
    answers: &[OwnAnswer],
    stub: &str,
    max_stub_bytes: usize,
) -> Option<String> {
    let kept_fields: Vec<KeptFields> = answers
        .iter()
        .filter_map(|answer| answer.record.kept_fields.as_deref())
        .filter_map(KeptFields::all)
        .collect();
    if kept_fields.is_empty() {
        return None;
    }

    // The stub also stays within the budgets that the answers were made for.
    let answer_budgets: usize = answers.iter().map(|answer| answer.record.budget).sum();
    let room = max_stub_bytes
        .min(answer_budgets)
        .saturating_sub(stub.len());
    let max_line_bytes = room / kept_fields.len();
    let lines = kept_fields.iter().map(|fields| fields.line(max_line_bytes));
    Some(lines.collect())
}
