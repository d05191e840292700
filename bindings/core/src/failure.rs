//! Why a call failed, in a form that each language turns into its own exceptions.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Serialize;
use serde::de::DeserializeOwned;
use toolspool_facade::Error;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

/// A call that failed.
#[derive(Debug, Serialize)]
pub struct Failure {
    /// What failed.
    pub kind: Kind,
    /// The cause, in words for a person or a model.
    pub message: String,
}

/// What failed. The kinds from `Settings` to `Guard` are those of [`Error`].
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// An argument has the wrong type or form.
    Argument,
    /// An option, a variable or the settings file is wrong.
    Settings,
    /// The store cannot be used, or has no such result.
    Store,
    /// An original cannot be read as was asked.
    Read,
    /// A command cannot be started or reached.
    Command,
    /// The workspace refused a call.
    Workspace,
    /// The guard refused a call.
    Guard,
    /// The fault is toolspool's own, or the system refused it a thread or a descriptor.
    Internal,
}

impl Kind {
    /// A failure of this kind.
    pub fn because(self, cause: impl Display) -> Failure {
        Failure {
            kind: self,
            message: cause.to_string(),
        }
    }

    /// Parses a call's JSON. A failure has this kind, and names the argument that is wrong.
    pub(crate) fn parse<T: DeserializeOwned>(self, json: &str) -> Result<T> {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
            // The caller never saw this JSON, so a position in it would only confuse.
            let message = error.to_string();
            let position = message.rfind(" at line ").unwrap_or(message.len());
            self.because(&message[..position])
        })
    }
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let kind = match error {
            Error::Settings(_) => Kind::Settings,
            Error::Store(_) => Kind::Store,
            Error::Results(_) => Kind::Read,
            Error::Command(_) => Kind::Command,
            Error::Workspace(_) => Kind::Workspace,
            Error::Guard(_) => Kind::Guard,
            _ => Kind::Internal,
        };
        kind.because(error)
    }
}

/// Runs `work`, and turns a panic in it into a failure, so that it cannot end the host's process.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let literal = panic.downcast_ref::<&str>().copied();
        let cause = formatted.or(literal).unwrap_or("no message");
        Err(Kind::Internal.because(format_args!("an internal error in toolspool: {cause}")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_failure_that_has_its_message() {
        let index = 7;
        let failure = catch_panic::<()>(|| panic!("no line {index}")).unwrap_err();
        assert!(matches!(failure.kind, Kind::Internal));
        assert_eq!(failure.message, "an internal error in toolspool: no line 7");
    }
}
