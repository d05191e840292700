//! Storing, reading and removing originals.

use std::time::Duration;

use toolspool_records::{Origin, Record};
use toolspool_store::{Error, Retention};
use toolspool_testkit::provider::{POISON, id_in};
use toolspool_view::{Source, Stream};

use crate::{Rig, put, with_result};

on_every_backend!(
    originals_come_back_exactly,
    streams_and_a_gap_are_stored,
    a_viewed_file_is_paged_and_searched,
    retention_tells_removed_from_unknown,
);

fn originals_come_back_exactly(rig: &Rig) {
    let store = rig.store(Retention::default());
    for len in [0, 1, 256 << 10, (256 << 10) + 1, 512 << 10, 1_300_000] {
        let bytes: Vec<u8> = (0..len).map(|index: u64| (index % 251) as u8).collect();
        let id = put(&store, &bytes);

        let id_prefix = &id.as_str()[..6];
        let read = rig.run(&["read", id_prefix, "--raw"]).ok();
        assert!(read.bytes == bytes, "{len}");

        let line_ends = bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
        let original = store.original(&id).unwrap();
        assert_eq!(original.reader(None).line_at(len).unwrap(), line_ends + 1);
    }
    rig.assert_verifies(6);
}

fn streams_and_a_gap_are_stored(rig: &Rig) {
    let store = rig.store(Retention {
        max_result: 8000,
        ..Retention::default()
    });
    let mut spool = store.spool().unwrap();
    for line in 1..=5000 {
        let stream = if line % 10 == 0 {
            Stream::Stderr
        } else {
            Stream::Stdout
        };
        spool.append(stream, format!("line {line}\n").as_bytes());
    }
    let record = Record::new(spool.id().clone(), Origin::default(), spool.totals());
    store.add(&record).unwrap();
    drop(spool);

    let read = |options: &[&str]| {
        let arguments = [&["read", record.id.as_str(), "--raw"], options].concat();
        rig.run(&arguments).ok()
    };
    assert_eq!(read(&["--lines", "4999-"]).stdout, "line 4999\nline 5000\n");
    assert_eq!(
        read(&["--stream", "stderr", "--lines", "2-3"]).stdout,
        "line 20\nline 30\n"
    );
    assert!(read(&[]).stderr.contains("were past --max-result"));
    rig.run(&["verify"]).ok();
}

fn a_viewed_file_is_paged_and_searched(rig: &Rig) {
    // The log is large enough to be uploaded in pieces.
    let mut log = "all is well\n".repeat(1_000_000);
    log += "error: the needle\n";
    log += &"all is well\n".repeat(10);
    rig.sandbox.write("build.log", &log);
    let id = rig.run(&["view", "build.log"]).ok().id();

    assert!(rig.run(&["read", &id, "--raw"]).ok().stdout == log);
    let page = rig.run(&["read", "last", "--lines", "1000001"]).ok();
    assert!(page.stdout.ends_with("\nerror: the needle\n"));
    let matches = rig.run(&["read", &id, "--grep", "needle"]).ok();
    assert!(matches.stdout.contains("1000001:error: the needle"));

    assert!(rig.run(&["list"]).ok().stdout.contains(&id));
    let stats = rig.run(&["stats", "--json"]).ok().json();
    assert_eq!(stats["total"]["produced_bytes"], log.len());
}

fn retention_tells_removed_from_unknown(rig: &Rig) {
    let store = rig.store(Retention {
        max_store: 3 << 20,
        ..Retention::default()
    });
    let largest = put(&store, &vec![b'x'; 2_500_000]);
    let large = put(&store, &vec![b'x'; 1_500_000]);
    let small = put(&store, &[b'x'; 10]);
    let purged = put(&store, &[b'x'; 10]);
    let unknown = "a".repeat(16).parse().unwrap();

    store.tidy(&small).unwrap();
    assert!(matches!(store.original(&largest), Err(Error::Expired(_))));
    assert_eq!(store.purge(Some(&purged)).unwrap().results, 1);
    assert!(matches!(store.record(&purged), Err(Error::Purged(_))));
    assert!(matches!(store.record(&unknown), Err(Error::Unknown(_))));
    let records = store.recent(9).unwrap();
    let remaining: Vec<_> = records.into_iter().map(|record| record.id).collect();
    assert_eq!(remaining, [small, large]);

    // A withheld original outlives `keep_for`.
    let gateway = rig.gateway(&[]);
    let conversation = with_result(POISON);
    let stub = rig.send(&gateway.client, &conversation).remove(0);
    let expiring_store = rig.store(Retention {
        keep_for: Duration::ZERO,
        ..Retention::default()
    });
    assert_eq!(expiring_store.prune().unwrap().results, 2);
    let withheld = rig.run(&["read", id_in(&stub), "--raw"]).ok();
    assert_eq!(withheld.stdout, POISON);

    // A purge removes that original too, and its stub then says so.
    let removed = rig.run(&["purge", "--all", "--json"]).ok().json();
    assert_eq!(removed["pinned"], 1);
    rig.provider.forget_prefixes();
    assert!(rig.send(&gateway.client, &conversation)[0].contains("no longer kept"));
    rig.run(&["verify"]).ok();
}
