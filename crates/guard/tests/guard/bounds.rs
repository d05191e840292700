//! How much of a result is sent.

use proptest::prelude::*;
use toolspool_guard::{Policy, ToolResult};
use toolspool_records::Role;

use crate::{Host, lines, result, texts};

const KIB: usize = 1024;

#[test]
fn only_a_new_result_over_the_budget_becomes_a_view_and_stays_that() {
    let mut host = Host::new();
    let (over, within) = (lines(64 * KIB + 1), "\n".repeat(64 * KIB));
    let results = [
        result("before", &over),
        result("a", &over),
        result("b", &within),
    ];
    let sent = texts(&host.prepare(&results, 1));
    assert!(sent[0].is_empty() && sent[2].is_empty() && sent[1].len() <= 64 * KIB);
    assert_eq!(host.original(&sent[1]), over.as_bytes());
    for budget in [KIB, 1 << 30] {
        host.restart(Policy {
            budget,
            batch_budget: budget,
            ..Policy::default()
        });
        assert_eq!(texts(&host.prepare(&results, 1)), sent);
    }
}

#[test]
fn a_tool_can_have_its_own_budget_or_none() {
    let tool_budgets = [
        ("grep".into(), Some(2 * KIB)),
        ("mcp__big__grep".into(), None),
    ]
    .into();
    let (host, long) = (
        Host::with(Policy {
            tool_budgets,
            ..Policy::default()
        }),
        lines(300 * KIB),
    );
    let results = ["mcp__any__grep", "mcp__big__grep", "egrep"].map(|tool| ToolResult {
        tool,
        ..result(tool, &long)
    });
    let sizes = Vec::from_iter(texts(&host.prepare(&results, 0)).iter().map(String::len));
    assert!(
        (1..=2 * KIB).contains(&sizes[0]) && sizes[1] == 0 && sizes[2] > 2 * KIB,
        "{sizes:?}"
    );
}

#[test]
fn a_file_read_has_no_holes() {
    let (host, fits, long) = (Host::new(), lines(128 * KIB), lines(200 * KIB));
    let one_line = "é".repeat(100 * KIB);
    let read = |id, text| ToolResult {
        tool: "Read",
        ..result(id, text)
    };
    let sent = texts(&host.prepare(
        &[
            read("a", &fits),
            read("b", &long),
            read("c", &one_line),
            result("d", &fits[..60 * KIB]),
        ],
        0,
    ));
    assert!(sent[0].is_empty() && sent[3].is_empty());
    for (text, original) in [(&sent[1], &long), (&sent[2], &one_line)] {
        let (start, note) = text.split_once("[The file is incomplete").unwrap();
        let start = if original.contains('\n') {
            start
        } else {
            start.trim_end()
        };
        assert!(original.starts_with(start) && (127 * KIB..=128 * KIB).contains(&text.len()));
        assert!(
            note.contains(&format!("\"offset\":{}}}", start.len())),
            "{note}"
        );
    }
}

#[test]
fn own_pages_are_not_bounded_again_but_what_only_holds_one_is() {
    let host = Host::with(Policy {
        budget: KIB,
        batch_budget: KIB,
        ..Policy::default()
    });
    let page = host.own_answer(None, Role::Page, &lines(20 * KIB), None);
    let view = host.own_answer(None, Role::View { produced: 0 }, &lines(20 * KIB), None);
    let (escaped, buried) = (
        serde_json::json!({"output": page}).to_string(),
        page.clone() + &lines(40 * KIB),
    );
    let results = [
        result("a", &page),
        result("b", &escaped),
        result("c", &buried),
        result("d", &view),
    ];
    assert_eq!(
        Vec::from_iter(
            texts(&host.prepare(&results, 0))
                .iter()
                .map(String::is_empty)
        ),
        [true, true, false, false]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(4), ..ProptestConfig::default() })]

    #[test]
    fn a_batch_fits_and_its_small_results_stay_whole(sizes in prop::collection::vec(0..9000usize, 1..16)) {
        let (budget, batch_budget) = (4 * KIB, 12 * KIB);
        let host = Host::with(Policy { budget, batch_budget, ..Policy::default() });
        let originals = Vec::from_iter(sizes.iter().map(|&size| lines(size)));
        let sent = texts(&host.prepare(&Vec::from_iter(originals.iter().map(|text| result("", text))), 0));
        let bytes = Vec::from_iter(sent.iter().zip(&sizes).map(|(view, &size)| if view.is_empty() { size } else { view.len() }));
        prop_assert!(bytes.iter().sum::<usize>() <= batch_budget && bytes.iter().all(|&bytes| bytes <= budget));
        for (view, &size) in sent.iter().zip(&sizes) {
            prop_assert!(view.is_empty() || size > budget.min(batch_budget / sizes.len()));
        }
    }
}
