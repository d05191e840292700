//! Finding toolspool's own answers inside a result.
//!
//! A receipt line only says where to look. An answer counts when all of its text follows, by the ledger's fingerprint,
//! so a receipt that other output merely quotes is nothing.

use std::borrow::Cow;

use toolspool_records::batches::OwnResult;
use toolspool_records::{AnswerRecord, ResultId};

const RECEIPT_START: &str = "id=";

/// A script may print many answers as one result, but a result with more receipts than this is a listing.
const MAX_RECEIPTS: usize = 64;

/// A script can print, as JSON, a result that already holds the answer as a JSON string.
const DEEPEST_ESCAPING: usize = 3;

pub(crate) struct OwnAnswer<'a> {
    pub about: &'a OwnResult,
    pub record: &'a AnswerRecord,
    /// How much of the result it takes up.
    pub bytes: usize,
}

/// Where a receipt line may start, and its id.
pub(crate) fn receipts(text: &[u8]) -> impl Iterator<Item = (usize, ResultId)> {
    let id_at = |at: usize| {
        let id = text.get(at + RECEIPT_START.len()..)?.get(..ResultId::LEN)?;
        Some((at, str::from_utf8(id).ok()?.parse().ok()?))
    };
    memchr::memmem::find_iter(text, RECEIPT_START)
        .filter_map(id_at)
        .take(MAX_RECEIPTS)
}

/// The answers in `text`, in order.
pub(crate) fn answers<'a>(text: &[u8], known: &'a [OwnResult]) -> Vec<OwnAnswer<'a>> {
    let (mut found, mut covered) = (Vec::new(), 0);
    for (at, id) in receipts(text) {
        // A page can quote another answer.
        if let Some(about) = known.iter().find(|result| at >= covered && result.id == id)
            && let Some(answer) = answer_at(&text[at..], about)
        {
            covered = at + answer.record.bytes;
            found.push(answer);
        }
    }
    found
}

fn answer_at<'a>(text: &[u8], about: &'a OwnResult) -> Option<OwnAnswer<'a>> {
    let (mut text, mut escapes) = (String::from_utf8_lossy(text), 0);
    for _ in 0..=DEEPEST_ESCAPING {
        let matching = about.answers.iter().filter(|record| record.starts(&text));
        if let Some(record) = matching.max_by_key(|record| record.bytes) {
            return Some(OwnAnswer {
                about,
                record,
                bytes: record.bytes + escapes,
            });
        }
        // An escaped text has no control character, so it ends at one if it has no closing quote.
        let literal = format!("\"{}\"", text.split(|letter| letter < ' ').next()?);
        let mut strings = serde_json::Deserializer::from_str(&literal).into_iter::<String>();
        text = Cow::Owned(strings.next()?.ok()?);
        escapes += strings.byte_offset().saturating_sub(text.len());
    }
    None
}
