//! A JSON text together with its index.

use crate::index::{self, Node};
use crate::{Json, edit, strict, string};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A JSON text of less than 4 GiB, and the index of its values.
pub struct Document<'a> {
    bytes: &'a [u8],
    /// The root comes first. The index is empty if the bytes are not one whole value.
    nodes: Vec<Node>,
}

/// The arrays and objects whose contents [`Document::lenient`] indexes.
///
/// Those are the root, and within an indexed container each array item and each member that has
/// one of the `names`. Any other container is one entry of the index, whatever it holds.
pub struct Envelope {
    /// The names of the members that lead to what the caller usually reads.
    pub names: &'static [&'static str],
    /// The number of levels whose contents are indexed. The root is the first level.
    pub max_depth: usize,
}

impl<'a> Document<'a> {
    /// Indexes every value of `text`, or returns `None` if it is not valid JSON.
    ///
    /// Any depth, numbers of any size and lone surrogates count as valid.
    pub fn strict(text: &'a str) -> Option<Self> {
        let bytes = text.as_bytes();
        let nodes = strict::build(bytes)?;
        Some(Self { bytes, nodes })
    }

    /// Reads the structure of `bytes` in one pass, and indexes only the `envelope`.
    ///
    /// Nothing is validated, so a byte order mark, `NaN` and bytes that are not UTF-8 are all
    /// accepted. If the bytes are not one whole value, the document's root is absent.
    pub fn lenient(bytes: &'a [u8], envelope: &Envelope) -> Self {
        let unmarked = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
        let start = bytes.len() - unmarked.trim_ascii_start().len();
        let end = bytes.trim_ascii_end().len();

        let should_open = |name: Option<&[u8]>, depth| envelope.holds(name, depth);
        let nodes = match index::build(&bytes[..end], start, should_open) {
            Some(nodes) if nodes[0].span().end == end => nodes,
            _ => Vec::new(),
        };
        Self { bytes, nodes }
    }

    /// The outermost value.
    pub fn root(&self) -> Json<'_, 'a> {
        match self.nodes.split_first() {
            Some((&root, descendants)) => Json::new(self.bytes, root, descendants),
            None => Json::ABSENT,
        }
    }

    /// The document's bytes with `new` in place of `value`, which must be one of its values.
    pub fn replace(&self, value: Json, new: &[u8]) -> Vec<u8> {
        edit::splice(self.bytes, value.span(), new)
    }
}

impl Envelope {
    fn holds(&self, name: Option<&[u8]>, depth: usize) -> bool {
        if depth >= self.max_depth {
            return false;
        }
        match name {
            Some(name) => self.names.iter().any(|known| string::equals(name, known)),
            None => true,
        }
    }
}
