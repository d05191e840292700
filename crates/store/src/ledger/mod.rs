//! The database behind the store: SQLite for an embedded store, and PostgreSQL for a shared one.
//!
//! The rest of the crate sends the same portable SQL to either, through a [`Session`].

mod columns;
mod format;
#[cfg(feature = "shared-store")]
pub(crate) mod postgres;
pub(crate) mod session;
pub(crate) mod sqlite;
pub(crate) mod value;

use std::sync::Arc;

use toolspool_records::{Durability, now_ms};

use self::session::Session;
use self::value::{FromValue, Row, Value};
use crate::error::Result;
use crate::layout::Layout;

/// An open database of either kind.
pub(crate) enum Ledger {
    Embedded(Box<sqlite::Database>),
    #[cfg(feature = "shared-store")]
    Shared(postgres::Database),
}

impl Ledger {
    /// Opens the SQLite database of an embedded store.
    pub fn embedded(layout: Arc<Layout>) -> Result<Self> {
        let database = sqlite::Database::open(layout)?;
        Ok(Self::Embedded(Box::new(database)))
    }

    /// Runs statements outside a transaction, so that each one commits by itself.
    pub fn session<T>(&self, work: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        match self {
            Self::Embedded(database) => database.session(work),
            #[cfg(feature = "shared-store")]
            Self::Shared(database) => database.session(work),
        }
    }

    /// Runs statements in one transaction. An error undoes all of them.
    ///
    /// In an embedded ledger, no other write runs at the same time. In a shared one, other writers
    /// wait only for the rows that this transaction has changed, so a read may be stale at once.
    /// A decision must therefore be a conditional write, or rest on a unique key.
    pub fn transaction<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&mut dyn Session) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::Embedded(database) => database.transaction(durability, work),
            #[cfg(feature = "shared-store")]
            Self::Shared(database) => database.transaction(durability, work),
        }
    }

    /// Makes sure that an embedded store exists, since it may have been removed while it was open.
    pub fn ensure_exists(&self) -> Result<()> {
        match self {
            Self::Embedded(database) => database.session(|_| Ok(())),
            #[cfg(feature = "shared-store")]
            Self::Shared(_) => Ok(()),
        }
    }

    /// The present time. A shared ledger takes the earlier of the server's clock and this
    /// machine's, so that one fast clock cannot make results expire.
    pub fn now_ms(&self) -> Result<u64> {
        match self {
            Self::Embedded(_) => Ok(now_ms()),
            #[cfg(feature = "shared-store")]
            Self::Shared(database) => Ok(database.now_ms()?.min(now_ms())),
        }
    }

    /// Erases the copies of deleted rows from an embedded ledger's files. What remains on the disks
    /// of a database server is up to its operator.
    pub fn scrub(&self) -> Result<()> {
        match self {
            Self::Embedded(database) => database.scrub(),
            #[cfg(feature = "shared-store")]
            Self::Shared(_) => Ok(()),
        }
    }

    /// The findings of an embedded ledger's integrity check. A shared ledger has no such check.
    pub fn problems(&self) -> Result<Vec<String>> {
        match self {
            Self::Embedded(database) => database.problems(),
            #[cfg(feature = "shared-store")]
            Self::Shared(_) => Ok(Vec::new()),
        }
    }
}

/// Shorthands for a session that runs one statement.
impl Ledger {
    /// Runs a statement, and returns the number of rows that it changed.
    pub fn execute(&self, sql: &str, params: &[Value]) -> Result<u64> {
        self.session(|session| session.execute(sql, params))
    }

    /// The rows of a query.
    pub fn query(&self, sql: &str, params: &[Value]) -> Result<Vec<Row>> {
        self.session(|session| session.query(sql, params))
    }

    /// The rows of a query, each converted by `read`.
    pub fn rows<T>(
        &self,
        sql: &str,
        params: &[Value],
        read: impl FnMut(Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.query(sql, params)?.into_iter().map(read).collect()
    }

    /// The rows of a query whose only parameter is `IN ({list})`, each converted by `read`.
    pub fn rows_in<T>(
        &self,
        sql: &str,
        list: impl IntoIterator<Item = impl Into<Value>>,
        read: impl FnMut(Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.session(|session| session.rows_in(sql, &[], list, read))
    }

    /// The first column of every row.
    pub fn column<T: FromValue>(&self, sql: &str, params: &[Value]) -> Result<Vec<T>> {
        self.session(|session| session.column(sql, params))
    }

    /// The first column of a query that returns at most one row.
    pub fn value<T: FromValue>(&self, sql: &str, params: &[Value]) -> Result<Option<T>> {
        self.session(|session| session.value(sql, params))
    }
}
