//! Ways to fill a sandbox's store, and to read the report on it.

use toolspool::guard::{
    BatchRecord, Cause, Form, Guard, Policy, Refusal, Remedy, Request, Selection, ToolResult,
};
use toolspool_store::Store;
use toolspool_testkit::Sandbox;

/// The page says this above a view, which is always the one that the reader got.
pub const MATCHES: &str = "What the reader got";

pub fn store(sandbox: &Sandbox) -> Store {
    Store::open(&sandbox.store(), Default::default()).unwrap()
}

/// Returns a log whose lines all differ, with one failure in the middle.
pub fn log(lines: usize) -> String {
    let mut log = String::new();
    for number in 1..=lines {
        let outcome = if number == lines / 2 { "FAILED" } else { "ok" };
        log += &format!("test case_{number} ... {outcome}\n");
    }
    log
}

/// What the provider does with a request.
#[derive(Clone, Copy)]
pub enum Outcome {
    Accepted,
    Refused,
    /// It refuses the request, and answers the retry.
    Recovered,
}

/// The first result of a request that went through the guard.
pub struct Sent {
    pub id: String,
    pub batch: BatchRecord,
    /// The view that was sent in place of the result, if the result was too large.
    pub view: Option<String>,
}

/// Takes a request through the guard.
pub fn send_request(
    sandbox: &Sandbox,
    policy: Policy,
    request: &Request,
    outcome: Outcome,
) -> Sent {
    let guard = Guard::new(store(sandbox), policy);
    let mut plan = guard.prepare(request).unwrap();
    let view = plan.forms().find_map(|form| match form {
        Form::View(text) => Some(text.to_string()),
        _ => None,
    });

    match outcome {
        Outcome::Accepted => {
            guard.accept(&mut plan).unwrap();
        }
        Outcome::Refused => {
            guard.refuse(&mut plan, &refusal()).unwrap();
        }
        Outcome::Recovered => {
            guard.refuse(&mut plan, &refusal()).unwrap();
            guard.accept(&mut plan).unwrap();
        }
    }

    let batch = store(sandbox).batches(Selection::All, 1).unwrap().remove(0);
    Sent {
        id: batch.results[0].id.as_ref().unwrap().to_string(),
        batch,
        view,
    }
}

fn refusal() -> Refusal {
    let cause = Cause {
        category: "cyber".into(),
        ..Cause::default()
    };
    Refusal {
        cause,
        remedy: Remedy::Retry,
    }
}

/// Takes a request with one result of a shell command through the guard.
pub fn send(sandbox: &Sandbox, call_id: &str, text: &str, outcome: Outcome) -> Sent {
    let results = [ToolResult {
        call_id,
        tool: "Bash",
        text: text.as_bytes(),
        ..Default::default()
    }];
    let request = Request {
        results: &results,
        ..Default::default()
    };
    send_request(sandbox, Policy::default(), &request, outcome)
}

/// Runs `toolspool report` with more arguments, and returns the page.
pub fn page(sandbox: &Sandbox, arguments: &[&str]) -> String {
    let arguments = [&["report", "--output", "-"], arguments].concat();
    sandbox.run(&arguments).ok().stdout
}

/// Returns the text between the first `start` and the next `end`.
#[track_caller]
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text.split_once(start).expect(start);
    let (inside, _) = rest.split_once(end).expect(end);
    inside
}

/// Returns the part of a page that is about the result that it opens with.
pub fn chosen(page: &str) -> &str {
    between(page, r#"<article class="chosen""#, "</article>")
}

/// Returns the texts of the chosen result that are marked as shown.
pub fn marks(page: &str) -> Vec<&str> {
    texts_after(page, "<mark>")
}

/// Returns the texts of the chosen result that are marked as read back.
pub fn read_back(page: &str) -> Vec<&str> {
    texts_after(page, r#"<mark class="read-back">"#)
}

fn texts_after<'a>(page: &'a str, tag: &str) -> Vec<&'a str> {
    let mut marks = Vec::new();
    for rest in chosen(page).split(tag).skip(1) {
        let (mark, _) = rest.split_once("</mark>").unwrap();
        marks.push(mark);
    }
    marks
}

/// Returns the size and the share that a page gives for a fate of the chosen result's bytes.
pub fn size_of(page: &str, fate: &str) -> String {
    let figures = between(chosen(page), &format!(">{fate}</dt><dd>"), "</small>");
    figures.replace("<small>", "")
}

/// Returns the lines of a [`log`] that a view holds.
pub fn log_lines(view: &str) -> Vec<&str> {
    let lines = view.lines();
    lines
        .filter(|line| line.starts_with("test case_"))
        .collect()
}
