//! Chooses the view for an input.

use std::io;
use std::ops::Range;

use crate::envelope::Envelope;
use crate::kind::{SAMPLE, Structure};
use crate::outline::Outline;
use crate::source::{lost, read};
use crate::text::clean::as_plain;
use crate::text::{Extent, Lines, Piece};
use crate::{
    Budget, Input, Kind, Place, Route, Stream, Streams, Subject, View, document, is_utf16, json,
    log, note,
};

/// Progress frames can clean down to almost nothing. Past this size it is not worth a pass to find out.
const MAX_CLEANED_WHOLE: u64 = 16 << 20;

/// In a log, the lesser stream is sure of one part in this many, so the other cannot crowd it out.
const LESSER_STREAM_PARTS: usize = 4;

/// The view of `input` within `budget`. It has no receipt line: the caller adds that.
pub fn render(input: &Input, budget: Budget, route: &Route) -> io::Result<View> {
    let subject = &Subject::of(input, route);
    let view = match input.streams {
        Some(streams) if !subject.range.is_empty() => two_streams(subject, streams, budget)?,
        _ => one_stream(subject, budget)?,
    };
    if budget.holds(view.text.as_bytes()) {
        return Ok(view);
    }
    Ok(View {
        text: last_resort(subject, budget),
        elided: true,
        ..View::empty(view.kind)
    })
}

pub(crate) fn one_stream(subject: &Subject, budget: Budget) -> io::Result<View> {
    if subject.range.is_empty() {
        return Ok(View::empty(Kind::Text));
    }
    if let Some(envelope) = Envelope::of(subject, budget)?
        && let Some(view) = envelope.render(subject, budget)?
        && budget.holds(view.text.as_bytes())
    {
        return Ok(view);
    }
    let sample = subject.start(SAMPLE)?;
    let structure = Structure::of(&sample);
    if let Some(view) = whole(subject, budget, structure)? {
        let kind = Kind::of_whole(structure, &sample, subject.failed)?;
        return Ok(View { kind, ..view });
    }
    if let Some(structure) = structure
        && let Some(view) = structure.render(subject, budget)?
        && budget.holds(view.text.as_bytes())
    {
        return Ok(view);
    }
    let outline = Outline::read(subject.source, subject.range.clone())?;
    // JSON that is cut short or too deep is no log, whatever words it holds.
    let is_json = structure == Some(Structure::Json) && !json::is_interrupted(subject)?;
    if !is_json && log::is_log(&outline, subject.failed) {
        return log::render(subject, &outline, budget, &[]);
    }
    document::render(subject, &outline, budget)
}

/// A log keeps its streams in arrival order. Anything else is stdout's view, then stderr's.
fn two_streams(both: &Subject, streams: &dyn Streams, budget: Budget) -> io::Result<View> {
    let sources = [Stream::Stdout, Stream::Stderr].map(|stream| streams.alone(stream));
    let alone = |stream: Stream| -> io::Result<Subject> {
        let start = streams.offset_in(stream, both.range.start)?;
        Ok(Subject {
            source: &*sources[stream as usize],
            range: start..streams.offset_in(stream, both.range.end)?,
            stream: Some(stream),
            ..both.clone()
        })
    };
    let stdout = alone(Stream::Stdout)?;
    let stderr = alone(Stream::Stderr)?;
    // UTF-16 can be decoded only apart from the other stream, even if that is silent now.
    let is_mixed = sources.iter().all(|source| !source.is_empty())
        && (is_utf16(stdout.source)? || is_utf16(stderr.source)?);
    if !is_mixed && (stdout.range.is_empty() || stderr.range.is_empty()) {
        return one_stream(both, budget);
    }
    // An envelope can be opened only in its own stream.
    if Envelope::of(&stdout, budget)?.is_some() || Envelope::of(&stderr, budget)?.is_some() {
        return streams_apart(streams, &stdout, &stderr, budget);
    }

    let sample = stdout.start(SAMPLE)?;
    let structure = Structure::of(&sample);
    if let Some(view) = whole(both, budget, structure)? {
        let kind = Kind::of_whole(structure, &sample, both.failed)?;
        return Ok(View { kind, ..view });
    }
    if structure.is_none()
        && let outline = Outline::read(both.source, both.range.clone())?
        && log::is_log(&outline, both.failed)
    {
        let is_stderr_lesser = stderr.size() <= both.size() / 2;
        let (stream, lesser) = if is_stderr_lesser {
            (Stream::Stderr, &stderr)
        } else {
            (Stream::Stdout, &stdout)
        };
        let mut required = log::shown_lines(lesser, budget.share(1, LESSER_STREAM_PARTS))?;
        for offset in &mut required {
            *offset = streams.offset_in_whole(stream, *offset)?;
        }
        return log::render(both, &outline, budget, &required);
    }
    streams_apart(streams, &stdout, &stderr, budget)
}

