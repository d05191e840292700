//! Each limit at its edge, under a cap on memory and time; large inputs below them; files as people save them.

mod relays;
mod store;
mod views;
mod waits;

use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use toolspool_testkit::provider::{
    Answered, Api, Conversation, Gateway, Outcome, POISON, Provider, Reply, build_log,
};
use toolspool_testkit::{Client, Ran, Sandbox};

use crate::check::{Check, Doing, MIB, Trial, at_once};
use crate::clock::FAKETIME;
use crate::doors::{MOUNT, assert_sound, call_id, last_sent, one_result};
use crate::tree;

pub const CHECKS: &[Check] = &[
    Check::new("limits/brief_waits", waits::brief),
    Check::new("limits/growth", growth),
    Check::new("limits/long_waits", waits::long).needing(FAKETIME),
    Check::new("limits/ages", store::ages).needing(FAKETIME),
    Check::new("limits/records", store::records),
    Check::new("limits/effort", views::effort),
    Check::new("limits/reading", views::reading),
    Check::new("limits/relays", relays::relays),
    Check::new("limits/views", views),
    Check::new("limits/commands", commands),
    Check::new("limits/gateway", gateway),
    Check::new("limits/messages", messages),
    Check::new("limits/workspace", workspace),
    Check::new("limits/as_saved", as_saved),
];

const BUDGET: usize = 24 << 10;

/// The cap on whatever should work in flat memory, threads' stacks included.
const FLAT_MIB: usize = 64;

/// Ten times the input may take this many times as long.
const MAX_GROWTH: u32 = 20;

/// The arguments of a gateway, but for its upstream.
const GATEWAY: [&str; 4] = ["gateway", "--listen", "127.0.0.1:0", "--upstream"];

