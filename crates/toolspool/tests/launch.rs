//! `toolspool launch`, with scripts in the clients' places. `checks/launch` runs the real ones.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::provider::{Api, Caller, Conversation, Outcome, POISON, Provider};
use toolspool_testkit::{Ran, Sandbox, sandbox};

/// Installs a client that prints its arguments and some of its environment, one to a line.
fn install(sandbox: &Sandbox, name: &str) {
    let script = r#"#!/bin/sh
        [ "$1" = debug ] && exec cat resolved.json
        for word; do echo "$word"; case $word in --settings=*) cat "${word#*=}"; echo;; esac; done
        env | grep -E '_URL|_BASE|TOOL_SEARCH|_PROXY|OPENCODE' || true"#;
    let path = sandbox.write(name, script);
    // A test that forks meanwhile holds our file open for writing, so that could not be run. Its copy can.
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

fn ran(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

/// Spawns a client that waits for the end of its input, and returns the first line that it prints.
fn waiting(command: &mut Command) -> (Child, String) {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    (child, line)
}

#[test]
fn each_vendors_variable_leads_to_the_users_own_upstream_and_the_exit_says_what_was_withheld() {
    let (sandbox, anthropic, openai) = (sandbox!(), Provider::start(), Provider::start());
    sandbox.write(
        ".config/toolspool/config.toml",
        format!("[gateway]\nupstream = '{}'", openai.url),
    );
    let mut command = launch(
        &sandbox,
        &[
            "sh",
            "-c",
            "echo $ANTHROPIC_BASE_URL $OPENAI_BASE_URL; cat; exit 7",
        ],
    );
    let (child, urls) = waiting(
        command
            .env("ANTHROPIC_BASE_URL", &anthropic.url)
            .env("OPENAI_API_BASE", format!("{}/v1", openai.url)),
    );
    let (first, second) = urls.split_once(' ').unwrap();

    let refused =
        Conversation::new(Api::Anthropic, true, "go").round(&[("call_refused_0123456789", POISON)]);
    assert_eq!(Caller::new(first).ask(&refused), Outcome::clean());
    assert_eq!(
        Caller::new(second.strip_suffix("/v1").unwrap()).ask(&Conversation::new(
            Api::Chat,
            false,
            "go"
        )),
        Outcome::clean()
    );
    assert_eq!((anthropic.take().len(), openai.take().len()), (2, 1));

    let ended = Ran::from(child.wait_with_output().unwrap());
    assert!(
        ended.code == Some(7)
            && ended
                .stderr
                .lines()
                .all(|line| line.starts_with("toolspool: ")),
        "{ended:?}"
    );
    assert!(ended.stderr.contains("call_refused_0123456789"));
    assert_eq!(
        sandbox.original(&ended.stderr.split_once("toolspool read ").unwrap().1[..16]),
        POISON.as_bytes()
    );
}

#[test]
fn the_client_ends_with_launch() {
    for signal in [Signal::TERM, Signal::KILL] {
        let sandbox = sandbox!();
        let (mut child, pid) = waiting(&mut launch(
            &sandbox,
            &["sh", "-c", "echo $$; exec sleep 600"],
        ));
        process::signal(child.id(), signal);
        assert!(process::ends(pid.parse().unwrap()));
        assert_eq!(
            child.wait().unwrap().code(),
            (signal == Signal::TERM).then_some(143)
        );
    }
    assert_eq!(
        ran(&mut launch(&sandbox!(), &["no-such-client"]))
            .fails_with("not found")
            .code,
        Some(127)
    );
}

#[test]
fn claude_gets_read_result_and_keeps_its_tool_search_and_its_settings() {
    let sandbox = sandbox!();
    install(&sandbox, "claude");
    let plain =
        ran(launch(&sandbox, &["./claude", "prompt"]).env("HTTPS_PROXY", "http://127.0.0.1:1"))
            .ok();
    assert!(
        plain.stdout.contains(r#""--tools","read"]"#)
            && plain.stdout.contains("\nprompt\n")
            && plain.stderr.is_empty()
    );
    assert!(
        plain.stdout.contains("ENABLE_TOOL_SEARCH=true")
            && plain.stdout.contains("NO_PROXY=127.0.0.1")
    );
    assert!(!plain.stdout.contains("llowed"));

    sandbox.write(
        ".claude/settings.json",
        "\u{feff}{\"env\": {\"ANTHROPIC_BASE_URL\": \"http://127.0.0.1:1\"}}\r\n",
    );
    let own = ran(&mut launch(
        &sandbox,
        &[
            "--commands",
            "--shell",
            "jail sh",
            "./claude",
            "--settings",
            r#"{"model":"m"}"#,
        ],
    ))
    .ok();
    assert!(
        own.stdout
            .contains(r#"{"model":"m","env":{"ANTHROPIC_BASE_URL":"http://127.0.0.1:"#),
        "{}",
        own.stdout
    );
    assert!(
        own.stdout.contains(r#""--shell=jail sh","--tools","all"]"#)
            && !own.stdout.contains("ENABLE_TOOL_SEARCH")
    );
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
    let words = ran(&mut launch(
        &sandbox,
        &["./codex", "exec", "-p", "work", "-cmodel=m", "go"],
    ))
    .ok()
    .stdout;
    assert!(
        words.starts_with(
            "exec\n-p\nwork\n-cmodel=m\n-c\nmodel_providers.mine.base_url=\"http://127.0.0.1:"
        ),
        "{words}"
    );
    assert!(
        words.contains("mcp_servers.toolspool.command=")
            && words.ends_with("\ngo\n")
            && !words.contains(":1/")
    );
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
        let (directory, program) = (sandbox.root().join("project"), format!("../{client}"));
        let refused = ran(launch(&sandbox, &[&program]).current_dir(&directory))
            .fails_with(cause)
            .fails_with("--upstream");
        assert_eq!(refused.stdout, "");
        ran(
            launch(&sandbox, &["--upstream", "http://127.0.0.1:1", &program])
                .current_dir(&directory),
        )
        .ok();
    }
    let sandbox = sandbox!();
    ran(launch(&sandbox, &["./claude"]).env("CLAUDE_CODE_USE_BEDROCK", "1"))
        .fails_with("CLAUDE_CODE_USE_BEDROCK");
    ran(launch(&sandbox, &["true"]).env("OPENAI_BASE_URL", "not a url")).fails_with("cannot tell");
    sandbox.write(
        ".env",
        "OPENAI_BASE_URL=\"\" # yours\n# ANTHROPIC_BASE_URL=a\nAZURE_OPENAI_API_BASE=a\n",
    );
    ran(&mut launch(&sandbox, &["true"])).ok();
}

#[test]
fn the_flag_counts_also_when_the_settings_file_names_the_same_upstream() {
    let (sandbox, own, chosen) = (sandbox!(), Provider::start(), Provider::start());
    sandbox.write(
        ".config/toolspool/config.toml",
        format!("[gateway]\nupstream = '{}'", chosen.url),
    );
    let mut command = launch(
        &sandbox,
        &[
            "--upstream",
            &chosen.url,
            "sh",
            "-c",
            "echo $ANTHROPIC_BASE_URL; cat",
        ],
    );
    let (child, url) = waiting(command.env("ANTHROPIC_BASE_URL", &own.url));
    assert_eq!(
        Caller::new(&url).ask(&Conversation::new(Api::Anthropic, false, "go")),
        Outcome::clean()
    );
    assert_eq!((own.take().len(), chosen.take().len()), (0, 1));
    Ran::from(child.wait_with_output().unwrap()).ok();
}

#[test]
fn a_proxy_in_claudes_settings_is_neither_handed_the_key_nor_passed_by() {
    let (sandbox, proxy) = (sandbox!(), "http://127.0.0.1:1");
    install(&sandbox, "claude");
    sandbox.write(
        ".claude/settings.json",
        format!(r#"{{"env": {{"HTTPS_PROXY": "{proxy}", "NO_PROXY": "corp"}}}}"#),
    );
    ran(&mut launch(&sandbox, &["./claude"])).fails_with("sets HTTPS_PROXY");
    let words = ran(launch(&sandbox, &["./claude"]).env("https_proxy", proxy))
        .ok()
        .stdout;
    assert!(
        words.contains(r#"{"env":{"NO_PROXY":"corp,127.0.0.1"}}"#),
        "{words}"
    );
}

#[test]
fn opencode_sends_only_one_providers_key_to_a_chosen_upstream() {
    let sandbox = sandbox!();
    install(&sandbox, "opencode");
    let command = |more: &[&str]| {
        launch(
            &sandbox,
            &[&["--upstream", "http://127.0.0.1:1", "./opencode"], more].concat(),
        )
    };
    sandbox.write("resolved.json", r#"{"provider": {"anthropic": {}}}"#);
    assert!(ran(&mut command(&[])).ok().stdout.contains("anthropic"));
    ran(command(&[]).env("OPENAI_API_KEY", "dummy")).fails_with("--model");
    let words = ran(command(&["-m", "openai/m"]).env("OPENAI_API_KEY", "dummy"))
        .ok()
        .stdout;
    assert!(
        words.contains(r#""openai":"#) && !words.contains("anthropic"),
        "{words}"
    );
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
        let words = ran(launch(&sandbox, &["./opencode"]).args(arguments.split(' ')))
            .ok()
            .stdout;
        assert!(
            words.contains(&format!(r#"{{"{provider}":"#)),
            "{arguments}: {words}"
        );
    }
}
