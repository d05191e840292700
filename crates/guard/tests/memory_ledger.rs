//! A ledger written as a host would write it: from the trait's documentation, and with no import but
//! the guard and the standard library.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use toolspool_guard::ledger::{
    BatchId, BatchRecord, Cause, Change, Error, Identity, Known, Ledger, Member, NewBatch,
    NewResult, Origin, Record, Result, ResultId, Revision, Selection, State, Step, StepRecord,
    Totals, now_ms,
};
use toolspool_guard::{
    Decision, Form, Guard, Plan, Policy, Reach, Reason, Refusal, Remedy, Request, ToolResult,
};

/// One lock around all tables makes every method atomic.
#[derive(Default)]
struct MemoryLedger(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    originals: HashMap<ResultId, Vec<u8>>,
    /// The batches, oldest first.
    batches: Vec<Batch>,
    last_stuck: Option<BatchId>,
}

struct Batch {
    staged: NewBatch,
    state: State,
    steps: Vec<StepRecord>,
}

impl MemoryLedger {
    fn lock(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().unwrap()
    }
}

impl Ledger for MemoryLedger {
    /// The new originals wait here, so those of a batch that is never staged are simply dropped.
    type Syncing = Vec<(ResultId, Vec<u8>)>;

    fn write_originals(
        &self,
        originals: &[(Origin, &[u8])],
    ) -> Result<(Vec<Record>, Self::Syncing)> {
        let mut records = Vec::new();
        let mut contents = Vec::new();
        for (origin, bytes) in originals {
            let id = ResultId::random();
            let totals = Totals {
                stdout_bytes: bytes.len() as u64,
                ..Totals::default()
            };
            records.push(Record::new(id.clone(), origin.clone(), totals));
            contents.push((id, bytes.to_vec()));
        }
        Ok((records, contents))
    }

    fn stage(&self, batch: &NewBatch, contents: Self::Syncing) -> Result<bool> {
        let mut tables = self.lock();
        let identities: Vec<Identity> = batch.results.iter().map(|new| new.identity).collect();
        if !tables.recall(&identities).is_empty() {
            return Ok(false);
        }
        let mut batch = Batch {
            staged: batch.clone(),
            state: State::Pending,
            steps: Vec::new(),
        };
        batch.take_step(Step::Staged, None);
        tables.batches.push(batch);
        tables.originals.extend(contents);
        Ok(true)
    }

    fn advance(&self, batches: &[BatchId], change: Change) -> Result<Vec<BatchId>> {
        Ok(self.lock().advance(batches, change))
    }

    fn revise(&self, revision: &Revision, contents: Self::Syncing) -> Result<bool> {
        let mut tables = self.lock();
        let has_other_original = revision.stand_ins.iter().any(|(identity, stand_in)| {
            let original = tables.recall(&[*identity]).remove(0).original;
            original.is_some_and(|original| original != stand_in.original)
        });
        let batches = [revision.batch.clone()];
        if has_other_original || tables.advance(&batches, revision.change).is_empty() {
            return Ok(false);
        }
        let batches = tables.batches.iter_mut();
        for result in batches.flat_map(|batch| &mut batch.staged.results) {
            let mut stand_ins = revision.stand_ins.iter();
            if let Some((_, new)) = stand_ins.find(|(identity, _)| *identity == result.identity) {
                result.stand_in = Some(new.clone());
            }
        }
        tables.originals.extend(contents);
        Ok(true)
    }

    fn recall(&self, identities: &[Identity]) -> Result<Vec<Known>> {
        Ok(self.lock().recall(identities))
    }

    fn recall_at(&self, places: &[&str]) -> Result<Vec<Known>> {
        let tables = self.lock();
        let is_wanted = |known: &Known| places.contains(&known.place.as_deref().unwrap());
        Ok(tables.known().filter(is_wanted).collect())
    }

    fn recall_batch(&self, batch: &BatchId) -> Result<Vec<Known>> {
        let tables = self.lock();
        let results = tables.known().filter(|known| known.batch == *batch);
        Ok(results.collect())
    }

    fn batches(&self, selection: Selection, max_batches: u32) -> Result<Vec<BatchRecord>> {
        let tables = self.lock();
        let mut selected = Vec::new();
        for batch in &tables.batches {
            let id = &batch.staged.id;
            let is_selected = match selection {
                Selection::Named(start) => id.to_string().starts_with(start),
                Selection::LastStuck => tables.last_stuck.as_ref() == Some(id),
                other => return Err(Error::ledger(format!("cannot select {other:?}"))),
            };
            if is_selected {
                selected.push(batch.record());
            }
        }
        let first = selected.len().saturating_sub(max_batches as usize);
        Ok(selected.split_off(first))
    }

