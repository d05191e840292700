//! What surrounds or disguises an output does not change its view.

use serde_json::{Value, json};
use toolspool_view::{Input, Kind, Source, View, as_utf8, page, plain_text, pointed};

use crate::json::document_in;
use crate::streams::Command;
use crate::{Stored, assert_lacks, assert_shows, budget, lines, shown_text, view, view_of};

const FAILURE: &str = "ERROR payment 611 failed: card expired";

fn payment(id: usize) -> Value {
    let status = if id == 611 { "failed" } else { "paid" };
    json!({"id": id, "status": status, "note": "none"})
}

fn payments() -> String {
    format!("{:#}\n", Value::from_iter((1..1500).map(payment)))
}

fn table() -> String {
    let row = |id| format!("{id},{},none", payment(id)["status"].as_str().unwrap());
    format!("id,status,note\n{}", lines(1500, row))
}

fn log() -> String {
    lines(1500, |id| match id {
        611 => FAILURE.to_owned(),
        _ => format!("INFO payment {id} accepted in café 😀"),
    })
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let units = [0xfeff].into_iter().chain(text.encode_utf16());
    units.flat_map(to_bytes).collect()
}

fn text_of(source: &dyn Source) -> String {
    let all = budget(1 << 24).with_any_lines();
    page(source, 0..source.len(), all).unwrap().text
}

#[track_caller]
fn assert_finds_payment(output: &str, kind: Kind) -> View {
    let view = view(output, 2048);
    assert_eq!(view.kind, kind, "{}", view.text);
    let record = match kind {
        Kind::Csv => "611,failed",
        _ => r#""id":611,"status":"failed""#,
    };
    assert_shows(&view, &[record]);
    view
}

#[test]
fn a_header_before_an_output_is_shown_and_passed_over() {
    let client = "Chunk ID: 1a2b\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n";
    let http = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n";
    for header in [client, http, "Fetching payments...\n"] {
        let output = header.to_owned() + &payments();
        let view = assert_finds_payment(&output, Kind::Json);
        assert!(view.text.starts_with(header), "{}", view.text);
        let status = pointed(output.as_bytes(), "/610/status").unwrap();
        assert_eq!(text_of(&status), "failed");
        assert_finds_payment(&(header.to_owned() + &table()), Kind::Csv);
    }

    let hits = lines(900, |at| format!("src/f{}.rs:{at}:fail(error);", at / 301));
    let view = view(client.to_owned() + &hits, 2048);
    assert_shows(&view, &["Wall time", "[900 hits in 3 files]"]);
}

#[test]
fn text_after_a_document_is_shown() {
    let view = assert_finds_payment(&(payments() + "Done in 2 s\n"), Kind::Json);
    assert!(view.text.ends_with("Done in 2 s\n"), "{}", view.text);
}

#[test]
fn line_numbers_do_not_hide_data() {
    for separator in ["\t", "→"] {
        let numbered = |text: String| -> String {
            let line = |(number, line)| format!("{number:6}{separator}{line}\n");
            (1..).zip(text.lines()).map(line).collect()
        };
        let output = numbered(payments());
        let view = assert_finds_payment(&output, Kind::Json);
        assert_shows(&view, &["line numbers cut"]);
        let id = pointed(output.as_bytes(), "/610/id").unwrap();
        assert_eq!(text_of(&id), "611");
        assert_finds_payment(&numbered(table()), Kind::Csv);
    }
}

#[test]
fn one_slip_does_not_change_the_kind() {
    let json = payments();
    for slipped in [
        json.replacen("\"none\"", "NaN", 1),
        json.replacen("\"none\"", "-Infinity", 1),
        json.replacen("\"none\"", "\"a 5\" pipe\"", 1),
        json.replacen("\"none\"", "\"none\",", 1),
        json.replacen("\"none\"", "\"no\rne\"", 1),
        json.replace("}\n]", "},\n]"),
        json.replace('\n', "\r"),
    ] {
        assert_finds_payment(&slipped, Kind::Json);
    }

    let csv = table();
    for slipped in [
        csv.replacen("none", "\"none", 1),
        csv.replacen("none", "a 5\" pipe", 1),
        csv.replacen("none", "no\rne", 1),
        csv.replace("none", "\"none\"")
            .replacen("none\"", "none", 1),
        csv.replace("none\n", "none,\n"),
        csv.replace('\n', ",\n"),
        csv.replace('\n', "\r"),
    ] {
        let view = assert_finds_payment(&slipped, Kind::Csv);
        assert_shows(&view, &["[1500 records]"]);
    }
}

#[test]
fn a_long_text_in_a_string_has_a_view_of_its_own() {
    let output = json!({"job": 7, "log": log()}).to_string();
    let view = view(&output, 2048);
    assert_eq!(document_in(&view)["job"], 7);
    assert_shows(
        &view,
        &[&format!("\n{FAILURE}\n"), "--pointer /log --lines"],
    );
    let shown = shown_text(&view, output.as_bytes());
    assert!(shown.contains(FAILURE) && shown.len() < 2048, "{shown}");
}

#[test]
fn json_in_a_string_is_viewed_and_read_as_json() {
    let output = json!({"content": [{"text": payments()}]}).to_string();
    assert_finds_payment(&output, Kind::Json);
    let status = pointed(output.as_bytes(), "/content/0/text/610/status").unwrap();
    assert_eq!(text_of(&status), "failed");
}

