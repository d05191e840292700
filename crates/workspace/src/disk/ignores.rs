//! The ignore rules that apply in one directory, as git applies them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::Dir;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Found, find, open_directory};
use crate::path::{RelPath, as_path};

/// Git does not read a larger file of rules either.
const MAX_RULE_BYTES: u64 = 100 << 20;

/// The files of rules that apply in a directory. A later file overrides an earlier one.
///
/// A file of rules that cannot be read is left out. It then ignores nothing, so no file is missed.
#[derive(Clone, Default)]
pub(super) struct Ignores(Vec<Arc<RuleFile>>);

struct RuleFile {
    patterns: Gitignore,
    anchor: Anchor,
}

/// The directory that a file's patterns are relative to.
enum Anchor {
    /// The directory is above the mount, and this path leads from it down to the mount.
    AboveMount(RelPath),
    /// The directory is in the mount. Removing this many bytes from the start of a path below it
    /// makes that path relative to it.
    InMount { prefix_bytes: usize },
}

impl Ignores {
    /// The user's own rules, and the rules of the repository around the mount if there is one.
    pub fn above_mount(mount: &Path, global_ignores: Option<&Path>) -> Self {
        let repository = mount
            .ancestors()
            .find(|directory| directory.join(".git").exists())
            .unwrap_or(mount);

        let mut ignores = Self::default();
        if let Some(file) = global_ignores {
            ignores.add_above_mount(file, repository, mount);
        }
        if repository != mount {
            let file = repository.join(".git/info/exclude");
            ignores.add_above_mount(&file, repository, mount);
        }
        let directories_above: Vec<_> = mount
            .ancestors()
            .skip(1)
            .take_while(|directory| directory.starts_with(repository))
            .collect();
        for directory in directories_above.into_iter().rev() {
            ignores.add_above_mount(&directory.join(".gitignore"), directory, mount);
        }
        ignores
    }

    /// These rules together with the rules in `directory`, which is at `path`. `may_have` says
    /// whether the directory may have an entry of some name, which saves looking for it.
    pub fn with_rules_in(
        &self,
        directory: &Dir,
        path: &RelPath,
        may_have: impl Fn(&[u8]) -> bool,
    ) -> Self {
        let mut ignores = self.clone();
        let prefix_bytes = if path.is_empty() { 0 } else { path.len() + 1 };
        if may_have(b".git")
            && let Ok(Found::File(file)) = find_git_exclude(directory)
        {
            ignores.add(file, Anchor::InMount { prefix_bytes });
        }
        if may_have(b".gitignore")
            && let Ok(Found::File(file)) = find(directory, b".gitignore")
        {
            ignores.add(file, Anchor::InMount { prefix_bytes });
        }
        ignores
    }

    pub fn is_ignored(&self, path: &RelPath, is_directory: bool) -> bool {
        for rules in self.0.iter().rev() {
            let patterns = &rules.patterns;
            let matched = match &rules.anchor {
                Anchor::AboveMount(mount) => {
                    patterns.matched(as_path(&mount.join(path)), is_directory)
                }
                Anchor::InMount { prefix_bytes } => {
                    patterns.matched(as_path(&path[*prefix_bytes..]), is_directory)
                }
            };
            match matched {
                Match::Ignore(_) => return true,
                Match::Whitelist(_) => return false,
                Match::None => {}
            }
        }
        false
    }

    /// Adds a file whose patterns are relative to `directory`, which is `mount` or lies above it.
    fn add_above_mount(&mut self, file: &Path, directory: &Path, mount: &Path) {
        let anchor = match RelPath::between(directory, mount) {
            Some(path) if !path.is_empty() => Anchor::AboveMount(path),
            _ => Anchor::InMount { prefix_bytes: 0 },
        };
        if file.is_file()
            && let Ok(file) = File::open(file)
        {
            self.add(file, anchor);
        }
    }

    fn add(&mut self, file: File, anchor: Anchor) {
        if let Ok(patterns) = read_patterns(file)
            && !patterns.is_empty()
        {
            self.0.push(Arc::new(RuleFile { patterns, anchor }));
        }
    }
}

/// Looks for `.git/info/exclude` in a directory.
fn find_git_exclude(directory: &Dir) -> io::Result<Found> {
    let git = open_directory(directory, b".git")?;
    let info = open_directory(&git, b"info")?;
    find(&info, b"exclude")
}

fn read_patterns(file: File) -> io::Result<Gitignore> {
    let mut bytes = Vec::new();
    file.take(MAX_RULE_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);

    let mut builder = GitignoreBuilder::new(".");
    for line in text.trim_start_matches('\u{feff}').lines() {
        // As in git, a broken pattern matches nothing.
        let _ = builder.add_line(None, line);
    }
    builder.build().map_err(io::Error::other)
}
