//! Flags, environment variables and the settings file.

use serde_json::json;
use toolspool_testkit::{Ran, sandbox};

#[test]
fn flags_come_before_variables_and_variables_before_the_file() {
    let sandbox = sandbox!();
    sandbox.write(
        ".config/toolspool/config.toml",
        "\u{feff}\r\n# Mine\r\n\r\nbudget = '1 kib'\r\nkeep_for = '2 Days'\r\nmax_store = 99999\r\n",
    );
    sandbox.write("config.toml", "a cloned repository must not be read");

    let size = |view_command: &str| {
        let script = format!("seq 99999 | {view_command}");
        sandbox.script(&script).ok().stdout.len()
    };
    assert!((512..=1024).contains(&size("$TOOLSPOOL view")));
    assert!((1025..=2048).contains(&size("TOOLSPOOL_BUDGET=2k $TOOLSPOOL view")));
    assert!((2049..=4000).contains(&size("TOOLSPOOL_BUDGET=2k $TOOLSPOOL view --budget 4kB")));
}

#[test]
fn a_bad_setting_is_named() {
    let sandbox = sandbox!();
    for (text, cause) in [
        ("budgit = 1", "unknown field `budgit`"),
        ("budget = 'lots'", "not a size"),
        ("budget = 5", "1 KiB"),
    ] {
        sandbox.write("bad.toml", text);
        sandbox
            .run(&["list", "--config", "bad.toml"])
            .fails_with("bad.toml")
            .fails_with(cause);
    }
    sandbox
        .run(&["list", "--config", "absent.toml"])
        .fails_with("absent.toml");
    sandbox
        .run(&["run", "--timeout", "soon", "true"])
        .fails_with("not a duration");
}

#[test]
fn the_store_is_in_the_state_directory_or_beside_the_file_that_names_it() {
    let sandbox = sandbox!();
    sandbox.write("etc/settings.toml", "store = 'kept'");
    for (arguments, store) in [
        (&["list"][..], ".local/state/toolspool"),
        (&["list", "--config", "etc/settings.toml"], "etc/kept"),
    ] {
        Ran::of(sandbox.command(arguments).env_remove("TOOLSPOOL_STORE")).ok();
        assert!(sandbox.root().join(store).join("ledger.db").exists());
    }
}

#[test]
fn nothing_gets_around_a_custom_shell() {
    let sandbox = sandbox!();
    sandbox.write("sub/file", "");
    sandbox.write(
        "jail",
        "echo \"jail sees [$A] in ${PWD#$HOME}/\"; exec \"$@\"",
    );
    let mut client = sandbox.mcp(&["--shell", "sh jail bash"]);

    let arguments = json!({
        "argv": ["sh", "-c", "ls; echo \"$A\""],
        "cwd": "sub",
        "env": {"A": "it's $(text)"},
    });
    let ran = client.call("run_command", arguments);
    assert_eq!(ran.body(), "jail sees [] in /\nfile\nit's $(text)\n");
}
