//! Remembers everything that toolspool has acknowledged, and checks that it is all still there.

use std::collections::HashSet;
use std::fs;

use fastrand::Rng;
use serde_json::Value;
use toolspool_testkit::Sandbox;
use toolspool_testkit::provider::{Api, Conversation, Gateway, Outcome, Provider};

use crate::turns::last_sent;
use crate::{ledger, tree};

/// The store that all victims share, and what they have promised about it so far.
pub struct History {
    pub sandbox: Sandbox,
    /// This generator decides the victims' inputs.
    pub random: Rng,
    /// The number of times that the project's files have been edited.
    pub edits: usize,
    acknowledged: Vec<Acknowledged>,
    /// This many of the acknowledged originals have already been read back with `read --raw`.
    read_through_cli: usize,
    /// One conversation that holds every batch that the gateway has settled.
    conversation: Conversation,
    /// The stub or view that the provider received for each result in `conversation`.
    replacements: Vec<String>,
}

/// An id that toolspool gave out.
struct Acknowledged {
    id: String,
    /// The original must start with these bytes. A command that was still running may have printed more.
    prefix: String,
}

impl History {
    pub fn new(sandbox: Sandbox, random: Rng) -> Self {
        Self {
            sandbox,
            random,
            edits: 0,
            acknowledged: Vec::new(),
            read_through_cli: 0,
            conversation: Conversation::new(Api::Chat, false, "everything"),
            replacements: Vec::new(),
        }
    }

    /// Records that the original with this id must start with `prefix`.
    pub fn record_id(&mut self, id: &str, prefix: &str) {
        self.acknowledged.push(Acknowledged {
            id: id.to_owned(),
            prefix: prefix.to_owned(),
        });
    }

    /// Records the bytes of `text` that a command's receipt counts. A missing receipt promises nothing.
    pub fn record_receipt(&mut self, receipt: &Value, text: &str) {
        if let Some(id) = receipt["id"].as_str()
            && let Some(bytes) = receipt["stdout_bytes"].as_u64()
        {
            self.record_id(id, &text[..bytes as usize]);
        }
    }

    /// Records that every later gateway must send `replacement` in place of this tool result.
    pub fn record_replacement(&mut self, call_id: &str, text: &str, replacement: String) {
        let conversation = self.conversation.clone();
        self.conversation = conversation.round(&[(call_id, text)]).assistant("Noted.");
        self.replacements.push(replacement);
    }

    pub fn distinct_ids(&self) -> usize {
        let ids: HashSet<&String> = self.acknowledged.iter().map(|one| &one.id).collect();
        ids.len()
    }

    pub fn replacement_count(&self) -> usize {
        self.replacements.len()
    }

    /// Asserts that no process is left, and that nothing acknowledged has been lost or changed.
    pub fn assert_intact(&mut self) {
        // Listing also starts a toolspool process, whose recovery ends the commands that a dead supervisor left.
        assert!(
            tree::eventually(|| !ledger::has_running_command(&self.sandbox)),
            "a command still runs: {}",
            self.sandbox.run(&["list"]).stdout
        );
        tree::assert_no_descendants();
        ledger::assert_verifies(&self.sandbox);

        self.assert_originals_unchanged();
        self.assert_replacements_unchanged();
    }

    /// Does what [`Self::assert_intact`] does, but reads every original with `read --raw` again.
    pub fn assert_intact_through_cli(&mut self) {
        self.read_through_cli = 0;
        self.assert_intact();
    }

    fn assert_originals_unchanged(&mut self) {
        for (index, Acknowledged { id, prefix }) in self.acknowledged.iter().enumerate() {
            // Starting a process for every original after every kill would be slow, so older ones are read from disk.
            let original = if index < self.read_through_cli {
                fs::read(ledger::original_path(&self.sandbox, id)).unwrap()
            } else {
                self.sandbox.original(id)
            };
            assert!(original.starts_with(prefix.as_bytes()), "{id} has changed");
        }
        self.read_through_cli = self.acknowledged.len();
    }

    fn assert_replacements_unchanged(&self) {
        let provider = Provider::start();
        let gateway = Gateway::start(&self.sandbox, &provider, &[]);
        assert_eq!(gateway.client.ask(&self.conversation), Outcome::clean());
        assert!(
            last_sent(&provider) == self.replacements,
            "a stub or a view has changed"
        );
    }
}
