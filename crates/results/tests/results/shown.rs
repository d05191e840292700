//! An answer records exactly the bytes whose text it holds, and the store gives that record back.

use std::ops::Range;

use proptest::prelude::*;
use toolspool_records::{AnswerRecord, Origin, Record, ResultId, Role};
use toolspool_results::show::Frame;
use toolspool_results::{Answer, Content, NewResult, Read, Receipt};
use toolspool_store::Retention;
use toolspool_view::{Input, Stream, clean};

use crate::support::{Scratch, any_output, as_page_text, body, lines, made_of, search, seeded};

fn slice<'a>(bytes: &'a [u8], range: &Range<u64>) -> &'a [u8] {
    &bytes[range.start as usize..range.end as usize]
}

/// Returns the ledger's record of an answer, after checking that it has the answer's ranges.
#[track_caller]
fn recorded(scratch: &Scratch, answer: &Answer) -> AnswerRecord {
    let id = answer.receipt.id.as_ref().unwrap();
    let text = answer.text.trim_end();
    let records = scratch.store().answers(id).unwrap();
    let record = records
        .into_iter()
        .find(|record| record.bytes == text.len() && record.starts(text))
        .expect("the answer should be on record");

    assert_eq!(record.shown.as_ref(), Some(&answer.shown));
    record
}

/// Returns the bytes of `original` that an answer says it showed. It checks that the ranges are on
/// record, and that they are in order and apart.
#[track_caller]
fn shown_bytes(scratch: &Scratch, answer: &Answer, original: &[u8]) -> Vec<u8> {
    recorded(scratch, answer);
    let ranges = &answer.shown.ranges;
    assert!(ranges.iter().all(|range| !range.is_empty()), "{ranges:?}");
    assert!(ranges.is_sorted_by(|a, b| a.end < b.start), "{ranges:?}");

    let parts: Vec<&[u8]> = ranges.iter().map(|range| slice(original, range)).collect();
    parts.concat()
}

/// Asserts that each page holds exactly the bytes that it records, and returns them all.
#[track_caller]
fn checked_page_bytes(scratch: &Scratch, pages: &[Answer], original: &[u8]) -> Vec<u8> {
    let mut all = Vec::new();
    for page in pages {
        let bytes = shown_bytes(scratch, page, original);
        assert_eq!(body(page), as_page_text(&bytes));
        all.extend(bytes);
    }
    all
}

/// Asserts that a view of plain lines is the text of its ranges, apart from its receipt and notes.
#[track_caller]
fn assert_view_holds_its_ranges(scratch: &Scratch, view: &Answer, original: &[u8]) {
    let bytes = shown_bytes(scratch, view, original);
    if !view.receipt.elided {
        assert_eq!(bytes, original);
        assert!(view.text.as_bytes().ends_with(original));
        return;
    }

    let mut expected = Vec::new();
    for range in &view.shown.ranges {
        let text = str::from_utf8(slice(original, range)).unwrap();
        expected.extend(text.lines());
    }
    let mut held: Vec<&str> = body(view).lines().collect();
    held.retain(|line| !line.starts_with('['));
    assert_eq!(held, expected);
}

/// Returns the bytes that a search's text says it shows, after checking each line against them.
#[track_caller]
fn bytes_named_by_search(answer: &Answer, original: &[u8]) -> Vec<Range<u64>> {
    let lines = line_ranges(original);
    let mut ranges: Vec<Range<u64>> = Vec::new();
    for row in body(answer).lines() {
        if row == "--" || row.starts_with('[') {
            continue;
        }
        let (number, text) = row.split_once([':', '-']).unwrap();
        let line = &lines[number.parse::<usize>().unwrap() - 1];

        let (range, text) = match text.strip_prefix("[bytes ") {
            Some(rest) => {
                let (range, text) = rest.split_once(" of a longer line] ").unwrap();
                let (start, end) = range.split_once('-').unwrap();
                (start.parse().unwrap()..end.parse().unwrap(), text)
            }
            None => (line.clone(), text),
        };
        assert!(line.start <= range.start && range.end <= line.end, "{row}");
        let bytes = slice(original, &range);
        assert_eq!(text, clean(bytes).trim_end_matches('\n'));

        match ranges.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => ranges.push(range),
        }
    }
    ranges
}

