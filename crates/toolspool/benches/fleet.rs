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

/// As in the embedded gateway's benchmark.
const OLD_RESULTS: usize = 17;
const OLD_BYTES: usize = 9_500;
const LARGE_BYTES: usize = 230_000;
const SMALL_BYTES: usize = 4_000;
const RUNS: usize = 101;

const AGENTS: usize = 16;
const TURNS_EACH: usize = 60;

/// Long enough that a whole pipeline is sent before its first answer comes.
const DISTANCE: Duration = Duration::from_millis(30);

struct Bench {
    services: Services,
    sandbox: Sandbox,
    provider: Provider,
    seed: AtomicU64,
}

fn main() {
    let binary =
        std::env::var_os("TOOLSPOOL_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_toolspool").into());
    let (services, sandbox, provider) =
        (Services::alone(), Sandbox::new(binary), Provider::start());
    provider.always(Reply::of(Api::Anthropic, true, &Outcome::clean()));
    let bench = Bench {
        services,
        sandbox,
        provider,
        seed: 0.into(),
    };
    bench.latency();
    bench.round_trips();
    bench.load();
}

impl Bench {
    fn gateway(&self, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Gateway {
        let mut command =
            self.sandbox
                .command(&["gateway", "--listen", "0", "--upstream", &self.provider.url]);
        Gateway::spawn(adjust(command.envs(self.services.variables())))
    }

    fn with_new(&self, conversation: Conversation, bytes: usize) -> Conversation {
        let seed = self.seed.fetch_add(1, Relaxed);
        conversation.round(&[(&format!("call_{seed}x"), &build_log(seed, bytes))])
    }

    /// A conversation that the gateway has seen turn by turn.
    fn history(&self, client: &Caller, turns: usize, bytes: usize) -> Conversation {
        (0..turns).fold(
            Conversation::new(Api::Anthropic, true, "fix the build"),
            |history, _| {
                let history = self.with_new(history, bytes);
                client.ask(&history);
                history
            },
        )
    }

    fn latency(&self) {
        let (gateway, direct) = (
            self.gateway(|command| command),
            Caller::new(&self.provider.url),
        );
        let both_ways = |next: &dyn Fn() -> Conversation| {
            let pair = |_| {
                let (conversation, callers) = (next(), [&gateway.client, &direct]);
                let body = Bytes::from(conversation.body());
                let requests = callers.map(|caller| caller.post(conversation.path(), body.clone()));
                requests
                    .map(|request| time(|| assert_eq!(Answered::to(request).status, 200)))
                    .into()
            };
            let (ours, floor) = (0..RUNS).map(pair).unzip();
            (bench::median(ours), bench::median(floor))
        };
        let history = self.history(&gateway.client, OLD_RESULTS, OLD_BYTES);
        let newest = self.with_new(history.clone(), LARGE_BYTES);
        gateway.client.ask(&newest);
        let next = newest.assistant("It is fixed.").user("Thanks.");
        let what = format!("the next turn, {} KB", next.body().len() / 1000);
        bench::added(&what, both_ways(&|| next.clone()), Duration::from_millis(5));
        for bytes in [SMALL_BYTES, LARGE_BYTES] {
            let (ours, floor) = both_ways(&|| self.with_new(history.clone(), bytes));
            figure(
                &format!("a new result of {} KB", bytes / 1000),
                format!("{ours:.2?} - {floor:.2?} = {:.2?}", ours - floor),
            );
        }
    }

    fn round_trips(&self) {
        let relay = Relay::to(self.services.postgres_port);
        let gateway =
            self.gateway(|command| command.env("TOOLSPOOL_STORE", self.services.url(relay.port)));
        let counts = [10, 300].map(|turns| {
            let newest = self.with_new(self.history(&gateway.client, turns, 100), 100);
            relay.set(Link::Slow(DISTANCE));
            let counts = [newest.clone(), newest.assistant("Done.").user("More.")].map(|turn| {
                relay.take();
                gateway.client.ask(&turn);
                relay.take().round_trips
            });
            relay.set(Link::Up);
            counts
        });
        for (index, what) in ["round trips with a new result", "round trips without one"]
            .into_iter()
            .enumerate()
        {
            let [short, long] = counts.map(|counts| counts[index]);
            bench::row(
                what,
                &format!("{short} after 10 turns, {long} after 300"),
                "equal",
                short == long,
            );
        }
    }

    /// The clients, the provider and both servers share this machine, so the cost of each turn says more than the rate.
    fn load(&self) {
        let gateway = self.gateway(|command| command.args(["--tenant", "load"]));
        let number = |sql: &str| self.services.sql(sql).parse::<f64>().unwrap();
        let costs = || {
            let backends = self
                .services
                .sql("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()");
            let size = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE schemaname ~ 'load'";
            [
                cpu_ms(gateway.process.id()),
                backends
                    .lines()
                    .map(|pid| cpu_ms(pid.parse().unwrap()))
                    .sum(),
                number(size),
                number("SELECT pg_current_wal_lsn() - '0/0'"),
            ]
        };
        let before = costs();
        let elapsed = time(|| {
            std::thread::scope(|scope| {
                for _ in 0..AGENTS {
                    scope.spawn(|| self.history(&gateway.client, TURNS_EACH, SMALL_BYTES));
                }
            });
        });
        let (after, turns) = (costs(), (AGENTS * TURNS_EACH) as f64);
        let [ours, postgres, ledger, log] =
            std::array::from_fn(|index| (after[index] - before[index]) / turns);
        let what = format!("{AGENTS} agents, {TURNS_EACH} turns each, a new 4 KB result in each");
        figure(
            &what,
            format!("{:.0} turns a second", turns / elapsed.as_secs_f64()),
        );
        figure(
            "  CPU for a turn",
            format!("gateway {ours:.2} ms, PostgreSQL {postgres:.2} ms"),
        );
        figure(
            "  bytes for a turn",
            format!("tables {ledger:.0}, write-ahead log {log:.0}"),
        );
        figure(
            "  the gateway's memory",
            format!("{} MiB", process::peak_bytes(gateway.process.id()) >> 20),
        );
    }
}

fn figure(what: &str, figure: String) {
    println!("{what:<58} {figure}");
}

/// User and system time, which Linux counts in hundredths of a second.
fn cpu_ms(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let fields = stat
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace();
    fields
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap() * 10.0)
        .sum()
}
