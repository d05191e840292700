//! An embedded store that a released toolspool wrote opens, whole, in this one.
//!
//! `fixtures/README.md` says where the stores come from. The shared one is tested in `tests/fleet`.

mod contents;
mod fixture;
mod ledger;
mod migration;
mod workspace;

use std::process::Command;

use toolspool_testkit::{Sandbox, sandbox};

use fixture::{Cli, Fixture};

impl Cli for Sandbox {
    fn command(&self, arguments: &[&str]) -> Command {
        Sandbox::command(self, arguments)
    }
}

fn format_1() -> Fixture {
    Fixture::load("format-1/embedded")
}

/// Returns a sandbox whose store is a copy of the fixture's, still in format 1.
fn old_store() -> Sandbox {
    let sandbox = sandbox!();
    format_1().copy("store", &sandbox.store());
    fixture::suspend_retention(&sandbox);
    sandbox
}
