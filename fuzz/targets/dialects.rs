//! Fuzzes the readers of requests and responses, for every model API.

#![no_main]

use serde_json::Value;
use serde_json::value::RawValue;
use toolspool_dialects::{Api, Replacement, Request, ToolResult, Verdict, Watch, block_flaw};

/// The text that replaces a result. It has characters that need escaping.
const NEW_TEXT: &str = "a \"view\"\n";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, body @ ..] = input else { return };
    let text = String::from_utf8_lossy(body);
    Verdict::of_error(Some(400), &text, &[]);
    for api in Api::ALL {
        block_flaw(Some(api), &text, false);
        check_request(api, body, *choice);
        check_response(api, body, 1 + usize::from(choice % 16));
    }
});

/// A response must give the same findings in pieces as it does whole.
fn check_response(api: Api, body: &[u8], piece_bytes: usize) {
    let whole = watch(api, body, usize::MAX);
    let in_pieces = watch(api, body, piece_bytes);
    assert_eq!(whole.verdict(), in_pieces.verdict(), "{api:?}");
    assert_eq!(whole.has_content(), in_pieces.has_content(), "{api:?}");
    assert_eq!(whole.usage(), in_pieces.usage(), "{api:?}");
}

fn watch(api: Api, body: &[u8], piece_bytes: usize) -> Watch {
    let mut watch = Watch::new(api, &[]);
    for piece in body.chunks(piece_bytes) {
        watch.feed(piece);
    }
    watch.end();
    watch
}

/// Replaces some results. They must read back as the new text, and all else as it was.
fn check_request(api: Api, body: &[u8], choice: u8) {
    let Some(before) = Request::parse(api, body) else {
        let is_json = serde_json::from_slice::<Value>(body).is_ok();
        assert!(!is_json, "JSON was not read");
        return;
    };
    assert!(before.answered <= before.results.len());

    let replacements: Vec<_> = (0..before.results.len())
        .map(|index| choose_replacement(choice, index))
        .collect();
    let Some(edited) = before.replace(replacements.iter().copied()) else {
        let is_none_chosen = replacements.iter().all(Option::is_none);
        assert!(is_none_chosen, "a result was not replaced");
        return;
    };
    let is_json = serde_json::from_str::<&RawValue>(&edited).is_ok();
    assert!(is_json, "no longer JSON: {edited}");

    let after = Request::parse(api, edited.as_bytes()).unwrap();
    assert_eq!(after.results.len(), before.results.len(), "{edited}");
    assert_eq!(after.answered, before.answered, "{edited}");
    assert_eq!(after.tools, before.tools, "{edited}");

    // These results have rules of their own, by which their text does not read back as it was given.
    if edited.contains("computer") || body.windows(13).any(|name| name == b"browser_state") {
        return;
    }
    // A note in place of an image may be in the first user message.
    if before.results.iter().all(|old| old.attachments.is_empty()) {
        assert_eq!(after.opening, before.opening, "{edited}");
    }
    for (index, replacement) in replacements.into_iter().enumerate() {
        let old = &before.results[index];
        let new = &after.results[index];
        check_result(old, new, replacement, &edited);
    }
}

/// The low seven bits of `choice` say which results are replaced, and the high bit says how.
fn choose_replacement(choice: u8, index: usize) -> Option<Replacement<'static>> {
    let bit = 1 << (index % 7);
    if choice & bit == 0 {
        None
    } else if choice < 128 {
        Some(Replacement::Text(NEW_TEXT))
    } else {
        Some(Replacement::Everything(NEW_TEXT))
    }
}

fn check_result(old: &ToolResult, new: &ToolResult, replacement: Option<Replacement>, body: &str) {
    assert_eq!(new.call_id, old.call_id, "{body}");
    assert_eq!(new.tool, old.tool, "{body}");
    assert_eq!(new.failed, old.failed, "{body}");

    let text = match replacement {
        Some(_) => NEW_TEXT.as_bytes(),
        None => &old.text,
    };
    assert_eq!(new.text.trim_ascii_end(), text.trim_ascii_end(), "{body}");

    if let Some(Replacement::Everything(_)) = replacement {
        assert!(new.attachments.is_empty(), "{body}");
    } else {
        assert_eq!(new.attachments, old.attachments, "{body}");
    }
}
