//! The versions of the store's format, and the scripts that lead from each to the next.
//!
//! A new store runs every migration, so it has the same tables as an upgraded one. To change the
//! format, add a migration at the end. The statements of a released one never change. That
//! includes the comments inside a `CREATE TABLE`, because SQLite stores them with the table.
//!
//! In a shared store, every turn (the ledger's work for one request to a model) waits while a
//! migration runs. So a script must be quick however large the tables are: adding a column is fine,
//! but rewriting every row is not.

use crate::error::{Error, Result};

/// The scripts that take a ledger from one version to the next.
struct Migration {
    /// The scripts for both backends.
    common: &'static [&'static str],
    /// The scripts for the workspace's tables, which only an embedded store has.
    embedded: &'static [&'static str],
    /// The older tables that the common scripts change or refer to, in the order in which a turn
    /// locks them. A shared store locks these tables before it runs any script.
    #[cfg_attr(not(feature = "shared-store"), expect(dead_code))]
    locks: &'static [&'static str],
}

const MIGRATIONS: [Migration; 5] = [
    Migration {
        common: &[include_str!("1-results.sql"), include_str!("1-batches.sql")],
        embedded: &[include_str!("1-workspace.sql")],
        locks: &[],
    },
    Migration {
        common: &[include_str!("2-shown.sql")],
        embedded: &[],
        locks: &["results", "replacements", "answers"],
    },
    Migration {
        common: &[],
        embedded: &[include_str!("seen-versions.sql")],
        locks: &[],
    },
    Migration {
        common: &[include_str!("guard.sql")],
        embedded: &[],
        locks: &["batch_results"],
    },
    Migration {
        common: &[include_str!("client-cuts.sql")],
        embedded: &[],
        locks: &["batch_steps", "usage"],
    },
];

/// The version that this build writes. A ledger without tables has version 0.
pub(crate) const CURRENT: u64 = MIGRATIONS.len() as u64;

/// The kind of database that holds a ledger.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Backend {
    Embedded,
    #[cfg(feature = "shared-store")]
    Shared,
}

/// The scripts that take a ledger of version `found` to [`CURRENT`]. The caller runs them in one
/// transaction, so that a crash leaves the old version whole.
pub(crate) fn upgrade_from(found: u64, backend: Backend) -> Result<Vec<&'static str>> {
    refuse_newer(found)?;
    let mut scripts = Vec::new();
    for migration in &MIGRATIONS[found as usize..] {
        scripts.extend(migration.common);
        if backend == Backend::Embedded {
            scripts.extend(migration.embedded);
        }
    }
    Ok(scripts)
}

/// The tables that the migrations after version `found` must lock. A table may be named twice, and
/// it may be one that an earlier of those migrations has yet to create.
#[cfg(feature = "shared-store")]
pub(crate) fn locks_from(found: u64) -> impl Iterator<Item = &'static str> {
    let pending = MIGRATIONS.iter().skip(found as usize);
    pending.flat_map(|migration| migration.locks).copied()
}

/// Fails for a ledger that a newer toolspool wrote.
pub(crate) fn refuse_newer(found: u64) -> Result<()> {
    if found > CURRENT {
        return Err(Error::NewerFormat {
            found,
            known: CURRENT,
        });
    }
    Ok(())
}
