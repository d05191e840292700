//! Any program that honours the vendors' base URL variables.

use std::path::Path;

use anyhow::{Context as _, Result, bail};
use toolspool_gateway::{Api, Upstream};

use super::gateways::UNKNOWN;
use super::{Launch, variable};
use crate::context::here;

/// A vendor's API, the ending of its base URL, and its variables: its own SDK's first, then other libraries'.
const VENDORS: [(Api, &str, [&str; 2]); 3] = [
    (
        Api::Anthropic,
        "",
        ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"],
    ),
    (Api::Chat, "/v1", ["OPENAI_BASE_URL", "OPENAI_API_BASE"]),
    (
        Api::Gemini,
        "",
        ["GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"],
    ),
];

/// What libraries and Gemini CLI load variables from, in the current directory or one above it.
const DOTENV_FILES: [&str; 3] = [".env", ".env.local", ".gemini/.env"];

pub fn prepare(launch: &mut Launch) -> Result<()> {
    for (api, version, names @ [first, second]) in VENDORS {
        let own = variable(first).or(variable(second));
        if own.is_none() && !launch.gateways.is_chosen() {
            ensure_not_in_dotenv(names)?;
        }
        let own = own.unwrap_or_else(|| format!("{}{version}", api.vendor()));
        for (name, own) in [(first, own)]
            .into_iter()
            .chain(variable(second).map(|own| (second, own)))
        {
            if !launch.gateways.is_chosen() {
                own.parse::<Upstream>()
                    .with_context(|| format!("{UNKNOWN}: correct {name}"))?;
            }
            launch
                .variables
                .push((name, launch.gateways.in_front_of(Ok(own), version)?));
        }
    }
    Ok(())
}

/// A program that loads such a file would use the URL there, were the variable not set for it.
fn ensure_not_in_dotenv(names: [&str; 2]) -> Result<()> {
    let here = here();
    let files = here
        .ancestors()
        .flat_map(|directory| DOTENV_FILES.map(|name| directory.join(name)));
    for file in files.filter(|file| file.is_file()) {
        if let Some(name) = names.into_iter().find(|name| sets(&file, name)) {
            bail!(
                "{UNKNOWN}: {} sets {name}; export it (--upstream would send every vendor's key to one host)",
                file.display()
            );
        }
    }
    Ok(())
}

/// A template's empty value sets nothing. Some libraries read names in any case, and `NAME: value` too.
fn sets(file: &Path, name: &str) -> bool {
    let text = String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).to_uppercase();
    let assignments = text
        .lines()
        .filter_map(|line| line.split('#').next()?.split_once(['=', ':']));
    assignments
        .filter(|(_, value)| value.contains(char::is_alphanumeric))
        .any(|(key, _)| {
            key.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
                .any(|word| word == name)
        })
}
