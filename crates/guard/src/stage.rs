//! Making the records of a new batch. Each result gets its original, its stub, and a view if it is
//! too large.

use std::collections::BTreeSet;

use toolspool_records::batches::{Identity, NewResult, NewView, OwnResult};
use toolspool_records::{Origin, Record, ResultId};
use toolspool_view::Route;

use crate::bounds::{self, MIN_SHARE_BYTES};
use crate::kept_fields::KeptFields;
use crate::own_answers::{self, OwnAnswer};
use crate::policy::Bound;
use crate::stub::stub;
use crate::{Error, Guard, Ledger, Purpose, Reach, Request, Result, ToolResult};

/// A client may put this much text around toolspool's pages, and the result still counts as pages.
const MAX_CLIENT_TEXT_BYTES: usize = 16 << 10;

/// A result that is not on record yet.
pub(crate) struct Unstaged<'a> {
    pub identity: Identity,
    pub result: &'a ToolResult<'a>,
}

/// An unstaged result, with what the guard has found out about it.
struct Examined<'a> {
    identity: Identity,
    result: &'a ToolResult<'a>,
    own_answers: Vec<OwnAnswer<'a>>,
    bound: Bound,
}

/// The stored parts of one result.
struct Originals {
    text: Record,
    attachments: Option<Record>,
}

/// How much of the batch's budget one result may take, in each of its forms.
#[derive(Clone, Copy)]
struct Share {
    view_bytes: usize,
    stub_bytes: usize,
}

impl<L: Ledger> Guard<L> {
    /// Writes the originals of `unstaged`, and makes their records. Together the results may take
    /// `budget` bytes of the request.
    pub(crate) fn new_results(
        &self,
        request: &Request,
        unstaged: &[Unstaged],
        budget: usize,
    ) -> Result<(Vec<NewResult>, L::Syncing)> {
        let (originals, syncing) = self.write_originals(unstaged)?;

        let subjects = self.subjects_of_receipts(unstaged)?;
        let examined: Vec<Examined> = unstaged
            .iter()
            .map(|unstaged| self.examine(unstaged, request.purpose, &subjects))
            .collect();
        let share = self.share(&examined, budget);

        let mut results = Vec::with_capacity(examined.len());
        for (examined, originals) in examined.iter().zip(originals) {
            results.push(self.new_result(examined, originals, request.reach, share)?);
        }
        Ok((results, syncing))
    }

    /// Stores the text of each result, and its attachments as a second original.
    fn write_originals(&self, unstaged: &[Unstaged]) -> Result<(Vec<Originals>, L::Syncing)> {
        let joined_attachments: Vec<String> = unstaged
            .iter()
            .map(|unstaged| unstaged.result.attachments.join("\n"))
            .collect();

        let mut contents = Vec::with_capacity(unstaged.len());
        for (Unstaged { result, .. }, attachments) in unstaged.iter().zip(&joined_attachments) {
            contents.push((origin_of(result), result.text));
            if !attachments.is_empty() {
                contents.push((origin_of(result), attachments.as_bytes()));
            }
        }
        let (records, syncing) = self.ledger.write_originals(&contents)?;

        // The records come back in the order of `contents`.
        let mut records = records.into_iter();
        let mut next_record = || {
            let missing = || Error::ledger("the ledger returned fewer records than originals");
            records.next().ok_or_else(missing)
        };
        let mut originals = Vec::with_capacity(unstaged.len());
        for attachments in &joined_attachments {
            let text = next_record()?;
            let attachments = if attachments.is_empty() {
                None
            } else {
                Some(next_record()?)
            };
            originals.push(Originals { text, attachments });
        }
        Ok((originals, syncing))
    }

    /// Looks up the originals that the receipt lines inside the results name.
    fn subjects_of_receipts(&self, unstaged: &[Unstaged]) -> Result<Vec<OwnResult>> {
        let distinct: BTreeSet<ResultId> = unstaged
            .iter()
            .flat_map(|unstaged| own_answers::receipts(unstaged.result.text))
            .map(|(_offset, id)| id)
            .collect();
        if distinct.is_empty() {
            return Ok(Vec::new());
        }
        let ids: Vec<ResultId> = distinct.into_iter().collect();
        self.ledger.own_results(&ids)
    }

