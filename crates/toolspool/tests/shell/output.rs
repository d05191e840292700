//! What the stand-in leaves in Claude Code's output file.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use toolspool_testkit::{Ran, process};

use crate::claude::{Claude, ERROR, FAILING, log, recall_in, shells};

#[test]
fn output_that_claude_passes_whole_is_untouched_and_opens_no_store() {
    for shell in shells() {
        let claude = Claude::with_shell(shell);
        claude.status(&mut claude.call(r"echo a; echo b >&2; printf 'c\r\377'"));
        assert_eq!(fs::read(&claude.output).unwrap(), b"a\nb\nc\r\xff");

        for (bytes, ending) in [
            (30_000, "true"),
            (11_000, "false"),
            (30_000, "grep absent /dev/null"),
        ] {
            let text = claude.run(&format!("head -c {bytes} build.log; {ending}"));
            assert_eq!(text, log()[..bytes]);
        }
        let accents = claude.run("printf 'é%.0s' $(seq 11000); false");
        assert_eq!(accents, "é".repeat(11_000));
        let image = claude.run("printf data:image/png; cat build.log");
        assert!(image.ends_with(&log()));
        assert!(!claude.sandbox.store().exists());
    }
}

#[test]
fn output_that_claude_would_cut_becomes_a_view_and_is_read_back_exactly() {
    for shell in shells() {
        let claude = Claude::with_shell(shell);
        assert_eq!(claude.status(&mut claude.call(FAILING)).code(), Some(101));
        let view = claude.text();
        assert!(view.contains(ERROR) && view.len() < 9_986, "{view}");

        let recall = recall_in(&view);
        let id = &recall[recall.len() - 16..];
        assert_eq!(claude.sandbox.original(id), log().as_bytes());
        let page = claude.run(&format!("{recall} --lines 1-4601"));
        let (_, text) = page.split_once('\n').unwrap();
        assert!(text.len() > 20_000 && log().starts_with(text));

        let end = claude.run(&format!("{recall} --tail 1 --plain"));
        assert!(
            end.ends_with("\n   Compiling part-4599 v0.1.4599\n"),
            "{end}"
        );

        let listing = claude.sandbox.run(&["list"]).ok().stdout;
        assert_eq!(listing.matches(FAILING).count(), 1, "{listing}");
        assert!(claude.run("head -c 30001 build.log").contains(" recall "));
    }
}

#[test]
fn claudes_own_limits_are_followed() {
    let claude = Claude::with_bash();
    let view = claude.text_after(claude.call(FAILING).env("BASH_MAX_OUTPUT_LENGTH", "3000"));
    assert!(view.contains(ERROR) && view.len() <= 3000, "{view}");

    let settings = r#"{"bashOutputMaxChars": 60000}"#;
    claude
        .sandbox
        .write(".claude/settings.local.json", settings);
    assert_eq!(claude.run("head -c 60000 build.log").len(), 60_000);
}

#[test]
fn claudes_own_calls_and_the_sandboxs_outer_shell_are_untouched() {
    let claude = Claude::with_bash();
    assert_eq!(claude.text_after(&mut claude.shell(FAILING)), log());

    let outer = format!(
        ": {} -c 'pwd -P >| cwd'; echo $$",
        claude.stand_in.display()
    );
    let mut child = claude.shell(&outer).spawn().unwrap();
    toolspool_testkit::wait::for_exit(&mut child);
    assert_eq!(claude.text(), format!("{}\n", child.id()));
}

#[test]
fn a_background_task_keeps_its_file() {
    let claude = Claude::with_bash();
    let input = json!({"run_in_background": true});
    claude.hook(json!({"hook_event_name": "PreToolUse", "tool_input": input}));
    assert_eq!(claude.run(FAILING), log());

    for (task, is_untouched) in [("task2", false), ("task1", true)] {
        let response = json!({"backgroundTaskId": task});
        claude.hook(json!({"hook_event_name": "PostToolUse", "tool_response": response}));
        assert_eq!(claude.run(FAILING) == log(), is_untouched);
    }
}

