//! Text files that are sent as base64. A model reads one as text, so it is bounded as text.

use toolspool_json::Json;

use super::{Block, BlockKind, holder_of, kind_of, label_of};

/// The media types under `application/` that are text. Each also counts after `x-` or `+`.
const TEXT_SUBTYPES: [&str; 9] = [
    "json",
    "jsonl",
    "ndjson",
    "xml",
    "yaml",
    "toml",
    "javascript",
    "sql",
    "sh",
];

/// The text of the file in `block`, if that is base64 of UTF-8 and its media type is one of text.
/// The block may have the shape of any API or of MCP.
pub fn text_file(block: Json) -> Option<Vec<u8>> {
    // Images and PDFs are large, and most are ruled out without a look at their data.
    let label = label_of(holder_of(block));
    let is_image = kind_of(&block.get("type").text(), "") == BlockKind::Image;
    if is_image || (label.exists() && !is_text_type(&label.text().to_ascii_lowercase())) {
        return None;
    }

    let block = Block::read(str::from_utf8(block.raw()).ok()?);
    if !is_text_type(&block.media_type) {
        return None;
    }
    let text = String::from_utf8(block.data()?).ok()?;
    Some(text.into_bytes())
}

fn is_text_type(media_type: &str) -> bool {
    let without_parameters = media_type.split(';').next().unwrap_or_default().trim();
    match without_parameters.split_once('/') {
        Some(("text", _)) => true,
        Some(("application", subtype)) => {
            let syntax = subtype.rsplit('+').next().unwrap_or_default();
            TEXT_SUBTYPES.contains(&syntax.trim_start_matches("x-"))
        }
        _ => false,
    }
}
