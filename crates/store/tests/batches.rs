//! The guard's records.

use std::time::Duration;

use tempfile::TempDir;
use toolspool_records::batches::{
    BatchId, Change, Identity, NewBatch, NewResult, NewView, Selection, State, Step,
};
use toolspool_records::{Durability, Origin, Shown};
use toolspool_store::{Retention, Store};

fn open(directory: &TempDir, retention: Retention) -> Store {
    Store::open(directory.path(), retention).unwrap()
}

/// Each result is known by one number, and has a view if that is odd.
fn stage(store: &Store, numbers: &[u8]) -> Option<NewBatch> {
    let originals = vec![(Origin::default(), &b"private original"[..]); numbers.len()];
    let (originals, syncing) = store.write_originals(&originals).unwrap();
    let results = numbers
        .iter()
        .zip(originals)
        .map(|(&number, original)| NewResult {
            identity: Identity([number; 32]),
            failed: false,
            original,
            attachments: None,
            subject: None,
            declines: false,
            view: (number % 2 == 1).then(|| NewView {
                text: "private view".into(),
                shown: Shown::default(),
            }),
            stub: "stub".into(),
            kept_fields: Some(", private fields".into()),
        });
    let batch = NewBatch {
        id: BatchId::random(),
        api: "test".into(),
        previous: None,
        results: results.collect(),
    };
    store.stage(&batch, syncing).unwrap().then_some(batch)
}

fn staged(store: &Store, numbers: &[u8]) -> NewBatch {
    stage(store, numbers).unwrap()
}

fn settle(store: &Store, batch: &BatchId, to: State, step: Step) -> bool {
    let change = Change {
        from: &[State::Pending],
        to,
        steps: &[step],
        cause: None,
        durability: Durability::Synced,
    };
    !store
        .advance(std::slice::from_ref(batch), change)
        .unwrap()
        .is_empty()
}

fn replacement(store: &Store, number: u8) -> Option<Option<String>> {
    store
        .recall(&[Identity([number; 32])])
        .unwrap()
        .pop()
        .map(|known| known.replacement)
}

#[test]
fn of_racing_connections_one_stages_and_one_settles() {
    let directory = TempDir::new().unwrap();
    let race = || {
        let store = open(&directory, Retention::default());
        let staged = stage(&store, &[1, 2]).is_some();
        let winner = store.recall(&[Identity([2; 32])]).unwrap().remove(0).batch;
        (
            u8::from(staged),
            u8::from(settle(&store, &winner, State::Withheld, Step::Withheld)),
        )
    };
    let outcomes = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(race))
            .map(|racer| racer.join().unwrap())
    });
    assert_eq!(
        outcomes
            .into_iter()
            .reduce(|sum, one| (sum.0 + one.0, sum.1 + one.1)),
        Some((1, 1))
    );
    assert_eq!(
        std::fs::read_dir(directory.path().join("originals"))
            .unwrap()
            .count(),
        2
    );
}

#[test]
fn a_purge_leaves_the_verdict_and_none_of_the_text() {
    let directory = TempDir::new().unwrap();
    let store = open(&directory, Retention::default());
    let batch = staged(&store, &[1]);
    assert_eq!(replacement(&store, 1), Some(Some("private view".into())));
    settle(&store, &batch.id, State::Withheld, Step::Withheld);
    assert_eq!(
        replacement(&store, 1),
        Some(Some("stub, private fields".into()))
    );

    store.purge(Some(&batch.results[0].original.id)).unwrap();
    assert_eq!(replacement(&store, 1), Some(None));
    assert_eq!(
        store
            .batches(Selection::In(State::Withheld), 9)
            .unwrap()
            .len(),
        1
    );
    assert_eq!(store.verify().unwrap().problems, [""; 0]);
    for bytes in std::fs::read_dir(directory.path())
        .unwrap()
        .filter_map(|entry| std::fs::read(entry.unwrap().path()).ok())
    {
        assert!(!bytes.windows(7).any(|window| window == b"private"));
    }
}

#[test]
fn only_what_a_conversation_points_at_is_outside_the_cap() {
    let directory = TempDir::new().unwrap();
    let store = open(
        &directory,
        Retention {
            keep_for: Duration::ZERO,
            max_store: 0,
            ..Retention::default()
        },
    );
    let (accepted, withheld, pending) = (
        staged(&store, &[1, 2]),
        staged(&store, &[4]),
        staged(&store, &[6]),
    );
    settle(&store, &accepted.id, State::Accepted, Step::Accepted);
    settle(&store, &withheld.id, State::Withheld, Step::Withheld);
    next_millisecond();
    store.prune().unwrap();
    let results = [accepted, withheld, pending]
        .into_iter()
        .flat_map(|batch| batch.results);
    assert_eq!(
        Vec::from_iter(results.map(|result| store.record(&result.original.id).is_ok())),
        [true, false, true, true]
    );
    assert_eq!(replacement(&store, 2), Some(None));
}

#[test]
fn retention_counts_from_the_last_use() {
    let directory = TempDir::new().unwrap();
    let keep_pinned_for = Duration::from_secs(1000);
    let store = open(
        &directory,
        Retention {
            keep_pinned_for,
            ..Retention::default()
        },
    );
    let (_used, unused) = (staged(&store, &[1]), staged(&store, &[3]));
    let ledger = rusqlite::Connection::open(directory.path().join("ledger.db")).unwrap();
    let age = |table| {
        ledger
            .execute(
                &format!("UPDATE {table} SET used_ms = used_ms - 600000"),
                [],
            )
            .unwrap()
    };
    assert_eq!(["batches", "results"].map(age), [2, 2]);
    replacement(&store, 1);
    assert_eq!(["batches", "results"].map(age), [2, 2]);
    store.prune().unwrap();
    assert_eq!(
        (replacement(&store, 1), replacement(&store, 3)),
        (Some(Some("private view".into())), None)
    );
    assert!(store.record(&unused.results[0].original.id).is_err());
}

#[test]
fn verify_finds_a_withheld_result_that_has_lost_its_stub() {
    let directory = TempDir::new().unwrap();
    let store = open(&directory, Retention::default());
    settle(
        &store,
        &staged(&store, &[1]).id,
        State::Withheld,
        Step::Withheld,
    );
    rusqlite::Connection::open(directory.path().join("ledger.db"))
        .unwrap()
        .execute("DELETE FROM replacements", [])
        .unwrap();
    assert!(store.verify().unwrap().problems[0].contains("nothing stands for"));
}

#[test]
fn a_history_of_any_length_is_recalled() {
    let directory = TempDir::new().unwrap();
    let store = open(&directory, Retention::default());
    staged(&store, &[7, 8]);
    let strangers =
        (0..20_000u32).map(|number| Identity(blake3::hash(&number.to_le_bytes()).into()));
    let identities = Vec::from_iter(
        [Identity([7; 32])]
            .into_iter()
            .chain(strangers)
            .chain([Identity([8; 32])]),
    );
    assert_eq!(store.recall(&identities).unwrap().len(), 2);
    assert!(store.recall(&[]).unwrap().is_empty());
}

fn next_millisecond() {
    let now = toolspool_records::now_ms();
    while toolspool_records::now_ms() == now {
        std::thread::yield_now();
    }
}
