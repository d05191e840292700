//! A task's result is a tool's result, however it arrives.

use serde_json::json;

use crate::pair::{Pair, bounded, log, parse, text};

#[test]
fn tasks_of_2025_11_25() {
    let (mut pair, large) = (Pair::new(&["--tool-budget", "free=off"]), text(&log(2000)));
    for name in ["usual", "free"] {
        let created = json!({"task": {"taskId": name, "status": "working"}});
        assert_eq!(
            pair.ask("tools/call", json!({"name": name, "task": {}}), &created),
            created
        );
        assert_eq!(
            pair.ask("tasks/get", json!({"taskId": name}), &created["task"]),
            created["task"]
        );
    }
    assert_eq!(
        pair.ask("tasks/result", json!({"taskId": "free"}), &large),
        large
    );
    for task in ["usual", "from an earlier run"] {
        let result = pair.ask("tasks/result", json!({"taskId": task}), &large);
        assert_eq!(pair.original(bounded(&result)), log(2000));
    }
}

#[test]
fn tasks_of_2026_07_28() {
    let (mut pair, large) = (Pair::new(&["--tool-budget", "free=off"]), text(&log(2000)));
    for name in ["usual", "free"] {
        let created = json!({"resultType": "task", "taskId": name, "status": "working"});
        assert_eq!(
            pair.ask("tools/call", json!({"name": name}), &created),
            created
        );
    }
    let done = |task| json!({"taskId": task, "status": "completed", "result": large});
    assert_eq!(
        pair.ask("tasks/get", json!({"taskId": "free"}), &done("free")),
        done("free")
    );

    let told = parse(
        &pair
            .through(json!({"method": "notifications/tasks", "params": done("usual")}).to_string()),
    );
    assert_eq!(pair.original(bounded(&told["params"]["result"])), log(2000));
    assert_eq!(
        pair.ask("tasks/get", json!({"taskId": "usual"}), &done("usual")),
        told["params"],
        "it is stored once"
    );

    let failed =
        json!({"taskId": "usual", "status": "failed", "error": {"code": 1, "message": log(2000)}});
    let failed = pair.ask("tasks/get", json!({"taskId": "usual"}), &failed);
    assert_eq!(
        pair.original(&failed["error"]["data"]["toolspool/receipt"]["id"]),
        log(2000)
    );
}
