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
pub use settings::{Hold, LARGEST_BODY, Settings};
use shared::Shared;
pub use shared::Tally;
use tokio::net::{TcpListener, TcpSocket};
pub use toolspool_dialects::{Api, OPT_IN_SIGNALS};
use toolspool_store::{ResultId, Store};
use tracing::warn;

/// In a request: the gateway's own token. It goes no further.
pub const TOKEN_HEADER: &str = "x-toolspool-token";

/// In a response: the call ids of the request's withheld results, with commas between them.
pub const WITHHELD_HEADER: &str = "x-toolspool-withheld";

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
    #[error("{0:?} is not a signal to opt in to: those are {all}", all = OPT_IN_SIGNALS.join(", "))]
    UnknownSignal(String),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
}

/// A gateway that has its port.
pub struct Gateway {
    listener: TcpListener,
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Gateway {
    /// Port 0 takes a free one. Call this inside a tokio runtime.
    pub fn bind(settings: Settings, store: Store) -> Result<Self, Error> {
        let address = settings.listen;
        match &settings.token {
            None if !address.ip().to_canonical().is_loopback() => return Err(Error::NeedsToken(address)),
            Some(token) if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                return Err(Error::BadToken);
            }
            _ => {}
        }
        if let Some(name) = settings.opt_in.iter().find(|name| !OPT_IN_SIGNALS.contains(&name.as_str())) {
            return Err(Error::UnknownSignal(name.clone()));
        }
        let (listener, address) = listen(address).map_err(|cause| Error::Listen { address, cause })?;
        Ok(Self { listener, address, shared: Arc::new(Shared::new(settings, store)) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Can be asked while the gateway runs, and afterwards.
    pub fn tally(&self) -> Tally {
        self.shared.tally.clone()
    }

    /// Serves until `stop`, and then until running responses have ended or [`Settings::shutdown_limit`] has passed.
    pub async fn serve(self, stop: impl Future<Output = ()> + Send + 'static) {
        let Self { listener, shared, .. } = self;
        let (stop, limit, store) = (stop.shared(), shared.settings.shutdown_limit, shared.guard.ledger().clone());
        // A token must not wait for the acknowledgement of the one before.
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let service = Router::new().fallback(front::answer).with_state(shared);
        let server = axum::serve(listener, service.into_make_service_with_connect_info::<SocketAddr>());
        tokio::select! {
            _ = server.with_graceful_shutdown(stop.clone()) => {}
            () = stop.then(|()| tokio::time::sleep(limit)) => warn!("stopping with responses unfinished after {limit:?}"),
            () = keep_tidy(store) => {}
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, address))
}

async fn keep_tidy(store: Store) {
    loop {
        let store = store.clone();
        // What the gateway has just staged is pinned, so no result has to be spared.
        if let Ok(Err(cause)) = tokio::task::spawn_blocking(move || store.tidy(&ResultId::random())).await {
            warn!("retention failed: {cause}");
        }
        tokio::time::sleep(TIDY_EVERY).await;
    }
}
