//! Making a result's view again, to learn which bytes it showed.
//!
//! The ledger keeps an answer's budget and fingerprint, or a gateway's text, but not what was shown. The same bytes
//! always give the same view, so each way in which it may have been made is tried until one matches the record.

use std::ops::Range;

use toolspool_guard::Policy;
use toolspool_results::{Door, Receipt, Results, bytes_of};
use toolspool_store::batches::{BatchRecord, State};
use toolspool_store::{AnswerRecord, Original, Record, Run, Store};
use toolspool_view::{Budget, Input, Route, Source, Stream, Streams, View, render};

use crate::Result;
use crate::batches::Batches;

/// The name under which toolspool's server offers its reading tool. Clients put their own prefix before it.
const READ_TOOL: &str = "read_result";

/// `run` takes a line of the budget for each of its warnings.
const MAX_WARNINGS: usize = 2;

/// Each try reads the whole original. Past this much reading, a view that is labelled as remade will do.
const SEARCH_BYTES: u64 = 256 << 20;

pub struct Replay {
    pub text: String,
    /// The bytes of the original that `text` shows, in order.
    pub shown: Vec<Range<u64>>,
    pub fidelity: Fidelity,
}

/// How a replayed view relates to what a reader received.
pub enum Fidelity {
    /// The original itself was passed on, so there is no other text.
    Whole,
    /// The text is the stub that stands for a withheld result.
    Stub,
    /// It matches the ledger's record, byte for byte.
    Exact,
    /// It is a view of all of the original, and the reader got this many answers that are not on record as text.
    Remade { answers: usize },
    /// The gateway sent this other text.
    Near { sent: String },
}

impl Replay {
    pub fn of(
        results: &Results,
        batches: &Batches,
        record: &Record,
        original: &Original,
    ) -> Result<Self> {
        let store = results.store()?;
        let source = original.reader(None);
        let input = Input {
            streams: (original.bytes(Some(Stream::Stderr)) > 0).then_some(original as &dyn Streams),
            failed: record.run.as_ref().is_some_and(Run::failed),
            ..Input::whole(&source)
        };
        if let Some((batch, member)) = batches.find(&record.id)? {
            return match member.view_bytes {
                None if batch.state != State::Withheld => Ok(Self::whole(&source)),
                _ => Self::of_staged(results, &batch, record, input),
            };
        }
        let mut answers = store.answers(&record.id)?;
        answers.retain(|answer| !answer.page);
        if answers.is_empty()
            && record.run.is_some()
            && record.cursor == source.len()
            && source.gap().is_none()
        {
            return Ok(Self::whole(&source));
        }
        Self::of_answered(results, record, &input, &answers)
    }

    fn whole(source: &dyn Source) -> Self {
        let all = 0..source.len();
        Self {
            text: String::new(),
            shown: vec![all],
            fidelity: Fidelity::Whole,
        }
    }

    /// For a result that toolspool answered about itself.
    fn of_answered(
        results: &Results,
        record: &Record,
        input: &Input,
        answers: &[AnswerRecord],
    ) -> Result<Self> {
        let longest = answers.iter().max_by_key(|answer| answer.bytes);
        let budget = longest.map_or(results.budget(), |answer| budget_of(answer.budget));
        let matches = |text: &str| {
            answers
                .iter()
                .any(|answer| answer.starts(text) && answer.bytes == text.trim_end().len())
        };
        let remade = |text, view: View| Self {
            text,
            shown: view.shown,
            fidelity: Fidelity::Exact,
        };
        if input.source.len() <= budget.bytes() as u64 {
            let view = render(input, budget, &results.route(record))?;
            if !view.elided && matches(&view.text) {
                return Ok(remade(view.text.clone(), view));
            }
        }

        let stretch = record.run.as_ref().map(|_| &input.range);
        let receipt = Receipt {
            from: stretch.map(|all| all.start),
            cursor: stretch.map(|all| all.end),
            ..Receipt::of(record)
        };
        let room = budget.after(&receipt.at_its_longest().line()).less(1, 0);
        // Only a command's record says whether it failed.
        let outcomes: &[bool] = if record.run.is_some() {
            &[input.failed]
        } else {
            &[false, true]
        };
        let routes = routes(results, results.store()?, record);
        let ways = routes
            .iter()
            .flat_map(|route| outcomes.iter().map(move |&failed| (route, failed)));
        let ways = ways.flat_map(|way| (0..=MAX_WARNINGS).map(move |warnings| (way, warnings)));
        let most_tries = if answers.is_empty() {
            1
        } else {
            (SEARCH_BYTES / input.source.len().max(1)).max(2) as usize
        };
        let (mut first, mut tries, mut near_line_limit) = (None, 0, false);
        for ((route, failed), warnings) in ways {
            if tries == most_tries || warnings > 0 && !near_line_limit {
                continue;
            }
            let view = render(
                &Input {
                    failed,
                    ..input.clone()
                },
                room.less(0, warnings),
                route,
            )?;
            let View {
                kind,
                elided,
                lossy,
                ..
            } = view;
            let text = Receipt {
                kind: Some(kind),
                elided,
                lossy,
                ..receipt.clone()
            }
            .line()
                + &view.text;
            if matches(&text) {
                return Ok(remade(text, view));
            }
            (tries, near_line_limit) = (tries + 1, text.lines().count() > room.lines() / 2);
            first.get_or_insert(remade(text, view));
        }
        Ok(Self {
            fidelity: Fidelity::Remade {
                answers: answers.len(),
            },
            ..first.expect("there is always a route")
        })
    }

