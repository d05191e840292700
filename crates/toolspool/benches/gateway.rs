//! What the gateway adds to a request, against going to the same mock provider directly.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use toolspool_testkit::bench::{self, median_of, side_by_side, time};
use toolspool_testkit::provider::{
    Answered, Api, Caller, Conversation, Gate, Gateway, Outcome, Provider, RUNTIME, Reply,
    build_log,
};
use toolspool_testkit::{process, sandbox};

const OLD_RESULTS: u64 = 17;
const OLD_BYTES: usize = 9_500;
const NEW_BYTES: usize = 230_000;
const RUNS: usize = 101;
const STREAMS: usize = 500;

struct Bench {
    provider: Provider,
    gateway: Gateway,
    direct: Caller,
    seed: std::cell::Cell<u64>,
}

fn main() {
    let (sandbox, provider) = (sandbox!(), Provider::start());
    let (gateway, direct) = (
        Gateway::start(&sandbox, &provider, &[]),
        Caller::new(&provider.url),
    );
    let bench = Bench {
        provider,
        gateway,
        direct,
        seed: 0.into(),
    };
    Api::ALL.into_iter().for_each(|api| bench.turns(api));
    bench.small_batch();
    bench.first_token();
    bench::memory(
        "memory, one client",
        process::peak_bytes(bench.gateway.process.id()),
        32,
    );
    bench.concurrent_streams();
    bench.growth();
}

impl Bench {
    /// Adds a result that the gateway has not seen.
    fn with_new(&self, conversation: &Conversation, bytes: usize) -> Conversation {
        let seed = self.seed.replace(self.seed.get() + 1);
        conversation
            .clone()
            .round(&[(&format!("call_{seed}x"), &build_log(seed, bytes))])
    }

    /// Times one request both ways. Only the first time through the gateway finds its results new.
    fn both_ways(
        &self,
        runs: usize,
        mut next: impl FnMut() -> Conversation,
    ) -> (Duration, Duration) {
        let send = |caller: &Caller, path, body| {
            let request = caller.post(path, body);
            time(|| assert_eq!(Answered::to(request).status, 200))
        };
        let pair = |_| {
            let conversation = next();
            let (path, body) = (conversation.path(), Bytes::from(conversation.body()));
            (
                send(&self.gateway.client, path, body.clone()),
                send(&self.direct, path, body),
            )
        };
        let (ours, floor) = (0..runs).map(pair).unzip();
        (bench::median(ours), bench::median(floor))
    }

    fn turns(&self, api: Api) {
        self.provider
            .always(Reply::of(api, true, &Outcome::clean()));
        let mut history = Conversation::new(api, true, "fix the build");
        for _ in 0..OLD_RESULTS {
            history = self.with_new(&history, OLD_BYTES);
            self.gateway.client.ask(&history);
        }
        let newest = self.with_new(&history, NEW_BYTES);
        let what = format!(
            "{api:?}, {} KB: a new result of 230 KB",
            newest.body().len() / 1000
        );
        bench::added(
            &what,
            self.both_ways(RUNS, || self.with_new(&history, NEW_BYTES)),
            Duration::from_millis(5),
        );

        self.gateway.client.ask(&newest);
        let next = newest.assistant("It is fixed.").user("Thanks.");
        bench::added(
            &format!("{api:?}: the next turn"),
            self.both_ways(RUNS, || next.clone()),
            Duration::from_millis(2),
        );
    }

    /// Each result is a file of its own, and all are synced.
    fn small_batch(&self) {
        self.provider
            .always(Reply::of(Api::Anthropic, true, &Outcome::clean()));
        let batch = || {
            let ids =
                [(); 12].map(|()| format!("call_{}x", self.seed.replace(self.seed.get() + 1)));
            Conversation::new(Api::Anthropic, true, "go")
                .round(&ids.each_ref().map(|id| (&**id, "ok")))
        };
        bench::added(
            "a new batch of 12 small results",
            self.both_ways(RUNS, batch),
            Duration::from_millis(5),
        );
    }

