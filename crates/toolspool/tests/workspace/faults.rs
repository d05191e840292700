//! Killed processes, missing rights and huge files.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::time::Instant;

use serde_json::{Value, json};
use toolspool_testkit::wait::MAX_WAIT;
use toolspool_testkit::{Ran, Sandbox, sandbox};

use crate::{MOUNT, data, on_disk, workspace};

const NOBODY: u32 = 65534;

/// Runs `toolspool workspace` as a user to whom permissions apply, which they do not to root.
struct Unprivileged<'a> {
    sandbox: &'a Sandbox,
    is_root: bool,
}

impl<'a> Unprivileged<'a> {
    /// Copies the binary to where that user can run it, and gives the user the project.
    fn new(sandbox: &'a Sandbox) -> Self {
        let is_root = rustix::process::geteuid().is_root();
        sandbox.script(r#"cp "$TOOLSPOOL" toolspool"#).ok();
        if is_root {
            chown(sandbox.root(), Some(NOBODY), None).unwrap();
            sandbox.script(&format!("chown -R {NOBODY} project")).ok();
        }
        Self { sandbox, is_root }
    }

    /// Runs a command that must succeed, and returns the JSON that it stored.
    fn run(&self, arguments: &[&str]) -> Value {
        let mut command = self.sandbox.program(self.sandbox.root().join("toolspool"));
        if self.is_root {
            command.uid(NOBODY);
        }
        command.arg("workspace").args(arguments).args(MOUNT);
        let id = Ran::of(&mut command).ok().id();
        let original = self.sandbox.store().join("originals").join(id);
        serde_json::from_slice(&fs::read(original).unwrap()).unwrap()
    }
}

/// The paths in a list of paths with reasons.
fn paths(list: &Value) -> Vec<&str> {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item["path"].as_str().unwrap()).collect()
}

#[test]
fn what_cannot_be_seen_is_not_gone_and_what_cannot_be_written_stops_nothing_else() {
    let sandbox = sandbox!();
    for path in ["closed/drafted", "closed/other", "fixed/f", "open"] {
        sandbox.write(format!("project/{path}"), "old\n");
    }
    let user = Unprivileged::new(&sandbox);
    user.run(&["sync"]);
    for path in ["m/closed/drafted", "m/fixed/f", "m/open"] {
        user.run(&["edit", path, "--old", "old", "--new", "new"]);
    }
    let set_mode = |directory: &str, mode: u32| {
        let path = sandbox.root().join(directory);
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    };

    set_mode("project/closed", 0o000);
    set_mode("project/fixed", 0o555);
    let synced = user.run(&["sync", "--discard"]);
    assert_eq!(
        paths(&synced["incomplete"]),
        ["m/closed/drafted", "m/closed"]
    );
    assert_eq!(synced["synced"], json!([]));
    let written = user.run(&["materialize", "--force"]);
    assert_eq!(
        paths(&written["skipped"]),
        ["m/closed/drafted", "m/fixed/f"]
    );
    assert_eq!(written["overwritten"], json!(["m/open"]));

    set_mode("project/closed", 0o755);
    set_mode("project/fixed", 0o755);
    assert_eq!(user.run(&["sync"])["synced"], json!([]));
    assert_eq!(
        user.run(&["materialize"])["overwritten"],
        json!(["m/closed/drafted", "m/fixed/f"])
    );
}

#[test]
fn after_kill_9_every_file_is_whole_and_the_next_call_finishes() {
    const FILES: usize = 200;
    let sandbox = sandbox!();
    let text = |word: &str, index: usize| format!("{word} {index}\n").repeat(200);
    for index in 0..FILES {
        sandbox.write(format!("project/{index:03}"), text("old", index));
    }
    let mut client = sandbox.mcp(&MOUNT);
    for index in 0..FILES {
        client.call(
            "workspace_edit",
            json!({"path": format!("m/{index:03}"), "old": "old", "new": "new", "all": true}),
        );
    }

    // Dropping the client kills the server, as soon as the first file has been written.
    client.start_call("materialize", json!({}));
    let deadline = Instant::now() + MAX_WAIT;
    while on_disk(&sandbox, "000") == text("old", 0) {
        assert!(
            Instant::now() < deadline,
            "the first file was never written"
        );
        std::thread::yield_now();
    }
    drop(client);

    let count = |word| {
        (0..FILES)
            .filter(|&index| on_disk(&sandbox, &format!("{index:03}")) == text(word, index))
            .count()
    };
    let old = count("old");
    let new = count("new");
    assert_eq!(old + new, FILES);

    let id = workspace(&sandbox, &["materialize"]).ok().id();
    let finished = data(&sandbox, &id);
    assert_eq!(finished["overwritten"].as_array().unwrap().len(), old);
    if old > 0 {
        let interrupted = finished["interrupted"].to_string();
        assert_eq!(interrupted.matches("had overwritten").count(), new);
        workspace(&sandbox, &["undo"]).ok();
    }
    workspace(&sandbox, &["undo"]).ok();
    assert_eq!(count("old"), FILES);
    let entries = fs::read_dir(sandbox.root().join("project")).unwrap();
    assert_eq!(entries.count(), FILES);
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_of_one_gigabyte_is_read_displaced_and_restored_in_flat_memory() {
    const SIZE: u64 = 1 << 30;
    let sandbox = sandbox!();
    let path = sandbox.write("project/huge", "");
    let file = File::options().write(true).open(&path).unwrap();
    file.write_all_at(b"the end\n", SIZE - 8).unwrap();
    drop(file);

    let mut client = sandbox.mcp(&MOUNT);
    client.call(
        "workspace_write",
        json!({"path": "m/huge", "content": "small\n"}),
    );
    let conflict = client.call("workspace_read", json!({"path": "m/huge"}));
    assert!(conflict.body().contains("over 16 MiB"));
    let forced = client.call("materialize", json!({"force": true}));
    assert_eq!(forced.receipt["overwritten"], 1);
    assert_eq!(on_disk(&sandbox, "huge"), "small\n");

    workspace(&sandbox, &["undo"]).ok();
    let synced = client.call("sync", json!({"discard": true}));
    assert_eq!(synced.receipt["discarded"], 1);
    let last_page = json!({"path": "m/huge", "offset": SIZE - 8});
    assert_eq!(client.call("workspace_read", last_page).body(), "the end\n");
    let searched = client.call("workspace_search", json!({"pattern": "end"}));
    assert_eq!(searched.receipt["binary"], 1);

    let peak_bytes = toolspool_testkit::process::peak_bytes(client.server.id());
    assert!(peak_bytes < 100 << 20);
}