    fn read(&self, id: &ResultId) -> Result<Vec<u8>> {
        let original = self.lock().originals.get(id).cloned();
        original.ok_or_else(|| Error::ledger(format!("{id} is not in memory")))
    }
}

impl Tables {
    fn advance(&mut self, batches: &[BatchId], change: Change) -> Vec<BatchId> {
        let mut moved = Vec::new();
        for batch in &mut self.batches {
            if batches.contains(&batch.staged.id) && change.from.contains(&batch.state) {
                batch.state = change.to;
                let mut cause = change.cause.cloned();
                for &step in change.steps {
                    batch.take_step(step, cause.take());
                }
                moved.push(batch.staged.id.clone());
            }
        }
        let is_stuck = |step: &Step| matches!(step, Step::RefusedAgain | Step::PassedOn);
        if !moved.is_empty() && change.steps.iter().any(is_stuck) {
            self.last_stuck = moved.last().cloned();
        }
        moved
    }

    fn known(&self) -> impl Iterator<Item = Known> {
        self.batches.iter().flat_map(|batch| {
            let results = batch.staged.results.iter();
            results.map(|result| batch.known(result))
        })
    }

    fn recall(&self, identities: &[Identity]) -> Vec<Known> {
        self.known()
            .filter(|known| identities.contains(&known.identity))
            .collect()
    }
}

impl Batch {
    fn take_step(&mut self, step: Step, cause: Option<Cause>) {
        if step == Step::KeptDropped {
            for result in &mut self.staged.results {
                if let Some(stand_in) = &mut result.stand_in {
                    stand_in.kept_fields = None;
                }
            }
        }
        let at_ms = now_ms();
        self.steps.push(StepRecord { step, at_ms, cause });
    }

    fn known(&self, result: &NewResult) -> Known {
        let stand_in = result.stand_in.as_ref();
        let stub =
            stand_in.map(|new| new.stub.clone() + new.kept_fields.as_deref().unwrap_or_default());
        let view = stand_in.and_then(|new| Some(new.view.as_ref()?.text.clone()));
        let (replacement, placeholder) = match self.state {
            State::Pending | State::Refused | State::Mended | State::Rejected => (view, stub),
            State::Accepted | State::Restored => (view, None),
            State::Withheld => (stub, None),
        };
        Known {
            identity: result.identity,
            place: Some(result.place.clone()),
            batch: self.staged.id.clone(),
            state: self.state,
            call_id: result.call_id.clone(),
            tool: result.tool.clone(),
            failed: result.failed,
            bytes: result.bytes,
            attachments_hash: result.attachments_hash,
            view_bytes: view_bytes(result),
            original: stand_in.map(|new| new.original.clone()),
            attachments: stand_in.and_then(|new| new.attachments.clone()),
            notes: stand_in.map_or(Vec::new(), |new| new.notes.clone()),
            replacement,
            placeholder,
        }
    }

    fn record(&self) -> BatchRecord {
        let latest_cause = self.steps.iter().rev().find_map(|step| step.cause.as_ref());
        BatchRecord {
            id: self.staged.id.clone(),
            state: self.state,
            api: self.staged.api.clone(),
            created_ms: self.steps[0].at_ms,
            previous: self.staged.previous.clone(),
            category: latest_cause.map(|cause| cause.category.clone()),
            results: self.staged.results.iter().map(member).collect(),
            steps: self.steps.clone(),
        }
    }
}

fn member(result: &NewResult) -> Member {
    let stand_in = result.stand_in.as_ref();
    Member {
        id: stand_in.map(|new| new.original.clone()),
        call_id: result.call_id.clone(),
        tool: result.tool.clone(),
        bytes: result.bytes,
        view_bytes: view_bytes(result),
        has_kept_fields: stand_in.is_some_and(|new| new.kept_fields.is_some()),
    }
}

fn view_bytes(result: &NewResult) -> Option<u64> {
    let view = result.stand_in.as_ref()?.view.as_ref()?;
    Some(view.text.len() as u64)
}

const WRITTEN: ToolResult = ToolResult {
    call_id: "call_1",
    tool: "write_files",
    text: br#"{"overwritten": ["LOG.md"], "diff": "..."}"#,
    canonical: None,
    former_text: None,
    has_text_in_blocks: false,
    running: false,
    for_code: false,
    attachments: &[],
    failed: false,
    keep_when_withheld: &["overwritten"],
};

const KEPT_FIELDS: &str = r#"Kept from its result: {"overwritten":["LOG.md"]}"#;

fn new_guard() -> Guard<MemoryLedger> {
    Guard::new(MemoryLedger::default(), Policy::default())
}

fn prepare(guard: &Guard<MemoryLedger>, results: &[ToolResult]) -> Plan {
    let request = Request {
        results,
        reach: Reach::Tool("read_result"),
        ..Request::default()
    };
    guard.prepare(&request).unwrap()
}

