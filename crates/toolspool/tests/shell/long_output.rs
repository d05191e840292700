//! Output that is so long that it is stored while its command runs.

use serde_json::json;

use crate::claude::{Claude, ERROR, log, recall_in};

const COPIES: usize = 32;

/// Prints more than 4 MiB, and goes on only when the store has begun to take it.
fn print_until_stored(claude: &Claude) -> String {
    claude.sandbox.write("long.log", log().repeat(COPIES));
    let originals = claude.sandbox.store().join("originals");
    format!(
        "cat long.log; until find {} -size +4096k 2>/dev/null | grep -q .; do sleep 0.01; done",
        originals.display()
    )
}

fn original_of(claude: &Claude, view: &str) -> String {
    let (_, id) = recall_in(view).rsplit_once(' ').unwrap();
    String::from_utf8(claude.sandbox.original(id)).unwrap()
}

fn count_large_files(claude: &Claude) -> usize {
    let originals = claude.sandbox.store().join("originals");
    let entries = originals.read_dir().unwrap();
    let sizes = entries.map(|entry| entry.unwrap().metadata().unwrap().len());
    sizes.filter(|&size| size > 1 << 20).count()
}

#[test]
fn what_is_printed_before_and_after_the_copy_starts_is_one_original() {
    let claude = Claude::with_bash();
    let start = print_until_stored(&claude);
    let mut call = claude.call(&format!("{start}; echo the end; exit 3"));
    assert_eq!(claude.status(&mut call).code(), Some(3));

    let view = claude.text();
    assert!(view.contains(ERROR) && view.contains("exit_code=3"));
    assert!(original_of(&claude, &view) == log().repeat(COPIES) + "the end\n");
    assert_eq!(count_large_files(&claude), 1);
}

#[test]
fn a_command_that_empties_its_output_or_removes_the_copy_is_copied_again() {
    for change in ["echo new > /dev/stderr", "rm -r $STORE; echo new"] {
        let claude = Claude::with_bash();
        let start = print_until_stored(&claude);
        let mut call = claude.call(&format!("{start}; {change}; cat long.log long.log"));
        let view = claude.text_after(call.env("STORE", claude.sandbox.store()));

        let mut expected = "new\n".to_owned() + &log().repeat(2 * COPIES);
        if change.starts_with("rm") || !cfg!(target_os = "linux") {
            expected.insert_str(0, &log().repeat(COPIES));
        }
        assert!(original_of(&claude, &view) == expected, "{change}");
        assert_eq!(count_large_files(&claude), 1);
    }
}

#[test]
fn the_copy_is_removed_if_the_output_must_stay_as_it_is() {
    let response = json!({"backgroundTaskId": "task1"});
    let event = json!({"hook_event_name": "PostToolUse", "tool_response": response});
    let move_to_background = format!("echo '{event}' | .claude/hooks/*/toolspool claude-hook");
    let leave_a_server = "mkfifo go; read -r < go & :";

    for ending in [move_to_background.as_str(), leave_a_server] {
        let claude = Claude::with_bash();
        let start = print_until_stored(&claude);
        let text = claude.run(&format!("{start}; {ending}"));
        claude.sandbox.script("echo > go").ok();
        assert!(text == log().repeat(COPIES), "{ending}");
        assert_eq!(count_large_files(&claude), 0, "{ending}");
    }
}
