//! Finding how a name is spelt on a disk that ignores letter case or Unicode normalization.

use std::os::unix::ffi::OsStringExt;

use cap_std::fs::Dir;
use unicode_normalization::UnicodeNormalization;

use super::{Root, open_directory, stat};
use crate::path::{RelPath, fold};

impl Root {
    /// `path` with each name that exists spelt as its directory lists it.
    pub fn spelling(&self, path: &RelPath) -> RelPath {
        let mut directory = open_directory(&self.directory, b".").ok();
        let mut spelt = RelPath::default();
        for name in path.names() {
            let listed = directory
                .as_ref()
                .and_then(|parent| other_spelling(parent, name));
            spelt = spelt.join(listed.as_deref().unwrap_or(name));
            directory = directory.and_then(|parent| open_directory(&parent, name).ok());
        }
        spelt
    }
}

/// The entry that `name` leads to, if that entry is spelt otherwise.
fn other_spelling(directory: &Dir, name: &[u8]) -> Option<Vec<u8>> {
    // Listing a directory is slow, so it is done only where two spellings both lead to something.
    let exists = |name: &[u8]| stat(directory, name).is_ok();
    let variants = variants(name);
    let has_variant = variants.iter().any(|variant| exists(variant.as_bytes()));
    if !has_variant || !exists(name) {
        return None;
    }

    let folded = fold(name);
    let mut other = None;
    for entry in directory.entries().ok()?.flatten() {
        let listed = entry.file_name().into_vec();
        if listed == name {
            return None;
        }
        if fold(&listed) == folded {
            other = Some(listed);
        }
    }
    other
}

/// Some other spellings of `name`. A disk that ignores spelling takes at least one for `name`.
fn variants(name: &[u8]) -> Vec<String> {
    let Ok(name) = str::from_utf8(name) else {
        return Vec::new();
    };
    let mut variants = vec![
        name.to_ascii_uppercase(),
        name.to_uppercase(),
        name.to_lowercase(),
        name.nfc().collect(),
        name.nfd().collect(),
    ];
    variants.retain(|variant| variant != name);
    variants.dedup();
    variants
}
