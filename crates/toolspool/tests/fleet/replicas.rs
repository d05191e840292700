//! Replicas under load, while a process is killed and PostgreSQL crashes.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use toolspool_guard::{Guard, Request, ToolResult};
use toolspool_records::batches::{BatchRecord, Selection, State, Step};
use toolspool_store::{Retention, Store};
use toolspool_testkit::provider::{
    Answered, Api, Caller, Conversation, Gateway, Outcome, POISON, Provider, RUNTIME, build_log,
};
use toolspool_testkit::relay::Relay;
use toolspool_testkit::services::Services;
use toolspool_testkit::wait::MAX_WAIT;
use toolspool_view::{Source, bytes_of};

use crate::{Rig, is_stub};

const CONVERSATIONS: usize = 200;
const TURNS: usize = 4;
const AGENTS: usize = 20;

/// A client waits this long after a 503, as the vendors' SDKs wait before they try again.
const BACK_OFF: Duration = Duration::from_millis(50);

/// A round-robin load balancer, whose clients try again after a broken connection or a 503.
#[derive(Default)]
struct Balancer {
    replicas: Vec<Caller>,
    requests: AtomicUsize,
    broken: AtomicUsize,
    unavailable: AtomicUsize,
}

impl Balancer {
    fn over(gateways: &[Gateway]) -> Self {
        let replicas = gateways.iter().map(|gateway| gateway.client.clone());
        Self {
            replicas: replicas.collect(),
            ..Self::default()
        }
    }

    /// Takes a turn that must end cleanly. A changed prefix fails it, since the provider answers that with a 400.
    fn ask(&self, conversation: &Conversation) {
        let deadline = Instant::now() + MAX_WAIT;
        while Instant::now() < deadline {
            let number = self.requests.fetch_add(1, Relaxed);
            let replica = &self.replicas[number % self.replicas.len()];
            match RUNTIME.block_on(Answered::receive(replica.turn(conversation))) {
                Err(_) => {
                    self.broken.fetch_add(1, Relaxed);
                }
                Ok(answer) if answer.status == 503 => {
                    self.unavailable.fetch_add(1, Relaxed);
                    std::thread::sleep(BACK_OFF);
                }
                Ok(answer) => {
                    assert_eq!(answer.outcome(conversation), Outcome::clean());
                    return;
                }
            }
        }
        panic!("service did not return");
    }
}

/// Returns the tool result of one turn. Every conversation has one result that needs a view, and
/// every second conversation has one that is refused.
fn result_of(conversation: usize, turn: usize) -> String {
    let needs_view = turn == conversation % TURNS;
    let is_refused = conversation.is_multiple_of(2) && turn == conversation / 2 % TURNS;

    let seed = (conversation * TURNS + turn) as u64;
    let bytes = if needs_view { 6000 } else { 300 };
    let mut log = build_log(seed, bytes);
    if is_refused {
        log += POISON;
    }
    log
}

/// Holds one agent's share of the conversations, and reports each turn that has a new result.
fn run_agent(agent: usize, balancer: &Balancer, progress: &Sender<()>) {
    let ways: Vec<_> = Api::every_way().collect();
    for number in (agent..CONVERSATIONS).step_by(AGENTS) {
        let (api, streamed) = ways[number / 2 % ways.len()];
        let mut conversation = Conversation::new(api, streamed, &format!("task {number}"));
        for turn in 0..TURNS {
            let call_id = format!("call_{number}_{turn}");
            conversation = conversation.round(&[(&call_id, &result_of(number, turn))]);
            balancer.ask(&conversation);
            progress.send(()).unwrap();
        }
        balancer.ask(&conversation.assistant("Done.").user("Thanks."));
    }
}

fn wait_for_turns(progress: &Receiver<()>, turns: usize) {
    for _ in 0..turns {
        progress.recv_timeout(MAX_WAIT).unwrap();
    }
}

/// Asserts that each result was sent in one form, or in one form and then as one stub. This also
/// covers the attempts that no model answered.
fn assert_one_form_for_each_result(provider: &Provider) {
    let mut forms: HashMap<(String, bool), HashSet<String>> = HashMap::new();
    for request in provider.take() {
        for result in request.results {
            let key = (result.call_id, is_stub(&result.text));
            forms.entry(key).or_default().insert(result.text);
        }
    }
    assert_eq!(forms.len(), CONVERSATIONS * TURNS + CONVERSATIONS / 2);
    assert!(forms.values().all(|texts| texts.len() == 1));
}

