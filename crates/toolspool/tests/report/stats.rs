//! `toolspool stats` counts the bytes that were produced, shown and read back.

use serde_json::{Value, json};
use toolspool_testkit::{Sandbox, sandbox};

use crate::support::{Outcome, log, page, send, store};

/// Counts an answer that saved 8,000 bytes on an earlier day. No clock can be set from outside, so
/// this writes to the ledger.
fn add_past_answer(sandbox: &Sandbox, days_ago: u32, tool: &str) {
    // Opening the store creates the ledger.
    store(sandbox);
    let ledger = rusqlite::Connection::open(sandbox.store().join("ledger.db")).unwrap();
    let sql = "INSERT INTO usage (day, tool, answers, produced, shown, read_back)
        VALUES (unixepoch() / 86400 - ?1, ?2, 1, 9000, 900, 100)";
    ledger.execute(sql, (days_ago, tool)).unwrap();
}

fn stats_text(sandbox: &Sandbox) -> String {
    sandbox.run(&["stats"]).ok().stdout
}

fn stats_json(sandbox: &Sandbox) -> Value {
    sandbox.run(&["stats", "--json"]).ok().json()
}

#[test]
fn the_counts_are_the_bytes_that_were_printed() {
    let sandbox = sandbox!();
    let original = log(20_000);
    let view = sandbox.run_with_input(&["view"], &original).ok();
    let page = sandbox.run(&["read", "last", "--lines", "5-90"]).ok();
    sandbox.run(&["run", "--", "echo", "hello"]).ok();

    let stats = stats_json(&sandbox);
    let saved = original.len() - view.stdout.len() - page.stdout.len();
    let expected = json!({
        "tool": "view",
        "failures_shown": 0,
        "client_cuts": 0,
        "answers": 2,
        "client_alone_bytes": original.len(),
        "produced_bytes": original.len(),
        "shown_bytes": view.stdout.len(),
        "read_back_bytes": page.stdout.len(),
        "saved_bytes": saved,
        "estimated_tokens_saved": saved / 4,
    });
    assert_eq!(stats["tools"][0], expected);
    assert_eq!(stats["tools"][1]["shown_bytes"], 6);
    assert_eq!(stats["tools"][1]["saved_bytes"], 0);
    assert_eq!(stats["total"]["saved_bytes"], saved);
}

/// Gives `output` a view in place of a client that passes only the last 10,000 bytes.
fn bound(sandbox: &Sandbox, output: &str, exit_code: &str) -> String {
    let arguments = ["bound", "--max-bytes=10000", "--exit-code", exit_code];
    sandbox.run_with_input(&arguments, output).ok().stdout
}

#[test]
fn a_view_is_counted_against_the_clients_own_cut() {
    let sandbox = sandbox!();
    let view = bound(&sandbox, &log(9000), "1");

    let total = &stats_json(&sandbox)["total"];
    assert_eq!(total["client_alone_bytes"], 10_000);
    assert_eq!(total["saved_bytes"], 10_000 - view.len() as i64);
    let lead = "Failures shown that the client would have cut: 1, in 1 cut output\n";
    assert!(stats_text(&sandbox).starts_with(lead));
}

#[test]
fn a_limit_in_lines_is_part_of_the_clients_cut() {
    let sandbox = sandbox!();
    let arguments = ["bound", "--max-bytes=50000", "--max-lines=100"];
    sandbox
        .run_with_input(&arguments, "line\n".repeat(900))
        .ok();

    // The last line end makes a piece of its own, which the client counts as a line.
    assert_eq!(stats_json(&sandbox)["total"]["client_alone_bytes"], 99 * 5);
}

#[test]
fn a_failure_that_the_client_would_have_passed_or_that_is_only_quoted_does_not_count() {
    let sandbox = sandbox!();
    bound(&sandbox, &(log(9000) + "test case_4500 ... FAILED\n"), "1");
    bound(&sandbox, &log(9000), "0");

    let total = &stats_json(&sandbox)["total"];
    assert_eq!(total["client_cuts"], 2);
    assert_eq!(total["failures_shown"], 0);
}

#[test]
fn a_conversation_is_recovered_only_when_the_retry_is_answered() {
    let sandbox = sandbox!();
    send(&sandbox, "call_aXk29d", "fine", Outcome::Refused);
    assert_eq!(stats_json(&sandbox)["conversations_recovered"], 0);
    send(&sandbox, "call_bYm41e", &log(9000), Outcome::Recovered);
    assert_eq!(stats_json(&sandbox)["conversations_recovered"], 1);
}

