//! How much of a result is sent.

use proptest::prelude::*;
use serde_json::json;
use toolspool_guard::{Ledger, Policy, Reach, Request, ToolResult};
use toolspool_records::Role;

use crate::{Host, id_in, lines, request, result, texts};

const KIB: usize = 1024;

/// The share that a result gets however large its batch is.
const MIN_SHARE_BYTES: usize = 256;

fn budgets(budget: usize, batch_budget: usize) -> Policy {
    Policy {
        budget,
        batch_budget,
        ..Policy::default()
    }
}

#[test]
fn only_a_new_result_over_the_budget_becomes_a_view_and_stays_that() {
    let mut host = Host::new();
    let over = lines(64 * KIB + 1);
    let within = "\n".repeat(64 * KIB);
    let results = [
        result("before", &over),
        result("a", &over),
        result("b", &within),
    ];
    let sent = host.sent(&results, 1);
    assert!(sent[0].is_empty());
    assert!(sent[1].len() <= 64 * KIB);
    assert!(sent[2].is_empty());
    assert_eq!(host.original(&sent[1]), over.as_bytes());

    for budget in [KIB, 1 << 30] {
        host.restart(budgets(budget, budget));
        assert_eq!(host.sent(&results, 1), sent);
    }
}

#[test]
fn a_tool_can_have_its_own_budget_or_none() {
    let tool_budgets = [
        ("grep".into(), Some(2 * KIB)),
        ("mcp__big__grep".into(), None),
    ];
    let host = Host::with(Policy {
        tool_budgets: tool_budgets.into(),
        ..Policy::default()
    });
    let long = lines(300 * KIB);
    let results = ["mcp__any__grep", "mcp__big__grep", "egrep"].map(|tool| ToolResult {
        tool,
        ..result(tool, &long)
    });

    let sizes: Vec<usize> = host.sent(&results, 0).iter().map(String::len).collect();
    assert!((1..=2 * KIB).contains(&sizes[0]), "{sizes:?}");
    assert_eq!(sizes[1], 0);
    assert!(sizes[2] > 2 * KIB, "{sizes:?}");
}

#[test]
fn a_file_read_has_no_holes() {
    let host = Host::new();
    let fits = lines(128 * KIB);
    let long = lines(200 * KIB);
    let one_line = "é".repeat(100 * KIB);
    let read = |id, text| ToolResult {
        tool: "mcp__files__readFile",
        ..result(id, text)
    };
    let results = [
        read("a", &fits),
        read("b", &long),
        read("c", &one_line),
        result("d", &fits[..60 * KIB]),
    ];

    let sent = host.sent(&results, 0);
    assert!(sent[0].is_empty());
    assert!(sent[3].is_empty());
    for (text, original) in [(&sent[1], &long), (&sent[2], &one_line)] {
        let (mut start, note) = text.split_once("[The file is incomplete").unwrap();
        // A cut inside a line is followed by a line feed that the original does not have.
        if !original.contains('\n') {
            start = start.trim_end();
        }
        assert!(original.starts_with(start));
        assert!((127 * KIB..=128 * KIB).contains(&text.len()));
        let offset = format!("\"offset\":{}}}", start.len());
        assert!(note.contains(&offset), "{note}");
        assert!(note.contains("Do not write the file whole"), "{note}");
    }
}

#[test]
fn a_clients_own_read_is_cut_only_if_a_setting_says_so() {
    let long = lines(400 * KIB);
    let results = ["Read", "read_file", "ReadFile", "NotebookRead"].map(|tool| ToolResult {
        tool,
        ..result(tool, &long)
    });
    assert_eq!(Host::new().sent(&results, 0), [""; 4]);

    let host = Host::with(Policy {
        cuts_own_reads: true,
        ..Policy::default()
    });
    for view in host.sent(&results, 0) {
        assert!(view.contains("The file is incomplete"));
    }
}

#[test]
fn own_pages_are_not_bounded_again_but_what_only_holds_one_is() {
    let host = Host::with(budgets(KIB, KIB));
    let page = host.own_answer(Role::Page, &lines(20 * KIB), None);
    let view = host.own_answer(Role::View { produced: 0 }, &lines(20 * KIB), None);
    let escaped = json!({"output": page}).to_string();
    let buried = page.clone() + &lines(40 * KIB);
    let results = [
        result("a", &page),
        result("b", &escaped),
        result("c", &buried),
        result("d", &view),
    ];

    let sent = host.sent(&results, 0);
    let is_whole: Vec<bool> = sent.iter().map(String::is_empty).collect();
    assert_eq!(is_whole, [true, true, false, false]);
}

#[test]
fn the_smallest_share_still_has_an_id_and_a_way_to_the_original() {
    let rows: Vec<_> = (0..3000).map(|id| json!({"id": id, "ok": true})).collect();
    let hits = (1..3000).map(|line| format!("src/file_{}.rs:{line}:let x = 1;\n", line / 50));
    let added_lines = "+an added line\n".repeat(3000);
    let originals = [
        lines(1 << 20).into_bytes(),
        (lines(9000) + "\nerror: it failed\n" + &lines(9000)).into_bytes(),
        "é".repeat(20_000).into_bytes(),
        json!({"rows": rows}).to_string().into_bytes(),
        hits.collect::<String>().into_bytes(),
        format!("diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -0,0 +1,3000 @@\n{added_lines}").into(),
        b"text with a \xff byte\n".repeat(2000),
        (0..=255).cycle().take(20_000).collect(),
    ];
    let mut results = Vec::new();
    for text in &originals {
        results.push(ToolResult {
            text,
            ..result("", "")
        });
    }

    // A long server name makes the way longer. This tool's name has 64 characters.
    let tool = format!("mcp__{}__read_result", "s".repeat(46));
    for reach in [Reach::Tool(&tool), Reach::Files, Reach::Operator] {
        let host = Host::with(budgets(KIB, KIB));
        let request = Request {
            reach,
            ..request(&results, 0)
        };
        let views = texts(&host.guard.prepare(&request).unwrap());

        for (view, original) in views.iter().zip(&originals) {
            assert!(view.len() <= MIN_SHARE_BYTES, "{view}");
            let id = id_in(view);
            let receipt = format!("id={id} stdout_bytes={} ", original.len());
            assert!(view.starts_with(&receipt), "{view}");
            assert_eq!(&host.original(view), original);

            let way = match reach {
                Reach::Tool(name) => format!("{name} {{\"id\":\"{id}\""),
                Reach::Files => host.store().file(&id).unwrap(),
                Reach::Operator => "operator".to_owned(),
            };
            assert!(view.contains(&way), "{view}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: prop::test_runner::RngSeed::Fixed(4),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_batch_fits_and_its_small_results_stay_whole(
        sizes in prop::collection::vec(0..9000usize, 1..16)
    ) {
        let budget = 4 * KIB;
        let batch_budget = 12 * KIB;
        let host = Host::with(budgets(budget, batch_budget));
        let originals: Vec<String> = sizes.iter().map(|&size| lines(size)).collect();
        let results: Vec<ToolResult> = originals.iter().map(|text| result("", text)).collect();

        let equal_share = budget.min(batch_budget / sizes.len());
        let mut batch_bytes = 0;
        for (view, &size) in host.sent(&results, 0).iter().zip(&sizes) {
            let is_whole = view.is_empty();
            let sent_bytes = if is_whole { size } else { view.len() };
            prop_assert!(sent_bytes <= budget);
            prop_assert!(is_whole || size > equal_share);
            batch_bytes += sent_bytes;
        }
        prop_assert!(batch_bytes <= batch_budget);
    }
}
