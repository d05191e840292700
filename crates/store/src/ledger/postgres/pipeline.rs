//! One use of a connection. Statements are queued, and sent together when a result is needed.
//!
//! A pooler may give each transaction another connection to the server, and give that one to another
//! program next. So nothing here outlasts a transaction: no setting, and no prepared statement.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::pin::pin;
use std::time::Duration;

use deadpool_postgres::Client;
use futures_util::TryStreamExt;
use futures_util::future::join_all;
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use toolspool_records::Durability;

use super::dialect::{self, Parameter};
use super::server::Server;
use crate::error::{Error, Result};
use crate::ledger::session::Session;
use crate::ledger::value::{Row, Value};
use crate::network::runtime::block_on;

/// This is long enough for a sweep of a large ledger. A gateway does not wait so long: it has a
/// shorter timeout of its own.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);

/// There are several times more shards than a replica has connections, so that two writers seldom
/// add to the same row. See [`Session::usage_shard`].
const USAGE_SHARDS: u64 = 64;

/// The statements are written for this level, whatever the server's default is.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

/// This makes a frozen replica release its row locks.
const SET_IDLE_TIMEOUT: &str = "SET LOCAL idle_in_transaction_session_timeout = '30s'";

pub(super) struct Pipeline<'a> {
    server: &'a Server,
    schema: &'a str,
    /// This is `None` after the connection has been closed because of a failure.
    client: Option<Client>,
    queue: Vec<Statement>,
    in_transaction: bool,
}

/// A statement in PostgreSQL's dialect that has not been sent yet.
struct Statement {
    sql: String,
    params: Vec<Parameter>,
}

/// What one statement returned.
#[derive(Default)]
struct Outcome {
    rows: Vec<tokio_postgres::Row>,
    rows_changed: u64,
}

impl<'a> Pipeline<'a> {
    /// With a durability, the pipeline's statements form one transaction.
    pub fn new(
        server: &'a Server,
        schema: &'a str,
        client: Client,
        durability: Option<Durability>,
    ) -> Self {
        let mut opening = Vec::new();
        if durability.is_some() {
            opening.push(Statement::plain(BEGIN));
            opening.push(Statement::plain(SET_IDLE_TIMEOUT));
        }
        if durability == Some(Durability::Written) {
            opening.push(Statement::plain("SET LOCAL synchronous_commit = off"));
        }
        Self {
            server,
            schema,
            client: Some(client),
            queue: opening,
            in_transaction: durability.is_some(),
        }
    }

    /// Sends the statements that are still queued, and commits the transaction if there is one.
    pub fn finish(mut self) -> Result<()> {
        if self.in_transaction {
            self.push("COMMIT", &[], None);
        }
        self.flush()?;
        self.in_transaction = false;
        Ok(())
    }

    /// Runs several statements that are already in PostgreSQL's dialect.
    pub fn run_script(&mut self, sql: &str) -> Result<()> {
        self.flush()?;
        self.with_client(async |client| client.batch_execute(sql).await)
    }

    /// Does what [`Self::run_script`] does, but returns false if the script could not get a lock.
    /// The transaction has then failed, and dropping the pipeline rolls it back.
    pub fn try_script(&mut self, sql: &str) -> Result<bool> {
        self.flush()?;
        self.with_client(async |client| match client.batch_execute(sql).await {
            Ok(()) => Ok(true),
            Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => Ok(false),
            Err(error) => Err(error),
        })
    }

    fn push(&mut self, sql: &str, params: &[Value], list: Option<Vec<Value>>) {
        let sql = dialect::statement(sql, self.schema, params.len());
        let mut params: Vec<Parameter> = params.iter().cloned().map(Parameter::One).collect();
        if let Some(list) = list {
            params.push(Parameter::List(list));
        }
        self.queue.push(Statement { sql, params });
    }

