//! Finding the tenant of a request. The token chooses a store, and nothing else in the request can
//! choose another.

use std::sync::Arc;

use axum::http::HeaderMap;
use toolspool_http::is_loopback_address;
use toolspool_store::Store;

use crate::fault::Fault;
use crate::tenant::{Shared, Tenant};
use crate::{Error, Settings, admission};

/// The settings of one tenant: a store, and the tokens that lead to it.
pub struct Tenancy {
    /// The store that has the tenant's batches and originals.
    pub store: Store,
    /// The tokens that lead to the store. With two tokens, one can be replaced while conversations
    /// go on. Only the sole tenant of a gateway on loopback may have none.
    pub tokens: Vec<String>,
}

/// All tenants of a gateway.
pub(crate) struct Tenants {
    pub shared: Arc<Shared>,
    /// There is at least one tenant. If there are no tokens, there is exactly one.
    all: Vec<Arc<Tenant>>,
    /// Tokens are held as hashes, because those compare in constant time.
    by_token: Vec<(blake3::Hash, Arc<Tenant>)>,
}

impl Tenants {
    pub fn new(settings: Settings, tenancies: Vec<Tenancy>) -> Result<Self, Error> {
        check_for_missing_tokens(&settings, &tenancies)?;

        let mut tenants = Self {
            shared: Arc::new(Shared::new(settings)),
            all: Vec::new(),
            by_token: Vec::new(),
        };
        for Tenancy { store, tokens } in tenancies {
            let tenant = Arc::new(Tenant::new(tenants.shared.clone(), store));
            for token in tokens {
                tenants.add_token(token.as_bytes(), &tenant)?;
            }
            tenants.all.push(tenant);
        }
        Ok(tenants)
    }

    pub fn have_tokens(&self) -> bool {
        !self.by_token.is_empty()
    }

    /// The store of each tenant.
    pub fn stores(&self) -> impl Iterator<Item = &Store> {
        self.all.iter().map(|tenant| tenant.guard.ledger())
    }

    /// The tenant of a request that has this token and these headers, if the request may be served.
    pub fn admit(&self, token: Option<&[u8]>, headers: &HeaderMap) -> Result<Arc<Tenant>, Fault> {
        if self.have_tokens() {
            let token = token.ok_or(Fault::NoToken)?;
            self.find(token).cloned().ok_or(Fault::NoToken)
        } else if admission::is_from_local_program(headers) {
            Ok(self.all[0].clone())
        } else {
            Err(Fault::NotLocal)
        }
    }

    fn add_token(&mut self, token: &[u8], tenant: &Arc<Tenant>) -> Result<(), Error> {
        if token.is_empty() || !token.iter().all(u8::is_ascii_graphic) {
            return Err(Error::BadToken);
        }
        if self.find(token).is_some() {
            return Err(Error::BadTenants);
        }
        self.by_token.push((blake3::hash(token), tenant.clone()));
        Ok(())
    }

    fn find(&self, token: &[u8]) -> Option<&Arc<Tenant>> {
        let given = blake3::hash(token);
        let (_, tenant) = self.by_token.iter().find(|(known, _)| *known == given)?;
        Some(tenant)
    }
}

fn check_for_missing_tokens(settings: &Settings, tenancies: &[Tenancy]) -> Result<(), Error> {
    let lacks_token = tenancies.iter().any(|tenancy| tenancy.tokens.is_empty());
    let is_on_loopback = is_loopback_address(settings.listen.ip());
    match tenancies.len() {
        0 => Err(Error::BadTenants),
        1 if lacks_token && !is_on_loopback => Err(Error::NeedsToken(settings.listen)),
        2.. if lacks_token => Err(Error::BadTenants),
        _ => Ok(()),
    }
}
