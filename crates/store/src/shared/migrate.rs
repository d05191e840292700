//! Copying an embedded store into a shared one. It may be run again, and then copies only what is new.

use std::collections::HashSet;
use std::thread;

use serde::Serialize;

use super::Objects;
use crate::ledger::{Row, Session, Value, params};
use crate::{Durability, Error, Record, Result, ResultId, Store};

/// Rows in one transaction.
const PAGE: u32 = 128;

const UPLOADS_AT_ONCE: usize = 8;

const RESULT: &str = "id, tool, label, directory, created_ms, used_ms, pinned, declined, open, stdout_bytes, \
    stderr_bytes, disk_bytes, checksum, unkept, cursor, run, answer_bytes";
const ANSWER: &str = "result, digest, bytes, page, budget, kept, shown";
const BATCH: &str = "id, state, api, previous, created_ms, used_ms";
const MEMBER: &str = "identity, batch, ordinal, call_id, tool, failed, bytes, view_bytes, original, attachments, subject, declines";
const STEP: &str = "batch, at_ms, step, category, input_tokens, output_tokens";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Migrated {
    pub results: u64,
    pub bytes: u64,
    /// Those that were new, or have taken steps since the last copy.
    pub batches: u64,
    /// Batches that the shared store has decided for itself. Its form stays.
    pub decided_there: u64,
    /// Commands that still run. They stay behind.
    pub running: u64,
    /// Originals that could not be read. Their records were copied, so their views and stubs hold, and the next run
    /// tries them again.
    pub problems: Vec<String>,
}

impl Store {
    /// Copies this store's results, guard records and usage to a shared one, and changes nothing here. `progress` is
    /// told the totals so far.
    pub fn migrate_to(
        &self,
        target: &Self,
        mut progress: impl FnMut(&Migrated),
    ) -> Result<Migrated> {
        let (None, Some(shared)) = (&self.shared, &target.shared) else {
            return Err(Error::Setting(
                "a migration goes from an embedded store to a shared one".into(),
            ));
        };
        shared.objects.bucket()?;
        let mut copy = Copy {
            source: self,
            target,
            objects: &shared.objects,
            done: Migrated::default(),
        };
        copy.done.running = self.running()?.len() as u64;
        // A batch that is staged from here on has results that this run may miss.
        let newest = "SELECT coalesce(max(sequence), 0) FROM batches";
        let newest = self
            .ledger
            .session(|session| session.column::<i64>(newest, &[]))?[0];
        for ids in self.pages("results", "open = 0") {
            copy.results(ids?)?;
            progress(&copy.done);
        }
        for ids in self.pages("batches", &format!("sequence <= {newest}")) {
            ids?.into_iter().try_for_each(|id| copy.batch(id))?;
            progress(&copy.done);
        }
        copy.purges()?;
        copy.counts()?;
        Ok(copy.done)
    }

    /// The ids in a table, oldest first.
    fn pages(&self, table: &str, condition: &str) -> impl Iterator<Item = Result<Vec<ResultId>>> {
        let sql = format!(
            "SELECT sequence, id FROM {table} WHERE sequence > ?1 AND {condition} ORDER BY 1 LIMIT ?2"
        );
        let mut after = 0i64;
        std::iter::from_fn(move || {
            let rows = self
                .ledger
                .session(|session| session.query(&sql, params![after, PAGE]));
            let read = |mut row: Row| {
                row.take()
                    .map(|sequence| after = sequence)
                    .and_then(|()| row.take())
            };
            let ids = rows.and_then(|rows| rows.into_iter().map(read).collect::<Result<Vec<_>>>());
            ids.map(|ids| Some(ids).filter(|ids| !ids.is_empty()))
                .transpose()
        })
    }

    /// Those of `ids` that a table has.
    fn among(&self, table: &str, ids: &[ResultId]) -> Result<HashSet<ResultId>> {
        let sql = format!("SELECT id FROM {table} WHERE id IN ({{list}})");
        self.ledger
            .session(|session| session.rows_in(&sql, &[], ids, |mut row| row.take()))
            .map(HashSet::from_iter)
    }

    fn rows_of(&self, sql: &str, ids: &[ResultId]) -> Result<Vec<Vec<Value>>> {
        self.ledger
            .session(|session| session.rows_in(sql, &[], ids, |row| Ok(row.into_values())))
    }
}

