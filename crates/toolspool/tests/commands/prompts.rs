//! A command that is at its prompt is answered at once, and one that is working is not.

use serde_json::json;
use toolspool_testkit::sandbox;

/// A wait that ran its full time would take longer than a test's client waits.
const LONG_WAIT_MS: u64 = 55_000;

#[test]
fn a_repl_answers_at_its_prompt() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let with_editor = json!({"argv": ["bash", "--norc"], "pty": true});
    let plain = json!({"argv": ["bash", "--norc", "--noediting"], "pty": true});
    let piped = json!({"argv": ["bash", "--norc", "--noediting", "-i"], "stdin": true});

    for mut arguments in [with_editor, plain, piped] {
        arguments["env"] = json!({"PS1": "repl> "});
        arguments["wait_ms"] = LONG_WAIT_MS.into();
        let shell = client.call("run_command", arguments);
        assert_eq!(shell.receipt["at_prompt"], true, "{}", shell.text);
        assert!(shell.receipt["elapsed_ms"].as_u64().unwrap() < LONG_WAIT_MS);

        // The prompt that was printed before the input does not count.
        let input = json!({"id": shell.id(), "text": "sleep 1; echo $((6 * 7))\n", "wait_ms": 0});
        let sent = client.call("send_input", input);
        let polled = client.call("poll_command", json!({"id": shell.id()}));
        assert_eq!(polled.receipt["at_prompt"], true, "{}", polled.text);
        assert!((sent.text + &polled.text).contains("42"), "{polled:?}");
    }
}

#[test]
fn a_question_is_a_prompt() {
    let sandbox = sandbox!();
    let mut questions = vec!["read -p 'Overwrite? '", "read -s -p Password:"];
    if cfg!(target_os = "linux") {
        questions.push("read -p 'Your name: '");
    }
    for question in questions {
        let asked = sandbox.run(&["run", "--pty", "--wait", "55s", "-c", question]);
        assert!(asked.stdout.contains("at_prompt=true"), "{asked:?}");
        sandbox.run(&["stop", &asked.id()]).ok();
    }
}

#[test]
fn a_pause_in_a_line_is_no_prompt() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    for arguments in [
        json!({"command": "printf 'test slow ... '; sleep 0.3; echo ok", "pty": true}),
        json!({"command": "printf 'Downloading: '; sleep 0.3; echo ok", "stdin": true}),
        // Nothing can be sent to this one.
        json!({"command": "printf '> '; sleep 0.3; echo ok"}),
        json!({"command": "printf '> '; sleep 0.3; echo ok", "pty": true, "until": "never"}),
    ] {
        let ran = client.call("run_command", arguments);
        assert_eq!(ran.receipt["status"], "exited", "{}", ran.text);
    }

    let line = "printf '> '; sleep 0.3; echo ok";
    let foreground = sandbox.script(&format!("sleep 1 | $TOOLSPOOL run --pty -c \"{line}\""));
    assert_eq!(foreground.ok().stdout, "> ok\r\n");
}