/// Stderr is sure of a third, and each stream may use what the other leaves.
fn streams_apart(
    streams: &dyn Streams,
    stdout: &Subject,
    stderr: &Subject,
    budget: Budget,
) -> io::Result<View> {
    let heading = note(Stream::Stderr);
    let budget = budget.after(&heading).less(1, 0);
    let mut second = one_stream(stderr, budget.share(1, 3))?;
    let mut first = one_stream(stdout, budget.after(&second.text))?;
    if second.elided {
        second = one_stream(stderr, budget.after(&first.text))?;
    }

    for (stream, part) in [(Stream::Stdout, &mut first), (Stream::Stderr, &mut second)] {
        for span in std::mem::take(&mut part.shown) {
            push_in_whole(streams, stream, span, &mut part.shown)?;
        }
    }
    second.text.insert_str(0, &heading);
    first.append(second);
    Ok(first)
}

/// Pushes the places that a span of one stream has among the bytes of both. A span that the other
/// stream interrupts is halved until each part is unbroken.
fn push_in_whole(
    streams: &dyn Streams,
    stream: Stream,
    span: Range<u64>,
    spans: &mut Vec<Range<u64>>,
) -> io::Result<()> {
    if span.is_empty() {
        return Ok(());
    }
    let start = streams.offset_in_whole(stream, span.start)?;
    let end = streams.offset_in_whole(stream, span.end - 1)? + 1;
    if end - start <= span.end - span.start {
        spans.push(start..end);
        return Ok(());
    }
    let middle = span.start.midpoint(span.end);
    push_in_whole(streams, stream, span.start..middle, spans)?;
    push_in_whole(streams, stream, middle..span.end, spans)
}

/// All of the text, if it fits and is not binary: byte for byte when it is plain, or else cleaned.
fn whole(
    subject: &Subject,
    budget: Budget,
    structure: Option<Structure>,
) -> io::Result<Option<View>> {
    if structure == Some(Structure::Binary) || lost(subject.source, &subject.range).is_some() {
        return Ok(None);
    }
    let mut view = View::empty(Kind::Text);
    if subject.size() <= budget.bytes() as u64 {
        let bytes = subject.start(budget.bytes())?;
        if let Some(text) = as_plain(&bytes) {
            view.show(subject.range.clone());
            return Ok(budget.holds(&bytes).then(|| View {
                text: text.to_owned(),
                ..view
            }));
        }
    } else if subject.size() > MAX_CLEANED_WHOLE {
        return Ok(None);
    }

    let mut overwritten = None;
    let mut left = budget;
    let mut lines = Lines::new(subject.source, subject.range.clone())?;
    while let Some(line) = lines.next()? {
        let piece = Piece::of(subject.source, &line, left.bytes())?;
        if piece.extent != Extent::Whole || left.lines() == 0 {
            return Ok(None);
        }
        left = left.less(piece.text.len() + 1, 1);
        view.text.extend([&piece.text, "\n"]);
        view.lossy |= piece.lossy;
        view.show(piece.shown());
        overwritten = overwritten.or(piece.overwritten.then_some(piece.number));
    }
    if let Some(line) = overwritten {
        view.elided = true;
        view.text += &subject.overwritten_note(line);
    } else if read(subject.source, subject.range.end - 1..subject.range.end)? != b"\n" {
        view.text.pop();
    }
    Ok(budget.holds(view.text.as_bytes()).then_some(view))
}

/// For a budget too small even for the notes.
fn last_resort(subject: &Subject, budget: Budget) -> String {
    let size = subject.size();
    let with_call = subject.closing_note(format_args!("{size} bytes cut"), Place::default());
    let notes = [with_call, note(format_args!("{size} bytes cut"))];
    notes
        .into_iter()
        .find(|note| budget.holds(note.as_bytes()))
        .unwrap_or_default()
}
