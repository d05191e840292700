//! A gateway's tenants and their tokens.
//!
//! No message here repeats a setting, because any part of one may be a token.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, bail};
use toolspool_facade::Settings;
use toolspool_gateway::Tenancy;
use toolspool_store::Tenant;

/// One token of a named tenant.
struct TenantToken<'a> {
    tenant: &'a str,
    token: &'a str,
}

/// Opens the store of each tenant, and pairs it with the tenant's tokens.
///
/// `token` is the value of `--token`, which leads to the tenant that the settings name. `pairs` are
/// the values of `--tenants`. Each of the two flags wins over its key in the settings file.
pub(super) fn tenancies(
    token: Option<String>,
    pairs: &[String],
    settings: &Settings,
) -> Result<Vec<Tenancy>> {
    if !settings.is_shared()? && settings.options.objects.is_some() {
        bail!("--objects needs a shared store: give --store postgres://...");
    }

    let table = &settings.file.gateway;
    let default_token = token.or_else(|| table.token.clone());
    let mut named = parse_flag(pairs)?;
    if named.is_empty()
        && let Some(in_file) = &table.tenants
    {
        named = parse_table(in_file)
            .context("[gateway.tenants] gives each name a token, or a list of tokens")?;
    }
    let tokens = tokens_by_tenant(default_token, &named)?;

    let tenants: Vec<_> = tokens.keys().cloned().collect();
    let stores = settings.open_stores(&tenants)?;
    let mut tenancies = Vec::new();
    for (store, tokens) in stores.into_iter().zip(tokens.into_values()) {
        #[cfg(feature = "shared-store")]
        store.reach_originals()?;
        tenancies.push(Tenancy { store, tokens });
    }
    Ok(tenancies)
}

/// Groups the tokens by tenant. The key `None` stands for the tenant that the settings name. That
/// tenant is served if it has a token, or if there is no other tenant.
fn tokens_by_tenant(
    default_token: Option<String>,
    named: &[TenantToken],
) -> Result<BTreeMap<Option<Tenant>, Vec<String>>> {
    let mut tokens = BTreeMap::new();
    if let Some(token) = default_token {
        tokens.insert(None, vec![token]);
    } else if named.is_empty() {
        tokens.insert(None, Vec::new());
    }
    for TenantToken { tenant, token } in named {
        let of_tenant = tokens.entry(Some(tenant.parse()?)).or_default();
        of_tenant.push(token.trim().to_owned());
    }
    Ok(tokens)
}

fn parse_flag(pairs: &[String]) -> Result<Vec<TenantToken<'_>>> {
    let mut named = Vec::new();
    for pair in pairs {
        let pair = pair.trim();
        if pair.is_empty() {
            continue;
        }
        let Some((tenant, token)) = pair.split_once('=') else {
            bail!("write --tenants as NAME=TOKEN");
        };
        named.push(TenantToken { tenant, token });
    }
    Ok(named)
}

/// Parses `[gateway.tenants]`, or returns `None` if it has the wrong form.
fn parse_table(table: &toml::Value) -> Option<Vec<TenantToken<'_>>> {
    let mut named = Vec::new();
    for (tenant, value) in table.as_table()? {
        let tokens = match value.as_array() {
            // Skipping a tenant with no token could leave the gateway open to everyone.
            Some(list) if list.is_empty() => return None,
            Some(list) => list.as_slice(),
            None => std::slice::from_ref(value),
        };
        for token in tokens {
            let token = token.as_str()?;
            named.push(TenantToken { tenant, token });
        }
    }
    Some(named)
}
