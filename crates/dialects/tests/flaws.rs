//! What is sure to be rejected, and what is left for the provider to judge.

use data_encoding::{BASE64, BASE64URL};
use serde_json::{Value, json};
use toolspool_dialects::{Api, Block, BlockKind, block_flaw, mended_text, relabelled};

fn png(width: u32, height: u32, filler: usize) -> Vec<u8> {
    let size = [width.to_be_bytes(), height.to_be_bytes()].concat();
    let filler = vec![0xff; filler + 5];
    [b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR", &size[..], &filler].concat()
}

/// One block in the shape of every API, and of MCP.
fn every_shape(media_type: &str, data: &str) -> Vec<Value> {
    let url = format!("data:{media_type};base64,{data}");
    let source = json!({"type": "base64", "media_type": media_type, "data": data});
    let mut shapes = vec![
        json!({"inlineData": {"mimeType": media_type, "data": data}}),
        json!({"inline_data": {"mime_type": media_type, "data": data}}),
        json!({"type": "resource", "resource": {"uri": "u", "mimeType": media_type, "blob": data}}),
    ];
    if media_type == "application/pdf" {
        shapes.extend([
            json!({"type": "document", "source": source}),
            json!({"type": "file", "file": {"file_data": url}}),
            json!({"type": "input_file", "file_data": url}),
        ]);
    } else {
        shapes.extend([
            json!({"type": "image", "source": source}),
            json!({"type": "image_url", "image_url": {"url": url}}),
            json!({"type": "input_image", "image_url": url}),
            json!({"type": "image", "mime_type": media_type, "data": data}),
            json!({"type": "image", "mimeType": media_type, "data": data}),
        ]);
    }
    shapes
}

#[track_caller]
fn check(api: Option<Api>, media_type: &str, data: &str, expected: Option<&str>) {
    for shape in every_shape(media_type, data) {
        match (block_flaw(api, &shape.to_string(), false), expected) {
            (None, None) => {}
            (Some(flaw), Some(words)) if flaw.contains(words) => {}
            (flaw, _) => panic!("{flaw:?} for {:.200}", shape.to_string()),
        }
    }
}

#[test]
fn false_images_and_pdfs_are_flawed_everywhere() {
    let page = BASE64.encode(b"<!doctype html><title>404</title>");
    for api in Api::ALL.map(Some).into_iter().chain([None]) {
        check(api, "image/png", &page, Some("not a PNG"));
        check(
            api,
            "image/svg+xml",
            &BASE64.encode(b"<svg/>"),
            Some("not a PNG"),
        );
        check(api, "image/png", "", Some("no data"));
        check(api, "image/png", "/tmp/shot.png", Some("not base64"));
        check(api, "application/pdf", &page, Some("not a PDF"));

        check(api, "image/png", &BASE64.encode(&png(8000, 1, 0)), None);
        check(api, "application/pdf", &BASE64.encode(b"\n%PDF-1.4"), None);
    }
}

#[test]
fn what_some_provider_takes_is_flawed_only_at_anthropic() {
    let bitmap = [&b"BM"[..], &[0; 60]].concat();
    for (media_type, bytes, words) in [
        ("image/jpeg", png(1, 1, 0), "its label"),
        ("image/png", png(1, 8001, 0), "1x8001 pixels"),
        ("image/bmp", bitmap, "image/bmp"),
    ] {
        let data = BASE64.encode(&bytes);
        check(Some(Api::Anthropic), media_type, &data, Some(words));
        check(Some(Api::Gemini), media_type, &data, None);
        check(None, media_type, &data, None);
    }

    let data = BASE64.encode(&png(1, 1, 1)) + &"A".repeat(5 << 20);
    let large = format!(r#"{{"type":"image","mimeType":"image/png","data":"{data}"}}"#);
    let flaw = block_flaw(Some(Api::Anthropic), &large, false).unwrap();
    assert!(flaw.contains("bytes of base64"), "{flaw}");

    let image = json!({"type": "image", "source": {"type": "url", "url": "u"}}).to_string();
    assert_eq!(block_flaw(Some(Api::Anthropic), &image, false), None);
    assert!(block_flaw(Some(Api::Anthropic), &image, true).is_some());
    assert_eq!(block_flaw(Some(Api::Interactions), &image, true), None);
}

#[test]
fn other_spellings_of_base64_are_no_flaw() {
    let image = png(1, 1, 60);
    check(None, "image/png", &BASE64URL.encode(&image), None);
    check(
        None,
        "image/png",
        BASE64.encode(&image).trim_end_matches('='),
        None,
    );
    check(
        None,
        "image/png",
        &data_encoding::BASE64_MIME.encode(&image),
        None,
    );
}

#[test]
fn a_wrong_label_can_be_put_right() {
    let data = BASE64.encode(&png(1, 1, 100));
    let image = |label| json!({"type": "image", "mimeType": label, "data": data}).to_string();
    assert_eq!(relabelled(&image("image/jpg")), Some(image("image/png")));
    assert_eq!(relabelled(&image("image/png")), None);
}

#[test]
fn a_blocks_content_is_the_same_however_it_is_spelled() {
    for (media_type, kind) in [
        ("image/png", BlockKind::Image),
        ("application/pdf", BlockKind::Document),
    ] {
        for shape in every_shape(media_type, "AA/A") {
            let json = shape.to_string().replace('/', "\\/");
            let block = Block::read(&json);
            assert_eq!(
                (block.kind, &*block.content),
                (kind, &b"AA/A"[..]),
                "{json}"
            );
        }
    }

    let plain = Block::read(r#"{"type":"tool_reference","tool_name":"t"}"#);
    let marked = r#"{"tool_name": "t", "cache_control": {}, "type": "tool_reference"}"#;
    assert_eq!(Block::read(marked), plain);
    assert_eq!(plain.kind, BlockKind::Other);
    assert_eq!(*Block::read("not JSON").content, *b"not JSON");
}

#[test]
fn half_a_pair_becomes_one_replacement_character() {
    let mend = |text: &[u8], is_data| mended_text(None, text, is_data, false);
    assert_eq!(mend(b"a\xed\xa0\xbdb", false).unwrap(), "a\u{fffd}b");
    assert_eq!(mend("한 😀 \\ud83d".as_bytes(), false), None);

    let data = br#"["\ud83d\ud83d\ude00", "\\ud83d", "\uDE00"]"#;
    let mended = r#"["\ufffd\ud83d\ude00", "\\ud83d", "\ufffd"]"#;
    assert_eq!(mend(data, true).unwrap(), mended);
    assert_eq!(mend(mended.as_bytes(), true), None);

    assert!(block_flaw(None, r#"{"type":"browser_state","title":"\ud83d"}"#, false).is_some());
}

#[test]
fn an_empty_error_gets_words_where_it_needs_them() {
    for (api, is_error, is_mended) in [
        (Some(Api::Anthropic), true, true),
        (None, true, true),
        (Some(Api::Responses), true, false),
        (Some(Api::Anthropic), false, false),
    ] {
        assert_eq!(
            mended_text(api, b" \n", false, is_error).is_some(),
            is_mended
        );
        assert_eq!(mended_text(api, b"no", false, is_error), None);
    }
}
