//! Creating a tenant's tables, and upgrading them while other replicas use them.
//!
//! PostgreSQL breaks a deadlock by failing one of its transactions, which may belong to a turn (the
//! ledger's work for one request to a model). So an upgrade waits for a table only while it has
//! locked no other. If a further table is in use, the upgrade rolls back, lets the turns through,
//! and tries again.
//!
//! A lock timeout below the server's `deadlock_timeout` would not be enough. A turn may have begun
//! to wait earlier, so its check for a deadlock could still fall within the upgrade's short wait.

use std::time::{Duration, Instant};

use toolspool_records::{Durability, ResultId};

use super::pipeline::Pipeline;
use super::{Database, dialect};
use crate::error::Result;
use crate::ledger::format::{self, Backend};
use crate::ledger::session::Session;
use crate::ledger::value::params;

/// One attempt waits this long for its first table. New turns queue behind the attempt meanwhile,
/// which lets the table become free however busy it is.
const LOCK_TIMEOUT: Duration = Duration::from_millis(250);

/// The pause between attempts, in which the turns that were held up finish.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// No attempt starts after this long. That outlasts a frozen replica, which keeps its locks for at
/// most 30 s.
const UPGRADE_TIMEOUT: Duration = Duration::from_secs(45);

/// This table has one row. `id` keeps the ledger's originals apart from those of any other ledger
/// in the same bucket, and `objects` is the URL of that bucket.
const CREATE_FORMAT_TABLE: &str =
    "CREATE TABLE format (version BIGINT NOT NULL, id TEXT NOT NULL, objects TEXT)";

impl Database {
    /// Brings the ledger to the current format, unless it has that format already.
    pub(super) fn upgrade(&self) -> Result<()> {
        // The version is checked first, so that a role which may only read and write rows can open
        // a schema that is up to date.
        let version = self.session(|session| self.version(session))?;
        if version == format::CURRENT {
            return Ok(());
        }

        let deadline = Instant::now() + UPGRADE_TIMEOUT;
        while !self.try_upgrade()? {
            if Instant::now() >= deadline {
                let problem = format!(
                    "the tables of {} stayed in use for {UPGRADE_TIMEOUT:?}, so they were not \
                     upgraded: try again when no backup, vacuum or other long transaction runs",
                    self.schema
                );
                return Err(self.server.error(&problem));
            }
            std::thread::sleep(RETRY_PAUSE);
        }
        Ok(())
    }

    /// Upgrades the ledger in one transaction. If a table is in use, this changes nothing and
    /// returns false.
    fn try_upgrade(&self) -> Result<bool> {
        let mut pipeline = self.pipeline(Some(Durability::Synced))?;

        // Replicas that start together queue for this lock, and all but one find nothing to do.
        let lock = "SELECT pg_advisory_xact_lock(hashtext(?1))";
        pipeline.defer(lock, params![self.schema.as_str()])?;
        self.check_encoding(&mut pipeline)?;

        let version = self.version(&mut pipeline)?;
        if version == 0 {
            self.create_schema(&mut pipeline)?;
        }

        let tables = self.tables_to_lock(&mut pipeline, version)?;
        let script = dialect::script(&upgrade_script(version, &tables)?, &self.schema);
        if !pipeline.try_script(&script)? {
            return Ok(false);
        }
        pipeline.finish()?;
        Ok(true)
    }

    /// The tables that an upgrade from `version` must lock, without those that do not exist yet.
    fn tables_to_lock(&self, session: &mut dyn Session, version: u64) -> Result<Vec<&'static str>> {
        let sql =
            "SELECT CAST(tablename AS TEXT) FROM PG_TABLES WHERE schemaname = CAST(?1 AS TEXT)";
        let existing: Vec<String> = session.column(sql, params![self.unquoted_schema()])?;
        let exists = |table: &&str| existing.iter().any(|name| name == table);
        Ok(format::locks_from(version).filter(exists).collect())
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

/// The script that locks `tables`, and then takes a ledger of `version` to the current format. It
/// is sent in one piece, so that turns do not also wait for round trips between its statements.
fn upgrade_script(version: u64, tables: &[&str]) -> Result<String> {
    let mut script = String::new();
    if let Some((first, others)) = tables.split_first() {
        script += &format!("SET LOCAL lock_timeout = {};\n", LOCK_TIMEOUT.as_millis());
        script += &format!("LOCK TABLE {first};\n");
        for table in others {
            script += &format!("LOCK TABLE {table} NOWAIT;\n");
        }
    }

    // A migration may need a lock that it did not declare. It gives way at once in that case too,
    // since this is the shortest timeout that PostgreSQL has.
    script += "SET LOCAL lock_timeout = '1ms';\n";
    for migration in format::upgrade_from(version, Backend::Shared)? {
        script += migration;
    }
    script += &format!("\nUPDATE format SET version = {}", format::CURRENT);
    Ok(script)
}
