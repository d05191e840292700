//! Shifts the time that toolspool's processes see, through libfaketime. The machine's clock does not change.

use std::process::Command;

use toolspool_testkit::Sandbox;

use crate::check::Requirement;

/// The dynamic loader expands `$LIB`. The library is preloaded directly, because the `faketime` program fails if a
/// killed process with the same id has left its files in `/dev/shm`.
const PRELOAD: &str = "LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1";

pub const FAKETIME: Requirement = Requirement::Tool(
    "LD_PRELOAD='/usr/$LIB/faketime/libfaketimeMT.so.1' FAKETIME='2001-01-01 00:00:00' date | grep 2001",
);

pub struct FakeClock<'a> {
    sandbox: &'a Sandbox,
    /// A process with these `NAME=VALUE` variables takes both its wall clock and its monotonic clock from this one.
    pub variables: [String; 4],
}

impl<'a> FakeClock<'a> {
    /// Returns a clock that shows the true time until it is [`set`](Self::set).
    pub fn new(sandbox: &'a Sandbox) -> Self {
        let offset_file = sandbox.write("clock", "+0");
        let variables = [
            PRELOAD.into(),
            format!("FAKETIME_TIMESTAMP_FILE={}", offset_file.display()),
            "FAKETIME_NO_CACHE=1".into(),
            "NO_FAKE_STAT=1".into(),
        ];
        Self { sandbox, variables }
    }

    /// Makes the command's process use this clock.
    pub fn apply_to(&self, command: &mut Command) {
        for variable in &self.variables {
            let (name, value) = variable.split_once('=').unwrap();
            command.env(name, value);
        }
    }

    /// Sets the offset from the true time, such as `+90` (seconds), `-1h` or `+2d`.
    pub fn set(&self, offset: &str) {
        // The file is replaced by a rename, so that no process reads it half written.
        let next = self.sandbox.write("next-clock", offset);
        std::fs::rename(next, self.sandbox.root().join("clock")).unwrap();
    }
}
