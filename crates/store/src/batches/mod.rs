//! The guard's records.

use crate::ledger::Session;
use crate::{Result, Store};

pub(crate) const SCHEMA: &str = "";

/// Forgets what was last used before `before_ms`.
pub(crate) fn expire(_session: &mut dyn Session, _before_ms: u64) -> Result<()> {
    Ok(())
}

pub(crate) fn problems(_store: &Store) -> Result<Vec<String>> {
    Ok(Vec::new())
}
