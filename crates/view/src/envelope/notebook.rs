//! The text of a Jupyter notebook: the source of every cell, and then the start of each output.
//!
//! Each part stands under a note with its JSON pointer, which reads all of it.

use std::io;
use std::ops::Range;

use bstr::ByteSlice;

use super::extract::{Extract, MAX_EXTRACT_BYTES, Removed};
use super::header::candidates;
use crate::json::{Fault, Reader, string};
use crate::source::{at_most, read};
use crate::{Source, note};

/// Only this much is shown of one output.
const MAX_OUTPUT_BYTES: usize = 400;

/// A notebook with more cells and outputs than this is viewed as JSON, which bounds memory.
const MAX_PARTS: usize = 1 << 15;

/// Where the notebook starts, if `sample` may start one, perhaps behind a header.
pub(super) fn start(sample: &[u8]) -> Option<usize> {
    let mut starts = [0].into_iter().chain(candidates(sample));
    let start = starts.find(|&at| sample[at..].starts_with(b"{"))?;
    let has_cells = sample.contains_str("\"cell_type\"") && sample.contains_str("\"cells\"");
    if has_cells { Some(start) } else { None }
}

/// The text of the notebook that follows `header`, or `None` if it is some other JSON.
pub(super) fn cells(source: &dyn Source, header: &[u8]) -> io::Result<Option<Extract>> {
    let mut parser = Parser {
        source,
        reader: Reader::new(source, header.len() as u64..source.len())?,
        cells: Vec::new(),
        outputs: Vec::new(),
        room: MAX_EXTRACT_BYTES,
    };
    match parser.notebook() {
        Ok(true) => {}
        Err(Fault::Io(error)) => return Err(error),
        _ => return Ok(None),
    }

    let mut extract = Extract::new(Removed::CellData);
    extract.push(header, 0..header.len());
    for part in parser.cells.iter().chain(&parser.outputs) {
        extract.text.extend_from_slice(note(&part.title).as_bytes());
        let raw = part.raw.start as usize..part.raw.end as usize;
        extract.push(part.text.trim_ascii_end(), raw);
        if !extract.text.ends_with(b"\n") {
            extract.text.push(b'\n');
        }
    }
    Ok(extract.finish())
}

/// A cell's source, or one output.
#[derive(Default)]
struct Part {
    title: String,
    text: Vec<u8>,
    raw: Range<u64>,
}

struct Parser<'a> {
    source: &'a dyn Source,
    reader: Reader<'a>,
    cells: Vec<Part>,
    outputs: Vec<Part>,
    /// How much more text the parts may hold.
    room: usize,
}

impl Parser<'_> {
    /// Reads the document, and returns whether it is a notebook and nothing else.
    fn notebook(&mut self) -> Result<bool, Fault> {
        let mut has_format = false;
        self.members(|parser, key| {
            has_format |= key == "nbformat";
            match key {
                "cells" => parser.members(Parser::cell),
                _ => parser.skip(),
            }
        })?;
        Ok(has_format && self.room > 0 && self.reader.peek()?.is_none())
    }

    fn cell(&mut self, index: &str) -> Result<(), Fault> {
        let mut cell = Part::default();
        let mut cell_type = Part::default();
        // The source may follow the outputs in the file, and goes before its errors in the text.
        let position = self.cells.len();
        self.members(|parser, key| match key {
            "cell_type" => parser.text(&mut cell_type, MAX_OUTPUT_BYTES),
            "source" => parser.text(&mut cell, MAX_EXTRACT_BYTES),
            "outputs" => parser.members(|parser, output| {
                parser.output(format!("/cells/{index}/outputs/{output}"))
            }),
            _ => parser.skip(),
        })?;
        cell.title = format!("/cells/{index}: {}", cell_type.text.as_bstr());
        self.cells.insert(position, cell);
        Ok(())
    }

    fn output(&mut self, pointer: String) -> Result<(), Fault> {
        let mut output = Part::default();
        let mut is_error = false;
        self.members(|parser, key| match key {
            "text" => parser.text(&mut output, MAX_OUTPUT_BYTES),
            "ename" | "evalue" => {
                if is_error {
                    output.text.extend_from_slice(b": ");
                }
                is_error = true;
                parser.text(&mut output, MAX_OUTPUT_BYTES)
            }
            "data" => parser.members(|parser, format| match format {
                "text/plain" => parser.text(&mut output, MAX_OUTPUT_BYTES),
                _ => parser.skip(),
            }),
            _ => parser.skip(),
        })?;

        output.title = pointer;
        if output.text.len() >= MAX_OUTPUT_BYTES {
            output.title += ": its start";
        }
        // An error says why the notebook stopped, so it comes among the cells.
        if is_error {
            output.title += ": error";
            self.cells.push(output);
        } else {
            self.outputs.push(output);
        }
        Ok(())
    }

    /// Appends a string, or a list of strings, to `part` until that has about `max_bytes`.
    fn text(&mut self, part: &mut Part, max_bytes: usize) -> Result<(), Fault> {
        if self.reader.peek()? == Some(b'[') {
            return self.members(|parser, _| parser.string(part, max_bytes));
        }
        self.string(part, max_bytes)
    }

    fn string(&mut self, part: &mut Part, max_bytes: usize) -> Result<(), Fault> {
        let room = max_bytes.saturating_sub(part.text.len()).min(self.room);
        if self.reader.peek()? != Some(b'"') || room == 0 {
            return self.skip();
        }
        let token = self.reader.token()?;
        let inside = token.span.start + 1..token.span.end - 1;
        let (mut text, used) = if token.is_whole() {
            string::decode(token.inside(), room)
        } else {
            let length = at_most(room + string::MAX_ESCAPE_BYTES, &inside) as u64;
            string::decode(&read(self.source, inside.start..inside.start + length)?, room)
        };
        text.truncate(crate::text::clean::whole_characters(&text));

        if part.raw.is_empty() {
            part.raw.start = inside.start;
        }
        part.raw.end = inside.start + used as u64;
        self.room = self.room.saturating_sub(text.len());
        part.text.extend(text);
        Ok(())
    }

    /// Lets `visit` read each member of the next value, and gives it the member's key or index.
    fn members(
        &mut self,
        mut visit: impl FnMut(&mut Self, &str) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let close = match self.reader.peek()? {
            Some(b'[') => b']',
            Some(b'{') => b'}',
            _ => return self.skip(),
        };
        let mut index = 0_u64;
        let mut more = self.reader.enter(0)?;
        while more {
            if self.cells.len() + self.outputs.len() > MAX_PARTS {
                return Err(Fault::Syntax(self.reader.offset()));
            }
            let name = match close {
                b']' => index.to_string(),
                _ => self.reader.key(|key| key.inside().to_str_lossy().into_owned())?,
            };
            visit(self, &name)?;
            index += 1;
            more = self.reader.more(close)?;
        }
        Ok(())
    }

    fn skip(&mut self) -> Result<(), Fault> {
        self.reader.skip(0)?;
        Ok(())
    }
}
