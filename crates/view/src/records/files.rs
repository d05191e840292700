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

    /// Lists directories as deep as half of `room` allows, and the fullest files apart from them.
    pub fn list_top(&self, room: Budget, describe: impl Fn(&File) -> String) -> String {
        let mut rest: Vec<&File> = self.all.iter().collect();
        let mut text = note("a directory counts what is not listed apart");
        let mut left = room.after(&text);
        let mut depth = 0;
        for deeper in 0..=self
            .at_depth
            .iter()
            .rposition(|&count| count > 0)
            .unwrap_or(0)
        {
            let Some(listed) = list(&directories(&rest, deeper), room.share(1, 2), &describe)
            else {
                break;
            };
            depth = deeper;
            left = room.after(&text).after(&listed);
        }

        rest.sort_by_key(|file| {
            Reverse(file.counts.entries + file.counts.added + file.counts.removed)
        });
        let mut apart = Vec::new();
        rest.retain(|file| {
            let line = entry(file, &describe);
            let is_listed = left.holds(line.as_bytes()) && directory(file, depth) != file.path;
            if is_listed {
                left = left.after(&line);
                apart.push(line);
            }
            !is_listed
        });
        apart.extend(
            directories(&rest, depth)
                .iter()
                .map(|it| entry(it, &describe)),
        );
        apart.sort();
        text.extend(apart);
        text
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
    let path = if file.path.is_empty() {
        b"./"
    } else {
        &file.path[..]
    };
    note(format_args!("{} {}", path.as_bstr(), describe(file)))
}

/// Sums the counts of `files` by their directories of at most `depth` steps.
fn directories(files: &[&File], depth: usize) -> Vec<File> {
    let mut sums: BTreeMap<&[u8], Counts> = BTreeMap::new();
    for file in files {
        sums.entry(directory(file, depth))
            .or_default()
            .add(file.counts);
    }
    let as_file = |(path, counts): (&[u8], Counts)| File {
        path: path.to_vec(),
        counts,
        ..File::default()
    };
    sums.into_iter().map(as_file).collect()
}

fn directory(file: &File, depth: usize) -> &[u8] {
    directory_of(first_steps(&file.path, depth))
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
