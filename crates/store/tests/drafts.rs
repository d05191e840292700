//! The workspace's records: what retention, purging and verifying do to them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use toolspool_records::drafts::{Call, Change, ContentId, Draft, Entry, Shift, Step, StepState};
use toolspool_records::{Durability, ResultId, now_ms};
use toolspool_store::MountLedger;
use toolspool_store::{Retention, Store};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn open() -> (TempDir, Store, MountLedger) {
    let directory = TempDir::new().unwrap();
    let store = Store::open(directory.path(), Retention::default()).unwrap();
    let mount = store.mount(Path::new("/project")).unwrap();
    (directory, store, mount)
}

fn set(mount: &MountLedger, branch: &str, path: &str, content: Option<ContentId>) {
    let draft = content.map(|content| Draft {
        content: Some(content),
        base: None,
        conflict: None,
    });
    mount
        .commit(
            &[Change::Draft {
                branch: branch.into(),
                path: path.into(),
                draft,
            }],
            Durability::Synced,
        )
        .unwrap();
}

fn displace(mount: &MountLedger, content: ContentId, age: Duration, state: StepState) {
    let call = Call {
        id: ResultId::random(),
        verb: "materialize".into(),
        at_ms: now_ms() - age.as_millis() as u64,
    };
    let disk = Shift {
        before: Some(content),
        after: None,
    };
    let step = Step {
        branch: "main".into(),
        disk,
        draft: Shift::default(),
        mode: None,
        made_directories: 0,
        reverses: None,
    };
    mount
        .commit(
            &[Change::Journal(
                Entry {
                    call,
                    path: b"f".into(),
                    state,
                    step,
                }
                .into(),
            )],
            Durability::Synced,
        )
        .unwrap();
}

fn paths(mount: &MountLedger, branch: &str, scope: &str) -> Vec<String> {
    mount
        .drafts(branch, scope.as_bytes())
        .unwrap()
        .into_keys()
        .map(|path| String::from_utf8(path).unwrap())
        .collect()
}

#[test]
fn a_scope_is_a_path_and_what_is_below_it() {
    let (_directory, store, mount) = open();
    let content = store.put_content(b"x").unwrap();
    for path in ["a", "a.b", "a/b", "a/b/c", "a0", "ab"] {
        set(&mount, "main", path, Some(content));
    }
    assert_eq!(paths(&mount, "main", "a"), ["a", "a/b", "a/b/c"]);
    assert_eq!(paths(&mount, "main", "").len(), 6);
    assert!(paths(&store.mount(Path::new("/other")).unwrap(), "main", "").is_empty());
}

#[test]
fn branches_share_drafts_until_none_sees_them() {
    let (_directory, store, mount) = open();
    let [shared, own] = ["shared", "own"].map(|text| store.put_content(text.as_bytes()).unwrap());
    set(&mount, "main", "shared", Some(shared));
    mount.fork("main", "one").unwrap();
    mount.fork("one", "two").unwrap();
    set(&mount, "one", "own", Some(own));
    set(&mount, "main", "shared", None);
    for _ in 0..2 {
        assert_eq!(
            ["main", "one", "two"].map(|branch| paths(&mount, branch, "").join(" ")),
            ["", "own shared", "shared"]
        );
        store.prune().unwrap();
    }
    set(&mount, "one", "shared", None);
    set(&mount, "two", "shared", None);
    store.prune().unwrap();
    assert_eq!(
        [shared, own].map(|id| store.path_of_content(id).exists()),
        [false, true]
    );
}

#[test]
fn what_was_displaced_expires_or_is_purged_and_drafts_stay() {
    let (_directory, store, mount) = open();
    let ids = ["draft", "recent", "old", "interrupted"]
        .map(|text| store.put_content(text.as_bytes()).unwrap());
    set(&mount, "main", "f", Some(ids[0]));
    displace(&mount, ids[1], DAY * 89, StepState::Done);
    displace(&mount, ids[2], DAY * 91, StepState::Done);
    displace(&mount, ids[3], DAY * 91, StepState::Planned);
    let kept = || ids.map(|id| store.path_of_content(id).exists());
    store.prune().unwrap();
    assert_eq!(kept(), [true, true, false, true]);
    store.purge(None).unwrap();
    assert_eq!(kept(), [true, false, false, true]);
}

#[test]
fn a_call_in_progress_keeps_its_contents() {
    let (_directory, store, mount) = open();
    let lock = mount.lock().unwrap();
    let path = store.path_of_content(store.put_content(b"not named yet").unwrap());
    store.prune().unwrap();
    assert!(path.exists());
    drop(lock);
    store.purge(None).unwrap();
    assert!(!path.exists());
}

#[test]
fn a_damaged_content_is_reported_never_served_and_mended_by_the_next_put() {
    let (_directory, store, mount) = open();
    let id = store.put_content(b"whole").unwrap();
    set(&mount, "main", "f", Some(id));
    fs::write(store.path_of_content(id), "torn").unwrap();
    assert_eq!(
        (
            store.verify().unwrap().problems.len(),
            store.content(id, 100).unwrap()
        ),
        (1, None)
    );
    store.put_content_from(&b"whole"[..]).unwrap();
    assert!(store.verify().unwrap().problems.is_empty());
}

#[test]
fn every_file_is_private() {
    let (directory, store, mount) = open();
    store.put_content(b"x").unwrap();
    mount.save_index(b"index").unwrap();
    assert_eq!(mount.index().unwrap().unwrap(), b"index");
    let mut ahead = vec![directory.path().to_owned()];
    while let Some(path) = ahead.pop() {
        assert_eq!(
            fs::metadata(&path).unwrap().permissions().mode() & 0o077,
            0,
            "{}",
            path.display()
        );
        ahead.extend(
            fs::read_dir(path)
                .into_iter()
                .flatten()
                .map(|entry| entry.unwrap().path()),
        );
    }
}
