//! `toolspool launch`, with scripts in the clients' places. `checks/launch` runs the real ones.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::provider::{Api, Caller, Conversation, Outcome, POISON, Provider};
use toolspool_testkit::{Ran, Sandbox, Timed, sandbox, wait};

/// Installs a client that prints its arguments and some of its environment, one to a line.
fn install(sandbox: &Sandbox, name: &str) {
    let script = r#"#!/bin/sh
        [ "$1" = debug ] && exec cat resolved.json
        [ "$1" = doctor ] && exec echo "Managed settings (remote): ${FETCH-none configured for this organization}"
        for word; do echo "$word"; case $word in --settings=*) cat "${word#*=}"; echo;; esac; done
        env | grep -E '_URL|_BASE|TOOL_SEARCH|_PROXY|OPENCODE' || true"#;
    let path = sandbox.write(name, script);

    // If another test forked during the write, its child still has the file open for writing, and
    // the kernel refuses to run such a file. A copy that a separate process makes is safe to run.
    sandbox
        .script(&format!("cp {name} copy && mv copy {name}"))
        .ok();
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

fn launch(sandbox: &Sandbox, arguments: &[&str]) -> Command {
    let mut command = sandbox.command(&[&["launch"], arguments].concat());
    command.env("TMPDIR", sandbox.root());
    command
}

fn write_upstream_setting(sandbox: &Sandbox, upstream: &Provider) {
    let settings = format!("[gateway]\nupstream = '{}'", upstream.url);
    sandbox.write(".config/toolspool/config.toml", settings);
}

/// Claude Code starts with the stand-in shell alone, and the user is told the `reason`.
fn assert_has_no_gateway(command: &mut Command, reason: &str) {
    let ran = Ran::of(command).ok();
    assert!(
        ran.stderr.contains("starting without the gateway"),
        "{ran:?}"
    );
    assert!(ran.stderr.contains(reason), "{ran:?}");
    assert!(!ran.stdout.contains("ANTHROPIC_BASE_URL"), "{ran:?}");
    assert!(!ran.stdout.contains("ENABLE_TOOL_SEARCH"), "{ran:?}");
    assert!(ran.stdout.contains("CLAUDE_CODE_SHELL"), "{ran:?}");
}

fn assert_has_gateway(command: &mut Command) {
    let ran = Ran::of(command).ok();
    assert!(ran.stdout.contains("ANTHROPIC_BASE_URL=http://127.0.0.1:"));
    assert_eq!(ran.stderr, "");
}

/// Spawns a client with its input held open, and returns it with the first line that it prints.
fn spawn_and_read_line(command: &mut Command) -> (Child, String) {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let stdout = Timed::new("the client's output", child.stdout.take().unwrap());
    let line = BufReader::new(stdout).lines().next().unwrap().unwrap();
    (child, line)
}

#[test]
fn each_vendors_variable_leads_to_the_users_own_upstream_and_the_exit_says_what_was_withheld() {
    let sandbox = sandbox!();
    let anthropic = Provider::start();
    let openai = Provider::start();
    write_upstream_setting(&sandbox, &openai);

    let client = "echo $ANTHROPIC_BASE_URL $OPENAI_BASE_URL; cat; exit 7";
    let mut command = launch(&sandbox, &["sh", "-c", client]);
    command.env("ANTHROPIC_BASE_URL", &anthropic.url);
    command.env("OPENAI_API_BASE", format!("{}/v1", openai.url));
    let (child, urls) = spawn_and_read_line(&mut command);
    let (anthropic_url, openai_url) = urls.split_once(' ').unwrap();
    let openai_url = openai_url.strip_suffix("/v1").unwrap();

    let refused =
        Conversation::new(Api::Anthropic, true, "go").round(&[("call_refused_0123456789", POISON)]);
    assert_eq!(Caller::new(anthropic_url).ask(&refused), Outcome::clean());
    let harmless = Conversation::new(Api::Chat, false, "go");
    assert_eq!(Caller::new(openai_url).ask(&harmless), Outcome::clean());
    assert_eq!(anthropic.take().len(), 2);
    assert_eq!(openai.take().len(), 1);

    let ended = Ran::from(wait::for_output(child));
    assert_eq!(ended.code, Some(7), "{ended:?}");
    for line in ended.stderr.lines() {
        assert!(line.starts_with("toolspool: "), "{ended:?}");
    }
    assert!(ended.stderr.contains("call_refused_0123456789"));
    let (_, read_arguments) = ended.stderr.split_once("toolspool read ").unwrap();
    let id = &read_arguments[..16];
    assert_eq!(sandbox.original(id), POISON.as_bytes());
}

