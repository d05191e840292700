//! What a terminal would finally show of output that moves the cursor up to redraw its lines.

use std::collections::VecDeque;
use std::ops::Range;

use super::extract::{Extract, Removed};
use crate::text::clean::{Cleaner, ESCAPE, control_sequence};

/// The cursor cannot go back further than this, since those rows have scrolled off any screen.
const MAX_ROWS: usize = 200;

/// Whether `bytes` has a sequence that moves the cursor up.
pub(super) fn moves_up(bytes: &[u8]) -> bool {
    memchr::memchr_iter(ESCAPE, bytes).any(|at| {
        let Some(rest) = bytes[at + 1..].strip_prefix(b"[") else {
            return false;
        };
        let action = rest.iter().find(|byte| !byte.is_ascii_digit());
        matches!(action, Some(b'A' | b'F'))
    })
}

#[derive(Default)]
struct Row {
    /// The latest bytes that printed on this row.
    raw: Range<usize>,
    /// The row as the terminal has it. A row that the cursor has only passed through once has none,
    /// and keeps its bytes and so its colour.
    played: Option<Cleaner>,
}

struct Screen<'a> {
    raw: &'a [u8],
    /// The rows that the cursor can still reach. There is always at least one.
    rows: VecDeque<Row>,
    cursor_row: usize,
    extract: Extract,
    overwritten: bool,
}

/// Returns `None` if the moves overwrote nothing.
pub(super) fn play(raw: &[u8]) -> Option<Extract> {
    let mut screen = Screen {
        raw,
        rows: VecDeque::from([Row::default()]),
        cursor_row: 0,
        extract: Extract::new(Removed::Redraws),
        overwritten: false,
    };
    let mut start = 0;
    for at in memchr::memchr2_iter(b'\n', ESCAPE, raw) {
        if raw[at] == b'\n' {
            screen.print(start..at + 1);
            screen.line_feed();
            start = at + 1;
        } else if let Some(sequence) = control_sequence(&raw[at..])
            && b"ABEFHJ".contains(&sequence.action)
        {
            screen.print(start..at);
            screen.obey(sequence.action, sequence.parameter);
            start = at + sequence.length;
        }
    }
    screen.print(start..raw.len());
    screen.finish()
}

impl Screen<'_> {
    fn print(&mut self, span: Range<usize>) {
        let row = &mut self.rows[self.cursor_row];
        match &mut row.played {
            None => row.raw = span,
            Some(played) => {
                if played.feed(&self.raw[span.clone()]) {
                    row.raw = span;
                }
            }
        }
    }

    /// The row under the cursor, ready to be changed.
    fn played_row(&mut self) -> &mut Cleaner {
        let row = &mut self.rows[self.cursor_row];
        row.played.get_or_insert_with(|| {
            let mut played = Cleaner::default();
            played.feed(&self.raw[row.raw.clone()]);
            played
        })
    }

    fn line_feed(&mut self) {
        if self.cursor_row + 1 < self.rows.len() {
            self.move_to(self.cursor_row + 1, 0);
            return;
        }
        self.rows.push_back(Row::default());
        self.cursor_row += 1;
        self.scroll(self.rows.len().saturating_sub(MAX_ROWS));
    }

    fn move_to(&mut self, row: usize, column: usize) {
        self.cursor_row = row.min(self.rows.len() - 1);
        self.played_row().move_to(column);
    }

    fn obey(&mut self, action: u8, parameter: usize) {
        let column = self.played_row().column();
        let above = self.cursor_row.saturating_sub(parameter.max(1));
        let below = self.cursor_row.saturating_add(parameter.max(1));
        match action {
            b'A' => self.move_to(above, column),
            b'F' => self.move_to(above, 0),
            b'B' => self.move_to(below, column),
            b'E' => self.move_to(below, 0),
            b'J' if parameter == 0 => self.erase_below(),
            // A screen clear erases nothing, so what follows it goes below all that came before.
            _ => {
                self.move_to(usize::MAX, 0);
                if !self.rows[self.cursor_row].raw.is_empty() {
                    self.line_feed();
                }
                self.scroll(self.cursor_row);
            }
        }
    }

    fn erase_below(&mut self) {
        self.played_row().feed(b"\x1b[K");
        self.overwritten |= self.cursor_row + 1 < self.rows.len();
        self.rows.truncate(self.cursor_row + 1);
    }

    /// Moves the first `count` rows off the screen and into the text.
    fn scroll(&mut self, count: usize) {
        self.cursor_row = self.cursor_row.saturating_sub(count);
        for Row { raw, played } in self.rows.drain(..count) {
            let Some(mut played) = played else {
                self.extract.push(&self.raw[raw.clone()], raw);
                continue;
            };
            let line = played.finish();
            self.overwritten |= line.overwritten;
            self.extract.lossy |= line.lossy;
            self.extract.push(line.text.as_bytes(), raw);
            self.extract.text.push(b'\n');
        }
    }

    fn finish(mut self) -> Option<Extract> {
        self.scroll(self.rows.len());
        // A frame that was taller than the last one leaves empty rows.
        while self.extract.text.ends_with(b"\n\n") {
            self.extract.text.pop();
        }
        if self.overwritten {
            self.extract.finish()
        } else {
            None
        }
    }
}
