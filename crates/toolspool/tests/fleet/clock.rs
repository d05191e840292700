//! Retention when the wall clock leaps.

use toolspool_records::{Durability, Origin};
use toolspool_store::Retention;

use crate::Rig;

const YEAR_MS: i64 = 365 * 24 * 60 * 60 * 1000;

/// Moving every time on record back is what a leap forward looks like from the ledger.
#[cfg(target_os = "linux")]
#[test]
fn a_leap_of_the_clock_expires_nothing_but_a_prune_believes_it() {
    let rig = Rig::embedded();
    let store = rig.store(Retention::default());
    let put = || {
        store
            .put(Origin::default(), b"text", Durability::Written)
            .unwrap()
            .id
    };
    let ledger = rusqlite::Connection::open(rig.sandbox.store().join("ledger.db")).unwrap();
    let leap = |ms: i64| {
        let sql = format!(
            "UPDATE results SET used_ms = used_ms - {ms};
             UPDATE upkeep SET swept_ms = swept_ms - {ms}, leapt_ms = max(leapt_ms - {ms}, 0)"
        );
        ledger.execute_batch(&sql).unwrap();
    };
    let kept = || store.recent(99).unwrap().len();

    store.tidy(&put()).unwrap();
    // Forward, forward again, back too far with a result stored meanwhile, and right again.
    for (ms, results) in [(YEAR_MS, 2), (YEAR_MS, 3), (-3 * YEAR_MS, 4), (YEAR_MS, 5)] {
        leap(ms);
        store.tidy(&put()).unwrap();
        assert_eq!(kept(), results);
    }
    assert_eq!(store.prune().unwrap().results, 1);

    // Time that the boot clock saw too has really passed.
    leap(5 * YEAR_MS);
    ledger
        .execute_batch("UPDATE upkeep SET boot = 'an earlier one'")
        .unwrap();
    store.tidy(&put()).unwrap();
    assert_eq!(kept(), 1);
}

#[cfg(feature = "shared-store")]
#[test]
#[ignore = "needs .ci/services"]
fn a_shared_store_expires_by_age_and_removes_strays() {
    use std::time::{Duration, SystemTime};

    let rig = Rig::files();
    let store = rig.store(Retention::default());
    let put = || {
        store
            .put(Origin::default(), b"text", Durability::Written)
            .unwrap()
            .id
    };
    let old = put();
    rig.services().sql(&format!(
        "UPDATE toolspool_default.results SET used_ms = used_ms - {YEAR_MS}"
    ));
    let (kept, ledger) = (
        put(),
        rig.services()
            .sql("SELECT id FROM toolspool_default.format"),
    );
    let directory = rig
        .sandbox
        .root()
        .join("shared objects/default")
        .join(ledger);
    let [stray, in_flight] = ["a", "b"].map(|letter| letter.repeat(16));
    for (name, age) in [(&*stray, 7200), (&in_flight, 600), (kept.as_str(), 7200)] {
        let file = std::fs::File::options()
            .append(true)
            .create(true)
            .open(directory.join(name))
            .unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(age))
            .unwrap();
    }
    store.tidy(&kept).unwrap();
    let left =
        [old.as_str(), &stray, &in_flight, kept.as_str()].map(|name| directory.join(name).exists());
    assert_eq!(left, [false, false, true, true]);
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&directory.metadata().unwrap()) & 0o777,
        0o700
    );
}
