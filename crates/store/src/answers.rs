//! What toolspool said about its results: a fingerprint of each answer, and the byte counts by tool and day.

use crate::ledger::{Row, Session, params};
use crate::{AnswerRecord, Durability, Result, ResultId, Role, Shown, Store, Usage, now_ms};

const DAY_MS: u64 = 24 * 60 * 60 * 1000;

/// A client names its tools, and PostgreSQL limits the size of a key.
const TOOL_BYTES: usize = 1024;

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
    /// Whether the answer is a view that leaves something out. Only the text of such a view is
    /// stored, since any other answer says little more than the ranges that it shows.
    pub elided: bool,
}

/// The columns that [`read_answer`] expects.
pub(crate) const ANSWER_COLUMNS: &str = "bytes, digest, page, budget, kept, shown";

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

impl Store {
    /// Records an answer, and counts it in the statistics.
    pub fn record_answer(&self, answer: &NewAnswer) -> Result<()> {
        let trimmed = answer.text.trim_end();
        let digest = blake3::hash(trimmed.as_bytes());
        let digest = &digest.as_bytes()[..];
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
            if answer.elided {
                insert_text(session, answer.result, digest, answer.text)?;
            }
            count_usage(session, answer.tool, answer.role, answer.text.len() as u64)
        })
    }

    /// The text of an answer about a result, if it was stored. See [`NewAnswer::elided`].
    pub fn answer_text(&self, id: &ResultId, answer: &AnswerRecord) -> Result<Option<String>> {
        let sql = "SELECT view_text FROM answer_texts WHERE result = ?1 AND digest = ?2";
        let mut texts = self
            .ledger
            .session(|session| session.column(sql, params![id, &answer.digest[..]]))?;
        Ok(texts.pop())
    }

    /// Counts output that was passed on as it is, with no answer around it.
    pub fn record_passed(&self, tool: &str, bytes: u64) -> Result<()> {
        self.ledger
            .session(|session| count_usage(session, tool, Role::View { produced: bytes }, bytes))
    }

    /// Every distinct answer that was given about a result.
    pub fn answers(&self, id: &ResultId) -> Result<Vec<AnswerRecord>> {
        let sql = format!("SELECT {} FROM answers WHERE result = ?1", ANSWER_COLUMNS);
        let rows = self
            .ledger
            .session(|session| session.query(&sql, params![id]))?;
        rows.into_iter().map(read_answer).collect()
    }

    /// Oldest day first.
    pub fn usage(&self) -> Result<Vec<Usage>> {
        let sql = "SELECT day, tool, CAST(sum(answers) AS BIGINT), CAST(sum(produced) AS BIGINT),
                CAST(sum(shown) AS BIGINT), CAST(sum(read_back) AS BIGINT)
            FROM usage GROUP BY day, tool ORDER BY day, tool";
        let rows = self.ledger.session(|session| session.query(sql, &[]))?;
        rows.into_iter()
            .map(|mut row| {
                Ok(Usage {
                    day: row.take()?,
                    tool: row.take()?,
                    answers: row.take()?,
                    produced: row.take()?,
                    shown: row.take()?,
                    read_back: row.take()?,
                })
            })
            .collect()
    }
}

/// Stores the text of a view, and counts it toward the store's cap.
fn insert_text(session: &mut dyn Session, id: &ResultId, digest: &[u8], text: &str) -> Result<()> {
    let bytes = text.len() as u64;
    session.defer(
        "UPDATE results SET answer_bytes = answer_bytes + ?3 WHERE id = ?1
         AND NOT EXISTS (SELECT 1 FROM answer_texts WHERE result = ?1 AND digest = ?2)",
        params![id, digest, bytes],
    )?;
    session.defer(
        "INSERT INTO answer_texts (result, digest, view_text) VALUES (?1, ?2, ?3)
         ON CONFLICT DO NOTHING",
        params![id, digest, text],
    )?;
    session.defer(
        "UPDATE upkeep SET capped_bytes = capped_bytes + ?1",
        params![bytes],
    )
}

/// Counts one answer of `bytes` bytes.
pub(crate) fn count_usage(
    session: &mut dyn Session,
    tool: &str,
    role: Role,
    bytes: u64,
) -> Result<()> {
    let (produced, shown, read_back) = match role {
        Role::View { produced } => (produced, bytes, 0),
        Role::Page => (0, 0, bytes),
    };
    let (tool, lane) = (
        &tool[..tool.floor_char_boundary(TOOL_BYTES)],
        session.lane(),
    );
    session.defer(
        "INSERT INTO usage (day, tool, answers, produced, shown, read_back, lane) VALUES (?1, ?2, 1, ?3, ?4, ?5, ?6)
         ON CONFLICT (day, tool, lane) DO UPDATE SET answers = usage.answers + 1, produced = usage.produced + ?3,
             shown = usage.shown + ?4, read_back = usage.read_back + ?5",
        params![now_ms() / DAY_MS, tool, produced, shown, read_back, lane],
    )
}
