//! The text that is sent in place of a result that is too large.

use std::io;

use toolspool_records::batches::NewView;
use toolspool_records::{Record, Shown};
use toolspool_results::{Receipt, show};
use toolspool_view::{Budget, Input, Page, Place, Route, note, page};

use crate::ToolResult;

/// A result always gets this much, which is room for its receipt and a note. A batch of very many
/// results exceeds its budget rather than give a result less.
pub(crate) const MIN_SHARE_BYTES: usize = 256;

/// The maximum size for any one result, such that results of these `sizes` fit in `budget`
/// together. Results that are smaller stay whole, and leave the rest of their share to the others.
pub(crate) fn fair_share(mut sizes: Vec<usize>, mut budget: usize) -> usize {
    sizes.sort_unstable();
    for (index, &size) in sizes.iter().enumerate() {
        let results_left = sizes.len() - index;
        let share = budget / results_left;
        if size > share {
            return share.max(MIN_SHARE_BYTES);
        }
        budget -= size;
    }
    usize::MAX
}

/// A receipt line and a view of `result`, in at most `max_bytes`.
pub(crate) fn view(
    result: &ToolResult,
    original: &Record,
    route: &Route,
    max_bytes: usize,
) -> io::Result<NewView> {
    let input = Input {
        failed: result.failed,
        ..Input::whole(&result.text)
    };
    let frame = Receipt::of(original).into();
    let answer = show::view(&input, frame, route, Budget::exactly(max_bytes))?;
    Ok(NewView {
        text: answer.text,
        shown: answer.shown,
    })
}

/// The unbroken start of a file's text, and a note on how to go on, in at most `max_bytes`.
pub(crate) fn file_start(text: &[u8], route: &Route, max_bytes: usize) -> NewView {
    start_with_note(text, max_bytes, |Extent { bytes, lines }| {
        let rest = Place {
            offset: Some(bytes as u64),
            ..Place::default()
        };
        note(format_args!(
            "The file is incomplete: these are the first {lines} lines and {bytes} of {} bytes of this result. \
             Do not write the file whole. \
             Read the file on from there, or the rest of id={} from line {}; {}",
            text.len(),
            route.id().unwrap_or_default(),
            lines + 1,
            route.way_to(&rest)
        ))
    })
}

/// The text that is sent in place of a view that was purged. It is made anew for each request, so
/// it must depend on nothing but its arguments.
pub(crate) fn purged_view(text: &[u8], max_bytes: usize) -> String {
    let view = start_with_note(text, max_bytes, |shown| {
        note(format_args!(
            "{} more bytes cut; the original is no longer kept",
            text.len() - shown.bytes
        ))
    });
    view.text
}

/// How much of a text is shown.
struct Extent {
    bytes: usize,
    /// The number of whole lines.
    lines: usize,
}

/// The start of `text` and then `closing_note`, in at most `max_bytes`.
fn start_with_note(
    text: &[u8],
    max_bytes: usize,
    closing_note: impl Fn(Extent) -> String,
) -> NewView {
    // A note counts either what is shown or what is cut, so it is longest when all or nothing is
    // shown.
    let note_bytes = |count| {
        let extent = Extent {
            bytes: count,
            lines: count,
        };
        closing_note(extent).len()
    };
    let max_note_bytes = note_bytes(0).max(note_bytes(text.len()));
    let start = start_of(text, max_bytes.saturating_sub(max_note_bytes + 2));

    let mut view = start.text;
    let extent = Extent {
        bytes: start.end as usize,
        lines: memchr::memchr_iter(b'\n', view.as_bytes()).count(),
    };
    if !view.ends_with('\n') {
        view.push('\n');
    }
    view += &closing_note(extent);
    NewView {
        text: view,
        shown: Shown::of(std::iter::once(0..start.end)),
    }
}

/// The start of `text` in `room` bytes. It ends with a whole line, unless that would leave most of
/// the room unused.
fn start_of(text: &[u8], room: usize) -> Page {
    let mut start = Page::default();
    // A page ends with its last whole line. If that line ends early in the room, a second page
    // takes a part of the long line that follows.
    for _ in 0..2 {
        let room_left = room.saturating_sub(start.text.len());
        let is_mostly_full = start.text.len() > room / 2;
        if is_mostly_full || room_left < char::MAX.len_utf8() {
            break;
        }
        let budget = Budget::exactly(room_left).with_any_lines();
        let next = page(&text, start.end..text.len() as u64, budget).expect("memory can be read");
        start.text += &next.text;
        start.end = next.end;
    }
    start
}
