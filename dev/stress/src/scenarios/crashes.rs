//! `kill -9` at random moments, on one store.

use std::collections::HashSet;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::sync::mpsc::channel;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use toolspool_testkit::provider::{
    Answered, Api, Conversation, Gateway, Outcome, POISON, Provider, RUNTIME, build_log, id_in,
};
use toolspool_testkit::{Client, Ran, Sandbox};

use crate::check::{Check, Doing, MIB, Trial};
use crate::doors::{
    self, MOUNT, assert_sound, call, call_id, last_sent, one_result, pipeline, responses,
};
use crate::tree::{self, Process};

pub const CHECKS: &[Check] = &[Check::new("crashes/kills", kills)];

/// Each starts its victim, strikes it, and says whether the kill found it alive.
type Victim = fn(&mut World, &mut Aim) -> bool;

const VICTIMS: [(&str, Victim); 7] = [
    ("run", run),
    ("supervisor", supervisor),
    ("server", server),
    ("wrapper", wrapper),
    ("gateway", gateway),
    ("materialize", materialize),
    ("prune", prune),
];

/// Small, so that small results become views.
const BUDGET: [&str; 2] = ["--budget", "1KiB"];

const FILES: usize = 6;

struct World {
    sandbox: Sandbox,
    random: Rng,
    /// Each id that was given out, with the bytes that its original must start with.
    given: Vec<(String, Vec<u8>)>,
    /// How many of those `read --raw` has been asked for.
    read: usize,
    /// Every batch that the gateway has settled, as one history, and what stood for each result.
    history: Conversation,
    replacements: Vec<String>,
    edits: usize,
}

/// Learns how long a victim's work takes, so that kills fall all over it on any machine.
struct Aim {
    window: Duration,
    random: Rng,
}

impl Aim {
    /// Kills the victim at a random moment of `work`, or just after it: the two factors settle at 23% of the latter.
    fn strike<T: Send>(&mut self, victim: &Process, work: impl FnOnce() -> T + Send) -> (bool, T) {
        let (working, done) = channel();
        std::thread::scope(|scope| {
            let work = scope.spawn(move || (work(), working.send(())).0);
            let was_done = done
                .recv_timeout(self.window.mul_f64(self.random.f64()))
                .is_ok();
            let was_alive = victim.kill();
            self.window = self.window.mul_f64(if was_done { 0.8 } else { 1.07 });
            (was_alive, work.join().unwrap())
        })
    }

    fn strike_command(&mut self, command: Child) -> (bool, Ran) {
        let (_, output) = self.strike(&process(&command), || command.wait_with_output().unwrap());
        (output.status.signal().is_some(), output.into())
    }

    /// Returns the responses that came first.
    fn strike_server(
        &mut self,
        mut client: Client,
        messages: &[Value],
        calls: usize,
    ) -> (bool, Vec<Value>) {
        self.strike(&process(&client.server), || {
            pipeline(&mut client, messages);
            responses(&mut client).take(calls).collect()
        })
    }
}

fn kills(trial: &Trial) -> String {
    let (mut random, history) = (
        trial.random(),
        Conversation::new(Api::Chat, false, "everything"),
    );
    let mut aims = VICTIMS.map(|_| Aim {
        window: Duration::from_millis(30),
        random: random.fork(),
    });
    let (given, replacements) = (Vec::new(), Vec::new());
    let mut world = World {
        sandbox: trial.sandbox(),
        random,
        given,
        read: 0,
        history,
        replacements,
        edits: 0,
    };
    (0..FILES).for_each(|file| {
        drop(
            world
                .sandbox
                .write(format!("project/{file}"), content(file, 0)),
        )
    });
    let kills = trial.pick(42, 1000);
    for kill in 0..kills {
        let ((name, victim), aim) = (
            VICTIMS[kill % VICTIMS.len()],
            &mut aims[kill % VICTIMS.len()],
        );
        let _doing = Doing(format!("kill {kill}, of the {name}"));
        let mut killed = false;
        while !killed {
            killed = victim(&mut world, aim);
            world.check();
        }
    }
    world.read = 0;
    world.check();
    let ids = HashSet::<_>::from_iter(world.given.iter().map(|(id, _)| id));
    format!(
        "{kills} kills; {} distinct ids read back; {} stubs and views replayed",
        ids.len(),
        world.replacements.len()
    )
}

