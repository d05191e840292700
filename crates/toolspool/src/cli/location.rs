//! Which store the settings name, and opening it.

use std::path::{Path, PathBuf};

use toolspool::exec;
use toolspool::store::{self, Error, Result, Retention, Store, Tenant};

use super::context::Context;
use super::settings;

pub const NOT_BUILT: &str = "this toolspool was built without shared stores. Install one that has them: in its source, \
    run `cargo install --locked --path crates/toolspool --features shared-store`";

/// No message repeats the setting, which may hold a password.
impl Context {
    /// The URL of the store, if it is a shared one.
    fn shared_url(&self) -> Result<Option<&str>> {
        let wrong = |message: &str| Err(Error::Setting(message.into()));
        let Some(chosen) = self.flags.store.as_ref().or(self.file.store.as_ref()) else {
            let strays = self.flags.objects.is_some()
                || self.file.objects.is_some()
                || self.tenant_name().is_some();
            return if strays {
                wrong("`objects` and `tenant` need a shared store: give --store postgres://...")
            } else {
                Ok(None)
            };
        };
        let text = chosen.to_str().unwrap_or_default();
        let is_scheme = |word: &str| {
            word.trim()
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || letter == '+')
        };
        match text
            .split_once(':')
            .filter(|(scheme, rest)| is_scheme(scheme) && rest.starts_with('/'))
        {
            Some((scheme, _)) if store::is_postgres(scheme) && cfg!(feature = "shared-store") => {
                Ok(Some(text))
            }
            Some((scheme, _)) if store::is_postgres(scheme) => wrong(NOT_BUILT),
            Some(_) => wrong(
                "--store is a directory or a postgres:// URL. An s3:// or file:// URL goes in --objects",
            ),
            None if text.starts_with("host=")
                || text.contains("://")
                || text.contains("password=") =>
            {
                wrong("--store takes PostgreSQL's settings as a URL: postgres://USER@HOST/DATABASE")
            }
            None if self.flags.tenant.is_some() => {
                wrong("an embedded store has no tenants: leave --tenant out")
            }
            None => Ok(None),
        }
    }

    pub fn is_shared(&self) -> Result<bool> {
        self.shared_url().map(|url| url.is_some())
    }

    /// Refuses a shared store for `what`, which is a plural.
    pub fn need_embedded(&self, what: &'static str) -> Result<()> {
        if self.is_shared()? {
            Err(Error::NotEmbedded(what))
        } else {
            Ok(())
        }
    }

    pub fn store_directory(&self) -> anyhow::Result<PathBuf> {
        self.need_embedded("launched clients and their commands")?;
        let chosen = self
            .flags
            .store
            .clone()
            .or_else(|| Some(self.file.resolve(self.file.store.as_ref()?)));
        Ok(std::path::absolute(
            chosen.map_or_else(settings::default_store, Ok)?,
        )?)
    }

    pub(super) fn open_store(&self) -> Result<Store> {
        Ok(self.open_stores(&[None])?.remove(0))
    }

    /// The store of each tenant. `None` stands for the one that the settings name.
    pub fn open_stores(&self, tenants: &[Option<Tenant>]) -> Result<Vec<Store>> {
        match self.shared_url()? {
            #[cfg(feature = "shared-store")]
            Some(url) => {
                let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
                    name.into_string().ok().zip(value.into_string().ok())
                };
                let objects = self
                    .flags
                    .objects
                    .as_deref()
                    .or(self.file.objects.as_deref());
                let shared = store::Shared::new(
                    url,
                    objects,
                    std::env::vars_os().filter_map(text).collect(),
                )?;
                let usual = self
                    .tenant_name()
                    .map_or(Ok(shared.tenant().clone()), str::parse)?;
                tenants
                    .iter()
                    .map(|tenant| shared.store(tenant.as_ref().unwrap_or(&usual), self.retention()))
                    .collect()
            }
            _ if tenants.iter().any(Option::is_some) => Err(Error::Setting(
                "tenants need a shared store: give --store postgres://...".into(),
            )),
            _ => {
                let directory = self
                    .store_directory()
                    .map_err(|error| Error::Unavailable(error.to_string()))?;
                Ok(vec![self.open_embedded(&directory)?])
            }
        }
    }

    /// Also cleans up after any supervisor that has died.
    pub fn open_embedded(&self, directory: &Path) -> Result<Store> {
        Store::open(directory, self.retention()).inspect(exec::recover)
    }

    fn tenant_name(&self) -> Option<&str> {
        self.flags.tenant.as_deref().or(self.file.tenant.as_deref())
    }

    fn retention(&self) -> Retention {
        let (flags, file, usual) = (&self.flags, &self.file, Retention::default());
        Retention {
            max_result: flags
                .max_result
                .or(file.max_result)
                .map_or(usual.max_result, |size| size.0),
            max_store: flags
                .max_store
                .or(file.max_store)
                .map_or(usual.max_store, |size| size.0),
            keep_for: flags
                .keep_for
                .or(file.keep_for)
                .map_or(usual.keep_for, |span| span.0),
            keep_pinned_for: flags
                .keep_pinned_for
                .or(file.keep_pinned_for)
                .map_or(usual.keep_pinned_for, |span| span.0),
        }
    }
}
