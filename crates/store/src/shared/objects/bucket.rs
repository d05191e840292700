//! The client of an object store, and one ledger's keys in it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{BackoffConfig, ObjectStore, RetryConfig};
use url::Url;

use crate::shared::Secrets;
use crate::{Error, Result, Tenant, layout};

/// A hiccup is ridden out, and an outage is reported within the gateway's deadline.
const RETRY: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(50),
        max_backoff: Duration::from_millis(500),
        base: 2.0,
    },
    max_retries: 3,
    retry_timeout: Duration::from_secs(4),
};

/// Where originals go, as the caller set it.
pub(in crate::shared) struct Settings {
    pub(super) url: Option<Url>,
    variables: BTreeMap<String, String>,
    secrets: Secrets,
    /// For `url`. Tenants share its connections.
    client: OnceLock<Arc<dyn ObjectStore>>,
}

/// The objects of one ledger.
#[derive(Clone)]
pub(in crate::shared) struct Bucket {
    pub client: Arc<dyn ObjectStore>,
    pub prefix: Path,
    pub url: Arc<Url>,
    secrets: Secrets,
}

impl Settings {
    pub fn new(
        url: Option<&str>,
        variables: BTreeMap<String, String>,
        secrets: Secrets,
    ) -> Result<Self> {
        Ok(Self {
            url: url.map(parse).transpose()?,
            variables,
            secrets,
            client: OnceLock::new(),
        })
    }

    /// The objects at `url` of the ledger that has this id.
    pub(super) fn bucket(&self, url: Url, tenant: &Tenant, ledger: &str) -> Result<Bucket> {
        let client = match self
            .client
            .get()
            .filter(|_| self.url.as_ref() == Some(&url))
        {
            Some(client) => client.clone(),
            None => self
                .connect(&url)
                .inspect(|client| drop(self.client.set(client.clone())))?,
        };
        let root = Path::from_url_path(url.path()).map_err(|_| bad_url())?;
        let prefix = root.join(tenant.to_string()).join(ledger);
        Ok(Bucket {
            client,
            prefix,
            url: url.into(),
            secrets: self.secrets.clone(),
        })
    }

    fn connect(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        if url.scheme() == "file" {
            return Ok(Arc::new(LocalFileSystem::new().with_fsync(true)));
        }
        // Whoever writes http:// in an endpoint means it.
        let mut endpoints = self
            .variables
            .iter()
            .filter(|(name, _)| name.starts_with("AWS_ENDPOINT"));
        let mut builder = AmazonS3Builder::new()
            .with_allow_http(endpoints.any(|(_, url)| url.starts_with("http://")));
        for (name, value) in self
            .variables
            .iter()
            .filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty())
        {
            if let Ok(key) = name.to_ascii_lowercase().parse() {
                builder = builder.with_config(key, value);
            }
        }
        let built = builder
            .with_bucket_name(url.host_str().unwrap_or_default())
            .with_retry(RETRY)
            .build();
        Ok(Arc::new(built.map_err(|error| {
            Error::Objects(format!("{url}: {}", self.secrets.describe(&error)))
        })?))
    }
}

impl Bucket {
    pub fn key(&self, name: &str) -> Path {
        self.prefix.clone().join(name)
    }

    pub fn failure(&self, error: object_store::Error) -> Error {
        Error::Objects(format!("{}: {}", self.url, self.secrets.describe(&error)))
    }

    pub fn is_directory(&self) -> bool {
        self.url.scheme() == "file"
    }

    /// In a file system, keeps other users out.
    pub fn make_private(&self) -> Result<()> {
        let directory = self
            .is_directory()
            .then(|| PathBuf::from(format!("/{}", self.prefix)));
        directory.map_or(Ok(()), |directory| layout::create_directory(&directory))
    }
}

/// It goes into the ledger and into messages, so it may hold no credentials.
pub(super) fn parse(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).map_err(|_| bad_url())?;
    let bare =
        url.username().is_empty() && url.password().or(url.query()).or(url.fragment()).is_none();
    match (url.scheme(), url.host_str(), url.port()) {
        ("s3", Some(_), None) | ("file", None, None) if bare && !url.cannot_be_a_base() => Ok(url),
        _ => Err(bad_url()),
    }
}

fn bad_url() -> Error {
    let form = "s3://BUCKET/PREFIX or file:///DIRECTORY";
    Error::Setting(format!(
        "--objects is {form}. An endpoint and credentials go in the variables AWS_*"
    ))
}
