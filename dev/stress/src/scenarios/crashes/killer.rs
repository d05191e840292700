//! Kills a process at a random moment of its work.

use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::mpsc::channel;
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;
use toolspool_testkit::process::Process;
use toolspool_testkit::{Client, Ran, wait};

use crate::rpc;

const INITIAL_WINDOW: Duration = Duration::from_millis(30);

// The window shrinks after a kill that came too late, and grows after one that came in time. With these factors it
// settles where 23% of the kills come just after the work has finished.
const SHRINK_FACTOR: f64 = 0.8;
const GROW_FACTOR: f64 = 1.07;

/// Learns how long one victim's work takes, so that its kills are spread over all of that work on any machine.
pub struct Killer {
    /// A kill comes at a random time within this long of the start.
    window: Duration,
    random: Rng,
}

/// The result of an attempt to kill a process.
pub struct Attempt<T> {
    /// This is false if the process had already ended by itself.
    pub was_killed: bool,
    pub output: T,
}

impl Killer {
    pub fn new(random: Rng) -> Self {
        Self {
            window: INITIAL_WINDOW,
            random,
        }
    }

    /// Runs `work` in another thread, and kills the victim at a random moment during it or just after it.
    pub fn kill_during<T: Send>(
        &mut self,
        victim: &Process,
        work: impl FnOnce() -> T + Send,
    ) -> Attempt<T> {
        let delay = self.window.mul_f64(self.random.f64());
        let (finished_sender, finished) = channel();

        std::thread::scope(|scope| {
            let worker = scope.spawn(move || {
                let output = work();
                finished_sender.send(()).unwrap();
                output
            });

            let had_finished = finished.recv_timeout(delay).is_ok();
            let was_killed = victim.kill();

            let factor = if had_finished {
                SHRINK_FACTOR
            } else {
                GROW_FACTOR
            };
            self.window = self.window.mul_f64(factor);

            Attempt {
                was_killed,
                output: worker.join().unwrap(),
            }
        })
    }

    /// Kills a command-line process, and returns what it had printed.
    pub fn kill_command(&mut self, child: Child) -> Attempt<Ran> {
        let victim = process_of(&child);
        let output = self.kill_during(&victim, || wait::for_output(child)).output;
        Attempt {
            was_killed: output.status.signal().is_some(),
            output: output.into(),
        }
    }

    /// Sends messages, of which `calls` are tool calls, and kills the server. It returns the responses that arrived.
    pub fn kill_server(
        &mut self,
        mut client: Client,
        messages: &[Value],
        calls: usize,
    ) -> Attempt<Vec<Value>> {
        let victim = process_of(&client.server);
        self.kill_during(&victim, || {
            rpc::send_all(&mut client, messages);
            let mut responses = Vec::new();
            while responses.len() < calls
                && let Some(response) = rpc::next_response(&mut client)
            {
                responses.push(response);
            }
            responses
        })
    }
}

pub fn process_of(child: &Child) -> Process {
    Process::open(child.id()).unwrap()
}
