//! The reasons why Claude Code must start without a gateway.
//!
//! Each check fails with its reason. A gateway is left out wherever it would be bypassed, would take
//! a request past the user's own route, or would turn an organisation's settings off.

use std::env;

use anyhow::{Result, bail};

use super::layers::{Author, Layers};
use crate::launch::environment::{NODE_CA_VARIABLE, PROXY_VARIABLES, proxy_exemptions, variable};

/// Most variables with this prefix choose another provider, such as Bedrock. New ones keep coming,
/// so any that is not among [`HARMLESS_SWITCHES`] counts as one.
const SWITCH_PREFIX: &str = "CLAUDE_CODE_USE_";

/// The endings of the switches that do not change where requests go.
const HARMLESS_SWITCHES: [&str; 4] = [
    "CCR_V2",
    "COWORK_PLUGINS",
    "NATIVE_FILE_SEARCH",
    "POWERSHELL_TOOL",
];

/// With one of these variables, Claude Code connects in a way that the gateway cannot.
const TRANSPORT_VARIABLES: [&str; 2] = ["ANTHROPIC_UNIX_SOCKET", "CLAUDE_CODE_CLIENT_CERT"];

/// Where an administrator's settings say which hosts Claude Code may use.
const MANAGED_ROUTES: [&str; 2] = ["/env/ANTHROPIC_BASE_URL", "/allowedProviders"];

/// Fails if the settings on this machine leave no place for a gateway.
pub(super) fn ensure_none(layers: &Layers) -> Result<()> {
    ensure_no_other_provider(layers)?;
    for name in TRANSPORT_VARIABLES {
        if layers.value_of(name).is_some() {
            bail!("{name} is set, and the gateway cannot connect that way");
        }
    }
    for pointer in MANAGED_ROUTES {
        if let Some(path) = layers.managed_file_with(pointer) {
            bail!("{} says where requests may go", path.display());
        }
    }
    if let Some(layer) = layers.layer_of(NODE_CA_VARIABLE)
        && layer.author == Author::Project
    {
        let path = layer.path.display();
        bail!(
            "the project's {path} sets {NODE_CA_VARIABLE}, and you may not have trusted the project"
        );
    }
    ensure_loopback_can_skip_the_proxy(layers)?;
    ensure_proxies_are_exported(layers)
}

fn ensure_no_other_provider(layers: &Layers) -> Result<()> {
    let exported = env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
    for name in exported.chain(layers.variable_names()) {
        let Some(switch) = name.strip_prefix(SWITCH_PREFIX) else {
            continue;
        };
        let value = layers.value_of(&name).unwrap_or_default().to_lowercase();
        let is_off = matches!(value.trim(), "" | "0" | "false" | "no" | "off");
        if !is_off && !HARMLESS_SWITCHES.contains(&switch) {
            bail!("{name} is set, and the gateway does not speak to that provider");
        }
    }
    Ok(())
}

fn ensure_loopback_can_skip_the_proxy(layers: &Layers) -> Result<()> {
    for (name, needed) in proxy_exemptions(|name| layers.value_of(name)) {
        if let Some(path) = layers.managed_file_with(&format!("/env/{name}"))
            && layers.value_of(name) != Some(needed)
        {
            bail!("{} sets {name} without 127.0.0.1", path.display());
        }
    }
    Ok(())
}

/// Fails if a layer names a proxy that the environment does not. The gateway reads only the
/// environment, so it would bypass that proxy.
fn ensure_proxies_are_exported(layers: &Layers) -> Result<()> {
    for name in PROXY_VARIABLES {
        let Some(layer) = layers.layer_of(name) else {
            continue;
        };
        let Some(url) = layers.value_of(name) else {
            continue;
        };
        let exported = [
            variable(&name.to_lowercase()),
            variable(&name.to_uppercase()),
        ];
        if !exported.contains(&Some(url)) {
            bail!(
                "{} sets {name}, and the gateway uses only a proxy that is exported",
                layer.path.display()
            );
        }
    }
    Ok(())
}
