//! Fuzzes the JSON view and JSON pointers, and compares them with serde_json.

#![no_main]

use serde_json::Value;
use serde_json::value::RawValue;
use toolspool_fuzz::checked_view;
use toolspool_view::{Budget, Input, Kind, page, pointed};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [budget_cut, repeats, item @ ..] = input else {
        return;
    };
    let budget = Budget::LEAST.less(usize::from(*budget_cut) * 2, 0);
    let items = vec![item; 1 + usize::from(*repeats)].join(&b',');
    let bytes = [b"[", &items[..], b"]"].concat();

    // Any bytes must be read without a panic. The answers can be checked only for valid JSON.
    let view = checked_view(&Input::whole(&bytes), budget);
    let _ = pointed(&bytes, "/0-1/0/a/1-");
    let Ok(whole) = serde_json::from_slice::<Value>(&bytes) else {
        return;
    };
    // A name that occurs twice in an object has no single value to compare with.
    let has_unique_names = !may_repeat_a_name(&bytes, &whole);

    // The view of a string's text may have left no room for the document.
    let has_document = !view.shown.is_empty() && !view.text.starts_with("[/");
    let is_cut_json = view.kind == Kind::Json && view.elided && has_document;
    if is_cut_json {
        let text = &view.text;
        let first_line = text.split('\n').next().unwrap();
        let is_json = serde_json::from_str::<&RawValue>(first_line).is_ok();
        assert!(is_json, "not JSON: {text}");

        let part = serde_json::from_str(first_line).unwrap();
        if has_unique_names {
            assert!(is_cut_from(&part, &whole), "not in the original: {text}");
        }
    }
    if has_unique_names {
        check_pointers(&bytes, "/0", whole.get(0).unwrap_or(&Value::Null));
    }
});

/// serde_json drops all but one member of the same name, and so writes fewer colons than it read.
/// An escaped colon could hide that.
fn may_repeat_a_name(bytes: &[u8], parsed: &Value) -> bool {
    let colons = |text: &[u8]| memchr::memchr_iter(b':', text).count();
    let has_escaped_colon = bytes
        .windows(5)
        .any(|window| window.eq_ignore_ascii_case(b"u003a"));
    has_escaped_colon || colons(parsed.to_string().as_bytes()) != colons(bytes)
}

/// Whether `part` can be made from `whole` by removing items, members and the ends of strings.
fn is_cut_from(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::String(part), Value::String(whole)) => whole.starts_with(part),
        (Value::Array(part), Value::Array(whole)) => {
            // Each search goes on where the last one stopped, so the order must match too.
            let mut remaining = whole.iter();
            part.iter()
                .all(|item| remaining.any(|original| is_cut_from(item, original)))
        }
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(name, member)| match whole.get(name) {
                Some(original) => is_cut_from(member, original),
                None => false,
            })
        }
        _ => part == whole,
    }
}

/// Follows the last child at each level below `value`, and reads the value where that path ends.
fn check_pointers(document: &Vec<u8>, pointer: &str, value: &Value) {
    if value.is_null() {
        return;
    }
    if let Some((step, child)) = last_child(value) {
        check_pointers(document, &format!("{pointer}/{step}"), child);
        return;
    }

    let source = pointed(document, pointer).unwrap();
    let first_page = page(&*source, 0..u64::MAX, Budget::default()).unwrap();
    if first_page.end < source.len() {
        return;
    }
    if let Value::String(text) = value {
        assert_eq!(first_page.text, *text, "at {pointer}");
    } else {
        let read: Value = serde_json::from_str(&first_page.text).unwrap();
        assert_eq!(read, *value, "at {pointer}");
    }
}

/// The last item or member of `value`, with the step of a JSON pointer that leads to it.
fn last_child(value: &Value) -> Option<(String, &Value)> {
    match value {
        Value::Array(items) => {
            let (index, item) = items.iter().enumerate().next_back()?;
            Some((index.to_string(), item))
        }
        Value::Object(members) => {
            let (name, member) = members.iter().next_back()?;
            Some((name.replace('~', "~0").replace('/', "~1"), member))
        }
        _ => None,
    }
}
