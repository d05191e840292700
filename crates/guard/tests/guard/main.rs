//! The guard on a real store.

mod bounds;
mod rules;
mod simulation;
mod stubs;

use tempfile::TempDir;
use toolspool_guard::{
    BatchRecord, Cause, Form, Guard, Ledger, Plan, Policy, Reach, Refusal, Remedy, Request,
    Selection, Step, ToolResult,
};
use toolspool_records::{Durability, Origin, ResultId, Role};
use toolspool_store::{NewAnswer, Retention, Store};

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
        Self {
            guard: Guard::new(
                Store::open(directory.path(), Retention::default()).unwrap(),
                policy,
            ),
            directory,
        }
    }

    fn restart(&mut self, policy: Policy) {
        self.guard = Guard::new(
            Store::open(self.directory.path(), Retention::default()).unwrap(),
            policy,
        );
    }

    fn store(&self) -> &Store {
        self.guard.ledger()
    }

    fn prepare(&self, results: &[ToolResult], answered: usize) -> Plan {
        self.guard.prepare(&request(results, answered)).unwrap()
    }

    /// The stubs of a new batch that is refused.
    fn stubs(&self, results: &[ToolResult]) -> Vec<String> {
        let mut plan = self.prepare(results, 0);
        self.guard
            .refuse(&mut plan, &refusal(Remedy::Retry))
            .unwrap();
        assert!(plan.forms().all(|form| matches!(form, Form::Stub(_))));
        texts(&plan)
    }

    fn log(&self) -> Vec<BatchRecord> {
        self.store().batches(Selection::All, u32::MAX).unwrap()
    }

    fn steps(&self) -> Vec<Vec<Step>> {
        self.log()
            .iter()
            .map(|batch| batch.steps.iter().map(|step| step.step).collect())
            .collect()
    }

    fn original(&self, text: &str) -> Vec<u8> {
        self.store().read(&id_in(text)).unwrap()
    }

    /// One of toolspool's own answers, about a new result or about `id`.
    fn own_answer(
        &self,
        id: Option<ResultId>,
        role: Role,
        body: &str,
        kept: Option<&str>,
    ) -> String {
        let id = id.unwrap_or_else(|| {
            self.store()
                .put(Origin::default(), b"", Durability::Written)
                .unwrap()
                .id
        });
        let text = format!("id={id} status=exited\n{body}");
        self.store()
            .record_answer(&NewAnswer {
                result: &id,
                tool: "tool",
                text: &text,
                role,
                budget: 24 << 10,
                kept_fields: kept,
                shown: &Default::default(),
                elided: false,
            })
            .unwrap();
        text
    }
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
    Refusal {
        cause: Cause {
            category: "cyber".into(),
            input_tokens: 70,
            output_tokens: 2,
        },
        remedy,
    }
}

/// Empty for a result that is sent whole.
fn texts(plan: &Plan) -> Vec<String> {
    let text = |form: &Form| {
        if let Form::View(text) | Form::Stub(text) = form {
            text.clone()
        } else {
            String::new()
        }
    };
    plan.forms().map(text).collect()
}

fn id_in(text: &str) -> ResultId {
    text.split_once("id=").unwrap().1[..ResultId::LEN]
        .parse()
        .unwrap()
}

/// Numbered lines, of `bytes` in all.
fn lines(bytes: usize) -> String {
    (1..)
        .flat_map(|line| format!("line {line} of the output\n").into_bytes())
        .take(bytes)
        .map(char::from)
        .collect()
}
