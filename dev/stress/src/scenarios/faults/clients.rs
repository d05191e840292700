//! Clients that stop reading while answers pile up. toolspool must wait for them in bounded memory.

use std::io::Write;
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use serde_json::json;
use toolspool_testkit::process::peak_bytes;
use toolspool_testkit::provider::{Api, Outcome, POISON, RUNTIME, Reply, build_log};
use toolspool_testkit::{Client, Sandbox};

use super::start_gateway;
use crate::check::{MIB, Options};
use crate::turns::{one_result, receive_headers};
use crate::{rpc, tree};

/// A process may grow by this much while its client reads nothing.
const MAX_GROWTH_BYTES: u64 = 48 << 20;

/// The client reads nothing for this long.
const PAUSE: Duration = Duration::from_secs(2);

pub fn http_stops_reading(options: &Options) -> String {
    let (_sandbox, provider, gateway) = start_gateway(options, "");
    let client = &gateway.client;
    client.ask(&one_result(Api::Chat, true, 0, "first"));
    let peak_before = peak_bytes(gateway.process.id());

    let mebibytes = options.short_or_full(96, 1024);
    provider.next(long_stream(mebibytes));
    let request = client.turn(&one_result(Api::Chat, true, 1, "second"));
    let mut response = RUNTIME.block_on(receive_headers(request));
    thread::sleep(PAUSE);

    // The unread stream does not hold up another request.
    let other = one_result(Api::Chat, true, 2, POISON);
    assert_eq!(client.ask(&other), Outcome::clean());

    let mut received = 0;
    while let Some(chunk) = RUNTIME.block_on(response.chunk()).unwrap() {
        received += chunk.len();
    }
    let growth = peak_bytes(gateway.process.id()) - peak_before;
    assert!(
        received > mebibytes * MIB && growth < MAX_GROWTH_BYTES,
        "{received} bytes came, and it grew by {growth}"
    );
    format!(
        "a stream of {mebibytes} MiB waited and then came whole; the gateway grew by {} MiB",
        growth >> 20
    )
}

/// Returns a clean streamed answer that is padded with this many mebibytes of comment lines.
fn long_stream(mebibytes: usize) -> Reply {
    let kibibyte_comment = format!(": {}\n", "x".repeat(1021));
    let mebibyte = Bytes::from(kibibyte_comment.repeat(1024));

    let events = Outcome::clean().events(Api::Chat);
    let mut reply = Reply::stream().then(events.before_content + &events.content);
    for _ in 0..mebibytes {
        reply = reply.then(mebibyte.clone());
    }
    reply.then(events.after_content)
}

/// The client goes on sending calls to the MCP server, and then to the wrapper, while it reads no answer.
pub fn mcp_stops_reading(options: &Options) -> String {
    let sandbox = options.sandbox();
    let calls = options.short_or_full(200, 5000);
    let text = build_log(options.seed, 30_000);
    let id = sandbox.run_with_input(&["view", "--json"], &text).id();

    let wrapper = Client::spawn(&mut sandbox.command(&rpc::wrap_arguments(&sandbox, &text)));
    let server = sandbox.mcp(&[]);
    let server_growth = flood(&sandbox, server, "read_result", &id, calls);
    let wrapper_growth = flood(&sandbox, wrapper, "fetch", &id, calls);

    // `head` exits before the view is written, and the output must still be stored.
    let script = "$TOOLSPOOL run seq 99999 | head -c 0; $TOOLSPOOL read last --raw | wc -l";
    let cut_off = sandbox.script(script).ok();
    assert!(
        cut_off.stdout == "99999\n" && !cut_off.stderr.contains("panicked"),
        "{cut_off:?}"
    );

    tree::assert_no_descendants();
    format!(
        "{calls} answers waited; the server grew by {} MiB and the wrapper by {} MiB",
        server_growth >> 20,
        wrapper_growth >> 20
    )
}

/// Sends many calls and reads their answers only after a pause. The store must stay usable meanwhile, and every answer
/// must arrive in the end. This returns the number of bytes by which the server grew.
fn flood(sandbox: &Sandbox, mut client: Client, tool: &str, id: &str, calls: u64) -> u64 {
    let call = |number| rpc::tool_call(number, tool, json!({"id": id}));

    // The first call warms the server up.
    rpc::send_all(&mut client, &[call(1)]);
    rpc::next_response(&mut client);
    let peak_before = peak_bytes(client.server.id());

    // The write blocks once the server stops reading, so it needs its own thread. That thread returns the pipe, because
    // closing the pipe would end the server.
    let lines: String = (2..2 + calls)
        .map(|number| format!("{}\n", call(number)))
        .collect();
    let mut input = client.server.stdin.take().unwrap();
    let writer = thread::spawn(move || {
        input.write_all(lines.as_bytes()).unwrap();
        input
    });
    thread::sleep(PAUSE);

    let other = sandbox.run(&["run", "seq", "99999"]).ok();
    assert!(other.stdout.starts_with("id="));

    for _ in 0..calls {
        let response = rpc::next_response(&mut client).expect(tool);
        let has_receipt = rpc::receipt_in(&response)["id"].is_string();
        assert!(has_receipt, "{tool}: {response}");
    }
    let growth = peak_bytes(client.server.id()) - peak_before;
    assert!(
        growth < MAX_GROWTH_BYTES,
        "{tool}: it grew by {} MiB",
        growth >> 20
    );

    writer.join().unwrap();
    growth
}
