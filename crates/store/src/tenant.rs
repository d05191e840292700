use std::fmt;
use std::str::FromStr;

use crate::Error;

/// With its prefix, a schema's name stays within PostgreSQL's 63 bytes.
const LONGEST: usize = 48;

/// Whose part of a shared store something is. Its name is safe in SQL, a URL and an object's key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tenant(String);

impl Default for Tenant {
    fn default() -> Self {
        Self("default".into())
    }
}

impl FromStr for Tenant {
    type Err = Error;

    /// The error does not repeat the text, which may be a token in the wrong place.
    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_ascii_lowercase();
        let plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if plain && (1..=LONGEST).contains(&name.len()) {
            return Ok(Self(name));
        }
        Err(Error::Setting(format!(
            "a tenant's name is 1 to {LONGEST} ASCII letters, digits, `_` or `-`"
        )))
    }
}

impl fmt::Display for Tenant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
