//! Runs many MCP servers on one store, while a gateway works and retention sweeps without pause.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use toolspool_testkit::provider::{Api, Gateway, Outcome, POISON, Provider, build_log, id_in};
use toolspool_testkit::{Client, Sandbox};

use crate::check::{MIB, Options};
use crate::threads::in_parallel;
use crate::tree;
use crate::turns::{last_sent, one_result};

const SERVERS: usize = 32;
const COMMANDS_PER_SERVER: usize = 2;

/// An id that was given out, and the text that must be stored under it.
struct Stored {
    id: String,
    text: String,
}

pub fn check(options: &Options) -> String {
    let sandbox = options.sandbox();
    let servers = in_parallel(0..SERVERS as u64, |number| Server::start(&sandbox, number));

    let is_done = AtomicBool::new(false);
    let (outputs, withheld) = std::thread::scope(|scope| {
        let sweeper = scope.spawn(|| sweep_and_withhold(&sandbox, &is_done));
        // The servers run under a thread of their own, so that the sweeper is stopped even if one of them panics.
        let workers = scope.spawn(|| in_parallel(servers, |server| server.run_rounds(options)));
        let outputs = workers.join();
        is_done.store(true, Ordering::Relaxed);
        (outputs.unwrap(), sweeper.join().unwrap())
    });
    let sweeps = withheld.len();
    let stored: Vec<Stored> = outputs.into_iter().flatten().chain(withheld).collect();

    tree::assert_no_descendants();
    assert_nothing_is_lost(&sandbox, &stored);
    format!(
        "{SERVERS} servers, 64 commands at once, {} results and {sweeps} sweeps: no error, no record lost",
        stored.len()
    )
}

fn assert_nothing_is_lost(sandbox: &Sandbox, stored: &[Stored]) {
    let distinct_ids: HashSet<&String> = stored.iter().map(|one| &one.id).collect();
    assert_eq!(distinct_ids.len(), stored.len());

    for Stored { id, text } in stored {
        assert!(sandbox.original(id) == text.as_bytes(), "{id} has changed");
    }

    // The commands that were still running at the end have records too.
    let records = stored.len() + SERVERS * COMMANDS_PER_SERVER;
    let report = sandbox.run(&["verify", "--json"]).ok().json();
    assert_eq!(report["results"], records, "records were lost or left");
}

/// An MCP server that always has [`COMMANDS_PER_SERVER`] commands running.
struct Server {
    client: Client,
    number: u64,
    running_ids: [String; COMMANDS_PER_SERVER],
}

impl Server {
    fn start(sandbox: &Sandbox, number: u64) -> Self {
        let mut client = sandbox.mcp(&["--max-store", "1"]);
        let running_ids = std::array::from_fn(|_| start_cat(&mut client));
        Self {
            client,
            number,
            running_ids,
        }
    }

    /// In each round, one command gets a text to print and ends, and a new command takes its place.
    fn run_rounds(mut self, options: &Options) -> Vec<Stored> {
        let rounds: u64 = options.short_or_full(2, 40);
        let mut stored = Vec::new();
        for round in 0..rounds {
            let slot = round as usize % COMMANDS_PER_SERVER;
            let id = self.running_ids[slot].clone();
            let text = build_log(options.seed ^ (self.number << 32 | round), 5000);

            let input = json!({"id": id, "text": text, "eof": true, "until": "never"});
            let ended = self.client.call("send_input", input);
            assert_eq!(ended.receipt["status"], "exited", "{}", ended.text);

            self.running_ids[slot] = start_cat(&mut self.client);
            stored.push(Stored { id, text });
        }
        stored
    }
}

/// Starts a `cat` that waits for input, and returns its id.
fn start_cat(client: &mut Client) -> String {
    let arguments = json!({"argv": ["cat"], "stdin": true, "wait_ms": 0});
    let started = client.call("run_command", arguments);
    assert_eq!(started.receipt["status"], "running", "{}", started.text);
    started.id().to_owned()
}

/// Each round gives retention a large result to remove, and the guard a result to withhold. This runs at least one
/// round, and returns the withheld results.
fn sweep_and_withhold(sandbox: &Sandbox, is_done: &AtomicBool) -> Vec<Stored> {
    let provider = Provider::start();
    let gateway = Gateway::start(sandbox, &provider, &[]);

    let mut withheld = Vec::new();
    while withheld.is_empty() || !is_done.load(Ordering::Relaxed) {
        let large = sandbox.run_with_input(&["view", "--json"], vec![0; MIB + 1]);

        let round = withheld.len() as u64;
        let text = format!("{POISON} {round}");
        let conversation = one_result(Api::Chat, true, round, &text);
        assert_eq!(gateway.client.ask(&conversation), Outcome::clean());
        let id = id_in(&last_sent(&provider)[0]).to_owned();
        withheld.push(Stored { id, text });

        sandbox.run(&["prune", "--max-store", "1"]).ok();
        // Another process's sweep may have removed the large result before `view` could print its id.
        if !large.stderr.contains("expired") {
            sandbox.run(&["read", &large.id()]).fails_with("expired");
        }
    }
    withheld
}
