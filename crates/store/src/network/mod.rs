//! What the clients of PostgreSQL and of the object store both need.

pub(crate) mod runtime;
pub(crate) mod secrets;