fn line_ranges(text: &[u8]) -> Vec<Range<u64>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let end = start + line.len() as u64;
        ranges.push(start..end);
        start = end;
    }
    ranges
}

fn pointer(pointer: &str) -> Read {
    Read {
        pointer: Some(pointer.into()),
        ..Read::default()
    }
}

/// Stores a command's output, whose chunks arrived in this order.
fn add_streams(scratch: &Scratch, chunks: &[(Stream, Vec<u8>)]) -> ResultId {
    let mut spool = scratch.results.spool();
    for (stream, bytes) in chunks {
        spool.append(*stream, bytes);
    }
    let record = Record::new(spool.id().clone(), Origin::default(), spool.totals());
    scratch.store().add(&record).unwrap();
    record.id
}

/// Decodes a part of the inside of a JSON string. It fails if the part splits an escape.
fn decoded(spelling: &[u8]) -> String {
    serde_json::from_slice(&[b"\"", spelling, b"\""].concat()).unwrap()
}

/// Generates text that a view shows unchanged. It has long lines, and nothing that looks like a note.
fn plain_output() -> impl Strategy<Value = Vec<u8>> {
    made_of(&[
        b"\n",
        b"test case ok\n",
        b"error: it failed\n",
        b"needle",
        b"plain words",
        "é€😀".as_bytes(),
    ])
}

/// Generates the inside of a JSON string, with escapes of every length.
fn string_spelling() -> impl Strategy<Value = Vec<u8>> {
    made_of(&[
        br"\n",
        br"\\",
        br#"\""#,
        br"\u0041",
        br"\u00e9",
        br"\ud83d\ude00",
        b"plain words",
        "é€😀".as_bytes(),
    ])
}

