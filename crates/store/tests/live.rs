//! Originals that are still being written, and stores that are removed while they are open.

mod support;

use std::fs;

use support::{count_original_files, new_store};
use toolspool_records::{Durability, Origin, Record, ResultId};
use toolspool_store::{Error, Retention, Spool, Store};
use toolspool_view::{Source, Stream, bytes_of};

/// Starts an open result that holds `bytes`.
fn start(store: &Store, bytes: &[u8]) -> Spool {
    let mut spool = store.spool().unwrap();
    let mut record = Record::new(spool.id().clone(), Origin::default(), spool.totals());
    record.open = true;
    store.add(&record).unwrap();
    spool.append(Stream::Stdout, bytes);
    spool
}

fn read(store: &Store, id: &ResultId) -> Vec<u8> {
    let original = store.original(id).unwrap();
    let reader = original.reader(None);
    bytes_of(&reader, 0..reader.len()).unwrap()
}

fn count_abandoned(store: &Store) -> usize {
    let mut count = 0;
    store.close_abandoned(|_| count += 1).unwrap();
    count
}

#[test]
fn an_original_reads_exactly_while_it_is_live_and_after_its_writer_has_died() {
    let (directory, store) = new_store(Retention::default());
    let mut spool = start(&store, b"first");
    let id = spool.id().clone();
    assert_eq!(read(&store, &id), b"first");

    spool.leave_readers_behind();
    spool.append(Stream::Stdout, b" second");
    assert_eq!(count_abandoned(&store), 0);

    drop(spool);
    assert_eq!(read(&store, &id), b"first second");
    assert_eq!(count_abandoned(&store), 1);
    assert_eq!(fs::read(store.path_of(&id)).unwrap(), b"first second");
    assert_eq!(count_original_files(&directory), 1);
}

#[test]
fn a_writer_is_dead_only_if_a_lock_proves_it() {
    let (_directory, store) = new_store(Retention::default());
    let spool = start(&store, b"text");
    let id = spool.id().clone();
    let path = store.path_of(&id);

    // A link to itself cannot be opened, not even by root.
    fs::remove_file(path.with_extension("live")).unwrap();
    fs::remove_file(&path).unwrap();
    std::os::unix::fs::symlink(&path, &path).unwrap();
    assert_eq!(count_abandoned(&store), 0);
    assert!(matches!(
        store.purge(Some(&id)),
        Err(Error::StillRunning(_))
    ));

    // With no file left, nothing will ever prove it, so an operator may purge the record.
    fs::remove_file(&path).unwrap();
    assert_eq!(count_abandoned(&store), 0);
    assert_eq!(store.purge(Some(&id)).unwrap().results, 1);
}

#[test]
fn what_is_stored_after_a_removal_is_in_the_new_store() {
    for is_made_anew_by_another in [false, true] {
        let (directory, store) = new_store(Retention::default());
        let open = || Store::open(directory.path(), Retention::default()).unwrap();
        let spool = store.spool().unwrap();
        fs::remove_dir_all(directory.path()).unwrap();
        if is_made_anew_by_another {
            open();
        }

        let record = store.put(Origin::default(), b"new", Durability::Synced);
        let id = record.unwrap().id;
        assert_eq!(open().record(&id).unwrap().id, id);
        assert_eq!(read(&open(), &id), b"new");

        // An original that went with the old store gets no record in the new one.
        let lost = Record::new(spool.id().clone(), Origin::default(), spool.totals());
        assert!(store.add(&lost).is_err());
    }
}

#[test]
fn a_purge_of_thousands_leaves_only_the_files_of_running_commands() {
    let retention = Retention {
        max_result: 1024,
        ..Retention::default()
    };
    let (directory, store) = new_store(retention);
    for _ in 0..4200 {
        store
            .put(Origin::default(), b"", Durability::Written)
            .unwrap();
    }
    drop(start(&store, &[b'x'; 4096]));
    assert_eq!(count_abandoned(&store), 1);
    let running = start(&store, b"running");

    assert_eq!(store.purge(None).unwrap().results, 4201);
    assert_eq!(read(&store, running.id()), b"running");
    assert_eq!(count_original_files(&directory), 2);
}
