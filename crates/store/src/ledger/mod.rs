//! The database behind the store. Everything above this module speaks portable SQL to a [`Session`].

mod sqlite;
mod value;

pub(crate) use value::{FromValue, Row, Value, params};

use crate::layout::Layout;
use crate::{Result, batches, drafts};

/// The version of the tables and of the files' layout.
const FORMAT: u64 = 1;

const SCHEMA: [&str; 3] = [include_str!("schema.sql"), batches::SCHEMA, drafts::SCHEMA];

/// What a write must survive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// The death of any process.
    Written,
    /// A power cut too.
    Synced,
}

/// Runs statements, whose parameters are written `?1`, `?2`.
pub(crate) trait Session {
    fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>>;

    /// Returns the number of rows changed.
    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64>;

    fn first(&mut self, sql: &str, params: &[Value]) -> Result<Option<Row>> {
        Ok(self.query(sql, params)?.into_iter().next())
    }
}

impl dyn Session + '_ {
    /// The first column of every row.
    pub fn column<T: FromValue>(&mut self, sql: &str, params: &[Value]) -> Result<Vec<T>> {
        self.query(sql, params)?.into_iter().map(|mut row| row.take()).collect()
    }
}

pub(crate) struct Ledger(sqlite::Database);

impl Ledger {
    pub fn embedded(layout: &Layout) -> Result<Self> {
        sqlite::Database::open(layout).map(Self)
    }

    /// Runs statements that each stand alone.
    pub fn session<T>(&self, work: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        self.0.session(work)
    }

    /// Runs statements as one write, which no other write interleaves. An error undoes all of it.
    pub fn transaction<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&mut dyn Session) -> Result<T>,
    ) -> Result<T> {
        self.0.transaction(durability, work)
    }

    /// Leaves no copy of deleted rows on disk.
    pub fn scrub(&self) -> Result<()> {
        self.0.scrub()
    }

    /// What the database finds wrong with itself.
    pub fn problems(&self) -> Result<Vec<String>> {
        self.0.problems()
    }
}