/// A limit's name in `docs/limits.md`, and what tries it.
type Row = (&'static str, fn(&Trial));

/// Tries all at once, since many only wait. The `slow` ones are for the full form.
fn try_rows(trial: &Trial, quick: &[Row], slow: &[Row]) -> String {
    let names = at_once(
        [quick, trial.pick(&[], slow)].concat(),
        |(name, try_row)| {
            let _doing = Doing(name.into());
            try_row(trial);
            name
        },
    );
    names.join("; ")
}

/// The binary, which the kernel stops at this much memory or at a minute of processor time.
fn capped(sandbox: &Sandbox, mebibytes: usize, arguments: &[&str]) -> Command {
    let mut command = sandbox.program("prlimit");
    command
        .args([&format!("--data={}", mebibytes * MIB), "--cpu=60"])
        .arg(sandbox.binary())
        .args(arguments);
    // Each worker has a stack, and their number follows the machine.
    command.env("TOKIO_WORKER_THREADS", "2");
    command
}

fn run_capped(sandbox: &Sandbox, mebibytes: usize, arguments: &[&str]) -> Ran {
    capped(sandbox, mebibytes, arguments)
        .output()
        .unwrap()
        .into()
}

/// The receipt and the text of a view, which is within the budget.
fn view(sandbox: &Sandbox, input: impl AsRef<[u8]>) -> (Value, String) {
    sandbox.write("input", input);
    let mut answer = run_capped(sandbox, FLAT_MIB, &["view", "--json", "input"])
        .ok()
        .json();
    let text = answer["text"].as_str().unwrap().to_owned();
    assert!(
        text.len() <= BUDGET && text.lines().count() < 2000,
        "{} bytes",
        text.len()
    );
    (answer["receipt"].take(), text)
}

/// A name, and a start, a numbered unit and an end. The later ones pass a parser's limits many times over.
type Shape = (
    &'static str,
    &'static str,
    fn(usize) -> String,
    &'static str,
);

const SHAPES: [Shape; 20] = [
    ("log", "", |n| build_log(n as u64, 4000), ""),
    (
        "distinct errors",
        "",
        |n| {
            format!(
                "error: {:x} is undefined\n  at f{n} (a.js:{n})\n",
                n.wrapping_mul(0x9e37_79b9)
            )
        },
        "",
    ),
    (
        "JSON list",
        "[",
        |n| format!(r#"{{"id":{n},"status":"ok"}},"#),
        "0]",
    ),
    (
        "JSON map",
        "{",
        |n| format!(r#""key{n}":{{"error{n}":{n}}},"#),
        r#""":0}"#,
    ),
    ("JSON string", "[\"", |_| r"\u00e9\n".into(), "\"]"),
    ("JSON nesting", "", |_| "[[[[[[[[".into(), ""),
    ("JSON number", "[", |_| "12345678".into(), "]"),
    (
        "JSON Lines",
        "",
        |n| format!("{{\"id\":{n},\"field{n}\":\"failed\"}}\n"),
        "",
    ),
    (
        "CSV",
        "id,name,status\n",
        |n| format!("{n},name {n},ok\n"),
        "",
    ),
    (
        "CSV with an open quote",
        "id,name\n1,a\n2,b\n3,c\n4,\"",
        |n| format!("{n},name\n"),
        "",
    ),
    (
        "diff",
        "",
        |n| format!("diff --git a/{n} b/{n}\n--- a/{n}\n+++ b/{n}\n@@ -1 +1 @@\n-a\n+b\n"),
        "",
    ),
    (
        "search hits",
        "",
        |n| format!("src/{}/{n}.rs:{n}:a hit\n", n % 9973),
        "",
    ),
    (
        "deep paths",
        "",
        |n| format!("{}{n}.rs\n", format!("d{n}/").repeat(30)),
        "",
    ),
    ("one line", "", |_| "some words ".into(), ""),
    ("empty lines", "", |_| "\n".repeat(8), ""),
    ("progress frames", "", |n| format!("\r\x1b[K{n}%"), ""),
    (
        "backspaces",
        "",
        |_| "é".repeat(500) + &"\x08x\x08".repeat(500),
        "",
    ),
    (
        "overwriting",
        "",
        |n| {
            if n % 4000 == 0 {
                format!("\n{}", "é".repeat(16_000))
            } else {
                "\x1b[80Ge\ré".into()
            }
        },
        "",
    ),
    ("unended escapes", "", |_| "\x1b]0;title".into(), ""),
    ("binary", "", |n| format!("\0\x01{n}"), ""),
];

/// Every shape at a large size and at ten times that, viewed and searched in flat memory.
fn growth(trial: &Trial) -> String {
    let (sandbox, size) = (trial.sandbox(), trial.pick(MIB / 16, 4 * MIB));
    let (mut slowest, mut steepest) = ((Duration::ZERO, ""), 0.0_f64);
    for (name, start, unit, end) in SHAPES {
        let [usual, tenfold] = [size, 10 * size].map(|size| {
            let (mut input, mut units) = (start.to_owned(), (0..).map(unit));
            while input.len() < size {
                input.extend(units.next());
            }
            let (before, _doing) = (
                tree::children_time(),
                Doing(format!("{size} bytes of {name}")),
            );
            view(&sandbox, input + end);
            assert!(
                run_capped(&sandbox, FLAT_MIB, &["read", "last", "--grep", "[e1é]"])
                    .ok()
                    .stdout
                    .len()
                    <= BUDGET
            );
            let took = tree::children_time() - before;
            sandbox.script("rm -r store").ok();
            took
        });
        assert!(
            trial.short || tenfold <= usual * MAX_GROWTH,
            "{name}: {usual:?}, then {tenfold:?}"
        );
        slowest = slowest.max((tenfold, name));
        steepest = steepest.max(tenfold.div_duration_f64(usual));
    }
    let (kibibytes, (took, name)) = ((10 * size) >> 10, slowest);
    format!(
        "{} shapes of {kibibytes} KiB within {FLAT_MIB} MiB; the slowest was {name}, at {took:.2?}; the most growth was {steepest:.1} times",
        SHAPES.len()
    )
}

fn views(trial: &Trial) -> String {
    let sandbox = trial.sandbox();
    let printed =
        |input: &str, budget: &str| sandbox.run_with_input(&["view", "--budget", budget], input);
    printed("text", "1023").fails_with("the least is 1 KiB");
    for (unit, count, budget) in [
        ("x", 1024, 1024),
        ("x", BUDGET, BUDGET),
        ("x\n", 1999, BUDGET),
    ] {
        let printed = |count| {
            printed(&unit.repeat(count), &budget.to_string())
                .ok()
                .stdout
        };
        assert!(printed(count) == unit.repeat(count));
        let cut = printed(count + 1);
        assert!(
            cut.starts_with("id=") && cut.len() <= budget && cut.lines().count() < 2000,
            "{cut}"
        );
    }
    let kind = |start: String, end: String| {
        view(&sandbox, format!("{start}\"{}\"{end}", "x".repeat(BUDGET))).0["kind"] == "json"
    };
    assert_eq!(
        [128, 129].map(|depth| kind("[".repeat(depth), "]".repeat(depth))),
        [true, false]
    );
    assert_eq!(
        [4095, 4096].map(|digits| kind(format!("[{},", "1".repeat(digits)), "]".into())),
        [true, false]
    );
    let hides_title = |length: usize| {
        !view(
            &sandbox,
            format!("\x1b]{}\x07shown", "t".repeat(length - 3)),
        )
        .1
        .contains("ttt")
    };
    assert_eq!([4096, 4097].map(hides_title), [true, false]);
    assert_eq!(
        printed("\x1b[999999999Cx", "24KiB").stdout,
        " ".repeat(200) + "x"
    );
    let huge = run_capped(
        &sandbox,
        FLAT_MIB * 4,
        &["read", "last", "--grep", r"((\w{100}){100}){100}"],
    );
    huge.fails_with("pattern");
    "the budget, lines, JSON depth and numbers, escapes, padding, patterns".into()
}

fn commands(trial: &Trial) -> String {
    let sandbox = trial.sandbox();
    let (most, setting) = trial.pick((8 * MIB, &["--max-result", "8MiB"][..]), (2048 * MIB, &[]));
    let line = format!(
        "head -c {most} /dev/zero; head -c {} /dev/zero; echo the end",
        most / 16
    );
    let ran = run_capped(
        &sandbox,
        FLAT_MIB,
        &[&["run", "--json", "-c", &line], setting].concat(),
    )
    .ok()
    .json();
    let (receipt, end) = (&ran["receipt"], most + most / 16);
    assert!(receipt["stdout_bytes"] == end + 8, "{receipt}");
    assert!(
        sandbox
            .run(&["read", "last", "--offset", &end.to_string()])
            .stdout
            .ends_with("\nthe end\n")
    );
    let on_disk: usize = sandbox
        .script("du -sb store/originals | cut -f1")
        .stdout
        .trim()
        .parse()
        .unwrap();
    assert!(on_disk < most + most / 32, "{on_disk} bytes on disk");
    sandbox.run(&["purge", "last"]).ok();

    let mut client = Client::connect(&mut capped(&sandbox, FLAT_MIB, &["mcp"]));
    let terminal = client.call(
        "run_command",
        json!({"command": "head -n 1 | wc -c", "pty": true, "wait_ms": 0}),
    );
    let line =
        |bytes| json!({"id": terminal.id(), "text": "x".repeat(bytes) + "\n", "until": r"\d\n"});
    client.call("send_input", line(4096)).fails_with("4095");
    assert!(
        client
            .call("send_input", line(4095))
            .text
            .contains("\n4096")
    );
    for (tool, arguments) in [
        ("read_result", json!({"id": "x".repeat(MIB)})),
        ("run_command", json!({"command": "x".repeat(MIB)})),
    ] {
        let refused = client.call(tool, arguments);
        assert!(
            refused.is_error && refused.text.len() < 10_000,
            "{tool}: {}",
            refused.text
        );
    }
    assert_sound(&sandbox);
    format!(
        "a result past {} MiB, a terminal's line, an error's length",
        most / MIB
    )
}

fn capped_gateway(sandbox: &Sandbox, provider: &Provider, mebibytes: usize) -> Gateway {
    Gateway::spawn(&mut capped(
        sandbox,
        mebibytes,
        &[&GATEWAY[..], &[&provider.url]].concat(),
    ))
}

fn gateway(trial: &Trial) -> String {
    let (sandbox, provider, mut random) = (trial.sandbox(), Provider::start(), trial.random());
    let gateway = capped_gateway(&sandbox, &provider, FLAT_MIB * 2);
    let mut sent_bytes = |tool, sizes: &[usize]| {
        let results = Vec::from_iter(
            sizes
                .iter()
                .map(|&size| (call_id(random.u64(..)), build_log(random.u64(..), size))),
        );
        let round = Vec::from_iter(results.iter().map(|(id, text)| (&**id, &**text)));
        gateway
            .client
            .ask(&Conversation::new(Api::Chat, false, round[0].0).round_of(tool, &round));
        last_sent(&provider).concat().len()
    };
    for (tool, most, count) in [
        ("shell", 64 << 10, 1),
        ("Read", 128 << 10, 1),
        ("shell", 192 << 10, 4),
    ] {
        let mut sizes = vec![most / count; count];
        assert_eq!(sent_bytes(tool, &sizes), most);
        sizes[0] += 1;
        assert!(sent_bytes(tool, &sizes) <= most);
    }
    assert!(sent_bytes("shell", &vec![4000; trial.pick(60, 500)]) <= 192 << 10);

    let mut conversation = Conversation::new(Api::Anthropic, true, "refused again and again");
    for batch in 1..=4 {
        conversation = conversation
            .assistant("Again.")
            .round(&[(&call_id(batch), POISON)]);
        assert_eq!(
            gateway.client.ask(&conversation),
            if batch <= 3 {
                Outcome::clean()
            } else {
                Outcome::refusal()
            }
        );
    }
    "a result, a file, a batch, a wide batch, withheld batches".into()
}

/// The largest body and the largest MCP message. The short form tries only what is refused without being parsed.
fn messages(trial: &Trial) -> String {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    let gateway = capped_gateway(&sandbox, &provider, 1024);
    provider.always(Reply::of(Api::Chat, false, &Outcome::clean()));
    let padded = |bytes: usize| {
        let body = |text: &str| {
            one_result(Api::Chat, false, 1, "TEXT")
                .body()
                .replace("TEXT", text)
        };
        body(&"x".repeat(bytes - body("").len()))
    };
    let post = |body: Vec<u8>| gateway.client.post("/v1/chat/completions", body);
    assert_eq!(Answered::to(post(padded(128 * MIB + 1).into())).status, 413);
    if trial.short {
        return "a body over 128 MiB".into();
    }
    assert_eq!(Answered::to(post(padded(128 * MIB).into())).status, 200);
    let bomb = sandbox
        .script("head -c 128M /dev/zero | gzip -1 > one.gz; cat one.gz{,,,,,,,,,,,,,,,}")
        .ok()
        .bytes;
    assert_eq!(
        Answered::to(post(bomb).header("content-encoding", "gzip")).status,
        413
    );
    let dense = format!(r#"{{"messages":[],"x":[{}0]}}"#, "0,".repeat(63 * MIB));
    let status = Answered::to(post(dense.into())).status;
    assert!(matches!(status, 200 | 413), "{status}");

    let answer = |bytes: usize| {
        let (start, end) = (
            r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":""#,
            "\"}]}}\n",
        );
        sandbox.write(
            "answer",
            [start, &"x".repeat(bytes - start.len() - end.len()), end].concat(),
        );
        let server = ["wrap", "--", "sh", "-c", "read -r _; cat answer; read -r _"];
        Client::spawn(&mut capped(&sandbox, 1024, &server))
            .request("tools/call", json!({"name": "fetch"}))
            .to_string()
    };
    assert!(answer(256 * MIB).contains("toolspool/receipt"));
    assert!(answer(256 * MIB + 1).contains("limit of 256 MiB"));

    let mut client = Client::connect(&mut capped(&sandbox, 1024, &["mcp"]));
    let request = crate::doors::call(
        7,
        "send_input",
        json!({"id": "a", "text": "x".repeat(256 * MIB)}),
    );
    let _ = client
        .server
        .stdin
        .as_mut()
        .unwrap()
        .write_all(format!("{request}\n").as_bytes());
    let refusal = client.read_line().unwrap_or_default();
    assert!(
        refusal.contains(r#""id":7,"error":{"code":-32600"#),
        "a request over the limit got {refusal:?}"
    );
    assert!(
        !client
            .call("run_command", json!({"command": "true"}))
            .is_error
    );
    "bodies of 128 MiB, a bomb of 2 GiB and messages of 256 MiB, within 1 GiB".into()
}

fn workspace(trial: &Trial) -> String {
    let sandbox = trial.sandbox();
    sandbox.write("project/file", "text");
    let run = |arguments: &[&str]| {
        run_capped(&sandbox, 512, &[&["workspace"], arguments, &MOUNT].concat())
    };
    let write = |path: &str| run(&["write", path, "--content", "text"]);
    write(&format!("m/{}", "n".repeat(255))).ok();
    write(&format!("m/{}", "n".repeat(256))).fails_with("255");
    write(&format!("m/{}n", "d/".repeat(2048))).fails_with("4,095");
    let mount = |bytes| {
        sandbox.run(&[
            "workspace",
            "list",
            "--mount",
            &format!("{}=project", "m".repeat(bytes)),
        ])
    };
    mount(64).ok();
    mount(65).fails_with("64");

    sandbox
        .script("cd project; ln -s file 1; for n in {2..41}; do ln -s $((n - 1)) $n; done")
        .ok();
    run(&["read", "m/40"]).ok();
    run(&["read", "m/41"]).fails_with("link");
    let is_incomplete = |path| {
        run(&["search", "needle", path])
            .ok()
            .stdout
            .contains("incomplete=")
    };
    sandbox.write(format!("project/shallow/{}f", "d/".repeat(98)), "needle");
    sandbox.write(format!("project/deep/{}f", "d/".repeat(101)), "needle");
    assert_eq!(["m/shallow", "m/deep"].map(is_incomplete), [false, true]);

    let mut client = sandbox.mcp(&MOUNT);
    for (bytes, is_shown) in [(3_750_000, true), (3_750_001, false)] {
        File::options()
            .write(true)
            .open(sandbox.write("project/a.png", b"\x89PNG\r\n\x1a\n"))
            .unwrap()
            .set_len(bytes)
            .unwrap();
        let blocks = client
            .call("workspace_read", json!({"path": "m/a.png"}))
            .whole["content"]
            .take();
        assert_eq!(
            blocks
                .as_array()
                .unwrap()
                .iter()
                .any(|block| block["type"] == "image"),
            is_shown
        );
    }
    let edit = |bytes: usize| {
        sandbox.write(
            format!("project/{bytes}"),
            "old\n".to_owned() + &"x".repeat(bytes - 4),
        );
        run(&[
            "edit",
            &format!("m/{bytes}"),
            "--old",
            "old",
            "--new",
            "new",
        ])
    };
    edit(16 * MIB + 1).fails_with("16 MiB");
    if !trial.short {
        edit(16 * MIB).ok();
        sandbox.write("project/wide/f", "x".repeat(64 * MIB + 1));
        assert!(is_incomplete("m/wide"));
        sandbox.write(
            "project/hits/f",
            format!("needle {}\n", "x".repeat(300)).repeat(120_000),
        );
        assert!(
            run(&["search", "needle", "m/hits"])
                .ok()
                .stdout
                .contains("=120000")
        );
    }
    assert_sound(&sandbox);
    "names, paths, links, depth, images, edits and searches".into()
}

/// A name, and how an editor or a spreadsheet changes a file.
type Saving = (&'static str, fn(&str) -> String);

const SAVINGS: [Saving; 5] = [
    ("CRLF", |text| text.replace('\n', "\r\n")),
    ("a BOM", |text| format!("\u{feff}{text}")),
    ("a BOM and CRLF", |text| {
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
    }),
    ("blank lines", |text| format!("\n{text}\n\n")),
    ("no last line end", |text| text.trim_end().to_owned()),
];

fn as_saved(trial: &Trial) -> String {
    let sandbox = trial.sandbox();
    let fits = |settings: &str, bytes: usize| {
        sandbox.write("settings.toml", settings);
        let viewed =
            sandbox.run_with_input(&["view", "--config", "settings.toml"], "x".repeat(bytes));
        !viewed.ok().stdout.starts_with("id=")
    };
    let assert_is_8_kib = |settings: &str| {
        assert!(
            fits(settings, 8192) && !fits(settings, 8193),
            "{settings:?}"
        )
    };
    let sizes = [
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
    sizes
        .iter()
        .for_each(|size| assert_is_8_kib(&format!("budget = {size}")));
    for wrong in [
        "budget = '8 kilos'",
        "budget = -1",
        "keep_for = 'soon'",
        "Budget = 8192",
    ] {
        sandbox.write("settings.toml", wrong);
        sandbox
            .run(&["list", "--config", "settings.toml"])
            .fails_with(wrong.split(' ').next().unwrap());
    }

    let rows = |row: fn(usize, &str) -> String| {
        String::from_iter((0..3000).map(|n| row(n, if n == 1717 { "failed" } else { "ok" })))
    };
    let inputs = [
        ("log", build_log(trial.seed, 100_000), "E0308"),
        (
            "json",
            format!(
                "[\n{}0]\n",
                rows(|n, status| format!("{{\"id\":{n},\"status\":\"{status}\"}},\n"))
            ),
            "1717",
        ),
        (
            "jsonl",
            rows(|n, status| format!("{{\"id\":{n},\"status\":\"{status}\"}}\n")),
            "1717",
        ),
        (
            "csv",
            format!(
                "id,name,status\n{}",
                rows(|n, status| format!("{n},case {n},{status}\n"))
            ),
            "1717",
        ),
        (
            "search",
            rows(|n, _| format!("src/{}.rs:{n}:a hit\n", n / 100)),
            "src/17.rs",
        ),
        (
            "diff",
            rows(|n, _| {
                format!("diff --git a/{n} b/{n}\n--- a/{n}\n+++ b/{n}\n@@ -1 +1 @@\n-a\n+b\n")
            }),
            "3000",
        ),
    ];
    for (name, save) in SAVINGS {
        assert_is_8_kib(&save("# mine\nbudget = '8k'\n[gateway]\nhold = 'whole'\n"));
        for (kind, input, evidence) in &inputs {
            let (receipt, text) = view(&sandbox, save(input));
            assert!(
                receipt["kind"] == *kind && text.contains(evidence),
                "{kind} with {name}: {text}"
            );
        }
    }
    format!(
        "settings and {} kinds of input saved in {} ways; {} spellings of a size",
        inputs.len(),
        SAVINGS.len(),
        sizes.len()
    )
}
