//! The workspace's records.

use crate::{Result, Store};

pub(crate) const SCHEMA: &str = "";

/// Forgets what was displaced before `before_ms`. Drafts never expire.
pub(crate) fn expire(_store: &Store, _before_ms: u64) -> Result<()> {
    Ok(())
}

pub(crate) fn problems(_store: &Store) -> Result<Vec<String>> {
    Ok(Vec::new())
}