/// Asserts that a batch's original is whole, and that the batch was retried once if it was refused.
fn assert_stored_and_settled(store: &Store, batch: &BatchRecord) {
    let [member] = &batch.results[..] else {
        panic!("{batch:?}")
    };
    let numbers = member.call_id.strip_prefix("call_").unwrap();
    let (conversation, turn) = numbers.split_once('_').unwrap();
    let expected = result_of(conversation.parse().unwrap(), turn.parse().unwrap());

    // A result that passed whole is not stored.
    let has_stand_in = expected.len() > 2048 || expected.contains(POISON);
    assert_eq!(member.id.is_some(), has_stand_in, "{batch:?}");
    if let Some(id) = &member.id {
        let original = store.original(id).unwrap();
        let reader = original.reader(None);
        let stored = bytes_of(&reader, 0..reader.len()).unwrap();
        assert_eq!(stored, expected.as_bytes());
    }

    let retries = batch.steps.iter().filter(|step| step.step == Step::Retried);
    if expected.contains(POISON) {
        assert_eq!(batch.state, State::Withheld);
        assert_eq!(retries.count(), 1);
    } else {
        assert_eq!(batch.state, State::Accepted);
        assert_eq!(retries.count(), 0);
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn three_replicas_outlive_a_kill_and_a_crash_of_postgres() {
    let rig = Rig::on(Services::alone());
    let mut gateways: Vec<_> = (0..3).map(|_| rig.gateway(&["--budget", "2k"])).collect();
    let balancer = &Balancer::over(&gateways);

    let (sender, progress) = channel();
    std::thread::scope(|scope| {
        for agent in 0..AGENTS {
            let sender = sender.clone();
            scope.spawn(move || run_agent(agent, balancer, &sender));
        }
        drop(sender);

        wait_for_turns(&progress, CONVERSATIONS);
        // Dropping a gateway kills its process.
        gateways.pop();
        wait_for_turns(&progress, CONVERSATIONS);
        rig.services().crash_postgres();
    });
    assert!(balancer.broken.load(Relaxed) > 0, "no client felt the kill");
    assert!(
        balancer.unavailable.load(Relaxed) > 0,
        "no client felt the crash"
    );

    assert_one_form_for_each_result(&rig.provider);
    let store = rig.store(Retention::default());
    let batches = store.batches(Selection::All, u32::MAX).unwrap();
    assert_eq!(batches.len(), CONVERSATIONS * TURNS);
    for batch in &batches {
        assert_stored_and_settled(&store, batch);
    }
}

/// How many SQL statements a turn runs.
#[derive(Debug, PartialEq)]
struct Statements {
    with_new_result: usize,
    without_new_result: usize,
}

#[test]
#[ignore = "needs .ci/services"]
fn a_turn_runs_the_same_statements_however_long_the_history() {
    /// The message that ends each statement in PostgreSQL's protocol.
    const SYNC: &[u8] = b"S\0\0\0\x04";

    let mut rig = Rig::s3();
    let relay = Relay::to(rig.services().postgres_port);
    rig.set("TOOLSPOOL_STORE", rig.services().url(relay.port));
    // A guard in this process runs no retention beside its turns, so it uses one connection.
    let guard = Guard::new(rig.store(Retention::default()), Default::default());

    let call_ids: Vec<_> = (0..2000).map(|number| format!("call_{number}")).collect();
    let results: Vec<_> = call_ids
        .iter()
        .map(|call_id| ToolResult {
            call_id,
            ..Default::default()
        })
        .collect();

    // Takes a turn with `total` results, of which `answered` are old, and counts its statements.
    let take_turn = |answered: usize, total: usize| {
        relay.take();
        let request = Request {
            results: &results[..total],
            answered,
            ..Default::default()
        };
        let mut plan = guard.prepare(&request).unwrap();
        guard.accept(&mut plan).unwrap();
        let sent = relay.take().bytes;
        let windows = sent.windows(SYNC.len());
        windows.filter(|bytes| *bytes == SYNC).count()
    };
    let statements_after = |turns: usize| Statements {
        with_new_result: take_turn(turns + 1, turns + 2),
        without_new_result: take_turn(turns + 2, turns + 2),
    };

    take_turn(0, 1);
    let at_the_start = statements_after(0);
    for turn in 2..100 {
        take_turn(turn, turn + 1);
    }
    take_turn(100, 1999);
    assert_eq!(statements_after(1998), at_the_start);
    // They are one query, and the `BEGIN` and `COMMIT` that are sent with it.
    assert_eq!(at_the_start.without_new_result, 3);
}
