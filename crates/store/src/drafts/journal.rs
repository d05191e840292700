//! The journal: what each call did to disk and to drafts, written before it happens.

use super::json::{decode, encode};
use super::{Call, Entry, MountLedger, StepState};
use crate::ledger::{Session, Value, params};
use crate::{Result, ResultId};

impl MountLedger {
    /// The steps that a crash left open.
    pub fn unsettled(&self) -> Result<Vec<Entry>> {
        // With the calls named first, the search goes by state and not through every step of the mount.
        let calls =
            "call IN (SELECT call FROM steps WHERE mount = ?1 AND state = ?2) AND state = ?2";
        self.entries(calls, params![self.id, encode(&StepState::Planned)])
    }

    pub fn steps_of(&self, call: &ResultId) -> Result<Vec<Entry>> {
        self.entries(
            "call = (SELECT sequence FROM calls WHERE id = ?2)",
            params![self.id, call],
        )
    }

    /// The steps of the last `most` calls, newest call first.
    pub fn recent_steps(&self, most: u32) -> Result<Vec<Entry>> {
        let calls = "call IN (SELECT DISTINCT call FROM steps WHERE mount = ?1 ORDER BY call DESC LIMIT ?2)";
        self.entries(calls, params![self.id, most])
    }

    /// The newest call that has a step left to undo, after its rank among the calls on all mounts.
    pub fn last_undoable(&self) -> Result<Option<(u64, ResultId)>> {
        let sql = "SELECT sequence, id FROM calls
                   WHERE sequence = (SELECT max(call) FROM steps WHERE mount = ?1 AND state = ?2)";
        let row = self
            .store
            .ledger
            .session(|session| session.first(sql, params![self.id, encode(&StepState::Done)]))?;
        row.map(|mut row| Ok((row.take()?, row.take()?)))
            .transpose()
    }

    fn entries(&self, condition: &str, params: &[Value]) -> Result<Vec<Entry>> {
        let sql = format!(
            "SELECT id, verb, at_ms, path, state, step FROM steps JOIN calls ON sequence = call
             WHERE mount = ?1 AND {condition} ORDER BY call DESC, path"
        );
        let rows = self
            .store
            .ledger
            .session(|session| session.query(&sql, params))?;
        rows.into_iter()
            .map(|mut row| {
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
            })
            .collect()
    }
}

pub(super) fn put(
    session: &mut dyn Session,
    mount: i64,
    Entry {
        call,
        path,
        state,
        step,
    }: &Entry,
) -> Result<()> {
    session.execute(
        "INSERT INTO calls (sequence, id, verb, at_ms)
         VALUES ((SELECT coalesce(max(sequence), 0) + 1 FROM calls), ?1, ?2, ?3) ON CONFLICT (id) DO NOTHING",
        params![&call.id, &*call.verb, call.at_ms],
    )?;
    session.execute(
        "INSERT INTO steps (mount, call, path, state, step)
         VALUES (?1, (SELECT sequence FROM calls WHERE id = ?2), ?3, ?4, ?5)
         ON CONFLICT (mount, call, path) DO UPDATE SET state = ?4, step = ?5",
        params![mount, &call.id, &path[..], encode(state), encode(step)],
    )?;
    Ok(())
}

pub(super) fn close(
    session: &mut dyn Session,
    mount: i64,
    call: &ResultId,
    path: &[u8],
) -> Result<()> {
    let sql = "UPDATE steps SET state = ?4
               WHERE mount = ?1 AND call = (SELECT sequence FROM calls WHERE id = ?2) AND path = ?3";
    session
        .execute(sql, params![mount, call, path, encode(&StepState::Closed)])
        .map(drop)
}

/// A planned step stays whatever its age, since only it can settle what a crash left on disk.
pub(super) fn expire(session: &mut dyn Session, before_ms: u64) -> Result<()> {
    let steps = "DELETE FROM steps WHERE state <> ?2 AND call IN (SELECT sequence FROM calls WHERE at_ms <= ?1)";
    session.execute(steps, params![before_ms, encode(&StepState::Planned)])?;
    session
        .execute(
            "DELETE FROM calls WHERE sequence NOT IN (SELECT call FROM steps)",
            &[],
        )
        .map(drop)
}
