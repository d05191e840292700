use toolspool_view::{Budget, PointerError, Source, page, pointed};

use crate::{Stored, budget, prose};

fn text_at(document: &str, pointer: &str) -> Result<String, PointerError> {
    let document = document.as_bytes();
    let value = pointed(document, pointer)?;
    Ok(page(&value, 0..value.len(), budget(1 << 20))?.text)
}

#[test]
fn a_page_is_exact_and_ends_on_a_line_end() {
    let raw = &b"\x1b[31mred\r\n\xff\n"[..];
    let all = page(&raw, 0..99, Budget::LEAST).unwrap();
    assert_eq!(
        (all.text.as_str(), all.end, all.lossy),
        ("\x1b[31mred\r\n\\xff\n", 12, true)
    );
    assert!(
        page(&prose(100).into_bytes(), 0..u64::MAX, Budget::LEAST)
            .unwrap()
            .text
            .ends_with("on.\n")
    );
}

#[test]
fn pages_stop_at_the_gap_and_step_over_it() {
    let stored = Stored {
        bytes: b"0123456789",
        chunk: 2,
        gap: Some(3..7),
    };
    let pages = [0, 3, 7]
        .map(|start| page(&stored, start..10, Budget::LEAST).unwrap())
        .map(|page| (page.text, page.end));
    assert_eq!(
        pages,
        [
            ("012".to_owned(), 3),
            (String::new(), 7),
            ("789".to_owned(), 10)
        ]
    );
}

#[test]
fn a_pointer_reads_exact_bytes_or_decoded_text() {
    let document =
        "\u{feff}{\"a/b\": [1.50, {\"\\u00e9~\": \"x\\ny\\ud83d\\ude00\\ud800\"}], \"\": { }}";
    for (pointer, text) in [
        ("/a~1b/0", "1.50"),
        ("/a~1b/1/é~0", "x\ny😀\u{fffd}"),
        ("/", "{ }"),
        ("", &document[3..]),
    ] {
        assert_eq!(text_at(document, pointer).unwrap(), text);
    }
}

#[test]
fn a_step_with_a_dash_takes_a_slice_of_an_array() {
    let document = r#"{"a": [0, {"b": 1}, "two", 3], "1-2": "key"}"#;
    for (pointer, text) in [
        ("/a/1-2", r#"[{"b": 1}, "two"]"#),
        ("/a/2-", r#"["two", 3]"#),
        ("/a/3-99", "[3]"),
        ("/a/1-2/0/b", "1"),
        ("/1-2", "key"),
    ] {
        assert_eq!(text_at(document, pointer).unwrap(), text);
    }
    for pointer in ["/a/4-5", "/a/2-1"] {
        let message = text_at(document, pointer).unwrap_err().to_string();
        assert!(message.contains("has 4 items"), "{message}");
    }
}

#[test]
fn a_long_string_decodes_across_reads_and_counts_its_lines() {
    let text = "a😀\n".repeat(30_000);
    let document = format!("[\"{}\"]", "a\\ud83d\\ude00\\n".repeat(30_000));
    assert_eq!(text_at(&document, "/0").unwrap(), text[..6 * 1999]);
    let document = document.into_bytes();
    let value = pointed(&document, "/0").unwrap();
    assert_eq!(
        (value.len(), value.line_at(6 * 25_000).unwrap()),
        (text.len() as u64, 25_001)
    );
    assert_eq!(
        page(&value, 6 * 29_000..value.len(), budget(8192))
            .unwrap()
            .text,
        text[..6000]
    );
}

#[test]
fn a_bad_pointer_names_the_cause() {
    for (document, pointer, words) in [
        ("{}", "items", "start with a slash"),
        (
            r#"{"a":{"b":1}}"#,
            "/a/c",
            r#"object at "/a" has no key "c""#,
        ),
        ("[1,2]", "/2", "has 2 items"),
        ("[1,2]", "/0/x", "not an object or an array"),
        ("plain text", "/a", "not JSON"),
        (&"[".repeat(200), "", "deeper than 128"),
    ] {
        let message = text_at(document, pointer).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}
