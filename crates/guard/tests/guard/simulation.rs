//! Hosts that race, abort and crash at random, and a provider that checks every request that reaches it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use toolspool_guard::{
    BatchId, BatchRecord, Decision, Form, Guard, Ledger, Plan, Policy, Remedy, Selection, State,
    Step,
};
use toolspool_records::batches::{Change, Identity, Known, NewBatch, OwnResult};
use toolspool_records::{Origin, Record, ResultId};
use toolspool_store::Syncing;
use toolspool_store::{Error, Result, Store};

use crate::{Host, id_in, lines, refusal, request, result};

/// A ledger whose host may die just before or just after any call, and which lets a rival in before a batch is staged.
struct Frail<'a> {
    store: &'a Store,
    random: RefCell<Rng>,
    rival: Option<&'a dyn Fn()>,
}

impl Frail<'_> {
    fn around<T>(&self, call: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let survive = || {
            if self.random.borrow_mut().u8(..40) == 0 {
                Err(Error::Ledger("crash".into()))
            } else {
                Ok(())
            }
        };
        survive()?;
        let outcome = call(self.store).unwrap();
        survive().map(|()| outcome)
    }
}

impl Ledger for Frail<'_> {
    fn recall(&self, identities: &[Identity]) -> Result<Vec<Known>> {
        self.around(|store| store.recall(identities))
    }
    fn recall_batch(&self, batch: &BatchId) -> Result<Vec<Known>> {
        self.around(|store| store.recall_batch(batch))
    }
    fn own_results(&self, ids: &[ResultId]) -> Result<Vec<OwnResult>> {
        self.around(|store| store.own_results(ids))
    }
    fn batches(&self, selection: Selection, most: u32) -> Result<Vec<BatchRecord>> {
        self.around(|store| store.batches(selection, most))
    }
    fn write_originals(&self, originals: &[(Origin, &[u8])]) -> Result<(Vec<Record>, Syncing)> {
        self.around(|store| store.write_originals(originals))
    }
    fn stage(&self, batch: &NewBatch, originals: Syncing) -> Result<bool> {
        self.rival.inspect(|rival| rival());
        self.around(|store| store.stage(batch, originals))
    }
    fn advance(&self, batches: &[BatchId], change: Change) -> Result<Vec<BatchId>> {
        self.around(|store| store.advance(batches, change))
    }
    fn read(&self, id: &ResultId) -> Result<Vec<u8>> {
        self.around(|store| store.read(id))
    }
    fn file(&self, id: &ResultId) -> Option<String> {
        self.store.file(id)
    }
}

/// Every call id and text is its own.
#[derive(Clone, Default)]
struct Conversation {
    results: Vec<(String, String)>,
    answered: usize,
}

struct World {
    host: Host,
    random: Rng,
    conversations: Vec<Conversation>,
    in_flight: Vec<(usize, Conversation, Plan)>,
    /// By call id: the form before any withholding, and the stub.
    forms: HashMap<(String, bool), Form>,
    retried: HashSet<BatchId>,
    calls: usize,
}

impl World {
    /// Each step runs on a new guard with new settings, as after a restart or on another replica.
    fn step(&mut self) {
        let store = self.host.store().clone();
        let mut policy = || Policy {
            budget: self.random.usize(1024..3000),
            ..Policy::default()
        };
        let (ours, theirs) = (policy(), policy());
        let index = self.random.usize(..self.conversations.len());
        let action = self.random.u8(..10);
        if action < 2 {
            self.add_round(index);
        }
        let conversation = self.conversations[index].clone();
        let results = Vec::from_iter(
            conversation
                .results
                .iter()
                .map(|(id, text)| result(id, text)),
        );
        let request = request(&results, conversation.answered);
        let rival = || {
            drop(
                Guard::new(store.clone(), theirs.clone())
                    .prepare(&request)
                    .unwrap(),
            )
        };
        let rival = self.random.bool().then_some(&rival as &dyn Fn());
        let guard = Guard::new(
            Frail {
                store: &store,
                random: self.random.fork().into(),
                rival,
            },
            ours,
        );
        if action < 4 {
            // A new turn, or the client's own retry of the last.
            if let Ok(plan) = guard.prepare(&request) {
                self.send(index, conversation.clone(), plan);
            }
        } else if !self.in_flight.is_empty() {
            let flight = self
                .in_flight
                .swap_remove(self.random.usize(..self.in_flight.len()));
            self.respond(&guard, flight);
        }
    }

