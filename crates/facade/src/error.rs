//! The errors of a [`crate::Toolspool`].

use toolspool_records::MalformedId;
use toolspool_view::BudgetTooSmall;

/// The result of a call on a [`crate::Toolspool`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message names its cause, and can be shown to a user or a model as it is.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option, a variable or the settings file is wrong.
    #[error("{0}")]
    Settings(String),
    /// The store cannot be used, or has no such result.
    #[error(transparent)]
    Store(toolspool_store::Error),
    /// An original cannot be read as was asked.
    #[error(transparent)]
    Results(toolspool_results::Error),
    /// A command cannot be started or reached.
    #[error(transparent)]
    Command(toolspool_exec::Error),
    /// The workspace refused a call.
    #[error(transparent)]
    Workspace(toolspool_workspace::Error),
    /// The guard refused a call.
    #[error(transparent)]
    Guard(toolspool_guard::Error),
}

impl From<MalformedId> for Error {
    fn from(error: MalformedId) -> Self {
        Self::Store(error.into())
    }
}

impl From<BudgetTooSmall> for Error {
    fn from(error: BudgetTooSmall) -> Self {
        Self::Settings(error.to_string())
    }
}

impl From<toolspool_store::Error> for Error {
    fn from(error: toolspool_store::Error) -> Self {
        match error {
            toolspool_store::Error::Setting(message) => Self::Settings(message),
            other => Self::Store(other),
        }
    }
}

/// Converts the error of another crate. A failure of the store becomes [`Error::Store`] whichever
/// crate reported it, so that a host has one case to match.
macro_rules! from_crate {
    ($source:ident => $variant:ident) => {
        impl From<$source::Error> for Error {
            fn from(error: $source::Error) -> Self {
                match error {
                    $source::Error::Store(error) => error.into(),
                    other => Self::$variant(other),
                }
            }
        }
    };
}

from_crate!(toolspool_results => Results);
from_crate!(toolspool_exec => Command);
from_crate!(toolspool_workspace => Workspace);
from_crate!(toolspool_guard => Guard);