#[test]
fn a_process_that_is_left_writing_loses_nothing() {
    let claude = Claude::with_bash();
    claude.sandbox.script("mkfifo go").ok();
    let server = "(read -r < go; echo late) & echo $! > pid";
    assert_eq!(claude.run(&format!("{server}; {FAILING}")), log());
    let pid = fs::read_to_string(claude.sandbox.root().join("pid")).unwrap();
    claude.sandbox.script("echo > go").ok();
    assert!(process::ends(pid.trim().parse().unwrap()));
    assert_eq!(claude.text(), log() + "late\n");

    // A server that writes elsewhere is no obstacle.
    let view = claude.run(&format!("(read -r < go) > /dev/null 2>&1 & {FAILING}"));
    claude.sandbox.script("echo > go").ok();
    assert!(view.contains(" recall "));
}

#[test]
fn a_process_that_ends_just_after_the_shell_is_waited_for() {
    let claude = Claude::with_bash();
    let straggler = "(while kill -0 $$ 2>/dev/null; do :; done; echo closed) &";
    let gets_view = || {
        let text = claude.run(&format!("{straggler} {FAILING}"));
        text.contains(" recall ") && text.contains("closed")
    };
    // On a busy machine, the process may be too late in any one attempt.
    assert!((0..20).any(|_| gets_view()));
}

#[test]
fn after_any_fault_the_command_has_run_once_and_its_output_is_whole() {
    let claude = Claude::with_bash();
    claude.sandbox.write("bad.toml", "budget = [");
    claude
        .sandbox
        .write("broken/ledger.db", "not a database".repeat(99));
    let faults = [
        ("TOOLSPOOL_CONFIG", "bad.toml"),
        ("TOOLSPOOL_STORE", "broken"),
        ("TOOLSPOOL_STORE", "build.log/store"),
        ("BASH_MAX_OUTPUT_LENGTH", "40"),
        ("SANDBOX_RUNTIME", "1"),
    ];
    for (name, value) in faults {
        let mut call = claude.call(&format!("echo >> runs; {FAILING}"));
        assert_eq!(claude.status(call.env(name, value)).code(), Some(101));
        assert!(claude.text() == log(), "{name}={value}");
    }
    let runs = fs::read(claude.sandbox.root().join("runs")).unwrap();
    assert_eq!(runs.len(), faults.len());

    // The process that makes the view crashes halfway through it.
    let crash = "#!/bin/sh\necho half a view; kill -SEGV $$";
    let swap = format!("echo '{crash}' > new; chmod +x new; mv new .claude/hooks/*/toolspool");
    let status = claude.status(&mut claude.call(&format!("{swap}; {FAILING}")));
    assert_eq!(status.code(), Some(101));
    assert!(claude.text() == log());
}

#[test]
fn the_sandbox_has_a_private_store_that_nothing_outside_it_opens() {
    let claude = Claude::with_bash();
    let temporary = claude.sandbox.root().join("claude-0");
    let run = |command: &str, in_sandbox: &str| {
        let mut call = claude.call(command);
        call.env("CLAUDE_CODE_TMPDIR", &temporary);
        claude.text_after(call.env("SANDBOX_RUNTIME", in_sandbox))
    };

    let view = run(FAILING, "1");
    assert!(!claude.sandbox.store().exists());
    let permissions = temporary
        .join("toolspool")
        .metadata()
        .unwrap()
        .permissions();
    assert_eq!(permissions.mode() & 0o777, 0o700);

    let search = format!("{} --grep E0308", recall_in(&view));
    assert!(run(&search, "1").contains(ERROR));
    assert!(!run(&search, "").contains(ERROR));
}

#[test]
fn recall_takes_only_a_whole_id_and_no_settings() {
    let claude = Claude::with_bash();
    let view = claude.run(FAILING);
    let (_, id) = recall_in(&view).rsplit_once(' ').unwrap();
    for arguments in [
        &["last"][..],
        &[&id[..8]],
        &[id, "--store", "elsewhere"],
        &[id, "--config", "build.log"],
    ] {
        let mut recall = claude.sandbox.program(claude.directory.join("toolspool"));
        let ran = Ran::of(recall.arg("recall").args(arguments));
        assert!(ran.code != Some(0) && ran.stdout.is_empty(), "{ran:?}");
    }
}
