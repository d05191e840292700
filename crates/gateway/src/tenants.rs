//! Whose request it is. A token chooses a store, and nothing that a request says afterwards can choose another.

use std::sync::Arc;

use axum::http::HeaderMap;
use toolspool_http::is_loopback_address;
use toolspool_store::Store;

use crate::fault::Fault;
use crate::shared::Shared;
use crate::{Error, Settings, admission};

/// One store, and the tokens that lead to it. With two, one can be rotated while conversations go on.
pub struct Tenancy {
    pub store: Store,
    /// Only the sole tenant of a gateway on loopback may have none.
    pub tokens: Vec<String>,
}

pub(crate) struct Tenants {
    /// Never empty.
    pub all: Vec<Arc<Shared>>,
    /// Hashes compare in constant time.
    by_token: Vec<(blake3::Hash, Arc<Shared>)>,
}

impl Tenants {
    pub fn new(settings: Settings, tenancies: Vec<Tenancy>) -> Result<Self, Error> {
        let needs_token = tenancies.len() != 1 || !is_loopback_address(settings.listen.ip());
        if tenancies.is_empty()
            || needs_token && tenancies.iter().any(|tenancy| tenancy.tokens.is_empty())
        {
            return Err(if tenancies.len() == 1 {
                Error::NeedsToken(settings.listen)
            } else {
                Error::BadTenants
            });
        }
        let mut tenants = Self {
            all: Vec::new(),
            by_token: Vec::new(),
        };
        for Tenancy { store, tokens } in tenancies {
            let shared = Arc::new(match tenants.all.first() {
                Some(first) => first.beside(store),
                None => Shared::new(settings.clone(), store),
            });
            for token in tokens {
                if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                    return Err(Error::BadToken);
                } else if tenants.find(token.as_bytes()).is_some() {
                    return Err(Error::BadTenants);
                }
                tenants
                    .by_token
                    .push((blake3::hash(token.as_bytes()), shared.clone()));
            }
            tenants.all.push(shared);
        }
        Ok(tenants)
    }

    pub fn have_tokens(&self) -> bool {
        !self.by_token.is_empty()
    }

    pub fn admit(&self, token: Option<&[u8]>, headers: &HeaderMap) -> Result<Arc<Shared>, Fault> {
        if self.have_tokens() {
            token
                .and_then(|token| self.find(token))
                .ok_or(Fault::NoToken)
        } else {
            admission::admit_local(headers).map(|()| self.all[0].clone())
        }
    }

    fn find(&self, token: &[u8]) -> Option<Arc<Shared>> {
        let given = blake3::hash(token);
        self.by_token
            .iter()
            .find(|(known, _)| *known == given)
            .map(|(_, shared)| shared.clone())
    }
}
