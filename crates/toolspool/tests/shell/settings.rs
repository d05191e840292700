//! What `setup claude` writes, and takes back.

use std::fs;

use serde_json::Value;
use toolspool_testkit::{Ran, sandbox};

use crate::claude::{Claude, ERROR, FAILING};
use crate::setup::{CLAUDE_SETTINGS, read, setup};

#[test]
fn the_users_own_stand_in_is_run_and_restored() {
    let sandbox = sandbox!();
    sandbox.script("ln -s /bin/bash own-bash").ok();
    let own = sandbox.root().join("own-bash");
    let settings = format!("{{\n\t\"env\": {{\"CLAUDE_CODE_SHELL\": {own:?}}}\n}}\n");
    sandbox.write(CLAUDE_SETTINGS, &settings);

    setup(&sandbox, &["claude", "--dry-run"]).ok();
    assert!(!sandbox.root().join(".claude/hooks").exists());
    setup(&sandbox, &["claude"]).ok();
    assert!(setup(&sandbox, &["claude"]).stdout.contains("already"));
    let link = sandbox.root().join(".claude/hooks/toolspool/shell");
    assert_eq!(fs::read_link(link).unwrap(), own);
    setup(&sandbox, &[]).ok();

    setup(&sandbox, &["claude", "--remove"]).ok();
    assert_eq!(read(&sandbox, CLAUDE_SETTINGS), settings);
    assert!(!sandbox.root().join(".claude/hooks").exists());
}

#[test]
fn settings_that_turn_hooks_off_are_respected() {
    let sandbox = sandbox!();
    let settings = r#"{"disableAllHooks": true}"#;
    sandbox.write(CLAUDE_SETTINGS, settings);
    setup(&sandbox, &["claude"]).fails_with("disableAllHooks");
    assert_eq!(read(&sandbox, CLAUDE_SETTINGS), settings);
}

#[test]
fn the_user_is_told_if_claude_ignores_the_settings_file() {
    let sandbox = sandbox!();
    sandbox.write(CLAUDE_SETTINGS, "// mine\n{}");
    let done = setup(&sandbox, &["claude"]).ok();
    assert!(done.stdout.contains("no effect yet"), "{done:?}");
    let checked = setup(&sandbox, &[]);
    assert!(checked.stdout.contains("not working: Claude Code ignores"));
}

#[test]
fn a_path_with_quotes_and_dollars_stays_text() {
    let sandbox = sandbox!();
    let directory = sandbox.root().join("it's $(touch ran) here");
    let mut command = sandbox.command(&["setup", "claude"]);
    Ran::of(command.env("CLAUDE_CONFIG_DIR", &directory)).ok();

    let text = fs::read_to_string(directory.join("settings.json")).unwrap();
    let settings: Value = serde_json::from_str(&text).unwrap();
    let hook = &settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"];
    let event = r#"{"hook_event_name": "PreToolUse"}"#;
    let script = format!("echo '{event}' | {}", hook.as_str().unwrap());
    sandbox.script(&script).ok();
    assert!(directory.join("hooks/toolspool/calls").is_dir());
    assert!(!sandbox.root().join("ran").exists());
}

#[test]
fn an_upgrade_is_noticed_and_a_removal_changes_nothing_for_the_model() {
    let claude = Claude::with_bash();
    let script = |text: &str| {
        claude
            .sandbox
            .script(&format!("export SHELL=/bin/bash; {text}"))
    };
    script("cp $TOOLSPOOL installed; ./installed setup claude && ./installed setup").ok();

    let upgraded = script("touch -d 2040-01-01 installed; ./installed setup");
    assert!(upgraded.stdout.contains("out of date"), "{upgraded:?}");
    script("./installed setup claude && ./installed setup && rm installed").ok();
    let view = claude.run(FAILING);
    assert!(view.contains(ERROR) && view.contains(" recall "));
}

#[test]
fn removal_leaves_a_running_claude_its_shell() {
    let claude = Claude::with_bash();
    claude.sandbox.write(".claude/sessions/1.json", "{}");
    setup(&claude.sandbox, &["claude", "--remove"]).ok();
    assert_eq!(claude.run("echo still here"), "still here\n");

    setup(&claude.sandbox, &["claude"]).ok();
    setup(&claude.sandbox, &[]).ok();
}
