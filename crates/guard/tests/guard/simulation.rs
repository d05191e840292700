//! Hosts that race, abort and crash at random, and a provider that checks every request that reaches
//! it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use toolspool_guard::ledger::{
    BatchId, BatchRecord, Change, Error, Identity, Known, Ledger, NewBatch, Origin, OwnResult,
    Record, Result, ResultId, Revision, Selection, State, Step,
};
use toolspool_guard::{Decision, Form, Guard, Plan, Policy, Remedy, ToolResult};
use toolspool_store::Store;

use crate::{Host, id_in, lines, refusal, request, result};

/// The provider refuses a result that starts with this word.
const POISON: &str = "poison";

/// A ledger whose host may crash just before or just after any call.
struct CrashingLedger<'a> {
    store: &'a Store,
    random: RefCell<Rng>,
    /// Another host's work, which runs just before a batch is staged.
    rival: Option<&'a dyn Fn()>,
}

impl CrashingLedger<'_> {
    fn call<T>(&self, method: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        self.maybe_crash()?;
        let outcome = method(self.store).unwrap();
        self.maybe_crash()?;
        Ok(outcome)
    }

    fn maybe_crash(&self) -> Result<()> {
        if self.random.borrow_mut().u8(..40) == 0 {
            return Err(Error::ledger("crash"));
        }
        Ok(())
    }
}

impl Ledger for CrashingLedger<'_> {
    type Syncing = <Store as Ledger>::Syncing;

    fn write_originals(
        &self,
        originals: &[(Origin, &[u8])],
    ) -> Result<(Vec<Record>, Self::Syncing)> {
        self.call(|store| Ledger::write_originals(store, originals))
    }

    fn stage(&self, batch: &NewBatch, syncing: Self::Syncing) -> Result<bool> {
        if let Some(rival) = self.rival {
            rival();
        }
        self.call(|store| Ledger::stage(store, batch, syncing))
    }

    fn advance(&self, batches: &[BatchId], change: Change) -> Result<Vec<BatchId>> {
        self.call(|store| Ledger::advance(store, batches, change))
    }

    fn revise(&self, revision: &Revision, syncing: Self::Syncing) -> Result<bool> {
        self.call(|store| Ledger::revise(store, revision, syncing))
    }

    fn recall(&self, identities: &[Identity]) -> Result<Vec<Known>> {
        self.call(|store| Ledger::recall(store, identities))
    }

    fn recall_at(&self, places: &[&str]) -> Result<Vec<Known>> {
        self.call(|store| Ledger::recall_at(store, places))
    }

    fn recall_batch(&self, batch: &BatchId) -> Result<Vec<Known>> {
        self.call(|store| Ledger::recall_batch(store, batch))
    }

    fn batches(&self, selection: Selection, max_batches: u32) -> Result<Vec<BatchRecord>> {
        self.call(|store| Ledger::batches(store, selection, max_batches))
    }

    fn read(&self, id: &ResultId) -> Result<Vec<u8>> {
        self.call(|store| Ledger::read(store, id))
    }

    fn own_results(&self, ids: &[ResultId]) -> Result<Vec<OwnResult>> {
        self.call(|store| Ledger::own_results(store, ids))
    }

    fn file(&self, id: &ResultId) -> Option<String> {
        self.store.file(id)
    }
}

/// One tool call. No two calls in a simulation have the same id.
#[derive(Clone)]
struct Call {
    id: String,
    output: String,
}

#[derive(Clone, Default)]
struct Conversation {
    calls: Vec<Call>,
    answered: usize,
}

impl Conversation {
    fn results(&self) -> Vec<ToolResult<'_>> {
        let calls = self.calls.iter();
        calls.map(|call| result(&call.id, &call.output)).collect()
    }
}

/// A request that the provider has received, and not yet answered.
struct InFlight {
    conversation: Conversation,
    plan: Plan,
}

impl InFlight {
    fn has_poison(&self) -> bool {
        let mut sent = self.conversation.calls.iter().zip(self.plan.forms());
        sent.any(|(call, form)| call.output.starts_with(POISON) && !matches!(form, Form::Stub(_)))
    }
}

/// The forms in which the provider has received one result.
#[derive(Default)]
struct SeenForms {
    whole_or_view: Option<Form>,
    stub: Option<Form>,
}