#[test]
fn the_client_ends_with_launch() {
    for (signal, code) in [(Signal::TERM, Some(143)), (Signal::KILL, None)] {
        let sandbox = sandbox!();
        let mut command = launch(&sandbox, &["sh", "-c", "echo $$; exec sleep 600"]);
        let (mut child, pid) = spawn_and_read_line(&mut command);

        process::signal(child.id(), signal);
        assert!(process::ends(pid.parse().unwrap()));
        assert_eq!(wait::for_exit(&mut child).code(), code);
    }

    let sandbox = sandbox!();
    let missing = Ran::of(&mut launch(&sandbox, &["no-such-client"])).fails_with("not found");
    assert_eq!(missing.code, Some(127));
}

#[test]
fn claude_gets_read_result_and_keeps_its_tool_search_and_its_settings() {
    let sandbox = sandbox!();
    install(&sandbox, "claude");
    let mut command = launch(&sandbox, &["./claude", "prompt"]);
    command.env("HTTPS_PROXY", "http://127.0.0.1:1");
    let plain = Ran::of(&mut command).ok();
    assert!(plain.stdout.contains(r#""--tools","read"]"#));
    assert!(plain.stdout.contains("\nprompt\n"));
    assert!(plain.stdout.contains("ENABLE_TOOL_SEARCH=true"));
    assert!(plain.stdout.contains("NO_PROXY=127.0.0.1"));
    // The only permission that is granted is the stand-in's rule for reading back.
    assert!(!plain.stdout.contains("llowed"));
    let (_, rules) = plain.stdout.split_once(r#""allow":["#).unwrap();
    let (rules, _) = rules.split_once(']').unwrap();
    assert!(rules.ends_with(r#"/toolspool recall:*)""#), "{rules}");
    assert!(!rules.contains(','), "{rules}");
    assert!(!sandbox.root().join(".claude/settings.json").exists());
    assert_eq!(plain.stderr, "");

    sandbox.write(
        ".claude/settings.json",
        "\u{feff}{\"env\": {\"ANTHROPIC_BASE_URL\": \"http://127.0.0.1:1\"}}\r\n",
    );
    let mut command = launch(&sandbox, &["--commands", "--shell", "jail sh"]);
    command.args(["./claude", "--settings", r#"{"model":"m"}"#]);
    let printed = Ran::of(&mut command).ok().stdout;
    let merged_settings = r#"{"model":"m","env":{"ANTHROPIC_BASE_URL":"http://127.0.0.1:"#;
    assert!(printed.contains(merged_settings), "{printed}");
    assert!(printed.contains(r#""--shell=jail sh","--tools","all"]"#));
    assert!(!printed.contains("ENABLE_TOOL_SEARCH"));
}

#[test]
fn claude_gets_no_gateway_unless_it_says_that_no_organisation_manages_it() {
    let sandbox = sandbox!();
    install(&sandbox, "claude");
    let with_outcome = |outcome: &str| {
        let mut command = launch(&sandbox, &["./claude"]);
        command.env("FETCH", outcome);
        command
    };
    let no_login = "not fetched — no usable credentials for the settings fetch";
    for outcome in ["loaded", "fetch failed", "new words", no_login] {
        assert_has_no_gateway(&mut with_outcome(outcome), outcome);
    }

    let personal = "not fetched — requires an Enterprise or Team subscription";
    assert_has_gateway(&mut with_outcome(personal));
    assert_has_gateway(with_outcome(no_login).env("ANTHROPIC_AUTH_TOKEN", "dummy"));
    assert_has_gateway(with_outcome("loaded").env("ANTHROPIC_BASE_URL", "http://127.0.0.1:1"));

    let mut with_flag = launch(&sandbox, &["--upstream", "http://127.0.0.1:1", "./claude"]);
    sandbox.write(".claude/remote-settings.json", "{}");
    assert_has_gateway(&mut with_flag);
    sandbox.write(".claude/remote-settings.json", r#"{"permissions": {}}"#);
    let refused = Ran::of(&mut with_flag).fails_with("managed settings");
    assert_eq!(refused.stdout, "");
}

#[test]
fn a_program_that_may_start_claude_does_not_turn_managed_settings_off() {
    let sandbox = sandbox!();
    install(&sandbox, "claude");
    install(&sandbox, "agent");
    let assert_is_left_out = |arguments: &[&str]| {
        let ran = Ran::of(&mut launch(&sandbox, arguments)).ok();
        assert!(ran.stderr.contains("managed settings"), "{ran:?}");
        assert!(!ran.stdout.contains("ANTHROPIC_BASE_URL"), "{ran:?}");
        assert!(ran.stdout.contains("OPENAI_BASE_URL"), "{ran:?}");
    };
    assert_is_left_out(&["env", "A=1", "./claude"]);
    assert_is_left_out(&["sh", "-c", "true;./claude -p hello"]);
    assert_is_left_out(&["./agent", "@anthropic-ai/claude-code@latest"]);
    assert_has_gateway(&mut launch(&sandbox, &["./agent", "--model", "claude-x"]));

    sandbox.write(".claude/remote-settings.json", r#"{"permissions": {}}"#);
    assert_is_left_out(&["./agent"]);
    let url = "http://127.0.0.1:1";
    assert_has_gateway(launch(&sandbox, &["./agent"]).env("ANTHROPIC_BASE_URL", url));
    assert_has_gateway(&mut launch(&sandbox, &["--upstream", url, "./agent"]));
    Ran::of(&mut launch(
        &sandbox,
        &["--upstream", url, "env", "./claude"],
    ))
    .fails_with("managed settings");
}

#[test]
fn claude_gets_no_gateway_with_another_provider_or_transport() {
    let sandbox = sandbox!();
    install(&sandbox, "claude");
    let claude = || launch(&sandbox, &["./claude"]);
    for name in [
        "CLAUDE_CODE_USE_ANTHROPIC_AWS",
        "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_FOUNDRY",
        "CLAUDE_CODE_USE_GATEWAY",
        "CLAUDE_CODE_USE_MANTLE",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_NEXT_YEARS_CLOUD",
        "CLAUDE_CODE_CLIENT_CERT",
    ] {
        assert_has_no_gateway(claude().env(name, "1"), name);
    }
    assert_has_gateway(claude().env("CLAUDE_CODE_USE_BEDROCK", "False"));
    assert_has_gateway(claude().env("CLAUDE_CODE_USE_POWERSHELL_TOOL", "1"));

    let settings = r#"{"env": {"CLAUDE_CODE_USE_MANTLE": 1}}"#;
    sandbox.write(".claude/settings.json", settings);
    assert_has_no_gateway(&mut claude(), "CLAUDE_CODE_USE_MANTLE");
    let mut with_flag = launch(&sandbox, &["--upstream", "http://127.0.0.1:1", "./claude"]);
    Ran::of(&mut with_flag).fails_with("CLAUDE_CODE_USE_MANTLE");
}

#[test]
fn each_clients_file_of_certificate_authorities_is_read() {
    for (client, name) in [
        ("claude", "NODE_EXTRA_CA_CERTS"),
        ("opencode", "NODE_EXTRA_CA_CERTS"),
        ("codex", "CODEX_CA_CERTIFICATE"),
        ("agent", "REQUESTS_CA_BUNDLE"),
    ] {
        let sandbox = sandbox!();
        install(&sandbox, client);
        sandbox.write("resolved.json", r#"{"model": "anthropic/m"}"#);
        sandbox.write("empty.pem", "");
        let program = format!("./{client}");
        let mut command = launch(&sandbox, &["--upstream", "http://127.0.0.1:1", &program]);
        let ran = Ran::of(command.env(name, "empty.pem")).ok();
        let warning = format!("ignores {name}=empty.pem: it does not hold certificates");
        assert!(ran.stderr.contains(&warning), "{ran:?}");
    }
}

#[test]
fn codex_starts_without_a_gateway_where_none_can_serve_it() {
    let sandbox = sandbox!();
    install(&sandbox, "codex");
    let ran = Ran::of(&mut launch(&sandbox, &["./codex", "--oss"])).ok();
    assert!(ran.stderr.contains("without the gateway: with --oss"));
    assert!(!ran.stdout.contains("base_url") && ran.stdout.contains("pipe it to"));
}

#[test]
fn codex_gets_its_overrides_after_the_users() {
    let sandbox = sandbox!();
    install(&sandbox, "codex");
    sandbox.write(
        ".codex/config.toml",
        "[model_providers.mine]\nbase_url = 'http://127.0.0.1:1/v1'",
    );
    sandbox.write(".codex/work.config.toml", "model_provider = 'mine'");

    let arguments = ["./codex", "exec", "-p", "work", "-cmodel=m", "go"];
    let printed = Ran::of(&mut launch(&sandbox, &arguments)).ok().stdout;
    let start = "exec\n-p\nwork\n-cmodel=m\n-c\nmodel_providers.mine.base_url=\"http://127.0.0.1:";
    assert!(printed.starts_with(start), "{printed}");
    assert!(printed.contains("mcp_servers.toolspool.command="));
    assert!(printed.ends_with("\ngo\n"));
    assert!(!printed.contains(":1/"));
}

#[test]
fn it_refuses_when_it_cannot_tell_the_upstream() {
    let project = r#"{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}}"#;
    let model_with_url = r#"{"model": "openai/m", "provider": {"openai": {"models": {"m": {"provider": {"api": "http://127.0.0.1:1"}}}}}}"#;
    for (client, file, content, cause) in [
        (
            "claude",
            "project/.claude/settings.json",
            project,
            "the project's",
        ),
        ("codex", "unrelated", "", "no login"),
        (
            "opencode",
            "project/resolved.json",
            r#"{"model": "other/m"}"#,
            "no plain baseURL",
        ),
        (
            "opencode",
            "project/resolved.json",
            model_with_url,
            "a URL of its own",
        ),
        (
            "agent",
            "project/.env.local",
            "anthropic_base_url = 'http://127.0.0.1:1'",
            "sets ANTHROPIC_BASE_URL",
        ),
        (
            "agent",
            ".gemini/.env",
            "\u{feff}GOOGLE_GEMINI_BASE_URL=$PROXY",
            "sets GOOGLE_GEMINI_BASE_URL",
        ),
        (
            "agent",
            "project/.env",
            "export OPENAI_BASE_URL=http://127.0.0.1:1\r\n",
            ".env sets OPENAI_BASE_URL",
        ),
    ] {
        let sandbox = sandbox!();
        install(&sandbox, client);
        sandbox.write("project/file", "");
        sandbox.write(file, content);
        let directory = sandbox.root().join("project");
        let program = format!("../{client}");

        let mut without_flag = launch(&sandbox, &[&program]);
        let refused = Ran::of(without_flag.current_dir(&directory));
        assert_eq!(refused.stdout, "");
        refused.fails_with(cause).fails_with("--upstream");

        let mut with_flag = launch(&sandbox, &["--upstream", "http://127.0.0.1:1", &program]);
        Ran::of(with_flag.current_dir(&directory)).ok();
    }

    let sandbox = sandbox!();
    Ran::of(launch(&sandbox, &["true"]).env("OPENAI_BASE_URL", "not a url"))
        .fails_with("cannot tell");

    // Empty, commented and unrelated variables are no reason to refuse.
    sandbox.write(
        ".env",
        "OPENAI_BASE_URL=\"\" # yours\n# ANTHROPIC_BASE_URL=a\nAZURE_OPENAI_API_BASE=a\n",
    );
    Ran::of(&mut launch(&sandbox, &["true"])).ok();
}

#[test]
fn the_flag_counts_also_when_the_settings_file_names_the_same_upstream() {
    let sandbox = sandbox!();
    let own = Provider::start();
    let chosen = Provider::start();
    write_upstream_setting(&sandbox, &chosen);

    let client = "echo $ANTHROPIC_BASE_URL; cat";
    let mut command = launch(&sandbox, &["--upstream", &chosen.url, "sh", "-c", client]);
    command.env("ANTHROPIC_BASE_URL", &own.url);
    let (child, url) = spawn_and_read_line(&mut command);

    let conversation = Conversation::new(Api::Anthropic, false, "go");
    assert_eq!(Caller::new(&url).ask(&conversation), Outcome::clean());
    assert_eq!(own.take().len(), 0);
    assert_eq!(chosen.take().len(), 1);
    Ran::from(wait::for_output(child)).ok();
}

#[test]
fn a_proxy_in_claudes_settings_is_neither_handed_the_key_nor_passed_by() {
    let sandbox = sandbox!();
    let proxy = "http://127.0.0.1:1";
    install(&sandbox, "claude");
    let settings = format!(r#"{{"env": {{"HTTPS_PROXY": "{proxy}", "NO_PROXY": "corp"}}}}"#);
    sandbox.write(".claude/settings.json", settings);
    assert_has_no_gateway(&mut launch(&sandbox, &["./claude"]), "sets HTTPS_PROXY");

    let mut command = launch(&sandbox, &["./claude"]);
    let printed = Ran::of(command.env("https_proxy", proxy)).ok().stdout;
    let exemption = r#"{"env":{"NO_PROXY":"corp,127.0.0.1","#;
    assert!(printed.contains(exemption), "{printed}");
}

#[test]
fn opencode_sends_only_one_providers_key_to_a_chosen_upstream() {
    let sandbox = sandbox!();
    install(&sandbox, "opencode");
    sandbox.write("resolved.json", r#"{"provider": {"anthropic": {}}}"#);
    let arguments = ["--upstream", "http://127.0.0.1:1", "./opencode"];
    let mut command = launch(&sandbox, &arguments);
    assert!(Ran::of(&mut command).ok().stdout.contains("anthropic"));

    command.env("OPENAI_API_KEY", "dummy");
    Ran::of(&mut command).fails_with("--model");

    command.args(["-m", "openai/m"]);
    let printed = Ran::of(&mut command).ok().stdout;
    assert!(printed.contains(r#""openai":"#), "{printed}");
    assert!(!printed.contains("anthropic"), "{printed}");
}

#[test]
fn opencode_is_asked_about_the_project_that_it_will_open() {
    let sandbox = sandbox!();
    install(&sandbox, "opencode");
    sandbox.write("resolved.json", r#"{"model": "anthropic/m"}"#);
    sandbox.write("web/resolved.json", r#"{"model": "google/m"}"#);
    sandbox.write("build/resolved.json", r#"{"model": "openai/m"}"#);
    for (arguments, provider) in [
        ("build", "openai"),
        ("--continue --agent plan build", "openai"),
        ("run --dir build go", "openai"),
        ("--agent build", "anthropic"),
        ("run build", "anthropic"),
        ("web", "anthropic"),
    ] {
        let mut command = launch(&sandbox, &["./opencode"]);
        command.args(arguments.split(' '));
        let printed = Ran::of(&mut command).ok().stdout;
        let setting = format!(r#"{{"{provider}":"#);
        assert!(printed.contains(&setting), "{arguments}: {printed}");
    }
}

#[test]
fn a_stand_in_that_has_not_been_used_for_a_month_is_removed() {
    let sandbox = sandbox!();
    install(&sandbox, "claude");
    let launch_with =
        |store| Ran::of(&mut launch(&sandbox, &["--store", store, "--", "./claude"])).ok();

    launch_with("called");
    let call = "cd .claude/hooks/toolspool-*; echo '{\"hook_event_name\":\"PreToolUse\"}' | ./toolspool claude-hook";
    sandbox.script(call).ok();
    launch_with("unused");
    launch_with("again");
    let age = "mkdir .claude/hooks/toolspool-mine; touch -t 202001010000 .claude/hooks/*";
    sandbox.script(age).ok();

    launch_with("again");
    let hooks = sandbox.root().join(".claude/hooks");
    assert!(hooks.join("toolspool-mine").exists());
    let stores = sandbox.script("ls -l .claude/hooks/*/store").ok().stdout;
    assert!(stores.contains("/called") && stores.contains("/again"));
    assert!(!stores.contains("/unused"), "{stores}");
}
