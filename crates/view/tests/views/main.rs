//! Every kind of view but logs, through the public API.

mod always;
mod diff;
mod envelopes;
mod json;
mod properties;
mod reading;
mod records;
mod search;
mod streams;
mod structured;
mod terminal;

use std::io;
use std::ops::Range;

use toolspool_view::{Budget, Input, Route, Source, View, render};

fn route() -> Route {
    Route::Cli {
        id: "k3x9".into(),
        store: None,
    }
}

fn budget(bytes: usize) -> Budget {
    Budget::new(bytes).unwrap()
}

/// Also checks the bound.
fn view_of(input: &Input, budget: Budget) -> View {
    let view = render(input, budget, &route()).unwrap();
    assert!(
        budget.holds(view.text.as_bytes()),
        "{} bytes in {budget:?}",
        view.text.len()
    );
    view
}

fn view(output: impl AsRef<[u8]>, bytes: usize) -> View {
    view_of(&Input::whole(&output.as_ref()), budget(bytes))
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|number| line(number) + "\n").collect()
}

fn prose(count: usize) -> String {
    lines(count, |number| {
        format!("This is sentence {number} of a long and quiet story that goes on.")
    })
}

#[track_caller]
fn assert_shows(view: &View, parts: &[&str]) {
    for part in parts {
        assert!(view.text.contains(part), "no {part:?} in:\n{}", view.text);
    }
}

#[track_caller]
fn assert_lacks(view: &View, parts: &[&str]) {
    for part in parts {
        assert!(!view.text.contains(part), "{part:?} in:\n{}", view.text);
    }
}

/// The bytes of `original` that the view records as shown.
fn shown_text(view: &View, original: &[u8]) -> String {
    let part = |span: &Range<u64>| &original[span.start as usize..span.end as usize];
    let parts: Vec<&[u8]> = view.shown.iter().map(part).collect();
    String::from_utf8(parts.concat()).unwrap()
}

/// An original that is read a few bytes at a time, and may have a gap.
struct Stored<'a> {
    bytes: &'a [u8],
    chunk: usize,
    gap: Option<Range<u64>>,
}

impl Source for Stored<'_> {
    fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read_at(&self, offset: u64, buf: &mut [u8]) -> io::Result<usize> {
        let before_gap = self
            .gap
            .as_ref()
            .filter(|gap| offset < gap.end)
            .map(|gap| gap.start.saturating_sub(offset));
        let length = buf
            .len()
            .min(self.chunk)
            .min(before_gap.unwrap_or(u64::MAX) as usize);
        self.bytes.read_at(offset, &mut buf[..length])
    }

    fn line_at(&self, offset: u64) -> io::Result<u64> {
        self.bytes.line_at(offset)
    }

    fn gap(&self) -> Option<Range<u64>> {
        self.gap.clone()
    }
}
