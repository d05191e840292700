//! Which output Claude Code cuts.
//!
//! It reads only the start of the output file. After a success, it passes that whole or gives a
//! short preview. After a failure, it also cuts the middle out of a long message.

use super::line::is_success;
use crate::{Limits, OwnCut, Unit};

const DEFAULT_MAX_BYTES: usize = 30_000;
const MAX_BYTES_BY_VARIABLE: usize = 150_000;
const MIN_BYTES_BY_SETTING: usize = 4_000;
const MAX_BYTES_BY_SETTING: usize = 128_000;

/// The preview of a long output after a success has about this length.
const PREVIEW_BYTES: usize = 2_000;

/// A failure's message is cut to this length.
const MAX_FAILURE_CHARACTERS: usize = 10_000;

/// A failure's message is not cut if that would save no more than this.
const FAILURE_SLACK_CHARACTERS: usize = 1_024;

/// Claude Code shows the model a picture for output that starts like this.
const IMAGE_PREFIX: &[u8] = b"data:image/";

/// Claude Code's limits under one user's settings.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    max_read_bytes: usize,
    max_success_bytes: usize,
}

impl Cut {
    /// `setting` is `bashOutputMaxChars`, and `variable` is `BASH_MAX_OUTPUT_LENGTH`. Despite their
    /// names, both count bytes.
    pub fn new(setting: Option<usize>, variable: Option<usize>) -> Self {
        if let Some(setting) = setting {
            let max_bytes = setting.clamp(MIN_BYTES_BY_SETTING, MAX_BYTES_BY_SETTING);
            return Self {
                max_read_bytes: max_bytes,
                max_success_bytes: max_bytes,
            };
        }
        let max_read_bytes = match variable {
            None | Some(0) => DEFAULT_MAX_BYTES,
            Some(bytes) => bytes.min(MAX_BYTES_BY_VARIABLE),
        };
        Self {
            max_read_bytes,
            max_success_bytes: max_read_bytes.min(DEFAULT_MAX_BYTES),
        }
    }

    /// How much of an output's start [`Self::passes_whole`] needs.
    pub fn start_bytes(&self) -> u64 {
        self.max_read_bytes as u64 + 1
    }

    /// Whether the model gets all of an output that begins with `start`.
    pub fn passes_whole(&self, start: &[u8], command: &str, exit_code: i32) -> bool {
        if is_success(command, exit_code) {
            return start.len() <= self.max_success_bytes || start.starts_with(IMAGE_PREFIX);
        }
        let text = String::from_utf8_lossy(start);
        let message = failure_heading(exit_code) + text.trim_end();
        let max_characters = MAX_FAILURE_CHARACTERS + FAILURE_SLACK_CHARACTERS;
        start.len() <= self.max_read_bytes && message.encode_utf16().count() <= max_characters
    }

    /// What the model would get of an output that does not pass whole.
    pub fn own_cut(&self, command: &str, exit_code: i32) -> OwnCut {
        if is_success(command, exit_code) {
            return OwnCut {
                head_bytes: PREVIEW_BYTES,
                ..OwnCut::default()
            };
        }
        OwnCut {
            max_read_bytes: Some(self.max_read_bytes),
            head_bytes: MAX_FAILURE_CHARACTERS / 2,
            tail_bytes: MAX_FAILURE_CHARACTERS / 2,
            max_tail_lines: None,
        }
    }

    /// The limits for a view or a page. Any exit code but 0 gets the limits of a failure, so that
    /// a view is never cut because a command was misjudged.
    pub fn limits(&self, exit_code: i32) -> Limits {
        let max_length = if exit_code == 0 {
            self.max_success_bytes
        } else {
            let room = MAX_FAILURE_CHARACTERS - failure_heading(exit_code).len();
            room.min(self.max_read_bytes)
        };
        Limits {
            max_length,
            unit: Unit::Bytes,
            max_lines: None,
        }
    }
}

fn failure_heading(exit_code: i32) -> String {
    format!("Exit code {exit_code}\n")
}
