//! The database behind the store. Everything above this module speaks portable SQL to a [`Session`].

mod columns;
pub(crate) mod format;
mod sqlite;
mod value;

pub(crate) use value::{FromValue, Row, Value, params};

use crate::layout::Layout;
#[cfg(feature = "shared-store")]
use crate::shared::postgres;
use crate::{Durability, Result, now_ms};

/// Runs statements, whose parameters are written `?1`, `?2`.
pub(crate) trait Session {
    fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>>;

    /// Returns the number of rows changed.
    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64>;

    /// Runs a statement that has `IN ({list})`, perhaps once for each share of the list.
    fn query_in(&mut self, sql: &str, params: &[Value], list: Vec<Value>) -> Result<Vec<Row>>;

    /// Runs a statement whose outcome is not needed, in its turn. A database across a network gets it together with
    /// the next query or the commit, which then fails in its place.
    fn defer(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        self.execute(sql, params).map(drop)
    }

    /// Which of several rows this session adds to, where all writers would otherwise queue for one.
    fn lane(&self) -> u64 {
        0
    }

    fn first(&mut self, sql: &str, params: &[Value]) -> Result<Option<Row>> {
        Ok(self.query(sql, params)?.into_iter().next())
    }
}

impl dyn Session + '_ {
    /// The first column of every row.
    pub fn column<T: FromValue>(&mut self, sql: &str, params: &[Value]) -> Result<Vec<T>> {
        self.query(sql, params)?
            .into_iter()
            .map(|mut row| row.take())
            .collect()
    }

    /// Reads the rows of [`Session::query_in`].
    pub fn rows_in<T>(
        &mut self,
        sql: &str,
        params: &[Value],
        list: impl IntoIterator<Item = impl Into<Value>>,
        read: impl FnMut(Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let list: Vec<Value> = list.into_iter().map(Into::into).collect();
        if list.is_empty() {
            Ok(Vec::new())
        } else {
            self.query_in(sql, params, list)?
                .into_iter()
                .map(read)
                .collect()
        }
    }
}

pub(crate) enum Ledger {
    Embedded(Box<sqlite::Database>),
    #[cfg(feature = "shared-store")]
    Shared(postgres::Database),
}

impl Ledger {
    pub fn embedded(layout: &Layout) -> Result<Self> {
        Ok(Self::Embedded(sqlite::Database::open(layout)?.into()))
    }

    /// Runs statements that each stand alone.
    pub fn session<T>(&self, work: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        match self {
            Self::Embedded(database) => database.session(work),
            #[cfg(feature = "shared-store")]
            Self::Shared(database) => database.session(None, work),
        }
    }

    /// Runs statements as one write. An error undoes all of it.
    ///
    /// No other write interleaves in the embedded ledger. In a shared one, others wait only for the rows that it has
    /// changed, so a decision must be a conditional write or rest on a unique key: a read may be stale at once.
    pub fn transaction<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&mut dyn Session) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::Embedded(database) => database.transaction(durability, work),
            #[cfg(feature = "shared-store")]
            Self::Shared(database) => database.session(Some(durability), work),
        }
    }

    /// A time that has certainly come. For a shared ledger, the server and this machine must both say so.
    pub fn now_ms(&self) -> Result<u64> {
        match self {
            Self::Embedded(_) => Ok(now_ms()),
            #[cfg(feature = "shared-store")]
            Self::Shared(database) => Ok(database.now_ms()?.min(now_ms())),
        }
    }

    /// Leaves no copy of deleted rows on disk. A server's disks are its operator's.
    pub fn scrub(&self) -> Result<()> {
        match self {
            Self::Embedded(database) => database.scrub(),
            #[cfg(feature = "shared-store")]
            Self::Shared(_) => Ok(()),
        }
    }

    /// What the embedded database finds wrong with itself.
    pub fn problems(&self) -> Result<Vec<String>> {
        match self {
            Self::Embedded(database) => database.problems(),
            #[cfg(feature = "shared-store")]
            Self::Shared(_) => Ok(Vec::new()),
        }
    }
}
