//! Mends what a model's provider is sure to reject. A client would put it into its history, and
//! every later turn would fail.

use std::borrow::Cow;

use toolspool_dialects::{block_flaw, mended_text, relabelled};
use toolspool_json::{self as json, Change, Json, without_half_pairs};
use toolspool_view::note;

use super::payload::{is_for_user_only, text_block};

/// `result` with its flaws mended, or `None` if it has none.
///
/// `store` stores a block that a note replaces, and says how to read it.
pub(super) fn mended_result(
    result: Json,
    feeds_widget: bool,
    store: impl Fn(&[u8]) -> String,
) -> Option<Vec<u8>> {
    let content = mended_content(result, store);
    let data = if feeds_widget {
        None
    } else {
        without_half_pairs(result.get("structuredContent").raw())
    };

    let mut changes = Vec::new();
    if let Some(content) = &content {
        changes.push(Change::Set("content", content));
    }
    if let Some(data) = &data {
        changes.push(Change::Set("structuredContent", data));
    }
    if changes.is_empty() {
        return None;
    }
    Some(result.with(&changes))
}

fn mended_content(result: Json, store: impl Fn(&[u8]) -> String) -> Option<Vec<u8>> {
    let content = result.get("content");
    let mut for_model = content.items().filter(|block| !is_for_user_only(*block));
    let is_empty_error = result.get("isError").is_true() && for_model.all(is_blank_text);
    if let Some(message) = mended_text(None, b"", false, is_empty_error) {
        let message = text_block(&message);
        let for_user = content.items().filter(|block| is_for_user_only(*block));
        let mut blocks: Vec<&[u8]> = for_user.map(Json::raw).collect();
        blocks.push(&message);
        return Some(json::array(&blocks));
    }

    let mut blocks = Vec::new();
    for block in content.items() {
        match mended_block(block, &store) {
            Some(mended) => blocks.push(Cow::Owned(mended)),
            None => blocks.push(Cow::Borrowed(block.raw())),
        }
    }
    if blocks.iter().all(|block| matches!(block, Cow::Borrowed(_))) {
        return None;
    }
    Some(json::array(&blocks))
}

fn mended_block(block: Json, store: impl Fn(&[u8]) -> String) -> Option<Vec<u8>> {
    if is_for_user_only(block) {
        return None;
    }
    let repaired = without_half_pairs(block.raw());
    if block.get("type").is("text") {
        return repaired;
    }

    let json = String::from_utf8_lossy(repaired.as_deref().unwrap_or(block.raw()));
    if let Some(flaw) = block_flaw(None, &json, false) {
        let way = store(block.raw());
        let note = note(format_args!("A block was left out: {flaw}; {way}"));
        return Some(text_block(note.trim_end()));
    }
    relabelled(&json).map(String::into_bytes).or(repaired)
}

fn is_blank_text(block: Json) -> bool {
    block.get("type").is("text") && block.get("text").bytes().trim_ascii().is_empty()
}
