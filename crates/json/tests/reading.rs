//! Reading and editing in place, compared with serde_json.

use fastrand::Rng;
use serde::de::IgnoredAny;
use serde_json::Value;
use toolspool_json::{Change, Document, Envelope, array, object};

const ENVELOPE: Envelope = Envelope {
    names: &["result"],
    max_depth: 3,
};

fn lenient(bytes: &[u8]) -> Document<'_> {
    Document::lenient(bytes, &ENVELOPE)
}

/// Up to 11 of the `pieces`, joined in a random order.
fn random_text(random: &mut Rng, pieces: &[&str]) -> String {
    let count = random.usize(..12);
    (0..count)
        .map(|_| pieces[random.usize(..pieces.len())])
        .collect()
}

#[test]
fn strings_decode_as_they_do_in_serde() {
    let pieces = [
        "a",
        "é",
        "u",
        r"\\",
        r#"\""#,
        r"\n",
        r"\/",
        r"\b",
        r"\u00e9",
        r"\u0000",
        r"\ud83d\uDE00",
        "}",
        "a run of plain text that is long",
    ];
    let mut random = Rng::with_seed(1);
    for _ in 0..5000 {
        let content = random_text(&mut random, &pieces);
        let string = format!("\"{content}\"");
        let expected: String = serde_json::from_str(&string).unwrap();

        let message = format!(r#"{{"result": {{"a": [{string}], "text": {string}}}}}"#);
        let documents = [
            lenient(message.as_bytes()),
            Document::strict(&message).unwrap(),
        ];
        for document in documents {
            let value = document.root().get("result").get("text");
            assert_eq!(value.text(), expected);
            assert!(value.is(&expected));
            assert_eq!(value.is(&content), content == expected);
        }
    }
}

#[test]
fn a_lone_surrogate_and_an_invalid_escape_survive() {
    let document = lenient(br#""\ud83d\u0041\x""#);
    assert_eq!(*document.root().bytes(), *b"\xed\xa0\xbdA\\x");
}

#[test]
fn whatever_is_valid_is_read_and_nothing_panics() {
    let pieces = [
        "{",
        "}",
        "[",
        "]",
        "\"result\":",
        "\"",
        "\\",
        ",",
        ":",
        "1",
        " ",
        "\"a\"",
    ];
    let mut random = Rng::with_seed(2);
    for _ in 0..50_000 {
        let text = random_text(&mut random, &pieces);
        let document = lenient(text.as_bytes());
        document.root().with(&[Change::Remove("result")]);

        let strict = Document::strict(&text);
        let Ok(value) = serde_json::from_str::<Value>(&text) else {
            assert!(strict.is_none(), "{text}");
            continue;
        };
        for document in [document, strict.unwrap()] {
            let root = document.root();
            assert_eq!(root.raw(), text.trim().as_bytes());
            assert_eq!(root.get("result").exists(), value.get("result").is_some());

            let edited = root.with(&[Change::Remove("result")]);
            let edited: Value = serde_json::from_slice(&edited).unwrap();
            assert!(edited.get("result").is_none());
        }
    }
}

#[test]
fn a_strict_document_takes_just_what_serde_does() {
    let tokens = "{ } [ ] , : \"a\": \"a\" true nul 0 1 - + . e E".split(' ');
    let structure: Vec<&str> = tokens.chain([" ", "\n", "\u{c}"]).collect();
    let long = "thirty-one bytes of plain text.";
    let inside_string = [
        "a", "é", "\\", "\\\\", "\\\"", "\"", "\n", "n", "\\u", "d8", "0G", long,
    ];

    let mut random = Rng::with_seed(3);
    for _ in 0..60_000 {
        let nested = format!("[{}]", random_text(&mut random, &structure));
        let number = random_text(&mut random, &["0", "12", "-", "+", ".", "e"]);
        let string = format!("\"{}\"", random_text(&mut random, &inside_string));
        for text in [random_text(&mut random, &structure), nested, number, string] {
            let is_valid = serde_json::from_str::<IgnoredAny>(&text).is_ok();
            assert_eq!(Document::strict(&text).is_some(), is_valid, "{text}");
        }
    }
}

#[test]
fn only_a_lenient_document_takes_what_is_not_json() {
    assert!(Document::strict("[NaN]").is_none());
    assert!(Document::strict("\u{feff}[]").is_none());

    let document = lenient(b"\xef\xbb\xbf {\"n\": NaN, \"other\": {\"s\": \"\xff\"}}\n");
    let root = document.root();
    assert_eq!(root.get("n").raw(), b"NaN");
    assert_eq!(*root.get("other").get("s").bytes(), *b"\xff");

    for broken in ["", "{\"a\": 1", "{\"a\" 1}", "{} {}"] {
        assert!(!lenient(broken.as_bytes()).root().exists(), "{broken}");
    }
}

#[test]
fn any_depth_is_read() {
    let deep = "[".repeat(200_000) + &"]".repeat(200_000);
    let text = format!(r#"{{"result": {deep}, "id": 7}}"#);
    for document in [lenient(text.as_bytes()), Document::strict(&text).unwrap()] {
        assert_eq!(document.root().get("result").raw(), deep.as_bytes());
        assert_eq!(document.root().get("id").count(), 7);
    }
}

#[test]
fn an_edit_leaves_other_bytes_as_they_came() {
    let document = lenient(br#" {"x": {"\u0061": 1, "b": [ 1.0 ], "c": 3}, "y": 1e3} "#);
    let root = document.root();
    let inner = root.get("x");

    let edited = inner.with(&[
        Change::Set("d", &array(&["4", "5"])),
        Change::Set("a", &object(&[("e", b"6")])),
        Change::Remove("c"),
    ]);
    assert_eq!(edited, br#"{"\u0061":{"e":6},"b":[ 1.0 ],"d":[4,5]}"#);
    assert_eq!(root.replace(inner, b"0"), br#"{"x": 0, "y": 1e3}"#);
    assert_eq!(document.replace(inner, b"0"), br#" {"x": 0, "y": 1e3} "#);
}
