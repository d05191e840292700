//! What toolspool said about its results: a record of each answer, and the usage by tool and day.

use std::iter;

use toolspool_records::{
    AnswerRecord, Durability, ResultId, Role, Shown, TRIAL_TOOL, Usage, now_ms,
};

use crate::cap::IS_CAPPED;
use crate::clock::millis;
use crate::error::Result;
use crate::ledger::session::Session;
use crate::ledger::value::{Row, params};
use crate::retention::DAY;
use crate::store::Store;

/// A tool's name is part of a key. The client chooses the name, and PostgreSQL refuses long keys.
const MAX_TOOL_NAME_BYTES: usize = 1024;

/// Printed output has no receipt by which the guard could recognise it, so it needs no fingerprint.
const NO_DIGEST: &[u8] = &[0; 32];

/// The columns that [`read_answer`] expects.
pub(crate) const ANSWER_COLUMNS: &str = "bytes, digest, page, budget, kept, shown";

/// An answer that is being given, as the ledger needs to know it.
pub struct NewAnswer<'a> {
    /// The result that the answer is about.
    pub result: &'a ResultId,
    /// The tool whose statistics count the answer.
    pub tool: &'a str,
    /// The answer's whole text.
    pub text: &'a str,
    /// What the answer is for.
    pub role: Role,
    /// The budget that the answer was made for, in bytes.
    pub budget: usize,
    /// The answer's kept fields, as a JSON object.
    pub kept_fields: Option<&'a str>,
    /// The bytes of the original that the answer shows.
    pub shown: &'a Shown,
    /// Whether to store the text too. That is worth its room only for a view that differs from the
    /// ranges that it shows.
    pub stores_text: bool,
}

/// One row of `answer_texts`.
pub(crate) struct AnswerText<'a> {
    pub result: &'a ResultId,
    pub digest: &'a [u8],
    pub text: &'a str,
}

impl Store {
    /// The bytes that each tool moved on each day, oldest day first.
    pub fn usage(&self) -> Result<Vec<Usage>> {
        let sql = "SELECT day, tool, CAST(sum(answers) AS BIGINT), CAST(sum(produced) AS BIGINT),
                CAST(sum(shown) AS BIGINT), CAST(sum(read_back) AS BIGINT),
                CAST(sum(client_cuts) AS BIGINT), CAST(sum(client_cut_bytes) AS BIGINT),
                CAST(sum(failures_shown) AS BIGINT)
            FROM usage GROUP BY day, tool ORDER BY day, tool";
        self.ledger.rows(sql, &[], read_usage)
    }
}

#[doc(hidden)]
impl Store {
    /// Records an answer, and counts it in the statistics.
    pub fn record_answer(&self, answer: &NewAnswer) -> Result<()> {
        let trimmed = answer.text.trim_end();
        let hash = blake3::hash(trimmed.as_bytes());
        let digest = hash.as_bytes().as_slice();

        self.ledger.transaction(Durability::Written, |session| {
            session.defer(
                "INSERT INTO answers (result, digest, bytes, page, budget, kept, shown)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING",
                params![
                    answer.result,
                    digest,
                    trimmed.len() as u64,
                    answer.role == Role::Page,
                    answer.budget as u64,
                    answer.kept_fields,
                    answer.shown
                ],
            )?;
            if answer.stores_text {
                let text = AnswerText {
                    result: answer.result,
                    digest,
                    text: answer.text,
                };
                insert_texts(session, &[text])?;
            }
            count_usage(session, answer.tool, answer.role, answer.text.len() as u64)
        })
    }

    /// The text of an answer about a result, if it was stored. See [`NewAnswer::stores_text`].
    pub fn answer_text(&self, id: &ResultId, answer: &AnswerRecord) -> Result<Option<String>> {
        let sql = "SELECT view_text FROM answer_texts WHERE result = ?1 AND digest = ?2";
        self.ledger
            .value(sql, params![id, answer.digest.as_slice()])
    }

    /// Counts output that was passed on as it is, with no answer around it.
    pub fn record_passed(&self, tool: &str, bytes: u64) -> Result<()> {
        let role = Role::View { produced: bytes };
        self.ledger
            .session(|session| count_usage(session, tool, role, bytes))
    }

    /// Records that the first `bytes` of a command's output were printed as they are, and moves
    /// the command's cursor past them.
    pub fn record_printed(&self, id: &ResultId, tool: &str, bytes: u64) -> Result<()> {
        let shown = Shown::of(iter::once(0..bytes));
        self.ledger.transaction(Durability::Written, |session| {
            session.defer(
                "UPDATE results SET cursor = ?2 WHERE id = ?1 AND cursor = 0",
                params![id, bytes],
            )?;
            session.defer(
                "INSERT INTO answers (result, digest, bytes, page, budget, shown)
                 VALUES (?1, ?2, ?3, 0, ?3, ?4) ON CONFLICT DO NOTHING",
                params![id, NO_DIGEST, bytes, &shown],
            )?;
            count_usage(session, tool, Role::View { produced: bytes }, bytes)
        })
    }

