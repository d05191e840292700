//! What `setup claude` writes, and takes back.

use std::fs;

use serde_json::Value;
use toolspool_testkit::{Ran, sandbox};

use crate::claude::{Claude, ERROR, FAILING, recall_in};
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
fn notes_match_the_allow_rule_if_the_settings_directory_is_a_link() {
    let claude = Claude::with_bash();
    let link = "mv .claude dotfiles; ln -s dotfiles .claude";
    claude.sandbox.script(link).ok();

    let settings: Value = serde_json::from_str(&read(&claude.sandbox, CLAUDE_SETTINGS)).unwrap();
    let view = claude.run(FAILING);
    let (command, _id) = recall_in(&view).rsplit_once(' ').unwrap();
    let rule = format!("Bash({command}:*)");
    assert_eq!(settings["permissions"]["allow"][0], rule);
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

#[test]
fn a_path_that_claudes_sandbox_cannot_start_is_refused() {
    let sandbox = sandbox!();
    let setup_in = |name: &str| {
        let mut command = sandbox.command(&["setup", "claude"]);
        command.env("CLAUDE_CONFIG_DIR", sandbox.root().join(name));
        Ran::of(command.env("SHELL", "/bin/bash"))
    };
    for name in ["my home", "o'brien", "$(touch ran)"] {
        setup_in(name).fails_with("would make every command");
        assert!(!sandbox.root().join(name).exists());
    }
    assert!(!sandbox.root().join("ran").exists());

    sandbox.script("mkdir 'my home'; ln -s 'my home' josé").ok();
    setup_in("josé").ok();
}
