//! Counts hits or changes by file, in bounded memory, and lists as many of the files as fit.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use bstr::ByteSlice;

use crate::{Budget, note};

/// No budget has lines for more names. Further ones at that depth count toward their directory.
const MAX_AT_ONE_DEPTH: usize = 2048;

/// A deeper path counts toward its directory at this depth.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    /// Hits, paths or patches.
    pub entries: u64,
    pub added: u64,
    pub removed: u64,
}

impl Counts {
    pub fn add(&mut self, other: Counts) {
        self.entries += other.entries;
        self.added += other.added;
        self.removed += other.removed;
    }
}

/// A file, or a directory if its path ends in a slash or is empty.
#[derive(Default)]
pub(crate) struct File {
    pub path: Vec<u8>,
    pub counts: Counts,
    /// What a patch does besides changing lines, as in `, deleted`.
    pub change: String,
    /// The first and the last line of the file's patch in the output.
    pub lines: (u64, u64),
}

#[derive(Default)]
pub(crate) struct Files {
    pub all: Vec<File>,
    /// Whether some file is counted only as part of its directory.
    pub has_merged: bool,
    by_path: HashMap<Vec<u8>, usize>,
    at_depth: [usize; MAX_DEPTH + 1],
}

impl Files {
    /// Returns the index of the file or the directory that counts for `path`.
    pub fn index_of(&mut self, path: &[u8]) -> usize {
        let mut depth = steps(path).take(MAX_DEPTH).count();
        loop {
            let start = first_steps(path, depth);
            self.has_merged |= start != path;
            if let Some(&index) = self.by_path.get(start) {
                return index;
            }
            if self.at_depth[depth] < MAX_AT_ONE_DEPTH {
                self.at_depth[depth] += 1;
                self.by_path.insert(start.to_vec(), self.all.len());
                self.all.push(File {
                    path: start.to_vec(),
                    ..File::default()
                });
                return self.all.len() - 1;
            }
            depth -= 1;
        }
    }

    /// A note for each file, or `None` if they do not all fit.
    pub fn list_all(&self, room: Budget, describe: impl Fn(&File) -> String) -> Option<String> {
        list(&self.all, room, &describe)
    }

    /// Lists the fullest files and directories at the first depth that has too many to list. The
    /// others count toward the rest of their directory.
    pub fn list_top(&self, room: Budget, describe: impl Fn(&File) -> String) -> String {
        let rest_of = |files: &[File]| {
            let mut rest = sums(files, |path| {
                directory_of(&path[..path.len().saturating_sub(1)])
            });
            for directory in &mut rest {
                directory.path.extend_from_slice(b" (rest)");
            }
            rest
        };
        let mut level = Vec::new();
        let mut left = room;
        let max_depth = self.at_depth.iter().rposition(|&count| count > 0);
        for depth in 1..=max_depth.unwrap_or(0) {
            let deeper = sums(&self.all, |path| first_steps(path, depth));
            match list(&rest_of(&deeper), room.share(2, 3), &describe) {
                Some(rest) => left = room.after(&rest),
                None => break,
            }
            level = deeper;
        }

        level.sort_by_key(|File { counts, .. }| {
            Reverse(counts.entries + counts.added + counts.removed)
        });
        let mut lines = Vec::new();
        level.retain(|file| {
            let line = entry(file, &describe);
            let fits = left.holds(line.as_bytes());
            if fits {
                left = left.after(&line);
                lines.push(line);
            }
            !fits
        });
        lines.extend(rest_of(&level).iter().map(|it| entry(it, &describe)));
        lines.sort();
        lines.concat()
    }
}

fn list(files: &[File], room: Budget, describe: &impl Fn(&File) -> String) -> Option<String> {
    let mut text = String::new();
    for file in files {
        text += &entry(file, describe);
        if text.len() > room.bytes() {
            return None;
        }
    }
    room.holds(text.as_bytes()).then_some(text)
}

fn entry(file: &File, describe: &impl Fn(&File) -> String) -> String {
    let is_top = matches!(file.path[..], [] | [b' ', ..]);
    let top = if is_top { "./" } else { "" };
    note(format_args!(
        "{top}{} {}",
        file.path.as_bstr(),
        describe(file)
    ))
}

/// Sums the counts of the files whose paths have the same `start`.
fn sums(files: &[File], start: impl Fn(&[u8]) -> &[u8]) -> Vec<File> {
    let mut sums: BTreeMap<&[u8], File> = BTreeMap::new();
    for file in files {
        let path = start(&file.path);
        let sum = sums.entry(path).or_insert_with(|| File {
            path: path.to_vec(),
            ..File::default()
        });
        sum.counts.add(file.counts);
        if path == file.path {
            sum.change.clone_from(&file.change);
        }
    }
    sums.into_values().collect()
}

/// Returns `path` up to its last slash, with that slash.
pub(crate) fn directory_of(path: &[u8]) -> &[u8] {
    &path[..memchr::memrchr(b'/', path).map_or(0, |at| at + 1)]
}

fn first_steps(path: &[u8], count: usize) -> &[u8] {
    &path[..steps(path).take(count).map(<[u8]>::len).sum()]
}

fn steps(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split_inclusive(|&byte| byte == b'/')
}
