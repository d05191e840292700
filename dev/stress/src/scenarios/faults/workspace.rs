//! What can go wrong around a workspace: a disk that ignores case, and a history that outgrows its room.

use std::fs;

use serde_json::json;
use toolspool_testkit::{Ran, Sandbox};

use crate::check::{MIB, Options};
use crate::doors::workspace_arguments;
use crate::ledger::assert_verifies;

/// A real exFAT file system at `project`. Its driver and its loop device end when it is dropped.
struct ExfatDisk<'a>(&'a Sandbox);

impl<'a> ExfatDisk<'a> {
    fn mount(sandbox: &'a Sandbox) -> Self {
        // A loop device that is detached while in use goes away with its last user.
        let script = "mkdir project && truncate -s 16M image && mkfs.exfat image
            device=$(losetup --find --show image)
            mount.exfat-fuse $device project; losetup --detach $device; mountpoint project";
        sandbox
            .script(&format!("PATH=$PATH:/usr/sbin:/sbin; {script}"))
            .ok();
        Self(sandbox)
    }
}

impl Drop for ExfatDisk<'_> {
    fn drop(&mut self) {
        self.0.script("umount project");
    }
}

fn run(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    sandbox.run(&workspace_arguments(arguments))
}

/// Each file under `project/DIRECTORY` as `name:content`, with the name as disk spells it.
fn files(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    let mut files = Vec::new();
    for entry in fs::read_dir(sandbox.root().join("project").join(directory)).unwrap() {
        let entry = entry.unwrap();
        let content = fs::read_to_string(entry.path()).unwrap();
        files.push(format!("{}:{content}", entry.file_name().display()));
    }
    files
}

pub fn ignored_case(options: &Options) -> String {
    let sandbox = options.sandbox();
    let _disk = ExfatDisk::mount(&sandbox);
    renames(&sandbox);
    renames_at_once(&sandbox);
    one_file_has_one_draft(&sandbox);

    sandbox.write("project/vendor/f", "theirs");
    let mut write = workspace_arguments(&["write", "m/Vendor/new", "--content", "ours"]);
    write.extend(["--mount", "v=project/vendor:ro"]);
    sandbox.run(&write).fails_with("read-only");

    assert_verifies(&sandbox);
    "renames, drafts and read-only mounts, on exFAT".into()
}

fn renames(sandbox: &Sandbox) {
    let write = ["write", "m/rename/button.ts", "--content", "text"];
    let delete = ["delete", "m/rename/Button.ts"];
    for calls in [[&write[..], &delete], [&delete, &write]] {
        sandbox.write("project/rename/Button.ts", "text");
        for call in calls {
            run(sandbox, call).ok();
        }
        let held_back = run(sandbox, &["materialize"]).ok().stdout;
        assert!(held_back.contains("takes the name for"), "{held_back}");
        run(sandbox, &["materialize", "--apply-deletions"]).ok();
        assert_eq!(files(sandbox, "rename"), ["button.ts:text"]);
        run(sandbox, &delete).fails_with("another spelling");

        run(sandbox, &["undo"]).ok();
        assert_eq!(files(sandbox, "rename"), ["Button.ts:text"]);
        run(sandbox, &["sync", "m", "--discard"]).ok();
    }

    // The directory keeps its spelling, and the file is not lost.
    sandbox.write("project/Source/f", "text");
    run(sandbox, &["write", "m/source/f", "--content", "text"]).ok();
    run(sandbox, &["delete", "m/Source/f"]).ok();
    run(sandbox, &["materialize", "--apply-deletions"]).ok();
    assert_eq!(files(sandbox, "Source"), ["f:text"]);
}

fn renames_at_once(sandbox: &Sandbox) {
    sandbox.write("project/auto/Été", "text");
    let mut client = sandbox.mcp(&["--mount", "m=project:auto"]);
    client.call(
        "workspace_write",
        json!({"path": "m/auto/été", "content": "text"}),
    );
    client.call("workspace_delete", json!({"path": "m/auto/Été"}));
    assert_eq!(files(sandbox, "auto"), ["été:text"]);
}

fn one_file_has_one_draft(sandbox: &Sandbox) {
    sandbox.write("project/edits/Notes", "a b");
    run(
        sandbox,
        &["edit", "m/edits/notes", "--old", "a", "--new", "A"],
    )
    .ok();
    run(
        sandbox,
        &["edit", "m/EDITS/NOTES", "--old", "b", "--new", "B"],
    )
    .ok();
    run(sandbox, &["write", "m/twins/F", "--content", "first"]).ok();
    run(sandbox, &["write", "m/twins/f", "--content", "second"]).ok();

    let materialized = run(sandbox, &["materialize", "--force"]).ok().stdout;
    assert!(materialized.contains("skipped=1"), "{materialized}");
    assert_eq!(files(sandbox, "edits"), ["Notes:A B"]);
    assert_eq!(files(sandbox, "twins"), ["F:first"]);
    assert!(
        run(sandbox, &["read", "m/twins/f"])
            .ok()
            .stdout
            .ends_with("second")
    );
}

/// Edits a large file until its versions are several times the store's cap. Nobody calls `prune`.
pub fn growing_history(options: &Options) -> String {
    const MAX_STORE_MIB: usize = 10;
    let edits = options.short_or_full(30, 200);
    let sandbox = options.sandbox();
    let version = |number: usize| format!("<{number}>\n{}", "x".repeat(MIB));
    sandbox.write("project/f", version(0));

    let max_store = format!("{MAX_STORE_MIB}MiB");
    let mut client = sandbox.mcp(&["--mount", "m=project:auto", "--max-store", &max_store]);
    let mut max_copies = 0;
    for number in 0..edits {
        let old = format!("<{number}>");
        let new = format!("<{}>", number + 1);
        let edited = client.call(
            "workspace_edit",
            json!({"path": "m/f", "old": old, "new": new}),
        );
        assert_eq!(edited.receipt["overwritten"], 1);
        let copies = fs::read_dir(sandbox.store().join("contents"))
            .unwrap()
            .count();
        max_copies = max_copies.max(copies);
    }
    assert!(max_copies <= MAX_STORE_MIB, "{max_copies} copies of 1 MiB");

    while run(&sandbox, &["undo"]).stdout.contains("undone=") {}
    assert!(fs::read_to_string(sandbox.root().join("project/f")).unwrap() == version(0));
    assert_verifies(&sandbox);
    format!("{edits} edits left at most {max_copies} copies, and could be undone")
}
