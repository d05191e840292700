//! The wrapper's lines and its reading of JSON in place. They are private to it, so their source is compiled in here.

#![no_main]

#[expect(dead_code)]
#[rustfmt::skip]
#[path = "../../crates/wrapper/src/json.rs"]
mod json;
#[rustfmt::skip]
#[path = "../../crates/wrapper/src/lines.rs"]
mod lines;

mod message {
    /// Small, so that inputs get past it.
    pub const MAX_BYTES: usize = 96;
}

use json::Json;
use lines::Line;
use serde_json::Value;
use toolspool_fuzz::Chunked;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [chunk, bytes @ ..] = input else { return };
    let mut wanted = bytes.split_inclusive(|&byte| byte == b'\n');
    lines::for_each(
        Chunked {
            bytes,
            chunk: 1 + usize::from(*chunk),
        },
        |line| {
            let original = wanted.next().expect("no more lines than there are");
            check_reading(original);
            match line {
                Line::Whole(line) => assert!(line == original && line.len() <= message::MAX_BYTES),
                Line::TooLong(outline) => check_outline(original, &outline),
            }
        },
    );
    assert_eq!(wanted.next(), None, "a line was dropped");
});

/// A message that is too long must still tell whose it is.
fn check_outline(line: &[u8], outline: &[u8]) {
    assert!(line.len() > message::MAX_BYTES);
    let Ok(Value::Object(message)) = serde_json::from_slice(line) else {
        return;
    };
    let outlined: Value = serde_json::from_slice(outline).expect("an outline of JSON is JSON");
    for name in ["id", "method"] {
        let is_word = |value: &&Value| {
            value.is_number() || value.as_str().is_some_and(|text| text.len() < 100)
        };
        assert!(
            message
                .get(name)
                .filter(is_word)
                .is_none_or(|word| outlined[name] == *word),
            "{outlined}"
        );
    }
}

fn check_reading(line: &[u8]) {
    let json = Json::parse(line);
    let edited = json.with(&[("result", None), ("added", Some(b"1"))]);
    let Ok(value) = serde_json::from_slice::<Value>(line) else {
        return;
    };
    assert_eq!(json.raw(), line.trim_ascii());
    assert_same(&json, &value);
    let mut members = value.as_object().cloned().unwrap_or_default();
    members.remove("result");
    members.insert("added".into(), 1.into());
    assert_eq!(
        serde_json::from_slice::<Value>(&edited).unwrap(),
        Value::Object(members)
    );
}

fn assert_same(json: &Json, value: &Value) {
    match value {
        Value::String(text) => assert_eq!(*json.bytes(), *text.as_bytes()),
        Value::Array(items) => {
            assert_eq!(json.inside().len(), items.len());
            json.inside()
                .iter()
                .zip(items)
                .for_each(|(json, item)| assert_same(json, item));
        }
        Value::Object(members) => members
            .iter()
            .for_each(|(name, member)| assert_same(&json.get(name), member)),
        _ => assert_eq!(serde_json::from_slice::<Value>(json.raw()).unwrap(), *value),
    }
}
