//! Noticing that a command has printed a prompt, and waits for input.
//!
//! A wrong guess would end a caller's wait while the command is working. So an unfinished line
//! counts as a prompt only if the output has paused, and if something else says so too.

use std::time::{Duration, Instant};

use memchr::memmem::rfind;
use toolspool_view::{clean, whole_prefix};

/// A REPL that has more input to work on takes it up within this time.
const PAUSE: Duration = Duration::from_millis(50);

/// This much of the output is enough for a prompt and the escape sequences around it.
const MAX_TAIL_BYTES: usize = 2 << 10;

/// A line editor turns bracketed paste on at its prompt, and off when it has taken a line.
const PASTE_ON: &[u8] = b"\x1b[?2004h";
const PASTE_OFF: &[u8] = b"\x1b[?2004l";

/// Prompts end in these, and reports of progress do not.
const SURE_ENDS: [&str; 7] = ["> ", "$ ", "? ", "(pdb) ", "(gdb) ", "[y/n] ", "[y/n]: "];

/// Python and Node ask for the rest of a statement with this. It counts only as a whole line,
/// because reports of progress end in it too.
const CONTINUATION: &str = "... ";

/// Prompts end in these too, but so do other lines.
const LIKELY_ENDS: [char; 5] = ['>', '$', '#', ':', '?'];

/// A progress bar ends in one of these signs as well, but with no space after it.
const SPACED_ENDS: [&str; 3] = ["% ", ") ", "] "];

/// How a command's input takes what is sent to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum InputMode {
    /// It is a pipe, or a terminal in its usual mode.
    Plain,
    /// The command has set its terminal to pass on single keys, or to hide what is typed.
    Interactive,
}

/// Follows the end of a command's output, to tell whether that is a prompt.
#[derive(Default)]
pub(super) struct Prompt {
    /// The end of what was printed since the last input.
    tail: Vec<u8>,
    /// When [`Self::check`] is due, and how long the output will have paused by then.
    next_check: Option<(Instant, Duration)>,
    is_showing: bool,
}

impl Prompt {
    pub fn is_showing(&self) -> bool {
        self.is_showing
    }

    /// When [`Self::check`] must be called.
    pub fn deadline(&self) -> Option<Instant> {
        self.next_check.map(|(time, _)| time)
    }

    pub fn note_output(&mut self, bytes: &[u8]) {
        self.tail
            .extend(&bytes[bytes.len().saturating_sub(MAX_TAIL_BYTES)..]);
        self.tail
            .drain(..self.tail.len().saturating_sub(MAX_TAIL_BYTES));
        self.is_showing = false;
        self.next_check = if bytes.ends_with(b"\n") {
            None
        } else {
            Some((Instant::now() + PAUSE, PAUSE))
        };
    }

    /// Forgets the output so far, because the command got input or can get no more.
    pub fn reset(&mut self) {
        *self = Self::default();
    }

    /// Decides whether the output ends in a prompt. `is_reading` says whether the command is known
    /// to be blocked on its input.
    pub fn check(&mut self, mode: InputMode, is_reading: impl FnOnce() -> bool) {
        let Some((_, paused)) = self.next_check.take() else {
            return;
        };
        self.is_showing = ends_in_prompt(&self.tail, mode) || is_reading();
        if !self.is_showing {
            // The command may not have reached its read yet.
            self.next_check = Some((Instant::now() + paused, paused * 2));
        }
    }
}

fn ends_in_prompt(tail: &[u8], mode: InputMode) -> bool {
    let line_start = memchr::memrchr(b'\n', tail).map_or(0, |newline| newline + 1);
    let line = &tail[line_start..];
    let line = clean(&line[..whole_prefix(line)]).to_lowercase();

    match mode {
        InputMode::Plain => SURE_ENDS.iter().any(|end| line.ends_with(end)),
        InputMode::Interactive => {
            let editor_is_active = rfind(tail, PASTE_ON) > rfind(tail, PASTE_OFF);
            let has_likely_end = line.trim_end().ends_with(LIKELY_ENDS)
                || SPACED_ENDS.iter().any(|end| line.ends_with(end));
            editor_is_active || has_likely_end || line == CONTINUATION
        }
    }
}

#[cfg(test)]
mod tests {
    use super::InputMode::{Interactive, Plain};
    use super::*;

    #[test]
    fn prompts_are_told_from_reports_of_progress() {
        for (tail, mode, is_prompt) in [
            ("Python 3\n>>> ", Plain, true),
            ("\x1b[1;35m>>> \x1b[0m", Plain, true),
            ("-> x = 1\n(Pdb) ", Plain, true),
            ("Overwrite [Y/n] ", Plain, true),
            ("test slow_case ... ", Plain, false),
            ("Downloading: ", Plain, false),
            ("[###   ] 50% ", Plain, false),
            (">>> \nworking", Plain, false),
            ("Password: ", Interactive, true),
            ("def f():\r\n... ", Interactive, true),
            ("test slow_case ... ", Interactive, false),
            ("host% ", Interactive, true),
            ("(lldb) ", Interactive, true),
            ("\r[##  ] 50%", Interactive, false),
            ("\r5/10 [00:05<00:05, 1.00it/s]", Interactive, false),
            ("root@host:/# ", Interactive, true),
            (
                "\x1b[?2004hIn [1]: \r\n\r\n\x1b[2A\x1b[8C",
                Interactive,
                true,
            ),
            (
                "\x1b[?2004h$ make\r\n\x1b[?2004lbuilding",
                Interactive,
                false,
            ),
            ("done.\n\x1b[0m", Interactive, false),
        ] {
            assert_eq!(ends_in_prompt(tail.as_bytes(), mode), is_prompt, "{tail:?}");
        }
    }
}
