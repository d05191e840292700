//! What a command adds to a log: two streams, polls, and output that was not kept.

use std::io;
use std::ops::Range;

use toolspool_view::{Input, Source, Stream, Streams};

use crate::{assert_shows, lines, name, view_of};

/// Stdout, with all of stderr written at one point of it.
struct Command {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    at: u64,
}

impl Streams for Command {
    fn alone(&self, stream: Stream) -> Box<dyn Source + '_> {
        Box::new(if stream == Stream::Stdout {
            &self.stdout
        } else {
            &self.stderr
        })
    }

    fn offset_in(&self, stream: Stream, offset: u64) -> io::Result<u64> {
        let of_stderr = offset.saturating_sub(self.at).min(self.stderr.len() as u64);
        Ok(if stream == Stream::Stderr {
            of_stderr
        } else {
            offset - of_stderr
        })
    }

    fn offset_in_whole(&self, stream: Stream, offset: u64) -> io::Result<u64> {
        Ok(match stream {
            Stream::Stderr => self.at + offset,
            Stream::Stdout if offset < self.at => offset,
            Stream::Stdout => offset + self.stderr.len() as u64,
        })
    }
}

#[test]
fn stderr_has_its_share_however_loud_stdout_is() {
    for count in [1500, 25_000] {
        let half = lines(count, |nth| {
            format!("FAILED {} is {}", name(nth), name(nth * 3))
        });
        let stderr = "using the settings of last week\nthe licence runs out today\n";
        let whole = format!("{half}{stderr}{half}").into_bytes();
        let command = Command {
            stdout: half.repeat(2).into(),
            stderr: stderr.into(),
            at: half.len() as u64,
        };
        let view = view_of(
            &Input {
                streams: Some(&command),
                ..Input::whole(&whole)
            },
            2048,
        );
        assert_shows(&view, &[stderr, "FAILED ce is fo"]);
        crate::properties::assert_faithful(str::from_utf8(&whole).unwrap(), &view);
    }
}

#[test]
fn a_poll_keeps_the_line_numbers_of_the_original() {
    let line = |nth| {
        if nth % 2000 == 1000 {
            format!("error: {} is gone", name(nth))
        } else {
            format!("Compiling unit {nth}")
        }
    };
    let (log, before) = (
        lines(4000, line).into_bytes(),
        lines(2000, line).len() as u64,
    );
    let view = view_of(
        &Input {
            range: before..log.len() as u64,
            ..Input::whole(&log)
        },
        4096,
    );
    assert!(
        view.text.starts_with("Compiling unit 2001\n") && !view.text.contains(&line(1000)),
        "{}",
        view.text
    );
    assert_shows(&view, &[&line(3000)]);
    crate::properties::assert_faithful_from(2001, &lines(4000, line), &view);
}

struct Capped {
    bytes: Vec<u8>,
    gap: Range<u64>,
}

impl Source for Capped {
    fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read_at(&self, offset: u64, buf: &mut [u8]) -> io::Result<usize> {
        let end = if offset < self.gap.end {
            self.gap.start
        } else {
            self.len()
        };
        self.bytes[..end as usize].read_at(offset, buf)
    }

    fn line_at(&self, offset: u64) -> io::Result<u64> {
        self.bytes.line_at(offset)
    }

    fn gap(&self) -> Option<Range<u64>> {
        Some(self.gap.clone())
    }
}

#[test]
fn failures_on_both_sides_of_what_was_not_kept_are_shown() {
    for count in [4000, 80_000] {
        let line = |nth| {
            if nth % (count / 10) == 7 {
                format!("error: {} is gone", name(nth))
            } else {
                format!("Compiling unit {nth}")
            }
        };
        let bytes = lines(count, line).into_bytes();
        let gap = bytes.len() as u64 * 45 / 100..bytes.len() as u64 * 55 / 100;
        let view = view_of(&Input::whole(&Capped { bytes, gap }), 4096);
        assert_shows(
            &view,
            &[
                &line(count * 4 / 10 + 7),
                "were not kept",
                &line(count * 6 / 10 + 7),
                &line(count),
            ],
        );
    }
}
