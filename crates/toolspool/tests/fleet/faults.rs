//! Servers that are down, refuse, or are not the right ones.

use toolspool_testkit::provider::{Answered, POISON, build_log};
use toolspool_testkit::relay::{Link, Relay};
use toolspool_testkit::services::{PASSWORD, S3_KEY, S3_SECRET};

use crate::{Rig, opening};

#[track_caller]
fn assert_no_secret(text: &str) {
    for secret in [PASSWORD, S3_KEY, S3_SECRET, "sesame"] {
        assert!(!text.contains(secret), "{text}");
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn an_outage_gets_503_and_service_returns() {
    let mut rig = Rig::s3();
    let (postgres, s3) = (
        Relay::to(rig.services().postgres_port),
        Relay::to(rig.services().s3_port),
    );
    rig.set("TOOLSPOOL_STORE", rig.services().url(postgres.port));
    rig.set("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", s3.port));
    rig.sandbox.write(
        ".config/toolspool/config.toml",
        "[gateway]\nledger_deadline = '3s'",
    );
    let gateway = rig.gateway(&[]);
    let mut conversation = opening("go").round(&[("call_0", POISON)]);
    let stub = rig.sent(&gateway.client, &conversation).remove(0);
    for (turn, (relay, link, cause)) in (1..).zip([
        (&postgres, Link::Down, "PostgreSQL at 127.0.0.1"),
        (&s3, Link::Down, "object storage failed"),
        (&postgres, Link::Silent, "did not answer"),
        (&s3, Link::Silent, "did not answer"),
    ]) {
        conversation = conversation.round(&[(&format!("call_{turn}"), "fine")]);
        relay.set(link);
        let answer = Answered::to(gateway.client.turn(&conversation));
        assert!(
            answer.status == 503 && answer.text().contains(cause),
            "{answer:?}"
        );
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(answer.text()).unwrap()["type"],
            "error"
        );
        assert!(rig.provider.take().is_empty());
        assert_no_secret(&(gateway.log_until(cause) + answer.text()));
        relay.set(Link::Up);
        assert_eq!(rig.sent(&gateway.client, &conversation)[0], stub);
    }
    assert_eq!(rig.run(&["verify", "--json"]).ok().json()["results"], 5);
}

#[test]
#[ignore = "needs .ci/services"]
fn nothing_is_written_under_an_empty_mount_point() {
    let rig = Rig::files();
    let (gateway, conversation) = (rig.gateway(&[]), opening("go").round(&[("call_1", "fine")]));
    let [mounted, away] = ["shared objects", "away"].map(|name| rig.sandbox.root().join(name));
    std::fs::rename(&mounted, &away)
        .and_then(|()| std::fs::create_dir(&mounted))
        .unwrap();
    let answer = Answered::to(gateway.client.turn(&conversation));
    assert!(
        answer.status == 503 && answer.text().contains("object storage failed"),
        "{answer:?}"
    );
    std::fs::remove_dir(&mounted)
        .and_then(|()| std::fs::rename(&away, &mounted))
        .unwrap();
    assert_eq!(rig.sent(&gateway.client, &conversation), ["fine"]);
    assert_eq!(rig.run(&["verify", "--json"]).ok().json()["results"], 1);
}

