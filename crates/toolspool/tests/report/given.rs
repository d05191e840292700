//! The page marks what the reader was really given, and shows a view with all that was added to it.

use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};
use toolspool_testkit::{Client, Sandbox, ToolResult, sandbox};

use crate::support::{between, chosen, log, log_lines, marks, page, read_back, size_of};

const OUTPUT_TIMEOUT: Duration = Duration::from_secs(30);

/// Waits until a command's original ends with `end`. A raw read is not an answer, so it marks nothing.
#[track_caller]
fn wait_for_output(sandbox: &Sandbox, id: &str, end: &str) {
    let deadline = Instant::now() + OUTPUT_TIMEOUT;
    while !sandbox.original(id).ends_with(end.as_bytes()) {
        assert!(Instant::now() < deadline, "{end:?} was never printed");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Returns shell code that waits for a file. It gives up after a while, so that a test that fails
/// leaves nothing running.
fn wait_for_file(name: &str) -> String {
    format!("for _ in $(seq 600); do [ -e {name} ] && break; sleep 0.05; done")
}

/// Asserts that the page's view is `given`, line for line.
#[track_caller]
fn assert_view_is(page: &str, given: &str) {
    let (_, pane) = chosen(page).split_once("pane view").expect("a view");
    let html = between(pane, r#"tabindex="0">"#, "</div></div>");

    let mut lines = Vec::new();
    for element in html.split("</div>") {
        let (_tag, text) = element.split_once('>').unwrap();
        lines.push(text.replace("&quot;", "\""));
    }
    assert_eq!(lines, given.lines().collect::<Vec<_>>());
}

/// Calls a tool through `toolspool wrap`, in front of a server that answers with `result`.
fn call_wrapped(sandbox: &Sandbox, result: Value) -> ToolResult {
    let server = "read -r request; cat response; cat > /dev/null";
    let response = json!({"jsonrpc": "2.0", "id": 1, "result": result});
    sandbox.write("response", format!("{response}\n"));

    let mut client = Client::spawn(&mut sandbox.command(&["wrap", "--", "sh", "-c", server]));
    client.call("build", json!({}))
}

fn large_data() -> Value {
    json!({"numbers": vec![123_456; 9000]})
}

#[test]
fn a_command_that_was_polled_twice_has_the_marks_of_every_answer() {
    let sandbox = sandbox!();
    let log = log(2000);
    let (first_half, second_half) = log.split_at(log.find("test case_1001 ").unwrap());
    sandbox.write("first", first_half);
    sandbox.write("second", second_half);
    let command = format!(
        "{}; cat first; {}; cat second",
        wait_for_file("start"),
        wait_for_file("go-on")
    );
    let id = sandbox.run(&["run", "--wait", "1ms", "-c", &command]).id();

    sandbox.write("start", "");
    wait_for_output(&sandbox, &id, first_half);
    let first = sandbox.run(&["poll", &id, "--budget", "2k", "--wait", "1ms"]);
    sandbox.write("go-on", "");
    wait_for_output(&sandbox, &id, second_half);
    let second = sandbox.run(&["poll", &id, "--budget", "2k"]);

    let first_lines = log_lines(&first.stdout);
    let second_lines = log_lines(&second.stdout);
    assert!((1..1000).contains(&first_lines.len()), "{first:?}");
    assert!((1..1000).contains(&second_lines.len()), "{second:?}");

    let page = page(&sandbox, &[&id]);
    assert_eq!(marks(&page), [first_lines, second_lines].concat());
    assert!(page.contains("The reader got 3 answers"));
    assert_view_is(&page, &(first.stdout + &second.stdout));
}

#[test]
fn output_that_came_after_the_last_answer_is_not_marked() {
    let sandbox = sandbox!();
    let command = format!(
        "{}; echo early; {}; echo late",
        wait_for_file("start"),
        wait_for_file("go-on")
    );
    let id = sandbox.run(&["run", "--wait", "1ms", "-c", &command]).id();

    sandbox.write("start", "");
    wait_for_output(&sandbox, &id, "early\n");
    let never_polled = page(&sandbox, &[&id]);
    assert!(never_polled.contains("<span>early</span>"));
    assert_eq!(size_of(&never_polled, "never sent"), "6 B 100.0%");
    assert!(marks(&never_polled).is_empty());

    sandbox.run(&["poll", &id, "--wait", "1ms"]);
    sandbox.write("go-on", "");
    wait_for_output(&sandbox, &id, "late\n");
    let polled_once = page(&sandbox, &[&id]);
    assert!(polled_once.contains("<span>late</span>"));
    assert_eq!(marks(&polled_once), ["early"]);
}

#[test]
fn output_of_a_background_process_after_run_returned_is_not_marked() {
    let sandbox = sandbox!();
    let command = format!("echo early; ({}; echo late) &", wait_for_file("go-on"));
    let ran = sandbox.run(&["run", "-c", &command]).ok();
    assert_eq!(ran.stdout, "early\n");

    sandbox.write("go-on", "");
    wait_for_output(&sandbox, "last", "late\n");
    assert_eq!(marks(&page(&sandbox, &["last"])), ["early"]);

    sandbox.run(&["poll", "last", "--wait", "1ms"]);
    assert_eq!(marks(&page(&sandbox, &["last"])), ["early", "late"]);
}

#[cfg(target_os = "linux")]
#[test]
fn an_answer_that_could_not_be_printed_is_not_marked() {
    let sandbox = sandbox!();
    let ran = sandbox.script("$TOOLSPOOL run seq 50000 > /dev/full");
    assert_ne!(ran.code, Some(0));
    assert_eq!(size_of(&page(&sandbox, &["last"]), "shown"), "0 B 0.0%");
}

#[test]
fn a_page_of_one_stream_marks_only_that_stream() {
    let sandbox = sandbox!();
    let steps = ["one", "two >&2", "three"];
    let command = steps.map(|step| format!("{}; echo {step}", wait_for_file(&step[..3])));
    let id = sandbox
        .run(&["run", "--wait", "1ms", "-c", &command.join("; ")])
        .id();
    for line in ["one", "two", "three"] {
        sandbox.write(&line[..3], "");
        wait_for_output(&sandbox, &id, &format!("{line}\n"));
    }

    sandbox.run(&["read", &id, "--stream", "stdout"]).ok();
    assert_eq!(read_back(&page(&sandbox, &[&id])), ["one", "three"]);
}

#[test]
fn a_page_that_was_read_back_is_not_marked_as_part_of_the_view() {
    let sandbox = sandbox!();
    let view = sandbox.run_with_input(&["view"], log(9000)).ok();
    let read = sandbox.run(&["read", "last", "--lines", "2000-2010"]).ok();

    let page = page(&sandbox, &["last"]);
    assert_view_is(&page, &view.stdout);
    assert_eq!(marks(&page), log_lines(&view.stdout));
    assert_eq!(read_back(&page), log_lines(&read.stdout));
}

#[test]
fn a_view_that_fits_only_without_its_colours_is_not_called_the_original() {
    let sandbox = sandbox!();
    let coloured = "\x1b[38;2;255;128;64mok\x1b[0m\n".repeat(1500);
    let view = sandbox.run_with_input(&["view"], coloured).ok();
    assert!(!view.stdout.contains("elided"));

    assert_view_is(&page(&sandbox, &["last"]), &view.stdout);
}

#[test]
fn a_wrappers_view_is_shown_with_its_notes() {
    let sandbox = sandbox!();
    // The first text is cut. The second is shown whole, and only its note is added.
    for lines in [9000, 700] {
        let content = json!([{"type": "text", "text": log(lines)}]);
        let result = json!({"content": content, "structuredContent": large_data()});
        let answer = call_wrapped(&sandbox, result);
        assert!(answer.text.contains("bytes not shown"), "{}", answer.text);
        assert_eq!(answer.receipt["elided"], lines == 9000);

        let page = page(&sandbox, &[answer.id()]);
        assert_view_is(&page, &answer.text);
        assert_eq!(marks(&page), log_lines(&answer.text));
    }
}

#[test]
fn a_copy_that_the_wrapper_stored_without_showing_it_has_no_marks() {
    let sandbox = sandbox!();
    let content = json!([{"type": "text", "text": log(9000)}]);
    let result = json!({"content": content, "structuredContent": large_data()});
    let answer = call_wrapped(&sandbox, result);

    let id_of_data = answer.receipt["structured_id"].as_str().unwrap();
    let page = page(&sandbox, &[id_of_data]);
    assert!(page.contains("No view of it was sent"));
    assert_eq!(size_of(&page, "shown"), "0 B 0.0%");
    assert!(marks(&page).is_empty());
}

#[test]
fn a_workspaces_view_is_shown_with_its_notes() {
    let sandbox = sandbox!();
    sandbox.write("project/log", log(9000));
    // A search cannot go through a line of this length, and says so in a note.
    sandbox.write("project/one-line", vec![b'x'; 65 << 20]);
    let mut client = sandbox.mcp(&["--mount", "m=project"]);

    for pattern in ["case", "FAILED"] {
        let answer = client.call("workspace_search", json!({"pattern": pattern}));
        assert!(answer.text.contains("m/one-line"), "{}", answer.text);
        assert_view_is(&page(&sandbox, &[answer.id()]), &answer.text);
    }
}

#[test]
fn a_workspaces_list_of_changes_is_shown_as_it_was_given() {
    let sandbox = sandbox!();
    fs::create_dir(sandbox.root().join("project")).unwrap();
    let mut client = sandbox.mcp(&["--mount", "m=project"]);
    client.call("workspace_write", json!({"path": "m/new", "content": "a"}));

    let answer = client.call("materialize", json!({}));
    assert!(answer.text.contains("m/new"), "{}", answer.text);
    assert_view_is(&page(&sandbox, &[answer.id()]), &answer.text);
}
