//! Naming a shared store, rightly and wrongly. None of this connects to anything.

use crate::Rig;

const URL: &str = "postgres://me:sesame@127.0.0.1:1/app";

#[track_caller]
fn refused(rig: &Rig, arguments: &[&str], words: &str) {
    let ran = rig.run(arguments).fails_with(words);
    assert!(
        !ran.stderr.contains("sesame") && ran.stdout.is_empty(),
        "{ran:?}"
    );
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
        refused(&rig, &[&["--store", URL], command].concat(), words);
    }
    assert_eq!(std::fs::read_dir(rig.sandbox.root()).unwrap().count(), 0);
}

#[cfg(not(feature = "shared-store"))]
#[test]
fn a_build_without_the_feature_says_how_to_get_it() {
    let rig = Rig::embedded();
    for command in ["gateway", "list", "view", "stats", "migrate"] {
        refused(&rig, &["--store", URL, command], "--features shared-store");
    }
}

#[test]
fn a_wrong_setting_is_named_and_its_secret_is_not() {
    let rig = Rig::embedded();
    let gateway = |more: &[&str], words| {
        refused(
            &rig,
            &[
                &["gateway", "--listen", "0", "--upstream", &rig.provider.url],
                more,
            ]
            .concat(),
            words,
        );
    };
    refused(
        &rig,
        &["--store", "s3://sesame/x", "run", "true"],
        "goes in --objects",
    );
    refused(
        &rig,
        &["--store", "host=db password=sesame", "list"],
        "as a URL",
    );
    refused(
        &rig,
        &["--store", &format!("jdbc:{URL}"), "list"],
        "as a URL",
    );
    refused(
        &rig,
        &["--tenant", "acme", "purge", "--all"],
        "has no tenants",
    );
    gateway(&["--objects", "s3://bucket"], "needs a shared store");
    gateway(&["--tenants", "acme=sesame"], "need a shared store");
    gateway(&["--tenants", "sesame"], "NAME=TOKEN");
    gateway(&["--tenants", "sesame+/==acme"], "a tenant's name");
    for (settings, words) in [
        (format!("\nstore = {URL}"), "line 2"),
        (format!("stor = '{URL}'"), "`stor`"),
        ("[gateway]\ntenants = 'sesame'".into(), "[gateway.tenants]"),
        ("[gateway.tenants]\nacme = []".into(), "[gateway.tenants]"),
    ] {
        rig.sandbox.write("settings.toml", settings);
        gateway(&["--config", "settings.toml"], words);
    }
    let help = rig
        .command(&["gateway", "--help"])
        .env("TOOLSPOOL_STORE", URL)
        .env("TOOLSPOOL_TENANTS", "a=sesame")
        .output();
    assert!(
        !String::from_utf8(help.unwrap().stdout)
            .unwrap()
            .contains("sesame")
    );
    if cfg!(feature = "shared-store") {
        refused(
            &rig,
            &[
                "--store",
                URL,
                "--objects",
                "s3://key:sesame@bucket",
                "list",
            ],
            "AWS_*",
        );
    }
}

#[test]
fn a_usage_error_does_not_quote_a_long_argument_whole() {
    let ran = Rig::embedded().run(&[
        "poll",
        "last",
        "--until",
        &format!("({}", "a".repeat(50_000)),
    ]);
    assert!(
        ran.code == Some(2) && ran.stderr.len() <= 1024 && ran.stderr.contains("invalid value"),
        "{ran:?}"
    );
}
