//! The store's contract on every backend, and fleets of gateways on a shared one.
//!
//! Tests that need servers are ignored. Run `.ci/services start`, and then these with `--features shared-store` and
//! `-- --include-ignored`.

mod clock;
mod contract;
#[cfg(feature = "shared-store")]
mod faults;
#[cfg(feature = "shared-store")]
mod migrate;
#[cfg(feature = "shared-store")]
mod replicas;
mod settings;
#[cfg(feature = "shared-store")]
mod tenants;

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;
use toolspool_store::{Retention, Store};
use toolspool_testkit::provider::{Api, Caller, Conversation, Gateway, Outcome, Provider};
#[cfg(feature = "shared-store")]
use toolspool_testkit::services::Services;
use toolspool_testkit::{Ran, Sandbox};

/// A store of one backend, with a provider for its gateways.
struct Rig {
    sandbox: Sandbox,
    provider: Provider,
    variables: BTreeMap<String, String>,
    #[cfg(feature = "shared-store")]
    services: Option<Services>,
}

impl Rig {
    /// `TOOLSPOOL_TEST_BINARY` puts another build to these tests, such as an installed one.
    fn embedded() -> Self {
        let binary = std::env::var_os("TOOLSPOOL_TEST_BINARY")
            .unwrap_or(env!("CARGO_BIN_EXE_toolspool").into());
        Self {
            sandbox: Sandbox::new(binary),
            provider: Provider::start(),
            variables: BTreeMap::new(),
            #[cfg(feature = "shared-store")]
            services: None,
        }
    }

    fn store(&self, retention: Retention) -> Store {
        #[cfg(feature = "shared-store")]
        if let Some(url) = self.variables.get("TOOLSPOOL_STORE") {
            let objects = Some(&*self.variables["TOOLSPOOL_OBJECTS"]);
            let shared =
                toolspool_store::Shared::new(url, objects, self.variables.clone()).unwrap();
            return shared.store(shared.tenant(), retention).unwrap();
        }
        Store::open(&self.sandbox.store(), retention).unwrap()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.sandbox.command(arguments);
        command.envs(&self.variables);
        command
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    fn gateway(&self, arguments: &[&str]) -> Gateway {
        Gateway::spawn(
            self.command(&["gateway", "--listen", "0", "--upstream", &self.provider.url])
                .args(arguments),
        )
    }

    /// Takes a turn that must end cleanly, and returns the results as the provider last received them.
    #[track_caller]
    fn sent(&self, client: &Caller, conversation: &Conversation) -> Vec<String> {
        assert_eq!(client.ask(conversation), Outcome::clean());
        self.received()
    }

    fn received(&self) -> Vec<String> {
        self.provider
            .take()
            .pop()
            .unwrap()
            .results
            .into_iter()
            .map(|result| result.text)
            .collect()
    }

    fn log(&self, arguments: &[&str]) -> Vec<Value> {
        let log = self
            .run(&[&["guard", "log", "--json"], arguments].concat())
            .ok()
            .stdout;
        log.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

#[cfg(feature = "shared-store")]
impl Rig {
    fn on(services: Services) -> Self {
        Self {
            variables: services.variables(),
            services: Some(services),
            ..Self::embedded()
        }
    }

    fn s3() -> Self {
        Self::on(Services::new())
    }

    fn files() -> Self {
        let mut rig = Self::s3();
        rig.set(
            "TOOLSPOOL_OBJECTS",
            format!("file://{}/shared objects", rig.sandbox.root().display()),
        );
        rig
    }

    fn services(&self) -> &Services {
        self.services.as_ref().unwrap()
    }

    fn set(&mut self, variable: &str, value: impl Into<String>) {
        self.variables.insert(variable.into(), value.into());
    }
}

/// Its agent has `read_result`.
fn opening(words: &str) -> Conversation {
    Conversation::new(Api::Anthropic, false, words).offering("mcp__toolspool__read_result")
}

fn is_stub(text: &str) -> bool {
    text.starts_with("[This result was withheld.")
}

fn steps(batch: &Value) -> Vec<&str> {
    batch["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["step"].as_str().unwrap())
        .collect()
}
