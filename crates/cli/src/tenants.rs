//! A gateway's tenants and their tokens. No message repeats a setting, since any part of it may be a token.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};
use toolspool_gateway::Tenancy;
use toolspool_store::Tenant;

use crate::context::Context;

/// `token` is that of the tenant whom the settings name. `pairs` are `NAME=TOKEN`, and win over the file's `table`.
pub fn tenancies(
    token: Option<String>,
    pairs: &[String],
    table: Option<&toml::Value>,
    context: &Context,
) -> Result<Vec<Tenancy>> {
    ensure!(
        context.settings.is_shared()? || context.settings.options.objects.is_none(),
        "--objects needs a shared store: give --store postgres://..."
    );
    let pairs = Vec::from_iter(
        pairs
            .iter()
            .map(|pair| pair.trim())
            .filter(|pair| !pair.is_empty()),
    );
    let named = match table.filter(|_| pairs.is_empty()) {
        Some(table) => from_table(table)
            .context("[gateway.tenants] gives each name a token, or a list of tokens")?,
        None => pairs
            .iter()
            .map(|pair| pair.split_once('='))
            .collect::<Option<_>>()
            .context("write --tenants as NAME=TOKEN")?,
    };
    let mut tokens: BTreeMap<Option<Tenant>, Vec<String>> = BTreeMap::new();
    if token.is_some() || named.is_empty() {
        tokens.insert(None, Vec::from_iter(token));
    }
    for (name, token) in named {
        tokens
            .entry(Some(name.parse()?))
            .or_default()
            .push(token.trim().into());
    }
    let stores = context
        .settings
        .open_stores(&Vec::from_iter(tokens.keys().cloned()))?;
    #[cfg(feature = "shared-store")]
    stores
        .iter()
        .try_for_each(|store| store.reach_originals())?;
    Ok(stores
        .into_iter()
        .zip(tokens.into_values())
        .map(|(store, tokens)| Tenancy { store, tokens })
        .collect())
}

fn from_table(table: &toml::Value) -> Option<Vec<(&str, &str)>> {
    let pairs = table.as_table()?.iter().flat_map(|(name, tokens)| {
        // An empty list is no token, and must not leave the gateway open.
        let tokens = tokens
            .as_array()
            .filter(|list| !list.is_empty())
            .map_or(std::slice::from_ref(tokens), Vec::as_slice);
        tokens
            .iter()
            .map(|token| Some((name.as_str(), token.as_str()?)))
    });
    pairs.collect()
}
