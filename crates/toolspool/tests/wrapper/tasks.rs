//! A task's result is a tool's result, however it arrives.

use serde_json::json;

use crate::pair::{Pair, bounded, log, parse, text};

#[test]
fn tasks_of_2025_11_25() {
    let mut pair = Pair::new(&["--tool-budget", "free=off"]);
    for name in ["usual", "free"] {
        let created = json!({"task": {"taskId": name, "status": "working"}});
        let received = pair.ask("tools/call", json!({"name": name, "task": {}}), &created);
        assert_eq!(received, created);
        let status = pair.ask("tasks/get", json!({"taskId": name}), &created["task"]);
        assert_eq!(status, created["task"]);
    }

    let large = text(&log(2000));
    let exempt = pair.ask("tasks/result", json!({"taskId": "free"}), &large);
    assert_eq!(exempt, large);
    for task in ["usual", "from an earlier run"] {
        let result = pair.ask("tasks/result", json!({"taskId": task}), &large);
        assert_eq!(pair.original(bounded(&result)), log(2000));
    }
}

#[test]
fn tasks_of_2026_07_28() {
    let mut pair = Pair::new(&["--tool-budget", "free=off"]);
    for name in ["usual", "free"] {
        let created = json!({"resultType": "task", "taskId": name, "status": "working"});
        let received = pair.ask("tools/call", json!({"name": name}), &created);
        assert_eq!(received, created);
    }

    let large = text(&log(2000));
    let done = |task| json!({"taskId": task, "status": "completed", "result": large});
    let exempt = pair.ask("tasks/get", json!({"taskId": "free"}), &done("free"));
    assert_eq!(exempt, done("free"));

    let sent = json!({"method": "notifications/tasks", "params": done("usual")});
    let notification = parse(&pair.relay_to_client(sent.to_string()));
    let notified = &notification["params"];
    assert_eq!(pair.original(bounded(&notified["result"])), log(2000));
    let polled = pair.ask("tasks/get", json!({"taskId": "usual"}), &done("usual"));
    assert_eq!(polled, *notified, "the result is stored once");

    let error = json!({"code": 1, "message": log(2000)});
    let sent = json!({"taskId": "usual", "status": "failed", "error": error});
    let failed = pair.ask("tasks/get", json!({"taskId": "usual"}), &sent);
    let receipt = &failed["error"]["data"]["toolspool/receipt"];
    assert_eq!(pair.original(&receipt["id"]), log(2000));
}
