//! The shared ledger: one schema of a PostgreSQL database.

mod dialect;
mod pipeline;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Hook, HookError, Manager, Pool, PoolError};
use pipeline::Pipeline;
pub(super) use tls::Check;
use tokio_postgres::error::SqlState;

use super::{Address, Secrets, wait};
use crate::ledger::format::{self, Backend};
use crate::ledger::{Session, params};
use crate::{Durability, Error, Result, ResultId, Tenant};

/// Each is held for a round trip or two. Six replicas stay under a server's default of 100.
const CONNECTIONS: usize = 16;

/// Under the gateway's deadline, so that its answer names the cause.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A server that has vanished without a word is given up after about this long.
const SILENCE: Duration = Duration::from_secs(10);

/// A replica that freezes must let go of its rows. Every statement of a turn has an index, and planning it takes
/// longer than running it.
const SESSION_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '30s';
    SET default_transaction_isolation = 'read committed'; SET search_path = pg_catalog;
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off";

/// One row. `id` keeps this ledger's originals apart from any other's in the same bucket.
const FORMAT_TABLE: &str =
    "CREATE TABLE format (version BIGINT NOT NULL, id TEXT NOT NULL, objects TEXT)";

pub(super) struct Server {
    pool: Pool,
    name: String,
}

pub(crate) struct Database {
    server: Arc<Server>,
    /// Quoted.
    schema: String,
}

impl Server {
    pub fn new(address: &Address) -> Result<Self> {
        let mut config = address.config.clone();
        config
            .keepalives_idle(SILENCE / 2)
            .keepalives_interval(SILENCE / 10)
            .tcp_user_timeout(SILENCE);
        let patience = config
            .get_connect_timeout()
            .copied()
            .unwrap_or(CONNECT_TIMEOUT);
        // Each host gets its turn within the whole.
        config.connect_timeout(patience / config.get_hosts().len().max(1) as u32);
        if config.get_application_name().is_none() {
            config.application_name("toolspool");
        }
        let set_up = Hook::async_fn(|client, _| {
            Box::pin(async {
                client
                    .batch_execute(SESSION_SETTINGS)
                    .await
                    .map_err(HookError::Backend)
            })
        });
        let pool = Pool::builder(Manager::new(
            config,
            tls::connector(address.check, address.roots.as_deref())?,
        ))
        .runtime(deadpool_postgres::Runtime::Tokio1)
        .max_size(CONNECTIONS)
        .create_timeout(Some(patience))
        .wait_timeout(Some(SILENCE))
        .post_create(set_up);
        Ok(Self {
            pool: pool.build().expect("the pool has its runtime"),
            name: address.server(),
        })
    }

    fn failure(&self, error: &tokio_postgres::Error) -> Error {
        match error.as_db_error() {
            Some(said) if *said.code() == SqlState::UNIQUE_VIOLATION => Error::Conflict,
            Some(said) => self.said(said.message()),
            None => self.said(&Secrets::default().describe(error)),
        }
    }

    fn said(&self, cause: &str) -> Error {
        Error::Ledger(format!("PostgreSQL at {}: {cause}", self.name))
    }
}

impl Database {
    pub(super) fn open(server: Arc<Server>, tenant: &Tenant) -> Result<Self> {
        let database = Self {
            server,
            schema: format!("\"toolspool_{tenant}\""),
        };
        // A role that may only read and write rows can open a schema that is up to date.
        if database.session(None, |session| database.version(session))? != format::CURRENT {
            database.pipeline(Some(Durability::Synced), |pipeline| {
                database.migrate(pipeline)
            })?;
        }
        Ok(database)
    }

    /// 0 for a schema that is not there yet.
    fn version(&self, session: &mut dyn Session) -> Result<u64> {
        // A row of the catalog, and not a look-up by name, which may be answered from before a lock was waited for.
        let exists =
            "SELECT 1 FROM PG_TABLES WHERE tablename = 'format' AND schemaname = CAST(?1 AS TEXT)";
        if session
            .first(exists, params![self.schema.trim_matches('"')])?
            .is_none()
        {
            return Ok(0);
        }
        let found = session.column::<u64>("SELECT version FROM format", &[])?[0];
        format::refuse_newer(found)?;
        Ok(found)
    }

    /// Replicas that start together take turns, and all but the first find nothing to do.
    fn migrate(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (session, schema): (&mut dyn Session, _) = (pipeline, &self.schema);
        session.defer(
            "SELECT pg_advisory_xact_lock(hashtext(?1))",
            params![&**schema],
        )?;
        let encoding = session
            .column::<String>("SELECT current_setting('server_encoding')", &[])?
            .remove(0);
        if !matches!(&*encoding, "UTF8" | "SQL_ASCII") {
            return Err(self.server.said(&format!(
                "the database's encoding is {encoding}: create it with UTF8"
            )));
        }
        let version = self.version(session)?;
        if version == 0 {
            // A schema that an operator has made needs no right to create one.
            let exists = "SELECT 1 FROM PG_NAMESPACE WHERE nspname = CAST(?1 AS TEXT)";
            if session
                .first(exists, params![schema.trim_matches('"')])?
                .is_none()
            {
                pipeline.script(&format!("CREATE SCHEMA {schema}"))?;
            }
            pipeline.script(&dialect::tables(FORMAT_TABLE, schema))?;
            pipeline.execute(
                "INSERT INTO format (version, id) VALUES (0, ?1)",
                params![ResultId::random()],
            )?;
        }
        for script in format::upgrade_from(version, Backend::Shared)? {
            pipeline.script(&dialect::tables(script, schema))?;
        }
        pipeline.defer("UPDATE format SET version = ?1", params![format::CURRENT])
    }

    /// With a durability, the statements are one transaction.
    pub fn session<T>(
        &self,
        durability: Option<Durability>,
        work: impl FnOnce(&mut dyn Session) -> Result<T>,
    ) -> Result<T> {
        self.pipeline(durability, |pipeline| work(pipeline))
    }

    fn pipeline<T>(
        &self,
        durability: Option<Durability>,
        work: impl FnOnce(&mut Pipeline) -> Result<T>,
    ) -> Result<T> {
        let server = &*self.server;
        let client = wait(server.pool.get()).map_err(|error| match error {
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => {
                server.failure(&error)
            }
            _ => server.said("no connection came in time"),
        })?;
        let mut pipeline = Pipeline::new(server, &self.schema, client, durability);
        let outcome = work(&mut pipeline)?;
        pipeline.finish().map(|()| outcome)
    }

    pub fn now_ms(&self) -> Result<u64> {
        let sql = "SELECT CAST(date_part('epoch', clock_timestamp()) * 1000 AS BIGINT)";
        self.session(None, |session| Ok(session.column(sql, &[])?[0]))
    }
}