    /// Counts a view that was given where the client would have left out `cut_bytes` of a result.
    pub fn record_client_cut(&self, tool: &str, cut_bytes: u64, shows_failure: bool) -> Result<()> {
        let usage = Usage {
            client_cuts: 1,
            client_cut_bytes: cut_bytes,
            failures_shown: shows_failure.into(),
            ..Usage::default()
        };
        self.ledger
            .session(|session| add_usage(session, tool, &usage))
    }

    /// Every distinct answer that was given about a result.
    pub fn answers(&self, id: &ResultId) -> Result<Vec<AnswerRecord>> {
        let sql = format!("SELECT {ANSWER_COLUMNS} FROM answers WHERE result = ?1");
        self.ledger.rows(&sql, params![id], read_answer)
    }
}

pub(crate) fn read_answer(mut row: Row) -> Result<AnswerRecord> {
    Ok(AnswerRecord {
        bytes: row.take::<u64>()? as usize,
        digest: row.take()?,
        page: row.take()?,
        budget: row.take::<u64>()? as usize,
        kept_fields: row.take()?,
        shown: row.take()?,
    })
}

fn read_usage(mut row: Row) -> Result<Usage> {
    Ok(Usage {
        day: row.take()?,
        tool: row.take()?,
        answers: row.take()?,
        produced: row.take()?,
        shown: row.take()?,
        read_back: row.take()?,
        client_cuts: row.take()?,
        client_cut_bytes: row.take()?,
        failures_shown: row.take()?,
    })
}

/// Stores the texts of distinct views, and counts them toward the store's cap. A text is skipped
/// if it is stored already, or if its result is gone.
pub(crate) fn insert_texts(session: &mut dyn Session, texts: &[AnswerText]) -> Result<()> {
    const IS_NEW: &str =
        "NOT EXISTS (SELECT 1 FROM answer_texts WHERE result = ?1 AND digest = ?2)";

    let add_to_result =
        format!("UPDATE results SET answer_bytes = answer_bytes + ?3 WHERE id = ?1 AND {IS_NEW}");
    // The texts of an open or pinned result are counted later, when it is closed or unpinned.
    let add_to_cap = format!(
        "UPDATE upkeep SET capped_bytes = capped_bytes + ?3
         WHERE EXISTS (SELECT 1 FROM results WHERE id = ?1 AND {IS_CAPPED}) AND {IS_NEW}"
    );
    // Other writers lock their results before `upkeep`. The same order here avoids a deadlock.
    for sql in [add_to_result, add_to_cap] {
        for text in texts {
            let bytes = text.text.len() as u64;
            session.defer(&sql, params![text.result, text.digest, bytes])?;
        }
    }

    let insert = "INSERT INTO answer_texts (result, digest, view_text)
        SELECT id, ?2, ?3 FROM results WHERE id = ?1 ON CONFLICT DO NOTHING";
    for text in texts {
        session.defer(insert, params![text.result, text.digest, text.text])?;
    }
    Ok(())
}

/// Counts one answer of `bytes` bytes in today's usage of `tool`.
pub(crate) fn count_usage(
    session: &mut dyn Session,
    tool: &str,
    role: Role,
    bytes: u64,
) -> Result<()> {
    let mut usage = Usage {
        answers: 1,
        ..Usage::default()
    };
    match role {
        Role::View { produced } => {
            usage.produced = produced;
            usage.shown = bytes;
        }
        Role::Page => usage.read_back = bytes,
    }
    add_usage(session, tool, &usage)
}

/// Adds the counts in `usage` to today's usage of `tool`.
fn add_usage(session: &mut dyn Session, tool: &str, usage: &Usage) -> Result<()> {
    if tool == TRIAL_TOOL {
        return Ok(());
    }
    let day = now_ms() / millis(DAY);
    let tool = &tool[..tool.floor_char_boundary(MAX_TOOL_NAME_BYTES)];
    let shard = session.usage_shard();
    session.defer(
        "INSERT INTO usage (day, tool, lane, answers, produced, shown, read_back,
             client_cuts, client_cut_bytes, failures_shown)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
         ON CONFLICT (day, tool, lane) DO UPDATE
         SET answers = usage.answers + ?4, produced = usage.produced + ?5,
             shown = usage.shown + ?6, read_back = usage.read_back + ?7,
             client_cuts = usage.client_cuts + ?8, client_cut_bytes = usage.client_cut_bytes + ?9,
             failures_shown = usage.failures_shown + ?10",
        params![
            day,
            tool,
            shard,
            usage.answers,
            usage.produced,
            usage.shown,
            usage.read_back,
            usage.client_cuts,
            usage.client_cut_bytes,
            usage.failures_shown
        ],
    )
}
