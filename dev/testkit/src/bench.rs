//! Timing, and printing each figure beside its floor and its target.

use std::time::{Duration, Instant};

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

/// The median of `runs` timings.
pub fn median_of(runs: usize, mut sample: impl FnMut() -> Duration) -> Duration {
    median((0..runs).map(|_| sample()).collect())
}

/// The medians of two timings that take turns, so that a busy moment costs both alike.
pub fn side_by_side(
    runs: usize,
    mut ours: impl FnMut() -> Duration,
    mut floor: impl FnMut() -> Duration,
) -> (Duration, Duration) {
    let (ours, floor) = (0..runs).map(|_| (ours(), floor())).unzip();
    (median(ours), median(floor))
}

/// A time as a multiple of its floor.
pub fn ratio(what: &str, (ours, floor): (Duration, Duration), most: f64) {
    let ratio = ours.as_secs_f64() / floor.as_secs_f64();
    row(
        what,
        &format!("{ours:.2?} / {floor:.2?} = {ratio:.2}x"),
        &format!("{most}x"),
        ratio <= most,
    );
}

/// A time beyond its floor.
pub fn added(what: &str, (ours, floor): (Duration, Duration), most: Duration) {
    let added = ours.saturating_sub(floor);
    row(
        what,
        &format!("{ours:.2?} - {floor:.2?} = {added:.2?}"),
        &format!("{most:?}"),
        added <= most,
    );
}

/// A time with a target of its own, beside its floor.
pub fn duration(what: &str, (ours, floor): (Duration, Duration), most: Duration) {
    row(
        what,
        &format!("{ours:.2?} (floor {floor:.2?})"),
        &format!("{most:?}"),
        ours <= most,
    );
}

pub fn memory(what: &str, bytes: u64, most_mib: u64) {
    row(
        what,
        &format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
        &format!("{most_mib} MiB"),
        bytes <= most_mib << 20,
    );
}

pub fn row(what: &str, figure: &str, target: &str, met: bool) {
    println!(
        "{what:<58} {figure:<36} target {target:<8} {}",
        if met { "met" } else { "MISSED" }
    );
}
