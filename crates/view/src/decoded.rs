//! Encoded text of any size as a source of UTF-8: the inside of a JSON string, or UTF-16.

use std::cell::{Ref, RefCell};
use std::io;
use std::ops::Range;

use crate::Source;
use crate::json::string;
use crate::source::{at_most, newlines, read, stored_parts};

/// Text is decoded in chunks of at least this size.
const MIN_CHUNK_BYTES: u64 = 4096;

/// The chunks grow with the text, so that the index of their starts does not.
const MAX_CHUNKS: u64 = 8192;

/// A chunk is read with this much of the next, which holds the rest of any character.
const OVERLAP_BYTES: usize = 12;

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    JsonString,
    Utf16(&'static encoding_rs::Encoding),
}

/// The start of a chunk.
#[derive(Clone, Copy)]
struct Mark {
    raw: u64,
    decoded: u64,
    line: u64,
}

/// A decoded chunk and the index of its mark.
struct Chunk {
    index: usize,
    raw: Vec<u8>,
    text: Vec<u8>,
}

pub(crate) struct Decoded<'a> {
    parent: Box<dyn Source + 'a>,
    encoding: Encoding,
    /// There is always at least one mark, and the last one is the end of the text.
    marks: Vec<Mark>,
    gap: Option<Range<u64>>,
    latest: RefCell<Chunk>,
    /// Whether invalid UTF-16 became U+FFFD.
    pub lossy: bool,
}

/// Returns the text of `source` in UTF-8 if it starts with a byte order mark of UTF-16, and
/// otherwise `source` itself. Views, pages and searches all count offsets in this text.
pub fn as_utf8<'a>(source: impl Source + 'a) -> io::Result<Box<dyn Source + 'a>> {
    match utf16_of(&source)? {
        Some(encoding) => Ok(Box::new(Decoded::utf16(source, encoding)?)),
        None => Ok(Box::new(source)),
    }
}

/// Whether `source` starts with a byte order mark of UTF-16.
pub fn is_utf16(source: &dyn Source) -> io::Result<bool> {
    Ok(utf16_of(source)?.is_some())
}

pub(crate) fn utf16_of(source: &dyn Source) -> io::Result<Option<Encoding>> {
    // The mark of UTF-8 has three bytes, so these two cannot be taken for it.
    let start = read(source, 0..source.len().min(2))?;
    Ok(encoding_rs::Encoding::for_bom(&start).map(|(encoding, _)| Encoding::Utf16(encoding)))
}

impl Encoding {
    /// Decodes the characters that start in the first `length` bytes of `raw`. Returns their text,
    /// their length in `raw`, and whether any of them was invalid UTF-16.
    fn decode(self, raw: &[u8], length: usize) -> (Vec<u8>, usize, bool) {
        let Encoding::Utf16(encoding) = self else {
            let (text, used) = string::decode(raw, length);
            return (text, used, false);
        };
        let high_byte = length - 1 - usize::from(encoding == encoding_rs::UTF_16BE);
        let splits_pair = matches!(raw.get(high_byte), Some(0xd8..=0xdb));
        let used = raw.len().min(length - if splits_pair { 2 } else { 0 });
        let (text, lossy) = encoding.decode_without_bom_handling(&raw[..used]);
        (text.into_owned().into_bytes(), used, lossy)
    }

    /// How many bytes of `chunk.raw` spell the first `length` bytes of its text.
    fn raw_length(self, chunk: &Chunk, length: usize) -> usize {
        match self {
            Encoding::JsonString => string::raw_length(&chunk.raw, length),
            Encoding::Utf16(_) => {
                let text = chunk.text.iter().take(length);
                let length: usize = text.map(|&byte| utf16_length(byte)).sum();
                length.min(chunk.raw.len())
            }
        }
    }
}

/// The length in UTF-16 of the character that starts with this byte of UTF-8.
fn utf16_length(byte: u8) -> usize {
    match byte {
        0x80..0xc0 => 0,
        0xf0.. => 4,
        _ => 2,
    }
}

