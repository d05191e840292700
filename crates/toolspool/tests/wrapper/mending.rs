//! What a provider is sure to reject is mended, and what is not for the model is left alone.

use serde_json::{Value, json};
use toolspool_testkit::provider::{id_in, media};

use crate::pair::{BUDGET, Pair, block, bounded, log, parse, text};

fn image(media_type: &str, data: &str) -> Value {
    json!({"type": "image", "mimeType": media_type, "data": data})
}

/// Calls a tool whose result is this JSON, which serde_json may not be able to hold.
fn call_raw(pair: &mut Pair, result: &str) -> Value {
    pair.passes_to_server(r#"{"id":1,"method":"tools/call","params":{"name":"t"}}"#);
    parse(&pair.relay_to_client(format!(r#"{{"id":1,{result}}}"#)))
}

#[test]
fn a_false_image_or_pdf_becomes_a_note_that_leads_to_it() {
    let mut pair = Pair::new(&[]);
    let good = image("image/png", &media::png(9000, 10, 100));
    let html = media::base64(b"<html>Not found</html>");
    let pdf = json!({"uri": "file:///a.pdf", "mimeType": "application/pdf", "blob": html});
    for (bad, why) in [
        (image("image/png", &html), "not a PNG"),
        (
            image("image/svg+xml", &media::base64(b"<svg/>")),
            "not a PNG",
        ),
        (image("image/png", ""), "no data"),
        (image("image/png", "screenshot failed"), "not a PNG"),
        (image("image/png", "data:image/png;base64,"), "not base64"),
        (json!({"type": "resource", "resource": pdf}), "not a PDF"),
    ] {
        for words in ["small".to_owned(), log(2000)] {
            let result = pair.call("t", &json!({"content": [block(&words), bad, good]}));
            let blocks = &result.whole["content"];
            let note = blocks[1]["text"].as_str().unwrap();
            assert!(note.contains(why) && note.contains("read_result"), "{note}");
            assert_eq!(blocks[2], good);

            let id = id_in(&note.replace("\"id\":\"", "id=")).to_owned();
            assert_eq!(parse(&pair.original(&id.into())), bad);
        }
    }
}

#[test]
fn a_text_file_in_base64_gets_a_view_and_other_files_pass() {
    let mut pair = Pair::new(&[]);
    let file = log(2000);
    let result_with = |media_type: &str| {
        let blob = media::base64(file.as_bytes());
        let resource = json!({"uri": "file:///a", "mimeType": media_type, "blob": blob});
        json!({"content": [{"type": "resource", "resource": resource}]})
    };
    for media_type in ["text/plain; charset=utf-8", "application/x-ndjson"] {
        let result = pair.call("t", &result_with(media_type));
        assert_eq!(result.whole["content"].as_array().unwrap().len(), 1);
        assert!(result.text.len() <= BUDGET);
        assert_eq!(pair.original(&id_in(&result.text).into()), file);
    }
    let archive = result_with("application/zip");
    assert_eq!(
        pair.ask("tools/call", json!({"name": "t"}), &archive),
        archive
    );
}

#[test]
fn an_image_with_the_wrong_label_gets_the_right_one() {
    let mut pair = Pair::new(&[]);
    let data = media::png(10, 10, 100);
    let result = pair.call("t", &json!({"content": [image("image/jpeg", &data)]}));
    assert_eq!(result.whole["content"], json!([image("image/png", &data)]));
}

#[test]
fn half_a_surrogate_pair_is_replaced_wherever_a_model_would_read_it() {
    let mut pair = Pair::new(&[]);
    let sent = r#""Like \ud83d, \ud83d\ude00, \\ud83d, \ude00""#;
    let mended = "Like \u{fffd}, 😀, \\ud83d, \u{fffd}";

    let content = format!(
        r#"[{{"type":"text","text":{sent}}},{{"type":"resource","resource":{{"text":{sent}}}}}]"#
    );
    let result = format!(r#""result":{{"content":{content},"structuredContent":{{"a":{sent}}}}}"#);
    let result = &call_raw(&mut pair, &result)["result"];
    assert_eq!(result["content"][0]["text"], mended);
    assert_eq!(result["content"][1]["resource"]["text"], mended);
    assert_eq!(result["structuredContent"]["a"], mended);

    let error = format!(r#""error":{{"code":1,"message":{sent}}}"#);
    assert_eq!(call_raw(&mut pair, &error)["error"]["message"], mended);
}

#[test]
fn an_empty_error_gets_words_and_an_empty_success_does_not() {
    let mut pair = Pair::new(&[]);
    for content in [json!([]), json!([block(" \n")]), Value::Null] {
        let result = pair.call("t", &json!({"content": content, "isError": true}));
        assert!(result.is_error);
        assert!(result.text.contains("gave no message"), "{}", result.text);

        let success = json!({"content": content});
        assert_eq!(
            pair.ask("tools/call", json!({"name": "t"}), &success),
            success
        );
    }

    let for_user = json!({"type": "text", "text": "Sorry", "annotations": {"audience": ["user"]}});
    let result = pair.call("t", &json!({"content": [for_user], "isError": true}));
    assert_eq!(result.whole["content"][0], for_user);
    let message = result.whole["content"][1]["text"].as_str().unwrap();
    assert!(message.contains("gave no message"), "{message}");
}

#[test]
fn a_tool_whose_budget_is_off_is_not_mended() {
    let mut pair = Pair::new(&["--tool-budget", "t=off"]);
    let result = json!({"content": [image("image/png", "")]});
    assert_eq!(
        pair.ask("tools/call", json!({"name": "t"}), &result),
        result
    );
}

#[test]
fn a_widget_gets_its_data_and_the_model_a_view() {
    let mut pair = Pair::new(&[]);
    let schema = json!({"type": "object"});
    let tool = |name, ui| json!({"name": name, "outputSchema": schema, "_meta": {"ui": ui}});
    let tools = [
        tool("chart", json!({"resourceUri": "ui://chart"})),
        tool("refresh", json!({"visibility": ["app"]})),
    ];
    let listed = pair.ask("tools/list", json!({}), &json!({"tools": tools}));
    assert_eq!(listed["tools"].as_array().unwrap()[..2], tools);

    let data = json!({"points": log(2000)});
    let short = json!({"content": [block("A chart.")], "structuredContent": data});
    assert_eq!(pair.call("chart", &short).whole, short);

    let long = json!({"content": [block(&log(2000))], "structuredContent": data});
    let result = pair.call("chart", &long);
    assert_eq!(result.whole["structuredContent"], data);
    assert!(result.text.len() <= BUDGET);
    assert_eq!(pair.original(&result.receipt["id"]), log(2000));

    assert_eq!(pair.call("refresh", &long).whole, long);
    bounded(&pair.call("plain", &long).whole);
}

#[test]
fn content_for_the_user_alone_passes_and_does_not_count() {
    let mut pair = Pair::new(&[]);
    let to = |audience: &[&str], mut block: Value| {
        block["annotations"] = json!({"audience": audience});
        block
    };
    let report = to(&["user"], block(&log(2000)));
    let drawing = to(&["user"], image("image/svg+xml", &media::base64(b"<svg/>")));

    let short = json!({"content": [block("Done."), report, drawing]});
    assert_eq!(pair.call("t", &short).whole, short);

    let shared = to(&["user", "assistant"], block(&log(3000)));
    let result = pair.call("t", &json!({"content": [shared, report]}));
    assert_eq!(result.whole["content"][1], report);
    assert_eq!(pair.original(&result.receipt["id"]), log(3000));
}

#[test]
fn a_file_is_cut_only_at_its_end() {
    let mut pair = Pair::new(&[]);
    let file = log(2000);
    for tool in ["read_text_file", "readFile", "get_file_contents"] {
        let result = pair.call(tool, &text(&file));
        let id = bounded(&result.whole).clone();
        let (start, note) = result.body().trim_end().rsplit_once('\n').unwrap();
        assert!(file.starts_with(start) && start.len() > BUDGET - 500);
        assert!(note.contains("do not write it whole"), "{note}");

        let offset = start.len() + 1;
        assert!(note.contains(&format!("\"offset\":{offset}")), "{note}");
        let next = pair
            .client
            .call("read_result", json!({"id": id, "offset": offset}));
        assert!(file[offset..].starts_with(next.body()));
    }

    // Only its second copy puts this file over the budget.
    let file = log(500);
    let both = json!({"content": [block(&file)], "structuredContent": {"content": file}});
    let result = pair.call("read_text_file", &both);
    assert!(result.body().starts_with(&file));
    assert!(!result.text.contains("incomplete"));
}
