//! The guard's records.

mod support;

use std::thread;
use std::time::Duration;

use support::{
    count_original_files, ledger_files_contain, new_store, open_ledger, wait_for_next_millisecond,
};
use tempfile::TempDir;
use toolspool_records::batches::{
    BatchId, Change, Identity, Known, NewBatch, NewResult, NewView, Selection, StandIn, State, Step,
};
use toolspool_records::{Durability, Origin, Record, Shown};
use toolspool_store::{Retention, Store};

/// These tests name each result by one number.
fn identity(number: u8) -> Identity {
    Identity([number; 32])
}

/// A result with an odd number has a view. One with an even number is sent whole.
fn new_result(number: u8, original: &Record) -> NewResult {
    let mut view = None;
    if number % 2 == 1 {
        view = Some(NewView {
            text: "private view".into(),
            shown: Shown::default(),
        });
    }
    NewResult {
        identity: identity(number),
        place: format!("call {number}"),
        call_id: String::new(),
        tool: String::new(),
        failed: false,
        bytes: original.totals.bytes(),
        attachments_hash: None,
        subject: None,
        stand_in: Some(StandIn {
            original: original.id.clone(),
            attachments: None,
            declines: false,
            view,
            notes: Vec::new(),
            stub: "stub".into(),
            kept_fields: Some(", private fields".into()),
        }),
    }
}

/// Returns `None` if one of the results has been staged already.
fn try_stage(store: &Store, numbers: &[u8]) -> Option<NewBatch> {
    let originals = vec![(Origin::default(), &b"private original"[..]); numbers.len()];
    let (records, syncing) = store.write_originals(&originals).unwrap();
    let results = numbers
        .iter()
        .zip(&records)
        .map(|(&number, original)| new_result(number, original))
        .collect();
    let batch = NewBatch {
        id: BatchId::random(),
        api: "test".into(),
        previous: None,
        results,
        originals: records,
    };
    if !store.stage(&batch, syncing).unwrap() {
        return None;
    }
    Some(batch)
}

fn stage(store: &Store, numbers: &[u8]) -> NewBatch {
    try_stage(store, numbers).unwrap()
}

/// Gives a pending batch its verdict, and returns whether the batch was still pending.
fn settle(store: &Store, batch: &BatchId, to: State, step: Step) -> bool {
    let change = Change {
        from: &[State::Pending],
        to,
        steps: &[step],
        cause: None,
        durability: Durability::Synced,
    };
    let moved = store.advance(std::slice::from_ref(batch), change).unwrap();
    !moved.is_empty()
}

fn withhold(store: &Store, batch: &BatchId) -> bool {
    settle(store, batch, State::Withheld, Step::Withheld)
}

fn recall(store: &Store, number: u8) -> Option<Known> {
    store.recall(&[identity(number)]).unwrap().pop()
}

/// The text that is sent in place of a result, which must be on record.
fn replacement(store: &Store, number: u8) -> Option<String> {
    recall(store, number).unwrap().replacement
}

#[test]
fn of_racing_connections_one_stages_and_one_settles() {
    struct Wins {
        staged: bool,
        settled: bool,
    }

    let directory = TempDir::new().unwrap();
    let race = || {
        let store = Store::open(directory.path(), Retention::default()).unwrap();
        let staged = try_stage(&store, &[1, 2]).is_some();
        let winner = recall(&store, 2).unwrap().batch;
        let settled = withhold(&store, &winner);
        Wins { staged, settled }
    };
    let wins = thread::scope(|scope| {
        let racers: [_; 8] = std::array::from_fn(|_| scope.spawn(race));
        racers.map(|racer| racer.join().unwrap())
    });

    assert_eq!(wins.iter().filter(|wins| wins.staged).count(), 1);
    assert_eq!(wins.iter().filter(|wins| wins.settled).count(), 1);
    assert_eq!(count_original_files(&directory), 2);
}

#[test]
fn a_purge_leaves_the_verdict_and_none_of_the_text() {
    let (directory, store) = new_store(Retention::default());
    let batch = stage(&store, &[1]);
    assert_eq!(replacement(&store, 1).unwrap(), "private view");
    withhold(&store, &batch.id);
    assert_eq!(replacement(&store, 1).unwrap(), "stub, private fields");

    store.purge(Some(&batch.originals[0].id)).unwrap();
    assert_eq!(replacement(&store, 1), None);
    let withheld = store.batches(Selection::In(State::Withheld), 9).unwrap();
    assert_eq!(withheld.len(), 1);
    assert_eq!(store.verify().unwrap().problems, Vec::<String>::new());
    assert!(!ledger_files_contain(&directory, "private"));
}

#[test]
fn only_what_a_conversation_points_at_is_outside_the_cap() {
    let (_directory, store) = new_store(Retention {
        keep_for: Duration::ZERO,
        max_store: 0,
        ..Retention::default()
    });
    let accepted = stage(&store, &[1, 2]);
    let withheld = stage(&store, &[4]);
    let pending = stage(&store, &[6]);
    settle(&store, &accepted.id, State::Accepted, Step::Accepted);
    withhold(&store, &withheld.id);

    wait_for_next_millisecond();
    store.prune().unwrap();

    let is_stored = |original: &Record| store.record(&original.id).is_ok();
    assert!(is_stored(&accepted.originals[0]));
    assert!(!is_stored(&accepted.originals[1]));
    assert!(is_stored(&withheld.originals[0]));
    assert!(is_stored(&pending.originals[0]));
    assert_eq!(replacement(&store, 2), None);
}

#[test]
fn retention_counts_from_the_last_use() {
    let (directory, store) = new_store(Retention {
        keep_pinned_for: Duration::from_secs(1000),
        ..Retention::default()
    });
    stage(&store, &[1]);
    let unused = stage(&store, &[3]);

    let ledger = open_ledger(&directory);
    let let_600_seconds_pass = || {
        for table in ["batches", "results"] {
            let sql = format!("UPDATE {table} SET used_ms = used_ms - 600000");
            assert_eq!(ledger.execute(&sql, []).unwrap(), 2);
        }
    };
    let_600_seconds_pass();
    recall(&store, 1);
    let_600_seconds_pass();
    store.prune().unwrap();

    assert_eq!(replacement(&store, 1).unwrap(), "private view");
    assert_eq!(recall(&store, 3), None);
    assert!(store.record(&unused.originals[0].id).is_err());
}

#[test]
fn verify_finds_a_withheld_result_that_has_lost_its_stub() {
    let (directory, store) = new_store(Retention::default());
    let batch = stage(&store, &[1]);
    withhold(&store, &batch.id);

    let ledger = open_ledger(&directory);
    ledger.execute("DELETE FROM replacements", []).unwrap();
    assert!(store.verify().unwrap().problems[0].contains("nothing stands for"));
}

#[test]
fn a_history_of_any_length_is_recalled() {
    let (_directory, store) = new_store(Retention::default());
    stage(&store, &[7, 8]);

    let mut identities = vec![identity(7)];
    for number in 0..20_000u32 {
        let unknown = blake3::hash(&number.to_le_bytes());
        identities.push(Identity(unknown.into()));
    }
    identities.push(identity(8));

    assert_eq!(store.recall(&identities).unwrap().len(), 2);
    assert!(store.recall(&[]).unwrap().is_empty());
}
