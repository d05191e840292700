//! Copying an embedded store into a shared one with `toolspool migrate`.

use std::fs;

use toolspool_testkit::Ran;
use toolspool_testkit::provider::{Gateway, POISON, build_log, id_in};

use crate::{Rig, is_stub, opening, with_result};

/// The counts that one run of `migrate` reports.
#[derive(Debug, Default, PartialEq)]
struct Copied {
    results: u64,
    batches: u64,
    decided_there: u64,
}

fn migrate(rig: &Rig) -> Ran {
    rig.run(&["migrate", "--from", "store"])
}

#[track_caller]
fn migrate_and_count(rig: &Rig) -> Copied {
    let ran = rig.run(&["migrate", "--from", "store", "--json"]);
    let counts = ran.ok().json();
    Copied {
        results: counts["results"].as_u64().unwrap(),
        batches: counts["batches"].as_u64().unwrap(),
        decided_there: counts["decided_there"].as_u64().unwrap(),
    }
}

/// Stores a result in the embedded store, and returns its id.
fn store_locally(rig: &Rig, text: &str) -> String {
    rig.sandbox.write("file", text);
    rig.sandbox.run(&["view", "file", "--json"]).ok().id()
}

#[track_caller]
fn assert_same_in_both_stores(rig: &Rig, arguments: &[&str]) {
    let embedded = rig.sandbox.run(arguments);
    let shared = rig.run(arguments);
    assert_eq!(embedded.stdout, shared.stdout);
    assert_eq!(embedded.stderr, shared.stderr);
}

#[test]
#[ignore = "needs .ci/services"]
fn live_conversations_keep_their_prefix() {
    let rig = Rig::s3();

    // The embedded store gets a view, a stub, a command's output with a gap, and a purged result.
    let local = Gateway::start(&rig.sandbox, &rig.provider, &[]);
    let log = build_log(1, 600_000);
    let first_turn = opening("go").round(&[("call_1", &log), ("call_2", "small")]);
    rig.send(&local.client, &first_turn);
    let conversation = first_turn.round(&[("call_3", POISON)]);
    let sent_before = rig.send(&local.client, &conversation);
    let script = "seq 9000; echo oops >&2";
    let run = ["run", "--json", "--max-result", "8k", "-c", script];
    let command = rig.sandbox.run(&run).ok().id();
    let purged = store_locally(&rig, "secret");
    rig.sandbox.run(&["purge", &purged]).ok();

    let everything = Copied {
        results: 3,
        batches: 2,
        decided_there: 0,
    };
    assert_eq!(migrate_and_count(&rig), everything);
    assert_eq!(migrate_and_count(&rig), Copied::default());

    for arguments in [
        &["guard", "log", "--json"][..],
        &["stats", "--json"],
        &["read", &command, "--raw"],
        &["read", &command, "--stream", "stderr"],
        &["read", id_in(&sent_before[0]), "--lines", "9000-9001"],
        &["read", &purged],
    ] {
        assert_same_in_both_stores(&rig, arguments);
    }
    let fleet = rig.gateway(&["--budget", "2k"]);
    let next_turn = conversation.clone().assistant("Done.").user("More.");
    assert_eq!(rig.send(&fleet.client, &next_turn), sent_before);

    // Both stores decide one new batch, and an operator overrules an old one in the embedded store.
    let in_both = opening("both").round(&[("call_1", POISON)]);
    let sent_by_fleet = rig.send(&fleet.client, &in_both);
    rig.provider.forget_prefixes();
    rig.send(&local.client, &in_both);
    let batches = rig.guard_log(&[]);
    let first_batch = batches[0]["batch"].as_str().unwrap();
    rig.sandbox.run(&["guard", "unstick", first_batch]).ok();

    let changes = Copied {
        results: 1,
        batches: 1,
        decided_there: 1,
    };
    assert_eq!(migrate_and_count(&rig), changes);
    rig.provider.forget_prefixes();
    assert_eq!(rig.send(&fleet.client, &in_both), sent_by_fleet);
    let overruled = rig.send(&fleet.client, &conversation);
    assert!(overruled.iter().all(|text| is_stub(text)));
    rig.run(&["verify"]).ok();
}

#[test]
#[ignore = "needs .ci/services"]
fn an_unreadable_original_is_reported_and_tried_again_and_its_stub_holds() {
    let rig = Rig::files();
    migrate(&rig).fails_with("there is no store in");
    rig.sandbox
        .run(&["migrate"])
        .fails_with("--store postgres://");

    let conversation = with_result(POISON);
    let local = Gateway::start(&rig.sandbox, &rig.provider, &[]);
    let stub = rig.send(&local.client, &conversation).remove(0);
    drop(local);
    let id = id_in(&stub);

    let original = rig.sandbox.store().join("originals").join(id);
    let aside = rig.sandbox.root().join("aside");
    fs::rename(&original, &aside).unwrap();
    for _ in 0..2 {
        migrate(&rig).fails_with(id);
    }
    let sent_by_fleet = rig.send(&rig.gateway(&[]).client, &conversation);
    assert_eq!(sent_by_fleet, [stub.as_str()]);

    fs::rename(&aside, &original).unwrap();
    migrate(&rig).ok();
    assert_eq!(rig.run(&["read", id, "--raw"]).ok().stdout, POISON);
}

#[test]
#[ignore = "needs .ci/services"]
fn a_purge_on_either_side_holds_after_the_next_run() {
    let rig = Rig::s3();
    let purged_locally = store_locally(&rig, "one");
    let purged_in_fleet = store_locally(&rig, "two");
    let untouched = store_locally(&rig, "three");
    migrate(&rig).ok();

    rig.sandbox.run(&["purge", &purged_locally]).ok();
    rig.run(&["purge", &purged_in_fleet]).ok();
    migrate(&rig).ok();

    for id in [purged_locally, purged_in_fleet] {
        rig.run(&["read", &id]).fails_with("was purged");
    }
    assert_eq!(rig.run(&["read", &untouched, "--raw"]).ok().stdout, "three");
}