#[test]
#[ignore = "needs .ci/services"]
fn the_port_may_be_in_the_query_or_a_variable() {
    let mut rig = Rig::s3();
    let (port, database) = (
        rig.services().postgres_port.to_string(),
        rig.services().name.clone(),
    );
    rig.set("PGHOST", "127.0.0.1");
    for (place, variable) in [
        (format!("127.0.0.1/{database}"), &*port),
        (
            format!("127.0.0.1/{database}?port={port}&sslmode=disable"),
            "none",
        ),
        (format!("127.0.0.1:{port}/{database}"), "none"),
        (format!("/{database}"), &*port),
        (
            format!("/{database}?port={port}&application_name=test"),
            "none",
        ),
    ] {
        rig.set("PGPORT", variable);
        rig.run(&[
            "--store",
            &format!("postgres://toolspool:{PASSWORD}@{place}"),
            "list",
        ])
        .ok();
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn credentials_reach_no_note_error_or_record() {
    let rig = Rig::s3();
    rig.sandbox.write("build.log", build_log(1, 100_000));
    let view = rig.run(&["view", "build.log", "--tenant", "acme"]).ok();
    assert_no_secret(&view.stdout);
    // A note's command works as it stands, for whoever has the credentials.
    let command = view
        .stdout
        .split("toolspool read")
        .nth(1)
        .unwrap()
        .split([']', '\n'])
        .next()
        .unwrap();
    let mut shell = rig.sandbox.program("bash");
    shell
        .envs(&rig.variables)
        .env_remove("TOOLSPOOL_OBJECTS")
        .env("PGPASSWORD", PASSWORD);
    let read = toolspool_testkit::Ran::from(
        shell
            .args(["-c", &format!("$TOOLSPOOL read {command}")])
            .output()
            .unwrap(),
    );
    assert_eq!(read.ok().id(), view.id());

    let wrong_password = rig.variables["TOOLSPOOL_STORE"].replace(PASSWORD, "sesame");
    for (variable, value, cause) in [
        (
            "TOOLSPOOL_STORE",
            &*wrong_password,
            "password authentication failed",
        ),
        ("AWS_SECRET_ACCESS_KEY", "sesame", "SignatureDoesNotMatch"),
        ("AWS_ACCESS_KEY_ID", "sesame", "InvalidAccessKeyId"),
        (
            "TOOLSPOOL_OBJECTS",
            "s3://toolspool/elsewhere",
            "does not hold this store's originals",
        ),
    ] {
        let mut gateway = rig.command(&[
            "gateway",
            "--listen",
            "0",
            "--upstream",
            &rig.provider.url,
            "--tenant",
            "acme",
        ]);
        let ran = toolspool_testkit::Ran::from(gateway.env(variable, value).output().unwrap());
        assert_no_secret(&ran.fails_with(cause).stderr);
    }

    let gateway = rig.gateway(&["--token", "sesame"]);
    let with_token = |request: reqwest::RequestBuilder| {
        Answered::to(request.header("x-toolspool-token", "sesame"))
    };
    with_token(
        gateway
            .client
            .turn(&opening("go").round(&[("call_1", POISON)])),
    );
    assert_no_secret(&gateway.log_until("withheld a result"));
    assert_no_secret(with_token(gateway.client.request(reqwest::Method::GET, "/metrics")).text());
    let dump = rig
        .services()
        .sql("SELECT database_to_xml(true, false, '')");
    assert!(dump.contains("This result was withheld"));
    assert_no_secret(&dump);
}

#[test]
#[ignore = "needs .ci/services"]
fn sslmode_checks_what_it_names() {
    let rig = Rig::s3();
    let relay = Relay::to(rig.services().postgres_port);
    let roots = |name| format!("&sslrootcert={}", rig.services().certificate(name));
    for (host, mode, roots, outcome) in [
        ("127.0.0.1", "disable", String::new(), Ok(false)),
        ("127.0.0.1", "prefer", String::new(), Ok(true)),
        ("127.0.0.1", "require", String::new(), Ok(true)),
        (
            "127.0.0.1",
            "require",
            roots("stranger"),
            Err("UnknownIssuer"),
        ),
        ("127.0.0.1", "verify-ca", roots("authority"), Ok(true)),
        (
            "127.0.0.1",
            "verify-ca",
            roots("stranger"),
            Err("UnknownIssuer"),
        ),
        (
            "127.0.0.1",
            "verify-full",
            roots("authority"),
            Err("not valid for name"),
        ),
        ("localhost", "verify-full", roots("authority"), Ok(true)),
        (
            "localhost",
            "verify-full",
            roots("postgres/server"),
            Ok(true),
        ),
        (
            "localhost",
            "verify-full",
            String::new(),
            Err("UnknownIssuer"),
        ),
        (
            "localhost",
            "verify-full",
            roots("absent"),
            Err("cannot read sslrootcert"),
        ),
    ] {
        let url = rig
            .services()
            .url(relay.port)
            .replace("127.0.0.1", host)
            .replace("disable", mode)
            + &roots;
        let ran = rig.run(&["--store", &url, "list"]);
        let in_clear = String::from_utf8_lossy(&relay.take().bytes).contains("SELECT");
        match outcome {
            Ok(encrypted) => assert_eq!((ran.ok().code, !in_clear), (Some(0), encrypted), "{mode}"),
            Err(cause) => drop(ran.fails_with(cause)),
        }
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn replicas_create_the_schema_together_and_refuse_a_newer_one() {
    let mut rig = Rig::s3();
    let objects = rig.variables.remove("TOOLSPOOL_OBJECTS").unwrap();
    rig.run(&[
        "gateway",
        "--listen",
        "0",
        "--upstream",
        &rig.provider.url,
        "--tenant",
        "new",
    ])
    .fails_with("needs --objects");
    std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| rig.gateway(&["--objects", &objects])))
            .map(|one| one.join().unwrap())
    });
    assert_eq!(
        rig.services()
            .sql("SELECT version, objects FROM toolspool_default.format"),
        format!("1|{objects}")
    );
    rig.services()
        .sql("UPDATE toolspool_default.format SET version = 99");
    rig.run(&["list"]).fails_with("use a newer toolspool");
}

#[test]
#[ignore = "needs .ci/services"]
fn verify_finds_a_lost_or_changed_object() {
    let rig = Rig::files();
    let ids = ["one", "two", "three"].map(|text| {
        rig.sandbox.write("file", text);
        rig.run(&["view", "file", "--json"]).ok().id()
    });
    let ledger = rig
        .services()
        .sql("SELECT id FROM toolspool_default.format");
    let path = |index: usize| {
        rig.sandbox
            .root()
            .join("shared objects/default")
            .join(&ledger)
            .join(&ids[index])
    };
    std::fs::remove_file(path(0))
        .and_then(|()| std::fs::write(path(1), "TWO"))
        .unwrap();
    let verdict = rig.run(&["verify"]);
    assert_eq!(
        (
            verdict.code,
            ids.each_ref().map(|id| verdict.stdout.contains(id))
        ),
        (Some(1), [true, true, false])
    );
}
