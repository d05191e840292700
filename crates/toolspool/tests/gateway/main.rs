//! The binary's gateway, between a client and the strict mock provider.

mod access;
mod bounds;
mod faults;
mod operators;
mod refusals;
mod streams;
mod transparency;

use serde_json::Value;
use toolspool_testkit::provider::{
    Answered, Api, Conversation, Gateway, Outcome, POISON, Provider, Seen,
};
use toolspool_testkit::{Sandbox, sandbox};

const WITHHELD: &str = "x-toolspool-withheld";

struct Rig {
    gateway: Gateway,
    provider: Provider,
    sandbox: Sandbox,
}

impl Rig {
    fn start(arguments: &[&str]) -> Self {
        Self::with_settings("", arguments)
    }

    /// `table` is the body of the settings file's `[gateway]`.
    fn with_settings(table: &str, arguments: &[&str]) -> Self {
        let (sandbox, provider) = (sandbox!(), Provider::start());
        sandbox.write(
            ".config/toolspool/config.toml",
            format!("[gateway]\n{table}"),
        );
        Self {
            gateway: Gateway::start(&sandbox, &provider, arguments),
            provider,
            sandbox,
        }
    }

    /// The old one is killed outright.
    fn restart(&mut self, arguments: &[&str]) {
        self.gateway = Gateway::start(&self.sandbox, &self.provider, arguments);
    }

    fn send(&self, conversation: &Conversation) -> Answered {
        Answered::to(self.gateway.client.turn(conversation))
    }

    /// Takes a turn that must end cleanly, and returns the results as the provider last received them.
    #[track_caller]
    fn sent(&self, conversation: &Conversation) -> Vec<String> {
        assert_eq!(self.gateway.client.ask(conversation), Outcome::clean());
        self.provider
            .take()
            .pop()
            .unwrap()
            .results
            .into_iter()
            .map(|result| result.text)
            .collect()
    }

    /// The one request that the provider has had since it was last asked.
    #[track_caller]
    fn only_request(&self) -> Seen {
        let mut seen = self.provider.take();
        assert_eq!(seen.len(), 1, "{seen:?}");
        seen.remove(0)
    }

    fn log(&self) -> Vec<Value> {
        let log = self.sandbox.run(&["guard", "log", "--json"]).ok().stdout;
        log.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Those of the newest batch.
    fn steps(&self) -> Vec<String> {
        let batch = self.log().pop().unwrap();
        batch["steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(|step| step["step"].as_str().unwrap().to_owned())
            .collect()
    }
}

/// A conversation of its own, whose one batch holds one result.
fn one_result(api: Api, streamed: bool, text: &str) -> Conversation {
    Conversation::new(
        api,
        streamed,
        &format!("{api:?} {streamed} {}", fastrand::u64(..)),
    )
    .round(&[("call_1", text)])
}

fn poisoned(api: Api, streamed: bool) -> Conversation {
    one_result(api, streamed, POISON)
}

fn is_stub(text: &str) -> bool {
    text.starts_with("[This result was withheld.")
}
