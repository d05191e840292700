//! Checks that a text is valid JSON, and indexes it in the same pass.

use crate::index::Node;
use crate::string;

/// A position in a text, and the index of all that comes before it.
struct Parser<'a> {
    bytes: &'a [u8],
    position: usize,
    nodes: Vec<Node>,
    /// The containers that have not ended yet, outermost first.
    open: Vec<OpenContainer>,
}

#[derive(Clone, Copy)]
struct OpenContainer {
    /// The position of the container's node in the index.
    node: u32,
    closing_bracket: u8,
}

/// The index of every value in `bytes`, or `None` if they are not one valid value of less than
/// 4 GiB. The caller has checked that they are UTF-8.
pub(crate) fn build(bytes: &[u8]) -> Option<Vec<Node>> {
    u32::try_from(bytes.len()).ok()?;
    let mut parser = Parser {
        bytes,
        position: 0,
        nodes: Vec::new(),
        open: Vec::new(),
    };
    parser.document()?;
    Some(parser.nodes)
}

impl Parser<'_> {
    fn document(&mut self) -> Option<()> {
        loop {
            let has_opened = self.start_value()?;
            let has_closed = self.close_containers();
            let Some(container) = self.open.last().copied() else {
                return self.peek().is_none().then_some(());
            };

            let is_first_child = has_opened && !has_closed;
            if !is_first_child {
                self.expect(b',')?;
            }
            if container.closing_bracket == b'}' {
                self.name()?;
            }
        }
    }

    /// Reads a scalar or an opening bracket, and returns whether it was a bracket.
    #[inline(always)]
    fn start_value(&mut self) -> Option<bool> {
        let first = self.peek()?;
        let rest = &self.bytes[self.position..];
        let length = match first {
            b'"' => string::valid_length(rest)?,
            b'{' => return Some(self.open_container(b'}')),
            b'[' => return Some(self.open_container(b']')),
            _ => scalar_length(rest)?,
        };
        self.add_leaf(length);
        Some(false)
    }

    fn open_container(&mut self, closing_bracket: u8) -> bool {
        self.open.push(OpenContainer {
            node: self.nodes.len() as u32,
            closing_bracket,
        });
        self.add_leaf(1);
        true
    }

    /// Reads the closing brackets that come next, and returns whether there were any.
    #[inline(always)]
    fn close_containers(&mut self) -> bool {
        let depth = self.open.len();
        while let Some(container) = self.open.last().copied()
            && self.expect(container.closing_bracket).is_some()
        {
            self.open.pop();
            Node::close(&mut self.nodes, container.node as usize, self.position);
        }
        self.open.len() < depth
    }

    /// Reads a member's name and its colon.
    #[inline(always)]
    fn name(&mut self) -> Option<()> {
        if self.peek()? != b'"' {
            return None;
        }
        self.add_leaf(string::valid_length(&self.bytes[self.position..])?);
        self.expect(b':')
    }

    fn add_leaf(&mut self, length: usize) {
        let start = self.position;
        self.position += length;
        self.nodes.push(Node::leaf(start..self.position));
    }

    /// Steps over the next token if it is `byte`.
    fn expect(&mut self, byte: u8) -> Option<()> {
        if self.peek()? != byte {
            return None;
        }
        self.position += 1;
        Some(())
    }

    /// Steps over whitespace, and returns the byte that follows it.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.bytes.get(self.position)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.position += 1,
                byte => return Some(byte),
            }
        }
    }
}

/// The length of the literal or the number that starts `bytes`, if a valid one does.
fn scalar_length(bytes: &[u8]) -> Option<usize> {
    for literal in ["true", "false", "null"] {
        if bytes.starts_with(literal.as_bytes()) {
            return Some(literal.len());
        }
    }

    let mut rest = bytes.strip_prefix(b"-").unwrap_or(bytes);
    rest = rest.strip_prefix(b"0").or_else(|| after_digits(rest))?;
    if let [b'.', fraction @ ..] = rest {
        rest = after_digits(fraction)?;
    }
    if let [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] = rest {
        rest = after_digits(exponent)?;
    }
    Some(bytes.len() - rest.len())
}

/// What follows the digits that start `bytes`, or `None` if no digit does.
fn after_digits(bytes: &[u8]) -> Option<&[u8]> {
    match bytes
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count()
    {
        0 => None,
        count => Some(&bytes[count..]),
    }
}
