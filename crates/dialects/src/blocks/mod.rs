//! The images, documents and other blocks of a result, in the shape of any API or of MCP.

mod flaws;
mod image_count;
mod text;
mod text_file;

use std::borrow::Cow;
use std::sync::LazyLock;

use data_encoding::{BASE64_NOPAD, Encoding};
pub(crate) use flaws::Limits;
pub use flaws::{block_flaw, relabelled};
pub use image_count::ImageCount;
use serde_json::Value;
pub use text::mended_text;
pub use text_file::text_file;
use toolspool_json::{Document, Envelope, Json};

/// A client puts one of these members on a block to say where its prompt cache ends.
pub(crate) const CACHE_MARKERS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

/// A block either has its data itself, or keeps it in an object under one of these names.
const HOLDERS: [&str; 9] = [
    "source",
    "image_url",
    "file",
    "input_audio",
    "inlineData",
    "inline_data",
    "fileData",
    "file_data",
    "resource",
];

/// The members that hold bare base64.
const DATA_MEMBERS: [&str; 3] = ["data", "blob", "base64"];

/// The members that hold a URL, which may be a data URL, or a file's id.
const LOCATION_MEMBERS: [&str; 9] = [
    "url",
    "image_url",
    "audio_url",
    "file_data",
    "file_url",
    "file_id",
    "fileUri",
    "file_uri",
    "uri",
];

const MEDIA_TYPE_MEMBERS: [&str; 4] = ["media_type", "mediaType", "mime_type", "mimeType"];

const ENVELOPE: Envelope = Envelope {
    names: &HOLDERS,
    max_depth: 2,
};

/// Base64 as the most lenient provider reads it: with or without padding and line breaks, and in the
/// standard alphabet or in the one for URLs, which Google's SDK writes.
static LENIENT_BASE64: LazyLock<Encoding> = LazyLock::new(|| {
    let mut specification = BASE64_NOPAD.specification();
    specification.translate.from.push_str("-_");
    specification.translate.to.push_str("+/");
    specification.ignore.push_str("= \t\r\n");
    specification.check_trailing_bits = false;
    specification.encoding().expect("the alphabet is valid")
});

/// The kinds of block that providers' errors tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    /// An image or a screenshot.
    Image,
    /// A PDF or another file.
    Document,
    /// Any other block.
    Other,
}

/// A block that is not text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block<'a> {
    /// What the block is.
    pub kind: BlockKind,
    /// The block's base64, URL or file id, or else all of its JSON. It does not depend on key
    /// order, whitespace or cache markers.
    pub content: Cow<'a, [u8]>,
    /// The media type that the block claims, in lower case. It is empty if the block claims none.
    media_type: String,
    /// Whether `content` is meant to be base64.
    is_inline: bool,
}

impl<'a> Block<'a> {
    /// Reads a block from its JSON. Text that is not JSON is its own content.
    pub fn read(json: &'a str) -> Self {
        let document = Document::lenient(json.as_bytes(), &ENVELOPE);
        let root = document.root();
        let holder = holder_of(root);
        let mut media_type = label_of(holder).text().to_ascii_lowercase();

        let data = first_string(holder, &DATA_MEMBERS);
        let location = first_string(holder, &LOCATION_MEMBERS);
        let mut is_inline = data.exists();
        let content = if data.exists() {
            data.bytes()
        } else if location.exists() {
            let location = location.bytes();
            match data_url_head(&location) {
                Some((claimed, data_start)) => {
                    media_type = claimed;
                    is_inline = true;
                    without_start(location, data_start)
                }
                None => location,
            }
        } else {
            without_markers(json)
        };

        Self {
            kind: kind_of(&root.get("type").text(), &media_type),
            content,
            media_type,
            is_inline,
        }
    }

    /// The block's data, or `None` if it has none in base64.
    fn data(&self) -> Option<Vec<u8>> {
        self.start_of_data(usize::MAX)
    }

    /// The data that the first `max_base64_bytes` of the block's base64 hold.
    fn start_of_data(&self, max_base64_bytes: usize) -> Option<Vec<u8>> {
        if !self.is_inline {
            return None;
        }
        let start = &self.content[..self.content.len().min(max_base64_bytes)];
        LENIENT_BASE64.decode(start).ok()
    }
}

fn holder_of<'i, 'a>(block: Json<'i, 'a>) -> Json<'i, 'a> {
    let mut members = HOLDERS.iter().map(|name| block.get(name));
    members.find(|member| member.is_object()).unwrap_or(block)
}

/// The string that gives the media type.
fn label_of<'i, 'a>(holder: Json<'i, 'a>) -> Json<'i, 'a> {
    first_string(holder, &MEDIA_TYPE_MEMBERS)
}

fn first_string<'i, 'a>(object: Json<'i, 'a>, names: &[&str]) -> Json<'i, 'a> {
    let mut members = names.iter().map(|name| object.get(name));
    let found = members.find(|member| member.is_string());
    found.unwrap_or(Json::ABSENT)
}

fn kind_of(block_type: &str, media_type: &str) -> BlockKind {
    let is_image_block = block_type.contains("image") || block_type.contains("screenshot");
    let is_file_block = block_type == "document" || block_type.contains("file");
    if is_image_block || media_type.starts_with("image/") {
        BlockKind::Image
    } else if is_file_block || media_type == "application/pdf" {
        BlockKind::Document
    } else {
        BlockKind::Other
    }
}

/// The media type of a base64 data URL, and the offset at which its data starts.
fn data_url_head(url: &[u8]) -> Option<(String, usize)> {
    if !url.starts_with(b"data:") {
        return None;
    }
    let comma = memchr::memchr(b',', url)?;
    let head = str::from_utf8(&url["data:".len()..comma]).ok()?;
    let media_type = head.strip_suffix(";base64")?.split(';').next()?;
    Some((media_type.to_ascii_lowercase(), comma + 1))
}

fn without_start(bytes: Cow<'_, [u8]>, start: usize) -> Cow<'_, [u8]> {
    match bytes {
        Cow::Borrowed(bytes) => Cow::Borrowed(&bytes[start..]),
        Cow::Owned(bytes) => Cow::Owned(bytes[start..].to_vec()),
    }
}

/// A block's JSON with sorted keys, no whitespace and no cache markers.
fn without_markers(json: &str) -> Cow<'_, [u8]> {
    let Ok(Value::Object(mut members)) = serde_json::from_str(json) else {
        return Cow::Borrowed(json.as_bytes());
    };
    for marker in CACHE_MARKERS {
        members.remove(marker);
    }
    let mut block = Value::Object(members);
    block.sort_all_objects();
    Cow::Owned(block.to_string().into_bytes())
}
