//! The workspace's records: what retention, purging and verifying do to them.

mod support;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use support::new_store;
use tempfile::TempDir;
use toolspool_records::drafts::{Call, Change, ContentId, Draft, Entry, Shift, Step, StepState};
use toolspool_records::{Durability, ResultId, now_ms};
use toolspool_store::{MountLedger, Retention, Store};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn new_mount() -> (TempDir, Store, MountLedger) {
    let (directory, store) = new_store(Retention::default());
    let mount = store.mount(Path::new("/project")).unwrap();
    (directory, store, mount)
}

/// Sets the draft of `path`, or with `None` removes it.
fn set_draft(mount: &MountLedger, branch: &str, path: &str, content: Option<ContentId>) {
    let draft = content.map(|content| Draft {
        content: Some(content),
        base: None,
        conflict: None,
    });
    let change = Change::Draft {
        branch: branch.into(),
        path: path.into(),
        draft,
    };
    mount.commit(&[change], Durability::Synced).unwrap();
}

/// Records a call of the given age that took `content` off the disk.
fn displace(mount: &MountLedger, content: ContentId, age: Duration, state: StepState) {
    let call = Call {
        id: ResultId::random(),
        verb: "materialize".into(),
        at_ms: now_ms() - age.as_millis() as u64,
    };
    let step = Step {
        branch: "main".into(),
        disk: Shift {
            before: Some(content),
            after: None,
        },
        draft: Shift::default(),
        mode: None,
        made_directories: 0,
        reverses: None,
    };
    let entry = Entry {
        call,
        path: b"f".into(),
        state,
        step,
    };
    let change = Change::Journal(Box::new(entry));
    mount.commit(&[change], Durability::Synced).unwrap();
}

fn drafted_paths(mount: &MountLedger, branch: &str, scope: &str) -> Vec<String> {
    let drafts = mount.drafts(branch, scope.as_bytes()).unwrap();
    drafts
        .into_keys()
        .map(|path| String::from_utf8(path).unwrap())
        .collect()
}

fn is_stored(store: &Store, content: ContentId) -> bool {
    store.path_of_content(content).exists()
}

#[test]
fn a_scope_is_a_path_and_what_is_below_it() {
    let (_directory, store, mount) = new_mount();
    let content = store.put_content(b"x").unwrap();
    for path in ["a", "a.b", "a/b", "a/b/c", "a0", "ab"] {
        set_draft(&mount, "main", path, Some(content));
    }
    assert_eq!(drafted_paths(&mount, "main", "a"), ["a", "a/b", "a/b/c"]);
    assert_eq!(drafted_paths(&mount, "main", "").len(), 6);

    let other_mount = store.mount(Path::new("/other")).unwrap();
    assert!(drafted_paths(&other_mount, "main", "").is_empty());
}

#[test]
fn branches_share_drafts_until_none_sees_them() {
    let (_directory, store, mount) = new_mount();
    let shared = store.put_content(b"shared").unwrap();
    let own = store.put_content(b"own").unwrap();
    set_draft(&mount, "main", "shared", Some(shared));
    mount.fork("main", "one").unwrap();
    mount.fork("one", "two").unwrap();
    set_draft(&mount, "one", "own", Some(own));
    set_draft(&mount, "main", "shared", None);

    // A prune flattens the layers, which must not change what any branch sees.
    for _ in 0..2 {
        assert!(drafted_paths(&mount, "main", "").is_empty());
        assert_eq!(drafted_paths(&mount, "one", ""), ["own", "shared"]);
        assert_eq!(drafted_paths(&mount, "two", ""), ["shared"]);
        store.prune().unwrap();
    }

    set_draft(&mount, "one", "shared", None);
    set_draft(&mount, "two", "shared", None);
    store.prune().unwrap();
    assert!(!is_stored(&store, shared));
    assert!(is_stored(&store, own));
}

#[test]
fn what_was_displaced_expires_or_is_purged_and_drafts_stay() {
    let (_directory, store, mount) = new_mount();
    let draft = store.put_content(b"draft").unwrap();
    let recent = store.put_content(b"recent").unwrap();
    let old = store.put_content(b"old").unwrap();
    let interrupted = store.put_content(b"interrupted").unwrap();
    set_draft(&mount, "main", "f", Some(draft));
    displace(&mount, recent, DAY * 89, StepState::Done);
    displace(&mount, old, DAY * 91, StepState::Done);
    displace(&mount, interrupted, DAY * 91, StepState::Planned);

    let stored = || [draft, recent, old, interrupted].map(|id| is_stored(&store, id));
    store.prune().unwrap();
    assert_eq!(stored(), [true, true, false, true]);
    store.purge(None).unwrap();
    assert_eq!(stored(), [true, false, false, true]);
}

#[test]
fn a_call_in_progress_keeps_its_contents() {
    let (_directory, store, mount) = new_mount();
    let lock = mount.lock().unwrap();
    let content = store.put_content(b"not named yet").unwrap();
    store.prune().unwrap();
    assert!(is_stored(&store, content));

    drop(lock);
    store.purge(None).unwrap();
    assert!(!is_stored(&store, content));
}

#[test]
fn a_damaged_content_is_reported_never_served_and_mended_by_the_next_put() {
    let (_directory, store, mount) = new_mount();
    let id = store.put_content(b"whole").unwrap();
    set_draft(&mount, "main", "f", Some(id));

    fs::write(store.path_of_content(id), "torn").unwrap();
    assert_eq!(store.verify().unwrap().problems.len(), 1);
    assert_eq!(store.content(id, 100).unwrap(), None);

    store.put_content_from(&b"whole"[..]).unwrap();
    assert!(store.verify().unwrap().problems.is_empty());
}

#[test]
fn every_file_is_private() {
    let (directory, store, mount) = new_mount();
    store.put_content(b"x").unwrap();
    mount.save_index(b"index").unwrap();
    assert_eq!(mount.index().unwrap().unwrap(), b"index");

    assert_tree_is_private(directory.path());
}

fn assert_tree_is_private(path: &Path) {
    let mode = fs::metadata(path).unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0, "{}", path.display());
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            assert_tree_is_private(&entry.unwrap().path());
        }
    }
}
