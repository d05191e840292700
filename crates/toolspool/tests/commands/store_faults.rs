//! Commands that read or remove the store that their own output goes to.

use std::fs;
use std::time::Instant;

use serde_json::json;
use toolspool_testkit::process::TIMEOUT;
use toolspool_testkit::sandbox;

/// A shell command that returns once the command's original has some bytes.
const AWAIT_ORIGINAL: &str =
    "until [ -s store/originals/$TOOLSPOOL_COMMAND_ID ]; do sleep 0.01; done";

#[test]
fn a_search_of_the_store_does_not_find_its_own_matches() {
    let sandbox = sandbox!();
    sandbox.write("notes", "TODO: more\n".repeat(20_000));
    let expected = sandbox.script("grep -rIn TODO notes").ok().bytes;

    let search = format!("grep -rIn TODO notes; {AWAIT_ORIGINAL}; grep -rIn TODO store");
    let id = sandbox.run(&["run", "--json", "-c", &search]).id();
    assert!(sandbox.original(&id) == expected);
    let file = sandbox.store().join("originals").join(id);
    assert!(fs::read(file).unwrap() == expected);
}

#[test]
fn a_command_that_copies_its_own_original_ends() {
    let sandbox = sandbox!();
    // One write is more than a pipe holds, so the copy cannot catch up with the original's end.
    let copy = "head -c 8000000 /dev/zero; cat store/originals/$TOOLSPOOL_COMMAND_ID";
    let ran = sandbox.run(&["run", "--json", "--max-result", "64MiB", "-c", copy]);

    let bytes = ran.ok().json()["receipt"]["stdout_bytes"].as_u64().unwrap();
    assert!(bytes < 32 << 20, "{bytes}");
    sandbox.run(&["verify"]).ok();
}

#[test]
fn a_command_that_removes_its_store_still_shows_what_it_did() {
    for doomed in ["store", "store/originals", "store/originals/*"] {
        for lines in [3, 300_000] {
            let sandbox = sandbox!();
            let script = format!(
                "echo first; seq {lines} >&2; {AWAIT_ORIGINAL}; rm -r {doomed}; echo last; exit 3"
            );
            let ran = sandbox.run(&["run", "-c", &script]);
            assert_eq!(ran.code, Some(3), "{ran:?}");
            if lines == 3 {
                assert_eq!(ran.stdout, "first\nlast\n");
                assert_eq!(ran.stderr, "1\n2\n3\n");
            } else {
                for words in ["first\n", "last\n", "kept=false", "was removed"] {
                    assert!(ran.stdout.contains(words), "{words}: {ran:?}");
                }
            }

            let next = sandbox.run(&["run", "--json", "echo", "next"]).id();
            assert_eq!(sandbox.original(&next), b"next\n");
        }
    }
}

#[test]
fn a_command_whose_files_are_removed_is_not_taken_for_dead() {
    for files in ["$id", "$id.live", "*"] {
        let sandbox = sandbox!();
        let command = "echo ready; until [ -e go ]; do sleep 0.01; done; touch survived";
        let id = sandbox.run(&["run", "--wait", "0", "-c", command]).id();
        sandbox.run(&["poll", &id, "--cursor", "0", "--until", "ready"]);

        let removal = format!("id={id}; rm store/originals/{files}");
        sandbox.script(&removal).ok();
        let listing = sandbox.run(&["list"]).ok().stdout;
        assert!(listing.contains("status=running"), "{listing}");

        let finish = "touch go; until [ -e survived ]; do sleep 0.01; done";
        sandbox.script(finish).ok();
    }
}

#[test]
fn a_server_goes_on_in_a_new_store_when_its_own_is_removed() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    client.call("run_command", json!({"command": "echo old"}));
    sandbox.script("mv store elsewhere").ok();

    let answer = client.call("run_command", json!({"command": "echo new"}));
    assert_eq!(sandbox.original(answer.id()), b"new\n");
    sandbox.run(&["verify"]).ok();
}

#[test]
fn a_workspace_goes_on_in_a_new_store_whichever_call_comes_first() {
    let calls = [
        ("workspace_write", json!({"path": "m/g", "content": "b"})),
        (
            "workspace_edit",
            json!({"path": "m/f", "old": "a", "new": "b"}),
        ),
        ("workspace_delete", json!({"path": "m/f"})),
        ("workspace_read", json!({"path": "m/f"})),
        ("workspace_list", json!({})),
        ("workspace_search", json!({"pattern": "a"})),
        ("materialize", json!({})),
        ("sync", json!({})),
    ];
    let sandbox = sandbox!();
    sandbox.script("mkdir m; echo a > m/f").ok();
    let mut client = sandbox.mcp(&["--mount", "m=m"]);
    client.call("workspace_read", json!({"path": "m/f"}));

    for (tool, arguments) in calls {
        sandbox.script("rm -r store").ok();
        let answer = client.call(tool, arguments);
        assert!(!sandbox.original(answer.id()).is_empty(), "{tool}");
    }
}

#[test]
fn a_server_whose_store_did_not_open_uses_it_once_it_does() {
    let sandbox = sandbox!();
    sandbox.write("store", "a file is in the way");
    let mut client = sandbox.mcp(&[]);
    let early_command = json!({"command": "echo early; exec sleep 600", "until": "early"});
    let early = client.call("run_command", early_command);
    assert_eq!(early.receipt["kept"], false);
    fs::remove_file(sandbox.store()).unwrap();

    let started = Instant::now();
    let late = loop {
        let answer = client.call("run_command", json!({"command": "echo late"}));
        if answer.receipt["kept"] != false {
            break answer;
        }
        assert!(started.elapsed() < TIMEOUT, "the store was not tried again");
    };
    assert_eq!(sandbox.original(late.id()), b"late\n");

    let stopped = client.call("stop_command", json!({"id": early.id()}));
    assert_eq!(stopped.receipt["status"], "stopped");
}
