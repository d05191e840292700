//! What goes into a view, and what comes out.

use std::fmt::Display;
use std::io;
use std::ops::Range;

use crate::log::{Model, TRAINED};
use crate::source::{at_most, read};
use crate::{Kind, Place, Route, Source, Stream, Streams, note};

/// The output to be viewed.
#[derive(Clone)]
pub struct Input<'a> {
    /// The original. For a command, it has both streams in the order in which they arrived.
    pub source: &'a dyn Source,
    /// The bytes to view. A poll views only the new output, with the original's line numbers.
    pub range: Range<u64>,
    /// The two streams apart. Only a command that wrote to stderr needs them.
    pub streams: Option<&'a dyn Streams>,
    /// Whether the tool failed, which suggests that the output holds an explanation.
    pub failed: bool,
}

impl Input<'_> {
    /// Views all of `source`, as one stream from a tool that did not fail.
    pub fn whole(source: &dyn Source) -> Input<'_> {
        Input {
            source,
            range: 0..source.len(),
            streams: None,
            failed: false,
        }
    }
}

/// The bounded text that a model receives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    /// The chosen parts of the output, and the notes on what was left out.
    pub text: String,
    /// The kind of output that the view was made for.
    pub kind: Kind,
    /// Whether some text was cut or overwritten.
    pub elided: bool,
    /// Whether invalid bytes were replaced or left out.
    pub lossy: bool,
    /// The bytes of the source that `text` shows, in order.
    pub shown: Vec<Range<u64>>,
}

impl View {
    pub(crate) fn empty(kind: Kind) -> View {
        View {
            text: String::new(),
            kind,
            elided: false,
            lossy: false,
            shown: Vec::new(),
        }
    }

    /// Records a span that starts no earlier than those before it.
    pub(crate) fn show(&mut self, span: Range<u64>) {
        match self.shown.last_mut() {
            Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
            _ => self.shown.push(span),
        }
    }

    /// Adds the view of another part of the same source, starting on a new line.
    pub(crate) fn append(&mut self, other: View) {
        if !self.text.is_empty() && !other.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        self.text += &other.text;
        self.elided |= other.elided;
        self.lossy |= other.lossy;

        let mut spans = [std::mem::take(&mut self.shown), other.shown].concat();
        spans.retain(|span| !span.is_empty());
        spans.sort_by_key(|span| span.start);
        for span in spans {
            self.show(span);
        }
    }
}

/// What one kind's view is made from: all of an [`Input`], a part of it, or one of its streams.
#[derive(Clone)]
pub(crate) struct Subject<'a> {
    pub source: &'a dyn Source,
    pub range: Range<u64>,
    /// Present when `source` is one stream alone.
    pub stream: Option<Stream>,
    /// Present when `source` is the text of the JSON string at this pointer.
    pub pointer: Option<&'a str>,
    /// Whether `source` is the [plain text](crate::plain_text) of what the other fields choose.
    pub is_plain: bool,
    pub failed: bool,
    pub route: &'a Route,
    /// The weights that rank the lines of a log. Only the trainer uses others than [`TRAINED`].
    pub model: &'a Model,
}

impl<'a> Subject<'a> {
    pub fn of(input: &Input<'a>, route: &'a Route) -> Subject<'a> {
        Subject {
            source: input.source,
            range: input.range.start..input.range.end.min(input.source.len()),
            stream: None,
            pointer: None,
            is_plain: false,
            failed: input.failed,
            route,
            model: &TRAINED,
        }
    }

    /// Another range of the same source.
    pub fn part(&self, range: Range<u64>) -> Subject<'a> {
        Subject {
            range,
            ..self.clone()
        }
    }

    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// The first `most` bytes.
    pub fn start(&self, most: usize) -> io::Result<Vec<u8>> {
        read(
            self.source,
            self.range.start..self.range.start + at_most(most, &self.range) as u64,
        )
    }

    /// The note that says what was left out in all, and how to read `place`.
    pub fn closing_note(&self, total: impl Display, place: Place) -> String {
        // A pointer leads to the same value with or without the envelope around its document.
        let place = Place {
            stream: self.stream,
            plain: self.is_plain && place.pointer.is_none(),
            pointer: place.pointer.or(self.pointer.map(str::to_owned)),
            ..place
        };
        note(format_args!("{total}; {}", self.route.way_to(&place)))
    }

    /// The closing note when nothing is missing but overwritten text, which starts in `line`.
    pub fn overwritten_note(&self, line: u64) -> String {
        self.closing_note(
            "overwritten text cut",
            Place {
                lines: Some(line..=line),
                ..Place::default()
            },
        )
    }
}
