//! Settings and inputs as editors and spreadsheets save them, and the many ways to spell a size.

use toolspool_testkit::Sandbox;
use toolspool_testkit::provider::build_log;

use super::capped;
use super::growth::one_line_patch;
use crate::check::Options;

/// A name, and a function that changes a file as some program does when it saves one.
type SaveStyle = (&'static str, fn(&str) -> String);

const SAVE_STYLES: [SaveStyle; 5] = [
    ("CRLF", with_crlf),
    ("a BOM", with_bom),
    ("a BOM and CRLF", |text| with_bom(&with_crlf(text))),
    ("blank lines", |text| format!("\n{text}\n\n")),
    ("no last line end", |text| text.trim_end().to_owned()),
];

fn with_crlf(text: &str) -> String {
    text.replace('\n', "\r\n")
}

fn with_bom(text: &str) -> String {
    format!("\u{feff}{text}")
}

const SPELLINGS_OF_8_KIB: [&str; 10] = [
    "8192",
    "8_192",
    "'8192'",
    "'8k'",
    "'8K'",
    "'8KiB'",
    "'8 kib'",
    "' 8 KiB '",
    "'8.0Ki'",
    "'8.192kB'",
];

const INVALID_SETTINGS: [&str; 4] = [
    "budget = '8 kilos'",
    "budget = -1",
    "keep_for = 'soon'",
    "Budget = 8192",
];

pub fn check(options: &Options) -> String {
    let sandbox = options.sandbox();
    for size in SPELLINGS_OF_8_KIB {
        assert_budget_is_8_kib(&sandbox, &format!("budget = {size}"));
    }
    for setting in INVALID_SETTINGS {
        assert_error_names_key(&sandbox, setting);
    }

    let inputs = inputs(options.seed);
    for (style, save) in SAVE_STYLES {
        let settings = save("# mine\nbudget = '8k'\n[gateway]\nhold = 'whole'\n");
        assert_budget_is_8_kib(&sandbox, &settings);

        for input in &inputs {
            let view = capped::view(&sandbox, save(&input.text));
            assert!(
                view.receipt["kind"] == input.kind && view.text.contains(input.evidence),
                "{} with {style}: {}",
                input.kind,
                view.text
            );
        }
    }

    format!(
        "settings and {} kinds of input saved in {} ways; {} spellings of a size",
        inputs.len(),
        SAVE_STYLES.len(),
        SPELLINGS_OF_8_KIB.len()
    )
}

fn assert_budget_is_8_kib(sandbox: &Sandbox, settings: &str) {
    sandbox.write("settings.toml", settings);
    let passes_whole = |bytes| {
        let arguments = ["view", "--config", "settings.toml"];
        let viewed = sandbox.run_with_input(&arguments, "x".repeat(bytes)).ok();
        !viewed.stdout.starts_with("id=")
    };
    assert!(passes_whole(8192), "{settings:?}");
    assert!(!passes_whole(8193), "{settings:?}");
}

fn assert_error_names_key(sandbox: &Sandbox, setting: &str) {
    sandbox.write("settings.toml", setting);
    let (key, _value) = setting.split_once(" = ").unwrap();
    let listed = sandbox.run(&["list", "--config", "settings.toml"]);
    listed.fails_with(key);
}

/// An input that is too long to pass whole.
struct Input {
    /// The receipt must name this kind.
    kind: &'static str,
    text: String,
    /// The view must contain this text.
    evidence: &'static str,
}

fn inputs(seed: u64) -> [Input; 6] {
    let record = |n| format!("{{\"id\":{n},\"status\":\"{}\"}}", status(n));
    let json_items = rows(|n| record(n) + ",\n");
    let csv_rows = rows(|n| format!("{n},case {n},{}\n", status(n)));
    [
        Input {
            kind: "log",
            text: build_log(seed, 100_000),
            evidence: "E0308",
        },
        Input {
            kind: "json",
            text: format!("[\n{json_items}0]\n"),
            evidence: "1717",
        },
        Input {
            kind: "jsonl",
            text: rows(|n| record(n) + "\n"),
            evidence: "1717",
        },
        Input {
            kind: "csv",
            text: format!("id,name,status\n{csv_rows}"),
            evidence: "1717",
        },
        Input {
            kind: "search",
            text: rows(|n| format!("src/{}.rs:{n}:a hit\n", n / 100)),
            evidence: "src/17.rs",
        },
        Input {
            kind: "diff",
            text: rows(one_line_patch),
            evidence: "3000",
        },
    ]
}

fn rows(row: impl Fn(usize) -> String) -> String {
    (0..3000).map(row).collect()
}

/// Only one row has failed, and a view must show that row.
fn status(row: usize) -> &'static str {
    if row == 1717 { "failed" } else { "ok" }
}
