//! A store that many machines share: the ledger in PostgreSQL, and the originals in an object store.
//!
//! Each tenant has a schema and a prefix of its own, so no statement and no key can name another's results.

mod address;
mod migrate;
mod objects;
pub(crate) mod postgres;
mod secrets;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use address::Address;
pub use migrate::Migrated;
use objects::Objects;
use secrets::Secrets;
use tokio::runtime::{Builder, Runtime};

use crate::layout::Layout;
use crate::ledger::Ledger;
use crate::{Result, Retention, Store, Tenant};

/// It only moves bytes. Rows are encoded and decoded on their callers' threads.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread()
        .worker_threads(2)
        .thread_name("store")
        .enable_all()
        .build();
    runtime.expect("the operating system starts two threads")
});

/// Blocks for a future. Unlike tokio's own, this may be called on any thread.
fn wait<T>(future: impl Future<Output = T>) -> T {
    let _entered = RUNTIME.enter();
    futures_executor::block_on(tokio::task::unconstrained(future))
}

/// The connections to one database and one object store, which all their tenants share.
pub struct Shared {
    address: Address,
    server: Arc<postgres::Server>,
    objects: Arc<objects::Settings>,
}

impl Shared {
    /// Checks the settings, and connects to nothing yet.
    ///
    /// `objects` is needed once: the ledger remembers it. `variables` are the environment's, of which `PG*` fill in
    /// what the URL leaves out and `AWS_*` set up S3.
    pub fn new(
        url: &str,
        objects: Option<&str>,
        variables: BTreeMap<String, String>,
    ) -> Result<Self> {
        let address = Address::parse(url, &variables)?;
        let secrets = Secrets::of(&variables);
        Ok(Self {
            server: Arc::new(postgres::Server::new(&address)?),
            objects: Arc::new(objects::Settings::new(objects, variables, secrets)?),
            address,
        })
    }

    /// The tenant that the URL names with `?tenant=`, or else the default one.
    pub fn tenant(&self) -> &Tenant {
        &self.address.tenant
    }

    /// Opens one tenant's store, creating or migrating its tables if need be.
    pub fn store(&self, tenant: &Tenant, retention: Retention) -> Result<Store> {
        let ledger = Arc::new(Ledger::Shared(postgres::Database::open(
            self.server.clone(),
            tenant,
        )?));
        let objects = Arc::new(Objects::new(
            self.objects.clone(),
            ledger.clone(),
            tenant.clone(),
        ));
        let shared = Some(Arc::new(Share {
            url: self.address.without_secrets(tenant),
            objects: objects.clone(),
        }));
        Ok(Store {
            layout: Arc::new(Layout::nowhere()),
            originals: objects,
            ledger,
            retention,
            shared,
        })
    }
}

/// What only a shared store has.
pub(crate) struct Share {
    pub url: String,
    objects: Arc<Objects>,
}

impl Store {
    /// Fails unless originals can be reached. Otherwise that is first tried when one is needed.
    pub fn reach_originals(&self) -> Result<()> {
        self.shared
            .as_ref()
            .map_or(Ok(()), |shared| shared.objects.bucket().map(drop))
    }
}
