//! Drafts, branches and the undo history outlive an upgrade.
//!
//! `write_workspace` in `fixtures/make.py` shows what the old version did.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};
use toolspool_records::drafts::ContentId;
use toolspool_testkit::{Ran, Sandbox};

use crate::{format_1, ledger, old_store};

/// Where the mounted directory was when the fixture was written.
const OLD_PROJECT: &str = "/tmp/toolspool-fixture/project";

/// A copy of the old store and of the directory that it had mounted.
struct OldWorkspace {
    sandbox: Sandbox,
}

impl OldWorkspace {
    fn new() -> Self {
        let sandbox = old_store();
        let project = sandbox.root().canonicalize().unwrap().join("project");
        format_1().copy("project", &project);
        move_mount(&sandbox, &project);
        Self { sandbox }
    }

    /// Runs a workspace command that must succeed.
    #[track_caller]
    fn run(&self, arguments: &[&str]) -> Ran {
        let arguments = [&["workspace", "--mount", "app=project"], arguments].concat();
        self.sandbox.run(&arguments).ok()
    }

    /// Runs a workspace command that must succeed, and returns the whole data behind its receipt.
    #[track_caller]
    fn data(&self, arguments: &[&str]) -> Value {
        let id = self.run(arguments).id();
        serde_json::from_slice(&self.sandbox.original(&id)).unwrap()
    }

    #[track_caller]
    fn assert_reads(&self, path: &str, text: &str) {
        let page = self.run(&["read", path]).stdout;
        assert!(page.ends_with(text), "{page}");
    }

    fn on_disk(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.sandbox.root().join("project").join(name)).ok()
    }
}

/// Makes the old store's mount that of `project`, as if the old version had mounted it there.
///
/// A user's directory stays in place across an upgrade, but a test's copy has another path and
/// another inode, and the store knows a mount by both. So this rewrites those two values and
/// nothing else. It derives them as format 1 did, and not by calling the store, so that the tests
/// fail if a later release derives them otherwise and has no migration for that.
fn move_mount(sandbox: &Sandbox, project: &Path) {
    let old_id = mount_id(Path::new(OLD_PROJECT));
    let new_id = mount_id(project);
    let identity = root_identity(project);

    let mut sql = format!("UPDATE mounts SET id = {new_id}, root = '{identity}';");
    for table in ["branches", "seen", "tracked", "steps"] {
        sql += &format!("UPDATE {table} SET mount = {new_id};");
    }
    ledger::open(sandbox).execute_batch(&sql).unwrap();

    let directory = |id: i64| sandbox.store().join(format!("mount-{id:016x}"));
    fs::rename(directory(old_id), directory(new_id)).unwrap();
}

/// In format 1, a mount's id is the start of the BLAKE3 hash of its canonical path.
fn mount_id(directory: &Path) -> i64 {
    let ContentId(hash) = ContentId::of(directory.as_os_str().as_encoded_bytes());
    i64::from_le_bytes(*hash.first_chunk().unwrap())
}

/// In format 1, a root is known by its inode and its time of birth, or else its device.
fn root_identity(directory: &Path) -> String {
    let metadata = directory.metadata().unwrap();
    let inode = metadata.ino();
    match metadata.created() {
        Ok(born) => {
            let nanoseconds = born.duration_since(UNIX_EPOCH).unwrap().as_nanos();
            format!("{inode} born {nanoseconds}")
        }
        Err(_) => format!("{inode} device {}", metadata.dev()),
    }
}

#[test]
fn drafts_are_listed_and_read() {
    let workspace = OldWorkspace::new();
    let listing = workspace.run(&["list"]).stdout;
    for line in [
        "app/clash.txt (conflict: disk changed in the same place",
        "app/docs/new.txt (draft, new)",
        "app/obsolete.txt (deleted, pending)",
        "app/plan.txt (draft)",
    ] {
        assert!(listing.contains(line), "{listing}");
    }

    workspace.assert_reads("app/plan.txt", "\none, on main\ntwo\nthree\n");
    workspace.assert_reads("app/docs/new.txt", "\nnew: drafted\n");
    let both_sides = "clash: drafted\n=======\nclash: changed on disk\n>>>>>>> disk\n";
    workspace.assert_reads("app/clash.txt", both_sides);
}

#[test]
fn drafts_are_merged_and_materialized() {
    let workspace = OldWorkspace::new();
    // Merging this change needs the draft's old base.
    workspace
        .sandbox
        .write("project/plan.txt", "one\ntwo\nthree, on disk\n");

    let outcome = workspace.data(&["materialize", "--apply-deletions"]);
    assert_eq!(
        workspace.on_disk("plan.txt").unwrap(),
        "one, on main\ntwo\nthree, on disk\n"
    );
    assert_eq!(workspace.on_disk("docs/new.txt").unwrap(), "new: drafted\n");
    assert_eq!(workspace.on_disk("obsolete.txt"), None);
    assert_eq!(outcome["skipped"][0]["path"], "app/clash.txt");
    assert_eq!(
        workspace.on_disk("clash.txt").unwrap(),
        "clash: changed on disk\n"
    );

    workspace.run(&["materialize", "--force"]);
    assert_eq!(workspace.on_disk("clash.txt").unwrap(), "clash: drafted\n");
    workspace.sandbox.run(&["verify"]).ok();
}

#[test]
fn the_other_branch_has_its_own_drafts() {
    let workspace = OldWorkspace::new();
    workspace.run(&["switch", "experiment"]);

    let outcome = workspace.data(&["materialize", "--apply-deletions"]);
    assert_eq!(outcome["created"], json!(["app/docs/new.txt"]));
    assert_eq!(outcome["overwritten"], json!(["app/plan.txt"]));
    assert_eq!(outcome["deleted"], json!([]));
    assert_eq!(
        workspace.on_disk("plan.txt").unwrap(),
        "one, on experiment\ntwo\nthree\n"
    );
}

#[test]
fn undo_restores_what_the_old_version_displaced() {
    let workspace = OldWorkspace::new();
    // A sweep removes the contents that no record names, so it must understand the old records.
    workspace.sandbox.run(&["prune"]).ok();
    let log = workspace.run(&["log"]).stdout;
    assert!(log.contains("deleted app/deleted.txt"), "{log}");
    assert!(log.contains("overwrote app/overwritten.txt"), "{log}");

    assert_eq!(workspace.on_disk("deleted.txt"), None);
    workspace.run(&["undo"]);
    assert_eq!(
        workspace.on_disk("deleted.txt").unwrap(),
        "deleted: first\n"
    );

    let overwritten = || workspace.on_disk("overwritten.txt").unwrap();
    assert_eq!(overwritten(), "overwritten: second\n");
    workspace.run(&["undo"]);
    assert_eq!(overwritten(), "overwritten: first\n");
    workspace.assert_reads("app/overwritten.txt", "\noverwritten: second\n");
    workspace.sandbox.run(&["verify"]).ok();
}

#[test]
fn a_write_builds_on_a_read_from_before_the_upgrade() {
    let workspace = OldWorkspace::new();
    workspace.run(&["write", "app/read.txt", "--content", "read: rewritten\n"]);
    workspace.run(&["materialize", "app/read.txt"]);
    assert_eq!(workspace.on_disk("read.txt").unwrap(), "read: rewritten\n");
}

#[test]
fn a_sync_reports_only_what_changed_since_the_old_one() {
    let workspace = OldWorkspace::new();
    workspace.sandbox.write("project/read.txt", "changed\n");
    assert_eq!(workspace.data(&["sync"])["synced"], json!(["app/read.txt"]));
}
