//! What the gateway adds to a request, against going to the same mock provider directly.

use std::cell::Cell;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use rustix::process::{Resource, getrlimit, setrlimit};
use toolspool_testkit::bench::{self, median_of, side_by_side, time};
use toolspool_testkit::provider::{
    Answered, Api, Caller, Conversation, Gate, Gateway, Outcome, Provider, RUNTIME, Reply,
    build_log,
};
use toolspool_testkit::{process, sandbox};

const OLD_RESULTS: u64 = 17;
const OLD_BYTES: usize = 9_500;
const NEW_BYTES: usize = 230_000;
const SMALL_BYTES: usize = 1000;
const RUNS: usize = 101;
const STREAMS: usize = 500;

struct Bench {
    provider: Provider,
    gateway: Gateway,
    direct: Caller,
    /// The seed of the next result, which makes its call id and its text unique.
    seed: Cell<u64>,
}

fn main() {
    let sandbox = sandbox!();
    let provider = Provider::start();
    let bench = Bench {
        gateway: Gateway::start(&sandbox, &provider, &[]),
        direct: Caller::new(&provider.url),
        provider,
        seed: Cell::new(0),
    };

    for api in Api::ALL {
        bench.turns(api);
        print_disk_floor(sandbox.root());
    }
    bench.small_batch();
    bench.first_token_through_hold();
    bench.first_token_from_request();
    bench::memory("memory, one client", bench.peak_bytes(), 32);
    bench.concurrent_streams();
    bench.growth();
}

/// Prints what a new large result must wait for on this disk: the sync of its original and of that
/// file's directory, and then the sync of its record.
fn print_disk_floor(directory: &Path) {
    let mut log = File::create(directory.join("log")).unwrap();
    let syncs = median_of(RUNS, || {
        let path = directory.join(fastrand::u64(..).to_string());
        time(|| {
            let mut original = File::create_new(path).unwrap();
            original.write_all(&[b'x'; NEW_BYTES]).unwrap();
            original.sync_all().unwrap();
            File::open(directory).unwrap().sync_all().unwrap();
            log.write_all(&[b'x'; SMALL_BYTES]).unwrap();
            log.sync_all().unwrap();
        })
    });
    println!("  the disk's writes and syncs for the 230 KB, alone: {syncs:.2?}");
}

impl Bench {
    /// Returns the gateway's peak memory so far.
    fn peak_bytes(&self) -> u64 {
        process::peak_bytes(self.gateway.process.id())
    }

    fn next_seed(&self) -> u64 {
        let seed = self.seed.get();
        self.seed.set(seed + 1);
        seed
    }

    /// Makes the provider answer every request with a clean stream.
    fn reply_cleanly(&self, api: Api) {
        let reply = Reply::of(api, true, &Outcome::clean());
        self.provider.always(reply);
    }

    /// Adds a result that the gateway has not seen.
    fn with_new(&self, conversation: &Conversation, bytes: usize) -> Conversation {
        let seed = self.next_seed();
        let call_id = format!("call_{seed}x");
        let result = build_log(seed, bytes);
        conversation.clone().round(&[(&call_id, &result)])
    }

    /// Sends each conversation from `next` through the gateway and directly, and returns both medians.
    fn both_ways(
        &self,
        runs: usize,
        mut next: impl FnMut() -> Conversation,
    ) -> (Duration, Duration) {
        let mut ours = Vec::new();
        let mut floor = Vec::new();
        for _ in 0..runs {
            let conversation = next();
            let body = Bytes::from(conversation.body());
            let send = |caller: &Caller, body| {
                let request = caller.post(conversation.path(), body);
                time(|| assert_eq!(Answered::to(request).status, 200))
            };
            ours.push(send(&self.gateway.client, body.clone()));
            floor.push(send(&self.direct, body));
        }
        (bench::median(ours), bench::median(floor))
    }

    fn turns(&self, api: Api) {
        self.reply_cleanly(api);
        let mut history = Conversation::new(api, true, "fix the build");
        for _ in 0..OLD_RESULTS {
            history = self.with_new(&history, OLD_BYTES);
            self.gateway.client.ask(&history);
        }

        let newest = self.with_new(&history, NEW_BYTES);
        let kilobytes = newest.body().len() / 1000;
        let what = format!("{api:?}, {kilobytes} KB: a new result of 230 KB");
        let timings = self.both_ways(RUNS, || self.with_new(&history, NEW_BYTES));
        bench::added(&what, timings, Duration::from_millis(3));

        self.gateway.client.ask(&newest);
        let what = format!("{api:?}: the next turn, with a new result of 1 KB");
        let timings = self.both_ways(RUNS, || self.with_new(&newest, SMALL_BYTES));
        bench::added(&what, timings, Duration::from_micros(600));
    }

    /// Times a batch of many small results.
    fn small_batch(&self) {
        self.reply_cleanly(Api::Anthropic);
        let batch = || {
            let ids: Vec<String> = (0..12)
                .map(|_| format!("call_{}x", self.next_seed()))
                .collect();
            let results: Vec<_> = ids.iter().map(|id| (id.as_str(), "ok")).collect();
            Conversation::new(Api::Anthropic, true, "go").round(&results)
        };
        let timings = self.both_ways(RUNS, batch);
        let target = Duration::from_millis(1);
        bench::added("a new batch of 12 small results", timings, target);
    }

    /// Times the first token from the provider to the client, while a pending batch holds the response.
    fn first_token_through_hold(&self) {
        let timings = side_by_side(
            RUNS,
            || self.time_held_token(&self.gateway.client),
            || self.time_held_token(&self.direct),
        );
        let what = "first token: provider to client, through the hold";
        bench::added(what, timings, Duration::from_millis(1));
    }

