//! Leaving a terminal's echo of the input out of the text that `until` is matched against.
//!
//! A terminal echoes each line of input once, and a line editor may repeat the line behind its
//! prompt. Any other repeat is the command's own output.

use toolspool_view::clean;

use crate::protocol::Echo;

/// The prompts of shells, REPLs and debuggers end in one of these.
const PROMPT_ENDS: [&str; 6] = ["> ", "$ ", "# ", "% ", "(Pdb) ", "... "];

/// Removes echoes from output. Each method takes `sent`, the lines of input that may be echoed.
#[derive(Default)]
pub(crate) struct EchoFilter {
    /// The lines of input whose echo has been found in the output.
    seen: Vec<Echo>,
}

impl EchoFilter {
    /// Appends `lines` to `text`, cleaned and without echoes. They start at `offset` in the output.
    pub fn push_lines(&mut self, text: &mut String, lines: &[u8], offset: u64, sent: &[Echo]) {
        if sent.is_empty() {
            text.push_str(&clean(lines));
            return;
        }

        let mut line_end = offset;
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            line_end += line.len() as u64;
            let line = clean(line);
            match self.strip_echo(line.trim_end(), line_end, sent) {
                Some(before) if before.is_empty() || is_prompt(before) => {}
                Some(before) => text.extend([before, "\n"]),
                None => text.push_str(&line),
            }
        }
    }

    /// Whether an unfinished line may be the start of an echo.
    pub fn may_become_echo(&self, line: &str, sent: &[Echo]) -> bool {
        sent.iter().any(|echo| {
            let mut behind_prompts = PROMPT_ENDS.iter().filter_map(|end| line.split_once(end));
            let is_from_editor = behind_prompts.any(|(_, typed)| is_start_of(typed, echo));
            let is_from_terminal = is_start_of(line, echo) && self.is_awaited(echo, sent);
            is_from_editor || is_from_terminal
        })
    }

    /// If `line` ends with an echo, returns the text before the echo.
    fn strip_echo<'l>(&mut self, line: &'l str, line_end: u64, sent: &[Echo]) -> Option<&'l str> {
        let mut prompt = None;
        for echo in sent.iter().filter(|echo| echo.offset < line_end) {
            let Some(before) = line.strip_suffix(&echo.text) else {
                continue;
            };
            if self.is_awaited(echo, sent) {
                self.seen.push(echo.clone());
                return Some(before);
            }
            if prompt.is_none() && is_prompt(before) {
                prompt = Some(before);
            }
        }
        prompt
    }

    /// Whether the terminal has yet to echo this line. One call can send the same line many times.
    fn is_awaited(&self, echo: &Echo, sent: &[Echo]) -> bool {
        let times_in = |echoes: &[Echo]| echoes.iter().filter(|&other| other == echo).count();
        times_in(&self.seen) < times_in(sent)
    }
}

fn is_start_of(typed: &str, echo: &Echo) -> bool {
    let typed = typed.trim_end();
    !typed.is_empty() && echo.text.starts_with(typed)
}

fn is_prompt(text: &str) -> bool {
    PROMPT_ENDS.iter().any(|end| text.ends_with(end))
}