fn refuse(guard: &Guard<MemoryLedger>, plan: &mut Plan) -> Decision {
    let refusal = Refusal {
        cause: Cause::default(),
        remedy: Remedy::Retry,
    };
    guard.refuse(plan, &refusal).unwrap()
}

fn forms(plan: &Plan) -> Vec<Form> {
    plan.forms().cloned().collect()
}

fn is_stub_with_kept_fields(form: &Form) -> bool {
    matches!(form, Form::Stub(stub) if stub.ends_with(KEPT_FIELDS))
}

#[test]
fn a_batch_lives_its_whole_life_in_a_ledger_of_the_hosts_own() {
    let guard = new_guard();
    let log = "one line of a long log\n".repeat(10_000);
    let logged = ToolResult {
        call_id: "call_2",
        tool: "shell",
        text: log.as_bytes(),
        ..ToolResult::default()
    };
    let results = [WRITTEN, logged];
    let next_request = || forms(&prepare(&guard, &results));

    // Preparing stages the batch, and bounds the large result.
    let mut plan = prepare(&guard, &results);
    let unrefused = forms(&plan);
    assert!(matches!(unrefused[..], [Form::Whole, Form::View(_)]));
    let batch = plan.pending().remove(0);
    let name = batch.to_string();

    // After a crash, the host gets the pending batch back with its text.
    let resumed = guard.resume(&batch, 0).unwrap();
    let written_text = String::from_utf8(WRITTEN.text.to_vec()).unwrap();
    assert_eq!(resumed.pending(), plan.pending());
    assert_eq!(
        forms(&resumed),
        [Form::View(written_text), unrefused[1].clone()]
    );

    // A refusal withholds the batch and grants the retry, which is accepted.
    let decision = refuse(&guard, &mut plan);
    assert_eq!(decision, Decision::Retry(vec![batch.clone()]));
    let stubs = forms(&plan);
    assert!(is_stub_with_kept_fields(&stubs[0]));
    let original = plan.withheld().next_back().unwrap().original;
    assert_eq!(guard.ledger().read(&original).unwrap(), log.as_bytes());
    guard.accept(&mut plan).unwrap();
    assert_eq!(next_request(), stubs);
    assert_eq!(forms(&guard.resume(&batch, 0).unwrap()), stubs);

    // An operator restores the batch, and the next refusal is passed on.
    assert_eq!(guard.restore(&name[..8]).unwrap().state, State::Restored);
    assert_eq!(next_request(), unrefused);
    let decision = refuse(&guard, &mut prepare(&guard, &results));
    assert_eq!(decision, Decision::PassOn(Reason::NoPendingBatch));

    // Unsticking finds the batch and withholds it, and then drops its kept fields.
    assert_eq!(guard.unstick(None).unwrap().id, batch);
    assert_eq!(next_request(), stubs);
    guard.unstick(None).unwrap();
    assert!(matches!(&next_request()[0], Form::Stub(stub) if !stub.contains("LOG.md")));
    assert!(matches!(guard.unstick(None), Err(Error::NothingToUnstick)));

    let record = guard.batch(&name).unwrap();
    let steps: Vec<Step> = record.steps.iter().map(|record| record.step).collect();
    let expected = [
        Step::Staged,
        Step::Withheld,
        Step::Retried,
        Step::Recovered,
        Step::Restored,
        Step::PassedOn,
        Step::Unstuck,
        Step::KeptDropped,
    ];
    assert_eq!(steps, expected);
}

#[test]
fn a_clean_response_accepts_the_batch() {
    let guard = new_guard();
    let mut plan = prepare(&guard, &[WRITTEN]);
    let pending = plan.pending();
    assert_eq!(guard.accept(&mut plan).unwrap(), pending);
    assert!(prepare(&guard, &[WRITTEN]).pending().is_empty());
}

#[test]
fn two_requests_for_one_batch_get_one_retry_between_them() {
    let guard = new_guard();
    let mut first = prepare(&guard, &[WRITTEN]);
    let mut second = prepare(&guard, &[WRITTEN]);
    assert!(matches!(refuse(&guard, &mut first), Decision::Retry(_)));
    let decision = refuse(&guard, &mut second);
    assert_eq!(decision, Decision::PassOn(Reason::AlreadyWithheld));
}

#[test]
fn the_ledgers_own_error_reaches_the_host() {
    let guard = new_guard();
    let batch = prepare(&guard, &[WRITTEN]).pending().remove(0);
    guard.ledger().lock().originals.clear();
    let error = guard.resume(&batch, 0).unwrap_err();
    assert!(matches!(error, Error::Ledger(_)));
    assert!(error.to_string().ends_with("is not in memory"));
}
