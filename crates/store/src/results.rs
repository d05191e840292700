//! Adding results to the store, and finding them again.

use crate::ledger::{Row, Session, Value, params};
use crate::{
    Durability, Error, Origin, Original, Record, Result, ResultId, Run, Spool, Status, Store,
    Totals, Unstored, now_ms,
};

/// An agent that has this many commands running has lost track of them.
const MAX_RUNNING: usize = 64;

impl Store {
    /// Starts an original. The ledger learns of it through [`Self::add`].
    pub fn spool(&self) -> Result<Spool> {
        self.originals.spool(self.retention.max_result)
    }

    /// Stores an original that is already in memory, whole whatever its size.
    pub fn put(&self, origin: Origin, bytes: &[u8], durability: Durability) -> Result<Record> {
        let record = self.originals.write(origin, bytes, durability)?;
        self.ledger
            .transaction(self.for_an_id(durability), |session| {
                insert(session, &record, false)
            })?;
        Ok(record)
    }

    /// What was said of an id must survive the death of any process, and a database server is one.
    pub(crate) fn for_an_id(&self, durability: Durability) -> Durability {
        if self.is_shared() {
            Durability::Synced
        } else {
            durability
        }
    }

    /// Enters an original in the ledger, while its spool lives. An open one is refused when too many commands are
    /// running.
    pub fn add(&self, record: &Record) -> Result<()> {
        self.originals.publish(record)?;
        let added = self
            .ledger
            .transaction(self.for_an_id(Durability::Written), |session| {
                let running = "SELECT count(*) FROM results WHERE open = 1";
                if record.open && session.column::<u64>(running, &[])?[0] >= MAX_RUNNING as u64 {
                    return Err(Error::TooManyCommands(MAX_RUNNING));
                }
                insert(session, record, false)
            });
        added.inspect_err(|_| drop(self.originals.remove_all(std::slice::from_ref(&record.id))))
    }

    /// Saves the state of an open result. Once it is saved as closed, it never changes again.
    pub fn update(&self, record: &Record) -> Result<()> {
        let Record {
            id,
            open,
            totals,
            run,
            leader,
            ..
        } = record;
        self.ledger.transaction(Durability::Written, |session| {
            let changed = session.execute(
                "UPDATE results SET open = ?2, stdout_bytes = ?3, stderr_bytes = ?4, disk_bytes = ?5, checksum = ?6,
                     unkept = ?7, run = ?8, leader = ?9, used_ms = ?10
                 WHERE id = ?1 AND open = 1",
                params![
                    id,
                    *open,
                    totals.stdout_bytes,
                    totals.stderr_bytes,
                    totals.disk_bytes,
                    totals.checksum,
                    totals.unstored.as_deref(),
                    run.as_ref(),
                    leader.as_deref(),
                    now_ms()
                ],
            )?;
            if changed > 0 { count_toward_cap(session, record) } else { Ok(()) }
        })
    }

    pub fn record(&self, id: &ResultId) -> Result<Record> {
        match self.select("WHERE id = ?1", params![id])?.pop() {
            Some(record) => Ok(record),
            None => Err(self.why_absent(id)?),
        }
    }

    fn why_absent(&self, id: &ResultId) -> Result<Error> {
        let purged = self.ledger.session(|session| {
            session.column("SELECT purged FROM removed WHERE id = ?1", params![id])
        });
        Ok(match purged?.pop() {
            Some(true) => Error::Purged(id.clone()),
            Some(false) => Error::Expired(id.clone()),
            None => Error::Unknown(id.to_string()),
        })
    }

    /// The original as it is now. Bytes that come later need a new one.
    pub fn original(&self, id: &ResultId) -> Result<Original> {
        self.original_with(id, None)
    }

    /// The original, followed by what its spool had to hold in memory.
    pub fn original_with(&self, id: &ResultId, unstored: Option<&Unstored>) -> Result<Original> {
        self.originals.open(id, &|| self.record(id), unstored)
    }

    /// The only id that starts with `prefix`.
    pub fn complete(&self, prefix: &str) -> Result<ResultId> {
        if let Ok(id) = prefix.parse() {
            return Ok(id);
        }
        let mut found = self.select(
            "WHERE id >= ?1 AND id < ?2 LIMIT 2",
            params![prefix, format!("{prefix}~")],
        )?;
        match found.pop() {
            Some(record) if found.is_empty() && !prefix.is_empty() => Ok(record.id),
            Some(_) if !prefix.is_empty() => Err(Error::Ambiguous(prefix.to_owned())),
            _ => Err(Error::Unknown(prefix.to_owned())),
        }
    }

