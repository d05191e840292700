//! For any bytes, chunking and budget: views are bounded, pages tile the original, and searches
//! miss nothing.

use std::io;

use proptest::prelude::*;
use toolspool_records::Origin;
use toolspool_results::{Answer, Read};

use crate::support::{Scratch, any_output, as_page_text, body, lines, search, seeded};

/// Returns the numbers of the lines that a search's answers show as matches.
fn hit_numbers(pages: &[Answer]) -> Vec<usize> {
    let mut numbers = Vec::new();
    for line in pages.iter().flat_map(|page| body(page).lines()) {
        if let Some((before_colon, _text)) = line.split_once(':')
            && let Ok(number) = before_colon.parse()
        {
            numbers.push(number);
        }
    }
    numbers
}

fn numbers_of_lines_with(word: &[u8], text: &[u8]) -> Vec<usize> {
    let mut numbers = Vec::new();
    for (index, line) in text.split(|&byte| byte == b'\n').enumerate() {
        if line.windows(word.len()).any(|window| window == word) {
            numbers.push(index + 1);
        }
    }
    numbers
}

/// A stream that gives at most `max_read_bytes` at a time.
struct Chunked<'a> {
    bytes: &'a [u8],
    max_read_bytes: usize,
}

impl io::Read for Chunked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.max_read_bytes);
        self.bytes.read(&mut buffer[..len])
    }
}

/// Returns the text of a view, with a fixed word in place of its random id.
fn view_in_chunks(scratch: &Scratch, bytes: &[u8], max_read_bytes: usize) -> String {
    let input = Chunked {
        bytes,
        max_read_bytes,
    };
    let answer = scratch.results.view(Origin::default(), input).unwrap();
    let id = answer.receipt.id.unwrap();
    answer.text.replace(id.as_str(), &"x".repeat(16))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_view_is_bounded_however_it_came(
        bytes in any_output(),
        max_read_bytes in 1..5000usize,
        budget in 1024..6000usize,
    ) {
        let scratch = Scratch::new(budget);
        let whole = view_in_chunks(&scratch, &bytes, usize::MAX);
        let chunked = view_in_chunks(&scratch, &bytes, max_read_bytes);

        prop_assert!(whole.len() <= budget);
        prop_assert!(whole.lines().count() < 2000);
        prop_assert_eq!(whole, chunked);
    }

    #[test]
    fn pages_tile_the_original(bytes in any_output(), budget in 1024..6000usize) {
        let scratch = Scratch::new(budget);
        let pages = scratch.pages(&scratch.add(&bytes), Read::default());

        let joined: String = pages.iter().map(body).collect();
        prop_assert_eq!(joined, as_page_text(&bytes));

        let any_page_is_lossy = pages.iter().any(|page| page.receipt.lossy);
        prop_assert_eq!(any_page_is_lossy, str::from_utf8(&bytes).is_err());
    }

    #[test]
    fn a_search_gives_every_matching_line_once(
        bytes in any_output(),
        budget in 1024..3000usize,
        context in 0..5usize,
    ) {
        let scratch = Scratch::new(budget);
        let pages = scratch.pages(&scratch.add(&bytes), search("need+le", context));

        let expected = numbers_of_lines_with(b"needle", &bytes);
        prop_assert_eq!(&pages[0].receipt.more["matches"], expected.len());
        prop_assert_eq!(hit_numbers(&pages), expected);
    }
}

#[test]
fn a_search_sees_into_lines_longer_than_its_window() {
    let scratch = Scratch::new(4096);
    let filler = "é".repeat(131_070);
    let text = format!("first\n{filler}needle{filler}{filler}needle!\r\nneedle\n{filler}{filler}");
    let id = scratch.add(text);
    let pages_for = |pattern: &str| {
        let read = Read {
            pattern: Some(pattern.into()),
            ..Read::default()
        };
        scratch.pages(&id, read)
    };

    for (pattern, expected) in [
        ("needle", &[2, 3][..]),
        ("needle.*", &[2, 3]),
        ("!$", &[2]),
        ("^é", &[2, 4]),
        ("é$", &[4]),
        (r"first\sé", &[]),
    ] {
        assert_eq!(hit_numbers(&pages_for(pattern)), expected, "{pattern}");
    }

    let first_page = &pages_for("needle")[0];
    assert!(first_page.text.contains("éneedleé"));
    assert!(first_page.text.contains("of a longer line"));
    assert!(!first_page.receipt.lossy);
}

