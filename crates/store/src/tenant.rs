//! The name of one tenant of a shared store.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;

/// A tenant's schema is named with a prefix, and must stay within PostgreSQL's 63 bytes.
const MAX_TENANT_BYTES: usize = 48;

/// The owner of one part of a shared store. The name is safe in SQL, a URL and an object's key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tenant(String);

impl Default for Tenant {
    fn default() -> Self {
        Self("default".into())
    }
}

impl FromStr for Tenant {
    type Err = Error;

    /// The error does not repeat the text, which may be a token that was put in the wrong place.
    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_ascii_lowercase();
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
        let has_valid_length = (1..=MAX_TENANT_BYTES).contains(&name.len());
        if has_valid_length && name.bytes().all(is_allowed) {
            return Ok(Self(name));
        }
        Err(Error::Setting(format!(
            "a tenant's name is 1 to {MAX_TENANT_BYTES} ASCII letters, digits, `_` or `-`"
        )))
    }
}

impl fmt::Display for Tenant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
