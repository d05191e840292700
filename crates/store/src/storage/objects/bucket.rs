//! The client of an object store, and the keys of one ledger's objects.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{BackoffConfig, ObjectStore, RetryConfig};
use toolspool_records::ResultId;
use url::Url;

use crate::error::{Error, Result};
use crate::files;
use crate::network::secrets::Secrets;
use crate::tenant::Tenant;

/// These retries outlast a brief failure, but report an outage before the gateway times out.
const RETRY: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(50),
        max_backoff: Duration::from_millis(500),
        base: 2.0,
    },
    max_retries: 3,
    retry_timeout: Duration::from_secs(4),
};

/// The caller's settings for the object store, which all tenants share.
pub(crate) struct Settings {
    /// Where originals go. Without this, each ledger uses the URL that it has recorded.
    pub(super) url: Option<Url>,
    variables: BTreeMap<String, String>,
    secrets: Secrets,
    /// The client for `url`. It is shared so that tenants use the same connections.
    client: OnceLock<Arc<dyn ObjectStore>>,
}

/// The objects of one ledger.
#[derive(Clone)]
pub(crate) struct Bucket {
    pub(super) client: Arc<dyn ObjectStore>,
    /// The start of every key: the URL's path, the tenant, and the ledger's id.
    pub(super) prefix: Path,
    pub(super) url: Arc<Url>,
    secrets: Secrets,
}

impl Settings {
    /// Checks `url`. The `AWS_*` variables among `variables` configure S3.
    pub fn new(url: Option<&str>, variables: BTreeMap<String, String>) -> Result<Self> {
        let url = match url {
            Some(url) => Some(parse_url(url)?),
            None => None,
        };
        Ok(Self {
            url,
            secrets: Secrets::of(&variables),
            variables,
            client: OnceLock::new(),
        })
    }

    /// The objects at `url` that belong to the ledger with this id.
    pub(super) fn bucket(&self, url: Url, tenant: &Tenant, ledger_id: &str) -> Result<Bucket> {
        let client = self.client_for(&url)?;
        let root = Path::from_url_path(url.path()).map_err(|_| bad_url())?;
        Ok(Bucket {
            client,
            prefix: root.join(tenant.to_string()).join(ledger_id),
            url: Arc::new(url),
            secrets: self.secrets.clone(),
        })
    }

    fn client_for(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        if self.url.as_ref() != Some(url) {
            return self.new_client(url);
        }
        if let Some(client) = self.client.get() {
            return Ok(client.clone());
        }
        let client = self.new_client(url)?;
        Ok(self.client.get_or_init(|| client).clone())
    }

    fn new_client(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        if url.scheme() == "file" {
            return Ok(Arc::new(LocalFileSystem::new().with_fsync(true)));
        }

        // An endpoint that is written with `http://` is taken as permission to go without TLS.
        let has_http_endpoint = self
            .variables
            .iter()
            .any(|(name, value)| name.starts_with("AWS_ENDPOINT") && value.starts_with("http://"));
        let mut builder = AmazonS3Builder::new().with_allow_http(has_http_endpoint);
        for (name, value) in &self.variables {
            if !name.starts_with("AWS_") || value.is_empty() {
                continue;
            }
            if let Ok(key) = name.to_ascii_lowercase().parse() {
                builder = builder.with_config(key, value);
            }
        }

        let client = builder
            .with_bucket_name(url.host_str().unwrap_or_default())
            .with_retry(RETRY)
            .build()
            .map_err(|error| masked_error(url, &self.secrets, &error))?;
        Ok(Arc::new(client))
    }
}

impl Bucket {
    pub(super) fn original_key(&self, id: &ResultId) -> Path {
        self.key(id.as_str())
    }

    pub(super) fn index_key(&self, id: &ResultId) -> Path {
        self.key(&format!("{id}.index"))
    }

    /// The key of the object which proves that this is the bucket that the ledger claimed.
    pub(super) fn marker_key(&self) -> Path {
        self.key("toolspool-store")
    }

    fn key(&self, name: &str) -> Path {
        self.prefix.clone().join(name)
    }

    /// Converts an error of the client to one that names this bucket and holds no credential.
    pub(super) fn error(&self, error: object_store::Error) -> Error {
        masked_error(&self.url, &self.secrets, &error)
    }

    /// Whether the objects are files in a directory, usually on a shared file system.
    pub(super) fn is_directory(&self) -> bool {
        self.url.scheme() == "file"
    }

    /// If the bucket is a directory, creates it so that other users cannot enter it.
    pub(super) fn make_private(&self) -> Result<()> {
        if self.is_directory() {
            let directory = PathBuf::from(format!("/{}", self.prefix));
            files::create_directory(&directory)?;
        }
        Ok(())
    }
}

fn masked_error(url: &Url, secrets: &Secrets, error: &object_store::Error) -> Error {
    Error::Objects(format!("{url}: {}", secrets.describe(error)))
}

/// Parses the URL of an object store. The URL goes into the ledger and into messages, so one that
/// could hold credentials is refused.
pub(super) fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).map_err(|_| bad_url())?;
    let has_login = !url.username().is_empty() || url.password().is_some();
    let has_extras = url.port().is_some() || url.query().is_some() || url.fragment().is_some();
    let has_known_form = match url.scheme() {
        "s3" => url.host_str().is_some(),
        "file" => url.host_str().is_none(),
        _ => false,
    };
    if has_login || has_extras || !has_known_form || url.cannot_be_a_base() {
        return Err(bad_url());
    }
    Ok(url)
}

fn bad_url() -> Error {
    let form = "s3://BUCKET/PREFIX or file:///DIRECTORY";
    Error::Setting(format!(
        "--objects is {form}. An endpoint and credentials go in the variables AWS_*"
    ))
}
