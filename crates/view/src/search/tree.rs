//! Counts by file and directory, in bounded memory, and the list of them that fits.

use std::cmp::Reverse;
use std::collections::HashMap;

use bstr::ByteSlice;

use crate::text::Stretch;
use crate::{Budget, note};

/// More than any budget has lines for. Further names at that depth count towards their directory.
const MOST_AT_ONE_DEPTH: usize = 2048;

/// Deeper paths count towards their directory at this depth.
const DEEPEST: usize = 16;

/// Bounds memory. Past this, a file is remembered by its first hit.
const MOST_HITS: usize = 32 * 1024;

/// No budget has more lines.
const MOST_HITS_IN_ONE: usize = 2000;

const ROOT: usize = 0;

/// A file, or a directory.
#[derive(Default)]
pub(super) struct Node {
    /// The last step of its path. A directory's ends in a slash.
    name: Box<[u8]>,
    parent: usize,
    depth: usize,
    children: HashMap<Box<[u8]>, usize>,
    /// Not counting its children's.
    count: u64,
    pub hits: Vec<Hit>,
}

#[derive(Clone)]
pub(super) struct Hit {
    pub heading: Option<Stretch>,
    /// With its context.
    pub lines: Stretch,
}

pub(super) struct Tree {
    /// A parent comes before its children.
    pub nodes: Vec<Node>,
    at_depth: [usize; DEEPEST + 1],
    /// The latest node found at each depth. A path shares most of its steps with the one before.
    latest: [usize; DEEPEST + 1],
    hits: usize,
}

impl Tree {
    pub fn new() -> Tree {
        Tree {
            nodes: vec![Node::default()],
            at_depth: [0; DEEPEST + 1],
            latest: [ROOT; DEEPEST + 1],
            hits: 0,
        }
    }

    /// The node that counts for `path`.
    pub fn node(&mut self, path: &[u8]) -> usize {
        let mut parent = ROOT;
        for (depth, name) in (1..=DEEPEST).zip(path.split_inclusive(|&byte| byte == b'/')) {
            let latest = Some(self.latest[depth])
                .filter(|&it| self.nodes[it].parent == parent && *self.nodes[it].name == *name);
            parent = match latest.or_else(|| self.nodes[parent].children.get(name).copied()) {
                Some(child) => child,
                None if self.at_depth[depth] == MOST_AT_ONE_DEPTH => break,
                None => {
                    let child = self.nodes.len();
                    self.at_depth[depth] += 1;
                    self.nodes[parent].children.insert(name.into(), child);
                    self.nodes.push(Node {
                        name: name.into(),
                        parent,
                        depth,
                        ..Node::default()
                    });
                    child
                }
            };
            self.latest[depth] = parent;
        }
        parent
    }

    /// Returns whether the hit is remembered, as the node's last.
    #[inline]
    pub fn count(&mut self, node: usize, hit: &Hit) -> bool {
        let node = &mut self.nodes[node];
        node.count += 1;
        let is_kept =
            node.hits.is_empty() || (self.hits < MOST_HITS && node.hits.len() < MOST_HITS_IN_ONE);
        if is_kept {
            self.hits += 1;
            node.hits.push(hit.clone());
        }
        is_kept
    }

    /// A note for each name with its count, or `None` if they do not all fit.
    pub fn list_all(&self, budget: Budget) -> Option<String> {
        let mut list = String::new();
        for node in self.in_order((0..self.nodes.len()).filter(|&node| self.nodes[node].count > 0))
        {
            list += &self.entry(node, self.nodes[node].count);
            if list.len() > budget.bytes() {
                return None;
            }
        }
        budget.holds(list.as_bytes()).then_some(list)
    }

    /// Opens directories from the top, and the fullest first, while the list fits. Each counts what is not listed apart.
    pub fn list_top(&self, budget: Budget) -> String {
        let mut totals: Vec<u64> = self.nodes.iter().map(|node| node.count).collect();
        for (index, node) in self.nodes.iter().enumerate().skip(1).rev() {
            totals[node.parent] += totals[index];
        }
        let mut order: Vec<usize> = (1..self.nodes.len()).collect();
        order.sort_by_key(|&node| (self.nodes[node].depth, Reverse(totals[node])));

        let size = |node: usize, count: u64| {
            if count > 0 {
                (self.entry(node, count).len(), 1)
            } else {
                (0, 0)
            }
        };
        let mut counts = vec![0; self.nodes.len()];
        counts[ROOT] = totals[ROOT];
        let (mut bytes, mut lines) = size(ROOT, totals[ROOT]);
        for node in order {
            let parent = self.nodes[node].parent;
            let Some(rest) = counts[parent].checked_sub(totals[node]) else {
                continue;
            };
            let (old, new, own) = (
                size(parent, counts[parent]),
                size(parent, rest),
                size(node, totals[node]),
            );
            let grown = (bytes + new.0 + own.0 - old.0, lines + new.1 + own.1 - old.1);
            if grown.0 <= budget.bytes() && grown.1 <= budget.lines() {
                (bytes, lines) = grown;
                (counts[parent], counts[node]) = (rest, totals[node]);
            }
        }
        let listed = self.in_order((0..self.nodes.len()).filter(|&node| counts[node] > 0));
        listed
            .into_iter()
            .map(|node| self.entry(node, counts[node]))
            .collect()
    }

    fn in_order(&self, nodes: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut nodes: Vec<usize> = nodes.collect();
        nodes.sort_by_cached_key(|&node| self.path(node));
        nodes
    }

    fn entry(&self, node: usize, count: u64) -> String {
        note(format_args!(
            "{} {count}",
            if node == ROOT {
                b"./".to_vec()
            } else {
                self.path(node)
            }
            .as_bstr()
        ))
    }

    fn path(&self, node: usize) -> Vec<u8> {
        match node {
            ROOT => Vec::new(),
            _ => [&self.path(self.nodes[node].parent), &*self.nodes[node].name].concat(),
        }
    }
}
