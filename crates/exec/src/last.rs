//! Whether `last` is safe to act on. Several agents may work in one directory, and nothing tells
//! toolspool which of them is calling.

use toolspool_records::{Record, ResultId};
use toolspool_store::Store;

use crate::job::COMMAND_LINE_TOOL;
use crate::{Error, Result};

/// This many of the newest results are searched for a command that ran beside the last one.
const MAX_SEARCHED_RESULTS: u32 = 200;

/// Fails if `last`, the newest result of its directory, is a running command that the caller may
/// not have started. That is so if a server started it, or if another command of that
/// directory has run beside it.
///
/// It also fails if `last` has ended while an earlier command of its directory still runs. The
/// caller most likely means that one, and would take it for stopped.
pub(crate) fn check(store: &Store, last: &ResultId) -> Result<()> {
    let last = store.record(last)?;
    let is_from_same_directory = |record: &Record| record.origin.directory == last.origin.directory;

    let mut candidates = store.running()?;
    candidates.retain(is_from_same_directory);
    candidates.reverse();
    if !last.open {
        let running: Vec<_> = candidates.iter().filter_map(describe).collect();
        if running.is_empty() {
            return Ok(());
        }
        return Err(Error::LastHasEnded(running.join("\n")));
    }

    let recent = store.recent(MAX_SEARCHED_RESULTS)?;
    candidates.extend(recent.into_iter().filter(|record| !record.open));
    candidates
        .retain(|record| is_from_same_directory(record) && ran_since(record, last.created_ms));

    let has_rival = candidates.iter().any(|record| record.id != last.id);
    if !has_rival && last.origin.tool == COMMAND_LINE_TOOL {
        return Ok(());
    }
    let lines: Vec<_> = candidates.iter().filter_map(describe).collect();
    Err(Error::AmbiguousLast(lines.join("\n")))
}

fn ran_since(record: &Record, time_ms: u64) -> bool {
    match &record.run {
        Some(run) => record.open || record.created_ms + run.elapsed_ms > time_ms,
        None => false,
    }
}

fn describe(record: &Record) -> Option<String> {
    let status = record.run.as_ref()?.status;
    Some(format!(
        "id={} status={status} {:?}",
        record.id, record.origin.label
    ))
}
