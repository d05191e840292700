//! What a check is, and the options that it runs with.

use std::path::PathBuf;

use fastrand::Rng;
use toolspool_testkit::Sandbox;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// The command-line options that every check receives.
pub struct Options {
    pub binary: PathBuf,
    pub seed: u64,
    /// The short form uses small counts and sizes, and asserts no timings.
    pub short: bool,
}

impl Options {
    pub fn sandbox(&self) -> Sandbox {
        Sandbox::new(&self.binary)
    }

    /// Returns a new generator, which starts from the seed.
    pub fn random(&self) -> Rng {
        Rng::with_seed(self.seed)
    }

    /// Returns the first value in the short form, and the second in the full form.
    pub fn short_or_full<T>(&self, short: T, full: T) -> T {
        if self.short { short } else { full }
    }
}

#[derive(Clone, Copy)]
pub struct Check {
    /// The name has the form `scenario/check`.
    pub name: &'static str,
    /// This function panics if a promise is broken. Otherwise it returns a summary of what it measured.
    pub run: fn(&Options) -> String,
    pub requirement: Requirement,
}

/// What a check needs from the machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Requirement {
    Nothing,
    /// The check needs a tool, which is present if this shell command succeeds.
    Tool(&'static str),
    /// The check needs its own mount namespace, in which it is root.
    MountNamespace,
    /// The check compares timings, so no other check may run at the same time.
    IdleMachine,
}

impl Check {
    pub const fn new(name: &'static str, run: fn(&Options) -> String) -> Self {
        Self {
            name,
            run,
            requirement: Requirement::Nothing,
        }
    }

    pub const fn requiring(self, requirement: Requirement) -> Self {
        Self {
            requirement,
            ..self
        }
    }

    /// Returns whether `name` is the name of this check or of its scenario.
    pub fn is_named(&self, name: &str) -> bool {
        let scenario = self.name.split('/').next();
        self.name == name || scenario == Some(name)
    }
}

/// Prints the step that a check was at, if a panic drops this value.
pub struct FailureContext(pub String);

impl Drop for FailureContext {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("at {}", self.0);
        }
    }
}
