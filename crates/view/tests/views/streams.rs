use std::io;

use toolspool_view::{Input, Kind, Source, Stream, Streams, View};

use crate::json::document_in;
use crate::{assert_shows, budget, lines, prose, view_of};

/// A command that wrote all of stderr in the middle of stdout.
pub struct Command {
    pub whole: Vec<u8>,
    alone: [Vec<u8>; 2],
    stderr_at: u64,
}

impl Command {
    pub fn new(stdout: &[u8], stderr: &[u8]) -> Command {
        let at = stdout[..stdout.len() / 2]
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |at| at + 1);
        let whole = [&stdout[..at], stderr, &stdout[at..]].concat();
        Command {
            whole,
            alone: [stdout.to_vec(), stderr.to_vec()],
            stderr_at: at as u64,
        }
    }

    pub fn input(&self) -> Input<'_> {
        Input {
            streams: Some(self),
            ..Input::whole(&self.whole)
        }
    }
}

impl Streams for Command {
    fn alone(&self, stream: Stream) -> Box<dyn Source + '_> {
        Box::new(&self.alone[stream as usize])
    }

    fn offset_in(&self, stream: Stream, offset: u64) -> io::Result<u64> {
        let of_stderr = offset
            .saturating_sub(self.stderr_at)
            .min(self.alone[1].len() as u64);
        Ok(if stream == Stream::Stderr {
            of_stderr
        } else {
            offset - of_stderr
        })
    }

    fn offset_in_whole(&self, stream: Stream, offset: u64) -> io::Result<u64> {
        Ok(match stream {
            Stream::Stderr => self.stderr_at + offset,
            Stream::Stdout if offset < self.stderr_at => offset,
            Stream::Stdout => offset + self.alone[1].len() as u64,
        })
    }
}

fn view(stdout: &str, stderr: &str) -> View {
    view_of(
        &Command::new(stdout.as_bytes(), stderr.as_bytes()).input(),
        budget(2048),
    )
}

#[test]
fn streams_that_fit_stay_in_arrival_order() {
    assert_eq!(
        view("one\ntwo\nthree\n", "oops\n").text,
        "one\noops\ntwo\nthree\n"
    );
}

#[test]
fn the_kind_is_that_of_stdout_and_stderr_follows() {
    let view = view(
        &format!("[\n{}0]", lines(5000, |at| format!("{at},"))),
        "warning: deprecated\n",
    );
    assert_eq!(document_in(&view)[0], 1);
    assert!(
        view.text.ends_with("[stderr]\nwarning: deprecated\n"),
        "{}",
        view.text
    );
    assert_shows(&view, &["--stream stdout --pointer /"]);
}

#[test]
fn stderr_has_a_share_beside_start_and_end() {
    let view = view(&prose(2000), &prose(900).replace("quiet", "noisy"));
    assert_eq!(view.kind, Kind::Text);
    assert_shows(
        &view,
        &[
            "sentence 2000 of a long and quiet",
            "sentence 900 of a long and noisy",
            "--stream stderr --lines",
        ],
    );
}
