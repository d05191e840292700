//! The limits on a command's output and input, and on the length of an error.

use serde_json::json;
use toolspool_testkit::{Client, Sandbox};

use super::capped;
use crate::check::{MIB, Options};
use crate::ledger::assert_verifies;

pub fn check(options: &Options) -> String {
    let sandbox = options.sandbox();

    // The full form tries the default maximum, and the short form sets a small one.
    let max_result = options.short_or_full(8 * MIB, 2048 * MIB);
    let settings: &[&str] = options.short_or_full(&["--max-result", "8MiB"], &[]);
    oversized_result(&sandbox, max_result, settings);

    let mut client = capped::mcp_server(&sandbox);
    terminal_line(&mut client);
    error_length(&mut client);

    assert_verifies(&sandbox);
    format!(
        "a result past {} MiB, a terminal's line, an error's length",
        max_result / MIB
    )
}

/// Output past the maximum is counted but not stored, except for its true end.
fn oversized_result(sandbox: &Sandbox, max_result: usize, settings: &[&str]) {
    let excess = max_result / 16;
    let zeroes = max_result + excess;
    let script =
        format!("head -c {max_result} /dev/zero; head -c {excess} /dev/zero; echo the end");
    let arguments = [&["run", "--json", "-c", &script], settings].concat();

    let answer = capped::run(sandbox, &arguments).ok().json();
    let receipt = &answer["receipt"];
    let printed = zeroes + "the end\n".len();
    assert!(receipt["stdout_bytes"] == printed, "{receipt}");

    let last_page = sandbox.run(&["read", "last", "--offset", &zeroes.to_string()]);
    assert!(last_page.stdout.ends_with("\nthe end\n"));

    let disk_usage = sandbox.script("du -sb store/originals | cut -f1").stdout;
    let on_disk: usize = disk_usage.trim().parse().unwrap();
    assert!(on_disk < max_result + excess / 2, "{on_disk} bytes on disk");

    sandbox.run(&["purge", "last"]).ok();
}

fn terminal_line(client: &mut Client) {
    let arguments = json!({"command": "head -n 1 | wc -c", "pty": true, "wait_ms": 0});
    let command = client.call("run_command", arguments);

    let mut send_line = |bytes| {
        let line = "x".repeat(bytes) + "\n";
        let input = json!({"id": command.id(), "text": line, "until": r"\d\n"});
        client.call("send_input", input)
    };
    send_line(4096).fails_with("4095");
    // `wc` counts the line end too.
    assert!(send_line(4095).text.contains("\n4096"));
}

/// An error stays short even if the argument that it quotes is very long.
fn error_length(client: &mut Client) {
    let long = "x".repeat(MIB);
    for (tool, arguments) in [
        ("read_result", json!({"id": long})),
        ("run_command", json!({"command": long})),
    ] {
        let refused = client.call(tool, arguments);
        assert!(
            refused.is_error && refused.text.len() < 10_000,
            "{tool}: {}",
            refused.text
        );
    }
}