    fn first_token(&self) {
        let (opening, events) = (
            Conversation::new(Api::Anthropic, true, "go"),
            Outcome::clean().events(Api::Anthropic),
        );
        // From the provider's first token until the client has it, while a pending batch holds the response.
        let through_hold = |caller: &Caller| {
            let gate = Gate::default();
            let reply = Reply::stream()
                .then(events.before_content.clone())
                .wait(&gate)
                .then(events.content.clone());
            self.provider.always(reply.wait(&Gate::default()));
            let arrival = RUNTIME.spawn(first_token(caller.turn(&self.with_new(&opening, 100))));
            gate.until_waiting(1);
            let sent = Instant::now();
            gate.open();
            RUNTIME.block_on(arrival).unwrap() - sent
        };
        let timings = side_by_side(
            RUNS,
            || through_hold(&self.gateway.client),
            || through_hold(&self.direct),
        );
        bench::added(
            "first token: provider to client, through the hold",
            timings,
            Duration::from_millis(1),
        );

        self.provider.always(Reply::stream().then(events.joined()));
        for (what, bytes) in [
            ("first token: from the request, with no result", 0),
            ("first token: from the request, a new 1 KB result", 1000),
        ] {
            let from_request = |caller: &Caller| {
                let request = caller.turn(&if bytes == 0 {
                    opening.clone()
                } else {
                    self.with_new(&opening, bytes)
                });
                let sent = Instant::now();
                RUNTIME.block_on(first_token(request)) - sent
            };
            let timings = side_by_side(
                RUNS,
                || from_request(&self.gateway.client),
                || from_request(&self.direct),
            );
            bench::added(what, timings, Duration::from_millis(1));
        }
    }

    /// All are open at once, each with a pending batch of its own, before any may end.
    fn concurrent_streams(&self) {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
        let raised = rustix::process::Rlimit {
            current: limit.maximum,
            ..limit
        };
        rustix::process::setrlimit(rustix::process::Resource::Nofile, raised).unwrap();
        let (gate, events) = (Gate::default(), Outcome::clean().events(Api::Anthropic));
        let start = events.before_content + &events.content;
        self.provider.always(
            Reply::stream()
                .then(start)
                .wait(&gate)
                .then(events.after_content),
        );
        let opening = Conversation::new(Api::Anthropic, true, "go");
        let requests = (0..STREAMS).map(|_| {
            self.gateway
                .client
                .turn(&self.with_new(&opening, NEW_BYTES))
        });
        let (requests, started) = (
            Vec::from_iter(requests.map(Answered::receive)),
            Instant::now(),
        );
        let answers = RUNTIME.spawn(join_all(requests));
        gate.until_waiting(STREAMS);
        gate.open();
        let answers = RUNTIME.block_on(answers).unwrap().into_iter().flatten();
        let clean = answers.filter(|answer| {
            Outcome::read(Api::Anthropic, true, answer.text()) == Some(Outcome::clean())
        });
        let (errors, peak) = (
            STREAMS - clean.count(),
            process::peak_bytes(self.gateway.process.id()) >> 20,
        );
        let figure = format!("{errors} errors, {:.1?}, {peak} MiB", started.elapsed());
        bench::row(
            "500 streams at once, each with a new 230 KB result",
            &figure,
            "0 errors",
            errors == 0,
        );
    }

    fn growth(&self) {
        self.provider
            .always(Reply::of(Api::Anthropic, true, &Outcome::clean()));
        let opening = Conversation::new(Api::Anthropic, true, "grow");
        let one_new = |bytes| self.both_ways(5, || self.with_new(&opening, bytes)).0;
        let many_old = |bytes: usize| {
            let history = (0..bytes / OLD_BYTES).fold(opening.clone(), |mut history, _| {
                history
                    .turns
                    .extend(self.with_new(&opening, OLD_BYTES).turns.drain(1..));
                history
            });
            let body = Bytes::from(history.assistant("Done.").user("More.").body());
            median_of(5, || {
                time(|| Answered::to(self.gateway.client.post(opening.path(), body.clone())))
            })
        };
        // Ten times the bytes may take somewhat over ten times as long, as they leave the caches.
        bench::ratio(
            "growth: one new result of 30 MB / of 3 MB",
            (one_new(30_000_000), one_new(3_000_000)),
            15.0,
        );
        bench::ratio(
            "growth: a history of 30 MB / of 3 MB",
            (many_old(30_000_000), many_old(3_000_000)),
            15.0,
        );
    }
}

/// When the client has the first word of [`Outcome::clean`].
async fn first_token(request: reqwest::RequestBuilder) -> Instant {
    let mut response = request.send().await.unwrap();
    while !String::from_utf8_lossy(&response.chunk().await.unwrap().unwrap()).contains("text_delta")
    {
    }
    let arrived = Instant::now();
    // Reading on keeps the connection for the next run.
    let _ = tokio::time::timeout(Duration::from_millis(5), response.bytes()).await;
    arrived
}
