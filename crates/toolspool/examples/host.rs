//! A host that owns its history, with the guard and views and no gateway: `cargo run --example host`.

use anyhow::Result;
use toolspool::guard::{
    Cause, Decision, Form, Guard, Policy, Reach, Refusal, Remedy, Request, ToolResult,
};
use toolspool_store::{Retention, Store};

/// Stands for a provider whose classifier objects to one word.
fn model(messages: &[String]) -> Result<&'static str, Refusal> {
    if messages.iter().any(|message| message.contains("exploit")) {
        return Err(Refusal {
            cause: Cause {
                category: "cyber".into(),
                ..Cause::default()
            },
            remedy: Remedy::Retry,
        });
    }
    Ok("assistant: Noted.")
}

/// Sends one batch of results, and adds to the history what the model has then seen and said.
fn send(guard: &Guard, history: &mut Vec<String>, results: &[ToolResult]) -> Result<()> {
    // Each batch here has one result, so this counts batches.
    let withheld_before = history
        .iter()
        .filter(|message| message.starts_with("[This result was withheld"))
        .count();
    let reach = Reach::Tool("read_result");
    let mut plan = guard.prepare(&Request {
        api: "example",
        results,
        withheld_before,
        reach,
        ..Request::default()
    })?;

    // A real host saves these now, with `plan.pending()`, and gives that to `Guard::resume` after a crash.
    let settled = history.len();
    history.extend(plan.placeholders().flatten().map(String::from));

    loop {
        let texts = plan.forms().zip(results).map(|(form, result)| match form {
            Form::Whole => String::from_utf8_lossy(result.text).into_owned(),
            Form::View(text) | Form::Stub(text) => text.clone(),
        });
        let messages: Vec<String> = history[..settled].iter().cloned().chain(texts).collect();
        match model(&messages) {
            Ok(answer) => {
                guard.accept(&mut plan)?;
                *history = [messages, vec![answer.into()]].concat();
                return Ok(());
            }
            Err(refusal) => match guard.refuse(&mut plan, &refusal)? {
                Decision::Retry(_) => {}
                decision => anyhow::bail!("the model refused: {decision:?}"),
            },
        }
    }
}

fn main() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let store = Store::open(directory.path(), Retention::default())?;
    store.prune()?;
    let guard = Guard::new(
        store,
        Policy {
            budget: 1024,
            ..Policy::default()
        },
    );
    let mut history = vec!["user: Run the tests, then write your notes to disk.".to_owned()];

    let passes = |cases: std::ops::Range<u32>| {
        String::from_iter(cases.map(|case| format!("test case_{case} ... ok\n")))
    };
    let log = passes(0..4000)
        + "test parse_dates ... FAILED\nerror: expected 2027, found 1970\n"
        + &passes(4000..8000);
    let tests = ToolResult {
        call_id: "call_7fQ2x",
        tool: "shell",
        text: log.as_bytes(),
        ..ToolResult::default()
    };
    send(&guard, &mut history, &[tests])?;

    let written = ToolResult {
        call_id: "call_9kR4y",
        tool: "write_files",
        text: br#"{"overwritten": ["LOG.md"], "created": [], "diff": "+ notes on the exploit"}"#,
        keep_when_withheld: &["deleted", "overwritten", "created"],
        ..ToolResult::default()
    };
    send(&guard, &mut history, &[written])?;

    println!("{}", history.join("\n\n"));
    Ok(())
}