    /// Sends the queued statements, and returns the outcome of the last one or the first error.
    fn flush(&mut self) -> Result<Outcome> {
        let mut queue = std::mem::take(&mut self.queue);
        if queue.is_empty() {
            return Ok(Outcome::default());
        }
        let mut last = queue.len() - 1;
        // In a transaction of their own, the statements get their isolation level, and a pooler
        // keeps them on one connection.
        if !self.in_transaction {
            queue.insert(0, Statement::plain(BEGIN));
            queue.push(Statement::plain("COMMIT"));
            last += 1;
        }
        let mut outcomes = self.with_client(async |client| run_all(client, &queue).await)?;
        Ok(outcomes.swap_remove(last))
    }

    /// Sends the queued statements, and returns the rows of the last one.
    fn flush_for_rows(&mut self) -> Result<Vec<Row>> {
        let outcome = self.flush()?;
        let rows: Result<Vec<Row>, _> = outcome.rows.iter().map(dialect::read_row).collect();
        rows.map_err(|error| self.server.convert_error(&error))
    }

    /// Runs `work` under the timeout. Any failure other than a conflict closes the connection.
    fn with_client<T>(
        &mut self,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let Some(client) = &self.client else {
            return Err(self.server.error("the connection was lost"));
        };
        // The timer is created inside the block, because it needs the runtime.
        let outcome = block_on(async { timeout(STATEMENT_TIMEOUT, work(client)).await });
        let error = match outcome {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => self.server.convert_error(&error),
            Err(_) => {
                let problem = format!("no answer within {STATEMENT_TIMEOUT:?}");
                self.server.error(&problem)
            }
        };

        // After a failover, the connection may lead to a server that has become read-only. So a
        // connection that has failed is not used again.
        if !matches!(error, Error::Conflict) {
            self.close_connection();
        }
        Err(error)
    }

    /// Takes the connection out of the pool and closes it, which rolls its transaction back.
    fn close_connection(&mut self) {
        if let Some(client) = self.client.take() {
            let connection = Client::take(client);
            drop(connection);
        }
    }
}

impl Statement {
    fn plain(sql: &str) -> Self {
        Self {
            sql: sql.to_owned(),
            params: Vec::new(),
        }
    }
}

/// Runs statements in one round trip.
///
/// After an error inside a transaction, the server skips the remaining statements, and treats a
/// commit as a rollback.
async fn run_all(
    client: &Client,
    queue: &[Statement],
) -> Result<Vec<Outcome>, tokio_postgres::Error> {
    // A statement is sent when its future is first polled, and `join_all` polls them in order.
    let runs = queue.iter().map(|statement| run_one(client, statement));
    join_all(runs).await.into_iter().collect()
}

async fn run_one(client: &Client, statement: &Statement) -> Result<Outcome, tokio_postgres::Error> {
    let params = statement.params.iter().map(|param| (param, param.kind()));
    let mut stream = pin!(client.query_typed_raw(&statement.sql, params).await?);
    let rows = stream.as_mut().try_collect().await?;
    Ok(Outcome {
        rows,
        rows_changed: stream.rows_affected().unwrap_or(0),
    })
}

impl Drop for Pipeline<'_> {
    fn drop(&mut self) {
        if self.in_transaction && self.client.is_some() {
            let _ = self.with_client(async |client| client.batch_execute("ROLLBACK").await);
        }
    }
}

impl Session for Pipeline<'_> {
    fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>> {
        self.push(sql, params, None);
        self.flush_for_rows()
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        self.push(sql, params, None);
        Ok(self.flush()?.rows_changed)
    }

    fn query_in(&mut self, sql: &str, params: &[Value], list: Vec<Value>) -> Result<Vec<Row>> {
        self.push(sql, params, Some(list));
        self.flush_for_rows()
    }

    fn defer(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        self.push(sql, params, None);
        Ok(())
    }

    fn usage_shard(&self) -> u64 {
        // The shard is a hash of the connection's creation time, so a connection keeps its shard.
        let created = self
            .client
            .as_ref()
            .map(|client| Client::metrics(client).created);
        BuildHasherDefault::<DefaultHasher>::new().hash_one(created) % USAGE_SHARDS
    }
}
