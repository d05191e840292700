//! What every backend does alike.

use std::time::Duration;

use toolspool_records::{Durability, Origin, Record};
use toolspool_store::{Error, Retention};
use toolspool_testkit::provider::{
    Answered, Gate, Outcome, POISON, RUNTIME, Reply, build_log, id_in,
};
use toolspool_view::{Source, Stream};

use crate::{Rig, is_stub, opening, steps};

macro_rules! on_every_backend {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn embedded() {
                super::$test(&crate::Rig::embedded());
            }

            #[cfg(feature = "shared-store")]
            #[test]
            #[ignore = "needs .ci/services"]
            fn postgres_and_s3() {
                super::$test(&crate::Rig::s3());
            }

            #[cfg(feature = "shared-store")]
            #[test]
            #[ignore = "needs .ci/services"]
            fn postgres_and_files() {
                super::$test(&crate::Rig::files());
            }
        }
    )*};
}

on_every_backend!(
    originals_come_back_exactly,
    streams_and_a_gap_are_kept,
    a_viewed_file_is_paged_and_searched,
    retention_tells_removed_from_unknown,
    any_text_is_kept_as_it_was_sent,
    two_gateways_make_one_retry,
    operators_see_and_overrule_the_guard,
    a_withheld_page_declines_its_original,
    turning_readback_off_covers_what_was_withheld_before,
);

fn originals_come_back_exactly(rig: &Rig) {
    let store = rig.store(Retention::default());
    for len in [0, 1, 256 << 10, (256 << 10) + 1, 512 << 10, 1_300_000] {
        let bytes = Vec::from_iter((0..len).map(|index: usize| (index % 251) as u8));
        let id = store
            .put(Origin::default(), &bytes, Durability::Written)
            .unwrap()
            .id;
        assert!(
            rig.run(&["read", &id.as_str()[..6], "--raw"]).ok().bytes == bytes,
            "{len}"
        );
        let lines = bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
        assert_eq!(
            store
                .original(&id)
                .unwrap()
                .reader(None)
                .line_at(len as u64)
                .unwrap(),
            lines + 1
        );
    }
    assert_eq!(rig.run(&["verify", "--json"]).ok().json()["results"], 6);
}

fn streams_and_a_gap_are_kept(rig: &Rig) {
    let store = rig.store(Retention {
        max_result: 8000,
        ..Retention::default()
    });
    let mut spool = store.spool().unwrap();
    for line in 1..=5000 {
        spool.append(
            if line % 10 == 0 {
                Stream::Stderr
            } else {
                Stream::Stdout
            },
            format!("line {line}\n").as_bytes(),
        );
    }
    store
        .add(&Record::new(
            spool.id().clone(),
            Origin::default(),
            spool.totals(),
        ))
        .unwrap();
    let id = spool.id().to_string();
    drop(spool);
    let read = |more: &[&str]| rig.run(&[&["read", &id, "--raw"], more].concat()).ok();
    assert_eq!(read(&["--lines", "4999-"]).stdout, "line 4999\nline 5000\n");
    assert_eq!(
        read(&["--stream", "stderr", "--lines", "2-3"]).stdout,
        "line 20\nline 30\n"
    );
    assert!(read(&[]).stderr.contains("were past --max-result"));
    rig.run(&["verify"]).ok();
}

/// It is large enough for an upload in pieces.
fn a_viewed_file_is_paged_and_searched(rig: &Rig) {
    let log =
        "all is well\n".repeat(1_000_000) + "error: the needle\n" + &"all is well\n".repeat(10);
    rig.sandbox.write("build.log", &log);
    let id = rig.run(&["view", "build.log"]).ok().id();
    assert!(rig.run(&["read", &id, "--raw"]).ok().stdout == log);
    assert!(
        rig.run(&["read", "last", "--lines", "1000001"])
            .ok()
            .stdout
            .ends_with("\nerror: the needle\n")
    );
    assert!(
        rig.run(&["read", &id, "--grep", "needle"])
            .ok()
            .stdout
            .contains("1000001:error: the needle")
    );
    assert!(rig.run(&["list"]).ok().stdout.contains(&id));
    assert_eq!(
        rig.run(&["stats", "--json"]).ok().json()["total"]["produced_bytes"],
        log.len()
    );
}

