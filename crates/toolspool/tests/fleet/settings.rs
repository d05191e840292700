//! Settings that name a shared store, rightly and wrongly. No test here connects to a server.

use toolspool_testkit::Ran;

use crate::Rig;

/// Every secret in these tests is the word "sesame".
const URL: &str = "postgres://me:sesame@127.0.0.1:1/app";

/// Asserts a failure whose message has these words and no secret.
#[track_caller]
fn assert_refused(ran: Ran, words: &str) {
    let ran = ran.fails_with(words);
    assert!(!ran.stderr.contains("sesame"), "{ran:?}");
    assert!(ran.stdout.is_empty(), "{ran:?}");
}

#[test]
fn commands_and_workspaces_stay_on_their_machine() {
    let rig = Rig::embedded();
    let words = if cfg!(feature = "shared-store") {
        "stay on their own machine"
    } else {
        "--features shared-store"
    };
    for command in [
        &["run", "--", "touch", "ran"][..],
        &["poll", "last"],
        &["send", "last"],
        &["stop", "last"],
        &["workspace", "list"],
        &["launch", "--", "touch", "ran"],
    ] {
        let arguments = [&["--store", URL], command].concat();
        assert_refused(rig.run(&arguments), words);
    }
    assert_eq!(std::fs::read_dir(rig.sandbox.root()).unwrap().count(), 0);
}

#[cfg(not(feature = "shared-store"))]
#[test]
fn a_build_without_the_feature_says_how_to_get_it() {
    let rig = Rig::embedded();
    for command in ["gateway", "list", "view", "stats", "migrate"] {
        let ran = rig.run(&["--store", URL, command]);
        assert_refused(ran, "--features shared-store");
    }
}

#[test]
fn a_wrong_store_is_named_and_its_secret_is_not() {
    let rig = Rig::embedded();
    let list = |store: &str| rig.run(&["--store", store, "list"]);

    let bucket_as_store = rig.run(&["--store", "s3://sesame/x", "run", "true"]);
    assert_refused(bucket_as_store, "goes in --objects");
    assert_refused(list("host=db password=sesame"), "as a URL");
    assert_refused(list(&format!("jdbc:{URL}")), "as a URL");

    let tenant_of_embedded_store = rig.run(&["--tenant", "acme", "purge", "--all"]);
    assert_refused(tenant_of_embedded_store, "has no tenants");

    if cfg!(feature = "shared-store") {
        let objects = "s3://key:sesame@bucket";
        let ran = rig.run(&["--store", URL, "--objects", objects, "list"]);
        assert_refused(ran, "AWS_*");
    }
}

#[test]
fn a_wrong_gateway_setting_is_named_and_its_secret_is_not() {
    let rig = Rig::embedded();
    let gateway = |flag, value| Ran::of(&mut rig.gateway_command(&[flag, value]));

    assert_refused(gateway("--objects", "s3://bucket"), "needs a shared store");
    assert_refused(gateway("--tenants", "acme=sesame"), "need a shared store");
    assert_refused(gateway("--tenants", "sesame"), "NAME=TOKEN");
    assert_refused(gateway("--tenants", "sesame+/==acme"), "a tenant's name");

    for (settings, words) in [
        (format!("\nstore = {URL}"), "line 2"),
        (format!("stor = '{URL}'"), "`stor`"),
        ("[gateway]\ntenants = 'sesame'".into(), "[gateway.tenants]"),
        ("[gateway.tenants]\nacme = []".into(), "[gateway.tenants]"),
    ] {
        rig.sandbox.write("settings.toml", settings);
        assert_refused(gateway("--config", "settings.toml"), words);
    }
}

#[test]
fn help_shows_no_secret_from_the_environment() {
    let rig = Rig::embedded();
    let mut command = rig.command(&["gateway", "--help"]);
    command
        .env("TOOLSPOOL_STORE", URL)
        .env("TOOLSPOOL_TENANTS", "a=sesame");
    assert!(!Ran::of(&mut command).stdout.contains("sesame"));
}

#[test]
fn a_usage_error_does_not_quote_a_long_argument_whole() {
    let pattern = format!("({}", "a".repeat(50_000));
    let ran = Rig::embedded().run(&["poll", "last", "--until", &pattern]);
    assert_eq!(ran.code, Some(2), "{ran:?}");
    assert!(ran.stderr.len() <= 1024, "{ran:?}");
    assert!(ran.stderr.contains("invalid value"), "{ran:?}");
}
