//! Servers that are down, objects that are lost, and the secrets that an error must not reveal.

use std::fs;

use serde_json::Value;
use toolspool_testkit::Ran;
use toolspool_testkit::provider::{Answered, POISON, build_log};
use toolspool_testkit::relay::{Link, Relay};
use toolspool_testkit::services::{PASSWORD, S3_KEY, S3_SECRET};

use crate::{Rig, opening, with_result};

/// A test uses this word wherever it makes up a password, a key or a token.
const MADE_UP_SECRET: &str = "sesame";

#[track_caller]
fn assert_no_secret(text: &str) {
    for secret in [PASSWORD, S3_KEY, S3_SECRET, MADE_UP_SECRET] {
        assert!(!text.contains(secret), "{text}");
    }
}

#[track_caller]
fn assert_unavailable(answer: &Answered, cause: &str) {
    assert_eq!(answer.status, 503, "{answer:?}");
    assert!(answer.text().contains(cause), "{answer:?}");
}

#[test]
#[ignore = "needs .ci/services"]
fn an_outage_gets_503_and_service_returns() {
    let mut rig = Rig::s3();
    let postgres = Relay::to(rig.services().postgres_port);
    let s3 = Relay::to(rig.services().s3_port);
    rig.set("TOOLSPOOL_STORE", rig.services().url(postgres.port));
    rig.set("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", s3.port));
    let settings = "[gateway]\nledger_deadline = '3s'";
    rig.sandbox.write(".config/toolspool/config.toml", settings);

    let gateway = rig.gateway(&[]);
    let mut conversation = opening("go").round(&[("call_0", POISON)]);
    let stub = rig.send(&gateway.client, &conversation).remove(0);

    for (call_id, relay, link, cause) in [
        ("call_1", &postgres, Link::Down, "PostgreSQL at 127.0.0.1"),
        ("call_2", &s3, Link::Down, "object storage failed"),
        ("call_3", &postgres, Link::Silent, "did not answer"),
        ("call_4", &s3, Link::Silent, "did not answer"),
    ] {
        // Only a result that gets a view needs the object store.
        conversation = conversation.round(&[(call_id, &build_log(1, 70_000))]);
        relay.set(link);
        let answer = Answered::to(gateway.client.turn(&conversation));
        assert_unavailable(&answer, cause);
        let body: Value = serde_json::from_str(answer.text()).unwrap();
        assert_eq!(body["type"], "error");
        assert!(rig.provider.take().is_empty());
        assert_no_secret(answer.text());
        assert_no_secret(&gateway.log_until(cause));

        relay.set(Link::Up);
        assert_eq!(rig.send(&gateway.client, &conversation)[0], stub);
    }
    rig.assert_verifies(5);
}

#[test]
#[ignore = "needs .ci/services"]
fn nothing_is_written_under_an_empty_mount_point() {
    let rig = Rig::files();
    let gateway = rig.gateway(&[]);
    let conversation = with_result(&build_log(1, 70_000));
    let mount_point = rig.objects_directory();
    let unmounted = rig.sandbox.root().join("away");

    fs::rename(&mount_point, &unmounted).unwrap();
    fs::create_dir(&mount_point).unwrap();
    let answer = Answered::to(gateway.client.turn(&conversation));
    assert_unavailable(&answer, "object storage failed");

    // Removing the directory fails unless it is still empty.
    fs::remove_dir(&mount_point).unwrap();
    fs::rename(&unmounted, &mount_point).unwrap();
    assert!(rig.send(&gateway.client, &conversation)[0].starts_with("id="));
    rig.assert_verifies(1);
}

#[test]
#[ignore = "needs .ci/services"]
fn a_note_holds_no_credentials_and_works_for_whoever_has_them() {
    let rig = Rig::s3();
    rig.sandbox.write("build.log", build_log(1, 100_000));
    let view = rig.run(&["view", "build.log", "--tenant", "acme"]).ok();
    assert_no_secret(&view.stdout);

    let (_, after_command) = view.stdout.split_once("toolspool read").unwrap();
    let arguments = after_command.split([']', '\n']).next().unwrap();
    let mut shell = rig.sandbox.program("bash");
    shell
        .envs(&rig.variables)
        .env_remove("TOOLSPOOL_OBJECTS")
        .env("PGPASSWORD", PASSWORD)
        .args(["-c", &format!("$TOOLSPOOL read {arguments}")]);
    assert_eq!(Ran::of(&mut shell).ok().id(), view.id());
}

#[test]
#[ignore = "needs .ci/services"]
fn credentials_reach_no_error_log_or_record() {
    let rig = Rig::s3();
    // The tenant's first use records where its objects are.
    rig.sandbox.write("build.log", build_log(1, 100_000));
    rig.run(&["view", "build.log", "--tenant", "acme"]).ok();

    let assert_start_fails = |variable: &str, value: &str, cause: &str| {
        let mut gateway = rig.gateway_command(&["--tenant", "acme"]);
        let ran = Ran::of(gateway.env(variable, value)).fails_with(cause);
        assert_no_secret(&ran.stderr);
    };
    let wrong_password = rig.database_url().replace(PASSWORD, MADE_UP_SECRET);
    assert_start_fails(
        "TOOLSPOOL_STORE",
        &wrong_password,
        "password authentication failed",
    );
    assert_start_fails(
        "AWS_SECRET_ACCESS_KEY",
        MADE_UP_SECRET,
        "SignatureDoesNotMatch",
    );
    assert_start_fails("AWS_ACCESS_KEY_ID", MADE_UP_SECRET, "InvalidAccessKeyId");
    assert_start_fails(
        "TOOLSPOOL_OBJECTS",
        "s3://toolspool/elsewhere",
        "does not hold this store's originals",
    );

    let gateway = rig.gateway(&["--token", MADE_UP_SECRET]);
    let send_with_token = |request: reqwest::RequestBuilder| {
        Answered::to(request.header("x-toolspool-token", MADE_UP_SECRET))
    };
    send_with_token(gateway.client.turn(&with_result(POISON)));
    assert_no_secret(&gateway.log_until("withheld a result"));
    let metrics = send_with_token(gateway.client.request(reqwest::Method::GET, "/metrics"));
    assert_no_secret(metrics.text());

    let dump = rig
        .services()
        .sql("SELECT database_to_xml(true, false, '')");
    assert!(dump.contains("This result was withheld"));
    assert_no_secret(&dump);
}

#[test]
#[ignore = "needs .ci/services"]
fn verify_finds_a_lost_or_changed_object() {
    let rig = Rig::files();
    let view = |text: &str| {
        rig.sandbox.write("file", text);
        rig.run(&["view", "file", "--json"]).ok().id()
    };
    let lost = view("one");
    let changed = view("two");
    let intact = view("three");

    let directory = rig.originals_directory();
    fs::remove_file(directory.join(&lost)).unwrap();
    fs::write(directory.join(&changed), "TWO").unwrap();

    let verdict = rig.run(&["verify"]);
    assert_eq!(verdict.code, Some(1));
    assert!(verdict.stdout.contains(&lost));
    assert!(verdict.stdout.contains(&changed));
    assert!(!verdict.stdout.contains(&intact));
}