fn retention_tells_removed_from_unknown(rig: &Rig) {
    let store = rig.store(Retention {
        max_store: 3 << 20,
        ..Retention::default()
    });
    let put = |len| {
        store
            .put(Origin::default(), &vec![b'x'; len], Durability::Written)
            .unwrap()
            .id
    };
    let (largest, large, small, purged) = (put(2_500_000), put(1_500_000), put(10), put(10));
    store.tidy(&small).unwrap();
    assert!(matches!(store.original(&largest), Err(Error::Expired(_))));
    assert_eq!(store.purge(Some(&purged)).unwrap().results, 1);
    assert!(matches!(store.record(&purged), Err(Error::Purged(_))));
    assert!(matches!(
        store.record(&"a".repeat(16).parse().unwrap()),
        Err(Error::Unknown(_))
    ));
    assert_eq!(
        Vec::from_iter(store.recent(9).unwrap().into_iter().map(|record| record.id)),
        [small, large]
    );

    let gateway = rig.gateway(&[]);
    let conversation = opening("go").round(&[("call_1", POISON)]);
    let stub = rig.sent(&gateway.client, &conversation).remove(0);
    assert_eq!(
        rig.store(Retention {
            keep_for: Duration::ZERO,
            ..Retention::default()
        })
        .prune()
        .unwrap()
        .results,
        2
    );
    assert_eq!(
        rig.run(&["read", id_in(&stub), "--raw"]).ok().stdout,
        POISON
    );
    assert_eq!(
        rig.run(&["purge", "--all", "--json"]).ok().json()["pinned"],
        1
    );
    rig.provider.forget_prefixes();
    assert!(rig.sent(&gateway.client, &conversation)[0].contains("no longer kept"));
    rig.run(&["verify"]).ok();
}

fn any_text_is_kept_as_it_was_sent(rig: &Rig) {
    let text = format!(
        "{}\n{}",
        "a\u{1}0 \0 \u{1}1 é ?1 '$1' \\ \n".repeat(20),
        build_log(1, 200_000)
    );
    let long_name = String::from_iter((0..9000).map(|_| fastrand::alphanumeric()));
    let conversation = opening("go").round_of(
        &format!("{long_name}\0__Read"),
        &[("call\0\u{1}0", &text), ("call_2", "")],
    );
    let first = rig.sent(&rig.gateway(&[]).client, &conversation);
    assert!(first[0].len() < text.len() && first[0][..1000] == text[..1000]);
    assert_eq!(
        rig.sent(
            &rig.gateway(&[]).client,
            &conversation.assistant("Done.").user("More.")
        ),
        first
    );
    assert_eq!(rig.log(&[])[0]["results"][0]["call_id"], "call\0\u{1}0");
}

fn two_gateways_make_one_retry(rig: &Rig) {
    let gateways = [rig.gateway(&[]), rig.gateway(&[])];
    for round in 0..5 {
        let conversation = opening(&format!("race {round}"))
            .round(&[("call_1", &build_log(round, 70_000)), ("call_2", POISON)]);
        // Both are refused, and hear of it at the same moment.
        let gate = Gate::default();
        let refusal = Reply::new(200)
            .header("content-type", "application/json")
            .wait(&gate);
        let refusal = refusal.then(Outcome::refusal().document(conversation.api).to_string());
        let racing = gateways.each_ref().map(|gateway| {
            rig.provider.next(refusal.clone());
            RUNTIME.spawn(Answered::receive(gateway.client.turn(&conversation)))
        });
        gate.until_waiting(2);
        gate.open();
        let refused = racing.map(|answer| {
            RUNTIME
                .block_on(answer)
                .unwrap()
                .unwrap()
                .outcome(&conversation)
                .refused
        });
        assert_ne!(refused[0], refused[1]);
        let [first, second, retry] = &rig.provider.take()[..] else {
            panic!("not one retry")
        };
        assert_eq!(first.texts(), second.texts());
        assert!(retry.texts().into_iter().all(is_stub));
        for gateway in &gateways {
            assert_eq!(rig.sent(&gateway.client, &conversation), retry.texts());
        }
    }
    let log = rig.log(&[]);
    assert_eq!(log.len(), 5);
    assert!(log.iter().all(|batch| {
        steps(batch)
            .iter()
            .filter(|&&step| step == "retried")
            .count()
            == 1
    }));
    assert_eq!(rig.run(&["verify", "--json"]).ok().json()["results"], 10);
}

