//! What a gateway on a shared store adds to a request, and what a turn costs the servers. It needs `.ci/services`.

use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use toolspool_testkit::bench::{self, time};
use toolspool_testkit::provider::{
    Answered, Api, Caller, Conversation, Gateway, Outcome, Provider, Reply, build_log,
};
use toolspool_testkit::relay::{Link, Relay};
use toolspool_testkit::services::Services;
use toolspool_testkit::{Sandbox, process};

// The history and the large result are the same as in the embedded gateway's benchmark.
const OLD_RESULTS: usize = 17;
const OLD_BYTES: usize = 9_500;
const LARGE_BYTES: usize = 230_000;
const SMALL_BYTES: usize = 4_000;
const RUNS: usize = 101;

const AGENTS: usize = 16;
const TURNS_EACH: usize = 60;

/// This delay is long enough for a whole pipeline to be sent before its first answer comes.
const LINK_DELAY: Duration = Duration::from_millis(30);

struct Bench {
    services: Services,
    sandbox: Sandbox,
    provider: Provider,
    /// The seed of the next result, which makes its call id and its text unique.
    seed: AtomicU64,
}

/// The round trips to PostgreSQL that a turn takes.
struct RoundTrips {
    with_new_result: usize,
    without_new_result: usize,
}

/// Running totals of what the gateway and PostgreSQL have used.
struct Usage {
    gateway_cpu_ms: f64,
    postgres_cpu_ms: f64,
    table_bytes: f64,
    wal_bytes: f64,
}

fn main() {
    let binary =
        std::env::var_os("TOOLSPOOL_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_toolspool").into());
    let bench = Bench {
        services: Services::alone(),
        sandbox: Sandbox::new(binary),
        provider: Provider::start(),
        seed: AtomicU64::new(0),
    };
    let reply = Reply::of(Api::Anthropic, true, &Outcome::clean());
    bench.provider.always(reply);

    bench.latency();
    bench.round_trips();
    bench.load();
}

impl Bench {
    fn gateway_command(&self) -> Command {
        let arguments = ["gateway", "--listen", "0", "--upstream", &self.provider.url];
        let mut command = self.sandbox.command(&arguments);
        command.envs(self.services.variables());
        command
    }

    /// Adds a result that the gateway has not seen.
    fn with_new(&self, conversation: Conversation, bytes: usize) -> Conversation {
        let seed = self.seed.fetch_add(1, Relaxed);
        conversation.round(&[(&format!("call_{seed}x"), &build_log(seed, bytes))])
    }

    /// Returns a conversation that the gateway has seen turn by turn.
    fn history(&self, client: &Caller, turns: usize, bytes: usize) -> Conversation {
        let mut history = Conversation::new(Api::Anthropic, true, "fix the build");
        for _ in 0..turns {
            history = self.with_new(history, bytes);
            client.ask(&history);
        }
        history
    }

    fn latency(&self) {
        let gateway = Gateway::spawn(&mut self.gateway_command());
        let direct = Caller::new(&self.provider.url);
        let history = self.history(&gateway.client, OLD_RESULTS, OLD_BYTES);
        let newest = self.with_new(history.clone(), LARGE_BYTES);
        gateway.client.ask(&newest);

        let next = newest.assistant("It is fixed.").user("Thanks.");
        let what = format!("the next turn, {} KB", next.body().len() / 1000);
        let timings = both_ways(&gateway.client, &direct, || next.clone());
        bench::added(&what, timings, Duration::from_millis(5));

        for bytes in [SMALL_BYTES, LARGE_BYTES] {
            let next = || self.with_new(history.clone(), bytes);
            let (ours, floor) = both_ways(&gateway.client, &direct, next);
            let what = format!("a new result of {} KB", bytes / 1000);
            let added = ours - floor;
            figure(&what, format!("{ours:.2?} - {floor:.2?} = {added:.2?}"));
        }
    }

    fn round_trips(&self) {
        let relay = Relay::to(self.services.postgres_port);
        let mut command = self.gateway_command();
        command.env("TOOLSPOOL_STORE", self.services.url(relay.port));
        let gateway = Gateway::spawn(&mut command);

        let short = self.round_trips_after(10, &gateway.client, &relay);
        let long = self.round_trips_after(300, &gateway.client, &relay);
        let print = |what, short: usize, long: usize| {
            let figure = format!("{short} after 10 turns, {long} after 300");
            bench::row(what, &figure, "equal", short == long);
        };
        print(
            "round trips with a new result",
            short.with_new_result,
            long.with_new_result,
        );
        print(
            "round trips without one",
            short.without_new_result,
            long.without_new_result,
        );
    }

