//! Faults of the model API behind the gateway, and of the server behind the wrapper.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use toolspool_testkit::provider::{
    Answered, Api, Conversation, Gate, Gateway, Outcome, POISON, RUNTIME, Reply,
};
use toolspool_testkit::{Client, Sandbox};

use super::start_gateway;
use crate::check::{MIB, Options};
use crate::ledger::assert_verifies;
use crate::turns::{last_sent, one_result, receive_headers};

/// The upstream goes silent after its headers. The gateway must stop holding each response at its timeout, serve other
/// requests meanwhile, and cancel the upstream requests when their clients give up.
pub fn stalling(options: &Options) -> String {
    let (sandbox, provider, gateway) = start_gateway(options, "hold_limit = '200ms'");
    let gate = Gate::default();
    let stalls = options.short_or_full(8, 200);

    let mut conversations = Vec::new();
    for number in 0..stalls {
        let api = Api::ALL[number % Api::ALL.len()];
        conversations.push(one_result(api, true, number as u64, POISON));
        provider.next(Reply::stream().wait(&gate));
    }

    let mut requests = Vec::new();
    for conversation in &conversations {
        requests.push(RUNTIME.spawn(receive_headers(gateway.client.turn(conversation))));
    }
    let mut stalled_responses = Vec::new();
    for request in requests {
        stalled_responses.push(RUNTIME.block_on(request).unwrap());
    }
    gate.until_waiting(stalls);

    let other = one_result(Api::Chat, true, u64::MAX, POISON);
    assert_eq!(gateway.client.ask(&other), Outcome::clean());

    drop(stalled_responses);
    gate.until_waiting(0);

    for conversation in &conversations {
        assert_batch_is_pending(&gateway, conversation);
    }
    assert_verifies(&sandbox);
    format!("{stalls} stalled streams held up no other, and were cancelled")
}

/// The conversation holds a result that the provider refuses. Only a batch that is still pending can be withheld, so a
/// clean answer shows that the gateway did not take the earlier, unfinished response for an acceptance.
#[track_caller]
fn assert_batch_is_pending(gateway: &Gateway, conversation: &Conversation) {
    let outcome = gateway.client.ask(conversation);
    assert_eq!(outcome, Outcome::clean(), "the batch was not pending");
}

/// A refusal, and the answer to the gateway's retry, arrive one byte at a time with pauses.
pub fn trickling(options: &Options) -> String {
    let (_sandbox, provider, gateway) = start_gateway(options, "");
    let mut random = options.random();

    for (number, (api, streamed)) in (0..).zip(Api::every_way()) {
        let mut pauses = Vec::new();
        for outcome in [Outcome::refusal(), Outcome::clean()] {
            let body = outcome.body(api, streamed);
            provider.next(trickled_reply(streamed, &body, &mut random, &mut pauses));
        }

        let conversation = one_result(api, streamed, number, "a result");
        let request = RUNTIME.spawn(Answered::receive(gateway.client.turn(&conversation)));
        for pause in pauses {
            std::thread::sleep(Duration::from_millis(5));
            pause.open();
        }

        let answer = RUNTIME.block_on(request).unwrap().unwrap();
        assert_eq!(answer.outcome(&conversation), Outcome::clean());
        assert!(last_sent(&provider)[0].contains("was withheld"));
    }
    "each API, streamed and not: the refusal was retried unseen".into()
}

/// Returns a reply that sends each byte separately. After one byte in 50 it waits at a gate, which it adds to `pauses`.
fn trickled_reply(streamed: bool, body: &str, random: &mut Rng, pauses: &mut Vec<Gate>) -> Reply {
    let mut reply = if streamed {
        Reply::stream()
    } else {
        Reply::new(200).header("content-type", "application/json")
    };
    for byte in body.bytes() {
        reply = reply.then(vec![byte]);
        if random.u8(..50) == 0 {
            let pause = Gate::default();
            reply = reply.wait(&pause);
            pauses.push(pause);
        }
    }
    reply
}

/// The connection breaks at a random byte. The client must see an error, and the batch must stay pending.
pub fn dying(options: &Options) -> String {
    let (sandbox, provider, gateway) = start_gateway(options, "");
    let mut random = options.random();
    let deaths = options.short_or_full(16, 160);
    let ways: Vec<(Api, bool)> = Api::every_way().collect();

    for number in 0..deaths {
        let (api, streamed) = ways[number % ways.len()];
        let gate = Gate::default();
        // The mock breaks the connection when a body ends short of its declared length.
        let reply = Reply::stream()
            .header("content-length", MIB)
            .then(unfinished_body(api, streamed, &mut random))
            .wait(&gate);
        provider.next(reply);

        let conversation = one_result(api, streamed, number as u64, POISON);
        let request = RUNTIME.spawn(Answered::receive(gateway.client.turn(&conversation)));
        gate.until_waiting(1);
        gate.open();

        match RUNTIME.block_on(request).unwrap() {
            Ok(answer) => {
                let names_upstream = answer.text().contains(&provider.url);
                assert!(answer.status == 502 && names_upstream, "{answer:?}");
            }
            Err(error) => assert!(!error.is_timeout()),
        }
        assert_batch_is_pending(&gateway, &conversation);
    }

    assert_dying_server_gives_error(&sandbox);
    assert_verifies(&sandbox);
    format!("{deaths} responses and a wrapped server's message broke off, each with an error")
}

/// Returns a random prefix of a clean response. A stream lacks at least its closing events.
fn unfinished_body(api: Api, streamed: bool, random: &mut Rng) -> String {
    if streamed {
        let events = Outcome::clean().events(api);
        let start = events.before_content + &events.content;
        start[..random.usize(..=start.len())].to_owned()
    } else {
        let document = Outcome::clean().document(api).to_string();
        document[..random.usize(..document.len())].to_owned()
    }
}

/// A wrapped server dies in the middle of its response, and the wrapper must answer the call with an error.
fn assert_dying_server_gives_error(sandbox: &Sandbox) {
    let server = r#"read -r _; printf '{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"te'; kill -9 $$"#;
    let mut client = Client::spawn(&mut sandbox.command(&["wrap", "--", "bash", "-c", server]));
    client.start_call("fetch", json!({}));

    while let Some(line) = client.read_line() {
        // The server's broken line is not JSON.
        let Ok(message) = line.parse::<Value>() else {
            continue;
        };
        if message["id"] == 1 && message["error"].is_object() {
            return;
        }
    }
    panic!("the call got no error");
}
