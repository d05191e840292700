//! The guard on a real store.

mod bounds;
mod history;
mod rules;
mod simulation;
mod stubs;
mod turns;

use tempfile::TempDir;
use toolspool_guard::{
    BatchRecord, Cause, Decision, Form, Guard, Ledger, Plan, Policy, Reach, Refusal, Remedy,
    Request, Selection, Step, ToolResult,
};
use toolspool_records::{Durability, Origin, ResultId, Role, Shown};
use toolspool_store::{NewAnswer, Retention, Store};

/// A guard with a store of its own.
struct Host {
    directory: TempDir,
    guard: Guard,
}

impl Host {
    fn new() -> Self {
        Self::with(Policy::default())
    }

    fn with(policy: Policy) -> Self {
        let directory = TempDir::new().unwrap();
        let guard = open_guard(&directory, policy);
        Self { directory, guard }
    }

    fn restart(&mut self, policy: Policy) {
        self.guard = open_guard(&self.directory, policy);
    }

    fn store(&self) -> &Store {
        self.guard.ledger()
    }

    fn prepare(&self, results: &[ToolResult], answered: usize) -> Plan {
        self.guard.prepare(&request(results, answered)).unwrap()
    }

    /// The texts that a request with these results would send. See [`texts`].
    fn sent(&self, results: &[ToolResult], answered: usize) -> Vec<String> {
        texts(&self.prepare(results, answered))
    }

    /// Has a new batch accepted.
    fn answer(&self, results: &[ToolResult]) {
        self.guard.accept(&mut self.prepare(results, 0)).unwrap();
    }

    /// Reports a refusal that allows a retry.
    fn refuse(&self, plan: &mut Plan) -> Decision {
        self.refuse_with(plan, Remedy::Retry)
    }

    fn refuse_with(&self, plan: &mut Plan, remedy: Remedy) -> Decision {
        self.guard.refuse(plan, &refusal(remedy)).unwrap()
    }

    /// Has a new batch refused, and returns its stubs.
    fn stubs(&self, results: &[ToolResult]) -> Vec<String> {
        let mut plan = self.prepare(results, 0);
        self.refuse(&mut plan);
        assert!(plan.forms().all(|form| matches!(form, Form::Stub(_))));
        texts(&plan)
    }

    /// Has a new batch of one result refused, and returns its stub.
    fn stub(&self, result: ToolResult) -> String {
        self.stubs(&[result]).remove(0)
    }

    fn log(&self) -> Vec<BatchRecord> {
        self.store().batches(Selection::All, u32::MAX).unwrap()
    }

    /// The steps of each batch, oldest batch first.
    fn steps(&self) -> Vec<Vec<Step>> {
        self.log()
            .iter()
            .map(|batch| batch.steps.iter().map(|record| record.step).collect())
            .collect()
    }

    /// The original that a stub or a view names.
    fn original(&self, text: &str) -> Vec<u8> {
        self.store().read(&id_in(text)).unwrap()
    }

    /// Records one of toolspool's own answers about a new result, and returns the answer's text.
    fn own_answer(&self, role: Role, body: &str, kept_fields: Option<&str>) -> String {
        let stored = self
            .store()
            .put(Origin::default(), b"", Durability::Written);
        self.own_answer_about(&stored.unwrap().id, role, body, kept_fields)
    }

    fn own_answer_about(
        &self,
        id: &ResultId,
        role: Role,
        body: &str,
        kept_fields: Option<&str>,
    ) -> String {
        let text = format!("id={id} status=exited\n{body}");
        let answer = NewAnswer {
            result: id,
            tool: "tool",
            text: &text,
            role,
            budget: 24 << 10,
            kept_fields,
            shown: &Shown::default(),
            stores_text: false,
        };
        self.store().record_answer(&answer).unwrap();
        text
    }
}

fn open_guard(directory: &TempDir, policy: Policy) -> Guard {
    let store = Store::open(directory.path(), Retention::default()).unwrap();
    Guard::new(store, policy)
}

fn request<'a>(results: &'a [ToolResult<'a>], answered: usize) -> Request<'a> {
    Request {
        results,
        answered,
        reach: Reach::Tool("read_result"),
        ..Request::default()
    }
}

fn result<'a>(call_id: &'a str, text: &'a str) -> ToolResult<'a> {
    ToolResult {
        call_id,
        tool: "shell",
        text: text.as_bytes(),
        ..ToolResult::default()
    }
}

fn refusal(remedy: Remedy) -> Refusal {
    let cause = Cause {
        category: "cyber".into(),
        input_tokens: 70,
        output_tokens: 2,
    };
    Refusal { cause, remedy }
}

/// The view or the stub of each result. A result that is sent whole has the empty string.
fn texts(plan: &Plan) -> Vec<String> {
    let texts = plan.forms().map(|form| match form {
        Form::View(text) | Form::Stub(text) => text.clone(),
        Form::Mended { view, .. } => view.clone().unwrap_or_default(),
        Form::Whole => String::new(),
    });
    texts.collect()
}

/// The first id in a stub or a view.
fn id_in(text: &str) -> ResultId {
    let (_, rest) = text.split_once("id=").unwrap();
    rest[..ResultId::LEN].parse().unwrap()
}

/// Numbered lines that have exactly `bytes` bytes in all.
fn lines(bytes: usize) -> String {
    (1..)
        .flat_map(|line| format!("line {line} of the output\n").into_bytes())
        .take(bytes)
        .map(char::from)
        .collect()
}
