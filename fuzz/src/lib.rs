//! What the targets share.

use std::io::{self, Read};

use toolspool_view::{Budget, Input, Route, Source, View, render};

/// Bytes that are read at most `chunk` at a time.
pub struct Chunked<'a> {
    pub bytes: &'a [u8],
    pub chunk: usize,
}

impl Source for Chunked<'_> {
    fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.chunk);
        self.bytes.read_at(offset, &mut buffer[..length])
    }

    fn line_at(&self, offset: u64) -> io::Result<u64> {
        self.bytes.line_at(offset)
    }
}

impl Read for Chunked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.chunk);
        self.bytes.read(&mut buffer[..length])
    }
}

/// The view, checked for what holds of every one.
pub fn checked_view(input: &Input, budget: Budget) -> View {
    let view = render(
        input,
        budget,
        &Route::Cli {
            id: "k3x9".into(),
            store: None,
        },
    )
    .unwrap();
    assert!(
        budget.holds(view.text.as_bytes()),
        "over the budget: {}",
        view.text
    );
    assert!(
        !view.text.contains(['\x1b', '\x08', '\0']),
        "a control is left: {:?}",
        view.text
    );
    assert!(
        view.shown
            .iter()
            .all(|span| span.start <= span.end && span.end <= input.range.end),
        "{:?}",
        view.shown
    );
    assert!(
        view.shown.is_sorted_by(|one, next| one.end <= next.start),
        "{:?}",
        view.shown
    );
    view
}
