//! What toolspool said about its results: a fingerprint of each answer, and the byte counts by tool and day.

use crate::ledger::{Row, Session, params};
use crate::{Durability, Result, ResultId, Store, now_ms};

const DAY_MS: u64 = 24 * 60 * 60 * 1000;

/// A client names its tools, and PostgreSQL limits the size of a key.
const TOOL_BYTES: usize = 1024;

/// What an answer was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It stood for this many bytes that no earlier answer had covered.
    View { produced: u64 },
    /// It was a deliberate read of the original.
    Page,
}

/// One answer that toolspool gave. The text itself is not kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AnswerRecord {
    /// Length of the text without its trailing white space, which clients trim.
    pub bytes: usize,
    digest: Vec<u8>,
    pub page: bool,
    pub budget: usize,
    /// Its kept fields, as a JSON object.
    pub kept: Option<String>,
}

/// The bytes that one tool moved on one day.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Days since the Unix epoch, in UTC.
    pub day: u64,
    pub tool: String,
    pub answers: u64,
    pub produced: u64,
    pub shown: u64,
    pub read_back: u64,
}

impl AnswerRecord {
    pub(crate) const COLUMNS: &str = "bytes, digest, page, budget, kept";

    /// Reads [`Self::COLUMNS`].
    pub(crate) fn from_row(mut row: Row) -> Result<Self> {
        Ok(Self {
            bytes: row.take::<u64>()? as usize,
            digest: row.take()?,
            page: row.take()?,
            budget: row.take::<u64>()? as usize,
            kept: row.take()?,
        })
    }

    /// Whether `text` starts with this answer.
    pub fn starts(&self, text: &str) -> bool {
        text.as_bytes()
            .get(..self.bytes)
            .is_some_and(|start| blake3::hash(start).as_bytes()[..] == self.digest)
    }
}

impl Store {
    /// Records an answer about a result of `tool`.
    pub fn record_answer(
        &self,
        (id, tool): (&ResultId, &str),
        text: &str,
        role: Role,
        budget: usize,
        kept: Option<&str>,
    ) -> Result<()> {
        let trimmed = text.trim_end().as_bytes();
        let digest = blake3::hash(trimmed);
        self.ledger.transaction(Durability::Written, |session| {
            session.defer(
                "INSERT INTO answers (result, digest, bytes, page, budget, kept) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                 ON CONFLICT DO NOTHING",
                params![id, &digest.as_bytes()[..], trimmed.len() as u64, role == Role::Page, budget as u64, kept],
            )?;
            count_usage(session, tool, role, text.len() as u64)
        })
    }

    /// Counts output that was passed on as it is, with no answer around it.
    pub fn record_passed(&self, tool: &str, bytes: u64) -> Result<()> {
        self.ledger
            .session(|session| count_usage(session, tool, Role::View { produced: bytes }, bytes))
    }

    /// Every distinct answer that was given about a result.
    pub fn answers(&self, id: &ResultId) -> Result<Vec<AnswerRecord>> {
        let sql = format!(
            "SELECT {} FROM answers WHERE result = ?1",
            AnswerRecord::COLUMNS
        );
        let rows = self
            .ledger
            .session(|session| session.query(&sql, params![id]))?;
        rows.into_iter().map(AnswerRecord::from_row).collect()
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
