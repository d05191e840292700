//! `toolspool view`, and reading a stored result back.

use serde_json::json;
use toolspool_testkit::{Ran, Sandbox, sandbox};

use crate::{BUDGET, run};

fn read_last(sandbox: &Sandbox, flags: &[&str]) -> Ran {
    sandbox.run(&[&["read", "last"], flags].concat())
}

#[test]
fn view_passes_what_fits_and_bounds_the_rest() {
    let sandbox = sandbox!();
    let full = "x".repeat(BUDGET - 2) + "\r\n";
    assert_eq!(sandbox.run_with_input(&["view"], &full).ok().stdout, full);
    assert_eq!(sandbox.run_with_input(&["view"], "").ok().stdout, "");

    sandbox.write("long", full.repeat(2));
    let long = sandbox.run(&["view", "long", "--json"]).ok();
    assert!(long.json()["text"].as_str().unwrap().len() <= BUDGET);
    assert_eq!(long.json()["receipt"]["kind"], "text");
    assert_eq!(sandbox.original(&long.id()), full.repeat(2).as_bytes());

    sandbox
        .run(&["view", "absent"])
        .fails_with("absent: No such file");
    sandbox.run(&["view", "."]).fails_with("Is a directory");
    sandbox
        .run(&["poll", &long.id()])
        .fails_with("not a command");
}

#[test]
fn lines_offsets_searches_and_pointers() {
    let sandbox = sandbox!();
    sandbox.run(&["run", "seq", "900000"]).ok();
    let read = |flags: &[&str]| read_last(&sandbox, flags);

    let lines = read(&["--lines", "800000-800001"]).stdout;
    assert!(lines.ends_with(" lines=800000-800001\n800000\n800001\n"));

    let last_page = read(&["--offset", "6188888", "--json"]).json();
    assert!(last_page["text"].as_str().unwrap().ends_with("\n900000\n"));
    assert_eq!(last_page["receipt"].get("next_offset"), None);

    let found = read(&["--grep", "^77777$", "-C", "1"]).stdout;
    assert!(found.ends_with("matches=1 shown=1\n77776-77776\n77777:77777\n77778-77778\n"));

    read(&["--lines", "900001"]).fails_with("line 900001 is past the end, which is at line 900000");
    read(&["--offset", "9999999"]).fails_with("past the end");
    read(&["--grep", "["]).fails_with("regular expression");
    read(&["--pointer", "/a/b"]).fails_with("not an object");

    let mut client = sandbox.mcp(&[]);
    let command = r#"echo warning >&2; echo '{"a": [1.50, "x\ny"]}'"#;
    let printed = run(&mut client, command);
    let number = json!({"id": printed.id(), "pointer": "/a/0"});
    assert_eq!(client.call("read_result", number).body(), "1.50");
    let line_of_string = json!({"id": printed.id(), "pointer": "/a/1", "lines": "2"});
    assert_eq!(client.call("read_result", line_of_string).body(), "y");
}

#[test]
fn last_lines_slices_and_plain_pages() {
    let sandbox = sandbox!();
    let coloured = r"seq 5000; printf '\033[31m10%%\rred\033[0m\nend'";
    sandbox.run(&["run", "-c", coloured]).ok();
    let read = |flags: &[&str]| read_last(&sandbox, flags);
    let exact = read(&["--tail", "2"]).stdout;
    assert!(exact.ends_with(" lines=5001-5002\n\x1b[31m10%\rred\x1b[0m\nend"));
    let plain = read(&["--tail", "3", "--plain"]).stdout;
    assert!(
        plain.ends_with(" lines=5000-5002\n5000\nred\nend"),
        "{plain}"
    );
    assert_eq!(
        read(&["--lines", "1-9", "--tail", "2", "--raw"]).stdout,
        "8\n9\n"
    );
    read(&["--tail", "0"]).fails_with("at least 1");

    let mut client = sandbox.mcp(&[]);
    let id = run(&mut client, coloured).id().to_owned();
    let tail = json!({"id": id, "tail": 2, "plain": true});
    assert_eq!(client.call("read_result", tail).body(), "red\nend");
    let list = run(&mut client, "echo '[0,1,2,3]'");
    let slice = json!({"id": list.id(), "pointer": "/1-2"});
    assert_eq!(client.call("read_result", slice).body(), "[1,2]");
    assert_eq!(read(&["--pointer", "/2-", "--raw"]).stdout, "[2,3]");
}

#[test]
fn utf16_is_text_in_pages_and_searches_and_exact_when_raw() {
    let sandbox = sandbox!();
    let units = "\u{feff}alpha\r\nbeta\r\n".encode_utf16();
    let encoded: Vec<u8> = units.flat_map(u16::to_le_bytes).collect();
    sandbox.write("out.txt", &encoded);
    let mut client = sandbox.mcp(&[]);
    let printed = run(&mut client, "cat out.txt");
    assert_eq!(printed.body(), "alpha\r\nbeta\r\n");

    let page = read_last(&sandbox, &["--lines", "2"]).stdout;
    assert!(page.ends_with(" lines=2-2\nbeta\r\n"), "{page}");
    let found = read_last(&sandbox, &["--grep", "^beta$"]).stdout;
    assert!(found.ends_with("\n1-alpha\n2:beta\n"), "{found}");
    assert_eq!(sandbox.original(printed.id()), encoded);
}

#[test]
fn past_the_maximum_the_start_and_the_true_end_are_stored() {
    let sandbox = sandbox!();
    let ran = sandbox
        .run(&["run", "--max-result", "1MiB", "seq", "900000"])
        .ok();
    assert!(ran.stdout.contains("stdout_bytes=6188895"), "{ran:?}");
    assert!(ran.stdout.contains("not kept"), "{ran:?}");

    let line = read_last(&sandbox, &["--lines", "899999"]);
    assert!(line.stdout.ends_with("\n899999\n"));
    let found = read_last(&sandbox, &["--grep", "^900000", "-C0"]);
    assert!(found.stdout.ends_with("\n900000:900000\n"));
    let middle = read_last(&sandbox, &["--offset", "3000000"]);
    assert!(middle.stdout.contains(" gap_bytes="));

    let raw = read_last(&sandbox, &["--raw"]).ok();
    assert!(raw.bytes.len() <= 1 << 20);
    assert!(raw.stdout.starts_with("1\n2\n"));
    assert!(raw.stdout.ends_with("\n900000\n"));
    assert!(raw.stderr.contains("not kept"));
    sandbox.run(&["verify"]).ok();
}

#[test]
fn last_is_of_this_directory_and_a_prefix_must_be_unique() {
    let sandbox = sandbox!();
    sandbox
        .script("mkdir other; $TOOLSPOOL run echo here; cd other; $TOOLSPOOL run echo there")
        .ok();
    assert_eq!(sandbox.original("last"), b"here\n");
    sandbox
        .script("mkdir new; cd new; $TOOLSPOOL read last")
        .fails_with("no result from this directory");

    let mut client = sandbox.mcp(&[]);
    // An id starts with one of 32 characters, so two of 33 ids start alike.
    let mut initials: Vec<_> = (0..33)
        .map(|_| run(&mut client, "true").id()[..1].to_owned())
        .collect();
    initials.sort();
    let shared = initials.windows(2).find(|pair| pair[0] == pair[1]).unwrap();
    sandbox.run(&["read", &shared[0]]).fails_with("several ids");

    client
        .call("read_result", json!({"id": "last"}))
        .fails_with("unknown id");
    assert!(sandbox.run(&["list", "--budget", "1k"]).ok().stdout.len() <= 1024);
}
