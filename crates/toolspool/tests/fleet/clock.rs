//! Retention by age, also when the wall clock leaps.

use toolspool_store::Retention;

use crate::{Rig, put};

const YEAR_MS: i64 = 365 * 24 * 60 * 60 * 1000;

#[test]
fn a_leap_of_the_clock_expires_nothing_but_a_prune_believes_it() {
    let rig = Rig::embedded();
    let store = rig.store(Retention::default());
    let ledger = rusqlite::Connection::open(rig.sandbox.store().join("ledger.db")).unwrap();
    let put_and_tidy = || store.tidy(&put(&store, b"text")).unwrap();
    let stored_results = || store.recent(99).unwrap().len();
    // To the ledger, a leap forward looks as if every recorded time had moved back.
    let leap = |ms: i64| {
        let sql = format!(
            "UPDATE results SET used_ms = used_ms - {ms};
             UPDATE upkeep SET swept_ms = swept_ms - {ms}, leapt_ms = max(leapt_ms - {ms}, 0)"
        );
        ledger.execute_batch(&sql).unwrap();
    };

    put_and_tidy();
    // The clock leaps forward twice, then back too far, and then to the right time.
    for (ms, results) in [(YEAR_MS, 2), (YEAR_MS, 3), (-3 * YEAR_MS, 4), (YEAR_MS, 5)] {
        leap(ms);
        put_and_tidy();
        assert_eq!(stored_results(), results);
    }
    assert_eq!(store.prune().unwrap().results, 1);

    // After a reboot the time since boot cannot contradict the wall clock, so the years count.
    leap(5 * YEAR_MS);
    ledger
        .execute_batch("UPDATE upkeep SET boot = 'an earlier one'")
        .unwrap();
    put_and_tidy();
    assert_eq!(stored_results(), 1);
}

#[cfg(feature = "shared-store")]
#[test]
#[ignore = "needs .ci/services"]
fn a_shared_store_expires_by_age_and_removes_objects_without_a_record() {
    use std::fs::File;
    use std::os::unix::fs::MetadataExt;
    use std::time::{Duration, SystemTime};

    let rig = Rig::files();
    let store = rig.store(Retention::default());
    let expired = put(&store, b"text");
    rig.services().sql(&format!(
        "UPDATE toolspool_default.results SET used_ms = used_ms - {YEAR_MS}"
    ));
    let recent = put(&store, b"text");

    let directory = rig.originals_directory();
    let set_age = |name: &str, age: Duration| {
        let path = directory.join(name);
        let file = File::options().append(true).create(true).open(path);
        file.unwrap().set_modified(SystemTime::now() - age).unwrap();
    };
    // None of these objects has a record. One may be about to get it, and one may have its record in
    // the ledger that this one is a copy of.
    let of_another_ledger = "c".repeat(16);
    set_age(&of_another_ledger, Duration::from_hours(89 * 24));
    let orphaned = "a".repeat(16);
    let in_flight = "b".repeat(16);
    set_age(&orphaned, Duration::from_hours(91 * 24));
    set_age(&in_flight, Duration::from_mins(10));
    set_age(recent.as_str(), Duration::from_hours(2));

    store.tidy(&recent).unwrap();
    let exists = |name: &str| directory.join(name).exists();
    assert!(!exists(expired.as_str()));
    assert!(!exists(&orphaned));
    assert!(exists(&in_flight));
    assert!(exists(recent.as_str()));
    assert_eq!(directory.metadata().unwrap().mode() & 0o777, 0o700);

    store.prune().unwrap();
    assert!(exists(&of_another_ledger));
    store.purge(None).unwrap();
    assert!(!exists(&of_another_ledger));
}