    /// Counts the round trips of the two turns that follow a history of `turns` turns.
    fn round_trips_after(&self, turns: usize, client: &Caller, relay: &Relay) -> RoundTrips {
        let history = self.history(client, turns, 100);
        let newest = self.with_new(history, 100);
        let next = newest.clone().assistant("Done.").user("More.");
        let count = |turn: &Conversation| {
            // Taking the relay's counts resets them.
            relay.take();
            client.ask(turn);
            relay.take().round_trips
        };

        relay.set(Link::Slow(LINK_DELAY));
        let round_trips = RoundTrips {
            with_new_result: count(&newest),
            without_new_result: count(&next),
        };
        relay.set(Link::Up);
        round_trips
    }

    /// The clients, the provider and both servers share this machine, so the cost of each turn says more than the rate.
    fn load(&self) {
        let gateway = Gateway::spawn(self.gateway_command().args(["--tenant", "load"]));
        let before = self.usage(&gateway);
        let elapsed = time(|| {
            std::thread::scope(|scope| {
                for _ in 0..AGENTS {
                    scope.spawn(|| self.history(&gateway.client, TURNS_EACH, SMALL_BYTES));
                }
            });
        });
        let after = self.usage(&gateway);

        let turns = (AGENTS * TURNS_EACH) as f64;
        let rate = turns / elapsed.as_secs_f64();
        let what = format!("{AGENTS} agents, {TURNS_EACH} turns each, a new 4 KB result in each");
        figure(&what, format!("{rate:.0} turns a second"));

        let gateway_ms = (after.gateway_cpu_ms - before.gateway_cpu_ms) / turns;
        let postgres_ms = (after.postgres_cpu_ms - before.postgres_cpu_ms) / turns;
        let cpu = format!("gateway {gateway_ms:.2} ms, PostgreSQL {postgres_ms:.2} ms");
        figure("  CPU for a turn", cpu);

        let table_bytes = (after.table_bytes - before.table_bytes) / turns;
        let wal_bytes = (after.wal_bytes - before.wal_bytes) / turns;
        let bytes = format!("tables {table_bytes:.0}, write-ahead log {wal_bytes:.0}");
        figure("  bytes for a turn", bytes);

        let peak_mib = process::peak_bytes(gateway.process.id()) >> 20;
        figure("  the gateway's memory", format!("{peak_mib} MiB"));
    }

    fn usage(&self, gateway: &Gateway) -> Usage {
        let select_backends = "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()";
        let select_size = "SELECT sum(pg_total_relation_size(relid))
            FROM pg_stat_user_tables WHERE schemaname ~ 'load'";
        let number = |sql: &str| self.services.sql(sql).parse::<f64>().unwrap();

        let backends = self.services.sql(select_backends);
        let backend_pids = backends.lines().map(|pid| pid.parse().unwrap());
        Usage {
            gateway_cpu_ms: cpu_ms(gateway.process.id()),
            postgres_cpu_ms: backend_pids.map(cpu_ms).sum(),
            table_bytes: number(select_size),
            wal_bytes: number("SELECT pg_current_wal_lsn() - '0/0'"),
        }
    }
}

/// Sends each conversation from `next` through the gateway and directly, and returns both medians.
fn both_ways(
    gateway: &Caller,
    direct: &Caller,
    next: impl Fn() -> Conversation,
) -> (Duration, Duration) {
    let send = |request| time(|| assert_eq!(Answered::to(request).status, 200));
    let mut ours = Vec::new();
    let mut floor = Vec::new();
    for _ in 0..RUNS {
        let conversation = next();
        let body = Bytes::from(conversation.body());
        let gateway_request = gateway.post(conversation.path(), body.clone());
        let direct_request = direct.post(conversation.path(), body.clone());
        ours.push(send(gateway_request));
        floor.push(send(direct_request));
    }
    (bench::median(ours), bench::median(floor))
}

/// Prints a figure that has no target.
fn figure(what: &str, figure: String) {
    println!("{what:<58} {figure}");
}

/// Returns a process's user and system time, or 0 if the process has ended.
fn cpu_ms(pid: u32) -> f64 {
    const MS_PER_TICK: f64 = 10.0;
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let Some((_, after_name)) = stat.rsplit_once(')') else {
        return 0.0;
    };

    // `utime` and `stime` are the twelfth and thirteenth fields after the process's name.
    let times = after_name.split_whitespace().skip(11).take(2);
    times
        .map(|ticks| ticks.parse::<f64>().unwrap() * MS_PER_TICK)
        .sum()
}
