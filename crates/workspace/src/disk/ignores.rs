//! The ignore rules in force in one directory, as git has them.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::Dir;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Found, find, open_directory};
use crate::path::{RelPath, as_path};

/// Git ignores a larger file of rules too.
const MAX_RULE_BYTES: u64 = 100 << 20;

/// Files of rules, the most binding last.
#[derive(Clone, Default)]
pub(super) struct Ignores(Vec<Arc<Rules>>);

struct Rules {
    patterns: Gitignore,
    /// From the rules' directory down to the mount, for rules above it.
    above: RelPath,
    /// How many bytes of a path in the mount lead to the rules' directory.
    below: usize,
}

impl Ignores {
    /// The user's own rules, and those of the repository around the mount if there is one.
    pub fn above(mount: &Path, global: Option<&Path>) -> Self {
        let top = mount
            .ancestors()
            .find(|directory| directory.join(".git").exists())
            .unwrap_or(mount);
        let between: Vec<_> = mount
            .ancestors()
            .skip(1)
            .take_while(|directory| directory.starts_with(top))
            .collect();
        let of_repository = global
            .map(Path::to_owned)
            .into_iter()
            .chain((top != mount).then(|| top.join(".git/info/exclude")));
        let files = of_repository.map(|file| (top, file));
        let files = files.chain(
            between
                .into_iter()
                .rev()
                .map(|directory| (directory, directory.join(".gitignore"))),
        );
        let mut ignores = Self::default();
        for (directory, file) in files.filter(|(_, file)| file.is_file()) {
            let above = RelPath::known(
                mount
                    .strip_prefix(directory)
                    .unwrap_or(mount)
                    .as_os_str()
                    .as_encoded_bytes(),
            );
            // Rules that cannot be read ignore nothing, so nothing goes unseen for it.
            let _ = std::fs::File::open(file).and_then(|file| ignores.add(file, above, 0));
        }
        ignores
    }

    /// These rules and those that `directory`, which is at `path`, adds.
    pub fn within(&self, directory: &Dir, path: &RelPath, has: impl Fn(&[u8]) -> bool) -> Self {
        let mut ignores = self.clone();
        let below = if path.is_empty() { 0 } else { path.len() + 1 };
        let mut add = |found| {
            if let Ok(Found::File(file)) = found {
                let _ = ignores.add(file, RelPath::default(), below);
            }
        };
        if has(b".git") {
            let info =
                open_directory(directory, b".git").and_then(|git| open_directory(&git, b"info"));
            add(info.and_then(|info| find(&info, b"exclude")));
        }
        if has(b".gitignore") {
            add(find(directory, b".gitignore"));
        }
        ignores
    }

    pub fn cover(&self, path: &RelPath, is_directory: bool) -> bool {
        let verdict = self.0.iter().rev().find_map(|rules| {
            let joined = (!rules.above.is_empty()).then(|| rules.above.join(path));
            let verdict = rules.patterns.matched(
                as_path(joined.as_deref().unwrap_or(&path[rules.below..])),
                is_directory,
            );
            (!verdict.is_none()).then_some(verdict.is_ignore())
        });
        verdict.unwrap_or(false)
    }

    fn add(&mut self, file: impl Read, above: RelPath, below: usize) -> io::Result<()> {
        let mut text = Vec::new();
        file.take(MAX_RULE_BYTES).read_to_end(&mut text)?;
        let mut patterns = GitignoreBuilder::new(".");
        for line in String::from_utf8_lossy(&text)
            .trim_start_matches('\u{feff}')
            .lines()
        {
            // As in git, a broken pattern matches nothing.
            let _ = patterns.add_line(None, line);
        }
        let patterns = patterns.build().map_err(io::Error::other)?;
        self.0.extend((!patterns.is_empty()).then(|| {
            Arc::new(Rules {
                patterns,
                above,
                below,
            })
        }));
        Ok(())
    }
}
