//! Times benchmarks, and prints each figure beside its floor and its target.
//!
//! A floor is the time that comparable work takes without toolspool.

use std::time::{Duration, Instant};

/// Returns how long `work` takes. Dropping its result is not timed.
pub fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let started = Instant::now();
    let outcome = work();
    let elapsed = started.elapsed();
    drop(outcome);
    elapsed
}

pub fn median(mut samples: Vec<Duration>) -> Duration {
    samples.sort();
    samples[samples.len() / 2]
}

/// Takes `runs` timings, and returns their median.
pub fn median_of(runs: usize, mut sample: impl FnMut() -> Duration) -> Duration {
    median((0..runs).map(|_| sample()).collect())
}

/// Returns the medians of two timings. The two alternate, so that a busy moment slows both alike.
pub fn side_by_side(
    runs: usize,
    mut ours: impl FnMut() -> Duration,
    mut floor: impl FnMut() -> Duration,
) -> (Duration, Duration) {
    let mut our_samples = Vec::with_capacity(runs);
    let mut floor_samples = Vec::with_capacity(runs);
    for _ in 0..runs {
        our_samples.push(ours());
        floor_samples.push(floor());
    }
    (median(our_samples), median(floor_samples))
}

/// Prints a time as a multiple of its floor.
pub fn ratio(what: &str, (ours, floor): (Duration, Duration), max: f64) {
    let ratio = ours.as_secs_f64() / floor.as_secs_f64();
    let figure = format!("{ours:.2?} / {floor:.2?} = {ratio:.2}x");
    row(what, &figure, &format!("{max}x"), ratio <= max);
}

/// Prints how much a time exceeds its floor.
pub fn added(what: &str, (ours, floor): (Duration, Duration), max: Duration) {
    let added = ours.saturating_sub(floor);
    let figure = format!("{ours:.2?} - {floor:.2?} = {added:.2?}");
    row(what, &figure, &format!("{max:?}"), added <= max);
}

/// Prints a time whose target does not depend on its floor.
pub fn duration(what: &str, (ours, floor): (Duration, Duration), max: Duration) {
    let figure = format!("{ours:.2?} (floor {floor:.2?})");
    row(what, &figure, &format!("{max:?}"), ours <= max);
}

/// Prints an amount of memory.
pub fn memory(what: &str, bytes: u64, max_mib: u64) {
    let mebibytes = bytes as f64 / f64::from(1 << 20);
    let figure = format!("{mebibytes:.1} MiB");
    let is_met = bytes <= max_mib << 20;
    row(what, &figure, &format!("{max_mib} MiB"), is_met);
}

/// Prints one line of the table.
pub fn row(what: &str, figure: &str, target: &str, is_met: bool) {
    let verdict = if is_met { "met" } else { "MISSED" };
    println!("{what:<58} {figure:<36} target {target:<8} {verdict}");
}
