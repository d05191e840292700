//! For any bytes, chunking and budget: views are bounded, pages tile the original, and searches miss nothing.

use std::io;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;
use toolspool_records::Origin;
use toolspool_results::{Answer, Door, Read, Results};
use toolspool_store::{Retention, Store};
use toolspool_view::Budget;

fn results(budget: usize) -> (TempDir, Results) {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::open(directory.path(), Retention::default()).unwrap();
    (
        directory,
        Results::new(
            store,
            Door::Tool {
                name: "read_result".into(),
            },
            Budget::new(budget).unwrap(),
        ),
    )
}

/// Every answer of a read, following `next_offset`.
fn pages(results: &Results, bytes: &[u8], mut read: Read) -> Vec<Answer> {
    let id = results
        .view(Origin::default(), bytes)
        .unwrap()
        .receipt
        .id
        .unwrap();
    let mut pages = Vec::new();
    loop {
        let page = results.read(&id, &read).unwrap();
        assert!(results.budget().holds(page.text.as_bytes()));
        let next = page.receipt.next_offset;
        pages.push(page);
        assert!(next.is_none_or(|next| next > read.offset.unwrap_or(0)));
        let Some(next) = next else { return pages };
        read.offset = Some(next);
    }
}

fn body(answer: &Answer) -> &str {
    answer.text.split_once('\n').unwrap().1
}

fn hit_numbers(pages: &[Answer]) -> Vec<usize> {
    pages
        .iter()
        .flat_map(|page| body(page).lines())
        .filter_map(|line| line.split_once(':')?.0.parse().ok())
        .collect()
}

struct Chunked<'a>(&'a [u8], usize);

impl io::Read for Chunked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.1);
        self.0.read(&mut buffer[..len])
    }
}

fn output() -> impl Strategy<Value = Vec<u8>> {
    let pieces: Vec<&[u8]> = vec![
        b"\n",
        b"\r\n",
        b"\r",
        b"needle",
        b"plain words ",
        "é€😀".as_bytes(),
        b"\x1b[31m",
        b"\xff",
        b"\xe2\x82",
    ];
    let piece = (
        prop::sample::select(pieces),
        prop_oneof![9 => Just(1), 1 => 1..200usize],
    );
    prop::collection::vec(piece, 0..300).prop_map(|pieces| {
        pieces
            .into_iter()
            .flat_map(|(piece, times)| piece.repeat(times))
            .collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_view_is_bounded_however_it_came(bytes in output(), chunk in 1..5000usize, budget in 1024..6000usize) {
        let (_directory, results) = results(budget);
        let [whole, chunked] = [usize::MAX, chunk].map(|chunk| {
            let answer = results.view(Origin::default(), Chunked(&bytes, chunk)).unwrap();
            answer.text.replace(answer.receipt.id.unwrap().as_str(), &"x".repeat(16))
        });
        prop_assert!(whole.len() <= budget && whole.lines().count() < 2000);
        prop_assert_eq!(whole, chunked);
    }

    #[test]
    fn pages_tile_the_original(bytes in output(), budget in 1024..6000usize) {
        let (_directory, results) = results(budget);
        let escape = |chunk: std::str::Utf8Chunk| {
            chunk.invalid().iter().fold(chunk.valid().to_owned(), |text, byte| text + &format!("\\x{byte:02x}"))
        };
        let pages = pages(&results, &bytes, Read::default());
        prop_assert_eq!(pages.iter().map(body).collect::<String>(), bytes.utf8_chunks().map(escape).collect::<String>());
        prop_assert_eq!(pages.iter().any(|page| page.receipt.lossy), str::from_utf8(&bytes).is_err());
    }

    #[test]
    fn a_search_gives_every_matching_line_once(bytes in output(), budget in 1024..3000usize, context in 0..5usize) {
        let (_directory, results) = results(budget);
        let lines = (1..).zip(bytes.split(|&byte| byte == b'\n'));
        let expected: Vec<usize> = lines.filter(|(_, line)| line.windows(6).any(|word| word == b"needle")).map(|(number, _)| number).collect();
        let pages = pages(&results, &bytes, Read { pattern: Some("need+le".into()), context: Some(context), ..Read::default() });
        prop_assert_eq!(&pages[0].receipt.more["matches"], expected.len());
        prop_assert_eq!(hit_numbers(&pages), expected);
    }
}

#[test]
fn a_search_sees_into_lines_longer_than_its_window() {
    let (_directory, results) = results(4096);
    let filler = "é".repeat(131_070);
    let text = format!("first\n{filler}needle{filler}{filler}needle!\r\nneedle\n{filler}{filler}");
    let search = |pattern: &str| {
        pages(
            &results,
            text.as_bytes(),
            Read {
                pattern: Some(pattern.into()),
                ..Read::default()
            },
        )
    };
    for (pattern, lines) in [
        ("needle", &[2, 3][..]),
        ("needle.*", &[2, 3]),
        ("!$", &[2]),
        ("^é", &[2, 4]),
        ("é$", &[4]),
        (r"first\sé", &[]),
    ] {
        assert_eq!(hit_numbers(&search(pattern)), lines, "{pattern}");
    }
    let shown = &search("needle")[0];
    assert!(
        shown.text.contains("éneedleé")
            && shown.text.contains("of a longer line")
            && !shown.receipt.lossy
    );
}

#[test]
fn a_search_that_is_shared_among_threads_counts_each_line_once() {
    let (_directory, results) = results(4096);
    let text = ("x".repeat(9000) + "\n").repeat(1000);
    let pages = pages(
        &results,
        text.as_bytes(),
        Read {
            pattern: Some("^x".into()),
            context: Some(0),
            lines: Some("2-".parse().unwrap()),
            ..Read::default()
        },
    );
    assert_eq!(pages[0].receipt.more["matches"], 999);
    assert_eq!(hit_numbers(&pages), (2..=1000).collect::<Vec<_>>());
}

#[test]
fn a_search_finds_coloured_text_as_a_view_shows_it() {
    let (_directory, results) = results(4096);
    let text = b"plain\n\x1b[31merror\x1b[0m: bad\nerror: bad\n";
    let found = pages(
        &results,
        text,
        Read {
            pattern: Some("^error: bad$".into()),
            context: Some(0),
            ..Read::default()
        },
    );
    assert_eq!(body(&found[0]), "2:error: bad\n3:error: bad\n");
}

#[test]
fn following_next_offset_within_lines_comes_to_an_end() {
    let (_directory, results) = results(1024);
    let text: String = (1..=9000).map(|line| format!("{line}\n")).collect();
    for (lines, first, last) in [("5-7", 5, 7), ("5-2000", 5, 2000)] {
        let pages = pages(
            &results,
            text.as_bytes(),
            Read {
                lines: Some(lines.parse().unwrap()),
                ..Read::default()
            },
        );
        assert_eq!(
            pages.iter().map(body).collect::<String>(),
            (first..=last)
                .map(|line| format!("{line}\n"))
                .collect::<String>()
        );
    }
}
