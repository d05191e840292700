//! The text that a provider is sure to reject, and what to send in its place.

use toolspool_json::without_half_pairs;

use crate::Api;

const EMPTY_ERROR_NOTE: &str = "[The call failed, and the tool gave no message.]";

/// The text to send in place of `text`, if the provider is sure to reject `text`.
///
/// Half of a surrogate pair becomes U+FFFD. `is_data` says that the text is JSON, which spells such
/// a half as an escape. An error result with no text and no other blocks gets a note.
pub fn mended_text(
    api: Option<Api>,
    text: &[u8],
    is_data: bool,
    is_error_without_blocks: bool,
) -> Option<String> {
    let needs_a_message = api.is_none_or(|api| api.dialect().errors_must_be_text);
    if is_error_without_blocks && needs_a_message && text.trim_ascii().is_empty() {
        return Some(EMPTY_ERROR_NOTE.into());
    }
    if is_data && let Some(mended) = without_half_pairs(text) {
        return Some(String::from_utf8_lossy(&mended).into_owned());
    }
    replace_decoded_halves(text)
}

pub(super) fn has_escaped_half_pair(json: &[u8]) -> bool {
    without_half_pairs(json).is_some()
}

/// `text` with one U+FFFD for each half of a surrogate pair, or `None` if it has none.
fn replace_decoded_halves(text: &[u8]) -> Option<String> {
    let replacement = "\u{fffd}".as_bytes();
    let mut mended: Option<Vec<u8>> = None;
    for start in memchr::memchr_iter(0xed, text) {
        // A decoded half has these three bytes, which no character of UTF-8 has.
        if let [_, 0xa0..=0xbf, 0x80..=0xbf, ..] = text[start..] {
            let mended = mended.get_or_insert_with(|| text.to_vec());
            mended[start..start + replacement.len()].copy_from_slice(replacement);
        }
    }
    Some(String::from_utf8_lossy(&mended?).into_owned())
}
