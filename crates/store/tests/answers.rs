//! The stored texts of views: how they count toward the cap, and how they are removed.

mod support;

use support::{ledger_files_contain, new_store, open_ledger};
use tempfile::TempDir;
use toolspool_records::batches::{
    BatchId, Change, Identity, NewBatch, NewResult, StandIn, State, Step,
};
use toolspool_records::{Durability, Origin, Record, ResultId, Role, Shown};
use toolspool_store::{Error, NewAnswer, Retention, Store};
use toolspool_view::Stream;

const ORIGINAL: &[u8] = b"the original";
const VIEW: &str = "a confidential view\n";

fn put(store: &Store, bytes: &[u8]) -> ResultId {
    let record = store.put(Origin::default(), bytes, Durability::Written);
    record.unwrap().id
}

fn record_answer(store: &Store, id: &ResultId, text: &str, stores_text: bool) {
    let answer = NewAnswer {
        result: id,
        tool: "tool",
        text,
        role: Role::View { produced: 0 },
        budget: 1024,
        kept_fields: None,
        shown: &Shown::default(),
        stores_text,
    };
    store.record_answer(&answer).unwrap();
}

fn record_elided_view(store: &Store, id: &ResultId, text: &str) {
    record_answer(store, id, text, true);
}

/// The running total by which the store decides that it is over its cap.
fn capped_bytes(directory: &TempDir) -> usize {
    let sql = "SELECT capped_bytes FROM upkeep";
    let ledger = open_ledger(directory);
    let bytes: u32 = ledger.query_row(sql, [], |row| row.get(0)).unwrap();
    bytes as usize
}

#[test]
fn a_view_that_is_recorded_twice_counts_toward_the_cap_once() {
    let (directory, store) = new_store(Retention::default());
    let id = put(&store, ORIGINAL);
    record_elided_view(&store, &id, VIEW);
    record_elided_view(&store, &id, VIEW);
    assert_eq!(capped_bytes(&directory), ORIGINAL.len() + VIEW.len());

    // A prune counts again from the records, and must arrive at the same total.
    store.prune().unwrap();
    assert_eq!(capped_bytes(&directory), ORIGINAL.len() + VIEW.len());

    let answers = store.answers(&id).unwrap();
    assert_eq!(answers.len(), 1);
    assert_eq!(store.answer_text(&id, &answers[0]).unwrap().unwrap(), VIEW);
}

#[test]
fn an_answer_that_leaves_nothing_out_has_no_stored_text() {
    let (directory, store) = new_store(Retention::default());
    let id = put(&store, ORIGINAL);
    record_answer(&store, &id, VIEW, false);

    let answers = store.answers(&id).unwrap();
    assert_eq!(store.answer_text(&id, &answers[0]).unwrap(), None);
    assert_eq!(capped_bytes(&directory), ORIGINAL.len());
}

#[test]
fn a_view_can_take_the_store_over_its_cap() {
    const LARGE_BYTES: usize = 2 << 20;
    let (_directory, store) = new_store(Retention {
        max_store: LARGE_BYTES as u64 + 10_000,
        ..Retention::default()
    });
    let id = put(&store, &vec![b'x'; LARGE_BYTES]);
    assert_eq!(store.prune().unwrap().results, 0);

    record_elided_view(&store, &id, &"v".repeat(20_000));
    assert_eq!(store.prune().unwrap().results, 1);
    assert!(matches!(store.record(&id), Err(Error::Expired(_))));
}

#[test]
fn the_views_of_a_command_count_once_it_is_closed() {
    let (directory, store) = new_store(Retention::default());
    let mut spool = store.spool().unwrap();
    spool.append(Stream::Stdout, ORIGINAL);
    let mut record = Record::new(spool.id().clone(), Origin::default(), spool.totals());
    record.open = true;
    store.add(&record).unwrap();

    record_elided_view(&store, &record.id, VIEW);
    assert_eq!(capped_bytes(&directory), 0);

    record.open = false;
    store.update(&record).unwrap();
    store.update(&record).unwrap();
    assert_eq!(capped_bytes(&directory), ORIGINAL.len() + VIEW.len());
}

#[test]
fn the_views_of_a_pinned_result_count_once_it_is_unpinned() {
    let (directory, store) = new_store(Retention::default());
    let originals = [(Origin::default(), ORIGINAL)];
    let (records, syncing) = store.write_originals(&originals).unwrap();
    let id = records[0].id.clone();
    let result = NewResult {
        identity: Identity([1; 32]),
        place: String::new(),
        call_id: String::new(),
        tool: String::new(),
        failed: false,
        bytes: ORIGINAL.len() as u64,
        attachments_hash: None,
        subject: None,
        stand_in: Some(StandIn {
            original: id.clone(),
            attachments: None,
            declines: false,
            view: None,
            notes: Vec::new(),
            stub: "stub".into(),
            kept_fields: None,
        }),
    };
    let batch = NewBatch {
        id: BatchId::random(),
        api: "test".into(),
        previous: None,
        results: vec![result],
        originals: records,
    };
    assert!(store.stage(&batch, syncing).unwrap());

    record_elided_view(&store, &id, VIEW);
    assert_eq!(capped_bytes(&directory), 0);

    let accept = Change {
        from: &[State::Pending],
        to: State::Accepted,
        steps: &[Step::Accepted],
        cause: None,
        durability: Durability::Written,
    };
    store.advance(&[batch.id], accept).unwrap();
    assert_eq!(capped_bytes(&directory), ORIGINAL.len() + VIEW.len());
}

#[test]
fn a_purge_leaves_no_trace_of_a_view() {
    // SQLite puts a long text on pages of its own, and a short one beside other rows.
    for text in [VIEW.to_owned(), VIEW.repeat(2000)] {
        let (directory, store) = new_store(Retention::default());
        let purged = put(&store, ORIGINAL);
        let other = put(&store, ORIGINAL);
        record_elided_view(&store, &purged, &text);
        record_elided_view(&store, &other, "another view");
        let answer = store.answers(&purged).unwrap().remove(0);
        assert!(ledger_files_contain(&directory, "confidential"));

        store.purge(Some(&purged)).unwrap();
        assert_eq!(store.answer_text(&purged, &answer).unwrap(), None);
        assert!(!ledger_files_contain(&directory, "confidential"));
        assert!(ledger_files_contain(&directory, "another view"));
        let remaining_bytes = ORIGINAL.len() + "another view".len();
        assert_eq!(capped_bytes(&directory), remaining_bytes);
    }
}
