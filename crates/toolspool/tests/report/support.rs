use toolspool::guard::{
    BatchRecord, Cause, Form, Guard, Policy, Refusal, Remedy, Request, Selection, ToolResult,
};
use toolspool_store::Store;
use toolspool_testkit::Sandbox;

pub const MATCHES: &str = "it matches the ledger";

pub fn store(sandbox: &Sandbox) -> Store {
    Store::open(&sandbox.store(), Default::default()).unwrap()
}

/// Lines that all differ, with one failure in the middle.
pub fn log(lines: usize) -> String {
    let outcome = |number| if number == lines / 2 { "FAILED" } else { "ok" };
    (1..=lines)
        .map(|number| format!("test case_{number} ... {}\n", outcome(number)))
        .collect()
}

/// One result that went through the guard.
pub struct Sent {
    pub id: String,
    pub batch: BatchRecord,
    pub view: Option<String>,
}

/// Sends the request's one result, and has it accepted or refused.
pub fn send_request(sandbox: &Sandbox, policy: Policy, request: &Request, refused: bool) -> Sent {
    let guard = Guard::new(store(sandbox), policy);
    let mut plan = guard.prepare(request).unwrap();
    let view = plan.forms().find_map(|form| {
        if let Form::View(text) = form {
            Some(text.to_string())
        } else {
            None
        }
    });
    if refused {
        let cause = Cause {
            category: "cyber".into(),
            ..Cause::default()
        };
        guard
            .refuse(
                &mut plan,
                &Refusal {
                    cause,
                    remedy: Remedy::Retry,
                },
            )
            .unwrap();
    } else {
        guard.accept(&mut plan).unwrap();
    }
    let batch = guard.ledger().batches(Selection::All, 1).unwrap().remove(0);
    Sent {
        id: batch.results[0].id.to_string(),
        batch,
        view,
    }
}

pub fn send(sandbox: &Sandbox, call_id: &str, text: &str, refused: bool) -> Sent {
    let results = [ToolResult {
        call_id,
        tool: "Bash",
        text: text.as_bytes(),
        ..Default::default()
    }];
    send_request(
        sandbox,
        Policy::default(),
        &Request {
            results: &results,
            ..Default::default()
        },
        refused,
    )
}

pub fn page(sandbox: &Sandbox, arguments: &[&str]) -> String {
    sandbox
        .run(&[&["report", "--output", "-"], arguments].concat())
        .ok()
        .stdout
}

/// The marked texts of a page.
pub fn marks(page: &str) -> Vec<&str> {
    page.split("<mark>")
        .skip(1)
        .map(|rest| rest.split_once("</mark>").unwrap().0)
        .collect()
}