struct Simulation {
    host: Host,
    random: Rng,
    conversations: Vec<Conversation>,
    in_flight: Vec<InFlight>,
    /// The key is a call id. A result that was never sent has no entry.
    seen: HashMap<String, SeenForms>,
    retried: HashSet<BatchId>,
    call_count: usize,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        Self {
            host: Host::new(),
            random: Rng::with_seed(seed),
            conversations: vec![Conversation::default(); 2],
            in_flight: Vec::new(),
            seen: HashMap::new(),
            retried: HashSet::new(),
            call_count: 0,
        }
    }

    /// Each step runs on a new guard with new settings, as after a restart or on another replica.
    fn step(&mut self) {
        let store = self.host.store().clone();
        let policy = self.random_policy();
        let rival_policy = self.random_policy();
        let index = self.random.usize(..self.conversations.len());

        // Of ten steps, two send a new round, two send the last one again, and six answer a request.
        let action = self.random.u8(..10);
        if action < 2 {
            self.add_round(index);
        }
        let conversation = self.conversations[index].clone();
        let results = conversation.results();
        let request = request(&results, conversation.answered);

        let rival: &dyn Fn() = &|| {
            let guard = Guard::new(store.clone(), rival_policy.clone());
            guard.prepare(&request).unwrap();
        };
        let has_rival = self.random.bool();
        let ledger = CrashingLedger {
            store: &store,
            random: self.random.fork().into(),
            rival: if has_rival { Some(rival) } else { None },
        };
        let guard = Guard::new(ledger, policy);

        if action < 4 {
            if let Ok(plan) = guard.prepare(&request) {
                let conversation = conversation.clone();
                self.send(InFlight { conversation, plan });
            }
        } else if !self.in_flight.is_empty() {
            let chosen = self.random.usize(..self.in_flight.len());
            let request = self.in_flight.swap_remove(chosen);
            self.respond(&guard, request);
        }
    }

    fn random_policy(&mut self) -> Policy {
        Policy {
            budget: self.random.usize(1024..3000),
            ..Policy::default()
        }
    }

    fn add_round(&mut self, index: usize) {
        let conversation = &mut self.conversations[index];
        if conversation.calls.len() > 12 {
            *conversation = Conversation::default();
        }
        // An assistant turn can follow only results that were sent.
        let last_call = conversation.calls.last();
        if last_call.is_none_or(|call| self.seen.contains_key(&call.id)) {
            conversation.answered = conversation.calls.len();
        }
        for _ in 0..self.random.usize(1..4) {
            self.call_count += 1;
            let is_poisoned = self.random.u8(..5) == 0;
            let first_line = if is_poisoned { POISON } else { "plain" };
            conversation.calls.push(Call {
                id: format!("call_{}", self.call_count),
                output: format!("{first_line}\n{}", lines(self.random.usize(..4000))),
            });
        }
    }

    /// Checks a request against the ledger and against all earlier requests, and puts it in flight.
    fn send(&mut self, request: InFlight) {
        let mut on_record = HashMap::new();
        for batch in self.host.log() {
            for member in batch.results {
                on_record.insert(member.call_id, (batch.state, member.id.unwrap()));
            }
        }

        for (call, form) in request.conversation.calls.iter().zip(request.plan.forms()) {
            let (state, original) = on_record
                .get(&call.id)
                .expect("nothing is sent before it is on record");
            let stored = self.host.store().read(original).unwrap();
            assert_eq!(stored, call.output.as_bytes());

            let is_stub = matches!(form, Form::Stub(_));
            let is_withheld = *state == State::Withheld;
            assert_eq!(is_stub, is_withheld, "a withheld result is never resent");
            if let Form::Stub(text) | Form::View(text) = form {
                assert_eq!(id_in(text), *original, "a stub names a place that exists");
            }

            let seen = self.seen.entry(call.id.clone()).or_default();
            let earlier = if is_stub {
                &mut seen.stub
            } else {
                &mut seen.whole_or_view
            };
            let first_form = earlier.get_or_insert_with(|| form.clone());
            assert_eq!(first_form, form, "a form is stable");
        }
        self.in_flight.push(request);
    }

    /// Ends a request in a random way. An error of the guard stands for a crash of its host.
    fn respond(&mut self, guard: &Guard<CrashingLedger>, mut request: InFlight) {
        match self.random.u8(..12) {
            // The host never learns of a verdict.
            0 => {}
            1 => {
                let _ = guard.abandon(&mut request.plan);
            }
            2 => self.refuse(guard, request, Remedy::WithholdOnly),
            3 => self.refuse(guard, request, Remedy::None),
            4 => self.refuse(guard, request, Remedy::Retry),
            _ if request.has_poison() => self.refuse(guard, request, Remedy::Retry),
            _ => {
                let _ = guard.accept(&mut request.plan);
            }
        }
    }

    fn refuse(&mut self, guard: &Guard<CrashingLedger>, mut request: InFlight, remedy: Remedy) {
        let Ok(Decision::Retry(batches)) = guard.refuse(&mut request.plan, &refusal(remedy)) else {
            return;
        };
        for batch in batches {
            assert!(self.retried.insert(batch), "a batch has one retry");
        }
        self.send(request);
    }
}

fn is_verdict(step: Step) -> bool {
    matches!(step, Step::Accepted | Step::Withheld | Step::Abandoned)
}

#[test]
fn the_invariants_hold_through_refusals_aborts_races_and_crashes() {
    let mut steps_taken = Vec::new();
    for seed in 0..12 {
        let mut simulation = Simulation::new(seed);
        for _ in 0..200 {
            simulation.step();
        }
        for steps in simulation.host.steps() {
            let verdicts = steps.iter().filter(|&&step| is_verdict(step));
            assert!(verdicts.count() <= 1, "seed {seed}: {steps:?}");
            steps_taken.extend(steps);
        }
        let problems = simulation.host.store().verify().unwrap().problems;
        assert!(problems.is_empty(), "{problems:?}");
    }
    for step in [
        Step::Accepted,
        Step::Retried,
        Step::Recovered,
        Step::RefusedAgain,
        Step::PassedOn,
        Step::Abandoned,
    ] {
        assert!(steps_taken.contains(&step), "no batch took the step {step}");
    }
}
