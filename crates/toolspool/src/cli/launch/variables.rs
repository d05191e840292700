//! Any program that honours the vendors' base URL variables.

use std::path::Path;

use anyhow::{Result, ensure};
use toolspool::gateway::Api;

use super::{Launch, variable};

/// A vendor's API, the ending of its base URL, and its variables: its own SDK's first, then other libraries'.
const VENDORS: [(Api, &str, [&str; 2]); 3] = [
    (Api::Anthropic, "", ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"]),
    (Api::Chat, "/v1", ["OPENAI_BASE_URL", "OPENAI_API_BASE"]),
    (Api::Gemini, "", ["GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"]),
];

pub fn prepare(launch: &mut Launch) -> Result<()> {
    for (api, version, names @ [first, second]) in VENDORS {
        let own = variable(first).or(variable(second)).map_or_else(|| unless_in_dotenv(api, version, names), Ok);
        launch.variables.push((first, launch.gateways.in_front_of(own, version)?));
        if let Some(own) = variable(second) {
            launch.variables.push((second, launch.gateways.in_front_of(Ok(own), version)?));
        }
    }
    Ok(())
}

/// The vendor's own URL. But a program that loads `.env` would use what that says, were the variable not set for it.
fn unless_in_dotenv(api: Api, version: &str, names: [&str; 2]) -> Result<String> {
    for file in
        crate::cli::context::here().ancestors().map(|directory| directory.join(".env")).filter(|file| file.is_file())
    {
        let name = names.into_iter().find(|name| sets(&file, name));
        ensure!(name.is_none(), "{} sets {}, which is not exported", file.display(), name.unwrap_or_default());
    }
    Ok(format!("{}{version}", api.vendor()))
}

fn sets(file: &Path, name: &str) -> bool {
    let text = String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).to_uppercase();
    text.lines().any(|line| line.split(['=', '#']).next().is_some_and(|key| key.contains(name)))
}
