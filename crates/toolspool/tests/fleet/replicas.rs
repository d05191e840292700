//! Replicas under load and under fire.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use toolspool_records::batches::{Selection, State, Step};
use toolspool_store::Retention;
use toolspool_testkit::process::TIMEOUT;
use toolspool_testkit::provider::{
    Answered, Api, Caller, Conversation, Outcome, POISON, RUNTIME, build_log,
};
use toolspool_testkit::relay::Relay;
use toolspool_testkit::services::Services;
use toolspool_view::Source;
use toolspool_view::bytes_of;

use crate::{Rig, is_stub};

const CONVERSATIONS: usize = 200;
const TURNS: usize = 4;
const AGENTS: usize = 20;

/// As SDKs wait before they try again.
const BACK_OFF: Duration = Duration::from_millis(50);

/// Round robin, for clients that try again after a broken connection or a 503.
struct Balancer {
    replicas: Vec<Caller>,
    next: AtomicUsize,
    broken: AtomicUsize,
    unavailable: AtomicUsize,
}

impl Balancer {
    /// The provider answers a changed prefix with a 400, which fails this.
    fn ask(&self, conversation: &Conversation) {
        let started = Instant::now();
        while started.elapsed() < 2 * TIMEOUT {
            let replica = &self.replicas[self.next.fetch_add(1, Relaxed) % self.replicas.len()];
            match RUNTIME.block_on(Answered::receive(replica.turn(conversation))) {
                Err(_) => _ = self.broken.fetch_add(1, Relaxed),
                Ok(answer) if answer.status == 503 => {
                    self.unavailable.fetch_add(1, Relaxed);
                    std::thread::sleep(BACK_OFF);
                }
                Ok(answer) => return assert_eq!(answer.outcome(conversation), Outcome::clean()),
            }
        }
        panic!("service did not return");
    }
}

/// Every conversation has one result that needs a view, and every second one a refusal.
fn result(conversation: usize, turn: usize) -> String {
    let log = build_log(
        (conversation * TURNS + turn) as u64,
        if turn == conversation % TURNS {
            6000
        } else {
            300
        },
    );
    if conversation.is_multiple_of(2) && turn == conversation / 2 % TURNS {
        log + POISON
    } else {
        log
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn three_replicas_outlive_a_kill_and_a_crash_of_postgres() {
    let rig = Rig::on(Services::alone());
    let mut gateways = Vec::from([(); 3].map(|()| rig.gateway(&["--budget", "2k"])));
    let replicas = gateways
        .iter()
        .map(|gateway| gateway.client.clone())
        .collect();
    let balancer = &Balancer {
        replicas,
        next: 0.into(),
        broken: 0.into(),
        unavailable: 0.into(),
    };
    let (ways, (taken, turns)) = (&Vec::from_iter(Api::every_way()), channel());
    std::thread::scope(|scope| {
        for agent in 0..AGENTS {
            let taken = taken.clone();
            scope.spawn(move || {
                for number in (agent..CONVERSATIONS).step_by(AGENTS) {
                    let (api, streamed) = ways[number / 2 % ways.len()];
                    let mut conversation =
                        Conversation::new(api, streamed, &format!("task {number}"));
                    for turn in 0..TURNS {
                        conversation = conversation
                            .round(&[(&format!("call_{number}_{turn}"), &result(number, turn))]);
                        balancer.ask(&conversation);
                        taken.send(()).unwrap();
                    }
                    balancer.ask(&conversation.assistant("Done.").user("Thanks."));
                }
            });
        }
        drop(taken);
        turns.iter().take(CONVERSATIONS).for_each(drop);
        drop(gateways.pop());
        turns.iter().take(CONVERSATIONS).for_each(drop);
        rig.services().crash_postgres();
    });
    let (broken, unavailable) = (
        balancer.broken.load(Relaxed),
        balancer.unavailable.load(Relaxed),
    );
    assert!(
        broken > 0 && unavailable > 0,
        "the faults were not felt: {broken} broken, {unavailable} unavailable"
    );

    // Even in attempts that no model answered, each result had one form, or that and then one stub.
    let mut forms: HashMap<(String, bool), HashSet<String>> = HashMap::new();
    for received in rig
        .provider
        .take()
        .into_iter()
        .flat_map(|seen| seen.results)
    {
        forms
            .entry((received.call_id, is_stub(&received.text)))
            .or_default()
            .insert(received.text);
    }
    assert_eq!(forms.len(), CONVERSATIONS * TURNS + CONVERSATIONS / 2);
    assert!(forms.values().all(|texts| texts.len() == 1));

    let store = rig.store(Retention::default());
    let batches = store.batches(Selection::All, u32::MAX).unwrap();
    assert_eq!(batches.len(), CONVERSATIONS * TURNS);
    for batch in batches {
        let [member] = &batch.results[..] else {
            panic!("{batch:?}")
        };
        let place = Vec::from_iter(
            member
                .call_id
                .split('_')
                .filter_map(|number| number.parse().ok()),
        );
        let (expected, original) = (
            result(place[0], place[1]),
            store.original(&member.id).unwrap(),
        );
        assert_eq!(
            bytes_of(&original.reader(None), 0..original.reader(None).len()).unwrap(),
            expected.as_bytes()
        );
        let retries = batch
            .steps
            .iter()
            .filter(|step| step.step == Step::Retried)
            .count();
        let poisoned = expected.contains(POISON);
        assert_eq!(
            (batch.state, retries),
            if poisoned {
                (State::Withheld, 1)
            } else {
                (State::Accepted, 0)
            }
        );
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn a_turn_runs_the_same_statements_however_long_the_history() {
    /// The message that ends each statement in PostgreSQL's protocol.
    const SYNC: &[u8] = b"S\0\0\0\x04";
    let mut rig = Rig::s3();
    let relay = Relay::to(rig.services().postgres_port);
    rig.set("TOOLSPOOL_STORE", rig.services().url(relay.port));
    // In this process, with no retention beside it, all goes over one connection.
    let guard = toolspool::guard::Guard::new(rig.store(Retention::default()), Default::default());
    let ids = Vec::from_iter((0..2000).map(|number| format!("call_{number}")));
    let results = Vec::from_iter(ids.iter().map(|call_id| toolspool::guard::ToolResult {
        call_id,
        ..Default::default()
    }));
    let statements = |answered: usize, all: usize| {
        relay.take();
        let request = toolspool::guard::Request {
            results: &results[..all],
            answered,
            ..Default::default()
        };
        guard.accept(&mut guard.prepare(&request).unwrap()).unwrap();
        relay
            .take()
            .bytes
            .windows(SYNC.len())
            .filter(|bytes| *bytes == SYNC)
            .count()
    };
    // Of two turns, at most one also has the connection plan its statements anew.
    let after = |turns: usize| {
        let new = statements(turns, turns + 1).min(statements(turns + 1, turns + 2));
        (
            new,
            statements(turns + 2, turns + 2).min(statements(turns + 2, turns + 2)),
        )
    };
    let short = after(0);
    for turn in 2..100 {
        statements(turn, turn + 1);
    }
    statements(100, 1998);
    assert_eq!(after(1998), short);
    assert_eq!(short.1, 1);
}
