//! Makes the one answer that stands for both copies of a result: its text and its structured data.

use std::io;

use toolspool_records::{Origin, Record, Role};
use toolspool_results::show::{self, Frame};
use toolspool_results::{Answer, Content, NewResult, Receipt, Results, is_file_tool};
use toolspool_view::{Input, Place, note};

use super::payload::{FRAME_BYTES, Payload};

/// A note quotes at most this much of a resource's URI, which even the smallest budget can spare.
const MAX_URI_BYTES: usize = 120;

/// Which copy of a result gets the view, and what becomes of the other one.
struct Copies<'a> {
    /// The copy that the view shows.
    viewed: &'a [u8],
    /// The copy that gets no view. It is empty if the result has only one.
    other: &'a [u8],
    /// The receipt's key for the id of `other`.
    other_key: &'static str,
    /// `other` as text, if it is short enough to be shown whole above the view.
    summary: Option<&'a str>,
}

impl<'a> Copies<'a> {
    /// The view is of the text, unless the text only sums up the structured data.
    fn of(payload: &'a Payload) -> Self {
        match summary(payload) {
            Some(summary) => Self {
                viewed: payload.data,
                other: &payload.text,
                other_key: "text_id",
                summary: Some(summary),
            },
            None => Self {
                viewed: &payload.text,
                other: payload.data,
                other_key: "structured_id",
                summary: None,
            },
        }
    }
}

/// Stores both copies, and answers with a view of one of them.
pub(super) fn answer(
    payload: &Payload,
    results: &Results,
    origin: &Origin,
    file_tools: &[String],
) -> Answer {
    let results = results.with_budget(payload.budget);
    let copies = Copies::of(payload);
    let lead = match copies.summary {
        None | Some("") => String::new(),
        Some(summary) => format!("{summary}\n"),
    };
    let result = NewResult {
        origin: origin.clone(),
        content: Content::Bytes(copies.viewed),
        role: Role::View {
            produced: (copies.viewed.len() + lead.len()) as u64,
        },
        kept_fields: payload.kept_fields.as_deref(),
    };

    results.answer(result, |record| {
        let mut receipt = Receipt::of(record);
        let mut notes = resource_note(&payload.resources);
        if !copies.other.is_empty() && copies.other != copies.viewed {
            let other = store_other(&results, record, copies.other);
            if copies.summary.is_none() {
                notes += &other_note(&results, payload.data_name, copies.other, other.as_ref());
            }
            let other_id = other.map(|other| other.id.to_string());
            receipt = receipt.with(copies.other_key, other_id);
        }

        let frame = Frame {
            receipt,
            lead: &lead,
            notes: &notes,
        };
        if is_file_tool(&origin.tool, file_tools) && !payload.failed {
            return file_start(&results, record, copies.viewed, frame);
        }
        let input = Input {
            failed: payload.failed,
            ..Input::whole(&copies.viewed)
        };
        results.view_of(record, &input, frame)
    })
}

/// The unbroken start of a file. A view would leave holes in the text that the model's edits must
/// match.
fn file_start(results: &Results, record: &Record, text: &[u8], frame: Frame) -> io::Result<Answer> {
    let route = results.route(record);
    let closing_note = |offset| {
        let rest = Place {
            offset: Some(offset),
            ..Place::default()
        };
        note(format_args!(
            "The file is incomplete, so do not write it whole from this; {}",
            route.way_to(&rest)
        ))
    };

    let length = text.len() as u64;
    let receipt = |elided| Receipt {
        elided,
        ..frame.receipt.clone()
    };
    let page = |elided, room| show::page(&text, 0..length, receipt(elided), frame.lead, room);
    // One byte is set aside for the line end that may be needed before the notes.
    let room = results.budget().after(frame.notes).less(1, 0);
    let mut answer = page(false, room)?;
    let mut notes = frame.notes.to_owned();
    if answer.receipt.next_offset.is_some() {
        answer = page(true, room.after(&closing_note(length)))?;
        notes.insert_str(0, &closing_note(answer.receipt.next_offset.unwrap_or(0)));
    }

    if !notes.is_empty() && !answer.text.ends_with('\n') {
        answer.text.push('\n');
    }
    answer.text += &notes;
    Ok(answer)
}

/// The result's text, if it is short, comes with structured data, and does not merely repeat it.
fn summary<'a>(payload: &'a Payload) -> Option<&'a str> {
    if payload.data.is_empty() {
        return None;
    }
    let summary_budget = payload.budget.less(FRAME_BYTES, 0).share(1, 2);
    if !summary_budget.holds(&payload.text) || payload.text_repeats_data() {
        return None;
    }
    str::from_utf8(&payload.text).ok()
}

/// Stores the copy that gets no view, unless the store has just failed to take the viewed one.
fn store_other(results: &Results, viewed: &Record, bytes: &[u8]) -> Option<Record> {
    if viewed.totals.unstored.is_some() {
        return None;
    }
    // The id `last` means the newest result of a directory. This copy gets no directory, so that
    // `last` finds the viewed copy.
    let origin = Origin {
        directory: String::new(),
        ..viewed.origin.clone()
    };
    let record = results.store_beside(origin, bytes);
    match record.totals.unstored {
        None => Some(record),
        Some(_) => None,
    }
}

/// The note that says how to read the copy that gets no view.
fn other_note(results: &Results, name: &str, bytes: &[u8], stored: Option<&Record>) -> String {
    let way = match stored {
        Some(record) => results.route(record).way_to(&Place::default()),
        None => "it was not kept".to_owned(),
    };
    note(format_args!(
        "{name}: {} bytes not shown; {way}",
        bytes.len()
    ))
}

/// The note that names the embedded resources whose text was joined to the result's own.
fn resource_note(resources: &[String]) -> String {
    let Some((first, others)) = resources.split_first() else {
        return String::new();
    };
    let mut list = first[..first.floor_char_boundary(MAX_URI_BYTES)].to_owned();
    if !others.is_empty() {
        list += &format!(" and {} more", others.len());
    }
    note(format_args!("with the text of the resource {list}"))
}