    /// For a result that the gateway replaced with a view or a stub.
    fn of_staged(
        results: &Results,
        batch: &BatchRecord,
        record: &Record,
        input: Input,
    ) -> Result<Self> {
        let store = results.store()?;
        let known = store
            .recall_batch(&batch.id)?
            .into_iter()
            .find(|known| known.original == record.id);
        let Some((failed, sent)) = known.and_then(|known| Some((known.failed, known.replacement?)))
        else {
            return Self::of_answered(results, record, &input, &[]);
        };
        if batch.state == State::Withheld {
            return Ok(Self {
                text: sent,
                shown: Vec::new(),
                fidelity: Fidelity::Stub,
            });
        }
        let receipt = sent
            .split_inclusive('\n')
            .next()
            .filter(|line| line.starts_with(&format!("id={}", record.id)));
        let Some(receipt) = receipt else {
            // A file's contiguous start and then a note. A line end that the file lacks may stand between them.
            let start = sent.trim_end().rfind('\n').unwrap_or(0) as u64;
            let ends_line =
                bytes_of(input.source, start..input.source.len().min(start + 1))? == b"\n";
            let shown = 0..start + u64::from(ends_line);
            return Ok(Self {
                text: sent,
                shown: vec![shown],
                fidelity: Fidelity::Exact,
            });
        };

        let (input, route) = (Input { failed, ..input }, route_in(&sent, store, record));
        let mut last = None;
        for bytes in gateway_budgets(batch, sent.len()) {
            let view = render(&input, budget_of(bytes).after(receipt), &route)?;
            if sent[receipt.len()..] == view.text {
                return Ok(Self {
                    text: sent,
                    shown: view.shown,
                    fidelity: Fidelity::Exact,
                });
            }
            last = Some(view);
        }
        let view = last.expect("there is always a budget");
        Ok(Self {
            text: format!("{receipt}{}", view.text),
            shown: view.shown,
            fidelity: Fidelity::Near { sent },
        })
    }
}

/// What was left of a budget may be less than anyone can ask for.
fn budget_of(bytes: usize) -> Budget {
    Budget::new(bytes).unwrap_or_else(|_| Budget::LEAST.less(Budget::LEAST.bytes() - bytes, 0))
}

/// The budgets that may have given a view of `sent` bytes: its usual share, and one that was set.
fn gateway_budgets(batch: &BatchRecord, sent: usize) -> impl Iterator<Item = usize> {
    let usual = Policy::default();
    let (viewed, whole): (Vec<_>, Vec<_>) = batch
        .results
        .iter()
        .partition(|member| member.view_bytes.is_some());
    let left = usual
        .batch_budget
        .saturating_sub(whole.iter().map(|member| member.bytes as usize).sum());
    let share = usual.budget.min(left / viewed.len());
    [share, sent.next_multiple_of(Budget::LEAST.bytes()), sent]
        .into_iter()
        .filter(move |&bytes| bytes >= sent)
}

/// The routes of toolspool's own front doors, the likeliest first.
fn routes(results: &Results, store: &Store, record: &Record) -> Vec<Route> {
    let doors = [
        Door::Tool {
            name: READ_TOOL.into(),
        },
        Door::Cli { store: None },
        Door::Cli {
            store: Some(
                store
                    .url()
                    .map_or_else(|| store.directory().to_string_lossy().into(), Into::into),
            ),
        },
    ];
    let mut routes = Vec::from(doors.map(|door| results.with_door(door).route(record)));
    if matches!(record.origin.tool.as_str(), "run" | "view") {
        routes.sort_by_key(|route| *route != results.route(record));
    }
    routes
}

/// The route that the notes of a gateway's view name.
fn route_in(sent: &str, store: &Store, record: &Record) -> Route {
    let (id, path) = (
        record.id.to_string(),
        store.path_of(&record.id).to_string_lossy().into_owned(),
    );
    let tool = sent
        .rsplit_once(&format!(" {{\"id\":\"{id}\""))
        .and_then(|(before, _)| before.rsplit(' ').next());
    match tool {
        Some(name) => Route::Tool {
            name: name.into(),
            id,
        },
        None if sent.contains(&path) => Route::File { id, path },
        None => Route::Operator { id },
    }
}
