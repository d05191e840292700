//! The life of a gateway: binding its port, serving, and shutting down.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use futures_util::FutureExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use toolspool_dialects::OPT_IN_SIGNALS;
use toolspool_records::ResultId;
use toolspool_store::Store;
use tracing::warn;

use crate::tenants::Tenants;
use crate::{Error, Settings, Tally, Tenancy, front};

/// The queue of new connections is long, because a fleet of agents may connect all at once.
const BACKLOG: u32 = 4096;

/// How often the stores are asked whether a sweep is due. A sweep can take long, so no request
/// runs one.
const RETENTION_INTERVAL: Duration = Duration::from_secs(60);

/// A gateway that has bound its port, and is ready to [serve](Self::serve).
pub struct Gateway {
    listener: TcpListener,
    address: SocketAddr,
    tenants: Arc<Tenants>,
}

impl Gateway {
    /// Binds [`Settings::listen`] for a gateway on one store. Call this inside a tokio runtime.
    pub fn bind(settings: Settings, store: Store) -> Result<Self, Error> {
        let tokens = settings.token.as_slice().to_vec();
        Self::bind_tenants(settings, vec![Tenancy { store, tokens }])
    }

    /// Like [`Self::bind`], for several stores. Each has its own tokens, and [`Settings::token`] is
    /// not used.
    pub fn bind_tenants(settings: Settings, tenancies: Vec<Tenancy>) -> Result<Self, Error> {
        for signal in &settings.opt_in {
            if !OPT_IN_SIGNALS.contains(&signal.as_str()) {
                return Err(Error::UnknownSignal(signal.clone()));
            }
        }
        let tenants = Arc::new(Tenants::new(settings, tenancies)?);
        let settings = &tenants.shared.settings;

        let (listener, address) = listen(settings.listen).map_err(|cause| Error::Listen {
            address: settings.listen,
            cause,
        })?;

        // If reading back is off, that must also hold for the batches that were recorded while it
        // was on.
        if !settings.policy.readback {
            for store in tenants.stores() {
                store.decline_withheld()?;
            }
        }
        Ok(Self {
            listener,
            address,
            tenants,
        })
    }

    /// The address that the gateway listens on. If the settings gave port 0, this has the real
    /// port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A handle to the list of results that this gateway withholds. It can be read while the
    /// gateway runs, and afterwards.
    pub fn tally(&self) -> Tally {
        self.tenants.shared.tally.clone()
    }

    /// Serves until `stop` completes. Running responses then have [`Settings::shutdown_limit`] to
    /// end.
    pub async fn serve(self, stop: impl Future<Output = ()> + Send + 'static) {
        let listener = self.listener.tap_io(|connection| {
            // A streamed event must not wait until the client has acknowledged the one before. If
            // the option cannot be set, the connection still works.
            let _ = connection.set_nodelay(true);
        });
        let service = Router::new()
            .fallback(front::answer)
            .with_state(self.tenants.clone())
            .into_make_service_with_connect_info::<SocketAddr>();

        let stop = stop.shared();
        let server = axum::serve(listener, service).with_graceful_shutdown(stop.clone());
        let timeout = self.tenants.shared.settings.shutdown_limit;
        let shutdown_timed_out = async {
            stop.await;
            sleep(timeout).await;
        };
        tokio::select! {
            _ = server => {}
            () = shutdown_timed_out => warn!("stopping with responses unfinished after {timeout:?}"),
            () = apply_retention(&self.tenants) => {}
        }
    }
}

/// Returns the listener, and the address that it really has.
fn listen(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let bound_address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, bound_address))
}

/// Sweeps each store whenever a sweep is due. This never returns.
async fn apply_retention(tenants: &Tenants) {
    loop {
        for store in tenants.stores() {
            // `tidy` spares the result that it is given. The gateway's new results are pinned and
            // need no sparing, so it is given a random id.
            let store = store.clone();
            let outcome = spawn_blocking(move || store.tidy(&ResultId::random())).await;
            if let Ok(Err(cause)) = outcome {
                warn!("retention failed: {cause}");
            }
        }
        sleep(RETENTION_INTERVAL).await;
    }
}