fn any_stream() -> impl Strategy<Value = Stream> {
    prop_oneof![Just(Stream::Stdout), Just(Stream::Stderr)]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_view_records_the_text_that_it_holds(bytes in plain_output(), budget in 1024..6000usize) {
        let scratch = Scratch::new(budget);
        assert_view_holds_its_ranges(&scratch, &scratch.view(&bytes), &bytes);
    }

    #[test]
    fn pages_from_an_offset_record_their_bytes(
        bytes in any_output(),
        start in any::<prop::sample::Index>(),
        budget in 1024..6000usize,
    ) {
        let scratch = Scratch::new(budget);
        let offset = start.index(bytes.len() + 1);
        let read = Read {
            offset: Some(offset as u64),
            ..Read::default()
        };

        let pages = scratch.pages(&scratch.add(&bytes), read);
        prop_assert!(pages.iter().all(|page| page.shown.stream.is_none()));
        prop_assert_eq!(checked_page_bytes(&scratch, &pages, &bytes), &bytes[offset..]);
    }

    #[test]
    fn pages_of_lines_record_their_bytes(
        bytes in any_output(),
        start in any::<prop::sample::Index>(),
        count in 1..400usize,
    ) {
        let all_lines: Vec<&[u8]> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
        prop_assume!(!all_lines.is_empty());
        let skipped = start.index(all_lines.len());
        let end = all_lines.len().min(skipped + count);

        let scratch = Scratch::new(1024);
        let read = lines(&format!("{}-{}", skipped + 1, skipped + count));
        let pages = scratch.pages(&scratch.add(&bytes), read);
        let expected = all_lines[skipped..end].concat();
        prop_assert_eq!(checked_page_bytes(&scratch, &pages, &bytes), expected);
    }

    #[test]
    fn pages_of_one_stream_record_offsets_in_that_stream(
        chunks in prop::collection::vec((any_stream(), any_output()), 1..6),
        stream in any_stream(),
    ) {
        let mut alone = Vec::new();
        for (chunk_stream, bytes) in &chunks {
            if *chunk_stream == stream {
                alone.extend_from_slice(bytes);
            }
        }
        let scratch = Scratch::new(4096);
        let read = Read {
            stream: Some(stream),
            ..Read::default()
        };

        let pages = scratch.pages(&add_streams(&scratch, &chunks), read);
        prop_assert!(pages.iter().all(|page| page.shown.stream == Some(stream)));
        prop_assert_eq!(&checked_page_bytes(&scratch, &pages, &alone), &alone);
    }

    #[test]
    fn pages_of_a_string_record_its_spelling(spelling in string_spelling(), copies in 1..20usize) {
        // Many copies make a string that is decoded in several stretches.
        let spelling = spelling.repeat(copies);
        let document = [br#"{"before": 1, "text": ""#, &spelling[..], br#"", "after": 2}"#].concat();
        let scratch = Scratch::new(1024 * copies);

        let mut all = Vec::new();
        for page in scratch.pages(&scratch.add(&document), pointer("/text")) {
            let bytes = shown_bytes(&scratch, &page, &document);
            prop_assert_eq!(body(&page), decoded(&bytes));
            all.extend(bytes);
        }
        prop_assert_eq!(all, spelling);
    }

    #[test]
    fn a_search_records_its_hits_and_their_context(
        bytes in plain_output(),
        budget in 1024..6000usize,
        context in 0..5usize,
    ) {
        let scratch = Scratch::new(budget);
        for page in scratch.pages(&scratch.add(&bytes), search("needle", context)) {
            recorded(&scratch, &page);
            prop_assert_eq!(&page.shown.ranges, &bytes_named_by_search(&page, &bytes));
        }
    }
}

#[test]
fn a_page_of_an_object_records_where_it_lies_in_stdout() {
    let scratch = Scratch::new(1024);
    let members: String = (0..300)
        .map(|key| format!("\"{key}\": \"\\n\",\n"))
        .collect();
    let object = format!("{{\n{members}\"last\": 0}}");
    let document = format!(r#"{{"before": [1, 2], "wanted": {object}, "after": 3}}"#);
    let chunks = [
        (Stream::Stderr, b"a warning\n".to_vec()),
        (Stream::Stdout, document.clone().into_bytes()),
    ];

    let pages = scratch.pages(&add_streams(&scratch, &chunks), pointer("/wanted"));
    assert!(pages.len() > 1);
    assert_eq!(pages[0].shown.stream, Some(Stream::Stdout));
    let bytes = checked_page_bytes(&scratch, &pages, document.as_bytes());
    assert_eq!(bytes, object.as_bytes());
}

#[test]
fn a_part_of_a_string_records_the_escapes_that_spell_it() {
    let scratch = Scratch::new(1024);
    let document = br#"{"log": "one \u00e9\ntwo \"\ud83d\ude00\"\nthree\t\\\nfour"}"#;
    let id = scratch.add(document);

    let second_line = Read {
        pointer: Some("/log".into()),
        ..lines("2")
    };
    let page = scratch.results.read(&id, &second_line).unwrap();
    assert_eq!(body(&page), "two \"😀\"\n");
    let spelling = shown_bytes(&scratch, &page, document);
    assert_eq!(spelling, br#"two \"\ud83d\ude00\"\n"#);

    let first_and_third_line = Read {
        pointer: Some("/log".into()),
        ..search("one|three", 0)
    };
    let page = scratch.results.read(&id, &first_and_third_line).unwrap();
    let spelling = shown_bytes(&scratch, &page, document);
    assert_eq!(spelling, br"one \u00e9\nthree\t\\\n");
}

#[test]
fn half_of_an_escaped_character_records_no_empty_range() {
    let scratch = Scratch::new(1024);
    let document = br#"["\u00e9"]"#;
    let read = Read {
        offset: Some(1),
        ..pointer("/0")
    };

    let page = scratch.results.read(&scratch.add(document), &read).unwrap();
    assert_eq!(body(&page), r"\xa9");
    assert_eq!(shown_bytes(&scratch, &page, document), b"");
}

#[test]
fn a_search_records_only_the_shown_part_of_a_long_line() {
    let scratch = Scratch::new(4096);
    let filler = "x".repeat(1000);
    let text = format!("far\n{filler}\n{filler}needle{filler}\n\x1b[1mnear\x1b[0m\nfar\n");

    let pages = scratch.pages(&scratch.add(&text), search("needle", 1));
    recorded(&scratch, &pages[0]);
    let expected = [4..404, 1905..2305, 3012..3025];
    assert_eq!(pages[0].shown.ranges, expected);
    assert_eq!(bytes_named_by_search(&pages[0], text.as_bytes()), expected);
}

#[test]
fn nothing_in_a_gap_is_recorded() {
    let retention = Retention {
        max_result: 64 << 10,
        ..Retention::default()
    };
    let scratch = Scratch::with_retention(4096, retention);
    // Each line has 16 bytes, so the gap starts and ends between two lines.
    let text: String = (0..20_000)
        .map(|line| format!("line {line:010}\n"))
        .collect();
    let text = text.as_bytes();

    let view = scratch.view(text);
    assert_view_holds_its_ranges(&scratch, &view, text);
    let id = view.receipt.id.unwrap();

    let pages = scratch.pages(&id, Read::default());
    let last_before_gap = pages
        .iter()
        .find(|page| page.receipt.more.contains_key("gap_bytes"))
        .unwrap();
    let gap_start = last_before_gap.shown.ranges[0].end;
    let gap_end = last_before_gap.receipt.next_offset.unwrap();
    assert!(gap_end - gap_start > 200_000);
    let stored = [&text[..gap_start as usize], &text[gap_end as usize..]].concat();
    assert_eq!(checked_page_bytes(&scratch, &pages, text), stored);

    let inside_gap = Read {
        offset: Some(gap_start + 100),
        ..Read::default()
    };
    let pages = scratch.pages(&id, inside_gap);
    let bytes = checked_page_bytes(&scratch, &pages, text);
    assert_eq!(bytes, &text[gap_end as usize..]);

    let lines_beside_gap = format!("{:010}|{:010}", gap_start / 16 - 1, gap_end / 16);
    let pages = scratch.pages(&id, search(&lines_beside_gap, 2));
    recorded(&scratch, &pages[0]);
    let expected = [gap_start - 48..gap_start, gap_end..gap_end + 48];
    assert_eq!(pages[0].shown.ranges, expected);
    assert_eq!(bytes_named_by_search(&pages[0], text), expected);
}

/// Answers with a view of `output` that `notes` follow.
fn view_with_notes(scratch: &Scratch, output: &[u8], notes: &str) -> Answer {
    let result = NewResult {
        origin: Origin::default(),
        content: Content::Bytes(output),
        role: Role::View {
            produced: output.len() as u64,
        },
        kept_fields: None,
    };
    scratch.results.answer(result, |record| {
        let frame = Frame {
            notes,
            ..Receipt::of(record).into()
        };
        let input = Input::whole(&output);
        scratch.results.view_of(record, &input, frame)
    })
}

#[test]
fn the_text_of_a_view_is_stored_unless_it_only_repeats_its_ranges() {
    let scratch = Scratch::new(1024);
    let stored_text = |answer: &Answer| {
        let id = answer.receipt.id.as_ref().unwrap();
        let record = recorded(&scratch, answer);
        scratch.store().answer_text(id, &record).unwrap()
    };

    let cut = scratch.view("a line\n".repeat(1000));
    let cleaned = scratch.view("\x1b[31mred\x1b[0m\n");
    let with_note = view_with_notes(&scratch, b"short\n", "[a note]\n");
    for answer in [&cut, &cleaned, &with_note] {
        assert_eq!(stored_text(answer).as_ref(), Some(&answer.text));
    }

    let alone = scratch.view("short\n");
    let with_receipt = view_with_notes(&scratch, b"short\n", "");
    let pages = scratch.pages(&scratch.add("a line\n"), search("line", 0));
    for answer in [&alone, &with_receipt, &pages[0]] {
        assert_eq!(stored_text(answer), None);
    }
}
