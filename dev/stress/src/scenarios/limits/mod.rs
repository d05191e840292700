//! Tries each limit at its edge, under a cap on memory and processor time.
//!
//! This scenario also tries very large inputs, and files as editors save them.

mod ages;
mod as_saved;
mod brief_waits;
mod capped;
mod commands;
mod effort;
mod gateway;
mod growth;
mod long_waits;
mod messages;
mod reading;
mod records;
mod relays;
mod views;
mod waiting;
mod workspace;

use crate::check::{Check, FailureContext, KIB, Options};
use crate::clock::FAKETIME;
use crate::threads::in_parallel;

pub const CHECKS: &[Check] = &[
    Check::new("limits/brief_waits", brief_waits::check),
    Check::new("limits/growth", growth::check),
    Check::new("limits/long_waits", long_waits::check).requiring(FAKETIME),
    Check::new("limits/ages", ages::check).requiring(FAKETIME),
    Check::new("limits/records", records::check),
    Check::new("limits/effort", effort::check),
    Check::new("limits/reading", reading::check),
    Check::new("limits/relays", relays::check),
    Check::new("limits/views", views::check),
    Check::new("limits/commands", commands::check),
    Check::new("limits/gateway", gateway::check),
    Check::new("limits/messages", messages::check),
    Check::new("limits/workspace", workspace::check),
    Check::new("limits/as_saved", as_saved::check),
];

/// The default budget of an answer, in bytes.
const BUDGET: usize = 24 * KIB;

/// The maximum number of lines in an answer.
const MAX_LINES: usize = 1999;

/// A label for a limit, which is usually the name of its constant, and the function that tries that limit.
type LimitTest = (&'static str, fn(&Options));

/// Runs the tests at the same time, because many of them only wait. It returns their names.
fn run_tests(options: &Options, always: &[LimitTest], full_form_only: &[LimitTest]) -> String {
    let mut tests = always.to_vec();
    if !options.short {
        tests.extend(full_form_only);
    }

    let names = in_parallel(tests, |(name, test)| {
        let _context = FailureContext(name.into());
        test(options);
        name
    });
    names.join("; ")
}
