//! The text of a Jupyter notebook: the source of every cell, and then the start of each output.
//!
//! Each part stands under a note with its JSON pointer, which reads all of it.

use bstr::ByteSlice;

use super::extract::{Extract, MAX_EXTRACT_BYTES, Removed};
use super::header::starts;
use crate::json::{Document, Fault, Node, Parsed, Shape, string};
use crate::text::clean::whole_characters;
use crate::{Source, note};

/// Only this much is shown of one output.
const MAX_OUTPUT_BYTES: usize = 400;

/// A notebook with a longer list of cells, outputs or lines is viewed as JSON.
const MAX_ITEMS: u64 = 1 << 14;

/// Returns where the notebook starts, if `sample` may start one, perhaps behind a header.
pub(super) fn start(sample: &[u8]) -> Option<usize> {
    if !sample.contains_str("\"cell_type\"") || !sample.contains_str("\"cells\"") {
        return None;
    }
    starts(sample).find(|&at| sample[at..].starts_with(b"{"))
}

/// The text of the notebook that follows `header`. It is a fault if that is some other JSON.
pub(super) fn text(source: &dyn Source, header: &[u8]) -> Parsed<Extract> {
    let mut writer = Writer {
        document: Document::survey(source, header.len() as u64..source.len())?,
        extract: Extract::new(Removed::CellData),
    };
    writer.extract.push(header, 0..header.len());
    let root = writer.document.root.clone();
    let [cells, format] = writer.get(&root, ["cells", "nbformat"])?;
    if format.is_none() || writer.document.end < source.len() {
        return Err(Fault::Syntax(0));
    }

    let mut outputs = Vec::new();
    for (index, cell) in writer.items(cells)?.iter().enumerate() {
        let [kind, text, results] = writer.get(cell, ["cell_type", "source", "outputs"])?;
        let kind = writer
            .decode(&kind.ok_or(Fault::Syntax(0))?, MAX_OUTPUT_BYTES)?
            .0;
        writer.title(&format!("/cells/{index}: {}", kind.as_bstr()));
        writer.write(text, MAX_EXTRACT_BYTES)?;

        for (nth, output) in writer.items(results)?.iter().enumerate() {
            let pointer = format!("/cells/{index}/outputs/{nth}");
            match writer.get(output, ["ename", "evalue", "data", "text"])? {
                // An error says why the notebook stopped, so it comes among the cells.
                [name @ Some(_), value, ..] => {
                    writer.title(&format!("{pointer}: error"));
                    writer.write(name, MAX_OUTPUT_BYTES)?;
                    writer.write(value, MAX_OUTPUT_BYTES)?;
                }
                _ if outputs.len() as u64 == MAX_ITEMS => {}
                [.., Some(data), _] => {
                    let [text] = writer.get(&data, ["text/plain"])?;
                    outputs.push((pointer, text));
                }
                [.., text] => outputs.push((pointer, text)),
            }
        }
    }
    for (pointer, text) in outputs {
        let is_long = text
            .as_ref()
            .is_some_and(|it| it.size() > MAX_OUTPUT_BYTES as u64);
        writer.title(&(pointer + if is_long { ": its start" } else { "" }));
        writer.write(text, MAX_OUTPUT_BYTES)?;
    }
    Ok(writer.extract)
}

struct Writer<'a> {
    document: Document<'a>,
    extract: Extract,
}

impl Writer<'_> {
    /// The values that `object` has at these keys.
    fn get<const N: usize>(&mut self, object: &Node, keys: [&str; N]) -> Parsed<[Option<Node>; N]> {
        let members = self.document.members(object, MAX_ITEMS)?.listed;
        Ok(keys.map(|key| {
            let member = members.iter().find(|it| it.name() == key)?;
            Some(member.value.clone())
        }))
    }

    /// The items of a list. Any other value is its own one item.
    fn items(&mut self, value: Option<Node>) -> Parsed<Vec<Node>> {
        let Some(list) = value.as_ref().filter(|it| it.shape == Shape::Array) else {
            return Ok(value.into_iter().collect());
        };
        let members = self.document.members(list, MAX_ITEMS)?;
        if members.count > MAX_ITEMS || self.extract.is_full() {
            return Err(Fault::Syntax(list.span.start));
        }
        Ok(members.listed.into_iter().map(|it| it.value).collect())
    }

    fn title(&mut self, words: &str) {
        self.extract.text.extend_from_slice(note(words).as_bytes());
    }

    /// Writes about `room` bytes of a string or a list of strings, and ends the line.
    fn write(&mut self, value: Option<Node>, mut room: usize) -> Parsed<()> {
        for item in self.items(value)? {
            let (text, used) = self.decode(&item, room)?;
            let start = item.span.start as usize + 1;
            self.extract.push(&text, start..start + used);
            room = room.saturating_sub(used);
        }
        self.extract.end_line();
        Ok(())
    }

    /// The start of a string, and how many bytes spell it.
    fn decode(&self, value: &Node, room: usize) -> Parsed<(Vec<u8>, usize)> {
        if value.shape != Shape::String || room == 0 {
            return Ok((Vec::new(), 0));
        }
        let start = value.span.start + 1;
        let end = (value.span.end - 1).min(start + (room + string::MAX_ESCAPE_BYTES) as u64);
        let (mut text, used) = string::decode(&self.document.bytes(start..end)?, room);
        text.truncate(whole_characters(&text));
        Ok((text, used))
    }
}
