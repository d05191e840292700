//! What `setup` promises for every client: it previews, repeats, checks and takes back its changes.

use std::fs;

use toolspool_testkit::{Ran, Sandbox, sandbox};

/// Each client, with a file that only its set-up writes.
const CLIENTS: [(&str, &str); 5] = [
    ("claude", ".claude/hooks/toolspool/bash"),
    ("opencode", ".config/opencode/plugins/toolspool.ts"),
    ("pi", ".pi/agent/extensions/toolspool.ts"),
    ("gemini", ".gemini/policies/toolspool.toml"),
    ("codex", ".local/share/toolspool/codex/view"),
];

pub const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const CODEX_INSTRUCTIONS: &str = ".codex/AGENTS.md";

pub fn setup(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    let mut command = sandbox.command(&[&["setup"], arguments].concat());
    Ran::of(command.env("SHELL", "/bin/bash"))
}

pub fn read(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.root().join(name)).unwrap()
}

/// The path of everything in the home directory.
fn listing(sandbox: &Sandbox) -> String {
    sandbox.script("find . | sort").ok().stdout
}

/// The line about `client` that `setup` prints when it checks every set-up.
fn state_of(sandbox: &Sandbox, client: &str) -> String {
    let printed = setup(sandbox, &[]).stdout;
    let line = printed.lines().find(|line| line.starts_with(client));
    line.expect(&printed).to_owned()
}

#[test]
fn a_dry_run_names_the_changes_and_a_removal_leaves_nothing() {
    for (client, file) in CLIENTS {
        let sandbox = sandbox!();
        let before = listing(&sandbox);

        let preview = setup(&sandbox, &[client, "--dry-run"]).ok().stdout;
        assert!(preview.contains(file), "{preview}");
        assert_eq!(listing(&sandbox), before);

        let done = setup(&sandbox, &[client]).ok().stdout;
        assert!(done.lines().skip(1).eq(preview.lines().skip(1)), "{done}");
        let after = listing(&sandbox);
        assert!(after.contains(file), "{after}");
        assert!(setup(&sandbox, &[client]).stdout.contains("already"));
        setup(&sandbox, &[client, "--remove", "--dry-run"]).ok();
        assert_eq!(listing(&sandbox), after);

        setup(&sandbox, &[client, "--remove"]).ok();
        assert_eq!(listing(&sandbox), before, "{client}");
        let again = setup(&sandbox, &[client, "--remove"]).ok();
        assert!(again.stdout.contains("nothing to take back"));
    }
}

#[test]
fn the_listing_tries_each_set_up_and_names_what_is_wrong() {
    for (client, file) in CLIENTS {
        let sandbox = sandbox!();
        assert!(!state_of(&sandbox, client).contains("working"));
        setup(&sandbox, &[client]).ok();
        assert!(state_of(&sandbox, client).contains("set up, and working"));

        fs::remove_file(sandbox.root().join(file)).unwrap();
        assert_eq!(setup(&sandbox, &[]).code, Some(1));
        let state = state_of(&sandbox, client);
        assert!(state.contains(&format!("{file} is missing")), "{state}");
        setup(&sandbox, &[client]).ok();
        setup(&sandbox, &[]).ok();
    }
}

#[test]
fn the_listing_says_which_clients_are_installed() {
    let sandbox = sandbox!();
    let script = "mkdir bin; ln -s /bin/sh bin/pi; PATH=$PWD/bin $TOOLSPOOL setup";
    let printed = sandbox.script(script).ok().stdout;
    assert!(printed.contains("`toolspool setup pi`"), "{printed}");
    assert_eq!(printed.matches("not installed").count(), 4, "{printed}");
}

#[test]
fn a_trial_counts_in_no_statistics() {
    let sandbox = sandbox!();
    let stats = || sandbox.run(&["stats", "--json"]).ok().json();
    let before = stats();
    for (client, _) in CLIENTS {
        setup(&sandbox, &[client]).ok();
    }
    setup(&sandbox, &[]).ok();
    assert_eq!(stats(), before);
}

#[test]
fn the_listing_notices_a_store_that_cannot_be_written() {
    for (client, _) in CLIENTS {
        let sandbox = sandbox!();
        setup(&sandbox, &[client]).ok();
        sandbox.write(sandbox.store(), "not a directory");
        let state = state_of(&sandbox, client);
        assert!(state.contains("not working"), "{state}");
    }
}

