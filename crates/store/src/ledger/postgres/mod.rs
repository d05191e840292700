//! The shared ledger: one schema of a PostgreSQL database.

pub(crate) mod address;
mod dialect;
mod pipeline;
pub(crate) mod server;
mod tls;

use std::sync::Arc;

use toolspool_records::{Durability, ResultId};

use self::pipeline::Pipeline;
use self::server::Server;
use crate::error::Result;
use crate::ledger::format::{self, Backend};
use crate::ledger::session::Session;
use crate::ledger::value::params;
use crate::tenant::Tenant;

/// This table has one row. `id` keeps the ledger's originals apart from those of any other ledger
/// in the same bucket, and `objects` is the URL of that bucket.
const CREATE_FORMAT_TABLE: &str =
    "CREATE TABLE format (version BIGINT NOT NULL, id TEXT NOT NULL, objects TEXT)";

/// The ledger of one tenant.
pub(crate) struct Database {
    server: Arc<Server>,
    /// The name of the tenant's schema, in double quotes.
    schema: String,
}

impl Database {
    /// Opens a tenant's ledger, and creates or upgrades its tables if necessary.
    pub fn open(server: Arc<Server>, tenant: &Tenant) -> Result<Self> {
        let database = Self {
            server,
            schema: format!("\"toolspool_{tenant}\""),
        };
        // The version is checked first, so that a role which may only read and write rows can open
        // a schema that is up to date.
        let version = database.session(|session| database.version(session))?;
        if version != format::CURRENT {
            let durability = Some(Durability::Synced);
            database.with_pipeline(durability, |pipeline| database.upgrade(pipeline))?;
        }
        Ok(database)
    }

    pub fn session<T>(&self, work: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        self.with_pipeline(None, |pipeline| work(pipeline))
    }

    pub fn transaction<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&mut dyn Session) -> Result<T>,
    ) -> Result<T> {
        self.with_pipeline(Some(durability), |pipeline| work(pipeline))
    }

    /// The time on the server's clock.
    pub fn now_ms(&self) -> Result<u64> {
        let sql = "SELECT CAST(date_part('epoch', clock_timestamp()) * 1000 AS BIGINT)";
        self.session(|session| Ok(session.column(sql, &[])?[0]))
    }

    /// Runs `work` on a connection from the pool. With a durability, it runs in one transaction.
    fn with_pipeline<T>(
        &self,
        durability: Option<Durability>,
        work: impl FnOnce(&mut Pipeline) -> Result<T>,
    ) -> Result<T> {
        let client = self.server.connection()?;
        let mut pipeline = Pipeline::new(&self.server, &self.schema, client, durability);
        let outcome = work(&mut pipeline)?;
        pipeline.finish()?;
        Ok(outcome)
    }

    fn unquoted_schema(&self) -> &str {
        self.schema.trim_matches('"')
    }

    /// The version of the ledger's format, which is 0 if the ledger has no tables yet.
    fn version(&self, session: &mut dyn Session) -> Result<u64> {
        // This reads a row of the catalog. A look-up by name could be answered from a cache that
        // was filled before this session waited for the upgrade lock.
        let has_tables =
            "SELECT 1 FROM PG_TABLES WHERE tablename = 'format' AND schemaname = CAST(?1 AS TEXT)";
        if !session.exists(has_tables, params![self.unquoted_schema()])? {
            return Ok(0);
        }
        let version = session.column("SELECT version FROM format", &[])?[0];
        format::refuse_newer(version)?;
        Ok(version)
    }

    /// Brings the ledger to the current format. Replicas that start together take turns through a
    /// lock, and all but the first find nothing to do.
    fn upgrade(&self, pipeline: &mut Pipeline) -> Result<()> {
        let lock = "SELECT pg_advisory_xact_lock(hashtext(?1))";
        pipeline.defer(lock, params![self.schema.as_str()])?;
        self.check_encoding(pipeline)?;

        let version = self.version(pipeline)?;
        if version == 0 {
            self.create_schema(pipeline)?;
        }
        for script in format::upgrade_from(version, Backend::Shared)? {
            pipeline.run_script(&dialect::script(script, &self.schema))?;
        }
        pipeline.defer("UPDATE format SET version = ?1", params![format::CURRENT])
    }

    fn check_encoding(&self, session: &mut dyn Session) -> Result<()> {
        let sql = "SELECT current_setting('server_encoding')";
        let encoding: String = session.column(sql, &[])?.remove(0);
        if encoding == "UTF8" || encoding == "SQL_ASCII" {
            return Ok(());
        }
        let problem = format!("the database's encoding is {encoding}: create it with UTF8");
        Err(self.server.error(&problem))
    }

    /// Creates the schema and its table `format`, at version 0.
    fn create_schema(&self, pipeline: &mut Pipeline) -> Result<()> {
        // An operator may have made the schema, for a role that has no right to create one.
        let has_schema = "SELECT 1 FROM PG_NAMESPACE WHERE nspname = CAST(?1 AS TEXT)";
        let schemas = pipeline.query(has_schema, params![self.unquoted_schema()])?;
        if schemas.is_empty() {
            pipeline.run_script(&format!("CREATE SCHEMA {}", self.schema))?;
        }

        pipeline.run_script(&dialect::script(CREATE_FORMAT_TABLE, &self.schema))?;
        let insert = "INSERT INTO format (version, id) VALUES (0, ?1)";
        pipeline.execute(insert, params![ResultId::random()])?;
        Ok(())
    }
}
