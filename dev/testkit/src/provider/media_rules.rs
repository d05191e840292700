//! The provider's checks on the images and PDFs of a request, wherever in its history they are.

use data_encoding::BASE64;
use serde_json::Value;

use super::Api;
use super::media::{DAMAGE, PNG_SIGNATURE};
use super::rejections::Violation;

const SIGNATURES: [(&[u8], &str); 4] = [
    (PNG_SIGNATURE, "image/png"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"GIF8", "image/gif"),
    (b"RIFF", "image/webp"),
];

const MAX_ANTHROPIC_IMAGE_BYTES: usize = 5 << 20;
const MAX_ANTHROPIC_MEDIA: usize = 100;
const MAX_CHATGPT_IMAGE_BYTES: usize = 20 << 20;

/// Some hosts of Chat Completions take this many images.
const MAX_CHAT_IMAGES: usize = 50;

/// An image or a PDF whose data is in the request.
struct Media<'a> {
    /// The path of its block.
    path: String,
    media_type: &'a str,
    base64: &'a str,
}

/// Checks the media among `objects`, each of which comes with its path.
pub(super) fn check(api: Api, objects: &[(String, &Value)]) -> Result<(), Violation> {
    let all: Vec<Media> = objects
        .iter()
        .filter_map(|(path, block)| Media::of(path, block))
        .collect();
    let count = all.len();
    if api == Api::Anthropic && count > MAX_ANTHROPIC_MEDIA {
        let message = format!("Too much media: 0 document pages + {count} images > 100");
        return Err(Violation::Plain(message));
    }
    if api == Api::Chat && count > MAX_CHAT_IMAGES {
        let message = format!("Request contains {count} images, exceeding the maximum of 50");
        return Err(Violation::Plain(message));
    }

    for media in all {
        if media.media_type == "application/pdf" {
            media.check_pdf()?;
        } else if let Some(why) = media.image_fault(api, count) {
            let path = media.path;
            return Err(Violation::Image { path, why });
        } else if api == Api::Responses && media.base64.len() > MAX_CHATGPT_IMAGE_BYTES {
            return Err(Violation::Unexplained);
        }
    }
    Ok(())
}

impl<'a> Media<'a> {
    fn of(path: &str, block: &'a Value) -> Option<Self> {
        let labelled = |holder: &'a Value, label: &str| {
            Some((holder[label].as_str()?, holder["data"].as_str()?))
        };
        let data_url = |url: &'a Value| url.as_str()?.strip_prefix("data:")?.split_once(";base64,");

        let (media_type, base64) = if block["source"]["type"] == "base64" {
            labelled(&block["source"], "media_type")?
        } else {
            labelled(&block["inlineData"], "mimeType")
                .or_else(|| labelled(block, "mime_type"))
                .or_else(|| data_url(&block["image_url"]))
                .or_else(|| data_url(&block["image_url"]["url"]))
                .or_else(|| data_url(&block["file_data"]))?
        };
        Some(Self {
            path: path.to_owned(),
            media_type,
            base64,
        })
    }

    /// The decoded data. It is empty if the provider cannot decode it.
    fn bytes(&self) -> Vec<u8> {
        let bytes = BASE64.decode(self.base64.as_bytes()).unwrap_or_default();
        if bytes.ends_with(DAMAGE) {
            return Vec::new();
        }
        bytes
    }

    fn check_pdf(self) -> Result<(), Violation> {
        if self.bytes().starts_with(b"%PDF-") {
            return Ok(());
        }
        Err(Violation::Pdf { path: self.path })
    }

    /// What is wrong with this image, in Anthropic's words, if the request has `count` images.
    fn image_fault(&self, api: Api, count: usize) -> Option<String> {
        let is_anthropic = api == Api::Anthropic;
        let is_known_label = SIGNATURES.iter().any(|(_, name)| *name == self.media_type);
        if is_anthropic && !is_known_label {
            return Some("media_type: Input should be 'image/jpeg' or 'image/png'".into());
        }
        if self.base64.is_empty() {
            return Some("image cannot be empty".into());
        }

        let bytes = self.bytes();
        let mut signatures = SIGNATURES.iter();
        let Some((_, true_type)) = signatures.find(|(start, _)| bytes.starts_with(start)) else {
            return Some("Could not process image".into());
        };
        if !is_anthropic {
            return None;
        }

        let side = longer_png_side(&bytes).unwrap_or(0);
        let why = if *true_type != self.media_type {
            "Image does not match the provided media type"
        } else if self.base64.len() > MAX_ANTHROPIC_IMAGE_BYTES {
            "image exceeds 5 MB maximum"
        } else if side > 8000 {
            "At least one of the image dimensions exceed max allowed size: 8000 pixels"
        } else if side > 2000 && count > 20 {
            "At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels"
        } else {
            return None;
        };
        Some(why.into())
    }
}

fn longer_png_side(bytes: &[u8]) -> Option<u32> {
    let size = bytes.strip_prefix(PNG_SIGNATURE)?.get(8..16)?;
    let (sides, _) = size.as_chunks();
    sides.iter().map(|side| u32::from_be_bytes(*side)).max()
}