    fn time_held_token(&self, caller: &Caller) -> Duration {
        let events = Outcome::clean().events(Api::Anthropic);
        let gate = Gate::default();
        let never_opened = Gate::default();
        let reply = Reply::stream()
            .then(events.before_content)
            .wait(&gate)
            .then(events.content)
            .wait(&never_opened);
        self.provider.always(reply);

        let opening = Conversation::new(Api::Anthropic, true, "go");
        let request = caller.turn(&self.with_new(&opening, 100));
        let arrival = RUNTIME.spawn(first_token(request));
        gate.until_waiting(1);

        let sent = Instant::now();
        gate.open();
        RUNTIME.block_on(arrival).unwrap() - sent
    }

    fn first_token_from_request(&self) {
        let events = Outcome::clean().events(Api::Anthropic);
        self.provider.always(Reply::stream().then(events.joined()));
        let opening = Conversation::new(Api::Anthropic, true, "go");

        for (what, result_bytes) in [
            ("first token: from the request, with no result", None),
            (
                "first token: from the request, a new 1 KB result",
                Some(1000),
            ),
        ] {
            let time_token = |caller: &Caller| {
                let request = match result_bytes {
                    Some(bytes) => caller.turn(&self.with_new(&opening, bytes)),
                    None => caller.turn(&opening),
                };
                let sent = Instant::now();
                RUNTIME.block_on(first_token(request)) - sent
            };
            let timings = side_by_side(
                RUNS,
                || time_token(&self.gateway.client),
                || time_token(&self.direct),
            );
            bench::added(what, timings, Duration::from_millis(1));
        }
    }

    /// Opens many streams, each with a pending batch of its own, before any of them may end.
    fn concurrent_streams(&self) {
        raise_max_open_files();
        let gate = Gate::default();
        let events = Outcome::clean().events(Api::Anthropic);
        let start = events.before_content + &events.content;
        let reply = Reply::stream()
            .then(start)
            .wait(&gate)
            .then(events.after_content);
        self.provider.always(reply);

        let opening = Conversation::new(Api::Anthropic, true, "go");
        let mut requests = Vec::new();
        for _ in 0..STREAMS {
            let conversation = self.with_new(&opening, NEW_BYTES);
            requests.push(Answered::receive(self.gateway.client.turn(&conversation)));
        }

        let started = Instant::now();
        let answers = RUNTIME.spawn(join_all(requests));
        gate.until_waiting(STREAMS);
        gate.open();
        let answers = RUNTIME.block_on(answers).unwrap();

        let clean = answers.into_iter().flatten().filter(is_clean).count();
        let errors = STREAMS - clean;
        let peak_mib = self.peak_bytes() >> 20;
        let figure = format!("{errors} errors, {:.1?}, {peak_mib} MiB", started.elapsed());
        let what = "500 streams at once, each with a new 230 KB result";
        bench::row(what, &figure, "0 errors", errors == 0);
    }

    fn growth(&self) {
        // Ten times the bytes may take somewhat over ten times as long, as they outgrow the CPU's caches.
        const MAX_RATIO: f64 = 15.0;
        self.reply_cleanly(Api::Anthropic);
        let opening = Conversation::new(Api::Anthropic, true, "grow");

        let large = self.time_new_result(&opening, 30_000_000);
        let small = self.time_new_result(&opening, 3_000_000);
        let what = "growth: one new result of 30 MB / of 3 MB";
        bench::ratio(what, (large, small), MAX_RATIO);

        let large = self.time_history(&opening, 30_000_000);
        let small = self.time_history(&opening, 3_000_000);
        let what = "growth: a history of 30 MB / of 3 MB";
        bench::ratio(what, (large, small), MAX_RATIO);
    }

    fn time_new_result(&self, opening: &Conversation, bytes: usize) -> Duration {
        let (ours, _floor) = self.both_ways(5, || self.with_new(opening, bytes));
        ours
    }

    /// Times a turn whose history has about `bytes` bytes of results.
    fn time_history(&self, opening: &Conversation, bytes: usize) -> Duration {
        let mut history = opening.clone();
        for _ in 0..bytes / OLD_BYTES {
            // Adding each round to the short opening avoids copying the whole history every time.
            let mut round = self.with_new(opening, OLD_BYTES);
            history.turns.extend(round.turns.drain(1..));
        }

        let body = Bytes::from(history.assistant("Done.").user("More.").body());
        let send = || Answered::to(self.gateway.client.post(opening.path(), body.clone()));
        median_of(5, || time(send))
    }
}

fn raise_max_open_files() {
    let mut open_files = getrlimit(Resource::Nofile);
    open_files.current = open_files.maximum;
    setrlimit(Resource::Nofile, open_files).unwrap();
}

fn is_clean(answer: &Answered) -> bool {
    Outcome::read(Api::Anthropic, true, answer.text()) == Some(Outcome::clean())
}

/// Sends a request, and returns the time at which the first word of [`Outcome::clean`] arrived.
async fn first_token(request: reqwest::RequestBuilder) -> Instant {
    let mut response = request.send().await.unwrap();
    loop {
        let chunk = response.chunk().await.unwrap().unwrap();
        if String::from_utf8_lossy(&chunk).contains("text_delta") {
            break;
        }
    }
    let arrived = Instant::now();

    // Reading the rest of the response lets the next run reuse the connection.
    let _ = tokio::time::timeout(Duration::from_millis(5), response.bytes()).await;
    arrived
}
