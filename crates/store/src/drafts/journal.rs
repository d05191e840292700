//! The journal, which records what each call does to the disk and to drafts before it happens.

use toolspool_records::ResultId;
use toolspool_records::drafts::{Call, Entry, StepState};

use super::json::{decode, encode};
use super::mount::MountLedger;
use crate::error::Result;
use crate::ledger::session::Session;
use crate::ledger::value::{Row, Value, params};

impl MountLedger {
    /// The steps that were planned, but were not finished because of a crash.
    pub fn unsettled(&self) -> Result<Vec<Entry>> {
        // The subquery makes SQLite use the index by state. Without it, SQLite would read every
        // step of the mount.
        let condition =
            "call IN (SELECT call FROM steps WHERE mount = ?1 AND state = ?2) AND state = ?2";
        self.entries(condition, params![self.id, encode(&StepState::Planned)])
    }

    /// The steps that one call took on this mount.
    pub fn steps_of(&self, call: &ResultId) -> Result<Vec<Entry>> {
        let condition = "call = (SELECT sequence FROM calls WHERE id = ?2)";
        self.entries(condition, params![self.id, call])
    }

    /// The steps of the last `max_calls` calls, newest call first.
    pub fn recent_steps(&self, max_calls: u32) -> Result<Vec<Entry>> {
        let condition = "call IN
            (SELECT DISTINCT call FROM steps WHERE mount = ?1 ORDER BY call DESC LIMIT ?2)";
        self.entries(condition, params![self.id, max_calls])
    }

    /// The sequence number and the id of the newest call that has a step left to undo. Sequence
    /// numbers order the calls of all mounts together.
    pub fn last_undoable(&self) -> Result<Option<(u64, ResultId)>> {
        let sql = "SELECT sequence, id FROM calls
            WHERE sequence = (SELECT max(call) FROM steps WHERE mount = ?1 AND state = ?2)";
        let params = params![self.id, encode(&StepState::Done)];
        let Some(mut row) = self.ledger().query(sql, params)?.pop() else {
            return Ok(None);
        };
        let sequence = row.take()?;
        let id = row.take()?;
        Ok(Some((sequence, id)))
    }

    /// The entries that meet `condition`. The first of `params` must be the mount's id.
    fn entries(&self, condition: &str, params: &[Value]) -> Result<Vec<Entry>> {
        let sql = format!(
            "SELECT id, verb, at_ms, path, state, step FROM steps JOIN calls ON sequence = call
             WHERE mount = ?1 AND {condition} ORDER BY call DESC, path"
        );
        self.ledger().rows(&sql, params, read_entry)
    }
}

fn read_entry(mut row: Row) -> Result<Entry> {
    Ok(Entry {
        call: Call {
            id: row.take()?,
            verb: row.take()?,
            at_ms: row.take()?,
        },
        path: row.take()?,
        state: decode(row.take()?)?,
        step: decode(row.take()?)?,
    })
}

/// Adds an entry, or updates the one for the same call and path. When a step that undoes an
/// earlier one is closed, the earlier step is closed too.
pub(super) fn write_entry(session: &mut dyn Session, mount: i64, entry: &Entry) -> Result<()> {
    let call = &entry.call;
    let path = &entry.path[..];
    let state = encode(&entry.state);

    if entry.state == StepState::Closed
        && let Some(undone_call) = &entry.step.reverses
    {
        session.defer(
            "UPDATE steps SET state = ?4
             WHERE mount = ?1 AND call = (SELECT sequence FROM calls WHERE id = ?2) AND path = ?3",
            params![mount, undone_call, path, state.as_str()],
        )?;
    }
    session.defer(
        "INSERT INTO calls (sequence, id, verb, at_ms)
         VALUES ((SELECT coalesce(max(sequence), 0) + 1 FROM calls), ?1, ?2, ?3)
         ON CONFLICT (id) DO NOTHING",
        params![&call.id, &call.verb[..], call.at_ms],
    )?;
    session.defer(
        "INSERT INTO steps (mount, call, path, state, step)
         VALUES (?1, (SELECT sequence FROM calls WHERE id = ?2), ?3, ?4, ?5)
         ON CONFLICT (mount, call, path) DO UPDATE SET state = ?4, step = ?5",
        params![mount, &call.id, path, state, encode(&entry.step)],
    )
}

/// Deletes the calls that were made up to `cutoff_ms`. A planned step stays whatever its age,
/// since it is needed to repair what a crash left on disk.
pub(super) fn expire(session: &mut dyn Session, cutoff_ms: u64) -> Result<()> {
    let old_steps = "DELETE FROM steps
        WHERE state <> ?2 AND call IN (SELECT sequence FROM calls WHERE at_ms <= ?1)";
    session.defer(old_steps, params![cutoff_ms, encode(&StepState::Planned)])?;

    let calls_without_steps = "DELETE FROM calls WHERE sequence NOT IN (SELECT call FROM steps)";
    session.defer(calls_without_steps, &[])
}
