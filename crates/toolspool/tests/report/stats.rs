use serde_json::json;
use toolspool_testkit::{Sandbox, sandbox};

use crate::support::{log, page, send, store};

/// No clock can be set from outside, so the past is written into the ledger.
fn add_past(sandbox: &Sandbox, days_ago: u32, tool: &str) {
    store(sandbox);
    let ledger = rusqlite::Connection::open(sandbox.store().join("ledger.db")).unwrap();
    ledger
        .execute(
            "INSERT INTO usage VALUES (unixepoch() / 86400 - ?1, ?2, 1, 9000, 900, 100, 0)",
            (days_ago, tool),
        )
        .unwrap();
}

#[test]
fn the_counts_are_the_bytes_that_were_printed() {
    let sandbox = sandbox!();
    let original = log(20_000);
    let view = sandbox.run_with_input(&["view"], &original).ok().stdout;
    let page = sandbox
        .run(&["read", "last", "--lines", "5-90"])
        .ok()
        .stdout;
    sandbox.run(&["run", "--", "echo", "hello"]).ok();

    let stats = sandbox.run(&["stats", "--json"]).ok().json();
    let saved = original.len() - view.len() - page.len();
    let expected = json!({
        "tool": "view", "answers": 2, "produced_bytes": original.len(), "shown_bytes": view.len(),
        "read_back_bytes": page.len(), "saved_bytes": saved, "estimated_tokens_saved": saved / 4,
    });
    assert_eq!(stats["tools"][0], expected);
    assert_eq!(
        (
            &stats["tools"][1]["shown_bytes"],
            &stats["tools"][1]["saved_bytes"]
        ),
        (&json!(6), &json!(0))
    );
    assert_eq!(stats["total"]["saved_bytes"], saved);
    assert!(sandbox.run(&["stats"]).ok().stdout.contains("an estimated"));
}

#[test]
fn the_gateway_counts_a_result_once() {
    let sandbox = sandbox!();
    let original = log(9000);
    let view = send(&sandbox, "call_aXk29d", &original, false)
        .view
        .unwrap();
    send(&sandbox, "call_aXk29d", &original, false);
    let total = &sandbox.run(&["stats", "--json"]).ok().json()["total"];
    assert_eq!(
        (&total["produced_bytes"], &total["shown_bytes"]),
        (&json!(original.len()), &json!(view.len()))
    );
}

#[test]
fn a_loss_is_called_one() {
    let sandbox = sandbox!();
    sandbox.run_with_input(&["view"], log(100)).ok();
    let read_back = sandbox.run(&["read", "last"]).ok().stdout.len() as i64;
    assert_eq!(
        sandbox.run(&["stats", "--json"]).ok().json()["total"]["saved_bytes"],
        -read_back
    );
    assert!(
        sandbox
            .run(&["stats"])
            .ok()
            .stdout
            .contains("Nothing was saved")
    );
    assert!(page(&sandbox, &[]).contains("Net cost"));
}

#[test]
fn an_empty_store_says_so() {
    let sandbox = sandbox!();
    assert!(
        sandbox
            .run(&["stats"])
            .ok()
            .stdout
            .starts_with("Nothing has been counted yet")
    );
    assert_eq!(
        sandbox.run(&["stats", "--json"]).ok().json()["total"]["answers"],
        0
    );
}

#[test]
fn days_chooses_the_newest() {
    let sandbox = sandbox!();
    [2, 3, 30]
        .into_iter()
        .for_each(|days_ago| add_past(&sandbox, days_ago, "grep"));
    assert_eq!(
        sandbox.run(&["stats", "--json", "--days", "7"]).ok().json()["total"]["saved_bytes"],
        16_000
    );
    assert_eq!(
        sandbox.run(&["stats", "--json"]).ok().json()["total"]["saved_bytes"],
        24_000
    );
    sandbox.run(&["stats", "--days", "0"]).fails_with("--days");
}

#[test]
fn any_number_of_odd_tools_fits_the_budget_and_the_total_stays_whole() {
    let sandbox = sandbox!();
    (0..150).for_each(|day| {
        add_past(
            &sandbox,
            day,
            &format!("\x1b[2J\n{day}{}", "工具".repeat(day as usize)),
        )
    });
    for (budget, bytes) in [("1k", 1024), ("24k", 24 << 10)] {
        let text = sandbox.run(&["stats", "--budget", budget]).ok().stdout;
        assert!(
            text.len() <= bytes && text.contains("only in the total") && !text.contains('\x1b'),
            "{text}"
        );
        let ran = sandbox.run(&["stats", "--json", "--budget", budget]).ok();
        let stats = ran.json();
        assert!(ran.bytes.len() <= bytes && stats["total"]["saved_bytes"] == 150 * 8000);
        assert_eq!(
            stats["tools_cut"],
            150 - stats["tools"].as_array().unwrap().len()
        );
    }
}
