//! What holds for every log.

use std::io;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use toolspool_view::{Input, Kind, Source, View};

use crate::view_of;

#[track_caller]
pub fn assert_faithful(log: &str, view: &View) {
    assert_faithful_from(1, log, view);
}

/// Every line of the view is the line of the log that the notes say it is, or one end of it.
#[track_caller]
pub fn assert_faithful_from(first: usize, log: &str, view: &View) {
    let originals: Vec<&str> = log.lines().collect();
    let (mut next, mut is_inside_line) = (first, false);
    for line in view.text.lines() {
        if let Some(range) = line.strip_prefix("[lines ").or(line.strip_prefix("[line ")) {
            next = range
                .split(' ')
                .next()
                .unwrap()
                .rsplit('-')
                .next()
                .unwrap()
                .parse::<usize>()
                .unwrap()
                + 1;
            is_inside_line = range.contains(" bytes ");
        } else if std::mem::take(&mut is_inside_line)
            && !originals
                .get(next - 1)
                .is_some_and(|next| next.starts_with(line))
            && originals[next - 2].ends_with(line)
        {
            continue;
        } else if !line.ends_with("more like this]") && !line.contains(" bytes cut from ") {
            assert!(
                originals[next - 1].starts_with(line),
                "{line:?} is not line {next}"
            );
            next += 1;
        }
    }
    assert_eq!(next, originals.len() + 1, "{}", view.text);
}

/// Gives at most `most` bytes at each read.
struct Trickle<'a> {
    bytes: &'a [u8],
    most: usize,
}

impl Source for Trickle<'_> {
    fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read_at(&self, offset: u64, buf: &mut [u8]) -> io::Result<usize> {
        let most = self.most.min(buf.len());
        self.bytes.read_at(offset, &mut buf[..most])
    }
}

/// Parts of lines that the rules look for, so that they meet in every order and at every edge.
const PARTS: [&str; 40] = [
    "error",
    "ERROR",
    "Error",
    "failed",
    "exited with ",
    "exit code",
    "The command ",
    "at ",
    "a.rs",
    "line",
    "not",
    "ok",
    "can",
    "0",
    "12",
    ":",
    ": ",
    " ",
    "    ",
    "\t",
    "(",
    ")",
    "] ",
    "=",
    "\"",
    "\":",
    "$ ",
    "E  ",
    "●",
    "✓",
    "é",
    "^",
    "|",
    "____",
    "---- ",
    "warning",
    "Compiling ",
    "2026-03-01T10:00:00Z ",
    "10:00:",
    "TypeError",
];

fn logs() -> impl Strategy<Value = String> {
    let part = proptest::sample::select(&PARTS[..]);
    let line = prop_oneof![20 => proptest::collection::vec(part.clone(), 0..7), 1 => proptest::collection::vec(part, 60..150)];
    let repeated = (line, prop_oneof![9 => Just(1), 1 => 2..60usize])
        .prop_map(|(parts, times)| (parts.concat() + "\n").repeat(times));
    proptest::collection::vec(repeated, 100..300)
        .prop_map(|lines| lines.concat() + "Tests: 1 failed, 2 passed\n")
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_view_is_bounded_faithful_and_the_same_however_it_is_read(log in logs(), budget in 1024..5000usize, most in 1..600usize) {
        let view = view_of(&Input::whole(&log.as_bytes()), budget);
        prop_assert_eq!(&view, &view_of(&Input::whole(&Trickle { bytes: log.as_bytes(), most }), budget));
        prop_assert_eq!(view.kind, Kind::Log);
        prop_assert!(view.text.contains("Tests: 1 failed, 2 passed\n"));
        assert_faithful(&log, &view);
    }
}