impl World {
    fn check(&mut self) {
        // Each listing is also "the next toolspool process", which ends what a dead supervisor left.
        let runs = || {
            self.sandbox
                .run(&["list"])
                .ok()
                .stdout
                .contains("status=running")
        };
        assert!(
            tree::soon(|| !runs()),
            "a command still runs: {}",
            self.sandbox.run(&["list"]).stdout
        );
        tree::assert_nothing_is_left();
        assert_sound(&self.sandbox);
        for (index, (id, bytes)) in self.given.iter().enumerate() {
            let file = || fs::read(self.sandbox.store().join("originals").join(id)).unwrap();
            let original = if index < self.read {
                file()
            } else {
                self.sandbox.original(id)
            };
            assert!(original.starts_with(bytes), "{id} has changed");
        }
        self.read = self.given.len();

        let provider = Provider::start();
        let gateway = Gateway::start(&self.sandbox, &provider, &[]);
        assert_eq!(gateway.client.ask(&self.history), Outcome::clean());
        assert!(
            last_sent(&provider) == self.replacements,
            "a stub or a view has changed"
        );
    }

    fn input(&mut self) -> String {
        let text = build_log(self.random.u64(..), self.random.usize(2000..60_000));
        self.sandbox.write("input", &text);
        text
    }

