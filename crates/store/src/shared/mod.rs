//! A store that many machines share, with its ledger in PostgreSQL and its originals as objects.
//!
//! Each tenant has a schema and a key prefix of its own, so no statement and no key can name the
//! results of another tenant.

pub(crate) mod migrate;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::ledger::Ledger;
use crate::ledger::postgres::Database;
use crate::ledger::postgres::address::Address;
use crate::ledger::postgres::server::Server;
use crate::retention::Retention;
use crate::storage::objects::Objects;
use crate::storage::objects::bucket::Settings;
use crate::store::{SharedParts, Store};
use crate::tenant::Tenant;

/// The connections to one database and one object store, which all their tenants share.
pub struct Shared {
    address: Address,
    server: Arc<Server>,
    object_settings: Arc<Settings>,
}

impl Shared {
    /// Checks the settings. No connection is made yet.
    ///
    /// `objects` is the URL of the object store. It is needed only the first time, since the ledger
    /// records it. `variables` are those of the environment: `PG*` fill in what `url` leaves out,
    /// and `AWS_*` configure S3.
    pub fn new(
        url: &str,
        objects: Option<&str>,
        variables: BTreeMap<String, String>,
    ) -> Result<Self> {
        let address = Address::parse(url, &variables)?;
        Ok(Self {
            server: Arc::new(Server::new(&address)?),
            object_settings: Arc::new(Settings::new(objects, variables)?),
            address,
        })
    }

    /// The tenant that the URL names with `?tenant=`, or else the default one.
    pub fn tenant(&self) -> &Tenant {
        &self.address.tenant
    }

    /// Fails unless `tenant` is the default one or has a store already. The error does not repeat
    /// the name, which may be a token that was put in the wrong place.
    pub fn check_exists(&self, tenant: &Tenant) -> Result<()> {
        if *tenant == Tenant::default() {
            return Ok(());
        }
        let tenants = Database::tenants(&self.server)?;
        if tenants.contains(tenant) {
            return Ok(());
        }
        let names: Vec<String> = tenants.iter().map(Tenant::to_string).collect();
        let known = if names.is_empty() {
            "it has none yet".to_owned()
        } else {
            format!("it has {}", names.join(", "))
        };
        Err(Error::Setting(format!(
            "the store has no such tenant: {known}"
        )))
    }

    /// Opens one tenant's store, and creates or upgrades its tables if necessary.
    pub fn store(&self, tenant: &Tenant, retention: Retention) -> Result<Store> {
        let database = Database::open(self.server.clone(), tenant)?;
        let ledger = Arc::new(Ledger::Shared(database));
        let settings = self.object_settings.clone();
        let objects = Arc::new(Objects::new(settings, ledger.clone(), tenant.clone()));
        let parts = SharedParts {
            url: self.address.without_secrets(tenant),
            objects: objects.clone(),
        };
        Ok(Store {
            layout: Arc::new(Layout::without_directory()),
            ledger,
            storage: objects,
            retention,
            tidied_ms: Arc::default(),
            shared: Some(Arc::new(parts)),
        })
    }
}
