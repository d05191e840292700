//! Binary output is described, and not shown.

use std::io;
use std::ops::Range;

use crate::kind::SAMPLE;
use crate::source::{at_most, read};
use crate::text::clean::ESCAPE;
use crate::{Kind, Place, Source, Subject, View};

/// Fewer stray controls than this are an accident in text, however short it is.
const MIN_CONTROLS: usize = 4;

/// Valid UTF-8 is binary only if it has this many controls, and they are most of it.
const MIN_CONTROLS_IN_UTF8: usize = 16;

/// What the first bytes of common formats say.
const SIGNATURES: [(&[u8], &str); 9] = [
    (b"\x89PNG\r\n", "PNG image"),
    (b"\xff\xd8\xff", "JPEG image"),
    (b"GIF8", "GIF image"),
    (b"%PDF-", "PDF document"),
    (b"PK\x03\x04", "zip archive"),
    (b"\x1f\x8b\x08", "gzip data"),
    (b"\x28\xb5\x2f\xfd", "zstd data"),
    (b"\x7fELF", "ELF file"),
    (b"SQLite format 3\0", "SQLite database"),
];

/// A tar archive starts with a file's name, and says what it is only here.
const TAR_SIGNATURE_AT: usize = 257;

/// Whether `byte` is a control that terminals do not use.
pub(crate) fn is_foreign_control(byte: u8) -> bool {
    (byte <= 6) | ((0x0e..=0x1f).contains(&byte) & (byte != ESCAPE))
}

/// A log with a stray NUL is text. So are a list of NUL-separated names and a legacy encoding.
pub(crate) fn is_binary(sample: &[u8]) -> bool {
    // Counts that fit in a byte compile to vector instructions.
    let count = |chunk: &[u8]| -> u8 { chunk.iter().map(|&it| is_foreign_control(it) as u8).sum() };
    let controls: usize = sample.chunks(128).map(count).map(usize::from).sum();
    if controls == 0 {
        return false;
    }
    let is_invalid = str::from_utf8(sample).is_err_and(|error| error.error_len().is_some());
    // Random bytes are one tenth controls.
    let is_noise = is_invalid && controls >= MIN_CONTROLS && controls * 32 > sample.len();
    let is_mostly_controls = controls >= MIN_CONTROLS_IN_UTF8 && controls * 5 > sample.len() * 2;
    is_noise || is_mostly_controls || format_of(sample).is_some()
}

/// Whether `range` is a known binary format, or binary at two of its start, middle and end. Text
/// with one patch of binary is not.
pub(crate) fn is_binary_throughout(source: &dyn Source, range: Range<u64>) -> io::Result<bool> {
    let size = range.end - range.start;
    let length = at_most(SAMPLE, &range) as u64;
    let mut binary_samples = 0;
    for distance in [0, (size - length) / 2, size - length] {
        let start = range.start + distance;
        let sample = read(source, start..start + length)?;
        if distance == 0 && format_of(&sample).is_some() {
            return Ok(true);
        }
        // A sample that lies in the gap is no sign of text.
        binary_samples += usize::from(sample.is_empty() || is_binary(&sample));
    }
    Ok(binary_samples >= 2)
}

/// Returns `None` if only the start of the subject is binary.
pub(crate) fn describe(subject: &Subject) -> io::Result<Option<View>> {
    if !is_binary_throughout(subject.source, subject.range.clone())? {
        return Ok(None);
    }
    let sample = subject.start(SAMPLE)?;
    let mut words = "binary output".to_owned();
    if let Some(format) = format_of(&sample) {
        words += &format!(" ({format})");
    }
    words += &format!(" not shown: {} bytes", subject.size());
    if let Some(id) = subject.route.id() {
        words += &format!(", id {id}");
    }

    let start = Place {
        offset: Some(subject.range.start),
        ..Place::default()
    };
    Ok(Some(View {
        text: subject.closing_note(words, start),
        elided: true,
        lossy: str::from_utf8(&sample).is_err(),
        ..View::empty(Kind::Binary)
    }))
}

pub(crate) fn format_of(sample: &[u8]) -> Option<&'static str> {
    let after_name = sample.get(TAR_SIGNATURE_AT..).unwrap_or_default();
    if after_name.starts_with(b"ustar") {
        return Some("tar archive");
    }
    SIGNATURES
        .iter()
        .find(|(signature, _)| sample.starts_with(signature))
        .map(|&(_, format)| format)
}
