//! Which store the settings name, and opening it.
//!
//! No message here repeats the `store` setting, because a URL may hold a password.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use toolspool_store::{Error, Result, Store, Tenant, is_postgres};

use super::Settings;

/// What a build without the feature `shared-store` says when it is asked for a shared store.
pub const SHARED_STORE_NOT_BUILT: &str = "this toolspool was built without shared stores. \
    Install one that has them: in its source, \
    run `cargo install --locked --path crates/toolspool --features shared-store`";

/// The store's directory when no setting names one: `toolspool` in the user's state directory.
pub fn default_store() -> Result<PathBuf> {
    let Ok(base) = etcetera::choose_base_strategy() else {
        let message = "there is no home directory to keep the store in: give --store";
        return Err(Error::Unavailable(message.into()));
    };
    let state = base.state_dir().unwrap_or_else(|| base.data_dir());
    Ok(state.join("toolspool"))
}

impl Settings {
    /// Whether the store is a shared one. This fails if the settings of the store are not valid.
    pub fn is_shared(&self) -> Result<bool> {
        Ok(self.shared_url()?.is_some())
    }

    /// Fails for a shared store. `what` names, in the plural, the things that cannot use one.
    pub fn need_embedded(&self, what: &'static str) -> Result<()> {
        if self.is_shared()? {
            return Err(Error::NotEmbedded(what));
        }
        Ok(())
    }

    /// Whether the store was chosen in a way that another process would not find by itself.
    pub fn store_is_explicit(&self) -> bool {
        let by_named_file = self.options.config.is_some() && self.file.store.is_some();
        self.options.store.is_some() || self.options.tenant.is_some() || by_named_file
    }

    /// The absolute path of the embedded store. The caller has ruled out a shared one.
    pub fn store_directory(&self) -> Result<PathBuf> {
        let directory = match (&self.options.store, &self.file.store) {
            (Some(chosen), _) => chosen.clone(),
            (None, Some(in_file)) => self.file.resolve(in_file),
            (None, None) => default_store()?,
        };
        std::path::absolute(directory).map_err(|cause| Error::Unavailable(cause.to_string()))
    }

    /// Opens the store that the settings name.
    pub fn open_store(&self) -> Result<Store> {
        Ok(self.open_stores(&[None])?.remove(0))
    }

    /// Opens the store of each tenant. `None` stands for the tenant that the settings name.
    pub fn open_stores(&self, tenants: &[Option<Tenant>]) -> Result<Vec<Store>> {
        if let Some(url) = self.shared_url()? {
            return self.open_shared(url, tenants);
        }
        if tenants.iter().any(Option::is_some) {
            return setting_error("tenants need a shared store: give --store postgres://...");
        }
        Ok(vec![self.open_embedded(&self.store_directory()?)?])
    }

    /// Opens an embedded store, and cleans up after any supervisor that has died.
    pub fn open_embedded(&self, directory: &Path) -> Result<Store> {
        let store = Store::open(directory, self.retention())?;
        toolspool_exec::recover(&store);
        Ok(store)
    }

    #[cfg(feature = "shared-store")]
    fn open_shared(&self, url: &str, tenants: &[Option<Tenant>]) -> Result<Vec<Store>> {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        let shared = toolspool_store::Shared::new(url, self.objects(), variables)?;
        let default_tenant = match self.tenant() {
            Some(name) => name.parse()?,
            None => shared.tenant().clone(),
        };
        if self.refuses_new_tenant {
            shared.check_exists(&default_tenant)?;
        }
        tenants
            .iter()
            .map(|tenant| tenant.as_ref().unwrap_or(&default_tenant))
            .map(|tenant| shared.store(tenant, self.retention()))
            .collect()
    }

    #[cfg(not(feature = "shared-store"))]
    fn open_shared(&self, _url: &str, _tenants: &[Option<Tenant>]) -> Result<Vec<Store>> {
        setting_error(SHARED_STORE_NOT_BUILT)
    }

    /// The URL of the store, or `None` if the store is an embedded one.
    fn shared_url(&self) -> Result<Option<&str>> {
        let Some(store) = self.options.store.as_ref().or(self.file.store.as_ref()) else {
            if self.objects().is_some() || self.tenant().is_some() {
                return setting_error(
                    "`objects` and `tenant` need a shared store: give --store postgres://...",
                );
            }
            return Ok(None);
        };
        let text = store.to_str().unwrap_or_default();
        if let Some(scheme) = scheme_of(text) {
            if !is_postgres(scheme) {
                return setting_error(
                    "--store is a directory or a postgres:// URL. \
                     An s3:// or file:// URL goes in --objects",
                );
            }
            if !cfg!(feature = "shared-store") {
                return setting_error(SHARED_STORE_NOT_BUILT);
            }
            return Ok(Some(text));
        }
        // If a connection string were taken for a path, it would make a directory with a password
        // in its name.
        let looks_like_a_connection =
            text.starts_with("host=") || text.contains("://") || text.contains("password=");
        if looks_like_a_connection {
            return setting_error(
                "--store takes PostgreSQL's settings as a URL: postgres://USER@HOST/DATABASE",
            );
        }
        if self.options.tenant.is_some() {
            return setting_error("an embedded store has no tenants: leave --tenant out");
        }
        Ok(None)
    }

    fn objects(&self) -> Option<&str> {
        self.options
            .objects
            .as_deref()
            .or(self.file.objects.as_deref())
    }

    fn tenant(&self) -> Option<&str> {
        self.options
            .tenant
            .as_deref()
            .or(self.file.tenant.as_deref())
    }
}

/// The scheme of a text that starts like a URL.
fn scheme_of(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_once(':')?;
    let is_scheme_character = |letter: char| letter.is_ascii_alphanumeric() || letter == '+';
    let is_url = scheme.trim().chars().all(is_scheme_character) && rest.starts_with('/');
    if is_url { Some(scheme) } else { None }
}

fn setting_error<T>(message: &str) -> Result<T> {
    Err(Error::Setting(message.into()))
}
