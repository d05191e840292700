//! Writes new JSON from pieces that are JSON already. The pieces are copied and never checked.

use std::ops::Range;

use crate::{Json, quoted};

/// A change to one member of an object.
#[derive(Clone, Copy)]
pub enum Change<'c> {
    /// Gives the member of this name this JSON as its value, and adds the member if it is missing.
    Set(&'c str, &'c [u8]),
    /// Removes the member of this name, if there is one.
    Remove(&'c str),
}

impl Change<'_> {
    fn name(&self) -> &str {
        match self {
            Self::Set(name, _) | Self::Remove(name) => name,
        }
    }
}

impl Json<'_, '_> {
    /// This object with `changes` applied. New members come last, and the other members keep their
    /// order and their spelling. A value that is not an object counts as an empty one.
    pub fn with(self, changes: &[Change]) -> Vec<u8> {
        let mut object = ObjectWriter::new();
        for member in self.members() {
            match changes.iter().find(|change| member.name.is(change.name())) {
                None => object.push(member.name.raw(), member.value.raw()),
                Some(Change::Set(_, value)) => object.push(member.name.raw(), value),
                Some(Change::Remove(_)) => {}
            }
        }

        for change in changes {
            if let Change::Set(name, value) = change
                && !self.get(name).exists()
            {
                object.push(quoted(name).as_bytes(), value);
            }
        }
        object.finish()
    }

    /// This value's JSON with `new` in place of `part`, which must lie inside it.
    pub fn replace(self, part: Json, new: &[u8]) -> Vec<u8> {
        let offset = self.span().start;
        let span = part.span();
        splice(self.raw(), span.start - offset..span.end - offset, new)
    }
}

/// An object of `members`, each of which is a name and the JSON of its value.
pub fn object(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut object = ObjectWriter::new();
    for (name, value) in members {
        object.push(quoted(name).as_bytes(), value);
    }
    object.finish()
}

/// An array of `items`, each of which is JSON.
pub fn array(items: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let item_bytes: usize = items.iter().map(|item| item.as_ref().len()).sum();
    let mut array = Vec::with_capacity(item_bytes + items.len() + "[]".len());
    array.push(b'[');
    for (position, item) in items.iter().enumerate() {
        if position > 0 {
            array.push(b',');
        }
        array.extend_from_slice(item.as_ref());
    }
    array.push(b']');
    array
}

/// `bytes` with `new` in place of `span`.
pub(crate) fn splice(bytes: &[u8], span: Range<usize>, new: &[u8]) -> Vec<u8> {
    [&bytes[..span.start], new, &bytes[span.end..]].concat()
}

/// An object that is being written, and still lacks its closing brace.
struct ObjectWriter {
    bytes: Vec<u8>,
}

impl ObjectWriter {
    fn new() -> Self {
        Self { bytes: vec![b'{'] }
    }

    fn push(&mut self, quoted_name: &[u8], value: &[u8]) {
        // The punctuation is counted too, so that adding the closing brace never copies a large
        // value to a new allocation.
        let length = quoted_name.len() + value.len() + ",:}".len();
        self.bytes.reserve(length);

        if self.bytes != b"{" {
            self.bytes.push(b',');
        }
        self.bytes.extend_from_slice(quoted_name);
        self.bytes.push(b':');
        self.bytes.extend_from_slice(value);
    }

    fn finish(mut self) -> Vec<u8> {
        self.bytes.push(b'}');
        self.bytes
    }
}