#[test]
fn the_gateway_counts_a_result_once() {
    let sandbox = sandbox!();
    let original = log(9000);
    let sent = send(&sandbox, "call_aXk29d", &original, Outcome::Accepted);
    send(&sandbox, "call_aXk29d", &original, Outcome::Accepted);

    let total = &stats_json(&sandbox)["total"];
    assert_eq!(total["produced_bytes"], original.len());
    assert_eq!(total["shown_bytes"], sent.view.unwrap().len());
}

#[test]
fn a_loss_is_called_one() {
    let sandbox = sandbox!();
    sandbox.run_with_input(&["view"], log(100)).ok();
    let read_back = sandbox.run(&["read", "last"]).ok().stdout.len() as i64;

    assert_eq!(stats_json(&sandbox)["total"]["saved_bytes"], -read_back);
    let text = stats_text(&sandbox);
    let total = text.lines().find(|line| line.starts_with("total"));
    assert!(total.unwrap().contains(" -"), "{text}");
    assert!(page(&sandbox, &[]).contains("Net cost"));
}

#[test]
fn an_empty_store_says_so() {
    let sandbox = sandbox!();
    assert!(stats_text(&sandbox).starts_with("Nothing has been counted yet"));
    assert_eq!(stats_json(&sandbox)["total"]["answers"], 0);
}

#[test]
fn the_stats_and_the_report_say_that_sandboxed_commands_are_left_out() {
    let sandbox = sandbox!();
    let notice = "sandbox have their own store, and are left out";
    for name in ["last", "k3x9", "k3x7k3x7k3x7k3x7"] {
        sandbox.run(&["report", name]).fails_with(notice);
    }
    assert!(stats_text(&sandbox).contains(notice));
    assert!(page(&sandbox, &[]).contains(notice));

    sandbox.run_with_input(&["view"], log(100)).ok();
    assert!(stats_text(&sandbox).contains(notice));
    assert!(page(&sandbox, &[]).contains(notice));
}

#[test]
fn days_chooses_the_newest() {
    let sandbox = sandbox!();
    for days_ago in [2, 3, 30] {
        add_past_answer(&sandbox, days_ago, "grep");
    }

    let last_week = sandbox.run(&["stats", "--json", "--days", "7"]).ok().json();
    assert_eq!(last_week["total"]["saved_bytes"], 16_000);
    assert_eq!(stats_json(&sandbox)["total"]["saved_bytes"], 24_000);
    sandbox.run(&["stats", "--days", "0"]).fails_with("--days");
}

#[test]
fn any_number_of_odd_tools_fits_the_budget_and_the_total_stays_whole() {
    let sandbox = sandbox!();
    for days_ago in 0..150 {
        let wide_characters = "工具".repeat(days_ago as usize);
        let tool = format!("\x1b[2J\n{days_ago}{wide_characters}");
        add_past_answer(&sandbox, days_ago, &tool);
    }

    for (budget, max_bytes) in [("1k", 1024), ("24k", 24 << 10)] {
        let text = sandbox.run(&["stats", "--budget", budget]).ok().stdout;
        assert!(text.len() <= max_bytes, "{text}");
        assert!(text.contains("only in the total"), "{text}");
        assert!(!text.contains('\x1b'), "{text}");

        let ran = sandbox.run(&["stats", "--json", "--budget", budget]).ok();
        assert!(ran.bytes.len() <= max_bytes);
        let stats = ran.json();
        let listed_tools = stats["tools"].as_array().unwrap().len();
        assert_eq!(stats["total"]["saved_bytes"], 150 * 8000);
        assert_eq!(stats["tools_cut"], 150 - listed_tools);
    }
}

#[test]
fn a_mended_batch_is_a_recovery_unless_that_was_undone() {
    let sandbox = sandbox!();
    let sent = send(&sandbox, "call_aXk29d", &log(9000), Outcome::Accepted);
    let ledger = rusqlite::Connection::open(sandbox.store().join("ledger.db")).unwrap();

    for (step, recovered) in [("mended", 1), ("reverted", 0)] {
        let sql = "INSERT INTO batch_steps (batch, at_ms, step) VALUES (?1, 0, ?2)";
        let batch = sent.batch.id.to_string();
        ledger.execute(sql, (batch, step)).unwrap();
        assert_eq!(stats_json(&sandbox)["conversations_recovered"], recovered);
    }
}
