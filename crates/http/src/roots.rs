//! Certificate authorities that are trusted besides the system's.

use std::path::Path;
use std::{fs, io};

use reqwest::{Certificate, ClientBuilder};

/// Root certificates that a client trusts in addition to the system's. The default has none.
#[derive(Clone, Default)]
pub struct ExtraRoots(Vec<Certificate>);

impl ExtraRoots {
    /// Adds the certificates in a PEM file. This fails if the file has none.
    pub fn add_file(&mut self, path: &Path) -> io::Result<()> {
        let certificates = Certificate::from_pem_bundle(&fs::read(path)?).unwrap_or_default();
        if certificates.is_empty() {
            return Err(io::Error::other("it does not hold certificates in PEM"));
        }
        self.0.extend(certificates);
        Ok(())
    }

    /// Makes the client of `builder` trust these roots too.
    pub fn add_to(&self, builder: ClientBuilder) -> ClientBuilder {
        builder.tls_certs_merge(self.0.iter().cloned())
    }
}
