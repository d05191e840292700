//! Making the record of a new batch: for each result its original, its view if it needs one, and its stub.

use std::collections::BTreeSet;

use toolspool_records::batches::{Identity, NewResult};
use toolspool_records::{Origin, Record};
use toolspool_store::Syncing;
use toolspool_view::Route;

use crate::bounds::{self, LEAST_SHARE};
use crate::kept::Kept;
use crate::own::{self, OwnAnswer};
use crate::policy::Bound;
use crate::{Error, Guard, Ledger, Purpose, Reach, Request, Result, ToolResult, stub};

/// The most that a client is taken to put around one of toolspool's pages.
const CLIENT_TEXT: usize = 16 << 10;

/// The records of a result's text and of its attachments.
type Originals = (Record, Option<Record>);

/// A new result, and what has been found out about it.
struct Fresh<'a> {
    identity: Identity,
    result: &'a ToolResult<'a>,
    own: Vec<OwnAnswer<'a>>,
    bound: Bound,
}

impl<L: Ledger> Guard<L> {
    /// Writes the originals of `results`, which may take `budget` bytes in all.
    pub(crate) fn draft(
        &self,
        request: &Request,
        results: &[(Identity, &ToolResult)],
        budget: usize,
    ) -> Result<(Vec<NewResult>, Syncing)> {
        let (originals, syncing) = self.write(results)?;
        let receipts: BTreeSet<_> = results
            .iter()
            .flat_map(|(_, result)| own::receipts(result.text))
            .map(|(_, id)| id)
            .collect();
        let own_results = if receipts.is_empty() {
            Vec::new()
        } else {
            self.ledger.own_results(&Vec::from_iter(receipts))?
        };
        let fresh = results.iter().map(|&(identity, result)| {
            let own = own::answers(result.text, &own_results);
            Fresh {
                identity,
                result,
                bound: self.bound(request, result, &own),
                own,
            }
        });
        let fresh: Vec<Fresh> = fresh.collect();

        let wants = fresh.iter().filter_map(|fresh| match fresh.bound {
            Bound::View(bytes) => Some(bytes.min(fresh.result.text.len())),
            Bound::Start(_) | Bound::None => None,
        });
        let share = bounds::fair_share(wants.collect(), budget);
        let stub_share = (self.policy.batch_budget / fresh.len()).max(LEAST_SHARE);
        let draft = |(fresh, originals)| {
            self.draft_result(fresh, originals, request.reach, share, stub_share)
        };
        Ok((
            fresh
                .iter()
                .zip(originals)
                .map(draft)
                .collect::<Result<_>>()?,
            syncing,
        ))
    }

    fn write(&self, results: &[(Identity, &ToolResult)]) -> Result<(Vec<Originals>, Syncing)> {
        let attachments = Vec::from_iter(
            results
                .iter()
                .map(|(_, result)| result.attachments.join("\n")),
        );
        let contents = results
            .iter()
            .zip(&attachments)
            .flat_map(|((_, result), attachments)| {
                let origin = Origin {
                    tool: result.tool.into(),
                    label: result.call_id.into(),
                    directory: String::new(),
                };
                let attachments =
                    (!attachments.is_empty()).then(|| (origin.clone(), attachments.as_bytes()));
                std::iter::once((origin, result.text)).chain(attachments)
            });
        let (records, syncing) = self.ledger.write_originals(&Vec::from_iter(contents))?;
        let mut records = records.into_iter();
        let mut next = || records.next().expect("each original has its record");
        let pair = |attachments: &String| (next(), (!attachments.is_empty()).then(&mut next));
        Ok((attachments.iter().map(pair).collect(), syncing))
    }

    fn bound(&self, request: &Request, result: &ToolResult, own: &[OwnAnswer]) -> Bound {
        let paged: usize = own
            .iter()
            .filter(|answer| answer.record.page)
            .map(|answer| answer.bytes)
            .sum();
        let only_pages = paged > 0 && result.text.len() <= paged + CLIENT_TEXT;
        if only_pages || request.purpose == Purpose::Repeat {
            Bound::None
        } else {
            self.policy.bound(result.tool)
        }
    }

    fn draft_result(
        &self,
        fresh: &Fresh,
        (original, attachments): Originals,
        reach: Reach,
        share: usize,
        stub_share: usize,
    ) -> Result<NewResult> {
        let Fresh {
            identity,
            result,
            ref own,
            bound,
        } = *fresh;
        let route = self.route(reach, &original);
        let view = match bound {
            Bound::View(bytes) if result.text.len() > bytes.min(share) => Some(
                bounds::view(result, &original, &route, bytes.min(share)).map_err(Error::View)?,
            ),
            Bound::Start(bytes) if result.text.len() > bytes => {
                Some(bounds::file_start(result.text, &route, bytes))
            }
            _ => None,
        };

        // A withheld original that was read back and is withheld again is not offered a third time.
        let read_back = own
            .iter()
            .find(|answer| answer.record.page && answer.about.withheld);
        let declines = read_back.is_some() || !self.policy.readback;
        let place = |record| self.route(if declines { Reach::Operator } else { reach }, record);
        let stub = stub::stub(
            result.failed,
            &place(&original),
            attachments.as_ref().map(place).as_ref(),
        );
        let budget = if let Bound::View(bytes) = bound {
            bytes
        } else {
            self.policy.budget
        };
        let kept = self.kept(fresh, budget.min(stub_share), stub.len());
        let subject = read_back
            .or(own.first())
            .map(|answer| answer.about.id.clone());
        Ok(NewResult {
            identity,
            failed: result.failed,
            original,
            attachments,
            subject,
            declines,
            view,
            stub,
            kept_fields: kept,
        })
    }

    /// The lines of kept fields for a stub of at most `budget` bytes, of which `taken` are gone.
    fn kept(
        &self,
        Fresh { result, own, .. }: &Fresh,
        mut budget: usize,
        taken: usize,
    ) -> Option<String> {
        if result.failed {
            return None;
        }
        let data = || String::from_utf8_lossy(result.text);
        let kept: Vec<Kept> = match (result.keep_when_withheld, self.policy.marks(result.tool)) {
            (marks @ [_, ..], _) => Kept::of(&data(), marks).into_iter().collect(),
            (_, marks @ [_, ..]) if own.is_empty() => {
                Kept::of(&data(), marks).into_iter().collect()
            }
            _ => {
                budget = budget.min(own.iter().map(|answer| answer.record.budget).sum());
                own.iter()
                    .filter_map(|answer| Kept::all(answer.record.kept_fields.as_deref()?))
                    .collect()
            }
        };
        let each = budget.saturating_sub(taken).checked_div(kept.len())?;
        Some(kept.iter().map(|kept| kept.line(each)).collect())
    }

    fn route(&self, reach: Reach, original: &Record) -> Route {
        let id = original.id.to_string();
        match reach {
            Reach::Tool(name) => Route::Tool {
                name: name.into(),
                id,
            },
            Reach::Files if let Some(path) = self.ledger.file(&original.id) => {
                Route::File { id, path }
            }
            Reach::Files | Reach::Operator => Route::Operator { id },
        }
    }
}
