use toolspool_view::Kind;

use crate::{assert_shows, lines, view};

fn event(number: usize) -> String {
    let (level, message) = if number == 1234 {
        ("error", "disk is full")
    } else {
        ("info", "served")
    };
    format!(r#"{{"n":{number},"level":"{level}","msg":"{message}"}}"#)
}

#[test]
fn json_lines_show_the_first_the_last_the_odd_and_the_count() {
    let view = view(lines(3000, event), 1024);
    assert_eq!(view.kind, Kind::Jsonl);
    insta::assert_snapshot!(view.text);
}

#[test]
fn a_line_that_is_no_record_is_shown() {
    let text = lines(3000, |number| {
        if number == 700 {
            "panic: nil map".to_owned()
        } else {
            event(number)
        }
    });
    assert_shows(
        &view(text.replace('\n', "\r\n"), 1024),
        &["panic: nil map\n", &event(1234), "[2999 records]"],
    );
}

#[test]
fn indented_values_are_whole_records() {
    let indented = |number| {
        format!(
            "{:#}",
            serde_json::from_str::<serde_json::Value>(&event(number)).unwrap()
        )
    };
    let view = view(lines(2000, indented), 1024);
    assert_shows(
        &view,
        &[
            &indented(1),
            &indented(1234),
            &indented(2000),
            "[2000 records]",
        ],
    );
}

#[test]
fn tables_as_people_save_them() {
    for (delimiter, start, end) in [(",", "", "\n"), (";", "\u{feff}", "\r\n"), ("\t", "", "\n")] {
        let row = |number| match number {
            900 => format!(
                "900{delimiter}refunded{delimiter}\"said \"\"no\"\"{delimiter}\nthen left\""
            ),
            _ => format!("{number}{delimiter}paid{delimiter}\"two\nlines\""),
        };
        let table = format!(
            "{start}id{delimiter}status{delimiter}comment\n{}",
            lines(2000, row)
        );
        let view = view(table.replace('\n', end), 1024);
        assert_eq!(view.kind, Kind::Csv);
        assert_shows(
            &view,
            &[
                "comment\n",
                &row(1),
                &row(900),
                &row(2000),
                "[2000 records]",
                "1999 paid, 1 refunded",
            ],
        );
        assert_eq!(
            view.text.matches("\"two\n").count(),
            view.text.matches("\nlines\"").count()
        );
    }
}

#[test]
fn a_failure_far_into_a_huge_table_is_found() {
    let row = format!("7,paid,\"{}\n\"\n", "x".repeat(4000));
    let table = [
        "id,status,comment\n",
        &row.repeat(9000),
        "8,failed,\n",
        &row.repeat(100),
    ]
    .concat();
    assert_shows(
        &view(table, 24 * 1024),
        &["\n8,failed,\n", "[9101 records]"],
    );
}

#[test]
fn logs_and_source_with_steady_commas_are_no_tables() {
    for text in [
        lines(500, |at| {
            format!("2024-05-01 12:00:{at:02},123 INFO started")
        }),
        lines(500, |at| {
            format!("build\tRun tests\tstep {}", "x".repeat(at % 7))
        }),
        lines(500, |at| format!("call(a{at}, b);")),
        lines(500, |at| format!("[{at}] done")),
    ] {
        assert!(
            matches!(view(&text, 1024).kind, Kind::Log | Kind::Text),
            "{}",
            &text[..80]
        );
    }
}

#[test]
fn a_short_output_has_its_kind_too() {
    for (text, kind) in [
        ("{\"a\": 1}\n", Kind::Json),
        (&lines(3, event), Kind::Jsonl),
        ("a,b\n1,2\n3,4\n5,6\n", Kind::Csv),
    ] {
        let view = view(text, 1024);
        assert_eq!((view.text.as_str(), view.kind), (text, kind));
    }
}