#[test]
fn a_patch_of_binary_becomes_a_note() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..8000).map(|_| random.u8(..)).collect();
    let output = [b"INFO started\n", &noise[..], b"\n", log().as_bytes()].concat();
    let view = view(output, 2048);
    assert_shows(&view, &["INFO started", " bytes of binary", FAILURE]);
    assert!(view.lossy && view.elided);
}

#[test]
fn utf16_with_a_mark_is_text() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let short = view(utf16("alpha\r\nbeta 😀\r\n", to_bytes), 1024);
        assert_eq!(short.text, "alpha\r\nbeta 😀\r\n");
        assert!(!short.elided && !short.lossy);

        let encoded = utf16(&log(), to_bytes);
        assert_eq!(text_of(&as_utf8(&encoded).unwrap()), log());
        let decoded = view(log(), 2048);
        let long = view(&encoded, 2048);
        assert_eq!(long.text, decoded.text);
        let shown_bytes: u64 = long.shown.iter().map(|it| it.end - it.start).sum();
        let shown = shown_text(&decoded, log().as_bytes());
        assert_eq!(shown_bytes as usize, 2 * shown.encode_utf16().count());
    }
}

#[test]
fn no_other_encoding_is_guessed() {
    let unmarked = &utf16(&log(), u16::to_le_bytes)[2..];
    assert_eq!(view(unmarked, 2048).kind, Kind::Binary);
}

#[test]
fn utf16_is_decoded_beside_stderr_and_across_a_gap() {
    let encoded = utf16(&log(), u16::to_le_bytes);
    let command = Command::new(&encoded, b"warning: old\n");
    let both = view_of(&command.input(), budget(2048));
    assert_shows(&both, &[FAILURE, "[stderr]\nwarning: old\n"]);

    let stored = Stored {
        bytes: &encoded,
        chunk: 999,
        gap: Some(60_001..90_001),
    };
    let gapped = view_of(&Input::whole(&stored), budget(2048));
    assert_shows(&gapped, &[FAILURE, "payment 1500 ", "were not kept"]);
}

#[test]
fn a_page_shows_its_text_first() {
    let style = ".a { color: red }\n".repeat(3000);
    let script = "if (a < b) { write('<p>no text</p>') }\n".repeat(3000);
    let output = format!(
        "<!DOCTYPE html><title>Shop</title><style>{style}</style><h2>Plans &amp; prices</h2>\
         <ul><li>Team: <b>EUR</b>\n 79</ul><table><tr><td>a<td>b</table><pre>x\n  y</pre>\
         <!-- hidden --><script>{script}</script>"
    );
    let text = "Shop\n## Plans & prices\n- Team: EUR 79\na | b\nx\n  y\n";
    let view = view(&output, 1024);
    assert_eq!(view.kind, Kind::Html);
    assert!(view.text.starts_with(text), "{}", view.text);
    assert_shows(&view, &["tags, scripts, styles and comments cut"]);
    let shown = shown_text(&view, output.as_bytes());
    assert!(
        shown.contains("Plans &amp; prices") && shown.len() < 100,
        "{shown}"
    );
    let plain = plain_text(Box::new(output.as_bytes())).unwrap();
    assert_eq!(text_of(&plain), text);
}

#[test]
fn a_long_page_keeps_its_headings_and_a_short_one_its_markup() {
    let paragraph = "<p>The request failed with an error, and so it goes on.</p>".repeat(40);
    let section = |at| format!("<h2>Part {at}</h2>{paragraph}");
    let long = view(format!("<html>{}</html>", lines(12, section)), 4096);
    assert_shows(&long, &["## Part 1\n", "## Part 7\n", "--plain --lines"]);

    let short = "<!doctype html>\n<p>Hello</p>\n";
    assert_eq!(view(short, 1024).text, short);
}

#[test]
fn a_notebook_shows_its_cells_first() {
    let plot = json!({"data": {"image/png": "iVBO".repeat(9000), "text/plain": ["<Figure>"]}});
    let error = json!({"ename": "KeyError", "evalue": "'sku'", "traceback": ["long"]});
    let printed = json!({"text": lines(900, |at| format!("epoch {at}"))});
    let cells = json!([
        {"cell_type": "markdown", "source": "# Sales"},
        {"cell_type": "code", "outputs": [plot, printed], "source": ["load()\n", "plot()"]},
        {"cell_type": "code", "outputs": [error], "source": ["row['sku']"]},
    ]);
    let output = format!("{:#}", json!({"cells": cells, "nbformat": 4}));
    let view = view(&output, 2048);
    assert_eq!(view.kind, Kind::Notebook);
    let start = "[/cells/0: markdown]\n# Sales\n[/cells/1: code]\nload()\nplot()\n\
        [/cells/2: code]\nrow['sku']\n[/cells/2/outputs/0: error]\nKeyError\n'sku'\n\
        [/cells/1/outputs/0]\n<Figure>\n[/cells/1/outputs/1: its start]\nepoch 1\n";
    assert!(view.text.starts_with(start), "{}", view.text);
    assert_lacks(&view, &["iVBO"]);
    assert!(shown_text(&view, output.as_bytes()).len() < 600);

    let other = json!({"cells": cells}).to_string();
    assert_eq!(crate::view(other, 2048).kind, Kind::Json);
}
