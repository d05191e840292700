//! The readable text of a web page, with a line for each block and a mark on each heading.

use std::convert::Infallible;
use std::ops::Range;

use bstr::ByteSlice;
use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};

use super::extract::{Extract, Removed};
use super::header::starts;

/// A page's closing tag is looked for in this much of its end.
const END_BYTES: usize = 1024;

/// The elements that do not end a line.
const INLINE: &str = "a span b code em i img strong abbr cite del font ins kbd label mark q s samp \
    small sub sup time tt u var wbr";

/// Where the page starts, if `sample` starts one, perhaps behind a header.
pub(super) fn start(sample: &[u8]) -> Option<usize> {
    starts(sample).find(|&at| {
        let line = sample[at..].trim_ascii_start();
        let line = line
            .strip_prefix(crate::json::BYTE_ORDER_MARK)
            .unwrap_or(line);
        ["<!doctype html", "<html"].iter().any(|tag| {
            let start = line.get(..tag.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(tag.as_bytes()))
        })
    })
}

/// The text of the page, after any header that comes before it.
pub(super) fn text(raw: &[u8]) -> Option<Extract> {
    let start = start(raw)?;
    // A program's source or a log may quote a page near its start, and then goes on after it.
    let end = raw[raw.len().saturating_sub(END_BYTES)..].to_ascii_lowercase();
    if start > 0 && !end.contains_str("</html>") {
        return None;
    }

    let mut writer = Writer {
        extract: Extract::new(Removed::Tags),
        hidden_depth: 0,
        preformatted_depth: 0,
        is_in_raw_text: false,
        separator: "",
        prefix: "",
    };
    writer.extract.push(&raw[..start], 0..start);
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, span: Span<usize>| {
        writer.handle(event, start + span.start..raw.len().min(start + span.end));
        None::<Infallible>
    });
    emitter.naively_switch_states(true);
    let Ok(()) = Tokenizer::new_with_emitter(&raw[start..], emitter).finish();

    writer.extract.end_line();
    writer.extract.finish()
}

struct Writer {
    extract: Extract,
    /// How many elements are open whose content a browser does not show as text.
    hidden_depth: usize,
    preformatted_depth: usize,
    /// Whether the latest tag opened a script or the like, which holds no other tags.
    is_in_raw_text: bool,
    /// What the next word is set apart by: nothing, a space, a cell's border or a line end.
    separator: &'static str,
    /// What the next line starts with.
    prefix: &'static str,
}

impl Writer {
    fn handle(&mut self, event: CallbackEvent, span: Range<usize>) {
        match event {
            CallbackEvent::OpenStartTag { name } => self.tag(name, true),
            CallbackEvent::EndTag { name } => self.tag(name, false),
            CallbackEvent::String { value } if self.hidden_depth == 0 && !self.is_in_raw_text => {
                self.write(value, span.start.min(span.end)..span.end);
            }
            _ => {}
        }
    }

    fn tag(&mut self, name: &[u8], opens: bool) {
        let step = |depth: usize| depth.saturating_add_signed(if opens { 1 } else { -1 });
        self.is_in_raw_text = false;
        match name {
            b"script" | b"style" | b"noscript" | b"iframe" => self.is_in_raw_text = opens,
            b"template" => self.hidden_depth = step(self.hidden_depth),
            b"td" | b"th" if self.separator != "\n" => self.separator = " | ",
            b"td" | b"th" => {}
            _ if INLINE.split(' ').any(|it| it.as_bytes() == name) => {}
            _ => self.separator = "\n",
        }
        match name {
            b"pre" => self.preformatted_depth = step(self.preformatted_depth),
            b"li" | [b'h', b'1'..=b'6'] if !opens => self.prefix = "",
            b"li" => self.prefix = "- ",
            &[b'h', level @ b'1'..=b'6'] => self.prefix = &"###### "[usize::from(b'6' - level)..],
            _ => {}
        }
    }

    fn write(&mut self, value: &[u8], span: Range<usize>) {
        let mut text = Vec::new();
        if self.preformatted_depth > 0 {
            self.start_word(&mut text);
            text.extend_from_slice(value);
        } else {
            for (index, word) in value.split(u8::is_ascii_whitespace).enumerate() {
                if index > 0 && self.separator.is_empty() {
                    self.separator = " ";
                }
                if !word.is_empty() {
                    self.start_word(&mut text);
                    text.extend_from_slice(word);
                }
            }
        }
        self.extract.push(&text, span);
    }

    fn start_word(&mut self, text: &mut Vec<u8>) {
        let separator = std::mem::take(&mut self.separator);
        let last = text.last().or(self.extract.text.last());
        if last.is_some_and(|&byte| byte != b'\n') {
            text.extend_from_slice(separator.as_bytes());
        }
        text.extend_from_slice(std::mem::take(&mut self.prefix).as_bytes());
    }
}
