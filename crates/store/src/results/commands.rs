//! The record of a command, which changes for as long as it is open.

use toolspool_records::{Durability, Record, ResultId, Status, now_ms};

use crate::error::Result;
use crate::layout::Writer;
use crate::ledger::value::params;
use crate::original::live;
use crate::store::Store;
use crate::{cap, files};

#[doc(hidden)]
impl Store {
    /// Saves the state of an open result. Once a result is saved as closed, it never changes again.
    pub fn update(&self, record: &Record) -> Result<()> {
        // A command that outlives its store must not bring the directory back.
        if self.layout.is_removed() {
            return Ok(());
        }
        if !record.open {
            let _ = live::unmask(&self.layout.original(&record.id));
        }
        let reserve = self.layout.reserve();
        reserve.retry_if_full(|| self.update_row(record))
    }

    fn update_row(&self, record: &Record) -> Result<()> {
        let totals = &record.totals;
        self.ledger.transaction(Durability::Written, |session| {
            let answer_bytes: Option<u64> = session.value(
                "UPDATE results
                 SET open = ?2, stdout_bytes = ?3, stderr_bytes = ?4, disk_bytes = ?5,
                     checksum = ?6, unkept = ?7, run = ?8, leader = ?9, used_ms = ?10
                 WHERE id = ?1 AND open = 1 RETURNING answer_bytes",
                params![
                    &record.id,
                    record.open,
                    totals.stdout_bytes,
                    totals.stderr_bytes,
                    totals.disk_bytes,
                    totals.checksum,
                    totals.unstored.as_deref(),
                    record.run.as_ref(),
                    record.leader.as_deref(),
                    now_ms()
                ],
            )?;
            // No row is returned if the result was closed already.
            let Some(answer_bytes) = answer_bytes else {
                return Ok(());
            };
            if !record.open {
                cap::add(session, totals.disk_bytes + answer_bytes)?;
            }
            Ok(())
        })
    }

    /// Closes the results whose supervisor is proven dead. A command that was still running
    /// becomes `lost`.
    ///
    /// `end_processes` is called before each result is closed, so that a crash in between leaves
    /// the work to the next caller.
    pub fn close_abandoned(&self, mut end_processes: impl FnMut(&Record)) -> Result<()> {
        for listed in self.running()? {
            if self.layout.writer(&listed.id) != Writer::Gone {
                continue;
            }
            // A supervisor closes its record and then releases the original. It may have done both
            // since the list was read, so the record is read again.
            let clauses = "WHERE id = ?1 AND open = 1";
            if let Some(record) = self.select_records(clauses, params![&listed.id])?.pop() {
                end_processes(&record);
                self.close_as_lost(record)?;
            }
        }
        Ok(())
    }

    fn close_as_lost(&self, mut record: Record) -> Result<()> {
        if let Ok(original) = self.original(&record.id) {
            original.refresh(&mut record);
        }
        record.open = false;
        if let Some(run) = &mut record.run
            && run.status == Status::Running
        {
            run.status = Status::Lost;
            run.elapsed_ms = now_ms().saturating_sub(record.created_ms);
        }
        self.update(&record)?;
        files::remove_file(&self.layout.socket(&record.id))
    }

    /// Moves a command's cursor from `from` to `to`. This returns false, and changes nothing, if
    /// another answer has moved the cursor already.
    pub fn move_cursor(&self, id: &ResultId, from: u64, to: u64) -> Result<bool> {
        let sql = "UPDATE results SET cursor = ?3 WHERE id = ?1 AND cursor = ?2";
        let changed = self.ledger.execute(sql, params![id, from, to])?;
        Ok(changed > 0)
    }
}
