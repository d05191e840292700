//! The gateway's budgets, and the number of batches that it withholds from one request.

use fastrand::Rng;
use toolspool_testkit::provider::{
    Api, Caller, Conversation, Outcome, POISON, Provider, build_log,
};

use super::capped::{self, GATEWAY_MIB};
use crate::check::{KIB, Options};
use crate::turns::{call_id, last_sent};

const RESULT_BUDGET: usize = 64 * KIB;
const FILE_BUDGET: usize = 128 * KIB;
const BATCH_BUDGET: usize = 192 * KIB;
const MAX_WITHHELD_BATCHES: u64 = 3;

pub fn check(options: &Options) -> String {
    let (_sandbox, provider, gateway) = capped::gateway(options, GATEWAY_MIB);
    let mut sender = BatchSender {
        gateway: &gateway.client,
        provider: &provider,
        random: options.random(),
    };

    sender.assert_budget("shell", 1, RESULT_BUDGET);
    sender.assert_budget("mcp__fs__read_file", 1, FILE_BUDGET);
    sender.assert_budget("shell", 4, BATCH_BUDGET);

    let wide_batch = vec![4000; options.short_or_full(60, 500)];
    assert!(sender.send("shell", &wide_batch) <= BATCH_BUDGET);

    withheld_batches(&gateway.client);
    "a result, a file, a batch, a wide batch, withheld batches".into()
}

struct BatchSender<'a> {
    gateway: &'a Caller,
    provider: &'a Provider,
    random: Rng,
}

impl BatchSender<'_> {
    /// Asserts that a batch of exactly `budget` bytes passes whole, and that a batch with one more byte is cut.
    #[track_caller]
    fn assert_budget(&mut self, tool: &str, results: usize, budget: usize) {
        let mut sizes = vec![budget / results; results];
        assert_eq!(self.send(tool, &sizes), budget);
        sizes[0] += 1;
        assert!(self.send(tool, &sizes) <= budget);
    }

    /// Sends a new batch whose results have these sizes, and returns how many of their bytes reached the provider.
    fn send(&mut self, tool: &str, sizes: &[usize]) -> usize {
        let mut results = Vec::new();
        for &size in sizes {
            let id = call_id(self.random.u64(..));
            let text = build_log(self.random.u64(..), size);
            results.push((id, text));
        }
        let round: Vec<(&str, &str)> = results
            .iter()
            .map(|(id, text)| (id.as_str(), text.as_str()))
            .collect();

        let (first_id, _) = round[0];
        let conversation = Conversation::new(Api::Chat, false, first_id).round_of(tool, &round);
        self.gateway.ask(&conversation);
        last_sent(self.provider).concat().len()
    }
}

/// Once a conversation has the maximum of withheld batches, the client gets the provider's refusal.
fn withheld_batches(gateway: &Caller) {
    let mut conversation = Conversation::new(Api::Anthropic, true, "refused again and again");
    for batch in 1..=MAX_WITHHELD_BATCHES + 1 {
        conversation = conversation
            .assistant("Again.")
            .round(&[(&call_id(batch), POISON)]);
        let expected = if batch <= MAX_WITHHELD_BATCHES {
            Outcome::clean()
        } else {
            Outcome::refusal()
        };
        assert_eq!(gateway.ask(&conversation), expected);
    }
}
