//! The binary's gateway, between a client and the strict mock provider.

mod access;
mod apis;
mod bounds;
mod faults;
mod history;
mod operators;
mod refusals;
mod rejections;
mod simulation;
mod streams;
mod transparency;

use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use toolspool_testkit::provider::{
    Answered, Api, Conversation, Gate, Gateway, Outcome, POISON, Provider, RUNTIME, Reply, Seen,
};
use toolspool_testkit::{Sandbox, sandbox};

const WITHHELD_HEADER: &str = "x-toolspool-withheld";

const SETTINGS_FILE: &str = ".config/toolspool/config.toml";

/// A running gateway, its provider, and the sandbox that has its store.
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
        let sandbox = sandbox!();
        let provider = Provider::start();
        sandbox.write(SETTINGS_FILE, format!("[gateway]\n{table}"));
        Self {
            gateway: Gateway::start(&sandbox, &provider, arguments),
            provider,
            sandbox,
        }
    }

    /// Starts a new gateway, and kills the old one without a shutdown.
    fn restart(&mut self, arguments: &[&str]) {
        self.gateway = Gateway::start(&self.sandbox, &self.provider, arguments);
    }

    /// The request for the conversation's next turn, not yet sent.
    fn turn(&self, conversation: &Conversation) -> RequestBuilder {
        self.gateway.client.turn(conversation)
    }

    fn send(&self, conversation: &Conversation) -> Answered {
        Answered::to(self.turn(conversation))
    }

    fn ask(&self, conversation: &Conversation) -> Outcome {
        self.gateway.client.ask(conversation)
    }

    fn get(&self, path: &str) -> Answered {
        Answered::to(self.gateway.client.request(Method::GET, path))
    }

    fn post(&self, path: &str, body: String) -> Answered {
        Answered::to(self.gateway.client.post(path, body))
    }

    /// Takes a turn that must end cleanly, and returns the results as the provider last received them.
    #[track_caller]
    fn sent(&self, conversation: &Conversation) -> Vec<String> {
        assert_eq!(self.ask(conversation), Outcome::clean());
        let last_request = self.provider.take().pop().unwrap();
        let results = last_request.results.into_iter();
        results.map(|result| result.text).collect()
    }

    /// The first result of [`Self::sent`].
    #[track_caller]
    fn first_sent(&self, conversation: &Conversation) -> String {
        self.sent(conversation).remove(0)
    }

    /// Sends a turn, and hangs up before the provider has answered.
    fn interrupt(&self, conversation: &Conversation) {
        let gate = Gate::default();
        self.provider.next(Reply::stream().wait(&gate));
        let request = RUNTIME.spawn(Answered::receive(self.turn(conversation)));
        gate.until_waiting(1);
        request.abort();
        gate.until_waiting(0);
        self.provider.take();
    }

    /// The one request that the provider has had since it was last asked.
    #[track_caller]
    fn only_request(&self) -> Seen {
        let mut seen = self.provider.take();
        assert_eq!(seen.len(), 1, "{seen:?}");
        seen.remove(0)
    }

    /// The records of `toolspool guard log`, oldest first.
    fn log(&self) -> Vec<Value> {
        let log = self.sandbox.run(&["guard", "log", "--json"]).ok().stdout;
        log.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    fn newest_batch(&self) -> Value {
        self.log().pop().unwrap()
    }

    /// The steps of the newest batch.
    fn steps(&self) -> Vec<String> {
        let batch = self.newest_batch();
        let records = batch["steps"].as_array().unwrap();
        records
            .iter()
            .map(|record| record["step"].as_str().unwrap().to_owned())
            .collect()
    }
}

/// A new conversation, unlike any other, whose one batch holds one result.
fn one_result(api: Api, streamed: bool, text: &str) -> Conversation {
    let opening = format!("{api:?} {streamed} {}", fastrand::u64(..));
    Conversation::new(api, streamed, &opening).round(&[("call_1", text)])
}

/// A new conversation whose one result the provider refuses.
fn poisoned(api: Api, streamed: bool) -> Conversation {
    one_result(api, streamed, POISON)
}

/// A stream that sends some content, waits at `gate`, and then refuses.
fn late_refusal(api: Api, gate: &Gate) -> Reply {
    let events = Outcome::late_refusal().events(api);
    Reply::stream()
        .then(events.before_content + &events.content)
        .wait(gate)
        .then(events.after_content)
}

fn is_stub(text: &str) -> bool {
    text.starts_with("[This result was withheld.")
}