    /// The newest result that was made in `directory`.
    pub fn last_in(&self, directory: &str) -> Result<ResultId> {
        let mut found = self.select(
            "WHERE directory = ?1 ORDER BY sequence DESC LIMIT 1",
            params![directory],
        )?;
        found.pop().map(|record| record.id).ok_or(Error::NoLast)
    }

    /// Newest first.
    pub fn recent(&self, most: u32) -> Result<Vec<Record>> {
        self.select("ORDER BY sequence DESC LIMIT ?1", params![most])
    }

    /// Largest first.
    pub fn largest(&self, most: u32) -> Result<Vec<Record>> {
        self.select(
            "ORDER BY stdout_bytes + stderr_bytes DESC LIMIT ?1",
            params![most],
        )
    }

    /// The commands that have a process left, oldest first.
    pub fn running(&self) -> Result<Vec<Record>> {
        self.select("WHERE open = 1 ORDER BY sequence", &[])
    }

    /// Closes the results whose supervisor died, as `lost` if the command was still running. `end_processes` sees each
    /// one first, so that a crash here leaves the work to the next caller.
    pub fn close_abandoned(&self, mut end_processes: impl FnMut(&Record)) -> Result<()> {
        for listed in self
            .running()?
            .iter()
            .filter(|record| !self.layout.has_writer(&record.id))
        {
            // A supervisor closes its record before it lets go of the original, and may just have done both.
            let Some(mut record) = self
                .select("WHERE id = ?1 AND open = 1", params![&listed.id])?
                .pop()
            else {
                continue;
            };
            end_processes(&record);
            if let Ok(original) = self.original(&record.id) {
                original.refresh(&mut record);
            }
            record.open = false;
            if let Some(
                run @ Run {
                    status: Status::Running,
                    ..
                },
            ) = &mut record.run
            {
                run.status = Status::Lost;
                run.elapsed_ms = now_ms().saturating_sub(record.created_ms);
            }
            self.update(&record)?;
            crate::layout::remove_file(&self.layout.socket(&record.id))?;
        }
        Ok(())
    }

    /// Moves a command's cursor, unless another answer has moved it from `from` already. Says whether it did.
    pub fn move_cursor(&self, id: &ResultId, from: u64, to: u64) -> Result<bool> {
        let sql = "UPDATE results SET cursor = ?3 WHERE id = ?1 AND cursor = ?2";
        self.ledger
            .session(|session| Ok(session.execute(sql, params![id, from, to])? > 0))
    }

    pub(crate) fn select(&self, clauses: &str, params: &[Value]) -> Result<Vec<Record>> {
        let sql = format!("SELECT {} FROM results {clauses}", RECORD_COLUMNS);
        self.ledger
            .session(|session| session.query(&sql, params))?
            .into_iter()
            .map(read_record)
            .collect()
    }
}

pub(crate) fn insert(session: &mut dyn Session, record: &Record, pinned: bool) -> Result<()> {
    let Record {
        id,
        origin,
        created_ms,
        open,
        totals,
        run,
        ..
    } = record;
    session.defer(
        "INSERT INTO results (id, tool, label, directory, created_ms, used_ms, open, stdout_bytes, stderr_bytes,
             disk_bytes, checksum, unkept, run, pinned)
         VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)",
        params![
            id,
            &*origin.tool,
            &*origin.label,
            &*origin.directory,
            *created_ms,
            *open,
            totals.stdout_bytes,
            totals.stderr_bytes,
            totals.disk_bytes,
            totals.checksum,
            totals.unstored.as_deref(),
            run.as_ref(),
            pinned
        ],
    )?;
    if pinned {
        Ok(())
    } else {
        count_toward_cap(session, record)
    }
}

fn count_toward_cap(session: &mut dyn Session, record: &Record) -> Result<()> {
    if !record.open && record.totals.disk_bytes > 0 {
        session.defer(
            "UPDATE upkeep SET capped_bytes = capped_bytes + ?1",
            params![record.totals.disk_bytes],
        )?;
    }
    Ok(())
}

/// The columns that [`read_record`] expects.
pub(crate) const RECORD_COLUMNS: &str = "id, tool, label, directory, created_ms, declined, open, \
    stdout_bytes, stderr_bytes, disk_bytes, checksum, unkept, cursor, run, leader";

pub(crate) fn read_record(mut row: Row) -> Result<Record> {
    Ok(Record {
        id: row.take()?,
        origin: Origin {
            tool: row.take()?,
            label: row.take()?,
            directory: row.take()?,
        },
        created_ms: row.take()?,
        declined: row.take()?,
        open: row.take()?,
        totals: Totals {
            stdout_bytes: row.take()?,
            stderr_bytes: row.take()?,
            disk_bytes: row.take()?,
            checksum: row.take()?,
            unstored: row.take()?,
        },
        cursor: row.take()?,
        run: row.take()?,
        leader: row.take()?,
    })
}