struct Copy<'a> {
    source: &'a Store,
    target: &'a Store,
    objects: &'a Objects,
    done: Migrated,
}

impl Copy<'_> {
    fn results(&mut self, ids: Vec<ResultId>) -> Result<()> {
        // What was purged over there stays purged. In this order, one that goes meanwhile is in one of the two.
        let (there, removed) = (
            self.target.among("results", &ids)?,
            self.target.among("removed", &ids)?,
        );
        let ids = Vec::from_iter(ids.into_iter().filter(|id| !removed.contains(id)));

        let sql = format!(
            "SELECT {} FROM results WHERE id IN ({{list}})",
            crate::results::RECORD_COLUMNS
        );
        let mut records = self
            .source
            .ledger
            .session(|session| session.rows_in(&sql, &[], &ids, crate::results::read_record))?;
        self.upload(&records, &there)?;
        records.retain(|record| !there.contains(&record.id));
        let new = Vec::from_iter(records.iter().map(|record| record.id.clone()));
        let results =
            format!("SELECT {RESULT} FROM results WHERE id IN ({{list}}) ORDER BY sequence");
        let results = self.source.rows_of(&results, &new)?;
        let answers = self.source.rows_of(
            &format!("SELECT {ANSWER} FROM answers WHERE result IN ({{list}})"),
            &ids,
        )?;
        let texts = self.source.rows_of(
            "SELECT result, digest, view_text FROM answer_texts WHERE result IN ({list})",
            &ids,
        )?;
        let bytes: u64 = records.iter().map(|record| record.totals.disk_bytes).sum();
        self.target.ledger.transaction(Durability::Synced, |session| {
            insert(session, "results", RESULT, &results)?;
            let answer = format!(
                "INSERT INTO answers ({ANSWER}) SELECT id, ?2, ?3, ?4, ?5, ?6, ?7 FROM results WHERE id = ?1
                 ON CONFLICT DO NOTHING"
            );
            answers.iter().try_for_each(|row| session.defer(&answer, row))?;
            let text = "INSERT INTO answer_texts (result, digest, view_text)
                 SELECT id, ?2, ?3 FROM results WHERE id = ?1 ON CONFLICT DO NOTHING";
            texts.iter().try_for_each(|row| session.defer(text, row))?;
            session.defer("UPDATE upkeep SET capped_bytes = capped_bytes + ?1", params![bytes])
        })?;
        self.done.results += results.len() as u64;
        self.done.bytes += bytes;
        Ok(())
    }

    /// The results in `recorded` lack their original only if an earlier run could not read it.
    fn upload(&mut self, records: &[Record], recorded: &HashSet<ResultId>) -> Result<()> {
        let upload = |records: &[Record]| {
            let mut problems = Vec::new();
            for record in records {
                if recorded.contains(&record.id) && self.objects.holds(record)? {
                    continue;
                }
                match self
                    .source
                    .original(&record.id)
                    .and_then(|original| self.objects.upload(record, &original))
                {
                    Err(Error::Expired(_) | Error::Purged(_)) => {}
                    Err(lost @ (Error::File { .. } | Error::Unreadable(..))) => {
                        problems.push(lost.to_string())
                    }
                    other => other?,
                }
            }
            Ok(problems)
        };
        let problems = thread::scope(|scope| {
            let shares = records.chunks(records.len().div_ceil(UPLOADS_AT_ONCE).max(1));
            let threads = Vec::from_iter(shares.map(|share| scope.spawn(|| upload(share))));
            threads
                .into_iter()
                .map(|thread| thread.join().expect("an upload does not panic"))
                .collect::<Result<Vec<_>>>()
        })?;
        self.done.problems.extend(problems.concat());
        Ok(())
    }

    /// A batch is copied whole or not at all. One that is there is replaced only if all that it did there, it did here.
    fn batch(&mut self, id: ResultId) -> Result<()> {
        let of_batch = |columns: &str, from: &str| format!("SELECT {columns} FROM {from}");
        let steps = of_batch(STEP, "batch_steps WHERE batch = ?1 ORDER BY sequence");
        let members = "SELECT original FROM batch_results WHERE batch = ?1";
        let places = crate::batches::places("");
        let queries = [
            of_batch(BATCH, "batches WHERE id = ?1"),
            of_batch(MEMBER, "batch_results WHERE batch = ?1 ORDER BY ordinal"),
            of_batch(
                "original, stub, kept, view_text, shown",
                &format!("replacements WHERE original IN ({members})"),
            ),
            of_batch(
                "id, pinned, declined, used_ms",
                &format!("results WHERE id IN ({places})"),
            ),
            steps.clone(),
        ];
        let read = |session: &mut dyn Session, sql: &str| {
            Ok(Vec::from_iter(
                session
                    .query(sql, params![&id])?
                    .into_iter()
                    .map(Row::into_values),
            ))
        };
        let rows = self
            .source
            .ledger
            .transaction(Durability::Written, |session| {
                queries
                    .iter()
                    .map(|sql| read(session, sql))
                    .collect::<Result<Vec<_>>>()
            })?;
        let [batch, members, replacements, flags, our_steps] = &rows[..] else {
            unreachable!("one for each query")
        };

        let copied = self.target.ledger.transaction(Durability::Written, |session| {
            session.defer("SELECT 1 FROM batches WHERE id = ?1 FOR UPDATE", params![&id])?;
            let their_steps = read(session, &steps)?;
            if their_steps.starts_with(our_steps) {
                return Ok(false);
            } else if !our_steps.starts_with(&their_steps) {
                return Err(Error::Conflict);
            }
            session.defer("DELETE FROM batches WHERE id = ?1", params![&id])?;
            insert(session, "batches", BATCH, batch)?;
            insert(session, "batch_results", MEMBER, members)?;
            insert(session, "batch_steps", STEP, our_steps)?;
            let replacement = "INSERT INTO replacements (original, stub, kept, view_text, shown)
                SELECT id, ?2, ?3, ?4, ?5 FROM results WHERE id = ?1 ON CONFLICT (original) DO UPDATE SET kept = ?3";
            replacements.iter().try_for_each(|row| session.defer(replacement, row))?;
            let flag = "UPDATE results SET pinned = ?2, declined = ?3, used_ms = ?4 WHERE id = ?1";
            flags.iter().try_for_each(|row| session.defer(flag, row)).map(|()| true)
        });
        match copied {
            Err(Error::Conflict) => self.done.decided_there += 1,
            copied => self.done.batches += u64::from(copied?),
        }
        Ok(())
    }

    /// What an operator has purged here since an earlier run copied it must not live on there.
    fn purges(&self) -> Result<()> {
        let purged = "SELECT id FROM removed WHERE purged = 1";
        let purged = self
            .source
            .ledger
            .session(|session| session.column::<ResultId>(purged, &[]))?;
        for ids in purged.chunks(PAGE as usize) {
            self.target
                .among("results", ids)?
                .iter()
                .try_for_each(|id| self.target.purge(Some(id)).map(drop))?;
        }
        Ok(())
    }

    /// The ids of removed results, and the usage. Its commit makes all before it durable.
    fn counts(&self) -> Result<()> {
        let all = |sql| {
            self.source
                .ledger
                .session(|session| session.query(sql, &[]))
        };
        let (removed, usage) = (
            all("SELECT id, purged, removed_ms FROM removed")?,
            all("SELECT day, tool, answers, produced, shown, read_back FROM usage")?,
        );
        // Each source has a lane of its own below zero, so a second copy replaces the first.
        let lane =
            -1 - (all("SELECT name FROM upkeep")?.remove(0).take::<u64>()? >> 2).cast_signed();
        self.target.ledger.transaction(Durability::Synced, |session| {
            let sql = "INSERT INTO removed (id, purged, removed_ms) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
            removed.into_iter().try_for_each(|row| session.defer(sql, &row.into_values()))?;
            session.defer("DELETE FROM usage WHERE lane = ?1", params![lane])?;
            let usage = usage.into_iter().map(|row| [row.into_values(), vec![lane.into()]].concat());
            insert(session, "usage", "day, tool, answers, produced, shown, read_back, lane", &Vec::from_iter(usage))?;
            session.defer("UPDATE format SET version = version", &[])
        })
    }
}

fn insert(
    session: &mut dyn Session,
    table: &str,
    columns: &str,
    rows: &[Vec<Value>],
) -> Result<()> {
    let marks = Vec::from_iter((1..=columns.split(',').count()).map(|number| format!("?{number}")))
        .join(", ");
    let sql = format!("INSERT INTO {table} ({columns}) VALUES ({marks})");
    rows.iter().try_for_each(|row| session.defer(&sql, row))
}
