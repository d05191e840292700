//! Storing both copies of a result, and the one view that stands for them.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use toolspool_results::{Answer, Receipt, Results};
use toolspool_store::{Durability, Origin, Record, ResultId, Role, Totals};
use toolspool_view::{Input, Place, note};

use super::payload::{FRAME_BYTES, Payload};

/// A note lists resources in this many bytes, which the least budget can spare.
const RESOURCE_LIST_BYTES: usize = 120;

/// It always answers: if the store cannot be written, the view says so.
pub(super) fn keep(payload: &Payload, results: &Results, origin: &Origin) -> Answer {
    let Payload {
        text,
        data,
        data_name,
        room,
        ..
    } = payload;
    // A short text beside the data is a summary. It is shown whole, and the view is of the data.
    let summary = str::from_utf8(text.get(..room.bytes()).unwrap_or(text))
        .ok()
        .filter(|summary| {
            !data.is_empty()
                && room
                    .less(FRAME_BYTES, 0)
                    .share(1, 2)
                    .holds(summary.as_bytes())
                && !payload.text_repeats_data()
        });
    let (viewed, other, other_key) = match summary {
        Some(_) => (*data, &text[..], "text_id"),
        None => (&text[..], *data, "structured_id"),
    };
    let lead = summary
        .filter(|summary| !summary.is_empty())
        .map_or(String::new(), |summary| format!("{summary}\n"));

    let record = put(results, origin, viewed);
    let kept = record.totals.unstored.is_none();
    let (mut receipt, mut notes) = (Receipt::of(&record), resource_note(&payload.resources));
    if !other.is_empty() && other != viewed {
        // With no directory, it is not what `last` means.
        let origin = Origin {
            directory: String::new(),
            ..origin.clone()
        };
        let copy = kept
            .then(|| put(results, &origin, other))
            .filter(|copy| copy.totals.unstored.is_none());
        if summary.is_none() {
            let way = copy.as_ref().map_or("it was not kept".into(), |copy| {
                results.route(copy).way_to(&Place::default())
            });
            notes += &note(format_args!(
                "{data_name}: {} bytes not shown; {way}",
                other.len()
            ));
        }
        receipt = receipt.with(other_key, copy.map(|copy| copy.id.to_string()));
    }

    let input = Input {
        failed: payload.failed,
        ..Input::whole(&viewed)
    };
    let show = || {
        results
            .with_budget(room.after(&lead))
            .show(&record, &input, receipt.clone(), &notes)
            .ok()
    };
    // Not even a fault in choosing the view may leave a call unanswered.
    let mut answer = catch_unwind(AssertUnwindSafe(show))
        .ok()
        .flatten()
        .unwrap_or_else(|| {
            let way = results.route(&record).way_to(&Place::default());
            Answer::new(
                Receipt {
                    elided: true,
                    ..receipt
                },
                &(note(format_args!("no view could be made; {way}")) + &notes),
            )
        });
    answer.text.insert_str(answer.receipt.line().len(), &lead);
    if !kept {
        return answer;
    }
    // Retention that fails now is tried again with the next result.
    let _ = results.store().and_then(|store| store.tidy(&record.id));
    let role = Role::View {
        produced: (viewed.len() + lead.len()) as u64,
    };
    results
        .with_budget(*room)
        .deliver(&record, answer, role, payload.kept.as_deref())
}

fn put(results: &Results, origin: &Origin, bytes: &[u8]) -> Record {
    results
        .store()
        .and_then(|store| store.put(origin.clone(), bytes, Durability::Written))
        .unwrap_or_else(|cause| {
            let totals = Totals {
                stdout_bytes: bytes.len() as u64,
                unstored: Some(cause.to_string()),
                ..Totals::default()
            };
            Record::new(ResultId::random(), origin.clone(), totals)
        })
}

fn resource_note(resources: &[String]) -> String {
    let Some(first) = resources.first() else {
        return String::new();
    };
    let mut list = first[..first.floor_char_boundary(RESOURCE_LIST_BYTES)].to_owned();
    if resources.len() > 1 {
        let _ = write!(list, " and {} more", resources.len() - 1);
    }
    note(format_args!("with the text of the resource {list}"))
}
