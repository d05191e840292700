//! One check, and what it is given.

use std::path::PathBuf;

use fastrand::Rng;
use toolspool_testkit::Sandbox;

pub const MIB: usize = 1 << 20;

pub struct Trial {
    pub binary: PathBuf,
    pub seed: u64,
    pub short: bool,
}

impl Trial {
    pub fn sandbox(&self) -> Sandbox {
        Sandbox::new(&self.binary)
    }

    pub fn random(&self) -> Rng {
        Rng::with_seed(self.seed)
    }

    /// The value for the short form, or for the full one.
    pub fn pick<T>(&self, short: T, full: T) -> T {
        if self.short { short } else { full }
    }
}

#[derive(Clone, Copy)]
pub struct Check {
    /// `scenario/check`.
    pub name: &'static str,
    /// Panics if a promise is broken, and else says what it measured.
    pub run: fn(&Trial) -> String,
    pub need: Need,
}

/// What a check asks of the machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// A shell line that must succeed.
    Tool(&'static str),
    /// A mount namespace of its own, in which it is root.
    Mounts,
    /// No other check at the same time, since it compares timings.
    Quiet,
}

impl Check {
    pub const fn new(name: &'static str, run: fn(&Trial) -> String) -> Self {
        Self {
            name,
            run,
            need: Need::Nothing,
        }
    }

    pub const fn needing(self, need: Need) -> Self {
        Self { need, ..self }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name == name || self.name.split('/').next() == Some(name)
    }
}

/// Does the work for all items at once, each in a thread.
pub fn at_once<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(items.into_iter().map(|item| scope.spawn(|| work(item))));
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

/// Names the step at which a check failed.
pub struct Doing(pub String);

impl Drop for Doing {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("at {}", self.0);
        }
    }
}

const MAY_PANIC: &str = "may panic";

/// The test kit panics at any fault, with its cause. Under a fault that was planted, that is an answer.
pub fn message_of_panic<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    let thread = std::thread::Builder::new()
        .name(MAY_PANIC.into())
        .spawn(work)
        .unwrap();
    thread
        .join()
        .map_err(|message| *message.downcast().unwrap())
}

pub fn hide_expected_panics() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().name() != Some(MAY_PANIC) {
            print(panic);
        }
    }));
}
