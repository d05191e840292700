//! Requests and responses of the four APIs.

#![no_main]

use serde_json::value::RawValue;
use toolspool_dialects::{Api, Replacement, Request, Watch};

/// It needs escaping.
const NEW: &str = "a \"view\"\n";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, body @ ..] = input else { return };
    for api in Api::ALL {
        check_request(api, body, *choice);
        let watched = |chunk| {
            let mut watch = Watch::new(api, &[]);
            body.chunks(chunk).for_each(|piece| watch.feed(piece));
            watch.end();
            (watch.verdict().cloned(), watch.has_content(), watch.usage())
        };
        assert_eq!(
            watched(usize::MAX),
            watched(1 + usize::from(choice % 16)),
            "chunking changed what {api:?} found"
        );
    }
});

/// Replaces the results that `choice` has a bit for. Those read back as their new text, and all else as it was.
fn check_request(api: Api, body: &[u8], choice: u8) {
    let Some(before) = Request::parse(api, body) else {
        return assert!(
            serde_json::from_slice::<serde_json::Value>(body).is_err(),
            "JSON was not read"
        );
    };
    assert!(before.answered <= before.results.len());
    let replacement = if choice < 128 {
        Replacement::Text(NEW)
    } else {
        Replacement::Everything(NEW)
    };
    let is_chosen = |index: usize| choice >> (index % 7) & 1 == 1;
    let chosen = (0..before.results.len()).map(|index| is_chosen(index).then_some(replacement));
    let Some(edited) = before.replace(chosen) else {
        return assert!(
            !(0..before.results.len()).any(is_chosen),
            "a result was not replaced"
        );
    };
    assert!(
        serde_json::from_str::<&RawValue>(&edited).is_ok(),
        "no longer JSON: {edited}"
    );

    let after = Request::parse(api, edited.as_bytes()).unwrap();
    assert_eq!(
        (after.results.len(), after.answered),
        (before.results.len(), before.answered),
        "{edited}"
    );
    assert_eq!(
        (&after.opening, &after.tools),
        (&before.opening, &before.tools),
        "{edited}"
    );
    for (index, (old, new)) in before.results.iter().zip(&after.results).enumerate() {
        assert_eq!(
            (&new.call_id, &new.tool, new.failed),
            (&old.call_id, &old.tool, old.failed),
            "{edited}"
        );
        let text = if is_chosen(index) {
            NEW.as_bytes()
        } else {
            &old.text
        };
        assert_eq!(
            new.text.trim_ascii_end(),
            text.trim_ascii_end(),
            "result {index} of {edited}"
        );
        let attachments = if is_chosen(index) && choice >= 128 {
            &[][..]
        } else {
            &old.attachments
        };
        assert_eq!(new.attachments, attachments, "{edited}");
    }
}