#[test]
fn a_file_keeps_its_layout_and_comes_back_byte_for_byte() {
    let settings = [
        "{}",
        "{\"model\":\"m\",\"env\":{\"A\":\"1\"}}",
        "{ \"hooks\": {}, \"permissions\": { \"allow\": [ \"Read\" ] } }\n",
        "{\n  \"env\": { \"A\": \"1\" },\n  \"hooks\": {\"PreToolUse\": [{}]}\n}\n",
        "{\n\t\"permissions\": {\n\t\t\"allow\": [\"Read\"],\n\t\t\"deny\": []\n\t}\n}\n",
        "\u{feff}{\r\n  \"hooks\": {},\r\n\r\n  \"n\": 1.50\r\n}\r\n",
        "// mine\n{\n  \"env\": {\n    \"A\": \"\\u00e9\" // why\n  } /* more */\n}\n",
    ];
    let instructions = ["# Mine\n", "no line end", "\u{feff}# Mine\r\n\r\nText.\r\n"];
    let mut cases = Vec::new();
    cases.extend(settings.map(|text| ("claude", CLAUDE_SETTINGS, text)));
    cases.extend(instructions.map(|text| ("codex", CODEX_INSTRUCTIONS, text)));

    for (client, file, text) in cases {
        let sandbox = sandbox!();
        sandbox.write(file, text);
        setup(&sandbox, &[client]).ok();

        let changed = read(&sandbox, file);
        let mut characters = changed.chars();
        let is_only_added_to = text.chars().all(|old| characters.any(|new| new == old));
        assert!(is_only_added_to && changed.len() > text.len(), "{changed}");
        if text.contains("\r\n") {
            assert!(!changed.replace("\r\n", "").contains('\n'), "{changed:?}");
        }

        setup(&sandbox, &[client, "--remove"]).ok();
        assert_eq!(read(&sandbox, file), text);
    }
}

#[test]
fn a_file_that_cannot_be_parsed_is_refused_and_nothing_is_written() {
    let cases: [(&str, &str, &[u8]); 6] = [
        ("claude", CLAUDE_SETTINGS, b"{\"model\": \"m\""),
        ("claude", CLAUDE_SETTINGS, b"[]"),
        ("claude", CLAUDE_SETTINGS, b"{\"env\": 1}"),
        (
            "claude",
            CLAUDE_SETTINGS,
            b"{\"hooks\": {\"PreToolUse\": 1}}",
        ),
        ("claude", CLAUDE_SETTINGS, b"\xff\xfe{\0}\0"),
        ("codex", CODEX_INSTRUCTIONS, b"<!-- toolspool -->\nmine\n"),
    ];
    for (client, file, bytes) in cases {
        let sandbox = sandbox!();
        let path = sandbox.write(file, bytes);
        let before = listing(&sandbox);
        let refused = setup(&sandbox, &[client]);
        refused.fails_with("nothing was changed").fails_with(file);
        assert_eq!(listing(&sandbox), before);
        assert_eq!(fs::read(path).unwrap(), bytes);
    }
}

#[test]
fn a_removal_keeps_what_the_user_has_changed_since() {
    let sandbox = sandbox!();
    setup(&sandbox, &["claude"]).ok();
    let edited = read(&sandbox, CLAUDE_SETTINGS)
        .replacen('{', "{\"model\": \"m\",", 1)
        .replace("hooks/toolspool/bash", "my-bash");
    sandbox.write(CLAUDE_SETTINGS, edited);

    let removed = setup(&sandbox, &["claude", "--remove"]).ok();
    assert!(removed.stdout.contains("which you have changed"));
    let left = read(&sandbox, CLAUDE_SETTINGS);
    assert!(left.contains("model") && left.contains("my-bash"), "{left}");
    assert!(!left.contains("hooks") && !left.contains("allow"), "{left}");
}

#[test]
fn a_settings_file_that_is_a_link_stays_one() {
    let sandbox = sandbox!();
    sandbox.write("dotfiles/claude.json", "{}\n");
    let link = "mkdir .claude; ln -s ../dotfiles/claude.json .claude/settings.json";
    sandbox.script(link).ok();

    setup(&sandbox, &["claude"]).ok();
    assert!(read(&sandbox, "dotfiles/claude.json").contains("CLAUDE_CODE_SHELL"));
    setup(&sandbox, &["claude", "--remove"]).ok();
    assert!(sandbox.root().join(CLAUDE_SETTINGS).is_symlink());
    assert_eq!(read(&sandbox, CLAUDE_SETTINGS), "{}\n");
}

#[test]
fn a_set_up_whose_record_is_lost_can_still_be_removed() {
    for (client, file) in CLIENTS {
        let sandbox = sandbox!();
        setup(&sandbox, &[client]).ok();
        sandbox.script("find . -name setup.json -delete").ok();
        setup(&sandbox, &[client, "--remove"]).ok();
        assert!(!listing(&sandbox).contains(file), "{client}");
        assert_eq!(sandbox.script("grep -r toolspool .").stdout, "");
    }
}
