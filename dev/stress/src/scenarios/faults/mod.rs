//! Plants faults in the disk, the ledger, the clock and toolspool's peers. The product has no hooks that simulate them.

mod clients;
mod clock;
mod disk;
mod ledger;
mod scheduling;
mod tracked_store;
mod upstream;
mod workspace;

use toolspool_testkit::Sandbox;
use toolspool_testkit::provider::{Gateway, Provider};

use crate::check::{Check, Options, Requirement};
use crate::clock::FAKETIME;
use crate::turns::write_gateway_settings;

const STRACE: Requirement = Requirement::Tool("strace -f --seccomp-bpf -e trace=fsync true");
const EXFAT: Requirement = Requirement::Tool(
    "PATH=$PATH:/usr/sbin:/sbin; command -v mkfs.exfat && command -v mount.exfat-fuse && test -w /dev/fuse && losetup --find",
);

pub const CHECKS: &[Check] = &[
    Check::new("faults/locked_ledger", ledger::locked),
    Check::new("faults/full_disk", disk::full).requiring(Requirement::MountNamespace),
    Check::new("faults/overflowing_output", disk::overflowing_output)
        .requiring(Requirement::MountNamespace),
    Check::new("faults/removed_store", disk::removed_store),
    Check::new("faults/read_only_store", disk::read_only).requiring(Requirement::MountNamespace),
    Check::new("faults/failing_sync", disk::failing_sync).requiring(STRACE),
    Check::new("faults/corrupt_ledger", ledger::corrupt),
    Check::new("faults/emptied_ledger", ledger::emptied),
    Check::new("faults/deleted_original", disk::deleted_original),
    Check::new("faults/ignored_case", workspace::ignored_case).requiring(EXFAT),
    Check::new("faults/growing_history", workspace::growing_history),
    Check::new("faults/jumping_clock", clock::jumping).requiring(FAKETIME),
    Check::new("faults/late_supervisor", scheduling::late_supervisor).requiring(STRACE),
    Check::new("faults/stalling_upstream", upstream::stalling),
    Check::new("faults/trickling_upstream", upstream::trickling),
    Check::new("faults/dying_upstream", upstream::dying),
    Check::new("faults/deaf_http_client", clients::http_stops_reading),
    Check::new("faults/deaf_mcp_client", clients::mcp_stops_reading),
];

/// Starts a gateway and its provider in a new sandbox. `settings` is the `[gateway]` section of its settings file.
fn start_gateway(options: &Options, settings: &str) -> (Sandbox, Provider, Gateway) {
    let sandbox = options.sandbox();
    write_gateway_settings(&sandbox, settings);
    let provider = Provider::start();
    let gateway = Gateway::start(&sandbox, &provider, &[]);
    (sandbox, provider, gateway)
}
