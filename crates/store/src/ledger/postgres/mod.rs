//! The shared ledger: one schema of a PostgreSQL database.

pub(crate) mod address;
mod dialect;
mod pipeline;
pub(crate) mod server;
mod tls;
mod upgrade;

use std::sync::Arc;

use toolspool_records::Durability;

use self::pipeline::Pipeline;
use self::server::Server;
use crate::error::Result;
use crate::ledger::session::Session;
use crate::tenant::Tenant;

/// A tenant's schema is named with this and the tenant's name.
const SCHEMA_PREFIX: &str = "toolspool_";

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
            schema: format!("\"{SCHEMA_PREFIX}{tenant}\""),
        };
        database.upgrade()?;
        Ok(database)
    }

    /// The tenants that have tables on `server`, in order.
    pub fn tenants(server: &Server) -> Result<Vec<Tenant>> {
        let sql = "SELECT CAST(schemaname AS TEXT) FROM PG_TABLES WHERE tablename = 'format'";
        let mut pipeline = Pipeline::new(server, "", server.connection()?, None);
        let session: &mut dyn Session = &mut pipeline;
        let schemas: Vec<String> = session.column(sql, &[])?;

        let tenant_of = |schema: &String| schema.strip_prefix(SCHEMA_PREFIX)?.parse().ok();
        let mut tenants: Vec<Tenant> = schemas.iter().filter_map(tenant_of).collect();
        tenants.sort();
        Ok(tenants)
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
        let mut pipeline = self.pipeline(durability)?;
        let outcome = work(&mut pipeline)?;
        pipeline.finish()?;
        Ok(outcome)
    }

    fn pipeline(&self, durability: Option<Durability>) -> Result<Pipeline<'_>> {
        let client = self.server.connection()?;
        Ok(Pipeline::new(
            &self.server,
            &self.schema,
            client,
            durability,
        ))
    }
}
