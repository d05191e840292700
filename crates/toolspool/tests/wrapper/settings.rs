//! Flags, variables and the settings file.

use toolspool_testkit::sandbox;

use crate::pair::{Pair, log, text};

#[test]
fn a_flag_or_variable_comes_before_the_file() {
    let sandbox = sandbox!();
    sandbox.write(
        "c.toml",
        "budget = '9k'\n[wrap]\nbudget = '2k'\n[wrap.tool_budgets]\na = 'off'\nb = 'OFF'\nc = 1024",
    );
    let mut wrap = sandbox.command(&["wrap", "--config", "c.toml"]);
    wrap.env("TOOLSPOOL_TOOL_BUDGET", "b=3k,d=off");
    let mut pair = Pair::start(sandbox, wrap);

    let large = "many words ".repeat(400);
    for (tool, sizes) in [
        ("a", 4400..=4400),
        ("d", 4400..=4400),
        ("b", 2049..=3072),
        ("e", 1025..=2048),
        ("c", 1..=1024),
    ] {
        let size = pair.call(tool, &text(&large)).text.len();
        assert!(sizes.contains(&size), "{tool}: {size}");
    }
}

#[test]
fn the_store_names_the_tool_but_no_argument() {
    let mut pair = Pair::new(&[]);
    pair.call("get_logs", &text(&log(2000)));
    let listing = pair.sandbox.run(&["list", "--json"]).ok().stdout;
    assert!(listing.contains("sh get_logs"), "{listing}");
    assert!(!listing.contains("cat out"), "{listing}");
}

#[test]
fn mistakes_are_named_and_secrets_are_not() {
    let sandbox = sandbox!();
    let url = "--url=http://127.0.0.1:1/";
    sandbox.write("c.toml", "[wrap]\nbugdet = 1");
    sandbox.write("headers", "A: b\nhunter2\n");
    for (arguments, words) in [
        (&[][..], "--url"),
        (&[url, "--", "cat"], "cannot be used with"),
        (&["-H", "A: b", "--", "cat"], "cannot be used with"),
        (&["--tool-budget", "t", "--", "cat"], "TOOL=SIZE"),
        (&["--tool-budget", "t=5", "--", "cat"], "the least is 1 KiB"),
        (&["--config", "c.toml", "--", "cat"], "bugdet"),
        (&["--url", "localhost/hunter2"], "http://"),
        (&[url, "-H", "hunter2"], "Name: value"),
        (&[url, "-H", "A: hunter2\r\nB: c"], "control character"),
        (&[url, "-H", "@headers"], "line 2 of headers"),
        (
            &[url, "--header-env", "Authorization=hunter2"],
            "is not set",
        ),
    ] {
        let arguments = [&["wrap"], arguments].concat();
        let refused = sandbox.run(&arguments).fails_with(words);
        assert!(!refused.stderr.contains("hunter2"));
    }
}

#[test]
fn the_gateways_file_tools_are_the_wrappers_too() {
    let sandbox = sandbox!();
    sandbox.write("c.toml", "[gateway]\nfile_tools = ['show_source']");
    let wrap = sandbox.command(&["wrap", "--config", "c.toml"]);
    let mut pair = Pair::start(sandbox, wrap);

    for (tool, is_file_read) in [("showSource", true), ("read", false), ("view", false)] {
        let answer = pair.call(tool, &text(&log(2000))).text;
        assert_eq!(
            answer.contains("file is incomplete"),
            is_file_read,
            "{tool}"
        );
    }
}
