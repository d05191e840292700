//! Binary output is described, and not shown.

use std::io;

use crate::kind::SAMPLE;
use crate::{Kind, Place, Subject, View};

/// Fewer stray controls than this are an accident in text, however short it is.
const FEWEST_CONTROLS: usize = 4;

/// What the first bytes of common formats say.
const SIGNATURES: [(&[u8], &str); 11] = [
    (b"\x89PNG\r\n", "PNG image"),
    (b"\xff\xd8\xff", "JPEG image"),
    (b"GIF8", "GIF image"),
    (b"%PDF-", "PDF document"),
    (b"PK\x03\x04", "zip archive"),
    (b"\x1f\x8b\x08", "gzip data"),
    (b"\x28\xb5\x2f\xfd", "zstd data"),
    (b"\x7fELF", "ELF file"),
    (b"SQLite format 3\0", "SQLite database"),
    (b"\xff\xfe", "UTF-16 text"),
    (b"\xfe\xff", "UTF-16 text"),
];

/// A tar archive starts with a file's name, and says what it is only here.
const TAR_SIGNATURE_AT: usize = 257;

/// A log with a stray NUL is text, and so is text in a legacy encoding: it takes controls that no terminal uses.
pub(crate) fn is_binary(sample: &[u8]) -> bool {
    let controls = sample
        .iter()
        .filter(|&&byte| matches!(byte, 0..=6 | 0x0e..=0x1a | 0x1c..=0x1f))
        .count();
    let is_invalid = || str::from_utf8(sample).is_err_and(|error| error.error_len().is_some());
    // Random bytes are one tenth controls.
    let is_dense = controls * 32 > sample.len() && is_invalid();
    let is_mostly_controls = controls >= 4 * FEWEST_CONTROLS && controls * 4 > sample.len();
    (controls >= FEWEST_CONTROLS && is_dense)
        || is_mostly_controls
        || (controls > 0 && format_of(sample).is_some())
}

pub(crate) fn describe(subject: &Subject) -> io::Result<View> {
    let sample = subject.start(SAMPLE)?;
    let format = format_of(&sample)
        .map(|format| format!(" ({format})"))
        .unwrap_or_default();
    let id = subject
        .route
        .id()
        .map(|id| format!(", id {id}"))
        .unwrap_or_default();
    let text = subject.closing_note(
        format_args!(
            "binary output{format} not shown: {} bytes{id}",
            subject.size()
        ),
        Place {
            offset: Some(subject.range.start),
            ..Place::default()
        },
    );
    Ok(View {
        text,
        elided: true,
        lossy: str::from_utf8(&sample).is_err(),
        ..View::empty(Kind::Binary)
    })
}

fn format_of(sample: &[u8]) -> Option<&'static str> {
    if sample
        .get(TAR_SIGNATURE_AT..)
        .is_some_and(|rest| rest.starts_with(b"ustar"))
    {
        return Some("tar archive");
    }
    SIGNATURES
        .iter()
        .find(|(signature, _)| sample.starts_with(signature))
        .map(|&(_, format)| format)
}
