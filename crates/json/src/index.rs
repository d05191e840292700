//! The index of a JSON text: a flat list of where each value starts and ends.

use std::ops::Range;

use crate::scanner::Scanner;

/// One value in the index.
///
/// Nodes are listed in the order of their first bytes, so a container is followed by its
/// descendants. A member's name is a node too, just before the member's value.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    // A text can hold a value in every two bytes, so each field has only 32 bits.
    start: u32,
    end: u32,
    descendants: u32,
}

impl Node {
    /// A node that has no descendants in the index.
    pub const fn leaf(span: Range<usize>) -> Self {
        Self {
            start: span.start as u32,
            end: span.end as u32,
            descendants: 0,
        }
    }

    pub fn span(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// How many of the following nodes lie inside this one.
    pub fn descendants(self) -> usize {
        self.descendants as usize
    }

    /// Completes the container at `position`, which ends at `end` and holds all the later `nodes`.
    pub fn close(nodes: &mut [Self], position: usize, end: usize) {
        nodes[position].end = end as u32;
        nodes[position].descendants = (nodes.len() - position - 1) as u32;
    }
}

/// A container whose closing bracket has not been reached yet.
#[derive(Clone, Copy)]
struct OpenContainer {
    /// The position of the container's node in the index.
    position: u32,
    is_object: bool,
}

/// Indexes the value that starts at `start`. Its own node comes first.
///
/// `should_open` decides whether a container's contents are indexed. It receives the container's
/// quoted name, if it is a member, and the number of containers around it.
///
/// Returns `None` if the value is malformed or does not end, or if `bytes` has 4 GiB or more.
pub(crate) fn build(
    bytes: &[u8],
    start: usize,
    should_open: impl Fn(Option<&[u8]>, usize) -> bool,
) -> Option<Vec<Node>> {
    if bytes.len() > u32::MAX as usize {
        return None;
    }
    let mut scanner = Scanner::new(bytes, start);
    if !(scanner.is_at_container() && should_open(None, 0)) {
        return Some(vec![Node::leaf(scanner.value()?)]);
    }

    let mut nodes = Vec::new();
    let mut current = open_container(&mut scanner, &mut nodes);
    let mut ancestors = Vec::new();

    loop {
        if let Some(end) = scanner.closing_bracket() {
            Node::close(&mut nodes, current.position as usize, end);
            match ancestors.pop() {
                Some(parent) => current = parent,
                None => return Some(nodes),
            }
            continue;
        }

        let mut name = None;
        if current.is_object {
            let span = scanner.name()?;
            nodes.push(Node::leaf(span.clone()));
            name = Some(&bytes[span]);
        }

        if scanner.is_at_container() && should_open(name, ancestors.len() + 1) {
            ancestors.push(current);
            current = open_container(&mut scanner, &mut nodes);
        } else {
            nodes.push(Node::leaf(scanner.value()?));
        }
    }
}

/// Adds the node of the container at the scanner's position, and steps into the container.
#[inline(always)]
fn open_container(scanner: &mut Scanner, nodes: &mut Vec<Node>) -> OpenContainer {
    let container = OpenContainer {
        position: nodes.len() as u32,
        is_object: scanner.peek() == Some(b'{'),
    };
    nodes.push(Node::leaf(scanner.opening_bracket()));
    container
}
