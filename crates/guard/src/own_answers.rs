//! Finding toolspool's own answers inside a result.
//!
//! A receipt line only says where to look. An answer counts if the text from there on matches a
//! fingerprint in the ledger, so a receipt that other output merely quotes is ignored.

use std::borrow::Cow;

use toolspool_records::batches::OwnResult;
use toolspool_records::{AnswerRecord, ResultId};

const RECEIPT_START: &str = "id=";

/// A script may print many answers as one result, but a result with more receipts than this is a
/// listing.
const MAX_RECEIPTS: usize = 64;

/// An answer may be escaped several times, as when a script prints, as JSON, a result that already
/// holds the answer as a JSON string.
const MAX_ESCAPE_DEPTH: usize = 3;

/// One of toolspool's answers, as found inside a result.
pub(crate) struct OwnAnswer<'a> {
    /// The original that the answer is about.
    pub subject: &'a OwnResult,
    pub record: &'a AnswerRecord,
    /// How much of the result the answer takes up, with its escapes.
    pub bytes: usize,
}

/// Each offset in `text` at which a receipt line may start, with the id that stands there.
pub(crate) fn receipts(text: &[u8]) -> impl Iterator<Item = (usize, ResultId)> {
    memchr::memmem::find_iter(text, RECEIPT_START)
        .filter_map(|offset| {
            let id = leading_id(&text[offset + RECEIPT_START.len()..])?;
            Some((offset, id))
        })
        .take(MAX_RECEIPTS)
}

fn leading_id(text: &[u8]) -> Option<ResultId> {
    let id = text.get(..ResultId::LEN)?;
    str::from_utf8(id).ok()?.parse().ok()
}

/// The answers in `text` that are about one of `subjects`, in order.
pub(crate) fn find<'a>(text: &[u8], subjects: &'a [OwnResult]) -> Vec<OwnAnswer<'a>> {
    let mut answers = Vec::new();
    let mut previous_end = 0;
    for (offset, id) in receipts(text) {
        // A page can quote another answer, and the quotation does not count.
        if offset < previous_end {
            continue;
        }
        let Some(subject) = subjects.iter().find(|subject| subject.id == id) else {
            continue;
        };
        if let Some(answer) = leading_answer(&text[offset..], subject) {
            previous_end = offset + answer.record.bytes;
            answers.push(answer);
        }
    }
    answers
}

/// The longest answer about `subject` that `text` starts with, whether plain or escaped.
fn leading_answer<'a>(text: &[u8], subject: &'a OwnResult) -> Option<OwnAnswer<'a>> {
    let mut text = String::from_utf8_lossy(text);
    let mut escape_bytes = 0;
    for _ in 0..=MAX_ESCAPE_DEPTH {
        let matching = subject.answers.iter().filter(|record| record.starts(&text));
        if let Some(record) = matching.max_by_key(|record| record.bytes) {
            return Some(OwnAnswer {
                subject,
                record,
                bytes: record.bytes + escape_bytes,
            });
        }
        let (unescaped, literal_bytes) = unescape(&text)?;
        escape_bytes += literal_bytes.saturating_sub(unescaped.len());
        text = Cow::Owned(unescaped);
    }
    None
}

/// Reads the start of `text` as the inside of a JSON string. Returns the string's value and the
/// length of its literal.
fn unescape(text: &str) -> Option<(String, usize)> {
    // A JSON string cannot hold a raw control character. So if the closing quote is missing, the
    // string is taken to end at the first such character.
    let inside = text.split(|character| character < ' ').next()?;
    let literal = format!("\"{inside}\"");
    let mut strings = serde_json::Deserializer::from_str(&literal).into_iter::<String>();
    let value = strings.next()?.ok()?;
    Some((value, strings.byte_offset()))
}
