//! A scratch store, ways to fill it and read it, and random output.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;
use toolspool_records::{Origin, ResultId};
use toolspool_results::{Answer, Door, Read, Results};
use toolspool_store::{Retention, Store};
use toolspool_view::Budget;

/// A [`Results`] over a store that lasts as long as this value.
pub struct Scratch {
    pub results: Results,
    _directory: TempDir,
}

impl Scratch {
    pub fn new(budget_bytes: usize) -> Self {
        Self::with_retention(budget_bytes, Retention::default())
    }

    pub fn with_retention(budget_bytes: usize, retention: Retention) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(directory.path(), retention).unwrap();
        let door = Door::Tool {
            name: "read_result".into(),
        };
        Self {
            results: Results::new(store, door, Budget::new(budget_bytes).unwrap()),
            _directory: directory,
        }
    }

    pub fn store(&self) -> &Store {
        self.results.store().unwrap()
    }

    pub fn view(&self, bytes: impl AsRef<[u8]>) -> Answer {
        let view = self.results.view(Origin::default(), bytes.as_ref());
        view.unwrap()
    }

    /// Stores an original, and returns its id.
    pub fn add(&self, bytes: impl AsRef<[u8]>) -> ResultId {
        self.view(bytes).receipt.id.unwrap()
    }

    /// Returns every answer of a read, following `next_offset` to the end.
    pub fn pages(&self, id: &ResultId, mut read: Read) -> Vec<Answer> {
        let mut pages = Vec::new();
        loop {
            let page = self.results.read(id, &read).unwrap();
            assert!(self.results.budget().holds(page.text.as_bytes()));

            let next_offset = page.receipt.next_offset;
            pages.push(page);
            let Some(next_offset) = next_offset else {
                return pages;
            };
            assert!(next_offset > read.offset.unwrap_or(0));
            read.offset = Some(next_offset);
        }
    }
}

/// Returns an answer's text after its receipt line.
pub fn body(answer: &Answer) -> &str {
    let (_receipt, body) = answer.text.split_once('\n').unwrap();
    body
}

pub fn search(pattern: &str, context: usize) -> Read {
    Read {
        pattern: Some(pattern.into()),
        context: Some(context),
        ..Read::default()
    }
}

pub fn lines(range: &str) -> Read {
    Read {
        lines: Some(range.parse().unwrap()),
        ..Read::default()
    }
}

/// Writes bytes as a page does, with `\xNN` for each one that is not UTF-8.
pub fn as_page_text(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        for byte in chunk.invalid() {
            text += &format!("\\x{byte:02x}");
        }
    }
    text
}

/// Every run tries the same cases.
pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Generates text from these pieces. One piece in ten is repeated many times.
pub fn made_of(pieces: &[&'static [u8]]) -> impl Strategy<Value = Vec<u8>> + use<> {
    let piece = prop::sample::select(pieces.to_vec());
    let times = prop_oneof![9 => Just(1), 1 => 1..200usize];
    let run = (piece, times).prop_map(|(piece, times)| piece.repeat(times));
    prop::collection::vec(run, 0..300).prop_map(|runs| runs.concat())
}

/// Generates output with every kind of line end, colour, wide characters and invalid bytes.
pub fn any_output() -> impl Strategy<Value = Vec<u8>> {
    made_of(&[
        b"\n",
        b"\r\n",
        b"\r",
        b"needle",
        b"plain words ",
        "é€😀".as_bytes(),
        b"\x1b[31m",
        b"\xff",
        b"\xe2\x82",
    ])
}
