//! A model API gateway that bounds tool results and withholds refused ones.
//!
//! It logs through `tracing`, and never a header, a query or a result's text.

mod admission;
mod coding;
mod conversation;
mod exchange;
mod fault;
mod front;
mod metrics;
mod routing;
mod settings;
mod settle;
mod shared;
mod tenants;
mod upstream;
mod watched;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use futures_util::FutureExt;
pub use routing::{BadUpstream, Upstream, Upstreams};
pub use settings::{Hold, MAX_BODY_BYTES, Settings};
pub use shared::Tally;
pub use tenants::Tenancy;
use tenants::Tenants;
use tokio::net::{TcpListener, TcpSocket};
pub use toolspool_dialects::{Api, OPT_IN_SIGNALS};
use toolspool_records::ResultId;
use toolspool_store::Store;
use tracing::warn;

/// In a request: the gateway's own token. It goes no further.
pub const TOKEN_HEADER: &str = "x-toolspool-token";

/// In a response: the call ids of the request's withheld results, with commas between them.
pub const WITHHELD_HEADER: &str = "x-toolspool-withheld";

/// Where agents on other machines find `read_result`.
pub const MCP_PATH: &str = "/mcp";

/// A fleet of agents may connect all at once.
const BACKLOG: u32 = 4096;

/// How often retention is asked whether it is due. A sweep can be long, so no request does it.
const TIDY_EVERY: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not a loopback address, so the gateway needs a token: set TOOLSPOOL_TOKEN")]
    NeedsToken(SocketAddr),
    #[error("a token is one or more visible ASCII characters")]
    BadToken,
    #[error("every tenant needs a token, and no token may be given twice")]
    BadTenants,
    #[error("{0:?} is not a signal to opt in to: those are {all}", all = OPT_IN_SIGNALS.join(", "))]
    UnknownSignal(String),
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        address: SocketAddr,
        cause: io::Error,
    },
}

/// A gateway that has its port.
pub struct Gateway {
    listener: TcpListener,
    address: SocketAddr,
    tenants: Arc<Tenants>,
}

impl Gateway {
    /// Port 0 takes a free one. Call this inside a tokio runtime.
    pub fn bind(settings: Settings, store: Store) -> Result<Self, Error> {
        let tokens = Vec::from_iter(settings.token.clone());
        Self::bind_tenants(settings, vec![Tenancy { store, tokens }])
    }

    /// The same for several stores, each with its own tokens in place of [`Settings::token`].
    pub fn bind_tenants(settings: Settings, tenancies: Vec<Tenancy>) -> Result<Self, Error> {
        let (address, readback) = (settings.listen, settings.policy.readback);
        if let Some(name) = settings
            .opt_in
            .iter()
            .find(|name| !OPT_IN_SIGNALS.contains(&name.as_str()))
        {
            return Err(Error::UnknownSignal(name.clone()));
        }
        let tenants = Arc::new(Tenants::new(settings, tenancies)?);
        let (listener, address) =
            listen(address).map_err(|cause| Error::Listen { address, cause })?;
        if !readback {
            tenants
                .all
                .iter()
                .try_for_each(|tenant| tenant.guard.ledger().decline_withheld())?;
        }
        Ok(Self {
            listener,
            address,
            tenants,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Can be asked while the gateway runs, and afterwards.
    pub fn tally(&self) -> Tally {
        self.tenants.all[0].tally.clone()
    }

    /// Serves until `stop`, and then until running responses have ended or [`Settings::shutdown_limit`] has passed.
    pub async fn serve(self, stop: impl Future<Output = ()> + Send + 'static) {
        let Self {
            listener, tenants, ..
        } = self;
        let (stop, limit) = (stop.shared(), tenants.all[0].settings.shutdown_limit);
        // A token must not wait for the acknowledgement of the one before.
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let service = Router::new()
            .fallback(front::answer)
            .with_state(tenants.clone());
        let server = axum::serve(
            listener,
            service.into_make_service_with_connect_info::<SocketAddr>(),
        );
        tokio::select! {
            _ = server.with_graceful_shutdown(stop.clone()) => {}
            () = stop.then(|()| tokio::time::sleep(limit)) => warn!("stopping with responses unfinished after {limit:?}"),
            () = keep_tidy(&tenants) => {}
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, address))
}

async fn keep_tidy(tenants: &Tenants) {
    loop {
        for store in tenants
            .all
            .iter()
            .map(|tenant| tenant.guard.ledger().clone())
        {
            // What the gateway has just staged is pinned, so no result has to be spared.
            if let Ok(Err(cause)) =
                tokio::task::spawn_blocking(move || store.tidy(&ResultId::random())).await
            {
                warn!("retention failed: {cause}");
            }
        }
        tokio::time::sleep(TIDY_EVERY).await;
    }
}
