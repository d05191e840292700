//! Making the answer of a read: a page of text, an image, or the description of a binary file.

use std::ops::Range;

use toolspool_results::{Answer, LineRange, Result, range_of, show};
use toolspool_view::{Source, bytes_of};

use super::content::Content;
use crate::Workspace;
use crate::plan::{self, MAX_TEXT_BYTES};
use crate::ranges::outside;
use crate::reply::Reply;

/// A read from the start stores the whole file, up to [`MAX_TEXT_BYTES`]. Any other read does so
/// only up to this size, or paging through a file would copy it once for every page.
const MAX_BYTES_STORED_WITH_ANY_PAGE: u64 = 256 << 10;

/// Providers accept an image of up to 5 MB in base64, which is this many bytes before encoding.
const MAX_IMAGE_BYTES: u64 = 3_750_000;

/// Git looks at this many bytes to decide whether a file is binary.
const SAMPLE_BYTES: u64 = 8000;

/// The image formats that models take, by their first bytes. A `?` stands for any byte.
const IMAGE_SIGNATURES: [(&[u8], &str); 5] = [
    (b"\x89PNG\r\n\x1a\n", "image/png"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"GIF87a", "image/gif"),
    (b"GIF89a", "image/gif"),
    (b"RIFF????WEBP", "image/webp"),
];

/// The part of a file that a read asks for.
#[derive(Clone, Copy)]
pub(super) struct PageRequest {
    pub lines: Option<LineRange>,
    pub offset: Option<u64>,
}

/// The answer of a read, and the bytes that are to be stored as its original.
pub(super) struct Page {
    pub answer: Answer,
    /// The bytes to store, which are the whole file or only the page.
    pub original: Vec<u8>,
    /// The media type, if `original` is an image to hand over.
    pub image_type: Option<&'static str>,
    /// The parts of the file that the answer does not show.
    pub unshown: Vec<Range<u64>>,
    /// Whether the answer shows bytes that are not UTF-8.
    pub has_escapes: bool,
}

impl PageRequest {
    /// Whether the read names lines or an offset.
    pub fn is_partial(self) -> bool {
        self.lines.is_some() || self.offset.is_some()
    }

    /// Whether this read stores all of a file that has `len` bytes.
    fn stores_whole(self, len: u64) -> bool {
        let is_from_start = self.lines.is_none() && self.offset.unwrap_or(0) == 0;
        if is_from_start {
            len <= MAX_TEXT_BYTES
        } else {
            len <= MAX_BYTES_STORED_WITH_ANY_PAGE
        }
    }
}

impl Workspace {
    pub(super) fn make_page(
        &self,
        reply: &mut Reply,
        content: &Content,
        request: PageRequest,
    ) -> Result<Page> {
        let len = content.len();
        reply.fact("bytes", len);
        if !request.stores_whole(len) {
            reply.fact("stored", "page");
        }

        let sample = bytes_of(content, 0..len.min(SAMPLE_BYTES))?;
        let media_type = image_type_of(&sample);
        // A text may start with the signature of a GIF, so a signature alone proves nothing.
        let is_image = media_type.is_some() && str::from_utf8(&sample).is_err();
        let is_binary = is_image || !plan::is_text(&sample);
        if is_binary && !request.is_partial() {
            self.binary_page(reply, content, request, media_type)
        } else {
            self.text_page(reply, content, request)
        }
    }

    /// Hands over an image, or says why a binary file is not shown.
    fn binary_page(
        &self,
        reply: &mut Reply,
        content: &Content,
        request: PageRequest,
        media_type: Option<&'static str>,
    ) -> Result<Page> {
        let len = content.len();
        reply.fact("type", media_type.unwrap_or("binary"));
        let why_not_shown = match media_type {
            Some(_) if len <= MAX_IMAGE_BYTES => None,
            Some(_) => Some("this image is too large for a model"),
            None => Some("this file is binary or UTF-16"),
        };
        if let Some(reason) = why_not_shown {
            reply.note(format_args!(
                "{reason}, and is not shown; read it with an offset to see its bytes"
            ));
        }

        let notes = reply.take_notes(&self.take_interrupted());
        let mut page = Page {
            answer: Answer::new(reply.receipt(), &notes),
            original: Vec::new(),
            image_type: None,
            unshown: outside([], len),
            has_escapes: false,
        };
        if request.stores_whole(len) {
            page.original = bytes_of(content, 0..len)?;
        }
        if why_not_shown.is_none() {
            page.image_type = media_type;
            page.unshown.clear();
            page.answer.shown.ranges.push(0..len);
        }
        Ok(page)
    }

    fn text_page(
        &self,
        reply: &mut Reply,
        content: &Content,
        request: PageRequest,
    ) -> Result<Page> {
        let whole = 0..content.len();
        let requested = range_of(content, request.lines, request.offset)?;
        let notes = reply.take_notes(&self.take_interrupted());
        let budget = self.results.budget();
        let mut answer = show::page(content, requested, reply.receipt(), &notes, budget)?;
        let shown = answer.shown.ranges.first().cloned().unwrap_or(0..0);

        let shown_bytes = bytes_of(content, shown.clone())?;
        let has_escapes = str::from_utf8(&shown_bytes).is_err();
        let unshown = match content {
            Content::Conflict {
                hides_disk: true, ..
            } => outside([], whole.end),
            _ => outside([shown], whole.end),
        };

        let original = if request.stores_whole(whole.end) {
            bytes_of(content, whole.clone())?
        } else {
            // The stored original is only this page, so what is shown starts at its first byte.
            for range in &mut answer.shown.ranges {
                *range = 0..range.end - range.start;
            }
            shown_bytes
        };
        Ok(Page {
            answer,
            original,
            image_type: None,
            unshown,
            has_escapes,
        })
    }
}

/// The media type of the image format whose signature `sample` starts with.
fn image_type_of(sample: &[u8]) -> Option<&'static str> {
    for (signature, media_type) in IMAGE_SIGNATURES {
        let mut pairs = signature.iter().zip(sample);
        let is_match = pairs.all(|(expected, actual)| expected == actual || *expected == b'?');
        if is_match && sample.len() >= signature.len() {
            return Some(media_type);
        }
    }
    None
}