#[test]
fn a_search_that_is_shared_among_threads_counts_each_line_once() {
    let scratch = Scratch::new(4096);
    let line = "x".repeat(9000) + "\n";
    let id = scratch.add(line.repeat(1000));
    let read = Read {
        lines: Some("2-".parse().unwrap()),
        ..search("^x", 0)
    };

    let pages = scratch.pages(&id, read);
    assert_eq!(pages[0].receipt.more["matches"], 999);
    assert_eq!(hit_numbers(&pages), (2..=1000).collect::<Vec<_>>());
}

#[test]
fn a_search_finds_coloured_text_as_a_view_shows_it() {
    let scratch = Scratch::new(4096);
    let id = scratch.add("plain\n\x1b[31merror\x1b[0m: bad\nerror: bad\n");

    let pages = scratch.pages(&id, search("^error: bad$", 0));
    assert_eq!(body(&pages[0]), "2:error: bad\n3:error: bad\n");
}

#[test]
fn following_next_offset_within_lines_comes_to_an_end() {
    let scratch = Scratch::new(1024);
    let numbered_lines = |first: u32, last: u32| -> String {
        (first..=last).map(|number| format!("{number}\n")).collect()
    };
    let id = scratch.add(numbered_lines(1, 9000));

    for last in [7, 2000] {
        let pages = scratch.pages(&id, lines(&format!("5-{last}")));
        let joined: String = pages.iter().map(body).collect();
        assert_eq!(joined, numbered_lines(5, last));
    }
}

#[test]
fn a_line_of_context_is_whole_or_has_a_note() {
    let scratch = Scratch::new(4096);
    let long = "x".repeat(100_000);
    let id = scratch.add(format!("first\n{long}\nneedle\n{long}\nold\rnew\n"));
    let pages = scratch.pages(&id, search("needle", 2));
    let starts = [
        "1-first",
        "2-[bytes 6-406 of a longer line] xx",
        "3:needle",
        "4-[bytes 100014-100414 of a longer line] xx",
        "5-[last frame of a redrawn line] new",
    ];
    let rows: Vec<&str> = body(&pages[0]).lines().collect();
    assert_eq!(rows.len(), starts.len());
    for (row, start) in rows.iter().zip(starts) {
        assert!(row.starts_with(start), "{row}");
    }
}

#[test]
fn the_ready_call_of_an_opened_envelope_reads_the_lines_that_were_cut() {
    let line = |at| format!("Sentence {at} of a quiet story.");
    let story: Vec<String> = (1..=900).map(line).collect();
    let in_string = serde_json::json!({"text": story.join("\n")}).to_string();
    let page = format!("<html><p>{}", story.join("<p>"));
    let redrawn = format!("draft\n\x1b[A\x1b[K{}", story.join("\n"));

    let scratch = Scratch::new(2048);
    for output in [in_string, page, redrawn] {
        let view = scratch.view(output);
        let (_, call) = view.text.split_once("read_result ").unwrap();
        let call: serde_json::Value =
            serde_json::from_str(call.split(']').next().unwrap()).unwrap();
        let read = Read {
            pointer: call["pointer"].as_str().map(str::to_owned),
            plain: call["plain"] == true,
            ..lines(call["lines"].as_str().unwrap())
        };
        let first = read.lines.unwrap().first;
        assert!(view.text.contains(&line(first - 1)), "{}", view.text);
        let pages = scratch.pages(&view.receipt.id.unwrap(), read);
        assert!(
            body(&pages[0]).starts_with(&line(first)),
            "{}",
            pages[0].text
        );
    }
}
