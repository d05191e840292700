//! Copying results, with their originals and answers, to a shared store.

use std::collections::HashSet;
use std::thread;

use toolspool_records::{Durability, Record, ResultId};

use super::rows::{Values, insert_rows};
use crate::answers::{AnswerText, insert_texts};
use crate::cap;
use crate::error::{Error, Result};
use crate::ledger::session::Session;
use crate::ledger::value::Row;
use crate::results::rows::{RECORD_COLUMNS, read_record};
use crate::storage::objects::Objects;
use crate::store::Store;

const MAX_UPLOAD_THREADS: usize = 8;

/// `answer_bytes` is not among these, because [`insert_texts`] adds it up as it copies the texts.
const RESULT_COLUMNS: &str = "id, tool, label, directory, created_ms, used_ms, pinned, declined, \
    open, stdout_bytes, stderr_bytes, disk_bytes, checksum, unkept, cursor, run";

const ANSWER_COLUMNS: &str = "result, digest, bytes, page, budget, kept, shown";

/// What [`copy_results`] did.
pub(super) struct Copied {
    /// The number of results that were new to the target.
    pub results: u64,
    /// The size of their originals.
    pub bytes: u64,
    /// One line for each original that could not be read.
    pub problems: Vec<String>,
}

/// The answers about some results, as the source has them.
struct Answers {
    rows: Vec<Values>,
    texts: Vec<OwnedText>,
}

/// An [`AnswerText`] that owns its fields.
struct OwnedText {
    result: ResultId,
    digest: Vec<u8>,
    text: String,
}

/// Copies one page of results. A result that the target has already gets only what it lacks.
pub(super) fn copy_results(
    source: &Store,
    target: &Store,
    objects: &Objects,
    mut ids: Vec<ResultId>,
) -> Result<Copied> {
    // A result that was removed from the target is not brought back. Because `results` is read
    // first, a result that is removed at this very moment is found in at least one of the tables.
    let in_target = target.ids_in_table("results", &ids)?;
    let removed_from_target = target.ids_in_table("removed", &ids)?;
    ids.retain(|id| !removed_from_target.contains(id));

    let sql = format!("SELECT {RECORD_COLUMNS} FROM results WHERE id IN ({{list}})");
    let mut records = source.ledger.rows_in(&sql, &ids, read_record)?;
    let uploader = Uploader {
        source,
        objects,
        in_target: &in_target,
    };
    let problems = uploader.upload_in_parallel(&records)?;

    records.retain(|record| !in_target.contains(&record.id));
    let bytes = records.iter().map(|record| record.totals.disk_bytes).sum();
    let new_ids = records.iter().map(|record| &record.id);
    let sql =
        format!("SELECT {RESULT_COLUMNS} FROM results WHERE id IN ({{list}}) ORDER BY sequence");
    let new_rows = source.ledger.rows_in(&sql, new_ids, read_values)?;
    let answers = Answers::read(source, &ids)?;

    target.ledger.transaction(Durability::Synced, |session| {
        insert_rows(session, "results", RESULT_COLUMNS, &new_rows)?;
        answers.insert(session)?;
        cap::add(session, bytes)
    })?;
    Ok(Copied {
        results: new_rows.len() as u64,
        bytes,
        problems,
    })
}

impl Answers {
    fn read(source: &Store, ids: &[ResultId]) -> Result<Self> {
        let sql = format!("SELECT {ANSWER_COLUMNS} FROM answers WHERE result IN ({{list}})");
        let rows = source.ledger.rows_in(&sql, ids, read_values)?;

        let sql = "SELECT result, digest, view_text FROM answer_texts WHERE result IN ({list})";
        let texts = source.ledger.rows_in(sql, ids, |mut row| {
            Ok(OwnedText {
                result: row.take()?,
                digest: row.take()?,
                text: row.take()?,
            })
        })?;
        Ok(Self { rows, texts })
    }

    /// Inserts the answers that the target lacks, unless it also lacks their result.
    fn insert(&self, session: &mut dyn Session) -> Result<()> {
        let sql = format!(
            "INSERT INTO answers ({ANSWER_COLUMNS})
             SELECT id, ?2, ?3, ?4, ?5, ?6, ?7 FROM results WHERE id = ?1 ON CONFLICT DO NOTHING"
        );
        for row in &self.rows {
            session.defer(&sql, row)?;
        }

        let texts: Vec<AnswerText> = self.texts.iter().map(OwnedText::borrowed).collect();
        insert_texts(session, &texts)
    }
}

impl OwnedText {
    fn borrowed(&self) -> AnswerText<'_> {
        AnswerText {
            result: &self.result,
            digest: &self.digest,
            text: &self.text,
        }
    }
}

fn read_values(row: Row) -> Result<Values> {
    Ok(row.into_values())
}

/// Uploads the originals that the target lacks.
struct Uploader<'a> {
    source: &'a Store,
    objects: &'a Objects,
    /// The results that the target has a record of. Such a result lacks its original only if an
    /// earlier run could not read the original.
    in_target: &'a HashSet<ResultId>,
}

impl Uploader<'_> {
    /// Returns one line for each original that could not be read.
    fn upload_in_parallel(&self, records: &[Record]) -> Result<Vec<String>> {
        let records_per_thread = records.len().div_ceil(MAX_UPLOAD_THREADS).max(1);
        thread::scope(|scope| {
            let threads: Vec<_> = records
                .chunks(records_per_thread)
                .map(|chunk| scope.spawn(|| self.upload_each(chunk)))
                .collect();
            let mut problems = Vec::new();
            for thread in threads {
                problems.extend(thread.join().expect("an upload does not panic")?);
            }
            Ok(problems)
        })
    }

    fn upload_each(&self, records: &[Record]) -> Result<Vec<String>> {
        let mut problems = Vec::new();
        for record in records {
            if self.in_target.contains(&record.id) && self.objects.holds(record)? {
                continue;
            }
            match self.upload(record) {
                Ok(()) => {}
                // The result was removed from the source after its record was read.
                Err(Error::Expired(_) | Error::Purged(_)) => {}
                Err(error @ (Error::File { .. } | Error::Unreadable(..))) => {
                    problems.push(error.to_string());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(problems)
    }

    fn upload(&self, record: &Record) -> Result<()> {
        let original = self.source.original(&record.id)?;
        self.objects.upload(record, &original)
    }
}
