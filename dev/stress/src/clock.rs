//! A clock for toolspool's processes, through libfaketime. The machine's is not touched.

use std::process::Command;

use toolspool_testkit::Sandbox;

use crate::check::Need;

/// The loader expands `$LIB`. The `faketime` program is of no use: it fails where a killed process of the same id has
/// left its files in `/dev/shm`.
const PRELOAD: &str = "LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1";

pub const FAKETIME: Need = Need::Tool(
    "LD_PRELOAD='/usr/$LIB/faketime/libfaketimeMT.so.1' FAKETIME='2001-01-01 00:00:00' date | grep 2001",
);

pub struct Clock<'a> {
    sandbox: &'a Sandbox,
    /// As `NAME=VALUE`. With these, a process reads its wall clock and its steady one from here.
    pub variables: [String; 4],
}

impl<'a> Clock<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        let variables = [
            PRELOAD.into(),
            format!(
                "FAKETIME_TIMESTAMP_FILE={}",
                sandbox.write("clock", "+0").display()
            ),
            "FAKETIME_NO_CACHE=1".into(),
            "NO_FAKE_STAT=1".into(),
        ];
        Self { sandbox, variables }
    }

    pub fn drive<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.envs(
            self.variables
                .iter()
                .filter_map(|variable| variable.split_once('=')),
        )
    }

    /// The offset from the true time: `+90` in seconds, or such as `-1h` or `+2d`.
    pub fn set(&self, offset: &str) {
        std::fs::rename(
            self.sandbox.write("next-clock", offset),
            self.sandbox.root().join("clock"),
        )
        .unwrap();
    }
}
