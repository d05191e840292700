//! Matching `until` against what a reader would see: cleaned text, an unfinished line too, and no echoed input.

use std::str::FromStr;

use regex::{Regex, RegexBuilder};
use toolspool_store::Original;
use toolspool_view::bytes_of;
use toolspool_view::{Source, clean, whole_prefix};

use crate::protocol::Echo;
use crate::{Error, Result};

/// Read at a time. A longer line is matched in pieces.
const BLOCK_BYTES: u64 = 256 << 10;

/// A match may reach this far back into text that has been matched before.
const CARRIED_BYTES: usize = 8 << 10;

/// How the prompts of shells, REPLs and debuggers end.
const PROMPT_ENDS: [&str; 6] = ["> ", "$ ", "# ", "% ", "(Pdb) ", "... "];

#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self> {
        RegexBuilder::new(pattern)
            .multi_line(true)
            .crlf(true)
            .build()
            .map(Self)
            .map_err(Error::Until)
    }
}

pub(crate) struct Matcher<'a> {
    pattern: &'a Regex,
    cursor: u64,
    /// Where the text that has not been matched for good starts: an unfinished line, or the end.
    offset: u64,
    carried: String,
    /// The echoes that were seen, by the offset of their input and its text.
    echoed: Vec<(u64, String)>,
}

impl<'a> Matcher<'a> {
    pub fn new(pattern: &'a Pattern, cursor: u64) -> Self {
        Self {
            pattern: &pattern.0,
            cursor,
            offset: cursor,
            carried: String::new(),
            echoed: Vec::new(),
        }
    }

    /// Looks at what is new, and says whether the pattern matches.
    pub fn advance(&mut self, original: &Original, echoes: &[Echo]) -> Result<bool> {
        let source = original.reader(None);
        // Input from before the cursor was echoed before it.
        let echoes = &echoes[echoes.partition_point(|echo| echo.offset < self.cursor)..];
        while self.offset < source.len() {
            let gap = source
                .gap()
                .filter(|gap| gap.end > self.offset)
                .unwrap_or(source.len()..source.len());
            if gap.start <= self.offset {
                self.offset = gap.end;
                continue;
            }
            let end = gap.start.min(self.offset + BLOCK_BYTES);
            let block = bytes_of(&source, self.offset..end)?;
            let last = end == source.len();
            let whole = memchr::memrchr(b'\n', &block)
                .map_or(if last { 0 } else { block.len() }, |at| at + 1);
            let (lines, unfinished) = block.split_at(whole);

            let mut text = std::mem::take(&mut self.carried);
            self.push_lines(&mut text, lines, echoes);
            self.offset += whole as u64;
            let settled = text.len();
            if last {
                let line = clean(&unfinished[..whole_prefix(unfinished)]);
                text += if self.may_be_echo(&line, echoes) {
                    ""
                } else {
                    &line
                };
            }
            if self.pattern.is_match(&text) {
                return Ok(true);
            }
            let start = text.ceil_char_boundary(settled.saturating_sub(CARRIED_BYTES));
            let line_start = text[start..settled]
                .find('\n')
                .filter(|_| start > 0)
                .map_or(start, |at| start + at + 1);
            self.carried = text[line_start..settled].to_owned();
            if last {
                break;
            }
        }
        Ok(false)
    }

    fn push_lines(&mut self, text: &mut String, lines: &[u8], echoes: &[Echo]) {
        if echoes.is_empty() {
            return text.push_str(&clean(lines));
        }
        let mut end = self.offset;
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            end += line.len() as u64;
            let line = clean(line);
            match self.before_echo(line.trim_end(), end, echoes) {
                Some(before) if before.is_empty() || is_prompt(before) => {}
                Some(before) => text.extend([before, "\n"]),
                None => text.push_str(&line),
            }
        }
    }

    /// What precedes the echo in a line that ends with one. The terminal echoes a line once, and a line editor may do
    /// so again behind its prompt. Any other repeat is the command's own output.
    fn before_echo<'l>(
        &mut self,
        line: &'l str,
        line_end: u64,
        echoes: &[Echo],
    ) -> Option<&'l str> {
        let sent = echoes.iter().filter(|echo| echo.offset < line_end);
        let endings: Vec<_> = sent
            .filter_map(|echo| Some((echo, line.strip_suffix(&echo.text)?)))
            .collect();
        if let Some((echo, before)) = endings
            .iter()
            .find(|(echo, _)| self.is_awaited(echo, echoes))
        {
            self.echoed.push((echo.offset, echo.text.clone()));
            return Some(before);
        }
        endings
            .into_iter()
            .map(|(_, before)| before)
            .find(|before| is_prompt(before))
    }

    /// Whether an unfinished line is an echo on its way.
    fn may_be_echo(&self, line: &str, echoes: &[Echo]) -> bool {
        let typed = PROMPT_ENDS
            .iter()
            .filter_map(|end| Some(line.split_once(end)?.1))
            .chain([line]);
        typed
            .map(str::trim_end)
            .filter(|typed| !typed.is_empty())
            .any(|typed| {
                echoes.iter().any(|echo| {
                    echo.text.starts_with(typed)
                        && (typed.len() < line.trim_end().len() || self.is_awaited(echo, echoes))
                })
            })
    }

    /// One call can send the same line several times.
    fn is_awaited(&self, echo: &Echo, echoes: &[Echo]) -> bool {
        let sent = echoes
            .iter()
            .filter(|other| (other.offset, &other.text) == (echo.offset, &echo.text))
            .count();
        self.echoed
            .iter()
            .filter(|(offset, text)| (*offset, text) == (echo.offset, &echo.text))
            .count()
            < sent
    }
}

fn is_prompt(text: &str) -> bool {
    PROMPT_ENDS.iter().any(|end| text.ends_with(end))
}
