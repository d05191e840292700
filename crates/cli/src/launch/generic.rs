//! Launching any other program that honours the vendors' base URL variables.

use std::fs;

use anyhow::{Context as _, Result, bail};
use toolspool_gateway::{Api, Upstream};

use super::claude;
use super::environment::{NODE_CA_VARIABLE, variable};
use super::gateways::UNKNOWN_UPSTREAM;
use super::plan::Launch;
use crate::context::current_directory;
use crate::output;

/// A vendor, and the variables that hold its base URL.
struct Vendor {
    api: Api,
    /// The ending that programs expect of the base URL.
    version: &'static str,
    /// The variable that the vendor's own SDK reads.
    sdk_variable: &'static str,
    /// The variable that other libraries read.
    library_variable: &'static str,
}

const VENDORS: [Vendor; 3] = [
    Vendor {
        api: Api::Anthropic,
        version: "",
        sdk_variable: "ANTHROPIC_BASE_URL",
        library_variable: "ANTHROPIC_API_BASE",
    },
    Vendor {
        api: Api::Chat,
        version: "/v1",
        sdk_variable: "OPENAI_BASE_URL",
        library_variable: "OPENAI_API_BASE",
    },
    Vendor {
        api: Api::Gemini,
        version: "",
        sdk_variable: "GOOGLE_GEMINI_BASE_URL",
        library_variable: "GEMINI_API_BASE",
    },
];

/// Libraries and Gemini CLI load variables from these files, in the current directory or above it.
const DOTENV_FILES: [&str; 3] = [".env", ".env.local", ".gemini/.env"];

/// The variables in which Node.js, OpenSSL, Python's `requests` and curl look for a file of
/// certificate authorities.
const CA_VARIABLES: [&str; 4] = [
    NODE_CA_VARIABLE,
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
];

/// Points every vendor's variables at a gateway.
pub(super) fn prepare(launch: &mut Launch) -> Result<()> {
    redirect_vendors(launch, VENDORS.iter())
}

/// Like [`prepare`], for a program that may start Claude Code.
pub(super) fn prepare_unknown(launch: &mut Launch) -> Result<()> {
    let Err(reason) = claude::ensure_none_behind(launch) else {
        return prepare(launch);
    };
    if launch.gateways.has_upstream_flag() {
        return Err(reason);
    }
    output::warn(format_args!(
        "starting without the gateway for Anthropic's API: {reason:#}"
    ));
    let others = VENDORS.iter().filter(|vendor| vendor.api != Api::Anthropic);
    redirect_vendors(launch, others)
}

/// The SDK's variable is always set, and the libraries' variable only if the user has set it.
fn redirect_vendors<'a>(
    launch: &mut Launch,
    vendors: impl Iterator<Item = &'a Vendor>,
) -> Result<()> {
    launch.gateways.trust(&CA_VARIABLES, variable);
    for vendor in vendors {
        let library_url = variable(vendor.library_variable);
        let exported_url = variable(vendor.sdk_variable).or(library_url.clone());
        if exported_url.is_none() && !launch.gateways.has_upstream_flag() {
            ensure_not_in_dotenv(vendor)?;
        }

        let default_url = format!("{}{}", vendor.api.vendor(), vendor.version);
        let sdk_url = exported_url.unwrap_or(default_url);
        redirect(launch, vendor.sdk_variable, sdk_url, vendor.version)?;
        if let Some(url) = library_url {
            redirect(launch, vendor.library_variable, url, vendor.version)?;
        }
    }
    Ok(())
}

/// Sets the variable `name` to the URL of a gateway in front of `own_url`.
fn redirect(launch: &mut Launch, name: &'static str, own_url: String, version: &str) -> Result<()> {
    // The URL is checked here so that the error names the variable.
    if !launch.gateways.has_upstream_flag() {
        own_url
            .parse::<Upstream>()
            .with_context(|| format!("{UNKNOWN_UPSTREAM}: correct {name}"))?;
    }
    let url = launch.gateways.in_front_of(Ok(own_url), version)?;
    launch.variables.push((name, url));
    Ok(())
}

/// Fails if a dotenv file sets the vendor's base URL. The launch would override that URL, and so
/// send the API key to another host than the program would have used.
fn ensure_not_in_dotenv(vendor: &Vendor) -> Result<()> {
    for directory in current_directory().ancestors() {
        for file_name in DOTENV_FILES {
            let file = directory.join(file_name);
            if !file.is_file() {
                continue;
            }
            let bytes = fs::read(&file).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            for name in [vendor.sdk_variable, vendor.library_variable] {
                if text.lines().any(|line| line_sets(line, name)) {
                    bail!(
                        "{UNKNOWN_UPSTREAM}: {} sets {name}; \
                         export it (--upstream would send every vendor's key to one host)",
                        file.display()
                    );
                }
            }
        }
    }
    Ok(())
}

/// Whether a line of a dotenv file gives the variable `name` a value. Some libraries read names in
/// any case, and accept `NAME: value` too.
fn line_sets(line: &str, name: &str) -> bool {
    let line = line.to_uppercase();
    let before_comment = line.split('#').next().unwrap_or_default();
    let Some((key, value)) = before_comment.split_once(['=', ':']) else {
        return false;
    };

    // An empty value, such as the `""` of a template, sets nothing.
    let has_value = value.contains(char::is_alphanumeric);
    // The name may be quoted, or follow `export`.
    let is_separator = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    has_value && key.split(is_separator).any(|word| word == name)
}
