//! Killed processes, missing rights and huge files.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;

use serde_json::{Value, json};
use toolspool_testkit::{Ran, Sandbox, sandbox};

use crate::{MOUNT, data, on_disk, workspace};

const NOBODY: u32 = 65534;

/// Runs the binary as a user whom permissions bind, which root is not.
fn unprivileged(sandbox: &Sandbox) -> impl Fn(&[&str]) -> Value {
    let (is_root, binary) = (
        rustix::process::geteuid().is_root(),
        sandbox.root().join("toolspool"),
    );
    sandbox.script(r#"cp "$TOOLSPOOL" toolspool"#).ok();
    if is_root {
        chown(sandbox.root(), Some(NOBODY), None).unwrap();
        sandbox.script(&format!("chown -R {NOBODY} project")).ok();
    }
    move |arguments| {
        let mut command = sandbox.program(&binary);
        if is_root {
            command.uid(NOBODY);
        }
        let id = Ran::from(
            command
                .arg("workspace")
                .args(arguments)
                .args(MOUNT)
                .output()
                .unwrap(),
        )
        .ok()
        .id();
        serde_json::from_slice(&fs::read(sandbox.store().join("originals").join(id)).unwrap())
            .unwrap()
    }
}

#[test]
fn what_cannot_be_seen_is_not_gone_and_what_cannot_be_written_stops_nothing_else() {
    let sandbox = sandbox!();
    for path in ["closed/drafted", "closed/other", "fixed/f", "open"] {
        sandbox.write(format!("project/{path}"), "old\n");
    }
    let run = unprivileged(&sandbox);
    run(&["sync"]);
    for path in ["m/closed/drafted", "m/fixed/f", "m/open"] {
        run(&["edit", path, "--old", "old", "--new", "new"]);
    }
    let set_modes = |modes: [u32; 2]| {
        for (name, mode) in ["project/closed", "project/fixed"].into_iter().zip(modes) {
            fs::set_permissions(sandbox.root().join(name), Permissions::from_mode(mode)).unwrap();
        }
    };
    let paths = |remarks: &Value| {
        json!(
            remarks
                .as_array()
                .unwrap()
                .iter()
                .map(|remark| &remark["path"])
                .collect::<Vec<_>>()
        )
    };
    set_modes([0o000, 0o555]);
    let synced = run(&["sync", "--discard"]);
    assert_eq!(
        (paths(&synced["incomplete"]), &synced["synced"]),
        (json!(["m/closed/drafted", "m/closed"]), &json!([]))
    );
    let written = run(&["materialize", "--force"]);
    assert_eq!(
        (paths(&written["skipped"]), &written["overwritten"]),
        (json!(["m/closed/drafted", "m/fixed/f"]), &json!(["m/open"]))
    );

    set_modes([0o755; 2]);
    assert_eq!(run(&["sync"])["synced"], json!([]));
    assert_eq!(
        run(&["materialize"])["overwritten"],
        json!(["m/closed/drafted", "m/fixed/f"])
    );
}

#[test]
fn after_kill_9_every_file_is_whole_and_the_next_call_finishes() {
    const FILES: usize = 200;
    let sandbox = sandbox!();
    let text = |word: &str, index: usize| format!("{word} {index}\n").repeat(200);
    (0..FILES)
        .for_each(|index| drop(sandbox.write(format!("project/{index:03}"), text("old", index))));
    let mut client = sandbox.mcp(&MOUNT);
    for index in 0..FILES {
        client.call(
            "workspace_edit",
            json!({"path": format!("m/{index:03}"), "old": "old", "new": "new", "all": true}),
        );
    }
    client.start_call("materialize", json!({}));
    while on_disk(&sandbox, "000") == text("old", 0) {
        std::thread::yield_now();
    }
    drop(client);

    let count = |word| {
        (0..FILES)
            .filter(|&index| on_disk(&sandbox, &format!("{index:03}")) == text(word, index))
            .count()
    };
    let (old, new) = (count("old"), count("new"));
    assert_eq!(old + new, FILES);
    let finished = data(&sandbox, &workspace(&sandbox, &["materialize"]).ok().id());
    assert_eq!(finished["overwritten"].as_array().unwrap().len(), old);
    if old > 0 {
        assert_eq!(
            finished["interrupted"]
                .to_string()
                .matches("had overwritten")
                .count(),
            new
        );
        workspace(&sandbox, &["undo"]).ok();
    }
    workspace(&sandbox, &["undo"]).ok();
    assert_eq!(
        (
            count("old"),
            fs::read_dir(sandbox.root().join("project"))
                .unwrap()
                .count()
        ),
        (FILES, FILES)
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_of_one_gigabyte_is_read_displaced_and_restored_in_flat_memory() {
    const SIZE: u64 = 1 << 30;
    let sandbox = sandbox!();
    let path = sandbox.write("project/huge", "");
    File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .write_all_at(b"the end\n", SIZE - 8)
        .unwrap();
    let mut client = sandbox.mcp(&MOUNT);
    client.call(
        "workspace_write",
        json!({"path": "m/huge", "content": "small\n"}),
    );
    assert!(
        client
            .call("workspace_read", json!({"path": "m/huge"}))
            .body()
            .contains("over 16 MiB")
    );
    assert_eq!(
        client.call("materialize", json!({"force": true})).receipt["overwritten"],
        1
    );
    assert_eq!(on_disk(&sandbox, "huge"), "small\n");

    workspace(&sandbox, &["undo"]).ok();
    assert_eq!(
        client.call("sync", json!({"discard": true})).receipt["discarded"],
        1
    );
    assert_eq!(
        client
            .call(
                "workspace_read",
                json!({"path": "m/huge", "offset": SIZE - 8})
            )
            .body(),
        "the end\n"
    );
    assert_eq!(
        client
            .call("workspace_search", json!({"pattern": "end"}))
            .receipt["binary"],
        1
    );
    assert!(toolspool_testkit::process::peak_bytes(client.server.id()) < 100 << 20);
}
