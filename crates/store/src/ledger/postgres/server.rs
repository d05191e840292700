//! The pool of connections to one PostgreSQL server, which all tenants share.

use std::time::Duration;

use deadpool_postgres::{Client, Manager, Pool, PoolError, Runtime};
use tokio_postgres::error::SqlState;

use super::address::Address;
use super::tls;
use crate::error::{Error, Result};
use crate::network::runtime::block_on;
use crate::network::secrets::Secrets;

/// A connection is held for only a round trip or two. With this many, six replicas stay under a
/// server's default maximum of 100.
const MAX_CONNECTIONS: usize = 16;

/// This is shorter than the gateway's timeout, so that the gateway's answer can name the cause.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A server that has stopped responding, without closing the connection, is given up after about
/// this long. The wait for a free connection has the same timeout.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Server {
    pool: Pool,
    /// The host and port, for error messages.
    name: String,
}

impl Server {
    /// Sets up the pool. No connection is made until one is needed.
    pub fn new(address: &Address) -> Result<Self> {
        let mut config = address.config.clone();
        config
            .keepalives_idle(SILENCE_TIMEOUT / 2)
            .keepalives_interval(SILENCE_TIMEOUT / 10)
            .tcp_user_timeout(SILENCE_TIMEOUT);
        if config.get_application_name().is_none() {
            config.application_name("toolspool");
        }

        // The hosts are tried in turn, so each gets an equal share of the timeout.
        let connect_timeout = *config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT);
        let host_count = config.get_hosts().len().max(1) as u32;
        config.connect_timeout(connect_timeout / host_count);

        let connector = tls::connector(address.check, address.roots.as_deref())?;
        let pool = Pool::builder(Manager::new(config, connector))
            .runtime(Runtime::Tokio1)
            .max_size(MAX_CONNECTIONS)
            .create_timeout(Some(connect_timeout))
            .wait_timeout(Some(SILENCE_TIMEOUT))
            .build()
            .expect("the pool has its runtime");
        Ok(Self {
            pool,
            name: address.server_name(),
        })
    }

    /// Takes a connection from the pool. It goes back when it is dropped.
    pub(super) fn connection(&self) -> Result<Client> {
        block_on(self.pool.get()).map_err(|error| match error {
            PoolError::Backend(error) => self.convert_error(&error),
            _ => self.error("no connection came in time"),
        })
    }

    /// Converts an error of the driver to one of the store.
    pub(super) fn convert_error(&self, error: &tokio_postgres::Error) -> Error {
        match error.as_db_error() {
            Some(reported) if *reported.code() == SqlState::UNIQUE_VIOLATION => Error::Conflict,
            Some(reported) => self.error(reported.message()),
            None => self.error(&Secrets::default().describe(error)),
        }
    }

    /// An error that names this server.
    pub(super) fn error(&self, cause: &str) -> Error {
        Error::Ledger(format!("PostgreSQL at {}: {cause}", self.name))
    }
}
