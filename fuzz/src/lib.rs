//! Helpers that several fuzz targets share.

use std::io::{self, Read};

use toolspool_view::{Budget, Input, Route, Source, View, render};

/// Bytes that are read at most `chunk` at a time.
pub struct Chunked<'a> {
    /// The bytes to read.
    pub bytes: &'a [u8],
    /// The maximum length of one read.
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

/// Renders a view, and checks what must hold of every view.
pub fn checked_view(input: &Input, budget: Budget) -> View {
    let route = Route::Cli {
        id: "k3x9".into(),
        store: None,
    };
    let view = render(input, budget, &route).unwrap();

    let text = &view.text;
    assert!(budget.holds(text.as_bytes()), "over the budget: {text}");
    let has_control = text.contains(['\x1b', '\x08', '\0']);
    assert!(!has_control, "a control is left: {text:?}");

    let shown = &view.shown;
    for span in shown {
        assert!(span.start <= span.end, "{shown:?}");
        assert!(span.end <= input.range.end, "{shown:?}");
    }
    let is_in_order = shown.is_sorted_by(|span, next| span.end <= next.start);
    assert!(is_in_order, "{shown:?}");
    view
}

/// Whether `character` is a control that terminal clean-up removes.
pub fn is_removed_control(character: char) -> bool {
    character.is_control() && !matches!(character, '\t' | '\n')
}
