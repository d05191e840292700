//! The set-up that every test starts from.

use std::collections::BTreeMap;
#[cfg(feature = "shared-store")]
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use toolspool_store::{Retention, Store};
use toolspool_testkit::provider::{Caller, Conversation, Gateway, Outcome, Provider};
#[cfg(feature = "shared-store")]
use toolspool_testkit::services::Services;
use toolspool_testkit::{Ran, Sandbox};

/// A store on one backend, with a mock provider for its gateways.
pub struct Rig {
    /// A command that is run through the sandbox itself always uses the embedded store.
    pub sandbox: Sandbox,
    pub provider: Provider,
    /// The environment variables that lead the rig's commands to its store.
    pub variables: BTreeMap<String, String>,
    #[cfg(feature = "shared-store")]
    services: Option<Services>,
}

impl Rig {
    /// Uses an embedded store. `TOOLSPOOL_TEST_BINARY` may name another build to test, such as an installed one.
    pub fn embedded() -> Self {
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

    /// Opens the rig's store in this process.
    pub fn store(&self, retention: Retention) -> Store {
        #[cfg(feature = "shared-store")]
        if let Some(url) = self.variables.get("TOOLSPOOL_STORE") {
            let objects = Some(self.variables["TOOLSPOOL_OBJECTS"].as_str());
            let shared =
                toolspool_store::Shared::new(url, objects, self.variables.clone()).unwrap();
            return shared.store(shared.tenant(), retention).unwrap();
        }
        Store::open(&self.sandbox.store(), retention).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.sandbox.command(arguments);
        command.envs(&self.variables);
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// Returns the command for a gateway in front of the rig's provider.
    pub fn gateway_command(&self, arguments: &[&str]) -> Command {
        let upstream = &self.provider.url;
        let mut command = self.command(&["gateway", "--listen", "0", "--upstream", upstream]);
        command.args(arguments);
        command
    }

    pub fn gateway(&self, arguments: &[&str]) -> Gateway {
        Gateway::spawn(&mut self.gateway_command(arguments))
    }

    /// Takes a turn that must end cleanly, and returns the results as the provider last received them.
    #[track_caller]
    pub fn send(&self, client: &Caller, conversation: &Conversation) -> Vec<String> {
        assert_eq!(client.ask(conversation), Outcome::clean());
        self.received()
    }

    /// Returns the results in the last request that the provider received.
    pub fn received(&self) -> Vec<String> {
        let request = self.provider.take().pop().unwrap();
        request
            .results
            .into_iter()
            .map(|result| result.text)
            .collect()
    }

    /// Returns the batches that `guard log` lists.
    pub fn guard_log(&self, arguments: &[&str]) -> Vec<Value> {
        let arguments = [&["guard", "log", "--json"], arguments].concat();
        let log = self.run(&arguments).ok().stdout;
        log.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Asserts that the store is sound, and that it holds this many results.
    #[track_caller]
    pub fn assert_verifies(&self, results: u64) {
        let verdict = self.run(&["verify", "--json"]).ok().json();
        assert_eq!(verdict["results"], results);
    }
}

#[cfg(feature = "shared-store")]
impl Rig {
    /// Uses PostgreSQL and S3 on the given servers.
    pub fn on(services: Services) -> Self {
        Self {
            variables: services.variables(),
            services: Some(services),
            ..Self::embedded()
        }
    }

    /// Uses PostgreSQL and S3.
    pub fn s3() -> Self {
        Self::on(Services::new())
    }

    /// Uses PostgreSQL, and a directory for the objects.
    pub fn files() -> Self {
        let mut rig = Self::s3();
        let url = format!("file://{}", rig.objects_directory().display());
        rig.set("TOOLSPOOL_OBJECTS", url);
        rig
    }

    /// Uses PostgreSQL behind a pooler, and a directory for the objects.
    pub fn pooled() -> Self {
        let mut rig = Self::files();
        rig.set("TOOLSPOOL_STORE", rig.services().pooled_url());
        rig
    }

    pub fn services(&self) -> &Services {
        self.services.as_ref().unwrap()
    }

    pub fn database_url(&self) -> &str {
        &self.variables["TOOLSPOOL_STORE"]
    }

    /// Returns the directory that [`Rig::files`] gives to `--objects`.
    pub fn objects_directory(&self) -> PathBuf {
        self.sandbox.root().join("shared objects")
    }

    /// Returns the directory in which a rig from [`Rig::files`] has the default tenant's originals.
    pub fn originals_directory(&self) -> PathBuf {
        let ledger_id = self
            .services()
            .sql("SELECT id FROM toolspool_default.format");
        self.objects_directory().join("default").join(ledger_id)
    }

    /// Sets an environment variable for the rig's commands.
    pub fn set(&mut self, variable: &str, value: impl Into<String>) {
        self.variables.insert(variable.into(), value.into());
    }
}