    fn spawn(&self, arguments: &[&str]) -> Child {
        self.sandbox
            .command(arguments)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Starts `run`. Half of the commands would never end by themselves.
    fn start_run(&mut self) -> (Child, String) {
        let (text, line) = (
            self.input(),
            if self.random.bool() {
                "cat input"
            } else {
                "cat input; sleep 600 | cat"
            },
        );
        (self.spawn(&["run", "--json", "-c", line]), text)
    }

    /// A receipt acknowledges the bytes that it counts.
    fn note(&mut self, receipt: &Value, text: &str) {
        if let (Some(id), Some(bytes)) = (receipt["id"].as_str(), receipt["stdout_bytes"].as_u64())
        {
            self.given
                .push((id.to_owned(), text[..bytes as usize].into()));
        }
    }

    fn note_printed(&mut self, ran: &Ran, text: &str) {
        self.note(
            &serde_json::from_str::<Value>(&ran.stdout).unwrap_or_default()["receipt"],
            text,
        );
    }
}

fn process(child: &Child) -> Process {
    Process::of(child.id()).unwrap()
}

fn run(world: &mut World, aim: &mut Aim) -> bool {
    let (command, text) = world.start_run();
    let (killed, ran) = aim.strike_command(command);
    world.note_printed(&ran, &text);
    killed
}

fn supervisor(world: &mut World, aim: &mut Aim) -> bool {
    let (command, text) = world.start_run();
    let (owner, mut supervisor) = (process(&command), None);
    while supervisor.is_none() && !owner.ends_within(Duration::ZERO) {
        supervisor = tree::children(command.id()).pop().and_then(Process::of);
    }
    let finish = || Ran::from(command.wait_with_output().unwrap());
    let (killed, ran) = match supervisor {
        Some(supervisor) => aim.strike(&supervisor, finish),
        None => (false, finish()),
    };
    assert!(matches!(ran.code, Some(0 | 125)), "{ran:?}");
    world.note_printed(&ran, &text);
    killed
}

fn server(world: &mut World, aim: &mut Aim) -> bool {
    let text = world.input();
    let mut messages = doors::handshake().to_vec();
    let commands = [
        "cat input",
        "cat input; sleep 600 | cat",
        "setsid sleep 600 & cat input; wait",
        "cat input",
    ];
    messages.extend((1..).zip(commands).map(|(id, line)| {
        call(
            id,
            "run_command",
            json!({"command": line, "until": "E0308"}),
        )
    }));
    let (killed, responses) = aim.strike_server(
        Client::spawn(&mut world.sandbox.command(&["mcp"])),
        &messages,
        commands.len(),
    );
    for response in responses {
        let receipt = &response["result"]["_meta"]["toolspool/receipt"];
        assert!(receipt["id"].is_string(), "{response}");
        world.note(receipt, &text);
    }
    assert!(killed, "the server ended by itself");
    killed
}

fn wrapper(world: &mut World, aim: &mut Aim) -> bool {
    let text = world.input();
    let client = Client::spawn(&mut world.sandbox.command(&doors::wrap(&world.sandbox, &text)));
    let calls = [1, 2, 3].map(|id| call(id, "fetch", json!({})));
    let (killed, responses) = aim.strike_server(client, &calls, calls.len());
    for response in responses {
        let id = id_in(response["result"]["content"][0]["text"].as_str().unwrap());
        world.given.push((
            id.to_owned(),
            doors::served(response["id"].as_u64().unwrap(), &text).into(),
        ));
    }
    assert!(killed, "the wrapper ended by itself");
    killed
}

/// One batch that the provider refuses, and one that it accepts as a view.
fn gateway(world: &mut World, aim: &mut Aim) -> bool {
    let (api, streamed) = (
        Api::ALL[world.random.usize(..Api::ALL.len())],
        world.random.bool(),
    );
    let mut batches = [POISON, "harmless"].map(|start| {
        let number = world.random.u64(..);
        let text = format!("{start}\n{}{start}\n", build_log(number, 1500));
        (one_result(api, streamed, number, &text), number, text)
    });
    world.random.shuffle(&mut batches);
    let provider = Provider::start();
    let victim = Gateway::start(&world.sandbox, &provider, &BUDGET);
    let client = &victim.client;
    let (killed, _) = aim.strike(&process(&victim.process), || {
        batches.iter().try_for_each(|(turn, ..)| {
            RUNTIME
                .block_on(Answered::receive(client.turn(turn)))
                .map(drop)
        })
    });
    let before = Vec::from_iter(provider.take().into_iter().flat_map(|seen| seen.results));

    let provider = Provider::start();
    let successor = Gateway::start(&world.sandbox, &provider, &BUDGET);
    for (turn, number, text) in batches {
        assert_eq!(
            successor.client.ask(&turn),
            Outcome::clean(),
            "the conversation is stuck"
        );
        let (id, replacement) = (call_id(number), last_sent(&provider).remove(0));
        assert_eq!(
            replacement.contains("was withheld"),
            text.contains(POISON),
            "{replacement}"
        );
        for sent in before.iter().filter(|sent| sent.call_id == id) {
            assert!(
                sent.text.contains(POISON) || sent.text == replacement,
                "{} became {replacement}",
                sent.text
            );
            world
                .given
                .push((id_in(&sent.text).to_owned(), text.clone().into()));
        }
        world.history = world
            .history
            .clone()
            .round(&[(&id, &text)])
            .assistant("Noted.");
        world
            .given
            .push((id_in(&replacement).to_owned(), text.into()));
        world.replacements.push(replacement);
    }
    assert!(killed, "the gateway ended by itself");
    killed
}

fn content(file: usize, edit: usize) -> String {
    format!("file {file}, edit {edit}.\n").repeat(100)
}

fn materialize(world: &mut World, aim: &mut Aim) -> bool {
    world.edits += 1;
    let (old, new, project) = (
        world.edits - 1,
        world.edits,
        world.sandbox.root().join("project"),
    );
    let mut client = world.sandbox.mcp(&MOUNT);
    for file in 0..FILES {
        let edit = json!({"path": format!("m/{file}"), "old": content(file, old), "new": content(file, new)});
        let edited = client.call("workspace_edit", edit);
        assert!(!edited.is_error, "{}", edited.text);
    }
    drop(client);
    let holding = |edit| {
        let holds = |file: &usize| {
            fs::read_to_string(project.join(file.to_string())).unwrap() == content(*file, edit)
        };
        (0..FILES).filter(holds).count()
    };

    let arguments = ["workspace", "materialize", MOUNT[0], MOUNT[1]];
    let (killed, _) = aim.strike_command(world.spawn(&arguments));
    assert_eq!(
        holding(old) + holding(new),
        FILES,
        "a file is neither old nor new"
    );
    assert_sound(&world.sandbox);
    let finished = world.sandbox.run(&arguments).ok();
    assert_eq!(
        (holding(new), fs::read_dir(&project).unwrap().count()),
        (FILES, FILES),
        "{}",
        finished.stdout
    );

    let log = world
        .sandbox
        .run(&["workspace", "log", "--last", "2", MOUNT[0], MOUNT[1]])
        .ok()
        .stdout;
    let places = log
        .lines()
        .filter_map(|line| line.split_once("the earlier content is in "));
    let displaced = Vec::from_iter(places.map(|(_, path)| fs::read_to_string(path).unwrap()));
    assert!(
        (0..FILES).all(|file| displaced.contains(&content(file, old))),
        "an earlier content is gone: {log}"
    );
    killed
}

/// Under a cap of one byte, retention takes what is large and spares every other result here.
fn prune(world: &mut World, aim: &mut Aim) -> bool {
    let large = vec![0; MIB + 1];
    let doomed = [(); 3].map(|()| {
        world
            .sandbox
            .run_with_input(&["view", "--json"], &large)
            .id()
    });
    let arguments = ["prune", "--max-store", "1"];
    let (killed, _) = aim.strike_command(world.spawn(&arguments));
    assert_sound(&world.sandbox);
    for id in &doomed {
        let read = world.sandbox.run(&["read", id, "--raw"]);
        assert!(
            read.bytes == large || read.stderr.contains("expired"),
            "{id} is half removed: {}",
            read.stderr
        );
    }
    world.sandbox.run(&arguments).ok();
    world
        .sandbox
        .run(&["read", &doomed[0]])
        .fails_with("expired");
    killed
}
