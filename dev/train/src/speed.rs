//! Measures how long views of logs take in this process.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use toolspool_view::{Budget, Input, render};

use crate::corpus::Case;
use crate::route;

/// The size of a typical long log. The timings of logs of about this size are scaled to it.
const TYPICAL_BYTES: usize = 230_000;

const LARGE_BYTES: usize = 500_000_000;

/// Each timing is the fastest of this many runs.
const RUNS: usize = 5;

/// Prints the timings for logs of a typical size, and for very large ones.
pub fn measure(cases: &[Case]) -> Result<()> {
    measure_typical(cases)?;
    Timing::of(&concatenated(cases))?.print("500 MB of these logs");
    Timing::of(&repeated("INFO served"))?.print("500 MB of one message");
    Timing::of(&repeated("ERROR refused"))?.print("500 MB of one error");
    Ok(())
}

fn measure_typical(cases: &[Case]) -> Result<()> {
    let mut timings = Vec::new();
    for case in cases {
        let bytes = case.log.len();
        if (TYPICAL_BYTES / 2..TYPICAL_BYTES * 2).contains(&bytes) {
            let scale = TYPICAL_BYTES as f64 / bytes as f64;
            timings.push(Timing::of(&case.log)?.scaled(scale));
        }
    }
    timings.sort();

    if let Some(slowest) = timings.last() {
        let median = &timings[timings.len() / 2];
        median.print(&format!("230 KB, the median of {} logs", timings.len()));
        slowest.print("230 KB, the slowest");
    }
    Ok(())
}

/// Joins the logs, again and again, into one of about [`LARGE_BYTES`].
fn concatenated(cases: &[Case]) -> Vec<u8> {
    let mut log = Vec::with_capacity(LARGE_BYTES);
    for case in cases.iter().cycle() {
        if log.len() + case.log.len() > LARGE_BYTES {
            break;
        }
        log.extend_from_slice(&case.log);
    }
    log
}

/// Returns a log of about [`LARGE_BYTES`] whose lines differ only in their numbers.
fn repeated(message: &str) -> Vec<u8> {
    let line = |request: usize| {
        let worker = request % 8;
        let millis = request % 300;
        format!(
            "2026-01-01T10:00:00Z {message} request {request} from worker {worker} in {millis} ms\n"
        )
    };
    let typical_line_bytes = line(1_000_000).len();

    let mut log = Vec::with_capacity(LARGE_BYTES);
    for request in 0..LARGE_BYTES / typical_line_bytes {
        log.extend_from_slice(line(request).as_bytes());
    }
    log
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Timing {
    view: Duration,
    /// The time that it takes only to copy the same bytes and count their lines.
    floor: Duration,
}

impl Timing {
    fn of(log: &[u8]) -> Result<Self> {
        let view = fastest_run(|| {
            let view = render(&Input::whole(&log), Budget::default(), &route())?;
            Ok(view.text.len())
        })?;

        let mut buffer = vec![0; 128 * 1024];
        let floor = fastest_run(|| Ok(copy_and_count_lines(log, &mut buffer)))?;
        Ok(Self { view, floor })
    }

    fn scaled(self, factor: f64) -> Self {
        Self {
            view: self.view.mul_f64(factor),
            floor: self.floor.mul_f64(factor),
        }
    }

    fn print(&self, name: &str) {
        let Self { view, floor } = *self;
        let ratio = view.div_duration_f64(floor);
        println!("{name:32} {view:9.2?}  {ratio:5.1} times the floor of {floor:.2?}");
    }
}

fn copy_and_count_lines(log: &[u8], buffer: &mut [u8]) -> usize {
    let mut lines = 0;
    for block in log.chunks(buffer.len()) {
        let copy = &mut buffer[..block.len()];
        copy.copy_from_slice(block);
        lines += memchr::memchr_iter(b'\n', copy).count();
    }
    lines
}

fn fastest_run(mut work: impl FnMut() -> Result<usize>) -> Result<Duration> {
    let mut fastest = Duration::MAX;
    for _ in 0..RUNS {
        let started = Instant::now();
        black_box(work()?);
        fastest = fastest.min(started.elapsed());
    }
    Ok(fastest)
}
