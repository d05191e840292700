//! What a client would have passed of an output by itself, which `stats` counts a view against.

use std::io;
use std::ops::Range;

use toolspool_results::{Answer, Results};
use toolspool_store::Original;
use toolspool_view::{Kind, Source, bytes_of, failures};

use crate::Call;

/// This many of the failures in each range that a view shows are compared with the client's cut.
const MAX_COMPARED_FAILURES: usize = 16;

/// The ends of a long output that a client passes to its model. A limit in characters is taken as
/// that many bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct OwnCut {
    /// The client takes both ends from this much of the output's start.
    pub max_read_bytes: Option<usize>,
    /// The length of the start that it passes.
    pub head_bytes: usize,
    /// The length of the end that it passes.
    pub tail_bytes: usize,
    /// That end has at most this many lines.
    pub max_tail_lines: Option<usize>,
}

impl OwnCut {
    /// The start and the end that the client passes. They do not overlap.
    fn passed(&self, original: &Original) -> io::Result<[Range<u64>; 2]> {
        let source = original.reader(None);
        let max_read_bytes = self.max_read_bytes.unwrap_or(usize::MAX);
        let end = source.len().min(max_read_bytes as u64);
        let head_end = end.min(self.head_bytes as u64);

        let mut tail_start = end.saturating_sub(self.tail_bytes as u64).max(head_end);
        if let Some(max_lines) = self.max_tail_lines {
            let first_line = (source.line_at(end)? + 1).saturating_sub(max_lines as u64);
            tail_start = source.offset_of_line(first_line)?.clamp(tail_start, end);
        }
        Ok([0..head_end, tail_start..end])
    }
}

/// Counts `view` against the client's own cut, if that is known.
pub(crate) fn record(
    results: &Results,
    call: Call,
    view: &Answer,
) -> Result<(), Box<dyn std::error::Error>> {
    let (Some(own_cut), Some(id)) = (call.own_cut, &view.receipt.id) else {
        return Ok(());
    };
    let store = results.store()?;
    let original = store.original(id)?;
    let source = original.reader(None);
    let [head, tail] = own_cut.passed(&original)?;
    let passed = [bytes_of(&source, head)?, bytes_of(&source, tail)?].concat();

    // The output of a command that succeeded may quote any number of failures.
    let may_have_failed = match call.exit_code {
        Some(code) => code != 0,
        None => view.receipt.kind == Some(Kind::Log),
    };
    let shows_failure = may_have_failed && shows_other_failure(&source, view, &passed)?;
    let cut_bytes = source.len() - passed.len() as u64;
    Ok(store.record_client_cut(call.recorded_tool(), cut_bytes, shows_failure)?)
}

/// Whether `view` shows a report of a failure whose text is nowhere in `passed`.
fn shows_other_failure(source: &dyn Source, view: &Answer, passed: &[u8]) -> io::Result<bool> {
    let passed = String::from_utf8_lossy(passed);
    for range in &view.shown.ranges {
        for failure in failures(source, range.clone(), MAX_COMPARED_FAILURES)? {
            let report = bytes_of(source, failure)?;
            if !passed.contains(String::from_utf8_lossy(&report).trim()) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
