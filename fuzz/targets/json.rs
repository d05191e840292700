//! The JSON view and JSON pointers, against serde_json.

#![no_main]

use serde_json::Value;
use serde_json::value::RawValue;
use toolspool_fuzz::checked_view;
use toolspool_view::{Budget, Input, Kind, page, pointed};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [room, repeats, item @ ..] = input else {
        return;
    };
    let budget = Budget::LEAST.less(usize::from(*room) * 2, 0);
    let items = vec![item; 1 + usize::from(repeats % 32)].join(&b',');
    let bytes = [b"[", &items[..], b"]"].concat();
    let view = checked_view(&Input::whole(&bytes), budget);

    // The reader is checked on any bytes, and its answers on those that are JSON.
    let _ = pointed(&bytes, "/0/a/1");
    let Ok(whole) = serde_json::from_slice::<Value>(&bytes) else {
        return;
    };
    // A name that comes twice has no one value.
    let colons = |text: &[u8]| memchr::memchr_iter(b':', text).count();
    let escapes_a_colon = bytes
        .windows(5)
        .any(|escape| escape.eq_ignore_ascii_case(b"u003a"));
    let has_no_twins = colons(whole.to_string().as_bytes()) == colons(&bytes) && !escapes_a_colon;
    if view.kind == Kind::Json && view.elided && !view.shown.is_empty() {
        let document = view.text.split('\n').next().unwrap();
        assert!(
            serde_json::from_str::<&RawValue>(document).is_ok(),
            "not JSON: {}",
            view.text
        );
        let part = serde_json::from_str(document).unwrap();
        assert!(
            !has_no_twins || is_cut_from(&part, &whole),
            "not in the original: {}",
            view.text
        );
    }
    if has_no_twins {
        check_pointers(&bytes, "/0", whole.get(0).unwrap_or(&Value::Null));
    }
});

/// Whether `part` can be had from `whole` by cutting members and the ends of strings.
fn is_cut_from(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::String(part), Value::String(whole)) => whole.starts_with(part),
        (Value::Array(part), Value::Array(whole)) => {
            let mut items = whole.iter();
            part.iter()
                .all(|part| items.any(|whole| is_cut_from(part, whole)))
        }
        (Value::Object(part), Value::Object(whole)) => part
            .iter()
            .all(|(key, part)| whole.get(key).is_some_and(|whole| is_cut_from(part, whole))),
        _ => part == whole,
    }
}

/// Follows the last member at each level, and reads the value where that ends.
fn check_pointers(document: &Vec<u8>, pointer: &str, value: &Value) {
    let last = match value {
        Value::Null => return,
        Value::Array(items) => items
            .last()
            .map(|item| ((items.len() - 1).to_string(), item)),
        Value::Object(members) => members
            .iter()
            .next_back()
            .map(|(key, member)| (key.replace('~', "~0").replace('/', "~1"), member)),
        _ => None,
    };
    if let Some((step, inner)) = last {
        return check_pointers(document, &format!("{pointer}/{step}"), inner);
    }
    let source = pointed(document, pointer).unwrap();
    let read = page(&*source, 0..u64::MAX, Budget::default()).unwrap();
    match value {
        _ if read.end < source.len() => {}
        Value::String(text) => assert_eq!(read.text, *text, "at {pointer}"),
        _ => assert_eq!(
            serde_json::from_str::<Value>(&read.text).unwrap(),
            *value,
            "at {pointer}"
        ),
    }
}
