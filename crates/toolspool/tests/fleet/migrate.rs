//! From an embedded store to a shared one.

use serde_json::{Value, json};
use toolspool_testkit::provider::{Gateway, POISON, build_log, id_in};

use crate::{Rig, is_stub, opening};

#[test]
#[ignore = "needs .ci/services"]
fn live_conversations_keep_their_prefix() {
    let rig = Rig::s3();
    let (local, log) = (
        Gateway::start(&rig.sandbox, &rig.provider, &[]),
        build_log(1, 600_000),
    );
    let migrate = || rig.run(&["migrate", "--from", "store", "--json"]);
    let counts = |done: Value| {
        (
            done["results"].clone(),
            done["batches"].clone(),
            done["decided_there"].clone(),
        )
    };
    let first = opening("go").round(&[("call_1", &log), ("call_2", "small")]);
    rig.sent(&local.client, &first);
    let conversation = first.round(&[("call_3", POISON)]);
    let before = rig.sent(&local.client, &conversation);
    let command = rig
        .sandbox
        .run(&[
            "run",
            "--json",
            "--max-result",
            "8k",
            "-c",
            "seq 9000; echo oops >&2",
        ])
        .ok()
        .id();
    rig.sandbox.write("file", "secret");
    let purged = rig.sandbox.run(&["view", "file", "--json"]).ok().id();
    rig.sandbox.run(&["purge", &purged]).ok();

    assert_eq!(
        counts(migrate().ok().json()),
        (json!(4), json!(2), json!(0))
    );
    assert_eq!(
        counts(migrate().ok().json()),
        (json!(0), json!(0), json!(0))
    );
    for arguments in [
        &["guard", "log", "--json"][..],
        &["stats", "--json"],
        &["read", &command, "--raw"],
        &["read", &command, "--stream", "stderr"],
        &["read", id_in(&before[0]), "--lines", "9000-9001"],
        &["read", &purged],
    ] {
        let (here, there) = (rig.sandbox.run(arguments), rig.run(arguments));
        assert_eq!((here.stdout, here.stderr), (there.stdout, there.stderr));
    }
    let fleet = rig.gateway(&["--budget", "2k"]);
    assert_eq!(
        rig.sent(
            &fleet.client,
            &conversation.clone().assistant("Done.").user("More.")
        ),
        before
    );

    // The old gateway goes on, and an operator overrules it. The fleet decides another batch first.
    let both = opening("both").round(&[("call_1", POISON)]);
    let theirs = rig.sent(&fleet.client, &both);
    rig.provider.forget_prefixes();
    rig.sent(&local.client, &both);
    rig.sandbox
        .run(&[
            "guard",
            "unstick",
            rig.log(&[])[0]["batch"].as_str().unwrap(),
        ])
        .ok();
    assert_eq!(
        counts(migrate().ok().json()),
        (json!(1), json!(1), json!(1))
    );
    rig.provider.forget_prefixes();
    assert_eq!(rig.sent(&fleet.client, &both), theirs);
    assert!(
        rig.sent(&fleet.client, &conversation)
            .iter()
            .all(|text| is_stub(text))
    );
    rig.run(&["verify"]).ok();
}

#[test]
#[ignore = "needs .ci/services"]
fn an_unreadable_original_is_reported_and_tried_again_and_its_stub_holds() {
    let rig = Rig::files();
    rig.run(&["migrate", "--from", "store"])
        .fails_with("there is no store in");
    rig.sandbox
        .run(&["migrate"])
        .fails_with("--store postgres://");
    let conversation = opening("go").round(&[("call_1", POISON)]);
    let stub = rig
        .sent(
            &Gateway::start(&rig.sandbox, &rig.provider, &[]).client,
            &conversation,
        )
        .remove(0);
    let (original, aside) = (
        rig.sandbox.store().join("originals").join(id_in(&stub)),
        rig.sandbox.root().join("aside"),
    );
    std::fs::rename(&original, &aside).unwrap();
    for _ in 0..2 {
        rig.run(&["migrate", "--from", "store"])
            .fails_with(id_in(&stub));
    }
    assert_eq!(
        rig.sent(&rig.gateway(&[]).client, &conversation),
        [stub.as_str()]
    );
    std::fs::rename(&aside, &original).unwrap();
    rig.run(&["migrate", "--from", "store"]).ok();
    assert_eq!(
        rig.run(&["read", id_in(&stub), "--raw"]).ok().stdout,
        POISON
    );
}

#[test]
#[ignore = "needs .ci/services"]
fn a_purge_on_either_side_holds_after_the_next_run() {
    let rig = Rig::s3();
    let [here, there, kept] = ["one", "two", "three"].map(|text| {
        rig.sandbox.write("file", text);
        rig.sandbox.run(&["view", "file", "--json"]).ok().id()
    });
    rig.run(&["migrate", "--from", "store"]).ok();
    rig.sandbox.run(&["purge", &here]).ok();
    rig.run(&["purge", &there]).ok();
    rig.run(&["migrate", "--from", "store"]).ok();
    for id in [here, there] {
        rig.run(&["read", &id]).fails_with("was purged");
    }
    assert_eq!(rig.run(&["read", &kept, "--raw"]).ok().stdout, "three");
}