    fn add_round(&mut self, index: usize) {
        let conversation = &mut self.conversations[index];
        if conversation.results.len() > 12 {
            *conversation = Conversation::default();
        }
        // A client goes on only from results that it has sent.
        if conversation.results.last().is_none_or(|(id, _)| {
            [false, true]
                .iter()
                .any(|&stub| self.forms.contains_key(&(id.clone(), stub)))
        }) {
            conversation.answered = conversation.results.len();
        }
        for _ in 0..self.random.usize(1..4) {
            self.calls += 1;
            let start = if self.random.u8(..5) == 0 {
                "poison"
            } else {
                "plain"
            };
            conversation.results.push((
                format!("call_{}", self.calls),
                format!("{start}\n{}", lines(self.random.usize(..4000))),
            ));
        }
    }

    fn send(&mut self, index: usize, conversation: Conversation, plan: Plan) {
        let log = self.host.log();
        let members = log.iter().flat_map(|batch| {
            batch
                .results
                .iter()
                .map(move |member| (&member.call_id, (batch, member)))
        });
        let on_record: HashMap<_, _> = members.collect();
        for ((id, text), form) in conversation.results.iter().zip(plan.forms()) {
            let (batch, member) = on_record
                .get(id)
                .expect("nothing is sent before it is on record");
            assert_eq!(self.host.store().read(&member.id).unwrap(), text.as_bytes());
            let is_stub = matches!(form, Form::Stub(_));
            assert_eq!(
                is_stub,
                batch.state == State::Withheld,
                "a withheld result is never resent"
            );
            if let Form::Stub(text) | Form::View(text) = form {
                assert_eq!(id_in(text), member.id, "a stub names a place that exists");
            }
            assert_eq!(
                self.forms
                    .entry((id.clone(), is_stub))
                    .or_insert_with(|| form.clone()),
                form,
                "a form is stable"
            );
        }
        self.in_flight.push((index, conversation, plan));
    }

    fn respond(
        &mut self,
        guard: &Guard<Frail>,
        (index, conversation, mut plan): (usize, Conversation, Plan),
    ) {
        let mut sent = conversation.results.iter().zip(plan.forms());
        let poisoned = sent
            .any(|((_, text), form)| text.starts_with("poison") && !matches!(form, Form::Stub(_)));
        drop(sent);
        let remedy = match self.random.u8(..12) {
            0 => return,
            1 => return drop(guard.abandon(&mut plan)),
            2 => Remedy::WithholdOnly,
            3 => Remedy::None,
            4 => Remedy::Retry,
            _ if poisoned => Remedy::Retry,
            _ => return drop(guard.accept(&mut plan)),
        };
        if let Ok(Decision::Retry(batches)) = guard.refuse(&mut plan, &refusal(remedy)) {
            assert!(
                batches.into_iter().all(|batch| self.retried.insert(batch)),
                "a batch has one retry"
            );
            self.send(index, conversation, plan);
        }
    }
}

#[test]
fn the_invariants_hold_through_refusals_aborts_races_and_crashes() {
    let mut seen = Vec::new();
    for seed in 0..12 {
        let mut world = World {
            host: Host::new(),
            random: Rng::with_seed(seed),
            conversations: vec![Conversation::default(); 2],
            in_flight: Vec::new(),
            forms: HashMap::new(),
            retried: HashSet::new(),
            calls: 0,
        };
        (0..200).for_each(|_| world.step());
        for steps in world.host.steps() {
            let verdicts = steps
                .iter()
                .filter(|step| matches!(step, Step::Accepted | Step::Withheld | Step::Abandoned));
            assert!(verdicts.count() <= 1, "seed {seed}: {steps:?}");
            seen.extend(steps);
        }
        assert_eq!(world.host.store().verify().unwrap().problems, [""; 0]);
    }
    for step in [
        Step::Accepted,
        Step::Retried,
        Step::Recovered,
        Step::RefusedAgain,
        Step::PassedOn,
        Step::Abandoned,
    ] {
        assert!(seen.contains(&step), "no batch took the step {step}");
    }
}
