//! The text that stands for a result that is too large.

use std::io;

use toolspool_view::{Budget, Input, Place, Route, note, render};

use crate::ToolResult;

/// Room for an id and a note. A batch of very many results passes its budget rather than give less.
pub(crate) const LEAST_SHARE: usize = 256;

/// The most that any one result may take, so that all of `wants` fit in `budget` and the small ones stay whole.
pub(crate) fn fair_share(mut wants: Vec<usize>, mut budget: usize) -> usize {
    wants.sort_unstable();
    for (served, &want) in wants.iter().enumerate() {
        let share = budget / (wants.len() - served);
        if want > share {
            return share.max(LEAST_SHARE);
        }
        budget -= want;
    }
    usize::MAX
}

/// A receipt line and a view, in `bytes`.
pub(crate) fn view(result: &ToolResult, bytes: usize, route: &Route) -> io::Result<String> {
    let receipt = format!(
        "id={} bytes={} elided=true\n",
        route.id().unwrap_or_default(),
        result.text.len()
    );
    let budget =
        Budget::new(bytes).unwrap_or_else(|_| Budget::LEAST.less(Budget::LEAST.bytes() - bytes, 0));
    let view = render(
        &Input {
            failed: result.failed,
            ..Input::whole(&result.text)
        },
        budget.after(&receipt),
        route,
    )?;
    Ok(receipt + &view.text)
}

/// A contiguous start of a file's text, and a note on how to go on, in `bytes`.
pub(crate) fn file_start(text: &[u8], bytes: usize, route: &Route) -> String {
    start(text, bytes, |shown, lines| {
        note(format_args!(
            "The file is incomplete: these are the first {lines} lines and {shown} of {} bytes of this result. \
             Read the file on from there, or the rest of id={} from line {}; {}",
            text.len(),
            route.id().unwrap_or_default(),
            lines + 1,
            route.way_to(&Place {
                offset: Some(shown as u64),
                ..Place::default()
            })
        ))
    })
}

/// Stands for a view that was purged. It depends on nothing but its arguments, since it is made anew for each request.
pub(crate) fn purged_view(text: &[u8], bytes: usize) -> String {
    start(text, bytes, |shown, _| {
        note(format_args!(
            "{} more bytes cut; the original is no longer kept",
            text.len() - shown
        ))
    })
}

/// `closing` gets the bytes and the whole lines that are shown.
fn start(text: &[u8], bytes: usize, closing: impl Fn(usize, usize) -> String) -> String {
    let room = bytes.saturating_sub(
        closing(text.len(), text.len())
            .len()
            .max(closing(0, 0).len())
            + 2,
    );
    // Each byte that is not UTF-8 is shown as one, so that offsets hold.
    let mut shown = String::new();
    for chunk in text[..text.len().min(room + char::MAX.len_utf8())].utf8_chunks() {
        shown.push_str(chunk.valid());
        shown.extend(chunk.invalid().iter().map(|_| '?'));
    }
    shown.truncate(shown.floor_char_boundary(room));
    // A line end is a better place to stop, unless most of the room would go unused.
    if let Some(end) = shown.rfind('\n').filter(|&end| end >= room / 2) {
        shown.truncate(end + 1);
    }
    let closing = closing(
        shown.len(),
        memchr::memchr_iter(b'\n', shown.as_bytes()).count(),
    );
    let line_end = if shown.ends_with('\n') { "" } else { "\n" };
    shown + line_end + &closing
}
