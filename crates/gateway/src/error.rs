//! The reasons why a gateway cannot start.

use std::io;
use std::net::SocketAddr;

use toolspool_dialects::OPT_IN_SIGNALS;

/// Why a gateway cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Other machines could reach this address, and the gateway has no token.
    #[error("{0} is not a loopback address, so the gateway needs a token: set TOOLSPOOL_TOKEN")]
    NeedsToken(SocketAddr),
    /// A token is empty, or has a character that a header cannot carry.
    #[error("a token is one or more visible ASCII characters")]
    BadToken,
    /// There is no tenant, one of several tenants has no token, or a token is given twice.
    #[error("every tenant needs a token, and no token may be given twice")]
    BadTenants,
    /// [`Settings::opt_in`](crate::Settings::opt_in) has a name that is not in [`OPT_IN_SIGNALS`].
    #[error("{0:?} is not a signal to opt in to: those are {all}", all = OPT_IN_SIGNALS.join(", "))]
    UnknownSignal(String),
    /// A tenant's store failed.
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
    /// The gateway cannot have its port.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address from the settings.
        address: SocketAddr,
        /// The operating system's error.
        cause: io::Error,
    },
}