impl<'a> Decoded<'a> {
    pub fn utf16(parent: impl Source + 'a, encoding: Encoding) -> io::Result<Decoded<'a>> {
        let after_mark = 2..parent.len();
        Decoded::new(parent, after_mark, encoding)
    }

    /// Decodes `range` once, to learn its length and where its chunks start.
    pub fn new(
        parent: impl Source + 'a,
        range: Range<u64>,
        encoding: Encoding,
    ) -> io::Result<Decoded<'a>> {
        let start = Mark {
            raw: range.start,
            decoded: 0,
            line: 1,
        };
        let [before_gap, after_gap] = stored_parts(&parent, range.clone());
        let mut decoded = Decoded {
            parent: Box::new(parent),
            encoding,
            marks: vec![start],
            gap: None,
            latest: RefCell::new(Chunk {
                index: usize::MAX,
                raw: Vec::new(),
                text: Vec::new(),
            }),
            lossy: false,
        };

        let chunk_bytes = ((range.end - range.start) / MAX_CHUNKS).max(MIN_CHUNK_BYTES) & !1;
        decoded.index_to(before_gap.end, chunk_bytes as usize)?;
        if before_gap.end < range.end {
            decoded.skip_gap(after_gap.start.next_multiple_of(2).min(range.end))?;
            decoded.index_to(range.end, chunk_bytes as usize)?;
        }
        Ok(decoded)
    }

    fn end(&self) -> Mark {
        self.marks[self.marks.len() - 1]
    }

    fn index_to(&mut self, end: u64, chunk_bytes: usize) -> io::Result<()> {
        let mut mark = self.end();
        while mark.raw < end {
            let length = at_most(chunk_bytes + OVERLAP_BYTES, &(mark.raw..end));
            let raw = crate::bytes_of(&self.parent, mark.raw..mark.raw + length as u64)?;
            let (text, used, lossy) = self.encoding.decode(&raw, chunk_bytes);
            self.lossy |= lossy;
            mark.raw += used as u64;
            mark.decoded += text.len() as u64;
            mark.line += newlines(&text);
            self.marks.push(mark);
        }
        Ok(())
    }

    /// The gap keeps the size and the count of lines that it has in the parent.
    fn skip_gap(&mut self, end: u64) -> io::Result<()> {
        let start = self.end();
        let lines = self.parent.line_at(end)? - self.parent.line_at(start.raw)?;
        let after = Mark {
            raw: end,
            decoded: start.decoded + (end - start.raw),
            line: start.line + lines,
        };
        self.gap = Some(start.decoded..after.decoded);
        self.marks.push(after);
        Ok(())
    }

    /// Returns the last mark that `is_before` holds for, with its chunk. The chunk is empty at the
    /// end and in the gap.
    fn chunk(&self, is_before: impl Fn(&Mark) -> bool) -> io::Result<(Mark, Ref<'_, Chunk>)> {
        let index = self.marks.partition_point(is_before).saturating_sub(1);
        let mark = self.marks[index];
        if self.latest.borrow().index != index {
            let next = self.marks.get(index + 1).unwrap_or(&mark);
            let is_gap = self.gap == Some(mark.decoded..next.decoded);
            let end = if is_gap { mark.raw } else { next.raw };
            let raw = read(&self.parent, mark.raw..end)?;
            let (text, _, _) = self.encoding.decode(&raw, raw.len() + OVERLAP_BYTES);
            self.latest.replace(Chunk { index, raw, text });
        }
        Ok((mark, self.latest.borrow()))
    }

    /// The bytes of the parent that spell `range`.
    pub fn in_parent(&self, range: Range<u64>) -> io::Result<Range<u64>> {
        let raw_offset = |offset: u64| -> io::Result<u64> {
            let (mark, chunk) = self.chunk(|mark| mark.decoded <= offset)?;
            let length = (offset - mark.decoded) as usize;
            Ok(mark.raw + self.encoding.raw_length(&chunk, length) as u64)
        };
        Ok(raw_offset(range.start)?..raw_offset(range.end)?)
    }

    /// The offset of the first character of UTF-16 that does not end by `offset` of the parent.
    pub fn offset_of(&self, offset: u64) -> io::Result<u64> {
        let (mark, chunk) = self.chunk(|mark| mark.raw <= offset)?;
        let mut raw_end = mark.raw;
        let mut decoded = mark.decoded;
        for &byte in &chunk.text {
            raw_end += utf16_length(byte) as u64;
            if raw_end > offset {
                break;
            }
            decoded += 1;
        }
        Ok(decoded)
    }
}

impl Source for Decoded<'_> {
    fn len(&self) -> u64 {
        self.end().decoded
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let (mark, chunk) = self.chunk(|mark| mark.decoded <= offset)?;
        chunk.text.read_at(offset - mark.decoded, buffer)
    }

    fn line_at(&self, offset: u64) -> io::Result<u64> {
        let (mark, chunk) = self.chunk(|mark| mark.decoded <= offset)?;
        Ok(mark.line + chunk.text.line_at(offset - mark.decoded)? - 1)
    }

    fn gap(&self) -> Option<Range<u64>> {
        self.gap.clone()
    }

    fn origin(&self, range: Range<u64>) -> io::Result<Vec<Range<u64>>> {
        self.parent.origin(self.in_parent(range)?)
    }
}