    fn examine<'a>(
        &self,
        unstaged: &Unstaged<'a>,
        purpose: Purpose,
        subjects: &'a [OwnResult],
    ) -> Examined<'a> {
        let result = unstaged.result;
        let own_answers = own_answers::find(result.text, subjects);

        // An agent reads a page to see exactly that text, so a page is not bounded again.
        let pages = own_answers.iter().filter(|answer| answer.record.page);
        let page_bytes: usize = pages.map(|answer| answer.bytes).sum();
        let is_only_pages =
            page_bytes > 0 && result.text.len() <= page_bytes + MAX_CLIENT_TEXT_BYTES;
        let bound = if is_only_pages || purpose == Purpose::Repeat {
            Bound::Unbounded
        } else {
            self.policy.bound(result.tool)
        };

        Examined {
            identity: unstaged.identity,
            result,
            own_answers,
            bound,
        }
    }

    fn share(&self, batch: &[Examined], budget: usize) -> Share {
        let mut sizes = Vec::new();
        for examined in batch {
            if let Bound::View(max_bytes) = examined.bound {
                sizes.push(examined.result.text.len().min(max_bytes));
            }
        }
        Share {
            view_bytes: bounds::fair_share(sizes, budget),
            stub_bytes: (self.policy.batch_budget / batch.len()).max(MIN_SHARE_BYTES),
        }
    }

    fn new_result(
        &self,
        examined: &Examined,
        originals: Originals,
        reach: Reach,
        share: Share,
    ) -> Result<NewResult> {
        let view = self.view(examined, &originals.text, reach, share)?;

        // If this result is a page of a withheld original and is withheld in turn, the agent is not
        // offered the same text a third time.
        let own_answers = &examined.own_answers;
        let page_of_withheld = own_answers
            .iter()
            .find(|answer| answer.record.page && answer.subject.withheld);
        let declines = page_of_withheld.is_some() || !self.policy.readback;
        let main_answer = page_of_withheld.or(own_answers.first());

        let stub_reach = if declines { Reach::Operator } else { reach };
        let stub = self.stub(examined.result, &originals, stub_reach);
        let kept_fields = self.kept_field_lines(examined, &stub, share);

        Ok(NewResult {
            identity: examined.identity,
            failed: examined.result.failed,
            original: originals.text,
            attachments: originals.attachments,
            subject: main_answer.map(|answer| answer.subject.id.clone()),
            declines,
            view,
            stub,
            kept_fields,
        })
    }

    /// The text to send in place of the result, if the result is too large.
    fn view(
        &self,
        examined: &Examined,
        original: &Record,
        reach: Reach,
        share: Share,
    ) -> Result<Option<NewView>> {
        let result = examined.result;
        let max_bytes = match examined.bound {
            Bound::View(max_bytes) => max_bytes.min(share.view_bytes),
            Bound::FileStart(max_bytes) => max_bytes,
            Bound::Unbounded => return Ok(None),
        };
        if result.text.len() <= max_bytes {
            return Ok(None);
        }

        let route = self.route(reach, original);
        let view = if let Bound::FileStart(_) = examined.bound {
            bounds::file_start(result.text, &route, max_bytes)
        } else {
            bounds::view(result, original, &route, max_bytes).map_err(Error::View)?
        };
        Ok(Some(view))
    }

    fn stub(&self, result: &ToolResult, originals: &Originals, reach: Reach) -> String {
        let route_to = |original| self.route(reach, original);
        let text_route = route_to(&originals.text);
        let attachments_route = originals.attachments.as_ref().map(route_to);
        stub(result.failed, &text_route, attachments_route.as_ref())
    }

    /// The lines of kept fields that follow `stub`, if the result has any kept fields.
    ///
    /// The fields come from the first of these that the result has: the names that the host gave,
    /// toolspool's own answers, or the names in the policy.
    fn kept_field_lines(&self, examined: &Examined, stub: &str, share: Share) -> Option<String> {
        let result = examined.result;
        if result.failed {
            return None;
        }
        let result_budget = match examined.bound {
            Bound::View(max_bytes) => max_bytes,
            Bound::FileStart(_) | Bound::Unbounded => self.policy.budget,
        };
        let max_stub_bytes = result_budget.min(share.stub_bytes);

        let fields = if !result.keep_when_withheld.is_empty() {
            named_fields(result, result.keep_when_withheld)?
        } else if !examined.own_answers.is_empty() {
            return lines_of_own_answers(&examined.own_answers, stub, max_stub_bytes);
        } else {
            named_fields(result, self.policy.kept_field_names(result.tool))?
        };
        Some(fields.line(max_stub_bytes.saturating_sub(stub.len())))
    }

    fn route(&self, reach: Reach, original: &Record) -> Route {
        let id = original.id.to_string();
        match reach {
            Reach::Tool(name) => Route::Tool {
                name: name.into(),
                id,
            },
            Reach::Files => match self.ledger.file(&original.id) {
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