fn operators_see_and_overrule_the_guard(rig: &Rig) {
    let (gateway, log) = (rig.gateway(&[]), build_log(7, 100_000));
    let accepted = opening("go").round(&[("call_1", &log)]);
    let view = rig.sent(&gateway.client, &accepted).remove(0);
    let refused = accepted.clone().round(&[("call_2", POISON)]);
    let stub = rig.sent(&gateway.client, &refused).remove(1);
    assert!(
        is_stub(&stub) && stub.contains("read_result") && !stub.contains('/'),
        "{stub}"
    );
    let batches = rig.log(&[]);
    assert_eq!(steps(&batches[0]), ["staged", "accepted"]);
    assert_eq!(
        steps(&batches[1]),
        ["staged", "withheld", "retried", "recovered"]
    );
    assert_eq!(rig.log(&["--withheld"]), batches[1..]);

    let total = &rig.run(&["stats", "--json"]).ok().json()["total"];
    assert_eq!(total["produced_bytes"], log.len() + POISON.len());
    let page = rig.run(&["report", "-o", "-"]).ok().stdout;
    assert!(
        page.contains("2 batches")
            && page.contains("1 drew a refusal")
            && page.contains("mismatched types")
    );
    assert!(page.contains(id_in(&view)) && !page.contains(POISON) && !page.contains("pg-dummy"));

    let name = |index: usize| &batches[index]["batch"].as_str().unwrap()[..6];
    rig.run(&["guard", "unstick", name(0)]).ok();
    rig.provider.forget_prefixes();
    assert!(is_stub(&rig.sent(&gateway.client, &accepted)[0]));
    rig.run(&["guard", "restore", name(1)]).ok();
    rig.provider.forget_prefixes();
    assert!(gateway.client.ask(&refused).refused);
    assert_eq!(rig.received()[1], POISON);
}

fn a_withheld_page_declines_its_original(rig: &Rig) {
    let gateway = rig.gateway(&[]);
    let conversation = opening("go").round(&[("call_1", POISON)]);
    let stub = rig.sent(&gateway.client, &conversation).remove(0);
    let mut server =
        toolspool_testkit::Client::connect(&mut rig.command(&["mcp", "--tools", "read"]));
    let mut read = || {
        server
            .call("read_result", serde_json::json!({"id": id_in(&stub)}))
            .text
    };
    let page = read();
    assert!(page.ends_with(POISON), "{page}");
    let again = rig
        .sent(&gateway.client, &conversation.round(&[("call_2", &page)]))
        .remove(1);
    assert!(
        again.contains("for an operator") && read().contains("until one restores it"),
        "{again}"
    );
}

fn turning_readback_off_covers_what_was_withheld_before(rig: &Rig) {
    let conversation = opening("go").round(&[("call_1", POISON)]);
    let stub = rig.sent(&rig.gateway(&[]).client, &conversation).remove(0);
    assert_eq!(
        rig.sent(&rig.gateway(&["--readback", "false"]).client, &conversation),
        [stub.as_str()]
    );
    let mut server =
        toolspool_testkit::Client::connect(&mut rig.command(&["mcp", "--tools", "read"]));
    server
        .call("read_result", serde_json::json!({"id": id_in(&stub)}))
        .fails_with("kept for an operator");
}
