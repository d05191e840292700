//! The blocks that a provider is sure to reject.
//!
//! A block that some provider might take has no flaw here. If it is rejected after all, the
//! provider's error says so.

use imagesize::ImageType;
use toolspool_json::{Document, quoted};

use super::text::has_escaped_half_pair;
use super::{Block, BlockKind, ENVELOPE, holder_of, label_of};
use crate::Api;

/// A PDF's header must start within this many bytes of the file's start.
const MAX_PDF_HEADER_OFFSET: usize = 1024;

/// What one API demands of a block, beyond what every API does.
pub(crate) struct Limits {
    /// The media types of the images that it takes. An image's label must match its data.
    pub image_types: &'static [&'static str],
    pub max_image_base64_bytes: usize,
    /// The maximum width, and the maximum height.
    pub max_image_pixels: usize,
    /// No model takes more images than this in one request.
    pub max_images: usize,
    /// A request with more images than this is crowded.
    pub max_uncrowded_images: usize,
    /// The maximum width and height of every image in a crowded request.
    pub max_crowded_image_pixels: usize,
}

/// Why the provider is sure to reject a block, as a clause for the model, such as "it has no data".
///
/// `json` is the block in the shape of any API or of MCP, and `failed` says whether it is in an
/// error result. With no `api`, only what every provider rejects is a flaw.
pub fn block_flaw(api: Option<Api>, json: &str, failed: bool) -> Option<String> {
    let block = Block::read(json);
    let dialect = api.map(Api::dialect);
    if failed && dialect.is_some_and(|dialect| dialect.errors_must_be_text) {
        return Some("an error result can hold only text".into());
    }
    if has_escaped_half_pair(json.as_bytes()) {
        return Some("it holds half of a surrogate pair".into());
    }

    let is_pdf = block.kind == BlockKind::Document && block.media_type == "application/pdf";
    let is_judged = block.is_inline && (is_pdf || block.kind == BlockKind::Image);
    if !is_judged {
        return None;
    }
    if block.content.is_empty() {
        return Some("it has no data".into());
    }
    let Some(bytes) = block.data() else {
        return Some("its data is not base64".into());
    };

    if is_pdf {
        return pdf_flaw(&bytes);
    }
    let Some(media_type) = image_type(&bytes) else {
        return Some("its data is not a PNG, JPEG, GIF or WebP image".into());
    };
    exceeded_limit(dialect?.limits.as_ref()?, &block, &bytes, media_type)
}

/// The JSON of an image block with the media type that its data has, if it claims another one.
pub fn relabelled(json: &str) -> Option<String> {
    /// This much base64 holds the signature of any image.
    const SIGNATURE_BASE64_BYTES: usize = 64;

    let block = Block::read(json);
    if block.kind != BlockKind::Image {
        return None;
    }
    let media_type = image_type(&block.start_of_data(SIGNATURE_BASE64_BYTES)?)?;

    let document = Document::lenient(json.as_bytes(), &ENVELOPE);
    let label = label_of(holder_of(document.root()));
    // HEIF is a family of formats, each with a media type of its own.
    if !label.exists() || label.is(media_type) || media_type == "image/heif" {
        return None;
    }
    String::from_utf8(document.replace(label, quoted(media_type).as_bytes())).ok()
}

fn pdf_flaw(bytes: &[u8]) -> Option<String> {
    match memchr::memmem::find(bytes, b"%PDF-") {
        Some(offset) if offset <= MAX_PDF_HEADER_OFFSET => None,
        _ => Some("its data is not a PDF".into()),
    }
}

/// The media type of the image that `bytes` start, if any provider takes that type.
fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match imagesize::image_type(bytes).ok()? {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Gif => Some("image/gif"),
        ImageType::Webp => Some("image/webp"),
        ImageType::Bmp => Some("image/bmp"),
        ImageType::Tiff => Some("image/tiff"),
        ImageType::Heif(_) => Some("image/heif"),
        _ => None,
    }
}

/// How an image whose decoded `bytes` are of `media_type` breaks `limits`, if it does.
fn exceeded_limit(
    limits: &Limits,
    block: &Block,
    bytes: &[u8],
    media_type: &str,
) -> Option<String> {
    if !limits.image_types.contains(&media_type) {
        return Some(format!("the provider does not take {media_type}"));
    }
    if block.media_type != media_type {
        return Some(format!("its data is {media_type}, and its label is not"));
    }

    let max_bytes = limits.max_image_base64_bytes;
    if block.content.len() > max_bytes {
        let length = block.content.len();
        return Some(format!(
            "it has {length} bytes of base64, and the maximum is {max_bytes}"
        ));
    }

    let imagesize::ImageSize { width, height } = imagesize::blob_size(bytes).ok()?;
    let max_pixels = limits.max_image_pixels;
    if width.max(height) > max_pixels {
        return Some(format!(
            "it has {width}x{height} pixels, and the maximum is {max_pixels} a side"
        ));
    }
    None
}
