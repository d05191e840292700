//! Makes the wall clock of toolspool's processes jump, while their monotonic clock runs normally.

use std::time::{Duration, SystemTime};

use serde_json::json;
use toolspool_testkit::Client;

use super::tracked_store::TrackedStore;
use crate::check::Options;
use crate::clock::FakeClock;

const JUMPS: [&str; 5] = ["-1h", "+2d", "-400d", "+30d", "+400d"];

/// Timeouts must neither fire early nor fail to fire, and no result may expire.
pub fn jumping(options: &Options) -> String {
    let sandbox = options.sandbox();
    let mut store = TrackedStore::new(options, &sandbox);

    let clock = FakeClock::new(&sandbox);
    let mut launcher: Vec<&str> = clock.variables.iter().map(String::as_str).collect();
    launcher.push("FAKETIME_DONT_FAKE_MONOTONIC=1");

    let mut server = sandbox.program("env");
    server.args(&launcher).arg(sandbox.binary()).arg("mcp");
    let mut client = Client::connect(&mut server);

    // This command must outlive all the jumps. It then prints the time that it sees.
    let long_command = client.call(
        "run_command",
        json!({"command": "read -r; date +%s", "stdin": true, "wait_ms": 0}),
    );

    for jump in JUMPS {
        let calls = store.prepare_calls(&launcher);
        let short_command = client.call(
            "run_command",
            json!({"command": "sleep 600", "timeout_ms": 300, "wait_ms": 0}),
        );
        clock.set(jump);

        let polled = client.call("poll_command", json!({"id": short_command.id()}));
        let status = &polled.receipt["status"];
        assert_eq!(status, "timed_out", "at {jump}: {}", polled.text);

        // No cause is acceptable, so every door has to succeed.
        store.call_under_fault(calls, &[]);
        store.assert_nothing_is_lost();
    }

    let printed = client.call(
        "send_input",
        json!({"id": long_command.id(), "text": "\n", "until": r"\d\n"}),
    );
    let seconds = printed.body().trim().parse().expect(&printed.text);
    let faked_time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
    assert!(
        faked_time > SystemTime::now() + Duration::from_hours(399 * 24),
        "the clock did not jump"
    );

    store.assert_recovers();
    format!(
        "jumps of {}: timeouts held, and nothing expired",
        JUMPS.join(", ")
    )
}
