//! One use of a connection. Statements queue up, and go to the server together when an answer is needed.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use deadpool_postgres::Client;
use futures_util::future::join_all;
use futures_util::{TryStreamExt, future};
use tokio::time::timeout;

use super::dialect::{self, Parameter};
use super::{Server, wait};
use crate::ledger::{Row, Session, Value};
use crate::{Durability, Result};

/// Enough for a sweep of a large ledger. A gateway has told its client long before.
const TIMEOUT: Duration = Duration::from_secs(120);

/// Several times a replica's connections, so that two writers seldom share one.
const LANES: u64 = 64;

/// A plan that suits a table of twenty rows reads all of it, and the server would keep that plan for a minute while
/// the table grows. Planning again this seldom costs nothing.
const USES_OF_A_PLAN: usize = 64;

pub(super) struct Pipeline<'a> {
    server: &'a Server,
    schema: &'a str,
    /// Absent once the connection is given up.
    client: Option<Client>,
    queue: Vec<(String, Vec<Parameter>)>,
    in_transaction: bool,
}

/// The rows that a statement gave, and how many it changed.
type Outcome = (Vec<tokio_postgres::Row>, u64);

impl<'a> Pipeline<'a> {
    pub fn new(
        server: &'a Server,
        schema: &'a str,
        client: Client,
        durability: Option<Durability>,
    ) -> Self {
        let opening: &[&str] = match durability {
            None => &[],
            Some(Durability::Synced) => &["BEGIN"],
            Some(Durability::Written) => &["BEGIN", "SET LOCAL synchronous_commit = off"],
        };
        let replans = (Client::metrics(&client).recycle_count % USES_OF_A_PLAN
            == USES_OF_A_PLAN - 1)
            .then_some(&"DISCARD PLANS");
        let queue = replans
            .into_iter()
            .chain(opening)
            .map(|&sql| (sql.into(), Vec::new()))
            .collect();
        Self {
            server,
            schema,
            client: Some(client),
            queue,
            in_transaction: durability.is_some(),
        }
    }

    /// Sends what is left, with the commit.
    pub fn finish(mut self) -> Result<()> {
        if self.in_transaction {
            self.push("COMMIT", &[], None);
        }
        self.flush()?;
        self.in_transaction = false;
        Ok(())
    }

    /// Runs several statements that are in PostgreSQL's own dialect.
    pub fn script(&mut self, sql: &str) -> Result<()> {
        self.flush()?;
        self.exchange(async |client| client.batch_execute(sql).await)
    }

    fn push(&mut self, sql: &str, params: &[Value], list: Option<Vec<Value>>) {
        let sql = dialect::statement(sql, self.schema, params.len());
        self.queue.push((
            sql,
            params
                .iter()
                .cloned()
                .map(Parameter::One)
                .chain(list.map(Parameter::List))
                .collect(),
        ));
    }

    /// One round trip, after another for statements that are new to this connection. Gives the last outcome or the
    /// first error. After an error in a transaction the server skips the rest, and takes a commit for a rollback.
    fn flush(&mut self) -> Result<Outcome> {
        let queue = std::mem::take(&mut self.queue);
        if queue.is_empty() {
            return Ok(Outcome::default());
        }
        self.exchange(async |client| {
            let statements =
                future::try_join_all(queue.iter().map(|(sql, _)| client.prepare_cached(sql)))
                    .await?;
            // Each is sent when it is first polled, which is in order.
            let runs = statements
                .iter()
                .zip(&queue)
                .map(async |(statement, (_, params))| {
                    let mut stream = std::pin::pin!(client.query_raw(statement, params).await?);
                    let rows = stream.as_mut().try_collect().await?;
                    Ok((rows, stream.rows_affected().unwrap_or(0)))
                });
            join_all(runs)
                .await
                .into_iter()
                .try_fold(Outcome::default(), |_, outcome| outcome)
        })
    }

    fn exchange<T>(
        &mut self,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let client = self
            .client
            .as_ref()
            .ok_or_else(|| self.server.said("the connection was lost"))?;
        let Ok(outcome) = wait(async { timeout(TIMEOUT, work(client)).await }) else {
            self.give_up();
            return Err(self.server.said(&format!("no answer within {TIMEOUT:?}")));
        };
        outcome.map_err(|error| {
            let failure = self.server.failure(&error);
            // After a failover this may lead to a server that only reads, so a connection that failed is not kept.
            if !matches!(failure, crate::Error::Conflict) {
                self.give_up();
            }
            failure
        })
    }

    /// Closes the connection, which rolls back.
    fn give_up(&mut self) {
        drop(self.client.take().map(Client::take));
    }

    fn rows(&mut self) -> Result<Vec<Row>> {
        let rows = self.flush()?.0;
        rows.iter()
            .map(|row| dialect::row(row).map_err(|error| self.server.failure(&error)))
            .collect()
    }
}

impl Drop for Pipeline<'_> {
    fn drop(&mut self) {
        if self.in_transaction && self.client.is_some() {
            let _ = self.exchange(async |client| client.batch_execute("ROLLBACK").await);
        }
    }
}

impl Session for Pipeline<'_> {
    fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>> {
        self.push(sql, params, None);
        self.rows()
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        self.push(sql, params, None);
        Ok(self.flush()?.1)
    }

    fn query_in(&mut self, sql: &str, params: &[Value], list: Vec<Value>) -> Result<Vec<Row>> {
        self.push(sql, params, Some(list));
        self.rows()
    }

    fn defer(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        self.push(sql, params, None);
        Ok(())
    }

    fn lane(&self) -> u64 {
        // A connection keeps to one lane, which the moment of its making picks.
        let made = self
            .client
            .as_ref()
            .map(|client| Client::metrics(client).created);
        BuildHasherDefault::<DefaultHasher>::new().hash_one(made) % LANES
    }
}
