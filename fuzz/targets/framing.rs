//! Fuzzes how a stream is split into lines, and how each line is read as JSON.

#![no_main]

use serde_json::Value;
use toolspool_fuzz::Chunked;
use toolspool_json::lines::{self, Line};
use toolspool_json::{Change, Document, Envelope, Json};

/// The longest line. It is small enough for inputs to exceed.
const MAX_BYTES: usize = 96;

/// This is shallow, so that inputs reach both indexed containers and scanned ones.
const ENVELOPE: Envelope = Envelope {
    names: &["result", "params", "content"],
    max_depth: 3,
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [chunk, bytes @ ..] = input else { return };
    let stream = Chunked {
        bytes,
        chunk: 1 + usize::from(*chunk),
    };
    let mut originals = bytes.split_inclusive(|&byte| byte == b'\n');
    lines::for_each(stream, MAX_BYTES, |line| {
        let original = originals.next().expect("no more lines than there are");
        check_reading(original);
        match line {
            Line::Whole(line) => {
                assert_eq!(line, original);
                assert!(line.len() <= MAX_BYTES);
            }
            Line::TooLong(outline) => check_outline(original, &outline),
        }
    });
    assert_eq!(originals.next(), None, "a line was dropped");
});

/// The outline of a message that is too long must still have its id and its method.
fn check_outline(line: &[u8], outline: &[u8]) {
    assert!(line.len() > MAX_BYTES);
    let Ok(Value::Object(message)) = serde_json::from_slice(line) else {
        return;
    };
    let outline: Value = serde_json::from_slice(outline).expect("an outline of JSON is JSON");
    for name in ["id", "method"] {
        let Some(value) = message.get(name) else {
            continue;
        };
        let is_short_string = value.as_str().is_some_and(|text| text.len() < 100);
        if value.is_number() || is_short_string {
            assert_eq!(outline[name], *value, "{outline}");
        }
    }
}

/// No line may cause a panic, and a line of valid JSON must read as it does in serde_json.
fn check_reading(line: &[u8]) {
    let lenient = Document::lenient(line, &ENVELOPE);
    let Ok(value) = serde_json::from_slice::<Value>(line) else {
        edit(lenient.root());
        return;
    };
    let strict = Document::strict(str::from_utf8(line).unwrap()).expect("valid JSON is read");

    let mut members = value.as_object().cloned().unwrap_or_default();
    members.remove("result");
    members.insert("added".into(), 1.into());
    let expected_edit = Value::Object(members);

    for root in [lenient.root(), strict.root()] {
        assert_eq!(root.raw(), line.trim_ascii());
        assert_same(root, &value);
        let edited: Value = serde_json::from_slice(&edit(root)).unwrap();
        assert_eq!(edited, expected_edit);
    }
}

fn edit(root: Json) -> Vec<u8> {
    root.with(&[Change::Remove("result"), Change::Set("added", b"1")])
}

fn assert_same(json: Json, value: &Value) {
    match value {
        Value::String(text) => assert_eq!(*json.bytes(), *text.as_bytes()),
        Value::Array(items) => {
            assert_eq!(json.items().count(), items.len());
            for (json_item, item) in json.items().zip(items) {
                assert_same(json_item, item);
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                assert_same(json.get(name), member);
            }
        }
        _ => assert_eq!(serde_json::from_slice::<Value>(json.raw()).unwrap(), *value),
    }
}
