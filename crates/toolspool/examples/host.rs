//! A host that owns its history, with the guard and no gateway: `cargo run --example host`.

use std::ops::Range;

use anyhow::{Result, bail};
use toolspool::guard::{
    Cause, Decision, Form, Guard, Plan, Reach, Refusal, Remedy, Request, ToolResult,
};
use toolspool::{Budget, Options, Toolspool};

/// Stands for a provider whose classifier objects to one word.
fn model(messages: &[String]) -> Result<&'static str, Refusal> {
    if messages.iter().any(|message| message.contains("exploit")) {
        let cause = Cause {
            category: "cyber".into(),
            ..Cause::default()
        };
        return Err(Refusal {
            cause,
            remedy: Remedy::Retry,
        });
    }
    Ok("assistant: Noted.")
}

/// Sends one batch of results, and adds to the history what the model has then seen and said.
fn send(guard: &Guard, history: &mut Vec<String>, results: &[ToolResult]) -> Result<()> {
    // Each batch here has one result, so counting stubs counts the withheld batches.
    let is_stub = |message: &&String| message.starts_with("[This result was withheld");
    let mut plan = guard.prepare(&Request {
        api: "example",
        results,
        withheld_before: history.iter().filter(is_stub).count(),
        reach: Reach::Tool("read_result"),
        ..Request::default()
    })?;

    // A real host saves the placeholders now, along with `plan.pending()`. After a crash it gives
    // those batches to `Guard::resume`.
    let settled = history.len();
    history.extend(plan.placeholders().flatten().map(String::from));

    loop {
        let mut messages = history[..settled].to_vec();
        messages.extend(texts_to_send(&plan, results));
        match model(&messages) {
            Ok(answer) => {
                guard.accept(&mut plan)?;
                messages.push(answer.into());
                *history = messages;
                return Ok(());
            }
            Err(refusal) => match guard.refuse(&mut plan, &refusal)? {
                Decision::Retry(_) => {}
                decision => bail!("the model refused: {decision:?}"),
            },
        }
    }
}

fn texts_to_send(plan: &Plan, results: &[ToolResult]) -> Vec<String> {
    plan.forms()
        .zip(results)
        .map(|(form, result)| match form {
            Form::Whole => String::from_utf8_lossy(result.text).into_owned(),
            Form::View(text) | Form::Stub(text) => text.clone(),
            Form::Mended { .. } => unreachable!("these results have no attachments"),
        })
        .collect()
}

fn passing_tests(cases: Range<u32>) -> String {
    cases
        .map(|case| format!("test case_{case} ... ok\n"))
        .collect()
}

fn main() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let toolspool = Toolspool::open(Options {
        store: Some(directory.path().into()),
        budget: Some(Budget::new(1024)?),
        ..Options::default()
    })?;
    toolspool.store()?.prune()?;
    let guard = toolspool.guard()?;
    let mut history = vec!["user: Run the tests, then write your notes to disk.".to_owned()];

    let failure = "test parse_dates ... FAILED\nerror: expected 2027, found 1970\n";
    let log = passing_tests(0..4000) + failure + &passing_tests(4000..8000);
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
