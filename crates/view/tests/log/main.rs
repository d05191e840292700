//! Views of logs, through the crate's public face.

mod commands;
mod disguised;
mod kinds;
mod long;
mod properties;
mod rules;
mod tools;
mod traces;
mod trees;
mod weights;

use toolspool_view::{Budget, Input, Route, View, render};

const DEFAULT: usize = 24 * 1024;

fn view_of(input: &Input, budget: usize) -> View {
    let route = Route::Cli {
        id: "k3x9".into(),
        store: None,
    };
    let view = render(input, Budget::new(budget).unwrap(), &route).unwrap();
    assert!(view.text.len() <= budget);
    view
}

fn view(log: &str, budget: usize) -> View {
    view_of(&Input::whole(&log.as_bytes()), budget)
}

/// The lines that `line` makes of the numbers from 1 to `count`.
fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|nth| line(nth) + "\n").collect()
}

/// A name that differs from the others in its letters, as real names do.
fn name(nth: usize) -> String {
    nth.to_string()
        .bytes()
        .map(|digit| {
            ["ba", "ce", "di", "fo", "gu", "ha", "je", "ki", "lo", "mu"][usize::from(digit - b'0')]
        })
        .collect()
}

#[track_caller]
fn assert_shows(view: &View, texts: &[&str]) {
    for text in texts {
        assert!(
            view.text.contains(text),
            "{text:?} is not in this view of kind {}:\n{}",
            view.kind,
            view.text
        );
    }
}
